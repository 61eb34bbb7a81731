//! Runs a shell command of the user's, so that cancelling it also ends all that it started.

use std::fs::File;
use std::io::{self, Write, stderr};
use std::process::{Child, Command, ExitStatus, Stdio};

/// For clap. An unset variable in a CI job must not turn into "do nothing".
pub fn parse(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("the command is empty"),
        _ => Ok(text.to_owned()),
    }
}

/// Dropping it before `poll` has seen its end cancels it, which takes up to 3 s. What a command that
/// has ended left in the background, such as a server, goes on. Never print the command: it may hold
/// a secret.
pub struct UserCommand {
    shell: Child,
    /// Ends the command when its input closes without a line, as it also does if we are killed.
    watchdog: Option<Child>,
}

impl UserCommand {
    /// Its output goes to `log`, or else to standard error, since standard output is for results.
    pub fn start(
        command: &str,
        environment: &[(&str, String)],
        log: Option<File>,
    ) -> io::Result<Self> {
        let mut shell = shell(command);
        match log {
            Some(log) => shell.stdout(log.try_clone()?).stderr(log),
            None => shell.stdout(stderr()),
        };
        let mut shell = shell
            .envs(environment.iter().cloned())
            .stdin(Stdio::null())
            .spawn()?;
        let watchdog = self::shell(&watchdog_script(shell.id()))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .inspect_err(|_| drop(shell.kill().and_then(|()| shell.wait())))?;
        Ok(Self {
            shell,
            watchdog: Some(watchdog),
        })
    }

    /// How the command ended, if it has. Does not wait for it.
    pub fn poll(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.shell.try_wait()?;
        if let Some(mut watchdog) = self.watchdog.take_if(|_| status.is_some()) {
            let _ = watchdog.stdin.take().map(|mut it| it.write_all(b"ended\n"));
            watchdog.wait()?;
        }
        Ok(status)
    }
}

impl Drop for UserCommand {
    fn drop(&mut self) {
        if let Some(mut watchdog) = self.watchdog.take() {
            drop(watchdog.stdin.take());
            let _ = (self.shell.wait(), watchdog.wait());
        }
    }
}

/// In a session of its own, and so a process group. In a mere group, a prompt for a password would
/// stop the command for ever; without a terminal it fails, and says so.
#[cfg(unix)]
fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]);
    // SAFETY: `setsid` is safe to call between `fork` and `exec`.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut shell, || match libc::setsid() {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        })
    };
    shell
}

#[cfg(windows)]
fn shell(script: &str) -> Command {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    let mut shell = Command::new("cmd");
    shell.args(["/C", script]);
    std::os::windows::process::CommandExt::creation_flags(&mut shell, CREATE_NEW_PROCESS_GROUP);
    shell
}

fn watchdog_script(id: u32) -> String {
    if cfg!(windows) {
        return format!("findstr ended || taskkill /T /F /PID {id}");
    }
    format!(
        "read -r line && exit
        kill -s TERM -- -{id}
        tenths=0
        while kill -s 0 -- -{id}; do
            [ $((tenths += 1)) -le 30 ] || {{ kill -s KILL -- -{id}; exit; }}
            sleep 0.1
        done"
    )
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;
    use std::time::Duration;

    use super::*;

    /// Starts a command whose grandchild holds a pipe open, and writes `late` to it after a while.
    fn start(script: &str) -> (UserCommand, std::fs::File) {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(
            Command::new("mkfifo")
                .arg(&pipe)
                .status()
                .unwrap()
                .success()
        );
        let environment = [("PIPE", pipe.display().to_string())];
        let command = UserCommand::start(script, &environment, None).unwrap();
        (command, std::fs::File::open(pipe).unwrap())
    }

    fn rest(mut pipe: std::fs::File) -> String {
        let mut text = String::new();
        pipe.read_to_string(&mut text).unwrap();
        text
    }

    #[test]
    fn cancelling_ends_what_the_command_started_even_if_that_ignores_the_signal() {
        for trap in ["", "trap '' TERM;"] {
            let script = format!("({trap} exec >\"$PIPE\"; sleep 60; echo late) & wait");
            let (command, pipe) = start(&script);
            drop(command);
            assert_eq!(rest(pipe), "");
        }
    }

    #[test]
    fn what_a_finished_command_left_in_the_background_goes_on() {
        let (mut command, pipe) = start("(sleep 1; echo late) >\"$PIPE\" &");
        while command.poll().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        drop(command);
        assert_eq!(rest(pipe), "late\n");
    }
}
