//! Finds a profile, on disk or among those that ship, and lays the overrides over it.

use std::path::Path;

use super::{Node, Origin, Problem, read_text, suggestion};

/// The name and text of each file in `profiles/`.
pub const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

const MOST_MEBIBYTES: u64 = 1;

/// One key set from outside the file. Later ones win.
#[derive(Clone, Debug)]
pub struct Override {
    /// What to call it in an error, such as `--bots`.
    pub flag: &'static str,
    pub key: String,
    pub value: String,
}

impl Override {
    pub fn new(flag: &'static str, key: &str, value: impl ToString) -> Self {
        Self {
            flag,
            key: key.to_owned(),
            value: value.to_string(),
        }
    }
}

pub fn shipped(name: &str) -> Result<(&'static str, &'static str), Problem> {
    let plain = name.trim().to_lowercase().replace('_', "-");
    let plain = plain.trim_end_matches(".toml");
    let found = SHIPPED.iter().find(|(known, _)| *known == plain);
    found.copied().ok_or_else(|| {
        let names: Vec<&str> = SHIPPED.iter().map(|(name, _)| *name).collect();
        let advice = suggestion(plain, &names);
        Problem::new(format!("there is no profile or file {name:?}; {advice}"))
    })
}

pub fn open_shipped(name: &str) -> Result<(String, Node), Problem> {
    let (name, text) = shipped(name)?;
    let origin = Origin::new(&format!("profiles/{name}.toml"), Path::new(""));
    Ok((name.to_owned(), Node::parse(text, &origin)?))
}

/// The profile's name and its tree.
pub fn open(source: &str, overrides: &[Override]) -> Result<(String, Node), Problem> {
    let path = Path::new(source);
    // A missing `steady.toml` must not quietly become the shipped `steady`.
    let is_file = source.contains(['/', '\\', '.']) || path.is_file();
    let (name, mut root) = if is_file {
        let origin = Origin::new(source, path.parent().unwrap_or(Path::new("")));
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = read_text(path, MOST_MEBIBYTES)?;
        if text.trim().is_empty() {
            let remedy = "`tickswarm profiles steady` prints a profile to start from";
            return Err(Problem::new(format!("{source} is empty; {remedy}")));
        }
        (name.into_owned(), Node::parse(&text, &origin)?)
    } else {
        open_shipped(source)?
    };
    for Override { flag, key, value } in overrides {
        root.set(key, value, &Origin::new(flag, Path::new("")))?;
    }
    Ok((name, root))
}
