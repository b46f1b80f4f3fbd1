//! The traits between protocols and whatever serves their requests.
//!
//! A protocol sees time only through its [`Backend`], so it runs against the simulator in virtual time unchanged.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Budget, Dependency, Nanos, Phase, Plan, Prompt, PromptSegment, Request, RequestRecord, RequestStream,
    ResumedSession, RunEnd, StopReason, TelemetrySample,
};

pub trait Backend {
    /// Sends one run's load, and hands the observer a record of each request that fell due.
    fn run(&mut self, input: &RunInput, source: &dyn RequestSource, observer: &mut dyn Observer) -> BackendResult;

    /// Sends nothing for `span`.
    fn pause(&mut self, span: Nanos);

    fn reset_cache(&mut self) -> BackendResult<()>;

    /// The time since the backend was made, on its own clock.
    fn elapsed(&self) -> Nanos;

    /// How long it is until the wall clock shows `time`. In virtual time, nothing is waited for.
    fn time_until(&self, _time: Timestamp) -> Nanos {
        Nanos::ZERO
    }

    /// The requests that the server has running or waiting now. `None` where it doesn't say.
    fn outstanding(&mut self) -> Option<u64> {
        None
    }

    /// How the server differs now from the one that was checked before the first run. It generates nothing.
    fn server_change(&self) -> Option<String> {
        None
    }
}

/// The backend could not do its own part. A request that fails is a record, not this.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

pub type BackendResult<T = RunEnd> = Result<T, BackendError>;

pub struct RunInput<'a> {
    pub plan: &'a Plan,
    /// Which repeat this is, from 0.
    pub index: u32,
    /// Begins the id that each request carries to the server's log.
    pub tag: &'a str,
    pub budget: Budget,
}

/// A run's requests, in sessions of one turn or more. Each is a pure function of its sequence, session and turn.
pub trait RequestSource: Sync {
    /// `None` past the end of the sequence, or of the session.
    fn request(&self, sequence: RequestStream, session: u64, turn: u32) -> Option<Request>;

    /// What each later turn waits for, in the session that `first` begins.
    fn dependencies(&self, first: &Request) -> Vec<Dependency> {
        Dependency::chain(first.turns)
    }

    /// One of [`Plan::resumed_sessions`], as the run finds it.
    fn resume(&self, _session: u64) -> Option<ResumedSession> {
        None
    }

    /// Called ahead of need and off the I/O threads; never by the simulator. `replies` are the server's to the turns
    /// just before, as far as they were sent and kept.
    fn render(&self, request: &Request, replies: &[String]) -> BackendResult<Prompt>;

    /// The request's prompt, and its reply where a later turn carries that. For the simulator.
    fn layout(&self, request: &Request) -> BackendResult<Vec<PromptSegment>>;

    /// The tokens in a reply, for servers that don't count. `None` without a tokenizer.
    fn count_tokens(&self, text: &str) -> Option<u32>;

    /// Where the requests follow from the plan and a salt, so that another process can make them too.
    fn salt(&self) -> Option<u64> {
        None
    }
}

pub trait Observer {
    /// Asked of a shard, once it is ready to send. The answer may take its time.
    fn start(&mut self) -> Start {
        Start::Now
    }

    /// Called once, as soon as the run's clock has started, with its time.
    fn began(&mut self, _now: Nanos) {}

    fn record(&mut self, record: RequestRecord);

    /// Each source's samples come in the order of their times.
    fn sample(&mut self, _sample: TelemetrySample) {}

    /// Called about ten times a second of the run's clock. An answer ends the run at once.
    fn tick(&mut self, tick: Tick) -> Option<StopReason>;
}

/// When a run's clock starts.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    Now,
    /// Even where that has passed.
    At(Timestamp),
    Never(StopReason),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tick {
    pub now: Nanos,
    pub phase: Phase,
    pub window_start: Option<Nanos>,
    pub in_flight: u64,
}

impl Tick {
    pub const PERIOD: Nanos = Nanos::from_millis(100);
}
