//! Results that find no room, or no permission.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;

/// No file may grow past so many blocks of 512 bytes: a full disk, without the right to mount one.
fn with_room(blocks: u32, folder: &Folder, arguments: &str) -> Finished {
    let setup = format!("trap '' XFSZ; ulimit -f {blocks}; exec");
    Running::start(&mut after(&setup, folder, arguments)).finish()
}

fn names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path("out")).unwrap();
    (entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())).collect()
}

#[test]
fn a_disk_that_fills_ends_the_run_and_report_makes_the_tables_of_what_was_written() {
    // In the first the logs fill it; in the second, the pages.
    let stages = (0..60).map(|number| format!("{{name='s{number}',bots=3,ramp=0,hold='20ms'}}"));
    let stages = stages.collect::<Vec<_>>().join(",");
    let profile = format!(
        "protocol = 'kcp'\ntarget = 'practice'\nprobes.rate = 100\n\
         load.stages = [{stages}, {{name='rest',bots=3,hold='1h'}}]"
    );
    let cases = [
        ("run long.toml".to_owned(), "interrupted"),
        (format!("run {QUICK} --duration 3"), "complete"),
    ];
    each(cases, |(run, status)| {
        let folder = Folder::new();
        folder.write("long.toml", &profile);
        with_room(64, &folder, &format!("{run} --out out"))
            .exits(5)
            .says("cannot be written")
            .says("`tickswarm report out`");
        assert!(names(&folder).iter().all(|name| !name.ends_with(".part")));
        assert_eq!(folder.manifest()["status"], status);
        let moves = journal(&folder).into_iter();
        let moves = moves.filter_map(|second| second["counters"]["moves_sent"].as_u64());
        folder.execute("report out").says("action");
        assert_eq!(folder.total("moves_sent"), moves.sum::<u64>());
        assert_eq!(folder.total("joins"), 3);
    });
}

#[test]
fn a_disk_that_is_full_from_the_start_does_not_use_up_the_folder() {
    let folder = Folder::new();
    let run = format!("run {QUICK} --duration 1h --out out");
    with_room(0, &folder, &run).exits(5).says("free some space");
    assert_eq!(names(&folder), [""; 0]);
}

#[test]
fn every_command_names_a_folder_that_it_may_not_write_in() {
    let folder = Folder::new();
    for shard in 0..2 {
        let run = format!("run {QUICK} --duration 1 --shard {shard}/2 --out shards/{shard}");
        folder.execute(&run).exits(0);
    }
    let locked = ["out", "results", "shards/0"];
    let allow = |mode| {
        for name in locked {
            fs::create_dir_all(folder.path(name)).unwrap();
            fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
        }
    };
    allow(0o555);
    // Root writes anywhere, unless it gives up that right.
    let setup = match fs::metadata(folder.path("")).unwrap().uid() {
        0 => "exec setpriv --bounding-set -dac_override --inh-caps -dac_override",
        _ => "exec",
    };
    for command in [
        &format!("run {QUICK}"),
        &format!("run {QUICK} --out out"),
        &format!("run {QUICK} --out out --repeat 2"),
        &format!("versus {QUICK} --before true --out out"),
        &format!("capacity {QUICK} --out out"),
        "report shards/0",
        "merge shards/1 --partial --out out",
        "compare shards/0 shards/0 --force --out out",
        "trend shards/0 shards/1 --out out",
    ] {
        let finished = Running::start(&mut after(setup, &folder, command)).finish();
        finished
            .exits(5)
            .says("Permission denied")
            .says("may write");
    }
    allow(0o755);
    assert_eq!(names(&folder), [""; 0]);
}
