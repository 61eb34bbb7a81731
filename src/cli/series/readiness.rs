//! Waits until a server can be tested.
//!
//! The test is a whole join: a proxy, or a server that is still loading its world, answers a status
//! query long before it lets anyone in, and the run would count that against the build.
//!
//! Many servers hold a name for a while after its player has left, and a trial bot must use one of
//! the run's own accounts, since only those may be allowed in. So it takes that of the bot that joins
//! last, joins twice to learn how long the name is held, and then waits as long again. That also
//! outlasts the names of the run before.

use std::time::{Duration, Instant};

use super::{Prepared, prepare};
use crate::cli::run::Flags;
use crate::cli::{Exit, Stop, interrupt, terminal};
use crate::model::{Failure, Metric, printable};
use crate::monitor::{Obstacle, preview};
use crate::profile::Time;
use crate::swarm::{Note, SwarmEvent};

/// For the server to see the trial bot leave.
const SETTLING: Duration = Duration::from_millis(500);
/// The trial bot stays until it has its ground, or for this long. Cuberite never lets go of a player
/// who leaves before the ground is there, nor of that player's name.
const LONGEST_STAY: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Past the usual connection throttle of 3 or 4 seconds, which each try would renew.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub fn wait(flags: &Flags, timeout: Time) -> Result<(), Stop> {
    // Each run starts a practice server of its own.
    if prepare(flags)?.practice.is_some() {
        return Ok(());
    }
    join_once(flags, timeout)?;
    let left = Instant::now();
    let name_held = join_once(flags, timeout)? - left;
    interrupt::sleep_until(Instant::now() + name_held + SETTLING)
}

/// Tries until a bot gets in, and gives the time at which that try began.
fn join_once(flags: &Flags, timeout: Time) -> Result<Instant, Stop> {
    let (give_up_at, mut pause) = (Instant::now() + timeout.0, FIRST_PAUSE);
    loop {
        // Each time, since a name may get its address only with the deployment.
        let prepared = prepare(flags)?;
        let began = Instant::now();
        let Err(failure) = try_out(&prepared, flags)? else {
            return Ok(began);
        };
        let address = &prepared.target.address;
        if failure.is_final || Instant::now() >= give_up_at {
            let lead = if failure.is_final {
                "cannot be tested".to_owned()
            } else {
                format!("was not ready within {timeout} (--wait)")
            };
            return Err(Exit::Untestable.because(format_args!("{address} {lead}: {failure}")));
        }
        if pause == FIRST_PAUSE {
            let cause = printable(&failure.message);
            terminal::note(format_args!(
                "Waiting up to {timeout} for {address}: {cause}"
            ));
        }
        interrupt::sleep_until(give_up_at.min(Instant::now() + pause))?;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// The inner error is the server's, and may pass.
fn try_out(prepared: &Prepared, flags: &Flags) -> Result<Result<(), Failure>, Stop> {
    let (scenario, target) = (&prepared.scenario, &prepared.target);
    let factories = match target.prepare(scenario, &target.survey(scenario, None)?) {
        Ok(factories) => factories,
        Err(failure) => return Ok(Err(failure)),
    };
    let page = scenario.sampling.as_ref();
    if let Some(Err(Obstacle::Unanswered(key, failure))) = page.map(|it| preview(it, &target.pool))
    {
        return Ok(Err(Failure {
            message: format!("server.{key}: {}", failure.message),
            ..failure
        }));
    }
    let mut config = scenario.trial(&factories, 1, Duration::ZERO);
    let last = flags.share().of(scenario.plan.bots()).last().unwrap_or(0);
    let identity = config.identity;
    config.identity = Box::new(move |_| identity(last));
    let has_terrain = scenario.names.counters.contains(&"chunks_received".into());
    let mut joined = None::<Instant>;
    target.run_trial(config, |event| {
        match event {
            SwarmEvent::Note(_, _, Note::Timed(Metric::JOIN, _) | Note::Ready) => {
                joined = joined.or(Some(Instant::now()))
            }
            SwarmEvent::Note(_, _, Note::Timed(Metric::CHUNK_WAIT, _)) => return Some(Ok(())),
            SwarmEvent::Note(_, _, Note::Ended(_, failure)) => {
                return Some(joined.map(drop).ok_or(failure));
            }
            _ => {}
        }
        joined
            .filter(|at| !has_terrain || at.elapsed() >= LONGEST_STAY)
            .map(|_| Ok(()))
    })
}
