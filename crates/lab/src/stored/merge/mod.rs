//! One result from the results of a plan's shards. Every figure is worked out anew from their records.

mod roll_call;

use std::path::{Path, PathBuf};

use tailmark_analysis::{RunContext, Tally, conclude};
use tailmark_record::store::{FileError, RecordLog, Store, read_measurement, read_records, read_samples, records_path};
use tailmark_record::text::{counted, printable};
use tailmark_record::{
    Extent, Measurement, Nanos, Part, Phase, Run, RunEnd, Skew, Spend, Stop, Warning, WarningCode, metric,
};

use super::sources::{entries, name_of};
use crate::watch::RECORDS_PER_WRITE;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    Set(String),
}

struct ShardFile {
    path: PathBuf,
    result: Measurement,
}

/// Each shard of one measurement, once, in their order.
pub struct ShardSet(Vec<ShardFile>);

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 200)
}

impl ShardFile {
    fn read(path: PathBuf) -> Result<Self, FileError> {
        read_measurement(&path).map(|result| Self { path, result })
    }

    fn is_shard(&self) -> bool {
        self.result.plan.shard.is_some()
    }

    /// Hands its records of run `index` to `tally` and `log`.
    fn pour(&self, index: usize, tally: &mut Tally, log: &mut RecordLog) -> Result<Part, FileError> {
        let (plan, run, path) = (&self.result.plan, &self.result.runs[index], records_path(&self.path, index));
        let (mut last_end, mut all, mut measured, mut stray, mut written) = (Nanos::ZERO, 0, 0, None, Ok(()));
        read_records(&path, |record| {
            (last_end, all) = (last_end.max(record.end), all + 1);
            measured += u64::from(record.phase == Phase::Measured);
            stray = stray.or((!plan.owns_request(record.id)).then_some(record.id));
            log.append(&record);
            if all % RECORDS_PER_WRITE == 0 && written.is_ok() {
                written = log.flush();
            }
            tally.add(record);
        })?;
        written?;
        let (expected, advice) = (run.metrics.count(metric::REQUESTS), "copy each shard's NAME.raw/ whole, beside it");
        let problem = match stray {
            Some(id) => format!("holds request {id}, which is not shard {}'s; {advice}", plan.shard_id()),
            None if measured != expected => {
                format!("holds {measured} measured requests, where its result has {expected}; {advice}")
            }
            None => {
                let window = run.window.filter(|_| matches!(plan.length, Extent::Time(_)));
                let end = RunEnd { window, stop: run.stopped, client: run.client, ..RunEnd::default() };
                return Ok(Part { end: Some(end), last_end });
            }
        };
        Err(FileError::new(&path, problem))
    }
}

impl ShardSet {
    /// Of a folder, it takes the shards and leaves other results alone.
    pub fn open(paths: &[PathBuf]) -> Result<Self, MergeError> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                let results = entries(path)?.into_iter().filter(|path| name_of(path).ends_with(".json"));
                files.extend(results.filter_map(|path| ShardFile::read(path).ok()).filter(ShardFile::is_shard));
                continue;
            }
            let file = Some(ShardFile::read(path.clone())?).filter(ShardFile::is_shard);
            files.push(file.ok_or_else(|| FileError::new(path, "is no shard; give the results of `run --shard`"))?);
        }
        roll_call::check(&files).map_err(MergeError::Set)?;
        files.sort_by_key(|file| file.result.plan.shard_id());
        Ok(Self(files))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|file| file.path.as_path())
    }

    /// The records go to `store`, and the result is for the caller to save.
    pub fn merge(&self, store: &Store) -> Result<Measurement, FileError> {
        let results = || self.0.iter().map(|file| &file.result);
        let mut merged = Measurement { runs: Vec::new(), warnings: Vec::new(), ..self.0[0].result.clone() };
        (merged.plan.shard, merged.environment.clock_check, merged.noise) = (None, None, None);
        merged.spent = results().map(|result| result.spent).fold(Spend::default(), Spend::plus);
        merged.stopped = results().filter_map(|result| result.stopped).min_by_key(|stop| stop.is_a_limit());
        for warning in results().flat_map(|result| &result.warnings) {
            if !merged.warnings.contains(warning) {
                merged.warnings.push(warning.clone());
            }
        }
        let checks: Vec<_> = results().map(|result| result.environment.clock_check.unwrap_or_default()).collect();
        let shortest = self.0.iter().min_by_key(|file| file.result.runs.len()).unwrap_or(&self.0[0]);
        for index in 0..shortest.result.runs.len() {
            let run = self.merge_run(&merged, index, Skew::of(&checks), store.begin_run(index)?)?;
            merged.runs.push(run);
        }
        if merged.runs.len() < merged.plan.repeat.get() as usize {
            merged.stopped = shortest.result.stopped.or(Some(Stop::Killed));
            merged.warnings.push(lacks_runs(shortest));
        }
        merged.partial = merged.stopped.is_some();
        conclude(&mut merged);
        Ok(merged)
    }

    fn merge_run(
        &self,
        merged: &Measurement,
        index: usize,
        skew: Option<Skew>,
        mut log: RecordLog,
    ) -> Result<Run, FileError> {
        let template_tokens = merged.environment.template_tokens;
        let mut tally = Tally::new(RunContext { plan: &merged.plan, template_tokens, extra: &[] });
        let parts = self.0.iter().map(|file| file.pour(index, &mut tally, &mut log)).collect::<Result<Vec<_>, _>>()?;
        let first = &self.0[0];
        read_samples(&records_path(&first.path, index), |sample| {
            log.append_sample(&sample);
            tally.add_sample(sample);
        });
        log.finish()?;
        let Run { tag, salt, .. } = &first.result.runs[index];
        Ok(Run { tag: tag.clone(), ..tally.finish(&RunEnd::of_shards(&parts, skew), *salt) })
    }
}

fn lacks_runs(ShardFile { path, result }: &ShardFile) -> Warning {
    let why = match result.stopped {
        Some(stop) => format!("because {stop}"),
        None => "and is still running or was killed; after a kill, `tailmark recover` rebuilds one more".into(),
    };
    let message = format!(
        "only the runs that every shard has are merged: {} has {} of {}, {why}",
        shown(path),
        result.runs.len(),
        counted(result.plan.repeat.get().into(), "run")
    );
    Warning::new(WarningCode::RunsLeftOut, message)
}
