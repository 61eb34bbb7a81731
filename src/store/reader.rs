//! Streams a run's intervals back, in constant memory.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::histogram_log::{Decoder, is_header};
use super::journal::JournalLine;
use super::{Error, HISTOGRAMS, JOURNAL, Manifest, StallFinder, Status};
use crate::model::{Distribution, Interval, Key};

const MOST_LINE_BYTES: u64 = 64 << 20;
const INTERVALS_PER_BATCH: usize = 32;

struct Lines {
    path: PathBuf,
    file: BufReader<File>,
    line: Vec<u8>,
    place: Place,
}

/// The bytes and the whole lines that have been read.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: u64,
    number: u64,
}

/// Where reading stopped: all that must be kept of a run while others are read.
#[derive(Clone, Copy)]
pub struct Bookmark {
    journal: Place,
    histograms: Place,
    journal_lines: Option<u64>,
}

impl Lines {
    fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).map_err(|error| {
            Error::unreadable(&path, format!("{error}; copy the run's whole folder"))
        })?;
        Ok(Self {
            path,
            file: BufReader::with_capacity(1 << 16, file),
            line: Vec::new(),
            place: Place::default(),
        })
    }

    fn open_at(path: PathBuf, place: Place) -> Result<Self, Error> {
        let mut lines = Self::open(path)?;
        let sought = lines.file.seek(SeekFrom::Start(place.offset));
        sought.map_err(|error| Error::unreadable(&lines.path, error))?;
        Ok(Self { place, ..lines })
    }

    /// False at the end, and at a last line that a killed run left unfinished.
    fn advance(&mut self) -> Result<bool, Error> {
        self.line.clear();
        let mut bounded = self.file.by_ref().take(MOST_LINE_BYTES);
        let read = bounded.read_until(b'\n', &mut self.line);
        let length = read.map_err(|error| Error::unreadable(&self.path, error))?;
        if length as u64 == MOST_LINE_BYTES {
            return Err(self.damaged());
        }
        let is_whole = self.line.ends_with(b"\n");
        self.place.offset += length as u64;
        self.place.number += u64::from(is_whole);
        self.line.truncate(self.line.trim_ascii_end().len());
        Ok(is_whole)
    }

    fn damaged(&self) -> Error {
        let cause = format!("line {} is damaged; copy the run again", self.place.number);
        Error::unreadable(&self.path, cause)
    }
}

pub struct Reader {
    /// The status of a run that was killed reads as `Interrupted`.
    pub manifest: Manifest,
    journal: Lines,
    histograms: Lines,
    decoder: Decoder,
    is_wanted: Box<dyn Fn(&Key) -> bool + Send>,
}

impl Reader {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let mut manifest = Manifest::load(folder)?;
        let journal = Lines::open(folder.join(JOURNAL))?;
        if manifest.status == Status::Running {
            let lock = journal.file.get_ref().try_lock_shared();
            if !matches!(lock, Err(TryLockError::WouldBlock)) {
                // It may have finished since the first look.
                manifest = Manifest::load(folder)?;
                if manifest.status == Status::Running {
                    manifest.status = Status::Interrupted;
                }
            }
        }
        Ok(Self {
            manifest,
            journal,
            histograms: Lines::open(folder.join(HISTOGRAMS))?,
            decoder: Decoder::new(),
            is_wanted: Box::new(|_| true),
        })
    }

    /// Saves the work of decoding the answers of the other metrics.
    pub fn only(self, is_wanted: impl Fn(&Key) -> bool + Send + 'static) -> Self {
        Self {
            is_wanted: Box::new(is_wanted),
            ..self
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            journal: self.journal.place,
            histograms: self.histograms.place,
            journal_lines: self.manifest.journal_lines,
        }
    }

    /// Goes on reading the run in `folder`, which may be another than `manifest` tells of.
    pub fn resume(&mut self, folder: &Path, bookmark: Bookmark) -> Result<(), Error> {
        self.journal = Lines::open_at(folder.join(JOURNAL), bookmark.journal)?;
        self.histograms = Lines::open_at(folder.join(HISTOGRAMS), bookmark.histograms)?;
        self.manifest.journal_lines = bookmark.journal_lines;
        Ok(())
    }

    /// The next interval, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<Interval>, Error> {
        if !self.journal.advance()? {
            let expected = self.manifest.journal_lines.unwrap_or(0);
            return self.end(&self.journal, self.journal.place.number < expected);
        }
        let line = serde_json::from_slice(&self.journal.line);
        let JournalLine::<Interval> {
            mut interval,
            histograms,
            lost,
        } = line.map_err(|_| self.journal.damaged())?;
        for metric in &histograms {
            loop {
                if !self.histograms.advance()? {
                    return self.end(&self.histograms, self.manifest.journal_lines.is_some());
                }
                if !is_header(&self.histograms.line) {
                    break;
                }
            }
            if (self.is_wanted)(metric) {
                let buckets = self.decoder.decode(&self.histograms.line, metric);
                let buckets = buckets.ok_or_else(|| self.histograms.damaged())?;
                (interval.latencies).insert(metric.clone(), Distribution::new(buckets, 0));
            }
        }
        for (metric, lost) in lost {
            interval.latencies.entry(metric).or_default().lost = lost;
        }
        Ok(Some(interval))
    }

    /// Hands on every interval and every stall, while another thread decodes the next intervals:
    /// about half of the work.
    pub fn drain(
        &mut self,
        mut take: impl FnMut(Interval) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut stalls = StallFinder::new(&self.manifest);
        let (sender, batches) = std::sync::mpsc::sync_channel(1);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                loop {
                    let intervals = std::iter::from_fn(|| self.read().transpose());
                    let batch: Result<Vec<_>, _> = intervals.take(INTERVALS_PER_BATCH).collect();
                    let is_full = batch
                        .as_ref()
                        .is_ok_and(|it| it.len() == INTERVALS_PER_BATCH);
                    if sender.send(batch).is_err() || !is_full {
                        break;
                    }
                }
            });
            for batch in batches {
                for interval in batch? {
                    stalls
                        .feed(&interval)
                        .into_iter()
                        .chain([interval])
                        .try_for_each(&mut take)?;
                }
            }
            stalls.finish().into_iter().try_for_each(take)
        })
    }

    /// Like `drain`, for a function that only looks.
    pub fn replay(&mut self, observe: &mut dyn FnMut(&Interval)) -> Result<(), Error> {
        self.drain(|interval| {
            observe(&interval);
            Ok(())
        })
    }

    fn end(&self, lines: &Lines, is_early: bool) -> Result<Option<Interval>, Error> {
        let cause = "is shorter than the run left it; copy the run again";
        if is_early {
            Err(Error::unreadable(&lines.path, cause))
        } else {
            Ok(None)
        }
    }
}
