//! The one driver of all protocols: it runs a bot's session and its player, carries out what they
//! ask for, and records what comes of it.

mod links;
mod timing;

use std::time::Duration;

use super::poll_gaps::{PollGaps, ReadBacklog};
use super::recorder::Recorder;
use super::{BackgroundTasks, Done, GroupConfig, Message, Note, Outcome, RunConfig, Sender, Task};
use crate::bot::{Player, TickOutput};
use crate::model::{
    Counter, Failure, Identity, Input, Intent, Metric, Moment, Outbox, Output, Placement, Pose,
    Session, derive_seed, printable,
};
use crate::net::Transport;
use crate::profile::Time;
use links::Links;
use timing::Question;

/// What the bots of one worker share.
pub struct WorkerContext<'a> {
    pub config: &'a RunConfig,
    pub transport: &'a mut dyn Transport,
    pub background: &'a mut dyn BackgroundTasks,
    pub post: &'a mut dyn FnMut(Message),
    pub recorder: Recorder<'a>,
    pub poll_gaps: PollGaps,
    /// The part of the poll gaps in which timers did not run either. The rest went to reading.
    pub freezes: PollGaps,
    pub outbox: Outbox,
    pub tick_output: TickOutput,
}

impl WorkerContext<'_> {
    fn note(&mut self, bot: u64, note: impl FnOnce() -> Note) {
        if self.config.observed {
            (self.post)(Message::Note(bot, self.transport.now(), note()));
        }
    }
}

/// One attempt of one bot, from its first step to its end.
pub struct Driver<'a> {
    session: Box<dyn Session>,
    player: Player,
    group_config: &'a GroupConfig,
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
    read_backlog: ReadBacklog,
    pub began: Moment,
    /// When a bot that is out of the world gives up.
    return_by: Moment,
    phase: &'static str,
    is_placed: bool,
    is_online: bool,
    /// From then on the bot does nothing of its own, and stays only for the answers that it is owed.
    retired_at: Moment,
    /// Why the session ended. The worker then calls `finish`.
    pub ending: Option<Failure>,
}

impl<'a> Driver<'a> {
    pub fn start(context: &mut WorkerContext<'a>, now: Moment, sender: Sender, bot: u64) -> Self {
        let (config, group) = (context.config, context.config.plan.group(bot));
        let group_config = &config.groups[group];
        let first = (config.identity)(bot);
        let identity = Identity {
            seed: derive_seed(first.seed, sender.attempt.into()),
            ..first
        };
        let mut driver = Self {
            player: Player::new(&group_config.role, &identity),
            seed: !identity.seed,
            session: group_config.factory.session(identity),
            group_config,
            group,
            sender,
            bot,
            links: Links::new(),
            questions: Vec::new(),
            soonest_timeout: Moment::NEVER,
            has_timed_out: false,
            own_waits: Vec::new(),
            read_backlog: ReadBacklog::NONE,
            began: now,
            return_by: Moment::NEVER,
            phase: "connect",
            is_placed: false,
            is_online: false,
            retired_at: Moment::NEVER,
            ending: None,
        };
        driver.ask(Metric::JOIN, 0, now, config.load.join_timeout.0);
        driver.feed(context, now, now, Input::Start);
        driver
    }

    #[inline]
    pub fn deadline(&self) -> Moment {
        let own = if self.is_retired() {
            self.player.next_timeout()
        } else {
            self.player.deadline(&self.group_config.role)
        };
        let session = self.session.deadline().unwrap_or(Moment::NEVER);
        own.min(session)
            .min(self.soonest_timeout)
            .min(self.return_by)
    }

    pub fn retire(&mut self, now: Moment) {
        self.retired_at = self.retired_at.min(now);
    }

    #[inline]
    pub fn is_retired(&self) -> bool {
        self.retired_at < Moment::NEVER
    }

    /// For a bot that is retired.
    pub fn is_owed_answers(&self) -> bool {
        !self.questions.is_empty() || self.session.is_owed_outcome(self.retired_at)
    }

    /// Does all that is due.
    #[inline]
    pub fn wake(&mut self, context: &mut WorkerContext<'a>, now: Moment) {
        if self.is_retired() {
            (self.player).expire(&self.group_config.role, now, &mut context.tick_output);
            self.apply_outputs(context, now);
        } else {
            self.act(context, now);
        }
        if self.session.deadline().is_some_and(|due| due <= now) {
            self.feed(context, now, now, Input::Timeout);
        }
        if self.soonest_timeout <= now {
            self.expire(context, now);
        }
        if self.return_by <= now {
            let limit = context.config.load.join_timeout;
            self.end(Failure::new(
                "timeout",
                format!("the bot was not put back into a world within {limit}"),
            ));
        }
    }

    #[inline]
    fn act(&mut self, context: &mut WorkerContext<'a>, now: Moment) {
        (self.player).act(
            &self.group_config.role,
            now,
            self.session.ground(),
            &mut context.tick_output,
        );
        let tick_output = &context.tick_output;
        if tick_output.ticked || !tick_output.acts.is_empty() {
            let intent = Intent {
                pose: tick_output.pose.as_ref(),
                acts: &tick_output.acts,
            };
            self.session
                .handle(now, Input::Act(intent), &mut context.outbox);
        }
        let (due, skipped, moves_missed) = (
            tick_output.due,
            tick_output.skipped,
            tick_output.moves_missed,
        );
        context.outbox.is_timed |= !tick_output.acts.is_empty() || !tick_output.outputs.is_empty();
        context.tick_output.clear();
        if let Some(due) = due {
            context.record_lateness(self.group, due, now, skipped);
            self.count(context, Counter::MOVES_MISSED, moves_missed);
        }
        self.apply_outputs(context, now);
    }

    pub fn on_task_done(&mut self, context: &mut WorkerContext<'a>, now: Moment, done: Done) {
        match done.outcome {
            _ if done.sender != self.sender => {}
            Outcome::Computed(result) => {
                context.record_lateness(self.group, (done.submitted, done.submitted), now, 0);
                self.note_own_wait(done.submitted, now);
                self.feed(context, now, now, Input::Computed(result));
            }
            Outcome::Fetched(ticket, response) => {
                let free = done.finished.min(done.submitted + done.lag);
                context.record_lateness(self.group, (done.submitted, done.submitted), free, 0);
                self.note_own_wait(done.submitted, free);
                self.feed(
                    context,
                    now,
                    done.finished,
                    Input::Fetched(ticket, response),
                );
            }
            Outcome::Resolved(link, address, found) => {
                self.note_own_wait(done.submitted, now);
                self.on_resolved(context, now, link, &address, found);
            }
        }
    }

    fn feed(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        arrived: Moment,
        input: Input<'_>,
    ) {
        if self.ending.is_none() {
            // Only what timers send is batched, since the batch goes out when they have all run.
            context.outbox.is_timed = !matches!(input, Input::Timeout);
            self.session.handle(now, input, &mut context.outbox);
            if !self.is_online {
                self.note_own_work(now, context.transport.now());
            }
            self.apply_outputs(context, arrived);
        }
    }

    /// Carries out the outputs of an input that reached this machine at `arrived`.
    fn apply_outputs(&mut self, context: &mut WorkerContext<'a>, arrived: Moment) {
        // Taken before the write, because on loopback the answer can come before the write returns.
        let now = if context.outbox.is_timed {
            context.transport.now()
        } else {
            arrived
        };
        let mut outbox = std::mem::take(&mut context.outbox);
        let mut wire = &outbox.wire[..];
        for output in outbox.outputs.drain(..) {
            match output {
                Output::Transmit { link, length } => {
                    let bytes;
                    (bytes, wire) = wire.split_at(length);
                    self.transmit(context, link, bytes, outbox.is_timed || !self.is_online);
                }
                Output::Counted(counter, amount) => self.count(context, counter, amount),
                output => self.apply_output(context, now, arrived, output),
            }
        }
        outbox.wire.clear();
        outbox.is_timed = false;
        context.outbox = outbox;
        let mut of_player = std::mem::take(&mut context.tick_output.outputs);
        for output in of_player.drain(..) {
            self.apply_output(context, now, arrived, output);
        }
        context.tick_output.outputs = of_player;
    }

    fn apply_output(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        arrived: Moment,
        output: Output,
    ) {
        let (role, sender) = (&self.group_config.role, self.sender);
        match output {
            Output::Transmit { .. } => unreachable!("the caller has the bytes"),
            Output::Counted(counter, amount) => self.count(context, counter, amount),
            Output::Connect(link, carrier, address) => {
                self.connect(context, now, link, carrier, address)
            }
            Output::Disconnect(link) => self.disconnect(context, link),
            Output::Fetch(ticket, mut request) => {
                request.timeout = request.timeout.min(self.patience(now));
                context
                    .background
                    .start(sender, now, Task::Fetch(ticket, request))
            }
            Output::Compute(job) => context.background.start(sender, now, Task::Compute(job)),
            Output::Reached(phase) => {
                self.phase = phase;
                context.note(self.bot, || Note::Reached(phase));
            }
            Output::Placed(pose, placement) => self.place(context, now, arrived, (pose, placement)),
            Output::Suspended if self.is_placed => {
                self.player.suspend();
                self.return_by = self.return_by.min(now + context.config.load.join_timeout.0);
            }
            Output::Suspended => {}
            Output::CountedUnlessScripted(counter) => {
                self.count(context, counter, (!self.player.may_have_asked(now)).into())
            }
            Output::Pushed(velocity) => self.player.push(velocity),
            Output::MayFly(allowed) => self.player.allow_flight(allowed),
            Output::Steered(steer) => self.player.steer(role, steer),
            Output::Heard(text) => {
                self.player
                    .hear(role, now, &text, false, &mut context.tick_output)
            }
            Output::Overheard(text) => {
                self.player
                    .hear(role, now, &text, true, &mut context.tick_output)
            }
            Output::Progressed(ticket, progress) => {
                (self.player).report(role, now, ticket, progress, &mut context.tick_output)
            }
            // A session's own heartbeats go on, and waiting for each would keep the bot for ever.
            Output::Asked(..) if self.is_retired() && self.is_placed => {
                self.count(context, Counter::PROBES_WITHDRAWN, 1)
            }
            Output::Asked(metric, ticket) => {
                self.ask(metric, ticket, now, self.group_config.probe_timeout)
            }
            Output::Answered(metric, ticket) => self.answer(context, metric, ticket, arrived),
            Output::Refused(metric, ticket) => self.refuse(context, metric, ticket, arrived),
            Output::Withdrawn(metric, ticket) => self.withdraw(context, metric, ticket),
            Output::Measured(metric, since) => self.time_step(context, metric, since, arrived),
            Output::Lost(metric) => self.lose(context, metric, now),
            Output::TimedOut(metric, since) => self.time_out(context, metric, since, now),
            Output::Paced { since, ticks } => self.time_ticks(context, since, arrived, ticks),
            Output::Sampled(metric, value) => self.sample(context, metric, now, value),
            Output::AskedWithin(metric, ticket, timeout) => self.ask(metric, ticket, now, timeout),
            Output::Ready => self.become_ready(context, now, arrived),
            Output::StepFailed(failure, since) => self.fail_step(context, since, now, *failure),
            Output::ScriptEnded => context.note(self.bot, || Note::ScriptEnded),
            Output::Erred(failure) => self.err(context, self.phase, failure),
            Output::Ended(failure) => self.end(failure),
            Output::Described(facts) => context.note(self.bot, || Note::Described(facts)),
            Output::Traced(line) => {
                let line = self.hide_secrets(&(context.config.identity)(self.bot), &line);
                context.note(self.bot, || Note::Traced(line));
            }
        }
    }

    fn count_failed_steps(&self, context: &mut WorkerContext<'a>, steps: u64) {
        self.count(context, Counter::STEPS_DONE, steps);
        self.count(context, Counter::STEPS_FAILED, steps);
    }

    /// A wait that ran out mostly during a freeze of ours says nothing of the server.
    fn fail_step(
        &self,
        context: &mut WorkerContext<'a>,
        since: Moment,
        now: Moment,
        failure: Failure,
    ) {
        if (context
            .poll_gaps
            .date(since, now, self.read_backlog.since(now)))
        .is_some()
        {
            self.count_failed_steps(context, 1);
            self.err(context, "script", failure);
        }
    }

    fn become_ready(&mut self, context: &mut WorkerContext<'a>, now: Moment, arrived: Moment) {
        if let Some(metric) = self.group_config.role.script.ready_metric {
            self.time_step(context, metric, self.began, arrived);
        }
        (self.is_online, self.phase) = (true, "play");
        self.own_waits = Vec::new();
        self.count(context, Counter::JOINS, 1);
        context.recorder.admit(now, 1);
        context.note(self.bot, || Note::Ready);
    }

    fn place(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        arrived: Moment,
        placed: (Pose, Placement),
    ) {
        if !std::mem::replace(&mut self.is_placed, true) {
            self.answer(context, Metric::JOIN, 0, arrived);
        }
        self.phase = if self.is_online { "play" } else { "script" };
        self.return_by = Moment::NEVER;
        self.player.place(
            &self.group_config.role,
            now,
            placed,
            &mut context.tick_output,
        );
    }

    #[inline]
    fn count(&self, context: &mut WorkerContext<'a>, counter: Counter, amount: u64) {
        context.recorder.count(self.group, counter, amount);
    }

    fn end(&mut self, failure: Failure) {
        self.ending.get_or_insert(failure);
    }

    fn time_out_join(&mut self, timeout: Duration) {
        let (phase, timeout) = (self.phase, Time(timeout));
        let cause = match self.session.awaited() {
            Some(awaited) => format!("the step `{phase}` was waiting for {awaited}"),
            None => format!("the step `{phase}` did not end"),
        };
        let message = format!("the server did not let the bot in within {timeout}: {cause}");
        let hint = if self.is_unanswered() {
            "It sent nothing, so check that this is the game's port. For a server that is only slow, raise load.join_timeout."
        } else {
            "See the server's log, and `tickswarm check --trace`. For a server that is only slow, raise load.join_timeout."
        };
        self.end(Failure::new("timeout", message).with_hint(hint));
    }

    fn hide_secrets(&self, identity: &Identity, text: &str) -> String {
        // A server can send megabytes, of which only the first lines are ever shown.
        const MOST_BYTES: usize = 16 << 10;
        let mut secrets = identity.secrets();
        self.session.add_secrets(&mut secrets);
        secrets.hide(&text[..text.floor_char_boundary(MOST_BYTES)])
    }

    /// Takes the bot's secrets out, and its name, so that the same failure of many bots is one row.
    fn clean(&self, context: &WorkerContext<'a>, failure: Failure) -> Failure {
        let identity = (context.config.identity)(self.bot);
        Failure {
            message: printable(
                &identity.without_name(&self.hide_secrets(&identity, &failure.message)),
            ),
            ..failure
        }
    }

    fn err(&self, context: &mut WorkerContext<'a>, phase: &'static str, failure: Failure) {
        let failure = self.clean(context, failure);
        context.recorder.error(phase, &failure);
        context.note(self.bot, || Note::Erred(failure));
    }

    /// Closes the books: on the session's own ending, or else because the bot leaves.
    pub fn finish(mut self, context: &mut WorkerContext<'a>, now: Moment) {
        let ending = self
            .ending
            .take()
            .map(|failure| self.clean(context, failure));
        let is_servers_doing = ending
            .as_ref()
            .is_some_and(|it| it.kind != Failure::OWN_LIMIT);
        if ending.is_none() {
            self.feed(context, now, now, Input::Leave);
        }
        if is_servers_doing {
            self.count_failed_steps(context, self.player.open_waits() as u64);
        }
        self.give_up_questions(context, is_servers_doing);
        self.close_links(context, is_servers_doing);
        if self.is_online {
            context.recorder.admit(now, -1);
        }
        let Some(failure) = ending else { return };
        if self.is_online {
            self.count(context, Counter::DISCONNECTS, 1);
        } else {
            self.count(context, Counter::JOIN_FAILURES, 1);
            if let Some(metric) = self
                .group_config
                .role
                .script
                .ready_metric
                .filter(|_| is_servers_doing)
            {
                self.lose(context, metric, self.began);
            }
        }
        context.recorder.error(self.phase, &failure);
        context.note(self.bot, || Note::Ended(self.phase, failure));
    }
}
