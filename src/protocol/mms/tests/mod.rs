//! The session against the practice server, on a virtual clock.

mod defences;
mod engine;
mod harness;
mod play;
mod profile;

use harness::{Harness, identity, options, read};

use super::ENTRY;
use crate::model::*;
use crate::practice::mms::Kind;

const REGISTER: &str = "register = true\n";
const WITH_WEB: &str = "register = true\nweb_url = 'https://localhost/'\n";

/// So many bots in the world of a server like the published one.
fn playing(toml: &str, bots: u64) -> Harness {
    let mut harness = Harness::new(toml, options(Kind::Source));
    harness.join(bots);
    assert!(harness.bots.iter().all(|bot| bot.pose.is_some()));
    harness
}

fn chat(line: &str) -> Act {
    Act::Chat(line.to_owned())
}
