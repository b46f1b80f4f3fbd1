//! Runs that begin in the steady state of long sessions, with the first of those part way through.
//!
//! An agent's session lasts far longer than a run. If all began with the run, it would see only their first turns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Nanos;

/// Where a run's first sessions start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SessionStart {
    Beginning,
    PartWay,
}
crate::text_by_serde!(SessionStart, "beginning or part-way");

/// What a run that starts part way needs to know of its corpus's sessions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SteadyState {
    /// From the shortest session to the longest. Sessions of like length share one.
    pub paths: Vec<CriticalPath>,
    /// The requests that put one session's contexts into the cache, and their prompt tokens, on average.
    pub priming_requests: f64,
    pub priming_tokens: f64,
}

/// The longest chain of calls through a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriticalPath {
    /// How many sessions it is the mean of.
    pub sessions: u64,
    pub think_s: f64,
    /// What the default cap takes from those pauses. A session's time includes it.
    pub cut_s: f64,
    pub calls: f64,
    pub prompt_tokens: f64,
    /// Of those, the ones that no cache can hold.
    pub new_tokens: f64,
    pub output_tokens: f64,
}

/// How long a call takes.
#[derive(Clone, Copy, Debug)]
pub struct CallTime {
    pub fixed_s: f64,
    pub per_token_s: f64,
}

impl CallTime {
    /// Places a session's calls in time before any server has answered.
    pub const TYPICAL: Self = Self { fixed_s: 0.2, per_token_s: 0.02 };
    /// An open loop prepares as many sessions as a server this slow would have open.
    pub(super) const SLOW: Self = Self { fixed_s: 1.0, per_token_s: 0.04 };
}

impl CriticalPath {
    /// As it is replayed, with its pauses cut.
    pub fn seconds(self, call: CallTime) -> f64 {
        self.think_s + self.calls * call.fixed_s + self.output_tokens * call.per_token_s
    }

    pub fn mean(paths: &[Self]) -> Self {
        let sessions: u64 = paths.iter().map(|path| path.sessions).sum();
        let mean = |of: fn(&Self) -> f64| {
            paths.iter().map(|path| of(path) * path.sessions as f64).sum::<f64>() / sessions.max(1) as f64
        };
        Self {
            sessions,
            think_s: mean(|it| it.think_s),
            cut_s: mean(|it| it.cut_s),
            calls: mean(|it| it.calls),
            prompt_tokens: mean(|it| it.prompt_tokens),
            new_tokens: mean(|it| it.new_tokens),
            output_tokens: mean(|it| it.output_tokens),
        }
    }
}

impl SteadyState {
    /// Without a cap, most open sessions would be those whose user has left for hours.
    pub const DEFAULT_MAX_THINK: Nanos = Nanos::from_secs(300);
    /// A request that only fills the cache asks for no more. Some APIs refuse a lower limit.
    pub const PRIMING_OUTPUT_TOKENS: u32 = 16;
    pub(super) const MAX_SESSIONS: u64 = 100_000;
    /// Resumed sessions are numbered from about here, past any that a warm-up begins.
    pub(super) const FIRST_SESSION: u64 = 1_000_000_000;
}
