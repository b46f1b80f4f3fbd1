//! Puts a gate's verdict, or a fault of the measurement, above what a result found.

use tailmark_analysis::{Outcome, Reason};
use tailmark_core::{GateCheck, GateOutcome, metric};

use super::comparison::named;
use super::conclusion::headline;
use crate::format::{capitalized, printable};
use crate::model::Answer;

/// The verdict on `subject` and its reason, above what was `found`. Without any check, `found` itself.
pub fn gated(found: Answer, subject: &str, checks: &[GateCheck]) -> Answer {
    let Some(gate) = GateCheck::worst(checks) else { return found };
    let subject = opening(subject);
    let deciding: Vec<_> = checks.iter().filter(|check| check.outcome == gate).collect();
    let metrics = named(deciding.iter().map(|check| metric::label(&check.metric)));
    let which = if deciding.len() > 1 { metric::label(&deciding[0].metric) + ", " } else { String::new() };
    let reason = capitalized(&(which + &printable(&deciding[0].reason, 400))) + ".";
    let answer = match gate {
        GateOutcome::Pass => found.under(format!("{subject} is within every limit.")),
        GateOutcome::Inconclusive => found.under(reason).under(format!("The gate on {metrics} is inconclusive.")),
        GateOutcome::Fail => found.under(reason).under(format!("{subject} fails the gate on {metrics}.")),
    };
    answer.gated(Some(gate))
}

/// With the label of `outcome`, and under its fault, unless a failed gate or SLO is the news.
pub fn with_fault(found: Answer, outcome: &Outcome) -> Answer {
    let answer = match outcome.fault() {
        // What was found says so itself.
        None | Some(Reason::NoValidRun | Reason::NoValidPoint | Reason::Invalid(_)) => found,
        Some(fault) if outcome.reasons.first() == Some(fault) => found.under(headline(fault) + "."),
        Some(fault) => found.note(headline(fault) + "."),
    };
    answer.judged(outcome)
}

/// A result's name at the start of a sentence. A file's name keeps its case.
pub fn opening(name: &str) -> String {
    if name.starts_with("this ") { capitalized(name) } else { name.into() }
}
