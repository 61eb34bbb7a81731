//! Everything that is made from result folders: judgements, summaries, comparisons and pages.

mod about;
mod capacity;
mod compare;
mod document;
mod findings;
mod headline;
mod health;
mod junit;
mod live;
mod merge;
mod outline;
mod page;
mod prometheus;
mod run;
mod summary;
#[cfg(test)]
mod tests;
pub mod text;
mod thresholds;
mod time_series;
mod traffic;
mod trend;
mod verdict;

pub use capacity::{Capacity, Step, StepOutcome};
pub use compare::{Comparison, Format, MinChange, Settings, write_unfinished};
pub use headline::is_server_figure;
pub use live::LiveReport;
pub use merge::merge;
pub use run::{RunReport, report};
pub use thresholds::Watch;
pub use trend::Trend;
