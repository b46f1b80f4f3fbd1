//! One rate or number of users, a ramp between two, or a list of them.

use tailmark_core::LoadSchedule;

const MAX_STEPS: usize = 100;

#[derive(Clone, Debug)]
pub enum Levels<T> {
    One(T),
    Ramp(T, T),
    Steps(Vec<T>),
}

impl<T: Copy> Levels<T> {
    pub fn parse(text: &str, level: impl Fn(&str) -> Result<T, String>) -> Result<Self, String> {
        let steps = tailmark_util::table::split_numbers(text)?;
        match (text.split_once(".."), steps.len()) {
            (Some((from, to)), _) => Ok(Self::Ramp(level(from)?, level(to)?)),
            (None, 1) => level(text).map(Self::One),
            (None, ..=MAX_STEPS) => steps.into_iter().map(level).collect::<Result<_, _>>().map(Self::Steps),
            (None, _) => Err(format!("expected at most {MAX_STEPS} steps")),
        }
    }

    /// The highest level, and the course where there are several.
    pub fn peak_and_course(&self, size: impl Fn(T) -> f64) -> (T, Option<LoadSchedule>) {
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
