//! Bytes that no honest server sends: huge, inflating, or nested without end.

use std::io::Read;
use std::time::Duration;

use rsa::pkcs8::EncodePublicKey;
use serde_json::json;

use super::*;
use crate::model::{Failure, WebRequest, WebResponse};
use crate::practice::{Faults, Faulty};
use crate::protocol::described::framing::header::layout::{Head, Layout, REPLY};
use crate::protocol::described::protocols::kcp::built_in::PRACTICE_PUBLIC_KEY;
use crate::protocol::minecraft::wire::{Put, frame};
use crate::simulation::peak_mebibytes;

const DEEP: usize = 60_000;
/// The largest packet that Minecraft allows takes half of this.
const MOST_MEBIBYTES: f64 = 16.0;
/// A request must run out before the join's 2 s do, or nothing would count it as lost.
const WEB_TIMEOUT: Duration = Duration::from_millis(1900);

/// A Minecraft 1.21.1 login up to the configuration state, with compression from 256 bytes on.
fn minecraft_login() -> Vec<u8> {
    let mut wire = Vec::new();
    frame(&mut wire, None, 3, |body| _ = body.varint(256));
    frame(&mut wire, Some(256), 2, |body| _ = body.u128(1));
    wire
}

fn kick_with_nbt(reason: &[u8]) -> Vec<u8> {
    let mut wire = minecraft_login();
    frame(&mut wire, Some(256), 2, |body| _ = body.raw(reason));
    wire
}

fn kick_with_json(reason: &str) -> Vec<u8> {
    let mut wire = Vec::new();
    frame(&mut wire, None, 0, |body| _ = body.string(reason));
    wire
}

/// A kick that inflates to 128 MiB, and claims this size.
fn bomb(claimed: usize) -> Vec<u8> {
    static DEFLATED: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let (mut deflated, packet) = (Vec::new(), vec![2; 128 << 20]);
        let mut encoder = flate2::bufread::ZlibEncoder::new(&packet[..], Default::default());
        encoder.read_to_end(&mut deflated).unwrap();
        deflated
    });
    let mut wire = minecraft_login();
    wire.bytes(Vec::new().length(claimed).raw(&DEFLATED));
    wire
}

/// Millions of items at the bottom of a text, which each level above would have to step over.
fn deep_and_wide_text() -> Vec<u8> {
    let mut nbt = [b"\x0a", &b"\x0a\0\x04text".repeat(30)[..]].concat();
    nbt.raw(b"\x09\0\x01x\x01").i32(4 << 20);
    nbt.resize(nbt.len() + (4 << 20) + 31, 0);
    nbt
}

/// The reply to a KCP bot's first request, with a header that claims `claimed` bytes of payload.
fn kcp_status(claimed: usize, payload: &[u8]) -> Vec<u8> {
    let layout = Layout::default();
    let head = Head {
        kind: REPLY,
        rpc: 1,
        command: 10,
        sequence: 1,
    };
    let mut message = Vec::new();
    let padded = [payload, &vec![0; claimed - payload.len()]].concat();
    (layout.write(head, &padded, &mut None, &mut message)).unwrap();
    message.truncate(layout.bytes() + payload.len());
    segment(0, 0, message.len() as u32, &message)
}

#[test]
fn what_is_huge_or_nested_too_deep_costs_one_join_and_little_memory() {
    use Game::{Kcp, MinecraftInTheClear as Minecraft, Mms};
    let protobuf_groups = [0x7b; DEEP];
    let fragments = (0..255).map(|number| segment(number.into(), 254 - number, 1, b"x"));
    let cases = [
        (
            Minecraft,
            vec![b"\xff\xff\xff\xff\x07".to_vec()],
            "over 2 MiB",
        ),
        (Minecraft, vec![b"\xff\xff\x7f\0".to_vec()], "within 2s"),
        (Minecraft, vec![bomb(128 << 20)], "over 8 MiB when inflated"),
        (Minecraft, vec![bomb(8 << 20)], "is corrupt"),
        (
            Minecraft,
            vec![kick_with_nbt(
                &[b"\x0a", &b"\x0a\0\0".repeat(DEEP)[..]].concat(),
            )],
            "512 deep",
        ),
        (
            Minecraft,
            vec![kick_with_nbt(b"\x09\x0a\x7f\xff\xff\xff")],
            "cannot read",
        ),
        (
            Minecraft,
            vec![kick_with_nbt(&deep_and_wide_text())],
            "over 256 KiB",
        ),
        (Minecraft, vec![kick_with_json(&"[".repeat(DEEP))], "[[[…"),
        (Kcp, vec![segment(0, 0, u32::MAX, b"x")], "is not KCP"),
        (Kcp, fragments.collect(), "255 fragments"),
        (Kcp, vec![kcp_status(65_000, b"")], "calls for 65016"),
        (
            Kcp,
            vec![kcp_status(DEEP, &protobuf_groups)],
            "recursion limit",
        ),
        (Mms, vec![vec![b'A'; 1 << 16]; 32], "over 1 MiB"),
        (Mms, vec![vec![b'A'; 1 << 19]], "within 2s"),
    ];
    for (game, writes, cause) in cases {
        let (results, peak) = peak_mebibytes(|| game.run(6, LinkFault::Replace(writes)));
        let errors = results.errors();
        let is_named = errors.iter().any(|error| error.message.contains(cause));
        assert!(is_named, "{cause}: {errors:?}");
        assert!(peak < MOST_MEBIBYTES, "{cause}: {peak} MiB");
        came_back(&results, cause);
    }
}

/// A run whose web request of this number gets `answer`.
fn with_web(game: Game, spoiled: u32, answer: Result<String, Failure>) -> Results {
    let keys = match game {
        Game::Kcp => {
            "kcp.server_list.url = 'https://{target}/list'\nkcp.auth.url = 'https://{target}/login'"
        }
        _ => "mms.web_url = 'https://localhost'",
    };
    let server =
        json!({ "open": true, "host": "127.0.0.1", "port": 1, "public_key": PRACTICE_PUBLIC_KEY });
    let releases = json!({ "version": crate::protocol::mms::VERSION });
    let good = json!({ "servers": [server], "token": "guest", "releases": releases });
    let mut numbers = 0..;
    let web = move |request: WebRequest| {
        assert!(request.timeout <= WEB_TIMEOUT);
        let is_spoiled = numbers.next() == Some(spoiled);
        let body = if is_spoiled {
            answer.clone()?
        } else {
            good.to_string()
        };
        Ok(WebResponse {
            status: 200,
            body: body.into(),
            body_bytes: 0,
            cookies: Vec::new(),
        })
    };
    let mut simulation = game.simulation(6, keys);
    simulation.web = Box::new(web);
    simulation.run(&mut game.server())
}

/// Each web step: its game and number, its metric, and the kind of error for a reply of no use.
const WEB_STEPS: [(Game, u32, &str, &str); 3] = [
    (Game::Kcp, 0, "request_server_list", "bad_reply"),
    (Game::Kcp, 1, "request_auth", "bad_reply"),
    (Game::Mms, 0, "version_check", "no_version"),
];

#[test]
fn a_web_step_that_is_reset_or_nested_too_deep_costs_one_join() {
    for (game, number, metric, unreadable) in WEB_STEPS {
        let answers = [
            (Err(Failure::new("web_broken", "reset")), "web_broken"),
            (Ok("[".repeat(4 << 20)), unreadable),
            (Ok(r#"{"a":"#.repeat(DEEP)), unreadable),
        ];
        for (answer, kind) in answers {
            let results = with_web(game, number, answer);
            assert_eq!(kinds(&results), [kind].into(), "{metric}");
            came_back(&results, metric);
        }
    }
}

#[test]
fn a_web_step_is_lost_by_the_servers_fault_and_not_by_ours() {
    for (game, number, metric, _) in WEB_STEPS {
        for (kind, lost) in [("web_broken", 1), (Failure::OWN_LIMIT, 0)] {
            let whole = with_web(game, number, Err(Failure::new(kind, "no"))).totals("all");
            let losses = [metric, "join"].map(|name| whole.distribution(name).lost);
            assert_eq!(losses, [lost; 2], "{metric}, {kind}");
        }
    }
}

/// A Minecraft server's first packet, which sends the bot to the session server.
fn encryption_request() -> Vec<u8> {
    let key = rsa::PrivateKey::new_unchecked(&mut rand::rng(), 1024).unwrap();
    let key = key.to_public_key().to_public_key_der().unwrap();
    let mut request = Vec::new();
    frame(&mut request, None, 1, |body| {
        (body.string("").bytes(key.as_bytes()).bytes(b"tick")).bool(true);
    });
    request
}

#[test]
fn a_session_server_that_breaks_off_costs_one_join_and_is_lost_by_its_own_fault() {
    let (game, request) = (Game::Minecraft, encryption_request());
    for (kind, lost) in [("web_broken", 1), (Failure::OWN_LIMIT, 0)] {
        let mut simulation = game.simulation(6, "minecraft.session_server = 'http://localhost'");
        simulation.web = Box::new(|request| {
            assert!(request.timeout <= WEB_TIMEOUT);
            Err(Failure::new(kind, "no"))
        });
        let impostor = LinkFault::Replace(vec![request.clone()]);
        let results = simulation.run(&mut FaultyLink::new(game.server(), impostor));
        assert_eq!(
            (kinds(&results), results.total("joins")),
            ([kind].into(), 1)
        );
        assert_eq!(results.totals("all").distribution("auth").lost, lost);
    }
}

#[test]
fn a_session_server_is_not_given_just_what_a_slow_game_server_left_of_the_join() {
    let (game, mut timeouts) = (Game::Minecraft, Vec::new());
    let mut simulation: Simulation<'_> =
        game.simulation(2, "minecraft.session_server = 'http://localhost'");
    simulation.web = Box::new(|request| {
        timeouts.push(request.timeout);
        Err(Failure::new("web_broken", "no"))
    });
    let faults = Faults {
        delay: Duration::from_millis(1800),
        ..Faults::default()
    };
    let impostor = LinkFault::Replace(vec![encryption_request()]);
    simulation.run(&mut Faulty::new(
        FaultyLink::new(game.server(), impostor),
        faults,
    ));
    assert_eq!(timeouts, [Duration::from_secs(2)]);
}
