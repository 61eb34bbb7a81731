//! Reads an item for its name.
//!
//! From 1.20.5 an item is a list of components with no lengths, so the next item can be found only
//! by knowing each one's layout. `items.txt` has them, in the notation that its generator explains.

use std::str::Chars;

use super::dialect::Dialect;
use super::ids::Release;
use super::since::{V1_13, V1_13_2, V1_14, V1_20_2, V1_20_5};
use super::text;
use super::wire::{Fields, Malformed};

const TABLE: &str = include_str!("items.txt");
const UNKNOWN: Malformed = Malformed("an item has a component of unknown layout");
/// Items within items, such as a bundle in a box.
const MOST_DEPTH: usize = 16;
const MOST_NAME_BYTES: usize = 128;
/// Enough for a head with its skin. A larger item is clicked as nothing, which a server corrects.
const MOST_ENCODED_BYTES: usize = 2048;

pub struct Item {
    /// Empty unless the server named it.
    pub name: Box<str>,
    /// Before 1.17, when a click repeats the item.
    pub encoded: Box<[u8]>,
}

/// An empty slot, on the wire.
pub fn nothing(protocol: i32) -> &'static [u8] {
    if protocol < V1_13_2 {
        &[0xff, 0xff]
    } else {
        &[0]
    }
}

/// Reads the packet that opens a window up to its title, and gives the window's number.
pub fn open_window(fields: &mut Fields<'_>, dialect: &Dialect) -> Result<i32, Malformed> {
    if dialect.release.number() < V1_14 {
        let (window, _kind) = (fields.u8()?, fields.bytes()?);
        return Ok(window.into());
    }
    let (window, _kind) = (fields.varint()?, fields.varint()?);
    Ok(window)
}

enum Layout {
    Bytes(usize),
    VarInt,
    String,
    Nbt,
    /// The name that a plugin gave, and the one that shows where it gave none.
    CustomName,
    ItemName,
    Item,
    /// An item whose kind comes before its count.
    ItemTemplate,
    /// A tag's name, or a list of ids.
    IdSet,
    List(Box<Layout>),
    All(Vec<Layout>),
    /// A VarInt says which follows. The last stands for all higher numbers too.
    OneOf(Vec<Layout>),
    Unknown,
}

impl Layout {
    /// `None` at a closing bracket and at the end.
    fn parse(notation: &mut Chars<'_>) -> Option<Self> {
        let rest =
            |notation: &mut Chars<'_>| std::iter::from_fn(|| Self::parse(notation)).collect();
        Some(match notation.next()? {
            ')' | '>' => return None,
            '(' => Self::All(rest(notation)),
            '<' => Self::OneOf(rest(notation)),
            '*' => Self::List(Self::parse(notation)?.into()),
            'v' => Self::VarInt,
            's' => Self::String,
            'n' => Self::Nbt,
            'C' => Self::CustomName,
            'N' => Self::ItemName,
            'I' => Self::Item,
            'T' => Self::ItemTemplate,
            'd' => Self::IdSet,
            other => (other.to_digit(10)).map_or(Self::Unknown, |it| Self::Bytes(it as usize)),
        })
    }
}

/// One release's components, by number.
pub struct Items(Vec<Layout>);

impl Items {
    pub fn of(release: Release) -> Self {
        let layouts = release
            .row_in(TABLE)
            .into_iter()
            .flat_map(|row| row.split(' '));
        Self(
            layouts
                .filter_map(|it| Layout::parse(&mut it.chars()))
                .collect(),
        )
    }

    pub fn read(
        &self,
        fields: &mut Fields<'_>,
        dialect: &Dialect,
    ) -> Result<Option<Item>, Malformed> {
        let (start, protocol) = (fields.0, dialect.release.number());
        let name = if protocol < V1_20_5 {
            read_with_nbt(fields, protocol)?
        } else if fields.varint()? > 0 {
            let _kind = fields.varint()?;
            Some(self.read_components(fields, 0)?)
        } else {
            None
        };
        let encoded = &start[..start.len() - fields.0.len()];
        let is_kept = protocol < super::since::V1_17 && encoded.len() <= MOST_ENCODED_BYTES;
        Ok(name.map(|name| Item {
            name: name[..name.floor_char_boundary(MOST_NAME_BYTES)].into(),
            encoded: if is_kept {
                encoded.into()
            } else {
                Box::default()
            },
        }))
    }

    /// Gives the name.
    fn read_components(&self, fields: &mut Fields<'_>, depth: usize) -> Result<String, Malformed> {
        if depth > MOST_DEPTH {
            return Err(Malformed("items are nested more than 16 deep"));
        }
        let (added, removed, mut name) = (fields.length()?, fields.length()?, String::new());
        for _ in 0..added {
            match self.0.get(fields.length()?).ok_or(UNKNOWN)? {
                Layout::CustomName => name = text::read(fields, true)?,
                Layout::ItemName if name.is_empty() => name = text::read(fields, true)?,
                layout => self.skip(layout, fields, depth)?,
            }
        }
        (0..removed).try_for_each(|_| fields.varint().map(drop))?;
        Ok(name)
    }

    fn skip(
        &self,
        layout: &Layout,
        fields: &mut Fields<'_>,
        depth: usize,
    ) -> Result<(), Malformed> {
        match layout {
            Layout::Bytes(count) => _ = fields.take(*count)?,
            Layout::VarInt => _ = fields.varint()?,
            Layout::String => _ = fields.bytes()?,
            Layout::Nbt | Layout::CustomName | Layout::ItemName => _ = fields.nbt(false)?,
            Layout::Item | Layout::ItemTemplate => {
                if fields.varint()? > 0 || matches!(layout, Layout::ItemTemplate) {
                    fields.varint()?;
                    self.read_components(fields, depth + 1)?;
                }
            }
            Layout::IdSet => match fields.length()? {
                0 => _ = fields.bytes()?,
                count => (1..count).try_for_each(|_| fields.varint().map(drop))?,
            },
            // No list is of empty things, so a false count soon runs out of bytes.
            Layout::List(each) => {
                (0..fields.length()?).try_for_each(|_| self.skip(each, fields, depth))?
            }
            Layout::All(parts) => parts
                .iter()
                .try_for_each(|it| self.skip(it, fields, depth))?,
            Layout::OneOf(cases) => {
                let case = cases.get(fields.length()?).or(cases.last());
                self.skip(case.ok_or(UNKNOWN)?, fields, depth)?;
            }
            Layout::Unknown => return Err(UNKNOWN),
        }
        Ok(())
    }
}

/// Gives the name, or `None` for an empty slot.
fn read_with_nbt(fields: &mut Fields<'_>, protocol: i32) -> Result<Option<String>, Malformed> {
    let is_present = match protocol {
        ..V1_13_2 => fields.i16()? >= 0,
        _ => fields.optional(Fields::varint)?.is_some(),
    };
    if !is_present {
        return Ok(None);
    }
    let _count_and_damage = fields.take(if protocol < V1_13 { 3 } else { 1 })?;
    let tree = fields.nbt(protocol < V1_20_2)?;
    let name = tree.get("display").and_then(|it| it.get("Name")?.string());
    Ok(Some(text::from_string(&name.unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(bytes: &[u8]) -> Result<Box<str>, Malformed> {
        let release = Release::named("1.21.1").unwrap();
        let item = Items::of(release).read(&mut Fields(bytes), &Dialect::of(release))?;
        Ok(item.unwrap().name)
    }

    #[test]
    fn every_release_with_components_has_its_row() {
        for release in Release::all().filter(|it| it.number() >= V1_20_5) {
            assert!(
                Items::of(release).0.len() > 50,
                "{release}: run tools/minecraft_things.py"
            );
        }
    }

    #[test]
    fn a_name_is_found_after_items_within_the_item_but_not_after_endless_ones() {
        const BUNDLE_OF_ONE: [u8; 6] = [1, 1, 1, 0, 30, 1];
        let named = |text| [5, 8, 0, 1, text];
        let bundle = [
            &[1, 1, 2, 0, 30, 1, 1, 1, 1, 0][..],
            &named(b'a'),
            &named(b'b'),
        ]
        .concat();
        assert_eq!(&*name(&bundle).unwrap(), "b");
        assert!(
            name(&BUNDLE_OF_ONE.repeat(100_000))
                .unwrap_err()
                .0
                .contains("nested")
        );
        assert_eq!(name(&[1, 1, 1, 0, 127]), Err(UNKNOWN));
    }
}
