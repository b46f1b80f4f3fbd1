//! CSV, JSON Lines or Parquet, written a row at a time.

use std::io;
use std::io::Write;

use super::columns::{CellValue, Column};
use super::parquet::ParquetWriter;
use super::sanitize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    JsonLines,
    Parquet,
}

pub struct TableWriter<W: Write + Send> {
    columns: Vec<Column>,
    encoder: Encoder<W>,
    rows: u64,
}

enum Encoder<W: Write + Send> {
    Csv(Box<csv::Writer<W>>),
    JsonLines(W),
    Parquet(Box<ParquetWriter<W>>),
}

impl<W: Write + Send> TableWriter<W> {
    pub fn new(format: TableFormat, columns: Vec<Column>, out: W) -> io::Result<Self> {
        let encoder = match format {
            TableFormat::Csv => {
                let mut writer = csv::Writer::from_writer(out);
                writer.write_record(columns.iter().map(|(name, _)| sanitize::cell(name))).map_err(of_csv)?;
                Encoder::Csv(Box::new(writer))
            }
            TableFormat::JsonLines => Encoder::JsonLines(out),
            TableFormat::Parquet => Encoder::Parquet(Box::new(ParquetWriter::new(&columns, out)?)),
        };
        Ok(Self { columns, encoder, rows: 0 })
    }

    /// `row` has a value for each column.
    pub fn write(&mut self, row: &[CellValue]) -> io::Result<()> {
        self.rows += 1;
        match &mut self.encoder {
            Encoder::Csv(writer) => writer.write_record(row.iter().map(in_csv)).map_err(of_csv),
            Encoder::JsonLines(out) => {
                let names = self.columns.iter().map(|(name, _)| name);
                serde::Serializer::collect_map(&mut sanitize::json(&mut *out), names.zip(row))?;
                out.write_all(b"\n")
            }
            Encoder::Parquet(writer) => writer.write(row),
        }
    }

    /// Gives the number of rows.
    pub fn finish(self) -> io::Result<u64> {
        match self.encoder {
            Encoder::Csv(mut writer) => writer.flush()?,
            Encoder::JsonLines(mut out) => out.flush()?,
            Encoder::Parquet(writer) => writer.finish()?,
        }
        Ok(self.rows)
    }
}

fn in_csv(cell: &CellValue) -> String {
    match cell {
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
