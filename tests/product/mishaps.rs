//! Runs that meet a useless server, a signal, or a limit of this machine.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Finished, Folder, Server, witness};

/// A server on a thread that does this with each connection.
fn listener(serve: fn(TcpStream)) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || serve(stream));
        }
    });
    address
}

#[test]
fn a_closed_a_silent_and_a_babbling_port_each_end_with_their_cause() {
    // Bound but not listening, so that no other test can be given the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = listener(|mut stream| drop(stream.read_to_end(&mut Vec::new())));
    let babbling =
        listener(|mut stream| while stream.write_all(b"\xff\xfe\xfd\xfcgarbage").is_ok() {});
    let targets = [
        (
            closed.local_addr().unwrap().to_string(),
            "connection refused",
        ),
        (silent, "within"),
        (babbling, "Minecraft"),
    ];
    for (target, cause) in &targets {
        for version in ["auto", "1.21.1"] {
            let folder = Folder::new();
            let keys = format!(
                "--target {target} --set load.join_timeout=2s --set minecraft.version={version}"
            );
            folder
                .run(&format!("steady --bots 3 --duration 1h {keys}"))
                .exits(3)
                .says(cause);
            assert!(!folder.table("out/errors.csv").is_empty());
            folder
                .execute(&format!("check {keys}"))
                .exits(3)
                .says(cause);
        }
    }
}

/// A long run, once it has stored three seconds.
fn under_way(folder: &Folder, witness: &Server, duration: &str) -> Child {
    let run = format!(
        "run steady --target {} --bots 10 --ramp 0 --duration {duration} --out out",
        witness.address()
    );
    let child = folder
        .command(&run)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let stored = || std::fs::read_to_string(folder.path("out/journal.jsonl")).unwrap_or_default();
    let began = Instant::now();
    while stored().lines().count() < 3 && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(20));
    }
    child
}

fn signal(child: &Child, name: &str) {
    Finished::of(Command::new("kill").args([name, &child.id().to_string()])).exits(0);
}

fn finish(child: Child) -> Finished {
    child.wait_with_output().unwrap().into()
}

#[test]
fn an_interrupted_run_is_complete_up_to_then_and_marked() {
    for name in ["-INT", "-TERM"] {
        let (folder, witness) = (Folder::new(), witness(""));
        let child = under_way(&folder, &witness, "5m");
        signal(&child, name);
        finish(child).exits(130).says("Interrupted");
        assert_eq!(folder.manifest()["status"], "interrupted");
        assert_eq!(
            witness.stop().pop().unwrap()["all_moves"],
            folder.total("moves_sent")
        );
    }
}

#[test]
fn report_rebuilds_a_killed_run() {
    let (folder, witness) = (Folder::new(), witness(""));
    let child = under_way(&folder, &witness, "5m");
    signal(&child, "-KILL");
    finish(child);
    folder.execute("report out").says("Interrupted");
    assert!(folder.table("out/timeline.csv").len() >= 3);
    assert_eq!(folder.total("joins"), 10);
}

#[test]
fn a_frozen_generator_says_so_and_does_not_blame_the_server() {
    let (folder, witness) = (Folder::new(), witness("--delay-ms 300"));
    let child = under_way(&folder, &witness, "9s");
    signal(&child, "-STOP");
    std::thread::sleep(Duration::from_secs(3));
    signal(&child, "-CONT");
    finish(child).exits(4).says("frozen");
    assert_eq!(folder.manifest()["valid"], false);
    assert!(folder.total("moves_missed") > 500);
    assert!(folder.latency("all", "action").number("max_ms") < 2500.0);
}

#[test]
fn too_few_open_files_are_named_before_the_run() {
    let (folder, witness) = (Folder::new(), witness(""));
    let run = format!(
        "ulimit -n 100; exec \"$0\" run steady --target {}",
        witness.address()
    );
    let mut command = Command::new("sh");
    command
        .args(["-c", &run, env!("CARGO_BIN_EXE_tickswarm")])
        .current_dir(folder.path(""));
    Finished::of(&mut command)
        .exits(2)
        .says("allows 100")
        .says("ulimit");
}

#[test]
fn a_folder_that_cannot_be_made_ends_the_run_before_any_bot() {
    let (folder, witness) = (Folder::new(), witness(""));
    folder.write("out", "a file");
    folder
        .run(&format!("--target {}", witness.address()))
        .exits(5);
    assert_eq!(witness.stop().pop().unwrap()["joins"], 0);
}

#[test]
fn closed_pipes_cost_neither_the_results_nor_the_exit_code() {
    let (folder, witness) = (Folder::new(), witness(""));
    let mut child = under_way(&folder, &witness, "5m");
    drop((child.stdout.take(), child.stderr.take()));
    signal(&child, "-TERM");
    finish(child).exits(130);
    assert_eq!(folder.total("joins"), 10);
}
