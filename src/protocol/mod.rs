//! The protocols that bots speak. Each is one folder of pure state machines, and one line in `ALL`.

pub mod common;
pub mod described;
pub mod minecraft;
pub mod mms;

use std::sync::Arc;
use std::time::Duration;

use crate::model::{
    Act, Address, Catalog, Failure, Identity, Moment, ResultRules, ServerFacts, Session,
    SessionFactory, Shared,
};
use crate::profile::{Node, Problem, Verb};

pub const ALL: &[Entry] = &[
    minecraft::ENTRY,
    described::protocols::kcp::ENTRY,
    described::protocols::tcp::ENTRY,
    described::protocols::udp::ENTRY,
    described::protocols::websocket::ENTRY,
    described::protocols::colyseus::ENTRY,
    described::protocols::pomelo::ENTRY,
    described::protocols::socketio::ENTRY,
    mms::ENTRY,
];

pub struct Entry {
    /// The value of `protocol` in a profile, and the name of the protocol's own table there.
    pub name: &'static str,
    pub default_port: u16,
    /// The DNS service, such as `_minecraft._tcp`, that a target without a port is looked up under.
    pub service_record: Option<&'static str>,
    pub results: ResultRules,
    /// Reads and checks the protocol's table for one group of bots, before anything is sent.
    pub read: Read,
    /// The steps that the protocol adds to scripts.
    pub verbs: &'static [Verb],
    /// The JSON Schema of the protocol's table; the reference page of keys is made from it.
    pub schema: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
}

/// Two protocols have this verb, and the reference of keys has one row for it.
const SPRINT_HELP: &str = "Minecraft, MikuMikuSpace: starts or stops sprinting.";

/// The verbs of every protocol.
pub fn all_verbs() -> impl Iterator<Item = &'static Verb> {
    ALL.iter().flat_map(|entry| entry.verbs)
}

#[cfg(test)]
impl Entry {
    /// What a step with one of the protocol's verbs asks of a session.
    pub fn step(&self, written: &str) -> Act {
        let step = Node::parse(written, &Default::default()).unwrap();
        let (key, node) = &step.entries()[0];
        let verb = self.verbs.iter().find(|verb| verb.key == key).unwrap();
        Act::Verb((verb.compile)(node).unwrap().unwrap())
    }
}

type Read = fn(&Node, &Demands<'_>, &mut Catalog) -> Result<Box<dyn Protocol>, Problem>;

/// What the rest of the profile asks of one group's sessions.
#[derive(Clone, Copy, Debug)]
pub struct Demands<'a> {
    pub ticks_per_second: f64,
    /// Of each kind, for each bot; 0 means that `relay` is not wanted either.
    pub probes_per_second: f64,
    pub probe_timeout: Duration,
    pub join_timeout: Duration,
    /// Chat lines and commands that each bot's script sends.
    pub chats_per_second: f64,
    /// About how much text those hold.
    pub chat_bytes_per_second: f64,
    /// Whether the bots follow the ground.
    pub terrain: bool,
    /// Whether a script waits for messages, so that `Output::Heard` is wanted.
    pub listens: bool,
    /// Whether bots leave and come back by plan.
    pub churns: bool,
    /// A sample of each thing that the script sends.
    pub acts: &'a [Act],
    /// When the plan first has its most bots.
    pub full_load_at: Moment,
    /// The accounts' columns beside `name`.
    pub columns: &'a [Arc<str>],
}

#[cfg(test)]
impl Demands<'_> {
    pub const USUAL: Self = Self {
        ticks_per_second: 20.0,
        probes_per_second: 1.0,
        probe_timeout: Duration::from_secs(10),
        join_timeout: Duration::from_secs(30),
        chats_per_second: 0.0,
        chat_bytes_per_second: 0.0,
        terrain: false,
        listens: true,
        churns: false,
        acts: &[],
        full_load_at: Moment::START,
        columns: &[],
    };
}

/// What is known once the target has been found and surveyed.
pub struct Setup<'a> {
    pub target: &'a Address,
    /// The survey's outcome; `None` where the protocol has no survey.
    pub server: Option<Result<&'a ServerFacts, &'a Failure>>,
    pub shared: &'a Shared,
}

/// A protocol with its settings for one group of bots.
pub trait Protocol: Send + Sync {
    /// The table with its defaults filled in and without secrets, for `run.json`.
    fn settings(&self) -> serde_json::Value;

    /// Hosts that the user named in the table, as in a login URL. `--allow-public` covers them.
    fn named_hosts(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the user should know before the run, each with its remedy.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether `network.loss` touches it.
    fn uses_datagrams(&self) -> bool {
        false
    }

    /// Refuses an account that cannot work, such as a name that the protocol forbids.
    fn check_account(&self, identity: &Identity) -> Result<(), String>;

    /// Refuses a script's step that the protocol has no way to send.
    fn check_act(&self, act: &Act) -> Result<(), String>;

    /// A session that asks the server about itself, and ends in `Output::Described`.
    fn survey(&self, _target: &Address) -> Option<Box<dyn Session>> {
        None
    }

    /// Fails if the server cannot be tested, as when its release is unknown.
    fn prepare(&self, setup: &Setup<'_>) -> Result<Arc<dyn SessionFactory>, Failure>;
}
