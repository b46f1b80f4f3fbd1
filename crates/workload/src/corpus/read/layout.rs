//! How a file holds its rows, as its content shows.

use std::fs::File;
use std::io::BufRead;
use std::str::FromStr;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tailmark_util::table::{ByteRecord, Header, MAX_ROW_BYTES, likely_names, row_too_long};
use tailmark_util::{ParseError, ParseResult, bail, ensure, jsonl};

use super::column_roles::{Key, Role, key_of};
use super::source::Source;
use super::{Column, ReadOptions, no_prompts, parquet};

/// What a user may say that a file is, where its content misleads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileFormat {
    Json,
    Csv,
    Text,
}

impl FromStr for FileFormat {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        match text.to_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "csv" | "tsv" => Ok(Self::Csv),
            "text" | "txt" => Ok(Self::Text),
            _ => bail!("expected json, csv or text"),
        }
    }
}

pub(super) enum Layout {
    JsonLines,
    /// One array, or objects that take several lines each.
    JsonValues,
    /// With what each column holds.
    Table(Header, Vec<Option<Key>>),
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
    /// Lines that make one row, and their size.
    Joined {
        row: Map<String, Value>,
        bytes: usize,
    },
    Bad(ParseError),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// Among those of a folder.
    pub file: u32,
    /// Of a record's first line, or in Parquet of the row.
    pub number: u64,
}

pub(super) struct Record {
    pub place: Place,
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
            Raw::Summary | Raw::Bad(_) => 0,
            Raw::Joined { bytes, .. } => *bytes,
            Raw::Cells(cells) => cells.as_slice().len(),
            Raw::Object(fields) => fields.values().map(size).sum(),
        }
    }
}

pub(super) type Records = Box<dyn Iterator<Item = ParseResult<Record>>>;

impl Layout {
    pub fn of(source: &Source, name: &str, options: &ReadOptions) -> ParseResult<Self> {
        if let Some(file) = source.parquet()? {
            return Ok(Self::Parquet(file));
        }
        let head = source.head("JSON, CSV, Parquet, or text without NUL bytes")?;
        ensure!(!head.starts_with("version https://git-lfs"), "is a Git LFS pointer, not the data; run `git lfs pull`");
        // A name never decides what a file is. It only keeps a broken table from being sent as prose.
        let name = name.to_lowercase();
        let by_name = name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.');
        let expected = options.container.or_else(|| by_name?.1.parse().ok());
        let may_be = |container| options.container.is_none_or(|given| given == container);
        if may_be(FileFormat::Json) && (options.container.is_some() || is_json(&head)) {
            return Ok(Self::of_json(&head));
        }
        let is_surely_table = expected == Some(FileFormat::Csv) || !options.columns.is_empty();
        let table = Self::of_table(&head, &options.columns, is_surely_table);
        if let Some(table) = table.filter(|_| may_be(FileFormat::Csv)) {
            return Ok(table);
        }
        let (names, lower) = (likely_names(&head), head.trim_start().to_lowercase());
        match expected {
            _ if options.container == Some(FileFormat::Text) => Ok(Self::Text { looks_like_table: false }),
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

    pub fn of_json(head: &str) -> Self {
        if is_json_lines(head) { Self::JsonLines } else { Self::JsonValues }
    }

    /// Its header is the row with the most names that are known, if that names prompts or their lengths.
    fn of_table(head: &str, columns: &[Column], is_surely_table: bool) -> Option<Self> {
        let keys_of = |header: &Header| header.names.iter().map(|name| key_of(name, columns)).collect::<Vec<_>>();
        let header = Header::find(head, |header| {
            let known: Vec<_> = keys_of(header).into_iter().flatten().collect();
            // One word among lines of prose makes no header.
            let is_credible = is_surely_table || !header.has_title || known.len() > 1;
            (is_credible && known.iter().any(|key| key.role.is_content())).then_some(known.len())
        })?;
        let mut keys = keys_of(&header);
        for (key, unit) in keys.iter_mut().zip(header.units.iter().flat_map(|(_, units)| units)) {
            if let Some(key @ Key { role: Role::Time | Role::Think, .. }) = key {
                key.unit = key.unit.or(unit.trim_matches(['(', ')', '[', ']']).parse().ok());
            }
        }
        Some(Self::Table(header, keys))
    }

    pub fn records(&self, source: &Source, columns: &[Column]) -> ParseResult<Records> {
        fn boxed<T: 'static>(
            pieces: impl Iterator<Item = ParseResult<(u64, T)>> + 'static,
            raw: fn(T) -> Raw,
        ) -> Records {
            Box::new(pieces.map(move |piece| {
                piece.map(|(number, content)| Record { place: Place { file: 0, number }, raw: raw(content) })
            }))
        }
        let lines = |text| jsonl::lines(text, MAX_ROW_BYTES, row_too_long).map(|it| it.map(|it| (it.number, it.bytes)));
        let is_value = |line: &ParseResult<(_, Vec<u8>)>| !line.as_ref().is_ok_and(|(_, bytes)| is_comment(bytes));
        Ok(match self {
            Self::JsonLines => boxed(lines(source.text()?).filter(is_value), Raw::Json),
            Self::JsonValues => boxed(json_values(source.text()?), Raw::Json),
            Self::Text { .. } => boxed(lines(source.text()?), Raw::Line),
            Self::Table(header, _) => boxed(header.body(source.text()?), |row| row.map_or(Raw::Summary, Raw::Cells)),
            Self::Parquet(file) => boxed(parquet::rows(file, columns)?, Raw::Object),
        })
    }

    /// The columns that [`Self::records`] does not decode.
    pub fn unread(&self, columns: &[Column]) -> ParseResult<Vec<String>> {
        if let Self::Parquet(file) = self { parquet::unread(file, columns) } else { Ok(Vec::new()) }
    }

    pub fn delimiter(&self) -> Option<u8> {
        if let Self::Table(header, _) = self { Some(header.delimiter) } else { None }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::JsonLines => "JSON Lines",
            Self::JsonValues => "JSON",
            Self::Table(..) => "CSV",
            Self::Text { .. } => "plain text",
            Self::Parquet(_) => "Parquet",
        }
    }

    pub fn place(&self, number: u64) -> String {
        format!("{} {number}", if matches!(self, Self::Parquet(_)) { "row" } else { "line" })
    }
}

/// Between values of JSON. The fence is what a paste from Markdown brings along.
fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.starts_with(b"//") || line.starts_with(b"```")
}

fn content_lines(head: &str) -> impl Iterator<Item = &str> {
    head.lines().filter(|line| !line.trim().is_empty() && !is_comment(line.trim_start().as_bytes()))
}

/// Prose may begin with a bracket too, and JSON Lines with a bad line.
pub(super) fn is_json(head: &str) -> bool {
    let opens = |text: &str| {
        let mut signs = text.chars().filter(|c| !c.is_whitespace());
        let start = (signs.next(), signs.next());
        matches!(start, (Some('{'), Some('"' | '\'' | '}')) | (Some('['), Some('{' | '[' | '"' | ']')))
    };
    let first_lines: Vec<_> = content_lines(head).take(100).collect();
    opens(&first_lines.concat())
        || 2 * first_lines.iter().filter(|line| opens(line)).count() >= first_lines.len().max(1)
}

fn is_json_lines(head: &str) -> bool {
    let mut lines = content_lines(head);
    let (first, second) = (lines.next().unwrap_or("").trim(), lines.next());
    let is_whole = |line: &str| serde_json::from_str::<IgnoredAny>(line.trim_end().trim_end_matches(',')).is_ok();
    match second {
        None => !first.starts_with(['[', '{']),
        Some(_) if first.starts_with('[') => is_whole(first),
        Some(second) => !first.starts_with('{') || is_whole(first) || second.starts_with('{'),
    }
}

/// A value's bytes, and the line on which it begins.
type Piece = (u64, Vec<u8>);

fn cut_short(line: u64) -> ParseError {
    ParseError::at(line, "the file ends before this JSON does; it was cut short, or lacks a bracket or a quote")
}

/// The elements of arrays at the top of a document, and the objects there. The document is never whole in memory.
fn json_values(mut text: impl BufRead) -> impl Iterator<Item = ParseResult<Piece>> {
    let (mut line, mut is_in_array) = (1, false);
    let mut next = move || {
        loop {
            match text.fill_buf()?.first() {
                None if is_in_array => return Err(cut_short(line)),
                None => return Ok(None),
                Some(b'\n') => line += 1,
                Some(b' ' | b'\t' | b',' | 0x1a) => {}
                Some(b'#' | b'/' | b'`') => {
                    text.skip_until(b'\n')?;
                    line += 1;
                    continue;
                }
                Some(b'[') if !is_in_array => is_in_array = true,
                Some(b']') if is_in_array => is_in_array = false,
                Some(_) => return json_value(&mut text, &mut line).map(Some),
            }
            text.consume(1);
        }
    };
    std::iter::from_fn(move || next().transpose())
}

fn json_value(text: &mut impl BufRead, line: &mut u64) -> ParseResult<Piece> {
    let (first_line, mut value) = (*line, Vec::new());
    let (mut depth, mut is_in_string, mut is_escaped) = (0i64, false, false);
    loop {
        let chunk = text.fill_buf()?;
        if chunk.is_empty() {
            return if depth > 0 || is_in_string { Err(cut_short(first_line)) } else { Ok((first_line, value)) };
        }
        let end = chunk.iter().position(|byte| {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' if is_in_string => is_escaped = true,
                b'"' => is_in_string = !is_in_string,
                _ if is_in_string => return false,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                b',' | b'\n' => {}
                _ => return false,
            }
            depth <= 0 && !is_in_string
        });
        let taken = end.map_or(chunk.len(), |end| end + 1);
        value.extend_from_slice(&chunk[..taken]);
        *line += memchr::memchr_iter(b'\n', &chunk[..taken]).count() as u64;
        text.consume(taken);
        if value.len() > MAX_ROW_BYTES {
            return Err(row_too_long(first_line));
        }
        if end.is_some() {
            return Ok((first_line, value));
        }
    }
}
