//! A number or a name that tells messages apart.

use std::borrow::Cow;
use std::fmt;

/// A message's type as it is on the wire.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    Number(i64),
    Name(Cow<'a, str>),
}

impl<'a> Key<'a> {
    /// Digits are a number, since one game writes `3` where another writes `"3"`.
    pub fn of_text(text: Cow<'a, str>) -> Self {
        text.parse().map_or(Self::Name(text), Self::Number)
    }

    pub fn to_owned(&self) -> Key<'static> {
        match self {
            Self::Number(number) => Key::Number(*number),
            Self::Name(name) => Key::Name(name.to_string().into()),
        }
    }

    pub fn borrowed(&self) -> Key<'_> {
        match self {
            Self::Number(number) => Key::Number(*number),
            Self::Name(name) => Key::Name(Cow::Borrowed(name)),
        }
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}
