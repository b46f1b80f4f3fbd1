//! The analyses and the charts' data that need a stored result's raw records.

use std::borrow::Cow;
use std::path::Path;

use rayon::prelude::*;
use tailmark_analysis::plot_data::{PlotData, PlotDataBuilder, RunTimelineBuilder};
use tailmark_analysis::result::{Comparison, Noise, Run};
use tailmark_analysis::{
    CompareOptions, RequestSummary, RunAccumulator, RunContext, RunEntry, RunRows, RunSet, explain_modes,
    pairs_requests, request_kinds, shares_trace,
};
use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{
    Digest, ImportDetail, Phase, Plan, RequestRecord, RunEnd, Slo, SloLimit, Warning, WarningCode, metric,
};
use tailmark_util::{FileError, ParseError, ensure};

use crate::files::{read_records, read_samples};

/// Each has batches of its own in memory, and parses on all cores anyway.
const MAX_READERS: usize = 4;

/// Hands over each record of the set's run `number` (from 1), from its file or from the import that holds them.
pub fn read_run_records(set: &RunSet, number: usize, each: impl FnMut(RequestRecord)) -> Result<(), FileError> {
    let entry = &set.entries[number - 1];
    if let Some(origin) = entry.run.origin.as_ref().filter(|origin| !origin.has_records()) {
        return Err(FileError::new(Path::new(&origin.name()), "has only a summary, and no records of single requests"));
    }
    if let Some(held) = set.held_records.get(&number) {
        held.iter().cloned().for_each(each);
        return Ok(());
    }
    let no_file = || FileError::new(Path::new(&set.name), "is a table, which has no records of single requests");
    read_own_records(&entry.run, entry.records.as_ref().ok_or_else(no_file)?, each)
}

/// Fails, at the end, if the records at `path` are not those that `run` was made from.
pub(crate) fn read_own_records(run: &Run, path: &Path, mut each: impl FnMut(RequestRecord)) -> Result<(), FileError> {
    let (mut digest, mut requests, expected) = (Digest::default(), 0, run.metrics.count(metric::REQUESTS));
    read_records(path, |record| {
        digest.add(&record);
        requests += u64::from(record.phase == Phase::Measured);
        each(record);
    })?;
    let check = || {
        ensure!(requests == expected, "holds {requests} measured requests, where its result has {expected}");
        ensure!(run.digest.is_none_or(|own| own == digest), "holds the records of another run");
        Ok(())
    };
    check().map_err(FileError::of(path))
}

/// `work` on the number of each counted run, several at once.
fn for_each_run<T: Send>(
    set: &RunSet,
    work: impl Fn(usize) -> Result<T, FileError> + Sync,
) -> Result<Vec<(usize, T)>, FileError> {
    let numbers: Vec<_> = set.counted().map(|(number, _)| number).collect();
    let shares = numbers.par_chunks(numbers.len().div_ceil(MAX_READERS).max(1));
    let outcomes: Vec<_> = shares.flat_map_iter(|share| share.iter().map(|at| Ok((*at, work(*at)?)))).collect();
    outcomes.into_iter().collect()
}

fn load_rows(set: &RunSet) -> Result<Cow<'_, RunRows>, FileError> {
    if !set.rows.is_empty() {
        return Ok(Cow::Borrowed(&set.rows));
    }
    let rows = for_each_run(set, |number| {
        let mut rows = Vec::new();
        read_run_records(set, number, |record| {
            rows.extend((record.phase == Phase::Measured).then(|| RequestSummary::of(&record)))
        })?;
        rows.sort_unstable_by_key(|row| row.id);
        rows.shrink_to_fit();
        Ok(rows)
    });
    Ok(Cow::Owned(rows?.into_iter().collect()))
}

/// With the requests that explain each mode, where there are modes and the records to explain them.
pub fn noise_with_records(set: &RunSet) -> Noise {
    let mut noise = tailmark_analysis::noise(set);
    if noise.metrics.values().all(|metric| metric.modes.len() == 1) || set.setups.is_empty() {
        return noise;
    }
    let rows = match shares_trace(set, set, false) {
        true => load_rows(set).map_err(ParseError::new),
        false => Err("each run had different traffic, which may be the cause; measure with --same-trace".into()),
    };
    let untraced = |why| Warning::new(WarningCode::NoRecords, format!("the modes can't be traced to requests: {why}"));
    match rows {
        Ok(rows) => explain_modes(&mut noise, &rows),
        Err(why) => noise.warnings.push(untraced(why)),
    }
    noise
}

/// With the kinds of request that moved, where both sets were sent the same traffic and kept their records.
pub fn compare_with_records(baseline: &RunSet, current: &RunSet, rules: &CompareOptions) -> Comparison {
    let mut comparison = tailmark_analysis::compare(baseline, current, rules);
    // A committed baseline seldom has its records beside it, which is no fault.
    if pairs_requests(baseline, current)
        && let Ok((before, after)) = load_rows(baseline).and_then(|before| Ok((before, load_rows(current)?)))
    {
        comparison.request_kinds = request_kinds((baseline, &before), (current, &after), rules);
    }
    comparison
}

/// Works out from the records what the results lack: goodput under another `slo`, and `percentiles`.
pub fn reanalyse(set: &mut RunSet, slo: Option<&Slo>, percentiles: &[LatencyMetric]) -> Result<(), FileError> {
    let slo = slo.filter(|slo| set.setups.iter().any(|setup| setup.plan.slo != **slo));
    let is_missing =
        |metric: &LatencyMetric| !Stat::DEFAULT.contains(&metric.stat) && set.resolve(&metric.key()).is_none();
    let extra: Vec<_> = percentiles.iter().copied().filter(is_missing).collect();
    if set.setups.is_empty() || (slo.is_none() && extra.is_empty()) {
        return Ok(());
    }
    let limits_gaps = |limit: &SloLimit| matches!(limit.metric.latency, Latency::Itl | Latency::WorstGap);
    let without_gaps =
        set.entries.iter().flat_map(|entry| &entry.run.origin).find(|it| it.detail == ImportDetail::Ends);
    if let Some(origin) = without_gaps.filter(|_| slo.is_some_and(|slo| slo.0.iter().any(limits_gaps))) {
        return Err(FileError::new(Path::new(&origin.name()), "has no gaps between chunks for the SLO to judge"));
    }
    let runs = for_each_run(set, |number| {
        let entry = &set.entries[number - 1];
        let setup = &set.setups[entry.setup.unwrap_or(0)];
        let plan = Plan { slo: slo.unwrap_or(&setup.plan.slo).clone(), ..setup.plan.clone() };
        let mut totals = RunAccumulator::new(RunContext::new(&plan, &setup.environment, &extra));
        read_run_records(set, number, |record| totals.add(record))?;
        entry.records.iter().for_each(|path| read_samples(path, |sample| totals.add_sample(sample)));
        let Run { window, stopped: stop, load_stopped, client, shards, salt, .. } = entry.run;
        Ok(totals.finish_with_rows(&RunEnd { window, stop, load_stopped, client, shards, ..RunEnd::default() }, salt))
    })?;
    for (number, (mut run, rows)) in runs {
        set.rows.insert(number, rows);
        let stored = &mut set.entries[number - 1].run;
        // Where the samples have been lost, the metrics that came from them still stand.
        for (key, value) in stored.metrics.iter().filter(|(key, _)| !metric::is_of_slo(key)) {
            run.metrics.set(key, value);
        }
        let Run { diagnosis, origin, stated, warnings, .. } = std::mem::take(stored);
        // An import's warnings rest on its file, which the records don't hold.
        let warnings = if origin.is_some() { warnings } else { std::mem::take(&mut run.warnings) };
        *stored = Run { valid: true, diagnosis, origin, stated, warnings, ..run };
    }
    set.setups.iter_mut().for_each(|setup| setup.plan.slo = slo.unwrap_or(&setup.plan.slo).clone());
    Ok(())
}

fn tail(entry: &RunEntry) -> f64 {
    let p99 = |latency: Latency| entry.run.metrics.get(&latency.at(Stat::P99).key());
    p99(Latency::Ttft).or(p99(Latency::E2e)).unwrap_or(0.0)
}

/// The timeline is that of `timeline_run`, or else of the run with the slowest tail.
pub fn plot_data(set: &RunSet, timeline_run: Option<usize>) -> Result<PlotData, FileError> {
    let slowest = set.counted().max_by(|(_, a), (_, b)| tail(a).total_cmp(&tail(b)));
    let chosen = timeline_run.or(slowest.map(|(number, _)| number)).unwrap_or(1);
    let read = |number: usize| {
        let (entry, mut builder) = (&set.entries[number - 1], PlotDataBuilder::default());
        let mut timeline = (number == chosen).then(RunTimelineBuilder::default);
        read_run_records(set, number, |record| {
            builder.add(&record);
            timeline.iter_mut().for_each(|it| it.add(&record));
        })?;
        if let Some((timeline, path)) = timeline.as_mut().zip(entry.records.as_ref()) {
            read_samples(path, |sample| timeline.add_sample(sample));
        }
        Ok((builder, timeline.and_then(|timeline| timeline.finish(number, entry.run.window))))
    };
    let (mut builders, mut timeline) = (Vec::new(), None);
    for (number, (builder, own_timeline)) in for_each_run(set, read)? {
        builders.push((number, builder));
        timeline = timeline.or(own_timeline);
    }
    // A run that does not count still shows what went wrong in it.
    if (1..=set.entries.len()).contains(&chosen) && set.counted().all(|(number, _)| number != chosen) {
        timeline = read(chosen)?.1;
    }
    Ok(PlotData::of(builders, timeline))
}
