//! Cells as people write them: headings, flags, and numbers and lists of them in any locale.

use crate::text::{is_among, printable};
use crate::{ParseResult, bail, ensure};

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
        let is_odd = |group: &str| group.split(['.', ',']).next().is_some_and(|it| it.len() != 3);
        if digits.split(is_grouping).skip(1).any(is_odd) {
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
        let advice = "write it without a thousands separator, or with a fourth decimal";
        let shown = || printable(&written.digits, 40);
        let value = written.shows_mark().or(self.mark).or(assumed).and_then(|mark| written.with_mark(mark));
        match value {
            None => bail!("'{}' may have decimals or thousands; {advice}", shown()),
            Some(value) if value.abs() < MAX_MAGNITUDE => Ok(value),
            Some(_) => bail!("'{}' exceeds the limit of 1e100", shown()),
        }
    }
}

/// The items between its commas. `1,024` and `1,500` are refused; `1,128`, `50,100` and `1, 500` are lists.
pub fn split_numbers(text: &str) -> ParseResult<Vec<&str>> {
    let items: Vec<_> = text.split(',').collect();
    let number = |at: Option<usize>| items.get(at?)?.trim().parse::<f64>().ok();
    for (at, pair) in items.windows(2).enumerate() {
        let (head, tail) = (pair[0].trim(), pair[1].split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default());
        let (Ok(thousands @ 1..1000), Ok(rest), 3) = (head.parse::<u32>(), tail.parse::<u32>(), tail.len()) else {
            continue;
        };
        let joined = 1000 * thousands + rest;
        let is_likely =
            joined.is_power_of_two() || (!rest.is_power_of_two() && (thousands < 10 || rest > 20 * thousands));
        // As one number it would have to fit between its neighbours, and its first part would not.
        let fits = number(at.checked_sub(1)).is_none_or(|before| (thousands.into()..joined.into()).contains(&before))
            && number(Some(at + 2)).is_none_or(|after| after > joined.into());
        ensure!(rest >= 100, "a comma separates values; write {joined} without separators");
        if is_likely && fits {
            bail!(
                "{head},{tail} may be one number or two; write {joined} without separators, or a list with a space \
                 after the comma, as in '{head}, {tail}'"
            );
        }
    }
    Ok(items.into_iter().map(str::trim).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouped_thousands_are_not_taken_for_lists() {
        for text in ["1,024", "1,500", "2,500.5", "8,192", "16,384", "12,500", "512,1,024", "500,1,500", "1,500,3000"] {
            assert!(split_numbers(text).is_err_and(|error| error.message.contains("without separators")), "{text}");
        }
        for text in ["8", "1,2", "1,128", "50,100", "256,512", "1,10,100", "1,100,1000", "5,200,5", "1, 500", "1,0.125"]
        {
            assert_eq!(split_numbers(text).map(|items| items.len()), Ok(text.split(',').count()), "{text}");
        }
    }
}
