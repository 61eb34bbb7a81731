//! Finds the target, holds it to the guard, and asks it about itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::source::Practice;
use super::{Exit, Stop, interrupt};
use crate::model::{Address, Failure, Identity, Session, SessionFactory, printable};
use crate::monitor::{Obstacle, preview};
use crate::net::{Candidates, Guard, find_service};
use crate::protocol::Protocol;
use crate::scenario::{Scenario, Survey};
use crate::swarm::{Note, RunConfig, Swarm, SwarmEvent, ThreadPools};

pub struct Target {
    pub address: Address,
    /// The addresses of its name, or why it has none.
    pub found: Result<Arc<Candidates>, Failure>,
    pub pool: Arc<ThreadPools>,
}

/// A failure of this machine, such as a limit of threads or files, before anything was sent.
pub fn cannot_start(error: std::io::Error) -> Stop {
    Exit::BadInput.because(format_args!(
        "cannot start the bots' threads: {error}; try fewer --threads"
    ))
}

/// Hands out the protocol's survey in place of a bot's session.
struct SurveyFactory(Arc<dyn Protocol>, Address);

impl SessionFactory for SurveyFactory {
    fn session(&self, _: Identity) -> Box<dyn Session> {
        self.0.survey(&self.1).expect("the protocol has a survey")
    }
}

impl Target {
    /// Sends nothing but name look-ups. Fails on a missing, malformed or refused target.
    pub fn find(
        scenario: &Scenario,
        practice: Option<&Practice>,
        allow_public: bool,
    ) -> Result<Self, Stop> {
        let (profile, entry) = (&scenario.profile, scenario.entry);
        let (host, port) = match practice {
            Some(practice) => ("127.0.0.1", Some(practice.port)),
            None => profile.target()?.ok_or_else(|| {
                let remedy =
                    "give --target HOST[:PORT], or --target practice for the practice server";
                Exit::BadInput.because(format!("there is no target; {remedy}"))
            })?,
        };
        let service = entry
            .service_record
            .filter(|_| port.is_none())
            .and_then(|service| {
                let runtime = tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .ok()?;
                runtime.block_on(find_service(service, host))
            });
        let address =
            service.unwrap_or_else(|| Address::new(host, port.unwrap_or(entry.default_port)));
        // The name's own SRV record is as much the user's as its address record.
        let others = scenario.named_hosts();
        let named = others
            .iter()
            .cloned()
            .chain([host.to_owned(), address.host.clone()]);
        let pool =
            Arc::new(ThreadPools::new(Guard::new(allow_public, named)).map_err(cannot_start)?);
        let found = pool.resolve(&address);
        let others = others
            .iter()
            .filter_map(|host| pool.resolve(&Address::new(host, 1)).err());
        let mut failures = found.as_ref().err().cloned().into_iter().chain(others);
        match failures.find(|failure| failure.kind == "refused_address") {
            Some(refusal) => Err(Exit::BadInput.because(refusal)),
            None => Ok(Self {
                address,
                found,
                pool,
            }),
        }
    }

    /// Runs a trial, and shows `watch` each event until that returns a result.
    pub fn run_trial<T>(
        &self,
        config: RunConfig,
        mut watch: impl FnMut(SwarmEvent) -> Option<T>,
    ) -> Result<T, Stop> {
        let mut swarm = Swarm::launch(&Arc::new(config), &self.pool, Instant::now(), 1)
            .map_err(cannot_start)?;
        while let Some(event) = swarm.next(interrupt::REACTION) {
            interrupt::check()?;
            if let Some(result) = watch(event) {
                return Ok(result);
            }
        }
        Err(Exit::Inconclusive.because("the bots' thread crashed; please report this as a bug"))
    }

    /// Asks the server about itself. With `trace`, that is told of each packet.
    pub fn survey(&self, scenario: &Scenario, trace: Option<fn(&str)>) -> Result<Survey, Stop> {
        let protocol = &scenario.groups[0].protocol;
        if let Err(failure) = &self.found {
            return Ok(Some(Err(failure.clone())));
        }
        if protocol.survey(&self.address).is_none() {
            return Ok(None);
        }
        let factory = Arc::new(SurveyFactory(Arc::clone(protocol), self.address.clone()));
        let mut config = scenario.trial(&[factory], 1, Duration::ZERO);
        config.traced = trace.is_some();
        self.run_trial(config, |event| match event {
            SwarmEvent::Note(_, _, Note::Described(facts)) => Some(Some(Ok(*facts))),
            SwarmEvent::Note(_, _, Note::Ended(_, failure)) => Some(Some(Err(failure))),
            SwarmEvent::Note(_, _, Note::Traced(line)) => {
                trace.inspect(|trace| trace(&printable(&line)));
                None
            }
            _ => None,
        })
    }

    /// What each of the server's own figures is, in words. Fails if a run would not get them.
    pub fn preview(&self, scenario: &Scenario) -> Result<Vec<(String, String)>, Stop> {
        let Some(sampling) = &scenario.sampling else {
            return Ok(Vec::new());
        };
        preview(sampling, &self.pool).map_err(|obstacle| match obstacle {
            Obstacle::Unanswered(key, failure) => sampling.table.at(key).problem(failure).into(),
            Obstacle::Misnamed(problem) => problem.into(),
        })
    }

    /// Each group's sessions. Fails where the survey shows that no bot could join.
    pub fn prepare(
        &self,
        scenario: &Scenario,
        survey: &Survey,
    ) -> Result<Vec<Arc<dyn SessionFactory>>, Failure> {
        let is_out_of_reach = |failure: &Failure| {
            [
                "unknown_host",
                "connection_refused",
                "unreachable",
                "timeout",
            ]
            .contains(&failure.kind)
        };
        match survey {
            Some(Err(failure)) if is_out_of_reach(failure) => Err(failure.clone()),
            _ => scenario.prepare(&self.address, survey),
        }
    }
}

/// A warning if the server says that it has no room for the bots, and that is not only for show.
/// `admitted` is how many a trial got in. Without one, a single free slot is taken for show, since
/// some servers always name one more than are online.
pub fn lack_of_room(survey: &Survey, bots: u64, admitted: Option<u64>) -> Option<String> {
    let facts = survey.as_ref()?.as_ref().ok()?;
    let free = facts
        .players_max?
        .saturating_sub(facts.players_online.unwrap_or(0));
    let is_for_show =
        facts.is_limit_cosmetic || admitted.map_or(free == 1, |admitted| admitted > free);
    (free < bots && !is_for_show).then(|| {
        format!("the server has {free} free slots for {bots} bots; raise its player limit (max-players), or lower --bots")
    })
}
