//! The names of metrics and counters, turned into small numbers before the run starts.

macro_rules! built_in {
    ($type:ident, $names:ident: $($constant:ident = $name:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum $names { $($constant,)* }
        impl $type {
            $(pub const $constant: Self = Self($names::$constant as u16);)*
            const BUILT_IN: &[&str] = &[$($name,)*];

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// Something timed; each has its own histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Metric(u16);

built_in! { Metric, MetricOrder:
    AUTH = "auth",
    CONNECT = "connect",
    HANDSHAKE = "handshake",
    JOIN = "join",
    PING = "ping",
    ACTION = "action",
    RELAY = "relay",
    TICK = "tick",
    CHUNK_WAIT = "chunk_wait",
    LATENESS = "lateness",
}

/// Something counted. `docs/metrics.md` says what each built-in one means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter(u16);

built_in! { Counter, CounterOrder:
    JOINS = "joins",
    JOIN_FAILURES = "join_failures",
    DISCONNECTS = "disconnects",
    MOVES_SENT = "moves_sent",
    MOVES_MISSED = "moves_missed",
    PACKETS_SENT = "packets_sent",
    PACKETS_RECEIVED = "packets_received",
    BYTES_SENT = "bytes_sent",
    BYTES_RECEIVED = "bytes_received",
    SETBACKS = "setbacks",
    CHATS_SENT = "chats_sent",
    SENDS_DUE = "sends_due",
    SENDS_LATE = "sends_late",
    PROBES_UNDATED = "probes_undated",
    PROBES_WITHDRAWN = "probes_withdrawn",
    DATAGRAMS_DROPPED = "datagrams_dropped",
    DATAGRAMS_UNSENT = "datagrams_unsent",
    BOXED_IN = "boxed_in",
    PINGS_LATE = "pings_late",
    ACTIONS_LATE = "actions_late",
    PROBES_OVERRUN = "probes_overrun",
    STEPS_DONE = "steps_done",
    STEPS_FAILED = "steps_failed",
    ROUNDS_SKIPPED = "rounds_skipped",
}

/// Every metric and counter of one run: the built-in ones, then those of protocols and scripts.
#[derive(Clone, Debug)]
pub struct Catalog {
    metrics: Vec<String>,
    join_metrics: Vec<String>,
    counters: Vec<String>,
}

impl Default for Catalog {
    fn default() -> Self {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Self {
            metrics: owned(Metric::BUILT_IN),
            join_metrics: Vec::new(),
            counters: owned(Counter::BUILT_IN),
        }
    }
}

impl Catalog {
    /// Registers a metric, or finds the one of that name. Names hold letters, digits and `_`.
    pub fn metric(&mut self, name: &str) -> Metric {
        Metric(position(&mut self.metrics, name))
    }

    /// Like `metric`, for a step of joining. It is judged over the whole run, since most joins are in the ramp.
    pub fn join_metric(&mut self, name: &str) -> Metric {
        position(&mut self.join_metrics, name);
        self.metric(name)
    }

    /// Registers a counter, or finds the one of that name.
    pub fn counter(&mut self, name: &str) -> Counter {
        Counter(position(&mut self.counters, name))
    }

    pub fn metric_names(&self) -> &[String] {
        &self.metrics
    }

    pub fn join_metric_names(&self) -> &[String] {
        &self.join_metrics
    }

    pub fn counter_names(&self) -> &[String] {
        &self.counters
    }
}

fn position(names: &mut Vec<String>, name: &str) -> u16 {
    let index = names.iter().position(|known| known == name);
    let index = index.unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    });
    u16::try_from(index).expect("a profile is too small to name 65,536 metrics")
}
