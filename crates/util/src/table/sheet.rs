//! A small table whose names are unknown, held whole. Its separator is found from the shape of its lines.

use super::header::{DELIMITERS, declared_delimiter};
use super::rows::{MAX_COLUMNS, rows};
use super::{narrow, require_named, trimmed_cells};
use crate::{ParseError, ParseResult, ensure};

const MAX_CELLS: usize = 2_000_000;
const ROWS_SNIFFED: usize = 200;

pub struct Line {
    pub number: u64,
    /// Trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
}

impl Line {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> ParseError {
        ParseError::at(self.number, problem)
    }

    /// Fails if this line has cells beyond `header`'s.
    pub fn fit(&self, header: &Line) -> ParseResult<()> {
        require_named(self.number, self.cells.len(), header.cells.len())
    }
}

pub struct Sheet {
    /// Those that hold anything.
    pub lines: Vec<Line>,
    /// `None` for a single column.
    pub delimiter: Option<u8>,
}

impl Sheet {
    pub fn parse(text: &str) -> ParseResult<Self> {
        refuse_binary(text, "a CSV file")?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let declared = declared_delimiter(&text);
        let by_preference = || DELIMITERS.into_iter().find(|delimiter| splits(&text, *delimiter));
        let delimiter = declared.or_else(|| is_plainly_csv(&text).then_some(b',')).or_else(by_preference);
        let (mut lines, mut cells) = (Vec::new(), 0);
        for line in cut(&text, delimiter.unwrap_or(0)).skip(usize::from(declared.is_some())) {
            let line = line?;
            cells += line.cells.len();
            if cells > MAX_CELLS {
                return Err(too_large(line.number));
            }
            lines.push(line);
        }
        Ok(Self { lines, delimiter })
    }
}

/// Fails for a file that is empty or holds no text, given its beginning or all of it.
pub fn refuse_binary(text: &str, wanted: &str) -> ParseResult<()> {
    let is_workbook = text.starts_with("PK\x03\x04") || text.starts_with("ÐÏ\x11");
    ensure!(!is_workbook, "is a workbook or an archive; save the sheet as CSV");
    ensure!(!text.trim().is_empty(), "is empty");
    ensure!(!text.contains('\0'), "is not text; give {wanted}");
    Ok(())
}

/// Whether commas alone cut the first line, and as often as each line after it. Other separators are then text.
fn is_plainly_csv(text: &str) -> bool {
    let rows = rows(text.as_bytes(), b',', usize::MAX).take(ROWS_SNIFFED);
    let widths: Vec<_> = rows.map(|row| row.map_or(0, |(_, cells)| cells.len())).collect();
    let has_others = text.lines().next().is_some_and(|first| first.contains(['\t', ';', '|']));
    !has_others && widths.iter().all(|width| *width > 2 && *width == widths[0])
}

/// Whether `delimiter` cuts a line with words in it, and a line after that, into several cells.
fn splits(text: &str, delimiter: u8) -> bool {
    let lines: Result<Vec<_>, _> = cut(text, delimiter).take(ROWS_SNIFFED).collect();
    // It cuts a line into too many, which reading the table will say.
    let Ok(lines) = lines else { return true };
    let mut split = lines.iter().filter(|line| line.filled().count() > 1);
    split.any(|line| line.filled().any(|cell| cell.chars().any(char::is_alphabetic)))
        && (split.next().is_some() || !text.trim().contains('\n'))
}

fn cut(text: &str, delimiter: u8) -> impl Iterator<Item = ParseResult<Line>> {
    let line = |(number, record)| {
        let cells: Vec<String> = trimmed_cells(&record).iter().map(|cell| cell.chars().map(narrow).collect()).collect();
        if cells.len() > MAX_COLUMNS { Err(too_large(number)) } else { Ok(Line { number, cells }) }
    };
    let rows = rows(text.as_bytes(), delimiter, usize::MAX);
    let lines = rows.map(move |row| row.map_err(|error| too_large(error.line.unwrap_or(1))).and_then(line));
    lines.filter(|line| !line.as_ref().is_ok_and(|line| line.cells.is_empty()))
}

fn too_large(line: u64) -> ParseError {
    ParseError::at(line, "the table exceeds the limit of 2,000 columns or 2,000,000 cells")
}
