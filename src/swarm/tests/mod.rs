//! The whole engine on a virtual clock, with Minecraft bots and the practice server.

mod errors;
mod freezes;
mod load;
mod plugins;
mod scripts;
mod truth;

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::model::Moment;
use crate::practice::minecraft::{Minecraft, Settings};
use crate::practice::{Event, Faults, Faulty, Replies, Service};
use crate::simulation::{Results, Simulation};

fn settings() -> Settings {
    Settings {
        encrypted: false,
        flat: true,
        view_distance: 2,
        ..Settings::default()
    }
}

fn server(faults: Faults) -> Faulty<Minecraft> {
    Faulty::new(Minecraft::new(settings()), faults)
}

/// `keys` are dotted keys, and may end in tables.
fn simulation(keys: &str) -> Simulation<'static> {
    Simulation::of(format!("minecraft.version = '1.21.1'\n{keys}"))
}

fn run(keys: &str) -> Results {
    simulation(keys).run(&mut server(Faults::default()))
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[track_caller]
fn within(value: f64, range: RangeInclusive<f64>) {
    assert!(range.contains(&value), "{value} is not in {range:?}");
}

/// Lets a test see, change or swallow what reaches a service.
struct Tapped<S, F>(S, F);

impl<S: Service, F: FnMut(Moment, &Event<'_>, &mut Replies) -> bool> Service for Tapped<S, F> {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        if (self.1)(now, &event, replies) {
            self.0.handle(now, event, replies);
        }
    }

    fn deadline(&self) -> Option<Moment> {
        self.0.deadline()
    }
}

fn tapped(tap: impl FnMut(Moment, &Event<'_>, &mut Replies) -> bool) -> impl Service {
    Tapped(server(Faults::default()), tap)
}
