//! The result folder: a manifest, two append-only logs that are the source of truth, and the CSV
//! tables that are derived from them.

mod csv_writer;

mod error;
mod folders;
mod histogram_log;
mod journal;
mod machine;
mod manifest;
mod messages;
mod reader;
mod replace;

mod stalls;
mod sum;
mod tables;
#[cfg(test)]
pub mod tests;
mod timeline;
mod totals;
mod writer;

pub use csv_writer::{decimal, json_number, spreadsheet_safe};

pub use error::Error;
pub use folders::{check_free, check_no_run, find_builds, find_runs, fresh_folder};
pub use manifest::{
    Judgement, Manifest, Merged, Outcome, Shard, Stage, Status, ThresholdOutcome, names_of,
    times_metric,
};
pub use reader::Reader;
pub use replace::{replace_file, replace_files};

pub use stalls::StallFinder;
pub use sum::{remove_unfinished_sum, write_sum};
pub use tables::{Contents, ContentsBuilder, ErrorRow, rebuild_tables};
pub use totals::{Stages, Totals};
pub use writer::Writer;

const MANIFEST: &str = "run.json";
const JOURNAL: &str = "journal.jsonl";
const HISTOGRAMS: &str = "histograms.hlog";
