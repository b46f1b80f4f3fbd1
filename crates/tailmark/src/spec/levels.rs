//! One rate or number of users, a ramp between two, or a list of them.

use std::fmt::Display;

use tailmark_core::LoadSchedule;
use tailmark_util::ParseError;

use super::model::Value;

const MAX_STEPS: usize = 100;

/// The levels of a load.
#[derive(Clone, Debug, PartialEq)]
pub enum Levels<T> {
    /// A steady load.
    One(T),
    /// From the first to the second.
    Ramp(T, T),
    /// Each in turn.
    Steps(Vec<T>),
}

impl<T: Value> Value for Levels<T> {
    fn text(&self) -> String {
        match self {
            Self::One(level) => level.text(),
            Self::Ramp(from, to) => format!("{}..{}", from.text(), to.text()),
            Self::Steps(levels) => levels.iter().map(Value::text).collect::<Vec<_>>().join(", "),
        }
    }
}

impl<T: Copy> Levels<T> {
    pub(super) fn parse<E: Display>(text: &str, level: fn(&str) -> Result<T, E>) -> Result<Self, ParseError> {
        let level = |text| level(text).map_err(ParseError::new);
        let steps = tailmark_util::table::split_numbers(text)?;
        match (text.split_once(".."), steps.len()) {
            (Some((from, to)), _) => Ok(Self::Ramp(level(from)?, level(to)?)),
            (None, 1) => level(text).map(Self::One),
            (None, ..=MAX_STEPS) => steps.into_iter().map(level).collect::<Result<_, _>>().map(Self::Steps),
            (None, _) => Err(format!("expected at most {MAX_STEPS} steps").into()),
        }
    }

    /// The highest level, and the schedule where there are several.
    pub(super) fn peak_and_schedule(&self, size: impl Fn(T) -> f64) -> (T, Option<LoadSchedule>) {
        let higher = |a: T, b: T| if size(b) > size(a) { b } else { a };
        match self {
            Self::One(level) => (*level, None),
            Self::Ramp(from, to) => (higher(*from, *to), Some(LoadSchedule::Ramp(size(*from), size(*to)))),
            Self::Steps(levels) => (
                levels.iter().copied().fold(levels[0], higher),
                Some(LoadSchedule::Steps(levels.iter().copied().map(&size).collect())),
            ),
        }
    }
}
