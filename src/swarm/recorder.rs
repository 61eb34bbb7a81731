//! A worker's own histograms and counters, cut at each second and at each stage boundary.

use std::collections::BTreeMap;
use std::time::Duration;

use super::RunConfig;
use crate::model::{ActionTimes, Counter, ErrorCount, Failure, Metric, Moment, Samples, Traffic};

/// Different messages that a worker keeps in one second; the rest are counted together.
const MOST_ERRORS: usize = 64;

/// A number of bots, and its sum over time.
#[derive(Clone, Copy, Default)]
pub struct Presence {
    pub bots: u64,
    pub time: Duration,
    since: Moment,
}

impl Presence {
    fn advance(&mut self, to: Moment) {
        self.time += (to - self.since) * self.bots as u32;
        self.since = self.since.max(to);
    }

    fn cut(&mut self, at: Moment) -> Self {
        self.advance(at);
        let time = std::mem::take(&mut self.time);
        Self { time, ..*self }
    }
}

/// What one worker measured between two cuts.
#[derive(Default)]
pub struct Slice {
    pub start: Moment,
    /// Zero once the plan is over, and only late answers still come.
    pub length: Duration,
    pub stage: usize,
    pub wanted: Presence,
    pub online: Presence,
    /// By group, then by counter.
    pub counters: Vec<Vec<u64>>,
    /// By the stage in which the question was asked, the group and the metric's index.
    pub latencies: BTreeMap<(usize, usize, usize), Samples>,
    pub actions: ActionTimes,
    /// The worker adds it, from its outbox.
    pub traffic: Traffic,
    /// The hint and the count, by phase, kind and message.
    pub errors: BTreeMap<(&'static str, &'static str, String), (String, u64)>,
}

pub struct Recorder<'a> {
    config: &'a RunConfig,
    slice: Slice,
    /// By group. Every tick adds to it, so it joins the slice only at the cut.
    lateness: Vec<Samples>,
    next_cut: Moment,
    is_over: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(config: &'a RunConfig) -> Self {
        let mut recorder = Self {
            config,
            slice: Slice::default(),
            lateness: vec![Samples::default(); config.groups.len()],
            next_cut: Moment::START,
            is_over: false,
        };
        recorder.cut(Moment::START);
        recorder
    }

    pub fn next_cut(&self) -> Moment {
        self.next_cut
    }

    /// Makes the cut at `at` the last that has a length.
    pub fn end(&mut self, at: Moment) -> Slice {
        self.cut_and(at, true)
    }

    pub fn cut(&mut self, at: Moment) -> Slice {
        self.cut_and(at, self.is_over)
    }

    fn cut_and(&mut self, at: Moment, is_over: bool) -> Slice {
        let RunConfig {
            plan,
            catalog,
            groups,
            ..
        } = self.config;
        let start = if is_over { self.slice.start } else { at };
        let fresh = Slice {
            start,
            stage: plan.stage_at(start),
            counters: vec![vec![0; catalog.counter_names().len()]; groups.len()],
            ..Slice::default()
        };
        let mut slice = std::mem::replace(&mut self.slice, fresh);
        for (group, lateness) in self.lateness.iter_mut().enumerate() {
            if !lateness.is_empty() {
                let key = (slice.stage, group, Metric::LATENESS.index());
                slice.latencies.insert(key, std::mem::take(lateness));
            }
        }
        if !self.is_over {
            slice.length = at - slice.start;
            let (wanted, online) = (slice.wanted.cut(at), slice.online.cut(at));
            self.slice.wanted = std::mem::replace(&mut slice.wanted, wanted);
            self.slice.online = std::mem::replace(&mut slice.online, online);
        } else {
            (slice.wanted, slice.online) = Default::default();
        }
        self.is_over = is_over;
        self.next_cut = Moment::from_millis((at.as_millis() / 1000 + 1) * 1000);
        if !is_over {
            self.next_cut = self.next_cut.min(plan.stage_end(self.slice.stage));
        }
        slice
    }

    pub fn want(&mut self, now: Moment, change: i64) {
        Self::change(&mut self.slice.wanted, now.min(self.next_cut), change);
    }

    pub fn admit(&mut self, now: Moment, change: i64) {
        Self::change(&mut self.slice.online, now.min(self.next_cut), change);
    }

    fn change(presence: &mut Presence, at: Moment, change: i64) {
        presence.advance(at);
        presence.bots = presence.bots.saturating_add_signed(change);
    }

    #[inline]
    pub fn count(&mut self, group: usize, counter: Counter, amount: u64) {
        let total = &mut self.slice.counters[group][counter.index()];
        *total = total.saturating_add(amount);
    }

    #[inline]
    pub fn lateness(&mut self, group: usize) -> &mut Samples {
        &mut self.lateness[group]
    }

    /// Where an outcome goes whose question was asked at `asked`.
    pub fn latencies(&mut self, group: usize, metric: Metric, asked: Moment) -> &mut Samples {
        let stage = if asked >= self.slice.start {
            self.slice.stage
        } else {
            self.config.plan.stage_at(asked)
        };
        (self.slice.latencies.entry((stage, group, metric.index()))).or_default()
    }

    pub fn actions(&mut self) -> &mut ActionTimes {
        &mut self.slice.actions
    }

    pub fn error(&mut self, phase: &'static str, failure: &Failure) {
        let errors = &mut self.slice.errors;
        let mut key = (phase, failure.kind, failure.message.clone());
        // A flood of one kind must not cost a rare one its only message.
        let is_of_known_kind = || {
            let mut from_kind = errors.range((phase, failure.kind, String::new())..);
            (from_kind.next()).is_some_and(|(known, _)| (known.0, known.1) == (phase, failure.kind))
        };
        if errors.len() >= MOST_ERRORS && !errors.contains_key(&key) && is_of_known_kind() {
            key.2 = ErrorCount::OTHER_MESSAGES.to_owned();
        }
        errors
            .entry(key)
            .or_insert_with(|| (failure.hint.to_string(), 0))
            .1 += 1;
    }
}
