//! A join: web requests, connection, the layers' handshakes, status, key exchange and login.

use std::time::Duration;

use super::state::{Phase, Turn};
use crate::model::{Address, Computed, Failure, Metric, Moment, Output, Placement, WebResponse};
use crate::protocol::common::WebStep;
use crate::protocol::described::cipher::{Event, Next};
use crate::protocol::described::flow::game::MessageId;
use crate::protocol::described::flow::party::Readiness;
use crate::protocol::described::flow::settings::Role;
use crate::protocol::described::framing::{Kind, Message};
use crate::protocol::described::stack::Connection;
use crate::protocol::described::transport::{Delivery, Inbox, Reliability};

/// How often a member of a party looks for what its leader shares.
const LEADER_POLL: Duration = Duration::from_millis(20);
/// How often a step of the join is sent again, where it may have been lost.
pub const RESEND: Duration = Duration::from_secs(1);

pub fn bad_address(cause: impl Into<String>) -> Failure {
    Failure::new("bad_address", cause).with_hint("Check what is captured for the server's address.")
}

impl Turn<'_> {
    pub(super) fn start(&mut self) -> Result<(), Failure> {
        let (state, now) = (&mut *self.state, self.io.now);
        state.join_by = state.join_by.min(now + self.game.join_timeout);
        let party = self.seat.zip(self.game.party.as_ref());
        match party.map_or(Readiness::Ready, |(seat, rule)| {
            seat.receive(rule, self.io.values)
        }) {
            Readiness::Ready => {
                (state.began, state.next_try) = (now, Moment::NEVER);
                return self.fetch(0);
            }
            Readiness::Waiting => state.next_try = now + LEADER_POLL,
            Readiness::LeaderGone => {
                return Err(Failure::new(
                    "no_party",
                    "the party's leader ended before it had anything to share",
                )
                .with_hint("See the leaders' own errors."));
            }
        }
        if !matches!(
            std::mem::replace(&mut state.phase, Phase::AwaitingLeader),
            Phase::AwaitingLeader
        ) {
            self.io.outbox.push(Output::Reached("party"));
        }
        Ok(())
    }

    fn takes_step(&self, only: Option<Role>) -> bool {
        only.is_none_or(|role| self.seat.is_some_and(|seat| seat.role == role))
    }

    fn fetch(&mut self, place: usize) -> Result<(), Failure> {
        self.state.phase = Phase::Fetching(place);
        let Some(step) = self.game.web_steps.get(place) else {
            self.connect(self.address()?);
            return Ok(());
        };
        if !self.takes_step(step.only) {
            return self.fetch(place + 1);
        }
        self.state.step_began = self.io.now;
        self.io.outbox.push(Output::Reached(step.name));
        let request = step.request(
            self.io.values,
            self.game.authority.clone(),
            self.game.join_timeout,
        )?;
        self.trace_request(&request);
        self.io
            .outbox
            .push(Output::Fetch(place as u32, Box::new(request)));
        Ok(())
    }

    pub(super) fn fetched(
        &mut self,
        response: Result<WebResponse, Failure>,
    ) -> Result<(), Failure> {
        let Phase::Fetching(place) = self.state.phase else {
            return Ok(());
        };
        let call = &self.game.web_steps[place];
        let traced = response
            .as_ref()
            .ok()
            .filter(|_| self.io.outbox.tracing)
            .cloned();
        let step = WebStep {
            metric: call.metric,
            began: self.state.step_began,
        };
        let read = |response| call.read_reply(&response, self.state.number, self.io.values);
        let outcome = step.finish(response, self.io.outbox, read);
        // Only now are the reply's secrets known.
        traced.inspect(|response| self.trace_response(response));
        outcome?;
        if call.is_auth() {
            self.io.outbox.measure(Metric::AUTH, self.state.began);
        }
        self.fetch(place + 1)
    }

    /// That of a second connection, or the transport's own, or the variables `host` and `port` where the bot has them, or the target.
    fn address(&self) -> Result<Address, Failure> {
        let values = &*self.io.values;
        if let Some(text) = &self.game.address {
            return Address::parse(&text.evaluate(values)?.to_string(), self.run.target.port)
                .map_err(bad_address);
        }
        if let Some(address) = self.game.stack.transport.address(values)? {
            return Ok(address);
        }
        let port = match values.named("port") {
            Some(port) => port.whole().and_then(|port| port.try_into().ok()),
            None => Some(self.run.target.port),
        };
        let port = port
            .filter(|&port| port != 0)
            .ok_or_else(|| bad_address("`port` is not 1 to 65535"))?;
        match values.named("host") {
            Some(host) => Address::parse(&host.to_string(), port).map_err(bad_address),
            None => Ok(Address::new(&self.run.target.host, port)),
        }
    }

    pub(super) fn connect(&mut self, address: Address) {
        let carrier = self.game.stack.transport.properties().carrier;
        self.state.phase = Phase::Connecting(address.clone().into());
        self.io.outbox.push(Output::Reached("connect"));
        self.io
            .outbox
            .push(Output::Connect(self.state.link, carrier, address));
    }

    pub(super) fn connected(&mut self) -> Result<(), Failure> {
        let (stack, state) = (&self.game.stack, &mut *self.state);
        let Phase::Connecting(address) = &state.phase else {
            return Ok(());
        };
        state.connection = Some(Connection {
            transport: stack.transport.open(address, &mut self.io)?,
            framing: stack.framing.connect(),
            cipher: None,
            inbox: Inbox::new(stack.transport.properties().is_stream),
        });
        (state.phase, state.began) = (Phase::OpeningTransport, self.io.now);
        state.has_heard = !self.game.uses_datagrams();
        state.step_began = Moment::NEVER;
        self.advance()?;
        if matches!(
            self.state.phase,
            Phase::OpeningTransport | Phase::OpeningFraming
        ) {
            self.state.step_began = self.io.now;
            self.reach("hello");
        }
        Ok(())
    }

    /// Ends a phase that waits for a layer or for the server, if that wait is over.
    pub(super) fn advance(&mut self) -> Result<(), Failure> {
        let state = &mut *self.state;
        match (&state.phase, &state.connection) {
            (Phase::OpeningTransport, Some(it)) if it.transport.is_open() => {
                state.phase = Phase::OpeningFraming;
                let (framing, mut below) = self.layers();
                framing.open(&mut below)?;
                self.advance()
            }
            (Phase::OpeningFraming, Some(it)) if it.framing.is_open() => {
                if state.step_began < Moment::NEVER {
                    self.io.outbox.measure(self.game.hello, state.step_began);
                }
                self.ask_status(0)
            }
            (Phase::AwaitingServer, _) if state.has_heard => self.enter(),
            _ => Ok(()),
        }
    }

    /// Until the server's first word, a failure is one of connecting, whatever has been sent.
    fn reach(&mut self, phase: &'static str) {
        if self.state.has_heard {
            self.io.outbox.push(Output::Reached(phase));
        } else {
            self.state.phase_once_heard = Some(phase);
        }
    }

    /// Sends `steps` from `from` on, up to one that awaits a reply, and returns that one's place.
    fn run_steps(
        &mut self,
        phase: &'static str,
        steps: &[MessageId],
        from: usize,
    ) -> Result<Option<usize>, Failure> {
        self.state.next_try = Moment::NEVER;
        if from == 0 && !steps.is_empty() {
            self.reach(phase);
        }
        for (place, &step) in steps.iter().enumerate().skip(from) {
            let message = self.game.message(step);
            if !self.takes_step(message.only) {
                continue;
            }
            self.send(step, 0)?;
            if message.reply.is_some() {
                if self.game.stack.transport.properties().reliability == Reliability::Never {
                    self.state.next_try = self.io.now + RESEND;
                }
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    fn ask_status(&mut self, from: usize) -> Result<(), Failure> {
        if let Some(place) = self.run_steps("status", &self.game.uses.status, from)? {
            self.state.phase = Phase::Status(place);
            return Ok(());
        }
        let Some(protection) = &self.game.stack.protection else {
            return self.log_in(0);
        };
        self.reach("handshake");
        (self.state.phase, self.state.step_began) =
            (Phase::Exchanging((protection.exchange)()), self.io.now);
        self.exchange(Event::Start)
    }

    pub(super) fn exchange(&mut self, event: Event<'_>) -> Result<(), Failure> {
        let phase = std::mem::replace(&mut self.state.phase, Phase::AwaitingServer);
        let (Phase::Exchanging(mut exchange) | Phase::Computing(mut exchange), Some(protection)) =
            (phase, &self.game.stack.protection)
        else {
            unreachable!("the callers check the phase");
        };
        let is_start = matches!(event, Event::Start);
        let step = exchange.advance(event, self.io.values)?;
        self.state.next_try = exchange.deadline();
        self.state.phase = match step.next {
            Next::Compute(_) | Next::Pause => Phase::Computing(exchange),
            _ => Phase::Exchanging(exchange),
        };
        let sent = match &step.next {
            Next::Send(key, payload) => Some((key, payload)),
            _ => protection.key.as_ref().zip(step.send.as_ref()),
        };
        if let Some((key, payload)) = sent {
            let message = Message {
                key: key.borrowed(),
                kind: Kind::Request,
                rpc: 0,
                payload,
            };
            self.transmit(&message, Delivery::default())?;
        }
        match step.next {
            Next::Message | Next::Pause => {}
            Next::Send(..) => self.exchange(Event::Resumed)?,
            Next::Compute(job) => self.io.outbox.push(Output::Compute(job)),
            Next::Done(cipher) => {
                (self.connection().cipher, self.state.phase) = (cipher, Phase::AwaitingServer);
                if !is_start {
                    self.io
                        .outbox
                        .measure(Metric::HANDSHAKE, self.state.step_began);
                }
                self.log_in(0)?;
            }
        }
        Ok(())
    }

    pub(super) fn computed(&mut self, result: Computed) -> Result<(), Failure> {
        match (&self.state.phase, &mut self.state.connection) {
            (Phase::Computing(_), _) => self.exchange(Event::Computed(result))?,
            (_, Some(it)) => it.transport.computed(result, &mut it.inbox, &mut self.io)?,
            (_, None) => return Ok(()),
        }
        self.read_messages()
    }

    fn log_in(&mut self, from: usize) -> Result<(), Failure> {
        // A login may wait long, as for a match, and a server drops a bot that is silent meanwhile.
        if from == 0 && self.game.uses.heartbeat.is_some() {
            self.state.next_heartbeat = self.io.now + self.game.heartbeat_interval;
        }
        let awaited = self.run_steps("login", self.state.login_steps(self.game), from)?;
        self.state.phase = awaited.map_or(Phase::AwaitingServer, Phase::Login);
        self.advance()
    }

    fn enter(&mut self) -> Result<(), Failure> {
        let state = &mut *self.state;
        (state.phase, state.has_joined) = (Phase::Playing, true);
        let held = std::mem::take(&mut state.held);
        // With a second connection, the bot is in only once that one is.
        if self.game.second.is_none() {
            state.join_by = Moment::NEVER;
            self.io
                .outbox
                .push(Output::Placed(self.io.values.pose, Placement::Spawn));
        }
        self.start_watching();
        held.iter().try_for_each(|act| self.perform(act))
    }

    /// Goes on after the awaited step's reply has passed its checks.
    pub(super) fn step_done(&mut self) -> Result<(), Failure> {
        match self.state.phase {
            Phase::Status(place) => self.ask_status(place + 1),
            Phase::Login(place) => self.log_in(place + 1),
            _ => Ok(()),
        }
    }
}
