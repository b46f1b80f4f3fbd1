//! Parquet's rows as JSON objects.

use std::cell::Cell;
use std::fs::File;
use std::panic;
use std::panic::AssertUnwindSafe;
use std::sync::Once;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;
use serde_json::{Map, Value};
use tailmark_core::Nanos;
use tailmark_util::{ParseResult, bail};

use super::column_roles::key_of;
use super::image::data_url;
use super::{Column, no_prompts};
use crate::corpus::write::date;

type Object = Map<String, Value>;

/// Only the columns that mean something are decoded.
pub(super) fn rows(
    file: &File,
    columns: &[Column],
) -> ParseResult<impl Iterator<Item = ParseResult<(u64, Object)>> + use<>> {
    let reader = guarded(|| SerializedFileReader::new(file.try_clone()?))?;
    let schema = reader.metadata().file_metadata().schema();
    let wanted: Vec<_> = schema.get_fields().iter().filter(|it| is_wanted(it.name(), columns)).cloned().collect();
    let is_content = |name| is_named(name, columns) || key_of(name, columns).is_some_and(|key| key.role.is_content());
    if !wanted.iter().any(|field| is_content(field.name())) {
        return Err(no_prompts(schema.get_fields().iter().map(|field| field.name())));
    }
    let projection = guarded(|| Type::group_type_builder(schema.name()).with_fields(wanted).build())?;
    let mut rows = guarded(|| RowIter::from_file_into(Box::new(reader)).project(Some(projection)))?.with_batch_size(64);
    let rows = std::iter::from_fn(move || guarded(|| rows.next().transpose()).transpose());
    Ok((1..).zip(rows).map(|(number, row)| Ok((number, object(&row?)))))
}

/// The names of the columns that [`rows`] leaves out.
pub(super) fn unread(file: &File, columns: &[Column]) -> ParseResult<Vec<String>> {
    let reader = guarded(|| SerializedFileReader::new(file.try_clone()?))?;
    let names = reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name());
    Ok(names.filter(|name| !is_wanted(name, columns)).map(String::from).collect())
}

fn is_named(name: &str, columns: &[Column]) -> bool {
    columns.iter().any(|column| column.name.split('.').next() == Some(name))
}

fn is_wanted(name: &str, columns: &[Column]) -> bool {
    key_of(name, columns).is_some() || is_named(name, columns)
}

/// The library panics on some damaged files, and on types that it lacks.
fn guarded<T>(step: impl FnOnce() -> parquet::errors::Result<T>) -> ParseResult<T> {
    let advice = "if it is whole, save it again with Snappy, gzip or zstd, or as JSON Lines";
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static SILENCE_PANICS: Once = Once::new();
    SILENCE_PANICS.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic)
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(step));
    IS_GUARDED.set(false);
    match outcome {
        Ok(result) => result.map_err(|error| format!("can't be read ({error}); {advice}").into()),
        Err(_) => bail!("is damaged Parquet, or has a type that can't be read; {advice}"),
    }
}

/// Parquet gives every row every field, so a null is a field that was not there.
fn object(row: &Row) -> Object {
    let present = row.get_column_iter().filter(|(_, field)| **field != Field::Null);
    present.map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(field: &Field) -> Value {
    let time = |count: i64, nanos: u64| date(Nanos((count.max(0) as u64).saturating_mul(nanos))).into();
    match field {
        Field::Null => Value::Null,
        Field::Bool(it) => (*it).into(),
        Field::Int(it) => (*it).into(),
        Field::Long(it) => (*it).into(),
        Field::Double(it) => (*it).into(),
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => {
            data_url(bytes.data()).unwrap_or_else(|| String::from_utf8_lossy(bytes.data()).into()).into()
        }
        Field::Date(days) => time((*days).into(), 86_400_000_000_000),
        Field::TimestampMillis(millis) => time(*millis, 1_000_000),
        Field::TimestampMicros(micros) => time(*micros, 1_000),
        Field::Group(row) => object(row).into(),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::MapInternal(map) => {
            let name = |key: &Field| if let Field::Str(name) = key { name.clone() } else { key.to_string() };
            map.entries().iter().map(|(key, field)| (name(key), value(field))).collect::<Object>().into()
        }
        other => other.to_string().parse().unwrap_or_else(|_| other.to_string().into()),
    }
}
