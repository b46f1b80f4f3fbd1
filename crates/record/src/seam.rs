//! The seam between protocols and whatever serves their requests.
//!
//! A protocol sees time only through its [`Backend`], so it runs against the simulator in virtual time unchanged.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::time::seconds;
use crate::{Budget, Nanos, Phase, Plan, Record, Spend};

pub trait Backend {
    /// Sends one run's load, and hands the observer a record of each request that fell due.
    fn run(
        &mut self,
        order: &RunOrder,
        source: &dyn Source,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError>;

    /// Sends nothing for `span`.
    fn pause(&mut self, span: Nanos);

    fn reset_cache(&mut self) -> Result<(), BackendError>;

    /// The time since the backend was made, on its own clock.
    fn elapsed(&self) -> Nanos;
}

/// The backend could not do its own part. A request that fails is a record, not this.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

pub struct RunOrder<'a> {
    pub plan: &'a Plan,
    /// Which repeat this is, from 0.
    pub index: u32,
    /// Begins the id that each request carries to the server's log.
    pub tag: &'a str,
    pub budget: Budget,
}

/// A run's requests. Each is a pure function of its lane and id.
pub trait Source: Sync {
    fn request(&self, lane: Lane, id: u64) -> Request;

    /// Called ahead of need and off the I/O threads; never by the simulator.
    fn render(&self, request: &Request) -> Prompt;

    /// The tokens in a reply, for servers that don't count. `None` without a tokenizer.
    fn count_tokens(&self, text: &str) -> Option<u32>;
}

/// The warm-up has its own sequence of requests, so that its length never changes the measured ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Warmup,
    Main,
}

impl Phase {
    pub fn lane(self) -> Lane {
        if self == Self::Warmup { Lane::Warmup } else { Lane::Main }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub id: u64,
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    /// In an open loop, the time from this arrival to the next.
    pub gap: Nanos,
    /// Equal keys mean equal text.
    pub text_key: u64,
    pub prefix: Option<Prefix>,
    /// Its place in the plan's mix.
    pub class: Option<u8>,
}

/// The beginning of a prompt, which others share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub text_key: u64,
    pub tokens: u32,
}

pub struct Prompt {
    pub text: String,
    /// Its length by a local tokenizer, for servers that don't count.
    pub tokens: Option<u32>,
}

pub trait Observer {
    fn record(&mut self, record: Record);

    /// Called about ten times a second of the run's clock. An answer ends the run at once.
    fn pulse(&mut self, pulse: Pulse) -> Option<Stop>;
}

#[derive(Clone, Copy, Debug)]
pub struct Pulse {
    pub now: Nanos,
    pub phase: Phase,
    pub window_start: Option<Nanos>,
    pub in_flight: u64,
}

impl Pulse {
    pub const PERIOD: Nanos = Nanos::from_millis(100);
}

/// Why a run ended before its plan did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Interrupted,
    MaxTime,
    MaxTotalTokens,
    MaxCost,
    MaxErrorRate,
    AllFailed,
    ServerLost,
    CannotSave,
    ClientFailed,
    /// The process died, and the run was rebuilt from its records.
    Killed,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupted => "it was interrupted",
            Self::MaxTime => "--max-time was reached",
            Self::MaxTotalTokens => "--max-total-tokens was reached",
            Self::MaxCost => "--max-cost was reached",
            Self::MaxErrorRate => "--max-error-rate was passed",
            Self::AllFailed => "every request of a run failed",
            Self::ServerLost => "the server stopped taking connections",
            Self::CannotSave => "its records could not be written",
            Self::ClientFailed => "the client could not go on",
            Self::Killed => "the process was killed",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    #[serde(rename = "from_s", with = "seconds")]
    pub from: Nanos,
    #[serde(rename = "to_s", with = "seconds")]
    pub to: Nanos,
}

impl Window {
    pub fn span(self) -> Nanos {
        self.to - self.from
    }

    pub fn holds(self, instant: Nanos) -> bool {
        (self.from..=self.to).contains(&instant)
    }
}

/// What the records of a run don't tell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunEnd {
    /// The stretch in which measured requests fell due, for a run of a set duration that got past its warm-up.
    pub window: Option<Window>,
    pub stop: Option<Stop>,
    /// All that the command has spent so far.
    pub spent: Spend,
    /// `None` in virtual time.
    pub client: Option<ClientLoad>,
}

/// How hard the client worked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientLoad {
    pub io_threads: u32,
    /// The share of one core that the busiest I/O thread used.
    pub busiest_thread_cpu: f64,
    /// The cores that the whole process used.
    pub process_cpu: f64,
}
