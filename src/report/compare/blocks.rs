//! Cuts a stream of intervals into consecutive blocks, and keeps only chosen figures of each.

use crate::model::Interval;
use crate::profile::thresholds::Figure;
use crate::report::time_series::Values;
use crate::store::Totals;

pub struct Blocks<'a> {
    figures: &'a [Figure],
    open: Totals,
    sum: Totals,
    closed: Vec<Values>,
}

impl<'a> Blocks<'a> {
    pub fn new(figures: &'a [Figure]) -> Self {
        Self {
            figures,
            open: Totals::default(),
            sum: Totals::default(),
            closed: Vec::new(),
        }
    }

    /// An interval of a block that is already closed goes to the open one.
    pub fn add(&mut self, block: usize, interval: &Interval) {
        self.close_until(block);
        self.open.add(interval);
    }

    fn close_until(&mut self, block: usize) {
        while self.closed.len() < block {
            let totals = std::mem::take(&mut self.open);
            let values = self.figures.iter().map(|figure| totals.figure(figure));
            self.closed.push(values.collect());
            self.sum.absorb(&totals);
        }
    }

    /// All that was added, and the values of each of `count` blocks.
    pub fn finish(mut self, count: usize) -> (Totals, Vec<Values>) {
        self.close_until(count);
        (self.sum, self.closed)
    }
}
