//! How much one run of a plan sends, and for how long. Counts are expected values where arrivals or lengths are random.

use super::{LoadSchedule, Plan, RunLength};
use crate::{RequestStream, TokenUsage};

impl Plan {
    fn extent_of(&self, sequence: RequestStream) -> RunLength {
        if sequence == RequestStream::Warmup { self.warmup } else { self.length }
    }

    /// Requests a second, where the plan sets them.
    pub fn rate_in(&self, sequence: RequestStream) -> Option<f64> {
        let level = if sequence == RequestStream::Warmup { LoadSchedule::first } else { LoadSchedule::mean };
        self.shape.rate().map(|rate| self.course.as_ref().map_or(rate, level) * self.mean_turns())
    }

    /// In the warm-up, or in the window. `None` where it depends on the server's speed.
    pub fn requests_in(&self, sequence: RequestStream) -> Option<f64> {
        match self.extent_of(sequence) {
            RunLength::Requests(count) => Some(count as f64),
            RunLength::Time(span) if span.is_zero() => Some(0.0),
            RunLength::Time(span) => self.rate_in(sequence).map(|rate| rate * span.secs()),
        }
    }

    pub fn seconds_of(&self, sequence: RequestStream) -> Option<f64> {
        match self.extent_of(sequence) {
            RunLength::Requests(0) => Some(0.0),
            RunLength::Requests(count) => {
                // The measured sessions run to their end, long after the last has arrived.
                let pauses = if sequence == RequestStream::Main { count.min(self.max_turns().into()) - 1 } else { 0 };
                self.rate_in(sequence).map(|rate| count as f64 / rate + pauses as f64 * self.mean_think().secs())
            }
            RunLength::Time(span) => Some(span.secs()),
        }
    }

    /// In the warm-up and the window together.
    pub fn requests_per_run(&self) -> Option<f64> {
        Some(self.requests_in(RequestStream::Warmup)? + self.requests_in(RequestStream::Main)?)
    }

    pub fn tokens_of(&self, requests: f64) -> TokenUsage {
        let [prompt_tokens, output_tokens] =
            <[f64; 2]>::from(self.mean_tokens()).map(|it| (it * requests).round() as u64);
        TokenUsage { prompt_tokens, output_tokens }
    }
}
