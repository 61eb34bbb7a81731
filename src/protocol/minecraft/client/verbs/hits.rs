//! Times an attack until the server shows its target hurt.

use std::time::Duration;

use super::Handler;
use super::queue::Request;
use crate::model::{Call, Moment, Point};

/// A sword's. Before 1.9 there is none, but a faster hit would find its target immune.
const ATTACK_GAP: Duration = Duration::from_millis(625);
/// How long a hit may still show after something has come between.
const EXCUSED_WAIT: Duration = Duration::from_secs(1);

/// Between two middles: past this, the strictest servers take an attack for a miss.
const MISSING_BLOCKS: f64 = 4.0;
/// So many moves of the target may have been on their way to the bot as it struck.
const MOVES_IN_FLIGHT: u8 = 6;

#[derive(Default)]
pub struct Hits {
    open: Vec<Hit>,
    pub next_attack_at: Moment,
}

struct Hit {
    target: i32,
    request: Request,
    from: Point,
    moves_seen: u8,
    /// When to withdraw it, if the target died or got away, or another's hit came first.
    withdraw_at: Moment,
}

impl Hits {
    pub fn deadline(&self) -> Moment {
        let ends = self
            .open
            .iter()
            .map(|hit| hit.withdraw_at.min(hit.request.expiry));
        ends.min().unwrap_or(Moment::NEVER)
    }

    pub fn note_move(&mut self, target: i32, to: Point, now: Moment) {
        for hit in self
            .open
            .iter_mut()
            .filter(|hit| hit.target == target && hit.moves_seen < MOVES_IN_FLIGHT)
        {
            hit.moves_seen += 1;
            if hit.from.squared_distance(to) > MISSING_BLOCKS.powi(2) {
                hit.withdraw_at = hit.withdraw_at.min(now + EXCUSED_WAIT);
            }
        }
    }

    pub fn excuse(&mut self, target: i32, now: Moment) {
        for hit in self.open.iter_mut().filter(|hit| hit.target == target) {
            hit.withdraw_at = hit.withdraw_at.min(now + EXCUSED_WAIT);
        }
    }
}

impl Handler<'_> {
    pub(super) fn await_hit(&mut self, target: i32, call: &Call) {
        let figures = (self.writer.shared.needs.features.hits).expect("the verb enabled hits");
        self.writer.count(figures.attacks_sent, 1);
        let (request, now) = (self.request(figures.hit, call), self.writer.now);
        let from = self.player.movement.pose.position;
        let hits = &mut self.verbs().hits;
        hits.next_attack_at = now + ATTACK_GAP;
        hits.open.push(Hit {
            target,
            request,
            from,
            moves_seen: 0,
            withdraw_at: Moment::NEVER,
        });
    }

    /// Before 1.19.4 a server does not say who struck, and any hurt is taken for the bot's own.
    pub(super) fn hurt(&mut self, target: i32, attacker: Option<i32>) {
        let Some(figures) = self.writer.shared.needs.features.hits else {
            return;
        };
        let (now, own) = (self.writer.now, self.player.entity);
        let hits = &mut self.verbs().hits;
        // An excused hit probably never showed, so a later one comes first.
        let candidates = (0..hits.open.len()).filter(|&index| hits.open[index].target == target);
        let oldest = candidates.min_by_key(|&index| hits.open[index].withdraw_at != Moment::NEVER);
        let is_ours = attacker.map_or(oldest.is_some(), |attacker| attacker == own);
        let shown = oldest
            .filter(|_| is_ours)
            .map(|index| hits.open.remove(index));
        // Hits that a frozen server takes up together find the target immune after the first.
        hits.excuse(target, now);
        self.writer.count(figures.hits_landed, is_ours.into());
        if let Some(hit) = shown {
            self.conclude(hit.request, Ok(()));
        }
    }

    pub(super) fn expire_hits(&mut self) {
        let now = self.writer.now;
        let open = &mut self.verbs().hits.open;
        open.retain(|hit| hit.request.expiry > now);
        for hit in Vec::from_iter(open.extract_if(.., |hit| hit.withdraw_at <= now)) {
            self.withdraw(hit.request);
        }
    }

    pub(super) fn withdraw_hits(&mut self) {
        for hit in std::mem::take(&mut self.verbs().hits.open) {
            self.withdraw(hit.request);
        }
    }
}
