//! What a report says, apart from how it looks; and its Markdown, for a pull request.

use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use super::text::{Table, markdown_safe};
use crate::store::Outcome;

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_MARKDOWN_ROWS: usize = 50;

#[derive(Default)]
pub struct Document {
    /// One sentence.
    pub verdict: String,
    pub tone: Tone,
    pub heading: String,
    /// When, with what and where it was measured: each a name and a value.
    pub about: Vec<(&'static str, String)>,
    pub findings: Vec<Finding>,
    pub facts: Vec<String>,
    pub warnings: Vec<String>,
    /// Each with its title. One without rows is not shown.
    pub tables: Vec<(&'static str, Table)>,
    pub breakdowns: Vec<Breakdown>,
    /// Whether its page fetches itself again each second.
    pub is_live: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// What was seen, and then a likely cause; safe to print.
    pub text: String,
    pub marks: Vec<Mark>,
}

/// Where on the charts a finding's evidence is.
#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    /// On every time chart.
    Time(Range<Duration>),
    /// On the time chart whose title starts with this figure.
    Trend(String, Range<Duration>),
    Bots(f64),
    /// Beside the line of this name.
    Line(String),
}

/// How a total divides.
pub struct Breakdown {
    pub title: &'static str,
    pub unit: String,
    /// In a comparison, the names of its sides.
    pub sides: &'static [&'static str],
    /// Each part's name, and its value on each side.
    pub rows: Vec<(String, Vec<f64>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tone {
    Good,
    #[default]
    Doubtful,
    Bad,
}

impl From<Outcome> for Tone {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::Good,
            Outcome::Failed | Outcome::NotTested => Self::Bad,
            Outcome::Inconclusive | Outcome::Interrupted => Self::Doubtful,
        }
    }
}

impl Document {
    pub fn filled_tables(&self) -> impl Iterator<Item = &(&'static str, Table)> {
        (self.tables.iter()).filter(|(_, table)| !table.rows.is_empty())
    }

    /// For the terminal: a line each.
    pub fn plain_findings(&self) -> String {
        self.findings
            .iter()
            .map(|it| format!("Finding: {}\n", it.text))
            .collect()
    }

    pub fn markdown(&self) -> String {
        let (verdict, heading) = (markdown_safe(&self.verdict), markdown_safe(&self.heading));
        let mut text = format!("### {verdict}\n\n**{heading}**\n\n");
        for finding in &self.findings {
            let _ = writeln!(text, "- **Finding:** {}", markdown_safe(&finding.text));
        }
        for fact in &self.facts {
            let _ = writeln!(text, "- {}", markdown_safe(fact));
        }
        for warning in &self.warnings {
            let _ = writeln!(text, "- **Warning:** {}", markdown_safe(warning));
        }
        for (title, table) in self.filled_tables() {
            let mut shown = table.clone();
            shown.rows.truncate(MOST_MARKDOWN_ROWS);
            let _ = write!(text, "\n#### {title}\n\n{}", shown.markdown());
            if let more @ 1.. = table.rows.len() - shown.rows.len() {
                let _ = writeln!(text, "\nAnd {more} more in report.html.");
            }
        }
        text
    }
}
