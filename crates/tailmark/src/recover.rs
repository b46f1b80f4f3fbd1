//! Rebuilds the runs that a killed process left only in its records.

use std::path::{Path, PathBuf};

use tailmark_analysis::result::{Noise, ResultKind, Run, RunResult};
use tailmark_analysis::{Outcome, Reason, RunAccumulator, RunContext, RunSet, conclude, noise};
use tailmark_core::{RunEnd, StopReason};
use tailmark_store::files::{
    Lock, kind_of, partial_results, raw_folder, read_measurement, read_records, read_samples, records_path,
};
use tailmark_util::file::{FileError, shown, write_json};

use crate::driver::{add_logged_runs, remove_run_log, run_tag, salt_of_run};

/// What [`recover`] made of a stored result.
#[derive(Debug)]
pub struct Recovered {
    /// With the runs that were rebuilt.
    pub result: RunResult,
    /// Of its runs.
    pub noise: Noise,
    /// How many were rebuilt from their records.
    pub rebuilt_runs: usize,
    /// Why it could not be written back.
    pub unsaved: Option<FileError>,
    /// What later measurements under the same name left, each of which may need recovering too.
    pub later_results: Vec<PathBuf>,
}

impl Recovered {
    /// Whether its runs are of any use. That it was cut short is known, and is no fault here.
    pub fn outcome(&self) -> Outcome {
        let is_empty = self.result.counted_runs().is_empty();
        let too_many_errors = self.result.too_many_errors().map(Reason::TooManyErrors);
        Outcome::new(is_empty.then_some(Reason::NoValidRun).or(too_many_errors))
    }
}

/// Completes the result at `path` from its records, if a kill had left it open, and writes it back.
pub fn recover(path: &Path) -> Result<Recovered, FileError> {
    // A run that is still going looks like one that was killed.
    let _lock = Lock::take(path)?;
    if let Some(problem) = why_not(path) {
        return Err(FileError::new(path, problem));
    }
    let mut result = read_measurement(path)?;
    let (mut rebuilt_runs, mut unsaved) = (0, None);
    if result.is_unfinished() {
        add_logged_runs(path, &mut result);
        while let Some(run) = rebuild_next_run(&mut result, path)? {
            result.runs.push(run);
            rebuilt_runs += 1;
        }
        result.stopped = Some(StopReason::Killed);
        conclude(&mut result);
        unsaved = write_json(path, &result).map(|()| remove_run_log(path)).err();
    }
    let noise = noise(&RunSet::of("", &result));
    Ok(Recovered { result, noise, rebuilt_runs, unsaved, later_results: partial_results(path).collect() })
}

/// Adds what the run spent to `result`. `None` where no request of it had ended.
fn rebuild_next_run(result: &mut RunResult, path: &Path) -> Result<Option<Run>, FileError> {
    let (index, records) = (result.runs.len() as u32, records_path(path, result.runs.len()));
    if !records.exists() {
        return Ok(None);
    }
    let mut accumulator = RunAccumulator::new(RunContext::new(&result.plan, &result.environment, &[]));
    let mut has_records = false;
    read_records(&records, |record| {
        (result.spent, has_records) = (result.spent.plus(record.used()), true);
        accumulator.add(record);
    })?;
    read_samples(&records, |sample| accumulator.add_sample(sample));
    let end = RunEnd { stop: Some(StopReason::Killed), ..RunEnd::default() };
    let tag = run_tag(result.started_at, index + 1);
    Ok(has_records.then(|| Run { tag, ..accumulator.finish(&end, salt_of_run(result, index)) }))
}

/// For what is no measurement that could be completed here.
fn why_not(path: &Path) -> Option<String> {
    if !path.exists() {
        let too_soon = "does not exist: its process ended before the first run, so there is nothing to recover";
        return match partial_results(path).last() {
            Some(left) => {
                Some(format!("does not exist, but a measurement left {}; recover that instead", shown(&left)))
            }
            None => raw_folder(path).read_dir().ok()?.next().is_none().then(|| too_soon.into()),
        };
    }
    let kind = kind_of(path)?;
    let way = match kind {
        ResultKind::Sweep => "which already holds every run that ended; `tailmark show` prints them",
        ResultKind::Capacity | ResultKind::Experiment | ResultKind::Eval | ResultKind::Tune => {
            "which its own command continues with --resume"
        }
        ResultKind::Drift | ResultKind::SimSweep => return None,
    };
    Some(format!("is {}, {way}", kind.noun()))
}
