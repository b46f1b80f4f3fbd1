//! Which sessions of a plan start part way, and what it takes to put them into the cache.

use std::ops::Range;

use super::{CallTime, CriticalPath, LoadModel, LoadSchedule, Plan, RunLength, SteadyState};
use crate::{Nanos, TokenUsage};

impl Plan {
    /// Whether the load is one that has a steady state to begin in.
    pub fn may_start_part_way(&self) -> bool {
        let is_steady = !matches!(self.shape, LoadModel::Gated { .. }) && self.shape.replay_speed().is_none();
        is_steady && matches!(self.length, RunLength::Time(_))
    }

    /// `None` where every session starts at its beginning.
    pub fn steady_state(&self) -> Option<&SteadyState> {
        self.corpus.as_ref()?.steady_state.as_ref().filter(|_| self.may_start_part_way())
    }

    /// The cap on a corpus's own pauses.
    pub fn max_think(&self) -> Option<Nanos> {
        self.corpus.as_ref()?.think_cap(self.steady_state().is_some())
    }

    /// The warm-up's sessions that may start part way, of all shards together.
    pub fn resumed_sessions(&self) -> Range<u64> {
        let width = self.shape.width().map(u64::from);
        let count = self.steady_state().map_or(0, |steady| match self.shape.rate() {
            Some(_) => self.open_sessions(CriticalPath::mean(&steady.paths).seconds(CallTime::SLOW)),
            None => u64::MAX,
        });
        // Shards then own these as they own the users.
        let first = SteadyState::FIRST_SESSION.next_multiple_of(width.unwrap_or(1));
        first..first + count.min(width.unwrap_or(u64::MAX)).min(SteadyState::MAX_SESSIONS)
    }

    /// By Little's law, where sessions arrive at the plan's first rate and last for `seconds`.
    pub(crate) fn open_sessions(&self, seconds: f64) -> u64 {
        let rate = self.shape.rate().map(|rate| self.course.as_ref().map_or(rate, LoadSchedule::first));
        (rate.unwrap_or(0.0) * seconds).round() as u64
    }

    /// The requests that fill the cache before one run, and their tokens.
    pub fn priming(&self) -> (f64, TokenUsage) {
        let Some(steady) = self.steady_state() else { return Default::default() };
        let sessions = self.resumed_sessions().count() as f64;
        let requests = sessions * steady.priming_requests;
        let output_tokens = (requests * f64::from(SteadyState::PRIMING_OUTPUT_TOKENS)) as u64;
        (requests, TokenUsage { prompt_tokens: (sessions * steady.priming_tokens) as u64, output_tokens })
    }
}
