//! What users write. The parts are a profile, its `--set` lines, an accounts file and a schema.

use jiff::Timestamp;

use super::scratch::Scratch;
use super::visit::{FakePeer, FuzzedBot, PartKind, open};
use super::{Target, parts, repository, seed};
use crate::model::{Address, Moment, secrets};
use crate::profile::{Node, Override, SHIPPED, Value};
use crate::report::MinChange;
use crate::scenario::Scenario;
use crate::swarm::Partition;

pub const WRITTEN: Target = Target { run, seeds };

/// Every bot's account is checked, which for more would take the fuzzer's time.
const MOST_BOTS: u64 = 50;
const KEYS_OF_PATHS: [&str; 4] = ["file", "proto", "import_paths", "authority"];

/// Whether the profile keeps to the files that the input gave it, and out of the environment.
fn stays_in_folder(node: &Node) -> bool {
    let is_path = node.key.split('.').any(|it| KEYS_OF_PATHS.contains(&it));
    match &node.value {
        Value::Scalar { text, .. } if is_path => !text.contains(['/', '\\']) && text.trim() != "..",
        Value::Scalar { text, .. } => !text.contains("env:"),
        Value::List(items) => items.iter().all(stays_in_folder),
        Value::Table(entries) => entries.iter().all(|(_, node)| stays_in_folder(node)),
    }
}

struct Silence;

impl FakePeer for Silence {
    fn encode(&mut self, _: Moment, _: PartKind, _: &[u8]) -> Vec<Vec<u8>> {
        Vec::new()
    }
}

fn run(input: &[u8]) -> bool {
    secrets::forget_registered();
    let mut parts = parts(input);
    let [profile, lines, accounts, schema] = [(); 4].map(|()| parts.next().unwrap_or_default());
    let lines = String::from_utf8_lossy(lines);
    let lines = lines.lines().inspect(|line| {
        let _ = (line.parse::<MinChange>(), Address::parse(line, 1));
        let _ = (
            line.parse::<Partition>(),
            crate::profile::parse_timestamp(line),
        );
    });
    let pairs = lines.filter_map(|line| line.split_once('='));
    let overrides = Vec::from_iter(pairs.map(|(key, value)| Override::new("--set", key, value)));
    let folder = Scratch::new();
    for (name, bytes) in [("accounts.csv", accounts), ("game.proto", schema)] {
        if !bytes.is_empty() {
            folder.write(name, bytes);
        }
    }
    let profile = open(&folder.write("profile.toml", profile), &overrides)
        .filter(|it| it.stages.iter().all(|stage| stage.bots <= MOST_BOTS))
        .filter(|it| stays_in_folder(&it.root));
    let read = |profile| Scenario::read(profile, 0, Timestamp::UNIX_EPOCH).ok();
    let Some(scenario) = profile.and_then(read) else {
        return false;
    };
    let _ = (scenario.resolved(), scenario.warnings());
    let _ = (scenario.named_hosts(), scenario.plan.visits(0).nth(3));
    if let Some(visit) = FuzzedBot::new(&scenario, false) {
        visit.play(&mut Silence, &PartKind::Wait.with([255]));
    }
    true
}

const SCRIPTED: &str = r#"
load = { bots = 2, duration = "1m30s", churn = { session = "10s", away = "1s" } }
accounts = { file = "accounts.csv", columns.code = "{name}-{random:1..9}" }
network = { delay = "20ms", jitter = "1ms", loss = "1%", bandwidth = "1Mbit/s" }
script.join = [{ command = "login {password}", wait_for = "ok" }]
server.url = "http://user:word@server.test/metrics"
server.figures.heap = 'heap{area="a",id!="b"} / 1024 or 0'
[thresholds]
action.p99 = "< 100ms"
server.heap.max = 6000
"#;

fn seeds() -> Vec<Vec<u8>> {
    let text = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    let of = |parts: &[&str]| seed(&[], &Vec::from_iter(parts.iter().map(|it| Vec::from(*it))));
    let few_bots = |line: &str| match line.split_once("bots = ") {
        Some((start, rest)) => {
            let rest = rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == '_');
            format!("{start}bots = 3{rest}\n")
        }
        None if line.starts_with('#') => String::new(),
        None => format!("{line}\n").replace("env:", ""),
    };
    let shipped = (SHIPPED.iter()).map(|it| String::from_iter(it.1.lines().map(few_bots)));
    let pinned = |profile: String| {
        if profile.contains("protocol = \"minecraft") {
            of(&[&profile, "minecraft.version=1.21.1"])
        } else {
            of(&[&profile])
        }
    };
    let mut seeds = Vec::from_iter(shipped.map(pinned));
    for accounts in ["name;password\r\na;\"b;c\"\r\nd;e\r\n", "a:b\nc:d\n"] {
        let lines =
            "probes.rate=2\nhosts=['a.test', '[::1]:2']\nload.ramp=500ms\n1/3\n2030-01-01T00:00Z";
        seeds.push(of(&[SCRIPTED, lines, accounts]));
    }
    let load = "protocol=kcp\nload.bots=1\nload.duration=1";
    let schema = text("tests/peers/kcp/proto/arena.proto")
        .replace("import \"common/geometry.proto\";", "")
        .replace("common.", "")
        + "message Vector { float x = 1; double z = 2; map<string, sint64> more = 3; }";
    let arena = text("tests/peers/kcp/arena.toml").replace("proto/arena", "game");
    seeds.push(of(&[&arena, load, "", &schema]));
    let steps = "\naccounts.password=a\nkcp.auth.url=https://{target}/in?n={n}\
        \nkcp.server_list.url=https://{target_host}/\nkcp.wrapping=kcp-go\nkcp.arq.mtu=500";
    let built_in = text("src/protocol/described/protocols/kcp/built_in.toml");
    seeds.push(of(&[&built_in, &format!("{load}{steps}")]));
    seeds
}
