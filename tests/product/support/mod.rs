//! Starts the command and its peers, and reads what a run wrote.

mod folder;
mod process;

pub use folder::{Folder, Row};
pub use process::{Finished, Server, node, python, repository, tickswarm, witness};
