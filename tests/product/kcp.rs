//! The KCP stack against the practice server, and against a server made of other people's parts.

use serde_json::Value;

use crate::support::{Finished, Folder, Server, python, repository, tickswarm};

const NOISE: &str = "Noise_NK_25519_AESGCM_SHA256";

/// The Python server, and a folder with its certificate and its profile.
struct Arena {
    server: Server,
    folder: Folder,
    channel: &'static str,
}

impl Arena {
    /// `more` is appended to the profile.
    fn start(channel: &'static str, more: &str) -> Self {
        let server = Server::start(python("kcp/arena.py").arg(channel));
        let folder = Folder::new();
        folder.write(
            "arena.pem",
            server.announcement["certificate"].as_str().unwrap(),
        );
        let profile = std::fs::read_to_string(repository("tests/peers/kcp/arena.toml")).unwrap();
        folder.write("arena.toml", profile + more);
        std::os::unix::fs::symlink(repository("tests/peers/kcp/proto"), folder.path("proto"))
            .unwrap();
        Self {
            server,
            folder,
            channel,
        }
    }

    fn flags(&self) -> String {
        let (target, channel) = (self.server.address(), self.channel);
        format!(
            "arena.toml --target {target} --set kcp.authority=arena.pem --set kcp.channel={channel}"
        )
    }

    fn run(&self, flags: &str) -> Finished {
        self.folder.run(&format!("{} {flags}", self.flags()))
    }

    fn seen(self) -> (Folder, Value) {
        (self.folder, self.server.stop().pop().unwrap())
    }
}

/// Each row of `errors.csv` as `phase kind count`, sorted.
fn errors(folder: &Folder) -> Vec<String> {
    let rows = folder.table("out/errors.csv");
    let mut lines: Vec<_> = (rows.iter())
        .map(|row| {
            ["phase", "kind", "count"]
                .map(|column| row.text(column))
                .join(" ")
        })
        .collect();
    lines.sort();
    lines
}

/// A freeze of the test machine leaves a round trip undated, so it has no place in the row.
#[track_caller]
fn assert_timed(folder: &Folder, metric: &str, asked: u64) {
    let row = folder.latency("all", metric);
    let least = asked.saturating_sub(folder.total("probes_undated"));
    assert!(
        (least..=asked).contains(&(row.number("count") as u64)),
        "{row:?} of {asked}"
    );
}

#[test]
fn the_smoke_profile_times_every_step_with_nothing_else() {
    let folder = Folder::new();
    folder.run("kcp-smoke --bots 8 --ramp 0.3 --set load.warmup=3 --duration 2 --set thresholds.online=>=1%").exits(0);
    for step in [
        "request_server_list",
        "request_auth",
        "auth",
        "connect",
        "request_status",
        "handshake",
        "request_login",
        "join",
    ] {
        assert_timed(&folder, step, 8);
    }
    for metric in ["ping", "action", "request_hello", "smoothed_rtt"] {
        assert!(
            folder.latency("all", metric).number("count") > 0.0,
            "{metric}"
        );
    }
    assert_eq!(errors(&folder), [""; 0]);
}

#[test]
fn a_profile_alone_load_tests_a_game_with_another_header_and_schema() {
    let script = r#"
        [script]
        join = [
          { send = "buy" },
          { wait = "500ms" },
          { send = "Queue", wait_for = "BattleReady", metric = "matchmaking" },
          { connect = "{battle_host}:{battle_port}" },
          { wait = "200ms" },
          { ready = true },
        ]"#;
    let arena = Arena::start(NOISE, script);
    arena
        .run("--bots 6 --ramp 0.2 --set load.warmup=2 --duration 2 --set thresholds.online=>=1%")
        .exits(0);
    let (folder, seen) = arena.seen();
    for (what, count) in [
        ("violations", 0),
        ("entries", 6),
        ("battle_entries", 6),
        ("challenges_met", 12),
        ("purchase", 6),
        ("leaves", 12),
    ] {
        assert_eq!(seen[what], count, "{what} in {seen}");
    }
    assert_eq!(seen["steps"], folder.total("moves_sent"));
    assert!(folder.total("moves_sent") > 100);
    assert_timed(&folder, "action", seen["skill"].as_u64().unwrap());
    assert_timed(&folder, "matchmaking", 6);
    assert_timed(&folder, "request_login", 12);
    // The quick refusals are errors, and lost.
    assert_eq!(errors(&folder), ["script too_poor 6"]);
    assert_eq!(folder.total("error_replies"), 6);
    assert_eq!(folder.latency("all", "request_buy").number("lost"), 6.0);
    assert!(
        folder
            .read("out/errors.csv")
            .contains("Outcome has code = 7: 9 gold short")
    );
}

#[test]
fn each_way_to_fail_is_counted_under_its_own_cause() {
    let arena = Arena::start("Noise_XX_25519_ChaChaPoly_BLAKE2s", "");
    let names = "name fine forgetful status401 status429 status500 redirected homeless misled deceived tardy garbled abandoned";
    arena.folder.write("accounts.csv", names.replace(' ', "\n"));
    let flags = "--bots 12 --ramp 0.2 --duration 6 --set accounts.file=accounts.csv --set load.rejoin=false --set kcp.silence_timeout=2s";
    arena.run(flags).exits(1);
    let expected = [
        "auth rate_limited 1",
        "auth web_redirect 1",
        "auth web_server_error 1",
        "auth wrong_password 1",
        "auth wrong_password 1",
        "connect refused_address 1",
        "handshake wrong_server_key 1",
        "login bad_checksum 1",
        "login expired_token 1",
        "play server_silent 1",
        "server_list no_server 1",
    ];
    assert_eq!(errors(&arena.folder), expected);
    assert_eq!(
        (
            arena.folder.total("joins"),
            arena.folder.total("join_failures")
        ),
        (2, 10)
    );
}

#[test]
fn a_trace_shows_hex_and_meaning_and_no_secret() {
    let arena = Arena::start(NOISE, "");
    let checked = arena
        .folder
        .execute(&format!("check {} --trace", arena.flags()))
        .exits(0);
    let checked = (checked.says(r#"Enter {"ticket":"**************************","device":{"model":"bot0","screen":[1920,1080]}}"#))
        .says("a7 00 00 00 40 01 01")
        .says("62 6f 74 30 12 04 80 0f b8 08")
        .says("[PUSH conv=");
    let all = checked.stdout + &checked.stderr;
    assert!(
        !all.contains("\"t-") && !all.contains("1a 74 2d") && !all.contains("word"),
        "{all}"
    );
}

#[test]
fn a_certificate_from_an_unknown_authority_is_refused() {
    let arena = Arena::start(NOISE, "");
    let flags = format!("check arena.toml --target {}", arena.server.address());
    arena.folder.execute(&flags).exits(3).says("certificate");
    assert!(arena.seen().1["entries"].is_null());
}

#[test]
fn the_practice_server_takes_guests_unless_it_has_a_password() {
    let folder = Folder::new();
    let open = Server::start(&mut tickswarm("serve kcp --port 0"));
    folder
        .execute(&format!("check kcp-smoke --target {}", open.address()))
        .exits(0)
        .says("skip the web login");
    let locked = Server::start(&mut tickswarm("serve kcp --port 0 --password sesame"));
    folder
        .execute(&format!("check kcp-smoke --target {}", locked.address()))
        .exits(3)
        .says("BAD_TOKEN");
    let check = |flags: &str| {
        folder.execute(&format!(
            "check kcp-smoke --set practice.flags=['--password','sesame'] {flags}"
        ))
    };
    check("--set accounts.password=sesame").exits(0);
    check("--set accounts.password=barley")
        .exits(3)
        .says("HTTP status 401");
    folder
        .execute("check kcp-smoke --set practice.flags=['--token-lifetime','0']")
        .exits(3)
        .says("EXPIRED_TOKEN");
}

#[test]
fn the_guide_works_as_written() {
    let guide = std::fs::read_to_string(repository("docs/kcp-guide.md")).unwrap();
    let blocks = |language: &str| -> String {
        guide
            .split("```")
            .filter_map(|block| block.strip_prefix(language))
            .collect()
    };
    let folder = Folder::new();
    folder.write("game.proto", blocks("proto\n"));
    folder.write("game.toml", blocks("toml\n"));
    let brief = "--bots 3 --ramp 0 --set load.warmup=3 --duration 3";
    folder
        .run(&format!(
            "game.toml {brief} --set thresholds.online=>=1% --set thresholds.action.p99=9s"
        ))
        .exits(0);
    assert_timed(&folder, "matchmaking", 3);
    assert_eq!(errors(&folder), [""; 0]);
}
