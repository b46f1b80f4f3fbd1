//! Delimited text as spreadsheets save it, cut into rows of cells.

use super::{RowError, Rows};
use crate::text::printable;
use crate::{ParseError, ParseResult, bail, ensure};

/// In the order of preference: a comma in a file that has one of the others is a decimal comma, or prose.
pub const DELIMITERS: [u8; 4] = *b"\t;|,";
pub const MAX_COLUMNS: usize = 2000;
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
        let (own, named) = (self.cells.len(), header.cells.len());
        let advice = "name every column, and put quotes round a value that holds the separator";
        if own > named { Err(self.error(format!("{own} cells under a header of {named}; {advice}"))) } else { Ok(()) }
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
        let told = told_delimiter(&text);
        let by_preference = || DELIMITERS.into_iter().find(|delimiter| splits(&text, *delimiter));
        let delimiter = told.or_else(|| is_plainly_csv(&text).then_some(b',')).or_else(by_preference);
        let (mut lines, mut cells) = (Vec::new(), 0);
        for line in cut(&text, delimiter.unwrap_or(0)).skip(usize::from(told.is_some())) {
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
    if text.starts_with("PK\x03\x04") || text.starts_with("ÐÏ\x11") {
        bail!("is a workbook or an archive; save the sheet as CSV");
    }
    ensure!(!text.trim().is_empty(), "is empty");
    ensure!(!text.contains('\0'), "is not text; give {wanted}");
    Ok(())
}

/// The separator that a first line such as `sep=;` names.
pub fn told_delimiter(text: &str) -> Option<u8> {
    text.lines().next()?.trim_matches('"').to_lowercase().strip_prefix("sep=")?.bytes().next()
}

pub fn trim_cell(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}' | '"'))
}

/// Whether commas alone cut the first line, and as often as each line after it. Other separators are then text.
fn is_plainly_csv(text: &str) -> bool {
    let rows = Rows::new(text.as_bytes(), b',', usize::MAX).take(ROWS_SNIFFED);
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
    let cell = |bytes: &[u8]| trim_cell(&String::from_utf8_lossy(bytes)).chars().map(narrow).collect::<String>();
    Rows::new(text.as_bytes(), delimiter, usize::MAX).filter_map(move |row| match row {
        Ok((number, record)) => {
            let mut cells: Vec<_> = record.iter().map(cell).collect();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
            Some(if cells.len() > MAX_COLUMNS { Err(too_large(number)) } else { Ok(Line { number, cells }) })
        }
        Err(RowError::Wide(number) | RowError::Long(number)) => Some(Err(too_large(number))),
        Err(RowError::Unreadable(error)) => Some(Err(error.into())),
    })
}

fn too_large(line: u64) -> ParseError {
    ParseError::at(line, "the table passes the limit of 2,000 columns or 2,000,000 cells")
}

/// East Asian keyboards type a full-width form of each ASCII character.
pub fn narrow(c: char) -> char {
    if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c }
}

/// A heading as a name: `TTFT p95 (ms)` is `ttft_p95_ms`.
pub fn name_of(heading: &str) -> String {
    let lower = printable(heading, 200).to_lowercase().replace('%', " pct ").replace(['µ', 'μ'], "u");
    let words = lower.split(|c: char| !c.is_alphanumeric() && c != '.').map(|word| word.trim_matches('.'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}
