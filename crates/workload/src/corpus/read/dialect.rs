//! What holds for a whole file and can't be known from one row: units, the order of dates, the size of blocks.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tailmark_core::Nanos;
use tailmark_util::json::plain_text;
use tailmark_util::table::{DecimalSeparator, RawNumber, is_missing, narrow};
use tailmark_util::text::printable;
use tailmark_util::time::{Count, DateOrder, TimeUnit, parse_date};
use tailmark_util::{ParseError, ParseResult, bail};

use super::ReadOptions;
use super::cells::Cells;
use super::column_roles::{Key, Role};
use crate::corpus::row::MAX_TOKENS;

pub(super) const MOONCAKE_BLOCK_TOKENS: u32 = 512;
/// Mean gaps in milliseconds below these are far likelier to be seconds. Traces in milliseconds seldom have fractions.
const MIN_GAP_MS: f64 = 5.0;
const MIN_FRACTIONAL_GAP_MS: f64 = 20.0;
const MAX_GAP_S: f64 = 600.0;
/// The years 2020 to 2039 as a spreadsheet counts them. A trace that begins there may as well be in seconds.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 43_831.0..51_136.0;

#[derive(Default)]
pub(super) struct Dialect {
    given_unit: Option<TimeUnit>,
    /// Of times that show none themselves.
    pub bare: BareUnit,
    /// Where the file's images are.
    pub folder: Option<PathBuf>,
    /// Its bare times count from 1970.
    is_epoch: bool,
    pub order: Option<DateOrder>,
    /// `None` stands for Mooncake's.
    pub block_tokens: Option<u32>,
    /// A row of a session is only what its turn adds to the history.
    pub has_additions: bool,
    notation: DecimalSeparator,
    has_semicolons: bool,
    /// Some counts, or times, are written without any mark, so that in others it may well group thousands.
    has_plain_counts: bool,
    has_plain_times: bool,
}

impl Dialect {
    pub fn of(head: &[Cells], delimiter: Option<u8>, options: &ReadOptions) -> Self {
        let texts = |role| head.iter().filter_map(move |cells| cells.get(role)?.1.as_str());
        let counts = || texts(Role::PromptTokens).chain(texts(Role::OutputTokens));
        let is_plain = |text: &str| text.parse::<u64>().is_ok_and(|number| number > 0);
        let file = Path::new(&options.place).canonicalize().ok().filter(|file| file.is_file());
        let mut dialect = Self {
            given_unit: options.time_unit,
            folder: file.as_deref().and_then(Path::parent).map(Into::into),
            order: options.date_order,
            notation: DecimalSeparator::of(texts(Role::Time).chain(counts()), delimiter),
            has_semicolons: delimiter == Some(b';'),
            has_plain_counts: counts().any(is_plain),
            has_plain_times: texts(Role::Time).any(is_plain),
            ..Self::default()
        };
        dialect.block_tokens = options.block_tokens.map(Into::into).or_else(|| dialect.fitting_block_tokens(head));
        let bare_time = |cells: &Cells| match dialect.number(&cells.get(Role::Time)?.1).ok()?? {
            (count, None) if options.time_unit.is_none() => Some(count.real()),
            _ => None,
        };
        let times: Vec<_> = head.iter().filter_map(bare_time).collect();
        let Some(row) = head.iter().find(|cells| bare_time(cells).is_some()) else { return dialect };
        let of_epoch = TimeUnit::of_epoch(times[0]);
        match row.get(Role::Time).and_then(|(key, _)| key.unit) {
            None => {
                dialect.is_epoch = of_epoch.is_some();
                dialect.bare =
                    BareUnit::of(row, &times, dialect.block_tokens.is_none_or(|it| it == MOONCAKE_BLOCK_TOKENS));
            }
            Some(TimeUnit::Millis) if of_epoch == Some(TimeUnit::Seconds) => {
                let remark = "its times were taken as milliseconds, as their name says, but look like seconds since \
                              1970; --time-unit sets the unit";
                dialect.bare.remark = Some(remark.into());
            }
            Some(_) => {}
        }
        dialect
    }

    /// Mooncake's, unless all rows have just the ids that another size would need.
    fn fitting_block_tokens(&self, head: &[Cells]) -> Option<u32> {
        let size = |cells: &Cells| {
            let listed = || cells.get(Role::Blocks)?.1.as_array().map(Vec::len);
            let tokens = self.count(&cells.get(Role::PromptTokens)?.1).ok()??;
            let ids = cells.ids.as_ref().map(Vec::len).or_else(listed).filter(|ids| *ids > 0)?;
            (!cells.has(Role::BlockTokens)).then_some((tokens, ids))
        };
        let sizes: Vec<_> = head.iter().filter_map(size).collect();
        let fits = |block: &u32| sizes.iter().all(|(tokens, ids)| tokens.div_ceil(*block) as usize == *ids);
        let smaller = (0..MOONCAKE_BLOCK_TOKENS.ilog2()).rev().map(|power| 1 << power);
        [MOONCAKE_BLOCK_TOKENS].into_iter().chain(smaller).find(fits)
    }

    /// A number of tokens.
    pub fn count(&self, value: &Value) -> ParseResult<Option<u32>> {
        let wrong =
            |what: &str| ParseError::from(format!("{} {what}", printable(&value.to_string(), 40).replace('"', "'")));
        let number = match value {
            Value::String(text) if is_missing(text.trim()) => return Ok(None),
            Value::String(text) => match text.parse::<u32>() {
                Ok(count) => Some(count.into()),
                Err(_) => self.marked_count(text).map_err(wrong)?,
            },
            other => other.as_f64(),
        };
        match number.filter(|number| number.fract() == 0.0 && *number >= 0.0) {
            Some(number) if number > MAX_TOKENS.into() => Err(wrong("exceeds the limit of 100,000,000 tokens")),
            Some(number) => Ok(Some(number as u32)),
            None => Err(wrong("is not a count of tokens")),
        }
    }

    /// A count is whole, which mostly settles whether a mark in it groups thousands.
    fn marked_count(&self, text: &str) -> Result<Option<f64>, &'static str> {
        let written = written(text).filter(|it| it.unit.is_empty() || it.unit.starts_with("tok"));
        let whole = |mark| written.as_ref()?.with_mark(mark).filter(|number| number.fract() == 0.0);
        let may_be_decimals = !self.has_plain_counts && text.contains(if self.has_semicolons { ',' } else { '.' });
        match (whole('.'), whole(',')) {
            (Some(one), Some(other)) if one != other && may_be_decimals => {
                Err("may have decimals or thousands; write counts with digits alone")
            }
            (one, other) => Ok(one.into_iter().chain(other).reduce(f64::max)),
        }
    }

    /// With the unit that is written after it. `None` for text that is no number.
    fn number(&self, value: &Value) -> ParseResult<Option<(Count, Option<TimeUnit>)>> {
        let Some(text) = value.as_str() else {
            return Ok(value.as_u64().map(Count::Whole).or(value.as_f64().map(Count::Real)).map(|count| (count, None)));
        };
        if let Ok(count) = text.parse() {
            return Ok(Some((Count::Whole(count), None)));
        }
        let Some(written) = Some(text).filter(|text| !text.contains(':')).and_then(written) else {
            return Ok(None);
        };
        let unit = (!written.unit.is_empty()).then(|| written.unit.parse::<TimeUnit>()).transpose();
        let unit = unit.map_err(|expected| format!("'{}' has an unknown unit; {expected}", printable(text, 40)))?;
        Ok(Some((Count::Real(self.notation.value(&written, self.has_plain_times)?), unit)))
    }

    pub fn time(&self, cells: &Cells) -> ParseResult<Option<Nanos>> {
        let date = |text: &str| parse_date(text, self.order).map(|time| Some(time.into()));
        if let Some(text) = date_text(cells) {
            return date(&text);
        }
        let Some((key, value)) = cells.get(Role::Time).filter(|(_, value)| value != "") else { return Ok(None) };
        let shown = || printable(&value.to_string(), 40);
        let Some((count, own)) = self.number(value)? else { return date(plain_text(value).trim()) };
        let unit = own.or(self.given_unit).or(key.unit).or(self.bare.unit).or_else(|| TimeUnit::of_epoch(count.real()));
        let unit = unit.ok_or_else(|| {
            format!("the time {} has no unit; give --time-unit, which is d for a spreadsheet's days", shown())
        })?;
        // One row in seconds among milliseconds would lie a lifetime before the rest.
        if self.is_epoch && own.or(key.unit).is_none() && TimeUnit::of_epoch(count.real()) != Some(unit) {
            bail!("the time {} is not in {unit} since 1970, as the first row's is", shown());
        }
        let wrong = || format!("{} {unit} is not a time; if the unit is another, give --time-unit", shown());
        Ok(Some(unit.times(count).ok_or_else(wrong)?.into()))
    }

    /// Seconds, and for a `delay` milliseconds, unless its name or its text says otherwise.
    pub fn pause(&self, (key, value): &(Key, Value)) -> ParseResult<Nanos> {
        let default = if key.name == "delay" { TimeUnit::Millis } else { TimeUnit::Seconds };
        let pause = self.number(value)?.and_then(|(count, own)| own.or(key.unit).unwrap_or(default).times(count));
        let wrong = || format!("{} is not a think time such as 2.5", printable(&value.to_string(), 40));
        Ok(pause.ok_or_else(wrong)?.into())
    }
}

fn written(text: &str) -> Option<RawNumber> {
    RawNumber::read(&text.chars().map(narrow).collect::<String>())
}

/// A row's date and time of day, where it has them as text: in one cell, or in two.
pub(super) fn date_text(cells: &Cells) -> Option<std::borrow::Cow<'_, str>> {
    let text = |role| cells.get(role).and_then(|(_, value)| value.as_str()).map(str::trim).filter(|it| !it.is_empty());
    let is_clock = |time: &str| time.find(':').is_some_and(|colon| colon <= 2);
    match (text(Role::Date), text(Role::Time)) {
        (Some(date), Some(time)) if is_clock(time) => Some(format!("{date} {time}").into()),
        (_, Some(time)) if time.contains([':', '/']) || time.matches('-').count() == 2 => Some(time.into()),
        (Some(date), None) if !cells.has(Role::Time) => Some(date.into()),
        _ => None,
    }
}

/// The unit of times that are bare numbers. Tools share the names of columns but not their units, so values come first.
#[derive(Default)]
pub(super) struct BareUnit {
    /// `None` where the user must say.
    pub unit: Option<TimeUnit>,
    pub is_assumed: bool,
    pub remark: Option<String>,
}

impl BareUnit {
    /// `row` has the first of `times`, which are those of the file's first rows.
    pub fn of(row: &Cells, times: &[f64], has_mooncake_blocks: bool) -> Self {
        let (first, known) = (times[0], |unit| Self { unit: Some(unit), ..Self::default() });
        if let Some(unit) = TimeUnit::of_epoch(first) {
            return known(unit);
        }
        let has_rounds = row.adds_prefix() && (row.has(Role::Session) || row.has(Role::Id));
        let (named, tool) = match (row.name(Role::Time), row.name(Role::PromptTokens)) {
            (Some("timestamp"), Some("input_length")) if has_mooncake_blocks => (TimeUnit::Millis, "Mooncake"),
            (Some("timestamp"), Some("request_tokens")) => (TimeUnit::Seconds, "BurstGPT"),
            (Some("arrival_time"), _) if has_rounds => (TimeUnit::Millis, "TraceLab"),
            _ if SPREADSHEET_DAYS.contains(&first) && first.fract() != 0.0 => return Self::default(),
            _ => return Self::assumed(TimeUnit::Seconds, "have no unit"),
        };
        let span = times.iter().fold(first, |a, b| a.max(*b)) - times.iter().fold(first, |a, b| a.min(*b));
        // All rounds of a session have its time.
        let arrivals = if has_rounds { times.chunk_by(|a, b| a == b).count() } else { times.len() };
        let gap = span / (arrivals - 1).max(1) as f64;
        let (is_millis, has_fractions) = (named == TimeUnit::Millis, times.iter().any(|time| time.fract() != 0.0));
        let unlike = |how: &str| format!("{how} for {tool}'s {named}");
        if is_millis && span > 0.0 && gap < if has_fractions { MIN_FRACTIONAL_GAP_MS } else { MIN_GAP_MS } {
            Self::assumed(TimeUnit::Seconds, &unlike("lie too close together"))
        } else if times.is_sorted() && gap > MAX_GAP_S * if is_millis { 1e3 } else { 1.0 } {
            Self::assumed(named, &unlike("lie unusually far apart"))
        } else if is_millis && has_fractions {
            Self::assumed(named, &unlike("have fractions, which is unusual"))
        } else if is_millis && row.ids.is_none() && row.get(Role::Blocks).or(row.get(Role::Wait)).is_none() {
            Self { is_assumed: false, ..Self::assumed(named, &format!("are named as in {tool}'s traces")) }
        } else {
            known(named)
        }
    }

    fn assumed(unit: TimeUnit, why: &str) -> Self {
        let remark = format!("its times {why}, and were taken as {unit}; --time-unit sets the unit");
        Self { unit: Some(unit), is_assumed: true, remark: Some(remark) }
    }
}
