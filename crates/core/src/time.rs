//! The one unit of time.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;

/// A span of time, or an instant as the span since its run began. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Nanos(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);
    /// The longest span that a flag takes.
    const LONGEST: Self = Self::from_secs(366 * 86_400);

    pub const fn from_micros(micros: u64) -> Self {
        Self(micros * 1_000)
    }

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis * 1_000_000)
    }

    pub const fn from_secs(secs: u64) -> Self {
        Self(secs * 1_000_000_000)
    }

    pub fn from_secs_f64(secs: f64) -> Self {
        Self((secs * 1e9).round() as u64)
    }

    pub fn from_millis_f64(millis: f64) -> Self {
        Self((millis * 1e6).round() as u64)
    }

    pub fn secs(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn millis(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    /// Parses a span that must be above zero.
    pub fn positive(text: &str) -> Result<Self, ParseError> {
        text.parse().and_then(|span: Self| if span.is_zero() { Err("must be longer than 0".into()) } else { Ok(span) })
    }
}

impl Add for Nanos {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Nanos {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::iter::Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        spans.fold(Self::ZERO, Add::add)
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Nanos> for Duration {
    fn from(span: Nanos) -> Self {
        Duration::from_nanos(span.0)
    }
}

/// Takes `500ms`, `1.5s`, `2m`, `1h30m`, or a bare number of seconds.
impl FromStr for Nanos {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim().to_lowercase();
        let with_unit = || text.parse::<jiff::SignedDuration>().ok().map(|span| span.as_secs_f64());
        match text.parse::<f64>().ok().or_else(with_unit) {
            Some(secs) if secs > Self::LONGEST.secs() => Err("must be at most a year".into()),
            Some(secs) if secs >= 0.0 => Ok(Self::from_secs_f64(secs)),
            _ => Err("expected a time such as 500ms, 30s, 5m or 1h30m".into()),
        }
    }
}

/// Rounds for reading: `250 ms`, `1.5 s`, `2 min 5 s`.
impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let two_places = |value: f64| (value * 100.0).round() / 100.0;
        let whole = self.secs().round() as u64;
        match (whole / 3600, whole / 60 % 60, whole % 60) {
            _ if self.secs() < 1.0 && !self.is_zero() => write!(f, "{} ms", two_places(self.millis())),
            (0, 0, _) => write!(f, "{} s", two_places(self.secs())),
            (0, minutes, 0) => write!(f, "{minutes} min"),
            (0, minutes, secs) => write!(f, "{minutes} min {secs} s"),
            (hours, 0, _) => write!(f, "{hours} h"),
            (hours, minutes, _) => write!(f, "{hours} h {minutes} min"),
        }
    }
}

/// For `#[serde(with)]`: a span as seconds, in the files that people read.
pub mod seconds {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Nanos;

    pub fn serialize<S: Serializer>(span: &Nanos, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(span.secs())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Nanos, D::Error> {
        f64::deserialize(deserializer).map(Nanos::from_secs_f64)
    }
}

#[derive(schemars::JsonSchema)]
#[schemars(inline, extend("format" = "date-time"))]
#[allow(dead_code, reason = "it only lends its schema to jiff's type")]
pub struct Timestamp(String);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_parse_with_and_without_units() {
        for (text, millis) in [("500ms", 500), ("1.5s", 1500), ("2", 2000), ("1h30m", 5_400_000), (" 5S ", 5000)] {
            assert_eq!(text.parse(), Ok(Nanos::from_millis(millis)), "{text}");
        }
        for text in ["", "-1s", "-3", "nan", "inf", "1e30", "soon"] {
            assert!(text.parse::<Nanos>().is_err(), "{text}");
        }
    }

    #[test]
    fn spans_print_rounded() {
        let shown = [250, 1500, 59_600, 125_000, 3_900_000].map(|millis| Nanos::from_millis(millis).to_string());
        assert_eq!(shown, ["250 ms", "1.5 s", "1 min", "2 min 5 s", "1 h 5 min"]);
    }
}
