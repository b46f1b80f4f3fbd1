//! The gate on accuracy or drift, and how many items it needs.

use tailmark_core::metric::ACCURACY;
use tailmark_core::{GateCheck, GateOutcome, Threshold, metric};
use tailmark_stats::{GateDecision, Interval, MeanEstimate, POWER, WilsonMean, Worsening, mean, size_to_decide};
use tailmark_util::text::{counted, percent};

use crate::gate::explain;
use crate::result::eval::{Eval, EvalCommon, EvalItem, EvalPower, Grade, points, signed_points};

const CONFIDENCE: f64 = 0.95;
const MAX_ITEMS: u64 = 1_000_000;
/// The share of answers that is taken to flip between two tries, where no baseline shows it.
const TYPICAL_FLIPS: f64 = 0.1;

/// How much worse each item got.
pub(super) struct EvalRegression {
    pub seen: WilsonMean,
    /// With the items that only the baseline answered taken at their worst.
    pub at_worst: WilsonMean,
    /// 1 where a rise of the metric is worse, else −1.
    pub sign: f64,
    /// How much worse than the baseline it could possibly get.
    pub room: f64,
    /// Why it can't fail, though it may pass.
    pub doubt: Option<&'static str>,
}

/// The bounds with `n` items, if noise moves the mean by `errors` standard errors.
fn projected(worsening: WilsonMean, n: f64, errors: f64) -> Interval {
    let mean = (worsening.mean + errors * (worsening.variance / n).sqrt()).clamp(-1.0, 1.0);
    WilsonMean { n, mean, ..worsening }.bounds(CONFIDENCE)
}

fn items_to_decide(worsening: WilsonMean, limit: f64) -> Option<u64> {
    size_to_decide(worsening.mean, limit, MAX_ITEMS, |n, errors| projected(worsening, n, errors))
}

impl EvalRegression {
    /// With the items that would likely decide what is inconclusive. There are `available` of what `noun` names.
    pub fn judge(&self, limit: f64, noun: &str, available: Option<usize>) -> (GateOutcome, String, Option<u64>) {
        let shown = |worsening: f64| signed_points(self.sign * worsening);
        let (seen, of_limit) = (shown(self.seen.mean), format!("the limit of {}", shown(limit)));
        let answered = self.seen.bounds(CONFIDENCE);
        let worsening = Worsening {
            // Rounding must not take a change of just the limit past it.
            estimate: self.seen.mean - 1e-12,
            bound: Some(self.at_worst.bounds(CONFIDENCE).high),
            is_significant: self.doubt.is_none() && answered.low > 0.0,
        };
        let (decision, lost) = (worsening.against(limit), (self.at_worst.n - self.seen.n) as u64);
        let (outcome, reason) = explain(decision, self.seen.mean, limit, shown);
        let (reason, needed) = match (decision, self.doubt) {
            _ if self.room <= limit => {
                let room = points(self.room);
                (format!("{seen}, but the baseline has only {room} to lose, so {of_limit} could never fail"), None)
            }
            (GateDecision::Fail | GateDecision::Pass(_), _) => return (outcome, reason, None),
            (_, Some(doubt)) => (format!("{seen} at most; {doubt}"), None),
            _ if answered.high <= limit => {
                (format!("{seen}, but {} without a reply may take it past {of_limit}", counted(lost, "item")), None)
            }
            _ => match items_to_decide(self.seen, limit).map(|n| n.max(self.seen.n as u64 + 1)) {
                None if lost > 0 => (reason, None),
                needed => (format!("{reason}; {}", advice(needed, available, noun, limit)), needed),
            },
        };
        (GateOutcome::Inconclusive, reason, needed)
    }
}

pub(super) fn cap(current: &EvalCommon, key: &str, max: f64) -> GateCheck {
    let is_count = key == metric::ERRORS;
    let seen = current.errors as f64 / if is_count { 1.0 } else { current.requests.max(1) as f64 };
    let [shown, limit] = [seen, max].map(|value| if is_count { value.to_string() } else { percent(value) });
    let outcome = if seen > max { GateOutcome::Fail } else { GateOutcome::Pass };
    GateCheck::new(key, Some(max), outcome, format!("{shown} of the requests failed, and the limit is {limit}"))
}

/// What `items`, each asked for `seeds`, can show against `baseline`.
pub fn power(baseline: Option<&Eval>, items: usize, seeds: usize, limits: &[Threshold]) -> EvalPower {
    let within = |item: &EvalItem| {
        let answered = item.answers.iter().filter(|answer| answer.grade != Grade::Failed);
        MeanEstimate::over(answered.map(|answer| f64::from(answer.is_correct())))?.variance
    };
    let variances = baseline.iter().flat_map(|eval| &eval.items).filter_map(within);
    // Seeds that change nothing in a request show nothing of how answers flip on another server.
    let own = mean(variances).filter(|variance| *variance > 0.0);
    let tries = [baseline.map_or(seeds, |eval| eval.setup.seeds.len()), seeds];
    let noise = own.map_or(TYPICAL_FLIPS, |variance| tries.iter().map(|tries| variance / *tries as f64).sum());
    let n = items as f64;
    let with_drop =
        |mean: f64| WilsonMean { n, mean, variance: noise + mean * (1.0 - mean), ends: WilsonMean::DIFFERENCE };
    let is_found = |drop: &f64| projected(with_drop(*drop), n, -POWER).low > 0.0;
    let limit = limits.iter().find_map(|limit| match limit {
        Threshold::Points { metric: ACCURACY, max } => Some(*max),
        _ => None,
    });
    EvalPower {
        items,
        least_drop: (1..=1000).map(|step| f64::from(step) / 1000.0).find(is_found),
        limit,
        items_to_pass: limit.and_then(|limit| items_to_decide(with_drop(0.0), limit)),
        is_from_baseline: own.is_some(),
    }
}

fn advice(needed: Option<u64>, available: Option<usize>, noun: &str, limit: f64) -> String {
    let Some(needed) = needed else {
        return format!("it is too close to the limit for any number of {noun}s to decide");
    };
    let too_few = available.filter(|all| needed > *all as u64);
    let but = too_few.map(|all| format!(", and there are {all}, so a limit of {} may be too tight", points(limit)));
    format!("about {} would decide it{}", counted(needed, noun), but.unwrap_or_default())
}
