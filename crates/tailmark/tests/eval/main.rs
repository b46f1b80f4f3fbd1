mod drift;
mod files;
mod gate;
mod grading;
mod published;
mod tasks;

use std::path::Path;

use tailmark::eval::{Columns, Task, TaskSource};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{EvalCommon, Scoring, TaskKind};
use tailmark_core::eval::EvalResponse;
use tailmark_core::{Failure, Target};

fn said(text: &str) -> EvalResponse {
    EvalResponse { answer: text.into(), ..EvalResponse::default() }
}

fn failed() -> EvalResponse {
    EvalResponse { error: Some(Failure::http(500, "down")), ..EvalResponse::default() }
}

fn common(kind: ResultKind) -> EvalCommon {
    let mut target = Target::default();
    target.body.insert("temperature".into(), 0.into());
    EvalCommon::new(kind, target, <_>::default(), 0.05)
}

fn open(kind: TaskKind, data: &Path, scoring: Option<Scoring>, shots: u32) -> Result<Task, String> {
    let origin = TaskSource::File { kind, data, examples: None, scoring, columns: Columns::default() };
    Task::open(&origin, usize::MAX, shots).map_err(|error| error.problem)
}

fn task_of(content: impl AsRef<[u8]>, scoring: Option<Scoring>, shots: u32) -> Result<Task, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    open(TaskKind::Custom, file.path(), scoring, shots)
}
