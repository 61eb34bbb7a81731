//! Accounts files that are doubtful, short or wrong.

use crate::support::Folder;

#[test]
fn doubtful_lines_are_named_but_not_quoted() {
    let folder = Folder::new();
    folder.write("a.txt", "Our accounts\nann: hunter2\nbob:hunter3\n");
    let finished = folder.execute("run steady --dry-run --bots 2 --set accounts.file=a.txt");
    assert!(!finished.stderr.contains("hunter"));
    (finished.exits(0).says("(ann to bob)"))
        .says("a.txt, line 1: skipped")
        .says("a.txt, line 2: read as an account");
}

#[test]
fn a_run_prints_a_warning_once() {
    let folder = Folder::new();
    folder.write("a.txt", "Our accounts\nann:one\n");
    let finished = folder.run("kcp-smoke --bots 1 --ramp 0 --duration 1 --set accounts.file=a.txt");
    assert_eq!(finished.stderr.matches("line 1: skipped").count(), 1);
}

#[test]
fn all_duplicates_are_named_up_to_a_screenful() {
    let folder = Folder::new();
    let names: String = (0..60).map(|n| format!("bot{}\n", n % 30)).collect();
    folder.write("a.txt", &names);
    let finished = folder.execute("run steady --dry-run --bots 60 --set accounts.file=a.txt");
    (finished.exits(2))
        .says("a.txt:31: the name \"bot0\" is already on line 1")
        .says("a.txt:50: the name \"bot19\" is already on line 20\n  and 10 more");
}

#[test]
fn a_swarm_that_cannot_fit_is_refused_before_its_accounts_are_made() {
    for command in ["run", "run --dry-run", "versus --before true"] {
        let load = "steady --target 127.0.0.1:1 --bots 10000000 --set accounts.file=missing.csv";
        let finished = Folder::new().execute(&format!("{command} {load}"));
        finished.exits(2).says("10000000 bots need");
    }
}

#[test]
fn check_needs_rows_only_for_its_own_bots_and_tells_what_the_run_lacks() {
    let folder = Folder::new();
    folder.write("a.txt", "ann:one\nbob:two\n");
    let profile = "kcp-smoke --set accounts.file=a.txt";
    let lack = "a.txt has 2 accounts for 20 bots";
    (folder
        .execute(&format!("check {profile} --bots 20"))
        .exits(0))
    .says(lack);
    (folder.execute(&format!("run {profile} --bots 20")).exits(2)).says(lack);
}
