//! Traffic by kind in a report: how it divides, and what grew from one build to the next.

use std::collections::BTreeMap;

use super::document::{Breakdown, Finding, Mark};
use super::text::number;
use crate::model::{Direction, printable};
use crate::store::Totals;

const MOST_BARS: usize = 8;
const MOST_NAMED: usize = 3;
/// A kind has grown if by this factor, and by this share of all the base's bytes in its direction.
const LEAST_FACTOR: f64 = 1.25;
const LEAST_SHARE: f64 = 0.02;

/// Bytes per second, by kind.
type Rates = BTreeMap<String, f64>;

fn rates(totals: &Totals, direction: Direction) -> Rates {
    let seconds = totals.length.as_secs_f64();
    let kinds = totals
        .traffic_by_kind(direction)
        .into_iter()
        .filter(|_| seconds > 0.0);
    kinds
        .map(|(kind, volume)| (printable(kind), volume.bytes as f64 / seconds))
        .collect()
}

fn rate(rates: &Rates, kind: &str) -> f64 {
    rates.get(kind).copied().unwrap_or(0.0)
}

/// Of one run, or of the base and the new build. None where a side has no kinds.
pub fn breakdowns(sides: &[&Totals], when: &str) -> Vec<Breakdown> {
    let breakdown = |(direction, title)| {
        let sides = Vec::from_iter(sides.iter().map(|it| rates(it, direction)));
        let values = |kind: &String| {
            (
                kind.clone(),
                Vec::from_iter(sides.iter().map(|it| rate(it, kind) / 1e3)),
            )
        };
        let mut rows = Vec::from_iter(BTreeMap::from_iter(
            sides.iter().flat_map(Rates::keys).map(values),
        ));
        rows.sort_by(|a, b| b.1.iter().sum::<f64>().total_cmp(&a.1.iter().sum()));
        if rows.len() > MOST_BARS {
            let rest = rows.split_off(MOST_BARS - 1);
            let sums = (0..sides.len()).map(|side| rest.iter().map(|it| it.1[side]).sum());
            rows.push((format!("{} more", rest.len()), sums.collect()));
        }
        sides.iter().all(|it| !it.is_empty()).then(|| Breakdown {
            title,
            unit: format!("kB per second, {}", when.to_lowercase()),
            sides: if sides.len() > 1 {
                &["base", "new"]
            } else {
                &[]
            },
            rows,
        })
    };
    let all = [
        (Direction::In, "Received, by kind"),
        (Direction::Out, "Sent, by kind"),
    ];
    all.into_iter().filter_map(breakdown).collect()
}

/// The kinds of which every new run has more than every base run, and enough to matter.
pub fn growth(base: &[Totals], new: &[Totals]) -> Vec<Finding> {
    if base.iter().chain(new).any(|run| run.traffic.is_empty()) {
        return Vec::new();
    }
    let mut grown = Vec::new();
    for (direction, whose) in [
        (Direction::In, "from the server"),
        (Direction::Out, "from the bots"),
    ] {
        let [before, after] = [base, new].map(|runs| rates(&runs.iter().collect(), direction));
        let each = |runs: &[Totals]| Vec::from_iter(runs.iter().map(|run| rates(run, direction)));
        let (base_runs, new_runs) = (each(base), each(new));
        for (kind, &after) in &after {
            let (all, before) = (before.values().sum::<f64>(), rate(&before, kind));
            let highest = base_runs
                .iter()
                .map(|it| rate(it, kind))
                .fold(0.0, f64::max);
            if after < (LEAST_FACTOR * before).max(before + LEAST_SHARE * all)
                || new_runs.iter().any(|it| rate(it, kind) <= highest)
            {
                continue;
            }
            let change = if before > 0.0 {
                format!("{:.1} times the bytes", after / before)
            } else {
                "new".into()
            };
            let text = format!(
                "`{kind}`: {change} {whose}, at {} kB/s against {}.",
                number(after / 1e3),
                number(before / 1e3)
            );
            grown.push((
                after - before,
                Finding {
                    text,
                    marks: vec![Mark::Line(kind.clone())],
                },
            ));
        }
    }
    grown.sort_by(|a, b| b.0.total_cmp(&a.0));
    grown.into_iter().take(MOST_NAMED).map(|it| it.1).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::Volume;

    fn run(kinds: &[(&str, usize)]) -> Totals {
        let mut totals = Totals {
            length: Duration::from_secs(10),
            ..Totals::default()
        };
        for &(kind, kilobytes) in kinds {
            (totals.traffic).add_kind(Direction::In, &kind.into(), Volume::one(kilobytes * 1000));
        }
        totals
    }

    #[test]
    fn what_grew_is_named_and_what_is_small_or_only_varies_is_not() {
        let of = |metadata, chunks, time| {
            run(&[
                ("entity_metadata", metadata),
                ("map_chunk", chunks),
                ("update_time", time),
            ])
        };
        let base = [of(100, 500, 1), of(100, 1000, 1)];
        let found = growth(&base, &[of(300, 900, 3), of(320, 1500, 3)]);
        let texts = Vec::from_iter(found.iter().map(|it| &it.text));
        assert_eq!(
            texts,
            ["`entity_metadata`: 3.1 times the bytes from the server, at 31 kB/s against 10."]
        );
        assert!(
            growth(&base, &[run(&[("particles", 70)])])[0]
                .text
                .starts_with("`particles`: new")
        );
        assert_eq!(growth(&[run(&[])], &base), []);
    }
}
