//! The results of a folder, a row for each.

use jiff::Timestamp;
use serde::Serialize;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::{Outcome, Reason, Status};
use tailmark_core::{StopReason, Warning};

use super::stored::ResultView;
use crate::format::{counted, or_dash, printable, tally, when};
use crate::model::{Answer, Document, Style, Table, Tone};

/// What `list` found.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// The latest first.
    pub results: Vec<ListedResult>,
    /// One for each result that can't be read.
    pub warnings: Vec<Warning>,
}

/// One stored result.
#[derive(Clone, Debug, Serialize)]
pub struct ListedResult {
    pub file: String,
    /// As in its file, or `run` for a plain measurement.
    #[serde(serialize_with = "kind_or_run")]
    pub kind: Option<ResultKind>,
    pub started_at: Timestamp,
    pub outcome: ListedOutcome,
    /// A process is writing it now.
    pub running: bool,
    pub model: String,
    /// The engine, its version and its URL.
    pub server: String,
    pub simulated: bool,
    pub load: String,
    /// The first line that `show` prints.
    pub headline: String,
    #[serde(skip)]
    finding: Option<String>,
    /// It had a gate or an SLO to pass.
    #[serde(skip)]
    is_judged: bool,
}

/// What a result came to, or why it has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ListedOutcome {
    /// It is valid, and broke no gate or SLO.
    Passed,
    Failed,
    Inconclusive,
    Invalid,
    Interrupted,
    Running,
    /// Its process was killed, or left stages to be run.
    Unfinished,
}

impl ListedOutcome {
    const ALL: [Self; 7] = [
        Self::Running,
        Self::Failed,
        Self::Invalid,
        Self::Inconclusive,
        Self::Unfinished,
        Self::Interrupted,
        Self::Passed,
    ];

    fn of(outcome: &Outcome) -> Self {
        match (outcome.reasons.first(), outcome.status) {
            (Some(Reason::Running), _) => Self::Running,
            (Some(Reason::Unfinished), _) => Self::Unfinished,
            (Some(Reason::Stopped(StopReason::Killed)), _) | (_, Status::Interrupted) => Self::Interrupted,
            (_, Status::Passed) => Self::Passed,
            (_, Status::Failed) => Self::Failed,
            (_, Status::Inconclusive) => Self::Inconclusive,
            (_, Status::NoMeasurement) => Self::Invalid,
        }
    }

    fn word(self) -> (Style, &'static str) {
        match self {
            Self::Passed => (Style::Good, "passed"),
            Self::Failed => (Style::Bad, "failed"),
            Self::Inconclusive => (Style::Caution, "inconclusive"),
            Self::Invalid => (Style::Bad, "invalid"),
            Self::Interrupted => (Style::Caution, "interrupted"),
            Self::Running => (Style::Strong, "running"),
            Self::Unfinished => (Style::Caution, "unfinished"),
        }
    }
}

fn kind_name(kind: Option<ResultKind>) -> String {
    kind.map_or("run".into(), |kind| std::fmt::from_fn(|f| kind.serialize(f)).to_string())
}

fn kind_or_run<S: serde::Serializer>(kind: &Option<ResultKind>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&kind_name(*kind))
}

impl ListedResult {
    pub fn new(
        file: String,
        kind: Option<ResultKind>,
        at: Timestamp,
        outcome: &Outcome,
        view: &dyn ResultView,
    ) -> Self {
        let (outcome, answer, synopsis) = (ListedOutcome::of(outcome), view.answer(), view.synopsis());
        Self {
            file,
            kind,
            started_at: at,
            outcome,
            running: outcome == ListedOutcome::Running,
            model: synopsis.model,
            server: synopsis.engine,
            simulated: synopsis.simulated,
            load: synopsis.load,
            headline: answer.headline,
            finding: synopsis.finding,
            is_judged: answer.label.is_some(),
        }
    }
}

/// How many results `folder` holds, and a row for each.
pub fn result(folder: &str, Listing { results, warnings }: &Listing) -> Document {
    let unreadable =
        (!warnings.is_empty()).then(|| format!("{} can't be read.", counted(warnings.len(), "other result")));
    if results.is_empty() {
        return Answer::new(Tone::Neutral, format!("No results in {folder}.")).note(unreadable).into();
    }
    let count = |outcome| results.iter().filter(|it| it.outcome == outcome).count();
    let notable = ListedOutcome::ALL.into_iter().filter(|it| *it != ListedOutcome::Passed);
    let notable = tally(notable.map(|it| (count(it), it.word().1))).map(|counts| format!(": {counts}"));
    let headline = format!("{} in {folder}{}.", counted(results.len(), "result"), notable.unwrap_or_default());
    stack![
        Answer::new(Tone::Neutral, headline).note(unreadable),
        table(results, false).abridging([table(results, true)])
    ]
}

fn table(results: &[ListedResult], is_full: bool) -> Document {
    let rows = results.iter().map(|it| {
        let (style, word) = it.outcome.word();
        let outcome = if it.outcome == ListedOutcome::Passed && !it.is_judged { "ok".into() } else { style.of(word) };
        let (server, headline) = match is_full {
            true => (format!("{} ({})", it.model, it.server), it.headline.clone()),
            false => (printable(it.model.rsplit('/').next().unwrap_or(""), 24), or_dash(it.finding.clone())),
        };
        let server = server + when(it.simulated && !is_full, " (sim)");
        let at = it.started_at.strftime("%Y-%m-%d %H:%M").to_string();
        cells![at, printable(&it.file, 400), kind_name(it.kind), server, &it.load, outcome, headline]
    });
    Table::new(0..7).heading(["started (UTC)", "file", "kind", "server", "load", "outcome", "result"]).rows(rows).into()
}
