//! `report.html`: one file that needs no network, with its charts drawn as SVG.

mod axis;
mod bars;
mod chart;
mod chart_set;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

pub use axis::Scale;
pub use chart::{Chart, Line};
pub use chart_set::{ChartSet, ChartedRuns};

use super::document::{Document, Finding, Tone};
use super::text::Table;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// Tables may hold a server's text, of which there can be a great deal.
const MOST_ROWS: usize = 300;

/// The first `tables_first` tables stand above the charts.
pub fn page(document: &Document, charts: &[Chart], tables_first: usize) -> String {
    let tone = match document.tone {
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
    };
    let tables: Vec<_> = document.filled_tables().collect();
    let (above, below) = tables.split_at(tables_first.min(tables.len()));
    // Should outside text ever get past the escaping, the browser still runs only our script.
    let digest = STANDARD.encode(Sha256::digest(SCRIPT.replace('\r', "")));
    let sources = if document.is_live {
        "; connect-src 'self'"
    } else {
        ""
    };
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'{sources}"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { (document.heading) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                @if document.is_live {
                    p #ended hidden { "The run no longer answers. Its final page is report.html, in its folder." }
                }
                main {
                    header class=(tone) { h1 { (document.verdict) } p { (document.heading) } }
                    dl.about { @for (name, value) in &document.about { div { dt { (name) } " " dd { (value) } } } }
                    (findings(&document.findings))
                    ul.facts { @for fact in &document.facts { li { (prose(fact)) } } }
                    ul.warnings { @for warning in &document.warnings { li { (prose(warning)) } } }
                    @for (title, rows) in above { (table(title, rows)) }
                    p #zoom hidden { "Drag across a time chart to zoom them all, and double-click to go back." }
                    div.charts {
                        @for chart in charts.iter().filter_map(|it| it.html(&document.findings)) { (chart) }
                        @for breakdown in document.breakdowns.iter().filter(|it| !it.rows.is_empty()) { (bars::bars(breakdown, &document.findings)) }
                    }
                    @for (title, rows) in below { (table(title, rows)) }
                    footer { "tickswarm " (env!("CARGO_PKG_VERSION")) }
                }
                button #whole hidden { "Show the whole run" }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

/// Our sentences put the names of figures and keys in backticks.
fn prose(text: &str) -> Markup {
    html! {
        @for (place, part) in text.split('`').enumerate() {
            @if place % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Numbered as their marks on the charts are.
fn findings(findings: &[Finding]) -> Markup {
    html! {
        @if !findings.is_empty() {
            h2 { "Findings" }
            ol.findings { @for (finding, number) in findings.iter().zip(1..) {
                li {
                    b.number-mark { (number) } " "
                    (prose(&finding.text))
                }
            } }
        }
    }
}

fn table(title: &str, table: &Table) -> Markup {
    let class = |column: usize, cell: &str| match cell {
        _ if table.is_numeric(column) => Some("number"),
        "worse" | "FAILED" => Some("bad"),
        "unsure" | "not comparable" => Some("doubtful"),
        "better" | "held" => Some("good"),
        _ => None,
    };
    html! {
        section {
            h2 { (title) }
            div.scroll { table {
                tr { @for (column, cell) in table.headings().iter().enumerate() {
                    th class=[class(column, "")] { (cell) }
                } }
                @for row in table.rows.iter().take(MOST_ROWS) {
                    tr { @for (column, cell) in row.iter().enumerate() {
                        td class=[class(column, cell)] { (cell) }
                    } }
                }
            } }
            @if table.rows.len() > MOST_ROWS {
                p { "And " (table.rows.len() - MOST_ROWS) " more in the CSV." }
            }
        }
    }
}
