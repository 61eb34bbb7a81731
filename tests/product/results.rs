//! What is made from result folders: `report`, `compare`, `trend` and their pages.
//!
//! `tests/stored/format-1` is a real run against the witness, which kicked every bot with a reason
//! that is a formula and HTML. It stands for the results that users keep: never regenerate it.

use serde_json::Value;

use crate::support::{Finished, Folder, Server, node, python, repository, tickswarm};

/// A scratch folder with a copy of the stored run under each name.
fn stored(names: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in names {
        std::fs::create_dir_all(folder.path(name)).unwrap();
        for file in ["run.json", "journal.jsonl", "histograms.hlog"] {
            let source = repository("tests/stored/format-1").join(file);
            std::fs::copy(source, folder.path(name).join(file)).unwrap();
        }
    }
    folder
}

fn json(finished: Finished) -> Value {
    serde_json::from_str(&finished.stdout).expect(&finished.stderr)
}

#[test]
fn a_stored_run_of_format_1_gives_the_tables_that_it_gave_when_new() {
    let folder = stored(&["out"]);
    folder.execute("report out").exits(1).says("Failed: ");
    for name in ["latency.csv", "throughput.csv", "errors.csv"] {
        let then = csv::Reader::from_path(repository("tests/stored/format-1").join(name));
        let now = folder.table(&format!("out/{name}"));
        for row in then.unwrap().deserialize() {
            let row: std::collections::HashMap<String, String> = row.unwrap();
            let is_kept =
                |now: &crate::support::Row| row.iter().all(|(key, it)| now.text(key) == it);
            assert!(now.iter().any(is_kept), "{name} lost {row:?}");
        }
    }
    assert_eq!(folder.manifest()["valid"], true);
}

#[test]
fn another_hdr_histogram_gets_our_percentiles() {
    let folder = stored(&["out"]);
    folder.execute("report out").exits(1);
    for metric in ["join", "tick", "lateness"] {
        let mut reader = python("results/hdr.py");
        let theirs = json(Finished::of(
            reader.arg(folder.path("out/histograms.hlog")).arg(metric),
        ));
        let ours = folder.latency("all", metric);
        for column in [
            "count", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "p999_ms", "max_ms",
        ] {
            assert_eq!(
                theirs[column].as_f64(),
                Some(ours.number(column)),
                "{metric} {column}"
            );
        }
    }
}

#[test]
fn pages_work_offline_in_light_and_dark_and_on_a_phone_and_text_stays_text() {
    let folder = stored(&["results/a", "results/b"]);
    folder.execute("report results/a").exits(1);
    folder.execute("compare a b --out both").exits(0);
    folder.execute("trend --out trend").exits(0);
    for (page, verdict, charts) in [
        ("results/a", "Failed: ", 11),
        ("both", "Same: ", 14),
        ("trend", "No build", 2),
    ] {
        let path = folder.path(page).join("report.html");
        let views = json(Finished::of(node("results/page.js").arg(path)));
        for (view, is_dark) in [(&views["desktop"], false), (&views["phone"], true)] {
            let number = |key: &str| view[key].as_f64().unwrap();
            assert_eq!(view["problems"], serde_json::json!([]));
            assert!(
                view["verdict"].as_str().unwrap().starts_with(verdict),
                "{view}"
            );
            assert!(view["text"].as_str().unwrap().contains("<img src=x> & v1"));
            assert_eq!(view["charts"].as_array().unwrap().len(), charts, "{view}");
            assert_eq!(
                ["empty_charts", "foreign_elements", "overflow"].map(number),
                [0.0; 3]
            );
            assert_eq!(view["is_dark"], is_dark);
            assert!(
                number("contrast") >= 4.5 && number("smallest_label") >= 10.0,
                "{view}"
            );
            let median: f64 = view["hover"][1].as_str().unwrap().parse().unwrap();
            assert!((20.0..22.0).contains(&median), "{view}");
        }
        if page != "trend" {
            let text = views["desktop"]["text"].as_str().unwrap();
            assert!(
                ["Date 20", "Seed 0", "Bots' machine"]
                    .iter()
                    .all(|it| text.contains(it)),
                "{text}"
            );
            let zoom = &views["desktop"]["zoom"];
            let width = |view: &str| {
                zoom[view]["line_width"].as_f64().unwrap()
                    / zoom["whole"]["line_width"].as_f64().unwrap()
            };
            assert!(
                zoom["whole"]["cursor"]
                    .as_str()
                    .unwrap()
                    .starts_with("at 0:0"),
                "{zoom}"
            );
            assert!(
                width("zoomed") > 2.5 && width("by_key") > 1.8 && width("back") == 1.0,
                "{zoom}"
            );
            assert_ne!(zoom["zoomed"]["ticks"], zoom["whole"]["ticks"]);
            assert_eq!(zoom["back"]["ticks"], zoom["whole"]["ticks"]);
        }
    }
}

#[test]
fn compare_refuses_what_it_cannot_use() {
    let folder = stored(&["a", "b"]);
    folder.execute("compare a nowhere").exits(2).says("nowhere");
    folder
        .execute("compare a b --out b")
        .exits(2)
        .says("already holds a run");
    folder
        .execute("compare a b --min-change acton=5%")
        .exits(2)
        .says("did you mean `action`");
    folder
        .execute("trend a b --figure action")
        .exits(2)
        .says("action.p99");
    folder.write("file", "");
    folder
        .execute("compare a b --out file/x")
        .exits(5)
        .says("cannot be written");
    folder.write(
        "b/run.json",
        folder
            .read("b/run.json")
            .replace("\"bots\": 20", "\"bots\": 30"),
    );
    folder
        .execute("compare a b")
        .exits(4)
        .says("load.bots (20 against 30)");
    // Both sides were kicked.
    folder
        .execute("compare a b --force")
        .exits(0)
        .says("But neither build works: ");
}

#[test]
fn a_slower_build_is_worse_in_every_format() {
    let folder = Folder::new();
    std::thread::scope(|scope| {
        for (label, delay) in [("quick", "50ms"), ("slow", "600ms")] {
            let folder = &folder;
            scope.spawn(move || {
                let serve =
                    format!("serve minecraft --port 0 --flat --view-distance 2 --delay {delay}");
                let server = Server::start(&mut tickswarm(&serve));
                let run = format!(
                    "run steady --target {} --bots 10 --ramp 0 --duration 6s --label {label} \
                     --set load.warmup=5s --set load.late_budget=100%",
                    server.address()
                );
                folder.execute(&run).says("Results: results/");
            });
        }
    });
    let compare = |flags: &str| {
        folder
            .execute(&format!("compare quick slow {flags}"))
            .exits(1)
    };
    compare("")
        .says("Worse: action.p50")
        .says("cannot see noise between runs");
    compare("--format markdown").says("| action.p50 | worse |");
    compare("--format csv").says("metric,statistic,base,new,change_percent,verdict");
    assert_eq!(
        json(compare("--format JSON --out both"))["verdict"],
        "worse"
    );
    assert_eq!(
        folder.table("both/comparison.csv")[0].text("verdict"),
        "worse"
    );
    assert!(
        folder
            .read("both/junit.xml")
            .contains("<failure message=\"worse: action.p50")
    );
}
