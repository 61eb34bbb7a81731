//! The `[server]` table: figures that the server tells of itself on a page for Prometheus.

mod query;
mod series;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

pub use query::Query;
pub use series::Series;

use super::thresholds::{Figure, Operator, Statistic, Threshold, Thresholds};
use super::{Node, Problem, Secret, Time, check_name, check_range, read_authority};
use crate::model::{Address, Key, WebRequest};

/// The figure that is 100 for a scrape that gave every other figure, and else 0.
pub const SCRAPED: &str = "scraped_percent";
const LEAST_SCRAPED_PERCENT: f64 = 90.0;
const MOST_FIGURES: usize = 100;

/// The server's own figures, read during the run from its page for Prometheus.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ServerSettings {
    /// The page, as in `http://10.0.0.5:9940/metrics`, with `user:password@` if need be; or `env:NAME`.
    pub url: Option<Secret>,
    /// A bearer token for the page, or `env:NAME` to take it from the environment.
    pub token: Option<Secret>,
    /// A PEM file, or PEM text, with a private authority that signed the page's certificate.
    pub authority: Option<String>,
    /// The time between scrapes, and so the longest that one may take.
    pub every: Time,
    /// Each figure by its name, as in `heap_mib = 'jvm_memory_bytes_used{area="heap"} / 1048576'`.
    pub figures: BTreeMap<String, String>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            url: None,
            token: None,
            authority: None,
            every: Time::seconds(1),
            figures: BTreeMap::new(),
        }
    }
}

/// What to read from where, with everything checked that needs no look at the page.
#[derive(Clone)]
pub struct Sampling {
    pub request: WebRequest,
    pub address: Address,
    pub has_credentials: bool,
    pub every: Duration,
    /// By the figure's name, without its `server.`.
    pub queries: Vec<(String, Query)>,
    pub table: Node,
}

impl Sampling {
    /// `None` where the profile names no page and no figure.
    pub fn read(settings: &ServerSettings, table: Node) -> Result<Option<Self>, Problem> {
        let url = match (&settings.url, settings.figures.len()) {
            (None, 0) => return Ok(None),
            (Some(url), 1..=MOST_FIGURES) => url.reveal(),
            (None, _) => return Err(table.problem("has figures, but no `url` to read them from")),
            (Some(_), _) => {
                return Err(table.at("figures").problem(format!(
                    "needs from 1 to {MOST_FIGURES} figures, such as tps = \"mc_tps\""
                )));
            }
        };
        // The URL is not quoted, because it may hold a secret.
        let address = address_of(url).ok_or_else(|| {
            (table.at("url")).problem("is not a URL; write it as http://10.0.0.5:9940/metrics")
        })?;
        let periods = Time::seconds(1)..=Time::seconds(3600);
        check_range(&table, "every", settings.every, periods)?;
        let mut queries: Vec<(String, Query)> = Vec::new();
        for (name, node) in table.at("figures").entries() {
            let taken = queries.iter().map(|(name, _)| name.as_str());
            check_name(node, name, taken.chain([SCRAPED]))?;
            let query = node.read::<String>()?.parse();
            queries.push((name.clone(), query.map_err(|cause| node.problem(cause))?));
        }
        // A scrape has ended, one way or the other, before the next is due.
        let mut request = WebRequest::get(url, settings.every.0 - Duration::from_millis(50));
        let accepted = ("accept".to_owned(), "text/plain;version=0.0.4".to_owned());
        let token = (settings.token.iter()).map(|it| format!("Bearer {}", it.reveal().trim()));
        request.headers = token.map(|it| ("authorization".to_owned(), it)).collect();
        request.headers.push(accepted);
        request.private_authority = (settings.authority.as_ref())
            .map(|written| read_authority(&table.at("authority"), written))
            .transpose()?;
        Ok(Some(Self {
            request,
            address,
            has_credentials: settings.token.is_some() || url.contains('@'),
            every: settings.every.0,
            queries,
            table,
        }))
    }

    /// Without their `server.`.
    pub fn names(&self) -> Vec<String> {
        let own = self.queries.iter().map(|(name, _)| name.clone());
        own.chain([SCRAPED.to_owned()]).collect()
    }

    /// An overloaded server stops serving its page, so its worst seconds are the ones that go
    /// missing. Unless the profile has its own rule on that, this adds one.
    pub fn insist(thresholds: &mut Thresholds) {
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

fn address_of(url: &str) -> Option<Address> {
    let url = Url::parse(url.trim()).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let address = Address::new(host, url.port_or_known_default()?);
    matches!(url.scheme(), "http" | "https").then_some(address)
}
