//! How long a chain of calls waits for the model, fitted to the calls that held their sessions up in a run.

use std::collections::HashMap;

use tailmark_core::{CriticalPath, Nanos, RequestRecord};
use tailmark_stats::nonnegative_fit;

/// Allows for what a linear fit misses.
const MARGIN: f64 = 1.2;

/// The calls, their new tokens, their output tokens and their prompt tokens.
type Features = [f64; 4];

/// A measured turn that succeeded.
pub(super) struct Call {
    session: u64,
    end: Nanos,
    /// Its due time and its end, less the pauses before it. A turn's first is the second of the turn that released it.
    unpaused: [Nanos; 2],
    features: Features,
}

impl Call {
    pub fn new(session: u64, record: &RequestRecord) -> Self {
        let new_tokens = record.planned_prompt_tokens.saturating_sub(record.reusable_tokens);
        Self {
            session,
            end: record.end,
            unpaused: [record.due, record.end].map(|time| time - record.paused),
            features: [1, new_tokens, record.asked_output_tokens, record.planned_prompt_tokens].map(f64::from),
        }
    }
}

pub(super) struct CallModel {
    seconds: Features,
    /// The most that any one call had.
    largest: Features,
}

/// From each session's last reply back. Of sub-agents that ran side by side, that leaves the one that was waited for.
fn on_critical_paths(calls: &[Call]) -> Vec<&Call> {
    let mut by_end: HashMap<_, _> = calls.iter().map(|call| ((call.session, call.unpaused[1]), call)).collect();
    let mut latest_first: Vec<_> = calls.iter().collect();
    latest_first.sort_by_key(|call| (call.session, std::cmp::Reverse(call.end)));
    latest_first.dedup_by_key(|call| call.session);
    let mut found = Vec::new();
    for last in latest_first {
        found.extend(std::iter::successors(Some(last), |call| by_end.remove(&(call.session, call.unpaused[0]))));
    }
    found
}

fn features_of(path: &CriticalPath) -> Features {
    [path.calls, path.new_tokens, path.output_tokens, path.prompt_tokens]
}

impl CallModel {
    /// `None` without calls.
    pub fn fit(calls: &[Call]) -> Option<Self> {
        let sample = |call: &Call| (call.features, (call.unpaused[1] - call.unpaused[0]).secs());
        let samples: Vec<_> = on_critical_paths(calls).into_iter().map(sample).collect();
        let largest = std::array::from_fn(|at| samples.iter().map(|(it, _)| it[at]).fold(0.0, f64::max));
        (!samples.is_empty()).then(|| Self { seconds: nonnegative_fit(&samples), largest })
    }

    pub fn wait_s(&self, path: &CriticalPath) -> f64 {
        self.seconds.iter().zip(features_of(path)).map(|(seconds, amount)| seconds * amount).sum()
    }

    /// A path whose calls are larger than any that was seen may take longer in proportion.
    pub fn max_wait_s(&self, path: &CriticalPath) -> f64 {
        let ratios =
            features_of(path).into_iter().zip(self.largest).map(|(all, seen)| all / path.calls / seen.max(1.0));
        self.wait_s(path) * MARGIN * ratios.fold(1.0, f64::max)
    }
}
