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

    pub fn join(&self, more: &[String]) -> Self {
        Self([&self.0, more].concat())
    }

    /// What is at this path in a payload that is still encoded. `child` goes down by one name.
    pub fn descend<'a>(
        &self,
        payload: &'a [u8],
        child: impl Fn(&'a [u8], &str) -> Option<&'a [u8]>,
    ) -> Option<&'a [u8]> {
        self.0.iter().try_fold(payload, |it, name| child(it, name))
    }

    /// The place of the first `*`, which stands for any entry of a list or a map.
    pub fn wildcard(&self) -> Option<usize> {
        self.0.iter().position(|name| name == "*")
    }

    /// The paths that this one stands for in a document.
    pub fn expand(&self, document: &dyn Document) -> Vec<Self> {
        let Some(place) = self.wildcard() else {
            return vec![self.clone()];
        };
        let list = Self(self.0[..place].to_vec());
        let keys = document.keys(&list).into_iter().filter(|key| key != "*");
        keys.flat_map(|key| {
            list.join(&[key])
                .join(&self.0[place + 1..])
                .expand(document)
        })
        .collect()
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
    /// How it is shown, where that differs: the name of an enum's value.
    pub label: Option<String>,
}

impl From<Value> for Found {
    fn from(value: Value) -> Self {
        Self {
            value,
            is_set: true,
            label: None,
        }
    }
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

    /// The indexes of a list, or the keys of a map.
    fn keys(&self, path: &Path) -> Vec<String>;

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
        Value::of_json(json_at(self, path)?).map(Found::from)
    }

    fn keys(&self, path: &Path) -> Vec<String> {
        match json_at(self, path) {
            Some(Json::Array(items)) => (0..items.len()).map(|it| it.to_string()).collect(),
            Some(Json::Object(entries)) => entries.keys().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn to_json(&self) -> Json {
        self.clone()
    }
}

/// In the form in which a profile writes bytes, so that what is captured can be sent again.
pub fn bytes_as_json(bytes: &[u8]) -> Json {
    format!("base64:{}", Value::Bytes(bytes.into())).into()
}
