//! Numbers and tables as people read them.

use std::path::Path;
use std::time::Duration;

use comfy_table::CellAlignment;
use comfy_table::presets::NOTHING;
use serde_json::Value;

use crate::model::printable;
use crate::profile::Time;
use crate::profile::thresholds::Unit;
use crate::store::spreadsheet_safe;

/// About three significant digits, with thousands grouped.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if !size.is_finite() {
        return value.to_string();
    }
    if size < 99.95 && size.fract() != 0.0 {
        let decimals = (2 - size.log10().floor() as i32).clamp(0, 6) as usize;
        return format!("{value:.decimals$}");
    }
    let mut digits = format!("{size:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    format!("{}{digits}", if value < 0.0 { "-" } else { "" })
}

pub fn amount(value: Option<f64>, unit: Unit) -> String {
    match (value, unit) {
        (None, _) => "-".into(),
        (Some(value), _) if value.is_infinite() => number(value),
        (Some(value), Unit::Milliseconds) => format!("{} ms", number(value)),
        // Rounding must not turn "nearly all" into "all".
        (Some(value), Unit::Percent) if (99.9..100.0).contains(&value) => {
            format!("{:.2}%", (value * 100.0).floor() / 100.0)
        }
        (Some(value), Unit::Percent) => format!("{}%", number(value)),
        (Some(value), Unit::Plain) => number(value),
    }
}

pub fn millis(value: f64) -> String {
    amount(Some(value), Unit::Milliseconds)
}

pub fn percent(value: f64) -> String {
    amount(Some(value), Unit::Percent)
}

pub fn printable_path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// The first `most` items, and then `and 3 more`.
pub fn abridged(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    items
}

pub fn span(length: Duration) -> String {
    Time::millis((length.as_millis() as u64 + 50) / 100 * 100).to_string()
}

/// As in `0:04` and `1:02:03`.
pub fn clock(since_start: Duration) -> String {
    let seconds = since_start.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

/// As in `700 ms` and `15.2 s`.
pub fn length(length: Duration) -> String {
    if length.as_secs() == 0 {
        format!("{} ms", length.as_millis())
    } else {
        format!("{:.1} s", length.as_secs_f64())
    }
}

/// As in `1 run` and `2 runs`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", number(count as f64))
}

/// Text that stays text in GitHub's and GitLab's Markdown, and calls no one by name.
pub fn markdown_safe(text: &str) -> String {
    let mut safe = String::new();
    let characters: Vec<char> = text.chars().collect();
    for (place, &character) in characters.iter().enumerate() {
        let is_letter = |at: usize| characters.get(at).is_some_and(|it| it.is_alphanumeric());
        let is_within_word = is_letter(place.wrapping_sub(1)) && is_letter(place + 1);
        match character {
            '_' if is_within_word => safe.push('_'),
            '<' => safe.push_str("&lt;"),
            '&' => safe.push_str("&amp;"),
            '@' => safe.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                safe.extend(['\\', character])
            }
            _ if character.is_control() => safe.push(' '),
            _ => safe.push(character),
        }
    }
    safe
}

/// Cells are numbers, text or null, as `json_number` makes them.
pub fn csv_of<R: IntoIterator<Item = Value>>(
    columns: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = R>,
) -> String {
    let cell = |value: Value| match value {
        Value::String(text) if text == "-inf" => text,
        Value::String(text) => spreadsheet_safe(&text),
        number => number.as_f64().map_or(String::new(), |it| it.to_string()),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    let names = columns.iter().map(|name| spreadsheet_safe(name.as_ref()));
    let mut written = writer.write_record(names);
    for row in rows {
        written = written.and(writer.write_record(row.into_iter().map(cell)));
    }
    written.expect("the rows are as long as the header");
    let bytes = writer.into_inner().expect("memory can be written");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// A heading that starts with `>` is that of numbers, which go to the right.
    columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[impl AsRef<str>]) -> Self {
        Self {
            columns: columns.iter().map(|name| name.as_ref().into()).collect(),
            rows: Vec::new(),
        }
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.columns[column].starts_with('>')
    }

    pub fn headings(&self) -> Vec<String> {
        (self
            .columns
            .iter()
            .map(|name| name.trim_start_matches('>').into()))
        .collect()
    }

    pub fn plain(&self) -> String {
        let mut table = comfy_table::Table::new();
        table
            .load_style(NOTHING)
            .set_header(self.headings())
            .add_rows(&self.rows);
        for (place, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if self.is_numeric(place) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    /// After an empty line, the `most` rows of lowest rank in their own order; nothing if none.
    pub fn plain_within(
        mut self,
        most: usize,
        rank: impl Fn(&[String]) -> u8,
        rest_in: &str,
    ) -> String {
        let mut rows: Vec<_> = self.rows.drain(..).enumerate().collect();
        rows.sort_by_key(|(_, row)| rank(row));
        let left_out = rows.split_off(most.min(rows.len())).len();
        rows.sort();
        self.rows.extend(rows.into_iter().map(|(_, row)| row));
        match (self.rows.len(), left_out) {
            (0, _) => String::new(),
            (_, 0) => format!("\n{}", self.plain()),
            _ => format!("\n{}and {left_out} more in {rest_in}\n", self.plain()),
        }
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let safe = |row: &Vec<String>| line(row.iter().map(|it| markdown_safe(it)).collect());
        let rule = |name: &String| if name.starts_with('>') { "--:" } else { ":--" }.to_owned();
        let rules = line(self.columns.iter().map(rule).collect());
        safe(&self.headings()) + &rules + &self.rows.iter().map(safe).collect::<String>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_group_thousands() {
        let values = [0.0, 0.01234, 2.5, 20.04, 99.97, 1234.5678, -1234567.0];
        let expected = ["0", "0.0123", "2.50", "20.0", "100", "1,235", "-1,234,567"];
        assert_eq!(values.map(number), expected);
        assert_eq!(amount(Some(99.999), Unit::Percent), "99.99%");
    }

    #[test]
    fn wide_characters_keep_columns_in_line() {
        let mut table = Table::new(&["group", ">bots", "note"]);
        table.rows = [["手机用户", "7", ""], ["desk", "12,000", "ok"]]
            .map(|row| row.map(String::from).to_vec())
            .to_vec();
        assert_eq!(
            table.plain(),
            "group       bots  note\n手机用户       7\ndesk      12,000  ok\n"
        );
    }
}
