//! Whether a run can be believed: our own faults, and signs that the load was not the one asked for.

use super::text::{amount, counted, number, percent};
use crate::model::Mishap;
use crate::profile::thresholds::{Figure, MOST_LOST_PERCENT, Statistic, Unit};
use crate::store::{Manifest, Totals};

const MOST_STEAL_PERCENT: f64 = 5.0;

/// Why the run is not `valid`, each with its remedy; empty if it is.
pub fn faults(manifest: &Manifest, whole: &Totals, at_full_load: &Totals) -> Vec<String> {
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
        (share > manifest.late_budget).then(|| (percent(share * 100.0), when))
    };
    let budget = percent(manifest.late_budget * 100.0);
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
    if let Some((share, when)) = over_budget("datagrams_unsent", |it| it.counter("packets_sent")) {
        faults.push(format!(
            "the generator's own send buffers were full: {share} of its datagrams {when} never left \
             (load.late_budget is {budget}). Its network link is too slow for this load: use more \
             machines, or raise net.core.wmem_default if it comes in bursts"
        ));
    }
    faults
}

fn probes_asked(totals: &Totals) -> u64 {
    let asked = |probe| totals.distribution(probe).asked();
    asked("ping") + asked("action") + totals.counter("probes_overrun")
}

/// Whether something was asked, and no bot ever got an answer to it, not even too late.
pub fn is_never_answered(metric: &str, whole: &Totals) -> bool {
    let of = whole.distribution(metric);
    of.answers() == 0 && of.lost > 0 && whole.counter(&format!("{metric}s_late")) == 0
}

/// As in "the server set a move back, 30 times".
pub fn describe_mishap(mishap: &Mishap, totals: &Totals) -> String {
    let basis = match mishap.per {
        Some(counter) => format!("in {} {counter}", number(totals.counter(counter) as f64)),
        None => format!("among {}", counted(totals.most_wanted, "bot")),
    };
    format!(
        "{}, {} {basis}",
        mishap.meaning,
        counted(totals.counter(mishap.counter), "time")
    )
}

/// What does not make the run invalid, but changes how to read it.
pub fn cautions(manifest: &Manifest, whole: &Totals) -> Vec<String> {
    let mut cautions = Vec::new();
    let undated = whole.counter("probes_undated");
    if undated > 0 {
        cautions.push(format!(
            "the generator was frozen, or behind with its reading, with {} in flight; those count \
             as neither answers nor lost. Give it idle cores of its own",
            counted(undated, "probe")
        ));
    }
    cautions.extend(
        ["ping", "action", "relay", "chunk_wait"]
            .into_iter()
            .filter_map(|metric| losses(metric, whole)),
    );
    let table = &manifest.profile[manifest.profile["protocol"].as_str().unwrap_or_default()];
    let has_company = whole.most_wanted > 1
        && whole.distribution("action").asked() + whole.distribution("ping").asked() > 0;
    if table["relay"].is_object() && has_company && whole.distribution("relay").asked() == 0 {
        cautions.push(
            "no bot was ever told of another's move, so `relay` has no samples. Unless the bots stand \
             still or apart, check the profile's `relay` against `tickswarm check --trace`"
                .to_owned(),
        );
    }
    for mishap in manifest.result_rules().all_mishaps() {
        if let Some((most_percent, remedy)) = mishap.warning
            && whole.figure(&Figure::from(&mishap)) > Some(most_percent)
        {
            cautions.push(format!("{}. {remedy}", describe_mishap(&mishap, whole)));
        }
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

fn losses(metric: &str, whole: &Totals) -> Option<String> {
    let lost = whole
        .figure(&Figure::LostPercent(metric.into()))
        .filter(|&lost| lost > MOST_LOST_PERCENT)?;
    let share = percent(lost);
    Some(match metric {
        "relay" => {
            format!("{share} of the timed moves never reached a bot that had the mover in view")
        }
        "chunk_wait" => format!("in {share} of the waits for ground, the chunk never came"),
        _ if is_never_answered(metric, whole) => format!(
            "no bot ever got a good answer to `{metric}`. Either the server does not work, or it \
             ignores this kind of probe: then pick another in the protocol's table of the profile, \
             and try it with `tickswarm check`"
        ),
        _ => format!(
            "{share} of the whole run's `{metric}` probes were lost: the server dropped their bots, \
             answered with an error, or did not answer within probes.timeout"
        ),
    })
}
