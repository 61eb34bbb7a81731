//! Payloads in a fixed layout of numbers, texts and lists.

use prost::encoding::{decode_varint, encode_varint};
use serde_json::Value as Json;

use super::document::bytes_as_json;
use super::numbers::ByteOrder;
use super::{Codec, Document, Encoder, Path, Scope};
use crate::profile::{self, Node, Problem, suggestion};
use crate::protocol::described::template::{Text, Value, Variable};

const MOST_FIXED_BYTES: usize = 65_536;
const NAMES: [&str; 14] = [
    "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64", "bool", "varint", "string",
    "bytes",
];

#[derive(Clone, Copy)]
pub struct Number {
    /// `u`, `i`, `f`, `b` for a switch or `v` for a varint.
    class: u8,
    width: usize,
    order: ByteOrder,
}

#[derive(Clone, Copy)]
pub enum Length {
    Prefixed(Number),
    /// Filled up with zeros.
    Fixed(usize),
    Rest,
}

pub enum Layout {
    Number(Number),
    Blob { is_text: bool, length: Length },
    List(Length, Box<Layout>),
    Fields(Vec<(String, Layout)>),
}

impl Number {
    fn parse(name: &str, order: ByteOrder) -> Option<Self> {
        let width = match name {
            "bool" => 1,
            "varint" => 8,
            _ if NAMES.contains(&name) => name[1..].parse::<usize>().ok()? / 8,
            _ => return None,
        };
        Some(Self {
            class: name.as_bytes()[0],
            width,
            order,
        })
    }

    /// A clock `wraps`, as it does in a game.
    fn put(self, value: &Value, wraps: bool, wire: &mut Vec<u8>) -> Result<(), String> {
        let real = || value.real().ok_or("needs a number");
        let bits = match (self.class, self.width) {
            (b'f', 4) => (real()? as f32).to_bits().into(),
            (b'f', _) => real()?.to_bits(),
            (b'b', _) => value.flag().ok_or("needs true or false")?.into(),
            (class, width) => {
                let least = if class == b'i' {
                    -1_i128 << (8 * width - 1)
                } else {
                    0
                };
                let most = least + (1 << (8 * width)) - 1;
                value.whole_within(least, most, wraps)? as u64
            }
        };
        match self.class {
            b'v' => encode_varint(bits, wire),
            _ => {
                let start = wire.len();
                wire.resize(start + self.width, 0);
                self.order.write(bits, &mut wire[start..]);
            }
        }
        Ok(())
    }

    fn take(self, bytes: &mut &[u8]) -> Option<Json> {
        if self.class == b'v' {
            return decode_varint(bytes).ok().map(Json::from);
        }
        let field = bytes.split_off(..self.width)?;
        let bits = self.order.read(field);
        Some(match (self.class, self.width) {
            (b'f', 4) => f64::from(f32::from_bits(bits as u32)).into(),
            (b'f', _) => f64::from_bits(bits).into(),
            (b'b', _) => (bits != 0).into(),
            (b'i', _) => self.order.read_signed(field).into(),
            _ => bits.into(),
        })
    }
}

impl Length {
    fn parse(text: &str, order: ByteOrder) -> Result<Self, String> {
        match (Number::parse(text, order), text.parse()) {
            (Some(number), _) if !b"fb".contains(&number.class) => Ok(Self::Prefixed(number)),
            (_, Ok(count @ 1..=MOST_FIXED_BYTES)) => Ok(Self::Fixed(count)),
            _ if text == "rest" => Ok(Self::Rest),
            _ => Err(format!(
                "a length is a type such as u16, a number up to {MOST_FIXED_BYTES}, or `rest`"
            )),
        }
    }

    /// Writes any prefix, and returns how many zeros have to follow the content.
    fn put(self, count: usize, wire: &mut Vec<u8>) -> Result<usize, String> {
        let too_long = || "is too long for its layout".to_owned();
        match self {
            Self::Prefixed(number) => number
                .put(&Value::Whole(count as i128), false, wire)
                .map(|()| 0)
                .map_err(|_| too_long()),
            Self::Fixed(room) => room.checked_sub(count).ok_or_else(too_long),
            Self::Rest => Ok(0),
        }
    }

    /// No count can be more than the bytes that are left.
    fn take(self, bytes: &mut &[u8]) -> Option<usize> {
        let count = match self {
            Self::Prefixed(number) => number.take(bytes)?.as_u64()?.try_into().ok()?,
            Self::Fixed(count) => count,
            Self::Rest => bytes.len(),
        };
        (count <= bytes.len()).then_some(count)
    }
}

impl Layout {
    pub fn read(node: &Node, order: ByteOrder) -> Result<Self, Problem> {
        let length = |text: &str| Length::parse(text.trim(), order).map_err(|it| node.problem(it));
        match &node.value {
            profile::Value::Table(entries) if !entries.is_empty() => {
                let field = |(name, node): &(String, Node)| Ok((name.clone(), Self::read(node, order)?));
                entries.iter().map(field).collect::<Result<_, _>>().map(Self::Fields)
            }
            profile::Value::List(items) if items.len() == 2 => Ok(Self::List(
                length(&items[0].read::<String>()?)?,
                Self::read(&items[1], order)?.into(),
            )),
            profile::Value::Scalar { text, .. } => {
                let text = text.trim().to_lowercase();
                match text.split_once(':').unwrap_or((&text, "rest")) {
                    (name @ ("string" | "bytes"), size) => Ok(Self::Blob { is_text: name == "string", length: length(size)? }),
                    _ => (Number::parse(&text, order).map(Self::Number))
                        .ok_or_else(|| node.problem(format!("{text:?} is no type; {}", suggestion(&text, &NAMES)))),
                }
            }
            _ => Err(node.problem("needs fields in their order, as in { x = \"f32\", name = \"string:u8\" }, or a list as [\"u8\", ITEM]")),
        }
    }

    /// A field that `node` leaves out is zero or empty.
    fn add(&self, encoder: &mut Encoder, node: &Node, scope: &Scope<'_>) -> Result<(), Problem> {
        let is_absent = node.items().is_empty();
        let text = |zero: &str| {
            if is_absent {
                Ok(Text::Constant(zero.into()))
            } else {
                Text::read(node, scope.variables)
            }
        };
        match *self {
            Self::Number(number) => {
                let text = text("0")?;
                let wraps = text.uses(Variable::NowMs);
                encoder.add_value((node, &node.key), text, move |value, wire| {
                    number.put(value, wraps, wire)
                })
            }
            Self::Blob { is_text, length } => {
                if let Some((content, _)) = scope.embedded(node)? {
                    let Length::Prefixed(number) = length else {
                        encoder.append(content);
                        return Ok(());
                    };
                    encoder.add_prefixed(content, move |count, wire| {
                        _ = number.put(&Value::Whole(count as i128), true, wire)
                    });
                    return Ok(());
                }
                encoder.add_value((node, &node.key), text("")?, move |value, wire| {
                    let decoded;
                    let bytes = match value {
                        Value::Text(text) if is_text => text.as_bytes(),
                        _ => {
                            decoded = value.bytes().ok_or("is not valid hex or Base64")?;
                            &decoded
                        }
                    };
                    let padding = length.put(bytes.len(), wire)?;
                    wire.extend_from_slice(bytes);
                    wire.resize(wire.len() + padding, 0);
                    Ok(())
                })
            }
            Self::List(length, ref item) => {
                let (mut prefix, blank) = (Vec::new(), Node::default());
                let missing = length
                    .put(node.items().len(), &mut prefix)
                    .map_err(|it| node.problem(it))?;
                encoder.add_constant(&prefix);
                let mut items = node
                    .items()
                    .iter()
                    .chain(std::iter::repeat_n(&blank, missing));
                items.try_for_each(|node| item.add(encoder, node, scope))
            }
            Self::Fields(ref fields) => {
                node.table("needs a table with the fields of its layout")?;
                node.check_keys(&Vec::from_iter(fields.iter().map(|(name, _)| name)))?;
                fields
                    .iter()
                    .try_for_each(|(name, field)| field.add(encoder, &node.at(name), scope))
            }
        }
    }

    fn take(&self, bytes: &mut &[u8]) -> Option<Json> {
        match self {
            Self::Number(number) => number.take(bytes),
            Self::Blob { is_text, length } => {
                let count = length.take(bytes)?;
                let blob = bytes.split_off(..count)?;
                Some(if *is_text {
                    String::from_utf8_lossy(blob).trim_end_matches('\0').into()
                } else {
                    bytes_as_json(blob)
                })
            }
            Self::List(length, item) => {
                let (count, mut items) = (length.take(bytes)?, Vec::new());
                while items.len() < count && !(bytes.is_empty() && matches!(length, Length::Rest)) {
                    items.push(item.take(bytes)?);
                }
                Some(items.into())
            }
            Self::Fields(fields) => {
                let field =
                    |(name, field): &(String, Self)| Some((name.clone(), field.take(bytes)?));
                fields.iter().map(field).collect()
            }
        }
    }
}

impl Codec for Layout {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let mut encoder = Encoder::default();
        self.add(&mut encoder, fields, scope)?;
        Ok(encoder)
    }

    fn check(&self, path: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
        let mut layout = self;
        for name in &path.0 {
            layout = match layout {
                Self::List(_, item) if name == "*" || name.parse::<usize>().is_ok() => item,
                Self::Fields(fields) => {
                    let names = Vec::from_iter(fields.iter().map(|(name, _)| name));
                    let found = fields.iter().find(|(known, _)| known == name);
                    &found
                        .ok_or_else(|| {
                            format!(
                                "the layout has no field `{name}`; {}",
                                suggestion(name, &names)
                            )
                        })?
                        .1
                }
                _ => return Err(format!("the layout has no `{path}`")),
            };
        }
        Ok(wanted)
    }

    /// Bytes past the layout's end are left alone, so it need only go as far as the fields of use.
    fn decode(&self, mut payload: &[u8]) -> Result<Box<dyn Document>, String> {
        Ok(Box::new(
            self.take(&mut payload)
                .ok_or("it ends before its layout does")?,
        ))
    }
}
