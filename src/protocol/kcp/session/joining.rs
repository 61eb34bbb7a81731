//! The way in: web requests, connection, status, key exchange and login.

use super::{Phase, SECOND, Turn};
use crate::model::{
    Address, Carrier, Computed, Failure, Metric, Moment, Output, Placement, WebResponse,
};
use crate::protocol::kcp::game::{Errand, MessageId, address};
use crate::protocol::kcp::wire::channel::{Exchange, Progress, Step};
use crate::protocol::kcp::wire::header::Head;
use crate::protocol::kcp::wire::{Connection, Delivery};

type Outcome = Result<Step, Failure>;

impl Turn<'_> {
    pub(super) fn start(&mut self) -> Result<(), Failure> {
        self.state.began = self.now;
        self.fetch(0)
    }

    fn fetch(&mut self, place: usize) -> Result<(), Failure> {
        let Some(step) = self.game.web_steps.get(place) else {
            self.connect(address(&self.state.values, self.target)?);
            return Ok(());
        };
        self.state.phase = Phase::Fetching(place);
        self.state.step_began = self.now;
        self.outbox.push(Output::Reached(step.errand.name()));
        let patience = self.game.join_timeout;
        let request = step.request(&self.state.values, self.game.authority.clone(), patience)?;
        self.trace_request(&request);
        self.outbox
            .push(Output::Fetch(place as u32, Box::new(request)));
        Ok(())
    }

    pub(super) fn fetched(&mut self, response: &WebResponse) -> Result<(), Failure> {
        let Phase::Fetching(place) = self.state.phase else {
            return Ok(());
        };
        let step = &self.game.web_steps[place];
        let read = step.read_reply(response, self.state.number, &mut self.state.values);
        self.trace_response(response);
        read?;
        self.outbox
            .push(Output::Measured(step.metric, self.state.step_began));
        if step.errand == Errand::Auth {
            self.outbox
                .push(Output::Measured(Metric::AUTH, self.state.began));
        }
        self.fetch(place + 1)
    }

    pub(super) fn connect(&mut self, address: Address) {
        self.state.phase = Phase::Connecting;
        self.outbox.push(Output::Reached("connect"));
        self.outbox.push(Output::Connect(
            self.state.link,
            Carrier::Datagrams,
            address,
        ));
    }

    pub(super) fn connected(&mut self) -> Result<(), Failure> {
        let conv = self.game.door.conv(&self.state.values)?;
        let state = &mut *self.state;
        state.connection = Connection::new(self.now, conv, &self.game.stack);
        state.began = self.now;
        state.has_heard = false;
        (state.silent_since, state.next_heartbeat) = (Moment::NEVER, Moment::NEVER);
        if self.game.stack.is_kcp2k() {
            state.next_keep_alive = self.now + SECOND;
            state.phase = Phase::Greeting;
            self.reach("hello");
            self.must_flush = true;
            return Ok(());
        }
        self.ask_status(0)
    }

    /// Until the server's first word, a failure is one of connecting, whatever has been sent.
    fn reach(&mut self, phase: &'static str) {
        match self.state.has_heard {
            true => self.outbox.push(Output::Reached(phase)),
            false => self.state.phase_once_heard = Some(phase),
        }
    }

    /// Sends `steps` from `from` on, up to one that awaits a reply, and returns that one's place.
    fn run_steps(
        &mut self,
        phase: &'static str,
        steps: &[MessageId],
        from: usize,
    ) -> Result<Option<usize>, Failure> {
        if from == 0 && !steps.is_empty() {
            self.reach(phase);
        }
        for (place, &step) in steps.iter().enumerate().skip(from) {
            self.send(step, 0)?;
            if self.game.message(step).reply.is_some() {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    pub(super) fn ask_status(&mut self, from: usize) -> Result<(), Failure> {
        self.state.phase = Phase::Greeting;
        if let Some(place) = self.run_steps("status", &self.game.uses.status, from)? {
            self.state.phase = Phase::Status(place);
            return Ok(());
        }
        let Some(protection) = &self.game.door.protection else {
            return self.log_in(0);
        };
        self.reach("handshake");
        self.state.step_began = self.now;
        let (params, key) = (
            protection.params.clone(),
            protection.server_key(&self.state.values)?,
        );
        self.compute(move || Exchange::initiate(&params, key));
        Ok(())
    }

    /// The curve's arithmetic takes as long as a dozen ticks' sends, so it runs elsewhere.
    fn compute(&mut self, work: impl FnOnce() -> Outcome + Send + 'static) {
        self.state.phase = Phase::Computing;
        self.outbox
            .push(Output::Compute(Box::new(|| Box::new(work()))));
    }

    pub(super) fn exchange(&mut self, payload: &[u8]) {
        if let Phase::Exchanging(exchange) =
            std::mem::replace(&mut self.state.phase, Phase::Computing)
        {
            let payload = payload.to_vec();
            self.compute(move || exchange.advance(&payload));
        }
    }

    pub(super) fn computed(&mut self, computed: Computed) -> Result<(), Failure> {
        let step = (*computed
            .downcast::<Outcome>()
            .expect("the only job is a step of the exchange"))?;
        if let (Some(answer), Some(protection)) = (step.answer, &self.game.door.protection) {
            let head = Head {
                kind: protection.kind,
                command: protection.command,
                ..Head::default()
            };
            let mut message = self.game.stack.blank_message();
            message.extend_from_slice(&answer);
            self.transmit(head, Delivery::Reliable, &mut message)?;
        }
        match step.progress {
            Progress::Continues(exchange) => self.state.phase = Phase::Exchanging(exchange),
            Progress::Done(cipher) => {
                self.state.connection.cipher = Some(cipher);
                self.outbox
                    .push(Output::Measured(Metric::HANDSHAKE, self.state.step_began));
                self.log_in(0)?;
            }
        }
        self.read_messages()
    }

    fn log_in(&mut self, from: usize) -> Result<(), Failure> {
        if let Some(place) = self.run_steps("login", self.state.login_steps(self.game), from)? {
            self.state.phase = Phase::Login(place);
            return Ok(());
        }
        // UDP has no connection, so only a word from the server shows that there is one.
        if self.state.has_heard {
            return self.enter();
        }
        self.state.phase = Phase::Knocking;
        Ok(())
    }

    pub(super) fn enter(&mut self) -> Result<(), Failure> {
        let state = &mut *self.state;
        (state.phase, state.has_joined) = (Phase::Playing, true);
        if self.game.uses.heartbeat.is_some() {
            state.next_heartbeat = self.now + self.game.heartbeat_interval;
        }
        self.outbox
            .push(Output::Placed(state.values.pose, Placement::Spawn));
        std::mem::take(&mut state.held)
            .iter()
            .try_for_each(|act| self.perform(act))
    }

    /// Counts the steps under way as lost, where `failure` says that the server left them so.
    pub(super) fn unanswered(&mut self, failure: Failure) -> Failure {
        let mut lost = Vec::new();
        match self.state.phase {
            _ if failure.is_final || failure.kind == Failure::OWN_LIMIT => return failure,
            Phase::Fetching(place) => {
                let left = &self.game.web_steps[place..];
                lost.push(left[0].metric);
                lost.extend(
                    left.iter()
                        .any(|step| step.errand == Errand::Auth)
                        .then_some(Metric::AUTH),
                );
            }
            Phase::Exchanging(_) => lost.push(Metric::HANDSHAKE),
            _ => {}
        }
        if self.state.is_connected() && !self.state.has_heard {
            lost.push(Metric::CONNECT);
        }
        self.outbox
            .outputs
            .extend(lost.into_iter().map(Output::Lost));
        failure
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
