//! Picks the next load: it doubles until one does not hold, and then halves the gap.

pub struct Search {
    first: u64,
    most: u64,
    /// The widest gap to end with, as a share of the load that held.
    precision: f64,
    /// The greatest load that held, or 0.
    held: u64,
    /// The least that did not.
    failed: Option<u64>,
}

impl Search {
    pub fn new(first: u64, most: Option<u64>, precision: f64) -> Self {
        Self {
            first,
            most: most.unwrap_or(u64::MAX),
            precision,
            held: 0,
            failed: None,
        }
    }

    /// `None` once there is an answer.
    pub fn next_load(&self) -> Option<u64> {
        let Some(failed) = self.failed else {
            let higher = self.held.saturating_mul(2).max(self.first);
            return (self.held < self.most).then_some(higher.min(self.most));
        };
        let widest = (self.held as f64 * self.precision).max(1.0);
        ((failed - self.held) as f64 > widest).then_some(self.held.midpoint(failed))
    }

    pub fn record(&mut self, bots: u64, has_held: bool) {
        if has_held {
            self.held = bots
        } else {
            self.failed = Some(bots)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loads(mut search: Search, limit: u64) -> Vec<u64> {
        let step = || {
            let bots = search.next_load()?;
            search.record(bots, bots <= limit);
            Some(bots)
        };
        std::iter::from_fn(step).collect()
    }

    #[test]
    fn doubles_then_narrows_and_keeps_under_the_ceiling() {
        let search = |first, most| Search::new(first, most, 0.05);
        assert_eq!(
            loads(search(50, None), 170),
            [50, 100, 200, 150, 175, 162, 168]
        );
        assert_eq!(loads(search(50, Some(120)), 170), [50, 100, 120]);
        assert_eq!(loads(search(50, Some(20)), 170), [20]);
        assert_eq!(loads(search(10, None), 0), [10, 5, 2, 1]);
    }

    #[test]
    fn brackets_any_limit_from_any_start_in_few_steps() {
        for limit in (1..300).chain([4_999, 123_456]) {
            for (first, precision) in [(1, 0.05), (50, 0.0), (500, 0.05), (20_000, 0.2)] {
                let tried = loads(Search::new(first, None, precision), limit);
                let held = *tried.iter().filter(|&&it| it <= limit).max().unwrap();
                let failed = *tried.iter().filter(|&&it| it > limit).min().unwrap();
                assert!((failed - held) as f64 <= (held as f64 * precision).max(1.0));
                assert!(tried.len() <= 30, "{tried:?}");
            }
        }
    }
}
