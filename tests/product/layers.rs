//! Holds the source to the table of layers in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::support::repository;

const MAY_IMPORT: &[(&str, &str)] = &[
    ("model", ""),
    ("profile", "model"),
    ("world", "model"),
    ("bot", "model profile world"),
    ("protocol", "model profile world"),
    ("net", "model profile"),
    ("swarm", "model profile bot net"),
    ("scenario", "model profile bot protocol swarm"),
    ("monitor", "model profile swarm"),
    ("store", "model profile protocol"),
    ("report", "model profile store"),
    ("control", "model profile swarm scenario store report"),
    ("practice", "model profile world net protocol"),
];
const PURE: [&str; 4] = ["model", "world", "bot", "protocol"];
const IMPURE: [&str; 7] = [
    "tokio::",
    "mio::",
    "TcpStream",
    "UdpSocket",
    "Instant",
    "SystemTime",
    "Timestamp::now",
];

/// Each file's code, without comments and tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .ends_with("tests") =>
        {
            Vec::new()
        }
        None => sources(&path),
        Some(extension) if extension != "rs" => Vec::new(),
        Some(_) => {
            let text = std::fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            vec![(path, code.collect::<Vec<_>>().join("\n"))]
        }
    };
    paths.flat_map(read).collect()
}

fn breaches(part: &str, allowed: &str, code: &str) -> Vec<String> {
    let imports = code.split("crate::").skip(1);
    let imports = imports.map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next().unwrap());
    let foreign =
        imports.filter(|&it| it != part && !allowed.split_whitespace().any(|ok| ok == it));
    let banned: &[&str] = match part {
        "practice" => &["SessionFactory", "Outbox", "::client", "::session", "ENTRY"],
        _ if PURE.contains(&part) => &IMPURE,
        _ => &[],
    };
    let banned = banned.iter().copied().filter(|word| code.contains(word));
    foreign.chain(banned).map(str::to_owned).collect()
}

#[test]
fn each_part_imports_only_what_its_layer_may() {
    for &(part, allowed) in MAY_IMPORT {
        let files = sources(&repository("src").join(part));
        assert!(!files.is_empty());
        for (path, code) in files {
            assert_eq!(breaches(part, allowed, &code), [""; 0], "in {path:?}");
        }
    }
}

#[test]
fn nothing_imports_the_command_line_not_even_a_test() {
    fn check(path: &Path) {
        if path.is_dir() {
            let entries = std::fs::read_dir(path).unwrap().flatten();
            (entries.filter(|it| it.file_name() != "cli")).for_each(|it| check(&it.path()));
        } else {
            let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
            assert!(!text.contains("crate::cli"), "in {path:?}");
        }
    }
    check(&repository("src"));
}

#[test]
fn only_serve_knows_a_protocol_by_name_in_the_layers_above() {
    for part in ["cli", "control", "scenario", "report", "monitor"] {
        for (path, code) in sources(&repository("src").join(part)) {
            // The examples in --help include those of `serve`.
            let is_exempt = |it: &std::ffi::OsStr| {
                ["serve", "serve.rs", "examples.rs"]
                    .iter()
                    .any(|name| it == *name)
            };
            let is_exempt = path
                .strip_prefix(repository("src"))
                .unwrap()
                .iter()
                .any(is_exempt);
            let named = ["minecraft", "kcp", "mms"].map(|name| code.to_lowercase().contains(name));
            assert!(is_exempt || named == [false; 3], "in {path:?}");
        }
    }
}

#[test]
fn a_breach_is_found() {
    let code = "use crate::model::A; use crate::net::B; use crate::{cli}; Instant::now()";
    assert_eq!(breaches("bot", "model", code), ["net", "", "Instant"]);
}

/// Each may import those before it, and `scratch`.
const DESCRIBED_LAYERS: [&str; 8] = [
    "template",
    "codec",
    "cipher",
    "transport",
    "framing",
    "stack",
    "flow",
    "protocols",
];

type Module = Vec<String>;

/// The paths in a `use` tree, such as `a::{b, c::d}`.
fn use_paths(prefix: &str, tree: &str) -> Vec<String> {
    let Some((start, inner)) = tree.split_once('{') else {
        return vec![format!(
            "{prefix}{}",
            tree.split(" as ").next().unwrap().trim()
        )];
    };
    let mut depth = 0;
    let items = inner.trim_end().strip_suffix('}').unwrap().split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    let prefix = format!("{prefix}{}", start.trim());
    items
        .filter(|it| !it.trim().is_empty())
        .flat_map(|it| use_paths(&prefix, it))
        .collect()
}

/// What a module names in its `use` lines, from the crate's root.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let statements = code.split(';').filter_map(|it| {
        it.rsplit_once("use ")
            .filter(|(before, _)| !before.ends_with(char::is_alphabetic))
    });
    let paths = statements
        .filter(|(_, tree)| !tree.contains(['"', '(', '=']))
        .flat_map(|(_, tree)| use_paths("", tree));
    let absolute = |path: String| {
        path.split("::").fold(module.clone(), |mut whole, name| {
            match name {
                "crate" => whole.clear(),
                "super" => _ = whole.pop(),
                "self" => {}
                _ => whole.push(name.to_owned()),
            }
            whole
        })
    };
    paths.map(absolute).collect()
}

/// For each file, those that define what it imports. A folder's `mod.rs` only passes names on.
fn import_graph(files: &[(Module, String)]) -> BTreeMap<Module, BTreeSet<Module>> {
    let named = BTreeMap::from_iter(
        files
            .iter()
            .map(|(module, code)| (module, imports(module, code))),
    );
    let home = |path: &Module| {
        let mut path = path.clone();
        for _ in 0..8 {
            let length = (0..=path.len()).rfind(|&it| named.contains_key(&path[..it].to_vec()))?;
            let module = path[..length].to_vec();
            let is_ours = |it: &&Module| {
                it.len() > 1
                    && (length + 1..it.len())
                        .chain([it.len() - 1])
                        .any(|end| end != length && named.contains_key(&it[..end].to_vec()))
            };
            match named[&module]
                .iter()
                .filter(is_ours)
                .find(|it| it.last() == path.get(length) && **it != path)
            {
                Some(source) => path = source.clone(),
                None => return Some(module),
            }
        }
        None
    };
    let edges = |(module, paths): (&&Module, &Vec<Module>)| {
        (module.to_vec(), paths.iter().filter_map(home).collect())
    };
    named.iter().map(edges).collect()
}

fn crate_graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let root = repository("src");
    let module = |path: PathBuf| {
        let path = path.strip_prefix(&root).unwrap().with_extension("");
        let names = path.iter().map(|it| it.to_str().unwrap().to_owned());
        Vec::from_iter(names.filter(|it| it != "mod" && it != "lib"))
    };
    import_graph(&Vec::from_iter(
        sources(&root)
            .into_iter()
            .map(|(path, code)| (module(path), code)),
    ))
}

/// The files that can be reached from themselves. A folder's own files may use its `mod.rs`, and it them.
fn in_circles(mut graph: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    for (module, others) in &mut graph {
        others.retain(|other| !other.starts_with(module) && !module.starts_with(other));
    }
    let is_in_circle = |start: &&Module| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = open.pop() {
            open.extend(graph[module].iter().filter(|&it| seen.insert(it)));
        }
        seen.contains(start)
    };
    graph
        .keys()
        .filter(is_in_circle)
        .map(|it| it.join("/"))
        .collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(crate_graph()), [""; 0]);
}

#[test]
fn a_circle_is_found_through_a_name_that_is_passed_on() {
    let files = [
        ("a", "pub use one::One;\nuse two::Two;"),
        ("a/one", "use super::{Two, x::{y}};"),
        ("a/two", "use crate::b::B;"),
        ("b", "use crate::a::One;"),
        ("c", "use crate::b::B;"),
    ];
    let files = files.map(|(name, code)| {
        (
            name.split('/').map(str::to_owned).collect(),
            code.to_owned(),
        )
    });
    assert_eq!(in_circles(import_graph(&files)), ["a/one", "a/two", "b"]);
}

#[test]
fn each_layer_of_described_games_imports_only_those_under_it() {
    let layer = |module: &Module| {
        let name = module.get(2).filter(|_| module[1] == "described")?;
        DESCRIBED_LAYERS.iter().position(|it| it == name)
    };
    let graph = crate_graph();
    assert_eq!(
        BTreeSet::from_iter(graph.keys().filter_map(layer)).len(),
        DESCRIBED_LAYERS.len()
    );
    for (module, others) in graph.iter().filter(|(it, _)| layer(it).is_some()) {
        for other in others.iter().filter(|it| layer(it).is_some()) {
            assert!(
                layer(other) <= layer(module),
                "{module:?} imports {other:?}"
            );
            // The flow knows the layers' traits, and none of their kinds.
            let is_trait =
                other.len() == 3 || ["document", "encoder", "inbox", "key"].contains(&&*other[3]);
            let is_kind = (1..=4).contains(&layer(other).unwrap()) && !is_trait;
            assert!(
                module[2] != "flow" || !is_kind,
                "{module:?} imports {other:?}"
            );
        }
    }
}
