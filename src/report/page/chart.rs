//! One chart: its picture, its legend, and the values that show on hover.

use std::error::Error;

use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;
use serde_json::json;

use super::axis::{Axis, Scale};
use crate::profile::thresholds::Unit;
use crate::report::slices::Values;
use crate::report::text::amount;

/// Twice what is shown, because the library draws at whole pixels.
const SIZE: (u32, u32) = (1080, 480);
const LABELS_WIDTH: u32 = 104;
/// With more points than this, a mark on each would blur the line.
const MOST_MARKED_POINTS: usize = 30;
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

/// The library writes colours into the SVG. These stand in for classes, so that the style sheet
/// can pick the real ones for light and dark.
fn ink(colour: usize, dash: usize) -> RGBColor {
    RGBColor(1, dash as u8, colour as u8)
}

fn class(colour: usize, dash: usize) -> String {
    format!("ink colour{colour} dash{dash}")
}

fn readings(lines: &[Line]) -> impl Iterator<Item = f64> {
    lines
        .iter()
        .flat_map(|line| &line.values)
        .flatten()
        .copied()
}

impl Chart {
    /// `None` if there is nothing to draw.
    pub fn html(&self) -> Option<Markup> {
        readings(&self.lines).next()?;
        let y_axis = Axis::around(self.y_scale, readings(&self.lines));
        let mut svg = String::new();
        let places = self.draw(&mut svg, y_axis).ok()?;
        let mut legend = Vec::new();
        let mut values = Vec::new();
        let lines = self.lines.iter().map(|line| (line, line.colour));
        for (line, colour) in lines.chain(self.bots.iter().map(|line| (line, BACKDROP))) {
            if line.values.iter().any(Option::is_some) {
                let class = class(colour, line.dash);
                let stand_in = format!("stroke=\"#01{:02X}{colour:02X}\"", line.dash);
                svg = svg.replace(&stand_in, &format!("class=\"{class}\""));
                legend.push((class, &line.name));
                let spelled = line.values.iter().map(|&it| amount(it, Unit::Plain));
                values.push(spelled.collect::<Vec<_>>());
            }
        }
        let names: Vec<_> = self.points.iter().map(|(_, name)| name).collect();
        let hover = json!({ "places": places, "names": names, "values": values }).to_string();
        Some(html! {
            figure data-hover=(hover) tabindex="0" {
                figcaption {
                    h2 { (self.title) } " "
                    span {
                        (self.unit)
                        @if y_axis.is_logarithmic() { ", log scale" }
                        @if readings(&self.lines).any(f64::is_infinite) { "; lost is at the top" }
                    }
                    " " output {}
                }
                div.plot role="img" aria-label=(self.title) { (PreEscaped(svg)) hr hidden; }
                ul { @for (class, name) in legend { li { i class=(class) {} (name) " " b {} } } }
            }
        })
    }

    /// Gives how far across the picture each point is, from 0 to 1.
    fn draw(&self, svg: &mut String, y_axis: Axis) -> Result<Vec<f64>, Box<dyn Error>> {
        let x_axis = Axis::around(self.x_scale, self.points.iter().map(|&(x, _)| x));
        let bots_axis = Axis::around(Scale::Linear, readings(&self.bots));
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let has_bots = !self.bots.is_empty();
        let mut chart = ChartBuilder::on(&area)
            .margin_top(20)
            .margin_right(if has_bots { 0 } else { 56 })
            .x_label_area_size(52)
            .y_label_area_size(LABELS_WIDTH)
            .right_y_label_area_size(if has_bots { LABELS_WIDTH } else { 0 })
            .build_cartesian_2d(x_axis, y_axis)?
            .set_secondary_coord(x_axis, bots_axis);
        (chart.configure_mesh())
            .x_label_formatter(&|&x| x_axis.label(x))
            .y_label_formatter(&|&y| y_axis.label(y))
            .draw()?;
        if has_bots {
            (chart.configure_secondary_axes())
                .y_label_formatter(&|&y| bots_axis.label(y))
                .draw()?;
        }
        for line in &self.bots {
            for stretch in self.stretches(line) {
                chart.draw_secondary_series(LineSeries::new(stretch, ink(BACKDROP, line.dash)))?;
            }
        }
        for line in self.lines.iter().rev() {
            let ink = ink(line.colour, line.dash);
            for stretch in self.stretches(line) {
                if stretch.len() == 1 || self.points.len() <= MOST_MARKED_POINTS {
                    chart.draw_series(stretch.iter().map(|&at| Circle::new(at, 3, ink)))?;
                }
                if stretch.len() > 1 {
                    chart.draw_series(LineSeries::new(stretch, ink))?;
                }
            }
        }
        let across = |&(x, _): &(f64, String)| {
            let pixel = chart.backend_coord(&(x, y_axis.end)).0;
            (f64::from(pixel) / f64::from(SIZE.0) * 1e3).round() / 1e3
        };
        let places = self.points.iter().map(across).collect();
        area.present()?;
        Ok(places)
    }

    /// The runs of points between those without a value.
    fn stretches(&self, line: &Line) -> Vec<Vec<(f64, f64)>> {
        let points = self.points.iter().zip(&line.values);
        let points: Vec<_> = points.map(|(&(x, _), y)| y.map(|y| (x, y))).collect();
        let stretches = points.split(Option::is_none).filter(|it| !it.is_empty());
        stretches
            .map(|it| it.iter().flatten().copied().collect())
            .collect()
    }
}
