//! Latencies as the occupied buckets of an HDR histogram, with lost probes ranked above them all.
//!
//! One second fills a small part of a histogram's range. Keeping only that part is what lets hours
//! of seconds be read and added quickly.

use std::time::Duration;

use super::Statistic;

/// Three significant digits give 1,024 buckets to each doubling.
const BUCKET_BITS: u32 = 10;
/// Past this, a bucket's values would not fit in 63 bits.
pub const MOST_BUCKETS: u32 = (64 - BUCKET_BITS) << BUCKET_BITS;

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
    pub fn new(buckets: Vec<(u32, u64)>, lost: u64) -> Self {
        Self {
            answers: buckets.iter().map(|&(_, count)| count).sum(),
            buckets,
            lost,
        }
    }

    #[cfg(test)]
    pub fn of_millis(millis: impl IntoIterator<Item = f64>) -> Self {
        let mut samples = Samples::default();
        for millis in millis {
            samples.record(Duration::from_secs_f64(millis / 1e3));
        }
        samples.into()
    }

    pub fn answers(&self) -> u64 {
        self.answers
    }

    /// Answers and lost probes together.
    pub fn asked(&self) -> u64 {
        self.answers + self.lost
    }

    /// Each bucket's upper end in milliseconds, and its count.
    pub fn buckets(&self) -> impl DoubleEndedIterator<Item = (f64, u64)> {
        (self.buckets.iter()).map(|&(bucket, count)| (millis(highest_micros(bucket)), count))
    }

    /// Each bucket's lowest value in microseconds, and its count.
    pub fn buckets_in_micros(&self) -> impl Iterator<Item = (u64, u64)> {
        (self.buckets.iter()).map(|&(bucket, count)| (lowest_micros(bucket), count))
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

    /// Unlike the maximum, this is finite where probes were lost; 0 without answers.
    pub fn slowest_answer_ms(&self) -> f64 {
        self.buckets()
            .next_back()
            .map_or(0.0, |(upper_ms, _)| upper_ms)
    }

    pub fn answers_over(&self, limit_ms: f64) -> u64 {
        self.buckets()
            .filter(|&(upper_ms, _)| upper_ms > limit_ms)
            .map(|(_, count)| count)
            .sum()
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
        sort_and_sum(&mut self.buckets);
        self.answers += other.answers;
        self.lost += other.lost;
    }
}

fn sort_and_sum(buckets: &mut Vec<(u32, u64)>) {
    buckets.sort_by_key(|&(bucket, _)| bucket);
    buckets.dedup_by(|later, kept| {
        kept.1 += if later.0 == kept.0 { later.1 } else { 0 };
        later.0 == kept.0
    });
}

/// The place, from 1, of a percentile among `count` sorted values.
pub fn rank(percent: f64, count: u64) -> u64 {
    // The product can land a hair above a whole number, which must not round up.
    ((percent * count as f64 / 100.0 - 1e-6).ceil() as u64).max(1)
}

/// Outcomes as a worker records them: two bytes each, and sorted later on another thread.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    buckets: Vec<u16>,
    pub lost: u64,
}

impl Samples {
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        let micros = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX);
        self.buckets
            .push(bucket_of(micros).min(MOST_BUCKETS - 1) as u16);
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty() && self.lost == 0
    }
}

impl From<Samples> for Distribution {
    fn from(Samples { mut buckets, lost }: Samples) -> Self {
        buckets.sort_unstable();
        let runs = buckets.chunk_by(u16::eq);
        Self::new(
            runs.map(|run| (run[0].into(), run.len() as u64)).collect(),
            lost,
        )
    }
}

/// Adds up many distributions, in memory that follows the data: a list while there are few samples,
/// as with many groups and stages, and then a count for every bucket, which is quicker to add to.
#[derive(Clone, Debug, Default)]
pub struct Accumulator {
    /// Unsorted, and empty once `counts` is in use.
    listed: Vec<(u32, u64)>,
    counts: Vec<u64>,
    lost: u64,
}

impl Accumulator {
    /// A third of the memory that `counts` takes for latencies up to a second.
    const MOST_LISTED: usize = 2048;

    pub fn add(&mut self, distribution: &Distribution) {
        self.lost += distribution.lost;
        if self.counts.is_empty()
            && self.listed.len() + distribution.buckets.len() <= Self::MOST_LISTED
        {
            return self.listed.extend(&distribution.buckets);
        }
        let listed = std::mem::take(&mut self.listed);
        let highest = listed.iter().chain(distribution.buckets.last()).max();
        let needed = highest.map_or(0, |&(bucket, _)| bucket as usize + 1);
        if self.counts.len() < needed {
            self.counts.reserve_exact(needed - self.counts.len());
            self.counts.resize(needed, 0);
        }
        for &(bucket, count) in listed.iter().chain(&distribution.buckets) {
            self.counts[bucket as usize] += count;
        }
    }

    pub fn distribution(&self) -> Distribution {
        let mut buckets = self.listed.clone();
        sort_and_sum(&mut buckets);
        let numbered = (0..).zip(self.counts.iter().copied());
        buckets.extend(numbered.filter(|&(_, count)| count > 0));
        Distribution::new(buckets, self.lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_the_same_in_both_forms_and_few_samples_take_little_memory() {
        let (mut accumulator, mut expected) = (Accumulator::default(), Distribution::default());
        for second in 0..40 {
            let part = Distribution::of_millis((0..100).map(|it| f64::from(it * 97 + second)));
            accumulator.add(&part);
            expected.add(&part);
            assert_eq!(accumulator.distribution(), expected);
            assert_eq!(accumulator.counts.is_empty(), second < 20);
        }
    }
}
