//! A random secret in each place that takes one, against servers that repeat them all.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::{Finished, Folder};

/// Each end of a secret stays as it is under any escaping, which is how a leak is recognised.
const END: usize = 9;
const SECRET: &str = "[a-z0-9]{9}[!-z|~]{1,6}[a-z0-9]{9}";

/// A line of the profile holds `<place>` as a TOML string, `<%place>` percent-encoded, and
/// `<\place>` within JSON. Each secret is also in the environment under its place's name.
const WEB_GAME: &str = r#"
protocol = "kcp"
accounts = { password = "<password>", columns.pin = "env:column", file = "accounts.csv" }
practice.flags = "--password <flag>"

[kcp]
login.fields.token = "<field>"
server_list = { url = "http://{target}/servers", capture.ticket = "ticket" }

[kcp.auth]
url = "http://me:<%userinfo>@{target}/login?api_key=<%query>"
headers = { authorization = "Bearer <header>", x-client = "env:variable" }
body = "{\"name\": \"{name}\", \"client_secret\": \"<\body>\"}"
reason = "error"
"#;
const WEB_PLACES: &str =
    "password column cell flag field userinfo query header variable body captured";

const SOCKET_GAME: &str = r#"
protocol = "websocket"

[websocket]
url = "ws://{target}/play?token=<%address>"
headers = { authorization = "Bearer <upgrade>" }
envelope = { type = "t" }
lua = "game.lua"
lua_secrets = { signing = "<lua>", other = "env:lua_variable" }
auth = { url = "http://{target}/login", body = "{name}", reason = "error" }
"#;
const SOCKET_PLACES: &str = "address upgrade lua lua_variable";

const MINECRAFT: &str = r#"
accounts.password = "env:password"
minecraft = { version = "1.21.1", forwarding = "bungeecord", forwarding_secret = "<forwarding>" }
script.join = [{ command = "/login <command>" }, { chat = "/register <chat> <chat>" }]

[server]
url = "http://me:<%page>@<address>/metrics"
token = "env:bearer"
figures.ticks = "tick"
rcon = "<address>"
rcon_password = "<console>"
rcon_command = "tick"
rcon_pattern = "took ([0-9]+)"
"#;
const MINECRAFT_PLACES: &str = "password forwarding command chat page bearer console";

type Secrets = BTreeMap<&'static str, String>;

fn unquoted(text: &str) -> String {
    let quoted = json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn echo(number: usize, secret: &str) -> String {
    let forms = [
        secret.to_owned(),
        percent_encoded(secret),
        unquoted(secret),
        quick_xml::escape::escape(secret).into_owned(),
        STANDARD.encode(secret),
        hex::encode(secret),
    ];
    format!("echo {number}: {}", forms.join(" "))
}

/// Answers each connection's first bytes, and tells the next secret each time, and also all of them.
fn serve(
    secrets: &Secrets,
    answer: impl Fn(&[u8], &str, &str) -> Vec<u8> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let echoes = Vec::from_iter(secrets.values().enumerate().map(|(n, it)| echo(n, it)));
    std::thread::spawn(move || {
        let mut turn = 0;
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap_or(0);
            turn += usize::from(!request.starts_with(b"GET") && !is_rcon_login(&request));
            let reply = answer(
                &request[..length],
                &echoes[turn % echoes.len()],
                &echoes.join(" "),
            );
            let _ = (stream.write_all(&reply), stream.shutdown(Shutdown::Write));
            std::thread::spawn(move || std::io::copy(&mut stream, &mut std::io::sink()));
        }
    });
    address
}

fn http(status: u16, body: impl std::fmt::Display) -> Vec<u8> {
    format!("HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}").into()
}

/// Packet 0 with this JSON is both the answer to a status query and a kick from the login.
fn minecraft_packet(text: &str) -> Vec<u8> {
    let with_length = |bytes: Vec<u8>| {
        let mut prefixed = Vec::new();
        prost::encoding::encode_varint(bytes.len() as u64, &mut prefixed);
        [prefixed, bytes].concat()
    };
    let version = json!({ "name": "1.21.1", "protocol": 767 });
    let body = json!({ "text": text, "description": text, "version": version });
    with_length([vec![0], with_length(body.to_string().into())].concat())
}

fn is_rcon_login(request: &[u8]) -> bool {
    request.get(4..12) == Some(&[1, 0, 0, 0, 3, 0, 0, 0])
}

fn rcon_packet(id: i32, kind: i32, text: &str) -> Vec<u8> {
    let head = [text.len() as i32 + 10, id, kind].map(i32::to_le_bytes);
    [head.as_flattened(), text.as_bytes(), &[0, 0]].concat()
}

fn assert_kept(profile: &str, secrets: &Secrets, address: &str) {
    let folder = Folder::new();
    let mut profile = profile.replace("<address>", address);
    for (place, secret) in secrets {
        profile = (profile.replace(&format!("<{place}>"), &unquoted(secret)))
            .replace(&format!("<%{place}>"), &percent_encoded(secret))
            .replace(&format!("<\\{place}>"), &unquoted(&unquoted(secret)));
    }
    folder.write("game.toml", profile);
    folder.write("game.lua", "function start() print(secrets.signing) end");
    let cell = secrets
        .get("cell")
        .map_or(String::new(), |it| it.replace('"', "\"\""));
    let rows: String = (0..50).map(|n| format!("bot{n},\"{cell}\"\n")).collect();
    folder.write("accounts.csv", format!("name,otp\n{rows}"));
    let load = format!("--bots {} --ramp 0 --duration 1 --out out", secrets.len());
    let mut told = Vec::new();
    for command in ["check --trace".to_owned(), format!("run {load}")] {
        let mut command = folder.command(&format!("{command} game.toml --target {address}"));
        let finished = Finished::of(command.envs(secrets)).exits(3).says("echo ");
        told.extend([finished.stdout, finished.stderr]);
    }
    let errors = folder.read("out/errors.csv");
    let missing = (0..secrets.len()).find(|n| !errors.contains(&format!("echo {n}: ")));
    assert_eq!(missing, None, "{errors}");
    let files = std::fs::read_dir(folder.path("out")).unwrap().flatten();
    told.extend(files.map(|file| std::fs::read_to_string(file.path()).unwrap()));
    for (place, secret) in secrets {
        let (start, end) = (&secret[..END], &secret[secret.len() - END..]);
        for sign in [
            start.into(),
            end.into(),
            hex::encode(start),
            STANDARD.encode(start),
        ] {
            // A trace spaces its hex out.
            let leak = told
                .iter()
                .flat_map(|it| it.lines())
                .find(|it| it.replace(' ', "").contains(&sign));
            assert_eq!(leak, None, "the secret of {place}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_secret_of_a_web_login_reaches_any_output(values in prop::collection::vec(SECRET, 20)) {
        let secrets: Secrets = WEB_PLACES.split(' ').zip(values).collect();
        let entry = json!({
            "open": true, "host": "127.0.0.1", "port": 1, "public_key": "", "ticket": secrets["captured"],
        });
        let address = serve(&secrets, move |request, one, all| {
            if request.starts_with(b"GET") {
                http(200, json!({ "servers": [entry] }))
            } else {
                http(400, json!({ "error": one, "details": all }))
            }
        });
        assert_kept(WEB_GAME, &secrets, &address);
    }

    #[test]
    fn no_secret_of_a_websocket_or_of_lua_reaches_any_output(values in prop::collection::vec(SECRET, 20)) {
        let secrets: Secrets = SOCKET_PLACES.split(' ').zip(values).collect();
        let address = serve(&secrets, |_, one, all| http(400, json!({ "error": one, "details": all })));
        assert_kept(SOCKET_GAME, &secrets, &address);
    }

    #[test]
    fn no_secret_of_a_minecraft_run_reaches_any_output(values in prop::collection::vec(SECRET, 20)) {
        let secrets: Secrets = MINECRAFT_PLACES.split(' ').zip(values).collect();
        let address = serve(&secrets, |request, one, all| {
            if request.starts_with(b"GET") {
                http(200, "tick 1\n")
            } else if is_rcon_login(request) {
                [rcon_packet(1, 2, ""), rcon_packet(2, 0, &format!("took 5 {all}"))].concat()
            } else {
                minecraft_packet(one)
            }
        });
        assert_kept(MINECRAFT, &secrets, &address);
    }
}
