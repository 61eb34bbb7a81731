//! Output that nobody reads, or that has nowhere to go.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use super::*;
use crate::support::repository;

/// A stream that takes no more, and its far end, at which only zeros are waiting.
fn blocked(is_nonblocking: bool) -> (Stdio, UnixStream) {
    let (mut near, far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    while near.write(&[0; 4096]).map_err(|error| error.kind()) != Err(ErrorKind::WouldBlock) {}
    near.set_nonblocking(is_nonblocking).unwrap();
    (OwnedFd::from(near).into(), far)
}

fn closed() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// Each command that ends by itself, the exit codes it may have, and the last file that it writes.
fn commands() -> Vec<(String, &'static [i32], Option<&'static str>)> {
    // On a busy machine, runs of a second can get any verdict.
    const VERDICTS: &[i32] = &[0, 1, 4];
    let (short, page) = (
        format!("{QUICK} --duration 1 --out out"),
        Some("out/report.html"),
    );
    vec![
        (
            format!("run {short} --repeat 2"),
            &[0],
            Some("out/2/junit.xml"),
        ),
        (format!("run {short} --dry-run"), &[0], None),
        (
            format!("versus {short} --repeat 1 --before true"),
            VERDICTS,
            page,
        ),
        (
            format!("capacity {short} --max-bots 3 --set thresholds.disconnects=0"),
            VERDICTS,
            page,
        ),
        ("check kcp-smoke".into(), &[0], None),
        ("report stored".into(), &[1], Some("stored/junit.xml")),
        ("merge stored --out out".into(), &[1], Some("out/junit.xml")),
        ("compare stored stored --out out".into(), &[0], page),
        ("trend stored stored --out out".into(), &[0], page),
        ("profiles".into(), &[0], None),
        ("report nowhere".into(), &[2], None),
    ]
}

/// That run broke a threshold.
fn with_stored_run() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("stored")).unwrap();
    for name in ["run.json", "journal.jsonl", "histograms.hlog"] {
        let from = repository("tests/stored/format-1").join(name);
        std::fs::copy(from, folder.path("stored").join(name)).unwrap();
    }
    folder
}

#[test]
fn closed_pipes_cost_no_command_its_files_or_its_exit_code() {
    each(commands(), |(command, codes, file)| {
        let folder = with_stored_run();
        let run = Running::as_it_is(folder.command(&command).stdout(closed()).stderr(closed()));
        let code = run.finish().code.expect(&command);
        assert!(codes.contains(&code), "{command}: {code}");
        assert!(
            file.is_none_or(|file| folder.path(file).exists()),
            "{command}"
        );
    });
}

#[test]
fn blocked_pipes_hold_up_no_work_and_results_wait_for_their_reader() {
    each((0..).zip(commands()), |(number, (command, codes, file))| {
        let folder = with_stored_run();
        let ((stdout, mut reader), (stderr, _never_read)) =
            (blocked(number % 2 == 0), blocked(false));
        let run = Running::as_it_is(folder.command(&command).stdout(stdout).stderr(stderr));
        eventually(&command, || {
            file.is_none_or(|file| folder.path(file).exists())
        });
        std::thread::sleep(Duration::from_millis(500));
        let mut text = String::new();
        reader
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        reader.read_to_string(&mut text).unwrap();
        let code = run.finish().code.expect(&command);
        assert!(codes.contains(&code), "{command}: {code}");
        assert_eq!(text.ends_with('\n'), code != 2, "{command}");
    });
}

#[test]
fn one_signal_ends_the_wait_for_a_reader() {
    let (folder, (stdout, _never_read)) = (Folder::new(), blocked(false));
    let run = format!("run {QUICK} --duration 1 --out out");
    let run = Running::as_it_is(folder.command(&run).stdout(stdout).stderr(Stdio::piped()));
    eventually("the pages", || folder.path("out/junit.xml").exists());
    run.interrupt().exits(130);
    assert_eq!(folder.manifest()["status"], "complete");
}

#[test]
fn a_server_serves_whatever_becomes_of_its_announcement() {
    let (stdout, _never_read) = blocked(false);
    each([(3, closed()), (4, stdout)], |(lane, stdout)| {
        let (folder, port) = (Folder::new(), super::restart::lasting_port(lane));
        let serve = format!("serve kcp --port {port}");
        let _server = Running::as_it_is(folder.command(&serve).stdout(stdout).stderr(closed()));
        let run = format!("run {QUICK} --target 127.0.0.1:{port} --duration 5m --out out");
        let _run = Running::start(&mut folder.command(&run));
        await_online(&folder, 3);
    });
}

#[test]
fn results_that_go_to_a_full_disk_are_no_success() {
    let folder = with_stored_run();
    let full = File::options().write(true).open("/dev/full").unwrap();
    Finished::of(
        folder
            .command("compare stored stored --format csv")
            .stdout(full),
    )
    .exits(5)
    .says("standard output cannot be written");
}
