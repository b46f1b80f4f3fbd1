//! What a result came to, in one to three plain lines. The terminal, the page and `list` all open with it.

use tailmark_analysis::{CheckKind, Outcome, Status};
use tailmark_core::GateOutcome;

use super::span::{Line, Style};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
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

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub tone: Tone,
    /// `PASS`, `FAIL` and the like, where something was judged.
    pub label: Option<&'static str>,
    /// A sentence that can stand alone.
    pub headline: String,
    /// A sentence or two each, the most useful first. Only `--verbose` and the page show more than two.
    pub notes: Vec<String>,
}

impl Answer {
    pub fn new(tone: Tone, headline: impl Into<String>) -> Self {
        Self { tone, label: None, headline: headline.into(), notes: Vec::new() }
    }

    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into());
        self
    }

    /// Under a new headline, with the old one as its first note.
    pub fn under(mut self, headline: impl Into<String>) -> Self {
        self.notes.insert(0, std::mem::replace(&mut self.headline, headline.into()));
        self
    }

    pub fn simulated(mut self, is_simulated: bool) -> Self {
        if is_simulated {
            self.headline = format!("{} (simulated).", self.headline.trim_end_matches('.'));
        }
        self
    }

    /// With the label and the tone of a gate or an SLO, if there is one.
    pub fn gated(self, gate: Option<GateOutcome>) -> Self {
        let label = |gate| match gate {
            GateOutcome::Pass => "PASS",
            GateOutcome::Inconclusive => "INCONCLUSIVE",
            GateOutcome::Fail => "FAIL",
        };
        match gate {
            Some(gate) => Self { tone: gate.into(), label: Some(label(gate)), ..self },
            None => self,
        }
    }

    /// With the label and the tone that go with the exit code. A result that had no limit to pass gets none.
    pub fn judged(self, outcome: &Outcome) -> Self {
        let is_limit = |kind: &CheckKind| matches!(kind, CheckKind::Gate(_) | CheckKind::Slo(_) | CheckKind::AllGates);
        match outcome.status {
            Status::Passed if !outcome.checks.iter().any(|check| is_limit(&check.kind)) => self,
            Status::Passed | Status::Failed | Status::Inconclusive => self.gated(Some(outcome.status.into())),
            Status::NoMeasurement => Self { tone: Tone::Bad, label: Some("INVALID"), ..self },
            Status::Interrupted => Self { tone: Tone::Caution, label: Some("INCOMPLETE"), ..self },
        }
    }

    /// The lowest opens a page: a failure, then what is undecided or unfinished, so that good news hides neither.
    pub(crate) fn precedence(&self) -> u8 {
        match (self.tone, self.label) {
            (Tone::Bad, _) => 0,
            (Tone::Caution, Some(_)) => 1,
            (Tone::Caution | Tone::Good | Tone::Neutral, _) => 2,
        }
    }

    /// The headline and then the notes, without the label.
    pub fn sentences(&self) -> impl Iterator<Item = &String> {
        [&self.headline].into_iter().chain(&self.notes)
    }

    /// The label and the headline, then each note.
    pub(crate) fn lines(&self) -> Vec<Line> {
        let style = match self.tone {
            Tone::Bad => Style::Bad,
            Tone::Caution => Style::Caution,
            Tone::Good => Style::Good,
            Tone::Neutral => Style::Strong,
        };
        let label = self.label.into_iter().flat_map(|label| [style.of(label), "  ".into()]);
        let first = label.chain([Style::Strong.of(&self.headline)]).collect();
        [first].into_iter().chain(self.notes.iter().map(|note| vec![note.into()])).collect()
    }
}
