//! The length of a run where the user gave none. It is fixed before any run is measured, so stopping biases no metric.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CacheMode, Plan, RunLength};
use crate::time::seconds;
use crate::{Nanos, RequestStream};

/// In seconds. Few and round, so that two commands on one server mostly arrive at the same.
const STEPS: [u64; 16] = [10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1200, 1800, 3600, 7200, 14_400];
/// Random arrivals may take this much more of a corpus than their mean.
const CORPUS_MARGIN: f64 = 1.25;

/// How the length of a run is chosen. It is never shorter than that of the default plan.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AutoLength {
    /// The successful requests that the percentiles in question need.
    pub min_requests: u64,
    #[serde(rename = "max_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub max: Nanos,
    /// The warm-up was not given either.
    pub sets_warmup: bool,
    /// It is yet to be chosen, and the plan has the shortest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
}

impl AutoLength {
    pub const MAX_ON_A_SERVER: Nanos = Nanos::from_secs(120);
    /// In virtual time.
    pub const MAX_SIMULATED: Nanos = Nanos::from_secs(4 * 3600);

    pub fn is_free(self) -> bool {
        self.max > Self::MAX_ON_A_SERVER
    }

    pub fn max_warmup(self) -> Nanos {
        Nanos(self.max.0 / 2)
    }

    pub fn max_pilot(self) -> Nanos {
        Nanos(self.max.0 / 4)
    }

    /// The round lengths from `min` to `max`, rising.
    pub fn steps(min: Nanos, max: Nanos) -> impl DoubleEndedIterator<Item = Nanos> {
        STEPS.into_iter().map(Nanos::from_secs).filter(move |step| (min..=max).contains(step))
    }
}

/// How long a run and its warm-up last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunExtent {
    pub warmup: RunLength,
    pub length: RunLength,
}

impl Plan {
    pub const DEFAULT_WARMUP: Nanos = Nanos::from_secs(10);
    pub const DEFAULT_LENGTH: Nanos = Nanos::from_secs(30);

    pub fn extent(&self) -> RunExtent {
        RunExtent { warmup: self.warmup, length: self.length }
    }

    /// With sequential testing, those before the first look.
    pub fn min_runs(&self) -> u32 {
        self.peeking.as_ref().map_or(self.repeat.get(), |stopping| stopping.from_run)
    }

    /// The rule, where the length has yet to be chosen.
    pub fn pending_length(&self) -> Option<AutoLength> {
        self.auto_length.filter(|rule| rule.pending)
    }

    /// With those parts of `extent` that the user left open.
    pub fn with_extent(&self, extent: RunExtent) -> Self {
        let Some(rule) = self.auto_length else { return self.clone() };
        let warmup = if rule.sets_warmup { extent.warmup } else { self.warmup };
        let auto_length = Some(AutoLength { pending: false, ..rule });
        Self { warmup, length: extent.length, auto_length, ..self.clone() }
    }

    /// Whether runs of `other` are of a length that this load could take over. A long simulation sets none for a server.
    pub fn can_take_length_of(&self, other: &Self) -> bool {
        let is_real = self.auto_length.map_or(self.target.url.is_some(), |rule| !rule.is_free());
        match other.length {
            _ if other.length.is_empty() || other.shape.replay_speed().is_some() => false,
            RunLength::Requests(_) => self.course.is_none(),
            RunLength::Time(span) => {
                !(is_real && other.auto_length.is_some_and(AutoLength::is_free) && span > AutoLength::MAX_ON_A_SERVER)
            }
        }
    }

    /// Whether the length or the warm-up depends on the server's speed, and a pilot can safely show that.
    pub fn needs_pilot(&self) -> bool {
        // Shards must agree without talking. A warm cache holds only what the command before sent in its own length.
        let is_possible = |rule: AutoLength| self.shard.is_none() && (self.cache != CacheMode::Warm || rule.is_free());
        // A run that starts part way has filled the server already.
        let sets_warmup = |rule: AutoLength| rule.sets_warmup && self.steady_state().is_none();
        let is_useful = |rule: AutoLength| self.course.is_none() && (sets_warmup(rule) || self.shape.rate().is_none());
        self.pending_length().is_some_and(|rule| is_possible(rule) && is_useful(rule))
    }

    /// The shortest length of at least `min` in which `rate` requests a second are enough by `rule`.
    pub fn length_at(&self, rule: AutoLength, rate: f64, min: Nanos) -> Nanos {
        // Four deviations to spare. The turns of a session come together, so they count as one draw.
        let needed = rule.min_requests as f64 / (1.0 - self.hang_up.unwrap_or(0.0));
        let wanted = needed + 4.0 * (needed * self.mean_turns()).sqrt();
        // A second round of a corpus would add no evidence.
        let supply = self.corpus.as_ref().map_or(f64::MAX, |corpus| corpus.requests as f64 / CORPUS_MARGIN);
        let steps = || AutoLength::steps(Self::DEFAULT_LENGTH, rule.max).filter(|step| rate * step.secs() <= supply);
        let enough = steps().find(|step| *step >= min && rate * step.secs() >= wanted);
        enough.or_else(|| steps().next_back()).unwrap_or(Self::DEFAULT_LENGTH)
    }

    /// The longest that its runs may get on a server. A simulation costs nothing, so it keeps what the plan alone shows.
    pub fn longest(&self) -> Self {
        let Some(rule) = self.pending_length() else { return self.clone() };
        let depends_on_speed = self.needs_pilot() && !rule.is_free();
        let length = match self.rate_in(RequestStream::Main) {
            Some(rate) => self.length_at(rule, rate, Nanos::ZERO),
            None if depends_on_speed => rule.max,
            None => Self::DEFAULT_LENGTH,
        };
        let warmup = if depends_on_speed { RunLength::Time(rule.max_warmup()) } else { self.warmup };
        self.with_extent(RunExtent { warmup, length: RunLength::Time(length) })
    }

    /// The longest that the pilot before its runs may take on a server.
    pub fn pilot_time(&self) -> Nanos {
        let rule = self.pending_length().filter(|rule| self.needs_pilot() && !rule.is_free());
        rule.map_or(Nanos::ZERO, AutoLength::max_pilot)
    }
}
