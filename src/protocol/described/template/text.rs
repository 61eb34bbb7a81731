//! A template whose variables have been looked up, and whose value keeps its type.

use std::borrow::Cow;

use rand::RngExt;

use super::expression::{Expression, is_arithmetic};
use super::value::Value;
use super::variables::{Values, Variable, Variables};
use crate::model::{Failure, Piece, Template};
use crate::profile::{self, Node, Problem};

pub enum Text {
    /// The same for every bot at all times.
    Constant(Value),
    Template(Template<Expression>),
}

impl Text {
    pub fn parse(text: &str, variables: &Variables) -> Result<Self, String> {
        let template = Template::parse_with(text, |inner| is_arithmetic(inner, variables))?;
        let template = template.resolve(|inner| Expression::parse(inner, variables))?;
        Ok(match &template.pieces[..] {
            [] => Self::Constant("".into()),
            [Piece::Text(text)] => Self::Constant(text.as_str().into()),
            _ => Self::Template(template),
        })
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

    /// For a format that has no schema: a number or a switch without quotes is no text.
    pub fn read_typed(node: &Node, variables: &Variables) -> Result<Self, Problem> {
        match Value::of_json(&node.read()?) {
            Some(Value::Text(_)) | None => Self::read(node, variables),
            Some(value) => Ok(Self::Constant(value)),
        }
    }

    pub fn constant(&self) -> Option<&Value> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Template(_) => None,
        }
    }

    /// Whether it is one expression with no text around it.
    pub fn is_lone(&self) -> bool {
        matches!(self, Self::Template(it) if it.pieces.len() == 1)
    }

    pub fn uses(&self, variable: Variable) -> bool {
        let uses =
            |piece: &Piece<Expression>| matches!(piece, Piece::Variable(it) if it.uses(variable));
        matches!(self, Self::Template(it) if it.pieces.iter().any(uses))
    }

    /// A lone expression or random number keeps its type; anything else is text.
    pub fn evaluate<'a>(&'a self, values: &'a Values) -> Result<Cow<'a, Value>, Failure> {
        let value = match self {
            Self::Constant(value) => return Ok(Cow::Borrowed(value)),
            Self::Template(template) => match template.pieces[..] {
                [Piece::Variable(ref expression)] => return expression.evaluate(values),
                [Piece::RandomNumber(low, high)] => {
                    Value::Whole(values.random.borrow_mut().random_range(low..=high).into())
                }
                _ => Value::Text(self.render(values, String::push_str)?.into()),
            },
        };
        Ok(Cow::Owned(value))
    }

    /// `insert` appends each variable's value, escaped as its place demands.
    pub fn render(
        &self,
        values: &Values,
        insert: impl Fn(&mut String, &str),
    ) -> Result<String, Failure> {
        match self {
            Self::Constant(value) => Ok(value.to_string()),
            Self::Template(template) => {
                template.try_render(&mut *values.random.borrow_mut(), |expression, text| {
                    insert(text, &expression.evaluate(values)?.to_string());
                    Ok(())
                })
            }
        }
    }
}
