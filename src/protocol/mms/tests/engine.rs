//! Whole profiles through the real engine.

use std::collections::BTreeMap;
use std::time::Duration;

use super::*;
use crate::model::Direction;
use crate::practice::mms::MmsServer;
use crate::practice::{Faults, Faulty};
use crate::simulation::{Results, Simulation};

fn run(keys: &str, faults: Faults) -> Results {
    let server = MmsServer::new(options(Kind::Source), Default::default());
    let profile = format!("protocol = 'mms'\nmms.register = true\n{keys}");
    Simulation::of(profile).run(&mut Faulty::new(server, faults))
}

#[test]
fn a_known_delay_shows_in_every_metric_and_a_timed_script_step() {
    let keys = "load = { bots = 6, ramp = 1, warmup = 5, duration = 10 }
        [[script.repeat]]
        every = 2
        steps = [{ chat = 'I am {name}.', wait_for = 'I am {name}.', metric = 'echo' }]";
    let delay = Duration::from_millis(40);
    let results = run(
        keys,
        Faults {
            delay,
            ..Faults::default()
        },
    );
    for metric in ["action", "relay", "chat_relay", "echo"] {
        let median = results.millis("steady", metric, 50.0);
        assert!((40.0..42.0).contains(&median), "{metric}: {median}");
    }
    assert_eq!(
        results.total("chats_received"),
        6 * results.total("chats_sent")
    );
    let totals = results.totals("all");
    for (direction, counter) in [
        (Direction::In, "bytes_received"),
        (Direction::Out, "bytes_sent"),
    ] {
        let kinds = BTreeMap::from_iter(totals.traffic.kinds(direction));
        let share =
            kinds.values().map(|it| it.bytes).sum::<u64>() as f64 / totals.counter(counter) as f64;
        assert!(share == 1.0 && kinds["RES"].count > 0, "{share} {kinds:?}");
    }
    assert_eq!((results.total("rekeys"), results.errors().len()), (0, 0));
}

#[test]
fn bots_come_and_go_without_an_error() {
    let churn = "churn = { session = 3, away = 1, distribution = 'fixed' }";
    let results = run(
        &format!("load = {{ bots = 5, ramp = 1, duration = 19, {churn} }}"),
        Faults::default(),
    );
    assert_eq!((results.total("joins"), results.errors().len()), (25, 0));
}

#[test]
fn a_bot_that_outruns_the_move_check_is_set_back() {
    let keys = "load = { bots = 1, ramp = 0, duration = 21 }
        movement = { pattern = 'explore', speed = 250 }
        probes.rate = 0";
    let results = run(keys, Faults::default());
    assert!((3..=5).contains(&results.total("setbacks")));
    assert_eq!(results.total("disconnects"), 0);
}
