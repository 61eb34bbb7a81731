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
        "no message with \"never\" came within 1s"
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
