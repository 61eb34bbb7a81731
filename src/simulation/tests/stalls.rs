//! Stalls of known length, through the whole engine and the stored run.

use std::time::Duration;

use tempfile::tempdir;

use super::Game;
use super::worse_build::{Fate, WorseBuild, stored_run};
use crate::simulation::{Freeze, Simulation};
use crate::store::Outcome;

struct Found {
    outcome: Outcome,
    sentence: String,
    /// The start and length of each stall, in seconds.
    stalls: Vec<[f64; 2]>,
}

fn found(bots: u32, more: &str, freeze: Option<Freeze>, change: fn(&mut WorseBuild)) -> Found {
    let load = format!(
        "load = {{ bots = {bots}, ramp = 1, warmup = 3, duration = 26 }}\nmovement.tick_rate = 2"
    );
    let profile = format!("minecraft.version = '1.21.1'\n{load}\n{more}");
    let mut build = WorseBuild::new(Game::MinecraftInTheClear.server(), true);
    change(&mut build);
    let (folder, simulation) = (
        tempdir().unwrap(),
        Simulation {
            freeze,
            ..Simulation::of(profile)
        },
    );
    let verdict = stored_run(simulation, &mut build, folder.path(), None).verdict;
    let table = csv::Reader::from_path(folder.path().join("stalls.csv")).unwrap();
    let cell = |row: &csv::StringRecord, column: usize| row[column].parse::<f64>().unwrap();
    let rows = table.into_records().map(Result::unwrap);
    Found {
        outcome: verdict.outcome,
        sentence: verdict.sentence,
        stalls: rows
            .map(|row| [cell(&row, 0), cell(&row, 1) / 1e3])
            .collect(),
    }
}

impl Found {
    #[track_caller]
    fn is(&self, outcome: Outcome, words: &str, stalls: &[[f64; 2]]) {
        let told = format!("{} {:?}", self.sentence, self.stalls);
        let values = self.stalls.as_flattened().iter().zip(stalls.as_flattened());
        let are_near = values
            .into_iter()
            .all(|(found, real)| (found - real).abs() < 0.15);
        assert!(self.stalls.len() == stalls.len() && are_near, "{told}");
        assert!(
            self.outcome == outcome && self.sentence.contains(words),
            "{told}"
        );
    }
}

#[test]
fn hiccups_pass_and_are_listed_and_named() {
    let hiccups = found(40, "", None, |it| {
        it.pauses_ms = vec![(20_700, 700), (5100, 400)]
    });
    hiccups.is(
        Outcome::Passed,
        "stalled 2 times",
        &[[5.1, 0.4], [20.7, 0.7]],
    );
}

#[test]
fn a_stall_longer_than_the_timeout_has_its_whole_length() {
    let stop = |it: &mut WorseBuild| it.pauses_ms = vec![(5000, 14_000)];
    let words = "the game loop answered nobody for 14";
    found(40, "", None, stop).is(Outcome::Failed, words, &[[5.0, 14.0]]);
    let allowed = "thresholds = { stalls.max = '20s', action.lost = '50%', action.p50 = '9s' }";
    found(40, allowed, None, stop).is(Outcome::Passed, "stalled once", &[[5.0, 14.0]]);
}

#[test]
fn a_server_that_hangs_for_good_fails_however_late_in_the_run() {
    let hung = found(40, "", None, |it| it.pauses_ms = vec![(29_700, 600_000)]);
    let words = "the game loop stopped answering at 0:29 and never came back";
    hung.is(Outcome::Failed, words, &[[29.7, 10.3]]);
}

#[test]
fn a_stall_over_the_end_is_found_from_the_late_answers() {
    let late = found(40, "", None, |it| it.pauses_ms = vec![(28_000, 6000)]);
    late.is(Outcome::Failed, "answered nobody", &[[28.0, 6.0]]);
}

#[test]
fn slow_links_lulls_and_one_slow_player_are_no_stalls() {
    for bots in [1, 3, 40] {
        let slow = "network = { delay = '600ms', jitter = '60ms' }";
        found(bots, slow, None, |_| {}).is(Outcome::Passed, "held.", &[]);
    }
    let one_slow = |it: &mut WorseBuild| {
        it.fate = |sent| Fate::DelayedMs(if sent.peer == 3 { 400 } else { 0 })
    };
    found(8, "", None, one_slow).is(Outcome::Passed, "held.", &[]);
    let two_slow = |it: &mut WorseBuild| {
        it.fate = |sent| Fate::DelayedMs(if sent.peer % 5 == 3 { 900 } else { 0 })
    };
    found(10, "", None, two_slow).is(Outcome::Passed, "held.", &[]);
}

#[test]
fn our_own_freeze_is_no_stall() {
    for seconds in [1, 12] {
        let freeze = Freeze::in_poll(5000, Duration::from_secs(seconds));
        let frozen = found(40, "network.delay = '100ms'", freeze, |_| {});
        frozen.is(Outcome::Inconclusive, "Not valid", &[]);
    }
}
