//! The profiles that ship, `check`, and a script against an auth plugin.

use crate::support::{Folder, Server, node, repository, witness};

#[test]
fn every_shipped_profile_is_listed_printed_and_runs() {
    let list = Folder::new().execute("profiles").exits(0).stdout;
    let files = std::fs::read_dir(repository("profiles")).unwrap().flatten();
    let names: Vec<_> = files
        .map(|file| file.file_name().to_str().unwrap().replace(".toml", ""))
        .collect();
    assert_eq!(list.lines().count(), names.len() + 1);
    for name in &names {
        let folder = Folder::new();
        let text = folder.execute(&format!("profiles {name}")).exits(0).stdout;
        folder.write("mine.toml", &text);
        // These have no practice server, and `frameworks` runs them against real ones.
        if text.contains("target = \"localhost") {
            folder.execute("run mine.toml --dry-run").exits(0);
            continue;
        }
        let small = if text.contains("\"minecraft\"") {
            "--set minecraft.view_distance=2"
        } else {
            ""
        };
        let load = "--bots 10 --ramp 1s --duration 4s --set thresholds.online=>0%";
        folder
            .run(&format!("mine.toml --target practice {load} {small}"))
            .exits(0);
        // With churn, a bot's first visit may end before its script has made it ready.
        let placed = folder.latency("all", "join").number("count");
        let totals = ["joins", "moves_sent"].map(|counter| folder.total(counter));
        assert!(placed >= 10.0 && totals[0] >= 8 && totals[1] > 0, "{name}");
    }
}

#[test]
fn a_script_registers_on_the_first_run_and_logs_in_on_the_second() {
    let server = Server::start(node("minecraft/auth.js").arg("400"));
    let load = format!(
        "auth-plugin --target {} --bots 3 --ramp 0 --duration 5s",
        server.address()
    );
    for (taken, other) in [("register", "login"), ("login", "register")] {
        let folder = Folder::new();
        folder
            .run(&format!("{load} --set thresholds.online=>0%"))
            .exits(0);
        for (metric, delay) in [(taken, 400.0), ("rtp", 800.0)] {
            let row = folder.latency("all", metric);
            assert_eq!(row.number("lost"), 0.0);
            assert!(
                (delay * 0.6..delay + 1000.0).contains(&row.number("p50_ms")),
                "{metric}"
            );
        }
        assert!(
            !folder
                .read("out/histograms.hlog")
                .contains(&format!("Tag={other},"))
        );
        assert_eq!((folder.total("joins"), folder.total("setbacks")), (3, 0));
    }
    // This server repeats a wrong password in its kick reason.
    let folder = Folder::new();
    let refused = folder
        .run(&format!("{load} --set accounts.password=hunter-{{n}}"))
        .exits(3);
    let files = std::fs::read_dir(folder.path("out")).unwrap().flatten();
    let written: String = files
        .map(|file| std::fs::read_to_string(file.path()).unwrap())
        .collect();
    assert!(!format!("{written}{refused:?}").contains("hunter"));
    refused.says("wrong password {password} for {name}");
    assert!(server.stop().iter().all(|line| line["flaw"].is_null()));
}

#[test]
fn check_times_each_step_and_traces_packets() {
    let witness = witness("--encrypt --compress 256");
    let checked = Folder::new()
        .execute(&format!("check --trace --target {}", witness.address()))
        .exits(0);
    let passed = checked
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("ok")?.split_whitespace().next());
    let passed: Vec<_> = passed.collect();
    for step in ["status", "connect", "encryption", "configuration", "second"] {
        assert!(passed.contains(&step), "{step} in {}", checked.stdout);
    }
    assert_eq!(witness.stop().pop().unwrap()["joins"], 4);
    checked.says("position");
}

#[test]
fn check_predicts_that_a_second_login_fails_and_that_slots_are_short() {
    let checked = Folder::new()
        .execute("check --set practice.flags=--max-players=1")
        .exits(1);
    checked
        .says("FAILED second login")
        .says("1 free slots for 50 bots");
}

#[test]
fn the_schema_describes_every_table() {
    let schema = Folder::new().execute("profiles --schema").exits(0).stdout;
    let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
    for table in ["movement", "script", "network", "minecraft", "kcp", "mms"] {
        assert!(schema["properties"][table].is_object());
        assert!(schema["properties"]["groups"]["items"]["properties"][table].is_object());
    }
    assert_eq!(
        schema["definitions"]["Load"]["properties"]["rejoin"]["default"],
        true
    );
}

#[test]
fn what_would_silently_do_nothing_is_named_before_the_run() {
    let folder = Folder::new();
    let dry = |flags: &str| folder.execute(&format!("run steady --dry-run {flags}"));
    dry("--set thresholds.action.p99=150")
        .exits(0)
        .says("a bare number is seconds");
    dry("--set network.loss=5%")
        .exits(0)
        .says("network.loss does nothing");
    dry("--target localhost:99999").exits(2).says("port");
}

#[test]
fn a_password_from_the_environment_is_no_pattern() {
    let mut run =
        Folder::new().command("run steady --dry-run --set accounts.password=env:PASSWORD");
    crate::support::Finished::of(run.current_dir("/").env("PASSWORD", "a{b}c")).exits(0);
}

#[test]
fn an_accounts_file_whose_names_are_under_an_unknown_heading_gets_a_warning() {
    let folder = Folder::new();
    folder.write("odd.csv", "IGN,password,token\nann,a,b\n");
    folder.write("named.csv", "name,password,rank\nann,a,b\n");
    folder.write("nameless.csv", "email,password\nann@example.test,a\n");
    for (keys, warns) in [
        ("odd.csv", true),
        ("odd.csv --set accounts.name=a{n}", false),
        ("named.csv", false),
        ("nameless.csv", false),
    ] {
        let run = format!("run steady --dry-run --bots 1 --set accounts.file={keys}");
        let said = folder.execute(&run).exits(0).stderr;
        assert_eq!(
            said.contains("if \"ign\" holds their names"),
            warns,
            "{said}"
        );
        assert_eq!(said.contains("no column"), warns, "{said}");
    }
}

#[test]
fn check_holds_the_bots_asked_for_against_the_free_slots() {
    let server = "--target practice --set practice.flags=['--max-players=7']";
    let check = format!("check steady {server} --set minecraft.view_distance=2 --bots 9");
    let finished = Folder::new().execute(&check);
    finished.exits(0).says("7 free slots for 9 bots");
}
