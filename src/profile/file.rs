//! Reads a text file the same however an editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Problem;
use crate::model::decode;

/// The text of a UTF-8 or (with its byte order mark) UTF-16 file, with `\n` ending each line.
pub fn read_text(path: &Path, most_mebibytes: u64) -> Result<String, Problem> {
    let problem = |cause: String| Problem::new(format!("{}: {cause}", path.display()));
    let most_bytes = most_mebibytes << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| problem(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > most_bytes {
        return Err(problem(format!(
            "is over the limit of {most_mebibytes} MiB"
        )));
    }
    Ok(decode(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether this part of a file was in another encoding. That matters in a value, not in a comment.
pub fn is_undecodable(text: &str) -> bool {
    text.contains(['\0', char::REPLACEMENT_CHARACTER])
}

pub const SAVE_AS_UTF8: &str = "this is not UTF-8 text; save the file as UTF-8";
