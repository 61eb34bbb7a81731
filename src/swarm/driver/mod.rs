//! The one driver of all protocols: it runs a bot's session and its player, carries out what they
//! ask for, and records what comes of it.

mod links;
mod timing;

use std::time::Duration;

use super::blindness::{Arrears, Blindness};
use super::recorder::Recorder;
use super::{Cast, Done, Errand, Errands, Message, Mission, Note, Outcome, Sender};
use crate::bot::{Cue, Deeds, Player};
use crate::model::{
    Counter, Failure, Identity, Input, Intent, Metric, Moment, Outbox, Output, Placement, Pose,
    Session, derive_seed, printable,
};
use crate::net::Transport;
use crate::profile::Time;
use links::Links;
use timing::Question;

/// What the bots of one worker share.
pub struct Kit<'a> {
    pub mission: &'a Mission,
    pub transport: &'a mut dyn Transport,
    pub errands: &'a mut dyn Errands,
    pub post: &'a mut dyn FnMut(Message),
    pub recorder: Recorder<'a>,
    pub blindness: Blindness,
    /// The part of the blindness in which timers did not run either. The rest went to reading.
    pub freezes: Blindness,
    pub outbox: Outbox,
    pub deeds: Deeds,
}

impl Kit<'_> {
    fn note(&mut self, bot: u64, note: impl FnOnce() -> Note) {
        if self.mission.observed {
            (self.post)(Message::Note(bot, self.transport.now(), note()));
        }
    }
}

/// One attempt of one bot, from its first step to its end.
pub struct Driver<'a> {
    session: Box<dyn Session>,
    player: Player,
    cast: &'a Cast,
    group: usize,
    sender: Sender,
    bot: u64,
    seed: u64,
    links: Links,
    questions: Vec<Question>,
    /// No question times out before this.
    soonest_timeout: Moment,
    /// Until one has, an answer without a question is to one that was withdrawn.
    has_timed_out: bool,
    /// The last few waits for our own slow work.
    own_waits: Vec<(Moment, Moment)>,
    arrears: Arrears,
    pub began: Moment,
    /// When a bot that is out of the world gives up.
    return_by: Moment,
    phase: &'static str,
    is_placed: bool,
    is_online: bool,
    /// The bot does nothing more of its own, and stays only for the answers that it is owed.
    pub is_retired: bool,
    /// Why the session ended. The worker then calls `finish`.
    pub ending: Option<Failure>,
}

impl<'a> Driver<'a> {
    pub fn start(kit: &mut Kit<'a>, now: Moment, sender: Sender, bot: u64) -> Self {
        let (mission, group) = (kit.mission, kit.mission.plan.group(bot));
        let cast = &mission.casts[group];
        let first = (mission.identity)(bot);
        let identity = Identity {
            seed: derive_seed(first.seed, sender.attempt.into()),
            ..first
        };
        let mut driver = Self {
            player: Player::new(&cast.role, &identity),
            seed: !identity.seed,
            session: cast.factory.session(identity),
            cast,
            group,
            sender,
            bot,
            links: Links::new(),
            questions: Vec::new(),
            soonest_timeout: Moment::NEVER,
            has_timed_out: false,
            own_waits: Vec::new(),
            arrears: Arrears::NONE,
            began: now,
            return_by: Moment::NEVER,
            phase: "connect",
            is_placed: false,
            is_online: false,
            is_retired: false,
            ending: None,
        };
        driver.ask(Metric::JOIN, 0, now, mission.load.join_timeout.0);
        driver.feed(kit, now, now, Input::Start);
        driver
    }

    pub fn deadline(&self) -> Moment {
        let own = match self.is_retired {
            true => Moment::NEVER,
            false => self.player.deadline(&self.cast.role),
        };
        let session = self.session.deadline().unwrap_or(Moment::NEVER);
        own.min(session)
            .min(self.soonest_timeout)
            .min(self.return_by)
    }

    pub fn is_owed_answers(&self) -> bool {
        !self.questions.is_empty()
    }

    /// Does all that is due.
    pub fn wake(&mut self, kit: &mut Kit<'a>, now: Moment) {
        if !self.is_retired {
            self.act(kit, now);
        }
        if self.session.deadline().is_some_and(|due| due <= now) {
            self.feed(kit, now, now, Input::Timeout);
        }
        if self.soonest_timeout <= now {
            self.expire(kit, now);
        }
        if self.return_by <= now {
            let limit = kit.mission.load.join_timeout;
            self.end(Failure::new(
                "timeout",
                format!("the bot was not put back into a world within {limit}"),
            ));
        }
    }

    fn act(&mut self, kit: &mut Kit<'a>, now: Moment) {
        (self.player).act(&self.cast.role, now, self.session.ground(), &mut kit.deeds);
        let deeds = &kit.deeds;
        if deeds.ticked || !deeds.acts.is_empty() {
            let intent = Intent {
                pose: deeds.pose.as_ref(),
                acts: &deeds.acts,
            };
            self.session
                .handle(now, Input::Act(intent), &mut kit.outbox);
        }
        let (due, skipped, moves_missed) = (deeds.due, deeds.skipped, deeds.moves_missed);
        kit.outbox.is_timed |= !deeds.acts.is_empty() || !deeds.cues.is_empty();
        kit.deeds.clear();
        if let Some(due) = due {
            kit.record_lateness(self.group, due, now, skipped);
            self.count(kit, Counter::MOVES_MISSED, moves_missed);
        }
        self.carry_out(kit, now);
    }

    pub fn on_errand(&mut self, kit: &mut Kit<'a>, now: Moment, done: Done) {
        match done.outcome {
            _ if done.sender != self.sender => {}
            Outcome::Computed(result) => {
                kit.record_lateness(self.group, (done.submitted, done.submitted), now, 0);
                self.note_own_wait(done.submitted, now);
                self.feed(kit, now, now, Input::Computed(result));
            }
            Outcome::Fetched(ticket, response) => {
                let free = done.finished.min(done.submitted + done.lag);
                kit.record_lateness(self.group, (done.submitted, done.submitted), free, 0);
                self.note_own_wait(done.submitted, free);
                self.feed(kit, now, done.finished, Input::Fetched(ticket, response));
            }
            Outcome::Resolved(link, address, found) => {
                self.note_own_wait(done.submitted, now);
                self.on_resolved(kit, now, link, &address, found);
            }
        }
    }

    fn feed(&mut self, kit: &mut Kit<'a>, now: Moment, arrived: Moment, input: Input<'_>) {
        if self.ending.is_none() {
            // Only what timers send is batched, since the batch goes out when they have all run.
            kit.outbox.is_timed = !matches!(input, Input::Timeout);
            self.session.handle(now, input, &mut kit.outbox);
            self.carry_out(kit, arrived);
        }
    }

    /// Carries out the outputs and cues of an input that reached this machine at `arrived`.
    fn carry_out(&mut self, kit: &mut Kit<'a>, arrived: Moment) {
        // Taken before the write, because on loopback the answer can come before the write returns.
        let now = if kit.outbox.is_timed {
            kit.transport.now()
        } else {
            arrived
        };
        let mut outbox = std::mem::take(&mut kit.outbox);
        let mut wire = &outbox.wire[..];
        for output in outbox.outputs.drain(..) {
            match output {
                Output::Transmit { link, length } => {
                    let bytes;
                    (bytes, wire) = wire.split_at(length);
                    self.transmit(kit, link, bytes, outbox.is_timed || !self.is_online);
                }
                Output::Counted(counter, amount) => self.count(kit, counter, amount),
                output => self.obey(kit, now, arrived, output),
            }
        }
        outbox.wire.clear();
        outbox.is_timed = false;
        kit.outbox = outbox;
        let mut cues = std::mem::take(&mut kit.deeds.cues);
        for cue in cues.drain(..) {
            self.follow(kit, now, arrived, cue);
        }
        kit.deeds.cues = cues;
    }

    fn obey(&mut self, kit: &mut Kit<'a>, now: Moment, arrived: Moment, output: Output) {
        let (role, sender) = (&self.cast.role, self.sender);
        match output {
            Output::Transmit { .. } | Output::Counted(..) => unreachable!("the caller's"),
            Output::Connect(link, carrier, address) => {
                self.connect(kit, now, link, carrier, address)
            }
            Output::Disconnect(link) => self.disconnect(kit, link),
            Output::Fetch(ticket, mut request) => {
                request.timeout = request.timeout.min(self.patience(now));
                kit.errands
                    .start(sender, now, Errand::Fetch(ticket, request))
            }
            Output::Compute(job) => kit.errands.start(sender, now, Errand::Compute(job)),
            Output::Reached(phase) => {
                self.phase = phase;
                kit.note(self.bot, || Note::Reached(phase));
            }
            Output::Placed(pose, placement) => self.place(kit, now, arrived, (pose, placement)),
            Output::Suspended if self.is_placed => {
                self.player.suspend();
                self.return_by = self.return_by.min(now + kit.mission.load.join_timeout.0);
            }
            Output::Suspended => {}
            Output::Pushed(velocity) => self.player.push(velocity),
            Output::MayFly(allowed) => self.player.allow_flight(allowed),
            Output::Heard(text) => self.player.hear(role, now, &text, &mut kit.deeds),
            // A session's own heartbeats go on, and waiting for each would keep the bot for ever.
            Output::Asked(..) if self.is_retired && self.is_placed => {
                self.count(kit, Counter::PROBES_WITHDRAWN, 1)
            }
            Output::Asked(metric, ticket) => self.ask(metric, ticket, now, self.cast.probe_timeout),
            Output::Answered(metric, ticket) => self.answer(kit, metric, ticket, arrived),
            Output::Withdrawn(metric, ticket) => self.withdraw(kit, metric, ticket),
            Output::Measured(metric, since) => self.time_step(kit, metric, since, arrived),
            Output::Lost(metric) => self.lose(kit, metric, now),
            Output::Paced { since, ticks } => self.time_ticks(kit, since, arrived, ticks),
            Output::Sampled(metric, value) => self.sample(kit, metric, now, value),
            Output::Erred(failure) => self.err(kit, self.phase, failure),
            Output::Ended(failure) => self.end(failure),
            Output::Described(facts) => kit.note(self.bot, || Note::Described(facts)),
            Output::Traced(line) => {
                let line = (kit.mission.identity)(self.bot).without_secrets(&line);
                kit.note(self.bot, || Note::Traced(line));
            }
        }
    }

    fn follow(&mut self, kit: &mut Kit<'a>, now: Moment, arrived: Moment, cue: Cue) {
        match cue {
            Cue::Asked(metric, ticket, timeout) => self.ask(metric, ticket, now, timeout),
            Cue::Answered(metric, ticket) => self.answer(kit, metric, ticket, arrived),
            Cue::Ready => {
                if let Some(metric) = self.cast.role.script.ready_metric {
                    self.time_step(kit, metric, self.began, arrived);
                }
                (self.is_online, self.phase) = (true, "play");
                self.own_waits = Vec::new();
                self.count(kit, Counter::JOINS, 1);
                kit.recorder.admit(now, 1);
                kit.note(self.bot, || Note::Ready);
            }
            Cue::SetBack => self.count(kit, Counter::SETBACKS, 1),
            Cue::BoxedIn => self.count(kit, Counter::BOXED_IN, 1),
            Cue::Erred(failure) => self.err(kit, "script", failure),
            Cue::GaveUp(failure) => self.end(failure),
        }
    }

    fn place(
        &mut self,
        kit: &mut Kit<'a>,
        now: Moment,
        arrived: Moment,
        placed: (Pose, Placement),
    ) {
        if !std::mem::replace(&mut self.is_placed, true) {
            self.answer(kit, Metric::JOIN, 0, arrived);
        }
        self.phase = if self.is_online { "play" } else { "script" };
        self.return_by = Moment::NEVER;
        self.player
            .place(&self.cast.role, now, placed, &mut kit.deeds);
    }

    fn count(&self, kit: &mut Kit<'a>, counter: Counter, amount: u64) {
        kit.recorder.count(self.group, counter, amount);
    }

    fn end(&mut self, failure: Failure) {
        self.ending.get_or_insert(failure);
    }

    fn time_out_join(&mut self, timeout: Duration) {
        let message = format!("the server did not let the bot in within {}", Time(timeout));
        let hint = "Check that this is the game's port. For a server that is only slow, raise load.join_timeout.";
        self.end(Failure::new("timeout", message).with_hint(hint));
    }

    /// Takes the bot's secrets out, and its name, so that the same failure of many bots is one row.
    fn clean(&self, kit: &Kit<'a>, failure: Failure) -> Failure {
        let identity = (kit.mission.identity)(self.bot);
        Failure {
            message: printable(&identity.anonymous(&failure.message)),
            ..failure
        }
    }

    fn err(&self, kit: &mut Kit<'a>, phase: &'static str, failure: Failure) {
        let failure = self.clean(kit, failure);
        kit.recorder.error(phase, &failure);
        kit.note(self.bot, || Note::Erred(failure));
    }

    /// Closes the books: on the session's own ending, or else because the bot leaves.
    pub fn finish(mut self, kit: &mut Kit<'a>, now: Moment) {
        let ending = self.ending.take().map(|failure| self.clean(kit, failure));
        let is_servers_doing = ending
            .as_ref()
            .is_some_and(|it| it.kind != Failure::OWN_LIMIT);
        if ending.is_none() {
            self.feed(kit, now, now, Input::Leave);
        }
        self.give_up_questions(kit, is_servers_doing);
        self.close_links(kit, is_servers_doing);
        if self.is_online {
            kit.recorder.admit(now, -1);
        }
        let Some(failure) = ending else { return };
        if self.is_online {
            self.count(kit, Counter::DISCONNECTS, 1);
        } else {
            self.count(kit, Counter::JOIN_FAILURES, 1);
            if let Some(metric) = self
                .cast
                .role
                .script
                .ready_metric
                .filter(|_| is_servers_doing)
            {
                self.lose(kit, metric, self.began);
            }
        }
        kit.recorder.error(self.phase, &failure);
        kit.note(self.bot, || Note::Ended(self.phase, failure));
    }
}
