//! Parsers that several settings share.

use std::num::NonZeroU32;

use tailmark_core::Arrivals;
use tailmark_util::text::grouped;
use tailmark_util::{ParseError, ParseResult};

/// Takes `5%` or `0.05`.
pub fn share(text: &str) -> ParseResult<f64> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.trim().parse(),
    };
    share.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| "expected a share such as 5% or 0.05".into())
}

/// Takes a whole number from 1 to `MAX`.
pub fn count<const MAX: u32>(text: &str) -> ParseResult<NonZeroU32> {
    let count = text.trim().parse::<NonZeroU32>().ok().filter(|count| count.get() <= MAX);
    count.ok_or_else(|| format!("expected a whole number from 1 to {}", grouped(MAX.into())).into())
}

/// Takes a whole number from `MIN` to `MAX`.
pub fn between<const MIN: u32, const MAX: u32>(text: &str) -> ParseResult<u32> {
    let number: i64 = text.parse().map_err(ParseError::new)?;
    let within = u32::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
    within.ok_or_else(|| format!("{number} is not in {MIN}..={MAX}").into())
}

/// Takes a number, 0 or more, which may be dollars.
pub fn amount(text: &str) -> ParseResult<f64> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
    amount.ok_or_else(|| "expected a number, 0 or more".into())
}

/// Takes any arrivals but recorded ones.
pub fn arrivals(text: &str) -> ParseResult<Arrivals> {
    match text.parse()? {
        Arrivals::Recorded(_) => Err("for recorded times, use --replay".into()),
        arrivals => Ok(arrivals),
    }
}
