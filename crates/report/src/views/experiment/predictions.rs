//! An experiment's pre-registered predictions against what it measured.

use tailmark_analysis::result::experiment::{Experiment, Prediction, PredictionOutcome};
use tailmark_analysis::result::prediction::{OutcomeReason, PredictionScore};
use tailmark_core::metric;

use crate::format::{clause, interval, or_dash, printable, range, signed_percent, tally, with_unit};
use crate::model::{Cell, Document, Span, Table, bad, caution, dim, good};

type Scored<'a> = (&'a Prediction, &'a PredictionScore);

/// The predicted ranges, then the simulator's predictions.
pub fn tables(experiment: &Experiment) -> Document {
    let rows = experiment.predictions.iter().filter_map(|it| {
        let seen = [it.delta.map(signed_percent), range(it.low, it.high, signed_percent)].map(or_dash);
        Some(row(it, cells![it.range?.to_string(), seen], None))
    });
    let ranges = Table::new([0, 1, 5, 6]).heading(["prediction", "metric", "range", "seen", "95% interval", "outcome"]);
    Document::spaced(parts![ranges.rows(rows), scores(experiment)])
}

fn row(it: &Prediction, values: Vec<Cell>, basis: Option<Span>) -> Vec<Cell> {
    let outcome = match it.outcome {
        PredictionOutcome::Confirmed => good("confirmed"),
        PredictionOutcome::Refuted => bad("refuted"),
        PredictionOutcome::Unresolved => dim("unresolved"),
    };
    let late = it.amendment.map(|number| caution(format!("from amendment {number}")));
    cells![printable(&it.setting.label(&it.arm), 200), metric::label(&it.metric), values, outcome, basis, late]
}

fn scores(Experiment { predictions, arms, .. }: &Experiment) -> Document {
    let all: Vec<Scored> = predictions.iter().filter_map(|it| Some((it, it.score.as_ref()?))).collect();
    let rows = all.iter().map(|(it, score)| row(it, cells![values(&it.metric, score)], Some(dim(basis(score)))));
    let heading = ["pre-registered", "metric", "simulated", "measured", "95% interval", "error", "outcome", "why"];
    let (early, late): (Vec<Scored>, Vec<Scored>) = all.iter().partition(|(it, _)| it.amendment.is_none());
    let is_simulated = all.iter().any(|(it, _)| arms.iter().any(|arm| arm.name == it.arm && arm.result.simulated));
    stack![
        Table::new([0, 1, 6, 7, 8]).heading(heading).rows(rows),
        summary("Simulated, and registered before the first run", &early),
        summary("From amendments", &late),
        is_simulated
            .then(|| text!("Where an arm is {} too, this says nothing of a real server.\n", caution("SIMULATED")))
    ]
}

pub(super) fn values(key: &str, score: &PredictionScore) -> [String; 4] {
    let [predicted, measured] = [score.predicted, score.measured].map(|value| Some(with_unit(key, value?)));
    let interval = interval(key, score.measured_low, score.measured_high);
    [predicted, measured, interval, score.error.map(signed_percent)].map(or_dash)
}

fn is_both_zero(score: &PredictionScore) -> bool {
    score.basis == OutcomeReason::Tolerance && score.measured == Some(0.0)
}

pub(super) fn basis(score: &PredictionScore) -> String {
    let tolerance = format!("{:.0}%", score.tolerance * 100.0);
    match score.basis {
        _ if is_both_zero(score) => "both are 0".into(),
        OutcomeReason::Tolerance => format!("within {tolerance}"),
        OutcomeReason::NoiseBand => "only by the noise band".into(),
        OutcomeReason::Outside => format!("past {tolerance} and the interval"),
        OutcomeReason::WideInterval => "the interval is too wide".into(),
        OutcomeReason::NoInterval => "one run has no interval".into(),
        OutcomeReason::NoFigure => "a value is missing".into(),
        OutcomeReason::RunsMissing => "runs are missing".into(),
    }
}

/// How many are confirmed, refuted and unresolved.
pub fn counts<'a>(all: impl Iterator<Item = &'a Prediction> + Clone) -> [usize; 3] {
    [PredictionOutcome::Confirmed, PredictionOutcome::Refuted, PredictionOutcome::Unresolved]
        .map(|outcome| all.clone().filter(|it| it.outcome == outcome).count())
}

fn summary(title: &str, all: &[Scored]) -> Option<String> {
    let [confirmed, refuted, open] = counts(all.iter().map(|(it, _)| *it));
    let weak = tally([
        (all.iter().filter(|(_, score)| score.basis == OutcomeReason::NoiseBand).count(), "only by the noise band"),
        (all.iter().filter(|(_, score)| is_both_zero(score)).count(), "as 0 against 0"),
    ]);
    let (all, weak) = (all.len(), clause(" (", weak, ")"));
    (all > 0)
        .then(|| format!("{title}: {confirmed} of {all} confirmed{weak}, {refuted} refuted and {open} unresolved.\n"))
}
