//! One bot of each protocol against a server that breaks. `docs/limits.md` says what is to happen.

mod contents;
mod links;
mod regressions;
mod stalls;
mod verdicts;
mod worse_build;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use super::link_fault::{FaultyLink, LinkFault};
use super::{Results, Simulation};
use crate::practice::{Service, kcp, minecraft, mms};
use crate::protocol::described::transport::kcp::arq::Mode;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Game {
    Minecraft,
    /// So that a test can put packets of its own between the server's.
    MinecraftInTheClear,
    Kcp,
    Mms,
}

const GAMES: [Game; 3] = [Game::Minecraft, Game::Kcp, Game::Mms];
const CONV: u32 = 7;

fn kcp_server() -> kcp::Kcp {
    kcp::Kcp::new(kcp::Settings {
        portal: kcp::Portal::new(crate::protocol::described::protocols::kcp::DEFAULT_PORT),
        mode: Mode::Fast,
        encrypted: true,
        banned: Vec::new(),
        close_at: None,
    })
}

impl Game {
    fn server(self) -> Box<dyn Service> {
        static KEY: LazyLock<Arc<mms::ServerKey>> =
            LazyLock::new(|| Arc::new(mms::ServerKey::new(1024)));
        match self {
            Self::Minecraft | Self::MinecraftInTheClear => {
                Box::new(minecraft::Minecraft::new(minecraft::Settings {
                    encrypted: self == Self::Minecraft,
                    flat: true,
                    view_distance: 2,
                    ..Default::default()
                }))
            }
            Self::Kcp => Box::new(kcp_server()),
            Self::Mms => {
                let options = mms::Options {
                    kind: mms::Kind::Source,
                    key: Some(Arc::clone(&KEY)),
                    flood_guard: true,
                    one_frame_a_read: false,
                    room_size: 32,
                    models: 0,
                };
                Box::new(mms::MmsServer::new(options, Arc::default()))
            }
        }
    }

    fn simulation(self, seconds: u32, more: &str) -> Simulation<'static> {
        let own = match self {
            Self::Minecraft | Self::MinecraftInTheClear => "minecraft.version = '1.21.1'".into(),
            Self::Kcp => format!("protocol = 'kcp'\nkcp.conv = {CONV}"),
            Self::Mms => "protocol = 'mms'\nmms.register = true".into(),
        };
        let load = format!("bots = 1, ramp = 0, duration = {seconds}, join_timeout = 2");
        Simulation::of(format!("{own}\nload = {{ {load} }}\n{more}"))
    }

    fn run(self, seconds: u32, link_fault: LinkFault) -> Results {
        (self.simulation(seconds, "")).run(&mut FaultyLink::new(self.server(), link_fault))
    }
}

/// One of KCP's data segments, which claims to hold `length` bytes.
fn segment(number: u32, fragments_left: u8, length: u32, data: &[u8]) -> Vec<u8> {
    let command_and_window = u32::from_le_bytes([81, fragments_left, 128, 0]);
    let header = [CONV, command_and_window, 0, number, 0, length].map(u32::to_le_bytes);
    [header.as_flattened(), data].concat()
}

fn kinds(results: &Results) -> BTreeSet<&str> {
    let errors = results.errors().into_iter();
    errors.map(|error| error.kind.as_str()).collect()
}

/// Asserts that the first join failed and was counted so, and that the second got in and stayed.
#[track_caller]
fn came_back(results: &Results, case: &str) {
    let join = results.totals("all").distribution("join");
    let counters = ["join_failures", "joins", "disconnects"].map(|name| results.total(name));
    let errors = results.errors();
    assert_eq!(counters, [1, 1, 0], "{case}: {errors:?}");
    assert_eq!((join.lost, join.answers()), (1, 1), "{case}");
    assert!(results.millis("all", "action", 100.0) < 100.0, "{case}");
}
