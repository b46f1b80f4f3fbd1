//! Dates and times as people and programs write them, read as the time since 1970.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, DateTime};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::table::narrow;
use crate::text::{is_among, printable};
use crate::{ParseError, ParseResult, bail};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Words of a date that say nothing more.
const FILLERS: &str = "mon tue wed thu fri sat sun t st nd rd th at of utc gmt z 年 月 日";
const SECOND: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeUnit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl TimeUnit {
    fn nanos(self) -> u64 {
        match self {
            Self::Days => 86_400_000_000_000,
            Self::Seconds => 1_000_000_000,
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        }
    }

    /// The unit in which `count` from 1970 lies between 2001 and 2096.
    pub fn of_epoch(count: f64) -> Option<Self> {
        let units = [Self::Seconds, Self::Millis, Self::Micros, Self::Nanos];
        units.into_iter().find(|unit| (1e18..4e18).contains(&(count * unit.nanos() as f64)))
    }

    pub fn times(self, count: Count) -> Option<Duration> {
        let (whole, fraction) = match count {
            Count::Whole(count) => (count, 0.0),
            Count::Real(count) if count >= 0.0 => (count as u64, count.fract()),
            Count::Real(_) => return None,
        };
        let rest = (fraction * self.nanos() as f64).round() as u64;
        whole.checked_mul(self.nanos())?.checked_add(rest).map(Duration::from_nanos)
    }
}

impl FromStr for TimeUnit {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        match text.trim().to_lowercase().as_str() {
            "d" | "days" => Ok(Self::Days),
            "s" | "sec" | "secs" | "seconds" => Ok(Self::Seconds),
            "ms" | "milliseconds" => Ok(Self::Millis),
            "us" | "µs" | "microseconds" => Ok(Self::Micros),
            "ns" | "nanoseconds" => Ok(Self::Nanos),
            _ => bail!("expected s, ms, us, ns, or d for a spreadsheet's days"),
        }
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["days", "seconds", "milliseconds", "microseconds", "nanoseconds"][*self as usize])
    }
}

/// Nanoseconds since 1970 have more digits than a float keeps.
#[derive(Clone, Copy)]
pub enum Count {
    Whole(u64),
    Real(f64),
}

impl Count {
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(count) => count as f64,
            Self::Real(count) => count,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        match text.trim().to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => bail!("expected dmy or mdy"),
        }
    }
}

/// A date with or without a time of day, in UTC unless it says otherwise; or a time of day alone.
pub fn parse_date(text: &str, order: Option<DateOrder>) -> ParseResult<Duration> {
    let nanos = match (standard(text), order) {
        (Some(nanos), _) => Some(nanos),
        (None, Some(order)) => spelled_out(text, order),
        (None, None) => match (spelled_out(text, DateOrder::DayFirst), spelled_out(text, DateOrder::MonthFirst)) {
            (Some(one), Some(other)) if one != other => return Err(ambiguous_order(text).into()),
            (one, other) => one.or(other),
        },
    };
    let advice = "write times as 2025-03-01 14:30:05.250, or give --column time= to ignore them";
    let nanos = nanos.and_then(|nanos| nanos.try_into().ok());
    nanos.map(Duration::from_nanos).ok_or_else(|| format!("'{}' is not a time; {advice}", printable(text, 60)).into())
}

/// A column of dates, or of times since 1970, or of a spreadsheet's days. One day past the 12th settles the order of
/// day and month for all. An error has the place of its cell.
pub fn parse_dates(cells: &[&str]) -> Result<Vec<Duration>, (usize, ParseError)> {
    /// From a spreadsheet's day 0 to 1970.
    const SHEET_DAYS: f64 = 25_569.0;
    let parse = |cell: &str, order| match cell.parse::<f64>() {
        Ok(days @ 36_526.0..73_051.0) => TimeUnit::Days.times(Count::Real(days - SHEET_DAYS)),
        Ok(_) if cell.len() == 8 => parse_date(&format!("{cell}T00:00"), None).ok(),
        Ok(count) => TimeUnit::of_epoch(count)?.times(Count::Real(count)),
        // A time of day alone falls on the first day of 1970.
        Err(_) => parse_date(cell, Some(order)).ok().filter(|time| time.as_secs_f64() > 2.0 * 86_400.0),
    };
    let read = |order| cells.iter().enumerate().map(|(at, cell)| parse(cell, order).ok_or(at)).collect();
    let fault =
        |at: usize, what| (at, format!("'{}' {what}; write dates as 2025-03-01", printable(cells[at], 60)).into());
    match [DateOrder::DayFirst, DateOrder::MonthFirst].map::<_, Result<Vec<_>, usize>>(read) {
        [Ok(one), Ok(other)] => match one.iter().zip(&other).position(|(one, other)| one != other) {
            Some(at) => Err(fault(at, "may have the day or the month first")),
            None => Ok(one),
        },
        [Ok(times), _] | [_, Ok(times)] => Ok(times),
        [Err(one), Err(other)] => Err(fault(one.max(other), "is not a date")),
    }
}

pub fn ambiguous_order(text: &str) -> String {
    format!("'{}' may have the day or the month first; give --date-order dmy or mdy", printable(text, 60))
}

/// Whether its meaning depends on the order of day and month.
pub fn depends_on_order(text: &str) -> bool {
    standard(text).is_none() && spelled_out(text, DateOrder::DayFirst) != spelled_out(text, DateOrder::MonthFirst)
}

fn since_1970(time: DateTime) -> i128 {
    time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos()
}

fn standard(text: &str) -> Option<i128> {
    match text.get(10..)?.contains(['Z', 'z', '+', '-']) {
        true => text.parse::<jiff::Timestamp>().ok().map(|time| time.as_nanosecond()),
        false => text.parse().ok().map(since_1970),
    }
}

fn spelled_out(text: &str, order: DateOrder) -> Option<i128> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let clock = r"(?:^|[^0-9])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?\s*(?:([ap])\.?m\.?)?";
        Regex::new(&format!(r"{clock}\s*(?:utc|gmt|z)?(?:([+-])([0-9]{{1,2}}):?([0-9]{{2}})?)?"))
            .expect("a fixed pattern")
    });
    let text: String = text.chars().map(narrow).flat_map(char::to_lowercase).collect();
    let Some(clock) = CLOCK.captures(&text) else { return day(&text, order) };
    let number = |group| clock.get(group).and_then(|digits| digits.as_str().parse::<i128>().ok()).unwrap_or(0);
    let hour = match clock.get(5).map(|half| half.as_str()) {
        Some(half) if number(1) <= 12 => number(1) % 12 + if half == "p" { 12 } else { 0 },
        _ => number(1),
    };
    let fraction: i128 = clock.get(4).map_or(Some(0), |digits| format!("{:0<9.9}", digits.as_str()).parse().ok())?;
    let east =
        (number(7) * 60 + number(8)) * if clock.get(6).is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
    let rest = format!("{} {}", &text[..clock.get(1)?.start()], &text[clock.get(0)?.end()..]);
    let midnight = match rest.trim() {
        // Without a date, 17:03 may as well be minutes and seconds.
        "" => clock.get(3).map(|_| 0)?,
        _ if hour > 23 => return None,
        date => day(date, order)?,
    };
    (number(2) < 60 && number(3) <= 60)
        .then(|| midnight + ((hour * 60 + number(2) - east) * 60 + number(3)) * SECOND + fraction)
}

fn day(text: &str, order: DateOrder) -> Option<i128> {
    let numbers: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).collect();
    let mut month = None;
    for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let stem: String = word.chars().take(3).collect();
        match MONTHS.iter().position(|name| *name == stem) {
            Some(index) => month = Some((index + 1).to_string()),
            None if is_among(FILLERS, &stem) => {}
            None => return None,
        }
    }
    let is_dotted = text.matches('.').count() >= 2;
    let (year, month, day) = match (month.as_deref(), &numbers[..]) {
        (Some(month), &[year, day]) if year.len() == 4 => (year, month, day),
        (Some(month), &[day, year]) => (year, month, day),
        (None, &[year, month, day]) if year.len() == 4 => (year, month, day),
        (None, &[day, month, year]) if is_dotted || order == DateOrder::DayFirst => (year, month, day),
        (None, &[month, day, year]) => (year, month, day),
        _ => return None,
    };
    let year = year.parse::<i16>().ok().filter(|_| [2, 4].contains(&year.len()))?;
    let date = Date::new(if year < 100 { year + 2000 } else { year }, month.parse().ok()?, day.parse().ok()?).ok()?;
    Some(since_1970(date.at(0, 0, 0, 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_gives_the_same_one() {
        for text in [
            "2023-11-16T18:17:03.5Z",
            "2023-11-16 18:17:03.5000000",
            "2023-11-16 19:17:03,5+01:00",
            "2023-11-16 18:17:03.5 UTC",
            "2023/11/16 13:17:03.5 -0500",
            "16.11.2023 18:17:03,500",
            "11/16/23 6:17:03.5 PM",
            "16/Nov/2023:18:17:03.5 +0000",
            "Thursday, November 16th, 2023 at 6:17:03.5 p.m.",
            "2023年11月16日 18:17:03.5",
        ] {
            assert_eq!(parse_date(text, None), Ok(Duration::from_millis(1_700_158_623_500)), "{text}");
        }
    }

    #[test]
    fn a_column_of_dates_settles_its_own_order() {
        let wanted = parse_dates(&["2024-02-01", "2024-02-13"]).unwrap();
        let columns = [
            ["01/02/2024", "13/02/2024"],
            ["2/1/24", "2/13/24"],
            ["20240201", "20240213"],
            ["45323", "45335"],
            ["1706745600", "1707782400000"],
        ];
        columns.iter().for_each(|column| assert_eq!(parse_dates(column).as_ref(), Ok(&wanted), "{column:?}"));
        assert!(
            parse_dates(&["01/01/2024", "01/02/2024"]).is_err_and(|(at, why)| at == 1 && why.message.contains("first"))
        );
        assert!(["3", "Monday", "18:17:03", ""].iter().all(|cell| parse_dates(&[cell]).is_err()));
    }

    #[test]
    fn what_is_ambiguous_or_wrong_is_no_time() {
        assert!(parse_date("01/02/2024 10:00", None).is_err_and(|error| error.message.contains("--date-order")));
        assert_eq!(parse_date("01/02/2024", Some(DateOrder::DayFirst)), parse_date("2024-02-01", None));
        for text in ["17:03.9", "17:03", "2023-02-30", "2023-11-16 25:00", "2023-11-16 18:17 PST", "1969-01-01", "é"] {
            assert!(parse_date(text, None).is_err(), "{text}");
        }
    }
}
