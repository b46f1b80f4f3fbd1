//! `/metrics`, under vLLM's names.

use std::time::Duration;

use crate::Profile;
use crate::engine::Counters;

const BOUNDS: [f64; 20] = [
    0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0, 20.0, 40.0, 80.0, 160.0,
];

#[derive(Default)]
pub(super) struct Histogram {
    buckets: [u64; BOUNDS.len() + 1],
    sum: f64,
}

impl Histogram {
    pub fn observe(&mut self, span: Duration) {
        self.buckets[BOUNDS.partition_point(|bound| *bound < span.as_secs_f64())] += 1;
        self.sum += span.as_secs_f64();
    }
}

#[derive(Default)]
pub(super) struct Metrics {
    pub counters: Counters,
    pub ttft: Histogram,
    pub gaps: Histogram,
    pub e2e: Histogram,
}

impl Metrics {
    pub fn render(&self, profile: &Profile) -> String {
        let model = profile.model.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels = format!("engine=\"0\",model_name=\"{model}\"");
        let caching = if profile.prefix_caching { "True" } else { "False" };
        let (size, blocks) = (profile.block_size, profile.blocks());
        let cache = format!(r#",block_size="{size}",enable_prefix_caching="{caching}",num_gpu_blocks="{blocks}""#);
        let now = self.counters;
        let series = [
            ("num_requests_running", "", now.running as f64),
            ("num_requests_waiting", "", now.waiting as f64),
            ("kv_cache_usage_perc", "", now.kv_usage),
            ("cache_config_info", &cache, 1.0),
            ("prompt_tokens_total", "", now.prompt_tokens as f64),
            ("generation_tokens_total", "", now.generated_tokens as f64),
            ("request_success_total", ",finished_reason=\"length\"", now.completed as f64),
            ("num_preemptions_total", "", now.preemptions as f64),
            ("prefix_cache_queries_total", "", now.cache_queries as f64),
            ("prefix_cache_hits_total", "", now.cache_hits as f64),
        ];
        let mut text = String::new();
        for (name, more, value) in series {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            text += &format!("# TYPE vllm:{name} {kind}\nvllm:{name}{{{labels}{more}}} {value:?}\n");
        }
        let Self { ttft, gaps, e2e, .. } = self;
        let histograms = [("time_to_first_token", ttft), ("inter_token_latency", gaps), ("e2e_request_latency", e2e)];
        for (name, histogram) in histograms {
            let name = format!("vllm:{name}_seconds");
            text += &format!("# TYPE {name} histogram\n");
            let mut count = 0;
            for (index, in_bucket) in histogram.buckets.iter().enumerate() {
                count += in_bucket;
                let bound = BOUNDS.get(index).map_or("+Inf".into(), |bound| format!("{bound:?}"));
                text += &format!("{name}_bucket{{{labels},le=\"{bound}\"}} {count}.0\n");
            }
            text += &format!("{name}_count{{{labels}}} {count}.0\n{name}_sum{{{labels}}} {:?}\n", histogram.sum);
        }
        text
    }
}
