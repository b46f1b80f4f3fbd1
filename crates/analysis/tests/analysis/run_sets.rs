//! Run sets made from a few numbers.

use tailmark_analysis::result::{Run, RunResult};
use tailmark_analysis::{RunEntry, RunSet};
use tailmark_core::{Engine, Environment, Plan, ServerInfo, Warning, WarningCode};

pub const P95: &str = "ttft_p95_ms";
/// The published shape: two runs near 0.70, and twelve near 0.835.
pub const TWO_MODES: [f64; 14] =
    [0.831, 0.828, 0.700, 0.842, 0.835, 0.833, 0.838, 0.836, 0.702, 0.830, 0.840, 0.834, 0.837, 0.835];

pub fn runs(columns: &[(&str, &[f64])]) -> Vec<Run> {
    let run = |index: usize| {
        let mut run = Run { valid: true, ..Run::default() };
        columns.iter().for_each(|(key, values)| run.metrics.set(*key, values[index]));
        run
    };
    (0..columns[0].1.len()).map(run).collect()
}

pub fn table(columns: &[(&str, &[f64])]) -> RunSet {
    let entry = |(row, run): (usize, Run)| RunEntry { run, start: format!("row {row}"), ..RunEntry::default() };
    RunSet {
        name: "side".into(),
        entries: runs(columns).into_iter().enumerate().map(entry).collect(),
        ..RunSet::default()
    }
}

pub fn p95(values: &[f64]) -> RunSet {
    table(&[(P95, values)])
}

/// A result of a server that recorded no start.
pub fn one_start(values: &[f64]) -> RunSet {
    RunSet::of("side", &result(Plan::default(), Engine::Vllm, &[], runs(&[(P95, values)])))
}

/// Five runs, with a CV of 0.8%.
pub fn around(mean: f64) -> [f64; 5] {
    [1.0, 0.99, 1.01, 0.995, 1.005].map(|factor| factor * mean)
}

/// A server start for each mean.
pub fn server_starts(means: &[f64]) -> RunSet {
    let start = |(start, mean): (usize, &f64)| {
        p95(&around(*mean)).entries.into_iter().map(move |entry| RunEntry { start: start.to_string(), ..entry })
    };
    RunSet { entries: means.iter().enumerate().flat_map(start).collect(), ..RunSet::default() }
}

pub fn result(plan: Plan, engine: Engine, settings: &[(&str, &str)], runs: Vec<Run>) -> RunResult {
    let settings = settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let environment =
        Environment { server: ServerInfo { engine, settings, ..ServerInfo::default() }, ..Environment::default() };
    RunResult { runs, ..RunResult::new(plan, 0, environment, Default::default()) }
}

pub fn warns(warnings: &[Warning], code: WarningCode) -> bool {
    warnings.iter().any(|warning| warning.code == code)
}
