//! The limits that hold unless a profile changes them. They say "this server works", not "it is fast".

use super::{Figure, Names, Operator, StallFigure, Statistic, Threshold};
use crate::model::{Catalog, Key};

const LEAST_ONLINE_PERCENT: f64 = 95.0;
pub const MOST_LOST_PERCENT: f64 = 1.0;
const SLOWEST_MEDIAN_MS: f64 = 1e3;
const LONGEST_STALL_MS: f64 = 5e3;

impl Threshold {
    /// The built-in limits of a run that measures these names, the most telling first.
    pub fn built_in(names: &Names) -> Vec<Self> {
        let rule = |figure, operator, limit| Self {
            figure,
            stage: None,
            operator,
            limit,
        };
        let below = |figure, limit| rule(figure, Operator::Below, limit);
        let lost = |key: &Key| {
            rule(
                Figure::LostPercent(key.clone()),
                Operator::AtMost,
                MOST_LOST_PERCENT,
            )
        };
        let action = Key::from("action");
        let mut rules = vec![
            below(Figure::Stalls(StallFigure::Max), LONGEST_STALL_MS),
            lost(&action),
            below(
                Figure::Latency(action, Statistic::Percentile(50.0)),
                SLOWEST_MEDIAN_MS,
            ),
            // Only where no `action` is asked; `report::thresholds` sees to that.
            lost(&Key::from("ping")),
        ];
        let engine = Catalog::default();
        for key in names.metrics.iter().filter(|key| key.group().is_none()) {
            match key.name() {
                "update_gap" => rules.push(below(
                    Figure::Latency(key.clone(), Statistic::Max),
                    LONGEST_STALL_MS,
                )),
                // A failed join is tried again, and `online` says what it cost.
                "ready" => {}
                name if engine.metric_names().iter().any(|it| it == name) => {}
                _ => rules.push(lost(key)),
            }
        }
        let counted = names
            .mishaps
            .iter()
            .filter(|it| names.counters.contains(&it.counter.into()));
        rules.extend(
            counted.filter_map(|it| Some(rule(it.into(), Operator::AtMost, it.limit_percent?))),
        );
        rules.push(rule(
            Figure::Online,
            Operator::AtLeast,
            LEAST_ONLINE_PERCENT,
        ));
        rules
    }

    /// Whether this rule of a profile takes the place of a built-in limit.
    pub fn replaces(&self, built_in: &Self) -> bool {
        self.stage.is_none() && self.figure.has_key_of(&built_in.figure)
    }
}
