//! Another tool's run, by this one's definitions as far as its file allows.

mod comparability;
mod definitions;

use tailmark_core::metric::{self, LatencyMetric, Stat, Unit};
use tailmark_core::{BenchTool, ErrorKind, RunEnd, Warning, WarningCode as Code};
use tailmark_util::text::{counted, grouped, significant};

pub use self::comparability::is_one_setting;
pub(crate) use self::comparability::{caveats, known_model, mixed_tools, shares_trace, workload_differences};
use self::definitions::{RATES, in_words, of_stated};
use crate::result::{ImportedRun, Metrics, Run};
use crate::statistic::min_samples;
use crate::{RunAccumulator, RunContext};

/// A stated metric this near to the recomputed one is the same metric.
const AGREEMENT: f64 = 0.001;
const MAX_NAMED: usize = 4;

pub fn analyse_imported(imported: &ImportedRun) -> Run {
    let mut run = if imported.origin.has_records() { recomputed(imported) } else { as_stated(imported) };
    run.warnings.extend(imported.warnings.iter().cloned());
    let found = [
        unfinished(&run),
        summary_only(imported),
        stated_differs(imported, &run),
        definitions::warning(&imported.origin, &run.metrics),
    ];
    run.warnings.extend(found.into_iter().flatten());
    Run { origin: Some(Box::new(imported.origin.clone())), stated: imported.stated.clone(), ..run }
}

fn recomputed(imported: &ImportedRun) -> Run {
    let is_unusual = |metric: &LatencyMetric| !Stat::DEFAULT.contains(&metric.stat);
    let extra: Vec<_> = imported.stated.iter().filter_map(|(key, _)| key.parse().ok()).filter(is_unusual).collect();
    let plan = imported.origin.plan();
    let mut accumulator = RunAccumulator::new(RunContext::new(&plan, &Default::default(), &extra));
    imported.records.iter().for_each(|record| accumulator.add(record.clone()));
    let mut run = accumulator.finish(&RunEnd { window: imported.window, ..RunEnd::default() }, 0);
    // An export lacks the warm-up and the drain, whose tokens inside the window are part of its rates.
    if imported.origin.tool == BenchTool::Tailmark {
        RATES.iter().for_each(|key| run.metrics.set(*key, imported.stated.get(key)));
    }
    run
}

fn as_stated(imported: &ImportedRun) -> Run {
    let ImportedRun { origin, stated, .. } = imported;
    let mut metrics = stated.clone();
    // Tools write 0 for a latency that they could not measure.
    metrics.retain(|key, value| {
        metric::meaning(key)
            .is_some_and(|it| value > 0.0 || (value == 0.0 && matches!(it.unit, Unit::Count | Unit::Share)))
    });
    metrics.set(metric::REQUESTS, origin.requests as f64);
    let (completed, errors) = (stated.count(ImportedRun::COMPLETED), metrics.count(metric::ERRORS));
    let is_void =
        completed == 0 || (stated.get(metric::OUTPUT_TOKENS) == Some(0.0) && origin.plan().target.api.generates());
    let requests = counted(origin.requests, "request");
    if is_void {
        metrics = Metrics::default();
        [metric::REQUESTS, metric::ERRORS].iter().for_each(|key| metrics.set(*key, origin.requests as f64));
        metrics.set(metric::ERROR_RATE, 1.0);
    }
    let failed = format!("{} of {requests} failed, and latencies cover only the rest", grouped(errors));
    let warnings = [
        is_void.then(|| Warning::new(Code::NothingMeasured, format!("none of {requests} returned a token"))),
        (errors > 0 && !is_void).then(|| Warning::new(Code::Errors, failed)),
        few_samples(&metrics, completed),
    ];
    let (warnings, errors) = (warnings.into_iter().flatten().collect(), imported.errors.clone());
    Run { valid: !is_void, metrics, warnings, errors, ..Run::default() }
}

fn few_samples(metrics: &Metrics, completed: u64) -> Option<Warning> {
    let is_thin = |key: &&str| {
        key.parse()
            .is_ok_and(|it: LatencyMetric| it.latency != metric::Latency::Itl && completed < min_samples(it.stat))
    };
    let keys: Vec<_> = metrics.iter().map(|(key, _)| key).filter(is_thin).collect();
    let message = format!("the run had only {}, too few for some percentiles", counted(completed, "request"));
    (!keys.is_empty()).then(|| Warning::new(Code::FewSamples, message).about(keys))
}

fn unfinished(run: &Run) -> Option<Warning> {
    let count = run.metrics.count(metric::UNFINISHED);
    let cut = counted(count, "request");
    let message = format!("the end of the run cut off {cut}; latencies leave them out, so they are probably too low");
    (count > 0).then(|| Warning::new(Code::Partial, message))
}

fn summary_only(imported: &ImportedRun) -> Option<Warning> {
    let advice = match imported.origin.tool {
        BenchTool::Vllm => "--save-detailed adds them",
        BenchTool::Sglang => "--output-details adds them",
        BenchTool::Guidellm => "GuideLLM keeps them unless a sample size is set",
        BenchTool::Aiperf => "give its .jsonl file too",
        BenchTool::Tailmark => "export with --requests",
    };
    let failures = if imported.stated.get(metric::ERRORS).is_none() { " or how many failed" } else { "" };
    let message =
        format!("the file doesn't list its requests{failures}, so its metrics could not be checked; {advice}");
    let is_reported = imported.warnings.iter().any(|warning| warning.code == Code::SummaryOnly);
    (!imported.origin.has_records() && !is_reported).then(|| Warning::new(Code::SummaryOnly, message))
}

/// Names the metrics that came out otherwise than the file states them, and why.
fn stated_differs(imported: &ImportedRun, run: &Run) -> Option<Warning> {
    let gap = |(key, stated): (&str, f64)| {
        let own = run.metrics.get(key)?;
        let share = (own - stated).abs() / own.abs().max(stated.abs());
        let is_count = metric::meaning(key)?.unit == Unit::Count;
        (share > if is_count { 0.0 } else { AGREEMENT }).then(|| (share, key.to_string(), own, stated))
    };
    let mut gaps: Vec<_> = imported.stated.iter().filter(|_| imported.origin.has_records()).filter_map(gap).collect();
    gaps.sort_by(|a, b| b.0.total_cmp(&a.0));
    let shown = |(_, key, own, stated): &(f64, String, f64, f64)| {
        let short = |value: f64| if value.fract() == 0.0 { value } else { significant(value, 5) };
        format!("{key} {}, stated {}", short(*own), short(*stated))
    };
    let named: Vec<_> = gaps.iter().filter(|it| it.1 != metric::ERROR_RATE).take(MAX_NAMED).map(shown).collect();
    let more =
        if gaps.len() > named.len() { format!("; and {} more", gaps.len() - named.len()) } else { String::new() };
    let keys: Vec<_> = gaps.iter().map(|(_, key, ..)| key.clone()).collect();
    let (named, causes) = (named.join("; "), causes(imported, run, &keys));
    let message = format!("recomputed metrics differ from the stated ones ({named}{more}): {causes}");
    (!keys.is_empty()).then(|| Warning::new(Code::StatedDiffers, message).about(keys))
}

fn causes(imported: &ImportedRun, run: &Run, keys: &[String]) -> String {
    let count = |key| run.metrics.count(key);
    let successes = count(metric::REQUESTS).saturating_sub(count(metric::ERRORS) + count(metric::UNFINISHED));
    let empty = run.errors.iter().find(|error| error.kind == ErrorKind::Empty).map_or(0, |error| error.count);
    let empty = empty.min(imported.stated.count(ImportedRun::COMPLETED).saturating_sub(successes));
    let of_empty = format!(
        "{} that the file counts as completed returned no token, which counts as an error",
        counted(empty, "request")
    );
    let mut causes = Vec::from_iter((empty > 0).then_some(of_empty));
    let mut unexplained = if empty > 0 { Vec::new() } else { keys.to_vec() };
    let differences: Vec<_> =
        of_stated(&imported.origin).filter(|it| keys.iter().any(|key| it.concerns(key))).collect();
    unexplained.retain(|key| !differences.iter().any(|difference| difference.concerns(key)));
    causes.extend(in_words(imported.origin.tool, &differences));
    if !unexplained.is_empty() {
        let names = metric::listed(&unexplained);
        causes.push(format!("no known definition explains {names}, so the file may have been edited"));
    }
    causes.join("; ")
}
