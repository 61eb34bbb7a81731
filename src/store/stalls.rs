//! Finds the times at which the game loop answered nobody, as a run's intervals stream past.
//!
//! A stall is a gap between two `action` answers, to any bots, that held probes up. Its length is
//! at most the longest of those waits, less the usual latency. Our own freezes are already out of
//! every wait, so neither they nor a mere lull between probes can pass for a stall.

use std::time::Duration;

use super::Manifest;
use crate::model::{Distribution, Interval, Stall};

const SHORTEST_MS: f64 = Stall::SHORTEST.as_millis() as f64;
/// Fewer slow answers may be one bot's own trouble.
const FEWEST_HELD: f64 = 3.0;
/// A silence this long is a stall, however few probes it held.
const SURE_MS: f64 = 1e3;
/// A gap in which this many answers were due is no lull.
const SURE_ANSWERS: f64 = 10.0;

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// The time since the last answer.
#[derive(Clone, Default)]
struct Silence {
    since_ms: Option<f64>,
    /// When the newest probe that was asked in it timed out.
    timed_out_ms: Option<f64>,
    /// The part in which we asked nothing, being frozen or having no bots.
    unasked_ms: f64,
    are_pings_lost: bool,
}

#[derive(Clone)]
pub struct StallFinder {
    judged_stages: Vec<String>,
    /// Each stage so far, with its start.
    stages: Vec<(Duration, String)>,
    /// The intervals that share the latest start, as one.
    pending: Interval,
    silence: Silence,
    /// The median latency, and the answers per millisecond, of the last interval without a stall.
    usual: Option<(f64, f64)>,
    has_pings: bool,
}

impl StallFinder {
    pub fn new(manifest: &Manifest) -> Self {
        let judged = manifest.stages.iter().filter(|stage| stage.judged);
        Self {
            judged_stages: judged.map(|stage| stage.name.clone()).collect(),
            stages: Vec::new(),
            pending: Interval::default(),
            silence: Silence::default(),
            usual: None,
            has_pings: false,
        }
    }

    /// Gives the stalls that ended before this interval, each in an interval of its own.
    pub fn feed(&mut self, interval: &Interval) -> Vec<Interval> {
        let mut found = Vec::new();
        if interval.start != self.pending.start {
            found = self.close_pending();
            self.pending.start = interval.start;
        }
        if !interval.length.is_zero() {
            self.pending.length = interval.length;
            if self
                .stages
                .last()
                .is_none_or(|(_, name)| *name != interval.stage)
            {
                self.stages.push((interval.start, interval.stage.clone()));
            }
            let (due, late) = (
                interval.counter("sends_due"),
                interval.counter("sends_late"),
            );
            let is_frozen = (due == 0 || late > due / 2) && interval.bots_online > 0;
            if is_frozen || interval.time_wanted.is_zero() {
                self.silence.unasked_ms += millis(interval.length);
            }
        }
        self.pending.actions.add(&interval.actions);
        for probe in ["action", "ping"] {
            if let Some((key, outcomes)) = interval.latencies.get_key_value(probe) {
                self.pending
                    .latencies
                    .entry(key.clone())
                    .or_default()
                    .add(outcomes);
            }
        }
        found
    }

    /// The stalls of the last interval, and the one that never ended.
    pub fn finish(mut self) -> Vec<Interval> {
        let end_ms = millis(self.pending.end());
        let mut found = self.close_pending();
        let Silence {
            since_ms,
            timed_out_ms,
            unasked_ms,
            are_pings_lost,
        } = self.silence;
        if let (Some(since_ms), Some(timed_out_ms)) = (since_ms, timed_out_ms) {
            let length_ms = timed_out_ms.max(end_ms) - since_ms - unasked_ms;
            found.extend(self.stall_interval(since_ms, length_ms, false, are_pings_lost));
        }
        found
    }

    fn close_pending(&mut self) -> Vec<Interval> {
        let mut second = std::mem::take(&mut self.pending);
        self.pending.start = second.start;
        let mut take = |probe: &str| second.latencies.remove(probe).unwrap_or_default();
        let (actions, pings) = (take("action"), take("ping"));
        self.has_pings |= pings.asked() > 0;
        self.silence.are_pings_lost |= pings.lost > 0;
        let (start_ms, length_ms) = (millis(second.start), millis(second.length));
        let as_ms = |(from, to): (u64, u64)| (from as f64, to as f64);
        let mut stretches: Vec<_> = second
            .actions
            .answered_ms
            .iter()
            .copied()
            .map(as_ms)
            .collect();
        let mut timed_out = second.actions.timed_out_ms.map(as_ms);

        // Runs of format 1 note no times within a second, so those are taken to be its middle.
        let is_exact = !second.actions.is_empty();
        if !is_exact {
            let middle_ms = start_ms + length_ms / 2.0;
            stretches.extend((actions.answers() > 0).then_some((middle_ms, middle_ms)));
            timed_out =
                (actions.answers() == 0 && actions.lost > 1).then_some((middle_ms, middle_ms));
        }
        let found = self.between(&stretches, timed_out, is_exact, [&actions, &pings]);
        if found.is_empty() && actions.answers() > 0 && length_ms > 0.0 {
            let median_ms = actions.at_rank(actions.answers().div_ceil(2));
            self.usual = Some((median_ms, actions.answers() as f64 / length_ms));
        }
        found
    }

    /// The stalls that end where one of these stretches of answers begins.
    fn between(
        &mut self,
        stretches: &[(f64, f64)],
        timed_out: Option<(f64, f64)>,
        is_exact: bool,
        [actions, pings]: [&Distribution; 2],
    ) -> Vec<Interval> {
        let (usual_ms, rate) = self.usual.unwrap_or((actions.at_rank(1), 0.0));
        let waited_ms = actions.slowest_answer_ms() - usual_ms;
        let mut gaps = Vec::new();
        for &(first_ms, last_ms) in stretches {
            self.note_timeout(timed_out, first_ms);
            let since_ms = Some(self.silence.since_ms.unwrap_or(0.0).max(last_ms));
            let next = Silence {
                since_ms,
                ..Silence::default()
            };
            let silence = std::mem::replace(&mut self.silence, next);
            gaps.push((
                first_ms - silence.since_ms.unwrap_or(0.0),
                first_ms,
                silence,
            ));
        }
        self.note_timeout(timed_out, f64::INFINITY);

        let longest_ms = gaps.iter().map(|gap| gap.0).fold(0.0, f64::max);
        let stall = |(gap_ms, end_ms, silence): (f64, f64, Silence)| {
            let held_ms = if is_exact {
                waited_ms.min(gap_ms)
            } else {
                waited_ms
            };
            let held = actions.answers_over(usual_ms + held_ms / 4.0) as f64;
            let is_everyone = if is_exact {
                // A wait far longer than the gap went on while others were answered.
                let is_explained = gap_ms == longest_ms && waited_ms < gap_ms * 1.5;
                (held >= FEWEST_HELD || held_ms >= SURE_MS) && is_explained
                    || rate * gap_ms >= SURE_ANSWERS
            } else {
                held > (rate * held_ms / 3.0).max(1.0)
            };
            let length_ms = match silence.timed_out_ms {
                Some(_) => (gap_ms - silence.unasked_ms).max(held_ms),
                None if is_everyone => held_ms,
                None => return None,
            };
            // Without exact times, the end may lie past the run's, but the start is near the last answer.
            let before_ms = if is_exact {
                length_ms
            } else {
                length_ms.min(gap_ms + SURE_MS / 2.0)
            };
            let start_ms = end_ms - before_ms;
            let ping_ms = pings.slowest_answer_ms() - pings.at_rank(1);
            self.stall_interval(
                start_ms,
                length_ms,
                true,
                silence.are_pings_lost || ping_ms > held_ms / 2.0,
            )
        };
        gaps.into_iter().filter_map(stall).collect()
    }

    /// Only a probe that was asked in the silence, and timed out in it, shows that it is a stall.
    fn note_timeout(&mut self, timed_out: Option<(f64, f64)>, until_ms: f64) {
        let since_ms = self.silence.since_ms;
        let within = timed_out.filter(|&(asked, deadline)| {
            since_ms.is_some_and(|it| it <= asked) && deadline <= until_ms
        });
        self.silence.timed_out_ms = within.map(|it| it.1).or(self.silence.timed_out_ms);
    }

    /// A stall counts for the first stage at full load that it touches, or else for its first.
    fn stall_interval(
        &self,
        start_ms: f64,
        length_ms: f64,
        has_ended: bool,
        ping_stalled: bool,
    ) -> Option<Interval> {
        let time = |millis: f64| Duration::from_millis(millis.round() as u64);
        let stall = Stall {
            start: time(start_ms),
            length: time(length_ms),
            has_ended,
            ping_stalled: self.has_pings.then_some(ping_stalled),
        };
        let first = self
            .stages
            .partition_point(|(start, _)| *start <= stall.start);
        let later = &self.stages[first.saturating_sub(1)..];
        let mut touched = later.iter().take_while(|(start, _)| *start < stall.end());
        let (_, stage) = touched
            .find(|(_, name)| self.judged_stages.contains(name))
            .or(later.first())?;
        (length_ms >= SHORTEST_MS).then(|| Interval {
            start: self.pending.start,
            stage: stage.clone(),
            stalls: vec![stall],
            ..Interval::default()
        })
    }
}
