//! What a report says, apart from how it looks; and its Markdown, for a pull request.

use std::fmt::Write;

use super::text::{Table, markdown_safe};
use crate::store::Outcome;

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_MARKDOWN_ROWS: usize = 50;

pub struct Document {
    /// One sentence.
    pub verdict: String,
    pub tone: Tone,
    pub heading: String,
    pub facts: Vec<String>,
    pub warnings: Vec<String>,
    /// Each with its title. One without rows is not shown.
    pub tables: Vec<(&'static str, Table)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Good,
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

    pub fn markdown(&self) -> String {
        let (verdict, heading) = (markdown_safe(&self.verdict), markdown_safe(&self.heading));
        let mut text = format!("### {verdict}\n\n**{heading}**\n\n");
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
