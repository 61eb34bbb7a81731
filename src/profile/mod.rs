//! The profile: a TOML file and its overrides, checked once and then plain data.

mod accounts;
mod authority;
mod file;
mod group;
mod load;
mod movement;
mod node;
mod problem;
mod reader;
mod rules;
mod script;
mod secrets;
pub mod server;
mod source;
#[cfg(test)]
mod tests;
pub mod thresholds;
mod units;
mod verb;
mod whole;

pub use accounts::{AccountSettings, Accounts};
pub use authority::{read_authority, tls_ciphers, tls_client};
pub use file::{SAVE_AS_UTF8, is_undecodable, read_text};
pub use group::{Group, GroupSettings, Network, Probes};
pub use load::{Arrivals, Churn, Distribution, Load, Stage};
pub use movement::{Movement, Pattern};
pub use node::{Node, Origin, Value};
pub use problem::{Problem, suggestion};
pub use rules::{check_name, check_range, keys_of};
pub use script::{Choice, NumberOrText, Repeat, ScriptSettings, Step};
pub use secrets::{Secret, remove_typed};
pub use source::{Override, SHIPPED, shipped};
pub use units::{Bandwidth, Share, Time, parse_timestamp};
pub use verb::Verb;
pub use whole::{Profile, Settings};
