//! Stored runs, and pages for Prometheus. The setting says which.

use std::io::{Read, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

use super::scratch::Scratch;
use super::{Target, parts, repository, seed};
use crate::monitor::prometheus::page::Page;
use crate::monitor::prometheus::sampler::Sampler;
use crate::profile::server::Query;
use crate::report::{Comparison, Format, Settings, Trend, merge, report};

pub const RESULTS: Target = Target { run, seeds };

const PAGES: u8 = 0;
const REPORT: u8 = 1;
const COMPARE: u8 = 2;
const TREND: u8 = 3;
const MERGE: u8 = 4;
/// What stands before a histogram's compressed part.
const ENVELOPE: [u8; 8] = [0; 8];

/// The parts are a query, and then one page after another.
fn scrape(input: &[u8]) -> bool {
    let mut texts = parts(input).map(String::from_utf8_lossy);
    let Some(Ok(query)) = texts.next().map(|it| it.parse::<Query>()) else {
        return false;
    };
    let mut sampler = Sampler::new(&[("figure".to_owned(), query.clone())]);
    let mut has_figure = false;
    for (second, page) in (0..).zip(texts) {
        Page(&page).nearest(&query.series);
        let values = sampler.sample(&page, Duration::from_secs(second)).values;
        assert!(values.iter().all(|(_, value)| value.is_finite()));
        has_figure |= !values.is_empty();
    }
    has_figure
}

/// A line of the interval log. What follows a zero byte is compressed and encoded for the fuzzer.
fn histogram_line(part: &[u8]) -> Vec<u8> {
    let mut halves = part.splitn(2, |&byte| byte == 0);
    let mut line = halves.next().unwrap_or_default().to_vec();
    if let Some(histogram) = halves.next() {
        let mut encoder = ZlibEncoder::new(ENVELOPE.to_vec(), Compression::none());
        encoder.write_all(histogram).unwrap();
        line.extend(BASE64_STANDARD.encode(encoder.finish().unwrap()).bytes());
    }
    line.push(b'\n');
    line
}

/// The parts are `run.json`, the journal, and each line of the interval log.
fn read_run(command: u8, input: &[u8]) -> Option<()> {
    let (folder, mut parts) = (Scratch::new(), parts(input));
    folder.write("run.json", parts.next()?);
    folder.write("journal.jsonl", parts.next()?);
    let lines = Vec::from_iter(parts.flat_map(histogram_line));
    folder.write("histograms.hlog", lines);
    let runs = [folder.0.clone()];
    let formats = [Format::Table, Format::Markdown, Format::Csv, Format::Json];
    let settings = Settings {
        draws_charts: true,
        ..Settings::default()
    };
    match command {
        REPORT => report(&folder.0).ok().map(drop),
        COMPARE => {
            let comparison = Comparison::read(&runs, &runs, settings).ok()?;
            let _ = formats.map(|format| comparison.formatted(format));
            comparison.write(&folder.0.join("out")).ok()
        }
        TREND => {
            let trend = Trend::read(&[runs.to_vec(), runs.to_vec()], &settings).ok()?;
            let _ = formats.map(|format| trend.formatted(format));
            trend.write(&folder.0.join("out")).ok()
        }
        _ => merge(&runs, &folder.0.join("out"), true).ok(),
    }
}

fn run(input: &[u8]) -> bool {
    match input {
        [command @ REPORT..=MERGE, rest @ ..] => read_run(*command, rest).is_some(),
        [_, rest @ ..] => scrape(rest),
        [] => false,
    }
}

/// The first seconds of a run that the tests keep.
fn stored_run() -> Vec<Vec<u8>> {
    let text = |name| std::fs::read_to_string(repository(&format!("tests/stored/format-1/{name}")));
    let mut manifest: serde_json::Value = text("run.json").unwrap().parse().unwrap();
    manifest["journal_lines"] = 3.into();
    manifest["shard"]["count"] = 2.into();
    let journal = text("journal.jsonl").unwrap();
    let journal = String::from_iter(journal.split_inclusive('\n').take(3));
    let log = text("histograms.hlog").unwrap();
    let inflated = |line: &str| {
        let (start, encoded) = line.split_at(line.rfind(',').unwrap() + 1);
        let (mut part, bytes) = (format!("{start}\0").into(), BASE64_STANDARD.decode(encoded));
        let read = ZlibDecoder::new(&bytes.unwrap()[ENVELOPE.len()..]).read_to_end(&mut part);
        read.map(|_| part).unwrap()
    };
    let lines = log.lines().filter(|it| it.starts_with("Tag=")).take(17);
    let files = [manifest.to_string().into(), journal.into()];
    files.into_iter().chain(lines.map(inflated)).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let page = |value: u32| {
        Vec::from(format!(
            "# TYPE tick summary\ntick{{quantile=\"0.5\"}} NaN\ntick_sum {value}\ntick_count {value}\n\
             # TYPE cpu counter\ncpu{{a=\"b\\\"\",c=\"d\",}} {value}e1 {value}\nheap +1.5\n"
        ))
    };
    let pages = ["tick * 1000", "cpu{c=\"d\",a!=\"e\"} / 2", "heap or 0"]
        .map(|query| seed(&[PAGES], &[query.into(), page(1), page(2)]));
    let runs = [REPORT, COMPARE, TREND, MERGE].map(|command| seed(&[command], &stored_run()));
    pages.into_iter().chain(runs).collect()
}
