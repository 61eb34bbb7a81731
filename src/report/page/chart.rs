//! One chart of lines: its picture, its legend, and the values that show on hover.
//!
//! Everything is placed by its share of the axes, and the labels are outside the SVG. So the picture
//! needs no script, and the script zooms it only by choosing which shares are in view.

use std::fmt::Write;

use maud::{Markup, html};
use serde_json::json;

use super::axis::{Axis, Scale};
use crate::profile::thresholds::Unit;
use crate::report::document::{Finding, Mark};
use crate::report::text::amount;
use crate::report::time_series::Values;

/// The width and height of the picture's own coordinates.
const SIZE: f64 = 1e4;
/// With more points than this, a dot on each would blur the line.
const MOST_DOTTED_POINTS: usize = 30;
pub const COLOURS: usize = 8;
/// The colour of the bots online, after those of the lines.
const BACKDROP: usize = COLOURS;

pub struct Line {
    pub name: String,
    pub colour: usize,
    /// Solid, dashed or dotted: from 0 to 2.
    pub dash: usize,
    pub values: Values,
}

pub struct Chart {
    pub title: String,
    pub unit: String,
    pub x_scale: Scale,
    pub y_scale: Scale,
    /// Each point's place, and its name on hover.
    pub points: Vec<(f64, String)>,
    pub lines: Vec<Line>,
    /// Drawn behind the lines, against an axis on the right. Their `colour` is not used.
    pub bots: Vec<Line>,
}

fn readings(lines: &[Line]) -> Vec<Vec<f64>> {
    let known = |line: &Line| line.values.iter().flatten().copied().collect();
    lines.iter().map(known).collect()
}

fn labels(class: &str, axis: Axis) -> Markup {
    html! {
        div class={ "labels " (class) } aria-hidden="true" {
            @for (place, label) in axis.ticks() { span style={ "--at:" (place) } { (label) } }
        }
    }
}

/// The numbers of the findings that are about the line or bar of this name.
pub fn line_marks(name: &str, findings: &[Finding]) -> Markup {
    let mark = Mark::Line(name.to_owned());
    html! {
        @for (finding, number) in findings.iter().zip(1..) {
            @if finding.marks.contains(&mark) { " " em.number-mark { (number) } }
        }
    }
}

impl Chart {
    /// `None` if there is nothing to see: no finite value, or only zeros over time.
    pub fn html(&self, findings: &[Finding]) -> Option<Markup> {
        let is_over_time = self.x_scale == Scale::Seconds;
        let all = readings(&self.lines);
        all.iter()
            .flatten()
            .find(|&&it| it.is_finite() && (it != 0.0 || !is_over_time))?;
        let x_axis = Axis::around(self.x_scale, &[self.points.iter().map(|it| it.0).collect()]);
        let y_axis = Axis::around(self.y_scale, &all);
        let bots_axis = Axis::around(Scale::Bots, &readings(&self.bots));
        let places = Vec::from_iter(self.points.iter().map(|it| x_axis.place(it.0)));
        let lines = self.lines.iter().map(|line| (line, line.colour, y_axis));
        let lines = lines.chain(self.bots.iter().map(|line| (line, BACKDROP, bots_axis)));
        let lines =
            Vec::from_iter(lines.filter(|(line, ..)| line.values.iter().any(Option::is_some)));
        let spelled = |line: &Line| {
            Vec::from_iter(line.values.iter().map(|&it| amount(it, Unit::Plain))).join("|")
        };
        let hover = json!({
            "places": places,
            "names": Vec::from_iter(self.points.iter().map(|it| &it.1)),
            "values": Vec::from_iter(lines.iter().map(|it| spelled(it.0))),
        });
        let marks = Vec::from_iter(
            findings
                .iter()
                .zip(1..)
                .map(|(it, number)| (number, self.spans(it, x_axis))),
        );
        Some(html! {
            figure data-hover=(hover) data-seconds=[is_over_time.then_some(x_axis.end)] tabindex="0" {
                figcaption {
                    h2 { (self.title) } " "
                    span {
                        (self.unit)
                        @if y_axis.is_logarithmic() { ", log scale" }
                        @if all.iter().flatten().any(|it| it.is_infinite()) { "; lost is at the top" }
                    }
                    " " output {}
                }
                div.frame role="img" aria-label=(self.title) {
                    div.labels.numbers { @for (number, spans) in &marks {
                        @if let Some((from, to)) = spans.first() { b.number-mark style={ "--at:" ((from + to) / 2.0) } { (number) } }
                    } }
                    (labels("left", y_axis))
                    div.plot {
                        svg viewBox={ "0 0 " (SIZE) " " (SIZE) } preserveAspectRatio="none" {
                            @for (place, _) in y_axis.ticks() { path.rule d={ "M0 " (((1.0 - place) * SIZE).round()) "h" (SIZE) } {} }
                            @for (from, to) in marks.iter().flat_map(|it| &it.1) {
                                path.mark d=(format!("M{:.0} 0H{:.0}V{SIZE}H{0:.0}z", from * SIZE, to * SIZE)) {}
                            }
                            @for &(line, colour, axis) in lines.iter().rev() { (draw(line, colour, &places, axis)) }
                        }
                        hr hidden;
                    }
                    @if !self.bots.is_empty() { (labels("right", bots_axis)) }
                    (labels("below", x_axis))
                }
                ul { @for &(line, colour, _) in &lines {
                    li {
                        i class={ "ink colour" (colour) " dash" (line.dash) } {}
                        (line.name)
                        (line_marks(&line.name, findings))
                        " " b {}
                    }
                } }
            }
        })
    }

    /// The parts of the x axis that a finding is about.
    fn spans(&self, finding: &Finding, axis: Axis) -> Vec<(f64, f64)> {
        let span = |mark: &Mark| match (mark, self.x_scale) {
            (Mark::Time(time), Scale::Seconds) => {
                Some((time.start.as_secs_f64(), time.end.as_secs_f64()))
            }
            (Mark::Trend(figure, time), Scale::Seconds)
                if self.title.split(' ').next() == Some(figure) =>
            {
                Some((time.start.as_secs_f64(), time.end.as_secs_f64()))
            }
            (&Mark::Bots(bots), Scale::Bots) => Some((bots, bots)),
            _ => None,
        };
        let spans = finding.marks.iter().filter_map(span);
        spans
            .map(|(from, to)| (axis.place(from), axis.place(to)))
            .collect()
    }
}

/// A line breaks where it has no value, and a value between two breaks is a dot.
fn draw(line: &Line, colour: usize, places: &[f64], axis: Axis) -> Markup {
    let point = |(x, y): (&f64, &Option<f64>)| {
        Some(format!(
            "{:.0} {:.0}",
            x * SIZE,
            (1.0 - axis.place((*y)?)) * SIZE
        ))
    };
    let points = Vec::from_iter(places.iter().zip(&line.values).map(point));
    let (mut strokes, mut dots) = (String::new(), String::new());
    for stretch in points.split(Option::is_none) {
        for (place, point) in stretch.iter().flatten().enumerate() {
            let _ = write!(strokes, "{}{point}", if place == 0 { 'M' } else { ' ' });
            if stretch.len() == 1 || points.len() <= MOST_DOTTED_POINTS {
                let _ = write!(dots, "M{point}h.1");
            }
        }
    }
    html! {
        path class={ "ink colour" (colour) " dash" (line.dash) } d=(strokes) {}
        @if !dots.is_empty() { path class={ "ink dots colour" (colour) } d=(dots) {} }
    }
}
