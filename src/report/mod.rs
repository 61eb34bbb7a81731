//! Everything that is made from result folders: judgements, summaries, comparisons and pages.

mod health;
mod run;
mod summary;
mod text;
mod thresholds;

pub use run::{RunReport, report};
pub use thresholds::Watch;
