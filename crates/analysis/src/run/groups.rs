//! A run's results by class, turn, context, use of the cache, model, replica and step.

use tailmark_core::{Nanos, RequestRecord, RunLength, Window, metric};
use tailmark_stats::Histogram;

use super::censoring::Censoring;
use super::latencies::Latencies;
use super::{RequestSummary, RunContext, cache_use};
use crate::result::{Breakdown, GroupBy, Metrics};

/// When a reply's output came, and how much.
pub(super) struct Output {
    during: Window,
    tokens: Option<u32>,
}

impl Output {
    pub fn of(record: &RequestRecord) -> Option<Self> {
        let from = record.chunk_times().next().filter(|_| record.succeeded())?;
        Some(Self { during: Window { from, to: record.start + record.e2e()? }, tokens: record.output_tokens })
    }

    /// Were they spread evenly. `None` where they were not counted.
    fn tokens_in(&self, window: Window) -> Option<f64> {
        let share = match self.during.span() {
            Nanos::ZERO => f64::from(window.holds(self.during.from)),
            span => (self.during.to.min(window.to) - self.during.from.max(window.from)).secs() / span.secs(),
        };
        if share > 0.0 { self.tokens.map(|tokens| share * f64::from(tokens)) } else { Some(0.0) }
    }
}

/// `outputs` are those of every phase.
pub(super) fn breakdown(
    rows: &[RequestSummary],
    outputs: &[Output],
    window: Option<Window>,
    context: RunContext,
    censoring: Censoring,
) -> Breakdown<Metrics> {
    let has_cache_counts = rows.iter().any(|row| row.cached_tokens.is_some());
    let limits = GroupBy::context_limits(context.plan);
    Breakdown::new(context.plan, |grouping, count| {
        let steps = match (context.plan.length, window) {
            (RunLength::Time(span), Some(window)) if grouping == GroupBy::Step => {
                Some((window, Nanos(span.0 / count as u64)))
            }
            _ => None,
        };
        let mut groups = vec![Vec::new(); count];
        for row in rows {
            let place = match grouping {
                GroupBy::Class => row.class.map(usize::from),
                GroupBy::Turn => Some(row.turn.into()),
                GroupBy::Context => Some(limits.partition_point(|limit| *limit < row.prompt_tokens)),
                GroupBy::Cache => (has_cache_counts && row.succeeded).then(|| cache_use::group_of(row)),
                GroupBy::Model => row.model.map(usize::from),
                GroupBy::Replica => row.replica.map(usize::from),
                GroupBy::Step => steps.map(|(window, length)| ((row.due - window.from).0 / length.0.max(1)) as usize),
            };
            place.into_iter().for_each(|place| groups[place.min(count - 1)].push(*row));
        }
        let of_group = |(rows, place): (&Vec<RequestSummary>, u64)| {
            let mut metrics = group_metrics(rows, has_cache_counts);
            Latencies::new(rows, Histogram::default(), censoring).report(context, &mut metrics);
            if let Some((window, length)) = steps.filter(|_| context.plan.target.api.generates()) {
                let from = window.from + Nanos(length.0 * place);
                let step = Window { from, to: from + length };
                let tokens: Option<f64> = outputs.iter().map(|output| output.tokens_in(step)).sum();
                metrics.set(metric::THROUGHPUT, tokens.filter(|_| step.to <= window.to).map(|it| it / length.secs()));
            }
            metrics
        };
        groups.iter().zip(0..).map(of_group).collect()
    })
}

fn group_metrics(rows: &[RequestSummary], has_cache_counts: bool) -> Metrics {
    let mut metrics = Metrics::default();

    metrics.set(metric::REQUESTS, rows.len() as f64);
    metrics.set(metric::ERRORS, rows.iter().filter(|row| row.failed).count() as f64);
    let succeeded = || rows.iter().filter(|row| row.succeeded);
    let prompt_tokens: f64 = succeeded().map(|row| f64::from(row.prompt_tokens)).sum();
    let cached_tokens: f64 = succeeded().map(|row| f64::from(row.cached_tokens.unwrap_or(0))).sum();
    metrics.set(metric::MEAN_PROMPT_TOKENS, prompt_tokens / succeeded().count() as f64);
    metrics.set(metric::HIT_RATE, has_cache_counts.then(|| cached_tokens / prompt_tokens));
    metrics
}
