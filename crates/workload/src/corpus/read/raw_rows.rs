//! A small file's rows as they are, for readers that give the columns meanings of their own.

use std::collections::BTreeSet;
use std::io;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};
use tailmark_util::json::cause_of;
use tailmark_util::table::{Header, NO_DELIMITER, require_named, trimmed_cells};
use tailmark_util::text::{decode_piece, printable};
use tailmark_util::{FileError, ParseError, ParseResult, ensure};

use super::Column;
use super::column_roles::{Role, fold};
use super::layout::{Layout, Place, Raw, Record, is_json};
use super::record::json_text;
use super::source::Source;

const LIMIT_MIB: u64 = 256;
const MAX_ROWS: usize = 1_000_000;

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
        Self::parse(path, known).map_err(FileError::of(path))
    }

    fn parse(path: &Path, known: &[&str]) -> ParseResult<Self> {
        let source = Source::open(path)?;
        let layout = source.parquet()?.map_or_else(|| text_layout(&source, known), |file| Ok(Layout::Parquet(file)))?;
        let columns: Vec<_> = known.iter().map(|it| Column { role: Role::Prompt, name: it.to_string() }).collect();
        // Rows are counted before any is kept, since each takes many times its size.
        let count = layout.records(&source, &columns)?.map_while(Result::ok).take(MAX_ROWS + 1).count();
        ensure!(count <= MAX_ROWS, "exceeds the limit of 1,000,000 rows");
        let (mut rows, mut left_out, mut names) = (Vec::new(), Vec::new(), &[][..]);
        if let Layout::Table(header, _) = &layout {
            names = &header.names;
            left_out.extend(header.units.iter().map(|(line, _)| *line));
        }
        for record in layout.records(&source, &columns)? {
            let Record { place: Place { number: line, .. }, raw } = record?;
            match raw {
                Raw::Object(object) => rows.push(RawRow::new(line, object)),
                Raw::Json(bytes) => {
                    let object = serde_json::from_str::<Map<_, _>>(json_text(&decode_piece(&bytes)));
                    let wrong = |error| ParseError::at(line, format!("is not a JSON object ({})", cause_of(&error)));
                    rows.push(RawRow::new(line, object.map_err(wrong)?));
                }
                Raw::Cells(record) if trimmed_cells(&record) != names => {
                    require_named(line, trimmed_cells(&record).len(), names.len())?;
                    let cells = record.iter().map(|cell| decode_piece(cell).trim().into());
                    rows.push(RawRow::new(line, names.iter().cloned().zip(cells)));
                }
                Raw::Summary => left_out.push(line),
                Raw::Cells(_) | Raw::Line(_) | Raw::Joined { .. } | Raw::Bad(_) => {}
            }
        }
        rows.retain(|row| !row.cells.is_empty());
        ensure!(!rows.is_empty(), "has no rows");
        let name = printable(&path.file_name().unwrap_or_default().to_string_lossy(), 200);
        let ((sha256, _), unread) = (source.digests()?, layout.unread(&columns)?);
        Ok(Self { name, sha256, delimiter: layout.delimiter(), rows, left_out, unread })
    }

    /// The columns that hold something and are not among `used`. Of each of the `alternatives`, a row's first is used.
    pub fn unused(&self, used: &[&str], alternatives: &[&[&str]]) -> BTreeSet<String> {
        let folded = |names: &[&str]| names.iter().map(|name| fold(name)).collect::<Vec<_>>();
        let used = BTreeSet::from_iter(folded(used));
        let alternatives: Vec<_> = alternatives.iter().map(|names| folded(names)).collect();
        let mut unused: BTreeSet<_> = self.unread.iter().map(String::as_str).collect();
        for row in &self.rows {
            let is_filled = |name: &&String| row.cells.contains_key(*name);
            let firsts: Vec<_> = alternatives.iter().filter_map(|names| names.iter().find(is_filled)).collect();
            let left = row.cells.keys().filter(|name| !used.contains(*name) && !firsts.contains(name));
            unused.extend(left.map(|name| row.spelling(name)));
        }
        unused.into_iter().filter(|name| !name.is_empty()).map(|name| printable(name, 40)).collect()
    }
}

fn text_layout(source: &Source, known: &[&str]) -> ParseResult<Layout> {
    let length = io::copy(&mut source.text()?.take((LIMIT_MIB << 20) + 1), &mut io::sink())?;
    ensure!(length <= LIMIT_MIB << 20, "is larger than the limit of {LIMIT_MIB} MiB");
    let (head, known) = (source.head("JSON Lines or CSV")?, BTreeSet::from_iter(known.iter().map(|name| fold(name))));
    if is_json(&head) {
        return Ok(Layout::of_json(&head));
    }
    // A single letter is as likely to be a cell as a column's name.
    let is_known = |name: &&String| name.len() > 1 && known.contains(&fold(name));
    let score = |it: &Header| (it.delimiter != NO_DELIMITER).then(|| it.names.iter().filter(is_known).count());
    Ok(Layout::Table(Header::find(&head, score).ok_or("has no header row")?, Vec::new()))
}
