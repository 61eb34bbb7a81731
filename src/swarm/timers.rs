//! A worker's timers, in whole milliseconds: a wheel for the near ones, which ticks are, and a heap
//! for the rest. A millisecond's slots come as one batch, so that their memory can be fetched at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::model::Moment;

const WHEEL_MILLIS: u64 = 128;

pub struct Timers {
    wheel: Vec<Vec<u32>>,
    far: BinaryHeap<Reverse<(u64, u32)>>,
    /// The first millisecond that has not been taken.
    cursor: u64,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            wheel: vec![Vec::new(); WHEEL_MILLIS as usize],
            far: BinaryHeap::new(),
            cursor: 0,
        }
    }
}

fn wheel_index(millis: u64) -> usize {
    (millis % WHEEL_MILLIS) as usize
}

impl Timers {
    /// The first millisecond still to come that is not before `due`.
    #[inline]
    pub fn round(&self, due: Moment) -> u64 {
        due.as_nanos().div_ceil(1_000_000).max(self.cursor)
    }

    /// Whether a timer for then is cheap, and soon gone.
    #[inline]
    pub fn is_near(&self, millis: u64) -> bool {
        millis - self.cursor < WHEEL_MILLIS
    }

    /// `millis` comes from `round`.
    #[inline]
    pub fn set(&mut self, millis: u64, slot: u32) {
        if self.is_near(millis) {
            self.wheel[wheel_index(millis)].push(slot)
        } else {
            self.far.push(Reverse((millis, slot)))
        }
    }

    #[inline]
    pub fn next(&self) -> Moment {
        let mut near = self.cursor..self.cursor + WHEEL_MILLIS;
        let near = near.find(|&millis| !self.wheel[wheel_index(millis)].is_empty());
        let first = near
            .into_iter()
            .chain(self.far.peek().map(|it| it.0.0))
            .min();
        first.map_or(Moment::NEVER, Moment::from_millis)
    }

    /// Fills `slots` with those of the next millisecond up to `limit` that has any, and gives it.
    #[inline]
    pub fn take(&mut self, limit: Moment, slots: &mut Vec<u32>) -> Option<u64> {
        slots.clear();
        while self.cursor <= limit.as_millis() {
            let millis = self.cursor;
            self.cursor += 1;
            slots.append(&mut self.wheel[wheel_index(millis)]);
            while let Some(&Reverse((_, slot))) = self.far.peek().filter(|it| it.0.0 == millis) {
                self.far.pop();
                slots.push(slot);
            }
            if !slots.is_empty() {
                return Some(millis);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_far_and_overdue_timers_each_come_once_and_in_order() {
        let (mut timers, mut slots, mut taken) = (Timers::default(), Vec::new(), Vec::new());
        assert_eq!(timers.take(Moment::from_millis(99), &mut slots), None);
        for (slot, millis) in [5000, 228, 227, 3, 5000].into_iter().enumerate() {
            timers.set(timers.round(Moment::from_millis(millis)), slot as u32);
        }
        while timers.next() != Moment::NEVER {
            taken.push((
                timers.take(timers.next(), &mut slots).unwrap(),
                slots.clone(),
            ));
        }
        assert_eq!(
            taken,
            [
                (100, vec![3]),
                (227, vec![2]),
                (228, vec![1]),
                (5000, vec![0, 4])
            ]
        );
    }
}
