//! The unit of times that are bare numbers. Tools share the names of columns but not their units, so values come first.

use tailmark_util::time::TimeUnit;

use super::cells::Cells;
use super::column_roles::Role;

/// Mean gaps in milliseconds below these are far likelier to be seconds. Traces in milliseconds seldom have fractions.
const MIN_GAP_MS: f64 = 5.0;
const MIN_FRACTIONAL_GAP_MS: f64 = 20.0;
const MAX_GAP_S: f64 = 600.0;
/// The years 2020 to 2039 as a spreadsheet counts them. A trace that begins there may as well be in seconds.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 43_831.0..51_136.0;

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
        let has_rounds = row.adds_prefix() && row.has(Role::Session);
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
        let remark = format!("its times {why}, and were taken as {unit}; --time-unit says which it is");
        Self { unit: Some(unit), is_assumed: true, remark: Some(remark) }
    }
}
