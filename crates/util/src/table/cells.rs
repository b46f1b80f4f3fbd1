//! Cells as people write them: headings, flags, and numbers in any locale.

use crate::text::{is_among, printable};
use crate::{ParseResult, bail};

const MISSING: [&str; 12] = ["", "-", "–", "—", "na", "n/a", "nan", "null", "none", "inf", "-inf", "infinity"];
/// Their squares must stay finite.
const MAX_MAGNITUDE: f64 = 1e100;

pub fn trim_cell(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}' | '"'))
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

/// Empty, or what a spreadsheet or a program writes for no value.
pub fn is_missing(cell: &str) -> bool {
    let is_formula_error = cell.len() > 1 && cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A");
    is_formula_error || MISSING.iter().any(|missing| cell.eq_ignore_ascii_case(missing))
}

/// A flag as spreadsheets and programs write it, in lower case.
pub fn parse_flag(cell: &str) -> Option<bool> {
    let is_true = is_among("true t yes y 1 1.0", cell);
    (is_true || is_among("false f no n 0 0.0", cell)).then_some(is_true)
}

pub fn is_number(cell: &str) -> bool {
    RawNumber::read(cell).is_some()
}

/// A number whose decimal mark is not yet known.
pub struct RawNumber {
    digits: String,
    /// What follows it, such as `ms` or `%`.
    pub unit: String,
}

impl RawNumber {
    pub fn read(cell: &str) -> Option<Self> {
        let is_grouping = |c: char| c.is_whitespace() || matches!(c, '\'' | '’' | '_');
        let cell = cell.trim_start_matches(['=', '\'', '"', '$']).replace(['−', '–'], "-");
        let digits = cell.trim_end_matches(|c: char| c.is_alphabetic() || c.is_whitespace() || "%/×".contains(c));
        let unit = cell[digits.len()..].trim().to_lowercase();
        // A space groups thousands, but also stands between the parts of a date.
        if digits.split(is_grouping).skip(1).any(|group| group.split(['.', ',']).next().is_some_and(|it| it.len() != 3))
        {
            return None;
        }
        let written = Self { digits: digits.replace(is_grouping, ""), unit };
        (written.unit.chars().count() <= 8 && (written.with_mark('.').is_some() || written.with_mark(',').is_some()))
            .then_some(written)
    }

    /// Its value if `mark` is the decimal mark.
    pub fn with_mark(&self, mark: char) -> Option<f64> {
        let (whole, fraction) = self.digits.split_at(self.digits.find(mark).unwrap_or(self.digits.len()));
        let mut groups = whole.trim_start_matches(['+', '-']).split(if mark == '.' { ',' } else { '.' });
        let first = groups.next()?;
        let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !groups.all(|group| may_lead && group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit())) {
            return None;
        }
        format!("{}{}", whole.replace(['.', ','], ""), fraction.replacen(mark, ".", 1)).parse().ok()
    }

    /// The decimal mark, where only one of the two gives a number.
    fn shows_mark(&self) -> Option<char> {
        match (self.with_mark('.'), self.with_mark(',')) {
            (Some(_), None) => Some('.'),
            (None, Some(_)) => Some(','),
            _ => None,
        }
    }
}

/// The decimal mark of a file, where its numbers show one.
#[derive(Clone, Copy, Default)]
pub struct DecimalSeparator {
    mark: Option<char>,
    delimiter: Option<u8>,
}

impl DecimalSeparator {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: Option<u8>) -> Self {
        let mut marks = cells.filter_map(|cell| RawNumber::read(cell)?.shows_mark());
        Self { mark: marks.next().filter(|first| marks.all(|mark| mark == *first)), delimiter }
    }

    /// `beside_hundreds`: its column also has whole numbers of three digits, so `1,024` may well be thousands.
    pub fn value(self, written: &RawNumber, beside_hundreds: bool) -> ParseResult<f64> {
        let has = |mark| written.digits.contains(mark);
        let assumed = match self.delimiter {
            _ if !has(',') && !has('.') => Some('.'),
            Some(b',') => Some('.'),
            // Files with semicolons come from locales of either mark.
            Some(b';') => None,
            _ if has('.') && !beside_hundreds => Some('.'),
            _ => None,
        };
        let shown = || printable(&written.digits, 40);
        let value = written.shows_mark().or(self.mark).or(assumed).and_then(|mark| written.with_mark(mark));
        match value {
            None => bail!(
                "'{}' may have decimals or thousands; write it without grouping, or with a fourth decimal",
                shown()
            ),
            Some(value) if value.abs() < MAX_MAGNITUDE => Ok(value),
            Some(_) => bail!("'{}' is past the limit of 1e100", shown()),
        }
    }
}
