//! Real processes that die, and a machine that fails the run. `docs/limits.md` says what is to happen.

mod clock;
mod disk;
mod files;
mod pipes;
mod restart;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Finished, Folder};

/// The profile that starts soonest: small, and not judged by what a busy machine changes.
const QUICK: &str = "kcp-smoke --bots 3 --ramp 0 --set load.late_budget=100% --set probes.rate=10 \
                     --set thresholds.online=>=0%";

#[track_caller]
fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(120), "never: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The whole lines of the journal in `out`, so far.
fn journal(folder: &Folder) -> Vec<Value> {
    let text = std::fs::read_to_string(folder.path("out/journal.jsonl")).unwrap_or_default();
    let lines = text.lines().map(serde_json::from_str);
    lines.map_while(Result::ok).collect()
}

/// Waits for a second after those so far, at whose end so many bots are online.
#[track_caller]
fn await_online(folder: &Folder, bots: u64) {
    let before = journal(folder).len();
    eventually(&format!("{bots} bots online"), || {
        (journal(folder)[before..].iter()).any(|second| second["bots_online"] == bots)
    });
}

/// The command, started by a shell that has run `setup` first.
fn after(setup: &str, folder: &Folder, arguments: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{setup} \"$@\""), "sh"])
        .arg(env!("CARGO_BIN_EXE_tickswarm"))
        .args(arguments.split_whitespace())
        .current_dir(folder.path(""));
    command
}

/// A command under way. A test that fails does not leave it running.
struct Running(Option<Child>);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self::as_it_is(command.stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    fn as_it_is(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    #[track_caller]
    fn finish(mut self) -> Finished {
        eventually("the end", || self.child().try_wait().unwrap().is_some());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    #[track_caller]
    fn interrupt(mut self) -> Finished {
        Finished::of(Command::new("kill").arg(self.child().id().to_string())).exits(0);
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Runs the cases side by side, since each mostly waits.
fn each<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| test(case));
        }
    });
}
