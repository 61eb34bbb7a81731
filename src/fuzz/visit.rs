//! Plays an input's steps to a session with its player, or to a practice server. No socket opens.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

use super::scratch::Scratch;
use crate::bot::{Player, Role, TickOutput};
use crate::model::{
    Address, Computed, Failure, Identity, Input, Intent, Job, Link, Moment, Outbox, Output,
    Session, Ticket, WebResponse, printable,
};
use crate::practice::web::{Request, Response};
use crate::practice::{Event, Replies, Reply, Service};
use crate::profile::{Override, Profile};
use crate::protocol;
use crate::scenario::Scenario;

const MOST_STEPS: usize = 200;
const TICK: Duration = Duration::from_millis(50);

/// The first byte of each part.
#[derive(Clone, Copy, PartialEq)]
pub enum PartKind {
    /// Bytes as they are on the wire.
    Raw,
    /// A readable message, to which the fake peer adds framing, checksums and encryption.
    Message,
    /// These two mean what the protocol's fake peer says.
    Outer,
    Inner,
    /// The body of a web reply; or to a practice server, a method and a URL, and a body below them.
    Web,
    /// Ticks pass, as many as the next byte says.
    Wait,
    Close,
}

impl PartKind {
    const ALL: [Self; 7] = [
        Self::Raw,
        Self::Message,
        Self::Outer,
        Self::Inner,
        Self::Web,
        Self::Wait,
        Self::Close,
    ];

    pub fn with(self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        [&[self as u8], bytes.as_ref()].concat()
    }
}

fn steps(input: &[u8]) -> impl Iterator<Item = (PartKind, &[u8])> {
    let parts = super::parts(input).filter_map(<[u8]>::split_first);
    let steps = parts.map(|(&kind, bytes)| {
        (
            PartKind::ALL[usize::from(kind) % PartKind::ALL.len()],
            bytes,
        )
    });
    steps.take(MOST_STEPS)
}

/// The first ticks one by one, and the rest at once, so that timeouts cost little to reach.
fn pauses(ticks: &[u8]) -> impl Iterator<Item = Duration> {
    let ticks = u32::from(*ticks.first().unwrap_or(&1));
    let single = std::iter::repeat_n(TICK, ticks.min(4) as usize);
    single.chain((ticks > 4).then_some(TICK * ticks))
}

/// Takes the fuzzer's bytes past what it cannot guess.
pub trait FakePeer {
    /// The reads that a step comes to.
    fn encode(&mut self, now: Moment, step: PartKind, bytes: &[u8]) -> Vec<Vec<u8>>;

    /// Follows a key exchange, and gives the reads that answer it.
    fn hear(&mut self, _now: Moment, _bytes: &mut [u8]) -> Vec<Vec<u8>> {
        Vec::new()
    }

    fn reconnect(&mut self) {}

    fn compute(&mut self, job: Job) -> Computed {
        job()
    }
}

pub fn open(path: &str, overrides: &[Override]) -> Option<Profile> {
    let protocols: Vec<_> = protocol::ALL.iter().map(|entry| entry.name).collect();
    Profile::open(path, overrides, &protocols).ok()
}

pub fn scenario(profile: &str) -> Scenario {
    let folder = Scratch::new();
    let profile = open(&folder.write("profile.toml", profile), &[]).expect(profile);
    Scenario::read(profile, 0, Timestamp::UNIX_EPOCH).unwrap_or_else(|it| panic!("{it}"))
}

pub struct FuzzedBot {
    session: Option<Box<dyn Session>>,
    identity: Identity,
    role: Role,
    player: Player,
    pub is_traced: bool,
    now: Moment,
    link: Link,
    fetches: VecDeque<Ticket>,
    outputs: VecDeque<(Output, Vec<u8>)>,
    has_arrived: bool,
}

impl FuzzedBot {
    /// Each visit has sessions of its own, so that what bots share cannot carry over between inputs.
    pub fn new(scenario: &Scenario, is_survey: bool) -> Option<Self> {
        let (target, identity) = (Address::new("server.test", 1), scenario.identity(0));
        let group = &scenario.groups[0];
        let role = Role::new(&group.settings, group.script.clone(), 1);
        Some(Self {
            session: Some(if is_survey {
                group.protocol.survey(&target)?
            } else {
                scenario.prepare(&target, &None).ok()?[0].session(identity.clone())
            }),
            player: Player::new(&role, &identity),
            identity,
            role,
            is_traced: false,
            now: Moment::from_millis(1000),
            link: Link(0),
            fetches: VecDeque::new(),
            outputs: VecDeque::new(),
            has_arrived: false,
        })
    }

    /// Whether the bot got into the world, or the survey to its result.
    pub fn play(mut self, peer: &mut impl FakePeer, input: &[u8]) -> bool {
        self.give(Input::Start);
        self.drain_outputs(peer);
        for (step, bytes) in steps(input) {
            match step {
                _ if self.session.is_none() => break,
                PartKind::Web => self.answer_fetch(bytes),
                PartKind::Wait => pauses(bytes).for_each(|pause| self.pass(pause)),
                PartKind::Close => self.give(Input::Closed(self.link, Failure::new("closed", ""))),
                _ => self.receive(peer.encode(self.now, step, bytes)),
            }
            self.drain_outputs(peer);
        }
        self.give(Input::Leave);
        self.has_arrived
    }

    fn give(&mut self, input: Input<'_>) {
        let Some(session) = &mut self.session else {
            return;
        };
        let mut outbox = Outbox {
            tracing: self.is_traced,
            ..Outbox::default()
        };
        session.handle(self.now, input, &mut outbox);
        let mut wire = &outbox.wire[..];
        for output in outbox.outputs {
            let mut sent = Vec::new();
            match output {
                Output::Transmit { length, .. } => sent = wire.split_off(..length).unwrap().into(),
                Output::Ended(_) | Output::Described(_) => self.session = None,
                _ => {}
            }
            self.outputs.push_back((output, sent));
        }
        assert!(wire.is_empty(), "bytes were written and not sent");
    }

    fn receive(&mut self, reads: Vec<Vec<u8>>) {
        for mut read in reads {
            self.give(Input::Received {
                link: self.link,
                bytes: &mut read,
                arrived: self.now,
            });
        }
    }

    fn answer_fetch(&mut self, body: &[u8]) {
        let response = WebResponse {
            status: if body.starts_with(b"!") { 403 } else { 200 },
            body: body.strip_prefix(b"!").unwrap_or(body).to_vec(),
            body_bytes: body.len() as u64,
            cookies: Vec::new(),
        };
        let outcome = (body != b"?").then_some(response);
        if let Some(ticket) = self.fetches.pop_front() {
            let outcome = outcome.ok_or(Failure::new("web_broken", ""));
            self.give(Input::Fetched(ticket, outcome));
        }
    }

    fn pass(&mut self, pause: Duration) {
        self.now += pause;
        let deadline = self.session.as_ref().and_then(|it| it.deadline());
        if deadline.is_some_and(|due| due <= self.now) {
            self.give(Input::Timeout);
        }
        if self.has_arrived {
            let ground = self.session.as_ref().and_then(|it| it.ground());
            let mut tick_output = TickOutput::default();
            self.player
                .act(&self.role, self.now, ground, &mut tick_output);
            let (pose, acts) = (tick_output.pose.as_ref(), &tick_output.acts);
            self.give(Input::Act(Intent { pose, acts }));
        }
    }

    /// Does what the driver would with each output.
    fn drain_outputs(&mut self, peer: &mut impl FakePeer) {
        let tick_output = &mut TickOutput::default();
        while let Some((output, mut sent)) = self.outputs.pop_front() {
            match output {
                Output::Connect(link, ..) => {
                    self.link = link;
                    peer.reconnect();
                    self.give(Input::Connected(link));
                }
                Output::Transmit { .. } => self.receive(peer.hear(self.now, &mut sent)),
                Output::Fetch(ticket, _) => self.fetches.push_back(ticket),
                Output::Compute(job) => self.give(Input::Computed(peer.compute(job))),
                Output::Placed(pose, how) => {
                    self.has_arrived = true;
                    self.player
                        .place(&self.role, self.now, (pose, how), tick_output);
                }
                Output::Described(_) => self.has_arrived = true,
                Output::Erred(failure) | Output::Ended(failure) => {
                    printable(&self.identity.secrets().hide(&failure.message));
                }
                Output::Steered(steer) => self.player.steer(&self.role, steer),
                Output::Progressed(ticket, progress) => {
                    (self.player).report(&self.role, self.now, ticket, progress, tick_output);
                }
                Output::Suspended => self.player.suspend(),
                Output::Pushed(velocity) => self.player.push(velocity),
                Output::MayFly(may) => self.player.allow_flight(may),
                Output::Heard(text) => {
                    self.player
                        .hear(&self.role, self.now, &text, false, tick_output)
                }
                _ => {}
            }
        }
    }
}

fn request(bytes: &[u8]) -> Option<Request> {
    let (line, body) = str::from_utf8(bytes).ok()?.split_once('\n')?;
    let (method, url) = line.split_once(' ')?;
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let query = url::form_urlencoded::parse(query.as_bytes());
    let mut request = Request::default();
    (request.method, request.path) = (method.into(), path.into());
    (request.query, request.body) = (query.into_owned().collect(), body.into());
    Some(request)
}

/// The fake peer is the client here. Whether it got into the server's world.
pub fn serve(
    service: &mut impl Service,
    site: impl Fn(&Request) -> Response,
    client: &mut impl FakePeer,
    input: &[u8],
) -> bool {
    let (mut now, mut replies) = (Moment::START, Replies::default());
    service.handle(now, Event::Opened(0), &mut replies);
    for (step, bytes) in steps(input) {
        match step {
            _ if replies.replies.contains(&Reply::Close(0)) => break,
            PartKind::Close => break,
            PartKind::Web => drop(request(bytes).as_ref().map(&site)),
            PartKind::Wait => pauses(bytes).for_each(|pause| {
                now += pause;
                if service.deadline().is_some_and(|due| due <= now) {
                    service.handle(now, Event::Timeout, &mut replies);
                }
            }),
            _ => (client.encode(now, step, bytes).iter_mut())
                .for_each(|read| service.handle(now, Event::Received(0, read), &mut replies)),
        }
    }
    replies.replies.contains(&Reply::Joined)
}

/// A stream's bytes in reads of so many; 0 leaves them whole.
pub fn reads(bytes: Vec<u8>, size: u8) -> Vec<Vec<u8>> {
    match usize::from(size) {
        0 => vec![bytes],
        size => Vec::from_iter(bytes.chunks(size.max(bytes.len() / 64)).map(Vec::from)),
    }
}
