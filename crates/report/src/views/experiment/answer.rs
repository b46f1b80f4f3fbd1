//! What an experiment came to, in words.

use tailmark_analysis::Reason;
use tailmark_analysis::result::Comparison;
use tailmark_analysis::result::experiment::Experiment;
use tailmark_core::GateOutcome;

use super::ranking::leader;
use crate::format::{capitalized, clause, counted, printable};
use crate::model::{Answer, Tone};
use crate::views::comparison::{answer_of_several, named};
use crate::views::conclusion::headline;
use crate::views::run;

/// What went wrong or missed its SLO, if anything did; then what the comparisons found.
pub fn answer(it: &Experiment) -> Answer {
    let outcome = it.outcome();
    let compared = with_evidence(it);
    let measured: Vec<_> = it.arms.iter().filter(|arm| !arm.result.counted_runs().is_empty()).collect();
    let found = match (&compared[..], &measured[..]) {
        ([_, ..], _) => Some(answer_of_several(&compared, &[])),
        ([], [only]) if it.arms.len() == 1 => Some(run::answer(&only.result)),
        ([], _) => None,
    };
    let found = found.map(|found| match leader(it) {
        Some(leader) if it.gate.is_none() => {
            Answer::new(Tone::Neutral, leader).simulated(measured.iter().any(|arm| arm.result.simulated))
        }
        leader => found.note(leader),
    });
    // Among many arms, some are expected to miss the SLO.
    let only_misses = matches!(outcome.reasons[..], [Reason::ArmsMissSlo(_) | Reason::ArmsInconclusive(_)]);
    let is_led = only_misses && it.gate.is_none() && leader(it).is_some();
    let is_gate_told = compared.iter().filter_map(|it| it.gate).max() == it.gate;
    let news = outcome.reasons.first().and_then(|reason| match reason {
        Reason::SomeGateFailed | Reason::SomeGateInconclusive if is_gate_told => None,
        Reason::SomeGateFailed | Reason::SomeGateInconclusive => Some(gate_on_answers(it).unwrap_or(headline(reason))),
        Reason::ArmsMissSlo(_) | Reason::ArmsInconclusive(_) if compared.is_empty() && found.is_some() => None,
        Reason::ArmsMissSlo(_) => Some(format!("The SLO is missed by {}", missed_limits(it))),
        other => Some(headline(other)),
    });
    let limit = it.stopped.filter(|stop| stop.is_a_limit() && news.is_none());
    let answer = match (found, news) {
        (Some(found), Some(news)) if is_led => Answer { tone: Tone::Caution, notes: vec![news + "."], ..found },
        (Some(found), Some(news)) => found.under(news + "."),
        (Some(found), None) => found,
        (None, Some(news)) => Answer::new(Tone::Neutral, news + ".").note(failed_start(it)),
        (None, None) => {
            let runs: usize = measured.iter().map(|arm| arm.result.counted_runs().len()).sum();
            let done = if runs > 0 { counted(runs, "valid run") } else { counted(it.stages.len(), "stage") };
            let simulated = it.arms.iter().any(|arm| arm.result.simulated);
            Answer::new(Tone::Neutral, format!("The experiment has {done}, and nothing failed.")).simulated(simulated)
        }
    };
    let has_slo = !measured.is_empty() && measured.iter().all(|arm| arm.result.slo_met == Some(true));
    let answer = answer.note((has_slo && !compared.is_empty()).then(|| "Every arm meets the SLO.".into()));
    let mut answer = if is_led { answer } else { answer.judged(&outcome) };
    if let Some(stop) = limit {
        answer.notes.insert(0, format!("It ended early, because {stop}."));
    }
    answer
}

/// The comparisons that have runs of both arms, or fail a gate without.
pub fn with_evidence(it: &Experiment) -> Vec<&Comparison> {
    let all = it.comparisons.iter().map(|it| &it.comparison);
    all.filter(|it| it.baseline.runs.min(it.current.runs) > 0 || it.gate == Some(GateOutcome::Fail)).collect()
}

/// Why the server of an arm that was given up did not start.
fn failed_start(it: &Experiment) -> Option<String> {
    let arm = it.arms.iter().find(|arm| arm.abandoned.is_some())?;
    let start = it.boots.iter().rfind(|start| start.arm == arm.name && start.reason.is_some())?;
    let last_words = clause(" Its log ends: ", start.log_tail.last().map(|line| printable(line, 120)), "");
    Some(format!("The server of {}: {}.{last_words}", printable(&arm.name, 60), printable(start.reason.as_ref()?, 120)))
}

fn missed_limits(it: &Experiment) -> String {
    named(
        it.arms
            .iter()
            .filter_map(|arm| Some(format!("{}: {}", printable(&arm.label(), 60), run::missed_limits(&arm.result)?))),
    )
}

/// The first check of an eval or a drift check that has the experiment's outcome.
fn gate_on_answers(it: &Experiment) -> Option<String> {
    let answers = it.stages.iter().flat_map(|stage| &stage.answers);
    let mut checks =
        answers.flat_map(|own| own.comparison.iter().flat_map(|it| &it.gate_checks).map(move |it| (own, it)));
    let (own, check) = checks.find(|(_, check)| Some(check.outcome) == it.gate)?;
    let verb = if check.outcome == GateOutcome::Fail { "fails" } else { "is undecided" };
    let (metric, arm) = (printable(&check.metric, 40), printable(&own.arm, 60));
    Some(capitalized(&format!("the gate on {metric} {verb} for {arm}: {}", printable(&check.reason, 200))))
}
