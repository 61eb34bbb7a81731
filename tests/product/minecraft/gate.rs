//! Gate, a production proxy, before two Minestom backends. `tools/test-servers --gate` runs these.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::minestom::{assert_healthy_but_for_sleeps, hold_up_ticks, minestom, run_while, size};
use super::timed;
use crate::support::{Folder, Server};

const OFFLINE: &str = "onlineMode: false";
const NO_QUOTA: &str = "quota: { connections: { enabled: false }, logins: { enabled: false } }";
const FORWARDING: &str = "forwarding: { mode: velocity, velocitySecret: sesame }";

struct Gate {
    child: Child,
    address: String,
    _folder: Folder,
}

impl Gate {
    fn start(backends: &[Server; 2], settings: &[&str]) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let (address, folder) = (free.unwrap().to_string(), Folder::new());
        let [lobby, game] = backends.each_ref().map(Server::address);
        let settings: String = settings.iter().map(|line| format!("  {line}\n")).collect();
        // Logins are checked with the proxy itself, which knows nobody, in place of Mojang.
        let config = format!(
            "config:\n  bind: {address}\n  servers: {{ lobby: '{lobby}', game: '{game}' }}\n  \
             try: [lobby, game]\n  auth: {{ sessionServerUrl: 'http://{address}/' }}\n{settings}"
        );
        folder.write("config.yml", config);
        let mut command = Command::new(std::env::var_os("TICKSWARM_GATE").expect("Gate's path"));
        let quiet = command
            .current_dir(folder.path(""))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let gate = Self {
            child: quiet.spawn().expect("Gate starts"),
            address,
            _folder: folder,
        };
        let is_up = |_| {
            std::thread::sleep(Duration::from_millis(100));
            TcpStream::connect(&gate.address).is_ok()
        };
        assert!((0..600).any(is_up), "Gate does not listen");
        gate
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn backends() -> [Server; 2] {
    [0, 1].map(|_| minestom("26.2", &["-Dvelocity=sesame"]))
}

#[test]
#[ignore = "needs Java and Gate; tools/test-servers --gate runs it"]
fn check_names_each_setting_of_the_proxy_in_turn() {
    let (backends, settings) = (backends(), [OFFLINE, FORWARDING, NO_QUOTA]);
    let hints = [
        "onlineMode: false",
        "forwarding.mode",
        "quota.logins",
        "chunk_wait",
    ];
    for (changed, hint) in hints.into_iter().enumerate() {
        let gate = Gate::start(&backends, &settings[..changed]);
        let check = Folder::new().execute(&format!("check steady --target {}", gate.address));
        check.exits([3, 3, 1, 0][changed]).says(hint);
    }
}

#[test]
#[ignore = "needs Java and Gate; tools/test-servers --gate runs it"]
fn bots_switch_servers_and_stay_and_walk() {
    let (backends, folder) = (backends(), Folder::new());
    let gate = Gate::start(&backends, &[OFFLINE, FORWARDING, NO_QUOTA]);
    let script =
        "[script]\njoin = [{ wait = 1 }, { command = 'server game', wait_for_teleport = true }]";
    folder.write("switch.toml", script);
    let arguments = format!("switch.toml --target {}", gate.address);
    run_while(&folder, &arguments, || hold_up_ticks(&backends[1])).exits(0);
    assert_healthy_but_for_sleeps(&folder, &backends[1]);
    let bots = size().0;
    assert_eq!(
        ["server_switches", "unasked_switches"].map(|it| folder.total(it)),
        [bots, 0]
    );
    assert_eq!(timed(&folder, "switch", bots as f64), 0.0);
}

#[test]
#[ignore = "needs Java and Gate; tools/test-servers --gate runs it"]
fn a_backend_that_is_killed_fails_the_run_though_the_bots_stay() {
    let (backends, folder) = (backends(), Folder::new());
    let gate = Gate::start(&backends, &[OFFLINE, FORWARDING, NO_QUOTA]);
    let [lobby, _game] = backends;
    let arguments = format!("steady --target {}", gate.address);
    run_while(&folder, &arguments, || drop(lobby))
        .exits(1)
        .says("unasked_switches");
    assert_eq!(
        (
            folder.total("unasked_switches"),
            folder.total("disconnects")
        ),
        (size().0, 0)
    );
}
