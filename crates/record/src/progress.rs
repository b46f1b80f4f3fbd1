//! What a measurement will take, and how far it has come.

use serde::Serialize;

use crate::{Nanos, Phase};

/// Over all runs, with their warm-up. A figure is `None` where it depends on the server's speed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Forecast {
    pub requests: Option<u64>,
    pub prompt_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Without the wait for each run's last replies.
    pub duration_s: Option<f64>,
    /// In dollars; also `None` without prices.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// From 0.
    pub run: u32,
    pub runs: u32,
    pub phase: Phase,
    /// Since the run began.
    pub now: Nanos,
    /// Of the present phase, from 0 to 1.
    pub done: f64,
    pub in_flight: u64,
    /// Of the present run, in any phase.
    pub finished: u64,
    pub errors: u64,
    pub output_tokens: u64,
}
