//! What a sweep came to, in words.

use tailmark_analysis::Reason;
use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::sweep::{Point, Saturation, Sweep};
use tailmark_core::GateOutcome;

use super::{comparison, is_of_lengths, lengths};
use crate::charts::loads::knee;
use crate::format::{clause, counted, range, rounded, when};
use crate::model::{Answer, Tone};
use crate::views::gate::with_fault;
use crate::views::run::{bottleneck, missed_limits};

/// A fault, or the comparison, or the highest load within the SLO, or the knee.
pub fn answer(sweep: &Sweep) -> Answer {
    let (outcome, own) = (sweep.outcome(), own_answer(sweep));
    let answer = match sweep.comparison.as_ref().map(comparison::unmarked_answer) {
        Some(compared) if matches!(outcome.reasons.first(), Some(Reason::SloMissed | Reason::SloInconclusive)) => {
            own.note(compared.headline)
        }
        Some(compared) => compared.note(own.headline),
        None => own,
    };
    with_fault(answer, &outcome).simulated(sweep.series.simulated)
}

fn own_answer(sweep: &Sweep) -> Answer {
    let valid: Vec<_> = sweep.points.iter().filter(|point| !point.summary.is_empty()).collect();
    let Some(last) = valid.last() else {
        return Answer::new(Tone::Bad, format!("No point has a valid run{}.", when(sweep.series.is_running, " yet")));
    };
    if is_of_lengths(sweep) || !sweep.curves.is_empty() {
        return by_lengths(sweep, &valid);
    }
    let (plan, saturation) = (&sweep.series.plan, &sweep.saturation);
    let load = |point: &Point| point.place.level.in_words(plan);
    let has_no_knee = saturation.knee.is_none() && plan.slo.is_empty();
    let tone = if has_no_knee { Tone::Caution } else { Tone::Neutral };
    let found = Answer::new(tone, knee_sentence(sweep, saturation, last));
    let why = |point: &Point| bottleneck(&Vec::from_iter(point.runs.iter().filter(|run| run.valid)));
    let Some(slo) = sweep.slo_outcome() else {
        let saturated = saturation.knee.and_then(|knee| valid.iter().find(|it| it.place.level.size() >= knee.high));
        return found.note(fall(sweep, saturation)).note(saturated.and_then(|point| why(point)));
    };
    let best = valid.iter().find(|point| Some(point.place.level.size()) == saturation.within_slo);
    let unmet = valid.iter().find(|point| point.slo_met == Some(false));
    let reason = unmet.map(|point| match missed_limits(&sweep.measurement_at(point)) {
        Some(limits) => format!("At {} it is missed: {limits}.", load(point)),
        None if point.backlog => format!("At {} it is missed: the queue keeps growing.", load(point)),
        None => format!("At {} the runs are too short to tell; `tailmark capacity` can.", load(point)),
    });
    let headline = match (best, slo) {
        (Some(best), _) => {
            format!("The SLO is met up to {}{}.", load(best), clause(", with ", throughput(sweep, best), ""))
        }
        (None, GateOutcome::Pass) => "The SLO is met at some points, but not at the lowest load.".into(),
        (None, GateOutcome::Inconclusive) => "No point is shown to meet the SLO.".into(),
        (None, GateOutcome::Fail) => "No point meets the SLO.".into(),
    };
    Answer::new(Tone::Neutral, headline).note(reason).note(found.headline).note(unmet.and_then(|point| why(point)))
}

fn throughput(sweep: &Sweep, point: &Point) -> Option<String> {
    let key = &sweep.series.plan.headlines()[0];
    Some(rounded(key, point.summary.get(key)?.mean))
}

fn knee_sentence(sweep: &Sweep, saturation: &Saturation, last: &Point) -> String {
    let plan = &sweep.series.plan;
    let plateau = clause(", at ", saturation.plateau_tok_s.map(|it| rounded(&plan.headlines()[0], it)), "");
    let reached = last.place.level.in_words(plan) + &clause(" (", throughput(sweep, last), ")");
    match (saturation.knee, sweep.by) {
        (Some(found), _) if sweep.points.first().is_some_and(|first| found.low < first.place.level.size()) => {
            format!("The server is saturated from the first point{plateau}; begin the sweep lower.")
        }
        (Some(found), _) => format!("Throughput levels off at {}{plateau}.", knee(found, sweep.by.unit(plan))),
        (None, LoadAxis::Rate) => format!("No knee up to {reached}: no backlog built up. Sweep further."),
        (None, LoadAxis::Concurrency) => format!("No knee up to {reached}: no plateau was seen. Sweep further."),
    }
}

fn fall(sweep: &Sweep, saturation: &Saturation) -> Option<String> {
    let point = sweep.points.iter().find(|point| Some(point.place.level.size()) == saturation.falls_back_at)?;
    let load = point.place.level.in_words(&sweep.series.plan);
    Some(format!("It falls again at {load}{}.", clause(", to ", throughput(sweep, point), "")))
}

/// The range of the highest throughput that each pair of lengths reached.
fn by_lengths(sweep: &Sweep, valid: &[&Point]) -> Answer {
    let key = &sweep.series.plan.headlines()[0];
    let peak = |points: &[&Point]| {
        let peak = points.iter().filter_map(|point| Some(point.summary.get(key)?.mean)).reduce(f64::max)?;
        Some((peak, points[0].place.sizes))
    };
    let mut peaks: Vec<_> = valid.chunk_by(|a, b| a.place.sizes == b.place.sizes).filter_map(peak).collect();
    peaks.sort_by(|a, b| a.0.total_cmp(&b.0));
    let span = range(peaks.first().map(|it| it.0), peaks.last().map(|it| it.0), |it| rounded(key, it));
    let (what, pairs) =
        (if is_of_lengths(sweep) { "Throughput" } else { "Peak throughput" }, counted(peaks.len(), "pair"));
    let headline =
        span.map_or("No throughput was measured.".into(), |span| format!("{what} is {span} over {pairs} of lengths."));
    let answer = Answer::new(Tone::Neutral, headline)
        .note(peaks.last().map(|(_, sizes)| format!("It is highest with {}.", lengths(*sizes))));
    let met = sweep.points.iter().filter(|point| point.slo_met == Some(true)).count();
    let of_slo =
        sweep.slo_outcome().map(|_| format!("The SLO is met at {met} of {}.", counted(sweep.points.len(), "point")));
    of_slo.into_iter().fold(answer, Answer::under)
}
