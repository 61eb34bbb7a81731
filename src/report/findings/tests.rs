//! Each kind of finding for a planted cause, and none for a healthy server, on the virtual clock.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::model::{Distribution, Interval, Key, Moment};
use crate::practice::minecraft::{Minecraft, Settings};
use crate::practice::{Event, Peer, Replies, Reply, Service};
use crate::report::LiveReport;
use crate::report::document::{Finding, Mark};
use crate::simulation::{Simulation, scenario};
use crate::store::Manifest;
use crate::store::tests::{manifest, second};
use crate::swarm::Partition;

/// What a planted cause may depend on.
struct Input<'a> {
    now_s: f64,
    peer: Peer,
    players: f64,
    bytes: &'a [u8],
}

/// The practice server, with causes planted in it.
struct Planted {
    server: Minecraft,
    /// For how many seconds the server does not see these bytes.
    delay_s: fn(&Input<'_>) -> f64,
    /// Until when, in seconds, a tick that is due now is put off.
    tick_at_s: fn(f64) -> f64,
    /// When the first ten players are cut off.
    cut_at: Moment,
    held: BTreeMap<Peer, VecDeque<(Moment, Vec<u8>)>>,
    players: f64,
}

fn seconds(moment: Moment) -> f64 {
    moment.since_start().as_secs_f64()
}

fn moment(seconds: f64) -> Moment {
    Moment::START + Duration::from_secs_f64(seconds)
}

fn settings() -> Settings {
    Settings {
        encrypted: false,
        flat: true,
        view_distance: 2,
        ..Settings::default()
    }
}

fn server(tick_cost_ms: u64) -> Planted {
    Planted {
        server: Minecraft::new(Settings {
            tick_cost: Duration::from_millis(tick_cost_ms),
            ..settings()
        }),
        delay_s: |_| 0.0,
        tick_at_s: |_| 0.0,
        cut_at: Moment::NEVER,
        held: BTreeMap::new(),
        players: 0.0,
    }
}

fn delaying(delay_s: fn(&Input<'_>) -> f64) -> Planted {
    Planted {
        delay_s,
        ..server(0)
    }
}

impl Planted {
    fn next_tick(&self) -> Moment {
        let due = self.server.deadline().unwrap();
        due.max(moment((self.tick_at_s)(seconds(due))))
    }
}

impl Service for Planted {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        let known = replies.replies.len();
        match event {
            Event::Received(peer, bytes) => {
                let (now_s, players) = (seconds(now), self.players);
                let delay = Duration::from_secs_f64((self.delay_s)(&Input {
                    now_s,
                    peer,
                    players,
                    bytes,
                }));
                self.held
                    .entry(peer)
                    .or_default()
                    .push_back((now + delay, bytes.to_vec()));
            }
            Event::Timeout if now < self.next_tick() => {}
            event => self.server.handle(now, event, replies),
        }
        self.held.retain(|&peer, queue| {
            while let Some((_, mut bytes)) = queue.pop_front_if(|it| it.0 <= now) {
                self.server
                    .handle(now, Event::Received(peer, &mut bytes), replies);
            }
            !queue.is_empty()
        });
        self.players += replies.replies[known..]
            .iter()
            .filter(|it| **it == Reply::Joined)
            .count() as f64;
        if now >= self.cut_at {
            self.cut_at = Moment::NEVER;
            for peer in 0..10 {
                self.server.handle(now, Event::Closed(peer), replies);
                replies.push(Reply::Close(peer));
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let held = self.held.values().map(|queue| queue[0].0);
        held.chain([self.next_tick()]).min()
    }
}

fn findings_in(manifest: Manifest, intervals: &[Interval]) -> Vec<Finding> {
    let most_bots = intervals.iter().map(|it| it.bots_wanted).max().unwrap();
    let end = intervals.iter().map(Interval::end).max().unwrap();
    let mut report = LiveReport::new(manifest, end, most_bots);
    intervals.iter().for_each(|interval| report.add(interval));
    report.document().0.findings
}

/// Bots that stand still, since moves would only make the test slow.
fn findings_of(load: &str, seed: u64, mut server: Planted) -> Vec<Finding> {
    let profile = format!(
        "minecraft.version = '1.21.1'\nmovement = {{ pattern = 'idle', tick_rate = 1 }}\n{load}"
    );
    let manifest = crate::control::manifest(&scenario(&profile, seed).unwrap(), Partition::ALL);
    let results = Simulation {
        seed,
        ..Simulation::of(profile)
    }
    .run(&mut server);
    findings_in(manifest, &results.intervals)
}

#[track_caller]
fn only(mut findings: Vec<Finding>, parts: &[&str]) -> Finding {
    let is_right = findings.len() == 1 && parts.iter().all(|it| findings[0].text.contains(it));
    assert!(is_right, "{findings:#?}");
    findings.remove(0)
}

fn number_after(words: &str, finding: &Finding) -> f64 {
    let rest = finding.text.split_once(words).unwrap().1;
    rest.split(' ').next().unwrap().parse().unwrap()
}

const RAMP: &str = "load = { bots = 50, ramp = '50s', duration = '15s' }";

/// When the stall that `now_s` lies in ends; else `now_s`.
fn stall_end_s(now_s: f64, period_s: f64) -> f64 {
    let into = (now_s - 5.3).rem_euclid(period_s);
    now_s + (0.7 - into).max(0.0)
}

#[test]
fn periodic_stalls_get_their_period_and_their_thread_and_give_no_knee() {
    let of_process = delaying(|it| stall_end_s(it.now_s, 15.0) - it.now_s);
    let of_game_loop = |tick_at_s| Planted {
        tick_at_s,
        ..server(0)
    };
    for (server, period_s, words) in [
        (of_process, 15.0, "`ping` stalled too, so"),
        (
            of_game_loop(|now_s| stall_end_s(now_s, 15.0)),
            15.0,
            "only the game loop",
        ),
        (
            of_game_loop(|now_s| stall_end_s(now_s, 2.05)),
            2.05,
            "only the game loop",
        ),
    ] {
        let finding = only(findings_of(RAMP, 1, server), &[words]);
        let found_s = number_after("stalled every ", &finding);
        assert!((found_s / period_s - 1.0).abs() < 0.05, "{finding:?}");
        assert!(finding.marks.len() >= 3);
    }
}

#[test]
fn a_bend_is_placed_and_a_straight_rise_has_none() {
    let bent = delaying(|it| (it.players - 30.0).max(0.0) * 0.01);
    let finding = only(findings_of(RAMP, 1, bent), &["Latency bends"]);
    assert!(
        (26.0..=34.0).contains(&number_after("at about ", &finding)),
        "{finding:?}"
    );
    for seed in 0..3 {
        assert_eq!(
            findings_of(RAMP, seed, delaying(|it| it.players * 0.003)),
            []
        );
    }
}

#[test]
fn ticks_that_fill_up_are_a_bend_and_ticks_that_only_grow_are_not() {
    let costing = |micros| Planted {
        server: Minecraft::new(Settings {
            player_cost: Duration::from_micros(micros),
            ..settings()
        }),
        ..server(0)
    };
    let finding = only(findings_of(RAMP, 1, costing(2000)), &["Latency bends"]);
    assert!(
        (22.0..=28.0).contains(&number_after("at about ", &finding)),
        "{finding:?}"
    );
    assert_eq!(findings_of(RAMP, 1, costing(900)), []);
}

#[test]
fn latency_that_grows_under_steady_load_is_drift_and_no_knee() {
    let load = "load = { bots = 15, ramp = '15s', duration = '2m' }";
    let slowing = delaying(|it| (it.now_s - 15.0).max(0.0) * 0.001);
    only(
        findings_of(load, 1, slowing),
        &["The median `action` drifted from"],
    );
}

#[test]
fn the_group_that_suffers_is_named_unless_its_network_is_simulated() {
    let groups = |network: &str| {
        format!(
            "load = {{ bots = 10, ramp = '1s', duration = '20s' }}\n[[groups]]\nname = 'town'\n[[groups]]\nname = 'mine'\n{network}"
        )
    };
    // The practice server numbers its peers as they come, and the groups take turns.
    let finding = only(
        findings_of(&groups(""), 1, delaying(|it| (it.peer % 2) as f64 * 0.1)),
        &["The group `mine` suffers"],
    );
    assert_eq!(finding.marks, [Mark::Line("mine.action".into())]);
    assert_eq!(
        findings_of(&groups("network.delay = '100ms'"), 1, server(0)),
        []
    );
}

#[test]
fn the_step_that_suffers_is_named() {
    let load = "load = { bots = 10, ramp = '5s', duration = '40s' }\n\
                [[script.repeat]]\nevery = '10s'\nsteps = [{ chat = 'buy {name}' }, { wait_for = 'buy {name}', metric = 'shop' }]";
    let slow_shop = delaying(|it| {
        if it.bytes.windows(4).any(|it| it == b"buy ") {
            0.6
        } else {
            0.0
        }
    });
    let findings = findings_of(load, 1, slow_shop);
    only(findings, &["The step `shop` suffers: it has a p50 of 6"]);
    assert_eq!(findings_of(load, 1, server(0)), []);
}

#[test]
fn a_burst_of_drops_is_found_and_a_trickle_is_not() {
    let cutting = Planted {
        cut_at: moment(12.4),
        ..server(0)
    };
    let load = "load = { bots = 30, ramp = '3s', duration = '20s' }";
    only(
        findings_of(load, 1, cutting),
        &["10 bots were dropped within 1s at 0:12, with the error"],
    );
    let mut random = SmallRng::seed_from_u64(1);
    let trickle = (0..600).map(|number| {
        let mut interval = second(number);
        interval.count(&"disconnects".into(), random.random_range(0..3));
        interval
    });
    assert_eq!(findings_in(manifest(), &Vec::from_iter(trickle)), []);
}

/// Ten minutes of a server with a collected heap, whose latency and tick time wander.
fn soak(seed: u64, leak_mib_per_s: f64) -> Vec<Finding> {
    let mut random = SmallRng::seed_from_u64(seed);
    let (period, mut wander) = (random.random_range(3..60), 0.0);
    let intervals = (0..600).map(|number| {
        let mut interval = second(number);
        wander = 0.95 * wander + random.random_range(-0.5..0.5);
        let answers = [(); 10].map(|()| 10.0 + wander + random.random_range(0.0..50.0));
        interval
            .latencies
            .insert("action".into(), Distribution::of_millis(answers));
        let warm_up = 300.0 * (1.0 - (number as f64 / -40.0).exp());
        let garbage =
            900.0 * (number % period) as f64 / period as f64 + random.random_range(0.0..30.0);
        let heap = 500.0 + warm_up + garbage + leak_mib_per_s * number as f64;
        interval.gauges.insert(Key::of_server("heap_mib"), heap);
        interval
            .gauges
            .insert(Key::of_server("tick_ms"), 10.0 + wander);
        interval
    });
    let gauges = vec!["server.heap_mib".into(), "server.tick_ms".into()];
    findings_in(
        Manifest {
            gauges,
            ..manifest()
        },
        &Vec::from_iter(intervals),
    )
}

#[test]
fn a_leak_is_seen_under_a_collected_heap_and_healthy_soaks_seldom_have_a_finding() {
    only(soak(0, 0.5), &["The low points of `server.heap_mib` grew"]);
    let alarms = Vec::from_iter((0..50).flat_map(|seed| soak(seed, 0.0)));
    assert!(alarms.len() <= 1, "{alarms:#?}");
}

#[test]
fn at_most_four_of_200_healthy_runs_have_a_finding() {
    let loads = [
        "load = { bots = 12, ramp = '12s', duration = '8s' }",
        "load = { bots = 8, ramp = '16s', duration = '10s' }\nnetwork = { delay = '30ms', jitter = '20ms' }",
        "load = { bots = 3, ramp = '2s', duration = '65s' }",
        "load = { bots = 8, ramp = '2s', duration = '15s' }\n[[groups]]\nname = 'a'\n[[groups]]\nname = 'b'",
    ];
    let run = |seed: u64| findings_of(loads[seed as usize % 4], seed, server(seed % 5 * 10));
    let alarms = Vec::from_iter((0..200).map(run).filter(|it| !it.is_empty()));
    println!("{} of 200 have a finding", alarms.len());
    assert!(alarms.len() <= 4, "{alarms:#?}");
}
