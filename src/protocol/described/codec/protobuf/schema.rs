//! Reads `.proto` files and their imports, with no `protoc`.

use std::path::{Path, PathBuf};

use prost_reflect::{DescriptorPool, MessageDescriptor};
use protox::Compiler;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::{editions, lowering};
use crate::profile::{Node, Problem, SAVE_AS_UTF8, read_text, suggestion};

const MOST_MEBIBYTES: u64 = 16;

/// Finds imports as `protoc` does, but reads a file however an editor saved it.
struct Folders(Vec<PathBuf>);

impl FileResolver for Folders {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let mut paths = self.0.iter().map(|folder| folder.join(name));
        let path = paths
            .find(|path| path.is_file())
            .ok_or_else(|| protox::Error::file_not_found(name))?;
        let source = read_text(&path, MOST_MEBIBYTES).map_err(protox::Error::new)?;
        if source.contains('\0') {
            return Err(protox::Error::new(format!(
                "{}: {SAVE_AS_UTF8}",
                path.display()
            )));
        }
        let rewritten = editions::as_proto2(&source);
        let parsed = File::from_source(name, rewritten.as_ref().unwrap_or(&source))?;
        let mut file = parsed.file_descriptor_proto().clone();
        lowering::lower(&mut file, rewritten.is_some());
        Ok(File::from_file_descriptor_proto(file))
    }
}

struct Source(String);

impl FileResolver for Source {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        File::from_source(name, &self.0)
    }
}

/// Reads a schema that is part of the program.
pub fn read_source(source: &'static str) -> DescriptorPool {
    let mut compiler = Compiler::with_file_resolver(Source(source.to_owned()));
    let opened = compiler.open_file("built_in.proto");
    opened.expect("the schema is valid").descriptor_pool()
}

/// Reads a schema that is written in the profile. It can have no imports.
pub fn read_inline(node: &Node) -> Result<DescriptorPool, Problem> {
    let mut compiler = Compiler::with_file_resolver(Source(node.read()?));
    let opened = compiler
        .open_file("proto")
        .map_err(|error| node.problem(format!("{error:?}")))?;
    Ok(opened.descriptor_pool())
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
            let remedy = if error.is_file_not_found() {
                "; list the folder that imports start from in <table>.import_paths"
            } else {
                ""
            };
            match error.file() {
                // Only this form of the error has the line and column.
                Some(_) => node.problem(format!("{error:?}{remedy}")),
                None => node.problem(format!("{error}{remedy}")),
            }
        })?;
    }
    lowering::finish(&compiler.descriptor_pool()).map_err(|cause| files.problem(cause))
}

/// Whether `name` is this full name, or its end.
pub fn is_named(full_name: &str, name: &str) -> bool {
    let before = full_name.strip_suffix(name.trim_start_matches('.'));
    before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

pub fn find_type(pool: &DescriptorPool, node: &Node) -> Result<MessageDescriptor, Problem> {
    let name: String = node.read()?;
    if let Some(message) = pool.get_message_by_name(&name) {
        return Ok(message);
    }
    let found: Vec<_> = pool
        .all_messages()
        .filter(|message| is_named(message.full_name(), &name))
        .collect();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => {
            let names: Vec<String> = pool
                .all_messages()
                .map(|message| message.name().to_owned())
                .collect();
            Err(node.problem(format!(
                "the schema has no message `{name}`; {}",
                suggestion(&name, &names)
            )))
        }
        [first, second, ..] => {
            let (first, second) = (first.full_name(), second.full_name());
            Err(node.problem(format!(
                "`{name}` could be {first} or {second}; write the full name"
            )))
        }
    }
}
