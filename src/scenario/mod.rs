//! Compiles a profile into a run, with everything checked that can be before a packet is sent.

mod config;
mod warnings;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::bot::{Plan, Script};
use crate::model::{Address, Catalog, Failure, Identity, ServerFacts};
use crate::profile::server::Sampling;
use crate::profile::thresholds::{Names, Thresholds};
use crate::profile::{Accounts, Group, Problem, Profile, remove_typed};
use crate::protocol::{self, Demands, Entry, Protocol};

/// What a server said of itself, or why it did not; `None` where the protocol does not ask.
pub type Survey = Option<Result<ServerFacts, Failure>>;

/// One group of bots, with its script and protocol ready to use.
pub struct CompiledGroup {
    pub settings: Group,
    pub script: Arc<Script>,
    pub protocol: Arc<dyn Protocol>,
}

pub struct Scenario {
    pub profile: Profile,
    pub entry: &'static Entry,
    pub plan: Arc<Plan>,
    pub catalog: Catalog,
    pub groups: Vec<CompiledGroup>,
    /// All that the run can measure.
    pub names: Names,
    pub thresholds: Thresholds,
    /// The server's own figures, if the profile names any.
    pub sampling: Option<Sampling>,
    pub seed: u64,
    pub accounts: Arc<Accounts>,
    /// The value of `{run}`.
    run: Arc<str>,
}

/// Five characters that follow from the start time, so that all shards of a run agree on them, and
/// two runs that start in the same second do not.
fn run_id(start: Timestamp) -> Arc<str> {
    let number = start.as_second().unsigned_abs() + start.subsec_nanosecond().unsigned_abs() as u64;
    let digit = |place: u32| char::from_digit((number / 36u64.pow(place) % 36) as u32, 36);
    (0..5).rev().filter_map(digit).collect::<String>().into()
}

impl Scenario {
    pub fn read(profile: Profile, seed: u64, start: Timestamp) -> Result<Self, Problem> {
        let bots = profile.most_bots();
        Self::read_for(bots, profile, seed, start)
    }

    /// For a trial: only so many of the bots need an account.
    pub fn read_for(
        bots: u64,
        profile: Profile,
        seed: u64,
        start: Timestamp,
    ) -> Result<Self, Problem> {
        let is_chosen = |entry: &&Entry| entry.name == profile.settings.protocol;
        let entry = protocol::ALL
            .iter()
            .find(is_chosen)
            .expect("the profile was checked");
        let weights: Vec<f64> = profile.groups().iter().map(|group| group.weight).collect();
        let mut scenario = Self {
            entry,
            plan: Plan::new(&profile.stages, &profile.settings.load, &weights, seed).into(),
            catalog: Catalog::default(),
            groups: Vec::new(),
            names: Names::default(),
            thresholds: Thresholds::default(),
            sampling: Sampling::read(&profile.settings.server, profile.root.at("server"))?,
            seed,
            accounts: profile.accounts()?.into(),
            run: run_id(start),
            profile,
        };
        scenario.accounts.check_count(bots)?;
        for group in scenario.profile.groups().to_vec() {
            let group = scenario.compile_group(group)?;
            scenario.groups.push(group);
        }
        scenario.check_accounts()?;
        let stages = scenario
            .profile
            .stages
            .iter()
            .map(|stage| stage.name.clone());
        let stages: Vec<_> = stages.collect();
        let figures = Vec::from_iter(scenario.sampling.iter().flat_map(Sampling::names));
        scenario.names = Names::new(
            &scenario.catalog,
            &scenario.group_names(),
            &stages,
            &figures,
            &entry.results,
        );
        scenario.thresholds =
            Thresholds::read(&scenario.profile.root.at("thresholds"), &scenario.names)?;
        if scenario.sampling.is_some() {
            Sampling::require_scrapes(&mut scenario.thresholds);
        }
        Ok(scenario)
    }

    /// For a shard that leaves the server's own figures, and their thresholds, to the first.
    pub fn forgo_server_figures(&mut self) {
        self.sampling = None;

        (self.thresholds.rules).retain(|rule| !rule.figure.is_of_server());
    }

    fn compile_group(&mut self, mut group: Group) -> Result<CompiledGroup, Problem> {
        let (script, samples) = Script::compile(
            &mut group,
            self.entry.verbs,
            protocol::all_verbs(),
            &self.identity(0),
            &mut self.catalog,
        )?;
        let demands = Demands {
            ticks_per_second: group.movement.tick_rate,
            probes_per_second: group.probes.rate,
            probe_timeout: group.probes.timeout.0,
            join_timeout: self.profile.settings.load.join_timeout.0,
            chats_per_second: script.chats_per_second(),
            chat_bytes_per_second: script.chat_bytes_per_second(),
            terrain: group.movement.terrain,
            listens: script.listens(),
            churns: self.profile.settings.load.churn.is_some(),
            acts: &Vec::from_iter(samples.iter().map(|(_, act)| act.clone())),
            full_load_at: self.plan.full_load_at(),
            columns: self.accounts.column_names(),
        };
        let protocol = (self.entry.read)(
            &group.tables.at(self.entry.name),
            &demands,
            &mut self.catalog,
        )?;
        for (node, act) in samples {
            protocol
                .check_act(&act)
                .map_err(|message| node.problem(message))?;
        }
        Ok(CompiledGroup {
            settings: group,
            script: script.into(),
            protocol: protocol.into(),
        })
    }

    pub fn identity(&self, bot: u64) -> Identity {
        self.accounts.identity(bot, self.seed, &self.run)
    }

    fn check_accounts(&self) -> Result<(), Problem> {
        let accept = |identity: &Identity| {
            identity.register_secrets();
            let group = &self.groups[self.plan.group(identity.number)];
            group.protocol.check_account(identity)
        };
        self.accounts
            .check(self.plan.bots(), |bot| self.identity(bot), accept)
    }

    pub fn group_names(&self) -> Vec<String> {
        self.groups
            .iter()
            .map(|group| group.settings.name.clone())
            .collect()
    }

    /// Hosts that the profile names beside the target.
    pub fn named_hosts(&self) -> Vec<String> {
        let own = self
            .groups
            .iter()
            .flat_map(|group| group.protocol.named_hosts());
        let listed = self.profile.settings.hosts.iter();
        let listed = listed.map(|host| {
            Address::split(host)
                .map_or(host.as_str(), |it| it.0)
                .to_owned()
        });
        let page = self.sampling.iter().flat_map(Sampling::hosts);
        own.chain(listed).chain(page).collect()
    }

    /// The profile with its defaults filled in and without secrets, shaped like its TOML.
    pub fn resolved(&self) -> Value {
        let tables = |group: &CompiledGroup| {
            let mut tables = json!(group.settings);
            tables[self.entry.name] = group.protocol.settings();
            tables
        };
        let mut whole = json!(self.profile.settings);
        if self.profile.lists_groups() {
            whole["groups"] = self.groups.iter().map(tables).collect();
        } else {
            let tables = tables(&self.groups[0]);
            for name in Group::TABLES.into_iter().chain([self.entry.name]) {
                whole[name] = tables[name].clone();
            }
        }
        remove_typed("", &mut whole);
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_the_same_second_get_different_words() {
        let word = |millis| run_id(Timestamp::from_millisecond(millis).unwrap());
        assert_ne!(word(1_800_000_000_100), word(1_800_000_000_101));
    }
}
