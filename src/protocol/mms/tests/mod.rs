//! The session against the practice server, on a virtual clock.

mod defences;
mod engine;
mod play;
mod profile;
mod table;

use table::{Table, identity, options, read};

use super::ENTRY;
use crate::model::*;
use crate::practice::mms::Kind;

const REGISTER: &str = "register = true\n";
const WITH_WEB: &str = "register = true\nweb_url = 'https://localhost/'\n";

/// So many bots in the world of a server like the published one.
fn playing(toml: &str, bots: u64) -> Table {
    let mut table = Table::new(toml, options(Kind::Source));
    table.join(bots);
    assert!(table.bots.iter().all(|bot| bot.pose.is_some()));
    table
}

fn chat(line: &str) -> Act {
    Act::Chat(line.to_owned())
}
