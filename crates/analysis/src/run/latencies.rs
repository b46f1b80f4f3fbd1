//! The distribution of each latency over a run's measured requests.

use std::collections::BTreeMap;

use tailmark_record::metric::{Latency, LatencyMetric, Stat};
use tailmark_record::{Metrics, Slo, SloCheck};
use tailmark_stats::{Pool, Ranked};

use super::totals::Totals;
use super::{Row, RunContext};

pub(super) struct Latencies(BTreeMap<Latency, Ranked>);

impl RunContext<'_> {
    pub(super) fn latency_metrics(self) -> impl Iterator<Item = LatencyMetric> {
        let usual = Latency::ALL.into_iter().flat_map(|latency| Stat::USUAL.map(|stat| latency.at(stat)));
        let asked = self.plan.slo.0.iter().map(|limit| limit.metric).chain(self.extra.iter().copied());
        usual.chain(asked.filter(|metric| !Stat::USUAL.contains(&metric.stat)))
    }
}

impl Latencies {
    pub fn new(rows: &[Row], gaps: Pool) -> Self {
        let of_requests =
            Latency::ALL.map(|latency| (latency, rows.iter().filter_map(move |row| row.latency(latency))));
        let pools =
            of_requests.into_iter().map(|(latency, values)| (latency, values.collect())).chain([(Latency::Itl, gaps)]);
        Self(pools.filter_map(|(latency, pool): (_, Pool)| Some((latency, pool.rank()?))).collect())
    }

    pub fn count(&self, latency: Latency) -> u64 {
        self.0.get(&latency).map_or(0, |ranked| ranked.count)
    }

    pub fn report(&self, context: RunContext, metrics: &mut Metrics) {
        context.latency_metrics().for_each(|metric| metrics.set(metric.key(), self.value(metric, 0)));
    }

    pub fn check(&self, slo: &Slo, totals: &Totals) -> Vec<SloCheck> {
        let check = |limit: &tailmark_record::SloLimit| {
            let is_pooled = limit.metric.latency == Latency::Itl;
            let infinite = if is_pooled { totals.lost_gaps } else { totals.requests - totals.successes };
            let value_ms = self.value(limit.metric, infinite).filter(|value| value.is_finite());
            let limit_ms = limit.limit.millis();
            SloCheck { metric: limit.metric.key(), limit_ms, value_ms, met: value_ms.is_some_and(|it| it <= limit_ms) }
        };
        slo.0.iter().map(check).collect()
    }

    fn value(&self, metric: LatencyMetric, infinite: u64) -> Option<f64> {
        self.0.get(&metric.latency).map(|ranked| match metric.stat {
            Stat::Percentile(rank) => ranked.quantile(rank / 100.0, infinite),
            _ if infinite > 0 => f64::INFINITY,
            Stat::Mean => ranked.mean,
            Stat::Max => ranked.max,
        })
    }
}
