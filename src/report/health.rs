//! Whether a run can be believed: our own faults, and signs that the load was not the one asked for.

use super::text::{amount, counted};
use crate::model::Key;
use crate::profile::thresholds::{Figure, Statistic, Unit};
use crate::store::{Manifest, Totals};

/// A real player is set back a few times an hour; this is once in five seconds of walking.
const MOST_SETBACKS_A_MOVE: f64 = 0.01;
const MOST_HELD_A_MOVE: f64 = 0.01;
const MOST_LOST_PERCENT: f64 = 1.0;
const MOST_STEAL_PERCENT: f64 = 5.0;

/// Why the run is not `valid`, each with its remedy; empty if it is.
pub fn faults(manifest: &Manifest, whole: &Totals, at_full_load: &Totals) -> Vec<String> {
    let percent = |share: f64| amount(Some(share * 100.0), Unit::Percent);
    let over_budget = |part: &str, of: fn(&Totals) -> u64| {
        let spans = [
            (whole, "over the whole run"),
            (at_full_load, "at full load"),
        ];
        let shares = spans.map(|(totals, when)| {
            let part = totals.counter(part);
            (part as f64 / of(totals).max(part).max(1) as f64, when)
        });
        let (share, when) = shares.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        (share > manifest.late_budget).then(|| (percent(share), when))
    };
    let budget = percent(manifest.late_budget);
    let mut faults = manifest.faults.clone();
    if let Some(error) = &whole.shortage {
        let fault = format!("{}. {}", error.message, error.hint.trim_end_matches('.'));
        // A merged run names it already, with its shard.
        if !faults.iter().any(|known| known.contains(&fault)) {
            faults.push(fault);
        }
    }
    if let Some((share, when)) = over_budget("sends_late", |it| it.counter("sends_due")) {
        faults.push(format!(
            "the generator was frozen or overloaded: {share} of its sends {when} were missed or \
             over 25 ms late (load.late_budget is {budget}). Give it idle cores of its own, more \
             --threads or fewer bots"
        ));
    }
    if let Some((share, when)) = over_budget("probes_overrun", probes_asked) {
        faults.push(format!(
            "the generator could not read as fast as the server sent: {share} of its probes {when} \
             waited behind unread bytes (load.late_budget is {budget}). Use more --threads or \
             fewer bots"
        ));
    }
    let packets = |totals: &Totals| totals.counter("packets_received");
    if let Some((share, when)) = over_budget("datagrams_dropped", packets) {
        faults.push(format!(
            "the generator's own receive buffers overflowed: it dropped {share} as many datagrams \
             as it received {when} (load.late_budget is {budget}). Raise net.core.rmem_default, \
             or use more --threads or fewer bots"
        ));
    }
    faults
}

fn probes_asked(totals: &Totals) -> u64 {
    let asked = |probe| totals.distribution(probe).asked();
    asked("ping") + asked("action") + totals.counter("probes_overrun")
}

/// A probe that was asked, and that no bot ever got an answer to, not even too late.
pub fn is_unsupported(metric: &Key, whole: &Totals) -> bool {
    let probe = metric.name();
    matches!(probe, "ping" | "action") && {
        let of = whole.distribution(probe);
        of.answers() == 0 && of.lost > 0 && whole.counter(&format!("{probe}s_late")) == 0
    }
}

/// What does not make the run invalid, but changes how to read it.
pub fn cautions(whole: &Totals) -> Vec<String> {
    let mut cautions = Vec::new();
    let undated = whole.counter("probes_undated");
    if undated > 0 {
        cautions.push(format!(
            "the generator was frozen, or behind with its reading, with {} in flight; those count \
             as neither answers nor lost. Give it idle cores of its own",
            counted(undated, "probe")
        ));
    }
    for probe in ["ping", "action"] {
        if is_unsupported(&probe.into(), whole) {
            cautions.push(format!(
                "no bot ever got an answer to `{probe}`, so it is unsupported by this server, not \
                 slow. Pick another probe in the protocol's table of the profile, and try it with \
                 `tickswarm check`"
            ));
        } else if let Some(lost) = (whole.figure(&Figure::LostPercent(probe.into())))
            .filter(|&lost| lost > MOST_LOST_PERCENT)
        {
            cautions.push(format!(
                "{} of the `{probe}` probes were lost: the server dropped their bots, or did not \
                 answer within probes.timeout. A threshold such as {probe}.lost = 0 fails such a run",
                amount(Some(lost), Unit::Percent)
            ));
        }
    }
    let (setbacks, moves) = (whole.counter("setbacks"), whole.counter("moves_sent"));
    if moves > 0 && setbacks as f64 > MOST_SETBACKS_A_MOVE * moves as f64 {
        cautions.push(format!(
            "the server set bots back {} in {}, and rubber-banding is not the load asked for. Set \
             movement.terrain = true, use a flat world, or exempt the bots from anti-cheat",
            counted(setbacks, "time"),
            counted(moves, "move")
        ));
    }
    let held = whole.counter("moves_held");
    if held as f64 > MOST_HELD_A_MOVE * moves as f64 {
        cautions.push(format!(
            "{} never left KCP's window, so the server got less load than was asked for. Its \
             acknowledgements were too slow for the settings in kcp.arq",
            counted(held, "move")
        ));
    }
    let boxed_in = whole.counter("boxed_in");
    if boxed_in > 0 {
        cautions.push(format!(
            "a bot found no way to walk on {}, and stood still. Move the spawn point to open \
             ground, or teleport the bots there in a script",
            counted(boxed_in, "occasion")
        ));
    }
    let steal = whole.figure(&Figure::Gauge("steal_percent".into(), Statistic::Mean));
    if steal > Some(MOST_STEAL_PERCENT) {
        cautions.push(format!(
            "the hypervisor took {} of this machine's CPU time (steal), which adds noise. Use a \
             machine with dedicated cores",
            amount(steal, Unit::Percent)
        ));
    }
    cautions
}
