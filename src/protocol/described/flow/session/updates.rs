//! `relay` and `update_gap`: what a player sees of the others, and how steadily.

use std::sync::Arc;
use std::time::Duration;

use super::state::{Turn, Watching};
use crate::model::{Moment, Output};
use crate::protocol::common::relay::Relay;
use crate::protocol::described::codec::Path;
use crate::protocol::described::flow::game::{Due, RelayRule, player_key};
use crate::protocol::described::framing::Message;

/// Only a sample of bots decode updates, so `relay` costs the same for any size of swarm.
const MOST_WATCHERS: usize = 128;
/// One that finds nobody to watch for this long lets another try for as long.
const TRIAL: Duration = Duration::from_secs(2);
/// A gap that is still open as the bot leaves is a sample if it is longer than this.
const NOTABLE_GAP: Duration = Duration::from_secs(1);

impl Turn<'_> {
    pub(super) fn start_watching(&mut self) {
        let (game, now) = (self.game, self.io.now);
        if game.relay.is_none() && game.updates.is_none() {
            return;
        }
        let is_due = game
            .updates
            .as_ref()
            .is_some_and(|it| it.due == Due::Always);
        let mut watching = Watching {
            relay: Relay::default(),
            own_key: None,
            own_position: None,
            permit: None,
            reconsider_at: now,
            last_move: (now, self.io.values.pose.position),
            gap_since: if is_due { now } else { Moment::NEVER },
            gap_due: if is_due {
                now + game.probe_timeout
            } else {
                Moment::NEVER
            },
        };
        if let Some(rule) = game.relay.as_ref().filter(|_| game.wants_probes) {
            match rule.me.evaluate(self.io.values) {
                Ok(me) => watching.own_key = Some(player_key(&me)),
                Err(failure) => self.io.outbox.push(Output::Erred(failure)),
            }
        }
        if let Some(key) = watching.own_key {
            watching.relay.enrol(&self.run.relay, key.into());
        }
        self.state.watching = Some(watching.into());
        self.note_placement();
    }

    pub(super) fn stop_watching(&mut self) {
        if let Some((watching, updates)) =
            self.state.watching.as_ref().zip(self.game.updates.as_ref())
            && self.io.now - watching.gap_since > NOTABLE_GAP
            && self.is_update_due(watching)
        {
            self.io.outbox.measure(updates.metric, watching.gap_since);
        }
        self.state.watching = None;
    }

    pub(super) fn note_placement(&mut self) {
        if let Some((watching, rule)) = self.state.watching.as_mut().zip(self.game.relay.as_ref()) {
            watching.own_position = rule.own_position(self.io.values);
            (watching.own_position)
                .inspect(|&at| watching.relay.placed(&self.run.relay, self.io.now, at));
        }
    }

    #[inline]
    pub(super) fn note_move(&mut self) {
        let (Some(watching), Some(rule), now) =
            (&mut self.state.watching, &self.game.relay, self.io.now)
        else {
            return;
        };
        let (moved_at, from) = watching.last_move;
        if self.io.values.pose.position == from {
            return;
        }
        watching.last_move = (now, self.io.values.pose.position);
        let was_due = self
            .game
            .updates
            .as_ref()
            .is_some_and(|it| it.due == Due::Always)
            || now - moved_at <= self.game.rest;
        if !was_due && watching.gap_since < Moment::NEVER {
            watching.gap_since = now;
        }
        let position = rule.own_position(self.io.values);
        if let Some(mark) = position.filter(|_| position != watching.own_position) {
            watching.own_position = position;
            watching
                .relay
                .publish(&self.run.relay, now, mark, self.io.outbox);
        }
        watching.relay.retain(|_| true);
    }

    fn is_update_due(&self, watching: &Watching) -> bool {
        let moved_at = watching.last_move.0;
        // To stop, as all do at the end of a run, does not excuse a gap that was long by then.
        let is_moving =
            self.io.now - moved_at <= self.game.rest || moved_at - watching.gap_since > NOTABLE_GAP;
        match self.game.updates.as_ref().map(|it| it.due) {
            Some(Due::Always) => true,
            Some(Due::WhileMoving) => is_moving,
            Some(Due::WhileMovingInCompany) => is_moving && watching.relay.watched().len() > 0,
            None => false,
        }
    }

    #[inline]
    pub(super) fn note_update(&mut self, message: &Message<'_>) {
        let (game, arrived) = (self.game, self.state.arrived);
        let Some(mut watching) = self.state.watching.take() else {
            return;
        };
        if let Some(updates) = game.updates.as_ref().filter(|it| it.key == message.key) {
            // Those that come in one read are one update.
            if watching.gap_since < arrived && self.is_update_due(&watching) {
                self.io.outbox.measure(updates.metric, watching.gap_since);
            }
            watching.gap_since = arrived;
            watching.gap_due = watching.gap_due.min(arrived + game.probe_timeout);
        }
        if let Some(rule) = game.relay.as_ref().filter(|_| watching.own_key.is_some()) {
            if rule.message_type.key == message.key && self.may_watch(&mut watching) {
                self.read_positions(rule, &mut watching, message);
            } else if let Some(gone) = rule
                .gone
                .as_ref()
                .filter(|it| it.key == message.key && watching.permit.is_some())
            {
                let player = self
                    .decode(message, gone)
                    .ok()
                    .and_then(|it| rule.player(&*it, &Path::new("")));
                watching.relay.retain(|id| Some(id) != player);
            }
        }
        self.state.watching = Some(watching);
    }

    fn may_watch(&self, watching: &mut Watching) -> bool {
        if watching.reconsider_at <= self.io.now && watching.relay.watched().len() == 0 {
            let has_room =
                watching.permit.is_none() && Arc::strong_count(&self.run.watchers) <= MOST_WATCHERS;
            watching.permit = has_room.then(|| Arc::clone(&self.run.watchers));
            watching.reconsider_at = self.io.now + TRIAL;
        }
        watching.permit.is_some()
    }

    fn read_positions(&mut self, rule: &RelayRule, watching: &mut Watching, message: &Message<'_>) {
        let document = match self.decode(message, &rule.message_type) {
            Ok(document) => document,
            Err(failure) => return self.io.outbox.push(Output::Erred(failure)),
        };
        let (channel, relay, mut in_view) = (&self.run.relay, &mut watching.relay, Vec::new());
        for entry in rule.entries.expand(&*document) {
            let Some(id) = rule
                .player(&*document, &entry)
                .filter(|&id| Some(id) != watching.own_key)
            else {
                continue;
            };
            let position = || rule.position(&*document, &entry);
            if relay.watched().any(|watched| watched == id) {
                relay.told(channel, id, position, self.io.outbox);
            } else if relay.has_room() {
                relay.watch(channel, self.io.now, id, id.into(), position());
            }
            in_view.push(id);
        }
        if rule.is_complete {
            relay.retain(|id| in_view.contains(&id));
        }
    }

    pub(super) fn expire_updates(&mut self) {
        let (now, timeout) = (self.io.now, self.game.probe_timeout);
        let Some(mut watching) = self.state.watching.take() else {
            return;
        };
        if let Some(updates) = self
            .game
            .updates
            .as_ref()
            .filter(|_| watching.gap_due <= now)
        {
            if watching.gap_since + timeout <= now {
                if self.is_update_due(&watching) {
                    self.io
                        .outbox
                        .push(Output::TimedOut(updates.metric, watching.gap_since));
                }
                watching.gap_since = now;
            }
            watching.gap_due = watching.gap_since + timeout;
        }
        watching.relay.expire(&self.run.relay, now, self.io.outbox);
        self.state.watching = Some(watching);
    }
}
