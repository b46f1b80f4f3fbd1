//! Which kinds of request moved, where both run sets were sent the same traffic.

use std::collections::BTreeMap;

use tailmark_core::metric::{self, Latency};
use tailmark_util::text::grouped;

use super::compared_sets::ComparedSets;
use super::options::CompareOptions;
use super::shares_trace;
use crate::result::RequestClassChange;
use crate::{RequestSummary, RunRows, RunSet};

const MIN: usize = 5;

/// A baseline's request that succeeded in every run of its trace, with that trace's place.
type Paired<'a> = (usize, &'a RequestSummary);

/// Whether both run sets have runs that gave each id the same request.
pub fn pairs_requests(baseline: &RunSet, current: &RunSet) -> bool {
    let after = current.traces();
    shares_trace(baseline, current, false) || baseline.traces().keys().any(|seed| after.contains_key(seed))
}

/// Requests are paired by id. Each run gives one value for a kind, so the interval is still one over runs.
pub fn request_kinds(
    baseline: (&RunSet, &RunRows),
    current: (&RunSet, &RunRows),
    options: &CompareOptions,
) -> Vec<RequestClassChange> {
    let (compared, rows) = (ComparedSets::new(baseline.0, current.0, options), [baseline.1, current.1]);
    let traces = match shares_trace(baseline.0, current.0, false) {
        true => vec![rows.map(|runs| runs.keys().copied().collect())],
        false => compared.traces.clone(),
    };
    let mut paired = Vec::new();
    for (trace, pair) in traces.iter().enumerate() {
        let runs: Vec<_> = (0..2).flat_map(|at| pair[at].iter().filter_map(move |run| rows[at].get(run))).collect();
        let is_in_all = |row: &&RequestSummary| {
            runs.iter().all(|run| RequestSummary::find(run, row.id).is_some_and(|row| row.succeeded))
        };
        paired.extend(runs.iter().copied().take(1).flatten().filter(is_in_all).map(|row| (trace, row)));
    }
    let trace_of = [0, 1].map(|at| {
        let runs = traces.iter().enumerate().flat_map(|(trace, pair)| pair[at].iter().map(move |run| (*run, trace)));
        runs.collect::<BTreeMap<_, _>>()
    });
    let change = |(kind, members): &(String, Vec<Paired>), latency: Latency| {
        let geometric_mean = |at: usize, number: usize| {
            let (run, trace) = (rows[at].get(&number)?, *trace_of[at].get(&number)?);
            let own = &members[members.partition_point(|it| it.0 < trace)..members.partition_point(|it| it.0 <= trace)];
            let logs =
                own.iter().map(|(_, it)| RequestSummary::find(run, it.id)?.latency(latency).filter(|it| *it > 0.0));
            let sum = logs.map(|value| value.map(f64::ln)).sum::<Option<f64>>().filter(|_| !own.is_empty())?;
            Some((sum / own.len() as f64).exp())
        };
        let column =
            |at: usize| Some(compared.columns[at].get(metric::REQUESTS)?.with_values(|run| geometric_mean(at, run)));
        let evidence = compared.completed(compared.measured([&column(0)?, &column(1)?])?);
        let (low, high) = evidence.bounds().map(|it| (it.low, it.high)).unzip();
        let (kind, latency, delta) = (kind.clone(), latency.name().into(), evidence.delta());
        Some(RequestClassChange { kind, latency, requests: members.len(), delta, low, high })
    };
    let kinds = if compared.unwanted_work().is_some() { Vec::new() } else { kinds(&paired) };
    let latencies = [Latency::Ttft, Latency::Tpot, Latency::E2e];
    kinds.iter().flat_map(|kind| latencies.map(|latency| change(kind, latency))).flatten().collect()
}

fn kinds<'a>(paired: &[Paired<'a>]) -> Vec<(String, Vec<Paired<'a>>)> {
    let mut kinds = Vec::new();
    let mut split = |names: [String; 2], tests: [&dyn Fn(&RequestSummary) -> bool; 2]| {
        let parts = tests.map(|is_in| paired.iter().copied().filter(|(_, row)| is_in(row)).collect::<Vec<_>>());
        if parts.iter().all(|part| part.len() >= MIN) {
            kinds.extend(names.into_iter().zip(parts));
        }
    };
    let thirds = |of: &dyn Fn(&RequestSummary) -> u64| {
        let mut values: Vec<_> = paired.iter().map(|(_, row)| of(row)).collect();
        values.sort_unstable();
        Some((*values.get(values.len() / 3)?, values[values.len() - 1 - values.len() / 3]))
            .filter(|(low, high)| low < high)
    };
    type Length = fn(&RequestSummary) -> u64;
    let lengths: [(&str, Length); 2] =
        [("prompts", |row| row.prompt_tokens.into()), ("replies", |row| row.output_tokens.into())];
    for (name, length) in lengths {
        if let Some((low, high)) = thirds(&length) {
            let (to, from) = (grouped(low), grouped(high));
            let names = [format!("short {name} (to {to} tokens)"), format!("long {name} (from {from} tokens)")];
            split(names, [&|row| length(row) <= low, &|row| length(row) >= high]);
        }
    }
    let is_cached = |row: &RequestSummary| row.cached_tokens.is_some_and(|cached| cached >= row.prompt_tokens / 2);
    split(["cached in the baseline".into(), "not cached".into()], [&is_cached, &|row| !is_cached(row)]);
    if let Some((low, high)) = thirds(&|row| row.id) {
        split(["early in the run".into(), "late in the run".into()], [&|row| row.id <= low, &|row| row.id >= high]);
    }
    kinds
}
