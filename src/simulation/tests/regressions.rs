//! Ways in which a build can get worse, and what `run`, `compare` and `versus` say of each. The
//! table in `docs/regressions.md` must agree.

use std::path::{Path, PathBuf};

use tempfile::tempdir;

use super::Game;
use super::worse_build::{Fate, Sent, WorseBuild, stored_run};
use crate::practice::minecraft::{Minecraft, Settings as ServerSettings};
use crate::protocol::minecraft::ids::Clientbound::{self, *};
use crate::report::{Comparison, Settings};
use crate::simulation::Simulation;
use crate::store::Outcome;

const LOAD: &str = "load = { bots = 6, ramp = 1, duration = 12, join_timeout = 4 }
    probes = { rate = 3, timeout = 4 }";
const SCRIPT: &str = "[[script.repeat]]
    every = 3
    steps = [{ command = '/home', wait_for = 'Ran /home', metric = 'home', timeout = 2 }]";

type Change = fn(&mut WorseBuild);

fn when(holds: bool, fate: Fate) -> Fate {
    if holds { fate } else { Fate::Sent }
}

fn is(sent: &Sent, packets: &[Clientbound]) -> bool {
    sent.packet.is_some_and(|packet| packets.contains(&packet))
}

fn is_relay(sent: &Sent) -> bool {
    is(sent, &[RelEntityMove, EntityMoveLook, EntityTeleport])
}

fn minecraft(change: fn(&mut ServerSettings)) -> Box<Minecraft> {
    let mut settings = ServerSettings {
        encrypted: false,
        flat: true,
        view_distance: 2,
        ..ServerSettings::default()
    };
    change(&mut settings);
    Box::new(Minecraft::new(settings))
}

const FOR_ALL: [(&str, Change); 4] = [
    ("Hangs for good", |it| it.pauses_ms = vec![(5000, 600_000)]),
    ("Freezes once for 6 s", |it| {
        it.pauses_ms = vec![(4000, 6000)]
    }),
    ("Pauses for 400 ms every 2 s", |it| {
        it.pauses_ms = (1..=6).rev().map(|n| (n * 2000, 400)).collect()
    }),
    ("Answers everything 15 ms later", |it| {
        it.fate = |_| Fate::DelayedMs(15)
    }),
];

const FOR_MINECRAFT: [(&str, Change); 17] = [
    ("Answers no action and no command", |it| {
        it.fate = |sent| when(is(sent, &[Statistics, SystemChat]), Fate::Dropped)
    }),
    ("Swallows one action in 20", |it| {
        it.fate = |sent| {
            when(
                is(sent, &[Statistics]) && sent.number % 20 == 0,
                Fate::Dropped,
            )
        }
    }),
    ("Answers no ping", |it| {
        it.fate = |sent| when(is(sent, &[PingResponse]), Fate::Dropped)
    }),
    ("Is 250 ms slower for one player in six", |it| {
        it.fate = |sent| when(sent.peer == 3, Fate::DelayedMs(250))
    }),
    ("Falls to 15 ticks a second", |it| {
        it.service = minecraft(|it| it.ticks_per_second = 15.0)
    }),
    ("Stops sending its clock", |it| {
        it.fate = |sent| when(is(sent, &[UpdateTime]), Fate::Dropped)
    }),
    ("Relays no move", |it| {
        it.fate = |sent| when(is_relay(sent), Fate::Dropped)
    }),
    ("Stops relaying moves halfway", |it| {
        it.fate = |sent| when(is_relay(sent) && sent.second > 6.0, Fate::Dropped)
    }),
    ("Relays moves 300 ms late", |it| {
        it.fate = |sent| when(is_relay(sent), Fate::DelayedMs(300))
    }),
    ("Sends no chunk", |it| {
        it.fate = |sent| when(is(sent, &[MapChunk]), Fate::Dropped)
    }),
    ("Sends chunks 1.5 s late", |it| {
        it.fate = |sent| when(is(sent, &[MapChunk]), Fate::DelayedMs(1500))
    }),
    ("Sets a move back with each action", |it| {
        it.fate = |sent| {
            // No offset from where the bot is.
            let teleport = [&[0; 32][..], &[0x1f, 0]].concat();
            when(
                is(sent, &[Statistics]),
                Fate::FollowedBy(Position, teleport),
            )
        }
    }),
    ("Kills its players near the end", |it| {
        it.fate = |sent| {
            when(
                is(sent, &[UpdateTime]) && sent.second > 11.5,
                Fate::FollowedBy(UpdateHealth, vec![0; 9]),
            )
        }
    }),
    ("Drops every player once", |it| {
        it.fate = |sent| when(sent.peer < 6 && sent.second > 6.0, Fate::Closed)
    }),
    ("Has room for only four of six players", |it| {
        it.service = minecraft(|it| it.max_players = 4)
    }),
    ("Takes 1.5 s longer to let a player in", |it| {
        it.fate = |sent| {
            when(
                sent.packet.is_none() && sent.second < 2.5,
                Fate::DelayedMs(500),
            )
        }
    }),
    ("Ignores a script's command", |it| {
        it.fate = |sent| when(is(sent, &[SystemChat]), Fate::Dropped)
    }),
];

const FOR_KCP: [(&str, Change); 2] = [
    ("Loses one datagram in four", |it| {
        it.fate = |sent| when(sent.number * 2_654_435_761 % 97 < 24, Fate::Dropped)
    }),
    ("Falls silent for one player in six", |it| {
        it.fate = |sent| when(sent.peer == 3 && sent.second > 3.0, Fate::Dropped)
    }),
];

const FOR_MMS: [(&str, Change); 1] = [("Drops every player once", |it| {
    it.fate = |sent| when(sent.peer < 6 && sent.second > 6.0, Fate::Closed)
})];

/// Run `number` of a build, in a folder of its own.
fn run(game: Game, change: Change, place: &Path, number: u64, seed: u64) -> (PathBuf, Outcome) {
    let is_minecraft = game == Game::MinecraftInTheClear;
    let profile = match game {
        Game::Kcp => format!("protocol = 'kcp'\n{LOAD}"),
        Game::Mms => format!("protocol = 'mms'\nmms.register = true\n{LOAD}"),
        _ => format!("minecraft.version = '1.21.1'\n{LOAD}\n{SCRIPT}"),
    };
    let mut build = WorseBuild::new(game.server(), is_minecraft);
    change(&mut build);
    let (folder, pair) = (place.join(number.to_string()), Some(number.to_string()));
    let simulation = Simulation {
        seed,
        ..Simulation::of(profile)
    };
    let outcome = stored_run(simulation, &mut build, &folder, pair)
        .verdict
        .outcome;
    (folder, outcome)
}

/// The outcome of the first run, and the comparisons of that run alone and of a default series.
fn judged(
    game: Game,
    change: Change,
    base: &mut Vec<PathBuf>,
    of_base: &Path,
) -> (Outcome, [Comparison; 2]) {
    let (place, mut new, mut first) = (tempdir().unwrap(), Vec::new(), None);
    let compare = |base: &[_], new: &[_]| {
        Comparison::read(&base[..new.len()], new, Settings::default()).unwrap()
    };
    for number in 1.. {
        if base.len() < number as usize {
            let (folder, outcome) = run(game, |_| {}, of_base, number, number);
            assert_eq!(outcome, Outcome::Passed, "the base of {game:?}");
            base.push(folder);
        }
        let (folder, outcome) = run(game, change, place.path(), number, number + 100);
        first.get_or_insert(outcome);
        new.push(folder);
        if number == 10 || number >= 5 && compare(base, &new).is_decided() {
            break;
        }
    }
    (
        first.unwrap(),
        [compare(base, &new[..1]), compare(base, &new)],
    )
}

fn agrees_with_the_docs(game: Game, name: &str, own: &[(&str, Change)]) {
    let (of_base, mut base, mut missing) = (tempdir().unwrap(), Vec::new(), String::new());
    let (_, [_, unchanged]) = judged(game, |_| {}, &mut base, of_base.path());
    assert_eq!(
        unchanged.outcome(),
        Outcome::Passed,
        "{}",
        unchanged.sentence()
    );
    for (way, change) in FOR_ALL.iter().chain(own) {
        let (run, [single, series]) = judged(game, *change, &mut base, of_base.path());
        let run = if run == Outcome::Passed {
            "passes"
        } else {
            "fails"
        };
        let row = format!(
            "| {name} | {way} | {run} | {} | {} |\n",
            single.verdict(),
            series.verdict()
        );
        println!("{way}: {}\n    {}", single.sentence(), series.sentence());
        if series.outcome() != Outcome::Failed
            || !include_str!("../../../docs/regressions.md").contains(&row)
        {
            missing += &row;
        }
    }
    assert!(
        missing.is_empty(),
        "these pass versus, or the docs lack them:\n{missing}"
    );
}

#[test]
fn no_worse_build_of_minecraft_passes() {
    agrees_with_the_docs(Game::MinecraftInTheClear, "Minecraft", &FOR_MINECRAFT);
}

#[test]
fn no_worse_build_of_a_kcp_game_passes() {
    agrees_with_the_docs(Game::Kcp, "KCP", &FOR_KCP);
}

#[test]
fn no_worse_build_of_mms_passes() {
    agrees_with_the_docs(Game::Mms, "MikuMikuSpace", &FOR_MMS);
}
