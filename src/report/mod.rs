//! Everything that is made from result folders: judgements, summaries, comparisons and pages.

mod compare;
mod document;
mod health;
mod junit;
mod outline;
mod run;
mod slices;
mod summary;
mod text;
mod thresholds;

pub use compare::{Comparison, Format, MinChange, Settings};
pub use run::{RunReport, report};
pub use thresholds::Watch;
