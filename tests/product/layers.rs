//! Holds the source to the table of layers in `docs/architecture.md`.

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
fn a_breach_is_found() {
    let code = "use crate::model::A; use crate::net::B; use crate::{cli}; Instant::now()";
    assert_eq!(breaches("bot", "model", code), ["net", "", "Instant"]);
}
