//! What stands beside an answer on a page's first screen.

use super::answer::Tone;
use super::plot::{Plot, Size};

#[derive(Default)]
pub struct Overview {
    /// The page's, unless the user gives one.
    pub title: String,
    /// What was measured, and when: a few words each.
    pub subject: Vec<String>,
    pub tiles: Vec<Tile>,
    pub chart: Option<Plot>,
}

/// One fact in large type, such as the SLO's state or a cost.
pub struct Tile {
    pub label: String,
    /// `None` where it is not known. The notes then say why.
    pub value: Option<String>,
    pub tone: Tone,
    pub notes: Vec<String>,
}

impl Overview {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Adds to the subject.
    pub fn about(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.subject.extend(facts.into_iter().filter(|fact| !fact.is_empty()));
        self
    }

    /// Four fit beside the chart, and a phone shows two above it. Those without a value go last.
    pub fn tiles(mut self, tiles: impl IntoIterator<Item = Tile>) -> Self {
        self.tiles.extend(tiles);
        self.tiles.sort_by_key(|tile| tile.value.is_none());
        self
    }

    /// The first of `plots` that shows anything becomes the main chart.
    pub fn chart(self, plots: impl IntoIterator<Item = Plot>) -> Self {
        let chart = plots.into_iter().find(|plot| !plot.is_empty());
        Self { chart: chart.map(|plot| Plot { size: Size::Main, ..plot }), ..self }
    }
}

impl Tile {
    pub fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), value: Some(value.into()), tone: Tone::Neutral, notes: Vec::new() }
    }

    pub fn unknown(label: impl Into<String>, why: impl Into<String>) -> Self {
        Self { label: label.into(), value: None, tone: Tone::Neutral, notes: vec![why.into()] }
    }

    pub fn toned(self, tone: impl Into<Tone>) -> Self {
        Self { tone: tone.into(), ..self }
    }

    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into().filter(|note| !note.is_empty()));
        self
    }
}
