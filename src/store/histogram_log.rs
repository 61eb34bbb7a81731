//! The lines of `histograms.hlog`, in HdrHistogram's interval log format.
//!
//! The library encodes. Decoding is done here, straight into occupied buckets, because the library
//! builds a whole histogram and a new inflater for each line.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Decompress, FlushDecompress, Status};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};
use jiff::Timestamp;

use crate::model::{Distribution, Interval, MOST_BUCKETS};

/// A cookie and a length stand before the compressed part.
const ENVELOPE_BYTES: usize = 8;
const HEADER_BYTES: usize = 40;
const MOST_VARINT_BYTES: usize = 9;
/// Far above any real count, and low enough that no sum of them overflows.
const MOST_IN_A_BUCKET: u64 = 1 << 32;

pub fn header(started: Timestamp) -> String {
    let seconds = started.as_millisecond() as f64 / 1e3;
    format!(
        "#[Histogram log format version 1.3]\n\
         #[Values are microseconds and Interval_Max is milliseconds]\n\
         #[StartTime: {seconds:.3} (seconds since epoch)]\n\
         #[BaseTime: {seconds:.3} (seconds since epoch)]\n\
         \"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n"
    )
}

pub fn is_header(line: &[u8]) -> bool {
    matches!(line.first(), Some(b'#' | b'"'))
}

fn tag(metric: &str) -> String {
    format!("Tag={},", metric.replace([',', ' ', '\r', '\n'], "_"))
}

pub fn encode(interval: &Interval, metric: &str, answers: &Distribution) -> io::Result<String> {
    let mut histogram = Histogram::<u64>::new(3).map_err(io::Error::other)?;
    for (micros, count) in answers.buckets_in_micros() {
        histogram
            .record_n(micros, count)
            .map_err(io::Error::other)?;
    }
    let mut bytes = Vec::new();
    let serialized = V2DeflateSerializer::new().serialize(&histogram, &mut bytes);
    serialized.map_err(io::Error::other)?;
    Ok(format!(
        "{}{:.3},{:.3},{:.3},{}\n",
        tag(metric),
        interval.start.as_secs_f64(),
        interval.length.as_secs_f64(),
        histogram.max() as f64 / 1e3,
        STANDARD.encode(bytes)
    ))
}

pub struct Decoder {
    inflater: Decompress,
    compressed: Vec<u8>,
    plain: Vec<u8>,
}

impl Decoder {
    pub fn new() -> Self {
        Self {
            inflater: Decompress::new(true),
            compressed: Vec::new(),
            plain: vec![0; HEADER_BYTES + MOST_BUCKETS as usize * MOST_VARINT_BYTES],
        }
    }

    /// The occupied buckets of a line; `None` if it is damaged or is not this metric's.
    pub fn decode(&mut self, line: &[u8], metric: &str) -> Option<Vec<(u32, u64)>> {
        let fields = line.strip_prefix(tag(metric).as_bytes())?;
        let encoded = fields.splitn(4, |&byte| byte == b',').nth(3)?;
        self.compressed.clear();
        STANDARD.decode_vec(encoded, &mut self.compressed).ok()?;
        self.inflater.reset(true);
        let compressed = self.compressed.get(ENVELOPE_BYTES..)?;
        let status =
            (self.inflater).decompress(compressed, &mut self.plain, FlushDecompress::Finish);
        if status.ok()? != Status::StreamEnd {
            return None;
        }
        let plain = &self.plain[..self.inflater.total_out() as usize];
        let (header, counts) = plain.split_at_checked(HEADER_BYTES)?;
        let (digits, lowest) = (&header[12..16], &header[16..24]);
        (digits == 3_u32.to_be_bytes() && lowest == 1_u64.to_be_bytes()).then_some(())?;
        occupied_buckets(counts)
    }
}

/// Reads zigzag varints: a count, or if negative the length of a run of empty buckets.
fn occupied_buckets(counts: &[u8]) -> Option<Vec<(u32, u64)>> {
    let mut buckets = vec![(0, 0); counts.len()];
    let (mut filled, mut bucket) = (0, 0_u64);
    let mut bytes = counts.iter();
    while let Some(&first) = bytes.next() {
        let (mut zigzag, mut last, mut shift) = (u64::from(first & 0x7f), first, 7);
        while last >= 0x80 {
            last = *bytes.next()?;
            zigzag |= u64::from(last & 0x7f) << shift;
            shift += 7;
            if zigzag >= MOST_IN_A_BUCKET << 1 || shift > 42 {
                return None;
            }
        }
        // Counts and gaps alternate at random, so arithmetic here is much quicker than a branch.
        let (is_gap, size) = (zigzag & 1, zigzag >> 1);
        buckets[filled] = (bucket as u32, size);
        filled += usize::from((is_gap == 0) & (size > 0));
        bucket += 1 + is_gap * size;
    }
    buckets.truncate(filled);
    (bucket <= u64::from(MOST_BUCKETS)).then_some(buckets)
}
