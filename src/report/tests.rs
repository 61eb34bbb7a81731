//! The reports of made-up runs: judgements, summaries, and the forms for CI.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::model::{ErrorCount, Interval};
use crate::profile::thresholds::{Figure, Thresholds};
use crate::profile::{Node, Origin};
use crate::store::tests::{latencies, manifest, second, write};
use crate::store::{Manifest, Outcome, ThresholdOutcome, find_builds};

pub fn with_rules(mut manifest: Manifest, rules: &str) -> Manifest {
    let node = Node::parse(rules, &Origin::new("p.toml", Path::new("."))).unwrap();
    manifest.threshold_rules = Thresholds::read(&node, &manifest.names()).unwrap();
    manifest
}

fn seconds(change: impl Fn(u64, &mut Interval)) -> impl Iterator<Item = Interval> {
    (0..=10).map(move |number| {
        let mut interval = second(number);
        change(number, &mut interval);
        interval
    })
}

fn time(interval: &mut Interval, metric: &str, millis: f64) {
    (interval.latencies).insert(metric.into(), latencies([millis; 100], 0));
}

fn reported(manifest: Manifest, change: impl Fn(u64, &mut Interval)) -> (RunReport, TempDir) {
    let folder = tempdir().unwrap();
    write(folder.path(), manifest, seconds(change));
    (report(folder.path()).unwrap(), folder)
}

#[test]
fn thresholds_look_at_full_load_but_for_joining_and_fail_without_samples() {
    let mut manifest = manifest();
    manifest.metrics.push("login".into());
    manifest.profile =
        json!({ "script": { "join": [{ "either": [{ "then": [{ "metric": "login" }] }] }] } });
    let rules = "action.max = '5ms'\nstage.ramp.action.max = '5ms'\njoin.p50 = '1s'\n\
                 login.p50 = '1s'\nrelay.p50 = '1s'";
    let (report, folder) = reported(with_rules(manifest, rules), |number, interval| {
        if number == 0 {
            ["action", "join", "login"]
                .into_iter()
                .for_each(|it| time(interval, it, 90.0));
        }
    });
    let outcome = |start: &str, end: &str| {
        let mut all = report.manifest.thresholds.iter();
        all.find(|it| it.threshold.starts_with(start) && it.threshold.ends_with(end))
            .unwrap()
            .outcome
    };
    for held in ["online", "join", "login"] {
        assert_eq!(outcome(held, ""), ThresholdOutcome::Passed);
    }
    assert_eq!(outcome("action", "ms"), ThresholdOutcome::Passed);
    assert_eq!(outcome("action", "ramp"), ThresholdOutcome::Failed);
    assert_eq!(outcome("relay", ""), ThresholdOutcome::NoSamples);
    assert_eq!(report.verdict.outcome, Outcome::Failed);
    let junit = fs::read_to_string(folder.path().join("junit.xml")).unwrap();
    assert!(
        junit.contains(r#"tests="15" skipped="0" failures="2""#),
        "{junit}"
    );
}

#[test]
fn a_run_stops_early_only_once_a_threshold_has_stayed_broken() {
    let stop = |rules: &str| {
        let mut watch = Watch::new(&with_rules(manifest(), rules));
        let mut slow =
            seconds(|number, it| time(it, "action", if number >= 4 { 90.0 } else { 2.0 }));
        slow.position(|interval| watch.feed(&interval).is_some())
    };
    assert_eq!(stop("action.p99 = '50ms'\nstop_after = '3s'"), Some(7));
    assert_eq!(stop("action.p99 = '50ms'"), None);
    assert_eq!(stop("moves_sent = '>= 15000'\nstop_after = '1s'"), None);
}

#[test]
fn late_sends_past_the_budget_make_a_run_not_valid() {
    for (late, is_valid) in [(40, true), (41, false)] {
        let (report, _) = reported(manifest(), |_, it| {
            it.counters.insert("sends_late".into(), late);
        });
        assert_eq!(report.manifest.valid, is_valid);
        assert_eq!(report.summary.contains("Not valid"), !is_valid);
    }
}

#[test]
fn probes_behind_our_backlog_past_the_budget_make_a_run_not_valid() {
    for (overrun, is_valid) in [(4, true), (5, false)] {
        let (report, _) = reported(manifest(), |_, it| {
            time(it, "ping", 1.0);
            time(it, "action", 30.0);
            it.counters.insert("probes_undated".into(), overrun);
            it.counters.insert("probes_overrun".into(), overrun);
        });
        assert_eq!(report.manifest.valid, is_valid);
        let warnings = report.manifest.warnings.concat();
        assert_eq!(warnings.contains("could not read as fast"), !is_valid);
    }
}

#[test]
fn a_summary_of_groups_scripts_and_networks_fits_a_screen() {
    let mut manifest = manifest();
    manifest.groups = vec!["desk".into(), "mobile".into()];
    manifest.metrics.push("shop".into());
    manifest.counters.push("retransmissions".into());
    let plain = serde_json::to_value(crate::profile::Network::default()).unwrap();
    let mut slow = plain.clone();
    (slow["delay"], slow["loss"]) = (json!("80ms"), json!("2%"));
    let groups =
        json!([{ "name": "desk", "network": plain }, { "name": "mobile", "network": slow }]);
    manifest.profile = json!({ "groups": groups });
    let metrics = manifest.names().metrics;
    let (RunReport { summary, .. }, _) = reported(manifest, |_, interval| {
        metrics
            .iter()
            .for_each(|metric| time(interval, metric, 3.0));
        interval.counters.insert("retransmissions".into(), 2);
    });
    for part in [
        "network: mobile has delay 80ms, loss 2% of datagrams.\n",
        "22 retransmissions",
        "\nshop ",
        "\ndesk.action ",
        "\nmobile.action ",
        "and 19 more in latency.csv",
    ] {
        assert!(summary.contains(part), "no {part:?} in:\n{summary}");
    }
    assert!(summary.lines().count() <= 30, "{summary}");
}

#[test]
fn outside_text_stays_text_in_every_form() {
    let hostile = "<img src=x> [a](b) | @all \u{ffff}";
    let manifest = Manifest {
        label: hostile.into(),
        profile_name: hostile.into(),
        ..manifest()
    };
    let (_, folder) = reported(manifest, |_, interval| {
        let message = hostile.into();
        interval.errors.push(ErrorCount {
            message,
            count: 1,
            ..ErrorCount::default()
        });
    });
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(!read("junit.xml").contains("<img"));
    for name in ["report.html", "summary.md"] {
        assert!(read(name).contains("&lt;img") && !read(name).contains("<img"));
    }
    assert!(!read("junit.xml").contains('\u{ffff}'));
    assert!(read("summary.md").contains(r"\[a\](b) \| @&#8203;all"));
}

#[test]
fn any_reading_of_a_server_figure_can_be_charted_and_compared() {
    let readings = [f64::NAN, f64::MAX, -9e99, 9e99, 5e-324, 0.0, -1.0];
    let runs = readings.map(|reading| {
        let (_, folder) = reported(manifest(), |number, interval| {
            interval.gauges.insert("server.odd".into(), reading);
            (interval.gauges).insert("server.mixed".into(), readings[number as usize % 7]);
        });
        folder
    });
    for pair in runs.windows(2) {
        let [base, new] = [0, 1].map(|side| [pair[side].path().to_owned()]);
        let settings = Settings {
            draws_charts: true,
            ..Settings::default()
        };
        let (comparison, out) = (
            Comparison::read(&base, &new, settings).unwrap(),
            tempdir().unwrap(),
        );
        comparison.write(out.path()).unwrap();
        let page = fs::read_to_string(out.path().join("report.html")).unwrap();
        assert!(page.contains("<h2>server.mixed") && !page.contains("NaN"));
    }
}

#[test]
fn a_trend_names_the_step_that_got_worse_or_the_creep_and_passes_over_other_loads() {
    let trend = |builds: &[(f64, u64)]| {
        let results = tempdir().unwrap();
        for (number, &(millis, bots)) in (1..).zip(builds) {
            let manifest = Manifest {
                label: format!("v{number}"),
                started: jiff::Timestamp::from_second(number).unwrap(),
                profile: json!({ "load": { "bots": bots } }),
                ..manifest()
            };
            let folder = results.path().join(format!("run{}", 9 - number));
            write(
                &folder,
                manifest,
                seconds(|_, it| time(it, "action", millis)),
            );
        }
        let figures = vec![Figure::parse("action.p50", &manifest().names()).unwrap()];
        let settings = Settings {
            figures,
            ..Settings::default()
        };
        let trend = Trend::read(&find_builds(results.path()).unwrap(), &settings).unwrap();
        trend.formatted(Format::Table)
    };
    let stepped = trend(&[(20.0, 9), (20.0, 9), (90.0, 99), (30.0, 9), (30.0, 9)]);
    assert!(stepped.contains("first got worse at v4: since v2, action.p50 went from 20.0 ms"));
    assert!(stepped.contains("90.0 ms  not comparable"), "{stepped}");
    let crept = trend(&[(20.0, 9), (21.5, 9), (23.0, 9), (24.5, 9)]);
    assert!(
        crept.contains("No one step is worse, but since v1"),
        "{crept}"
    );
    assert!(trend(&[(20.0, 9), (20.0, 9)]).contains("No build is worse"));
}

#[test]
fn only_a_probe_that_is_never_answered_gets_the_hint_that_it_may_be_ignored() {
    let warnings = |counter: &'static str| {
        let mut manifest = manifest();
        manifest.profile = json!({ "protocol": "kcp" });
        let (report, _) = reported(manifest, |_, interval| {
            (interval.latencies).insert("action".into(), latencies([], 100));
            interval.counters.insert("messages_sent".into(), 100);
            interval.counters.insert(counter.into(), 100);
        });
        assert_eq!(report.verdict.outcome, Outcome::Failed);
        report.manifest.warnings.join("\n")
    };
    assert!(warnings("pings_late").contains("ignores this kind of probe"));
    assert!(
        warnings("actions_late").starts_with("100% of the whole run's `action` probes were lost")
    );
    assert!(warnings("moves_held").contains("never left KCP's window"));
    assert!(warnings("retransmissions").contains("sent a segment of KCP again"));
}

#[test]
fn a_full_send_buffer_and_a_receive_overflow_each_get_their_own_remedy() {
    for (counter, remedy) in [("datagrams_unsent", "wmem"), ("datagrams_dropped", "rmem")] {
        let (report, _) = reported(manifest(), |_, second| {
            second.counters.insert(counter.into(), 1000);
        });
        assert!(!report.manifest.valid && report.manifest.warnings[0].contains(remedy));
    }
}

#[test]
fn with_churn_the_heading_counts_the_bots_that_are_away_too() {
    let mut manifest = manifest();
    manifest.profile = json!({ "load": { "bots": 130, "churn": {} } });
    assert!(
        reported(manifest, |_, _| {})
            .0
            .summary
            .contains("130 bots against")
    );
}
