//! An amount of memory or disk.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;

const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("TB", 1_000_000_000_000),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const fn from_kib(kib: u64) -> Self {
        Self(kib.saturating_mul(1 << 10))
    }
}

/// Takes `80 GiB` or `1.5TB`. The unit is needed, since a bare number could mean any.
impl FromStr for Bytes {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic).unwrap_or(0));
        let unit = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
        let bytes = number.trim().parse::<f64>().ok().zip(unit).map(|(number, (_, size))| number * *size as f64);
        let bytes = bytes.filter(|bytes| (0.0..u64::MAX as f64).contains(bytes));
        bytes.map(|bytes| Self(bytes as u64)).ok_or_else(|| "expected a size such as 80GiB or 500GB".into())
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, size) = UNITS.into_iter().find(|(_, size)| self.0 >= *size).unwrap_or(("B", 1));
        write!(f, "{} {name}", (self.0 as f64 / size as f64 * 10.0).round() / 10.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_their_unit() {
        let read = |text: &str| text.parse::<Bytes>().ok().map(|size| size.to_string());
        assert_eq!(["81559 MiB", "80gb", "0B"].map(read), ["79.6 GiB", "74.5 GiB", "0 B"].map(|it| Some(it.into())));
        assert!(["80", "GiB", "-1GB", "[N/A]", "99999999TB", "8 é"].into_iter().all(|text| read(text).is_none()));
    }
}
