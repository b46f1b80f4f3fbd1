//! A plot's layout at one width: its title, its legend, its ticks, and where each value falls.

use super::text::{fitted, width_of, wrapped};
use crate::model::plot::{Axis, Form, Mark, Plot, Point, Scale, Size};
use crate::write::axis::AxisScale;

pub const LINE: f64 = 18.0;
pub const SWATCH: f64 = 30.0;
/// The width of every chart on a phone.
const PHONE: f64 = 350.0;
/// The least room that names and asides may leave to the marks between them.
const MIN_BESIDE: f64 = 210.0;
/// How far the name of a tick at the edge may move inwards.
const MAX_TICK_SHIFT: f64 = 14.0;
const STRIP_MARGIN: f64 = 72.0;
/// More rows are set close, in small type.
const MAX_OPEN_ROWS: usize = 24;
/// The most that the rows of a main chart may take, to end on the first screen.
const MAX_MAIN_HEIGHT: f64 = 270.0;
/// Of a title's bold and larger type.
const TITLE_SCALE: f64 = 1.32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Desktop,
    Phone,
}

/// How a plot's rows are named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowNames {
    Beside,
    /// In small type, without grid lines.
    Dense,
    /// Each on a line above its marks, where margins would leave them no room.
    Above,
}

/// In pixels.
pub struct Frame {
    pub width: f64,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
    pub x: AxisScale,
    pub y: AxisScale,
    /// Of a row, where the plot has rows.
    pub pitch: f64,
    pub row_names: RowNames,
    pub title: Vec<String>,
    /// The left end of each entry's swatch, and its name.
    pub legend: Vec<(Point, String)>,
    pub y_ticks: Vec<(f64, String)>,
}

pub fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

/// The width, and the height of the marks' area unless that has rows.
fn dimensions(size: Size, screen: Screen) -> (f64, f64) {
    match (size, screen) {
        (Size::Third, _) => (336.0, 150.0),
        (Size::Strip, Screen::Phone) => (PHONE, 90.0),
        (Size::Half | Size::Main | Size::Full, Screen::Phone) => (PHONE, 190.0),
        (Size::Half, Screen::Desktop) => (512.0, 220.0),
        (Size::Main, Screen::Desktop) => (700.0, 250.0),
        (Size::Full, Screen::Desktop) => (1040.0, 250.0),
        (Size::Strip, Screen::Desktop) => (1040.0, 100.0),
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| width_of(text)).fold(0.0, f64::max)
}

/// Each aside with its row.
pub fn asides(plot: &Plot) -> impl Iterator<Item = (f64, &String)> {
    plot.marks.iter().filter_map(|it| if let Form::Aside(row, text) = &it.form { Some((*row, text)) } else { None })
}

impl Frame {
    pub fn new(plot: &Plot, screen: Screen) -> Self {
        let (width, default_height) = dimensions(plot.size, screen);
        let (x, y) = (scale(plot, &plot.x, |point| point.0), scale(plot, &plot.y, |point| point.1));
        let rows = if let Scale::Rows(names) = &plot.y.scale { names.len() } else { 0 };
        let mut y_ticks = y.ticks(&plot.y, (default_height / 45.0).max(3.0));
        let (names, aside) = (widest(y_ticks.iter().map(|it| &it.1)), widest(asides(plot).map(|it| it.1)));
        let (row_names, pitch) = match rows {
            _ if rows > MAX_OPEN_ROWS && (screen == Screen::Desktop || aside == 0.0) => (RowNames::Dense, 13.0),
            1.. if width - names - aside < MIN_BESIDE || names > 0.42 * width => (RowNames::Above, LINE + 20.0),
            1.. if plot.size == Size::Main => {
                (RowNames::Beside, (MAX_MAIN_HEIGHT / rows as f64).clamp(22.0, 58.0).floor())
            }
            _ => (RowNames::Beside, 30.0),
        };
        for (row, name) in &mut y_ticks {
            let own = || widest(asides(plot).filter(|it| it.0 == *row).map(|it| it.1));
            *name = fitted(name, if row_names == RowNames::Above { width - 24.0 - own() } else { 0.42 * width });
        }
        let (left, right) = match row_names {
            RowNames::Above => (8.0, width - 8.0),
            _ if plot.size == Size::Strip => (STRIP_MARGIN, width - 16.0),
            _ => (names.min(0.42 * width) + if plot.y.label.is_empty() { 12.0 } else { 30.0 }, width - 16.0 - aside),
        };
        let title = wrapped(&plot.title, (width - 8.0) / TITLE_SCALE);
        let below_title = 10.0 + LINE * title.len() as f64;
        let legend = legend(plot, below_title + 6.0, width - 8.0);
        let top = legend.last().map_or(below_title + 4.0, |((_, y), _)| y + LINE);
        let bottom = top + if rows > 0 { rows as f64 * pitch } else { default_height };
        Self {
            width,
            left: tenths(left),
            right: tenths(right),
            top,
            bottom,
            x,
            y,
            pitch,
            row_names,
            title,
            legend,
            y_ticks,
        }
    }

    pub fn at(&self, (x, y): Point) -> Point {
        let [across, up] = [self.x.share(x), self.y.share(y)].map(|share| share.clamp(0.0, 1.0));
        // A row's marks keep below the line that has its name.
        let lowered =
            if self.row_names == RowNames::Above && y.is_finite() { (0.5 - y + y.round()) * LINE } else { 0.0 };
        let (across, up) = (across * (self.right - self.left), up * (self.bottom - self.top));
        (tenths(self.left + across), tenths(self.bottom - up + lowered))
    }

    pub fn holds(&self, (x, y): Point) -> bool {
        [self.x.share(x), self.y.share(y)].iter().all(|share| (0.0..=1.0).contains(share))
    }

    /// The baseline of a row's name and its aside, or of a tick on the y axis.
    pub fn baseline(&self, row: f64) -> f64 {
        tenths(self.at((0.0, row)).1 + if self.row_names == RowNames::Above { 5.0 - LINE } else { 4.0 })
    }

    /// Rows with their names above are set apart by lines, and other lines go through their ticks.
    pub fn grid_lines(&self) -> Vec<f64> {
        match self.row_names {
            RowNames::Beside => self.y_ticks.iter().map(|(value, _)| self.at((0.0, *value)).1).collect(),
            RowNames::Above => (0..self.y_ticks.len()).map(|row| self.top + self.pitch * row as f64).collect(),
            RowNames::Dense => Vec::new(),
        }
    }

    /// Those that have room: the position of each, that of its name, and the name.
    pub fn x_ticks(&self, axis: &Axis) -> Vec<(f64, f64, String)> {
        let (mut free_from, all) = (0.0, self.x.ticks(axis, ((self.right - self.left) / 80.0).clamp(3.0, 10.0)));
        let place = |(value, name): (f64, String)| {
            let (x, half) = (self.at((value, 0.0)).0, width_of(&name) / 2.0);
            let middle = x.max(half).min(self.width - half);
            let is_free = middle - half >= free_from && (middle - x).abs() < MAX_TICK_SHIFT;
            free_from = if is_free { middle + half + 6.0 } else { free_from };
            is_free.then_some((x, tenths(middle), name))
        };
        all.into_iter().filter_map(place).collect()
    }
}

fn scale(plot: &Plot, axis: &Axis, of: fn(&Point) -> f64) -> AxisScale {
    let (mut firm, mut loose) = (Vec::new(), Vec::new());
    for Mark { form, .. } in &plot.marks {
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

fn legend(plot: &Plot, top: f64, room: f64) -> Vec<(Point, String)> {
    let (mut x, mut y) = (0.0, top);
    let place = |(.., name): &(_, _, String)| {
        let name = fitted(name, room - SWATCH);
        let own = SWATCH + width_of(&name);
        if x > 0.0 && x + own > room {
            (x, y) = (0.0, y + LINE);
        }
        let place = (tenths(x + 4.0), y);
        x += own + 12.0;
        (place, name)
    };
    plot.legend.iter().map(place).collect()
}
