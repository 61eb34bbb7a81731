//! One bot's variables, and the profile's texts that they fill.

mod expression;
mod text;
pub mod url;
mod value;
mod variables;

pub use text::Text;
pub use value::Value;
pub use variables::{Functions, Values, Variable, Variables};
