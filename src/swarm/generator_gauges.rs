//! The generator's own health, read from `/proc`. Where there is none, the readings are left out.

use std::fs::read_to_string;
use std::time::{Duration, Instant};

use crate::model::Interval;

/// The kernel counts CPU time in hundredths of a second, so a shorter span says little.
const SHORTEST_SPAN: Duration = Duration::from_millis(500);

/// Something that is read beside the bots, such as this machine's load or the server's own figures.
pub trait GaugeSource {
    /// Adds the readings since the last call to an interval that has just ended. It never waits.
    fn annotate(&mut self, interval: &mut Interval);

    /// What is missing from the readings. Asked once, after the last interval.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

pub struct GeneratorGauges {
    taken: Instant,
    cpu_hundredths: Option<f64>,
    /// The machine's stolen time and all its time.
    steal: Option<(f64, f64)>,
}

fn numbers(text: &str) -> impl Iterator<Item = f64> {
    text.split_whitespace().map(|it| it.parse().unwrap_or(0.0))
}

fn cpu_hundredths() -> Option<f64> {
    let stat = read_to_string("/proc/self/stat").ok()?;
    Some(numbers(stat.rsplit_once(')')?.1).skip(11).take(2).sum())
}

fn steal() -> Option<(f64, f64)> {
    let stat = read_to_string("/proc/stat").ok()?;
    let times: Vec<f64> = numbers(stat.lines().next()?).skip(1).take(8).collect();
    Some((*times.get(7)?, times.iter().sum()))
}

fn memory_mebibytes() -> Option<f64> {
    let status = read_to_string("/proc/self/status").ok()?;
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(numbers(resident).next()? / 1024.0)
}

impl GeneratorGauges {
    pub fn now() -> Self {
        Self {
            taken: Instant::now(),
            cpu_hundredths: cpu_hundredths(),
            steal: steal(),
        }
    }
}

impl GaugeSource for GeneratorGauges {
    fn annotate(&mut self, interval: &mut Interval) {
        if self.taken.elapsed() < SHORTEST_SPAN {
            return;
        }
        let before = std::mem::replace(self, Self::now());
        let seconds = (self.taken - before.taken).as_secs_f64();
        let cpu = self.cpu_hundredths.zip(before.cpu_hundredths);
        let steal = self
            .steal
            .zip(before.steal)
            .filter(|(now, then)| now.1 > then.1);
        let readings = [
            (
                "generator_cpu_percent",
                cpu.map(|(now, then)| (now - then) / seconds),
            ),
            ("generator_memory_mib", memory_mebibytes()),
            (
                "steal_percent",
                steal.map(|(now, then)| 100.0 * (now.0 - then.0) / (now.1 - then.1)),
            ),
        ];
        for (name, reading) in readings {
            let rounded = reading.map(|value| (name.into(), (value * 10.0).round() / 10.0));
            interval.gauges.extend(rounded);
        }
    }
}
