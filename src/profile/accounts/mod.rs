//! The `[accounts]` table: each bot's name and other columns, from patterns or from a file.

mod file;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Node, Problem, Secret, read_text, suggestion};
use crate::model::{Identity, Piece, Template, derive_seed};
use file::{AccountsFile, Doubt};

const MOST_MEBIBYTES: u64 = 256;
/// Duplicates or lines that one message names.
const MOST_NAMED: usize = 20;

/// Who the bots are. Patterns take `{n}`, `{run}`, random values and, but for the name's, `{name}`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AccountSettings {
    /// The pattern of names, unless the file has a `name` column.
    pub name: String,
    /// The pattern of passwords, or `env:NAME` to take one as it is from the environment.
    pub password: Option<Secret>,
    /// More columns as patterns, such as `email = "bot{n}@example.test"`; `env:NAME` works here too.
    pub columns: BTreeMap<String, Secret>,
    /// A CSV file with a header row, or a list of `name:password`. Bot `n` takes its row `n`.
    pub file: Option<String>,
}

impl Default for AccountSettings {
    fn default() -> Self {
        Self {
            name: "bot{n}".to_owned(),
            password: None,
            columns: BTreeMap::new(),
            file: None,
        }
    }
}

enum Column {
    Pattern(Template),
    /// The place of a column in the file.
    Cell(usize),
}

pub struct Accounts {
    name: Column,
    has_default_name: bool,
    column_names: Vec<Arc<str>>,
    columns: Vec<Column>,
    file: Option<AccountsFile>,
    node: Node,
}

impl Accounts {
    pub fn read(settings: &AccountSettings, node: Node) -> Result<Self, Problem> {
        let file = settings.file.as_ref().map(|written| {
            let path = node.at("file").path(written);
            AccountsFile::parse(
                &path.display().to_string(),
                &read_text(&path, MOST_MEBIBYTES)?,
            )
        });
        let file = file.transpose()?;
        let mut columns = BTreeMap::new();
        let name = pattern(&node.at("name"), &settings.name, &["n", "run"])?;
        let password =
            (settings.password.iter()).map(|text| ("password", node.at("password"), text));
        let others = settings.columns.iter();
        let others = others.map(|(name, text)| (name.as_str(), node.at("columns").at(name), text));
        for (name, node, text) in password.chain(others) {
            let column = if text.is_from_environment {
                // A generated password may well hold braces.
                Column::Pattern(Template {
                    pieces: vec![Piece::Text(text.reveal().into())],
                })
            } else {
                pattern(&node, text.reveal(), &["n", "run", "name"])?
            };
            columns.insert(name.to_lowercase(), column);
        }
        for (index, name) in file.iter().flat_map(|file| file.header.iter().enumerate()) {
            if !name.is_empty() {
                columns.insert(name.clone(), Column::Cell(index));
            }
        }
        Ok(Self {
            name: columns.remove("name").unwrap_or(name),
            has_default_name: settings.name == AccountSettings::default().name,
            column_names: columns.keys().map(|name| name.as_str().into()).collect(),
            columns: columns.into_values().collect(),
            file,
            node,
        })
    }

    /// What the file may have meant otherwise. No line is quoted, since it may hold a password.
    pub fn warnings(&self) -> Vec<String> {
        let Some(file) = &self.file else {
            return Vec::new();
        };
        let mut lines: BTreeMap<Doubt, Vec<u64>> = BTreeMap::new();
        for &(line, doubt) in &file.doubts {
            lines.entry(doubt).or_default().push(line);
        }
        let told = lines.into_iter().map(|(doubt, mut lines)| {
            let reading = match doubt {
                Doubt::Skipped => "skipped as a title, a comment or a second header; write an account like the others, and below any header",
                Doubt::TakenForHeader => "read as the header; if it is an account, put a header such as name:password above it",
                Doubt::TakenForAccount => "read as an account, though spaced unlike the others; start a title with #",
                Doubt::Undecodable => "a further column is not UTF-8 text; if the profile uses it, save the file as UTF-8",
                Doubt::Joined => "a quoted value takes in the next lines; if those are accounts, remove the quote",
            };
            lines.sort_unstable();
            let word = if lines.len() == 1 { "line" } else { "lines" };
            let named = Vec::from_iter(lines.iter().take(MOST_NAMED).map(u64::to_string));
            format!("{}, {word} {}: {reading}", file.path, list(named, lines.len(), ", "))
        });
        told.chain(self.unknown_name_heading()).collect()
    }

    fn unknown_name_heading(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        let is_unnamed = self.has_default_name && !file.header.iter().any(|it| it == "name");
        let unknown = file.unknown_headings().next().filter(|_| is_unnamed)?;
        Some(format!(
            "{} has no column headed \"name\", so the bots are bot0, bot1 and so on; if {unknown:?} \
             holds their names, head it \"name\", or else set accounts.name",
            file.path
        ))
    }

    /// The columns beside `name`.
    pub fn column_names(&self) -> &[Arc<str>] {
        &self.column_names
    }

    /// Bot `number` on its first attempt. `check_count` must have passed for a swarm that large.
    pub fn identity(&self, number: u64, run_seed: u64, run: &Arc<str>) -> Identity {
        let mut identity = Identity {
            number,
            seed: derive_seed(run_seed, number),
            run: Arc::clone(run),
            ..Identity::default()
        };
        let mut random = Xoshiro256PlusPlus::seed_from_u64(identity.seed);
        let mut value = |column: &Column, identity: &Identity| match (column, &self.file) {
            (Column::Pattern(pattern), _) => {
                pattern.render(&mut random, |name| identity.variable(name))
            }
            (Column::Cell(index), Some(file)) => file.rows[number as usize].cells[*index].clone(),
            (Column::Cell(_), None) => unreachable!("cells come only from a file"),
        };
        identity.name = value(&self.name, &identity);
        for (name, column) in self.column_names.iter().zip(&self.columns) {
            let value = value(column, &identity);
            identity.columns.push((Arc::clone(name), value));
        }
        identity
    }

    pub fn check_count(&self, bots: u64) -> Result<(), Problem> {
        if let Some(file) = &self.file
            && (file.rows.len() as u64) < bots
        {
            let (path, count) = (&file.path, file.rows.len());
            let lack = format!("{path} has {count} accounts for {bots} bots");
            return Err(self
                .node
                .at("file")
                .problem(lack + "; add accounts or lower --bots"));
        }
        Ok(())
    }

    /// Refuses a name used twice, and whatever `accept` refuses, among the bots that have an account.
    pub fn check(
        &self,
        bots: u64,
        identity: impl Fn(u64) -> Identity,
        accept: impl Fn(&Identity) -> Result<(), String>,
    ) -> Result<(), Problem> {
        let bots = (self.file.as_ref()).map_or(bots, |file| bots.min(file.rows.len() as u64));
        let line = |number: u64| Some(self.file.as_ref()?.rows[number as usize].line);
        let problem = |number: u64, message: String| match (&self.file, line(number)) {
            (Some(file), Some(line)) => Problem::new(format!("{}:{line}: {message}", file.path)),
            _ => self.node.at("name").problem(message),
        };
        // Only hashes are kept, so that a shard of a million bots need not hold every name.
        let (hasher, mut hashes) = (RandomState::new(), Vec::new());
        let hash = |is_name: bool, key: &str| hasher.hash_one((is_name, key.to_lowercase()));
        for number in 0..bots {
            let identity = identity(number);
            if identity.name.is_empty() {
                return Err(problem(number, "the name is empty".to_owned()));
            }
            accept(&identity).map_err(|message| problem(number, message))?;
            hashes.extend(unique_keys(&identity).map(|(is_name, key)| hash(is_name, key)));
        }
        hashes.sort_unstable();
        let repeated = hashes.windows(2).filter(|pair| pair[0] == pair[1]);
        let count = repeated.clone().count();
        let repeated: HashSet<u64> = repeated.map(|pair| pair[0]).collect();
        let (mut firsts, mut named) = (HashMap::new(), Vec::new());
        for number in (0..bots).take_while(|_| count > 0) {
            for (is_name, key) in unique_keys(&identity(number)) {
                let hash = hash(is_name, key);
                if !repeated.contains(&hash) || *firsts.entry(hash).or_insert(number) == number {
                    continue;
                }
                let what = if is_name {
                    format!("the name {key:?}")
                } else {
                    "the email".to_owned()
                };
                let Some(first) = line(firsts[&hash]) else {
                    let message = format!("{what} is given to two bots; put {{n}} in the pattern");
                    return Err(problem(number, message));
                };
                named.push(
                    problem(number, format!("{what} is already on line {first}")).to_string(),
                );
            }
            if named.len() >= MOST_NAMED.min(count) {
                return Err(Problem::new(list(named, count, "\n  ")));
            }
        }
        Ok(())
    }
}

/// What no two bots may share, and whether that is the name or else the e-mail.
fn unique_keys(identity: &Identity) -> impl Iterator<Item = (bool, &str)> {
    let email = identity.column("email").filter(|email| !email.is_empty());
    [(true, identity.name.as_str())]
        .into_iter()
        .chain(email.map(|email| (false, email)))
}

/// The first few of `count` things.
fn list(mut named: Vec<String>, count: usize, separator: &str) -> String {
    if count > named.len() {
        named.push(format!("and {} more", count - named.len()));
    }
    named.join(separator)
}

fn pattern(node: &Node, text: &str, variables: &[&str]) -> Result<Column, Problem> {
    let template = Template::parse(text).map_err(|message| node.problem(message))?;
    let unknown = template.variables().find(|name| !variables.contains(name));
    if let Some(name) = unknown {
        let advice = suggestion(name, variables);
        return Err(node.problem(format!("has a {{variable}} that is not known; {advice}")));
    }
    Ok(Column::Pattern(template))
}
