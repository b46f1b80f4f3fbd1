//! A report of any results: the verdict, then the evidence, then where it came from.
//!
//! Each kind of result has a file that adds its parts to a [`Report`]; `write` turns the page into HTML, Markdown or JUnit.

mod arms;
mod capacity;
mod charts;
mod comparison;
mod completion;
mod eval;
mod experiment;
mod history;
mod plot;
mod provenance;
mod requests;
mod runs;
mod sim_sweep;
mod sweep;
mod write;

pub use runs::Runs;
use tailmark_core::GateOutcome;

use self::plot::Plot;
use crate::document::Document;

/// Of a table or a list that grows with its input.
const MAX_ROWS: usize = 200;
/// Of the results that share a warning.
const MAX_NAMED: usize = 3;

#[derive(Default)]
pub struct Report {
    /// Comparisons show every metric, and not just the main ones.
    all_metrics: bool,
    simulated: bool,
    rulings: Vec<VerdictBanner>,
    /// Each styled line once, with the names of the results that have it.
    warnings: Vec<(String, Vec<String>)>,
    evidence: Vec<Section>,
    provenance: Vec<Section>,
    checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tone {
    Bad,
    Caution,
    Good,
    Neutral,
}

impl From<GateOutcome> for Tone {
    fn from(gate: GateOutcome) -> Self {
        match gate {
            GateOutcome::Pass => Self::Good,
            GateOutcome::Inconclusive => Self::Caution,
            GateOutcome::Fail => Self::Bad,
        }
    }
}

impl Tone {
    /// It says the same as the colour does.
    fn sign(self) -> char {
        match self {
            Self::Bad => '✕',
            Self::Caution => '!',
            Self::Good => '✓',
            Self::Neutral => 'i',
        }
    }
}

/// One verdict, in plain words.
struct VerdictBanner {
    tone: Tone,
    headline: String,
    body: Document,
    tiles: Vec<Tile>,
}

/// A figure that stands out.
struct Tile {
    label: String,
    value: String,
    note: String,
}

struct Section {
    title: String,
    blocks: Vec<Block>,
}

enum Block {
    Passage(Document),
    Plots(Vec<Plot>),
    /// To be copied as it is.
    Code(String),
    /// It opens on a click.
    Folded(Section),
}

impl<T: Into<Document>> From<T> for Block {
    fn from(passage: T) -> Self {
        Self::Passage(passage.into())
    }
}

impl Block {
    fn plots(plots: impl IntoIterator<Item = Plot>) -> Self {
        Self::Plots(plots.into_iter().filter(|plot| !plot.is_empty()).collect())
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Passage(passage) => passage.is_empty(),
            Self::Plots(plots) => plots.is_empty(),
            Self::Code(code) => code.is_empty(),
            Self::Folded(section) => section.blocks.is_empty(),
        }
    }
}

impl Section {
    fn new(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { title: title.into(), blocks: blocks.into_iter().filter(|block| !block.is_empty()).collect() }
    }
}

/// What CI counts as a test.
struct Check {
    suite: String,
    name: String,
    outcome: GateOutcome,
    message: String,
}

impl Report {
    pub fn new(all_metrics: bool) -> Self {
        Self { all_metrics, ..Self::default() }
    }

    /// Says why two results stand side by side without a verdict between them.
    pub fn add_refusal(&mut self, why: &str) {
        let why = tailmark_util::text::printable(why, 2000);
        self.rule(Tone::Caution, "These results were not set against each other", why + "\n");
    }

    /// A remark on how the files were read.
    pub fn add_remark(&mut self, remark: &str) {
        self.warn(&tailmark_util::text::printable(remark, 2000));
    }

    fn rule(&mut self, tone: Tone, headline: impl Into<String>, body: impl Into<Document>) {
        self.rulings.push(VerdictBanner { tone, headline: headline.into(), body: body.into(), tiles: Vec::new() });
    }

    fn warn(&mut self, lines: &str) {
        self.warn_of("", false, lines);
    }

    /// Under the `name` of their result, where it `has_company`.
    fn warn_of(&mut self, name: &str, has_company: bool, lines: &str) {
        let name = has_company.then(|| name.to_string());
        for line in lines.lines() {
            match self.warnings.iter_mut().find(|(known, names)| known == line && names.is_empty() != has_company) {
                Some((_, names)) => names.extend(name.clone().filter(|name| !names.contains(name))),
                None => self.warnings.push((line.into(), name.iter().cloned().collect())),
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        let told = |(line, names): &(String, Vec<String>)| match names.split_at(names.len().min(MAX_NAMED)) {
            ([], _) => line.clone(),
            (first, []) => format!("{}, {line}", first.join(", ")),
            (first, more) => format!("{} and {} more, {line}", first.join(", "), more.len()),
        };
        self.warnings.iter().map(told).collect()
    }

    fn show(&mut self, title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) {
        self.evidence.extend(Some(Section::new(title, blocks)).filter(|section| !section.blocks.is_empty()));
    }

    fn check(&mut self, suite: &str, name: impl Into<String>, outcome: GateOutcome, message: impl Into<String>) {
        self.checks.push(Check { suite: suite.into(), name: name.into(), outcome, message: message.into() });
    }

    /// A failure comes first, so that no page opens with good news and hides bad.
    fn rulings(&self) -> Vec<&VerdictBanner> {
        let mut rulings: Vec<_> = self.rulings.iter().collect();
        rulings.sort_by_key(|ruling| ruling.tone != Tone::Bad);
        rulings
    }
}

fn passed(has_passed: bool) -> GateOutcome {
    if has_passed { GateOutcome::Pass } else { GateOutcome::Fail }
}

/// A headline, which names its result where that `has_company`.
fn named(name: &str, has_company: bool, headline: String) -> String {
    let (first, rest) = headline.split_at_checked(1).unwrap_or(("", &headline));
    if has_company { format!("{name}: {}{rest}", first.to_lowercase()) } else { headline }
}
