//! One stored result of any kind, as the runs or the answers that it has to export.

use std::io;
use std::path::{Path, PathBuf};

use tailmark_analysis::RunSet;
use tailmark_analysis::result::capacity::{CapacityResult, StepPhase, StepVerdict};
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::ArmResult;
use tailmark_analysis::result::sweep::{Point, Sweep};
use tailmark_analysis::result::tune::TuneResult;
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::{Phase, Plan, RequestRecord};
use tailmark_util::FileError;
use tailmark_util::file::shown;

use super::{ExportError, RequestFilter};
use crate::files::{arm_path, kind_of, records_path};
use crate::load::imported::assemble;
use crate::load::sources::Content;
use crate::load::{add_imported, sources};
use crate::{AnyResult, read_run_records, run_set_of_point};

pub(super) struct ExportFile {
    /// The file that was read.
    pub path: PathBuf,
    /// Its value in the `file` column, which a table of one file lacks.
    pub label: Option<String>,
    pub subject: Subject,
}

pub(super) enum Subject {
    Runs(Vec<Part>),
    Eval(Box<Eval>),
    Drift(Box<Drift>),
    Tune(Box<TuneResult>),
}

/// Runs of one setting.
pub(super) struct Part {
    pub result: RunResult,
    pub set: RunSet,
    pub arm: Option<String>,
    /// In a capacity search.
    pub step: Option<(StepPhase, StepVerdict)>,
}

impl Part {
    fn new(result: RunResult, records: impl Fn(usize) -> PathBuf) -> Self {
        let mut set = RunSet::default();
        set.add(&result, |index| Some(records(index)));
        Self { result, set, arm: None, step: None }
    }

    fn of_arm(path: &Path, arm: &ArmResult) -> Self {
        let part = Self::new(arm.result.clone(), |index| records_path(&arm_path(path, arm), index));
        Self { arm: Some(arm.label()), ..part }
    }

    fn of_point(path: &Path, sweep: &Sweep, point: &Point) -> Self {
        let set = run_set_of_point(String::new(), path, sweep, point);
        Self { result: sweep.measurement_at(point), set, arm: None, step: None }
    }

    fn of_step(path: &Path, search: &CapacityResult, at: usize) -> Self {
        let step = &search.steps[at];
        let result = search.series.part(step.level().over(&search.series.plan), vec![step.run.clone()]);
        let part = Self::new(result, |_| records_path(path, step.run_number.saturating_sub(1) as usize));
        Self { step: Some((step.phase, step.ruling)), ..part }
    }
}

/// One run.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub file: &'a ExportFile,
    /// From 1, through the whole file.
    pub number: usize,
    pub part: &'a Part,
    /// Among the part's runs.
    pub index: usize,
}

impl<'a> Entry<'a> {
    pub fn run(self) -> &'a Run {
        &self.part.result.runs[self.index]
    }

    pub fn plan(self) -> &'a Plan {
        &self.part.set.setups[self.part.set.entries[self.index].setup.unwrap_or(0)].plan
    }

    /// Whether it is evidence.
    pub fn counts(self) -> bool {
        let is_judged =
            self.part.step.is_none_or(|(_, verdict)| matches!(verdict, StepVerdict::Met | StepVerdict::Missed));
        is_judged && self.run().counts(self.part.result.runs.iter().any(Run::is_whole))
    }

    pub fn write_records(
        self,
        which: RequestFilter,
        mut write: impl FnMut(&RequestRecord) -> io::Result<()>,
    ) -> Result<(), ExportError> {
        // A server that never got ready leaves a run without a file.
        if self.run().metrics.is_empty() {
            return Ok(());
        }
        let mut outcome = Ok(());
        let read = read_run_records(&self.part.set, self.index + 1, |record| {
            if outcome.is_ok() && (which == RequestFilter::All || record.phase == Phase::Measured) {
                outcome = write(&record);
            }
        });
        read.map_err(|it| FileError::new(&it.path, format!("{}, so only runs can be exported", it.problem)))?;
        Ok(outcome?)
    }
}

impl ExportFile {
    /// `path` may be `EXPERIMENT.json:ARM`, or another tool's result.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        if kind_of(path).is_some() {
            return Self::of_result(path, AnyResult::read(path)?);
        }
        let (label, (path, content)) = (Some(shown(path)), sources::read(path)?);
        let part = match content {
            Content::Result(result, first) => Some(Part::new(*result, |index| records_path(&path, first + index))),
            Content::Arm(experiment, at) => Some(Part::of_arm(&path, &experiment.arms[at])),
            Content::Table(_) => return Err(FileError::new(&path, "is already a table; give a result")),
            Content::Foreign(runs) => assemble(runs, Some(&path), &[]).0.map(|imported| {
                let (result, mut set) = (imported.measurement.clone(), RunSet::default());
                add_imported(&mut set, imported);
                Part { result, set, arm: None, step: None }
            }),
        };
        Ok(Self { path, label, subject: Subject::Runs(part.into_iter().collect()) })
    }

    /// `result` was read from `path`.
    pub fn of_result(path: &Path, result: AnyResult) -> Result<Self, FileError> {
        let subject = match result {
            AnyResult::Eval(eval) => Subject::Eval(eval),
            AnyResult::Drift(drift) => Subject::Drift(drift),
            AnyResult::Run(it) => {
                sources::require_merged(&it).map_err(FileError::of(path))?;
                Subject::Runs(vec![Part::new(*it, |index| records_path(path, index))])
            }
            AnyResult::Experiment(it) => Subject::Runs(it.arms.iter().map(|arm| Part::of_arm(path, arm)).collect()),
            AnyResult::Sweep(it) => Subject::Runs(it.points.iter().map(|at| Part::of_point(path, &it, at)).collect()),
            AnyResult::Capacity(it) => {
                Subject::Runs((0..it.steps.len()).map(|at| Part::of_step(path, &it, at)).collect())
            }
            AnyResult::Tune(tune) => Subject::Tune(tune),
            AnyResult::SimSweep(_) => return Err(FileError::new(path, result.refusal_as_runs())),
        };
        Ok(Self { path: path.into(), label: Some(shown(path)), subject })
    }

    /// Its runs, of which it must have at least one.
    pub fn entries(&self) -> Result<Vec<Entry<'_>>, FileError> {
        let Subject::Runs(parts) = &self.subject else {
            let own = if matches!(self.subject, Subject::Tune(_)) { "trials" } else { "answers" };
            let problem = format!("has {own}, not timed runs; export it without --requests, --run or --format vllm");
            return Err(FileError::new(&self.path, problem));
        };
        let places = parts.iter().flat_map(|part| (0..part.result.runs.len()).map(move |index| (part, index)));
        let entry = |(number, (part, index))| Entry { file: self, number, part, index };
        let entries: Vec<_> = (1..).zip(places).map(entry).collect();
        if entries.is_empty() { Err(FileError::new(&self.path, "has no run")) } else { Ok(entries) }
    }
}

impl Subject {
    /// What its rows are. Only files with the same rows share a table.
    pub fn rows(&self) -> &'static str {
        match self {
            Self::Runs(_) => "timed runs",
            Self::Eval(_) => "an eval's answers",
            Self::Drift(_) => "a drift check's replies",
            Self::Tune(_) => "the trials of a search for settings",
        }
    }
}
