//! The `[server]` table, against a process, and pages that are slow, broken or locked.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::{Folder, Server, tickswarm};

const SHORT: &str = "--bots 3 --ramp 0.2 --duration 3 --set minecraft.view_distance=2";

/// Serves what `answer` makes of each request's number and head; `None` leaves it hanging.
fn page(answer: impl Fn(usize, &str) -> Option<(u16, String)> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut hanging = Vec::new();
        for (number, mut stream) in listener.incoming().flatten().enumerate() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            match answer(number, &head) {
                Some((status, body)) => drop(write!(stream, "HTTP/1.0 {status} X\r\n\r\n{body}")),
                None => hanging.push(stream),
            }
        }
    });
    address
}

fn folder_with(server: &str) -> Folder {
    let folder = Folder::new();
    let lead = "target = 'practice'\nthresholds.online = '>= 0%'\npractice.flags = '--flat'";
    folder.write("it.toml", format!("{lead}\n[server]\n{server}"));
    folder
}

#[test]
fn figures_reach_the_timeline_and_the_thresholds_and_secrets_reach_nothing() {
    let address = page(|number, head| {
        if !(head.contains("Bearer hunter2") && head.contains("?key=sesame")) {
            return Some((401, String::new()));
        }
        let work = number * 7;
        let text = format!("heap 3145728\nwork_sum {work}\nwork_count {number}\n");
        Some((200, text))
    });
    let folder = folder_with(&format!(
        "url = 'http://{address}/metrics?key=sesame'\ntoken = 'hunter2'\n\
         figures.heap_mib = 'heap / 1048576'\nfigures.work_ms = 'work'"
    ));
    let limit = "--set thresholds.server.work_ms.max=6";
    let finished = folder.run(&format!("it.toml {SHORT} {limit}")).exits(1);
    let timeline = folder.table("out/timeline.csv");
    for (column, value) in [("server.heap_mib", "3"), ("server.work_ms", "7")] {
        assert!(
            timeline.iter().any(|row| row.text(column) == value),
            "{timeline:?}"
        );
    }
    let manifest = folder.manifest();
    let mut thresholds = manifest["thresholds"].as_array().unwrap().iter();
    let judged = thresholds
        .find(|it| {
            it["threshold"]
                .as_str()
                .unwrap()
                .starts_with("server.work_ms")
        })
        .unwrap();
    assert_eq!(
        (judged["value"].as_f64(), &judged["outcome"]),
        (Some(7.0), &"failed".into())
    );
    let files = std::fs::read_dir(folder.path("out")).unwrap();
    let files = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    for text in files.chain([finished.stdout, finished.stderr]) {
        assert!(!text.contains("hunter2") && !text.contains("sesame"));
    }
    let checked = folder.execute("check it.toml");
    checked.says("server.heap_mib    a gauge, now 3");
    let refused = folder
        .execute("run it.toml --set server.token=wrong")
        .exits(2);
    assert!(!refused.says("HTTP 401").stderr.contains("sesame"));
}

#[test]
fn a_page_that_hangs_under_load_fails_the_run_though_its_good_seconds_pass() {
    let address = page(|number, _| (number < 3).then(|| (200, "tps 20\n".to_owned())));
    let folder = folder_with(&format!("url = 'http://{address}'\nfigures.tps = 'tps'"));
    let finished = folder.run(&format!("it.toml {SHORT} --set thresholds.server.tps=>=19"));
    finished
        .exits(1)
        .says("have gaps")
        .says("server.scraped_percent");
    let errors = folder.table("out/errors.csv");
    assert_eq!(
        (errors[0].text("phase"), errors[0].text("kind")),
        ("scrape", "web_timeout")
    );
    assert!(folder.total("moves_sent") > 0);
}

#[test]
fn a_process_is_sampled_and_a_command_runs_at_each_stage_and_ends_with_the_run() {
    let server = Server::start(&mut tickswarm("serve minecraft --port 0 --flat"));
    let folder = Folder::new();
    folder.write("server.pid", format!("{}\n", server.id()));
    folder.write(
        "hook",
        "echo \"$TICKSWARM_STAGE\" >>\"$TICKSWARM_OUT/stages\"; echo \"for $TICKSWARM_BOTS\" >&2\n\
         [ \"$TICKSWARM_STAGE\" = steady ] || exit 7\n\
         trap 'echo ended; exit' TERM; sleep 600 & wait",
    );
    let mut command = folder.command(&format!(
        "run --target {} {SHORT} --out out --set server.pid=server.pid --set load.late_budget=100%",
        server.address()
    ));
    crate::support::Finished::of(command.args(["--at-stage", "exec sh hook"]))
        .says("; server cpu_percent ")
        .says("failed in ramp (exit status: 7)");
    let timeline = folder.table("out/timeline.csv");
    let has_memory = |row: &crate::support::Row| {
        row.text("server.memory_mib")
            .parse()
            .is_ok_and(|it: f64| it > 1.0)
    };
    assert!(timeline.iter().any(has_memory), "{timeline:?}");
    let stages = folder.read("out/stages");
    assert!(
        stages.starts_with("ramp\n") && stages.ends_with("\nsteady\n"),
        "{stages}"
    );
    assert_eq!(folder.read("out/at-stage/steady.log"), "for 3\nended\n");
}

#[test]
fn only_the_first_shard_scrapes() {
    let address = page(|_, _| Some((500, String::new())));
    let folder = folder_with(&format!("url = 'http://{address}'\nfigures.tps = 'tps'"));
    let arguments = "it.toml --bots 2 --ramp 0 --duration 1 --set thresholds.server.tps=>=19";
    folder
        .run(&format!("{arguments} --shard 0/2"))
        .exits(2)
        .says("HTTP 500");
    folder.run(&format!("{arguments} --shard 1/2")).exits(0);
}

#[test]
fn a_mistake_in_the_table_is_named_before_any_bot_is_sent() {
    let address = page(|_, _| Some((200, "mc_tps{world=\"a\"} 20\n".to_owned())));
    let url = format!("url = 'http://{address}'\n");
    for (table, words) in [
        (
            format!("{url}figures.tps = 'mc_tsp'"),
            "did you mean `mc_tps`",
        ),
        (
            format!("{url}figures.tps = 'mc_tps{{world=\"b\"}}'"),
            "world=\"a\"",
        ),
        (
            format!("{url}figures.tps = 'rate(mc_tps[1m])'"),
            "is not PromQL",
        ),
        (
            format!("{url}figures.'a,b' = 'mc_tps'"),
            "cannot name a row",
        ),
        (
            format!("{url}figures.tps = 'mc_tps'\nevery = 0"),
            "server.every",
        ),
        ("pid = '12 13'".to_owned(), "the number of one process"),
        ("pid = 'no.pid'".to_owned(), "no.pid"),
        (
            format!("{url}pid = 1\nfigures.cpu_percent = 'mc_tps'"),
            "is also given by",
        ),
        (format!("rcon = '{address}'"), "needs server.rcon_password"),
        (
            format!(
                "rcon = '{address}'\nrcon_password = 'sesame'\nrcon_command = 'lag'\nrcon_pattern = 'ms'"
            ),
            "needs a group",
        ),
        (url, "needs from 1 to 100 figures"),
        ("figures.tps = 'mc_tps'".to_owned(), "no `url`"),
        (
            format!("url = '{address}'\nfigures.tps = 'mc_tps'"),
            "is not a URL",
        ),
    ] {
        let folder = folder_with(&table);
        folder.run("it.toml").exits(2).says(words);
        assert!(!folder.path("out").exists());
    }
}
