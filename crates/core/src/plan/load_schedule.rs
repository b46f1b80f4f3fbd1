//! A rate or a number of users that changes in the course of a run's window.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Nanos;

/// A ramp's results are given for this many stretches.
const RAMP_PARTS: usize = 10;

/// The warm-up has the first level and the drain the last. The plan's shape holds the highest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadSchedule {
    Ramp(f64, f64),
    /// Each lasts as long as the others.
    Steps(Vec<f64>),
}

impl LoadSchedule {
    pub fn first(&self) -> f64 {
        self.pieces().next().map_or(1.0, |(from, _)| from)
    }

    pub fn peak(&self) -> f64 {
        self.pieces().fold(0.0, |peak, (from, to)| from.max(to).max(peak))
    }

    pub fn mean(&self) -> f64 {
        self.pieces().map(|(from, to)| from.midpoint(to)).sum::<f64>() / self.pieces().count() as f64
    }

    /// Stretches of one length, each with the levels at its ends.
    fn pieces(&self) -> impl Iterator<Item = (f64, f64)> {
        let (ramp, steps) = match self {
            Self::Ramp(from, to) => (Some((*from, *to)), &[][..]),
            Self::Steps(levels) => (None, &levels[..]),
        };
        ramp.into_iter().chain(steps.iter().map(|level| (*level, *level)))
    }

    /// The names of the equal stretches that results are given for.
    pub fn parts(&self, of_users: bool) -> Vec<String> {
        let named = |from: f64, to: f64| if from == to { from.to_string() } else { format!("{from} to {to}") };
        match *self {
            Self::Steps(ref levels) => levels.iter().map(f64::to_string).collect(),
            Self::Ramp(from, to) if of_users => {
                let levels = (to - from).abs() as usize + 1;
                let (parts, level) = (levels.min(RAMP_PARTS), |step: usize| from + (to - from).signum() * step as f64);
                let ends =
                    |part: usize| named(level(part * levels / parts), level(((part + 1) * levels).div_ceil(parts) - 1));
                (0..parts).map(ends).collect()
            }
            Self::Ramp(from, to) => {
                let level = |part: usize| ((from + (to - from) * part as f64 / RAMP_PARTS as f64) * 1e4).round() / 1e4;
                (0..RAMP_PARTS).map(|part| named(level(part), level(part + 1))).collect()
            }
        }
    }

    /// From `offset` into a window of `span`, how long it takes for `arrivals` to be expected.
    pub(crate) fn time_for(&self, mut arrivals: f64, offset: Nanos, span: Nanos) -> Nanos {
        let length = span.secs() / self.pieces().count() as f64;
        let (mut now, mut last) = (offset.secs(), 1.0);
        for (piece, (from, to)) in self.pieces().enumerate() {
            let (left, slope) = ((piece + 1) as f64 * length - now, (to - from) / length);
            let rate = to - slope * left;
            last = to;
            if left <= 0.0 {
                continue;
            }
            let room = rate.midpoint(to) * left;
            if arrivals <= room {
                now += 2.0 * arrivals / (rate + (rate * rate + 2.0 * slope * arrivals).max(0.0).sqrt());
                return Nanos::from_secs_f64(now) - offset;
            }
            (now, arrivals) = (now + left, arrivals - room);
        }
        Nanos::from_secs_f64(now + arrivals / last) - offset
    }

    /// The first time from `offset` on at which more than `user` users are there. A ramp gives each number of users an
    /// equal time.
    pub(crate) fn admits(&self, user: u32, offset: Nanos, span: Nanos) -> Option<Nanos> {
        let steps = match self {
            Self::Ramp(from, to) => (to - from).abs() as u64 + 1,
            Self::Steps(levels) => levels.len() as u64,
        };
        let present = ((u128::from(offset.0) * u128::from(steps) / u128::from(span.0.max(1))) as u64).min(steps - 1);
        let user = f64::from(user);
        let step = match self {
            Self::Ramp(from, to) if from <= to => {
                Some(present.max((user + 1.0 - from) as u64)).filter(|it| *it < steps)
            }
            Self::Ramp(from, _) => (from - present as f64 > user).then_some(present),
            Self::Steps(levels) => (present..steps).find(|step| levels[*step as usize] > user),
        };
        step.map(|step| offset.max(Nanos((u128::from(span.0) * u128::from(step)).div_ceil(steps.into()) as u64)))
    }
}

impl fmt::Display for LoadSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ramp(from, to) => write!(f, "a ramp from {from} to {to}"),
            Self::Steps(_) => write!(f, "steps of {}", self.parts(false).join(", ")),
        }
    }
}
