//! What is measured is what happened, and our own faults stay ours.

use super::*;
use crate::practice::Reply;
use crate::simulation::Freeze;

const TWENTY_SECONDS: &str = "load = { bots = 100, ramp = '1s', warmup = '1s', duration = '20s' }";
const FEW: &str = "load = { bots = 10, ramp = '1s', warmup = '1s', duration = '10s' }";

#[test]
fn the_load_asked_for_is_sent_spread_over_the_tick() {
    let mut tenths = [0.0; 10];
    let mut server = tapped(|now, event, _| {
        if matches!(event, Event::Received(..)) && now.as_millis() > 2000 {
            tenths[(now.as_millis() % 50 / 5) as usize] += 1.0;
        }
        true
    });
    let steady = simulation(TWENTY_SECONDS).run(&mut server).totals("steady");
    drop(server);
    assert_eq!(steady.counter("moves_sent"), 100 * 20 * 20);
    assert_eq!(
        (steady.counter("moves_missed"), steady.counter("sends_late")),
        (0, 0)
    );
    assert_eq!(steady.time_online, seconds(100 * 20));
    within(
        steady.distribution("action").answers() as f64,
        1980.0..=2020.0,
    );
    let busiest = tenths.into_iter().fold(0.0, f64::max) / tenths.iter().sum::<f64>();
    within(busiest, 0.1..=0.15);
}

#[test]
fn a_delay_is_measured_and_probes_do_not_lock_to_the_servers_tick() {
    for load in [
        TWENTY_SECONDS,
        "load = { bots = 1, ramp = 0, duration = '10m' }",
    ] {
        let delay = Duration::from_millis(20);
        let results = simulation(load).run(&mut server(Faults {
            delay,
            ..Faults::default()
        }));
        within(results.millis("steady", "ping", 50.0), 20.0..=20.3);
        // An action waits for the next tick: evenly 0 to 50 ms more.
        within(results.millis("steady", "action", 10.0), 23.0..=28.0);
        within(results.millis("steady", "action", 90.0), 62.0..=68.0);
        within(results.millis("steady", "tick", 50.0), 49.9..=50.1);
    }
}

#[test]
fn a_stall_shows_as_two_seconds_worth_of_slow_probes() {
    let results = simulation(TWENTY_SECONDS).run(&mut server(Faults::stalling(10, 2)));
    within(results.millis("steady", "action", 100.0), 1900.0..=2060.0);
    within(results.millis("steady", "action", 95.0), 800.0..=1200.0);
    assert_eq!(results.total("sends_late"), 0);
}

#[test]
fn a_stall_over_the_end_is_waited_for_and_belongs_to_its_stage() {
    let results = simulation(FEW).run(&mut server(Faults::stalling(10, 7)));
    within(results.millis("steady", "action", 100.0), 6500.0..=7060.0);
    let steady = results.totals("steady");
    assert_eq!(
        (steady.length, steady.distribution("action").lost),
        (seconds(10), 0)
    );
    assert_eq!(steady.counter("moves_sent"), 10 * 20 * 10);
}

#[test]
fn a_late_answer_counts_for_the_stage_that_asked() {
    let stages =
        "load.stages = [{ name = 'a', bots = 10, hold = 3 }, { name = 'b', bots = 10, hold = 5 }]";
    let results = simulation(stages).run(&mut server(Faults::stalling(1, 3)));
    within(results.millis("a", "ping", 100.0), 2500.0..=3010.0);
    within(results.millis("b", "ping", 100.0), 500.0..=1060.0);
}

#[test]
fn a_probe_that_times_out_is_lost_and_ranks_above_every_answer() {
    let results = simulation(&format!("probes.timeout = '1s'\n{FEW}"))
        .run(&mut server(Faults::stalling(4, 4)));
    let action = results.totals("steady").distribution("action");
    within(action.lost as f64, 25.0..=35.0);
    within(action.asked() as f64, 95.0..=105.0);
    assert_eq!(results.millis("steady", "action", 90.0), f64::INFINITY);
}

#[test]
fn our_own_freeze_is_missed_moves_and_no_latency() {
    for at in [5000, 10_500] {
        let mut frozen = simulation(FEW);
        frozen.freeze = Freeze::in_poll(at, seconds(2));
        frozen.profile += "\nprobes.rate = 10";
        let delay = Duration::from_millis(20);
        let results = frozen.run(&mut server(Faults {
            delay,
            ..Faults::default()
        }));
        within(results.total("moves_missed") as f64, 380.0..=400.0);
        assert!(results.total("sends_late") * 10 > results.total("sends_due"));
        assert!(results.total("probes_undated") > 0);
        assert_eq!(results.total("probes_overrun"), 0);
        within(results.millis("steady", "action", 100.0), 20.0..=71.0);
        within(results.millis("steady", "lateness", 100.0), 1950.0..=2010.0);
        assert_eq!(results.totals("steady").length, seconds(10));
    }
}

#[test]
fn turns_that_reading_makes_long_overrun_probes_though_no_send_is_late() {
    let mut slow = simulation("load = { bots = 100, ramp = 1, duration = 3 }");
    slow.read_time = Duration::from_micros(600);
    let steady = slow.run(&mut server(Faults::default())).totals("steady");
    assert_eq!(steady.counter("sends_late"), 0);
    within(steady.counter("probes_overrun") as f64, 100.0..=600.0);
}

#[test]
fn a_hiccup_of_ours_does_not_hide_a_stall() {
    let mut frozen = simulation(FEW);
    frozen.freeze = Freeze::in_poll(6000, Duration::from_millis(100));
    let results = frozen.run(&mut server(Faults::stalling(4, 3)));
    within(results.millis("steady", "action", 100.0), 2600.0..=3000.0);
}

#[test]
fn a_drop_loses_the_probes_in_flight_and_the_bot_comes_back() {
    for (rejoin, joins) in [(true, 20), (false, 10)] {
        let mut server = tapped(|now, event, replies| match *event {
            Event::Received(peer, _) if peer < 10 && now.as_millis() >= 4000 => {
                replies
                    .replies
                    .extend((now.as_millis() >= 6000).then_some(Reply::Close(peer)));
                false
            }
            _ => true,
        });
        let load = format!("load = {{ bots = 10, ramp = 1, duration = 9, rejoin = {rejoin} }}");
        let results = simulation(&load).run(&mut server);
        assert_eq!(
            (results.total("disconnects"), results.total("joins")),
            (10, joins)
        );
        within(
            results.totals("all").distribution("ping").lost as f64,
            15.0..=25.0,
        );
        assert_eq!(
            (
                results.errors()[0].phase.as_str(),
                results.errors()[0].count
            ),
            ("play", 10)
        );
    }
}

#[test]
fn a_silent_server_fails_each_join_at_its_timeout_with_back_off() {
    let mut opened = Vec::new();
    let mut server = tapped(|now, event, _| {
        opened.extend(matches!(event, Event::Opened(_)).then_some(now.as_millis()));
        matches!(event, Event::Timeout)
    });
    let load = "load = { bots = 1, ramp = 0, duration = 80, join_timeout = 2 }";
    let results = simulation(load).run(&mut server);
    drop(server);
    for (pair, back_off) in opened.windows(2).zip([1, 2, 4, 8, 16, 16]) {
        within(
            (pair[1] - pair[0] - 2000) as f64 / f64::from(back_off),
            1000.0..=1252.0,
        );
    }
    assert_eq!((opened.len(), results.total("join_failures")), (7, 7));
    assert_eq!(results.totals("all").distribution("join").lost, 7);
    assert_eq!(results.errors()[0].kind, "timeout");
}

#[test]
fn an_answer_after_the_timeout_stays_lost_and_is_counted_as_late() {
    let delay = Duration::from_millis(250);
    let mut server = server(Faults {
        delay,
        ..Faults::default()
    });
    let results = simulation(&format!("{FEW}\nprobes.timeout = '150ms'")).run(&mut server);
    let ping = results.totals("all").distribution("ping");
    assert_eq!(ping.answers(), 0);
    within(results.total("pings_late") as f64, 100.0..=ping.lost as f64);
}
