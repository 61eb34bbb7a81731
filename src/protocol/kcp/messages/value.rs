//! One value on its way from an account, a reply or the bot's pose into a request.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// Blanking out anything shorter would hit bytes that only happen to be the same.
const SHORTEST_SECRET_BYTES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Whole(i128),
    Real(f64),
    Flag(bool),
    Text(Box<str>),
    Bytes(Box<[u8]>),
}

impl Value {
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

    /// The bytes to look for and blank out, if this is a secret: as it is, and as a field may hold it.
    pub fn secret_forms(&self) -> Vec<Vec<u8>> {
        let mut forms = match self {
            Self::Text(text) => {
                let decoded = [from_hex(text), from_base64(text), self.bytes()];
                decoded
                    .into_iter()
                    .flatten()
                    .chain([text.as_bytes().to_vec()])
                    .collect()
            }
            Self::Bytes(bytes) => vec![bytes.to_vec()],
            Self::Whole(whole) => vec![whole.to_string().into_bytes()],
            _ => return Vec::new(),
        };
        // A small number would match by chance.
        if let Some(whole) = self.whole().filter(|whole| whole.unsigned_abs() >> 21 > 0) {
            let (mut varint, fixed) = (Vec::new(), (whole as u64).to_le_bytes());
            prost::encoding::encode_varint(whole as u64, &mut varint);
            let width = if u32::try_from(whole).is_ok() { 4 } else { 8 };
            forms.extend([varint, fixed[..width].to_vec()]);
        }
        forms.retain(|form| form.len() >= SHORTEST_SECRET_BYTES);
        forms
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
    let digits = text.chars().filter(|c| !c.is_whitespace());
    let digits: Vec<u32> = digits.map(|c| c.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, odd) = digits.as_chunks();
    let bytes = pairs.iter().map(|[high, low]| (high << 4 | low) as u8);
    odd.is_empty().then(|| bytes.collect())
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

/// A public key, whose length tells hex from Base64.
pub fn decode_key(value: &Value) -> Option<[u8; 32]> {
    let Value::Text(text) = value else {
        return value.bytes()?.try_into().ok();
    };
    let prefixed = text.contains(':').then(|| value.bytes()).flatten();
    let readings = [from_hex(text), from_base64(text), prefixed];
    readings
        .into_iter()
        .find_map(|bytes| bytes?.try_into().ok())
}
