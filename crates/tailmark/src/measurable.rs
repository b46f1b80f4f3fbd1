//! Which metrics a plan can give.

use tailmark_core::Plan;
use tailmark_core::metric::{self, Latency, LatencyMetric, is_of_slo};

use crate::error::Error;

/// Refuses the metric `key`, which `flag` names, if no run of `plan` would have it.
pub(crate) fn require_measurable(flag: &str, key: &str, plan: &Plan) -> Result<(), Error> {
    let latency = key.parse::<LatencyMetric>().ok().map(|metric| metric.latency);
    let is_of_stream =
        latency.is_some_and(|it| !matches!(it, Latency::E2e | Latency::Session)) || key == metric::USER_THROUGHPUT;
    let is_of_gaps = matches!(latency, Some(Latency::Tpot | Latency::Itl | Latency::WorstGap));
    let is_of_sessions = latency == Some(Latency::Session) || key == metric::MODEL_WAIT_SHARE;
    let problem = match () {
        () if metric::meaning(key).is_none() => {
            "is not a metric that tailmark measures; name the column as in ttft_p95_ms"
        }
        () if !plan.target.api.generates()
            && (is_of_stream || [metric::THROUGHPUT, metric::GOODPUT].contains(&key)) =>
        {
            &format!("is not a metric of {}, which have e2e, input_tok_s and requests_per_s", plan.target.api.plural())
        }
        () if is_of_stream && !plan.target.stream => "can't be measured with --no-stream",
        () if is_of_gaps && plan.output_tokens.max() == 1 => "can't be measured in replies of one token",
        () if is_of_sessions && plan.sessions.is_none() && plan.corpus.is_none() => {
            "needs --turns, or a --corpus of sessions"
        }
        () if is_of_sessions && (plan.course.is_some() || plan.hang_up.is_some()) => {
            "can't be measured under a ramp or steps, or with --hang-up"
        }
        () if is_of_slo(key) && plan.slo.is_empty() => "needs --slo",
        () if [metric::COST_PER_MTOK, metric::COST_PER_1K_REQUESTS].contains(&key) && !plan.telemetry.has_price() => {
            "needs --gpu-price, or --input-price and --output-price"
        }
        () if key == metric::BANDWIDTH_UTILIZATION && plan.telemetry.footprint.is_none() => "needs --model-config",
        () => return Ok(()),
    };
    Err(Error::usage(format!("{flag}: {key} {problem}")))
}
