//! `tailmark compare`

use std::path::PathBuf;

use serde::Serialize;
use tailmark_analysis::{Rules, Side};
use tailmark_lab::{compare_with_records, load_side, reanalyse};
use tailmark_record::{Comparison, Gate, Slo, Standing, metric};

use crate::console;
use crate::exit::{Fault, Outcome};
use crate::flags::VerdictFlags;

#[derive(clap::Args)]
pub struct Args {
    /// A result, a CSV table with a row for each run, or a folder of them from several boots or days
    #[arg(value_name = "BASE")]
    baseline: PathBuf,
    /// The same; each is set against the baseline
    #[arg(value_name = "CURRENT", required = true)]
    currents: Vec<PathBuf>,
    /// Rank the sides by their goodput under these limits, as in ttft_p99:2s,tpot_p99:50ms
    #[arg(long, value_name = "LIMITS")]
    slo: Option<Slo>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    verdict: VerdictFlags,
}

#[derive(Serialize)]
struct Document<'a> {
    /// The first comparison, with the worst gate of all.
    #[serde(flatten)]
    first: Comparison,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    comparisons: &'a [Comparison],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ranking: &'a [Standing],
}

pub fn run(args: &Args) -> Outcome {
    let load = |path: &PathBuf| {
        let mut side = load_side(std::slice::from_ref(path))?;
        let needs_records = |error| Fault::usage(format!("{error}; another SLO or percentile needs the raw records"));
        reanalyse(&mut side, args.slo.as_ref(), &args.verdict.percentiles()).map_err(needs_records)?;
        Ok(side)
    };
    let (baseline, currents) = std::thread::scope(|scope| {
        let baseline = scope.spawn(|| load(&args.baseline));
        let currents = args.currents.iter().map(load).collect::<Result<Vec<_>, Fault>>();
        (baseline.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), currents)
    });
    let (baseline, currents) = (baseline?, currents?);
    let sides: Vec<_> = [&baseline].into_iter().chain(&currents).collect();
    super::require_valid(&baseline)?;
    super::require_one_workload(&sides, args.verdict.allow_different_workloads)?;
    if let Some(side) = sides
        .iter()
        .find(|side| args.slo.is_some() && side.setups.is_empty() && side.resolve(metric::GOODPUT).is_none())
    {
        return Err(Fault::usage(format!(
            "--slo: {} is a table without goodput_tok_s, and has no requests to judge",
            side.name
        )));
    }
    let rules = args.verdict.rules(&baseline, currents.len())?;
    let comparisons =
        currents.iter().map(|current| judge(&baseline, current, &rules)).collect::<Result<Vec<_>, _>>()?;
    let ranking = if args.slo.is_some() { tailmark_analysis::rank(&sides) } else { Vec::new() };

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
    let mut warnings = Vec::new();
    for warning in comparisons.iter().flat_map(|comparison| &comparison.warnings) {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    console::answer(args.json, &document, text, &warnings);
    Ok(args.verdict.exit_for(gate))
}

fn judge(baseline: &Side, current: &Side, rules: &Rules) -> Result<Comparison, Fault> {
    let comparison = compare_with_records(baseline, current, rules);
    // Errors or a crash fail a gate even where they left no valid run.
    if comparison.current.runs == 0 && comparison.gate == Some(Gate::Fail) {
        return Ok(comparison);
    }
    super::require_valid(current)?;
    let has = |key: &str| current.counted().any(|(_, trial)| trial.run.metrics.get(key).is_some());
    if let Some(test) = rules.gate.iter().find(|test| !has(test.key())) {
        return Err(Fault::usage(format!("--fail-on-regression: {}", current.lacks(test.key()))));
    }
    if let Some(test) = rules.gate.iter().find(|test| metric::is_of_slo(test.key()) && !baseline.shares_slo(current)) {
        let key = test.key();
        return Err(Fault::usage(format!(
            "--fail-on-regression: the sides have {key} under different SLOs; give one with --slo"
        )));
    }
    if comparison.metrics.is_empty() {
        let advice = "give the columns the same names and units, as in ttft_p95_ms";
        return Err(Fault::usage(format!("{} and {} have no metric in common; {advice}", baseline.name, current.name)));
    }
    Ok(comparison)
}
