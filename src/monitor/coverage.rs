//! Counts how often each of a source's figures had a value, so that gaps are never passed over.

use std::collections::BTreeMap;

use super::Sample;
use crate::model::{Failure, printable};

#[derive(Default)]
pub struct Coverage {
    /// For each figure, the scrapes that gave it a value.
    values: BTreeMap<String, u64>,
    scrapes: u64,
    failed_scrapes: u64,
    first_failure: Option<Failure>,
}

impl Coverage {
    pub fn new(figures: Vec<String>) -> Self {
        Self {
            values: figures.into_iter().map(|name| (name, 0)).collect(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, sample: &Sample) {
        self.scrapes += 1;
        for (name, _) in &sample.values {
            *self.values.entry(name.clone()).or_default() += 1;
        }
        if let Some(failure) = sample.failures.first() {
            self.failed_scrapes += 1;
            self.first_failure.get_or_insert_with(|| failure.clone());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let (failed, all) = (self.failed_scrapes, self.scrapes);
        let failures = self.first_failure.iter().map(|Failure { message, hint, .. }| {
            format!(
                "the server's own figures have gaps: {failed} of {all} scrapes failed, the first \
                 with: {message}. {hint}"
            )
        });
        // Gaps that the failures account for need no second warning.
        let is_scarce = |count: u64| all == 0 || 2 * count < all && count + failed < all;
        let scarce = self.values.iter().filter(|(_, count)| is_scarce(**count));
        let scarce =
            Vec::from_iter(scarce.map(|(name, count)| format!("server.{name} in {count}")));
        let scarce = (!scarce.is_empty()).then(|| {
            format!(
                "some of the server's figures had no value for most of the run, so their \
                 statistics say little of it. Of {all} scrapes, there was a value of {}. The page \
                 held NaN, no new observation or no newer time stamp, or server.every is too long",
                scarce.join(", ")
            )
        });
        failures.chain(scarce).map(|it| printable(&it)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warnings(with_value: u64, without: u64, failed: u64) -> Vec<String> {
        let mut coverage = Coverage::new(vec!["queue".into()]);
        let mut add = |count, outcome: Result<_, _>| {
            (0..count).for_each(|_| coverage.add(&outcome.clone().into()));
        };
        add(with_value, Ok(vec![("queue".to_owned(), 1.0)]));
        add(without, Ok(Vec::new()));
        add(failed, Err(Failure::new("web_timeout", "too slow")));
        coverage.warnings()
    }

    #[test]
    fn a_figure_that_mostly_has_no_value_gets_a_warning_whatever_else_failed() {
        assert_eq!(warnings(10, 10, 0), [""; 0]);
        assert!(
            warnings(3, 17, 0)[0].contains("Of 20 scrapes, there was a value of server.queue in 3")
        );
        assert!(warnings(0, 0, 0)[0].contains("server.queue in 0"));
        assert_eq!([warnings(3, 16, 1).len(), warnings(3, 0, 17).len()], [2, 1]);
    }
}
