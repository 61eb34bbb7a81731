//! A server that words each kick anew, followed from the workers to the pages.

use jiff::Timestamp;

use crate::model::{Address, Failure, Moment};
use crate::simulation::{peak_mebibytes, scenario};
use crate::store::{self, Status, Writer};
use crate::swarm::Collector;
use crate::swarm::recorder::Recorder;

const WORKERS: usize = 4;
const SECONDS: u64 = 250;
const KICKS_A_WORKER_SECOND: u64 = 1000;

#[test]
fn a_million_different_kick_reasons_are_all_counted_in_little_room() {
    let scenario = scenario(
        "minecraft.version = '1.21.1'\nload = { ramp = 0, duration = '1h' }",
        0,
    )
    .unwrap();
    let factories = scenario
        .prepare(&Address::new("127.0.0.1", 1), &None)
        .unwrap();
    let config = scenario.config(&factories, Timestamp::UNIX_EPOCH);
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), store::tests::manifest()).unwrap();
    let mut recorders = [(); WORKERS].map(|()| Recorder::new(&config));
    let (mut collector, mut numbers) = (Collector::new(WORKERS), 0..);
    let ((), peak) = peak_mebibytes(|| {
        for second in 1..=SECONDS {
            for (worker, recorder) in recorders.iter_mut().enumerate() {
                for number in numbers.by_ref().take(KICKS_A_WORKER_SECOND as usize) {
                    recorder.error("play", &Failure::new("kicked", format!("ticket {number}")));
                }
                recorder.error("play", &Failure::new("reset", "the rare one"));
                let slice = recorder.cut(Moment::from_millis(second * 1000));
                for interval in collector.add(&config, worker, Some(slice)) {
                    writer.append(&interval).unwrap();
                }
            }
        }
    });
    writer.finish(Status::Complete).unwrap();
    assert!(peak < 0.5, "{peak} MiB");
    let summary = crate::report::report(folder.path()).unwrap().summary;
    assert!(summary.lines().count() < 50, "{summary}");

    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    for name in ["journal.jsonl", "errors.csv", "report.html", "summary.md"] {
        let reasons = read(name).matches("ticket ").count();
        assert!((1..=50).contains(&reasons), "{name} has {reasons}");
    }
    let errors = read("errors.csv");
    let rows: Vec<_> = errors.lines().skip(1).collect();
    assert_eq!(rows.len(), 52);
    assert_eq!(rows[0], "play,kicked,(other messages),999950,0,249,");
    assert_eq!(rows[1], "play,reset,the rare one,1000,0,249,");
}
