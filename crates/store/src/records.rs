//! Raw records, brought to the analysis of stored results.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use tailmark_analysis::result::{Comparison, Noise, Run};
use tailmark_analysis::{
    CompareOptions, RequestSummary, RunAccumulator, RunContext, RunRows, RunSet, explain_modes, pairs_requests,
    request_kinds, shares_trace,
};
use tailmark_core::metric::{self, Latency, LatencyMetric};
use tailmark_core::{Digest, ImportDetail, Phase, Plan, RequestRecord, RunEnd, Slo, SloLimit, Warning, WarningCode};
use tailmark_util::file::FileError;

use crate::files::{read_records_on, read_samples};

/// Each has parsers of its own, so more would only add memory.
const MAX_READERS: usize = 4;

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub(crate) fn cores_for_each(side: &RunSet) -> usize {
    cores() / side.counted().take(MAX_READERS).count().max(1)
}

/// Hands over each record of the side's run `number` (from 1), from its file or from the import that holds them.
pub fn read_run_records(side: &RunSet, number: usize, each: impl FnMut(RequestRecord)) -> Result<(), FileError> {
    read_run_records_on(cores(), side, number, each)
}

pub(crate) fn read_run_records_on(
    cores: usize,
    side: &RunSet,
    number: usize,
    mut each: impl FnMut(RequestRecord),
) -> Result<(), FileError> {
    let trial = &side.trials[number - 1];
    if let Some(origin) = trial.run.origin.as_ref().filter(|origin| !origin.has_records()) {
        return Err(FileError::new(Path::new(&origin.name()), "has only a summary, and no records of single requests"));
    }
    if let Some(held) = side.held_records.get(&number) {
        held.iter().cloned().for_each(each);
        return Ok(());
    }
    let no_file = || FileError::new(Path::new(&side.name), "is a table, which has no records of single requests");
    let (path, mut requests) = (trial.records.as_ref().ok_or_else(no_file)?, 0);
    let mut digest = Digest::default();
    read_records_on(cores, path, |record| {
        digest.add(&record);
        requests += u64::from(record.phase == Phase::Measured);
        each(record);
    })?;
    require_own_records(&trial.run, requests, digest).map_err(|problem| FileError::new(path, problem))
}

/// Records that are not this run's would explain another run.
pub(super) fn require_own_records(run: &Run, requests: u64, digest: Digest) -> Result<(), String> {
    match run.metrics.count(metric::REQUESTS) {
        expected if requests != expected => {
            Err(format!("holds {requests} measured requests, where its result has {expected}"))
        }
        _ if run.digest.is_some_and(|own| own != digest) => {
            Err("holds other records than its result was made from".into())
        }
        _ => Ok(()),
    }
}

/// `work` on the number of each counted run, several at once.
pub(crate) fn for_each_run<T: Send>(
    side: &RunSet,
    work: impl Fn(usize) -> Result<T, FileError> + Sync,
) -> Result<Vec<(usize, T)>, FileError> {
    let queue = Mutex::new(side.counted().map(|(number, _)| number).collect::<Vec<_>>());
    let serve = || {
        let next = || queue.lock().ok()?.pop();
        std::iter::from_fn(next).map(|number| Ok((number, work(number)?))).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let count = cores().min(MAX_READERS);
        let readers: Vec<_> = (0..count).map(|_| scope.spawn(serve)).collect();
        readers
            .into_iter()
            .flat_map(|reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

fn load_rows(side: &RunSet) -> Result<Cow<'_, RunRows>, FileError> {
    if !side.rows.is_empty() {
        return Ok(Cow::Borrowed(&side.rows));
    }
    let rows = for_each_run(side, |number| {
        let mut rows = Vec::new();
        read_run_records_on(cores_for_each(side), side, number, |record| {
            rows.extend((record.phase == Phase::Measured).then(|| RequestSummary::of(&record)))
        })?;
        rows.sort_unstable_by_key(|row| row.id);
        rows.shrink_to_fit();
        Ok(rows)
    });
    Ok(Cow::Owned(rows?.into_iter().collect()))
}

/// With forensics, where there are modes and the records to explain them.
pub fn noise_with_records(side: &RunSet) -> Noise {
    let mut noise = tailmark_analysis::noise(side);
    if noise.metrics.values().all(|metric| metric.modes.len() == 1) || side.setups.is_empty() {
        return noise;
    }
    let rows = match shares_trace(side, side, false) {
        true => load_rows(side).map_err(|error| error.to_string()),
        false => Err("each run had its own traffic, which may be their cause; measure with --same-trace".into()),
    };
    match rows {
        Ok(rows) => explain_modes(&mut noise, &rows),
        Err(why) => noise
            .warnings
            .push(Warning::new(WarningCode::NoRecords, format!("the modes can't be traced to requests: {why}"))),
    }
    noise
}

/// With the kinds of request that moved, where both sides were sent the same traffic and kept their records.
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
pub fn reanalyse(side: &mut RunSet, slo: Option<&Slo>, percentiles: &[LatencyMetric]) -> Result<(), FileError> {
    let slo = slo.filter(|slo| side.setups.iter().any(|setup| setup.plan.slo != **slo));
    let is_missing =
        |metric: &LatencyMetric| !metric::Stat::DEFAULT.contains(&metric.stat) && side.resolve(&metric.key()).is_none();
    let extra: Vec<_> = percentiles.iter().copied().filter(is_missing).collect();
    if side.setups.is_empty() || (slo.is_none() && extra.is_empty()) {
        return Ok(());
    }
    let limits_gaps = |limit: &SloLimit| matches!(limit.metric.latency, Latency::Itl | Latency::WorstGap);
    let without_gaps =
        side.trials.iter().flat_map(|trial| &trial.run.origin).find(|it| it.detail == ImportDetail::Ends);
    if let Some(origin) = without_gaps.filter(|_| slo.is_some_and(|slo| slo.0.iter().any(limits_gaps))) {
        return Err(FileError::new(Path::new(&origin.name()), "has no gaps between chunks for the SLO to judge"));
    }
    let runs = for_each_run(side, |number| {
        let trial = &side.trials[number - 1];
        let setup = &side.setups[trial.setup.unwrap_or(0)];
        let plan = Plan { slo: slo.unwrap_or(&setup.plan.slo).clone(), ..setup.plan.clone() };
        let mut tally = RunAccumulator::new(RunContext {
            plan: &plan,
            template_tokens: setup.environment.template_tokens,
            extra: &extra,
        });
        read_run_records_on(cores_for_each(side), side, number, |record| tally.add(record))?;
        trial.records.iter().for_each(|path| read_samples(path, |sample| tally.add_sample(sample)));
        let Run { window, stopped: stop, load_stopped, client, shards, salt, .. } = trial.run;
        Ok(tally.finish_with_rows(&RunEnd { window, stop, load_stopped, client, shards, ..RunEnd::default() }, salt))
    })?;
    for (number, (mut run, rows)) in runs {
        side.rows.insert(number, rows);
        let stored = &mut side.trials[number - 1].run;
        // Where the samples have been lost, the figures that came from them still stand.
        for (key, value) in stored.metrics.iter().filter(|(key, _)| !metric::is_of_slo(key)) {
            run.metrics.set(key, value);
        }
        let Run { diagnosis, origin, stated, warnings, .. } = std::mem::take(stored);
        // An import's warnings rest on its file, which the records don't hold.
        let warnings = if origin.is_some() { warnings } else { std::mem::take(&mut run.warnings) };
        *stored = Run { valid: true, diagnosis, origin, stated, warnings, ..run };
    }
    side.setups.iter_mut().for_each(|setup| setup.plan.slo = slo.unwrap_or(&setup.plan.slo).clone());
    Ok(())
}
