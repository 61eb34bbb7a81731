//! A profile as a tree in which each value remembers where it was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Problem, SAVE_AS_UTF8, suggestion};

/// Where a value came from: a line of a file, or a flag.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    source: Arc<str>,
    line: Option<usize>,
    /// What a relative path in the value starts from.
    folder: Arc<PathBuf>,
}

impl Origin {
    pub fn new(source: &str, folder: &Path) -> Self {
        Self {
            source: source.into(),
            line: None,
            folder: Arc::new(folder.to_owned()),
        }
    }

    fn at(&self, text: &str, offset: usize) -> Self {
        let before = &text.as_bytes()[..offset.min(text.len())];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Self {
            line: Some(line),
            ..self.clone()
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}", self.source),
            None => formatter.write_str(&self.source),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    /// A value as it was typed, so that `version = 1.20` keeps its zero. Whoever reads it decides
    /// whether it is a number.
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// The dotted key, such as `load.bots`.
    pub key: String,
    origin: Origin,
}

impl Default for Node {
    fn default() -> Self {
        Self::empty(String::new(), Origin::default())
    }
}

impl Node {
    fn empty(key: String, origin: Origin) -> Self {
        let value = Value::Table(Vec::new());
        Self { value, key, origin }
    }

    pub fn parse(text: &str, origin: &Origin) -> Result<Self, Problem> {
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let place = origin.at(text, offset);
            // The line is not quoted, because it may hold a secret.
            let remedy = if text.contains('\0') {
                SAVE_AS_UTF8
            } else {
                "text and times need straight quotes, as in duration = \"30s\""
            };
            Problem::new(format!("{place}: not TOML: {} ({remedy})", error.message()))
        })?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        let mut node = Self::convert(&root, String::new(), &|span| origin.at(text, span), text);
        node.origin = origin.clone();
        node.check_decoded().map(|()| node)
    }

    fn check_decoded(&self) -> Result<(), Problem> {
        match &self.value {
            Value::Scalar { text, .. } if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.problem(SAVE_AS_UTF8))
            }
            _ => self.children().try_for_each(Self::check_decoded),
        }
    }

    fn convert(
        toml: &Spanned<DeValue<'_>>,
        key: String,
        origin_at: &dyn Fn(usize) -> Origin,
        source: &str,
    ) -> Self {
        let child = |name: &str, toml| Self::convert(toml, joined(&key, name), origin_at, source);
        let value = match toml.get_ref() {
            DeValue::String(text) => Value::Scalar {
                text: text.to_string(),
                quoted: true,
            },
            DeValue::Array(items) => {
                let items = items.iter().enumerate();
                Value::List(items.map(|(n, item)| child(&n.to_string(), item)).collect())
            }
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_key(|(name, _)| name.span().start);
                let named = entries.into_iter().map(|(name, item)| {
                    let name: &str = name.get_ref();
                    (name.to_owned(), child(name, item))
                });
                Value::Table(named.collect())
            }
            _ => Value::Scalar {
                text: source[toml.span()].to_owned(),
                quoted: false,
            },
        };
        let origin = origin_at(toml.span().start);
        Self { value, key, origin }
    }

    /// Sets a dotted key as `--set` does: `text` is TOML if it is quoted, a list or a table, and
    /// is otherwise taken as typed. A number in the key picks from a list, from 0.
    pub fn set(&mut self, key: &str, text: &str, origin: &Origin) -> Result<(), Problem> {
        let mut node = self;
        for name in key.split('.').map(str::trim) {
            let child_key = joined(&node.key, name);
            if let Value::Scalar { .. } = node.value {
                node.value = Value::Table(Vec::new());
            }
            node = match &mut node.value {
                Value::Table(entries) => {
                    let index = entries.iter().position(|(known, _)| known == name);
                    let index = index.unwrap_or_else(|| {
                        entries.push((name.to_owned(), Self::empty(child_key, origin.clone())));
                        entries.len() - 1
                    });
                    &mut entries[index].1
                }
                Value::List(items) => {
                    let most = items.len();
                    let item = name.parse().ok().and_then(|n: usize| items.get_mut(n));
                    item.ok_or_else(|| {
                        let rule = format!("is in a list of {most}; pick by number, from 0");
                        Problem::new(format!("{origin}: {child_key} {rule}"))
                    })?
                }
                Value::Scalar { .. } => unreachable!("replaced by a table above"),
            };
        }
        let text = text.trim();
        let structured = text.starts_with(['"', '\'', '[', '{']);
        node.value = match DeValue::parse(text) {
            Ok(toml) if structured => {
                Self::convert(&toml, node.key.clone(), &|_| origin.clone(), text).value
            }
            _ => Value::Scalar {
                text: text.to_owned(),
                quoted: false,
            },
        };
        node.origin = origin.clone();
        Ok(())
    }

    /// Lays `other` over this node: tables merge key by key, anything else is replaced.
    pub fn overlay(&mut self, other: Self) {
        let (Value::Table(ours), Value::Table(theirs)) = (&mut self.value, &other.value) else {
            *self = other;
            return;
        };
        for (name, node) in theirs.iter().cloned() {
            match ours.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => known.overlay(node),
                None => ours.push((name, node)),
            }
        }
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    /// The items of a list. One value stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            Value::Table(entries) if entries.is_empty() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// A table's values, or a list's items.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let items = match &self.value {
            Value::List(items) => &items[..],
            _ => &[],
        };
        items.iter().chain(self.entries().iter().map(|(_, it)| it))
    }

    /// A table's entries. Anything else is refused with this rule.
    pub fn table(&self, rule: impl fmt::Display) -> Result<&[(String, Self)], Problem> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.problem(rule)),
        }
    }

    /// Quoted text in this node's place, so that its problems name the key that it was made from.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self {
            value: Value::Scalar {
                text: text.into(),
                quoted: true,
            },
            key: self.key.clone(),
            origin: self.origin.clone(),
        }
    }

    /// Sets a key. Anything but a table is left for its reader to refuse.
    pub fn put(&mut self, key: &str, node: Self) {
        self.take(key);
        if let Value::Table(entries) = &mut self.value {
            entries.push((key.to_owned(), node));
        }
    }

    /// Sets a key that is not set to text.
    pub fn put_default(&mut self, key: &str, usual: &str) {
        if self.get(key).is_none() {
            self.put(key, self.at(key).with_text(usual));
        }
    }

    /// Refuses a key of this table that is not in `valid`.
    pub fn check_keys(&self, valid: &[impl AsRef<str>]) -> Result<(), Problem> {
        let mut entries = self.entries().iter();
        match entries.find(|(name, _)| !valid.iter().any(|it| it.as_ref() == name)) {
            Some((name, node)) => {
                Err(node.problem(format!("unknown key; {}", suggestion(name, valid))))
            }
            None => Ok(()),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        match &self.value {
            Value::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => (self.entries().iter()).find_map(|(known, node)| (known == name).then_some(node)),
        }
    }

    /// The node at a dotted key. Where the key is not set, an empty table that stands in for it,
    /// so that defaults can be read from it and problems still name a place.
    pub fn at(&self, key: &str) -> Self {
        let mut node = self;
        for name in key.split('.') {
            match node.get(name) {
                Some(child) => node = child,
                None => return Self::empty(joined(&self.key, key), node.origin.clone()),
            }
        }
        node.clone()
    }

    /// Takes a key out of a table, for a part that reads it itself.
    pub fn take(&mut self, name: &str) -> Self {
        let node = self.at(name);
        if let Value::Table(entries) = &mut self.value {
            entries.retain(|(known, _)| known != name);
        }
        node
    }

    /// An error that names this node's file, line and key.
    pub fn problem(&self, message: impl fmt::Display) -> Problem {
        match self.key.as_str() {
            "" => Problem::new(format!("{}: {message}", self.origin)),
            key => Problem::new(format!("{}: {key}: {message}", self.origin)),
        }
    }

    /// A path that was written in this node: from the profile's folder, or for a flag the current one.
    pub fn path(&self, written: &str) -> PathBuf {
        self.origin.folder.join(written.trim())
    }
}

fn joined(key: &str, name: &str) -> String {
    match key {
        "" => name.to_owned(),
        _ => format!("{key}.{name}"),
    }
}
