//! The simulator against a published scenario of Llama 3.1 8B on an H200, under the `mixed` preset.

use std::num::NonZeroU32;

use tailmark::fit::{Observation, Settings};
use tailmark_analysis::result::Metrics;
use tailmark_core::{Arrivals, Environment, LoadModel, Plan, Rate, RunLength};
use tailmark_sim::Profile;

pub const METRICS: [&str; 5] = ["ttft_p50_ms", "ttft_p99_ms", "worst_gap_p50_ms", "worst_gap_p99_ms", "e2e_p99_ms"];
/// The scenario does not give its settings. These are the preset's, with the model's own context.
const CHUNKED: &str = "max_model_len=131072";
/// vLLM then takes a budget that covers the context.
const UNCHUNKED: &str = "max_model_len=131072,chunked_prefill=off,max_num_batched_tokens=131072";

pub struct Row {
    pub name: &'static str,
    /// `None` for gated batches of 16.
    rate: Option<f64>,
    settings: &'static str,
    pub is_fitted: bool,
    /// By [`METRICS`]; NaN where the scenario gives none.
    pub published: [f64; 5],
}

const fn row(name: &'static str, rate: f64, is_fitted: bool, published: [f64; 5]) -> Row {
    Row { name, rate: Some(rate), settings: CHUNKED, is_fitted, published }
}

pub const ROWS: [Row; 6] = [
    row("1 req/s", 1.0, true, [17.0, 154.0, 5.9, 129.7, 3434.0]),
    row("5 req/s", 5.0, false, [19.3, 161.2, 18.3, 134.9, 4409.0]),
    row("10 req/s", 10.0, true, [24.1, 252.2, 129.6, 189.9, 5723.0]),
    row("20 req/s", 20.0, false, [47.7, 394.8, 159.9, 212.7, 12510.0]),
    Row {
        settings: UNCHUNKED,
        ..row("10 req/s, chunked prefill off", 10.0, false, [f64::NAN, 249.4, f64::NAN, 267.8, 5844.0])
    },
    Row { rate: None, ..row("Gated, 16", 0.0, false, [195.8, 637.2, 52.8, 203.6, 4074.0]) },
];

impl Row {
    fn observation(&self, requests: u64, plans_ahead: bool) -> Observation {
        let gated = LoadModel::Gated { batch: const { NonZeroU32::new(16).unwrap() } };
        let open = |rate| LoadModel::Open { rate: Rate::nearest(rate), arrivals: Arrivals::Poisson, cap: None };
        let plan = Plan {
            mix: "70:200/100,20:1000/300,10:6000/600".parse().ok(),
            shape: self.rate.map_or(gated, open),
            warmup: RunLength::Requests(48),
            length: RunLength::Requests(requests),
            ..Plan::default()
        };
        let mut metrics = Metrics::default();
        METRICS.iter().zip(self.published).for_each(|(key, value)| metrics.set(*key, value));
        let given = [self.settings.into(), format!("async_scheduling={plans_ahead}")];
        let settings = Settings::of("", &Environment::default(), &given).expect("its settings are sound");
        Observation {
            name: self.name.into(),
            server: "vLLM".into(),
            doubts: Vec::new(),
            plan,
            settings,
            runs: vec![metrics.into()],
        }
    }

    pub fn simulate(&self, costs: &Profile, requests: u64) -> [f64; 5] {
        let (metrics, _) = self.observation(requests, costs.async_scheduling).simulate(costs);
        METRICS.map(|key| metrics.get(key).unwrap_or(f64::NAN))
    }
}

pub fn fit(requests: u64, plans_ahead: bool) -> Profile {
    let rows: Vec<_> =
        ROWS.iter().filter(|row| row.is_fitted).map(|row| row.observation(requests, plans_ahead)).collect();
    tailmark::fit::fit(&rows, &[], None).expect("two rows are fitted").0
}
