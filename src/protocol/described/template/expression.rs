//! Arithmetic in a template, as in `{round(x * 100)}`.

use std::borrow::Cow;
use std::sync::Arc;

use super::value::Value;
use super::variables::{Functions, Values, Variable, Variables};
use crate::model::Failure;
use crate::profile::suggestion;

/// It bounds the nesting too.
const MOST_CHARACTERS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Round,
    Floor,
    Abs,
    Sin,
    Cos,
    Text,
    Min,
    Max,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Each with its number of arguments.
const FUNCTIONS: [(&str, Function, usize); 8] = [
    ("round", Function::Round, 1),
    ("floor", Function::Floor, 1),
    ("abs", Function::Abs, 1),
    ("sin", Function::Sin, 1),
    ("cos", Function::Cos, 1),
    ("text", Function::Text, 1),
    ("min", Function::Min, 2),
    ("max", Function::Max, 2),
];
/// From the loosest to the tightest.
const OPERATORS: [&[(char, Function)]; 2] = [
    &[('+', Function::Add), ('-', Function::Subtract)],
    &[
        ('*', Function::Multiply),
        ('/', Function::Divide),
        ('%', Function::Remainder),
    ],
];

pub enum Expression {
    Number(Value),
    Variable(Variable),
    Call(Function, Vec<Expression>),
    UserCall(Arc<dyn Functions>, String, Vec<Expression>),
}

/// Whether text in braces is meant as arithmetic, rightly written or not. Words alone are not, as in
/// GraphQL, and nor is data such as `{Count:1}`.
pub fn is_arithmetic(inner: &str, variables: &Variables) -> bool {
    let mut words = inner.split(|c: char| !is_in_word(c));
    let has_variable = words.clone().any(|word| variables.find(word).is_some());
    let has_number = words.any(|word| word.parse::<f64>().is_ok());
    inner.starts_with("random:")
        || (!inner.contains([':', '='])
            && (inner.contains(['+', '-', '*', '/', '%', '^', '('])
                || (has_variable && has_number)))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

struct Parser<'a> {
    rest: &'a str,
    variables: &'a Variables,
}

impl Parser<'_> {
    fn take(&mut self, wanted: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(wanted);
        after.inspect(|after| self.rest = after).is_some()
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {wanted} at the end"),
            rest => format!("expected {wanted} at `{rest}`"),
        }
    }

    fn expect(&mut self, wanted: char) -> Result<(), String> {
        self.take(wanted)
            .then_some(())
            .ok_or_else(|| self.unexpected(&format!("`{wanted}`")))
    }

    fn chain(&mut self, level: usize) -> Result<Expression, String> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.chain(level + 1)?;
        while let Some(&(_, function)) = operators.iter().find(|(sign, _)| self.take(*sign)) {
            left = Expression::Call(function, vec![left, self.chain(level + 1)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression, String> {
        if self.take('-') {
            let zero = Expression::Number(Value::Whole(0));
            return Ok(Expression::Call(
                Function::Subtract,
                vec![zero, self.operand()?],
            ));
        }
        if self.take('(') {
            return self
                .chain(0)
                .and_then(|inner| self.expect(')').map(|()| inner));
        }
        let rest = self.rest.trim_start();
        let word;
        (word, self.rest) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
        if word.is_empty() {
            return Err(self.unexpected("a number or a variable"));
        }
        if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let number = number(&word.into()).ok_or_else(|| format!("`{word}` is no number"))?;
            return Ok(Expression::Number(number));
        }
        if !self.take('(') {
            return self.variables.require(word).map(Expression::Variable);
        }
        let own = self.variables.function_names();
        if let Some(functions) = self
            .variables
            .functions
            .clone()
            .filter(|_| own.iter().any(|it| it == word))
        {
            let mut arguments = Vec::new();
            while !self.take(')') {
                if !arguments.is_empty() {
                    self.expect(',')?;
                }
                arguments.push(self.chain(0)?);
            }
            return Ok(Expression::UserCall(functions, word.to_owned(), arguments));
        }
        let &(_, function, count) = FUNCTIONS.iter().find(|it| it.0 == word).ok_or_else(|| {
            format!(
                "`{word}` is no function; {}",
                suggestion(
                    word,
                    &Vec::from_iter(
                        FUNCTIONS
                            .iter()
                            .map(|it| it.0)
                            .chain(own.iter().map(String::as_str))
                    )
                )
            )
        })?;
        let argument = |place| {
            let argument = self.chain(0)?;
            self.expect(if place == count { ')' } else { ',' })
                .map(|()| argument)
        };
        Ok(Expression::Call(
            function,
            (1..=count).map(argument).collect::<Result<_, _>>()?,
        ))
    }
}

fn number(value: &Value) -> Option<Value> {
    match value {
        Value::Real(real) => Some(Value::Real(*real)),
        _ => (value.whole().map(Value::Whole)).or_else(|| value.real().map(Value::Real)),
    }
}

impl Function {
    /// Whole numbers stay whole, and so exact, except in a division.
    fn apply(self, a: &Value, b: &Value) -> Option<Value> {
        if let (&Value::Whole(a), &Value::Whole(b)) = (a, b) {
            match self {
                Self::Add => return a.checked_add(b).map(Value::Whole),
                Self::Subtract => return a.checked_sub(b).map(Value::Whole),
                Self::Multiply => return a.checked_mul(b).map(Value::Whole),
                Self::Remainder => return a.checked_rem_euclid(b).map(Value::Whole),
                _ => {}
            }
        }
        let (a, b) = (a.real()?, b.real()?);
        let real = match self {
            Self::Round => return Value::Real(a).whole().map(Value::Whole),
            Self::Floor => return Value::Real(a.floor()).whole().map(Value::Whole),
            Self::Abs => a.abs(),
            Self::Sin => a.to_radians().sin(),
            Self::Cos => a.to_radians().cos(),
            Self::Text => a,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a.rem_euclid(b),
        };
        real.is_finite().then_some(Value::Real(real))
    }
}

impl Expression {
    pub fn parse(text: &str, variables: &Variables) -> Result<Self, String> {
        // A column's name may hold a hyphen.
        if variables.find(text).is_some() || text.chars().all(is_in_word) {
            return variables.require(text).map(Self::Variable);
        }
        if text.len() > MOST_CHARACTERS {
            return Err(format!(
                "an expression is over {MOST_CHARACTERS} characters"
            ));
        }
        let mut parser = Parser {
            rest: text,
            variables,
        };
        let cause = match parser.chain(0) {
            Ok(whole) if parser.rest.trim().is_empty() => return Ok(whole),
            Ok(_) => parser.unexpected("one of + - * / %"),
            Err(cause) => cause,
        };
        Err(format!(
            "{{{text}}}: {cause} (to send it as text, double the braces)"
        ))
    }

    pub fn uses(&self, variable: Variable) -> bool {
        match self {
            Self::Number(_) => false,
            Self::Variable(used) => *used == variable,
            Self::Call(_, arguments) | Self::UserCall(.., arguments) => {
                arguments.iter().any(|it| it.uses(variable))
            }
        }
    }

    #[inline]
    pub fn evaluate<'a>(&'a self, values: &'a Values) -> Result<Cow<'a, Value>, Failure> {
        match self {
            Self::Number(value) => Ok(Cow::Borrowed(value)),
            Self::Variable(variable) => values.get(*variable),
            Self::UserCall(functions, name, arguments) => {
                let arguments = arguments
                    .iter()
                    .map(|it| it.evaluate(values).map(Cow::into_owned));
                functions
                    .call(name, &arguments.collect::<Result<Vec<_>, _>>()?)
                    .map(Cow::Owned)
            }
            Self::Call(function, arguments) => call(*function, arguments, values).map(Cow::Owned),
        }
    }
}

fn call(function: Function, arguments: &[Expression], values: &Values) -> Result<Value, Failure> {
    let first = arguments[0].evaluate(values)?;
    if function == Function::Text {
        return Ok(Value::Text(first.to_string().into()));
    }
    let second = match arguments.get(1) {
        Some(second) => number(&*second.evaluate(values)?),
        None => Some(Value::Whole(0)),
    };
    let result = number(&first)
        .zip(second)
        .and_then(|(a, b)| function.apply(&a, &b));
    result.ok_or_else(|| {
        Failure::new("bad_value", "an expression has no value")
            .with_hint("Check that its variables hold numbers, and that it divides by no zero.")
    })
}
