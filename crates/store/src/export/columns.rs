//! The typed columns of an exported table.

use std::borrow::Cow;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Whole,
    Number,
    Flag,
    Text,
}

pub type Column = (String, ColumnType);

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

/// A column's name and type, and how to get its value from a row.
pub(super) type Field<'a, T> = (&'static str, ColumnType, fn(T) -> CellValue<'a>);

pub(super) fn columns<T>(fields: &[Field<T>]) -> Vec<Column> {
    fields.iter().map(|(name, holds, _)| (name.to_string(), *holds)).collect()
}

pub(super) fn values<'a, T: Copy>(fields: &[Field<'a, T>], row: T) -> Vec<CellValue<'a>> {
    fields.iter().map(|(.., value)| value(row)).collect()
}

pub(super) fn whole<'a>(number: Option<impl TryInto<i64>>) -> CellValue<'a> {
    number.and_then(|number| number.try_into().ok()).map_or(CellValue::Missing, CellValue::Whole)
}

pub(super) fn number<'a>(number: Option<f64>) -> CellValue<'a> {
    number.map_or(CellValue::Missing, CellValue::Number)
}

pub(super) fn text<'a>(text: Option<impl Into<Cow<'a, str>>>) -> CellValue<'a> {
    text.map_or(CellValue::Missing, |text| CellValue::Text(text.into()))
}

/// A variant's name in results.
pub(super) fn name(variant: impl Serialize) -> Option<String> {
    serde_json::to_value(variant).ok()?.as_str().map(String::from)
}
