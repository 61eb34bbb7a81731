//! The `[server]` table: where a run reads the server's own figures.

mod query;
mod series;
mod source;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use query::Query;
pub use series::Series;
pub use source::{CPU, MEMORY, PageSource, ProcessSource, RconSource, Source, TICK};

use super::thresholds::{Figure, Operator, Statistic, Threshold, Thresholds};
use super::{Node, Problem, Secret, Time, check_range};
use crate::model::Key;

/// The figure that is 100 for a scrape that gave every other figure, and else 0.
pub const SCRAPED: &str = "scraped_percent";
const LEAST_SCRAPED_PERCENT: f64 = 90.0;

/// The server's own figures, read during the run from its process, its console or its page for Prometheus.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ServerSettings {
    /// The server's process on this machine, as a number or a pid file. Gives `server.cpu_percent` and `server.memory_mib`.
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    pub pid: Option<String>,
    /// The server's RCON, as `HOST:PORT`. Gives `server.tick_ms`, from `tick query` or `mspt`.
    pub rcon: Option<String>,
    /// The password for RCON, or `env:NAME`.
    pub rcon_password: Option<Secret>,
    /// A console command to send in place of those two.
    pub rcon_command: Option<String>,
    /// A regular expression whose first group is the milliseconds in that command's answer.
    pub rcon_pattern: Option<String>,
    /// A page for Prometheus, as in `http://10.0.0.5:9940/metrics`, with `user:password@` if need be; or `env:NAME`.
    pub url: Option<Secret>,
    /// A bearer token for the page, or `env:NAME` to take it from the environment.
    pub token: Option<Secret>,
    /// A PEM file, or PEM text, with a private authority that signed the page's certificate.
    pub authority: Option<String>,
    /// The time between scrapes, and so the longest that one may take.
    pub every: Time,
    /// Each figure of the page by its name, as in `heap_mib = 'jvm_memory_bytes_used{area="heap"} / 1048576'`.
    pub figures: BTreeMap<String, String>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            pid: None,
            rcon: None,
            rcon_password: None,
            rcon_command: None,
            rcon_pattern: None,
            url: None,
            token: None,
            authority: None,
            every: Time::seconds(1),
            figures: BTreeMap::new(),
        }
    }
}

/// What to read from where, with everything checked that needs no look at the server.
#[derive(Clone)]
pub struct Sampling {
    pub sources: Vec<Source>,
    pub every: Duration,
    pub table: Node,
}

impl Sampling {
    /// `None` where the profile names no source.
    pub fn read(settings: &ServerSettings, table: Node) -> Result<Option<Self>, Problem> {
        let periods = Time::seconds(1)..=Time::seconds(3600);
        check_range(&table, "every", settings.every, periods)?;
        let sources = Source::read_all(settings, &table)?;
        let every = settings.every.0;
        Ok((!sources.is_empty()).then_some(Self {
            sources,
            every,
            table,
        }))
    }

    /// Without their `server.`.
    pub fn names(&self) -> Vec<String> {
        let own = self.sources.iter().flat_map(Source::names);
        own.chain([SCRAPED.to_owned()]).collect()
    }

    /// The key of a source from which both read the same figures.
    pub fn source_shared_with(&self, other: &Self) -> Option<&'static str> {
        let shared = |pair: (&Source, &Source)| match pair {
            (Source::Page(a), Source::Page(b))
                if a.request.url == b.request.url && a.queries == b.queries =>
            {
                Some("url")
            }
            (Source::Process(a), Source::Process(b)) if a == b => Some("pid"),
            (Source::Rcon(a), Source::Rcon(b)) if a.address == b.address => Some("rcon"),
            _ => None,
        };
        (self.sources.iter()).find_map(|own| other.sources.iter().find_map(|it| shared((own, it))))
    }

    pub fn hosts(&self) -> impl Iterator<Item = String> {
        self.sources.iter().filter_map(|source| match source {
            Source::Page(page) => Some(page.address.host.clone()),
            Source::Rcon(rcon) => Some(rcon.address.host.clone()),
            Source::Process(_) => None,
        })
    }

    /// An overloaded server stops answering scrapes, so its worst seconds are the ones that go
    /// missing. Unless the profile has its own rule on that, this adds one.
    pub fn require_scrapes(thresholds: &mut Thresholds) {
        let name = Key::of_server(SCRAPED);
        let is_own = |rule: &Threshold| rule.figure.key() == Some(&name) && rule.stage.is_none();
        if !thresholds.rules.iter().any(is_own) {
            thresholds.rules.push(Threshold {
                figure: Figure::Gauge(name, Statistic::Mean),
                stage: None,
                operator: Operator::AtLeast,
                limit: LEAST_SCRAPED_PERCENT,
            });
        }
    }
}
