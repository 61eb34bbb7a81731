//! The profile as a whole: reads every table that belongs to no protocol, and checks it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::server::ServerSettings;
use super::{
    AccountSettings, Accounts, Group, Load, Node, Override, Problem, Stage, secrets, source,
    suggestion,
};
use crate::model::Address;

/// The keys that hold for all groups.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// What the profile is for, in a line.
    pub description: String,
    /// The protocol to speak; `minecraft` unless set.
    pub protocol: String,
    /// The server as `HOST` or `HOST:PORT`, or `practice` for the built-in one.
    pub target: Option<String>,
    /// Other hosts of yours that the server may send bots on to; `--allow-public` covers them too.
    pub hosts: Vec<String>,
    pub load: Load,
    pub accounts: AccountSettings,
    pub server: ServerSettings,
    pub practice: Practice,
}

/// The server that the target `practice` starts.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Practice {
    /// Flags for `tickswarm serve`, such as `["--delay", "20ms"]`.
    pub flags: Vec<String>,
}

pub struct Profile {
    pub name: String,
    pub settings: Settings,
    pub stages: Vec<Stage>,
    /// The profile's own tables, which listed groups start from.
    pub everyone: Group,
    listed_groups: Vec<Group>,
    pub root: Node,
}

impl Profile {
    const OWN_KEYS: [&str; 8] = [
        "description",
        "protocol",
        "target",
        "hosts",
        "load",
        "accounts",
        "server",
        "practice",
    ];
    /// Tables that other parts read.
    const OTHER_TABLES: [&str; 2] = ["groups", "thresholds"];

    /// The target's host and port, if one is given.
    pub fn target(&self) -> Result<Option<(&str, Option<u16>)>, Problem> {
        let written = self.settings.target.as_deref().map(str::trim);
        let halves = written.filter(|it| !it.is_empty()).map(Address::split);
        (halves.transpose()).map_err(|message| self.root.at("target").problem(message))
    }

    /// `source` is a path or the name of a shipped profile. The first protocol is the default.
    pub fn open(source: &str, overrides: &[Override], protocols: &[&str]) -> Result<Self, Problem> {
        Self::read(source::open(source, overrides)?, protocols)
    }

    /// A profile that ships, even if a file here has its name.
    pub fn shipped(name: &str, protocols: &[&str]) -> Result<Self, Problem> {
        Self::read(source::open_shipped(name)?, protocols)
    }

    fn read((name, root): (String, Node), protocols: &[&str]) -> Result<Self, Problem> {
        secrets::register_typed(&root);
        let protocol = protocol(&root, protocols)?;
        let mut handed_on = [&Group::TABLES[..], &Self::OTHER_TABLES].concat();
        handed_on.push(protocol);
        root.check_keys(&[&Self::OWN_KEYS[..], &handed_on].concat())?;
        let mut own = root.clone();
        handed_on.iter().for_each(|table| drop(own.take(table)));
        let mut settings: Settings = own.read()?;
        settings.protocol = protocol.to_owned();
        Ok(Self {
            name,
            stages: settings.load.resolve(&root.at("load"))?,
            settings,
            everyone: Group::read("all".to_owned(), 1.0, root.clone())?,
            listed_groups: Group::read_listed(&root, protocol)?,
            root,
        })
    }

    /// The groups that run; never empty.
    pub fn groups(&self) -> &[Group] {
        if self.lists_groups() {
            &self.listed_groups
        } else {
            std::slice::from_ref(&self.everyone)
        }
    }

    /// The most bots that are wanted at once.
    pub fn most_bots(&self) -> u64 {
        self.stages
            .iter()
            .map(|stage| stage.bots)
            .max()
            .unwrap_or(0)
    }

    pub fn lists_groups(&self) -> bool {
        !self.listed_groups.is_empty()
    }

    pub fn accounts(&self) -> Result<Accounts, Problem> {
        Accounts::read(&self.settings.accounts, self.root.at("accounts"))
    }
}

fn protocol<'a>(root: &Node, protocols: &[&'a str]) -> Result<&'a str, Problem> {
    let chosen = match root.get("protocol") {
        None => protocols[0],
        Some(node) => {
            let written: String = node.read()?;
            let known = protocols
                .iter()
                .find(|name| name.eq_ignore_ascii_case(&written));
            *known.ok_or_else(|| {
                let advice = suggestion(&written, protocols);
                node.problem(format!("{written:?} is not known; {advice}"))
            })?
        }
    };
    for other in protocols.iter().filter(|&&other| other != chosen) {
        if let Some(table) = root.get(other) {
            let remedy = format!("set protocol = \"{other}\" or remove the table");
            return Err(table.problem(format!("the protocol is {chosen}; {remedy}")));
        }
    }
    Ok(chosen)
}
