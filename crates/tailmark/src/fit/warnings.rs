//! Why a fit may not be trusted. The profile keeps these, and each prediction repeats them.

use std::collections::BTreeSet;

use tailmark_analysis::result::fit::{Fit, FitSplit, FittedParam};
use tailmark_core::metric;
use tailmark_util::text::percent;

use crate::fit::Observation;

/// Predictions for other loads rest on these.
const MAIN_COSTS: [&str; 3] = ["step_ms", "prefill_us_per_token", "decode_us_per_seq"];
const LOOSE_FACTOR: f64 = 2.0;
const POOR_ERROR: f64 = 0.15;

pub(crate) fn doubts<'a>(
    fit: &Fit,
    all: impl Iterator<Item = &'a Observation> + Clone,
    knows_noise: bool,
) -> Vec<String> {
    let assumed =
        Vec::from_iter(all.clone().flat_map(|it| it.settings.assumed.iter().copied()).collect::<BTreeSet<_>>());
    let servers = Vec::from_iter(all.clone().map(|it| it.server.as_str()).collect::<BTreeSet<_>>());
    let is_loose = |cost: &&FittedParam| cost.within_factor > Some(LOOSE_FACTOR) && MAIN_COSTS.contains(&&*cost.key);
    let loose: Vec<_> = fit.costs.iter().filter(is_loose).map(|cost| cost.key.as_str()).collect();
    let errors = fit.trials.iter().flat_map(|trial| trial.metrics.iter().map(move |it| (trial, it)));
    let worst =
        errors.max_by(|a, b| a.1.error.abs().total_cmp(&b.1.error.abs())).filter(|(_, it)| it.error.abs() > POOR_ERROR);
    let has = |role| fit.trials.iter().any(|trial| trial.role == role);
    let messages = [
        (servers.len() > 1).then(|| format!("the results are of {}; a profile is of one", servers.join(" and of "))),
        (!knows_noise).then(|| "no load had two runs, so the noise is the preset's, and intervals mean nothing; fit on repeats".into()),
        (!assumed.is_empty()).then(|| format!(
            "the server did not show its {}, so the preset's stand in, and the costs are wrong if one of them bound; give them with --set",
            assumed.join(", ")
        )),
        (!loose.is_empty()).then(|| format!(
            "these loads do not pin {}, so predictions for other loads may be far off; add loads of other lengths and concurrency, or fit with --url",
            loose.join(", ")
        )),
        worst.map(|(trial, it)| format!(
            "{} is off by {} on {}: the server was noisy, or works otherwise than the model does; trust predictions no further",
            metric::label(&it.metric),
            percent(it.error.abs()),
            trial.load
        )),
        match (has(FitSplit::HeldOutRuns), has(FitSplit::HeldOutLoad)) {
            (_, true) => None,
            (true, false) => Some("it was tried only on loads that it was fitted on; --check FILE tries another".into()),
            (false, false) => Some("no run was held out, so its error is unknown; --check FILE tries another load".into()),
        },
    ];
    let own: BTreeSet<_> = all.flat_map(|it| it.doubts.iter().cloned()).collect();
    messages.into_iter().flatten().chain(own).collect()
}
