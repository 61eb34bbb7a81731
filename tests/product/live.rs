//! `run --live`, as a browser, Prometheus and an unwelcome reader meet it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Finished, Folder, node, repository};

fn ask(address: &str, request: &str, host: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{request} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn the_page_follows_the_run_and_promtool_takes_its_metrics_past_readers_that_never_read() {
    let folder = Folder::new();
    folder.write(
        "it.toml",
        "target = 'practice'\npractice.flags = '--flat --metrics-port 0 --tick-cost 5ms'\n\
         minecraft.view_distance = 2\n[[groups]]\nname = 'town'\n[[groups]]\nname = 'mine-2'",
    );
    let mut run =
        folder.command("run it.toml --bots 4 --ramp 0.2 --duration 2m --out out --live 0");
    run.args(["--label", "a \"b\" \\ <c>"]);
    let mut run = run
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let url = lines
        .find_map(|it| Some(it.strip_prefix("Live at ")?.to_owned()))
        .unwrap();
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    assert!(address.starts_with("127.0.0.1:"));
    lines
        .find(|line| line.contains("4/4 online") && line.contains("; server tick_ms"))
        .unwrap();

    let stuck = [(); 40].map(|()| {
        let mut stream = TcpStream::connect(address).unwrap();
        let _ = stream.write_all(
            "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
                .repeat(200)
                .as_bytes(),
        );
        stream
    });
    for (request, host, status) in [
        ("GET /", "game.example", "403"),
        ("GET /metrics", "127.0.0.1.game.example:80", "403"),
        ("POST /", address, "405"),
        ("GET /run.json", address, "404"),
        ("GET /", "[::1]:1", "200"),
    ] {
        assert_eq!(
            &ask(address, request, host)[9..12],
            status,
            "{request} {host}"
        );
    }
    lines.nth(1).unwrap();
    let answer = ask(address, "GET /metrics", "localhost");
    let metrics = answer.split_once("\r\n\r\n").unwrap().1;
    for line in [
        "\ntickswarm_bots_online 4\n",
        "\ntickswarm_counted_total{counter=\"joins\",group=\"mine-2\"} 2\n",
        "\ntickswarm_latency_seconds_count{metric=\"join\",group=\"town\"} 2\n",
        "\ntickswarm_reading{figure=\"server.tick_ms\"} ",
    ] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
    folder.write("metrics", metrics);
    let mut promtool = Command::new(repository("tests/peers/.venv/bin/promtool"));
    let page = std::fs::File::open(folder.path("metrics")).unwrap();
    let checked = promtool
        .args(["check", "metrics"])
        .stdin(page)
        .output()
        .unwrap();
    assert!(checked.status.success(), "{checked:?}");

    let watched = Finished::of(node("results/live.js").args([url.clone(), run.id().to_string()]));
    let ended = watched.stdout.is_empty().then(|| run.kill());
    assert_eq!(
        run.wait().unwrap().code(),
        Some(130),
        "{ended:?} {}",
        watched.stderr
    );
    let seen: Value = serde_json::from_str(&watched.stdout).unwrap();
    assert_eq!([&seen["problems"], &seen["loads"]], [&json!([]), &json!(1)]);
    let (first, later) = (&seen["first"], &seen["later"]);
    assert!(
        later["verdict"]
            .as_str()
            .unwrap()
            .starts_with("Still running")
    );
    assert!(
        later["heading"]
            .as_str()
            .unwrap()
            .starts_with("a \"b\" \\ <c>")
    );
    assert_ne!(first["line"], later["line"]);
    assert!(
        later["view"].as_str().unwrap().ends_with(" 5000 10000"),
        "{seen}"
    );
    drop(stuck);
}

#[test]
fn a_port_that_is_taken_is_refused_before_any_bot_is_sent() {
    let (taken, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::new());
    let port = taken.local_addr().unwrap().port();
    folder
        .run(&format!("--live {port}"))
        .exits(2)
        .says("give another port");
    assert!(!folder.path("out").exists());
}
