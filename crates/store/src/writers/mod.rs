//! Tables and vLLM's result, written a row at a time.

mod parquet;
mod sanitize;
mod vllm;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use self::parquet::Columnar;
pub use self::vllm::VllmWriter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    JsonLines,
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Whole,
    Number,
    Flag,
    Text,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub holds: ColumnType,
}

/// Of its column's type, or missing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum CellValue<'a> {
    Missing,
    Whole(i64),
    Number(f64),
    Flag(bool),
    Text(Cow<'a, str>),
}

pub struct TableWriter<W: Write + Send> {
    columns: Vec<Column>,
    form: Form<W>,
}

enum Form<W: Write + Send> {
    Csv(Box<csv::Writer<W>>),
    JsonLines(W),
    Parquet(Box<Columnar<W>>),
}

impl<W: Write + Send> TableWriter<W> {
    pub fn new(format: TableFormat, columns: Vec<Column>, out: W) -> io::Result<Self> {
        let form = match format {
            TableFormat::Csv => {
                let mut writer = csv::Writer::from_writer(out);
                writer.write_record(columns.iter().map(|column| sanitize::cell(&column.name))).map_err(of_csv)?;
                Form::Csv(Box::new(writer))
            }
            TableFormat::JsonLines => Form::JsonLines(out),
            TableFormat::Parquet => Form::Parquet(Box::new(Columnar::new(&columns, out)?)),
        };
        Ok(Self { columns, form })
    }

    /// `row` has a datum for each column.
    pub fn write(&mut self, row: &[CellValue]) -> io::Result<()> {
        match &mut self.form {
            Form::Csv(writer) => writer.write_record(row.iter().map(in_csv)).map_err(of_csv),
            Form::JsonLines(out) => {
                let names = self.columns.iter().map(|column| &column.name);
                serde::Serializer::collect_map(&mut sanitize::json(&mut *out), names.zip(row))?;
                out.write_all(b"\n")
            }
            Form::Parquet(writer) => writer.write(row),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self.form {
            Form::Csv(mut writer) => writer.flush(),
            Form::JsonLines(mut out) => out.flush(),
            Form::Parquet(writer) => writer.finish(),
        }
    }
}

fn in_csv(datum: &CellValue) -> String {
    match datum {
        CellValue::Missing => String::new(),
        CellValue::Whole(number) => number.to_string(),
        CellValue::Number(number) => number.to_string(),
        CellValue::Flag(flag) => flag.to_string(),
        CellValue::Text(text) => sanitize::cell(text),
    }
}

/// Keeps the kind of error, by which a reader that has left is known.
fn of_csv(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
