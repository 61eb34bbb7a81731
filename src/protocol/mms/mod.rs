//! MikuMikuSpace: Base64 text frames over TCP, RSA and then AES. See `docs/mms.md`.

mod account;
pub mod cipher;
mod coordination;
pub mod frame;
mod session;
mod settings;
#[cfg(test)]
mod tests;
pub mod text;

use std::sync::Arc;
use std::time::Duration;

use super::common::relay::{self, Channel, Tolerance};
use super::{Demands, Entry, Protocol, SPRINT_HELP, Setup};
use crate::model::{
    Act, Call, Catalog, Counter, Failure, Identity, Metric, Mishap, Moment, ResultRules, Session,
    SessionFactory,
};
use crate::profile::{Node, Problem, Verb, read_authority};
use account::Account;
use session::{MmsSession, Shared};
use settings::Settings;

const RESULTS: ResultRules = ResultRules {
    mishaps: &[Mishap::new(
        "rekeys",
        "the server could not read a frame, and asked for a new key",
    )],
    deliveries: &["chats_received"],
    places: &["authority"],
    switches: &["web_url"],
    ..ResultRules::NONE
};

pub const ENTRY: Entry = Entry {
    name: "mms",
    default_port: 13939,
    service_record: None,
    results: RESULTS,
    read: Mms::read,
    verbs: &[Verb::new::<bool>("sprint", SPRINT_HELP, |node| {
        Ok(Some(Call::new(Sprint(node.read()?))))
    })],
    schema: |generator| generator.subschema_for::<Settings>(),
};

/// The effect of the one verb.
struct Sprint(bool);

/// What the published server has built in.
pub const VERSION: &str = "MikuMikuSpaceBeta1.0.0";
pub const FLOOD_LIMIT_BYTES: u32 = 3000;
const FRAMES_A_SECOND: f64 = 60.0;
const MOST_CHAT_BYTES: usize = frame::MOST_CLIENT_BYTES - frame::decoded_length("RES", 0);

/// The metrics and counters that this protocol adds.
#[derive(Clone, Copy)]
struct Figures {
    version_check: Metric,
    download: Metric,
    chat_relay: Metric,
    download_bytes: Counter,
    chats_received: Counter,
    chats_withheld: Counter,
    players_entered: Counter,
    players_left: Counter,
    rekeys: Counter,
}

#[derive(Clone)]
struct Mms {
    settings: Settings,
    figures: Figures,
    authority: Option<Arc<str>>,
    warnings: Vec<String>,
    frames_a_tick: f64,
    times_relays: bool,
    listens: bool,
    churns: bool,
    probe_timeout: Duration,
    join_timeout: Duration,
    full_load_at: Moment,
}

impl Mms {
    fn read(
        table: &Node,
        demands: &Demands<'_>,
        catalog: &mut Catalog,
    ) -> Result<Box<dyn Protocol>, Problem> {
        let settings = Settings::read(table, demands)?;
        Ok(Box::new(Self {
            figures: Figures {
                version_check: catalog.join_metric("version_check"),
                download: catalog.join_metric("download"),
                chat_relay: catalog.metric("chat_relay"),
                download_bytes: catalog.counter("download_bytes"),
                chats_received: catalog.counter("chats_received"),
                chats_withheld: catalog.counter("chats_withheld"),
                players_entered: catalog.counter("players_entered"),
                players_left: catalog.counter("players_left"),
                rekeys: catalog.counter("rekeys"),
            },
            authority: read_authority(table, settings.authority.as_deref())?,
            warnings: settings.warnings(demands),
            settings,
            frames_a_tick: FRAMES_A_SECOND / demands.ticks_per_second,
            times_relays: demands.probes_per_second > 0.0,
            listens: demands.listens,
            churns: demands.churns,
            probe_timeout: demands.probe_timeout,
            join_timeout: demands.join_timeout,
            full_load_at: demands.full_load_at,
        }))
    }
}

impl Protocol for Mms {
    fn settings(&self) -> serde_json::Value {
        // Like the target, the web server's place differs between runs that are to be compared.
        serde_json::json!(Settings {
            web_url: (self.settings.web_url.as_ref()).map(|_| "(set)".to_owned()),
            authority: None,
            ..self.settings.clone()
        })
    }

    fn named_hosts(&self) -> Vec<String> {
        let host = |url: &String| Some(url::Url::parse(url).ok()?.host_str()?.to_owned());
        self.settings.web_url.iter().filter_map(host).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn check_account(&self, identity: &Identity) -> Result<(), String> {
        Account::of(identity, self.settings.register).check(self.settings.register)
    }

    fn check_act(&self, act: &Act) -> Result<(), String> {
        match act {
            // The server keeps a connection without a key for as long as it takes to notice that a bot
            // left in its handshake, and no client can know how long that is.
            Act::Chat(_) if self.churns && self.settings.hold_chat => Err(
                "chat with load.churn crashes the published server, which cannot take a line during \
                 a handshake; leave one of them out, or set mms.hold_chat = false if yours is fixed"
                    .to_owned(),
            ),
            Act::Chat(line) if line.len() > MOST_CHAT_BYTES => Err(format!(
                "the line is {} bytes long, and the server takes {MOST_CHAT_BYTES}; shorten it",
                line.len()
            )),
            Act::Probe(_) | Act::Chat(_) | Act::Verb(_) => Ok(()),
            Act::Command(_) => Err(
                "MikuMikuSpace has no message for this step; bots can chat, sprint, walk \
                and wait"
                    .to_owned(),
            ),
        }
    }

    fn prepare(&self, setup: &Setup<'_>) -> Result<Arc<dyn SessionFactory>, Failure> {
        let (timeout, exact) = (self.probe_timeout, Tolerance::default());
        Ok(Arc::new(Factory(Arc::new(Shared {
            mms: self.clone(),
            target: setup.target.clone(),
            moves: Channel::new(setup.shared, Metric::RELAY, timeout, exact),
            chat: Channel::new(setup.shared, self.figures.chat_relay, timeout, exact),
            coordination: setup.shared.get(),
        }))))
    }
}

struct Factory(Arc<Shared>);

impl SessionFactory for Factory {
    fn session(&self, identity: Identity) -> Box<dyn Session> {
        Box::new(MmsSession::new(Arc::clone(&self.0), &identity))
    }

    fn learned(&self) -> Vec<(&'static str, String)> {
        vec![relay::definition()]
    }
}
