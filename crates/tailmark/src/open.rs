//! Results to compare or report: read from files, or just measured.

use std::fmt;
use std::path::{Path, PathBuf};

use tailmark_analysis::RunSet;
use tailmark_analysis::eval::Answers;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::sim_sweep::SimSweep;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::tune::TuneResult;
use tailmark_analysis::result::{ResultKind, RunResult};
use tailmark_core::eval::Replies;
use tailmark_store::files::{kind_of, read_replies, records_path};
use tailmark_store::{AnyResult, load_run_set, run_set_of_arm};
use tailmark_util::file::shown;

use crate::error::Error;
use crate::runner::Finished;

/// A result of any kind, with its name and the place of its raw data. [`open`] reads one, and each type of result
/// converts into one.
pub struct NamedResult {
    /// What comparisons and reports call it.
    pub name: String,
    /// `None` for a table, a folder, an experiment's arm, or another tool's file, which have only runs.
    pub result: Option<AnyResult>,
    pub(crate) path: Option<PathBuf>,
    /// As read from `path`, where that holds runs of one setting.
    pub(crate) runs: Option<RunSet>,
    /// Of a drift check.
    replies: Replies,
}

/// Reads a result of any kind, a table of runs, another tool's result, a folder of those, or `EXPERIMENT.json:ARM`.
pub fn open(path: impl AsRef<Path>) -> Result<NamedResult, Error> {
    let (path, kind) = (path.as_ref(), kind_of(path.as_ref()));
    let mut opened = NamedResult::read_as(path, kind)?;
    if kind.is_none() && path.is_file() {
        opened.result = AnyResult::inspect(path).ok();
    }
    Ok(opened)
}

impl NamedResult {
    /// `path` is where `result` is stored, if it is.
    pub(crate) fn new(result: AnyResult, path: Option<&Path>) -> Self {
        let of_drift = path.filter(|_| result.kind() == Some(ResultKind::Drift));
        let replies = of_drift.and_then(|path| read_replies(path).ok()).unwrap_or_default();
        let name = path.map_or("this result".into(), shown);
        Self { name, result: Some(result), path: path.map(Into::into), runs: None, replies }
    }

    /// Runs of one setting, read from `path` and maybe from other files.
    pub(crate) fn of_runs(runs: RunSet, path: &Path) -> Self {
        let (name, path) = (runs.name.clone(), Some(path.into()));
        Self { name, result: None, path, runs: Some(runs), replies: Replies::new() }
    }

    /// With no `kind`, only its runs are read.
    pub(crate) fn read_as(path: &Path, kind: Option<ResultKind>) -> Result<Self, Error> {
        Ok(match kind {
            None => Self::of_runs(load_run_set(&[path.into()])?, path),
            Some(_) => Self::new(AnyResult::inspect(path)?, Some(path)),
        })
    }

    /// Under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// `None` for runs of one setting.
    pub fn kind(&self) -> Option<ResultKind> {
        self.result.as_ref()?.kind()
    }

    /// Its runs, if they are of one setting.
    pub fn run_set(&self) -> Result<RunSet, Error> {
        let (mut runs, path) = (self.runs.clone().unwrap_or_default(), self.path.as_deref());
        match &self.result {
            _ if self.runs.is_some() => {}
            Some(AnyResult::Run(result)) => runs.add(result, |index| Some(records_path(path?, index))),
            Some(AnyResult::Experiment(result)) if let [arm] = &result.arms[..] => {
                runs = run_set_of_arm(result, arm, path);
            }
            _ => return Err(self.is_not("runs of one setting")),
        }
        Ok(RunSet { name: self.name.clone(), ..runs })
    }

    /// The eval or the drift check that it is, which must be of this `kind`.
    pub(crate) fn answers(&self, kind: ResultKind) -> Result<Answers<'_>, Error> {
        match (&self.result, kind) {
            (Some(AnyResult::Eval(eval)), ResultKind::Eval) => Ok(Answers::Eval(eval)),
            (Some(AnyResult::Drift(drift)), ResultKind::Drift) => Ok(Answers::Drift(drift, &self.replies)),
            _ => Err(self.is_not(kind.noun())),
        }
    }

    pub(crate) fn sweep(&self) -> Result<&Sweep, Error> {
        let Some(AnyResult::Sweep(sweep)) = &self.result else { return Err(self.is_not(ResultKind::Sweep.noun())) };
        Ok(sweep)
    }

    pub(crate) fn capacity(&self) -> Result<&CapacityResult, Error> {
        let Some(AnyResult::Capacity(it)) = &self.result else { return Err(self.is_not(ResultKind::Capacity.noun())) };
        Ok(it)
    }

    fn is_not(&self, wanted: &str) -> Error {
        let found = self.kind().map_or("a plain measurement", ResultKind::noun);
        Error::usage(format!("{}: is {found}, not {wanted}", self.name))
    }
}

impl fmt::Debug for NamedResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, path, .. } = self;
        f.debug_struct("NamedResult").field("name", name).field("path", path).finish_non_exhaustive()
    }
}

impl<R: Into<Self>> From<Finished<R>> for NamedResult {
    /// With its raw data, if it was saved.
    fn from(finished: Finished<R>) -> Self {
        match (finished.result.into(), finished.saved) {
            (Self { result: Some(result), .. }, Some(Ok(saved))) => Self::new(result, Some(&saved.path)),
            (unsaved, _) => unsaved,
        }
    }
}

macro_rules! from_results {
    ($($variant:ident($result:ty)),*) => {$(
        impl From<$result> for NamedResult {
            fn from(result: $result) -> Self {
                Self::new(AnyResult::$variant(result.into()), None)
            }
        }
    )*};
}
from_results!(
    Run(RunResult),
    Experiment(Experiment),
    Sweep(Sweep),
    Capacity(CapacityResult),
    Eval(Eval),
    Drift(Drift),
    SimSweep(SimSweep),
    Tune(TuneResult)
);
