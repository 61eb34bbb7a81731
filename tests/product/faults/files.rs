//! The limit of open files, met in the middle of a run.

use super::*;

#[test]
fn running_out_of_files_is_our_fault_and_costs_no_results() {
    each(["smoke", "kcp-smoke", "mms-smoke"], |profile| {
        let folder = Folder::new();
        let churn = "--set load.churn.session=1 --set load.churn.away=0.2";
        let keys = if profile == "smoke" {
            "--set minecraft.view_distance=2"
        } else {
            ""
        };
        let run = format!("run {profile} {keys} {churn} --bots 3 --ramp 0 --duration 5m --out out");
        let mut run = Running::start(&mut folder.command(&run));
        let id = run.child().id().try_into().unwrap();
        let has = |text: &str| {
            journal(&folder)
                .iter()
                .any(|it| it.to_string().contains(text))
        };
        eventually("a join", || has("\"joins\""));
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
        eventually("the limit", || has("generator_limit"));
        limit(soft).unwrap();
        await_online(&folder, 3);
        run.interrupt().exits(130).says("limit of open files");
        assert_eq!(folder.manifest()["valid"], false, "{profile}");
        assert_eq!(
            folder.latency("all", "join").number("lost"),
            0.0,
            "{profile}"
        );
    });
}
