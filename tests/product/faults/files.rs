//! The limit of open files, met in the middle of a run.

use super::*;

#[test]
fn running_out_of_files_is_our_fault_and_costs_no_results() {
    each(["smoke", "kcp-smoke", "mms-smoke"], |profile| {
        let folder = Folder::new();
        let churn = "--set load.churn.session=1 --set load.churn.away=0.2";
        let keys = match profile {
            "smoke" => "--set minecraft.view_distance=2",
            "mms-smoke" => "--set mms.hold_chat=false",
            _ => "",
        };
        let run = format!("run {profile} {keys} {churn} --bots 3 --ramp 0 --duration 5m --out out");
        let mut run = Running::start(&mut folder.command(&run));
        let id = run.child().id().try_into().unwrap();
        let await_entry = |text: &str| {
            let before = journal(&folder).len();
            eventually(text, || {
                (journal(&folder)[before..].iter()).any(|second| second.to_string().contains(text))
            });
        };
        await_entry("\"joins\"");
        let (mut soft, mut hard) = (0, 0);
        rlimit::prlimit(
            id,
            rlimit::Resource::NOFILE,
            None,
            Some((&mut soft, &mut hard)),
        )
        .unwrap();
        let limit =
            |files| rlimit::prlimit(id, rlimit::Resource::NOFILE, Some((files, hard)), None);
        limit(3).unwrap();
        await_entry("generator_limit");
        limit(soft).unwrap();
        await_entry("\"joins\"");
        let unfinished = std::fs::read_to_string(folder.path("out/run.json")).unwrap();
        run.interrupt().exits(130).says("limit of open files");
        assert_eq!(folder.manifest()["valid"], false, "{profile}");
        // As a kill or a full disk would have left it.
        folder.write("out/run.json", &unfinished);
        let report = folder.execute("report out");
        report.exits(130).says("limit of open files");
        assert_eq!(
            folder.latency("all", "join").number("lost"),
            0.0,
            "{profile}"
        );
    });
}
