//! Stages, churn, groups and bad networks.

use std::collections::BTreeSet;

use super::*;
use crate::swarm::Partition;

#[test]
fn bots_online_follow_the_stages() {
    let results = run("load.stages = [
        { name = 'up', bots = 40, ramp = 4, hold = 1.5 },
        { name = 'down', bots = 10, ramp = 3, hold = 1.5 },
        { name = 'again', bots = 30, hold = 2 }]");
    let timed = results.intervals.iter().filter(|it| !it.length.is_zero());
    let wanted: Vec<_> = timed.clone().map(|it| it.bots_wanted).collect();
    assert_eq!(wanted, [10, 20, 30, 40, 40, 40, 35, 25, 15, 10, 10, 30, 30]);
    assert!(timed.clone().all(|it| it.bots_online == it.bots_wanted));
    assert_eq!(
        (results.total("joins"), results.total("disconnects")),
        (60, 0)
    );
    assert_eq!(results.totals("down").length.as_millis(), 4500);
    assert_eq!(results.total("probes_withdrawn"), 0);
}

#[test]
fn joins_start_on_time_while_the_server_is_stalled() {
    let stall = Some((Duration::ZERO, seconds(4)));
    let load = "load = { bots = 40, ramp = 4, duration = 2 }";
    let results = simulation(load).run(&mut server(Faults {
        stall,
        ..Faults::default()
    }));
    within(results.millis("ramp", "join", 50.0), 1900.0..=2200.0);
    within(results.millis("all", "lateness", 100.0), 0.0..=1.0);
}

#[test]
fn a_churning_bot_leaves_and_returns_without_an_error() {
    let churn = "churn = { session = 3, away = 1, distribution = 'fixed' }";
    let results = run(&format!(
        "load = {{ bots = 5, ramp = 0, duration = 20, {churn} }}"
    ));
    assert_eq!((results.total("joins"), results.errors().len()), (25, 0));
    let whole = results.totals("all");
    assert_eq!(
        (whole.time_wanted, whole.distribution("action").lost),
        (seconds(75), 0)
    );
}

#[test]
fn a_groups_delay_is_added_to_its_round_trips_only() {
    let results = run("load = { bots = 20, ramp = 1, warmup = 2, duration = 20 }
        groups = [{ name = 'home', weight = 3 }, { name = 'far', network.delay = '100ms' }]");
    within(results.millis("steady", "home.ping", 100.0), 0.0..=0.3);
    within(results.millis("steady", "far.ping", 50.0), 100.0..=100.4);
    within(results.millis("ramp", "far.connect", 50.0), 100.0..=100.4);
    let moves = ["moves_sent", "home.moves_sent", "far.moves_sent"];
    assert_eq!(
        moves.map(|it| results.totals("steady").counter(it)),
        [8000, 6000, 2000]
    );
}

#[test]
fn jitter_spreads_round_trips_within_its_bounds() {
    let results = run("load = { bots = 10, ramp = 1, warmup = 2, duration = 30 }
        network = { delay = '100ms', jitter = '20ms' }");
    within(results.millis("steady", "ping", 0.1), 79.0..=86.0);
    within(results.millis("steady", "ping", 50.0), 98.0..=104.0);
    within(results.millis("steady", "ping", 100.0), 114.0..=121.0);
}

#[test]
fn a_narrow_line_and_a_slow_reader_take_bytes_at_their_rate() {
    for key in ["bandwidth", "read_rate"] {
        let keys =
            format!("load = {{ bots = 1, ramp = 0, duration = 3 }}\nnetwork.{key} = '4kB/s'");
        let far_sighted = Settings {
            view_distance: 10,
            ..settings()
        };
        let results = simulation(&keys).run(&mut Minecraft::new(far_sighted));
        let second = &results.intervals[1..3];
        let received: u64 = second.iter().map(|it| it.counters["bytes_received"]).sum();
        within(received as f64, 7000.0..=9100.0);
    }
}

#[test]
fn the_seed_fixes_visits_and_script_choices_for_any_number_of_threads() {
    let streams = |seed, parts| {
        let mut streams = BTreeSet::new();
        for part in 0..parts {
            let mut sent: Vec<Vec<u8>> = Vec::new();
            let mut server = tapped(|_, event, _| {
                match event {
                    Event::Opened(_) => sent.push(Vec::new()),
                    Event::Received(peer, bytes) if bytes.windows(3).any(|it| it == b"say") => {
                        let start = bytes.windows(3).position(|it| it == b"say").unwrap();
                        sent[*peer as usize].extend(&bytes[start..start + 12]);
                    }
                    _ => {}
                }
                true
            });
            let mut simulation = simulation(
                "load = { bots = 6, ramp = 2, duration = 9, arrivals = 'poisson', churn.session = 4 }
                script.repeat = [{ every = 1, steps = [{ chat = ['say {n} {random:8}', 'say {n} no choice'] }] }]",
            );
            (simulation.seed, simulation.share) = (seed, Partition::ALL.part(part, parts));
            simulation.run(&mut server);
            drop(server);
            streams.extend(sent);
        }
        streams
    };
    assert!(streams(1, 1).len() > 6);
    assert_eq!(streams(1, 1), streams(1, 3));
    assert_ne!(streams(1, 1), streams(2, 1));
}

#[test]
fn a_name_works_when_the_server_listens_on_only_one_of_its_addresses() {
    let mut dual = simulation("load = { bots = 3, ramp = 0, duration = 1 }");
    dual.host = "dual.test";
    let results = dual.run(&mut server(Faults::default()));
    assert_eq!((results.total("joins"), results.errors().len()), (3, 0));
    assert_eq!(results.totals("all").distribution("connect").lost, 0);
}
