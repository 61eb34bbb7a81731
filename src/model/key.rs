//! The name under which a metric, counter or gauge is stored, as in `mobile.action`.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

const SERVER: &str = "server";

/// A name, and whose figure it is: all bots', one group's or the server's. The dotted text is split
/// once, when a key is read, and keys sort as that text does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Key {
    text: Arc<str>,
    name_start: usize,
}

impl Key {
    pub fn of_group(group: &str, name: &str) -> Self {
        Self {
            text: format!("{group}.{name}").into(),
            name_start: group.len() + 1,
        }
    }

    /// A gauge that is read from the server.
    pub fn of_server(name: &str) -> Self {
        Self::of_group(SERVER, name)
    }

    /// Without the group.
    pub fn name(&self) -> &str {
        &self.text[self.name_start..]
    }

    /// `None` for a figure of all bots.
    pub fn group(&self) -> Option<&str> {
        Some(&self.text[..self.name_start.checked_sub(1)?])
    }

    /// For gauges, which no group has.
    pub fn is_of_server(&self) -> bool {
        self.group() == Some(SERVER)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self {
            text: text.into(),
            name_start: text.find('.').map_or(0, |dot| dot + 1),
        }
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.as_str().to_owned()
    }
}

impl Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for Key {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_was_read_equals_the_one_that_was_made() {
        let key = Key::from("mobile.action");
        assert_eq!(key, Key::of_group("mobile", "action"));
        assert_eq!((key.group(), key.name()), (Some("mobile"), "action"));
        assert_eq!(Key::from("action").group(), None);
        assert!(Key::from("server.tps").is_of_server() && !key.is_of_server());
    }
}
