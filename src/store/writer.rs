//! Claims a folder for a run, and appends each interval to it as it comes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::folders::taken;
use super::journal::JournalLine;
use super::messages::Messages;
use super::{Error, HISTOGRAMS, JOURNAL, Manifest, Status, check_free, histogram_log};
use crate::model::Interval;

/// Prometheus serves NaN and infinities, which JSON cannot hold, and sums of readings must not
/// overflow into them.
const LARGEST_GAUGE: f64 = 1e100;

pub struct Writer {
    folder: PathBuf,
    /// Changes reach the disk with `save` and `finish`.
    pub manifest: Manifest,
    /// Locked for as long as the run lives, which tells a live run from a killed one.
    journal: File,
    histograms: File,
    lines: u64,
    messages: Messages,
    /// Whether `run.json` lacks something that must outlive a killed run.
    is_stale: bool,
    /// After a failed write a log may end in half a line, and nothing may follow that.
    failure: Option<String>,
}

impl Writer {
    /// Makes the folder if need be. Of several processes that want it, one gets it.
    pub fn create(folder: &Path, manifest: Manifest) -> Result<Self, Error> {
        check_free(folder)?;
        let unwritable = |error| Error::unwritable(folder, error);
        fs::create_dir_all(folder).map_err(unwritable)?;
        let journal =
            File::create_new(folder.join(JOURNAL)).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => taken(folder),
                _ => unwritable(error),
            })?;
        // Some network file systems have no locks; a live run there only looks killed to `report`.
        let _ = journal.try_lock();
        let begin = || {
            let mut histograms = File::create(folder.join(HISTOGRAMS)).map_err(unwritable)?;
            let header = histogram_log::header(manifest.started);
            (histograms.write_all(header.as_bytes())).map_err(unwritable)?;
            manifest.save(folder).map(|()| histograms)
        };
        // Empty logs would make the folder count as taken when the user tries again.
        let histograms = begin().inspect_err(|_| {
            for file in [JOURNAL, HISTOGRAMS] {
                let _ = fs::remove_file(folder.join(file));
            }
        })?;
        Ok(Self {
            folder: folder.to_owned(),
            manifest,
            journal,
            histograms,
            lines: 0,
            messages: Messages::default(),
            is_stale: false,
            failure: None,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Notes the threshold that ends the run, unless one has already.
    pub fn stop_by(&mut self, threshold: String) {
        self.is_stale |= self.manifest.stopped_by.is_none();
        self.manifest.stopped_by.get_or_insert(threshold);
    }

    /// Once this returns, the interval outlives the process.
    pub fn append(&mut self, interval: &Interval) -> Result<(), Error> {
        let mut interval = interval.clone();
        interval
            .gauges
            .retain(|_, value| value.abs() < LARGEST_GAUGE);
        interval.errors = self.messages.fold(interval.errors);
        for gauge in interval.gauges.keys() {
            if !self.manifest.gauges.contains(gauge) {
                self.manifest.gauges.push(gauge.clone());
                self.is_stale = true;
            }
        }
        // Saving takes a new file. Where the bots hold the last one, the open logs can still go on.
        self.is_stale = self.is_stale && self.save().is_err();
        if self.failure.is_none() {
            self.failure = self.write(&interval).err().map(|e| e.to_string());
        }
        match &self.failure {
            Some(cause) => Err(Error::unwritable(&self.folder, cause)),
            None => Ok(()),
        }
    }

    /// The journal's line goes last, so that it never names a histogram that is not there.
    fn write(&mut self, interval: &Interval) -> io::Result<()> {
        let line = JournalLine::from(interval);
        let lines = (line.histograms.iter())
            .map(|metric| histogram_log::encode(interval, metric, &interval.latencies[metric]));
        let lines: String = lines.collect::<io::Result<_>>()?;
        self.histograms.write_all(lines.as_bytes())?;
        let line = serde_json::to_string(&line)? + "\n";
        self.journal.write_all(line.as_bytes())?;
        self.lines += 1;
        Ok(())
    }

    pub fn save(&self) -> Result<(), Error> {
        self.manifest.save(&self.folder)
    }

    pub fn finish(mut self, status: Status) -> Result<(), Error> {
        let synced = (self.histograms.sync_data()).and_then(|()| self.journal.sync_data());
        self.manifest.status = match self.failure {
            Some(_) => Status::Interrupted,
            None => status,
        };
        self.manifest.journal_lines = Some(self.lines);
        self.save()?;
        synced.map_err(|error| Error::unwritable(&self.folder, error))
    }
}
