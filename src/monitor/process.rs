//! The CPU and memory of a process on this machine, with those of the processes that it started.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::{Obstacle, Sample, Scraper};
use crate::model::Failure;
use crate::profile::read_text;
use crate::profile::server::{CPU, MEMORY, ProcessSource};

/// Children are looked for this often, since that means reading every process of the machine.
const SEARCH_EVERY: Duration = Duration::from_secs(10);

/// What each process has used so far, by its id and start time.
type CpuMillis = HashMap<(Pid, u64), u64>;

pub struct ProcessScraper {
    source: ProcessSource,
    /// Made at the first look.
    system: Option<System>,
    /// The named process first. A start script does no work itself, so its descendants count too.
    family: Vec<Pid>,
    searched_at: Instant,
    last: Option<(Instant, CpuMillis)>,
}

impl ProcessScraper {
    pub fn new(source: ProcessSource) -> Self {
        Self {
            source,
            system: None,
            family: Vec::new(),
            searched_at: Instant::now(),
            last: None,
        }
    }

    /// A pid file is read each time, since a server that restarts writes it anew.
    fn pid(&self) -> Result<Pid, Failure> {
        let path = match &self.source {
            ProcessSource::Id(id) => return Ok(Pid::from_u32(*id)),
            ProcessSource::File(path) => path,
        };
        let unusable = |message| {
            Failure::new("no_process", message)
                .with_hint("Give a process's number, or a file whose first line is one.")
        };
        let text = read_text(path, 1).map_err(|problem| unusable(problem.to_string()))?;
        let id = text
            .split_whitespace()
            .next()
            .and_then(|it| it.parse().ok());
        id.map(Pid::from_u32)
            .ok_or_else(|| unusable(format!("{} does not start with a number", path.display())))
    }

    fn find_family(&mut self, system: &mut System, root: Pid) {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, nothing);
        let own = Pid::from_u32(std::process::id());
        (self.family, self.searched_at) = (vec![root], Instant::now());
        let mut next = 0;
        while let Some(&parent) = self.family.get(next) {
            let children = system
                .processes()
                .iter()
                .filter(|(_, it)| it.parent() == Some(parent));
            self.family.extend(
                children
                    .map(|it| *it.0)
                    .filter(|&it| it != own && it != root),
            );
            next += 1;
        }
    }

    fn read(&mut self) -> Result<Vec<(String, f64)>, Failure> {
        let system = self.system.take().map_or_else(System::new, Ok);
        let mut system = system.map_err(|error| {
            Failure::new(
                "no_process",
                format!("processes cannot be read here: {error}"),
            )
        })?;
        let values = self.read_from(&mut system);
        self.system = Some(system);
        values
    }

    fn read_from(&mut self, system: &mut System) -> Result<Vec<(String, f64)>, Failure> {
        let root = self.pid()?;
        if self.family.first() != Some(&root) || self.searched_at.elapsed() >= SEARCH_EVERY {
            self.find_family(system, root);
        }
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_cpu()
            .with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&self.family), true, wanted);
        let now = Instant::now();
        let living = self.family.iter().filter_map(|&pid| system.process(pid));
        let living = Vec::from_iter(living.filter(|it| it.status() != ProcessStatus::Zombie));
        if living.first().is_none_or(|first| first.pid() != root) {
            return Err(Failure::new("no_process", format!("there is no process {root}")).with_hint(
                "The server has ended, or runs on another machine; server.rcon and server.url reach one there.",
            ));
        }
        let bytes: u64 = living.iter().map(|it| it.memory()).sum();
        let mut values = vec![(MEMORY.to_owned(), (bytes as f64 / 104_857.6).round() / 10.0)];
        let used = living
            .iter()
            .map(|it| ((it.pid(), it.start_time()), it.accumulated_cpu_time()));
        let used: CpuMillis = used.collect();
        if let Some((then, before)) = self.last.take() {
            let growth = used
                .iter()
                .filter_map(|(key, ms)| ms.checked_sub(*before.get(key)?));
            let percent = growth
                .reduce(|a, b| a + b)
                .map(|ms| ms as f64 / 10.0 / (now - then).as_secs_f64());
            values.extend(percent.map(|it| (CPU.to_owned(), (it * 10.0).round() / 10.0)));
        }
        self.last = Some((now, used));
        Ok(values)
    }
}

impl Scraper for ProcessScraper {
    fn preview(&mut self, _: Duration) -> Result<Vec<(String, String)>, Obstacle> {
        let values = self
            .read()
            .map_err(|failure| Obstacle::Unanswered("pid", failure))?;
        let processes = self
            .family
            .iter()
            .filter_map(|&pid| self.system.as_ref()?.process(pid));
        let names = Vec::from_iter(
            processes
                .take(5)
                .map(|it| format!("{} ({})", it.name().display(), it.pid())),
        );
        Ok(vec![
            (
                CPU.to_owned(),
                format!("of {}; 100 is one core", names.join(", ")),
            ),
            (MEMORY.to_owned(), format!("resident, now {}", values[0].1)),
        ])
    }

    fn scrape(&mut self, _: Duration) -> Sample {
        self.read().into()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_start_script_counts_with_its_child_until_it_ends() {
        // The inner shell works between two lines of input, and the outer one only waits.
        let work = "echo; read a; i=0; while [ $((i += 1)) -lt 60000 ]; do :; done; echo; read a";
        let mut script = Command::new("sh");
        script.args(["-c", "sh -c \"$0\"; true", work]);
        let mut script = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("\u{feff}{}\r\n", script.id())).unwrap();
        let mut scraper = ProcessScraper::new(ProcessSource::File(file.path().into()));
        lines.next();
        assert!(matches!(&scraper.read().unwrap()[..], [(name, 0.1..)] if name == MEMORY));
        writeln!(script.stdin.as_ref().unwrap()).unwrap();
        lines.next();
        assert!(matches!(&scraper.read().unwrap()[1], (name, 0.1..) if name == CPU));
        script.wait().unwrap();
        assert_eq!(scraper.read().unwrap_err().kind, "no_process");
    }
}
