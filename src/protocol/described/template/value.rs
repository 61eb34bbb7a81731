//! One value on its way from an account, a reply or the bot's pose into a request.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value as Json;

use crate::model::Secrets;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Whole(i128),
    Real(f64),
    Flag(bool),
    Text(Box<str>),
    Bytes(Box<[u8]>),
}

impl Value {
    /// A list or an object is its text.
    pub fn of_json(json: &Json) -> Option<Self> {
        match json {
            Json::Null => None,
            Json::Bool(flag) => Some(Self::Flag(*flag)),
            Json::Number(number) => {
                (number.as_i128().map(Self::Whole)).or(number.as_f64().map(Self::Real))
            }
            Json::String(text) => Some(text.as_str().into()),
            nested => Some(nested.to_string().as_str().into()),
        }
    }

    /// A measured number is rounded, but text must spell a whole one.
    pub fn whole(&self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(*whole),
            Self::Real(real) => real.is_finite().then(|| real.round() as i128),
            Self::Flag(flag) => Some((*flag).into()),
            Self::Text(text) => {
                let digits = text.trim().replace('_', "");
                match digits.strip_prefix("0x") {
                    Some(hex) => i128::from_str_radix(hex, 16).ok(),
                    None => digits.strip_suffix(".0").unwrap_or(&digits).parse().ok(),
                }
            }
            Self::Bytes(_) => None,
        }
    }

    /// For a field of this range. A clock `wraps` in it, as it does in a game.
    pub fn whole_within(&self, least: i128, most: i128, wraps: bool) -> Result<i128, String> {
        let whole = self
            .whole()
            .filter(|it| wraps || (least..=most).contains(it));
        whole.ok_or_else(|| format!("needs a whole number from {least} to {most}"))
    }

    /// A number that has no fraction.
    pub fn exact_whole(&self) -> Option<i64> {
        match *self {
            Self::Whole(whole) => whole.try_into().ok(),
            Self::Real(real) => {
                Some(real as i64).filter(|&whole| whole as f64 == real && whole != i64::MAX)
            }
            _ => None,
        }
    }

    pub fn real(&self) -> Option<f64> {
        match self {
            Self::Real(real) => Some(*real),
            Self::Text(text) => text.trim().replace('_', "").parse().ok(),
            _ => self.whole().map(|whole| whole as f64),
        }
    }

    pub fn flag(&self) -> Option<bool> {
        match self {
            Self::Text(text) if text.trim().eq_ignore_ascii_case("true") => Some(true),
            Self::Text(text) if text.trim().eq_ignore_ascii_case("false") => Some(false),
            _ => self
                .whole()
                .filter(|whole| (0..=1).contains(whole))
                .map(|whole| whole == 1),
        }
    }

    /// Text is its UTF-8, unless it starts with `hex:` or `base64:`.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Some(bytes.to_vec()),
            Self::Text(text) => match text.split_once(':') {
                Some(("hex", digits)) => from_hex(digits),
                Some(("base64", letters)) => from_base64(letters),
                _ => Some(text.as_bytes().to_vec()),
            },
            _ => Some(self.to_string().into_bytes()),
        }
    }

    /// A 32-byte key, whose length tells hex from Base64.
    pub fn key(&self) -> Option<[u8; 32]> {
        let bytes = match self {
            Self::Text(text) if text.contains(':') => self.bytes(),
            Self::Text(text) if text.len() >= 64 => from_hex(text),
            Self::Text(text) => from_base64(text),
            _ => self.bytes(),
        };
        bytes?.try_into().ok()
    }

    pub fn add_to(&self, secrets: &mut Secrets) {
        let bytes = match self {
            Self::Bytes(bytes) => bytes.to_vec(),
            Self::Text(_) | Self::Whole(_) => self.to_string().into_bytes(),
            Self::Real(_) | Self::Flag(_) => return,
        };
        // Anything shorter would hit bytes that only happen to be the same.
        if bytes.len() >= 4 {
            secrets.add(bytes);
        }
    }

    /// Whether `wanted`, which is often text from the profile, says the same in this value's type.
    pub fn equals(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Whole(whole), _) => wanted.whole() == Some(*whole),
            // A `float` field cannot hold all the digits of what it was given.
            (Self::Real(real), _) => wanted
                .real()
                .is_some_and(|other| other == *real || f64::from(other as f32) == *real),
            (Self::Flag(flag), _) => wanted.flag() == Some(*flag),
            (Self::Text(text), Self::Text(other)) => text == other,
            (Self::Text(text), _) => **text == wanted.to_string(),
            (Self::Bytes(bytes), _) => wanted.bytes().is_some_and(|other| other == **bytes),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(formatter),
            Self::Real(real) => real.fmt(formatter),
            Self::Flag(flag) => flag.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::Bytes(bytes) => STANDARD.encode(bytes).fmt(formatter),
        }
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    hex::decode(String::from_iter(text.split_whitespace())).ok()
}

/// In either alphabet, with or without padding.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    let plain = text
        .trim()
        .trim_end_matches('=')
        .replace('-', "+")
        .replace('_', "/");
    STANDARD_NO_PAD.decode(plain).ok()
}
