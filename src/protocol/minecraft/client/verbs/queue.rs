//! Verbs that wait to be sent, such as a click until a menu is open, and verbs that wait for the
//! server's answer.

use std::borrow::Cow;

use super::{Effect, Handler};
use crate::model::{Call, Caller, Failure, Metric, Moment, Output, Probe, Progress, Steer, Ticket};

/// Sets these tickets apart from a script's, which may time a step under the same name.
const OWN_TICKET: Ticket = 1 << 31;

#[derive(Default)]
pub struct Queue {
    /// Oldest first, each with the cause that was last reported. A script's rounds bound them.
    blocked: Vec<(Call, Cow<'static, str>)>,
    tickets: Ticket,
}

/// A verb that has been sent, and is timed until the server answers.
#[derive(Clone, Copy)]
pub struct Request {
    metric: Metric,
    ticket: Ticket,
    caller: Option<Caller>,
    /// When nobody waits for the answer any more.
    pub expiry: Moment,
}

impl Handler<'_> {
    pub fn call(&mut self, call: &Call) {
        if call.caller.is_none() {
            // Only a verb that is never blocked is without a caller.
            _ = (call.effect::<Effect>().send)(self, call);
        } else {
            self.verbs().queue.blocked.push((call.clone(), "".into()));
            self.send_queued();
        }
    }

    /// The verbs that steer go in order, and so do the others; neither kind holds up the other.
    pub fn send_queued(&mut self) {
        let mut blocked = std::mem::take(&mut self.verbs().queue.blocked);
        let mut is_held = [false; 2];
        blocked.retain_mut(|(call, cause)| {
            let effect = call.effect::<Effect>();
            let is_held = &mut is_held[usize::from(effect.steers)];
            let attempt = match call.caller {
                Some(caller) if caller.deadline <= self.writer.now => Ok(()),
                _ if *is_held => Err("an earlier step was still under way".into()),
                _ => (effect.send)(self, call),
            };
            match attempt {
                Ok(()) if effect.steers && !*is_held => self.steer(Steer::Release),
                Err(ref new) if new != cause => {
                    self.report(call.caller, Progress::Blocked(new.to_string()));
                    cause.clone_from(new);
                }
                _ => {}
            }
            *is_held |= attempt.is_err();
            attempt.is_err()
        });
        self.verbs().queue.blocked = blocked;
    }

    pub(super) fn steer(&mut self, steer: Steer) {
        self.writer.outbox.push(Output::Steered(steer));
    }

    pub(super) fn report(&mut self, caller: Option<Caller>, progress: Progress) {
        if let Some(Caller { ticket, .. }) = caller {
            self.writer
                .outbox
                .push(Output::Progressed(ticket, progress));
        }
    }

    /// Tells the step that its verb has gone out.
    pub(super) fn report_sent(&mut self, call: &Call) {
        self.writer.outbox.is_timed = true;
        if call.caller.is_some_and(|caller| caller.wants_probe) {
            self.player.probes.ask(Probe::Action, &mut self.writer);
        }
        self.report(call.caller, Progress::Sent);
    }

    pub(super) fn report_failed(&mut self, caller: Option<Caller>, failure: Failure) {
        if caller.is_some() {
            self.report(caller, Progress::Failed(failure.into()));
        } else {
            self.writer.outbox.push(Output::Erred(failure));
        }
    }

    /// Like `report_sent`, and times the answer.
    pub(super) fn request(&mut self, metric: Metric, call: &Call) -> Request {
        let queue = &mut self.verbs().queue;
        queue.tickets = queue.tickets.wrapping_add(1);
        let ticket = queue.tickets | OWN_TICKET;
        let timeout = (call.caller).map_or(self.writer.shared.needs.probe_timeout, |it| it.timeout);
        (self.writer.outbox).push(Output::AskedWithin(metric, ticket, timeout));
        self.report_sent(call);
        Request {
            metric,
            ticket,
            caller: call.caller,
            expiry: self.writer.now + timeout,
        }
    }

    /// Ends the timing. The step goes on waiting for `conclude`.
    pub(super) fn time_answer(&mut self, request: Request) {
        (self.writer.outbox).push(Output::Answered(request.metric, request.ticket));
    }

    pub(super) fn conclude(&mut self, request: Request, outcome: Result<(), Failure>) {
        self.time_answer(request);
        match outcome {
            Ok(()) => self.report(request.caller, Progress::Answered),
            Err(failure) => self.report_failed(request.caller, failure),
        }
    }

    pub(super) fn withdraw(&mut self, request: Request) {
        (self.writer.outbox).push(Output::Withdrawn(request.metric, request.ticket));
        self.report(request.caller, Progress::Withdrawn);
    }
}
