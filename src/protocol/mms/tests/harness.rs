//! Sessions and the practice server together, on a virtual clock with no delay between them.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::super::ENTRY;
use crate::model::*;
use crate::practice::mms::{Kind, MmsServer, Options, ServerKey, Site};
use crate::practice::web::Request;
use crate::practice::{Event, Replies, Reply, Service};
use crate::profile::{Node, Origin, Problem};
use crate::protocol::{Demands, Protocol, Setup};

/// Short, because every login costs the server one decryption.
static KEY: LazyLock<Arc<ServerKey>> = LazyLock::new(|| Arc::new(ServerKey::new(1024)));

pub fn options(kind: Kind) -> Options {
    Options {
        kind,
        key: Some(Arc::clone(&KEY)),
        flood_guard: true,
        one_frame_a_read: true,
        room_size: 32,
        models: 2,
    }
}

pub fn read(toml: &str, demands: &Demands) -> Result<(Box<dyn Protocol>, Catalog), Problem> {
    let table = Node::parse(toml, &Origin::new("test", Path::new("")))?;
    let mut catalog = Catalog::default();
    Ok(((ENTRY.read)(&table, demands, &mut catalog)?, catalog))
}

pub fn identity(number: u64, password: &str) -> Identity {
    Identity {
        number,
        seed: number,
        name: format!("bot{number}"),
        columns: vec![("password".into(), password.to_owned())],
        ..Identity::default()
    }
}

pub struct Bot {
    session: Option<Box<dyn Session>>,
    pub pose: Option<Pose>,
    /// Units along x on each tick.
    pub pace: f64,
    /// For the next tick.
    pub acts: Vec<Act>,
    pub outputs: Vec<(Moment, Output)>,
    /// While this is `Some`, what the bot writes piles up in it, and likewise what it is sent.
    pub unsent: Option<Vec<u8>>,
    pub unread: Option<Vec<u8>>,
}

impl Bot {
    pub fn find<T>(&self, pick: impl Fn(&Output) -> Option<T>) -> Vec<T> {
        self.outputs
            .iter()
            .filter_map(|(_, output)| pick(output))
            .collect()
    }

    pub fn failures(&self) -> Vec<Failure> {
        self.find(|output| match output {
            Output::Erred(failure) | Output::Ended(failure) => Some(failure.clone()),
            _ => None,
        })
    }

    pub fn kinds(&self) -> Vec<&'static str> {
        self.failures().iter().map(|failure| failure.kind).collect()
    }

    /// The lines of the trace that start so, without that start.
    pub fn traced(&self, start: &str) -> Vec<String> {
        self.find(|output| match output {
            Output::Traced(line) => line.strip_prefix(start).map(str::to_owned),
            _ => None,
        })
    }

    /// When each probe was sent, and how long its answer took.
    pub fn probes(&self) -> Vec<(Moment, Option<Duration>)> {
        let answered = |wanted| {
            let is_it = |output: &Output| matches!(output, Output::Answered(_, ticket) if *ticket == wanted);
            self.outputs
                .iter()
                .find(|(_, output)| is_it(output))
                .map(|(at, _)| *at)
        };
        let probes = self
            .outputs
            .iter()
            .filter_map(|(asked, output)| match output {
                Output::Asked(_, ticket) => Some((*asked, answered(*ticket).map(|at| at - *asked))),
                _ => None,
            });
        probes.collect()
    }
}

pub struct Harness {
    pub now: Moment,
    pub bots: Vec<Bot>,
    pub site: Arc<Site>,
    server: MmsServer,
    factory: Arc<dyn SessionFactory>,
    catalog: Catalog,
    pending: VecDeque<Task>,
}

type Task = Box<dyn FnOnce(&mut Harness)>;

impl Harness {
    pub fn new(toml: &str, options: Options) -> Self {
        let site = Arc::<Site>::default();
        let (factory, catalog) = Self::prepare(toml, &Demands::USUAL);
        Self {
            now: Moment::START,
            bots: Vec::new(),
            server: MmsServer::new(options, Arc::clone(&site)),
            site,
            factory,
            catalog,
            pending: VecDeque::new(),
        }
    }

    fn prepare(toml: &str, demands: &Demands) -> (Arc<dyn SessionFactory>, Catalog) {
        let (protocol, catalog) = read(toml, demands).unwrap();
        let setup = Setup {
            target: &Address::new("localhost", 1),
            server: None,
            shared: &Default::default(),
        };
        (protocol.prepare(&setup).unwrap(), catalog)
    }

    /// Later bots belong to a new run against the same server.
    pub fn new_run(&mut self, toml: &str, demands: &Demands) {
        self.factory = Self::prepare(toml, demands).0;
    }

    pub fn add(&mut self, identity: Identity) -> usize {
        self.bots.push(Bot {
            session: Some(self.factory.session(identity)),
            pose: None,
            pace: 0.0,
            acts: Vec::new(),
            outputs: Vec::new(),
            unsent: None,
            unread: None,
        });
        self.give(self.bots.len() - 1, Input::Start);
        self.bots.len() - 1
    }

    pub fn join(&mut self, bots: u64) {
        for number in 1..=bots {
            self.add(identity(number, "hunter2"));
        }
        self.pass(50);
    }

    pub fn leave(&mut self, bot: usize) {
        self.give(bot, Input::Leave);
        self.bots[bot].session = None;
        self.serve(Event::Closed(bot as u64));
    }

    pub fn pass(&mut self, millis: u64) {
        for _ in 0..millis {
            while let Some(work) = self.pending.pop_front() {
                work(self);
            }
            self.now += Duration::from_millis(1);
            if self.server.deadline().is_some_and(|due| due <= self.now) {
                self.serve(Event::Timeout);
            }
            (0..self.bots.len()).for_each(|bot| self.wake(bot));
        }
    }

    /// Lets time pass, with a probe from the first bot every so often.
    pub fn probe(&mut self, times: u64, every_millis: u64) {
        for _ in 0..times {
            self.bots[0].acts.push(Act::Probe(Probe::Action));
            self.pass(every_millis);
        }
    }

    fn wake(&mut self, index: usize) {
        let bot = &mut self.bots[index];
        let due = bot.session.as_ref().and_then(|session| session.deadline());
        if due.is_some_and(|due| due <= self.now) {
            self.give(index, Input::Timeout);
        }
        let bot = &mut self.bots[index];
        if let Some(pose) = bot
            .pose
            .as_mut()
            .filter(|_| self.now.as_millis().is_multiple_of(50))
        {
            pose.position.x += bot.pace;
            let (pose, acts) = (Some(&pose.clone()), &std::mem::take(&mut bot.acts));
            self.give(index, Input::Act(Intent { pose, acts }));
        }
    }

    pub fn deliver(&mut self, bot: usize, bytes: &mut [u8]) {
        let (link, arrived) = (Link(0), self.now);
        match &mut self.bots[bot].unread {
            Some(pile) => pile.extend_from_slice(bytes),
            None => self.give(
                bot,
                Input::Received {
                    link,
                    bytes,
                    arrived,
                },
            ),
        }
    }

    fn later(&mut self, work: impl FnOnce(&mut Self) + 'static) {
        self.pending.push_back(Box::new(work));
    }

    pub fn give(&mut self, bot: usize, input: Input) {
        let mut outbox = Outbox {
            tracing: true,
            ..Outbox::default()
        };
        if let Some(session) = &mut self.bots[bot].session {
            session.handle(self.now, input, &mut outbox);
        }
        for output in outbox.outputs {
            match output {
                Output::Compute(job) => {
                    self.later(move |harness| harness.give(bot, Input::Computed(job())));
                    continue;
                }
                Output::Connect(link, ..) => self.later(move |harness| {
                    harness.serve(Event::Opened(bot as u64));
                    harness.give(bot, Input::Connected(link));
                }),
                Output::Transmit { length, .. } => {
                    let mut bytes: Vec<u8> = outbox.wire.drain(..length).collect();
                    match &mut self.bots[bot].unsent {
                        Some(pile) => pile.extend(bytes),
                        None => self.later(move |harness| {
                            harness.serve(Event::Received(bot as u64, &mut bytes))
                        }),
                    }
                }
                Output::Fetch(ticket, ref request) => {
                    let url = url::Url::parse(&request.url).unwrap();
                    self.later(move |harness| {
                        harness.give(bot, Input::Fetched(ticket, Ok(harness.get(&url))))
                    });
                }
                Output::Placed(pose, _) => self.bots[bot].pose = Some(pose),
                Output::Ended(_) => self.bots[bot].session = None,
                _ => {}
            }
            self.bots[bot].outputs.push((self.now, output));
        }
    }

    fn get(&self, url: &url::Url) -> WebResponse {
        let response = self.site.answer(&Request {
            path: url.path().to_owned(),
            query: url.query_pairs().into_owned().collect(),
            ..Request::default()
        });
        WebResponse {
            status: response.status,
            body_bytes: response.body.len() as u64,
            cookies: Vec::new(),
            body: response.body.into(),
        }
    }

    pub fn serve(&mut self, event: Event) {
        let mut replies = Replies::default();
        self.server.handle(self.now, event, &mut replies);
        for reply in replies.replies {
            match reply {
                Reply::Send(peer, length) => {
                    let mut bytes: Vec<u8> = replies.wire.drain(..length).collect();
                    self.later(move |harness| harness.deliver(peer as usize, &mut bytes));
                }
                Reply::Close(peer) => self.later(move |harness| {
                    harness.give(
                        peer as usize,
                        Input::Closed(Link(0), Failure::new("closed", "")),
                    );
                }),
                Reply::Work(_) | Reply::Joined => {}
            }
        }
    }

    pub fn total(&self, bot: usize, name: &str) -> u64 {
        let wanted = self.catalog.clone().counter(name);
        let amounts = self.bots[bot].find(|output| match output {
            Output::Counted(counter, amount) if *counter == wanted => Some(*amount),
            _ => None,
        });
        amounts.iter().sum()
    }

    /// A metric's samples in milliseconds; `None` is a lost one.
    pub fn samples(&self, bot: usize, name: &str) -> Vec<Option<u128>> {
        let wanted = self.catalog.clone().metric(name);
        let samples = self.bots[bot]
            .outputs
            .iter()
            .filter_map(|(at, output)| match output {
                Output::Measured(metric, began) if *metric == wanted => {
                    Some(Some((*at - *began).as_millis()))
                }
                Output::Lost(metric) | Output::TimedOut(metric, _) if *metric == wanted => {
                    Some(None)
                }
                _ => None,
            });
        samples.collect()
    }
}
