//! Adds up the workers' slices of each second, and gives their figures names.

use std::collections::{BTreeMap, VecDeque};

use super::RunConfig;
use super::recorder::Slice;
use crate::model::{Distribution, ErrorCount, Interval, Key};

pub struct Collector {
    /// For each worker: its slices that wait for the other workers', and whether more will come.
    queues: Vec<(VecDeque<Slice>, bool)>,
}

impl Collector {
    pub fn new(workers: usize) -> Self {
        Self {
            queues: (0..workers).map(|_| (VecDeque::new(), true)).collect(),
        }
    }

    /// `None` says that the worker has ended. Gives the intervals that are now complete.
    pub fn add(
        &mut self,
        config: &RunConfig,
        worker: usize,
        slice: Option<Slice>,
    ) -> Vec<Interval> {
        self.queues[worker].1 = slice.is_some();
        self.queues[worker].0.extend(slice);
        let mut intervals = Vec::new();
        while !self
            .queues
            .iter()
            .any(|(queue, is_live)| *is_live && queue.is_empty())
        {
            let slices: Vec<_> = self
                .queues
                .iter_mut()
                .filter_map(|it| it.0.pop_front())
                .collect();
            if slices.is_empty() {
                break;
            }
            intervals.extend(combine(config, slices));
        }
        intervals
    }
}

/// The interval itself, and one of no length for each earlier stage that got late outcomes.
fn combine(config: &RunConfig, slices: Vec<Slice>) -> Vec<Interval> {
    // Workers notice a halt at slightly different times.
    let latest = slices
        .iter()
        .max_by_key(|slice| (slice.start, slice.length));
    let &Slice {
        start,
        length,
        stage: latest_stage,
        ..
    } = latest.expect("there is a slice");
    let blank = |stage: usize| Interval {
        start: start.since_start(),
        stage: (config.plan.stages().nth(stage)).map_or_else(String::new, |it| it.1.name.clone()),
        ..Interval::default()
    };
    let names = |group: usize, name: &str| {
        let own =
            (config.groups.len() > 1).then(|| Key::of_group(&config.groups[group].name, name));
        std::iter::once(Key::from(name)).chain(own)
    };
    let mut main = Interval {
        length,
        ..blank(latest_stage)
    };
    let (mut carried, mut errors) = (BTreeMap::new(), BTreeMap::new());
    for slice in slices {
        main.actions.add(&slice.actions);
        main.traffic.add(&slice.traffic);
        main.bots_wanted += slice.wanted.bots;
        main.bots_online += slice.online.bots;
        main.time_wanted += slice.wanted.time;
        main.time_online += slice.online.time;
        for (group, counts) in slice.counters.iter().enumerate() {
            let counters = config.catalog.counter_names().iter().zip(counts);
            for (name, &count) in counters.filter(|(_, count)| **count > 0) {
                for name in names(group, name) {
                    main.count(&name, count);
                }
            }
        }
        for ((stage, group, metric), samples) in slice.latencies {
            let latencies = Distribution::from(samples);
            let interval = if stage == latest_stage {
                &mut main
            } else {
                carried.entry(stage).or_insert_with(|| blank(stage))
            };
            for name in names(group, &config.catalog.metric_names()[metric]) {
                interval.latencies.entry(name).or_default().add(&latencies);
            }
        }
        for (key, (hint, count)) in slice.errors {
            errors.entry(key).or_insert((hint, 0)).1 += count;
        }
    }
    let errors = errors
        .into_iter()
        .map(|((phase, kind, message), (hint, count))| ErrorCount {
            phase: phase.to_owned(),
            kind: kind.to_owned(),
            message,
            hint,
            count,
        });
    main.errors = errors.collect();
    let is_blank = main.length.is_zero()
        && main.counters.is_empty()
        && main.latencies.is_empty()
        && main.actions.is_empty();
    let main = (!is_blank || !main.errors.is_empty()).then_some(main);
    main.into_iter().chain(carried.into_values()).collect()
}
