//! A plot as SVG, with its title and legend inside, so that it can be saved alone.

use maud::{Markup, html};
use unicode_width::UnicodeWidthChar;

use super::axis::AxisScale;
use super::inert;
use crate::model::plot::{Axis, Color, Form, Mark, Marker, Plot, Point, Scale, Size, Swatch, Weight};

const LINE: f64 = 17.0;
const SWATCH: f64 = 30.0;
const TITLE: f64 = 28.0;
const BOTTOM: f64 = 42.0;
const STRIP_MARGIN: f64 = 72.0;

/// In the widest font that a reader is likely to have.
fn width_of(text: &str) -> f64 {
    let of_letter = |c: char| match c {
        ' ' | '.' | ',' | ':' | ';' | '/' | '-' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' => 4.4,
        '%' | '+' | '=' | '@' | '…' | 'm' | 'w' | 'M' | 'W' => 11.4,
        'A'..='Z' => 8.4,
        _ => 7.6 * c.width().unwrap_or(1) as f64,
    };
    text.chars().map(of_letter).sum()
}

/// Names that are too long often differ only at an end.
fn fitted(text: &str, room: f64) -> String {
    let letters: Vec<_> = inert(text).chars().collect();
    let max = (room / width_of(text).max(1.0) * letters.len() as f64).max(5.0) as usize;
    if letters.len() <= max {
        return letters.into_iter().collect();
    }
    letters[..max / 3].iter().chain(&['…']).chain(&letters[letters.len() - (max - max / 3 - 1)..]).collect()
}

fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

/// Where the marks go, in pixels.
struct Frame {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    x: AxisScale,
    y: AxisScale,
    /// Of a row, where the plot has rows.
    pitch: f64,
}

impl Frame {
    fn at(&self, (x, y): Point) -> Point {
        let [x, y] = [self.x.share(x), self.y.share(y)].map(|share| share.clamp(0.0, 1.0));
        (tenths(self.left + x * (self.right - self.left)), tenths(self.bottom - y * (self.bottom - self.top)))
    }

    fn holds(&self, (x, y): Point) -> bool {
        [self.x.share(x), self.y.share(y)].iter().all(|share| (0.0..=1.0).contains(share))
    }
}

impl Color {
    fn class(self) -> String {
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

fn stroke(from: Point, to: Point) -> String {
    format!("M{} {}L{} {}", from.0, from.1, to.0, to.1)
}

fn block(from: Point, to: Point) -> String {
    format!("M{} {}H{}V{}H{}z", from.0, from.1, to.0, to.1, from.0)
}

fn bar(from: Point, to: Point, weight: Weight, pitch: f64) -> String {
    let half = match weight {
        Weight::Thin => 0.7,
        Weight::Medium => (0.25 * pitch).min(3.0),
        Weight::Heavy => (0.45 * pitch).min(6.0),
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

/// The first place around `point` that is inside the frame and free. `taken` holds each label's corner and width.
fn label_place(point: Point, width: f64, frame: &Frame, taken: &mut Vec<(Point, f64)>) -> Option<Point> {
    let (x, y) = frame.at(point);
    let places = [(x + 6.0, y - 7.0), (x - 6.0 - width, y - 7.0), (x + 6.0, y + 15.0), (x - 6.0 - width, y + 15.0)];
    let is_free = |(x, y): &Point| {
        let overlaps =
            |((at, row), own): &(Point, f64)| (row - y).abs() < 12.0 && *x < at + own + 3.0 && *at < x + width + 3.0;
        let is_inside =
            *x >= frame.left && x + width <= frame.right + 12.0 && (frame.top + 4.0..frame.bottom).contains(y);
        is_inside && !taken.iter().any(overlaps)
    };
    let place = places.into_iter().find(is_free)?;
    taken.push((place, width));
    Some((tenths(place.0), tenths(place.1)))
}

fn mark(Mark { form, color, tip }: &Mark, frame: &Frame, taken: &mut Vec<(Point, f64)>) -> Markup {
    let text =
        |(x, y): Point, text: &str| html! { text class={ "label " (color.class()) } x=(x) y=(y) { (inert(text)) } };
    let drawn = match form {
        Form::Dot(point, kind) => marker(frame.at(*point), *kind),
        Form::Line(points) => ("line", polyline(points, frame)),
        Form::Halo(points) => ("halo", polyline(points, frame)),
        Form::Bar(from, to, weight) => ("bar", bar(frame.at(*from), frame.at(*to), *weight, frame.pitch)),
        Form::Whisker(from, to) => ("whisker", whisker(*from, *to, frame)),
        Form::Rule(from, to) => ("rule", stroke(frame.at(*from), frame.at(*to))),
        Form::Area(from, to) => ("area", block(frame.at(*from), frame.at(*to))),
        Form::Aside(row, words) => return text((frame.right + 10.0, tenths(frame.at((0.0, *row)).1 + 4.0)), words),
        Form::Label(point, words) => {
            return label_place(*point, width_of(words), frame, taken).map(|at| text(at, words)).unwrap_or_default();
        }
    };
    path(drawn, *color, tip)
}

fn swatch((x, y): Point, swatch: Swatch, color: Color) -> Markup {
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

fn axis_label(axis: &Axis, scale: &AxisScale) -> String {
    let is_plain = matches!(axis.scale, Scale::Log) || !scale.is_log;
    inert(&axis.label) + if is_plain { "" } else { " (log scale)" }
}

impl Plot {
    fn scale(&self, axis: &Axis, of: fn(&Point) -> f64) -> AxisScale {
        let (mut firm, mut loose) = (Vec::new(), Vec::new());
        for Mark { form, .. } in &self.marks {
            match form {
                Form::Dot(point, _) => firm.push(of(point)),
                Form::Line(points) => firm.extend(points.iter().map(of)),
                Form::Bar(from, to, _) | Form::Rule(from, to) => firm.extend([of(from), of(to)]),
                Form::Whisker(from, to) | Form::Area(from, to) => loose.extend([of(from), of(to)]),
                Form::Halo(_) | Form::Label(..) | Form::Aside(..) => {}
            }
        }
        AxisScale::fit(axis, &firm, &loose)
    }

    /// Each entry's place, from the legend's corner.
    fn legend_places(&self, width: f64) -> Vec<(Point, String)> {
        let (mut x, mut y) = (0.0, 0.0);
        let place = |(.., name): &(_, _, String)| {
            let name = fitted(name, width - SWATCH);
            let own = SWATCH + width_of(&name);
            if x > 0.0 && x + own > width {
                (x, y) = (0.0, y + LINE);
            }
            x += own + 16.0;
            ((tenths(x - own - 16.0), y), name)
        };
        self.legend.iter().map(place).collect()
    }

    pub(super) fn svg(&self, is_simulated: bool) -> Markup {
        let (width, default_height) = match self.size {
            Size::Third => (336.0, 150.0),
            Size::Half => (512.0, 220.0),
            Size::Full => (1040.0, 250.0),
            Size::Strip => (1040.0, 100.0),
        };
        let rows = if let Scale::Rows(names) = &self.y.scale { names.len() as f64 } else { 0.0 };
        let pitch = if rows > 24.0 { 12.0 } else { 30.0 };
        let height = if rows > 0.0 { rows * pitch } else { default_height };
        let (x, y) = (self.scale(&self.x, |point| point.0), self.scale(&self.y, |point| point.1));
        let mut y_ticks = y.ticks(&self.y, (height / 45.0).max(3.0));
        y_ticks.iter_mut().for_each(|(_, name)| *name = fitted(name, 0.3 * width));
        let widest = y_ticks.iter().map(|(_, name)| width_of(name)).fold(0.0, f64::max);
        let left = tenths(widest + if self.y.label.is_empty() { 12.0 } else { 30.0 });
        let asides = self.marks.iter().map(|it| if let Form::Aside(_, text) = &it.form { width_of(text) } else { 0.0 });
        let legend = self.legend_places(width - 8.0);
        let top = TITLE + legend.last().map_or(4.0, |((_, y), _)| y + LINE + 6.0);
        let left = if self.size == Size::Strip { STRIP_MARGIN } else { left };
        let right = tenths(width - 16.0 - asides.fold(0.0, f64::max));
        let frame = Frame { left, right, top, bottom: top + height, x, y, pitch };
        let (bottom, mut taken) = (frame.bottom, Vec::new());
        let mut free_from = f64::MIN;
        let mut x_ticks = frame.x.ticks(&self.x, ((right - left) / 80.0).clamp(3.0, 10.0));
        x_ticks.retain(|(value, name)| {
            let (middle, half) = (frame.at((*value, 0.0)).0, width_of(name) / 2.0);
            let is_free = middle - half >= free_from && middle + half <= width;
            free_from = if is_free { middle + half + 6.0 } else { free_from };
            is_free
        });
        // Shading lies under the rest, and words over it.
        let mut marks: Vec<_> = self.marks.iter().collect();
        marks
            .sort_by_key(|it| (!matches!(it.form, Form::Area(..) | Form::Halo(_)), matches!(it.form, Form::Label(..))));
        html! {
            svg.chart xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (bottom + BOTTOM) } role="img"
                aria-label=(inert(&self.title)) {
                text.title x="4" y="16" { (fitted(&self.title, width / 1.3)) }
                @for (((x, y), name), (kind, color, _)) in legend.iter().zip(&self.legend) {
                    (swatch((x + 4.0, TITLE + y + 6.0), *kind, *color))
                    text x=(tenths(x + 4.0 + SWATCH)) y=(TITLE + y + 10.0) { (name) }
                }
                @for (value, name) in &y_ticks {
                    @let y = frame.at((0.0, *value)).1;
                    @if pitch > LINE { path.grid d=(stroke((left, y), (right, y))) {} }
                    text.end.small[pitch < LINE] x=(tenths(left - 7.0)) y=(tenths(y + 4.0)) { (name) }
                }
                @for (value, name) in &x_ticks {
                    @let x = frame.at((*value, 0.0)).0;
                    path.grid d=(stroke((x, top), (x, bottom))) {}
                    text.middle x=(x) y=(bottom + 16.0) { (inert(name)) }
                }
                path.axis d=(stroke((left, bottom), (right, bottom))) {}
                text.middle x=(tenths((left + right) / 2.0)) y=(bottom + 34.0) { (axis_label(&self.x, &frame.x)) }
                text.middle transform={ "translate(13 " ((top + bottom) / 2.0) ")rotate(-90)" } { (axis_label(&self.y, &frame.y)) }
                @if is_simulated { text.end.small x=(width - 2.0) y=(bottom + BOTTOM - 2.0) { "simulated" } }
                @for each in marks { (mark(each, &frame, &mut taken)) }
            }
        }
    }
}
