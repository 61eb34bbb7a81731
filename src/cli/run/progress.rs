//! The live display. It has a thread of its own, so that a blocked terminal cannot hold up results.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::terminal;
use crate::control::Sink;
use crate::model::{Interval, Key};
use crate::profile::thresholds::{Statistic, Unit};
use crate::report::is_server_figure;
use crate::report::text::{amount, number};
use crate::store::Error;
use crate::swarm::Halt;

/// A log gets a line each second, or in a long run about this many in all.
const MOST_PLAIN_LINES: u64 = 120;
const MOST_SERVER_FIGURES: usize = 4;

pub struct Progress {
    /// Only `drop` takes them.
    parts: Option<(SyncSender<Interval>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start(planned: Duration) -> Self {
        let (post, inbox) = sync_channel(16);
        let thread = std::thread::spawn(move || display(planned, &inbox));
        Self {
            parts: Some((post, thread)),
        }
    }
}

impl Sink for Progress {
    fn accept(&mut self, interval: &Interval, _: &Halt) -> Result<(), Error> {
        if let Some((post, _)) = &self.parts {
            // A display that cannot keep up skips seconds.
            let _ = post.try_send(interval.clone());
        }
        Ok(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((post, thread)) = self.parts.take() {
            drop(post);
            // Time to clear the bar; a thread that is stuck on a full pipe is left behind.
            for _ in (0..100).take_while(|_| !thread.is_finished()) {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }
}

fn display(planned: Duration, inbox: &Receiver<Interval>) {
    let seconds = planned.as_secs_f64().ceil() as u64;
    let bar = stderr().is_terminal().then(|| {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} s\n{wide_msg}");
        ProgressBar::new(seconds).with_style(style.expect("the template is valid"))
    });
    let (mut errors, every) = (0, seconds.div_ceil(MOST_PLAIN_LINES).clamp(1, 60));
    let mut gauges = BTreeMap::new();
    for interval in inbox {
        // A reading stands until the next scrape, which takes it away if it fails.
        if interval.gauges.keys().any(Key::is_of_server) {
            gauges.clone_from(&interval.gauges);
        }
        errors += interval.errors.iter().map(|error| error.count).sum::<u64>();
        let second = interval.end().as_secs_f64().ceil() as u64;
        let line = describe(&interval, errors) + &describe_server(&gauges);
        match &bar {
            _ if interval.length.is_zero() => {}
            Some(bar) => {
                let is_over = interval.end() >= planned;
                bar.set_prefix(if is_over {
                    "waiting for the last answers".into()
                } else {
                    interval.stage
                });
                bar.set_message(line);
                bar.set_position(second);
            }
            None if second.is_multiple_of(every) => {
                terminal::note(format_args!("{second:>4}s {}: {line}", interval.stage))
            }
            None => {}
        }
    }
    bar.inspect(|bar| bar.finish_and_clear());
}

fn describe_server(gauges: &BTreeMap<Key, f64>) -> String {
    let figures = gauges.iter().filter(|(key, _)| is_server_figure(key));
    let told = figures.map(|(key, &value)| format!("{} {}", key.name(), number(value)));
    let told = Vec::from_iter(told.take(MOST_SERVER_FIGURES));
    if told.is_empty() {
        String::new()
    } else {
        format!("; server {}", told.join(", "))
    }
}

fn describe(interval: &Interval, errors: u64) -> String {
    let moves = interval.counter("moves_sent");
    let action = |percent| {
        let action = interval.latencies.get("action");
        amount(
            action.and_then(|it| it.millis(Statistic::Percentile(percent))),
            Unit::Milliseconds,
        )
    };
    format!(
        "{}/{} online, {} moves/s, action p50 {} p99 {}, {errors} errors",
        interval.bots_online,
        interval.bots_wanted,
        number((moves as f64 / interval.length.as_secs_f64().max(1e-3)).round()),
        action(50.0),
        action(99.0),
    )
}
