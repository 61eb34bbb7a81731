//! What the sessions of one group share, on every thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::server_traits::ServerTraits;
use super::verbs::Claims;
use super::{Client, Features};
use crate::model::{Address, Catalog, Counter, Identity, Metric, Point, Session, SessionFactory};
use crate::protocol::common::relay::{self, Channel};
use crate::protocol::minecraft::dialect::Dialect;
use crate::protocol::minecraft::entities::EntityTypes;
use crate::protocol::minecraft::ids::Release;
use crate::protocol::minecraft::items::Items;
use crate::protocol::minecraft::settings::{ActionProbe, Settings};
use crate::protocol::minecraft::terrain::Terrain;
use crate::protocol::minecraft::wire::Interests;
use crate::protocol::{Demands, Setup};

/// What the rest of the profile asks of a session.
#[derive(Clone, Copy)]
pub struct Needs {
    pub ticks_per_second: f64,
    pub probe_timeout: Duration,
    pub join_timeout: Duration,
    pub relay: bool,
    pub terrain: bool,
    pub listens: bool,
    pub features: Features,
}

impl Needs {
    pub fn new(demands: &Demands<'_>, features: Features) -> Self {
        Self {
            ticks_per_second: demands.ticks_per_second,
            probe_timeout: demands.probe_timeout,
            join_timeout: demands.join_timeout,
            relay: demands.probes_per_second > 0.0,
            terrain: demands.terrain,
            listens: demands.listens,
            features,
        }
    }
}

/// Minecraft's own metric and counters.
#[derive(Clone, Copy)]
pub struct Figures {
    pub switch: Metric,
    pub chunks_received: Counter,
    pub server_switches: Counter,
    pub unasked_switches: Counter,
    pub world_changes: Counter,
    pub deaths: Counter,
}

impl Figures {
    pub fn register(catalog: &mut Catalog) -> Self {
        Self {
            switch: catalog.metric("switch"),
            chunks_received: catalog.counter("chunks_received"),
            server_switches: catalog.counter("server_switches"),
            unasked_switches: catalog.counter("unasked_switches"),
            world_changes: catalog.counter("world_changes"),
            deaths: catalog.counter("deaths"),
        }
    }
}

pub struct Shared {
    pub dialect: Dialect,
    pub interests: Interests,
    pub settings: Settings,
    pub needs: Needs,
    pub figures: Figures,
    pub target: Address,
    pub terrain: Option<Arc<Terrain>>,
    pub relay: Channel<Point>,
    pub claims: Arc<Claims>,
    pub items: Items,
    pub entity_types: EntityTypes,
    /// Pinned by the profile, or else settled by the first answer that any bot gets.
    pub first_action_probe: OnceLock<ActionProbe>,
    /// A command was answered first, but only because something in front of the game answers it.
    pub statistics_came_late: AtomicBool,
    pub server: ServerTraits,
}

impl Shared {
    pub fn action_probe(&self) -> Option<ActionProbe> {
        if self.statistics_came_late.load(Ordering::Relaxed) {
            Some(ActionProbe::Statistics)
        } else {
            self.first_action_probe.get().copied()
        }
    }
}

pub struct Factory(Arc<Shared>);

impl Factory {
    pub fn new(
        release: Release,
        settings: Settings,
        needs: Needs,
        figures: Figures,
        setup: &Setup<'_>,
    ) -> Self {
        let dialect = Dialect::of(release);
        Self(Arc::new(Shared {
            interests: super::routes::interests(&dialect.received, &needs.features),
            dialect,
            claims: setup.shared.get(),
            items: Items::of(release),
            entity_types: EntityTypes::of(release),
            statistics_came_late: AtomicBool::new(false),
            first_action_probe: match settings.action_probe {
                ActionProbe::Auto => OnceLock::new(),
                pinned => pinned.into(),
            },
            settings,
            needs,
            figures,
            target: setup.target.clone(),
            terrain: (needs.terrain).then(|| Arc::new(Terrain::new(release, setup.shared.get()))),
            relay: Channel::new(
                setup.shared,
                Metric::RELAY,
                needs.probe_timeout,
                super::relay::TOLERANCE,
            ),
            server: ServerTraits::new(setup.server.and_then(Result::ok), release),
        }))
    }
}

impl SessionFactory for Factory {
    fn session(&self, identity: Identity) -> Box<dyn Session> {
        Box::new(Client::new(Arc::clone(&self.0), identity))
    }

    fn notices(&self) -> Vec<String> {
        self.0.server.notices(self.0.dialect.release)
    }

    fn learned(&self) -> Vec<(&'static str, String)> {
        let mut learned = vec![("client_version", self.0.dialect.release.to_string())];
        learned.extend(self.0.action_probe().map(|probe| match probe {
            ActionProbe::Command => ("action_probe", "command".to_owned()),
            _ => ("action_probe", "statistics".to_owned()),
        }));
        learned.push(relay::definition());
        learned
    }
}
