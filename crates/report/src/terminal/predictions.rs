//! A study's sealed figures against what it measured.

use tailmark_analysis::result::experiment::{Experiment, Prediction, PredictionOutcome};
use tailmark_analysis::result::prediction::{OutcomeReason, PredictionScore};
use tailmark_core::metric;
use tailmark_util::text::{printable, signed_percent};

use crate::document::{Document, passage};
use crate::format_number::{NONE, span, with_unit};
use crate::paint::{BOLD, CAUTION, DIM, paint};
use crate::table::{Cell, Table};
use crate::terminal::experiment::{lateness, outcome_cell};

type Scored<'a> = (&'a Prediction, &'a PredictionScore);

pub(crate) fn scores(study: &Experiment) -> Document {
    let all: Vec<Scored> = study.predictions.iter().filter_map(|it| Some((it, it.score.as_ref()?))).collect();
    if all.is_empty() {
        return passage![];
    }
    let mut table = Table::new(&[0, 1, 6, 7, 8]);
    table.styled_row(BOLD, ["sealed", "metric", "simulated", "measured", "95% interval", "error", "outcome", "why"]);
    for (it, score) in &all {
        let names = [printable(&it.setting.label(&it.arm), 200), metric::label(&it.metric)];
        let cells = names.into_iter().chain(figures(&it.metric, score)).map(Cell::from);
        table.row(cells.chain([outcome_cell(it.outcome), Cell::styled(DIM, basis(score))]).chain(lateness(it)));
    }
    let (sealed, late): (Vec<Scored>, Vec<Scored>) = all.iter().partition(|(it, _)| it.amendment.is_none());
    let is_simulated = |(it, _): &Scored| study.arms.iter().any(|cell| cell.name == it.arm && cell.result.simulated);
    let caveat = all
        .iter()
        .any(is_simulated)
        .then(|| format!("Where an arm is {} too, this says nothing of a real server.\n", paint(CAUTION, "SIMULATED")));
    passage![
        table,
        tally("Simulated, and sealed before the first run", &sealed),
        tally("From amendments", &late),
        caveat
    ]
}

/// For a test's message.
pub(crate) fn score_in_words(key: &str, score: &PredictionScore) -> String {
    let [predicted, measured, interval, error] = figures(key, score);
    format!("simulated {predicted}, measured {measured} (95% interval {interval}), error {error}: {}", basis(score))
}

fn figures(key: &str, score: &PredictionScore) -> [String; 4] {
    let [predicted, measured] = [score.predicted, score.measured].map(|value| Some(with_unit(key, value?)));
    let interval = score.measured_low.zip(score.measured_high).map(|(low, high)| span(key, low, high));
    [predicted, measured, interval, score.error.map(signed_percent)].map(|text| text.unwrap_or(NONE.into()))
}

fn is_both_zero(score: &PredictionScore) -> bool {
    score.basis == OutcomeReason::Tolerance && score.measured == Some(0.0)
}

fn basis(score: &PredictionScore) -> String {
    let tolerance = format!("{:.0}%", score.tolerance * 100.0);
    match score.basis {
        _ if is_both_zero(score) => "both are 0".into(),
        OutcomeReason::Tolerance => format!("within {tolerance}"),
        OutcomeReason::NoiseBand => "only by the noise band".into(),
        OutcomeReason::Outside => format!("past {tolerance} and the interval"),
        OutcomeReason::WideInterval => "the interval is too wide".into(),
        OutcomeReason::NoInterval => "one run has no interval".into(),
        OutcomeReason::NoFigure => "a figure is missing".into(),
        OutcomeReason::RunsMissing => "runs are missing".into(),
    }
}

fn tally(title: &str, all: &[Scored]) -> Option<String> {
    let count = |wanted| all.iter().filter(|(it, _)| it.outcome == wanted).count();
    let [confirmed, refuted, open] =
        [PredictionOutcome::Confirmed, PredictionOutcome::Refuted, PredictionOutcome::Unresolved].map(count);
    let weak = [
        (all.iter().filter(|(_, score)| score.basis == OutcomeReason::NoiseBand).count(), "only by the noise band"),
        (all.iter().filter(|(_, score)| is_both_zero(score)).count(), "as 0 against 0"),
    ];
    let weak: Vec<_> =
        weak.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{count} {how}")).collect();
    let weak = if weak.is_empty() { String::new() } else { format!(" ({})", weak.join(", ")) };
    (!all.is_empty()).then(|| {
        format!("{title}: {confirmed} of {} confirmed{weak}, {refuted} refuted and {open} unresolved.\n", all.len())
    })
}
