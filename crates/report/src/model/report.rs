//! A report of any results: the verdicts, the warnings, the evidence, and where it came from.

use tailmark_core::GateOutcome;

use super::answer::{Answer, Tone};
use super::caveat::Caveat;
use super::document::{Block, Document, Section};
use super::overview::Overview;
use super::span::Line;

/// How many of the results that share a warning are named.
const MAX_OWNERS: usize = 3;

/// Results are added to it, and it is written as HTML, Markdown or JUnit.
#[derive(Default)]
pub struct Report {
    /// In place of the one that its results suggest.
    pub title: Option<String>,
    /// Comparisons show every metric, and not just the main ones.
    pub(crate) all_metrics: bool,
    pub(crate) simulated: bool,
    pub(crate) banners: Vec<Banner>,
    /// Each once, with the names of the results that have it.
    pub(crate) warnings: Vec<(Caveat, Vec<String>)>,
    pub(crate) evidence: Vec<Section>,
    pub(crate) provenance: Option<Section>,
    pub(crate) checks: Vec<Check>,
}

/// One result's answer, and what a page shows with it.
pub struct Banner {
    pub answer: Answer,
    pub overview: Overview,
    /// Prose that goes below the first screen.
    pub body: Document,
}

/// What CI counts as a test.
pub struct Check {
    pub suite: String,
    pub name: String,
    pub outcome: GateOutcome,
    pub message: String,
}

/// The result that a part of a report is about. Among others, its name goes into titles, headlines and warnings.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub name: &'a str,
    pub among_others: bool,
}

impl<'a> Source<'a> {
    pub fn owner(self) -> Option<&'a str> {
        self.among_others.then_some(self.name)
    }

    pub fn title(self, title: &str) -> String {
        self.owner().map_or(title.into(), |name| format!("{title}: {name}"))
    }

    pub fn answer(self, answer: Answer) -> Answer {
        let name = self.owner().map(|name| format!("{name}: ")).unwrap_or_default();
        Answer { headline: name + &answer.headline, ..answer }
    }
}

impl Report {
    pub fn worst_check(&self) -> Option<GateOutcome> {
        self.checks.iter().map(|check| check.outcome).max()
    }

    /// With `all_metrics`, comparisons show every metric.
    pub fn new(all_metrics: bool) -> Self {
        Self { all_metrics, ..Self::default() }
    }

    /// Says why two results are shown without a verdict between them.
    pub fn add_refusal(&mut self, why: &str) {
        let why = tailmark_util::text::printable(why, 2000);
        let answer = Answer::new(Tone::Caution, "These results can't be compared with each other.").note(why);
        self.announce(answer, Document::default());
    }

    /// Adds a remark on how the files were read.
    pub fn add_remark(&mut self, remark: &str) {
        self.warn(None, Caveat::Remark(remark.into()));
    }

    /// Adds an answer that has no overview.
    pub(crate) fn announce(&mut self, answer: Answer, body: impl Into<Document>) {
        self.banners.push(Banner { answer, overview: Overview::default(), body: body.into() });
    }

    /// Gives the latest answer its title, its tiles and its main chart.
    pub(crate) fn present(&mut self, overview: Overview) {
        if let Some(banner) = self.banners.last_mut() {
            banner.overview = overview;
        }
    }

    /// The one that the page opens with.
    pub fn answer(&self) -> Option<&Answer> {
        self.sorted_banners().first().map(|banner| &banner.answer)
    }

    /// The user's, or else the first that a result suggests.
    pub(crate) fn page_title(&self) -> &str {
        let mut own = self.sorted_banners().into_iter().map(|banner| &banner.overview.title);
        self.title.as_ref().or_else(|| own.find(|title| !title.is_empty())).map_or("Benchmark results", String::as_str)
    }

    /// Lists the document's warnings, under the name of their `owner`.
    pub(crate) fn warn(&mut self, owner: Option<&str>, warnings: impl Into<Document>) {
        for block in warnings.into().blocks {
            let Block::Warning(caveat) = block else { continue };
            let owner = owner.map(String::from);
            match self.warnings.iter_mut().find(|(it, owners)| *it == caveat && owners.is_empty() == owner.is_none()) {
                Some((_, owners)) => owners.extend(owner.filter(|owner| !owners.contains(owner))),
                None => self.warnings.push((caveat, owner.into_iter().collect())),
            }
        }
    }

    pub(crate) fn show(&mut self, title: impl Into<String>, parts: impl IntoIterator<Item = Document>) {
        self.evidence.extend(Some(Section::new(title, parts)).filter(|section| !section.parts.is_empty()));
    }

    pub(crate) fn show_provenance(&mut self, parts: Vec<Document>) {
        let earlier = self.provenance.take().into_iter().flat_map(|section| section.parts);
        self.provenance = Some(Section::new("Provenance", earlier.chain(parts)));
    }

    pub(crate) fn check(&mut self, suite: &str, name: &str, outcome: GateOutcome, message: &str) {
        self.checks.push(Check { suite: suite.into(), name: name.into(), outcome, message: message.into() });
    }

    /// The few that could change the conclusion, and the others.
    pub(crate) fn warning_lines(&self) -> [Vec<Line>; 2] {
        let line = |(caveat, owners): &(Caveat, Vec<String>)| {
            let owners = match owners.split_at(owners.len().min(MAX_OWNERS)) {
                ([], _) => String::new(),
                (named, []) => format!("{}, ", named.join(", ")),
                (named, more) => format!("{} and {} more, ", named.join(", "), more.len()),
            };
            [vec![owners.into()], caveat.line()].concat()
        };
        let (open, rest) = Caveat::rank(&self.warnings, |(caveat, _)| caveat);
        [open, rest].map(|part| part.into_iter().map(line).collect())
    }

    pub(crate) fn sorted_banners(&self) -> Vec<&Banner> {
        let mut banners: Vec<_> = self.banners.iter().collect();
        banners.sort_by_key(|banner| banner.answer.precedence());
        banners
    }
}
