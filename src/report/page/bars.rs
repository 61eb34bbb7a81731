//! A chart of bars, for how a total divides.

use maud::{Markup, html};

use super::chart::line_marks;
use crate::report::document::{Breakdown, Finding};
use crate::report::text::number;

pub fn bars(breakdown: &Breakdown, findings: &[Finding]) -> Markup {
    let all = breakdown.rows.iter().flat_map(|(_, values)| values);
    let most = all.copied().fold(f64::MIN_POSITIVE, f64::max);
    html! {
        figure {
            figcaption { h2 { (breakdown.title) } " " span { (breakdown.unit) } }
            dl.bars { @for (name, values) in &breakdown.rows {
                dt { (name) (line_marks(name, findings)) }
                dd { @for (side, &value) in values.iter().enumerate() {
                    div {
                        i class={ "ink colour" (side) } style=(format!("--share:{:.3}", value / most)) {}
                        (number(value))
                    }
                } }
            } }
            ul { @for (side, name) in breakdown.sides.iter().enumerate() {
                li { i class={ "ink colour" (side) } {} (name) }
            } }
        }
    }
}
