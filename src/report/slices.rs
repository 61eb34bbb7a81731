//! Cuts a stream of intervals into consecutive slices, and keeps only chosen figures of each.

use crate::model::Interval;
use crate::profile::thresholds::Figure;
use crate::store::Totals;

/// One for each figure; `None` where it has no samples.
pub type Values = Vec<Option<f64>>;

/// The higher of the two in the middle.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

pub struct Slices<'a> {
    figures: &'a [Figure],
    open: Totals,
    sum: Totals,
    closed: Vec<Values>,
}

impl<'a> Slices<'a> {
    pub fn new(figures: &'a [Figure]) -> Self {
        Self {
            figures,
            open: Totals::default(),
            sum: Totals::default(),
            closed: Vec::new(),
        }
    }

    /// An interval of a slice that is already closed goes to the open one.
    pub fn add(&mut self, slice: usize, interval: &Interval) {
        self.close_until(slice);
        self.open.add(interval);
    }

    fn close_until(&mut self, slice: usize) {
        while self.closed.len() < slice {
            let totals = std::mem::take(&mut self.open);
            let values = self.figures.iter().map(|figure| totals.figure(figure));
            self.closed.push(values.collect());
            self.sum.absorb(&totals);
        }
    }

    /// All that was added, and the values of each of `count` slices.
    pub fn finish(mut self, count: usize) -> (Totals, Vec<Values>) {
        self.close_until(count);
        (self.sum, self.closed)
    }
}
