//! Minecraft as the engine sees it: checks a profile, and picks the release that bots speak.

use std::sync::Arc;

use super::client::{Factory, Features, Figures, Needs, VERBS};
use super::ids::Release;
use super::settings::{ActionProbe, Forwarding, Settings, known_releases};
use super::survey::Survey;
use super::{since, text, uuid};
use crate::model::{
    Act, Address, Catalog, Failure, Identity, Mishap, ResultRules, Session, SessionFactory,
};
use crate::profile::{Node, Problem};
use crate::protocol::{Demands, Entry, Protocol, Setup};

const RESULTS: ResultRules = ResultRules {
    mishaps: &[
        Mishap::new("deaths", "a player died").warn(
            0.0,
            "A bot that dies starts again at the spawn, which changes the load. Set difficulty=peaceful in server.properties, or give the bots creative mode",
        ),
        Mishap::new("unasked_switches", "a player was sent to another server unasked, as when its own goes down").limit(10.0),
        Mishap::new("server_switches", "a player was moved to another server"),
        Mishap::new(
            "blocks_refused",
            "the server took back a block that a player dug or placed",
        )
        .per("block_edits")
        .limit(50.0)
        .warn(
            10.0,
            "Give the bots solid blocks, creative mode and the right to build, and keep them apart",
        ),
    ],
    deliveries: &["chunks_received", "hits_landed"],
    incidental: &["switch"],
    places: &["virtual_host", "forwarding_secret"],
    switches: &["session_server"],
    found: &[
        ("version", "client_version"),
        ("action_probe", "action_probe"),
    ],
    // Ticks are 50 ms apart for as long as their work fits.
    keeps_time: Some(("tick.p50", "< 51ms")),
};

pub const ENTRY: Entry = Entry {
    name: "minecraft",
    default_port: 25565,
    service_record: Some("_minecraft._tcp"),
    results: RESULTS,
    read,
    verbs: VERBS,
    schema: |generator| generator.subschema_for::<Settings>(),
};

/// Half of what a server at full speed lets a player keep up; a slow one allows less.
const SAFE_CHATS_PER_SECOND: f64 = 0.5;

struct Minecraft {
    settings: Settings,
    needs: Needs,
    figures: Figures,
    chats_per_second: f64,
}

fn read(
    table: &Node,
    demands: &Demands<'_>,
    catalog: &mut Catalog,
) -> Result<Box<dyn Protocol>, Problem> {
    let settings = Settings::read(table)?;
    for (rule, node) in settings.dialogs.iter().zip(table.at("dialogs").items()) {
        rule.check(node, |name| demands.columns.iter().any(|it| **it == *name))?;
    }
    let features = Features::of(demands.acts, !settings.dialogs.is_empty(), catalog);
    Ok(Box::new(Minecraft {
        settings,
        needs: Needs::new(demands, features),
        figures: Figures::register(catalog),
        chats_per_second: demands.chats_per_second,
    }))
}

impl Minecraft {
    fn release(&self, setup: &Setup<'_>) -> Result<Release, Failure> {
        let facts = match (self.settings.pinned(), setup.server) {
            (Some(pinned), _) => return Ok(pinned),
            (None, Some(survey)) => Some(survey.map_err(Failure::clone)?),
            (None, None) => None,
        };
        let number = facts.and_then(|facts| facts.protocol_number);
        number.and_then(Release::numbered).ok_or_else(|| {
            let version = facts.map_or("", |facts| &facts.version);
            let number = number.map_or("none".to_owned(), |number| number.to_string());
            let message =
                format!("the server runs {version:?} (protocol {number}), not a known release");
            Failure::new("unknown_version", message).with_hint(known_releases())
        })
    }
}

impl Protocol for Minecraft {
    fn settings(&self) -> serde_json::Value {
        serde_json::to_value(&self.settings).expect("settings are plain data")
    }

    fn named_hosts(&self) -> Vec<String> {
        self.settings.session_host().into_iter().collect()
    }

    fn warnings(&self) -> Vec<String> {
        let probes = match self.settings.action_probe {
            ActionProbe::Command => 1.0 / super::client::COMMAND_GAP.as_secs_f64(),
            _ => 0.0,
        };
        let rate = self.chats_per_second + probes;
        let warning = format!(
            "Each bot sends {rate:.2} chat lines and commands a second. Minecraft kicks for spam \
             above 1 a second, and sooner when it runs slowly. Send fewer, or make the bots \
             operators."
        );
        Vec::from_iter((rate > SAFE_CHATS_PER_SECOND).then_some(warning))
    }

    fn check_account(&self, identity: &Identity) -> Result<(), String> {
        let name = &identity.name;
        if !(1..=16).contains(&name.len()) || !name.bytes().all(|byte| byte.is_ascii_graphic()) {
            let rule = "use 1 to 16 ASCII letters, digits or signs, and no space";
            return Err(format!("{name:?} cannot be a Minecraft name; {rule}"));
        }
        match identity.column("uuid").map(str::trim) {
            Some(text) if !text.is_empty() && uuid::parse(text).is_none() => Err(format!(
                "the uuid of {name} must be 32 hexadecimal digits, with or without dashes"
            )),
            _ => Ok(()),
        }
    }

    fn check_act(&self, act: &Act) -> Result<(), String> {
        let is_old = |release: Release| release.number() < since::V1_11;
        let most = if self.settings.pinned().is_some_and(is_old) {
            100
        } else {
            256
        };
        match act {
            Act::Chat(line) => text::check_chat(line, most),
            Act::Command(line) => text::check_chat(line, most - 1),
            Act::Probe(_) | Act::Verb(_) => Ok(()),
        }
    }

    fn survey(&self, target: &Address) -> Option<Box<dyn Session>> {
        Some(Box::new(Survey::new(target, &self.settings)))
    }

    fn prepare(&self, setup: &Setup<'_>) -> Result<Arc<dyn SessionFactory>, Failure> {
        let release = self.release(setup)?;
        if self.settings.forwarding == Forwarding::Velocity && release.number() < since::V1_13 {
            let message = format!("Velocity's forwarding needs 1.13 or later, not {release}");
            return Err(Failure::new("forwarding", message)
                .with_hint("Set minecraft.forwarding = \"bungeecord\"."));
        }
        let settings = self.settings.clone();
        let factory = Factory::new(release, settings, self.needs, self.figures, setup);
        Ok(Arc::new(factory))
    }
}
