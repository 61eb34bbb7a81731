//! Games on KCP: a web login, a key exchange, and Protobuf messages over reliable UDP.
//!
//! `settings` is the profile's table, `game` is that table compiled, and `session` plays it.
//! `messages` knows what payloads mean, and `wire` carries them.

pub mod built_in;
mod game;
mod messages;
mod session;
mod settings;
mod verbs;
pub mod wire;

use std::sync::Arc;

use game::Game;
use messages::Text;
use session::Bot;
use settings::Settings;
use verbs::{Effect, VERBS};

use super::{Demands, Entry, Protocol, Setup};
use crate::model::{
    Act, Address, Catalog, Failure, Identity, Mishap, ResultRules, Session, SessionFactory,
};
use crate::profile::{Node, Problem};

/// KCP has no port of its own; this is the one that kcp2k's users mostly keep.
pub const DEFAULT_PORT: u16 = 7777;

const RESULTS: ResultRules = ResultRules {
mishaps: &[
Mishap::new("error_replies", "the server answered with an error"),
Mishap::new("moves_held", "a move never left KCP's window").per("moves_sent").warn(1.0, "So the server got less load than was asked for: its acknowledgements were too slow for the settings in kcp.arq"),
],
places: &["proto", "import_paths", "authority", "url", "server_key"],
switches: &["aes_key"],
..ResultRules::NONE
};

pub const ENTRY: Entry = Entry {
    name: "kcp",
    default_port: DEFAULT_PORT,
    service_record: None,
    results: RESULTS,
    read,
    verbs: VERBS,
    schema: |generator| generator.subschema_for::<Settings>(),
};

struct Kcp {
    settings: Settings,
    game: Arc<Game>,
    wants_probes: bool,
}

fn read(
    written: &Node,
    demands: &Demands<'_>,
    catalog: &mut Catalog,
) -> Result<Box<dyn Protocol>, Problem> {
    let has_column = |name: &str| demands.columns.iter().any(|column| **column == *name);
    let node = built_in::complete(written, has_column)?;
    let settings: Settings = node.read()?;
    let game = Arc::new(Game::read(&settings, &node, demands, catalog)?);
    let wants_probes = demands.probes_per_second > 0.0;
    Ok(Box::new(Kcp {
        settings,
        game,
        wants_probes,
    }))
}

impl Protocol for Kcp {
    fn uses_datagrams(&self) -> bool {
        true
    }

    fn settings(&self) -> serde_json::Value {
        serde_json::json!(self.settings)
    }

    fn named_hosts(&self) -> Vec<String> {
        self.game
            .web_steps
            .iter()
            .filter_map(|step| step.named_host.clone())
            .collect()
    }

    fn warnings(&self) -> Vec<String> {
        let uses = &self.game.uses;
        let lacks = [
            (
                uses.movement.is_none(),
                "the bots send no moves; describe the message in [kcp.move]",
            ),
            (
                self.wants_probes && uses.action.is_none(),
                "`action` is not measured; describe a request that the game loop answers in [kcp.action]",
            ),
            (
                self.settings.proto.is_empty() && self.game.web_steps.is_empty(),
                "the bots skip the web login; to include it, set the keys that `tickswarm serve kcp` prints",
            ),
        ];
        lacks
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, text)| text.to_owned())
            .collect()
    }

    fn check_account(&self, _: &Identity) -> Result<(), String> {
        Ok(())
    }

    fn check_act(&self, act: &Act) -> Result<(), String> {
        match act {
            Act::Probe(_) => Ok(()),
            Act::Chat(_) | Act::Command(_) if self.game.uses.chat.is_some() => Ok(()),
            Act::Chat(_) | Act::Command(_) => {
                Err("needs [kcp.chat], a message with {text} in it".to_owned())
            }
            Act::Verb(call) => match call.effect() {
                Effect::Send(name) => self.game.sendable(name).map(drop),
                Effect::Connect => {
                    match Text::parse(&call.texts[0], &self.game.variables)?.constant() {
                        Some(address) => Address::split(&address.to_string()).map(drop),
                        None => Ok(()),
                    }
                }
            },
        }
    }

    fn prepare(&self, setup: &Setup<'_>) -> Result<Arc<dyn SessionFactory>, Failure> {
        let (game, target) = (Arc::clone(&self.game), Arc::new(setup.target.clone()));
        Ok(Arc::new(Factory { game, target }))
    }
}

struct Factory {
    game: Arc<Game>,
    target: Arc<Address>,
}

impl SessionFactory for Factory {
    fn session(&self, identity: Identity) -> Box<dyn Session> {
        Box::new(Bot::new(
            Arc::clone(&self.game),
            Arc::clone(&self.target),
            &identity,
        ))
    }
}

#[cfg(test)]
mod tests;
