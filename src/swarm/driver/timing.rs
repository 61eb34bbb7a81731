//! Times a bot's questions. Each ends as an answer, as lost, as undated or as withdrawn, and all
//! four are counted.

use std::time::Duration;

use super::{Driver, WorkerContext};
use crate::bot::LATE;
use crate::model::{Counter, Metric, Moment, Ticket};
use crate::swarm::Note;
use crate::swarm::poll_gaps::overlap;

const MOST_OWN_WAITS: usize = 16;
/// Shorter work would only push the waits that matter out of the list.
const LEAST_OWN_WORK: Duration = Duration::from_micros(500);

pub struct Question {
    metric: Metric,
    ticket: Ticket,
    asked: Moment,
    deadline: Moment,
}

impl WorkerContext<'_> {
    /// Records a send that was made at `now`. `due` holds when the oldest of the `skipped` sends
    /// before it was due, and when it was due itself.
    #[inline]
    pub fn record_lateness(
        &mut self,
        group: usize,
        due: (Moment, Moment),
        now: Moment,
        skipped: u64,
    ) {
        let recorder = &mut self.recorder;
        recorder.lateness(group).record(now - due.0);
        recorder.count(group, Counter::SENDS_DUE, 1 + skipped);
        recorder.count(
            group,
            Counter::SENDS_LATE,
            skipped + u64::from(now - due.1 > LATE),
        );
    }
}

impl<'a> Driver<'a> {
    pub(super) fn ask(&mut self, metric: Metric, ticket: Ticket, now: Moment, timeout: Duration) {
        if metric == Metric::ACTION {
            self.player.probe_sent(now);
        }
        let deadline = now + timeout;
        self.soonest_timeout = self.soonest_timeout.min(deadline);
        self.questions.push(Question {
            metric,
            ticket,
            asked: now,
            deadline,
        });
    }

    /// How long a web request may take. It runs out just before the join does, so that the session
    /// can count the step as lost, and name the web server; unless others used up most of the time.
    pub(super) fn patience(&self, now: Moment) -> Duration {
        let join = self.questions.iter().find(|it| it.metric == Metric::JOIN);
        match join.map(|join| (join.deadline - join.asked, join.deadline - now)) {
            Some((whole, left)) if left >= whole / 4 => left - whole / 20,
            _ => Duration::MAX,
        }
    }

    fn take_question(&mut self, metric: Metric, ticket: Ticket) -> Option<Question> {
        let is_it = |question: &Question| question.metric == metric && question.ticket == ticket;
        let place = self.questions.iter().position(is_it)?;
        Some(self.questions.remove(place))
    }

    pub(super) fn answer(
        &mut self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        ticket: Ticket,
        arrived: Moment,
    ) {
        if metric == Metric::ACTION {
            context.recorder.actions().note_answer(arrived);
        }
        let question = self.take_question(metric, ticket);
        if let (Some(Question { asked, .. }), Metric::ACTION) = (&question, metric) {
            let role = &self.group_config.role;
            (self.player).probe_answered(role, arrived, *asked, &mut context.tick_output);
        }
        match question {
            Some(question) if metric == Metric::JOIN => {
                self.time_step(context, metric, question.asked, arrived)
            }
            Some(question) => self.time(context, metric, question.asked, arrived, Duration::ZERO),
            None if !self.has_timed_out => {}
            // It is lost already, but shows that the server is slow and not deaf.
            None if metric == Metric::PING => self.count(context, Counter::PINGS_LATE, 1),
            None if metric == Metric::ACTION => self.count(context, Counter::ACTIONS_LATE, 1),
            None => {}
        }
    }

    pub(super) fn refuse(
        &mut self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        ticket: Ticket,
        arrived: Moment,
    ) {
        // A game loop that refuses is not stalled.
        if metric == Metric::ACTION {
            context.recorder.actions().note_answer(arrived);
        }
        if let Some(question) = self.take_question(metric, ticket) {
            context
                .recorder
                .latencies(self.group, metric, question.asked)
                .lost += 1;
            context.note(self.bot, || Note::Refused(metric));
        }
    }

    pub(super) fn withdraw(
        &mut self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        ticket: Ticket,
    ) {
        if self.take_question(metric, ticket).is_some() {
            self.count(context, Counter::PROBES_WITHDRAWN, 1);
        }
    }

    /// Times several exchanges in a row, without our own slow work between them.
    pub(super) fn time_step(
        &self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        start: Moment,
        end: Moment,
    ) {
        let own = overlap(self.own_waits.iter().rev().copied(), start, end);
        self.time(context, metric, start, end, own);
    }

    fn time(
        &self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        start: Moment,
        end: Moment,
        own: Duration,
    ) {
        match context
            .poll_gaps
            .date(start, end, self.read_backlog.since(end))
        {
            // Our own work may be what the worker was blind during; neither counts twice.
            Some(sure) => self.sample(
                context,
                metric,
                start,
                sure.min((end - start).saturating_sub(own)),
            ),
            None => self.leave_undated(context, metric, start, end),
        }
    }

    /// A freeze also makes sends late. A backlog need not, so it is held to the budget by itself.
    fn leave_undated(
        &self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        start: Moment,
        end: Moment,
    ) {
        self.count(context, Counter::PROBES_UNDATED, 1);
        let is_probe = metric == Metric::PING || metric == Metric::ACTION;
        if is_probe && context.freezes.date(start, end, Moment::NEVER).is_some() {
            self.count(context, Counter::PROBES_OVERRUN, 1);
        }
    }

    /// Only the two arrivals matter here, so a freeze between them does no harm.
    pub(super) fn time_ticks(
        &self,
        context: &mut WorkerContext<'a>,
        since: Moment,
        arrived: Moment,
        ticks: u32,
    ) {
        let is_dated = |at: Moment| context.poll_gaps.within(at - LATE, at).is_zero();
        if ticks > 0 && is_dated(since) && is_dated(arrived) {
            self.sample(context, Metric::TICK, arrived, (arrived - since) / ticks);
        }
    }

    pub(super) fn sample(
        &self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        asked: Moment,
        latency: Duration,
    ) {
        context
            .recorder
            .latencies(self.group, metric, asked)
            .record(latency);
        context.note(self.bot, || Note::Timed(metric, latency));
    }

    pub(super) fn lose(&self, context: &mut WorkerContext<'a>, metric: Metric, asked: Moment) {
        context.recorder.latencies(self.group, metric, asked).lost += 1;
        context.note(self.bot, || Note::Lost(metric));
    }

    pub(super) fn time_out(
        &self,
        context: &mut WorkerContext<'a>,
        metric: Metric,
        start: Moment,
        now: Moment,
    ) {
        match context
            .poll_gaps
            .date(start, now, self.read_backlog.since(now))
        {
            Some(_) => self.lose(context, metric, start),
            None => self.leave_undated(context, metric, start, now),
        }
    }

    /// A session's work between two exchanges of a join, as in Lua, is no part of the server's time.
    pub(super) fn note_own_work(&mut self, from: Moment, until: Moment) {
        if until - from >= LEAST_OWN_WORK {
            self.note_own_wait(from, until);
        }
    }

    pub(super) fn note_own_wait(&mut self, from: Moment, until: Moment) {
        if self.own_waits.len() == MOST_OWN_WAITS {
            self.own_waits.remove(0);
        }
        let from = self.own_waits.last().map_or(from, |last| from.max(last.1));
        if from < until {
            self.own_waits.push((from, until));
        }
    }

    pub(super) fn expire(&mut self, context: &mut WorkerContext<'a>, now: Moment) {
        let mut questions = std::mem::take(&mut self.questions);
        for question in questions.extract_if(.., |question| question.deadline <= now) {
            let Question {
                metric,
                asked,
                deadline,
                ..
            } = question;
            match context
                .poll_gaps
                .date(asked, deadline, self.read_backlog.since(now))
            {
                Some(_) => {
                    self.lose(context, metric, asked);
                    if metric == Metric::ACTION {
                        context.recorder.actions().note_timeout(asked, deadline);
                    }
                }
                None => self.leave_undated(context, metric, asked, deadline),
            }
            self.has_timed_out = true;
            if metric == Metric::JOIN {
                self.time_out_join(deadline - asked);
            }
        }
        let deadlines = questions.iter().map(|question| question.deadline);
        self.soonest_timeout = deadlines.min().unwrap_or(Moment::NEVER);
        self.questions = questions;
    }

    pub(super) fn give_up_questions(&mut self, context: &mut WorkerContext<'a>, are_lost: bool) {
        for question in std::mem::take(&mut self.questions) {
            if are_lost {
                self.lose(context, question.metric, question.asked)
            } else {
                self.count(context, Counter::PROBES_WITHDRAWN, 1)
            }
        }
    }
}
