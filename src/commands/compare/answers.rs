//! Compares evals, or drift checks.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tailmark::spec::VerdictSpec;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalComparison;
use tailmark_core::GateOutcome;

use super::Args;
use crate::commands::eval_common::{read_side, require_alike};
use crate::console;
use crate::exit::{CliError, Outcome, VerdictExit};

#[derive(Serialize)]
struct Document<'a> {
    /// The first comparison, with the worst gate of all.
    #[serde(flatten)]
    first: EvalComparison,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    comparisons: &'a [EvalComparison],
}

pub fn run(args: &Args, kind: ResultKind) -> Outcome {
    if args.currents.is_empty() || args.slo.is_some() {
        return Err(CliError::usage(format!("BASE is {}, so give a CURRENT of that kind, and no --slo", kind.noun())));
    }
    let comparisons = against(&args.baseline, &args.currents, kind, &args.verdict)?;
    let gate = comparisons.iter().filter_map(|comparison| comparison.gate).max();
    let document = Document {
        first: EvalComparison { gate, ..comparisons[0].clone() },
        comparisons: if comparisons.len() > 1 { &comparisons } else { &[] },
    };
    let text = || comparisons.iter().map(tailmark_report::answer_comparison).collect::<Vec<_>>().join("\n");
    let warnings = super::distinct(comparisons.iter().flat_map(|comparison| &comparison.warnings));
    console::answer(args.json, &document, text, &warnings);
    args.verdict.outcome(gate, None)
}

pub fn against(
    baseline: &Path,
    currents: &[PathBuf],
    kind: ResultKind,
    verdict: &VerdictSpec,
) -> Result<Vec<EvalComparison>, CliError> {
    let (rules, (first, baseline)) = (verdict.answer_rules(kind)?, read_side(baseline, kind, false)?);
    let mut comparisons = Vec::new();
    for path in currents {
        let (name, current) = read_side(path, kind, true)?;
        require_alike([(&first, &baseline), (&name, &current)], verdict.allow_different_workloads)?;
        let mut comparison = current.against(&baseline, [&first, &name], rules);
        comparison.warnings.extend(current.caveats(&name));
        // Errors fail a gate even where they left nothing valid.
        if let Some(why) = current.inquiry().why_invalid().filter(|_| comparison.gate != Some(GateOutcome::Fail)) {
            return Err(CliError::no_measurement(format!("{name} is invalid: {why}")));
        }
        comparisons.push(comparison);
    }
    Ok(comparisons)
}
