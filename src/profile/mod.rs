//! The profile: a TOML file and its overrides, checked once and then plain data.

mod authority;
mod file;
mod node;
mod problem;
mod reader;
mod units;

pub use authority::read_authority;
pub use file::read_text;
pub use node::{Node, Origin, Value};
pub use problem::{Problem, suggestion};
pub use units::{Bandwidth, Secret, Share, Time};
