//! What a fitted profile rests on, and what its predictions should be read with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tailmark_core::{StepLimits, Warning, WarningCode, metric};
use tailmark_util::text::{counted, percent, printable};

/// As a standard error: well under the 5% by which an experiment scores a prediction.
const NOTABLE_NOISE: f64 = 0.02;
const MAX_LINES: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitMetadata {
    pub engine: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_on: Option<String>,
    /// The fit's warnings.
    #[serde(default)]
    pub doubts: Vec<String>,
    pub range: StepLimits,
    /// For each metric, the largest error on runs that were not fitted, as a share.
    #[serde(default)]
    pub held_out_error: BTreeMap<String, f64>,
}

impl FitMetadata {
    fn record(&self) -> String {
        let error = |key: &String| format!("{} {}", metric::label(key), percent(self.held_out_error[key]));
        let errors: Vec<_> = metric::in_order(self.held_out_error.keys()).into_iter().take(8).map(error).collect();
        let record = match errors.is_empty() {
            true => "its error is unknown".into(),
            false => format!("its largest held-out errors: {}", errors.join(", ")),
        };
        let date = self.measured_on.as_ref().map(|date| format!(", measured on {}", printable(date, 40)));
        let server = printable(&self.engine, 200) + &date.unwrap_or_default();
        format!(
            "this is a prediction by a simulator fitted to {server}; its intervals cover only the noise between \
             runs; {record}"
        )
    }

    /// `refusal` is why vLLM would not start with the profile's settings.
    pub(crate) fn caveats(&self, runs: u32, run_jitter: f64, refusal: Option<String>) -> Vec<Warning> {
        let noise = run_jitter / f64::from(runs).sqrt();
        let few_runs = (noise > NOTABLE_NOISE).then(|| {
            let (runs, needed) = (counted(runs.into(), "run"), (run_jitter / NOTABLE_NOISE).powi(2).ceil());
            let noise = percent(noise);
            format!(
                "this server is noisy, so the mean of {runs} is uncertain by about {noise}; simulate with \
                 --repeat {needed}"
            )
        });
        let refusal = refusal.map(|why| format!("vLLM would not start with these settings: {why}"));
        let doubts = self.doubts.iter().take(MAX_LINES).map(|doubt| format!("in its fit, {}", printable(doubt, 600)));
        let own = [Some(self.record()), few_runs, refusal].into_iter().flatten();
        let own = own.map(|message| Warning::new(WarningCode::Simulated, message));
        own.chain(doubts.map(|message| Warning::new(WarningCode::LooseFit, message))).collect()
    }
}
