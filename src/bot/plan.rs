//! Which bot is wanted when. It is a pure function of the profile, the seed and the bot's global
//! number, so threads and shards need no coordinator.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};

use crate::model::{Moment, derive_seed};
use crate::profile::{Arrivals, Churn, Distribution, Load, Stage};

/// A drawn session is never shorter than this, so that a bot's visits always move on in time.
const SHORTEST_SESSION: Duration = Duration::from_millis(100);

/// One stretch of time in which a bot is wanted on the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    pub from: Moment,
    /// `Moment::NEVER` for a bot that stays to the end.
    pub until: Moment,
    ordinal: u32,
}

pub struct Plan {
    stages: Vec<TimedStage>,
    churn: Option<Churn>,
    churn_seed: u64,
    /// The group of each bot.
    groups: Vec<u8>,
}

/// A stage, placed in time.
struct TimedStage {
    stage: Stage,
    start: Moment,
    bots_before: u64,
    /// For Poisson arrivals: how far through the ramp each change comes.
    draws: Vec<f32>,
}

impl TimedStage {
    fn end(&self) -> Moment {
        self.start + self.stage.ramp + self.stage.hold
    }

    /// When this stage brings the bot in or takes it out. The last to come is the first to go.
    fn change(&self, bot: u64) -> Option<Moment> {
        let (before, after) = (self.bots_before, self.stage.bots);
        let place = match bot {
            _ if (before..after).contains(&bot) => bot - before,
            _ if (after..before).contains(&bot) => before - 1 - bot,
            _ => return None,
        };
        let even = place as f64 / before.abs_diff(after) as f64;
        let share = (self.draws.get(place as usize)).map_or(even, |&draw| draw.into());
        let millis = self.stage.ramp.as_millis() as f64 * share;
        Some(self.start + Duration::from_millis(millis as u64))
    }
}

impl Plan {
    pub fn new(stages: &[Stage], load: &Load, weights: &[f64], seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(derive_seed(!seed, 0));
        let mut timed: Vec<TimedStage> = Vec::new();
        for stage in stages {
            let bots_before = timed.last().map_or(0, |it| it.stage.bots);
            // Given how many come in a span, the arrivals of a Poisson process are uniform in it.
            let mut draws: Vec<f32> = match load.arrivals {
                Arrivals::Even => Vec::new(),
                Arrivals::Poisson => (0..bots_before.abs_diff(stage.bots))
                    .map(|_| random.random())
                    .collect(),
            };
            draws.sort_unstable_by(f32::total_cmp);
            timed.push(TimedStage {
                stage: stage.clone(),
                start: timed.last().map_or(Moment::START, TimedStage::end),
                bots_before,
                draws,
            });
        }
        let bots = stages.iter().map(|stage| stage.bots).max().unwrap_or(0);
        Self {
            stages: timed,
            churn: load.churn.clone(),
            churn_seed: derive_seed(!seed, 1),
            groups: assign_groups(weights, bots),
        }
    }

    /// The most bots that are wanted at once; they are numbered from 0.
    pub fn bots(&self) -> u64 {
        self.groups.len() as u64
    }

    pub fn group(&self, bot: u64) -> usize {
        self.groups[bot as usize].into()
    }

    /// Each stage with its start.
    pub fn stages(&self) -> impl Iterator<Item = (Moment, &Stage)> {
        self.stages.iter().map(|it| (it.start, &it.stage))
    }

    pub fn stage_at(&self, moment: Moment) -> usize {
        self.stages.partition_point(|it| it.start <= moment) - 1
    }

    pub fn stage_end(&self, stage: usize) -> Moment {
        self.stages[stage].end()
    }

    pub fn end(&self) -> Moment {
        self.stage_end(self.stages.len() - 1)
    }

    pub fn full_load_at(&self) -> Moment {
        let fullest = self.stages.iter().find(|it| it.stage.bots == self.bots());
        fullest.map_or(Moment::START, |it| it.start + it.stage.ramp)
    }

    /// The bot's first visit, or the one after `previous`.
    pub fn visit(&self, bot: u64, previous: Option<Visit>) -> Option<Visit> {
        let left = previous.map_or(Moment::START, |visit| visit.until);
        let ordinal = previous.map_or(0, |visit| visit.ordinal + 1);
        let away = self.churn.as_ref().map_or(Duration::ZERO, |of| of.away.0);
        let mut changes = self.stages.iter().filter_map(|it| it.change(bot));
        loop {
            let (comes, goes) = (changes.next()?, changes.next().unwrap_or(Moment::NEVER));
            let from = if comes >= left { comes } else { left + away };
            if from < goes.min(self.end()) {
                let until = goes.min(from + self.session_length(bot, ordinal));
                return Some(Visit {
                    from,
                    until: Some(until)
                        .filter(|&it| it < self.end())
                        .unwrap_or(Moment::NEVER),
                    ordinal,
                });
            }
        }
    }

    pub fn visits(&self, bot: u64) -> impl Iterator<Item = Visit> {
        let next = move |previous: &Visit| self.visit(bot, Some(*previous));
        std::iter::successors(self.visit(bot, None), next)
    }

    fn session_length(&self, bot: u64, ordinal: u32) -> Duration {
        let Some(churn) = &self.churn else {
            return Duration::MAX;
        };
        let seed = derive_seed(derive_seed(self.churn_seed, bot), ordinal.into());
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let times_the_mean: f64 = match churn.distribution {
            Distribution::Fixed => 1.0,
            Distribution::Uniform => random.random_range(0.5..1.5),
            Distribution::Exponential => random.sample(Exp1),
            Distribution::Lognormal => (random.sample::<f64, _>(StandardNormal) - 0.5).exp(),
        };
        (churn.session.0.mul_f64(times_the_mean)).max(SHORTEST_SESSION)
    }
}

/// Gives each next bot to the group that is furthest below its share (Sainte-Laguë), so that the
/// mix holds at every point of a ramp.
fn assign_groups(weights: &[f64], bots: u64) -> Vec<u8> {
    let mut assigned = vec![0.5; weights.len()];
    let next = |_| {
        let fullness = |group: usize| assigned[group] / weights[group];
        let group = (0..weights.len()).min_by(|&a, &b| fullness(a).total_cmp(&fullness(b)));
        let group = group.expect("a profile has at least one group");
        assigned[group] += 1.0;
        group as u8
    };
    (0..bots).map(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Time;

    fn stage(bots: u64, ramp: u64, hold: u64) -> Stage {
        Stage {
            name: String::new(),
            bots,
            ramp: Duration::from_secs(ramp),
            hold: Duration::from_secs(hold),
            judged: true,
        }
    }

    fn wanted(plan: &Plan, millis: u64) -> usize {
        let moment = Moment::from_millis(millis);
        let visits = (0..plan.bots()).flat_map(|bot| plan.visits(bot));
        visits
            .filter(|it| (it.from..it.until).contains(&moment))
            .count()
    }

    #[test]
    fn follows_stages_up_down_and_up_again() {
        let stages = [stage(100, 10, 5), stage(20, 8, 2), stage(60, 0, 5)];
        let plan = Plan::new(&stages, &Load::default(), &[1.0], 0);
        let at = [0, 4_950, 14_999, 18_950, 24_999, 25_000, 29_999];
        assert_eq!(at.map(|it| wanted(&plan, it)), [1, 50, 100, 60, 20, 60, 60]);
        assert_eq!(plan.full_load_at(), Moment::from_millis(10_000));
    }

    #[test]
    fn poisson_gaps_are_exponential_and_follow_the_seed() {
        let load = Load {
            arrivals: Arrivals::Poisson,
            ..Load::default()
        };
        let joins = |seed| {
            let plan = Plan::new(&[stage(4000, 4000, 1)], &load, &[1.0], seed);
            let from = |bot| plan.visit(bot, None).unwrap().from.as_millis();
            (0..4000).map(from).collect::<Vec<_>>()
        };
        let over_the_mean = joins(1)
            .windows(2)
            .filter(|it| it[1] - it[0] > 1000)
            .count();
        assert!((1370..1570).contains(&over_the_mean), "1/e of 4000 is 1472");
        assert_eq!(joins(1), joins(1));
        assert_ne!(joins(1), joins(2));
    }

    #[test]
    fn each_churn_distribution_has_the_asked_mean() {
        use Distribution::*;
        for distribution in [Fixed, Uniform, Exponential, Lognormal] {
            let churn = Some(Churn {
                session: Time::seconds(15),
                distribution,
                away: Time::seconds(5),
            });
            let load = Load {
                churn,
                ..Load::default()
            };
            let plan = Plan::new(&[stage(10, 0, 20_000)], &load, &[1.0], 3);
            let visits = (0..10).flat_map(|bot| plan.visits(bot)).count();
            assert!((9700..10_300).contains(&visits), "{distribution:?}");
        }
    }

    #[test]
    fn groups_keep_their_mix_through_a_ramp() {
        let groups = assign_groups(&[7.0, 2.0, 1.0], 1000);
        for bots in [10, 50, 1000] {
            let count = |group| groups[..bots].iter().filter(|&&it| it == group).count();
            assert_eq!([0, 1, 2].map(count), [7, 2, 1].map(|it| it * bots / 10));
        }
    }
}
