//! Whole runs on the virtual clock, against a server that sends back what it gets.

use rsa::pkcs8::EncodePublicKey;

use crate::model::{Failure, Moment};
use crate::practice::{Event, Replies, Service};
use crate::simulation::{Results, Simulation};

/// Keeps all that it has received.
#[derive(Default)]
struct Echo(Vec<u8>);

impl Service for Echo {
    fn handle(&mut self, _: Moment, event: Event<'_>, replies: &mut Replies) {
        if let Event::Received(peer, bytes) = event {
            self.0.extend_from_slice(bytes);
            replies.send(peer, |wire| wire.extend_from_slice(bytes));
        }
    }

    fn deadline(&self) -> Option<Moment> {
        None
    }
}

/// One function to a line. Each begins with `--NAME`, where a test can put more.
const EVERY_HOOK: &str = "function start(bot) --[[start]] sleep(5) bot.public = crypto.x25519(crypto.random(32)) end
function connect(bot) --[[connect]] send('abcd') sleep(5) assert(read(1) .. read(3) == 'abcd' and not receive(5)) end
function wrap(bot, bytes) --[[wrap]] return crypto.xor(bytes, '\\1') end
function unwrap(bot, bytes) --[[unwrap]] return crypto.xor(bytes, '\\1') end
function frame(bot, type, payload, rpc) --[[frame]] return string.pack('<BBs1', type, rpc, payload) end
function unframe(bot, bytes, at) --[[unframe]] local type, rpc, payload, after = string.unpack('<BBs1', bytes, at) return after, type, payload, rpc end
function handshake(bot) --[[handshake]] send(9, bot.public) sleep(5) assert(select(2, receive()) == bot.public and not receive(5)) end
function seal(bot, bytes) --[[seal]] return '#' .. bytes:reverse() end
function open(bot, bytes) --[[open]] return bytes:sub(2):reverse() end
function encode(bot, type, fields) --[[encode]] return json.encode(fields) end
function decode(bot, type, bytes) --[[decode]] return json.decode(bytes) end
function double(bot, number) --[[double]] return number * 2 end
function decide(bot, fields) --[[decide]] return fields.twice == bot.n * 2 and bot.kept == bot.name and bot.x and 'thanks' end
function disconnect(bot) --[[disconnect]] return 'bye' end
max_rpc = 255";
const EVERY_KEY: &str = "login = { type = 1, fields = { twice = '{double(n)}', name = '{name}' }, reply = 1, capture = { kept = 'name' } }
move = { type = 2, fields = { x = '{x}', more = [1, { a = true }] } }
action = { type = 3, fields = { skill = 3 }, reply = 3, expect = { skill = 3 } }
messages.thanks = { type = 4, reply = 4 }
on = [{ type = 1, capture = { kept = 'name' }, call = 'decide' }]";

fn run(protocol: &str, source: &str, keys: &str, server: &mut Echo) -> Results {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.lua");
    std::fs::write(&path, source).unwrap();
    let load = "load = { bots = 3, ramp = 1, duration = 3, rejoin = false }\naccounts.password = 'hunter-two'";
    Simulation::of(format!(
        "protocol = '{protocol}'\n{load}\n[{protocol}]\nlua = {path:?}\n{keys}"
    ))
    .run(server)
}

fn errors(results: &Results) -> Vec<String> {
    results
        .errors()
        .iter()
        .map(|it| format!("{} {}: {}", it.count, it.kind, it.message))
        .collect()
}

fn counts(results: &Results, metric: &str) -> (u64, u64) {
    let distribution = results.totals("all").distribution(metric);
    (distribution.answers(), distribution.lost)
}

/// The file with `code` at the start of one function, for the second bot only.
fn with(hook: &str, code: &str) -> String {
    EVERY_HOOK.replace(
        &format!("--[[{hook}]]"),
        &format!("if bot.n == 1 then {code} end"),
    )
}

fn hooks() -> impl Iterator<Item = (usize, &'static str)> {
    (1..).zip(
        EVERY_HOOK
            .lines()
            .filter_map(|line| line.strip_prefix("function ")?.split('(').next()),
    )
}

#[test]
fn every_layer_at_once_can_be_lua() {
    for protocol in ["tcp", "udp"] {
        let mut server = Echo::default();
        let results = run(protocol, EVERY_HOOK, EVERY_KEY, &mut server);
        assert_eq!(errors(&results), [""; 0]);
        assert_eq!(
            ["join", "handshake", "request_thanks"].map(|it| counts(&results, it)),
            [(3, 0); 3]
        );
        assert!(counts(&results, "action").0 >= 9 && results.millis("all", "action", 100.0) < 1.0);
        let on_wire =
            Vec::from_iter(br#"{"more":[1,{"a":true}],"x":"#.iter().rev().map(|it| it ^ 1));
        assert_eq!(
            memchr::memmem::find_iter(&server.0, &on_wire).count() as u64,
            results.total("moves_sent")
        );
        assert!(results.total("moves_sent") >= 180 && server.0.starts_with(b"abcd"));
    }
}

#[test]
fn an_error_in_any_function_ends_that_bot_with_the_line() {
    for (line, hook) in hooks().filter(|(_, hook)| *hook != "disconnect") {
        let results = run(
            "tcp",
            &with(hook, "error('broken')"),
            EVERY_KEY,
            &mut Echo::default(),
        );
        assert_eq!(
            errors(&results),
            [format!("1 lua_error: game.lua:{line}: broken")],
            "{hook}"
        );
        assert_eq!(
            results.total("joins") - results.total("disconnects"),
            2,
            "{hook}"
        );
    }
}

#[test]
fn an_error_as_the_bot_leaves_is_reported_too() {
    let results = run(
        "tcp",
        &with("disconnect", "error('broken')"),
        EVERY_KEY,
        &mut Echo::default(),
    );
    assert_eq!(errors(&results), ["1 lua_error: game.lua:14: broken"]);
}

#[test]
fn a_wrong_result_or_request_is_named() {
    for (hook, code, expected) in [
        ("seal", "return", "8: seal must return a string, not nil"),
        (
            "unwrap",
            "return {}",
            "4: unwrap must return a string, not table",
        ),
        (
            "unframe",
            "return at",
            "6: unframe must return the place after the frame",
        ),
        (
            "unframe",
            "return #bytes + 2",
            "6: unframe must return the place after the frame",
        ),
        (
            "decode",
            "return { print }",
            "11: a function cannot be a field",
        ),
        (
            "decide",
            "return 'tanks'",
            "13: `tanks` is neither in [tcp.messages]",
        ),
        ("start", "receive()", "1: receive cannot be used in start"),
        (
            "handshake",
            "send('only')",
            "7: in handshake, send takes a type and a payload",
        ),
        (
            "connect",
            "while true do send('') end",
            "2: over the limit of 256 sends",
        ),
        (
            "handshake",
            "while true do send(1, '') end",
            "7: over the limit of 256 sends",
        ),
        (
            "start",
            "crypto.rsa_encrypt('pkcs1', 'no key', '')",
            "1: rsa_encrypt needs a public key",
        ),
    ] {
        let errors = errors(&run(
            "tcp",
            &with(hook, code),
            EVERY_KEY,
            &mut Echo::default(),
        ));
        assert!(
            errors.len() == 1
                && errors[0].starts_with(&format!("1 lua_error: game.lua:{expected}")),
            "{errors:?}"
        );
    }
}

#[test]
fn a_loop_in_a_function_that_waits_ends_that_bot_and_is_not_the_servers_fault() {
    let results = run(
        "tcp",
        &with(
            "handshake",
            "sleep(1) while true do pcall(hex.encode, ('x'):rep(1 << 14)) end",
        ),
        EVERY_KEY,
        &mut Echo::default(),
    );
    assert_eq!(
        errors(&results),
        [format!(
            "1 {}: game.lua:7: ran too long",
            Failure::OWN_LIMIT
        )]
    );
    assert_eq!(
        (results.total("joins"), counts(&results, "join")),
        (2, (2, 0))
    );
}

#[test]
fn secrets_stay_out_of_an_error() {
    let code = "bot.token = 'from the server' crypto.hmac('md5', 'a signing ' .. 'word', '')
        error(table.concat({ bot.password, hex.encode(bot.token), base64.encode('a signing word') }, ' '))";
    let errors = errors(&run(
        "tcp",
        &with("seal", code),
        EVERY_KEY,
        &mut Echo::default(),
    ));
    assert!(
        errors[0].starts_with("1 lua_error: game.lua:9: {password} (hidden) (hidden)"),
        "{errors:?}"
    );
}

#[test]
fn a_frame_may_come_in_pieces_and_a_second_connection_has_functions_of_its_own() {
    let source = "function frame(_, type, payload) return type .. payload .. ';' end
        function unframe(_, bytes, at) local type, payload, after = bytes:match('^(%a+)(.-);()', at) return after, type, payload end
        function unwrap(bot, bytes) if not bot.held then bot.held = bytes:sub(4) return bytes:sub(1, 3) end
            bytes, bot.held = bot.held .. bytes, '' return bytes end
        function wrap(_, bytes) return bytes end
        second = { seal = function(_, bytes) return 'sealed' .. bytes end, open = function(_, bytes) return bytes:sub(7) end }";
    let keys = "login = { type = 'hello', fields = { a = 1 }, reply = 'hello', expect = { a = 1 } }
        heartbeat.type = 'beat'\nheartbeat_interval = 0.1
        second = { protocol = 'tcp', header.fields = ['length:2', 'command:1'], action = { type = 1, fields.b = 2, reply = 1, expect.b = 2 } }";
    let mut server = Echo::default();
    let results = run("tcp", source, keys, &mut server);
    assert_eq!((errors(&results), results.total("joins")), (vec![], 3));
    let sealed = memchr::memmem::find_iter(&server.0, br#"sealed{"b":2}"#).count() as u64;
    assert!(
        sealed >= 9
            && counts(&results, "action") == (sealed, 0)
            && server.0.starts_with(br#"hello{"a":1};"#)
    );
}

#[test]
fn rsa_takes_a_key_as_der_or_pem_and_each_padding() {
    let key = rsa::PrivateKey::new_unchecked(&mut rand::rng(), 1024).unwrap();
    let der = hex::encode(key.to_public_key().to_public_key_der().unwrap().as_bytes());
    let pem = key
        .to_public_key()
        .to_public_key_pem(Default::default())
        .unwrap();
    let source = format!("function connect(bot) if bot.n > 0 then return end
        local der, pem = hex.decode('{der}'), [[\n{pem}]]
        send(crypto.rsa_encrypt('pkcs1', der, 'one') .. crypto.rsa_encrypt('oaep-sha1', pem, 'two') .. crypto.rsa_encrypt('oaep-sha256', der, 'three'))
        read(384) end");
    let mut server = Echo::default();
    assert_eq!(
        errors(&run("tcp", &source, "header = {}", &mut server)),
        [""; 0]
    );
    assert_eq!(key.pkcs1v15_decrypt(&server.0[..128]).unwrap(), b"one");
    assert_eq!(
        key.oaep_decrypt::<sha1::Sha1>(&server.0[128..256]).unwrap(),
        b"two"
    );
    assert_eq!(
        key.oaep_decrypt::<sha2::Sha256>(&server.0[256..]).unwrap(),
        b"three"
    );
}
