//! The sources of a server's own figures, as the `[server]` table names them.

use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;
use url::Url;

use super::{Query, SCRAPED, ServerSettings};
use crate::model::{Address, WebRequest};
use crate::profile::{Node, Problem, check_name, read_authority};

pub const CPU: &str = "cpu_percent";
pub const MEMORY: &str = "memory_mib";
pub const TICK: &str = "tick_ms";
const MOST_FIGURES: usize = 100;
const RCON_PORT: u16 = 25575;
/// Vanilla reads a packet into 1,460 bytes, of which 14 are not text.
const MOST_RCON_BYTES: usize = 1446;

#[derive(Clone)]
pub enum Source {
    Page(Box<PageSource>),
    Process(ProcessSource),
    Rcon(RconSource),
}

#[derive(Clone)]
pub struct PageSource {
    /// Each scrape sets its time-out.
    pub request: WebRequest,
    pub address: Address,
    pub has_credentials: bool,
    /// By the figure's name, without its `server.`.
    pub queries: Vec<(String, Query)>,
    /// Where the profile has them.
    pub figures: Node,
}

#[derive(Clone, PartialEq)]
pub enum ProcessSource {
    Id(u32),
    File(PathBuf),
}

#[derive(Clone)]
pub struct RconSource {
    pub address: Address,
    pub password: String,
    /// The user's own, and the pattern of its answer.
    pub command: Option<(String, Regex)>,
}

impl Source {
    pub(super) fn read_all(settings: &ServerSettings, table: &Node) -> Result<Vec<Self>, Problem> {
        let mut sources = Vec::from_iter(read_rcon(settings, table)?.map(Self::Rcon));
        if let Some(written) = &settings.pid {
            sources.push(Self::Process(read_process(
                written.trim(),
                &table.at("pid"),
            )?));
        }
        let taken = Vec::from_iter(sources.iter().flat_map(Self::names));
        sources.extend(read_page(settings, table, &taken)?.map(|it| Self::Page(it.into())));
        Ok(sources)
    }

    /// Of its figures, without their `server.`.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Page(page) => page.queries.iter().map(|it| it.0.clone()).collect(),
            Self::Process(_) => vec![CPU.into(), MEMORY.into()],
            Self::Rcon(_) => vec![TICK.into()],
        }
    }
}

fn read_process(written: &str, node: &Node) -> Result<ProcessSource, Problem> {
    // As `$(pgrep java)` gives, where it finds none or several.
    let is_numbers = written
        .chars()
        .all(|c| c.is_ascii_digit() || c.is_whitespace());
    match written.parse() {
        Ok(id @ 1..) => Ok(ProcessSource::Id(id)),
        _ if is_numbers => Err(node.problem(format_args!(
            "must be the number of one process, or the path of a pid file, not {written:?}"
        ))),
        _ => Ok(ProcessSource::File(node.path(written))),
    }
}

fn read_rcon(settings: &ServerSettings, table: &Node) -> Result<Option<RconSource>, Problem> {
    let own = (&settings.rcon_command, &settings.rcon_pattern);
    // A profile may hold the password and the command, and leave the address to `--set`.
    let Some(written) = &settings.rcon else {
        return Ok(None);
    };
    let address = Address::parse(written, RCON_PORT).map_err(|it| table.at("rcon").problem(it))?;
    let sendable = |key: &str, text: &str| {
        let rule = format!("must be from 1 to {MOST_RCON_BYTES} bytes long");
        let fits = (1..=MOST_RCON_BYTES).contains(&text.len());
        fits.then(|| text.to_owned())
            .ok_or_else(|| table.at(key).problem(rule))
    };
    let Some(password) = &settings.rcon_password else {
        return Err(table
            .at("rcon")
            .problem("needs server.rcon_password, which may be env:NAME"));
    };
    let command = match own {
        (None, None) => None,
        (Some(command), Some(pattern)) => {
            let node = table.at("rcon_pattern");
            let pattern = Regex::new(pattern).map_err(|error| node.problem(error))?;
            if pattern.captures_len() < 2 {
                return Err(
                    node.problem(r"needs a group around the number, as in 'took ([\d.]+) ms'")
                );
            }
            Some((sendable("rcon_command", command.trim())?, pattern))
        }
        _ => return Err(table.problem("needs both `rcon_command` and `rcon_pattern`, or neither")),
    };
    let password = sendable("rcon_password", password.reveal())?;
    Ok(Some(RconSource {
        address,
        password,
        command,
    }))
}

fn read_page(
    settings: &ServerSettings,
    table: &Node,
    taken: &[String],
) -> Result<Option<PageSource>, Problem> {
    let figures = table.at("figures");
    let url = match (&settings.url, settings.figures.len()) {
        (None, 0) => return Ok(None),
        (Some(url), 1..=MOST_FIGURES) => url.reveal(),
        (None, _) => return Err(table.problem("has figures, but no `url` to read them from")),
        (Some(_), _) => {
            let rule = format!("needs from 1 to {MOST_FIGURES} figures, such as tps = \"mc_tps\"");
            return Err(figures.problem(rule));
        }
    };
    // The URL is not quoted, because it may hold a secret.
    let address = address_of(url).ok_or_else(|| {
        (table.at("url")).problem("is not a URL; write it as http://10.0.0.5:9940/metrics")
    })?;
    let mut queries: Vec<(String, Query)> = Vec::new();
    for (name, node) in figures.entries() {
        if taken.contains(name) {
            return Err(
                node.problem("is also given by server.pid or server.rcon; choose another name")
            );
        }
        check_name(
            node,
            name,
            queries.iter().map(|it| it.0.as_str()).chain([SCRAPED]),
        )?;
        let query = node.read::<String>()?.parse();
        queries.push((name.clone(), query.map_err(|cause| node.problem(cause))?));
    }
    let mut request = WebRequest::get(url, Duration::ZERO);
    let accepted = ("accept".to_owned(), "text/plain;version=0.0.4".to_owned());
    let token = (settings.token.iter()).map(|it| format!("Bearer {}", it.reveal().trim()));
    request.headers = token.map(|it| ("authorization".to_owned(), it)).collect();
    request.headers.push(accepted);
    request.private_authority = read_authority(table, settings.authority.as_deref())?;
    Ok(Some(PageSource {
        request,
        address,
        has_credentials: settings.token.is_some() || url.contains('@'),
        queries,
        figures,
    }))
}

fn address_of(url: &str) -> Option<Address> {
    let url = Url::parse(url.trim()).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let address = Address::new(host, url.port_or_known_default()?);
    matches!(url.scheme(), "http" | "https").then_some(address)
}
