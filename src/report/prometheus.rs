//! A running run's figures in Prometheus's text format. `docs/watching.md` lists them.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use crate::model::{Direction, Interval, Key, Statistic};
use crate::store::Contents;

const BUCKETS_MS: [f64; 18] = [
    0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 40.0, 50.0, 60.0, 75.0, 100.0, 150.0, 250.0, 500.0, 1e3, 2.5e3,
    5e3, 1e4,
];

/// The text so far, and the family that is being written.
#[derive(Default)]
struct Page(String, &'static str);

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        let _ = write!(
            self.0,
            "# HELP tickswarm_{name} {help}\n# TYPE tickswarm_{name} {kind}\n"
        );
        self.1 = name;
        self
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.part("", labels, value);
    }

    fn part(&mut self, ending: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| {
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        };
        let labels = Vec::from_iter(
            labels
                .iter()
                .map(|(name, text)| format!("{name}=\"{}\"", escaped(text))),
        );
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", labels.join(","))
        };
        let _ = writeln!(self.0, "tickswarm_{}{ending}{labels} {value}", self.1);
    }
}

pub fn exposition(run: &Contents, latest: &Interval) -> String {
    let (manifest, whole, mut page) = (&run.manifest, &run.whole, Page::default());
    let info = [
        ("profile", &*manifest.profile_name),
        ("label", &manifest.label),
        ("stage", &latest.stage),
    ];
    page.family("run_info", "gauge", "The run, and its current stage.")
        .sample(&info, 1);
    page.family(
        "elapsed_seconds",
        "gauge",
        "How much of the run these figures cover.",
    )
    .sample(&[], latest.end().as_secs_f64());
    page.family("bots_wanted", "gauge", "The bots that the plan asks for.")
        .sample(&[], latest.bots_wanted);
    page.family("bots_online", "gauge", "The bots that are in the game.")
        .sample(&[], latest.bots_online);

    // Each outcome is there once, so that a sum over groups is right.
    let names = manifest.names();
    let is_own = |key: &&Key| key.group().is_some() == (manifest.groups.len() > 1);
    let only_group = manifest.groups.first().map_or("", String::as_str);
    let timed = names.metrics.iter().filter(is_own).map(|key| {
        let labels = [
            ("metric", key.name()),
            ("group", key.group().unwrap_or(only_group)),
        ];
        (labels, whole.distribution(key))
    });
    let timed = Vec::from_iter(timed.filter(|(_, outcomes)| outcomes.asked() > 0));
    page.family(
        "latency_seconds",
        "histogram",
        "All that is timed. What was lost is above every finite bucket, and not in the sum.",
    );
    for (labels, outcomes) in &timed {
        let bounds = BUCKETS_MS.map(|ms| {
            (
                (ms / 1e3).to_string(),
                outcomes.answers() - outcomes.answers_over(ms),
            )
        });
        for (bound, count) in bounds.iter().chain([&("+Inf".into(), outcomes.asked())]) {
            page.part("_bucket", &[labels[0], labels[1], ("le", bound)], count);
        }
        let mean_ms = outcomes.millis(Statistic::Mean).filter(|it| it.is_finite());
        page.part(
            "_sum",
            labels,
            mean_ms.unwrap_or(0.0) / 1e3 * outcomes.answers() as f64,
        );
        page.part("_count", labels, outcomes.asked());
    }
    page.family(
        "lost_total",
        "counter",
        "Probes and steps that got no answer.",
    );
    timed
        .iter()
        .for_each(|(labels, outcomes)| page.sample(labels, outcomes.lost));
    page.family(
        "counted_total",
        "counter",
        "The counters of throughput.csv.",
    );
    for key in names.counters.iter().filter(is_own) {
        page.sample(
            &[
                ("counter", key.name()),
                ("group", key.group().unwrap_or(only_group)),
            ],
            whole.counter(key),
        );
    }

    page.family(
        "traffic_bytes_total",
        "counter",
        "Bytes by kind of packet or message.",
    );
    for direction in Direction::ALL {
        for (kind, volume) in whole.traffic.kinds(direction) {
            page.sample(
                &[("direction", direction.name()), ("kind", kind)],
                volume.bytes,
            );
        }
    }

    let stalled_s = whole
        .stalls
        .iter()
        .fold(0.0, |sum, it| sum + it.length.as_secs_f64());
    page.family(
        "stalls_total",
        "counter",
        "The times that the game loop answered nobody.",
    )
    .sample(&[], whole.stalls.len());
    page.family(
        "stalled_seconds_total",
        "counter",
        "The lengths of the stalls.",
    )
    .sample(&[], stalled_s);
    let mut errors = BTreeMap::<_, u64>::new();
    for row in &run.errors {
        *errors
            .entry([("phase", &*row.phase), ("kind", &row.kind)])
            .or_default() += row.count;
    }
    page.family("errors_total", "counter", "The failures of errors.csv.");
    errors
        .iter()
        .for_each(|(labels, count)| page.sample(labels, count));
    page.family(
        "reading",
        "gauge",
        "The latest of the server's and the generator's figures, in the unit that its name gives.",
    );
    latest
        .gauges
        .iter()
        .for_each(|(key, value)| page.sample(&[("figure", key)], value));
    page.0
}
