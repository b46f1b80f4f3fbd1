//! Separates errors that load causes from errors that no lower load would end.

use tailmark_core::{ErrorLimit, metric};

use super::search::{NextStep, SearchState, size};
use crate::result::LoadAxis;
use crate::result::capacity::{LimitingFactor, SearchEnd, SearchStep, StepPhase, StepVerdict};
use crate::statistic::tail_share;

/// The windows of one user that are spent on the question. Before the last, their errors must pass what the SLO allows
/// by this many deviations.
const MAX_CHECKS: usize = 3;
const DEVIATIONS: f64 = 2.0;
/// Errors come with load if lighter windows would have had this many at the same share, and had under a third of them.
const MIN_EXPECTED: f64 = 5.0;
/// One user who never pauses may be over a rate limit. That limit can't explain this many errors, at this part of that
/// user's share, under this part of the rate that the user was served.
const MIN_UNEXPLAINED: f64 = 5.0;
const SIMILAR_SHARE: f64 = 2.0 / 3.0;
const UNDER_THE_LIMIT: f64 = 0.25;
/// No rate under this is tried to escape errors that one user has too.
const MIN_RATE: f64 = 0.01;

/// The requests that ended in some windows.
#[derive(Clone, Copy, Default)]
struct ErrorCounts {
    ended: f64,
    errors: f64,
    throttled: f64,
}

impl ErrorCounts {
    fn of<'a>(steps: impl IntoIterator<Item = &'a SearchStep>) -> Self {
        steps.into_iter().fold(Self::default(), |sum, step| {
            let count = |key| step.run.metrics.count(key) as f64;
            Self {
                ended: sum.ended + count(metric::REQUESTS) - count(metric::UNFINISHED),
                errors: sum.errors + count(metric::ERRORS),
                throttled: sum.throttled + step.throttled as f64,
            }
        })
    }

    fn share(self) -> f64 {
        self.errors / self.ended.max(1.0)
    }

    fn unthrottled(self) -> f64 {
        self.errors - self.throttled
    }
}

impl SearchState<'_> {
    /// After a window that errors lost: a window of one user, or the end. `None` lets it count as any other miss.
    pub fn check_errors(&self) -> Option<NextStep> {
        let is_by_errors = |it: &&SearchStep| it.binding == Some(LimitingFactor::Errors);
        let last = self.steps.last().filter(|it| it.ruling == StepVerdict::Missed).filter(is_by_errors)?;
        let one_user = LoadAxis::Concurrency.at(1.0);
        let (alone, loaded): (Vec<_>, Vec<_>) =
            self.steps.iter().filter(|step| step.is_evidence()).partition(|step| step.level() == one_user);
        let by_rate = self.config.by == LoadAxis::Rate;
        let is_lowest = last.phase != StepPhase::Alone && size(last) <= MIN_RATE && alone.iter().any(|it| !it.passed);
        if self.fails_one_user(&alone) || by_rate && (is_lowest || self.fails_under_rate_limit(&alone, &loaded)) {
            return Some(NextStep::End(SearchEnd::Errors));
        }
        let is_lighter = |step: &&SearchStep| step.level() == one_user || size(step) < size(last);
        let others = alone.iter().chain(&loaded).copied().filter(|_| last.phase != StepPhase::Alone);
        let (own, lighter) = (ErrorCounts::of([last]), ErrorCounts::of(others.filter(is_lighter)));
        let expected = own.share() * lighter.ended;
        let comes_with_load = expected >= MIN_EXPECTED && lighter.errors < expected / 3.0;
        let would_help = alone.is_empty() || (alone.len() < MAX_CHECKS && own.unthrottled() > 0.0);
        (by_rate && would_help && !comes_with_load).then(|| self.attempt(StepPhase::Alone, one_user))
    }

    fn fails_one_user(&self, alone: &[&SearchStep]) -> bool {
        let shares = self.plan.slo.0.iter().map(|limit| tail_share(limit.metric.stat));
        let counts = ErrorCounts::of(alone.iter().copied());
        let of_any_slo = match self.plan.error_limit.unwrap_or_default() {
            ErrorLimit::Rate(share) => share * counts.ended,
            ErrorLimit::Count(count) => count as f64,
        };
        let allowed = shares.map(|share| share * counts.ended).fold(of_any_slo, f64::min);
        let noise = if alone.len() < MAX_CHECKS { DEVIATIONS * allowed.sqrt() } else { 0.0 };
        counts.unthrottled() > (allowed + noise).max(1.0)
    }

    fn fails_under_rate_limit(&self, alone: &[&SearchStep], loaded: &[&SearchStep]) -> bool {
        let rates = alone.iter().filter_map(|step| step.run.metrics.get(metric::REQUEST_RATE));
        let served = rates.fold(0.0, f64::max) / self.turns;
        let under = ErrorCounts::of(loaded.iter().copied().filter(|step| size(step) <= UNDER_THE_LIMIT * served));
        let alone = ErrorCounts::of(alone.iter().copied());
        alone.errors > 1.0 && under.errors >= MIN_UNEXPLAINED && under.share() >= SIMILAR_SHARE * alone.share()
    }
}
