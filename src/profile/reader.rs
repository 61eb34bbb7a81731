//! Feeds a `Node` to serde, forgiving what does not change the meaning: quotes around a number,
//! spaces around a value, letter case in a choice, one item where a list is expected.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use toml::Spanned;
use toml::de::DeValue;

use super::node::{Node, Value};
use super::{Problem, suggestion};

impl Node {
    /// Reads plain data. Give structs `deny_unknown_fields`, so that a misspelt key is an error.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        T::deserialize(Reader(self)).map_err(|error| error.place(self))
    }
}

/// An error is placed by the innermost node that it passes on its way up.
#[derive(Debug)]
enum Error {
    Loose(String),
    Placed(Problem),
}

impl Error {
    fn place(self, node: &Node) -> Problem {
        match self {
            Self::Loose(message) => node.problem(message),
            Self::Placed(problem) => problem,
        }
    }
}

fn within<T>(node: &Node, result: Result<T, Error>) -> Result<T, Error> {
    result.map_err(|error| Error::Placed(error.place(node)))
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loose(message) => formatter.write_str(message),
            Self::Placed(problem) => problem.fmt(formatter),
        }
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Loose(message.to_string())
    }

    fn unknown_field(field: &str, valid: &'static [&'static str]) -> Self {
        Self::Loose(format!("unknown key; {}", suggestion(field, valid)))
    }

    fn unknown_variant(variant: &str, valid: &'static [&'static str]) -> Self {
        let advice = suggestion(variant, valid);
        Self::Loose(format!("{variant:?} is not known; {advice}"))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Loose(format!("the key `{field}` is missing"))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Node);

impl<'a> Reader<'a> {
    fn text(self, expected: &str) -> Result<&'a str, Error> {
        match &self.0.value {
            Value::Scalar { text, .. } => Ok(text.trim()),
            Value::List(_) => Err(Error::Loose(format!("expected {expected}, not a list"))),
            Value::Table(_) => Err(Error::Loose(format!("expected {expected}, not a table"))),
        }
    }

    fn parsed<T>(self, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Error> {
        let text = self.text(expected)?;
        parse(text).ok_or_else(|| Error::Loose(format!("expected {expected}, not {text:?}")))
    }
}

fn whole(text: &str) -> Option<i128> {
    // Only `.0`: `1.000` may be someone's thousand.
    let text = text.strip_suffix(".0").unwrap_or(text);
    match DeValue::parse(text).map(Spanned::into_inner) {
        Ok(DeValue::Integer(it)) => i128::from_str_radix(it.as_str(), it.radix()).ok(),
        // A flag may have the leading zeros that TOML forbids.
        _ => text.parse().ok(),
    }
}

fn number(text: &str) -> Option<f64> {
    let number: f64 = text.replace('_', "").parse().ok()?;
    number.is_finite().then_some(number)
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let expected = match (<$type>::MIN, <$type>::BITS) {
                (0, 32..) => "a whole number of 0 or more".to_owned(),
                (_, 32..) => "a whole number".to_owned(),
                (least, _) => format!("a whole number from {least} to {}", <$type>::MAX),
            };
            visitor.$visit(self.parsed(&expected, |text| whole(text)?.try_into().ok())?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Error;

    whole_numbers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32, deserialize_i64 visit_i64 i64,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32, deserialize_u64 visit_u64 u64,
    }

    serde::forward_to_deserialize_any! { bytes byte_buf unit unit_struct ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0.value {
            Value::Table(_) => self.deserialize_map(visitor),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Scalar { text, quoted: true } => visitor.visit_str(text),
            Value::Scalar { text, .. } => match (whole(text), number(text), text.parse()) {
                (Some(whole), ..) if !text.contains('.') => match i64::try_from(whole) {
                    Ok(signed) => visitor.visit_i64(signed),
                    Err(_) => self.deserialize_u64(visitor),
                },
                (_, Some(number), _) => visitor.visit_f64(number),
                (.., Ok(switch)) => visitor.visit_bool(switch),
                _ => visitor.visit_str(text),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.parsed("true or false", switch)?)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.parsed("a number such as 2 or 0.5", number)?)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text("text")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Items(self.0.items().iter()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.0.value {
            Value::List(items) if items.len() == length => self.deserialize_seq(visitor),
            _ => Err(Error::Loose(format!("expected a list of {length} values"))),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0.value {
            Value::Table(entries) => visitor.visit_map(Entries(entries)),
            _ => Err(Error::Loose("expected a table of keys".to_owned())),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let [_] = self.0.entries() {
            return visitor.visit_enum(MapAccessDeserializer::new(Entries(self.0.entries())));
        }
        let text = self.text(&format!("one of {}", variants.join(", ")))?;
        let plain = |name: &str| name.to_lowercase().replace(['-', ' '], "_");
        let known = variants.iter().find(|name| plain(name) == plain(text));
        visitor.visit_enum(StrDeserializer::new(known.unwrap_or(&text)))
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let item = self.0.next();
        (item.map(|node| within(node, seed.deserialize(Reader(node))))).transpose()
    }
}

struct Entries<'a>(&'a [(String, Node)]);

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some((name, node)) = self.0.first() else {
            return Ok(None);
        };
        // Read like a value, so that a table can be keyed by numbers.
        within(node, seed.deserialize(Reader(&node.with_text(name)))).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (_, node) = (self.0.split_off_first()).expect("serde asks for the key first");
        within(node, seed.deserialize(Reader(node)))
    }
}
