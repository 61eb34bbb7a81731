//! One bot's variables, and the profile's texts that they fill.

mod text;
mod value;
mod variables;

pub use text::Text;
pub use value::Value;
pub use variables::{Values, Variable, Variables};
