//! Whether two servers that were asked the same did the same work.

use std::fmt;

use tailmark_core::WarningCode;
use tailmark_core::metric::{self, LatencyMetric};

use super::metric_test::MetricTest;
use super::options::LEVEL;
use crate::RunSet;
use crate::column::Column;
use crate::result::Metrics;

/// Replies that differ in length by more than this move E2E by half of a typical gate's limit.
const MAX_REPLY_CHANGE: f64 = 0.05;
/// Another chat template adds a few tokens to each prompt, which is part of the server.
const MAX_PROMPT_CHANGE: f64 = 0.2;

pub(super) struct Work {
    part: &'static str,
    /// Of the candidate's mean length, as a share of the baseline's.
    change: f64,
}

impl Work {
    /// Whether the lengths alone could have moved this metric this way.
    pub fn may_explain(&self, key: &str, is_gain: bool) -> bool {
        let is_latency = key.parse::<LatencyMetric>().is_ok() || key == metric::USER_THROUGHPUT;
        match key {
            metric::ERRORS | metric::ERROR_RATE => false,
            _ if is_latency => is_gain == (self.change < 0.0),
            // Rates and costs for each token can move either way.
            _ => true,
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way = if self.change < 0.0 { "shorter" } else { "longer" };
        let share = tailmark_util::text::percent(self.change.abs());
        write!(f, "the candidate's {} were {share} {way} than the baseline's, so the work differed", self.part)
    }
}

/// `test` sets a column of the baseline against one of the candidate.
pub(super) fn difference(
    sets: [&RunSet; 2],
    differ_in_trace: bool,
    test: impl Fn([&Column; 2]) -> Option<MetricTest>,
) -> Option<Work> {
    let runs = || sets.into_iter().flat_map(RunSet::runs);
    let change_in = |length: &dyn Fn(&Metrics) -> Option<f64>| {
        let [before, after] = sets.map(|set| set.column_of(length));
        let evidence = test([&before, &after]).filter(|it| it.baseline > 0.0)?;
        let may_be_noise = evidence.contrast.is_testable() && evidence.contrast.p_two_sided() >= LEVEL;
        Some((evidence.current / evidence.baseline - 1.0, may_be_noise))
    };
    // The share of what was asked does not vary with the traffic, as a mean length does.
    let has_asked = runs().all(|run| run.metrics.get(metric::ASKED_OUTPUT_TOKENS) > Some(0.0));
    let replies = |metrics: &Metrics| {
        let lost = [metric::ERRORS, metric::HUNG_UP, metric::UNFINISHED].map(|key| metrics.count(key));
        Some(metrics.get(metric::REQUESTS)? - lost.iter().sum::<u64>() as f64).filter(|count| *count > 0.0)
    };
    let reply = |metrics: &Metrics| {
        let whole = if has_asked { metrics.get(metric::ASKED_OUTPUT_TOKENS) } else { replies(metrics) };
        Some(metrics.get(metric::OUTPUT_TOKENS)? / whole?)
    };
    // Too few runs make nothing significant, but no sample of traffic halves or doubles that share.
    let of_replies = change_in(&reply)
        .filter(|(change, may_be_noise)| {
            change.abs() > MAX_REPLY_CHANGE && !(*may_be_noise && (-0.5..=1.0).contains(change))
        })
        .map(|(change, _)| Work { part: "replies", change });

    // Prompts are compared as shares of the plan too. Older results lack the plan's count, and have only mean lengths.
    let off_plan = || runs().filter(|run| run.warns(WarningCode::PromptLength));
    let has_planned = off_plan().all(|run| run.metrics.get(metric::PLANNED_PROMPT_TOKENS).is_some());
    let prompt = |metrics: &Metrics| {
        let counted = metrics.get(metric::PROMPT_TOKENS)?;
        let whole =
            if has_planned { metrics.get(metric::PLANNED_PROMPT_TOKENS).or(Some(counted)) } else { replies(metrics) };
        Some(counted / whole.filter(|whole| *whole > 0.0)?)
    };
    let varies_with_traffic = !has_planned && differ_in_trace;
    of_replies.or_else(|| {
        let (change, may_be_noise) = off_plan().next().and_then(|_| change_in(&prompt))?;
        (change.abs() > MAX_PROMPT_CHANGE && !(varies_with_traffic && may_be_noise))
            .then_some(Work { part: "prompts", change })
    })
}
