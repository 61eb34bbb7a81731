//! Scripts against the practice server, which echoes chat and answers a command with "Ran /...".

use super::*;

const LOAD: &str = "load = { bots = 4, ramp = 0, warmup = 2, duration = 10, rejoin = false }";

fn with_stall(script: &str) -> Results {
    let stall = Some((seconds(4), seconds(3)));
    simulation(&format!("{LOAD}\n{script}")).run(&mut server(Faults {
        stall,
        ..Faults::default()
    }))
}

#[test]
fn rounds_keep_their_schedule_through_a_stall_and_each_is_timed() {
    let results = with_stall(
        "script.repeat = [{ rate = 2, steps = [{ command = '/home {name}', wait_for = 'RAN*{name}', metric = 'home' }] }]",
    );
    let steady = results.totals("steady");
    assert_eq!(
        (
            steady.counter("chats_sent"),
            steady.distribution("home").answers()
        ),
        (80, 80)
    );
    within(results.millis("steady", "home", 100.0), 2500.0..=3060.0);
    within(results.millis("steady", "home", 50.0), 0.0..=51.0);
}

#[test]
fn a_wait_that_times_out_is_lost_and_the_bot_goes_on() {
    let results = run(&format!(
        "{LOAD}\nscript.join = [{{ command = 'x', wait_for = 'never', metric = 'x', timeout = 1 }}, {{ chat = 'on' }}]"
    ));
    assert_eq!(
        (
            results.totals("all").distribution("x").lost,
            results.total("chats_sent")
        ),
        (4, 8)
    );
    assert_eq!(
        results.errors()[0].message,
        "no message with \"never\" came within 1s; the server last said \"Ran /x\""
    );
    assert_eq!(results.total("disconnects"), 0);
}

#[test]
fn a_bot_is_online_only_from_its_ready_step() {
    let results = run(&format!(
        "{LOAD}\nscript.join = [{{ wait = 5 }}, {{ ready = true }}]"
    ));
    let timed = results.intervals.iter().filter(|it| !it.length.is_zero());
    let online: Vec<_> = timed.map(|it| it.bots_online).take(7).collect();
    assert_eq!(online, [0, 0, 0, 0, 0, 4, 4]);
    within(results.millis("all", "ready", 50.0), 5000.0..=5110.0);
    assert_eq!(results.totals("warmup").distribution("action").asked(), 0);
}

#[test]
fn a_bot_that_never_gets_ready_failed_to_join() {
    let results = run(&format!(
        "{LOAD}\nscript.join = [{{ wait_for = 'never', timeout = 1 }}, {{ ready = true }}]"
    ));
    assert_eq!(
        (results.total("joins"), results.total("join_failures")),
        (0, 4)
    );
    assert_eq!(results.totals("all").distribution("ready").lost, 4);
    assert_eq!(results.errors()[0].phase, "script");
}

#[test]
fn either_takes_the_branch_of_a_message_even_if_it_came_early() {
    let results = run(&format!(
        "{LOAD}\nscript.join = [{{ command = 'b {{name}}' }}, {{ wait = 1 }}, {{ either = [
            {{ wait_for = 'ran /a', then = [{{ command = 'a', wait_for = 'ran', metric = 'a' }}] }},
            {{ wait_for = 'ran /b', then = [{{ command = 'b', wait_for = 'ran', metric = 'b' }}] }},
            {{ wait_for = 'ran /c', then = [{{ chat = 'c' }}] }}] }}, {{ chat = 'done' }}]"
    ));
    let asked = ["a", "b"].map(|metric| results.totals("all").distribution(metric).answers());
    assert_eq!(
        (asked, results.total("chats_sent"), results.errors().len()),
        ([0, 4], 12, 0)
    );
}

#[test]
fn what_came_before_a_request_is_not_its_reply() {
    let results = run(&format!(
        "{LOAD}\nscript.join = [{{ command = 'old' }}, {{ wait = 1 }},
            {{ command = 'new', wait_for = 'ran /old', metric = 'new', timeout = 1 }}]"
    ));
    assert_eq!(results.totals("all").distribution("new").lost, 4);
}

fn repeat(every: &str, steps: &str) -> String {
    format!("script.repeat = [{{ every = {every}, steps = [{steps}] }}]")
}

#[test]
fn every_wait_is_counted_as_done_or_failed_with_or_without_a_metric() {
    let steps = "{ command = 'a', wait_for = 'ran /a' }, { wait_for = 'never', timeout = '100ms' }";
    let results = run(&format!("{LOAD}\n{}", repeat("1", steps)));
    let steady = results.totals("steady");
    assert_eq!(
        ["steps_done", "steps_failed"].map(|it| steady.counter(it)),
        [80, 40]
    );
}

#[test]
fn an_error_reply_fails_the_step_at_once_in_the_servers_words() {
    let step = "{ command = 'x', wait_for = 'ran', fail_on = ['no', 'ran /x'], metric = 'x', timeout = 60 }";
    let results = run(&format!(
        "{LOAD}\nscript.join = [{step}, {{ chat = 'on' }}]"
    ));
    let timed = results.totals("all").distribution("x");
    assert_eq!((timed.answers(), timed.lost), (0, 4));
    assert_eq!(
        (results.total("steps_failed"), results.total("chats_sent")),
        (4, 8)
    );
    assert_eq!(results.errors()[0].message, "the server said \"Ran /x\"");
}

#[test]
fn a_reply_that_a_slow_game_loop_owes_is_not_taken_for_the_next_rounds() {
    // Each reply comes 0.3 s into the round after next.
    let step = "{ command = 'x', wait_for = 'ran', metric = 'x', timeout = '900ms' }";
    let load = "load = { bots = 4, ramp = 0, warmup = 20, duration = 20 }\nprobes.rate = 4";
    let delay = Duration::from_millis(2300);
    let results = simulation(&format!("{load}\n{}", repeat("1", step))).run(&mut server(Faults {
        delay,
        ..Faults::default()
    }));
    let timed = results.totals("steady").distribution("x");
    assert_eq!((timed.answers(), timed.lost), (0, 80));
}

#[test]
fn a_reply_that_never_comes_does_not_cost_the_next_round_its_own() {
    let step = "{ command = ['a', 'b'], wait_for = 'ran /a', metric = 'x', timeout = '500ms' }";
    let load = "load = { bots = 4, ramp = 0, warmup = 2, duration = 100 }";
    let results = run(&format!("{load}\n{}", repeat("1", step)));
    let timed = results.totals("steady").distribution("x");
    within(timed.answers() as f64, 170.0..=230.0);
    assert_eq!(timed.asked(), 400);
}

#[test]
fn waits_in_a_freeze_that_outlasts_the_run_all_fail() {
    let step = "{ command = 'x', wait_for = 'ran', timeout = 5 }";
    let results = simulation(&format!("{LOAD}\n{}", repeat("1", step)))
        .run(&mut server(Faults::stalling(6, 100)));
    let [sent, done, failed] =
        ["chats_sent", "steps_done", "steps_failed"].map(|it| results.total(it));
    assert_eq!(done, sent);
    within(failed as f64, 22.0..=26.0);
}

#[test]
fn a_captured_part_fills_later_steps_and_each_round_keeps_its_own() {
    let steps =
        "{ command = 'Go{random:6}', wait_for = 'ran /go*', capture = 'code' }, { wait = 1 },
        { command = 'back {code}', wait_for = 'ran /back {code}', metric = 'back' }";
    let results = run(&format!("{LOAD}\n{}", repeat("'300ms'", steps)));
    let timed = results.totals("all").distribution("back");
    assert!(
        timed.answers() > 100 && timed.lost == 0,
        "{:?}",
        results.errors()
    );
}

#[test]
fn a_value_that_was_not_captured_or_would_be_a_command_is_not_sent() {
    for (pattern, kind) in [("never *", "missing_value"), ("ran *", "bad_value")] {
        let results = run(&format!(
            "{LOAD}\nscript.join = [{{ command = 'op', wait_for = '{pattern}', capture = 'it', timeout = 1 }}, {{ chat = '{{it}}' }}]"
        ));
        assert_eq!(results.total("chats_sent"), 4);
        assert!(results.errors().iter().any(|error| error.kind == kind));
    }
}

#[test]
fn branches_are_picked_by_weight() {
    let branch =
        |name| format!("then = [{{ command = 'x', wait_for = 'ran', metric = '{name}' }}]");
    let pick = format!(
        "{{ pick = [{{ weight = 3, {} }}, {{ {} }}, {{ weight = 4 }}] }}",
        branch("a"),
        branch("b")
    );
    let results = run(&format!("{LOAD}\n{}", repeat("'50ms'", &pick)));
    let [a, b] = ["a", "b"].map(|it| results.totals("steady").distribution(it).answers() as f64);
    within(a, 260.0..=340.0);
    within(b, 70.0..=130.0);
}

#[test]
fn a_bad_step_is_refused_with_its_place_and_remedy() {
    for (script, expected) in [
        ("join = [{}]", "does nothing"),
        ("join = [{ chat = 'a', command = 'b' }]", "its own step"),
        ("join = [{ chat = 'a', metric = 'm' }]", "nothing to time"),
        ("join = [{ wait_for = 'a', metric = 'action' }]", "is taken"),
        ("join = [{ chat = '{nmae}' }]", "`name`"),
        (
            "join = [{ command = 'login {password}' }]",
            "accounts.password",
        ),
        ("join = [{ walk_to = ['east', 1] }]", "needs numbers"),
        (
            "join = [{ wait_for = 'a *', capture = ['x', 'y'] }]",
            "which has 1",
        ),
        ("join = [{ wait_for = '*', capture = 'name' }]", "is taken"),
        (
            "join = [{ chat = 'a', fail_on = 'b' }]",
            "waits for nothing",
        ),
        ("join = [{ pick = [{ weight = 0 }] }]", "must be from"),
        ("join = [{ slot = 9 }]", "from 0 to 8"),
        ("join = [{ chta = 'a' }]", "`chat`"),
        ("join = [{ send = 'a' }]", "send"),
        (
            "repeat = [{ steps = [{ jump = true }] }]",
            "`every` and `rate`",
        ),
        (
            "repeat = [{ every = 1, steps = [{ ready = true }] }]",
            "script.join",
        ),
    ] {
        let problem = crate::simulation::scenario(&format!("[script]\n{script}"), 0).err();
        let problem = problem.expect(script).to_string();
        assert!(
            problem.contains("test.toml:2") && problem.contains(expected),
            "{script}: {problem}"
        );
    }
}
