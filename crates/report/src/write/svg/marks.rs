//! Marks, their labels and their swatches as SVG.

use maud::{Markup, html};

use super::frame::{Frame, RowNames, Screen, tenths};
use super::labels::{Placed, Placer, Rect};
use super::text::{fitted, width_of};
use crate::model::plot::{Color, Form, Mark, Marker, Point, Swatch, Weight};
use crate::write::inert;

/// No chart has room for more, and each is tried against every mark.
const MAX_LABELS: usize = 100;

impl Color {
    pub(super) fn class(self) -> String {
        match self {
            Self::Series(series) => format!("c{} d{}", series % 7, series % 4),
            Self::Good => "good".into(),
            Self::Bad => "bad".into(),
            Self::Caution => "caution".into(),
            Self::Ink => "ink".into(),
            Self::Faint => "faint".into(),
        }
    }
}

/// The class and the outline of a marker.
fn marker((x, y): Point, marker: Marker) -> (&'static str, String) {
    const ROUND: &str = "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0";
    let (class, outline) = match marker {
        Marker::Disc => ("dot", ROUND),
        Marker::Square => ("dot", "m-3.6-3.6h7.2v7.2h-7.2z"),
        Marker::Triangle => ("dot", "m0-5.2l5 8.8h-10z"),
        Marker::Diamond => ("dot", "m0-5.2l5.2 5.2-5.2 5.2-5.2-5.2z"),
        Marker::Ring => ("dot open", ROUND),
        Marker::Cross => ("dot open", "m-4-4l8 8m0-8l-8 8"),
        Marker::Tick => ("dot open", "m0-7v14"),
        Marker::Speck => ("dot", "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0"),
        Marker::Hidden => ("dot hidden", ROUND),
    };
    (class, format!("M{x} {y}{outline}"))
}

pub fn stroke(from: Point, to: Point) -> String {
    format!("M{} {}L{} {}", from.0, from.1, to.0, to.1)
}

fn block(from: Point, to: Point) -> String {
    format!("M{} {}H{}V{}H{}z", from.0, from.1, to.0, to.1, from.0)
}

fn bar(from: Point, to: Point, weight: Weight, pitch: f64) -> String {
    let half = match weight {
        Weight::Thin => 0.7,
        Weight::Medium => (0.25 * pitch).min(3.0),
        Weight::Heavy => (0.45 * pitch).min(7.0),
    };
    // Even an instant stays visible.
    block((from.0, tenths(from.1 - half)), (to.0.max(tenths(from.0 + 1.0)), tenths(to.1 + half)))
}

fn path((class, outline): (&str, String), color: Color, tip: &str) -> Markup {
    html! { path class={ (class) " " (color.class()) } d=(outline) { @if !tip.is_empty() { title { (inert(tip)) } } } }
}

fn whisker(from: Point, to: Point, frame: &Frame) -> String {
    let cap = |end: Point, sign: f64| {
        let ((x, y), is_level) = (frame.at(end), from.1 == to.1);
        let back = 5.0 * sign;
        match (frame.holds(end), is_level) {
            (true, true) => format!("M{x} {y}m0-4v8"),
            (true, false) => format!("M{x} {y}m-4 0h8"),
            (false, true) => format!("M{x} {y}l{back} -4M{x} {y}l{back} 4"),
            (false, false) => format!("M{x} {y}l-4 {0}M{x} {y}l4 {0}", -back),
        }
    };
    stroke(frame.at(from), frame.at(to)) + &cap(from, 1.0) + &cap(to, -1.0)
}

fn polyline(points: &[Point], frame: &Frame) -> String {
    let pieces = points.split(|point| point.1.is_nan()).filter(|piece| !piece.is_empty());
    let piece = |piece: &[Point]| {
        let corners: Vec<_> = piece.iter().map(|point| frame.at(*point)).map(|(x, y)| format!("{x} {y}")).collect();
        format!("M{}{}", corners.join("L"), if piece.len() == 1 { "h1" } else { "" })
    };
    pieces.map(piece).collect()
}

/// Knows where the marks are, which labels must keep clear of.
fn placer(marks: &[Mark], frame: &Frame) -> Placer {
    let mut placer = Placer::new(Rect::around((frame.left + 2.0, frame.top - 6.0), (frame.width, frame.bottom), 0.0));
    let rect = |from: &Point, to: &Point, margin| Rect::around(frame.at(*from), frame.at(*to), margin);
    for Mark { form, .. } in marks {
        match form {
            Form::Dot(_, Marker::Hidden) | Form::Halo(_) | Form::Area(..) | Form::Label(..) | Form::Aside(..) => {}
            Form::Dot(point, Marker::Speck) => placer.marks.push(rect(point, point, 2.5)),
            Form::Dot(point, _) => placer.marks.push(rect(point, point, 5.5)),
            Form::Bar(from, to, _) => placer.marks.push(rect(from, to, 7.0)),
            Form::Whisker(from, to) | Form::Rule(from, to) => placer.lines.push((frame.at(*from), frame.at(*to))),
            Form::Line(points) => placer.lines.extend(points.windows(2).map(|it| (frame.at(it[0]), frame.at(it[1])))),
        }
    }
    placer
}

/// In the order in which they were drawn, so the first have the best places.
fn labels(marks: &[Mark], frame: &Frame) -> Markup {
    let all = marks
        .iter()
        .filter_map(|it| if let Form::Label(at, text) = &it.form { Some((at, text, it.color)) } else { None });
    let mut placer = placer(marks, frame);
    html! {
        @for (point, text, color) in all.take(MAX_LABELS) {
            @let text = fitted(text, 0.6 * frame.width);
            @if let Some(Placed { rect, leader }) = placer.place(frame.at(*point), width_of(&text) + 2.0) {
                @if let Some((from, (x, y))) = *leader { (path(("leader", stroke(from, (tenths(x), tenths(y)))), color, "")) }
                text class={ "label middle " (color.class()) }
                    x=(tenths(rect.left.midpoint(rect.right))) y=(tenths(rect.bottom - 3.5)) { (text) }
            }
        }
    }
}

fn aside(row: f64, text: &str, color: Color, frame: &Frame) -> Markup {
    let (x, class) = match frame.row_names {
        RowNames::Above => (frame.right, "label end "),
        RowNames::Beside => (frame.right + 10.0, "label "),
        RowNames::Dense => (frame.right + 10.0, "label small "),
    };
    html! { text class={ (class) (color.class()) } x=(tenths(x)) y=(frame.baseline(row)) { (inert(text)) } }
}

fn outline(form: &Form, frame: &Frame) -> Option<(&'static str, String)> {
    Some(match form {
        Form::Dot(point, kind) => marker(frame.at(*point), *kind),
        Form::Line(points) => ("line", polyline(points, frame)),
        Form::Halo(points) => ("halo", polyline(points, frame)),
        Form::Bar(from, to, weight) => ("bar", bar(frame.at(*from), frame.at(*to), *weight, frame.pitch)),
        Form::Whisker(from, to) => ("whisker", whisker(*from, *to, frame)),
        Form::Rule(from, to) => ("rule", stroke(frame.at(*from), frame.at(*to))),
        Form::Area(from, to) => ("area", block(frame.at(*from), frame.at(*to))),
        Form::Label(..) | Form::Aside(..) => return None,
    })
}

/// Shading lies under the rest, and words over it. A phone's chart takes its tooltips from the desktop's, by script.
pub fn marks(marks: &[Mark], frame: &Frame, screen: Screen) -> Markup {
    let mut layered: Vec<_> = marks.iter().collect();
    layered.sort_by_key(|it| !matches!(it.form, Form::Area(..) | Form::Halo(_)));
    html! {
        g.marks {
            @for Mark { form, color, tip } in layered {
                @if let Some(drawn) = outline(form, frame) { (path(drawn, *color, if screen == Screen::Phone { "" } else { tip })) }
            }
        }
        @for Mark { form, color, .. } in marks { @if let Form::Aside(row, text) = form { (aside(*row, text, *color, frame)) } }
        (labels(marks, frame))
    }
}

pub fn swatch((x, y): Point, swatch: Swatch, color: Color) -> Markup {
    let (from, middle, to) = ((x, y), (x + 12.0, y), (x + 24.0, y));
    let parts = match swatch {
        Swatch::Dot(kind) => vec![marker(middle, kind)],
        Swatch::Line => vec![("line", stroke(from, to))],
        Swatch::LineAndDot(kind) => vec![("line", stroke(from, to)), marker(middle, kind)],
        Swatch::Rule => vec![("rule", stroke(from, to))],
        Swatch::Area => vec![("area", block((x, y - 6.0), (to.0, y + 6.0)))],
        Swatch::Bar(weight) => vec![("bar", bar(from, to, weight, 10.0))],
    };
    html! { @for part in parts { (path(part, color, "")) } }
}
