//! A plot as SVG, with its title and legend inside, so that it can be saved alone.

mod frame;
mod labels;
mod marks;
mod text;

use maud::{Markup, html};

pub(super) use self::frame::Screen;
use self::frame::{Frame, LINE, RowNames, SWATCH, tenths};
use self::marks::{marks, stroke, swatch};
use self::text::{fitted, width_of};
use super::axis::AxisScale;
use super::inert;
use crate::model::plot::{Axis, Plot, Scale};

const STAMP: &str = "simulated";

fn axis_label(axis: &Axis, scale: &AxisScale) -> String {
    let is_plain = matches!(axis.scale, Scale::Log) || !scale.is_log;
    inert(&axis.label) + if is_plain { "" } else { " (log scale)" }
}

impl Plot {
    pub(super) fn svg(&self, screen: Screen, is_simulated: bool) -> Markup {
        let frame = Frame::new(self, screen);
        let Frame { width, left, right, top, bottom, row_names, .. } = frame;
        let (x_ticks, x_label) = (frame.x_ticks(&self.x), fitted(&axis_label(&self.x, &frame.x), width - 8.0));
        let half = width_of(&x_label) / 2.0;
        let middle = left.midpoint(right).min(width - half).max(half);
        let needs_line = is_simulated && middle + half + width_of(STAMP) > width;
        let height = bottom + if needs_line { 54.0 } else { 42.0 };
        html! {
            svg.chart.phone[screen == Screen::Phone] xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) }
                role="img" aria-label=(inert(&self.title)) {
                @for (at, line) in frame.title.iter().enumerate() { text.title x="4" y=(16.0 + LINE * at as f64) { (line) } }
                @for (((x, y), name), (kind, color, _)) in frame.legend.iter().zip(&self.legend) {
                    (swatch((*x, *y), *kind, *color))
                    text x=(tenths(x + SWATCH)) y=(y + 4.0) { (name) }
                }
                @for (x, middle, name) in &x_ticks {
                    path.grid d=(stroke((*x, if row_names == RowNames::Above { bottom - 5.0 } else { top }), (*x, bottom))) {}
                    text.middle x=(middle) y=(bottom + 17.0) { (inert(name)) }
                }
                @for y in frame.grid_lines() { path.grid d=(stroke((left, y), (right, y))) {} }
                path.axis d=(stroke((left, bottom), (right, bottom))) {}
                text.middle x=(tenths(middle)) y=(bottom + 35.0) { (x_label) }
                @if row_names != RowNames::Above {
                    text.middle transform={ "translate(13 " (top.midpoint(bottom)) ")rotate(-90)" } { (axis_label(&self.y, &frame.y)) }
                }
                @if is_simulated { text.end.small x=(width - 2.0) y=(height - 3.0) { (STAMP) } }
                (marks(&self.marks, &frame, screen))
                @for (value, name) in &frame.y_ticks {
                    @let y = frame.baseline(*value);
                    @if row_names == RowNames::Above {
                        text.label.ink x=(left) y=(y) { (name) }
                    } @else {
                        text.end.name[matches!(self.y.scale, Scale::Rows(_))].small[row_names == RowNames::Dense]
                            x=(tenths(left - 7.0)) y=(y) { (name) }
                    }
                }
            }
        }
    }
}
