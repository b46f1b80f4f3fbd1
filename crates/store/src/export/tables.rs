//! The columns of runs, of requests, and of the answers of an eval or a drift check.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::io::Write;

use serde::Serialize;
use tailmark_analysis::result::eval::{Answer, DriftItem, DriftPass, EvalItem, Hashes};
use tailmark_analysis::result::table_load::steady_shape;
use tailmark_analysis::result::tune::{Trial, TuneResult};
use tailmark_analysis::{RequestSummary, workload_in_words};
use tailmark_core::metric::Latency;
use tailmark_core::{LoadModel, Nanos, Outcome, RequestRecord, metric};

use super::columns::ColumnType::{Flag, Number, Text, Whole};
use super::columns::{CellValue, Column, ColumnType};
use super::file::{Entry, ExportFile, Subject};
use super::table_writer::TableWriter;
use super::{ExportError, RequestFilter, TableFormat};
use crate::tables::{FILE_COLUMN, TRACE_PREFIX};

/// A column's name and type, and how to get its value from a row.
type Field<'a, T> = (&'static str, ColumnType, fn(T) -> CellValue<'a>);

fn columns<F>(fields: &[(&str, ColumnType, F)]) -> Vec<Column> {
    fields.iter().map(|(name, holds, _)| (name.to_string(), *holds)).collect()
}

fn values<'a, T: Copy>(fields: &[Field<'a, T>], row: T) -> Vec<CellValue<'a>> {
    fields.iter().map(|(.., value)| value(row)).collect()
}

fn whole<'a>(number: Option<impl TryInto<i64>>) -> CellValue<'a> {
    number.and_then(|number| number.try_into().ok()).map_or(CellValue::Missing, CellValue::Whole)
}

fn number<'a>(number: Option<f64>) -> CellValue<'a> {
    number.map_or(CellValue::Missing, CellValue::Number)
}

fn text<'a>(text: Option<impl Into<Cow<'a, str>>>) -> CellValue<'a> {
    text.map_or(CellValue::Missing, |text| CellValue::Text(text.into()))
}

/// A variant's name in results.
fn name(variant: impl Serialize) -> Option<String> {
    serde_json::to_value(variant).ok()?.as_str().map(String::from)
}

/// What sets a run apart. An experiment has its arm, and a search its step's phase and verdict.
fn labels<'a>(entries: &[Entry<'a>]) -> Vec<Field<'a, Entry<'a>>> {
    let all: [Field<Entry>; 10] = [
        (FILE_COLUMN, Text, |it| text(it.file.label.as_deref())),
        ("run", Whole, |it| whole(Some(it.number))),
        ("arm", Text, |it| text(it.part.arm.as_deref())),
        ("setting", Text, |it| text(Some(workload_in_words(it.plan())))),
        ("concurrency", Whole, |it| whole(steady_shape(it.plan()).and_then(LoadModel::width))),
        ("offered_rate", Number, |it| number(steady_shape(it.plan()).and_then(LoadModel::rate))),
        ("step", Text, |it| text(it.part.step.and_then(|(phase, _)| name(phase)))),
        ("ruling", Text, |it| text(it.part.step.and_then(|(_, verdict)| name(verdict)))),
        ("counted", Flag, |it| CellValue::Flag(it.counts())),
        ("simulated", Flag, |it| CellValue::Flag(it.part.result.simulated)),
    ];
    in_use(&all, entries)
}

fn in_use<'a>(fields: &[Field<'a, Entry<'a>>], entries: &[Entry<'a>]) -> Vec<Field<'a, Entry<'a>>> {
    fields.iter().filter(|(.., value)| entries.iter().any(|it| value(*it) != CellValue::Missing)).copied().collect()
}

pub(super) fn runs(entries: &[Entry], format: TableFormat, out: impl Write + Send) -> io::Result<u64> {
    let more: [Field<Entry>; 9] = [
        ("started_at", Text, |it| {
            let at = it.run().origin.as_ref().map_or(Some(it.part.result.started_at), |origin| origin.started_at);
            text(at.filter(|_| it.file.label.is_some()).map(|at| at.to_string()))
        }),
        ("valid", Flag, |it| CellValue::Flag(it.run().valid)),
        ("model", Text, |it| text(Some(it.plan().target.model.as_str()).filter(|model| !model.is_empty()))),
        ("round", Whole, |it| whole(it.run().round)),
        ("boot", Whole, |it| whole(it.run().boot)),
        // As text, since a spreadsheet would round a number this long.
        ("trace", Text, |it| {
            let seed = it.part.set.entries[it.index].trace;
            text(seed.map(|seed| format!("{TRACE_PREFIX}{seed:x}")))
        }),
        ("tool", Text, |it| text(it.run().origin.as_ref().and_then(|origin| name(origin.tool)))),
        ("stopped", Text, |it| text(it.run().stopped.and_then(name))),
        ("warnings", Text, |it| {
            let codes: Vec<_> = it.run().warnings.iter().filter_map(|warning| name(warning.code)).collect();
            text(Some(codes.join(" ")))
        }),
    ];
    let fields = [labels(entries), in_use(&more, entries)].concat();
    let keys = entries.iter().flat_map(|entry| entry.run().metrics.iter().map(|(key, _)| key));
    let keys: BTreeSet<_> = keys.filter(|key| fields.iter().all(|(name, ..)| name != key)).map(String::from).collect();
    let keys = metric::in_order(&keys);
    let of_metrics = keys.iter().map(|key| (key.to_string(), Number));
    let mut table = TableWriter::new(format, columns(&fields).into_iter().chain(of_metrics).collect(), out)?;
    for entry in entries {
        let metrics = keys.iter().map(|key| number(entry.run().metrics.get(key)));
        table.write(&values(&fields, *entry).into_iter().chain(metrics).collect::<Vec<_>>())?;
    }
    table.finish()
}

fn instant<'a>(record: &RequestRecord, time: Nanos) -> CellValue<'a> {
    number((!record.untimed).then(|| time.secs()))
}

/// A span that only tailmark's own client records, so an imported run has none.
fn own<'a>(entry: Entry, span: Nanos) -> CellValue<'a> {
    number(entry.run().origin.is_none().then(|| span.millis()))
}

type Request<'a> = (Entry<'a>, &'a RequestRecord, &'a RequestSummary);
type RequestField = (&'static str, ColumnType, fn(Request) -> CellValue<'static>);

const OF_REQUESTS: [RequestField; 25] = [
    ("id", Whole, |(_, it, _)| whole(Some(it.id))),
    ("phase", Text, |(_, it, _)| text(name(it.phase))),
    ("outcome", Text, |(_, it, _)| {
        text(Some(match it.outcome {
            Outcome::Ok => "ok",
            Outcome::Failed { .. } => "failed",
            Outcome::Unfinished => "unfinished",
            Outcome::HungUp => "hung_up",
        }))
    }),
    ("class", Whole, |(_, it, _)| whole(it.class)),
    ("turn", Whole, |(_, it, _)| whole(Some(it.turn))),
    ("model", Text, |(entry, it, _)| {
        text(it.model.and_then(|at| Some(entry.plan().target.models.get(at as usize)?.name.clone())))
    }),
    ("replica", Whole, |(_, it, _)| whole(it.replica)),
    ("due_s", Number, |(_, it, _)| instant(it, it.due)),
    ("start_s", Number, |(_, it, _)| instant(it, it.start)),
    ("end_s", Number, |(_, it, _)| instant(it, it.end)),
    ("ttft_ms", Number, |(.., row)| number(row.latency(Latency::Ttft))),
    ("first_answer_ms", Number, |(.., row)| number(row.latency(Latency::FirstAnswer))),
    ("tpot_ms", Number, |(.., row)| number(row.latency(Latency::Tpot))),
    ("worst_gap_ms", Number, |(.., row)| number(row.latency(Latency::WorstGap))),
    ("e2e_ms", Number, |(.., row)| number(row.latency(Latency::E2e))),
    ("prompt_tokens", Whole, |(_, it, _)| whole(it.prompt_tokens)),
    ("output_tokens", Whole, |(_, it, _)| whole(it.output_tokens)),
    ("cached_tokens", Whole, |(_, it, _)| whole(it.cached_tokens)),
    ("chunks", Whole, |(_, it, _)| whole((!it.ends_only).then_some(it.chunk_gaps.len()))),
    ("lag_ms", Number, |(entry, it, _)| own(entry, it.lag())),
    ("cap_wait_ms", Number, |(entry, it, _)| {
        if it.cap_wait.is_zero() { own(entry, it.cap_wait) } else { CellValue::Number(it.cap_wait.millis()) }
    }),
    ("connect_wait_ms", Number, |(entry, it, _)| own(entry, it.connect_wait)),
    ("error_kind", Text, |(_, it, _)| text(it.failure().map(|failure| failure.kind.to_string()))),
    ("error_status", Whole, |(_, it, _)| whole(it.failure().and_then(|failure| failure.status))),
    ("error_message", Text, |(_, it, _)| text(it.failure().map(|failure| failure.message.clone()))),
];

pub(super) fn requests(
    entries: &[Entry],
    which: RequestFilter,
    format: TableFormat,
    out: impl Write + Send,
) -> Result<u64, ExportError> {
    let labels = labels(entries);
    let mut table = TableWriter::new(format, [columns(&labels), columns(&OF_REQUESTS)].concat(), out)?;
    for entry in entries {
        let mut row = values(&labels, *entry);
        entry.write_records(which, |record| {
            let summary = RequestSummary::of(record);
            row.truncate(labels.len());
            row.extend(OF_REQUESTS.iter().map(|(.., value)| -> CellValue { value((*entry, record, &summary)) }));
            table.write(&row)
        })?;
    }
    Ok(table.finish()?)
}

/// The rows of each of the `files`, after its label if it has one.
fn write<'a, T: Copy>(
    fields: &[Field<'a, T>],
    files: &'a [ExportFile],
    rows_of: impl Fn(&'a Subject) -> Vec<T>,
    format: TableFormat,
    out: impl Write + Send,
) -> io::Result<u64> {
    let mut table = TableWriter::new(format, file_column(files).into_iter().chain(columns(fields)).collect(), out)?;
    for file in files {
        for row in rows_of(&file.subject) {
            let label = file.label.as_deref().map(|label| text(Some(label)));
            table.write(&label.into_iter().chain(values(fields, row)).collect::<Vec<_>>())?;
        }
    }
    table.finish()
}

pub(super) fn evals<'a>(files: &'a [ExportFile], format: TableFormat, out: impl Write + Send) -> io::Result<u64> {
    let fields: [Field<'a, (&'a EvalItem, &'a Answer)>; 9] = [
        ("id", Text, |(item, _)| text(Some(&item.id))),
        ("group", Text, |(item, _)| text(item.group.as_ref())),
        ("seed", Whole, |(_, answer)| whole(Some(answer.seed))),
        ("correct", Flag, |(_, answer)| CellValue::Flag(answer.is_correct())),
        ("grade", Text, |(_, answer)| text(name(answer.grade))),
        ("expected", Text, |(item, _)| text(Some(item.expected.join(" or ")))),
        ("found", Text, |(_, answer)| text(answer.found.as_ref())),
        ("rule", Text, |(_, answer)| text(answer.rule.and_then(name))),
        ("reached_limit", Flag, |(_, answer)| CellValue::Flag(answer.reached_limit)),
    ];
    let rows_of = |subject: &'a Subject| {
        let Subject::Eval(eval) = subject else { return Vec::new() };
        eval.items.iter().flat_map(|item| item.answers.iter().map(move |answer| (item, answer))).collect()
    };
    write(&fields, files, rows_of, format, out)
}

type Reply<'a> = (&'a DriftItem, usize, &'a DriftPass, Option<&'a Hashes>);

pub(super) fn drifts<'a>(files: &'a [ExportFile], format: TableFormat, out: impl Write + Send) -> io::Result<u64> {
    let fields: [Field<'a, Reply<'a>>; 7] = [
        ("id", Text, |(item, ..)| text(Some(&item.id))),
        ("differs", Flag, |(item, ..)| CellValue::Flag(item.differs)),
        ("pass", Whole, |(_, number, ..)| whole(Some(number))),
        ("under_load", Flag, |(.., pass, _)| CellValue::Flag(pass.under_load)),
        ("boot", Whole, |(.., pass, _)| whole(Some(pass.boot))),
        ("reasoning_hash", Text, |(.., hashes)| text(hashes.and_then(|it| it.reasoning.as_ref()))),
        ("answer_hash", Text, |(.., hashes)| text(hashes.map(|it| &it.answer))),
    ];
    let rows_of = |subject: &'a Subject| {
        let Subject::Drift(drift) = subject else { return Vec::new() };
        let of_item = |item: &'a DriftItem| {
            let replies = (1..).zip(&drift.passes).zip(&item.replies);
            replies.map(move |((number, pass), it)| (item, number, pass, it.as_ref()))
        };
        drift.items.iter().flat_map(of_item).collect()
    };
    write(&fields, files, rows_of, format, out)
}

/// With a column `set.KEY` for each key of any of the grids.
pub(super) fn trials<'a>(files: &'a [ExportFile], format: TableFormat, out: impl Write + Send) -> io::Result<u64> {
    let fields: [Field<'a, (usize, &'a Trial, &'a TuneResult)>; 9] = [
        ("trial", Whole, |(number, ..)| whole(Some(number))),
        ("phase", Text, |(_, trial, _)| text(name(trial.phase))),
        ("sample", Whole, |(_, trial, _)| whole(Some(trial.sample))),
        ("gpus", Whole, |(_, trial, it)| whole(Some(it.search.gpus_of(trial.setting)))),
        ("capacity", Number, |(_, trial, _)| number(trial.capacity)),
        ("windows", Whole, |(_, trial, _)| whole(Some(trial.windows.len()))),
        ("window_s", Number, |(_, trial, _)| number(Some(trial.window_s))),
        ("total_s", Number, |(_, trial, _)| number(Some(trial.total_s))),
        ("failure", Text, |(_, trial, _)| text(trial.failure.as_ref())),
    ];
    let of_file = |file: &'a ExportFile| if let Subject::Tune(it) = &file.subject { Some((file, &**it)) } else { None };
    let searches: Vec<_> = files.iter().filter_map(of_file).collect();
    let keys: BTreeSet<_> = searches.iter().flat_map(|(_, it)| &it.search.grid).map(|key| &key.key).collect();
    let of_keys = keys.iter().map(|key| (format!("set.{key}"), Text));
    let mut table =
        TableWriter::new(format, file_column(files).into_iter().chain(columns(&fields)).chain(of_keys).collect(), out)?;
    for (file, it) in searches {
        for (number, trial) in (1..).zip(&it.search.trials) {
            let (label, set) = (
                file.label.as_deref().map(|label| text(Some(label))),
                keys.iter().map(|key| text(trial.set.get(*key))),
            );
            table
                .write(&label.into_iter().chain(values(&fields, (number, trial, it))).chain(set).collect::<Vec<_>>())?;
        }
    }
    table.finish()
}

fn file_column(files: &[ExportFile]) -> Option<Column> {
    files.iter().any(|file| file.label.is_some()).then(|| (FILE_COLUMN.to_string(), Text))
}
