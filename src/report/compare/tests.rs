//! Comparisons of made-up runs, written to disk and read back.

use serde_json::{Value, json};
use tempfile::tempdir;

use super::*;
use crate::model::Interval;
use crate::store::tests::{latencies, manifest, second, write};
use crate::store::{Manifest, Outcome, Stage};

type Run = (Manifest, Vec<Interval>);

/// A second of ramp and ten at full load, whose actions take 20 ms; then each second is changed.
fn run(change: impl Fn(u64, &mut Interval)) -> Run {
    let seconds = (0..=10).map(|number| {
        let mut interval = second(number);
        take(&mut interval, 20.0);
        change(number, &mut interval);
        interval
    });
    (manifest(), seconds.collect())
}

fn take(interval: &mut Interval, millis: f64) {
    let spread = (0..100).map(|probe| millis * (1.0 + f64::from(probe) / 5e3));
    (interval.latencies).insert("action".into(), latencies(spread, 0));
}

fn steady(millis: f64) -> Run {
    run(|_, interval| take(interval, millis))
}

fn compare_with(base: Vec<Run>, new: Vec<Run>, settings: Settings) -> Comparison {
    let folder = tempdir().unwrap();
    let store = |side: &str, runs: Vec<Run>| {
        let numbered = (1..).zip(runs).map(|(number, (manifest, intervals))| {
            let path = folder.path().join(format!("{side}/{number}"));
            write(&path, manifest, intervals);
            path
        });
        numbered.collect::<Vec<_>>()
    };
    Comparison::read(&store("base", base), &store("new", new), settings).unwrap()
}

fn compare(base: Run, new: Run) -> Comparison {
    compare_with(vec![base], vec![new], Settings::default())
}

#[track_caller]
fn verdict(comparison: &Comparison, name: &str) -> Verdict {
    let row = comparison.rows.iter().find(|row| row.name() == name);
    row.unwrap_or_else(|| panic!("{}", comparison.plain()))
        .verdict
}

#[test]
fn a_change_counts_only_past_both_sizes() {
    for (base, new, expected) in [
        (20.0, 20.0, Verdict::Same),
        (20.0, 20.8, Verdict::Same),
        (20.0, 21.8, Verdict::Unsure),
        (20.0, 22.2, Verdict::Worse),
        (26.0, 20.0, Verdict::Better),
        (0.5, 1.4, Verdict::Same),
        (0.0, 0.0, Verdict::Same),
        (0.0, 5.0, Verdict::Worse),
    ] {
        let found = compare(steady(base), steady(new)).verdict();
        assert_eq!(found, expected, "{base} against {new}");
    }
}

#[test]
fn the_closest_name_sets_the_size() {
    let judged = |sizes: &str| {
        let settings = Settings {
            min_changes: sizes.split(' ').map(|it| it.parse().unwrap()).collect(),
            ..Settings::default()
        };
        let comparison = compare_with(vec![steady(20.0)], vec![steady(26.0)], settings);
        ["action.p50", "action.p99"].map(|name| verdict(&comparison, name) == Verdict::Worse)
    };
    assert_eq!(judged("50%"), [false, false]);
    assert_eq!(judged("7ms"), [false, false]);
    assert_eq!(judged("Action.median=5% action=50% 1%"), [true, false]);
    assert_eq!(judged("ping=50%"), [true, true]);
    for (size, remedy) in [
        ("acton=5%", "`action`"),
        ("action=5", "5ms"),
        ("joins=1s", "no time"),
    ] {
        let size: MinChange = size.parse().unwrap();
        assert!(
            size.check(&manifest().names())
                .unwrap_err()
                .contains(remedy)
        );
    }
    assert!(
        ["5", "-5%", "nan%", ""]
            .iter()
            .all(|it| it.parse::<MinChange>().is_err())
    );
}

#[test]
fn one_bad_second_is_unsure_wherever_it_falls_and_ramp_is_left_out() {
    for bad in 1..=10 {
        let stalled = || run(|number, it| take(it, if number == bad { 2e3 } else { 20.0 }));
        for comparison in [
            compare(steady(20.0), stalled()),
            compare(stalled(), steady(20.0)),
        ] {
            assert_eq!(comparison.verdict(), Verdict::Unsure);
            assert_eq!(verdict(&comparison, "action.max"), Verdict::Unsure);
        }
    }
    let slow_ramp = run(|number, it| take(it, if number == 0 { 2e3 } else { 20.0 }));
    assert_eq!(compare(steady(20.0), slow_ramp).verdict(), Verdict::Same);
}

#[test]
fn a_pause_does_not_drown_a_change_that_every_block_shows() {
    let long = |usual_ms: f64, worst_ms: f64| {
        let seconds = (0..=20).map(|number| {
            let mut interval = second(number);
            take(&mut interval, if number == 7 { worst_ms } else { usual_ms });
            interval
        });
        (manifest(), seconds.collect())
    };
    let p99 = |new| verdict(&compare(long(20.0, 20.0), new), "action.p99");
    assert_eq!(p99(long(30.0, 900.0)), Verdict::Worse);
    assert_eq!(p99(long(20.0, 900.0)), Verdict::Unsure);
}

#[test]
fn a_build_that_kicks_half_and_answers_the_rest_faster_is_worse() {
    let kicking = run(|number, interval| {
        take(interval, 10.0);
        interval.time_online /= if number >= 3 { 2 } else { 1 };
        (interval.counters).extend((number == 3).then(|| ("disconnects".into(), 50)));
    });
    let comparison = compare(steady(20.0), kicking);
    assert_eq!(verdict(&comparison, "action.p50"), Verdict::Better);
    assert_eq!(verdict(&comparison, "disconnects"), Verdict::Worse);
    assert_eq!(verdict(&comparison, "online"), Verdict::Worse);
    assert!(
        comparison
            .sentence()
            .starts_with("Worse: in the new build, the server dropped a player")
    );
}

#[test]
fn slower_ticks_joins_and_server_figures_and_failed_joins_are_worse() {
    let build = |tick_ms: f64, work_ms: f64, join_ms: f64, failures: u64| {
        run(move |number, interval| {
            (interval.latencies).insert("tick".into(), latencies([tick_ms], 0));
            interval.gauges.insert("server.work_ms".into(), work_ms);
            interval.gauges.insert("server.tps".into(), 1e3 / tick_ms);
            if number == 0 {
                (interval.latencies).insert("join".into(), latencies([join_ms; 100], 0));
                interval.counters.insert("join_failures".into(), failures);
            }
        })
    };
    let comparison = compare(build(50.0, 15.0, 40.0, 0), build(60.0, 45.0, 5e3, 30));
    for name in [
        "tick.p50",
        "server.work_ms.mean",
        "server.tps.mean",
        "join.p50",
        "join_failures",
    ] {
        assert_eq!(verdict(&comparison, name), Verdict::Worse, "{name}");
    }
}

#[test]
fn a_stage_that_got_worse_is_found_among_stages_that_did_not() {
    let staged = |spike_ms: f64| {
        let (mut manifest, seconds) = run(|number, interval| {
            if number >= 8 {
                interval.stage = "spike".into();
                take(interval, spike_ms);
            }
        });
        let name = "spike".into();
        manifest.stages.push(Stage { name, judged: true });
        (manifest, seconds)
    };
    let comparison = compare(staged(30.0), staged(90.0));
    assert_eq!(
        verdict(&comparison, "stage.steady.action.p99"),
        Verdict::Same
    );
    assert_eq!(
        verdict(&comparison, "stage.spike.action.p99"),
        Verdict::Worse
    );
}

#[test]
fn zero_and_inf_give_sensible_rows() {
    let lossy = || run(|_, interval| interval.latencies.get_mut("action").unwrap().lost = 3);
    let row = |comparison: Comparison, statistic: &str| {
        let json: Value = serde_json::from_str(&comparison.formatted(Format::Json)).unwrap();
        assert!(!comparison.plain().contains("NaN") && !comparison.plain().contains("3,600"));
        let mut rows = json["rows"].as_array().unwrap().iter();
        let row = rows.find(|row| row["statistic"] == statistic).unwrap();
        json!([row["change_percent"], row["verdict"]])
    };
    let worse = || compare(steady(20.0), lossy());
    assert_eq!(row(worse(), "p99"), json!(["inf", "worse"]));
    assert_eq!(row(worse(), "lost_percent"), json!([null, "worse"]));
    assert_eq!(
        row(compare(lossy(), steady(20.0)), "p99"),
        json!([-100.0, "better"])
    );
    assert_eq!(row(compare(lossy(), lossy()), "p99"), json!([0.0, "same"]));
    assert_eq!(
        row(compare(steady(0.0), steady(5.0)), "p99"),
        json!([null, "worse"])
    );
}

#[test]
fn pairs_see_through_drift_in_whatever_order_they_are_listed() {
    let side = |factor: f64, levels: [f64; 4], is_paired: bool| {
        let runs = levels.map(|level| {
            let (mut manifest, seconds) = steady(level * factor);
            manifest.pair = is_paired.then(|| level.to_string());
            (manifest, seconds)
        });
        runs.to_vec()
    };
    for (is_paired, expected) in [(true, Verdict::Worse), (false, Verdict::Unsure)] {
        let base = side(1.0, [10.0, 20.0, 30.0, 40.0], is_paired);
        let new = side(1.2, [40.0, 10.0, 30.0, 20.0], is_paired);
        assert_eq!(
            compare_with(base, new, Settings::default()).verdict(),
            expected
        );
    }
}

#[test]
fn unlike_runs_are_named_with_their_keys_unless_forced() {
    let with = |bots: u64, url: &str, release: &str| {
        let (mut manifest, seconds) = steady(20.0);
        manifest.profile = json!({ "protocol": "minecraft", "target": url, "load": { "bots": bots, "late_budget": url }, "minecraft": { "virtual_host": url, "version": "auto" } });
        (manifest.learned).insert("client_version".into(), release.into());
        (manifest, seconds)
    };
    assert!(!compare(with(9, "a", "1"), with(9, "b", "1")).is_not_comparable());
    let unlike = compare(with(9, "a", "1"), with(10, "a", "2"));
    let keys = "differ in load.bots (9 against 10), minecraft.version (1 against 2).";
    assert_eq!(verdict(&unlike, "action.p50"), Verdict::Unsure);
    assert!(unlike.is_not_comparable() && unlike.sentence().ends_with(keys));

    let late = || run(|_, interval| _ = interval.counters.insert("sends_late".into(), 900));
    assert!(
        compare(steady(20.0), late())
            .sentence()
            .ends_with("new/1 is not valid.")
    );
    let settings = Settings {
        force: true,
        ..Settings::default()
    };
    let forced = compare_with(vec![steady(10.0)], vec![late()], settings);
    assert_eq!(forced.verdict(), Verdict::Worse);
    assert!(forced.warnings()[0].contains("not valid"));
}

#[test]
fn different_work_is_a_warning() {
    let fed = |chunks| {
        let (mut manifest, seconds) = run(move |_, it| it.count(&"chunks_received".into(), chunks));
        manifest.profile = json!({ "protocol": "minecraft" });
        manifest.counters.push("chunks_received".into());
        (manifest, seconds)
    };
    assert_eq!(
        verdict(&compare(fed(400), fed(0)), "chunks_received"),
        Verdict::Worse
    );
    assert!(compare(fed(400), fed(420)).warnings().is_empty());
    let comparison = compare(fed(400), fed(100));
    assert!(comparison.warnings()[0].contains("chunks_received was 400"));
    assert_eq!(comparison.verdict(), Verdict::Same);
}

#[test]
fn a_build_that_is_always_slower_does_not_hide_in_its_own_scatter() {
    let side = |levels: &[f64]| levels.iter().map(|&level| steady(level)).collect();
    let judged = |base, new| compare_with(side(base), side(new), Settings::default()).verdict();
    let (calm, erratic) = (&[45.0, 46.0, 47.0], &[100.0, 300.0, 900.0]);
    assert_eq!(judged(calm, erratic), Verdict::Worse);
    assert_eq!(judged(erratic, calm), Verdict::Better);
    assert_eq!(judged(calm, &[46.0, 46.0, 900.0]), Verdict::Unsure);
}

#[test]
fn the_shards_of_a_run_are_not_its_repeats() {
    let shards = || {
        let shard = |index| {
            let (mut manifest, seconds) = steady(20.0);
            (manifest.shard.index, manifest.shard.count) = (index, 2);
            (manifest, seconds)
        };
        vec![shard(0), shard(1)]
    };
    let comparison = compare_with(shards(), shards(), Settings::default());
    assert!(comparison.is_not_comparable() && comparison.plain().contains("merge"));
}

fn with_profile(profile: Value, learned: &[(&str, &str)]) -> Run {
    let (mut manifest, seconds) = steady(20.0);
    manifest.profile = profile;
    manifest.groups = vec!["desk".into(), "mobile".into()];
    manifest.learned.extend(
        learned
            .iter()
            .map(|&(key, value)| (key.into(), value.into())),
    );
    (manifest, seconds)
}

#[test]
fn a_key_shapes_the_load_by_being_set_and_auto_is_what_it_found() {
    let are_alike = |base, new| !compare(base, new).is_not_comparable();
    for (protocol, key) in [("kcp", "aes_key"), ("mms", "web_url")] {
        let with = |value: Value| {
            with_profile(
                json!({ "protocol": protocol, protocol: { key: value } }),
                &[],
            )
        };
        assert!(are_alike(with(json!("a")), with(json!("b"))));
        assert!(!are_alike(with(json!("a")), with(Value::Null)));
    }
    let with = |written: &str, learned: &[_]| {
        let group = json!({ "minecraft": { "version": written } });
        with_profile(
            json!({ "protocol": "minecraft", "groups": [{}, group] }),
            learned,
        )
    };
    let found = |release| [("mobile.client_version", release)];
    assert!(are_alike(
        with("auto", &found("1.21")),
        with("1.21", &found("1.21"))
    ));
    assert!(!are_alike(
        with("auto", &found("1.20")),
        with("1.21", &found("1.21"))
    ));
    assert!(are_alike(with("auto", &found("1.21")), with("auto", &[])));
}

#[test]
fn a_metric_that_was_timed_in_another_way_is_left_out() {
    let relayed = |millis, learned: &[_]| {
        let (manifest, mut seconds) = with_profile(Value::Null, learned);
        seconds.iter_mut().for_each(|it| {
            _ = it
                .latencies
                .insert("relay".into(), latencies([millis; 9], 0))
        });
        (manifest, seconds)
    };
    let new = [("relay_definition", "every_move")];
    let mixed = compare(relayed(50.0, &[]), relayed(90.0, &new));
    assert_eq!(mixed.verdict(), Verdict::Same);
    assert!(mixed.warnings()[0].starts_with("`relay` is left out"));
    assert_eq!(
        compare(relayed(50.0, &new), relayed(90.0, &new)).verdict(),
        Verdict::Worse
    );
}

#[test]
fn a_figure_that_vanishes_or_dries_up_is_worse_and_one_that_was_not_read_is_not() {
    let ticking = |until| {
        run(move |number, it| {
            it.latencies
                .extend((number < until).then(|| ("tick".into(), latencies([50.0; 50], 0))))
        })
    };
    assert_eq!(
        verdict(&compare(ticking(11), ticking(0)), "tick.p50"),
        Verdict::Worse
    );
    assert_eq!(
        verdict(&compare(ticking(11), ticking(6)), "tick.count"),
        Verdict::Worse
    );
    assert_eq!(compare(ticking(0), ticking(11)).verdict(), Verdict::Same);
    let watched = |is_read: bool, has_value: bool| {
        let (mut manifest, seconds) = run(|_, it| {
            it.gauges
                .extend(has_value.then(|| ("server.tps".into(), 20.0)))
        });
        manifest.profile = json!({ "server": { "figures": { "tps": is_read.then_some("tps") } } });
        (manifest, seconds)
    };
    assert_eq!(
        compare(watched(true, true), watched(true, false)).verdict(),
        Verdict::Worse
    );
    assert_eq!(
        compare(watched(true, true), watched(false, false)).verdict(),
        Verdict::Same
    );
}

#[test]
fn one_overrun_probe_leaves_a_run_comparable_and_one_lost_probe_hides_no_stall() {
    let overrun = run(|number, it| it.count(&"probes_overrun".into(), u64::from(number == 3)));
    assert_eq!(compare(steady(20.0), overrun).outcome(), Outcome::Passed);
    let stalled = run(|number, it| {
        take(it, if number == 6 { 4500.0 } else { 20.0 });
        it.latencies.get_mut("action").unwrap().lost = u64::from(number == 8);
        let start_ms = number * 1000;
        it.actions.answered_ms =
            vec![(start_ms + if number == 6 { 500 } else { 0 }, start_ms + 999)];
        if (2..6).contains(&number) {
            (it.latencies, it.actions) = Default::default();
        }
    });
    let comparison = compare(steady(20.0), stalled);
    assert_eq!(verdict(&comparison, "stalls.total"), Verdict::Worse);
    assert!(comparison.rows.iter().any(|row| row.name() == "action.max"));
}

#[test]
fn every_form_gives_the_one_outcome() {
    let limited = |millis| {
        let (manifest, seconds) = steady(millis);
        (
            crate::report::tests::with_rules(manifest, "action.p99 = '5ms'"),
            seconds,
        )
    };
    let erratic = || run(|number, it| take(it, if number % 3 == 0 { 400.0 } else { 20.0 }));
    let silent = || run(|_, it| _ = it.latencies.insert("action".into(), latencies([], 100)));
    for (base, new, outcome, name, start) in [
        (steady(20.0), steady(20.0), Outcome::Passed, "same", "Same"),
        (
            limited(20.0),
            limited(20.0),
            Outcome::Failed,
            "failed",
            "Failed",
        ),
        (
            limited(4.8),
            limited(5.1),
            Outcome::Failed,
            "worse",
            "Worse",
        ),
        (
            steady(990.0),
            steady(1010.0),
            Outcome::Failed,
            "worse",
            "Worse",
        ),
        (steady(20.0), silent(), Outcome::Failed, "worse", "Worse"),
        (
            steady(20.0),
            erratic(),
            Outcome::Inconclusive,
            "unsure",
            "Inconclusive",
        ),
        (
            silent(),
            silent(),
            Outcome::Inconclusive,
            "unsure",
            "Inconclusive",
        ),
        (silent(), steady(20.0), Outcome::Passed, "better", "Better"),
    ] {
        let settings = Settings {
            enforces_thresholds: true,
            ..Settings::default()
        };
        let (comparison, out) = (
            compare_with(vec![base], vec![new], settings),
            tempdir().unwrap(),
        );
        comparison.write(out.path()).unwrap();
        let read = |name| std::fs::read_to_string(out.path().join(name)).unwrap();
        let json: Value = serde_json::from_str(&read("comparison.json")).unwrap();
        assert_eq!(
            (comparison.outcome(), &json["verdict"]),
            (outcome, &json!(name)),
            "{}",
            comparison.plain()
        );
        assert_eq!(
            read("junit.xml").contains("<failure"),
            outcome != Outcome::Passed
        );
        assert!(
            read("summary.md").starts_with(&format!("### {start}")),
            "{}",
            comparison.sentence()
        );
    }
}

#[test]
fn an_unsure_comparison_fails_only_on_request() {
    for (fails_on_unsure, outcome) in [(false, Outcome::Passed), (true, Outcome::Failed)] {
        let settings = Settings {
            fails_on_unsure,
            ..Settings::default()
        };
        let comparison = compare_with(vec![steady(20.0)], vec![steady(21.8)], settings);
        assert_eq!(
            (comparison.verdict(), comparison.outcome()),
            (Verdict::Unsure, outcome)
        );
    }
}

#[test]
fn a_findable_change_is_found_about_four_times_in_five_on_quiet_and_on_noisy_runs() {
    use super::estimate::{Method, of_levels};
    use rand::{RngExt, SeedableRng};

    let mut random = rand::rngs::SmallRng::seed_from_u64(1);
    for noise in [0.005, 0.05] {
        let method = Method {
            design: Design::Pairs,
            risk: 0.005,
            drift: 0.0,
            matters: 10.0,
        };
        let mut estimate = |rise: f64| {
            let [base, new] = [100.0, 100.0 + rise].map(|level| {
                let mut unit =
                    || level * (noise * random.sample::<f64, _>(rand_distr::StandardNormal)).exp();
                let units: Vec<_> = (0..7).map(|_| Some(unit())).collect();
                side::Sample {
                    whole: units.iter().flatten().sum::<f64>() / 7.0,
                    units,
                    event: 1.0,
                }
            });
            (
                new.whole - base.whole,
                of_levels(&base, &new, method).unwrap(),
            )
        };
        let findable = (0..300).map(|_| estimate(0.0).1.findable).sum::<f64>() / 300.0;
        let trials = (0..300).map(|_| estimate(findable));
        let found = trials
            .filter(|(change, it)| it.is_significant && *change > 10.0)
            .count();
        assert!(
            (215..=265).contains(&found),
            "{found} of 300 at noise {noise}"
        );
    }
}
