//! The flags that pick a profile and its target, and the practice server where that is the target.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde::Deserialize;

use super::{Exit, Stop, serve};
use crate::profile::{Override, Problem, Profile};
use crate::protocol;

#[derive(Clone, clap::Args)]
pub struct Source {
    /// A TOML file, or the name of a profile that `tickswarm profiles` lists
    #[arg(default_value = "smoke")]
    pub profile: String,
    /// The server, or `practice` for the built-in one
    #[arg(long, value_name = "HOST[:PORT]")]
    pub target: Option<String>,
    /// Set any key of the profile, as in load.bots=50; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<Override>,
    /// Allow a public address for the hosts that you named, which must be your own servers
    #[arg(long)]
    pub allow_public: bool,
}

pub fn assignment(text: &str) -> Result<Override, &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write KEY=VALUE, as in load.bots=50")?;
    Ok(Override::new("--set", key, value))
}

pub fn protocol_names() -> Vec<&'static str> {
    protocol::ALL.iter().map(|entry| entry.name).collect()
}

impl Source {
    /// The profile with `first`, then `--set`, then `flags` laid over it.
    fn read_with(&self, first: &[Override], flags: &[Override]) -> Result<Profile, Problem> {
        let target = (self.target.iter())
            .map(|target| Override::new("--target", "target", serde_json::json!(target)));
        let overrides = [first, &self.set, &target.collect::<Vec<_>>(), flags].concat();
        Profile::open(&self.profile, &overrides, &protocol_names())
    }

    /// The profile as the user gave it, without starting anything.
    pub fn read(&self, flags: &[Override]) -> Result<Profile, Problem> {
        self.read_with(&[], flags)
    }

    /// The profile, and the practice server if it names that as its target.
    pub fn open(&self, flags: &[Override]) -> Result<(Profile, Option<Practice>), Stop> {
        let profile = self.read(flags)?;
        let target = profile.settings.target.as_deref().unwrap_or_default();
        if !target.trim().eq_ignore_ascii_case("practice") {
            return Ok((profile, None));
        }
        let (practice, needed) = Practice::start(&profile)?;
        Ok((self.read_with(&needed, flags)?, Some(practice)))
    }
}

/// The practice server, as a process of its own so that the generator's figures stay the generator's.
pub struct Practice {
    child: Child,
    pub port: u16,
}

#[derive(Deserialize)]
struct Announcement {
    port: u16,
    set: std::collections::BTreeMap<String, String>,
}

impl Practice {
    /// Also gives the keys that a run against it needs.
    fn start(profile: &Profile) -> Result<(Self, Vec<Override>), Stop> {
        let name = &profile.settings.protocol;
        if !serve::has_server_for(name) {
            let remedy = format!("`{name}` has no practice server; give the address of your own");
            return Err(profile.root.at("target").problem(remedy).into());
        }
        let cannot =
            |error| Exit::Untestable.because(format!("the practice server did not start: {error}"));
        let mut command = Command::new(std::env::current_exe().map_err(cannot)?);
        command.args([
            "serve",
            &profile.settings.protocol,
            "--port",
            "0",
            "--until-stdin-closes",
        ]);
        command.args(
            profile
                .settings
                .practice
                .flags
                .iter()
                .flat_map(|flag| flag.split_whitespace()),
        );
        // Ctrl-C must reach only us, or the bots would count the server's end as disconnects.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(cannot)?;
        let mut practice = Self { child, port: 0 };
        let (mut line, output) = (String::new(), practice.child.stdout.take());
        BufReader::new(output.expect("it is piped"))
            .read_line(&mut line)
            .map_err(cannot)?;
        let Ok(Announcement { port, set }) = serde_json::from_str(&line) else {
            let advice = format!("see `tickswarm serve {} --help`", profile.settings.protocol);
            let flags = profile.root.at("practice.flags");
            return Err(flags
                .problem(format!("did not start the practice server; {advice}"))
                .into());
        };
        practice.port = port;
        let needed = set
            .iter()
            .map(|(key, value)| Override::new("the practice server", key, value));
        Ok((practice, needed.collect()))
    }
}

impl Drop for Practice {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
