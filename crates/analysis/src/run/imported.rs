//! What another tool's records can't show.

use tailmark_core::{WarningCode as Code, metric};

use crate::result::Run;

/// Only tailmark's own client knows these.
const OF_OWN_CLIENT: [&str; 7] = [
    metric::RESENT,
    metric::ASKED_OUTPUT_TOKENS,
    metric::CONNECT_WAIT,
    metric::LAG_P50,
    metric::LAG_P99,
    metric::LAG_MAX,
    metric::SEND_RATE,
];

/// Takes out what was concluded from the parts of a plan that no file gave.
pub(super) fn keep_what_is_known(run: &mut Run) {
    let is_capped_unseen = run.metrics.get(metric::CAP_WAIT) == Some(0.0);
    run.metrics.retain(|key, _| !(OF_OWN_CLIENT.contains(&key) || (key == metric::CAP_WAIT && is_capped_unseen)));
    run.warnings.retain(|warning| !matches!(warning.code, Code::RateShortfall | Code::CacheHits | Code::NoTelemetry));
    run.diagnosis.clear();
}
