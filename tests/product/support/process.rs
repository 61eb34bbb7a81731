//! The processes of a test. Each is ended by its own id when it goes out of scope.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::Value;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The command with these arguments, which are split at spaces.
pub fn tickswarm(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tickswarm"));
    command.args(arguments.split_whitespace());
    command
}

fn installed(path: &str) -> PathBuf {
    let path = repository(path);
    assert!(path.exists(), "{path:?} is missing; tools/test installs it");
    path
}

/// A script in `tests/peers`, run by Node.js with the pinned packages.
pub fn node(script: &str) -> Command {
    installed("tests/peers/node_modules");
    let mut command = Command::new("node");
    command.arg(repository("tests/peers").join(script));
    command
}

/// A script in `tests/peers`, run by Python with the pinned packages.
pub fn python(script: &str) -> Command {
    let mut command = Command::new(installed("tests/peers/.venv/bin/python"));
    command.arg(repository("tests/peers").join(script));
    command
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        command.output().expect("the command starts").into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let (stdout, stderr) = (&self.stdout, &self.stderr);
        assert_eq!(self.code, Some(code), "\n{stdout}\n{stderr}");
        self
    }

    /// Asserts that one of the two outputs holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert!(all.contains(text), "no {text:?} in:\n{all}");
        self
    }
}

/// A server that prints JSON lines, the first with its `port`.
pub struct Server {
    child: Child,
    lines: Receiver<Value>,
    pub announcement: Value,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().expect("the server starts");
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            let lines = output.lines().map_while(Result::ok);
            for value in lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
                let _ = sender.send(value);
            }
        });
        let mut server = Self {
            child,
            lines,
            announcement: Value::Null,
        };
        server.announcement = server.next_line(|line| line["port"].is_u64());
        server
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn port(&self) -> u64 {
        self.announcement["port"].as_u64().unwrap()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    #[track_caller]
    pub fn next_line(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let line = self.lines.recv_timeout(left).expect("the awaited line");
            if wanted(&line) {
                return line;
            }
        }
    }

    /// Writes a line to the server's input.
    pub fn tell(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Sends SIGTERM, and returns every line that has not been read yet.
    pub fn stop(mut self) -> Vec<Value> {
        let id = self.child.id().to_string();
        Finished::of(Command::new("kill").arg(id)).exits(0);
        self.child.wait().unwrap();
        self.lines.iter().collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The witness, a Minecraft server of known timing, with these options. It is built on first use.
pub fn witness(options: &str) -> Server {
    let mut build = Command::new("python3");
    build.arg(repository("benches/witness/witness.py"));
    let path = Finished::of(&mut build).exits(0).stdout;
    Server::start(Command::new(path.trim()).args(options.split_whitespace()))
}
