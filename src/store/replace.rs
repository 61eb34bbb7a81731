//! Replaces a file as a whole.

use std::fs;
use std::path::{Path, PathBuf};

use super::Error;

/// Where a file is written before it takes the place of `path`.
pub(super) fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension(format!("{}.part", std::process::id()))
}

/// Writes a file so that a reader, or a kill, never meets half of it.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    let draft = draft_of(path);
    let written = (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(&draft, content))
        .and_then(|()| fs::rename(&draft, path));
    written.map_err(|error| {
        let _ = fs::remove_file(&draft);
        Error::unwritable(path, error)
    })
}

/// The same for each name and text, in one folder.
pub fn replace_files(folder: &Path, files: &[(&str, String)]) -> Result<(), Error> {
    (files.iter()).try_for_each(|(name, text)| replace_file(&folder.join(name), text))
}
