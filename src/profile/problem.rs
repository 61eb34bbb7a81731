//! What is wrong with a profile or an input file, in words that name the place and the remedy.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(String);

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Problem {}

/// Ends a message about a name that is not known: the nearest valid one, and the whole choice.
pub fn suggestion(written: &str, valid: &[impl AsRef<str>]) -> String {
    const MOST_LISTED: usize = 24;
    let names: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
    let written = written.trim().to_lowercase();
    let similarity = |name: &str| strsim::jaro_winkler(&written, &name.to_lowercase());
    let nearest = (names.iter()).max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    match nearest {
        None => "nothing is valid here".to_owned(),
        Some(nearest) if names.len() > MOST_LISTED => format!("did you mean `{nearest}`?"),
        Some(nearest) if similarity(nearest) < 0.7 => {
            format!("use one of: {}", names.join(", "))
        }
        Some(nearest) => format!("did you mean `{nearest}`? (valid: {})", names.join(", ")),
    }
}
