//! What the targets in `fuzz/` call: between them, every parser that we wrote.
//!
//! An input is a few bytes that choose the setting, and then parts with a mark between them. A mark
//! survives insertions and splices, which a length in front of each part would not.

mod described;
mod frameworks;
mod kcp;
mod minecraft;
mod mms;
mod results;
mod scratch;
#[cfg(test)]
mod tests;
mod visit;
mod written;

use std::path::Path;

const MARK: &[u8] = b"\xfe~\xfd";

pub struct Target {
    /// Panics at a finding. True if the input got to the end of the way: a bot that is in the world,
    /// a profile that can run, a report.
    pub run: fn(&[u8]) -> bool,
    seeds: fn() -> Vec<Vec<u8>>,
}

pub use described::DESCRIBED;
pub use kcp::KCP;
pub use minecraft::MINECRAFT;
pub use mms::MMS;
pub use results::RESULTS;
pub use written::WRITTEN;

impl Target {
    /// Adds valid inputs to a corpus.
    pub fn write_seeds(&self, corpus: &Path) {
        std::fs::create_dir_all(corpus).unwrap();
        for (number, seed) in (self.seeds)().iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

fn parts(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let whole = Some(input).filter(|it| !it.is_empty())?;
        let mut end = 0;
        // The standard library's search is quicker than a loop that the fuzzer has instrumented.
        loop {
            let skipped = std::io::BufRead::skip_until(&mut input, MARK[0]).ok()?;
            end += skipped;
            if input.is_empty() {
                return Some(whole);
            }
            if let Some(rest) = input.strip_prefix(&MARK[1..]) {
                input = rest;
                return Some(&whole[..end - 1]);
            }
        }
    })
}

fn seed(setting: &[u8], parts: &[Vec<u8>]) -> Vec<u8> {
    [setting, &parts.join(MARK)].concat()
}

fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}
