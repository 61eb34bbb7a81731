//! A message's template, compiled once into steps that write its bytes in any format.

use crate::model::Failure;
use crate::profile::{Node, Problem};
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::template::{Text, Value, Values};

type Write = Box<dyn Fn(&Value, &mut Vec<u8>) -> Result<(), String> + Send + Sync>;
type Finish = Box<dyn Fn(&mut Vec<u8>, usize) + Send + Sync>;

type Custom = Box<dyn Fn(&Values, &mut Vec<u8>) -> Result<(), Failure> + Send + Sync>;

enum Step {
    Constant(Vec<u8>),
    Value {
        text: Text,
        write: Write,
        name: Box<str>,
    },
    Wrapped(Encoder, Finish),
    Custom(Custom),
}

#[derive(Default)]
pub struct Encoder(Vec<Step>);

impl Encoder {
    pub fn add_constant(&mut self, bytes: &[u8]) {
        match self.0.last_mut() {
            Some(Step::Constant(last)) => last.extend_from_slice(bytes),
            _ => self.0.push(Step::Constant(bytes.to_vec())),
        }
    }

    /// `write` appends the value of `text`, or says what the field called `name` needs. That must
    /// leave the value out, which may be a secret. A constant is written here and now.
    pub fn add_value(
        &mut self,
        (node, name): (&Node, &str),
        text: Text,
        write: impl Fn(&Value, &mut Vec<u8>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Result<(), Problem> {
        if let Some(value) = text.constant() {
            let mut bytes = Vec::new();
            write(value, &mut bytes).map_err(|cause| node.problem(cause))?;
            self.add_constant(&bytes);
        } else {
            let (write, name) = (Box::new(write), name.into());
            self.0.push(Step::Value { text, write, name });
        }
        Ok(())
    }

    /// For bytes that no other step can write.
    pub fn add_custom(
        &mut self,
        write: impl Fn(&Values, &mut Vec<u8>) -> Result<(), Failure> + Send + Sync + 'static,
    ) {
        self.0.push(Step::Custom(Box::new(write)));
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Puts what `prefix` makes of the length of `content` in front of it.
    pub fn add_prefixed(
        &mut self,
        content: Self,
        prefix: impl Fn(usize, &mut Vec<u8>) + Send + Sync + 'static,
    ) {
        self.add_wrapped(content, move |wire, start| {
            let end = wire.len();
            prefix(end - start, wire);
            let prefix_bytes = wire.len() - end;
            wire[start..].rotate_right(prefix_bytes);
        });
    }

    /// Writes what `convert` makes of the bytes of `content`.
    pub fn add_converted(
        &mut self,
        content: Self,
        convert: impl Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'static,
    ) {
        self.add_wrapped(content, move |wire, start| {
            let mut bytes = Scratch::take();
            bytes.extend(wire.drain(start..));
            convert(&bytes, wire);
        });
    }

    /// `finish` changes what `content` wrote from the given place on.
    fn add_wrapped(
        &mut self,
        content: Self,
        finish: impl Fn(&mut Vec<u8>, usize) + Send + Sync + 'static,
    ) {
        self.0.push(Step::Wrapped(content, Box::new(finish)));
    }

    pub fn encode(&self, values: &Values, wire: &mut Vec<u8>) -> Result<(), Failure> {
        for step in &self.0 {
            match step {
                Step::Constant(bytes) => wire.extend_from_slice(bytes),
                Step::Value { text, write, name } => {
                    write(&*text.evaluate(values)?, wire).map_err(|cause| {
                        Failure::new("bad_value", format!("{name} {cause}"))
                            .with_hint("Check the variable that fills this field in the profile.")
                    })?;
                }
                Step::Custom(write) => write(values, wire)?,
                Step::Wrapped(content, finish) => {
                    let start = wire.len();
                    content.encode(values, wire)?;
                    finish(wire, start);
                }
            }
        }
        Ok(())
    }
}
