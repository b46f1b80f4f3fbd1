//! The answers of an eval or a drift check, a row for each.

use std::io;
use std::io::Write;

use tailmark_analysis::result::eval::{Answer, Drift, DriftItem, DriftPass, Eval, EvalItem, Hashes};

use super::TableFormat;
use super::columns::ColumnType::{Flag, Text, Whole};
use super::columns::{CellValue, Field, columns, name, text, values, whole};
use super::table_writer::TableWriter;

fn write<T: Copy>(
    fields: &[Field<T>],
    rows: impl Iterator<Item = T>,
    format: TableFormat,
    out: impl Write + Send,
) -> io::Result<u64> {
    let mut table = TableWriter::new(format, columns(fields), out)?;
    rows.map(|row| values(fields, row)).try_for_each(|row| table.write(&row))?;
    table.finish()
}

pub(super) fn of_eval(eval: &Eval, format: TableFormat, out: impl Write + Send) -> io::Result<u64> {
    let fields: [Field<(&EvalItem, &Answer)>; 9] = [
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
    let rows = eval.items.iter().flat_map(|item| item.answers.iter().map(move |answer| (item, answer)));
    write(&fields, rows, format, out)
}

type Reply<'a> = (&'a DriftItem, usize, &'a DriftPass, Option<&'a Hashes>);

pub(super) fn of_drift(drift: &Drift, format: TableFormat, out: impl Write + Send) -> io::Result<u64> {
    let fields: [Field<Reply>; 7] = [
        ("id", Text, |(item, ..)| text(Some(&item.id))),
        ("differs", Flag, |(item, ..)| CellValue::Flag(item.differs)),
        ("pass", Whole, |(_, number, ..)| whole(Some(number))),
        ("under_load", Flag, |(.., pass, _)| CellValue::Flag(pass.under_load)),
        ("boot", Whole, |(.., pass, _)| whole(Some(pass.boot))),
        ("reasoning_hash", Text, |(.., hashes)| text(hashes.and_then(|it| it.reasoning.as_ref()))),
        ("answer_hash", Text, |(.., hashes)| text(hashes.map(|it| &it.answer))),
    ];
    let rows = drift.items.iter().flat_map(|item| {
        (1..).zip(&drift.passes).zip(&item.replies).map(move |((number, pass), it)| (item, number, pass, it.as_ref()))
    });
    write(&fields, rows, format, out)
}
