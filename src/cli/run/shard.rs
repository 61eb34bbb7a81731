//! One process's share of a run, and the moment at which all shares start.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Flags;
use crate::cli::{Exit, Stop, interrupt, terminal};
use crate::model::printable;
use crate::swarm::Partition;

/// Time to claim the folder and start the threads.
const LEAD: Duration = Duration::from_millis(100);
/// While the start is further off than this, the wall clock is read again and again.
const LAST_STRETCH: Duration = Duration::from_secs(1);

/// The share that a scheduler gave this process, and the variables that say so.
fn scheduled(
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<(Partition, String)>, String> {
    let is_set = |name| variable(name).is_some();
    let (index, count) = if is_set("JOB_COMPLETION_INDEX") {
        // Kubernetes tells a pod its index, but not how many there are.
        ("JOB_COMPLETION_INDEX", "TICKSWARM_SHARDS")
    } else if !is_set("SLURM_PROCID") {
        return Ok(None);
    } else if is_set("SLURM_STEP_NUM_TASKS") {
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    } else if is_set("SLURM_NTASKS") && !is_set("SLURM_JOB_ID") {
        ("SLURM_PROCID", "SLURM_NTASKS")
    } else {
        // A batch script is told that it is task 0 of the job's many, but it runs only once.
        return Ok(None);
    };
    let [of_index, Some(of_count)] = [index, count].map(&variable) else {
        return Err(format!(
            "{index} makes this one shard of a run; set {count} to their number, or give --shard"
        ));
    };
    let (names, text) = (
        format!("{index}/{count}"),
        format!("{}/{of_count}", of_index.unwrap_or_default()),
    );
    match text.parse() {
        Ok(share) => Ok(Some((share, names))),
        Err(_) => Err(format!(
            "{names} is {}, but shards count from 0 to one below their number; correct it, or \
             give --shard",
            printable(&text)
        )),
    }
}

/// The flags, with the shard from the environment where they give none. Says what a shard is.
pub fn resolve(flags: &Flags) -> Result<Flags, Stop> {
    let variable = |name: &str| std::env::var(name).ok().filter(|it| !it.trim().is_empty());
    let found = match flags.shard {
        Some(share) => Some((share, "--shard".to_owned())),
        None => scheduled(variable).map_err(|cause| Exit::BadInput.because(cause))?,
    };
    if let Some((Partition { index, count }, source)) = found.as_ref().filter(|it| it.0.count > 1) {
        terminal::note(format_args!(
            "This is shard {index}/{count}, from {source}. Its thresholds see only its own bots; \
             `tickswarm merge` judges the whole."
        ));
        if flags.start_at.is_none() {
            terminal::warn(
                "shards that start over a second apart cannot be merged; give them one --start-at",
            );
        }
    }
    Ok(Flags {
        shard: found.map(|(share, _)| share),
        ..flags.clone()
    })
}

/// The start of the run on the wall clock and on the steady one. Fails if it has been missed.
pub fn start(start_at: Option<Timestamp>) -> Result<(Timestamp, Instant), Stop> {
    let (wall, steady) = (Timestamp::now(), Instant::now());
    let start = start_at.unwrap_or(wall + LEAD);
    match Duration::try_from(start.duration_since(wall)) {
        Ok(ahead) => Ok((start, steady + ahead)),
        Err(_) => Err(Exit::Inconclusive.because(format_args!(
            "missed the start time {start} by {:.1} s, so nothing was sent; give a later --start-at",
            wall.duration_since(start).as_secs_f64()
        ))),
    }
}

/// Like `start`, but returns only just before it. Shards agree on the wall clock, so one that is set
/// meanwhile is followed.
pub fn await_start(start_at: Option<Timestamp>) -> Result<(Timestamp, Instant), Stop> {
    let (mut wall, mut steady) = start(start_at)?;
    start_at.inspect(|start| terminal::note(format_args!("Waiting for {start}")));
    while steady > Instant::now() + LAST_STRETCH {
        interrupt::sleep_until(Instant::now() + interrupt::REACTION)?;
        // A freeze past the start is lateness, which the run counts; it is not a clock that was set.
        if steady > Instant::now() {
            (wall, steady) = start(start_at)?;
        }
    }
    interrupt::sleep_until(steady - LEAD)?;
    Ok((wall, steady))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share_in(environment: &str) -> Result<Option<(u64, u64)>, String> {
        let variable = |name: &str| {
            let mut pairs = environment.split(' ').filter_map(|it| it.split_once('='));
            pairs.find(|it| it.0 == name).map(|it| it.1.to_owned())
        };
        Ok(scheduled(variable)?.map(|(share, _)| (share.index, share.count)))
    }

    #[test]
    fn a_task_is_a_shard_and_its_batch_script_is_not() {
        let job = "SLURM_JOB_ID=7 SLURM_NTASKS=8";
        let task = format!("{job} SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4");
        assert_eq!(share_in(&task), Ok(Some((2, 4))));
        assert_eq!(share_in(&format!("{job} SLURM_PROCID=0")), Ok(None));
        assert_eq!(share_in("SLURM_PROCID=1 SLURM_NTASKS=3"), Ok(Some((1, 3))));
        assert_eq!(share_in(""), Ok(None));
    }

    #[test]
    fn a_pod_must_be_told_how_many_there_are() {
        let pod = |more| share_in(&format!("JOB_COMPLETION_INDEX=3 {more}"));
        assert_eq!(pod("TICKSWARM_SHARDS=4"), Ok(Some((3, 4))));
        assert!(pod("").unwrap_err().contains("set TICKSWARM_SHARDS"));
        assert!(pod("TICKSWARM_SHARDS=3").unwrap_err().contains("is 3/3"));
    }
}
