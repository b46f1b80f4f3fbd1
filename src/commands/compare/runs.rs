//! Compares sets of runs: results, tables, and the arms of a study.

use std::path::PathBuf;

use serde::Serialize;
use tailmark::spec::VerdictSpec;
use tailmark_analysis::result::{Comparison, GoodputRank};
use tailmark_analysis::{CompareOptions, RunSet};
use tailmark_core::{GateOutcome, Slo, metric};
use tailmark_store::{Arms, compare_with_records, load_arms, load_side, reanalyse};

use super::Args;
use crate::console;
use crate::exit::{CliError, Outcome, VerdictExit};

#[derive(Serialize)]
struct Document<'a> {
    /// The first comparison, with the worst gate of all.
    #[serde(flatten)]
    first: Comparison,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    comparisons: &'a [Comparison],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ranking: &'a [GoodputRank],
}

pub fn run(args: &Args) -> Outcome {
    let Arms { groups, main } = if args.currents.is_empty() { arms(args)? } else { files(args)? };
    let (mut comparisons, mut ranking) = (Vec::new(), Vec::new());
    for sides in &groups {
        let sides: Vec<_> = sides.iter().collect();
        let is_bare_table = |side: &&&RunSet| side.setups.is_empty() && side.resolve(metric::GOODPUT).is_none();
        if let Some(side) = sides.iter().find(is_bare_table).filter(|_| args.slo.is_some()) {
            let name = &side.name;
            return Err(CliError::usage(format!(
                "--slo: {name} is a table without goodput_tok_s, and has no requests to judge"
            )));
        }
        comparisons.extend(against_first(&sides, &args.verdict, &main)?);
        let rules = args.verdict.rules(sides[0], 1)?;
        ranking.extend(args.slo.iter().flat_map(|_| tailmark_analysis::rank(&sides, &rules)));
    }

    let gate = comparisons.iter().filter_map(|comparison| comparison.gate).max();
    let document = Document {
        first: Comparison { gate, ..comparisons[0].clone() },
        comparisons: if comparisons.len() > 1 { &comparisons } else { &[] },
        ranking: &ranking,
    };
    let text = || {
        let sections =
            comparisons.iter().map(|comparison| tailmark_report::comparison(comparison, args.verdict.all_metrics));
        sections.chain((!ranking.is_empty()).then(|| tailmark_report::ranking(&ranking))).collect::<Vec<_>>().join("\n")
    };
    let warnings = super::distinct(comparisons.iter().flat_map(|comparison| &comparison.warnings));
    console::answer(args.json, &document, text, &warnings);
    args.verdict.outcome(gate, None)
}

/// `main` names the main metrics, where they are not the usual ones.
pub fn against_first(sides: &[&RunSet], verdict: &VerdictSpec, main: &[String]) -> Result<Vec<Comparison>, CliError> {
    let (baseline, currents) = (sides[0], &sides[1..]);
    crate::commands::require_valid(baseline)?;
    crate::commands::require_one_workload(sides, verdict.allow_different_workloads)?;
    let rules = CompareOptions { main: main.into(), ..verdict.rules(baseline, currents.len())? };
    currents.iter().map(|current| judge(baseline, current, &rules)).collect()
}

pub fn with_figures(slo: Option<&Slo>, verdict: &VerdictSpec, mut side: RunSet) -> Result<RunSet, CliError> {
    let needs_records = |error| CliError::usage(format!("{error}; another SLO or percentile needs the raw records"));
    reanalyse(&mut side, slo, &verdict.percentiles()).map_err(needs_records)?;
    Ok(side)
}

fn files(args: &Args) -> Result<Arms, CliError> {
    let load = |path: &PathBuf| with_figures(args.slo.as_ref(), &args.verdict, load_side(std::slice::from_ref(path))?);
    let (baseline, currents) = std::thread::scope(|scope| {
        let baseline = scope.spawn(|| load(&args.baseline));
        let currents: Vec<_> = args.currents.iter().map(load).collect();
        (baseline.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), currents)
    });
    Ok(Arms { groups: vec![[baseline].into_iter().chain(currents).collect::<Result<_, _>>()?], main: Vec::new() })
}

fn arms(args: &Args) -> Result<Arms, CliError> {
    let Arms { mut groups, main } = load_arms(&args.baseline)?.unwrap_or(Arms { groups: Vec::new(), main: Vec::new() });
    // A stage that was skipped has arms without runs.
    groups.retain(|sides| sides.len() > 1 && sides.iter().all(|side| !side.trials.is_empty()));
    if groups.is_empty() {
        return Err(CliError::usage("give a BASE and a CURRENT, or one study in which two arms or more have runs"));
    }
    if args.slo.is_some() && groups.len() > 1 {
        return Err(CliError::usage("--slo ranks the arms of one load; name them, as in STUDY.json:ARM/LOAD"));
    }
    let complete = |sides: Vec<RunSet>| {
        sides.into_iter().map(|side| with_figures(args.slo.as_ref(), &args.verdict, side)).collect()
    };
    Ok(Arms { groups: groups.into_iter().map(complete).collect::<Result<_, _>>()?, main })
}

fn judge(baseline: &RunSet, current: &RunSet, rules: &CompareOptions) -> Result<Comparison, CliError> {
    let comparison = compare_with_records(baseline, current, rules);
    // Errors or a crash fail a gate even where they left no valid run.
    if comparison.current.runs == 0 && comparison.gate == Some(GateOutcome::Fail) {
        return Ok(comparison);
    }
    crate::commands::require_valid(current)?;
    let has = |key: &str| current.counted().any(|(_, trial)| trial.run.metrics.get(key).is_some());
    if let Some(test) = rules.gate.iter().find(|test| !has(test.key())) {
        return Err(CliError::usage(format!("--fail-on-regression: {}", current.lacks(test.key()))));
    }
    if let Some(test) = rules.gate.iter().find(|test| metric::is_of_slo(test.key()) && !baseline.shares_slo(current)) {
        let key = test.key();
        return Err(CliError::usage(format!(
            "--fail-on-regression: the sides have {key} under different SLOs; give one with --slo"
        )));
    }
    if comparison.metrics.is_empty() {
        let advice = "give the columns the same names and units, as in ttft_p95_ms";
        return Err(CliError::usage(format!(
            "{} and {} have no metric in common; {advice}",
            baseline.name, current.name
        )));
    }
    Ok(comparison)
}
