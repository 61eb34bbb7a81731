//! `run --dry-run`: the plan, the traffic to expect and this machine's limits. It sends nothing.

use super::{Flags, limits};
use crate::cli::{Exit, Stop, terminal};
use crate::model::printable;
use crate::profile::Time;
use crate::report::text::{Table, counted, number};
use crate::scenario::Scenario;

pub fn execute(flags: &Flags) -> Result<Exit, Stop> {
    let (profile, _practice) = flags.source.open(&flags.overrides())?;
    profile.target()?;
    let (bots, threads) = flags.bots_and_threads(&profile)?;
    let mut limits = Table::new(&["limit", ">needed", ">available"]);
    for limit in limits::limits(bots, threads, &profile.settings.load.source_addresses) {
        limits.rows.push(vec![
            limit.what.to_owned(),
            limit.needed.to_string(),
            limit.available.to_string(),
        ]);
    }
    (flags.check_limits(&profile)).inspect_err(|_| terminal::print(limits.plain()))?;
    let scenario = flags.scenario(profile)?;
    let (settings, plan) = (&scenario.profile.settings, &scenario.plan);
    let mine = || flags.share().of(plan.bots());
    let name = |bot: Option<u64>| printable(&scenario.identity(bot.unwrap_or(0)).name);
    terminal::print(format_args!(
        "{}: {} ({} to {}) on {}, speaking {} to {} for {}, with seed {}.",
        printable(&scenario.profile.name),
        counted(bots, "bot"),
        name(mine().next()),
        name(mine().last()),
        counted(threads as u64, "thread"),
        settings.protocol,
        printable(
            settings
                .target
                .as_deref()
                .unwrap_or("a target yet to be given")
        ),
        Time(plan.end().since_start()),
        scenario.seed,
    ));
    for table in [stages(flags, &scenario), traffic(flags, &scenario), limits] {
        terminal::print(format_args!("\n{}", table.plain()));
    }
    terminal::print("\nThresholds:");
    for rule in &scenario.thresholds.rules {
        terminal::print(format_args!("  {rule}"));
    }
    scenario.warnings().iter().for_each(terminal::warn);
    Ok(Exit::Passed)
}

fn stages(flags: &Flags, scenario: &Scenario) -> Table {
    let plan = &scenario.plan;
    let mut changes = vec![(0u64, 0u64); plan.stages().count()];
    for visit in flags
        .share()
        .of(plan.bots())
        .flat_map(|bot| plan.visits(bot))
    {
        changes[plan.stage_at(visit.from)].0 += 1;
        changes[plan.stage_at(visit.until)].1 += u64::from(visit.until < plan.end());
    }
    let mut table = Table::new(&[
        "stage", ">starts", ">bots", ">ramp", ">hold", ">joins", ">leaves", "judged",
    ]);
    for ((start, stage), (joins, leaves)) in plan.stages().zip(changes) {
        table.rows.push(vec![
            stage.name.clone(),
            Time(start.since_start()).to_string(),
            flags.share().of(stage.bots).count().to_string(),
            Time(stage.ramp).to_string(),
            Time(stage.hold).to_string(),
            joins.to_string(),
            leaves.to_string(),
            if stage.judged { "yes" } else { "no" }.to_owned(),
        ]);
    }
    table
}

/// What each group sends at full load.
fn traffic(flags: &Flags, scenario: &Scenario) -> Table {
    let mut table = Table::new(&[
        "at full load",
        ">bots",
        "pattern",
        ">ticks/s",
        ">probes/s",
        ">chats/s",
    ]);
    for (index, group) in scenario.groups.iter().enumerate() {
        let bots = flags.share().of(scenario.plan.bots());
        let bots = bots
            .filter(|&bot| scenario.plan.group(bot) == index)
            .count() as f64;
        table.rows.push(vec![
            group.settings.name.clone(),
            number(bots),
            format!("{:?}", group.settings.movement.pattern).to_lowercase(),
            number(bots * group.settings.movement.tick_rate),
            number(bots * group.settings.probes.rate * 2.0),
            number(bots * group.script.chats_per_second()),
        ]);
    }
    table
}
