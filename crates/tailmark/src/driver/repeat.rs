//! The plainest protocol: the same run, again and again.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tailmark_analysis::result::{Run, RunResult};
use tailmark_analysis::{conclude, loose_metrics};
use tailmark_core::{
    CacheMode, Nanos, Plan, StopReason, TargetCiWidth, TimestampSource, TokenUsage, Warning, WarningCode, metric,
};
use tailmark_store::files::raw_folder;
use tailmark_util::file::FileError;
use tailmark_util::jsonl::Appender;
use tailmark_util::text::{counted, percent};

use super::single::{Driver, RunParams, cannot_save, later_salt, run_tag};

/// A shard writes its first requests and opens its connections this long before a run's set time.
pub const SHARD_LEAD: Nanos = Nanos::from_secs(3);
/// A save takes longer with every run. In virtual time, where runs are cheap to repeat, the next one waits for this
/// many times as long as the last took, so that the cost of saving stays in proportion to that of the runs.
const RUNNING_PER_SAVING: u32 = 20;

impl Driver<'_> {
    /// Adds the plan's runs to `result`. Whatever goes wrong, it keeps what was measured and says why it stopped.
    pub fn repeat(&mut self, result: &mut RunResult) {
        self.repeat_until(result, &|_| true);
    }

    /// The same for a plan that goes on until a gate `is_decided`.
    pub fn repeat_until(&mut self, result: &mut RunResult, is_decided: &dyn Fn(&RunResult) -> bool) {
        let plan = &self.ready.plan;
        result.spent = self.limits.budget.spent;
        self.save_runs(result);
        let mut next_save = Instant::now();
        while result.stopped.is_none() && result.partial {
            let index = result.runs.len() as u32;
            result.stopped = self.cool_down(plan, index);
            if result.stopped.is_none() {
                let tag = run_tag(result.started_at, index + 1);
                let params = RunParams { tag, ..RunParams::new(plan, index, salt_of_run(result, index)) };
                result.runs.extend(self.run_into(&mut result.header, &mut result.spent, index, params));
            }
            let began = Instant::now();
            let is_last = result.stopped.is_some() || result.runs.len() as u32 == plan.repeat.get();
            let is_save_due = self.store.is_some() && began >= next_save;
            if is_last || is_save_due || plan.peeking.is_some() {
                conclude(result);
            }
            let has_all = result.runs.len() as u32 == plan.repeat.get() || has_enough(plan, result, is_decided);
            result.partial = !has_all || result.runs.iter().any(|run| run.stopped.is_some());
            if is_last || is_save_due || has_all {
                self.save_runs(result);
                let is_virtual = result.environment.clock == TimestampSource::Virtual;
                next_save =
                    Instant::now() + if is_virtual { began.elapsed() * RUNNING_PER_SAVING } else { Duration::ZERO };
            } else if let Err(error) = self.store.map_or(Ok(()), |store| log_last_run(store.path(), result)) {
                cannot_save(result, &error);
            }
        }
        let loose: Vec<_> = loose_metrics(result).into_iter().map(|it| not_tight(it, result.runs.len())).collect();
        result.warnings.extend(loose);
    }

    fn cool_down(&mut self, plan: &Plan, index: u32) -> Option<StopReason> {
        let pause = match plan.timetable() {
            Some(timetable) => self.backend.time_until(timetable.start_of(index)) - SHARD_LEAD,
            None if index == 0 => Nanos::ZERO,
            None => plan.cooldown,
        };
        self.wait_until(self.backend.elapsed() + pause).or_else(|| self.wait_for_retry_after(plan))
    }

    fn save_runs(&self, result: &mut RunResult) {
        match self.save(result) {
            Ok(()) => self.store.iter().for_each(|store| remove_run_log(store.path())),
            Err(error) => cannot_save(result, &error),
        }
    }
}

/// Holds the runs that have ended since the result was last saved: each with its index, and all that was spent by then.
fn run_log(result: &Path) -> PathBuf {
    raw_folder(result).join("unsaved-runs.jsonl")
}

fn log_last_run(path: &Path, result: &RunResult) -> Result<(), FileError> {
    let Some((index, run)) = result.runs.iter().enumerate().next_back() else { return Ok(()) };
    let mut log = Appender::resume(run_log(path))?;
    log.append(&(index, run, result.spent));
    log.flush()
}

/// Adds the runs that had ended, and were not yet saved, when the process that wrote `path` was killed.
pub(crate) fn add_logged_runs(path: &Path, result: &mut RunResult) {
    let lines =
        File::open(run_log(path)).into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    // A run whose line was torn is left to be rebuilt from its records.
    for (index, run, spent) in lines.filter_map(|line| serde_json::from_str::<(usize, Run, TokenUsage)>(&line).ok()) {
        if index == result.runs.len() {
            result.runs.push(run);
            result.spent = spent;
        }
    }
}

/// One that stays does no harm, since its runs are known by their index.
pub(crate) fn remove_run_log(path: &Path) {
    let _ = std::fs::remove_file(run_log(path));
}

fn has_enough(plan: &Plan, result: &RunResult, is_decided: &dyn Fn(&RunResult) -> bool) -> bool {
    plan.peeking.as_ref().is_some_and(|rule| {
        result.counted_runs().len() as u32 >= rule.from_run
            && loose_metrics(result).is_empty()
            && (!rule.for_gate || is_decided(result))
    })
}

fn not_tight((wanted, reached): (&TargetCiWidth, Option<f64>), runs: usize) -> Warning {
    let reached = reached.map_or("has no interval".into(), |share| format!("is known to ±{}", percent(share)));
    let message = format!(
        "after {}, {} {reached}, not ±{}; raise --max-repeats, or make each run longer",
        counted(runs as u64, "run"),
        metric::label(&wanted.metric),
        percent(wanted.share)
    );
    Warning::new(WarningCode::NotTight, message).about([&wanted.metric])
}

pub(crate) fn salt_of_run(result: &RunResult, index: u32) -> u64 {
    match result.plan.cache {
        CacheMode::Cold if index > 0 => later_salt(result.salt, index),
        _ => result.salt,
    }
}
