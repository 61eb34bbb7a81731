//! Verdicts on a described game whose profile has less than the usual probes.

use tempfile::tempdir;

use super::worse_build::{WorseBuild, stored_run};
use crate::practice::rooms::{Rooms, Wire};
use crate::simulation::Simulation;
use crate::store::Outcome;

const GAME: &str = "protocol = 'tcp'
    load = { bots = 4, ramp = 1, warmup = 1, duration = 20 }
    probes.timeout = 3
    [tcp]
    payload = 'json'
    envelope = { type = 't', rpc = 'id', body = 'd' }
    login = { type = 'hello', fields = { name = '{name}' }, reply = 'welcome' }
    move = { type = 'move', fields = { x = '{x}', z = '{z}' } }";
const PING: &str = "ping = { type = 'ping', reply = 'pong' }";
const HANG: [(u64, u64); 1] = [(5000, 600_000)];

#[track_caller]
fn is(more: &str, pauses_ms: &[(u64, u64)], outcome: Outcome, words: &str) {
    let mut build = WorseBuild::new(Box::new(Rooms::new(Wire::Lines)), false);
    build.pauses_ms = pauses_ms.to_vec();
    let (simulation, folder) = (
        Simulation::of(format!("{GAME}\n{more}")),
        tempdir().unwrap(),
    );
    let verdict = stored_run(simulation, &mut build, folder.path(), None).verdict;
    assert!(
        verdict.outcome == outcome && verdict.sentence.contains(words),
        "{}",
        verdict.sentence
    );
}

#[test]
fn without_an_action_lost_pings_fail_the_run() {
    is(PING, &[], Outcome::Passed, "every limit held.");
    is(PING, &HANG, Outcome::Failed, "`ping` got no answer");
}

#[test]
fn a_pass_says_so_when_nothing_was_timed_in_play() {
    is("", &[], Outcome::Passed, "Nothing was timed in play");
}

#[test]
fn a_threshold_on_a_step_of_the_login_covers_the_ramp() {
    let with = |limit| format!("{PING}\n[thresholds]\nrequest_login.count = '{limit}'");
    is(&with("== 4"), &[], Outcome::Passed, "every limit held.");
    is(&with("> 4"), &[], Outcome::Failed, "did not hold (4)");
}
