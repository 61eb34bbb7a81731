//! Reads an accounts file as people save it: from a spreadsheet, or typed as `name:password`.

use crate::profile::{Problem, SAVE_AS_UTF8, is_undecodable};

const SEPARATORS: [u8; 5] = *b",;\t|:";
/// How far down the header may stand, below titles and notes.
const MOST_TITLE_ROWS: usize = 50;

/// Spellings of a heading that are just as likely an account's name.
const LIKELY_NAMES: [&str; 7] = [
    "user", "player", "login", "account", "nick", "mail", "token",
];

/// The spellings by which a header is recognised, and the column that each stands for.
const KNOWN_COLUMNS: [(&str, &[&str]); 4] = [
    (
        "name",
        &[
            "name",
            "username",
            "user_name",
            "player_name",
            "playername",
            "account_name",
            "nickname",
            "nick",
            "user",
            "player",
            "login",
            "account",
        ],
    ),
    ("password", &["password", "pass", "passwd", "pwd"]),
    ("email", &["email", "e_mail", "mail"]),
    ("token", &["token"]),
];

#[derive(Debug)]
pub struct AccountsFile {
    pub path: String,
    /// In lower case; empty for a column without a heading.
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// Lines that could be meant otherwise than they were read, each with how that was.
    pub doubts: Vec<(u64, Doubt)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Skipped,
    TakenForHeader,
    TakenForAccount,
    Joined,
    Undecodable,
}

#[derive(Debug)]
pub struct Row {
    pub line: u64,
    /// One for each column of the header.
    pub cells: Vec<String>,
}

impl AccountsFile {
    pub fn parse(path: &str, text: &str) -> Result<Self, Problem> {
        // UTF-16 without its byte order mark would otherwise be refused for a wrong reason.
        if let Some(index) = text.lines().position(|line| line.contains('\0')) {
            return Err(Problem::new(format!(
                "{path}:{}: {SAVE_AS_UTF8}",
                index + 1
            )));
        }
        let headers = SEPARATORS.iter().rev().filter_map(|&separator| {
            let rows = rows(text, separator).take(MOST_TITLE_ROWS);
            let rows = rows.filter(|row| !is_comment(row) && !is_in_a_list(text, row, separator));
            let scored = rows.map(|row| (known_columns(&row), row.line));
            let (score, line) = scored.max_by_key(|&(score, line)| (score, u64::MAX - line))?;
            (score > 0).then_some((score, separator, line))
        });
        let file = match headers.max_by_key(|&(score, ..)| score) {
            Some((_, separator, line)) => Self::table(path, text, separator, line),
            None => Self::list(path, text),
        };
        (file.and_then(Self::check_decoded))
            .map_err(|(line, message)| Problem::new(format!("{path}:{line}: {message}")))
    }

    /// A spreadsheet's plain CSV is in the system's old encoding, which is harmless in a note.
    fn check_decoded(mut self) -> Result<Self, (u64, String)> {
        for row in &self.rows {
            let cells = self.header.iter().zip(&row.cells);
            let mut damaged = cells.filter(|(_, cell)| is_undecodable(cell));
            if damaged.clone().any(|(name, _)| canonical(name).is_some()) {
                return Err((row.line, SAVE_AS_UTF8.to_owned()));
            }
            (self.doubts).extend(damaged.next().map(|_| (row.line, Doubt::Undecodable)));
        }
        Ok(self)
    }

    pub fn unknown_headings(&self) -> impl Iterator<Item = &String> {
        (self.header.iter()).filter(|name| !name.is_empty() && canonical(name).is_none())
    }

    fn table(path: &str, text: &str, separator: u8, line: u64) -> Result<Self, (u64, String)> {
        let mut rows = rows(text, separator).peekable();
        let titles = std::iter::from_fn(|| rows.next_if(|row| row.line < line));
        let titles = titles.filter(|row| !is_comment(row) && !row.cells[0].starts_with("sep="));
        let mut doubts = Vec::from_iter(titles.map(|row| (row.line, Doubt::Skipped)));
        let written = (rows.next().expect("the header was found on this line")).cells;
        let is_like_a_list = written.len() == 1 || separator == b':';
        if is_like_a_list && LIKELY_NAMES.contains(&plain(&written[0]).as_str()) {
            doubts.push((line, Doubt::TakenForHeader));
        }
        let header = headings(&written);
        let is_twice =
            |(n, name): &(usize, &String)| !name.is_empty() && header[..*n].contains(name);
        if let Some((_, name)) = header.iter().enumerate().find(is_twice) {
            return Err((line, format!("two columns are named {name:?}; rename one")));
        }
        let mut accounts = Vec::new();
        for mut row in rows {
            // Files that were joined end to end repeat their header.
            if row.cells == written || is_comment(&row) {
                if !is_comment(&row) || row.cells.iter().skip(1).any(|cell| !cell.is_empty()) {
                    doubts.push((row.line, Doubt::Skipped));
                }
                continue;
            }
            let mut beyond = row.cells.iter().skip(header.len());
            if beyond.any(|cell| !cell.is_empty()) {
                let remedy = "put quotes around a value that holds the separator";
                return Err((row.line, format!("more values than columns; {remedy}")));
            }
            // A stray quote swallows the rows after it. Only a note may really have several lines.
            let cells = header.iter().zip(&row.cells);
            for (name, cell) in cells.filter(|(_, cell)| cell.contains('\n')) {
                if canonical(name).is_some() || is_unclosed(text, row.line) {
                    return Err((row.line, "a quote is not closed on this line".to_owned()));
                }
                if cell.contains(char::from(separator)) {
                    doubts.push((row.line, Doubt::Joined));
                }
            }
            let mut needed = header.iter().enumerate().skip(row.cells.len());
            if let Some((_, name)) = needed.find(|(_, name)| canonical(name).is_some()) {
                return Err((row.line, format!("no {name}; complete or remove this line")));
            }
            row.cells.resize(header.len(), String::new());
            accounts.push(row);
        }
        Ok(Self {
            path: path.to_owned(),
            header,
            rows: accounts,
            doubts,
        })
    }

    /// Lines of `name:password`, where the password may hold anything, or of names alone.
    fn list(path: &str, text: &str) -> Result<Self, (u64, String)> {
        let lines = (1..).zip(text.lines().map(str::trim));
        let (comments, lines): (Vec<_>, Vec<_>) = (lines.filter(|(_, line)| !line.is_empty()))
            .partition(|(_, line)| line.starts_with('#'));
        // `#1:secret` may be an account, and `# made by a script` is none.
        let comments =
            (comments.into_iter()).filter(|(_, line)| line.contains(':') && !line.contains(' '));
        let mut doubts = Vec::from_iter(comments.map(|(line, _)| (line, Doubt::Skipped)));
        let is_tight = lines
            .last()
            .is_some_and(|(_, line)| has_shape_of_account(line));
        let is_title = |line: &str| is_tight && is_title(line);
        let has_passwords =
            (lines.iter().skip_while(|it| is_title(it.1))).any(|it| it.1.contains(':'));
        let (mut rows, mut is_above_the_rest) = (Vec::new(), is_tight);
        for (line, text) in lines {
            if rows.is_empty() && (is_title(text) || has_passwords && !text.contains(':')) {
                doubts.push((line, Doubt::Skipped));
                continue;
            }
            // `alice: secret` above `bob:secret` could also be `Exported: today`.
            is_above_the_rest &= is_caption(text);
            if is_above_the_rest {
                doubts.push((line, Doubt::TakenForAccount));
            }
            let cells: Vec<String> = text.splitn(2, ':').map(|cell| cell.trim().into()).collect();
            if cells[0].contains([',', ';', '\t', '|']) {
                let remedy = "start the file with a row such as name,password";
                return Err((line, format!("no column is headed \"name\"; {remedy}")));
            }
            match cells.len() {
                1 if has_passwords => return Err((line, "write this as name:password".to_owned())),
                _ => rows.push(Row { line, cells }),
            }
        }
        let is_mail = rows.first().is_some_and(|row| row.cells[0].contains('@'));
        let header = [if is_mail { "email" } else { "name" }, "password"];
        let header = header[..=usize::from(has_passwords)].iter();
        Ok(Self {
            path: path.to_owned(),
            header: header.map(|&name| name.to_owned()).collect(),
            rows,
            doubts,
        })
    }
}

/// A word alone, or a word and a colon that is not a caption's.
fn has_shape_of_account(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or_default().trim();
    let is_word = !name.is_empty() && !name.contains([' ', ',', ';', '\t', '|', '#', '=']);
    is_word && !is_caption(line)
}

fn is_caption(line: &str) -> bool {
    let halves = line.split_once(':');
    halves.is_some_and(|(left, right)| !left.ends_with(' ') && right.starts_with(' '))
}

/// A caption that an account is unlikely to be: of several words, or with a date.
fn is_title(line: &str) -> bool {
    let (left, right) = line.split_once(':').unwrap_or_default();
    let is_date = right.contains(['-', '/', '.']) && !right.contains(char::is_alphabetic);
    is_caption(line) && (left.contains(' ') || right.trim().contains(' ') || is_date)
}

/// Whether a row that reads like a header is only an account, such as `player:secret`.
fn is_in_a_list(text: &str, row: &Row, separator: u8) -> bool {
    let mut above = text.lines().take(row.line as usize - 1).map(str::trim);
    match row.cells.as_slice() {
        [word] => LIKELY_NAMES.contains(&plain(word).as_str()) && above.any(has_shape_of_account),
        _ if separator != b':' => false,
        _ => {
            known_columns(row) < 2
                || above.any(|line| line.contains(':') && has_shape_of_account(line))
        }
    }
}

fn is_unclosed(text: &str, from_line: u64) -> bool {
    let rest = text.lines().skip(from_line as usize - 1);
    rest.map(|line| line.matches('"').count()).sum::<usize>() % 2 == 1
}

fn is_comment(row: &Row) -> bool {
    row.cells[0].starts_with("# ") || row.cells == ["#"]
}

/// The rows that hold anything.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    let records = builder.from_reader(text.as_bytes()).into_records();
    let rows = records.map_while(Result::ok).map(move |record| {
        let start = record
            .position()
            .expect("a record that was read has a position");
        // The reader dates a record from the end of the one before, ahead of any blank lines.
        let rest = text.as_bytes()[start.byte() as usize..].iter();
        let blank_lines = rest.take_while(|&&byte| byte == b'\n').count() as u64;
        Row {
            line: start.line() + blank_lines,
            cells: record.iter().map(cell).collect(),
        }
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

/// Spaces around a value do not count, also where they stand outside its quotes.
fn cell(text: &str) -> String {
    let value = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let unquoted = value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let padded = unquoted.filter(|_| text.starts_with(' '));
    padded.map_or_else(|| value.to_owned(), |inner| inner.replace("\"\"", "\""))
}

fn plain(heading: &str) -> String {
    let heading = heading.trim_start_matches('#').trim();
    heading.to_lowercase().replace([' ', '-'], "_")
}

fn canonical(heading: &str) -> Option<&'static str> {
    let mut known = KNOWN_COLUMNS.iter();
    known.find_map(|(name, spellings)| spellings.contains(&heading).then_some(*name))
}

/// Where a header has several spellings of one column, the first in `KNOWN_COLUMNS` is that column.
fn headings(cells: &[String]) -> Vec<String> {
    let written: Vec<String> = cells.iter().map(|cell| plain(cell)).collect();
    let named = |heading: &String| {
        let stands_for = |(name, spellings): &(&str, &[&str])| {
            let best = spellings
                .iter()
                .find(|it| written.iter().any(|other| other == *it))?;
            (best == heading).then(|| (*name).to_owned())
        };
        (KNOWN_COLUMNS.iter().find_map(stands_for)).unwrap_or_else(|| heading.clone())
    };
    written.iter().map(named).collect()
}

/// How many columns mark this row as a header. A lone `password` is more likely someone's password.
fn known_columns(row: &Row) -> usize {
    let known = row.cells.iter().filter_map(|cell| canonical(&plain(cell)));
    let mut known: Vec<&str> = known.collect();
    known.sort_unstable();
    known.dedup();
    if known == ["password"] {
        0
    } else {
        known.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accounts(text: &str) -> Vec<(String, String)> {
        let file = AccountsFile::parse("f", text).unwrap();
        let column = |name| file.header.iter().position(|h| h == name).unwrap();
        let (name, password) = (column("name"), column("password"));
        let rows = file.rows.iter();
        rows.map(|row| (row.cells[name].clone(), row.cells[password].clone()))
            .collect()
    }

    fn refusal(text: &str) -> String {
        AccountsFile::parse("f", text).unwrap_err().to_string()
    }

    #[test]
    fn every_usual_form_gives_the_same_accounts() {
        for text in [
            "name,password\nann,password\nbob,\"a,b;c:d\"\n",
            "Name;PASSWORD\nann;password\nbob;\"a,b;c:d\"",
            "sep=\t\n User Name \tpwd\nann\tpassword\n\n\t\nbob\ta,b;c:d\n",
            "Staging accounts,,\nexported: today,,\n,,\n,password,name\n,password,ann\n,\"a,b;c:d\",bob\n",
            "name|password|\nann | password|\nname|password|\nbob|a,b;c:d|\n",
            "Account,Player Name,Password\n1,ann,password\n2,bob,\"a,b;c:d\"",
            "login:password\nann:password\nbob:\"a,b;c:d\"\n",
            "Exported: 2026-01-01\nann:password\nbob:a,b;c:d\n",
            "ann:password\nbob:a,b;c:d\n",
            "name:password\nann:password\nbob:\"a,b;c:d\"\n",
            "Staging accounts\n# made by a script\nann : password\n\nbob:a,b;c:d",
        ] {
            let expected = [("ann", "password"), ("bob", "a,b;c:d")];
            let expected = expected.map(|(name, password)| (name.into(), password.into()));
            assert_eq!(accounts(text), expected, "{text}");
        }
    }

    #[test]
    fn lines_are_counted_as_an_editor_shows_them() {
        let file = AccountsFile::parse("f", "\ntitle\n\nname,password\n\n\nann,x\nbob,y").unwrap();
        let lines: Vec<u64> = file.rows.iter().map(|row| row.line).collect();
        assert_eq!(lines, [7, 8]);
    }

    #[test]
    fn what_could_be_misread_is_refused_with_its_line() {
        assert!(refusal("ann,x\nbob,y").starts_with("f:1: no column is headed"));
        assert!(refusal("name,password\nann,x,y").starts_with("f:2: more values"));
        assert!(refusal("name,password\nann,x\nTotal").starts_with("f:3: no password"));
        assert!(refusal("name,password\nann,\"x\nbob,y\n").starts_with("f:2: a quote"));
        assert!(refusal("name,password\nann,\"x\nbob,y\"\n").starts_with("f:2: a quote"));
        assert!(refusal("name,password\nann,\u{fffd}").starts_with("f:2: this is not UTF-8"));
        assert!(refusal("n\0a\0m\0e\0,\0").starts_with("f:1: this is not UTF-8"));
        assert!(refusal("name,Name\na,b").starts_with("f:1: two columns"));
        assert!(refusal("ann:x\nbob").starts_with("f:2: write this as"));
    }

    #[test]
    fn no_line_that_could_be_an_account_is_dropped_without_a_word() {
        use Doubt::*;
        for (text, names, doubts) in [
            (
                "al: a\nbo: b\ncy:c",
                "al bo cy",
                &[(1, TakenForAccount), (2, TakenForAccount)][..],
            ),
            ("al: a\nbo: b", "al bo", &[]),
            ("al: two words\nbo:b", "bo", &[(1, Skipped)]),
            (
                "al\nbo:b\n#cy:c\n# a note",
                "bo",
                &[(3, Skipped), (1, Skipped)],
            ),
            (
                "al,a\nname,password\nzoe,z\n# cy,c\n# a note,",
                "zoe",
                &[(1, Skipped), (4, Skipped)],
            ),
            ("sep=;\n# a note\nname;password\nal;a", "al", &[]),
            ("name,note\nal,gr\u{fffd}n", "al", &[(2, Undecodable)]),
            ("player\nal", "al", &[(1, TakenForHeader)]),
            ("name,note\nal,\"a\nbo,b\"", "al", &[(2, Joined)]),
        ] {
            let file = AccountsFile::parse("f", text).unwrap();
            let read = Vec::from_iter(file.rows.iter().map(|row| row.cells[0].as_str()));
            assert_eq!(
                (read.join(" ").as_str(), &file.doubts[..]),
                (names, doubts),
                "{text}"
            );
        }
    }

    #[test]
    fn an_account_that_reads_like_a_header_is_an_account() {
        for text in [
            "ann:x\nplayer:S3cret\nbob:y",
            "user:user\nann:x\nbob:y",
            "ann:x\nuser:password\nbob:y",
            "ann\nplayer\nbob",
        ] {
            let file = AccountsFile::parse("f", text).unwrap();
            assert_eq!(
                (file.header[0].as_str(), file.rows.len()),
                ("name", 3),
                "{text}"
            );
        }
    }
}
