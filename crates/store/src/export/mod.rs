//! A stored result of any kind, as rows.

mod columns;
mod parquet;
mod sanitize;
mod table_writer;
mod tables;
mod vllm;

use std::io;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tailmark_analysis::RunSet;
use tailmark_analysis::result::capacity::{CapacityResult, StepPhase, StepVerdict};
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::ArmResult;
use tailmark_analysis::result::sweep::{Point, Sweep};
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::{ImportDetail, Phase, Plan, RequestRecord, metric};
use tailmark_util::FileError;
use tailmark_util::text::counted;

pub use self::table_writer::TableFormat;
use crate::files::{arm_path, kind_of, records_path};
use crate::load::imported::assemble;
use crate::load::sources::Content;
use crate::load::{add_imported, sources};
use crate::{AnyResult, read_run_records, run_set_of_point};

const BUFFER_BYTES: usize = 1 << 16;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Input(#[from] FileError),
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Which of a run's requests are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestFilter {
    Measured,
    /// With those of the warm-up and the drain.
    All,
}

pub struct Export {
    /// The file that was read.
    pub path: PathBuf,
    subject: Subject,
    /// The number of the only run that is wanted.
    only: Option<usize>,
}

enum Subject {
    Runs(Vec<Part>),
    Eval(Box<Eval>),
    Drift(Box<Drift>),
}

/// Runs of one setting.
struct Part {
    result: RunResult,
    set: RunSet,
    arm: Option<String>,
    /// In a capacity search.
    step: Option<(StepPhase, StepVerdict)>,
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
struct Entry<'a> {
    /// From 1, through the whole file.
    number: usize,
    part: &'a Part,
    /// Among the part's runs.
    index: usize,
}

impl<'a> Entry<'a> {
    fn run(self) -> &'a Run {
        &self.part.result.runs[self.index]
    }

    fn plan(self) -> &'a Plan {
        &self.part.set.setups[self.part.set.entries[self.index].setup.unwrap_or(0)].plan
    }

    /// Whether it is evidence.
    fn counts(self) -> bool {
        let is_judged =
            self.part.step.is_none_or(|(_, verdict)| matches!(verdict, StepVerdict::Met | StepVerdict::Missed));
        is_judged && self.run().counts(self.part.result.runs.iter().any(Run::is_whole))
    }

    fn write_records(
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

impl Export {
    /// `path` may be `EXPERIMENT.json:ARM`, or another tool's result.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let subject = match kind_of(path).map(|_| AnyResult::read(path)).transpose()? {
            Some(AnyResult::Eval(eval)) => Subject::Eval(eval),
            Some(AnyResult::Drift(drift)) => Subject::Drift(drift),
            Some(AnyResult::Experiment(it)) => {
                Subject::Runs(it.arms.iter().map(|arm| Part::of_arm(path, arm)).collect())
            }
            Some(AnyResult::Sweep(it)) => {
                Subject::Runs(it.points.iter().map(|at| Part::of_point(path, &it, at)).collect())
            }
            Some(AnyResult::Capacity(it)) => {
                Subject::Runs((0..it.steps.len()).map(|at| Part::of_step(path, &it, at)).collect())
            }
            None | Some(AnyResult::Run(_) | AnyResult::SimSweep(_)) => return Self::of_one_part(path),
        };
        Ok(Self { path: path.into(), subject, only: None })
    }

    fn of_one_part(path: &Path) -> Result<Self, FileError> {
        if path.is_dir() {
            return Err(FileError::new(path, "is a folder; give one result, such as `tailmark import` makes of it"));
        }
        let (path, content) = sources::read(path)?;
        let part = match content {
            Content::Result(result, first) => Some(Part::new(*result, |index| records_path(&path, first + index))),
            Content::Arm(experiment, at) => Some(Part::of_arm(&path, &experiment.arms[at])),
            Content::Table(_) => return Err(FileError::new(&path, "is a table already; give a result")),
            Content::Foreign(runs) => assemble(runs, Some(&path), &[]).0.map(|imported| {
                let (result, mut set) = (imported.measurement.clone(), RunSet::default());
                add_imported(&mut set, imported);
                Part { result, set, arm: None, step: None }
            }),
        };
        Ok(Self { path, subject: Subject::Runs(part.into_iter().collect()), only: None })
    }

    pub fn only_run(self, number: usize) -> Result<Self, FileError> {
        let runs = self.entries()?.len();
        if number > runs {
            return Err(FileError::new(&self.path, format!("has {}, so no run {number}", counted(runs as u64, "run"))));
        }
        Ok(Self { only: Some(number), ..self })
    }

    fn entries(&self) -> Result<Vec<Entry<'_>>, FileError> {
        let Subject::Runs(parts) = &self.subject else {
            let problem = "has answers, and no timed runs or requests; export it as a plain table";
            return Err(FileError::new(&self.path, problem));
        };
        let places = parts.iter().flat_map(|part| (0..part.result.runs.len()).map(move |index| (part, index)));
        let entries = (1..).zip(places).map(|(number, (part, index))| Entry { number, part, index });
        let entries: Vec<_> = entries.filter(|entry| self.only.is_none_or(|only| only == entry.number)).collect();
        if entries.is_empty() { Err(FileError::new(&self.path, "has no run")) } else { Ok(entries) }
    }

    /// A row for each run, or for each of its `requests`; for each answer of an eval or a drift check. Says how many.
    pub fn table(
        &self,
        format: TableFormat,
        requests: Option<RequestFilter>,
        out: &mut (dyn Write + Send),
    ) -> Result<String, ExportError> {
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        let (rows, noun) = match (&self.subject, requests) {
            (Subject::Eval(eval), None) => (tables::eval(eval, format, out)?, "answer"),
            (Subject::Drift(drift), None) => (tables::drift(drift, format, out)?, "answer"),
            (_, None) => (tables::runs(&self.entries()?, format, out)?, "run"),
            (_, Some(which)) => (tables::requests(&self.entries()?, which, format, out)?, "request"),
        };
        Ok(counted(rows, noun))
    }

    /// A line for each run that counts, as vLLM's `--append-result` gives. Says how many.
    pub fn vllm(&self, with_requests: bool, out: &mut dyn Write) -> Result<String, ExportError> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        let refuse = |problem: String| Err(FileError::new(&self.path, problem).into());
        let (entries, left_out): (Vec<_>, Vec<_>) = self.entries()?.into_iter().partition(|entry| entry.counts());
        if entries.is_empty() {
            return refuse("has no such run that counts, and vLLM's layout can't mark one as invalid".into());
        }
        for entry in &entries {
            let (run, number) = (entry.run(), entry.number);
            let lacks_gaps = run.origin.as_ref().is_some_and(|origin| origin.detail == ImportDetail::Ends);
            if with_requests && (lacks_gaps || run.metrics.get(metric::OUTPUT_TOKENS).is_none()) {
                return refuse(format!("run {number} lacks the gaps or counts of vLLM's lists; leave --requests out"));
            }
            if run.window.is_none() && run.origin.is_none() {
                return refuse(format!("run {number} was killed, so it has no duration; export it as a table"));
            }
            vllm::write(&mut out, *entry, with_requests)?;
        }
        out.flush()?;
        let lines = if entries.len() > 1 { ", a line for each" } else { "" };
        let others = (!left_out.is_empty()).then(|| format!(" (and not {} invalid or cut short)", left_out.len()));
        Ok(format!("{}{}{lines}", counted(entries.len() as u64, "run"), others.unwrap_or_default()))
    }
}
