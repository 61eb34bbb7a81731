//! The scripts that generate the tables of packet ids and blocks.

use crate::support::{Finished, Folder, python, repository};

const IDS: (&str, &str) = ("minecraft_ids.py", "ids/table.rs");
const BLOCKS: (&str, &str) = ("minecraft_blocks.py", "terrain/blocks.txt");

/// Adds a release from a folder of reports to a copy of the table, and gives that copy.
fn with_reports((script, table): (&str, &str), file: &str, report: &str) -> String {
    let (folder, script) = (Folder::new(), repository("tools").join(script));
    let table = std::fs::read_to_string(repository("src/protocol/minecraft").join(table)).unwrap();
    folder.write("table", &table);
    folder.write(file, report);
    let run = |arguments: &str| {
        let mut command = python(script.to_str().unwrap());
        command
            .current_dir(folder.path(""))
            .args(["--table", "table"]);
        Finished::of(command.args(arguments.split(' '))).exits(0);
    };
    run("--check");
    run("--reports . --release 27.1 --protocol 800");
    // The release stays without its folder.
    run("--check");
    folder.read("table")
}

#[test]
fn the_tables_of_entities_and_items_are_up_to_date() {
    let script = repository("tools/minecraft_things.py");
    Finished::of(python(script.to_str().unwrap()).arg("--check")).exits(0);
}

#[test]
fn the_games_report_gives_packet_ids_under_our_names() {
    let report = r#"{"handshake": {}, "status": {}, "login": {}, "configuration": {}, "play": {
        "clientbound": {"minecraft:level_chunk_with_light": {"protocol_id": 99}},
        "serverbound": {"minecraft:new/thing": {"protocol_id": 7}}}}"#;
    let table = with_reports(IDS, "packets.json", report);
    let row = |name| table.lines().find(|row| row.contains(name)).unwrap();
    assert!(row("\"map_chunk\"").ends_with("800:99];"));
    assert!(row("\"new_thing\"").ends_with("Play[800:7];"));
    assert!(table.contains("(800, &[\"27.1\"])"));
}

#[test]
fn a_new_block_in_the_games_report_is_taken_for_one_of_its_class() {
    let block = |(id, (name, class))| {
        format!(
            r#""minecraft:{name}": {{"definition": {{"type": "{class}"}}, "states": [{{"id": {id}}}]}}"#
        )
    };
    let blocks = [
        ("air", "air"),
        ("novel_rock", "novel"),
        ("poppy", "flower"),
        ("novel_rose", "flower"),
    ];
    let blocks: Vec<String> = blocks.into_iter().enumerate().map(block).collect();
    let table = with_reports(BLOCKS, "blocks.json", &format!("{{{}}}", blocks.join(",")));
    assert!(table.ends_with("\n777\n800 1f 1s 2f\n801\n"));
}
