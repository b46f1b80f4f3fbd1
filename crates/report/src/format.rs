//! Numbers, intervals and lists as plain strings.

use std::fmt::Display;

use tailmark_analysis::result::eval::Accuracy;
use tailmark_analysis::result::{MetricChange, Summary, Verdict};
use tailmark_core::metric::{self, Unit};
pub use tailmark_util::text::{percent, printable, signed_percent, significant};

pub const NONE: &str = "-";

/// `1,234,567`, from any unsigned integer.
pub fn grouped(number: impl TryInto<u64>) -> String {
    tailmark_util::text::grouped(number.try_into().unwrap_or(0))
}

/// `3 runs`, from any unsigned integer.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    tailmark_util::text::counted(count.try_into().unwrap_or(0), noun)
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The items that are present, between commas. `None` if none is.
pub fn list(items: impl IntoIterator<Item = Option<impl Display>>) -> Option<String> {
    Some(join(items.into_iter().flatten(), ", ")).filter(|list| !list.is_empty())
}

/// `3 failed, 1 skipped`, without the counts that are 0.
pub fn tally<'a>(counts: impl IntoIterator<Item = (usize, &'a str)>) -> Option<String> {
    list(counts.into_iter().map(|(count, words)| (count > 0).then(|| format!("{count} {words}"))))
}

/// A clause around `item`, or nothing without it.
pub fn clause(before: &str, item: Option<impl Display>, after: &str) -> String {
    item.map(|item| format!("{before}{item}{after}")).unwrap_or_default()
}

pub fn when(condition: bool, words: &str) -> &str {
    if condition { words } else { "" }
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// With a capital and a full stop.
pub fn sentence(text: &str) -> String {
    capitalized(text) + when(!text.ends_with(['.', '…', '!', '?']), ".")
}

pub fn or_dash(text: Option<String>) -> String {
    text.unwrap_or(NONE.into())
}

pub fn timestamp(at: jiff::Timestamp) -> String {
    at.strftime("%Y-%m-%d at %H:%M UTC").to_string()
}

/// To about four significant digits.
pub fn number(value: f64) -> String {
    number_like(value, value)
}

/// To the decimal place that `like` is shown to.
fn number_like(value: f64, like: f64) -> String {
    let places = match like.abs() {
        0.0 => 0,
        size if size >= 1e15 => return format!("{value:.3e}"),
        size => (3.0 - size.log10().floor()).clamp(0.0, if size < 0.01 { 9.0 } else { 3.0 }) as usize,
    };
    let text = format!("{:.places$}", value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    format!("{}{}{fraction}", when(value < 0.0, "-"), whole.parse::<u64>().map_or_else(|_| whole.into(), grouped))
}

/// A concurrency or a rate.
pub fn level(size: f64) -> String {
    significant(size, 6).to_string()
}

fn unit_of(key: &str) -> Option<Unit> {
    metric::meaning(key).map(|meaning| meaning.unit)
}

pub fn is_share(key: &str) -> bool {
    unit_of(key) == Some(Unit::Share)
}

/// A metric's value, without its unit.
pub fn value(key: &str, value: impl Into<Option<f64>>) -> String {
    match (value.into(), unit_of(key)) {
        (None, _) => NONE.into(),
        (Some(share), Some(Unit::Share)) => percent(share),
        (Some(count), Some(Unit::Count)) if count.fract() == 0.0 && count >= 0.0 => grouped(count as u64),
        (Some(value), _) => number(value),
    }
}

pub fn unit(key: &str) -> &'static str {
    match unit_of(key) {
        Some(Unit::Millis) => "ms",
        Some(Unit::TokensPerSecond) => "tok/s",
        Some(Unit::RequestsPerSecond) => "req/s",
        Some(Unit::Watts) => "W",
        Some(Unit::Joules) => "J",
        Some(Unit::TokensPerJoule) => "tok/J",
        Some(Unit::Mebibytes) => "MiB",
        Some(Unit::Megahertz) => "MHz",
        Some(Unit::Celsius) => "°C",
        Some(Unit::Dollars) => "USD",
        _ => "",
    }
}

/// `text`, and then the unit of the metric if it has one.
pub fn and_unit(text: &str, key: &str) -> String {
    format!("{text} {}", unit(key)).trim_end().into()
}

pub fn with_unit(key: &str, size: f64) -> String {
    and_unit(&value(key, size), key)
}

/// For a sentence: three digits, and seconds from a second on.
pub fn rounded(key: &str, size: f64) -> String {
    let short = |size: f64| if size.abs() < 100.0 { significant(size, 3).to_string() } else { number_like(size, 1e3) };
    match unit_of(key) {
        Some(Unit::Millis) if size >= 600_000.0 => tailmark_core::Nanos::from_millis_f64(size).to_string(),
        Some(Unit::Millis) if size >= 1000.0 => format!("{} s", short(size / 1000.0)),
        Some(Unit::Dollars) => format!("${}", number(size)),
        Some(Unit::Share | Unit::Count) => value(key, size),
        _ if !(1e-3..1e15).contains(&size.abs()) => with_unit(key, size),
        _ => and_unit(&short(size), key),
    }
}

/// The two rows of headings over a column for each metric.
pub fn headings(keys: &[String]) -> (Vec<String>, Vec<String>) {
    keys.iter().map(|key| heading(key)).unzip()
}

pub fn heading(key: &str) -> (String, String) {
    match metric::label(key).rsplit_once(' ') {
        Some((name, stat)) => (name.into(), and_unit(stat, key)),
        None => (metric::label(key), unit(key).into()),
    }
}

/// `low to high`, where both are known.
pub fn range(low: Option<f64>, high: Option<f64>, show: impl Fn(f64) -> String) -> Option<String> {
    Some(format!("{} to {}", show(low?), show(high?)))
}

/// A range of a metric's values, with enough digits to distinguish its ends.
pub fn interval(key: &str, low: Option<f64>, high: Option<f64>) -> Option<String> {
    // No metric of ours is negative, and no share is above 1, whatever a t interval allows.
    let low = low.map(|low| if unit_of(key).is_some() { low.max(0.0) } else { low });
    let high = high.map(|high| if is_share(key) { high.min(1.0) } else { high });
    let is_narrow = value(key, low) == value(key, high) && low < high && !is_share(key);
    let finer = high? / 100.0;
    range(low, high, |end| if is_narrow { number_like(end, finer) } else { value(key, end) })
}

/// Half of the 95% interval, to the digits of the mean. It is never rounded down to 0.
pub fn half_width(summary: &Summary) -> Option<String> {
    let half = summary.high? - summary.mean;
    let shown = number_like(half, summary.mean);
    let is_lost = half > 0.0 && shown.chars().all(|c| matches!(c, '0' | '.'));
    Some(if is_lost { format!("{}1", &shown[..shown.len() - 1]) } else { shown })
}

/// `12.3 ±0.4`
pub fn plus_minus(key: &str, summary: Option<&Summary>) -> String {
    value(key, summary.map(|it| it.mean)) + &clause(" ±", summary.and_then(half_width), "")
}

/// `12.3 ms (95%: 11.9 to 12.7)`
pub fn estimate(key: &str, summary: &Summary) -> String {
    with_unit(key, summary.mean) + &clause(" (95%: ", interval(key, summary.low, summary.high), ")")
}

/// `71.0% (95% interval 65.2% to 76.1%)`
pub fn score(Accuracy { score, low, high }: Accuracy) -> String {
    format!("{} (95% interval {})", or_dash(score.map(percent)), or_dash(range(low, high, percent)))
}

/// A size of `change`: a share, or a difference for a metric that can be 0.
pub fn delta(key: &str, change: &MetricChange, size: f64) -> String {
    if change.absolute { format!("{}{}", when(size > 0.0, "+"), value(key, size)) } else { signed_percent(size) }
}

/// The interval leaves out 0, and still the verdict is inconclusive.
pub fn is_suggestive(change: &MetricChange) -> bool {
    change.verdict == Verdict::Inconclusive
        && change.low.zip(change.high).is_some_and(|(low, high)| low > 0.0 || high < 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits_and_never_round_to_nothing() {
        let shown = [0.0, 0.000_123_4, 0.702, 4.567_8, 99.999, -702.04, 24_102.4].map(number);
        assert_eq!(shown, ["0", "0.0001234", "0.702", "4.568", "100.00", "-702.0", "24,102"]);
    }

    #[test]
    fn sentences_and_intervals_hold_no_impossible_or_needless_digits() {
        assert_eq!([25.584, 702.4, 19_040.0].map(|ms| rounded("ttft_p50_ms", ms)), ["25.6 ms", "702 ms", "19 s"]);
        assert_eq!(interval(metric::GOODPUT, Some(-30.0), Some(50.0)).unwrap(), "0 to 50.00");
        assert_eq!([signed_percent(0.24), signed_percent(15_000.0)], ["+24.0%", "×15,001"]);
    }
}
