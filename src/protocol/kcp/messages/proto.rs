//! Reads `.proto` files and their imports, with no `protoc`.

use std::path::{Path, PathBuf};

use prost_reflect::DescriptorPool;
use protox::Compiler;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use crate::profile::{Node, Problem, read_text};

const BUILT_IN_SOURCE: &str = include_str!("../built_in.proto");
const MOST_MEBIBYTES: u64 = 16;

/// Finds imports as `protoc` does, but reads a file however an editor saved it.
struct Folders(Vec<PathBuf>);

impl FileResolver for Folders {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let mut paths = self.0.iter().map(|folder| folder.join(name));
        let path = paths
            .find(|path| path.is_file())
            .ok_or_else(|| protox::Error::file_not_found(name))?;
        File::from_source(
            name,
            &read_text(&path, MOST_MEBIBYTES).map_err(protox::Error::new)?,
        )
    }
}

struct BuiltIn;

impl FileResolver for BuiltIn {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        File::from_source(name, BUILT_IN_SOURCE)
    }
}

pub fn read_built_in() -> DescriptorPool {
    let mut compiler = Compiler::with_file_resolver(BuiltIn);
    let opened = compiler.open_file("built_in.proto");
    opened
        .expect("the built-in schema is valid")
        .descriptor_pool()
}

fn existing(node: &Node) -> Result<PathBuf, Problem> {
    let path = node.path(&node.read::<String>()?);
    (path.canonicalize())
        .map_err(|error| node.problem(format!("{} cannot be read: {error}", path.display())))
}

/// Imports are looked for in `import_paths`, then beside each of `files`.
pub fn read_files(files: &Node, import_paths: &Node) -> Result<DescriptorPool, Problem> {
    let mut folders: Vec<PathBuf> = import_paths
        .items()
        .iter()
        .map(existing)
        .collect::<Result<_, _>>()?;
    let paths: Vec<PathBuf> = files
        .items()
        .iter()
        .map(existing)
        .collect::<Result<_, _>>()?;
    let mut beside: Vec<PathBuf> = paths
        .iter()
        .filter_map(|path| path.parent().map(Path::to_owned))
        .collect();
    // Outer folders first, so that a file has the name by which the files above it import it.
    beside.sort_by_key(|folder| folder.components().count());
    folders.extend(beside);
    let mut resolver = ChainFileResolver::new();
    resolver.add(Folders(folders.clone()));
    resolver.add(GoogleFileResolver::new());
    let mut compiler = Compiler::with_file_resolver(resolver);
    for (node, path) in files.items().iter().zip(&paths) {
        if !path.is_file() {
            return Err(node.problem(format!(
                "{} is no file; list each .proto file",
                path.display()
            )));
        }
        let name = folders
            .iter()
            .find_map(|folder| path.strip_prefix(folder).ok());
        compiler.open_file(name.unwrap_or(path)).map_err(|error| {
            let remedy = match error.is_file_not_found() {
                true => "; list the folder that imports start from in kcp.import_paths",
                false => "",
            };
            match error.file() {
                // Only this form of the error has the line and column.
                Some(_) => node.problem(format!("{error:?}{remedy}")),
                None => node.problem(format!("{error}{remedy}")),
            }
        })?;
    }
    Ok(compiler.descriptor_pool())
}
