//! Makes a scenario into what the swarm is given: for the whole load, or for a trial of a few bots.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{CompiledGroup, Scenario, Survey};
use crate::bot::{Plan, Role};
use crate::model::{Address, Failure, Identity, SessionFactory, Shared};
use crate::profile::{Load, Stage};
use crate::protocol::Setup;
use crate::swarm::{GroupConfig, Partition, RunConfig};

impl Scenario {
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
        self.groups
            .iter()
            .map(|group| group.protocol.prepare(&setup))
            .collect()
    }

    /// What the sessions found out about the server; with several groups, under each one's name.
    pub fn learned(&self, factories: &[Arc<dyn SessionFactory>]) -> BTreeMap<String, String> {
        let mut learned = BTreeMap::new();
        for (group, factory) in self.group_names().into_iter().zip(factories) {
            let prefix = if factories.len() > 1 {
                group + "."
            } else {
                String::new()
            };
            let facts = factory.learned().into_iter();
            learned.extend(facts.map(|(key, value)| (format!("{prefix}{key}"), value)));
        }
        learned
    }

    /// What any group's sessions have to say of the server, each thing once.
    pub fn notices(factories: &[Arc<dyn SessionFactory>]) -> BTreeSet<String> {
        factories.iter().flat_map(|it| it.notices()).collect()
    }

    /// The whole load, for a run that starts at `start`.
    pub fn config(&self, factories: &[Arc<dyn SessionFactory>], start: Timestamp) -> RunConfig {
        let group_config =
            |(group, factory): (&CompiledGroup, &Arc<dyn SessionFactory>)| GroupConfig {
                name: group.settings.name.clone(),
                role: Role::new(&group.settings, Arc::clone(&group.script), self.plan.bots()),
                factory: Arc::clone(factory),
                probe_timeout: group.settings.probes.timeout.0,
                network: group.settings.network.clone(),
            };
        let (accounts, seed, run) = (Arc::clone(&self.accounts), self.seed, Arc::clone(&self.run));
        let epoch = start.as_duration().unsigned_abs();
        RunConfig {
            plan: Arc::clone(&self.plan),
            shard: Partition::ALL,
            load: self.profile.settings.load.clone(),
            groups: self
                .groups
                .iter()
                .zip(factories)
                .map(group_config)
                .collect(),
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
    pub fn trial(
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
            name: "trial".to_owned(),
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
