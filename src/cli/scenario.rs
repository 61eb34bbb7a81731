//! A profile with everything checked that can be checked before a packet is sent.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::bot::{Plan, Role, Script};
use crate::model::{Address, Catalog, Failure, Identity, ServerFacts, SessionFactory, Shared};
use crate::profile::server::Sampling;
use crate::profile::thresholds::{Figure, Names, Threshold, Thresholds};
use crate::profile::{Accounts, Group, Load, Problem, Profile, Stage, Time};
use crate::protocol::{self, Demands, Entry, Protocol, Setup};
use crate::swarm::{GroupConfig, Partition, RunConfig};

/// What a server said of itself, or why it did not; `None` where the protocol does not ask.
pub type Survey = Option<Result<ServerFacts, Failure>>;

/// One group, compiled.
pub struct Part {
    pub group: Group,
    pub script: Arc<Script>,
    pub protocol: Arc<dyn Protocol>,
}

pub struct Scenario {
    pub profile: Profile,
    pub entry: &'static Entry,
    pub plan: Arc<Plan>,
    pub catalog: Catalog,
    pub parts: Vec<Part>,
    /// All that the run can measure.
    pub names: Names,
    pub thresholds: Thresholds,
    /// The server's own figures, if the profile names any.
    pub sampling: Option<Sampling>,
    pub seed: u64,
    accounts: Arc<Accounts>,
    /// The value of `{run}`.
    run: Arc<str>,
}

/// Five characters that follow from the start time, so that all shards of a run agree on them, and
/// two runs that start in the same second do not.
fn run_word(start: Timestamp) -> Arc<str> {
    let number = start.as_second().unsigned_abs() + start.subsec_nanosecond().unsigned_abs() as u64;
    let digit = |place: u32| char::from_digit((number / 36u64.pow(place) % 36) as u32, 36);
    (0..5).rev().filter_map(digit).collect::<String>().into()
}

impl Scenario {
    pub fn read(profile: Profile, seed: u64, start: Timestamp) -> Result<Self, Problem> {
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
            parts: Vec::new(),
            names: Names::default(),
            thresholds: Thresholds::default(),
            sampling: Sampling::read(&profile.settings.server, profile.root.at("server"))?,
            seed,
            accounts: profile.accounts()?.into(),
            run: run_word(start),
            profile,
        };
        scenario.accounts.check_count(scenario.plan.bots())?;
        for group in scenario.profile.groups().to_vec() {
            let part = scenario.read_part(group)?;
            scenario.parts.push(part);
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
        );
        scenario.thresholds =
            Thresholds::read(&scenario.profile.root.at("thresholds"), &scenario.names)?;
        if scenario.sampling.is_some() {
            Sampling::insist(&mut scenario.thresholds);
        }
        Ok(scenario)
    }

    /// For a shard that leaves the server's own figures, and their thresholds, to the first.
    pub fn forgo_server_figures(&mut self) {
        self.sampling = None;
        let is_of_server = |figure: &Figure| matches!(figure, Figure::Gauge(name, _) if name.starts_with("server."));
        (self.thresholds.rules).retain(|rule| !is_of_server(&rule.figure));
    }

    fn read_part(&mut self, group: Group) -> Result<Part, Problem> {
        let (script, samples) = Script::compile(&group, &self.identity(0), &mut self.catalog)?;
        let demands = Demands {
            ticks_per_second: group.movement.tick_rate,
            probes_per_second: group.probes.rate,
            probe_timeout: group.probes.timeout.0,
            join_timeout: self.profile.settings.load.join_timeout.0,
            chats_per_second: script.chats_per_second(),
            chat_bytes_per_second: script.chat_bytes_per_second(),
            terrain: group.movement.terrain,
            listens: script.listens(),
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
        Ok(Part {
            group,
            script: script.into(),
            protocol: protocol.into(),
        })
    }

    pub fn identity(&self, bot: u64) -> Identity {
        self.accounts.identity(bot, self.seed, &self.run)
    }

    fn check_accounts(&self) -> Result<(), Problem> {
        let accept = |identity: &Identity| {
            let part = &self.parts[self.plan.group(identity.number)];
            part.protocol.check_account(identity)
        };
        self.accounts
            .check(self.plan.bots(), |bot| self.identity(bot), accept)
    }

    pub fn group_names(&self) -> Vec<String> {
        self.parts
            .iter()
            .map(|part| part.group.name.clone())
            .collect()
    }

    /// What the user should know before the run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.accounts.warning());
        let of_protocols = self.parts.iter().flat_map(|part| part.protocol.warnings());
        let of_loss = self
            .parts
            .iter()
            .filter(|part| part.group.network.loss.0 > 0.0 && !part.protocol.uses_datagrams());
        let of_loss = of_loss.map(|_| format!("network.loss does nothing, since {} runs over TCP; use network.jitter for its effect", self.entry.name));
        let of_limits = self
            .thresholds
            .rules
            .iter()
            .filter_map(|rule| self.unreachable_limit(rule));
        for warning in of_protocols.chain(of_loss).chain(of_limits) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// `action.p99 = 150` is 150 seconds, and so a gate that no slow answer fails.
    fn unreachable_limit(&self, rule: &Threshold) -> Option<String> {
        let Figure::Latency(metric, _) = &rule.figure else {
            return None;
        };
        let timeout = match metric.rsplit('.').next()? {
            "ping" | "action" | "relay" | "tick" => self
                .parts
                .iter()
                .map(|part| part.group.probes.timeout.0)
                .max()?,
            "auth" | "connect" | "handshake" | "join" => self.profile.settings.load.join_timeout.0,
            _ => return None,
        };
        let timeout_ms = timeout.as_secs_f64() * 1e3;
        (rule.limit > timeout_ms && rule.holds(timeout_ms)).then(|| {
            format!("the limit in {rule} is past the timeout of {}; a bare number is seconds, so write 150ms for milliseconds", Time(timeout))
        })
    }

    /// Hosts that the profile names beside the target.
    pub fn named_hosts(&self) -> Vec<String> {
        let own = self
            .parts
            .iter()
            .flat_map(|part| part.protocol.named_hosts());
        let listed = self.profile.settings.hosts.iter();
        let listed = listed.map(|host| {
            Address::split(host)
                .map_or(host.as_str(), |it| it.0)
                .to_owned()
        });
        let page = self.sampling.iter().map(|it| it.address.host.clone());
        own.chain(listed).chain(page).collect()
    }

    /// The profile with its defaults filled in and without secrets, shaped like its TOML.
    pub fn resolved(&self) -> Value {
        let tables = |part: &Part| {
            let mut tables = json!(part.group);
            tables[self.entry.name] = part.protocol.settings();
            tables
        };
        let mut whole = json!(self.profile.settings);
        if self.profile.lists_groups() {
            whole["groups"] = self.parts.iter().map(tables).collect();
        } else {
            let tables = tables(&self.parts[0]);
            for name in Group::TABLES.into_iter().chain([self.entry.name]) {
                whole[name] = tables[name].clone();
            }
        }
        whole
    }

    /// Each group's sessions for this server. Fails if it cannot be tested.
    pub fn prepare(
        &self,
        target: &Address,
        survey: &Survey,
    ) -> Result<Vec<Arc<dyn SessionFactory>>, Failure> {
        let setup = Setup {
            target,
            server: survey.as_ref().map(Result::as_ref),
            shared: &Shared::default(),
        };
        self.parts
            .iter()
            .map(|part| part.protocol.prepare(&setup))
            .collect()
    }

    /// The whole load, for a run that starts at `start`.
    pub fn config(&self, factories: &[Arc<dyn SessionFactory>], start: Timestamp) -> RunConfig {
        let group_config = |(part, factory): (&Part, &Arc<dyn SessionFactory>)| GroupConfig {
            name: part.group.name.clone(),
            role: Role::new(&part.group, Arc::clone(&part.script), self.plan.bots()),
            factory: Arc::clone(factory),
            probe_timeout: part.group.probes.timeout.0,
            network: part.group.network.clone(),
        };
        let (accounts, seed, run) = (Arc::clone(&self.accounts), self.seed, Arc::clone(&self.run));
        let epoch = start.as_duration().unsigned_abs();
        RunConfig {
            plan: Arc::clone(&self.plan),
            shard: Partition::ALL,
            load: self.profile.settings.load.clone(),
            groups: self.parts.iter().zip(factories).map(group_config).collect(),
            catalog: self.catalog.clone(),
            identity: Box::new(move |bot| Identity {
                epoch,
                ..accounts.identity(bot, seed, &run)
            }),
            observed: false,
            traced: false,
        }
    }

    /// A few bots, one from each group in turn and `gap` apart, that tell of each step, try once,
    /// and stay until they are halted.
    pub fn rehearsal(
        &self,
        factories: &[Arc<dyn SessionFactory>],
        bots: u64,
        gap: Duration,
    ) -> RunConfig {
        let config = self.config(factories, Timestamp::now());
        let load = Load {
            rejoin: false,
            join_timeout: config.load.join_timeout,
            source_addresses: config
                .load
                .source_addresses
                .iter()
                .take(1)
                .copied()
                .collect(),
            ..Load::default()
        };
        let stage = Stage {
            name: "rehearsal".to_owned(),
            bots,
            ramp: gap * bots as u32,
            hold: Duration::from_secs(86_400),
            judged: false,
        };
        RunConfig {
            plan: Plan::new(&[stage], &load, &vec![1.0; factories.len()], self.seed).into(),
            load,
            observed: true,
            ..config
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_the_same_second_get_different_words() {
        let word = |millis| run_word(Timestamp::from_millisecond(millis).unwrap());
        assert_ne!(word(1_800_000_000_100), word(1_800_000_000_101));
    }
}
