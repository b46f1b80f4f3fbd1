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
