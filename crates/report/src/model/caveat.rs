//! Warnings, and the footnotes that tie them to values. Both stay typed until they are written.

use std::fmt;

use tailmark_analysis::result::Run;
use tailmark_core::{Warning, WarningCode};
use tailmark_util::text::printable;

use super::span::{Line, Span, bad, caution, dim};

/// Something to know before trusting a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// `place` names the runs or steps that have it.
    Warning { code: WarningCode, message: String, place: Option<String> },
    /// Why less was measured than planned.
    Partial(String),
    /// How the input was read.
    Remark(String),
}

impl Caveat {
    pub fn new(warning: &Warning, place: Option<String>) -> Self {
        Self::Warning { code: warning.code, message: warning.message.clone(), place }
    }

    pub fn line(&self) -> Line {
        match self {
            Self::Warning { code, message, place } => {
                let label = if code.invalidates() { bad("invalid") } else { caution("warning") };
                let place = place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
                vec![label, format!("{place}: {}", printable(message, 1000)).into()]
            }
            Self::Partial(why) => {
                vec![caution("Partial:"), format!(" less was measured than planned, because {why}.").into()]
            }
            Self::Remark(remark) => vec![printable(remark, 2000).into()],
        }
    }
}

/// A sign beside a value. The more serious sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footnote {
    Warned,
    FewSamples,
}

impl Footnote {
    /// For the metric `key`, if any of the warnings concerns it.
    pub fn of<'a>(warnings: impl IntoIterator<Item = &'a Warning>, key: &str) -> Option<Self> {
        let concerning = warnings.into_iter().filter(|warning| warning.metrics.iter().any(|metric| metric == key));
        // Tables show modes themselves.
        let codes = concerning.map(|warning| warning.code).filter(|code| *code != WarningCode::Modes);
        codes.map(|code| if code == WarningCode::FewSamples { Self::FewSamples } else { Self::Warned }).min()
    }

    pub fn of_runs<'a>(runs: impl IntoIterator<Item = &'a Run>, key: &str) -> Option<Self> {
        Self::of(runs.into_iter().flat_map(|run| &run.warnings), key)
    }

    /// Explains the signs that were used, if any were.
    pub fn legend(used: impl IntoIterator<Item = Option<Self>>) -> Option<Span> {
        let used: Vec<_> = used.into_iter().flatten().collect();
        let notes = [(Self::FewSamples, "rests on too few requests"), (Self::Warned, "see the warnings")];
        let notes = notes.iter().filter(|(sign, _)| used.contains(sign)).map(|(sign, note)| format!("{sign} {note}"));
        notes.reduce(|all, next| format!("{all}   {next}")).map(|line| dim(line + "\n"))
    }
}

impl fmt::Display for Footnote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Warned { "!" } else { "*" })
    }
}
