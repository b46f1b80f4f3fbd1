//! A small file's rows as they are, for readers that give the columns meanings of their own.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use serde_json::{Map, Value};
use tailmark_util::file::FileError;
use tailmark_util::table::{DELIMITERS, refuse_binary, told_delimiter};
use tailmark_util::text::{decode, printable};

use super::column_roles::{Column, ColumnRole, fold};
use super::format_detect::{is_json, is_json_lines};
use super::source::{Source, unreadable};
use super::split::{Piece, Values, is_comment, lines};
use super::table::{BodyRow, MAX_TITLE_ROWS, cells_of};
use super::{parquet, table};

const LIMIT_MIB: u64 = 256;
const MAX_ROWS: usize = 1_000_000;
const HEAD_BYTES: usize = 1 << 18;

#[derive(Default)]
pub struct RawTable {
    /// Without its folders.
    pub name: String,
    pub sha256: String,
    /// Of a table, whose cells are all text.
    pub delimiter: Option<u8>,
    pub rows: Vec<RawRow>,
    /// The lines of a table's units, totals and statistics.
    pub left_out: Vec<u64>,
    /// The columns of a Parquet file that were not decoded.
    unread: Vec<String>,
}

pub struct RawRow {
    pub line: u64,
    /// By their names in lower case, without spaces and signs.
    cells: Map<String, Value>,
    /// The names that the file spells otherwise.
    spellings: Vec<String>,
}

impl RawRow {
    fn new(line: u64, cells: impl IntoIterator<Item = (String, Value)>) -> Self {
        let is_filled = |cell: &Value| !cell.is_null() && cell.as_str().is_none_or(|text| !text.trim().is_empty());
        let mut row = Self { line, cells: Map::new(), spellings: Vec::new() };
        for (name, cell) in cells.into_iter().filter(|(_, cell)| is_filled(cell)) {
            let folded = fold(&name);
            row.spellings.extend((folded != name).then_some(name));
            row.cells.insert(folded, cell);
        }
        row
    }

    fn spelling<'a>(&'a self, folded: &'a str) -> &'a str {
        self.spellings.iter().find(|name| fold(name) == folded).map_or(folded, String::as_str)
    }

    /// The first of these that it has, and that is not blank.
    pub fn get<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<&Value> {
        names.into_iter().find_map(|name| self.cells.get(&fold(name)))
    }

    pub fn names(&self) -> String {
        self.cells.keys().take(12).map(|name| printable(self.spelling(name), 24)).collect::<Vec<_>>().join(", ")
    }
}

impl RawTable {
    /// JSON Lines, JSON, a table or Parquet, packed or not. A table's header is the row with the most `known` names.
    pub fn read(path: &Path, known: &[&str]) -> Result<Self, FileError> {
        let read = || {
            let source = Source::open(path)?;
            let mut file = match source.parquet()? {
                Some(file) => {
                    let columns: Vec<_> =
                        known.iter().map(|name| Column { role: ColumnRole::Prompt, name: name.to_string() }).collect();
                    let rows = || parquet::rows(file.try_clone().map_err(unreadable)?, &columns);
                    require_few(rows()?)?;
                    let rows = (1..).zip(rows()?).map(|(line, row)| Ok(RawRow::new(line, row?)));
                    let unread = parquet::unread(file.try_clone().map_err(unreadable)?, &columns)?;
                    Self { rows: rows.collect::<Result<_, String>>()?, unread, ..Self::default() }
                }
                None => of_text(&source, known)?,
            };
            file.rows.retain(|row| !row.cells.is_empty());
            if file.rows.is_empty() {
                return Err("has no rows".into());
            }
            let name = printable(&path.file_name().unwrap_or_default().to_string_lossy(), 200);
            Ok(Self { name, sha256: source.digests().map_err(unreadable)?.sha256, ..file })
        };
        read().map_err(|problem: String| FileError::new(path, problem))
    }

    /// The columns that hold something and are not among `used`. Of each of the `alternatives`, a row's first is used.
    pub fn unused(&self, used: &[&str], alternatives: &[&[&str]]) -> BTreeSet<String> {
        let folded = |names: &[&str]| names.iter().map(|name| fold(name)).collect::<Vec<_>>();
        let used = BTreeSet::from_iter(folded(used));
        let alternatives: Vec<_> = alternatives.iter().map(|names| folded(names)).collect();
        let mut unused: BTreeSet<_> = self.unread.iter().map(String::as_str).collect();
        for row in &self.rows {
            let firsts: Vec<_> = alternatives
                .iter()
                .filter_map(|names| names.iter().find(|name| row.cells.contains_key(*name)))
                .collect();
            let left = row.cells.keys().filter(|name| !used.contains(*name) && !firsts.contains(name));
            unused.extend(left.map(|name| row.spelling(name)));
        }
        unused.into_iter().filter(|name| !name.is_empty()).map(|name| printable(name, 40)).collect()
    }
}

/// Rows are counted before any is kept, since each takes many times its size.
fn require_few<T>(rows: impl Iterator<Item = Result<T, String>>) -> Result<(), String> {
    match rows.map_while(Result::ok).nth(MAX_ROWS) {
        Some(_) => Err("passes the limit of 1,000,000 rows".into()),
        None => Ok(()),
    }
}

fn of_text(source: &Source, known: &[&str]) -> Result<RawTable, String> {
    let unpacked = || source.text().map(|text| text.take((LIMIT_MIB << 20) + 1));
    let length = unpacked().and_then(|mut text| io::copy(&mut text, &mut io::sink())).map_err(unreadable)?;
    if length > LIMIT_MIB << 20 {
        return Err(format!("is larger than the limit of {LIMIT_MIB} MiB"));
    }
    let mut bytes = Vec::with_capacity(length as usize);
    unpacked().and_then(|mut text| text.read_to_end(&mut bytes)).map_err(unreadable)?;
    let text = decode(&bytes);
    let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
    refuse_binary(head, "JSON Lines or CSV")?;
    if !is_json(head) {
        return of_table(&text, head, known);
    }
    let pieces = || -> Box<dyn Iterator<Item = Result<Piece, String>> + '_> {
        match is_json_lines(head) {
            true => Box::new(lines(text.as_bytes()).filter(|line| !line.as_ref().is_ok_and(|(_, it)| is_comment(it)))),
            false => Box::new(Values::new(text.as_bytes())),
        }
    };
    require_few(pieces())?;
    let mut rows = Vec::new();
    for piece in pieces() {
        let (line, json) = piece?;
        let json = json.trim_ascii_end();
        let object: Map<_, _> = serde_json::from_slice(json.strip_suffix(b",").unwrap_or(json)).map_err(|error| {
            let message = error.to_string();
            format!("line {line}: is not a JSON object ({})", message.split(" at line ").next().unwrap_or_default())
        })?;
        rows.push(RawRow::new(line, object));
    }
    Ok(RawTable { rows, ..RawTable::default() })
}

fn of_table(text: &str, head: &str, known: &[&str]) -> Result<RawTable, String> {
    let (told, known): (_, Vec<_>) = (told_delimiter(head), known.iter().map(|name| fold(name)).collect());
    let candidates = told.map_or(DELIMITERS.to_vec(), |told| vec![told]).into_iter().flat_map(|delimiter| {
        let rows = table::rows(head.as_bytes(), delimiter).map_while(Result::ok).skip(told.iter().count());
        rows.take(MAX_TITLE_ROWS).map(move |(line, record)| (delimiter, line, cells_of(&record)))
    });
    // A single letter is as likely to be a cell as a column's name.
    let merit = |names: &[String]| names.iter().filter(|name| name.len() > 1 && known.contains(&fold(name))).count();
    let header = candidates.min_by_key(|(_, line, names)| (usize::MAX - merit(names), *line, usize::MAX - names.len()));
    let (delimiter, header_line, names) = header.ok_or("has no header row")?;
    let last_line = table::units_under(head, delimiter, header_line, names.len()).map_or(header_line, |(line, _)| line);
    let body = || table::body(text.as_bytes(), delimiter, last_line);
    require_few(body())?;
    let (mut rows, mut left_out) = (Vec::new(), Vec::from_iter((last_line > header_line).then_some(last_line)));
    for row in body() {
        let (line, row) = row?;
        let BodyRow::Data(record) = row else {
            left_out.push(line);
            continue;
        };
        let trimmed = cells_of(&record);
        if trimmed == names {
            continue;
        }
        if trimmed.len() > names.len() {
            let advice = "name every column, and put quotes round a value that holds the separator";
            return Err(format!("line {line}: {} cells under a header of {}; {advice}", trimmed.len(), names.len()));
        }
        let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().into());
        rows.push(RawRow::new(line, names.iter().cloned().zip(cells)));
    }
    Ok(RawTable { delimiter: Some(delimiter), rows, left_out, ..RawTable::default() })
}
