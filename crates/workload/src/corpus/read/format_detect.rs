//! How a file holds its rows, as its content shows.

use std::fs::File;
use std::io::Read;
use std::str::FromStr;

use csv::ByteRecord;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tailmark_util::table::refuse_binary;
use tailmark_util::text::decode;

use super::cells::Cells;
use super::read_stats::Note;
use super::source::{Source, unreadable};
use super::split::{Values, is_comment, lines};
use super::table::{BodyRow, Header, likely_names};
use super::{ReadOptions, no_prompts, parquet, table};

const HEAD_BYTES: u64 = 1 << 18;

/// What a user may say that a file is, where its content misleads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileFormat {
    Json,
    Csv,
    Text,
}

impl FromStr for FileFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "csv" | "tsv" => Ok(Self::Csv),
            "text" | "txt" => Ok(Self::Text),
            _ => Err("expected json, csv or text".into()),
        }
    }
}

pub(super) enum Layout {
    JsonLines,
    /// One array, or objects that take several lines each.
    JsonValues,
    Table(Header),
    Text {
        looks_like_table: bool,
    },
    Parquet(File),
}

#[derive(Clone)]
pub(super) enum Raw {
    Json(Vec<u8>),
    Cells(ByteRecord),
    /// A total or a statistic under a table.
    Summary,
    Line(Vec<u8>),
    Object(Map<String, Value>),
    /// Rows that were joined, and what is to be said of that.
    Session(Box<Cells>, Vec<Note>),
}

pub(super) struct Record {
    /// Of its first line, or in Parquet of the row.
    pub number: u64,
    pub raw: Raw,
}

impl Record {
    /// Roughly.
    pub fn bytes(&self) -> usize {
        fn size(value: &Value) -> usize {
            match value {
                Value::String(text) => text.len(),
                Value::Array(values) => values.iter().map(size).sum(),
                Value::Object(fields) => fields.values().map(size).sum(),
                _ => 8,
            }
        }
        match &self.raw {
            Raw::Json(bytes) | Raw::Line(bytes) => bytes.len(),
            Raw::Summary | Raw::Session(..) => 0,
            Raw::Cells(cells) => cells.as_slice().len(),
            Raw::Object(fields) => fields.values().map(size).sum(),
        }
    }
}

pub(super) type Records = Box<dyn Iterator<Item = Result<Record, String>>>;

impl Layout {
    pub fn of(source: &Source, reading: &ReadOptions) -> Result<Self, String> {
        if let Some(file) = source.parquet()? {
            return Ok(Self::Parquet(file));
        }
        let mut head = Vec::new();
        source.text().and_then(|text| text.take(HEAD_BYTES).read_to_end(&mut head)).map_err(unreadable)?;
        if head.len() as u64 == HEAD_BYTES {
            head.truncate(head.iter().rposition(u8::is_ascii).unwrap_or(0));
        }
        let head = decode(&head);
        refuse_binary(&head, "JSON, CSV, Parquet, or text without NUL bytes")?;
        if head.starts_with("version https://git-lfs") {
            return Err("is a Git LFS pointer, not the data; run `git lfs pull`".into());
        }
        // A name never decides what a file is. It only keeps a broken table from being sent as prose.
        let name = reading.place.to_lowercase();
        let by_name = name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.');
        let expected = reading.container.or_else(|| by_name?.1.parse().ok());
        let may_be = |container| reading.container.is_none_or(|told| told == container);
        if may_be(FileFormat::Json) && (reading.container.is_some() || is_json(&head)) {
            return Ok(if is_json_lines(&head) { Self::JsonLines } else { Self::JsonValues });
        }
        let is_surely_table = expected == Some(FileFormat::Csv) || !reading.columns.is_empty();
        if let Some(header) = Header::find(&head, &reading.columns, is_surely_table).filter(|_| may_be(FileFormat::Csv))
        {
            return Ok(Self::Table(header));
        }
        let (names, lower) = (likely_names(&head), head.trim_start().to_lowercase());
        match expected {
            _ if reading.container == Some(FileFormat::Text) => Ok(Self::Text { looks_like_table: false }),
            _ if lower.starts_with("<!doctype html") || lower.starts_with("<html") => {
                Err("is a web page, not the data; download the raw file".into())
            }
            _ if is_surely_table => {
                let names = names.unwrap_or_else(|| head.trim().lines().take(1).map(String::from).collect());
                Err(no_prompts(names.iter().map(String::as_str)))
            }
            Some(FileFormat::Json) => Ok(Self::JsonLines),
            _ => Ok(Self::Text { looks_like_table: names.is_some() }),
        }
    }

    pub fn records(&self, source: &Source, reading: &ReadOptions) -> Result<Records, String> {
        fn boxed<T: 'static>(
            pieces: impl Iterator<Item = Result<(u64, T), String>> + 'static,
            raw: fn(T) -> Raw,
        ) -> Records {
            Box::new(pieces.map(move |piece| piece.map(|(number, content)| Record { number, raw: raw(content) })))
        }
        let text = || source.text().map_err(unreadable);
        Ok(match self {
            Self::JsonLines => {
                boxed(lines(text()?).filter(|line| !line.as_ref().is_ok_and(|(_, it)| is_comment(it))), Raw::Json)
            }
            Self::JsonValues => boxed(Values::new(text()?), Raw::Json),
            Self::Text { .. } => boxed(lines(text()?), Raw::Line),
            Self::Table(header) => boxed(table::body(text()?, header.delimiter, header.last_line), |row| match row {
                BodyRow::Data(cells) => Raw::Cells(cells),
                BodyRow::Summary => Raw::Summary,
            }),
            Self::Parquet(file) => {
                let rows = parquet::rows(file.try_clone().map_err(unreadable)?, &reading.columns)?;
                boxed((1..).zip(rows).map(|(number, row)| Ok((number, row?))), Raw::Object)
            }
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::JsonLines => "JSON Lines",
            Self::JsonValues => "JSON",
            Self::Table(_) => "CSV",
            Self::Text { .. } => "plain text",
            Self::Parquet(_) => "Parquet",
        }
    }

    pub fn place(&self, number: u64) -> String {
        format!("{} {number}", if matches!(self, Self::Parquet(_)) { "row" } else { "line" })
    }
}

fn content_lines(head: &str) -> impl Iterator<Item = &str> {
    head.lines().filter(|line| !line.trim().is_empty() && !is_comment(line.trim_start().as_bytes()))
}

/// Prose may begin with a bracket too, and JSON Lines with a bad line.
pub(super) fn is_json(head: &str) -> bool {
    let opens = |text: &str| {
        let mut signs = text.chars().filter(|c| !c.is_whitespace());
        matches!(
            (signs.next(), signs.next()),
            (Some('{'), Some('"' | '\'' | '}')) | (Some('['), Some('{' | '[' | '"' | ']'))
        )
    };
    let first_lines: Vec<_> = content_lines(head).take(100).collect();
    opens(&first_lines.concat())
        || 2 * first_lines.iter().filter(|line| opens(line)).count() >= first_lines.len().max(1)
}

pub(super) fn is_json_lines(head: &str) -> bool {
    let mut lines = content_lines(head);
    let (first, second) = (lines.next().unwrap_or("").trim(), lines.next());
    let is_whole = |line: &str| serde_json::from_str::<IgnoredAny>(line.trim_end().trim_end_matches(',')).is_ok();
    match second {
        None => !first.starts_with(['[', '{']),
        Some(_) if first.starts_with('[') => is_whole(first),
        Some(second) => !first.starts_with('{') || is_whole(first) || second.starts_with('{'),
    }
}
