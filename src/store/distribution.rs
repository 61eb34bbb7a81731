//! Latencies as the occupied buckets of an HDR histogram, with lost probes ranked above them all.
//!
//! One second fills a small part of a histogram's range. Keeping only that part is what lets hours
//! of seconds be read and added quickly.

use crate::model::Latencies;
use crate::profile::thresholds::Statistic;

/// Three significant digits give 1,024 buckets to each doubling.
const BUCKET_BITS: u32 = 10;
/// Past this, a bucket's values would not fit in 63 bits.
pub(super) const MOST_BUCKETS: u32 = (64 - BUCKET_BITS) << BUCKET_BITS;

fn doublings(bucket: u32) -> u32 {
    (bucket >> BUCKET_BITS).saturating_sub(1)
}

fn lowest_micros(bucket: u32) -> u64 {
    u64::from(bucket - (doublings(bucket) << BUCKET_BITS)) << doublings(bucket)
}

fn highest_micros(bucket: u32) -> u64 {
    lowest_micros(bucket) + ((1 << doublings(bucket)) - 1)
}

fn bucket_of(micros: u64) -> u32 {
    let doublings = (micros | 1).ilog2().saturating_sub(BUCKET_BITS);
    (doublings << BUCKET_BITS) + (micros >> doublings) as u32
}

fn millis(micros: u64) -> f64 {
    micros as f64 / 1e3
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Distribution {
    /// Each bucket's number and count, in rising order.
    buckets: Vec<(u32, u64)>,
    answers: u64,
    pub lost: u64,
}

impl Distribution {
    pub(super) fn new(buckets: Vec<(u32, u64)>, lost: u64) -> Self {
        Self {
            answers: buckets.iter().map(|&(_, count)| count).sum(),
            buckets,
            lost,
        }
    }

    /// Quicker than going through a histogram, for simulations.
    #[cfg(test)]
    pub fn of_millis(samples: impl Iterator<Item = f64>) -> Self {
        let buckets = samples.map(|millis| (bucket_of((millis * 1e3) as u64), 1));
        let mut sorted = Self::default();
        sorted.add(&Self::new(buckets.collect(), 0));
        sorted
    }

    pub fn answers(&self) -> u64 {
        self.answers
    }

    /// Answers and lost probes together.
    pub fn asked(&self) -> u64 {
        self.answers + self.lost
    }

    /// Each bucket's upper end in milliseconds, and its count.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        (self.buckets.iter()).map(|&(bucket, count)| (millis(highest_micros(bucket)), count))
    }

    /// Milliseconds; infinite among the lost probes. The mean is that of the answers.
    pub fn millis(&self, statistic: Statistic) -> Option<f64> {
        if self.answers == 0 {
            return (self.lost > 0).then_some(f64::INFINITY);
        }
        Some(match statistic {
            Statistic::Min => millis(lowest_micros(self.buckets[0].0)),
            Statistic::Max => self.at_rank(self.asked()),
            Statistic::Percentile(percent) => self.at_rank(rank(percent, self.asked())),
            Statistic::Mean => {
                let middle = |b| (millis(lowest_micros(b)) + millis(highest_micros(b))) / 2.0;
                let sums = self.buckets.iter().map(|&(b, n)| middle(b) * n as f64);
                sums.sum::<f64>() / self.answers as f64
            }
        })
    }

    /// The milliseconds of the `rank`th quickest probe, from 1.
    pub fn at_rank(&self, rank: u64) -> f64 {
        // From the slow end, since most questions are about the tail.
        let mut below = self.answers;
        let found = self.buckets.iter().rev().find(|(_, count)| {
            below -= count;
            below < rank
        });
        match found {
            Some(&(bucket, _)) if rank <= self.answers => millis(highest_micros(bucket)),
            _ => f64::INFINITY,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.buckets.extend(&other.buckets);
        self.buckets.sort_by_key(|&(bucket, _)| bucket);
        self.buckets.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0 };
            later.0 == kept.0
        });
        self.answers += other.answers;
        self.lost += other.lost;
    }
}

/// The place, from 1, of a percentile among `count` sorted values.
pub(super) fn rank(percent: f64, count: u64) -> u64 {
    // The product can land a hair above a whole number, which must not round up.
    ((percent * count as f64 / 100.0 - 1e-6).ceil() as u64).max(1)
}

impl From<&Latencies> for Distribution {
    fn from(latencies: &Latencies) -> Self {
        let recorded = latencies.answers.iter_recorded();
        let buckets = recorded.map(|at| (bucket_of(at.value_iterated_to()), at.count_at_value()));
        Self::new(buckets.collect(), latencies.lost)
    }
}

/// Adds up many distributions.
#[derive(Clone, Debug, Default)]
pub struct Accumulator {
    counts: Vec<u64>,
    lost: u64,
}

impl Accumulator {
    fn reach(&mut self, buckets: usize) {
        if self.counts.len() < buckets {
            self.counts.reserve_exact(buckets - self.counts.len());
            self.counts.resize(buckets, 0);
        }
    }

    pub fn add(&mut self, distribution: &Distribution) {
        self.reach((distribution.buckets.last()).map_or(0, |&(bucket, _)| bucket as usize + 1));
        for &(bucket, count) in &distribution.buckets {
            self.counts[bucket as usize] += count;
        }
        self.lost += distribution.lost;
    }

    pub fn absorb(&mut self, other: &Self) {
        self.reach(other.counts.len());
        for (ours, theirs) in self.counts.iter_mut().zip(&other.counts) {
            *ours += theirs;
        }
        self.lost += other.lost;
    }

    pub fn distribution(&self) -> Distribution {
        let numbered = (0..).zip(self.counts.iter().copied());
        Distribution::new(numbered.filter(|&(_, n)| n > 0).collect(), self.lost)
    }
}
