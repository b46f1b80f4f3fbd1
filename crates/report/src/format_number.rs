//! Numbers, rounded for reading.

use tailmark_core::metric::{self, Unit};
use tailmark_util::text::{grouped, percent};

pub(crate) const NONE: &str = "-";

/// To about four significant digits.
pub(crate) fn number(value: f64) -> String {
    number_like(value, value)
}

/// To the decimal place that `like` is shown to.
pub(crate) fn number_like(value: f64, like: f64) -> String {
    let places = match like.abs() {
        0.0 => 0,
        size if size >= 1e15 => return format!("{value:.3e}"),
        size => (3.0 - size.log10().floor()).clamp(0.0, if size < 0.01 { 9.0 } else { 3.0 }) as usize,
    };
    let text = format!("{:.places$}", value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{}{fraction}", whole.parse().map_or_else(|_| whole.into(), grouped))
}

fn unit_of(key: &str) -> Option<Unit> {
    metric::meaning(key).map(|meaning| meaning.unit)
}

/// A metric's value, without its unit.
pub(crate) fn figure(key: &str, value: Option<f64>) -> String {
    match (value, unit_of(key)) {
        (None, _) => NONE.into(),
        (Some(share), Some(Unit::Share)) => percent(share),
        (Some(count), Some(Unit::Count)) if count.fract() == 0.0 && count >= 0.0 => grouped(count as u64),
        (Some(value), _) => number(value),
    }
}

/// An interval, with enough digits to tell its ends apart.
pub(crate) fn span(key: &str, low: f64, high: f64) -> String {
    match (figure(key, Some(low)), figure(key, Some(high))) {
        (from, to) if from == to && low < high && unit_of(key) != Some(Unit::Share) => {
            format!("{} to {}", number_like(low, high / 100.0), number_like(high, high / 100.0))
        }
        (from, to) => format!("{from} to {to}"),
    }
}

pub(crate) fn unit(key: &str) -> &'static str {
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

/// A column's two lines of heading.
pub(crate) fn column(key: &str) -> [String; 2] {
    match metric::label(key).rsplit_once(' ') {
        Some((name, stat)) => [name.into(), format!("{stat} {}", unit(key)).trim_end().into()],
        None => [metric::label(key), unit(key).into()],
    }
}

pub(crate) fn with_unit(key: &str, value: f64) -> String {
    format!("{} {}", figure(key, Some(value)), unit(key)).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits_and_never_round_to_nothing() {
        let shown = [0.0, 0.000_123_4, 0.702, 4.567_8, 99.999, -702.04, 24_102.4].map(number);
        assert_eq!(shown, ["0", "0.0001234", "0.702", "4.568", "100.00", "-702.0", "24,102"]);
    }
}
