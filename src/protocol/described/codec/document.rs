//! A decoded payload or web reply, whose fields are found by dotted paths.

use std::fmt;

use serde_json::Value as Json;

use crate::protocol::described::template::Value;

/// Such as `servers.0.host`: a number picks from a list.
#[derive(Clone, Debug)]
pub struct Path(pub Vec<String>);

impl Path {
    pub fn new(text: &str) -> Self {
        let names = text.trim().trim_start_matches("$.").split(['.', '[', ']']);
        Self(
            names
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

pub struct Found {
    pub value: Value,
    /// False for a Protobuf field that was left out, and so has its default.
    pub is_set: bool,
    /// The name of an enum's value.
    pub label: Option<String>,
}

impl fmt::Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => label.fmt(formatter),
            None => self.value.fmt(formatter),
        }
    }
}

pub trait Document {
    fn find(&self, path: &Path) -> Option<Found>;

    /// All of it, for a trace.
    fn to_json(&self) -> Json;
}

pub fn json_at<'a>(json: &'a Json, path: &Path) -> Option<&'a Json> {
    path.0.iter().try_fold(json, |json, name| match json {
        Json::Array(items) => items.get(name.parse::<usize>().ok()?),
        _ => json.get(name),
    })
}

impl Document for Json {
    fn find(&self, path: &Path) -> Option<Found> {
        Some(Found {
            value: Value::of_json(json_at(self, path)?)?,
            is_set: true,
            label: None,
        })
    }

    fn to_json(&self) -> Json {
        self.clone()
    }
}
