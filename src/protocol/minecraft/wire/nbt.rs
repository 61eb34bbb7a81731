//! Reads NBT, the game's binary trees, in place: nothing is copied or built.

use std::borrow::Cow;

use super::{Fields, Malformed};

const END: u8 = 0;
const STRING: u8 = 8;
const LIST: u8 = 9;
const COMPOUND: u8 = 10;

/// The game's own limit.
const MOST_DEPTH: usize = 512;

/// One value of a tree whose shape has been checked. Asking it for another kind gives nothing.
#[derive(Clone, Copy, Debug)]
pub struct Tag<'a> {
    kind: u8,
    payload: &'a [u8],
}

impl<'a> Fields<'a> {
    /// A whole tree. Its root has a name before 1.20.2.
    pub fn nbt(&mut self, named: bool) -> Result<Tag<'a>, Malformed> {
        let kind = self.u8()?;
        if named && kind != END {
            self.nbt_string()?;
        }
        self.tag(kind, 0)
    }

    fn nbt_string(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.u16()?;
        self.take(length.into())
    }

    fn nbt_count(&mut self) -> Result<usize, Malformed> {
        usize::try_from(self.i32()?).map_err(|_| Malformed("an NBT length is negative"))
    }

    fn nbt_array(&mut self, width: usize) -> Result<usize, Malformed> {
        Ok(self.nbt_count()?.saturating_mul(width))
    }

    fn tag(&mut self, kind: u8, depth: usize) -> Result<Tag<'a>, Malformed> {
        if depth > MOST_DEPTH {
            return Err(Malformed("NBT is nested more than 512 deep"));
        }
        let start = self.0;
        let plain_bytes = match kind {
            END => 0,
            1 => 1,
            2 => 2,
            3 | 5 => 4,
            4 | 6 => 8,
            7 => self.nbt_array(1)?,
            11 => self.nbt_array(4)?,
            12 => self.nbt_array(8)?,
            STRING => self.u16()?.into(),
            LIST => {
                let (item, count) = (self.u8()?, self.nbt_count()?);
                if item == END && count > 0 {
                    return Err(Malformed("an NBT list has items of no kind"));
                }
                for _ in 0..count {
                    self.tag(item, depth + 1)?;
                }
                0
            }
            COMPOUND => {
                while self.entry(depth + 1)?.is_some() {}
                0
            }
            _ => return Err(Malformed("an NBT tag is of an unknown kind")),
        };
        self.take(plain_bytes)?;
        let payload = &start[..start.len() - self.0.len()];
        Ok(Tag { kind, payload })
    }

    fn entry(&mut self, depth: usize) -> Result<Option<(&'a [u8], Tag<'a>)>, Malformed> {
        match self.u8()? {
            END => Ok(None),
            kind => Ok(Some((self.nbt_string()?, self.tag(kind, depth)?))),
        }
    }
}

impl<'a> Tag<'a> {
    fn fields_of(self, kind: u8) -> Fields<'a> {
        Fields(if self.kind == kind { self.payload } else { &[] })
    }

    /// Its kind and its payload, as on the wire.
    pub fn encoded(self) -> (u8, &'a [u8]) {
        (self.kind, self.payload)
    }

    /// A compound's entry.
    pub fn get(self, name: &str) -> Option<Self> {
        let mut fields = self.fields_of(COMPOUND);
        let mut entries = std::iter::from_fn(|| fields.entry(0).ok()?);
        entries.find_map(|(known, tag)| (known == name.as_bytes()).then_some(tag))
    }

    /// A list's items.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut fields = self.fields_of(LIST);
        let (kind, count) = (fields.u8().unwrap_or(END), fields.nbt_count().unwrap_or(0));
        (0..count).map_while(move |_| fields.tag(kind, 0).ok())
    }

    pub fn integer(self) -> Option<i64> {
        let mut fields = Fields(self.payload);
        match self.kind {
            1 => fields.i8().ok().map(i64::from),
            2 => fields.i16().ok().map(i64::from),
            3 => fields.i32().ok().map(i64::from),
            4 => fields.i64().ok(),
            _ => None,
        }
    }

    /// NBT has strings in Java's modified UTF-8.
    pub fn string(self) -> Option<Cow<'a, str>> {
        let bytes = self.fields_of(STRING).nbt_string().ok()?;
        Some(simd_cesu8::mutf8::decode_lossy(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_values_and_stops_at_the_end_of_the_tree() {
        let bytes = b"\x0a\0\0\x09\0\x01l\x02\0\0\0\x02\xff\xc0\0\x07\x08\0\x01s\0\x02hi\0rest";
        let mut fields = Fields(bytes);
        let root = fields.nbt(true).unwrap();
        let list = root.get("l").unwrap().items().filter_map(Tag::integer);
        assert_eq!(list.collect::<Vec<_>>(), [-64, 7]);
        assert_eq!(root.get("s").unwrap().string().unwrap(), "hi");
        assert!(root.get("x").is_none());
        assert_eq!(fields.0, b"rest");
    }

    #[test]
    fn an_emoji_survives_the_java_encoding() {
        let tag = Fields(b"\x08\0\x09a\xc3\xa9\xed\xa0\xbd\xed\xb8\x80").nbt(false);
        assert_eq!(tag.unwrap().string().unwrap(), "aé😀");
    }

    #[test]
    fn deep_and_endless_trees_are_refused() {
        assert!(Fields(&b"\x0a\0\0".repeat(100_000)).nbt(true).is_err());
        assert!(Fields(b"\x09\0\x7f\xff\xff\xff").nbt(false).is_err());
    }
}
