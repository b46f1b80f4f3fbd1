//! One result from the results of a plan's shards. Every metric is worked out anew from their records.

mod validate_shards;

use std::path::{Path, PathBuf};

use tailmark_analysis::result::{Run, RunResult};
use tailmark_analysis::{RunAccumulator, RunContext, conclude};
use tailmark_core::{
    Nanos, Phase, Plan, RunEnd, RunLength, ShardRun, Skew, StopReason, TelemetrySample, TokenUsage, Warning,
    WarningCode,
};
use tailmark_util::file::shown;
use tailmark_util::text::counted;
use tailmark_util::{FileError, ParseError};

use crate::files::folder::{ends_in, entries};
use crate::files::{
    RECORDS_PER_WRITE, RecordLog, Store, kind_of, raw_folder, read_measurement, read_samples, records_path,
};
use crate::load::records::read_own_records;

const MIN_SAMPLED_SHARE: f64 = 0.95;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Set(#[from] ParseError),
}

struct ShardFile {
    path: PathBuf,
    result: RunResult,
}

/// Each shard of one measurement, once, in their order.
pub struct ShardSet(Vec<ShardFile>);

impl ShardFile {
    fn read(path: PathBuf) -> Result<Self, FileError> {
        read_measurement(&path).map(|result| Self { path, result })
    }

    fn is_shard(&self) -> bool {
        self.result.plan.shard.is_some()
    }

    /// Hands its records of run `index` to `totals` and `log`. Also gives when its last measured request ended.
    fn copy_records(
        &self,
        index: usize,
        totals: &mut RunAccumulator,
        log: &mut RecordLog,
    ) -> Result<(ShardRun, Nanos), FileError> {
        let (plan, run, path) = (&self.result.plan, &self.result.runs[index], records_path(&self.path, index));
        let (mut part, mut stray, mut written) = (ShardRun::default(), None, Ok(()));
        let (mut all, mut measured_until) = (0, Nanos::ZERO);
        let read = read_own_records(run, &path, |record| {
            part.add(&record);
            all += 1;
            if record.phase == Phase::Measured {
                measured_until = measured_until.max(record.end);
            }
            stray = stray.or((!plan.owns_request(record.id)).then_some(record.id));
            log.append(&record);
            if all % RECORDS_PER_WRITE == 0 && written.is_ok() {
                written = log.flush();
            }
            totals.add(record);
        });
        written?;
        let stray = stray.map(|id| format!("holds request {id}, which is not shard {}'s", plan.shard_id()));
        if let Some(problem) = stray.or(read.err().map(|error| error.problem)) {
            return Err(FileError::new(
                &path,
                format!("{problem}; copy each shard's whole NAME.raw/ next to its result"),
            ));
        }
        let window = run.window.filter(|_| matches!(plan.length, RunLength::Time(_)));
        let Run { stopped: stop, load_stopped, client, .. } = *run;
        part.end = Some(RunEnd { window, stop, load_stopped, client, ..RunEnd::default() });
        Ok((part, measured_until))
    }
}

impl ShardSet {
    /// Of a folder, it takes the shards and leaves other results alone.
    pub fn open(paths: &[PathBuf]) -> Result<Self, MergeError> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                for path in entries(path)?.into_iter().filter(|path| ends_in(path, &[".json"])) {
                    let has_records = || raw_folder(&path).is_dir() && kind_of(&path).is_none();
                    match ShardFile::read(path.clone()) {
                        Err(damage) if has_records() => return Err(damage.into()),
                        read => files.extend(read.ok().filter(ShardFile::is_shard)),
                    }
                }
                continue;
            }
            let file = Some(ShardFile::read(path.clone())?).filter(ShardFile::is_shard);
            files.push(file.ok_or_else(|| FileError::new(path, "is not a shard; give the results of `run --shard`"))?);
        }
        validate_shards::check(&files)?;
        files.sort_by_key(|file| file.result.plan.shard_id());
        Ok(Self(files))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|file| file.path.as_path())
    }

    /// The records go to `store`, and the result is for the caller to save.
    pub fn merge(&self, store: &Store) -> Result<RunResult, FileError> {
        let results = || self.0.iter().map(|file| &file.result);
        let mut merged = RunResult { runs: Vec::new(), ..self.0[0].result.clone() };
        merged.warnings.clear();
        (merged.plan.shard, merged.environment.clock_check, merged.noise) = (None, None, None);
        merged.environment.shards = Some(self.0.len() as u32);
        merged.spent = results().map(|result| result.spent).fold(TokenUsage::default(), TokenUsage::plus);
        merged.stopped = results().filter_map(|result| result.stopped).min_by_key(|stop| stop.is_a_limit());
        for warning in results().flat_map(|result| &result.warnings) {
            if !merged.warnings.contains(warning) {
                merged.warnings.push(warning.clone());
            }
        }
        let checks: Vec<_> = results().map(|result| result.environment.clock_check.unwrap_or_default()).collect();
        let shortest = self.0.iter().min_by_key(|file| file.result.runs.len()).unwrap_or(&self.0[0]);
        for index in 0..shortest.result.runs.len() {
            merged.runs.push(self.merge_run(&merged, index, Skew::of(&checks), store)?);
        }
        if merged.runs.len() < merged.plan.repeat.get() as usize {
            merged.stopped = shortest.result.stopped.or(Some(StopReason::Killed));
            merged.warnings.push(lacks_runs(shortest));
        }
        merged.finish();
        conclude(&mut merged);
        Ok(merged)
    }

    fn merge_run(&self, merged: &RunResult, index: usize, skew: Option<Skew>, store: &Store) -> Result<Run, FileError> {
        let mut log = store.begin_run(index)?;
        let mut totals = RunAccumulator::new(RunContext::new(&merged.plan, &merged.environment, &[]));
        let copied = self.0.iter().map(|file| file.copy_records(index, &mut totals, &mut log));
        let (parts, ends): (Vec<_>, Vec<_>) = copied.collect::<Result<_, _>>()?;
        let (first, measured_until) = (&self.0[0], ends.into_iter().max().unwrap_or_default());
        let mut samples = Vec::new();
        read_samples(&records_path(&first.path, index), |sample| samples.push(sample));
        let unsampled = drop_if_partial(&mut samples, &merged.plan, parts[0].last_end, measured_until);
        for sample in samples {
            log.append_sample(&sample);
            totals.add_sample(sample);
        }
        log.finish()?;
        let Run { tag, salt, .. } = &first.result.runs[index];
        let mut run = totals.finish(&RunEnd::of_shards(&merged.plan, &parts, skew), *salt);
        run.warnings.extend(unsampled.into_iter().chain(overrun(&first.result.plan, index, measured_until)));
        if let Some(change) = first.result.runs[index].warning(WarningCode::ServerChanged) {
            run.invalidate(change.clone());
        }
        Ok(Run { tag: tag.clone(), ..run })
    }
}

/// With a set number of requests, shard 0 and its sampling may end well before the others.
fn drop_if_partial(samples: &mut Vec<TelemetrySample>, plan: &Plan, until: Nanos, run_ends: Nanos) -> Option<Warning> {
    let is_short = matches!(plan.length, RunLength::Requests(_)) && until.secs() < MIN_SAMPLED_SHARE * run_ends.secs();
    let message = format!(
        "shard 0 samples the telemetry, and ended {} before the others, so those metrics are left out; give --duration, \
         or use --launcher",
        run_ends - until
    );
    (is_short && !std::mem::take(samples).is_empty()).then(|| Warning::new(WarningCode::NoTelemetry, message))
}

fn overrun(plan: &Plan, index: usize, measured_until: Nanos) -> Option<Warning> {
    let run_every = plan.timetable().filter(|_| index + 1 < plan.repeat.get() as usize)?.run_every;
    let message = format!(
        "its last requests ended {} after the next run was due, and may have overlapped it; give a longer \
         --run-every",
        measured_until - run_every
    );
    (measured_until > run_every).then(|| Warning::new(WarningCode::ShardsAskew, message))
}

fn lacks_runs(ShardFile { path, result }: &ShardFile) -> Warning {
    let why = match result.stopped {
        Some(stop) => format!("because {stop}"),
        None => "and is still running or was killed; after a kill, `tailmark recover` rebuilds one more".into(),
    };
    let (name, done, planned) = (shown(path), result.runs.len(), counted(result.plan.repeat.get().into(), "run"));
    let message = format!("only the runs that every shard has are merged: {name} has {done} of {planned}, {why}");
    Warning::new(WarningCode::RunsLeftOut, message)
}
