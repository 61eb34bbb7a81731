//! Where a header's fields lie, and how they are written and read. Both ends use it.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::model::Failure;
use crate::profile::suggestion;
use crate::protocol::described::cipher::Cipher;
use crate::protocol::described::codec::numbers::ByteOrder;
use crate::protocol::described::framing::mismatch;
use crate::protocol::described::transport::MOST_MESSAGE_BYTES;

pub const DEFAULT_FIELDS: [&str; 7] = [
    "length:2",
    "zero:1",
    "kind:1",
    "sequence:4",
    "rpc:2",
    "command:2",
    "crc32:4",
];
/// The values of `kind`, unless the profile says otherwise.
pub const NOTICE: u32 = 0;
pub const REQUEST: u32 = 1;
pub const REPLY: u32 = 2;

type Bytes = SmallVec<[u8; 32]>;

/// The width that stands for a varint, and the most bytes of one.
const VARINT: usize = 0;
const MOST_VARINT_BYTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    All,
    Rest,
    Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Length,
    Kind,
    Sequence,
    Rpc,
    Command,
    Checksum,
    /// Sent as zero, and not looked at.
    Zero,
    Constant(u64),
}

const ROLES: [(&str, Role); 7] = [
    ("length", Role::Length),
    ("zero", Role::Zero),
    ("kind", Role::Kind),
    ("sequence", Role::Sequence),
    ("rpc", Role::Rpc),
    ("command", Role::Command),
    ("crc32", Role::Checksum),
];

/// The fields that differ from message to message; 0 where the layout has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub kind: u32,
    pub sequence: u32,
    pub rpc: u32,
    pub command: u32,
}

/// One with varints or control frames is first fitted to each message, and is then as any other.
#[derive(Clone)]
pub struct Layout {
    fields: SmallVec<[(Role, Range<usize>); 8]>,
    varints: SmallVec<[Role; 4]>,
    /// The kinds after which a header ends at once.
    pub control_kinds: SmallVec<[u32; 4]>,
    pub order: ByteOrder,
    pub length_covers: Coverage,
    pub checksum_covers: Coverage,
    /// Whether a cipher takes the header as its associated data.
    pub is_authenticated: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Self::parse(&DEFAULT_FIELDS).expect("the default layout is valid")
    }
}

fn largest(width: usize) -> u64 {
    u64::MAX >> (64 - 8 * width)
}

fn parse_field(text: &str) -> Result<(Role, usize), String> {
    let plain = text.to_lowercase().replace(' ', "");
    let split = plain.split_once(':');
    let width = |text: &str| match text {
        "varint" => Some(VARINT),
        _ => text.parse().ok().filter(|width| (1..=8).contains(width)),
    };
    let Some((name, width)) = split.and_then(|(name, text)| Some((name, width(text)?))) else {
        return Err(format!(
            "{text:?} needs a width of 1 to 8 bytes or `varint`, as in \"length:2\""
        ));
    };
    let constant = match name.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => name.parse(),
    };
    match (ROLES.iter().find(|(known, _)| *known == name), constant) {
        (Some((_, Role::Checksum)), _) if width != 4 => Err("crc32 is 4 bytes wide".to_owned()),
        (Some((_, Role::Zero)), _) | (_, Ok(_)) if width == VARINT => {
            Err(format!("{text:?} needs a fixed width"))
        }
        (Some(&(_, role)), _) => Ok((role, width)),
        (_, Ok(value)) if value <= largest(width) => Ok((Role::Constant(value), width)),
        (_, Ok(_)) => Err(format!("{text:?}: the number does not fit its width")),
        _ => Err(format!(
            "{text:?} is neither a number nor a field; {}",
            suggestion(name, &ROLES.map(|(name, _)| name))
        )),
    }
}

impl Layout {
    /// Reads fields such as `length:2`. The order and the coverages are the default ones.
    pub fn parse(fields: &[impl AsRef<str>]) -> Result<Self, String> {
        let mut layout = Self {
            fields: SmallVec::new(),
            varints: SmallVec::new(),
            control_kinds: SmallVec::new(),
            order: ByteOrder::Little,
            length_covers: Coverage::All,
            checksum_covers: Coverage::Payload,
            is_authenticated: true,
        };
        for text in fields.iter().map(AsRef::as_ref) {
            let (role, width) = parse_field(text)?;
            if !matches!(role, Role::Zero | Role::Constant(_)) && layout.place(role).is_some() {
                return Err(format!("{text:?} is there twice"));
            }
            let start = layout.bytes();
            layout
                .fields
                .push((role, start..start + if width == VARINT { 4 } else { width }));
            layout.varints.extend((width == VARINT).then_some(role));
        }
        if layout.fields.is_empty() {
            return Err("needs at least one field".to_owned());
        }
        Ok(layout)
    }

    fn is_fixed(&self) -> bool {
        self.varints.is_empty() && self.control_kinds.is_empty()
    }

    /// `field` gives the width and the value of the field that starts at a place.
    fn fitted(&self, field: impl Fn(Role, Range<usize>) -> Option<(usize, u64)>) -> Option<Self> {
        let mut fitted = Self {
            fields: SmallVec::new(),
            ..self.clone()
        };
        for (role, place) in &self.fields {
            let start = fitted.bytes();
            let (width, value) = field(*role, start..start + place.len())?;
            fitted.fields.push((*role, start..start + width));
            if *role == Role::Kind && self.control_kinds.contains(&(value as u32)) {
                break;
            }
        }
        Some(fitted)
    }

    /// `None` until the header is whole.
    fn as_received(&self, bytes: &[u8]) -> Option<Cow<'_, Self>> {
        if self.is_fixed() {
            return (bytes.len() >= self.bytes()).then_some(Cow::Borrowed(self));
        }
        let fitted = self.fitted(|role, mut place| {
            if self.varints.contains(&role) {
                let rest = bytes.get(place.start..)?.iter().take(MOST_VARINT_BYTES - 1);
                place.end = place.start + rest.take_while(|&&byte| byte >= 0x80).count() + 1;
            }
            Some((place.len(), self.get(role, bytes.get(place)?)))
        });
        fitted.map(Cow::Owned)
    }

    fn as_sent(&self, head: Head, payload_bytes: usize) -> Cow<'_, Self> {
        let mut layout = Cow::Borrowed(self);
        // A length that counts itself may need another byte for doing so.
        for round in 0..if self.is_fixed() { 0 } else { 3 } {
            let fitted = self.fitted(|role, place| {
                let value = match layout.place(role) {
                    Some(_) if round == 0 && role == Role::Length => 0,
                    last => layout.value(role, &last.unwrap_or(0..0), head, payload_bytes),
                };
                let is_varint = self.varints.contains(&role);
                Some((
                    if is_varint {
                        prost::encoding::encoded_len_varint(value)
                    } else {
                        place.len()
                    },
                    value,
                ))
            });
            layout = Cow::Owned(fitted.expect("every field has a value"));
        }
        layout
    }

    pub fn bytes(&self) -> usize {
        self.fields.last().map_or(0, |(_, place)| place.end)
    }

    fn authenticated_bytes(&self) -> usize {
        if self.is_authenticated {
            self.bytes()
        } else {
            0
        }
    }

    pub fn place(&self, role: Role) -> Option<Range<usize>> {
        let found = self.fields.iter().find(|(known, _)| *known == role);
        found.map(|(_, place)| place.clone())
    }

    /// The largest value that a field of `Head` can have on the wire; 0 if it is not there.
    pub fn most(&self, role: Role) -> u32 {
        let place = self.place(role);
        place.map_or(0, |place| largest(place.len().min(4)) as u32)
    }

    fn put(&self, role: Role, value: u64, mut field: &mut [u8]) {
        if self.varints.contains(&role) {
            return prost::encoding::encode_varint(value, &mut field);
        }
        self.order.write(value, field);
    }

    fn get(&self, role: Role, field: &[u8]) -> u64 {
        if self.varints.contains(&role) {
            return field
                .iter()
                .rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
        }
        self.order.read(field)
    }

    /// Where the bytes start that the field at `place` covers.
    fn covered_from(&self, coverage: Coverage, place: &Range<usize>) -> usize {
        match coverage {
            Coverage::All => 0,
            Coverage::Rest => place.end,
            Coverage::Payload => self.bytes(),
        }
    }

    fn value(&self, role: Role, place: &Range<usize>, head: Head, payload_bytes: usize) -> u64 {
        match role {
            Role::Kind => head.kind.into(),
            Role::Sequence => head.sequence.into(),
            Role::Rpc => head.rpc.into(),
            Role::Command => head.command.into(),
            Role::Zero | Role::Checksum => 0,
            Role::Constant(value) => value,
            Role::Length => {
                (self.bytes() + payload_bytes - self.covered_from(self.length_covers, place)) as u64
            }
        }
    }

    /// Fills in a header, with zero for its checksum.
    fn fill(&self, head: Head, payload_bytes: usize, header: &mut [u8]) -> Result<(), Failure> {
        for (role, place) in &self.fields {
            let value = self.value(*role, place, head, payload_bytes);
            if *role == Role::Length && value > largest(place.len()) {
                let cause = format!("{value} bytes do not fit the header's length field");
                return Err(Failure::new("message_too_long", cause).without_retry());
            }
            self.put(*role, value, &mut header[place.clone()]);
        }
        Ok(())
    }

    /// `header` has zero for its checksum.
    fn checksum(&self, place: &Range<usize>, header: &[u8], payload: &[u8]) -> u64 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&header[self.covered_from(self.checksum_covers, place)..]);
        hasher.update(payload);
        hasher.finalize().into()
    }

    /// Puts header and payload into `frame`, which is empty.
    pub fn write(
        &self,
        head: Head,
        payload: &[u8],
        cipher: &mut Option<Box<dyn Cipher>>,
        frame: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let expected = payload.len() + cipher.as_ref().map_or(0, |it| it.overhead_bytes());
        let mut layout = self.as_sent(head, expected);
        frame.resize(layout.bytes(), 0);
        layout.fill(head, expected, frame)?;
        match cipher
            .as_mut()
            .filter(|_| !self.control_kinds.contains(&head.kind))
        {
            Some(cipher) => cipher.seal(
                &Bytes::from_slice(&frame[..layout.authenticated_bytes()]),
                payload,
                frame,
            )?,
            None => frame.extend_from_slice(payload),
        }
        let (size, sealed_bytes) = (layout.bytes(), frame.len() - layout.bytes());
        if sealed_bytes != expected {
            layout = self.as_sent(head, sealed_bytes);
            frame.splice(..size, std::iter::repeat_n(0, layout.bytes()));
            layout.fill(head, sealed_bytes, frame)?;
        }
        if let Some(place) = layout.place(Role::Checksum) {
            let (header, sealed) = frame.split_at_mut(layout.bytes());
            layout.put(
                Role::Checksum,
                layout.checksum(&place, header, sealed),
                &mut header[place],
            );
        }
        Ok(())
    }

    /// The size of the message that `bytes` start with, once its header is whole.
    pub fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        let Some(layout) = self.as_received(bytes) else {
            return Ok(None);
        };
        let Some(place) = layout.place(Role::Length) else {
            // A control frame that ends before the length has no payload.
            return Ok(Some(
                self.place(Role::Length)
                    .map_or(bytes.len(), |_| layout.bytes()),
            ));
        };
        let length = layout.get(Role::Length, &bytes[place.clone()]);
        let size = length.saturating_add(layout.covered_from(self.length_covers, &place) as u64);
        if size < layout.bytes() as u64 {
            return Err(mismatch(format!(
                "a length of {length} is less than the header"
            )));
        }
        if size > MOST_MESSAGE_BYTES as u64 {
            return Err(mismatch(format!(
                "a length of {length} is over the limit of 1 MiB"
            )));
        }
        Ok(Some(size as usize))
    }

    /// Checks a whole frame, and returns its header and its readable payload.
    pub fn read<'a>(
        &self,
        frame: &'a [u8],
        cipher: &mut Option<Box<dyn Cipher>>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<(Head, &'a [u8]), Failure> {
        let layout = self.as_received(frame).expect("it has been measured");
        let (header, payload) = frame.split_at(layout.bytes());
        let (mut head, mut header, mut is_whole) =
            (Head::default(), Bytes::from_slice(header), true);
        for (role, place) in &layout.fields {
            let value = layout.get(*role, &header[place.clone()]);
            match *role {
                Role::Kind => head.kind = value as u32,
                Role::Sequence => head.sequence = value as u32,
                Role::Rpc => head.rpc = value as u32,
                Role::Command => head.command = value as u32,
                Role::Constant(wanted) if value != wanted => {
                    return Err(mismatch(format!("a header has {value:#x} for {wanted:#x}")));
                }
                Role::Checksum => {
                    header[place.clone()].fill(0);
                    is_whole = value == layout.checksum(place, &header, payload);
                }
                Role::Length | Role::Zero | Role::Constant(_) => {}
            }
        }
        if !is_whole {
            let cause = format!("a message with command {} fails its crc32", head.command);
            let hint =
                "If every message does, check <table>.header.checksum_covers and byte_order.";
            return Err(Failure::new("bad_checksum", cause).with_hint(hint));
        }
        let Some(cipher) = cipher
            .as_mut()
            .filter(|_| !self.control_kinds.contains(&head.kind))
        else {
            return Ok((head, payload));
        };
        cipher.open(&header[..layout.authenticated_bytes()], payload, buffer)?;
        Ok((head, buffer))
    }

    /// The length of a frame's header, and its fields that say something of their own, for a trace.
    pub fn describe(&self, header: &[u8]) -> (usize, String) {
        let layout = self.as_received(header).expect("it is a whole frame");
        let mut text = String::new();
        for (name, role) in ROLES {
            if let Some(place) = layout.place(role)
                && !matches!(role, Role::Zero | Role::Checksum)
            {
                let _ = write!(text, " {name}={}", layout.get(role, &header[place]));
            }
        }
        (layout.bytes(), text)
    }
}
