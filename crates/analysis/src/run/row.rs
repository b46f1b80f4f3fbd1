//! What is kept of one request.

use tailmark_core::metric::{Latency, LatencyMetric};
use tailmark_core::{Nanos, Outcome, RequestRecord, Slo};
use tailmark_stats::Sorted;

use crate::statistic::statistic;

#[derive(Clone, Copy, Debug)]
pub struct RequestSummary {
    pub id: u64,
    pub class: Option<u8>,
    pub turn: u16,
    pub model: Option<u16>,
    pub replica: Option<u8>,
    pub due: Nanos,
    pub lag: Nanos,
    pub succeeded: bool,
    pub failed: bool,
    pub hung_up: bool,
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    pub cached_tokens: Option<u32>,
    /// Of `prompt_tokens`, what an unlimited cache would have held.
    pub reusable_tokens: u32,
    /// A reply of one token has no pace to be judged by.
    is_one_token: bool,
    /// In milliseconds, by [`Latency`]. NaN stands for none, which halves the size of a million rows.
    latencies: [f64; Latency::ALL.len()],
}

impl RequestSummary {
    pub fn of(record: &RequestRecord) -> Self {
        let (ttft, e2e) = (record.ttft(), record.e2e());
        let is_paced = !record.came_at_once();
        let value = |latency| match latency {
            _ if !record.succeeded() => None,
            Latency::Ttft => ttft.map(Nanos::millis),
            Latency::FirstAnswer => record.first_answer.map(Nanos::millis),
            Latency::Tpot => record.tpot_ms(),
            Latency::Itl | Latency::Session => None,
            Latency::WorstGap => record.gaps().iter().max().filter(|_| is_paced).map(|gap| gap.millis()),
            Latency::E2e => e2e.map(Nanos::millis),
        };
        Self {
            id: record.id,
            class: record.class,
            turn: record.turn.try_into().unwrap_or(u16::MAX),
            model: record.model,
            replica: record.replica,
            hung_up: record.outcome == Outcome::HungUp,
            due: record.due,
            lag: record.lag(),
            succeeded: record.succeeded(),
            failed: record.failure().is_some(),
            prompt_tokens: record.prompt_tokens.unwrap_or(record.planned_prompt_tokens),
            output_tokens: record.output_tokens.filter(|_| record.succeeded()).unwrap_or(record.asked_output_tokens),
            cached_tokens: record.cached_tokens,
            reusable_tokens: record.counted_reusable_tokens(),
            is_one_token: record.is_one_token(),
            latencies: Latency::ALL.map(|latency| value(latency).unwrap_or(f64::NAN)),
        }
    }

    /// Among a run's rows, which are in the order of their ids.
    pub(crate) fn find(run: &[Self], id: u64) -> Option<&Self> {
        run.binary_search_by_key(&id, |row| row.id).ok().map(|at| &run[at])
    }

    /// In milliseconds. A request has no single gap between chunks, and one that failed has no latency at all.
    pub fn latency(&self, latency: Latency) -> Option<f64> {
        Some(self.latencies[latency as usize]).filter(|value| !value.is_nan())
    }

    pub(super) fn tokens_per_second(&self) -> Option<f64> {
        self.latency(Latency::Tpot).filter(|tpot| *tpot > 0.0).map(|tpot| 1000.0 / tpot)
    }

    /// What an SLO holds against this request: infinite where it failed or its latency is unknown, and `None` where it
    /// has no such latency to have. Its worst gap stands for its gaps.
    pub(crate) fn held_to(&self, latency: Latency) -> Option<f64> {
        let first_of = |latencies: &[Latency]| latencies.iter().find_map(|latency| self.latency(*latency));
        let value = match latency {
            _ if self.hung_up => return None,
            Latency::Session => return None,
            // A reply that came in one piece had its first token by its end at the latest.
            Latency::Ttft | Latency::FirstAnswer | Latency::E2e => first_of(&[latency, Latency::Ttft, Latency::E2e]),
            _ if self.succeeded && self.is_one_token => return None,
            Latency::Tpot => self.latency(latency),
            Latency::Itl | Latency::WorstGap => self.latency(Latency::WorstGap),
        };
        Some(value.unwrap_or(f64::INFINITY))
    }

    /// Whether this request is inside every limit by itself.
    pub(super) fn meets(&self, slo: &Slo, record: &RequestRecord) -> bool {
        let value = |LatencyMetric { latency, stat }| match (latency, self.held_to(latency)?) {
            (Latency::Itl, worst) if worst.is_finite() => {
                Sorted::new(record.gaps().iter().map(|gap| gap.millis()).collect()).map(|gaps| statistic(stat, &gaps))
            }
            (_, value) => Some(value),
        };
        self.succeeded && slo.0.iter().all(|one| value(one.metric).is_none_or(|value| value <= one.limit.millis()))
    }
}
