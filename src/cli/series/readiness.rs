//! Waits until a server can be tested.
//!
//! The test is a whole join: a proxy, or a server that is still loading its world, answers a status
//! query long before it lets anyone in, and the run would count that against the build.

use std::time::{Duration, Instant};

use super::{Prepared, prepare};
use crate::cli::run::Flags;
use crate::cli::{Exit, Stop, interrupt, terminal};
use crate::model::{Failure, Metric, printable};
use crate::profile::Time;
use crate::swarm::scraper::{Obstacle, preview};
use crate::swarm::{Note, SwarmEvent};

/// For the server to see the trial bot leave, before a bot of the same name comes.
const SETTLING: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Past the usual connection throttle of 3 or 4 seconds, which each try would renew.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub fn wait(flags: &Flags, patience: Time) -> Result<(), Stop> {
    let (give_up_at, mut pause) = (Instant::now() + patience.0, FIRST_PAUSE);
    loop {
        // Each time, since a name may get its address only with the deployment.
        let prepared = prepare(flags)?;
        // Each run starts a practice server of its own.
        if prepared.practice.is_some() {
            return Ok(());
        }
        let Err(failure) = try_out(&prepared)? else {
            return interrupt::sleep_until(Instant::now() + SETTLING);
        };
        let address = &prepared.target.address;
        if failure.is_final || Instant::now() >= give_up_at {
            let lead = match failure.is_final {
                true => "cannot be tested".to_owned(),
                false => format!("was not ready within {patience} (--wait)"),
            };
            return Err(Exit::Untestable.because(format_args!("{address} {lead}: {failure}")));
        }
        if pause == FIRST_PAUSE {
            let cause = printable(&failure.message);
            terminal::note(format_args!(
                "Waiting up to {patience} for {address}: {cause}"
            ));
        }
        interrupt::sleep_until(give_up_at.min(Instant::now() + pause))?;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// The inner error is the server's, and may pass.
fn try_out(prepared: &Prepared) -> Result<Result<(), Failure>, Stop> {
    let (scenario, target) = (&prepared.scenario, &prepared.target);
    let factories = match target.prepare(scenario, &target.survey(scenario, None)?) {
        Ok(factories) => factories,
        Err(failure) => return Ok(Err(failure)),
    };
    let page = scenario.sampling.as_ref();
    if let Some(Err(Obstacle::Unanswered(failure))) = page.map(|it| preview(it, &target.pool)) {
        return Ok(Err(Failure {
            message: format!("server.url: {}", failure.message),
            ..failure
        }));
    }
    let config = scenario.trial(&factories, 1, Duration::ZERO);
    target.run_trial(config, |event| match event {
        SwarmEvent::Note(_, _, Note::Timed(Metric::JOIN, _) | Note::Ready) => Some(Ok(())),
        SwarmEvent::Note(_, _, Note::Ended(_, failure)) => Some(Err(failure)),
        _ => None,
    })
}
