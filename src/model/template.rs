//! Text with `{variables}` in it, split once so that filling it in needs no parsing.

use std::convert::Infallible;

use rand::distr::{Alphanumeric, SampleString};
use rand::{Rng, RngExt};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece<V = String> {
    Text(String),
    /// `{name}`
    Variable(V),
    /// `{random:1..6}`: a whole number, both ends included.
    RandomNumber(i64, i64),
    /// `{random:8}`: that many letters and digits.
    RandomWord(u8),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template<V = String> {
    pub pieces: Vec<Piece<V>>,
}

impl Template {
    /// Braces around anything but a name stay text, so JSON needs no escaping; `{{name}}` is the
    /// text `{name}`.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_with(text, |_| false)
    }

    /// What stands in braces is a variable too if `is_expression` takes it.
    pub fn parse_with(text: &str, is_expression: impl Fn(&str) -> bool) -> Result<Self, String> {
        let placeholder = |text| {
            placeholder(text).or_else(|| {
                let rest = str::strip_prefix(text, '{')?;
                let end = rest.find(['{', '}', '"', '\''])?;
                Some(&rest[..end])
                    .filter(|inner| rest[end..].starts_with('}') && is_expression(inner))
            })
        };
        let mut template = Self::default();
        let mut rest = text;
        while let Some(open) = rest.find('{') {
            template.push_text(&rest[..open]);
            rest = &rest[open..];
            if let Some(inner) = placeholder(&rest[1..])
                && rest[inner.len() + 3..].starts_with('}')
            {
                template.push_text(&rest[1..inner.len() + 3]);
                rest = &rest[inner.len() + 4..];
            } else if let Some(inner) = placeholder(rest) {
                template.pieces.push(piece(inner)?);
                rest = &rest[inner.len() + 2..];
            } else {
                template.push_text("{");
                rest = &rest[1..];
            }
        }
        template.push_text(rest);
        Ok(template)
    }

    fn push_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    /// Looks each variable up, so that filling the template in needs no names.
    pub fn resolve<V>(
        self,
        find: impl Fn(&str) -> Result<V, String>,
    ) -> Result<Template<V>, String> {
        let pieces = self.pieces.into_iter().map(|piece| {
            Ok(match piece {
                Piece::Text(text) => Piece::Text(text),
                Piece::Variable(name) => Piece::Variable(find(&name)?),
                Piece::RandomNumber(low, high) => Piece::RandomNumber(low, high),
                Piece::RandomWord(length) => Piece::RandomWord(length),
            })
        });
        let pieces = pieces.collect::<Result<_, String>>()?;
        Ok(Template { pieces })
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Variable(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Fills the template in. A variable that `value` does not know stays as it was written.
    pub fn render(&self, random: &mut impl Rng, value: impl Fn(&str) -> Option<String>) -> String {
        let Ok(text) = self.try_render::<Infallible>(random, |name, text| {
            text.push_str(&value(name).unwrap_or_else(|| format!("{{{name}}}")));
            Ok(())
        });
        text
    }
}

impl<V> Template<V> {
    /// `insert` appends a variable's value to the text so far.
    pub fn try_render<E>(
        &self,
        random: &mut impl Rng,
        insert: impl Fn(&V, &mut String) -> Result<(), E>,
    ) -> Result<String, E> {
        let mut text = String::new();
        for piece in &self.pieces {
            match *piece {
                Piece::Text(ref literal) => text.push_str(literal),
                Piece::Variable(ref variable) => insert(variable, &mut text)?,
                Piece::RandomNumber(low, high) => {
                    text.push_str(&random.random_range(low..=high).to_string());
                }
                Piece::RandomWord(length) => {
                    Alphanumeric.append_string(random, &mut text, length.into());
                }
            }
        }
        Ok(text)
    }
}

/// What stands between the braces, if `text` starts with a placeholder.
fn placeholder(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('{')?;
    let end = rest.find(|c: char| !(c.is_alphanumeric() || "_.:-".contains(c)))?;
    let inner = &rest[..end];
    let named = inner.starts_with(|c: char| c.is_alphabetic() || c == '_');
    // `{Count:1}` in a Minecraft command is data, not a variable.
    let known_form = !inner.contains(':') || inner.starts_with("random:");
    (named && known_form && rest[end..].starts_with('}')).then_some(inner)
}

fn piece(inner: &str) -> Result<Piece, String> {
    let Some(argument) = inner.strip_prefix("random:") else {
        return Ok(Piece::Variable(inner.to_lowercase()));
    };
    let random = match argument.split_once("..") {
        None => argument.parse().ok().map(Piece::RandomWord),
        Some((low, high)) => match (low.parse(), high.parse()) {
            (Ok(low), Ok(high)) if low <= high => Some(Piece::RandomNumber(low, high)),
            _ => None,
        },
    };
    random.ok_or_else(|| {
        format!("{{{inner}}}: write {{random:1..6}} for a number, or {{random:8}} for 8 letters")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;

    fn render(text: &str) -> String {
        let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
        let value = |name: &str| (name == "name").then(|| "bot1".to_owned());
        Template::parse(text).unwrap().render(&mut random, value)
    }

    #[test]
    fn only_names_in_braces_are_variables() {
        assert_eq!(render(r#"{"a":{"b":"{Name}"}}"#), r#"{"a":{"b":"bot1"}}"#);
        assert_eq!(render("{{name}} {Count:1} {} {"), "{name} {Count:1} {} {");
    }

    #[test]
    fn random_values_have_the_asked_shape() {
        assert_eq!(render("{random:-4..-4}"), "-4");
        assert_eq!(render("{random:12}").len(), 12);
        assert!(Template::parse("{random:6..1}").is_err());
    }
}
