//! Parquet, a group of rows at a time.

use std::io;
use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use tailmark_util::redact;

use super::columns::{CellValue, Column, ColumnType};

const GROUP_ROWS: usize = 32_768;

pub(super) struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// For each column: 1 for each row that has a value, and those values.
    columns: Vec<(Vec<i16>, Values)>,
    rows: usize,
}

enum Values {
    Whole(Vec<i64>),
    Number(Vec<f64>),
    Flag(Vec<bool>),
    Text(Vec<ByteArray>),
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(columns: &[Column], out: W) -> io::Result<Self> {
        let prepare = |(name, holds): &Column| {
            let (physical, converted, values) = match holds {
                ColumnType::Whole => (Physical::INT64, ConvertedType::NONE, Values::Whole(Vec::new())),
                ColumnType::Number => (Physical::DOUBLE, ConvertedType::NONE, Values::Number(Vec::new())),
                ColumnType::Flag => (Physical::BOOLEAN, ConvertedType::NONE, Values::Flag(Vec::new())),
                ColumnType::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8, Values::Text(Vec::new())),
            };
            let field = Type::primitive_type_builder(name, physical).with_converted_type(converted);
            Ok((Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?), (Vec::new(), values)))
        };
        let create = || {
            let (fields, columns) = columns.iter().map(prepare).collect::<Result<(Vec<_>, Vec<_>), ParquetError>>()?;
            let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            let file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
            Ok(Self { file, columns, rows: 0 })
        };
        create().map_err(of_parquet)
    }

    pub fn write(&mut self, row: &[CellValue]) -> io::Result<()> {
        for ((levels, values), cell) in self.columns.iter_mut().zip(row) {
            match (values, cell) {
                (_, CellValue::Missing) => {}
                (Values::Whole(values), CellValue::Whole(value)) => values.push(*value),
                (Values::Number(values), CellValue::Number(value)) => values.push(*value),
                (Values::Flag(values), CellValue::Flag(value)) => values.push(*value),
                (Values::Text(values), CellValue::Text(it)) => values.push(redact::outgoing(it).as_bytes().into()),
                _ => return Err(io::Error::other(format!("{cell:?} is not of its column's type"))),
            }
            levels.push(i16::from(*cell != CellValue::Missing));
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS { self.write_group().map_err(of_parquet) } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for (levels, values) in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let levels = std::mem::take(levels);
            let levels = Some(&levels[..]);
            match values {
                Values::Whole(it) => column.typed::<Int64Type>().write_batch(&std::mem::take(it), levels, None),
                Values::Number(it) => column.typed::<DoubleType>().write_batch(&std::mem::take(it), levels, None),
                Values::Flag(it) => column.typed::<BoolType>().write_batch(&std::mem::take(it), levels, None),
                Values::Text(it) => column.typed::<ByteArrayType>().write_batch(&std::mem::take(it), levels, None),
            }?;
            column.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group().map_err(of_parquet)?;
        }
        self.file.into_inner().map_err(of_parquet)?.flush()
    }
}

fn of_parquet(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast::<io::Error>().map_or_else(io::Error::other, |error| *error),
        other => io::Error::other(other),
    }
}
