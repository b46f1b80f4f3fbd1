//! What sweeps and capacity searches share.

use std::path::PathBuf;

use tailmark_analysis::result::{LoadSeries, ResultKind};
use tailmark_core::{CacheMode, Warning, WarningCode};

use crate::compare::read_baseline;
use crate::error::Error;
use crate::open::NamedResult;
use crate::preflight::{PreparedRun, lockstep};
use crate::spec::{NoteSpec, VerdictSpec};

crate::spec! {
    /// Where the result of a sweep or a search goes, and what it is judged against.
    pub struct OutcomeSpec {
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        /// Compare the result with this baseline, from the same command
        compare: Option<PathBuf> = key(Own, Harmless).value("BASE").heading("Outcome");
        verdict: VerdictSpec;
        notes: NoteSpec;
    }
}

impl OutcomeSpec {
    /// Checks the notes too.
    pub(crate) fn baseline(&self, kind: ResultKind) -> Result<Option<NamedResult>, Error> {
        self.notes.notes()?;
        read_baseline(self.compare.as_deref(), Some(kind), &self.verdict)
    }
}

/// A series with no runs yet.
pub(crate) fn begin_series(kind: ResultKind, ready: &PreparedRun, salt: u64, notes: &[(String, String)]) -> LoadSeries {
    let mut series = LoadSeries { spent: ready.budget.spent, ..LoadSeries::new(kind, ready.begin(salt, notes)) };
    if ready.plan.cache == CacheMode::Warm && ready.plan.corpus.as_ref().is_some_and(|corpus| !corpus.no_repeat) {
        let message = "with --cache warm, each load hits the prefix cache that the previous one filled; use --cache cold, or \
             --no-repeat-corpus";
        series.warn(Warning::new(WarningCode::WarmPoints, message));
    }
    lockstep(&ready.plan, true).into_iter().for_each(|warning| series.warn(warning));
    series
}
