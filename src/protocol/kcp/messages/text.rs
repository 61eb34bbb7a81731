//! A template whose variables have been looked up, so that filling it in needs no names.

use std::borrow::Cow;

use super::{Value, Values, Variable, Variables};
use crate::model::{Failure, Piece, Template};
use crate::profile::{self, Node, Problem};

enum Part {
    Literal(Value),
    Variable(Variable),
    Random(Template),
}

pub struct Text(Vec<Part>);

impl Text {
    pub fn parse(text: &str, variables: &Variables) -> Result<Self, String> {
        let parts = Template::parse(text)?
            .pieces
            .into_iter()
            .map(|piece| match piece {
                Piece::Text(text) => Ok(Part::Literal(Value::Text(text.into()))),
                Piece::Variable(name) => variables.require(&name).map(Part::Variable),
                random => Ok(Part::Random(Template {
                    pieces: vec![random],
                })),
            });
        parts.collect::<Result<_, _>>().map(Self)
    }

    /// Spaces inside quotes stay, since they are part of what is sent.
    pub fn read(node: &Node, variables: &Variables) -> Result<Self, Problem> {
        match &node.value {
            profile::Value::Scalar { text, .. } => {
                Self::parse(text, variables).map_err(|message| node.problem(message))
            }
            _ => Err(node.problem("expected one value, not a list or a table")),
        }
    }

    pub fn literal(value: Value) -> Self {
        Self(vec![Part::Literal(value)])
    }

    /// The value, if it is the same for every bot at all times.
    pub fn constant(&self) -> Option<Value> {
        match &self.0[..] {
            [] => Some("".into()),
            [Part::Literal(value)] => Some(value.clone()),
            _ => None,
        }
    }

    pub fn uses(&self, variable: Variable) -> bool {
        (self.0.iter()).any(|part| matches!(part, Part::Variable(used) if *used == variable))
    }

    /// A lone variable keeps its type; anything else is text.
    pub fn evaluate<'a>(&'a self, values: &'a Values) -> Result<Cow<'a, Value>, Failure> {
        match &self.0[..] {
            [Part::Variable(variable)] => values.get(*variable),
            [Part::Literal(value)] => Ok(Cow::Borrowed(value)),
            _ => Ok(Cow::Owned(Value::Text(
                self.render(values, |text, value| text.push_str(value))?
                    .into(),
            ))),
        }
    }

    /// `insert` appends each variable's value, escaped as its place demands.
    pub fn render(
        &self,
        values: &Values,
        insert: impl Fn(&mut String, &str),
    ) -> Result<String, Failure> {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(value) => text += &value.to_string(),
                Part::Variable(variable) => insert(&mut text, &values.get(*variable)?.to_string()),
                Part::Random(template) => {
                    text += &template.render(&mut *values.random.borrow_mut(), |_| None)
                }
            }
        }
        Ok(text)
    }
}
