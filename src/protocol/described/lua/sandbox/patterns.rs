//! Lua's patterns, matched in counted steps. Lua's own matcher cannot be stopped once it backtracks.

use std::ops::Range;

/// It bounds the depth of the recursion too.
const MOST_PATTERN_BYTES: usize = 512;

#[derive(Clone, Copy)]
enum Class<'a> {
    Any,
    Byte(u8),
    /// What follows a `%`.
    Escaped(u8),
    /// What stands between the brackets.
    Set(&'a [u8]),
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Run {
        class: Class<'a>,
        least: usize,
        most: usize,
        is_lazy: bool,
    },
    Open(usize),
    Close(usize),
    Repeat(usize),
    Balanced(u8, u8),
    Frontier(Class<'a>),
    End,
}

#[derive(Clone)]
pub struct Capture {
    pub place: Range<usize>,
    /// Whether it is `()`, which gives its place and no text.
    pub is_position: bool,
}

pub struct Matcher<'a> {
    items: Vec<Item<'a>>,
    is_anchored: bool,
    pub captures: Vec<Capture>,
    pub steps: u64,
    most_steps: u64,
}

fn is_escaped(name: u8, byte: u8) -> bool {
    let is_member = match name.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'g' => byte.is_ascii_graphic(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return name == byte,
    };
    is_member != name.is_ascii_uppercase()
}

impl<'a> Class<'a> {
    fn take(pattern: &mut &'a [u8]) -> Result<Self, &'static str> {
        let (class, length) = match **pattern {
            [b'.', ..] => (Self::Any, 1),
            [b'%', name, ..] => (Self::Escaped(name), 2),
            [] | [b'%'] => return Err("ends with '%'"),
            [b'[', ..] => {
                // The first member may be a `]`.
                let mut end = 1 + usize::from(pattern.get(1) == Some(&b'^'));
                loop {
                    end += 1 + usize::from(*pattern.get(end).ok_or("missing ']'")? == b'%');
                    if pattern.get(end) == Some(&b']') {
                        break (Self::Set(&pattern[1..end]), end + 1);
                    }
                }
            }
            [byte, ..] => (Self::Byte(byte), 1),
        };
        *pattern = &pattern[length..];
        Ok(class)
    }

    fn holds(self, byte: u8) -> bool {
        let (mut members, is_wanted) = match self {
            Self::Any => return true,
            Self::Byte(own) => return own == byte,
            Self::Escaped(name) => return is_escaped(name, byte),
            Self::Set([b'^', members @ ..]) => (members, false),
            Self::Set(members) => (members, true),
        };
        loop {
            let (is_member, length) = match *members {
                [] => return !is_wanted,
                [b'%', name, ..] => (is_escaped(name, byte), 2),
                [low, b'-', high, ..] => ((low..=high).contains(&byte), 3),
                [own, ..] => (own == byte, 1),
            };
            if is_member {
                return is_wanted;
            }
            members = &members[length..];
        }
    }
}

impl<'a> Matcher<'a> {
    /// Past `most_steps`, nothing matches any more.
    pub fn new(mut pattern: &'a [u8], most_steps: u64) -> Result<Self, &'static str> {
        if pattern.len() > MOST_PATTERN_BYTES {
            return Err("over the limit of 512 bytes");
        }
        let is_anchored = pattern.first() == Some(&b'^');
        pattern = &pattern[is_anchored.into()..];
        let (mut items, mut captures, mut open) = (Vec::new(), Vec::new(), Vec::new());
        while !pattern.is_empty() {
            let (item, length) = match *pattern {
                [b'(', ..] => {
                    open.push(captures.len());
                    captures.push(Capture {
                        place: 0..0,
                        is_position: pattern.starts_with(b"()"),
                    });
                    (Item::Open(captures.len() - 1), 1)
                }
                [b')', ..] => (Item::Close(open.pop().ok_or("')' without '('")?), 1),
                [b'$'] => (Item::End, 1),
                [b'%', b'b', first, last, ..] => (Item::Balanced(first, last), 4),
                [b'%', b'f', b'[', ..] => {
                    pattern = &pattern[2..];
                    (Item::Frontier(Class::take(&mut pattern)?), 0)
                }
                [b'%', b'b' | b'f', ..] => return Err("'%b' needs two characters, and '%f' a set"),
                [b'%', digit @ b'0'..=b'9', ..] => {
                    let index = usize::from(digit - b'0').checked_sub(1);
                    let closed = index.filter(|it| *it < captures.len() && !open.contains(it));
                    (Item::Repeat(closed.ok_or("invalid capture index")?), 2)
                }
                _ => {
                    let class = Class::take(&mut pattern)?;
                    let (least, most, length) = match pattern.first() {
                        Some(b'*' | b'-') => (0, usize::MAX, 1),
                        Some(b'+') => (1, usize::MAX, 1),
                        Some(b'?') => (0, 1, 1),
                        _ => (1, 1, 0),
                    };
                    (
                        Item::Run {
                            class,
                            least,
                            most,
                            is_lazy: pattern.first() == Some(&b'-'),
                        },
                        length,
                    )
                }
            };
            items.push(item);
            pattern = &pattern[length..];
        }
        if !open.is_empty() {
            return Err("unfinished capture");
        }
        Ok(Self {
            items,
            is_anchored,
            captures,
            steps: 0,
            most_steps,
        })
    }

    /// The first match that starts at `from` or later.
    pub fn search(&mut self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let last = if self.is_anchored { from } else { text.len() };
        (from..=last).find_map(|start| Some(start..self.end(text, start, 0)?))
    }

    /// Where a match ends of the items from `index` on, which starts at `place`.
    fn end(&mut self, text: &[u8], place: usize, index: usize) -> Option<usize> {
        self.steps += 1;
        if self.steps > self.most_steps {
            return None;
        }
        let rest = &text[place..];
        let length = match self.items.get(index).copied() {
            None => return Some(place),
            Some(Item::Run {
                class,
                is_lazy: true,
                ..
            }) => {
                for length in 0..=rest.len() {
                    let end = self.end(text, place + length, index + 1);
                    if end.is_some()
                        || self.steps > self.most_steps
                        || !class.holds(*rest.get(length)?)
                    {
                        return end;
                    }
                }
                return None;
            }
            Some(Item::Run {
                class, least, most, ..
            }) => {
                let longest = rest
                    .iter()
                    .take(most)
                    .take_while(|&&it| class.holds(it))
                    .count();
                self.steps += longest as u64;
                return (least..=longest)
                    .rev()
                    .find_map(|it| self.end(text, place + it, index + 1));
            }
            Some(Item::Open(capture)) => {
                self.captures[capture].place.start = place;
                0
            }
            Some(Item::Close(capture)) => {
                self.captures[capture].place.end = place;
                0
            }
            Some(Item::Repeat(capture)) => {
                let Capture { place, is_position } = self.captures[capture].clone();
                self.steps += place.len() as u64;
                (!is_position && rest.starts_with(&text[place.clone()])).then_some(place.len())?
            }
            Some(Item::Balanced(first, last)) => {
                let mut depth = 1;
                2 + rest.strip_prefix(&[first])?.iter().position(|&byte| {
                    self.steps += 1;
                    depth += if byte == last {
                        -1
                    } else {
                        i64::from(byte == first)
                    };
                    depth == 0
                })?
            }
            Some(Item::Frontier(class)) => {
                let [before, after] =
                    [text[..place].last(), rest.first()].map(|it| class.holds(*it.unwrap_or(&0)));
                (after && !before).then_some(0)?
            }
            Some(Item::End) => rest.is_empty().then_some(0)?,
        };
        self.end(text, place + length, index + 1)
    }
}
