//! What sweeps and capacity searches share: runs of one content under several loads.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{Arrivals, LoadModel, Plan, Rate, TokenUsage};
use tailmark_util::ParseError;
use tailmark_util::text::{counted, significant};

use crate::result::header::{ResultHeader, deref_to_header};
use crate::result::{ResultKind, Run, RunResult};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadSeries {
    pub kind: ResultKind,
    #[serde(flatten)]
    pub header: ResultHeader,
    pub simulated: bool,
    /// Each run has a level of its own in place of this plan's.
    pub plan: Plan,
    pub salt: u64,
    pub spent: TokenUsage,
    /// Saved before each run, so that one that was killed is not repeated with a warm cache.
    pub runs_begun: u32,
    /// The rows of a corpus that have been sent in warm-ups, and after them.
    pub rows_used: [u64; 2],
}

deref_to_header!(LoadSeries);

impl LoadSeries {
    /// From a measurement without runs.
    pub fn new(kind: ResultKind, begun: RunResult) -> Self {
        let RunResult { mut header, simulated, plan, salt, spent, .. } = begun;
        (header.partial, header.stopped) = (true, None);
        Self { kind, header, simulated, plan, salt, spent, runs_begun: 0, rows_used: [0; 2] }
    }

    /// Some of its runs as a result of their own, which has yet to be concluded.
    pub fn part(&self, plan: Plan, runs: Vec<Run>) -> RunResult {
        RunResult { runs, ..RunResult::new(plan, self.salt, self.environment.clone(), self.started_at) }
    }
}

/// What is turned up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadAxis {
    Concurrency,
    Rate,
}

impl LoadAxis {
    /// The nearest level that can be sent.
    pub fn at(self, size: f64) -> LoadLevel {
        match self {
            Self::Concurrency => LoadLevel::Concurrency((size.round() as u32).try_into().unwrap_or(NonZeroU32::MIN)),
            Self::Rate => LoadLevel::Rate(Rate::nearest(size)),
        }
    }

    /// Of a level of `plan`.
    pub fn unit(self, plan: &Plan) -> &'static str {
        match self {
            Self::Concurrency => "users",
            Self::Rate if plan.max_turns() > 1 => "sessions/s",
            Self::Rate => "req/s",
        }
    }
}

impl FromStr for LoadAxis {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.trim().to_lowercase().as_str() {
            "concurrency" | "users" => Ok(Self::Concurrency),
            "rate" => Ok(Self::Rate),
            _ => Err("expected rate or concurrency".into()),
        }
    }
}

impl fmt::Display for LoadAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadLevel {
    Concurrency(NonZeroU32),
    Rate(Rate),
}

impl LoadLevel {
    pub fn size(self) -> f64 {
        match self {
            Self::Concurrency(users) => users.get().into(),
            Self::Rate(rate) => rate.per_second(),
        }
    }

    pub fn axis(self) -> LoadAxis {
        match self {
            Self::Concurrency(_) => LoadAxis::Concurrency,
            Self::Rate(_) => LoadAxis::Rate,
        }
    }

    /// `plan` under this load, with the arrivals and the cap that it had.
    pub fn over(self, plan: &Plan) -> Plan {
        let shape = match (self, plan.shape) {
            (Self::Concurrency(concurrency), _) => LoadModel::Closed { concurrency },
            (Self::Rate(rate), LoadModel::Open { arrivals, cap, .. }) => LoadModel::Open { rate, arrivals, cap },
            (Self::Rate(rate), _) => LoadModel::Open { rate, arrivals: Arrivals::Poisson, cap: None },
        };
        Plan { shape, course: None, ..plan.clone() }
    }

    /// `8 users`, `2.5 req/s`.
    pub fn in_words(self, plan: &Plan) -> String {
        match self {
            Self::Concurrency(users) => counted(users.get().into(), "user"),
            Self::Rate(rate) => format!("{} {}", significant(rate.per_second(), 6), LoadAxis::Rate.unit(plan)),
        }
    }
}
