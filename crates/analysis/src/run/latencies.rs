//! The distribution of each latency over a run's measured requests.

use std::collections::BTreeMap;

use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{Plan, RunEnd, RunLength, Slo, SloLimit, StopReason};
use tailmark_stats::{Histogram, Quantiles};

use super::censoring::{Censoring, MAX_BIAS};
use super::sessions::SessionTimes;
use super::totals::Totals;
use super::{RequestSummary, RunContext};
use crate::result::{Metrics, SloCheck};

pub(super) struct Latencies {
    ranked: BTreeMap<Latency, Quantiles>,
    censoring: Censoring,
    /// The requests whose latency is unknown, for each that succeeded.
    unknown_ratio: f64,
    sessions: Option<SessionTimes>,
}

impl RunContext<'_> {
    pub(super) fn latency_metrics(self) -> impl Iterator<Item = LatencyMetric> {
        let default = Latency::ALL.into_iter().flat_map(|latency| Stat::DEFAULT.map(|stat| latency.at(stat)));
        let asked = self.plan.slo.0.iter().map(|limit| limit.metric).chain(self.extra.iter().copied());
        default.chain(asked.filter(|metric| !Stat::DEFAULT.contains(&metric.stat)))
    }
}

impl Latencies {
    pub fn new(rows: &[RequestSummary], gaps: Histogram, censoring: Censoring) -> Self {
        let of_requests =
            Latency::ALL.map(|latency| (latency, rows.iter().filter_map(move |row| row.latency(latency))));
        let pools =
            of_requests.into_iter().map(|(latency, values)| (latency, values.collect())).chain([(Latency::Itl, gaps)]);
        let ranked = pools.filter_map(|(latency, pool): (_, Histogram)| Some((latency, pool.rank()?))).collect();
        let successes = rows.iter().filter(|row| row.succeeded).count().max(1);
        Self { ranked, censoring, unknown_ratio: censoring.unknown(rows) as f64 / successes as f64, sessions: None }
    }

    /// For a whole run, whose requests make up sessions.
    pub fn with_sessions(self, plan: &Plan, totals: &Totals, end: &RunEnd) -> Self {
        let sessions = match (plan.steady_state(), plan.length) {
            // Under a load that changes, with users who leave, or with records missing, a session has no time of its own.
            _ if plan.course.is_some() || plan.hang_up.is_some() || end.stop == Some(StopReason::Killed) => None,
            (Some(steady), _) => {
                let error_rate = totals.failures() as f64 / totals.requests as f64;
                // Where the run's end cut off too many replies, the others are no sample of them.
                self.get(Latency::E2e.at(Stat::Mean)).and_then(|_| totals.sessions.projected(steady, error_rate))
            }
            (None, RunLength::Time(_)) => end.window.and_then(|window| totals.sessions.times(Some(window.to))),
            (None, RunLength::Requests(_)) => totals.sessions.times(None),
        };
        Self { sessions, ..self }
    }

    pub fn count(&self, latency: Latency) -> u64 {
        self.ranked.get(&latency).map_or(0, |ranked| ranked.count)
    }

    /// Of those that finished, however many did not.
    pub fn mean_e2e_ms(&self) -> f64 {
        self.ranked.get(&Latency::E2e).map_or(0.0, |ranked| ranked.mean)
    }

    /// `None` also where the requests that did not finish could change it.
    pub fn get(&self, metric: LatencyMetric) -> Option<f64> {
        if metric.latency == Latency::Session {
            return self.sessions.as_ref()?.get(metric.stat);
        }
        let ranked = self.ranked.get(&metric.latency)?;
        let (seen, unknown) = (value(ranked, metric.stat, 0), (ranked.count as f64 * self.unknown_ratio).ceil());
        (value(ranked, metric.stat, unknown as u64) <= seen * (1.0 + MAX_BIAS)).then_some(seen)
    }

    pub fn report(&self, context: RunContext, metrics: &mut Metrics) {
        for metric in context.latency_metrics() {
            metrics.set(metric.key(), self.get(metric));
        }
        self.sessions.iter().for_each(|sessions| sessions.report(metrics));
    }

    pub fn check(&self, slo: &Slo, rows: &[RequestSummary]) -> Vec<SloCheck> {
        let check = |own @ SloLimit { metric, limit }: &SloLimit| {
            if metric.latency == Latency::Session {
                return SessionTimes::check(self.sessions.as_ref(), own);
            }
            let held = || rows.iter().filter_map(|row| Some((row, row.held_to(metric.latency)?)));
            let unbounded = held().filter(|(_, value)| value.is_infinite());
            let of_requests;
            let (ranked, infinite) = if metric.latency == Latency::Itl {
                let gaps = unbounded.map(|(row, _)| u64::from(row.output_tokens.max(2) - 1));
                (self.ranked.get(&Latency::Itl), gaps.sum())
            } else {
                of_requests =
                    held().map(|(_, value)| value).filter(|value| value.is_finite()).collect::<Histogram>().rank();
                (of_requests.as_ref(), unbounded.count() as u64 + self.censoring.missing)
            };
            let value_ms = ranked.map(|ranked| value(ranked, metric.stat, infinite)).filter(|value| value.is_finite());
            let met = value_ms.map_or(infinite == 0 && !rows.is_empty(), |value| value <= limit.millis());
            SloCheck { metric: metric.key(), limit_ms: limit.millis(), value_ms, met, long_run_ms: None }
        };
        slo.0.iter().map(check).collect()
    }
}

fn value(ranked: &Quantiles, stat: Stat, infinite: u64) -> f64 {
    match stat {
        Stat::Percentile(rank) => ranked.quantile(rank / 100.0, infinite),
        _ if infinite > 0 => f64::INFINITY,
        Stat::Mean => ranked.mean,
        Stat::Max => ranked.max,
    }
}
