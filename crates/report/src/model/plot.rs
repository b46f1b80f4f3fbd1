//! A chart as data: two axes, and marks in their units.

use super::caveat::Footnote;

pub type Point = (f64, f64);

pub struct Plot {
    pub title: String,
    /// How to read it.
    pub caption: String,
    pub size: Size,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
    pub legend: Vec<(Swatch, Color, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Third,
    Half,
    /// Beside the tiles of the first screen.
    Main,
    Full,
    /// As wide as the page, and low, so that several stack over one axis.
    Strip,
}

#[derive(Clone, Default)]
pub struct Axis {
    pub label: String,
    pub scale: Scale,
    pub ticks: Ticks,
    /// In place of the marks' own.
    pub range: Option<(f64, f64)>,
}

#[derive(Clone, Default)]
pub enum Scale {
    /// Over the range of the marks.
    #[default]
    Linear,
    FromZero,
    Log,
    /// From zero, or logarithmic where that would flatten the small values.
    Fitting,
    /// Only around the marks, and logarithmic where they spread: for costs, whose small differences are the point.
    Near,
    /// The row of each name is at its index, the first on top.
    Rows(Vec<String>),
}

#[derive(Clone, Default)]
pub enum Ticks {
    #[default]
    Numbers,
    Whole,
    /// Of fractions.
    Percent,
    SignedPercent,
    SignedPoints,
    /// Those that would overlap are left out.
    Named(Vec<(f64, String)>),
}

impl Axis {
    pub fn new(label: impl Into<String>, scale: Scale) -> Self {
        Self { label: label.into(), scale, ..Self::default() }
    }

    pub fn rows(names: impl IntoIterator<Item = String>) -> Self {
        Self::new("", Scale::Rows(names.into_iter().collect()))
    }

    pub fn ticked(self, ticks: Ticks) -> Self {
        Self { ticks, ..self }
    }

    pub fn over(self, from: f64, to: f64) -> Self {
        Self { range: Some((from, to)), ..self }
    }
}

/// A colour. A series also has a dash and a marker of its own, for readers who don't see it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Color {
    Series(usize),
    Good,
    Bad,
    Caution,
    Ink,
    Faint,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Disc,
    Square,
    Triangle,
    Diamond,
    Ring,
    Cross,
    Tick,
    /// Small, for many behind one.
    Speck,
    /// It shows under the pointer only.
    Hidden,
}

impl Marker {
    pub fn of_series(series: usize) -> Self {
        [Self::Disc, Self::Square, Self::Triangle, Self::Diamond, Self::Ring][series % 5]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Swatch {
    Dot(Marker),
    Line,
    LineAndDot(Marker),
    Rule,
    Area,
    Bar(Weight),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Thin,
    Medium,
    Heavy,
}

/// An infinite coordinate stands for the plot's edge.
pub enum Form {
    Dot(Point, Marker),
    /// NaN breaks it.
    Line(Vec<Point>),
    /// A glow around a stretch of a line.
    Halo(Vec<Point>),
    Bar(Point, Point, Weight),
    /// An interval. One that would dwarf the other marks is cut, and ends in an arrow.
    Whisker(Point, Point),
    /// Dashed, as for a limit.
    Rule(Point, Point),
    Area(Point, Point),
    /// Beside a point, clear of other labels and marks. Left out where there is no room.
    Label(Point, String),
    /// In the right margin, at a row.
    Aside(f64, String),
}

pub struct Mark {
    pub form: Form,
    pub color: Color,
    pub tip: String,
}

pub const EDGE: f64 = f64::INFINITY;

impl Form {
    pub fn level(y: f64) -> Self {
        Self::Rule((-EDGE, y), (EDGE, y))
    }

    pub fn upright(x: f64) -> Self {
        Self::Rule((x, -EDGE), (x, EDGE))
    }

    pub fn column(from: f64, to: f64) -> Self {
        Self::Area((from, -EDGE), (to, EDGE))
    }
}

impl Plot {
    pub fn new(title: impl Into<String>, size: Size, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), caption: String::new(), size, x, y, marks: Vec::new(), legend: Vec::new() }
    }

    pub fn captioned(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// Explains in the caption the signs that its title or its rows have.
    pub fn footnoted(mut self, signs: impl IntoIterator<Item = Option<Footnote>>) -> Self {
        self.caption.extend(Footnote::legend(signs).map(|legend| format!(" {}", legend.text.trim_end())));
        self
    }

    /// `tip` shows on hover.
    pub fn draw(&mut self, form: Form, color: Color, tip: impl Into<String>) -> &mut Self {
        self.marks.push(Mark { form, color, tip: tip.into() });
        self
    }

    pub fn dot(&mut self, point: Point, marker: Marker, color: Color, tip: impl Into<String>) -> &mut Self {
        self.draw(Form::Dot(point, marker), color, tip)
    }

    /// Names the last mark in the legend.
    pub fn legend(&mut self, name: impl Into<String>) {
        let Some(Mark { form, color, .. }) = self.marks.last() else { return };
        let swatch = match form {
            Form::Dot(_, marker) => Swatch::Dot(*marker),
            Form::Line(_) | Form::Whisker(..) => Swatch::Line,
            Form::Bar(.., weight) => Swatch::Bar(*weight),
            Form::Rule(..) => Swatch::Rule,
            Form::Area(..) | Form::Halo(_) => Swatch::Area,
            Form::Label(..) | Form::Aside(..) => return,
        };
        self.explain(swatch, *color, name);
    }

    /// Adds to the legend, once.
    pub fn explain(&mut self, swatch: Swatch, color: Color, name: impl Into<String>) {
        let entry = (swatch, color, name.into());
        if !self.legend.contains(&entry) {
            self.legend.push(entry);
        }
    }

    /// Limits and shading alone show nothing.
    pub fn is_empty(&self) -> bool {
        !self.marks.iter().any(|Mark { form, .. }| {
            matches!(form, Form::Dot(..) | Form::Bar(..)) || matches!(form, Form::Line(it) if !it.is_empty())
        })
    }
}
