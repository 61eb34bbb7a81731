//! The shipped profiles for menus, NPCs, fights and building, against the practice server's plugins.

use super::*;
use crate::profile::shipped;

/// With its last 20 seconds as the stage `steady`.
fn run_shipped(name: &str, flat: bool, faults: Faults) -> Results {
    let text = shipped(name).unwrap().1;
    let (head, tail) = text.split_once("[load]").unwrap();
    let tail = &tail[tail.find("\n\n").unwrap()..];
    let load =
        "minecraft.version = '1.21.1'\nload = { bots = 12, ramp = 1, warmup = 5, duration = 20 }";
    let mut profile = format!("{head}{load}{tail}");
    if profile.contains("[minecraft]") {
        profile = profile
            .replacen("minecraft.version = '1.21.1'", "", 1)
            .replace("[minecraft]", "[minecraft]\nversion = '1.21.1'");
    }
    run_with_plugins(&profile, flat, faults)
}

fn run_with_plugins(profile: &str, flat: bool, faults: Faults) -> Results {
    let settings = Settings {
        has_plugins: true,
        flat,
        ..settings()
    };
    Simulation::of(profile).run(&mut Faulty::new(Minecraft::new(settings), faults))
}

fn run_script(script: &str) -> Results {
    let load =
        "minecraft.version = '1.21.1'\nload = { bots = 1, ramp = 0, warmup = 0, duration = 15 }";
    run_with_plugins(
        &format!("{load}\nscript.join = [{script}]"),
        true,
        Faults::default(),
    )
}

#[track_caller]
fn answered(results: &Results, metric: &str) -> u64 {
    let timed = results.totals("all").distribution(metric);
    assert_eq!(timed.lost, 0, "{metric}: {:?}", results.errors());
    timed.answers()
}

#[test]
fn bots_log_in_and_go_through_the_lobbys_menu() {
    for (name, metric) in [("lobby", "enter_game"), ("auth-plugin", "rtp")] {
        let results = run_shipped(name, false, Faults::default());
        assert_eq!(
            (answered(&results, metric), results.total("joins")),
            (12, 12)
        );
        assert_eq!((results.errors().len(), results.total("setbacks")), (0, 0));
    }
}

#[test]
fn shoppers_walk_to_the_merchant_and_each_click_is_timed_to_its_answer() {
    let delay = Duration::from_millis(200);
    let results = run_shipped(
        "shop",
        true,
        Faults {
            delay,
            ..Faults::default()
        },
    );
    let clicks = results.total("clicks_sent");
    assert!(
        clicks >= 60 && results.errors().is_empty(),
        "{clicks} {:?}",
        results.errors()
    );
    for metric in ["menu_click", "buy"] {
        assert_eq!(answered(&results, metric), clicks);
        within(results.millis("all", metric, 0.0), 200.0..=251.0);
        within(results.millis("all", metric, 100.0), 200.0..=251.0);
    }
}

#[test]
fn fighters_land_their_hits() {
    let results = run_shipped("pvp", true, Faults::default());
    let [attacks, hits] = ["attacks_sent", "hits_landed"].map(|it| results.total(it));
    assert!(
        attacks > 170 && hits * 10 > attacks * 8,
        "{hits} of {attacks}"
    );
    assert_eq!(
        (
            answered(&results, "entity_hit"),
            results.total("steps_failed")
        ),
        (hits, 0)
    );
    within(results.millis("all", "entity_hit", 100.0), 0.0..=51.0);
}

#[test]
fn builders_on_hills_are_seldom_refused() {
    let results = run_shipped("build", false, Faults::default());
    let [placed, dug, refused] =
        ["blocks_placed", "blocks_dug", "blocks_refused"].map(|it| results.total(it));
    assert!(
        placed > 60 && dug > 60 && refused * 10 < placed + dug,
        "{placed} {dug} {refused} {:?}",
        results.errors()
    );
    assert_eq!(results.total("block_edits"), placed + dug + refused);
    assert!(answered(&results, "block_place") + answered(&results, "block_dig") >= placed + dug);
}

#[test]
fn a_freeze_shows_in_clicks_hits_and_blocks() {
    for (name, metric) in [
        ("shop", "open_shop"),
        ("pvp", "entity_hit"),
        ("build", "block_place"),
    ] {
        let results = run_shipped(name, true, Faults::stalling(12, 4));
        within(results.millis("steady", metric, 100.0), 3000.0..=4060.0);
    }
}

#[test]
fn a_step_that_cannot_be_sent_or_is_refused_says_why() {
    for (script, cause) in [
        ("{ click = 13 }", "no menu was open"),
        (
            "{ use_item = true }, { click = 'Creative' }",
            "it has [\"Survival\"]",
        ),
        (
            "{ interact = 'Banker' }",
            "no entity named \"Banker\" was in view",
        ),
        ("{ attack = 'player' }", "no player was in view"),
        ("{ attack = 'mob', timeout = 6 }", "no answer to `attack`"),
        ("{ dialog = { press = 'Go' } }", "no dialog was open"),
        ("{ dig = true, metric = 'mine' }", "did not let the bot dig"),
    ] {
        let results = run_script(script);
        assert!(
            results.errors()[0].message.contains(cause),
            "{:?}",
            results.errors()
        );
        assert_eq!(results.total("steps_failed"), 1, "{script}");
    }
}

#[test]
fn a_verb_without_an_answer_is_timed_until_the_game_loop_has_passed_it() {
    let results = run_script(
        "{ wait = 1 }, { look_at = 'mob' }, { use_item = true, wait_for = 'menu: choose' }, { close = true, metric = 'close' }",
    );
    assert_eq!(
        (answered(&results, "close"), results.total("steps_done")),
        (1, 3)
    );
    within(results.millis("all", "close", 50.0), 0.1..=51.0);
}
