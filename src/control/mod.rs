//! The control loop of a run: it takes each interval from the swarm, lets each source of gauges add
//! its readings, and hands it to each sink.

mod join_watch;
mod live;
mod results;

use std::time::Duration;

pub use join_watch::JoinWatch;
pub use live::LiveServer;
pub use results::{ResultSink, manifest, record_refusal};

use crate::model::Interval;
use crate::store::Error;
use crate::swarm::{GaugeSource, Halt, Swarm, SwarmEvent};

/// How long probes in flight are waited for when a run ends early.
const GRACE: Duration = Duration::from_secs(2);
/// How often signals are looked for.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// Somewhere that a run's figures go as they come.
pub trait Sink {
    /// Gets each interval once, in order, on the control thread. Only the result folder may make it
    /// wait. An error ends the run at once; `halt` ends it in order.
    fn accept(&mut self, interval: &Interval, halt: &Halt) -> Result<(), Error>;
}

pub struct Outcome {
    pub warnings: Vec<String>,
    /// Why the run is not valid, if its logs do not show it.
    pub fault: Option<&'static str>,
}

/// Returns once every worker has ended. `signals` counts the user's requests to stop.
pub fn run(
    mut swarm: Swarm,
    mut sources: Vec<Box<dyn GaugeSource>>,
    sinks: &mut [&mut dyn Sink],
    signals: fn() -> u32,
) -> Result<Outcome, Error> {
    while let Some(event) = swarm.next(SIGNAL_POLL) {
        match signals() {
            0 => {}
            1 => swarm.halt.request(GRACE),
            _ => swarm.halt.request(Duration::ZERO),
        }
        let SwarmEvent::Interval(mut interval) = event else {
            continue;
        };
        if !interval.length.is_zero() {
            (sources.iter_mut()).for_each(|source| source.annotate(&mut interval));
        }
        for sink in sinks.iter_mut() {
            sink.accept(&interval, &swarm.halt)?;
        }
    }
    Ok(Outcome {
        warnings: sources.iter().flat_map(|it| it.warnings()).collect(),
        fault: (!swarm.join()).then_some("a worker crashed; please report this as a bug"),
    })
}
