//! What payloads mean: the user's `.proto` files, the templates that fill them, and checks on replies.

mod checks;
mod commands;
mod document;
mod encoder;
mod proto;
mod scalar;
mod text;
mod value;
mod variables;

pub use checks::{Captures, Checks, Conditions, cause};
pub use commands::{Command, Commands, Direction};
pub use document::{Document, Path, Shape, decode, json_at};
pub use encoder::Encoder;
pub use proto::{read_built_in, read_files};
pub use text::Text;
pub use value::{Value, decode_key};
pub use variables::{Values, Variable, Variables, sounds_secret};

#[cfg(test)]
mod tests;
