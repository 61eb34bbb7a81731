//! `report.html`: one file that needs no network, with its charts drawn as SVG.

mod axis;
mod chart;
mod gallery;

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

pub use axis::Scale;
pub use chart::{Chart, Line};
pub use gallery::{Gallery, Subject};

use super::document::{Document, Tone};
use super::text::{Table, escaped};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("hover.js");
/// Tables may hold a server's text, of which there can be a great deal.
const MOST_ROWS: usize = 300;

/// The first `tables_first` tables stand above the charts.
pub fn page(document: &Document, charts: &[Chart], tables_first: usize) -> String {
    let (verdict, heading) = (escaped(&document.verdict), escaped(&document.heading));
    let tone = match document.tone {
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
    };
    let list = |class: &str, items: &[String]| {
        let items = items
            .iter()
            .map(|item| format!("<li>{}</li>\n", escaped(item)));
        format!("<ul class=\"{class}\">\n{}</ul>", items.collect::<String>())
    };
    let (facts, warnings) = (
        list("facts", &document.facts),
        list("warnings", &document.warnings),
    );
    let tables: Vec<_> = document.filled_tables().map(table).collect();
    let (above, below) = tables.split_at(tables_first.min(tables.len()));
    let (above, below) = (above.concat(), below.concat());
    let charts: String = charts.iter().filter_map(Chart::html).collect();
    // Should outside text ever get past the escaping, the browser still runs only our script.
    let digest = STANDARD.encode(Sha256::digest(SCRIPT.replace('\r', "")));
    let version = env!("CARGO_PKG_VERSION");
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>{heading}</title>
<style>{STYLE}</style>
</head>
<body>
<header class="{tone}">
<h1>{verdict}</h1>
<p>{heading}</p>
</header>
{facts}
{warnings}
{above}<div class="charts">
{charts}</div>
{below}<footer>tickswarm {version}</footer>
<script type="module">{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn table((title, table): &(&str, Table)) -> String {
    let row = |tag: &str, cells: &[String]| {
        let cells = cells.iter().enumerate().map(|(column, cell)| {
            let class = match cell.as_str() {
                _ if table.is_numeric(column) => " class=\"number\"",
                "worse" | "FAILED" => " class=\"bad\"",
                "unsure" | "not comparable" => " class=\"doubtful\"",
                "better" | "held" => " class=\"good\"",
                _ => "",
            };
            format!("<{tag}{class}>{}</{tag}>", escaped(cell))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let mut html = format!("<section>\n<h2>{title}</h2>\n<div class=\"scroll\"><table>\n");
    html += &row("th", &table.headings());
    html.extend(
        table
            .rows
            .iter()
            .take(MOST_ROWS)
            .map(|cells| row("td", cells)),
    );
    html += "</table></div>\n";
    if let more @ 1.. = table.rows.len().saturating_sub(MOST_ROWS) {
        let _ = writeln!(html, "<p>And {more} more in the CSV.</p>");
    }
    html + "</section>\n"
}
