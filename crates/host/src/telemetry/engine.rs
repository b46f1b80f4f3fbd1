//! An engine's Prometheus text to a reading, whichever engine it is.

use std::collections::BTreeMap;

use tailmark_core::EngineReading;
use tailmark_core::prometheus::{self, Sample};
use tailmark_util::{ParseError, ensure};

/// Names have `_` for `:`, as some versions and proxies give them. Of each list the first that is there counts, since
/// an engine may show a metric under its old name too.
type Names = &'static [&'static str];

/// Declares each list, and `ALL` of them.
macro_rules! metric_names {
    ($($(#[$doc:meta])* $list:ident = $names:expr;)*) => {
        $($(#[$doc])* const $list: Names = &$names;)*
        const ALL: &[Names] = &[$($list),*];
    };
}

metric_names! {
    RUNNING = [
        "vllm_num_requests_running",
        "sglang_num_running_reqs",
        "trtllm_num_requests_running",
        "tgi_batch_current_size",
        "llamacpp_requests_processing",
    ];
    WAITING = [
        "vllm_num_requests_waiting",
        "sglang_num_queue_reqs",
        "trtllm_num_requests_waiting",
        "tgi_queue_size",
        "llamacpp_requests_deferred",
    ];
    /// SGLang's requests that wait outside its main queue: for a grammar, or for a disaggregated pair's other server.
    OTHER_QUEUES = [
        "sglang_num_grammar_queue_reqs",
        "sglang_num_prefill_bootstrap_queue_reqs",
        "sglang_num_decode_prealloc_queue_reqs",
    ];
    /// Requests without a first token, which may be waiting or being served.
    WAITING_OR_PREFILL = [
        "sglang_num_prefill_inflight_queue_reqs",
        "sglang_num_decode_transfer_queue_reqs",
        "dynamo_frontend_queued_requests",
    ];
    /// Dynamo's front end sees no batch. Those of its requests that have had a token are in one.
    IN_FLIGHT = ["dynamo_frontend_inflight_requests", "dynamo_frontend_active_requests"];
    KV_USAGE = [
        "vllm_kv_cache_usage_perc",
        "vllm_gpu_cache_usage_perc",
        "sglang_token_usage",
        "trtllm_kv_cache_utilization",
        "llamacpp_kv_cache_usage_ratio",
    ];
    PREEMPTIONS = ["vllm_num_preemptions_total", "sglang_num_retracted_requests_total"];
    CACHE_QUERIES =
        ["vllm_prefix_cache_queries_total", "vllm_gpu_prefix_cache_queries_total", "sglang_prompt_tokens_total"];
    CACHE_HITS = [
        "vllm_prefix_cache_hits_total",
        "vllm_gpu_prefix_cache_hits_total",
        "sglang_cached_tokens_total",
        "trtllm_kv_cache_reused_blocks_total",
    ];
    CACHE_MISSES = ["trtllm_kv_cache_missed_blocks_total"];
    DRAFTS = [
        "vllm_spec_decode_num_drafts_total",
        "llamacpp_spec_decode_num_drafts_total",
        "tgi_request_skipped_tokens_count",
    ];
    DRAFT_TOKENS = [
        "vllm_spec_decode_num_draft_tokens_total",
        "llamacpp_spec_decode_num_draft_tokens_total",
        "trtllm_spec_decode_num_draft_tokens_total",
    ];
    ACCEPTED_TOKENS = [
        "vllm_spec_decode_num_accepted_tokens_total",
        "llamacpp_spec_decode_num_accepted_tokens_total",
        "trtllm_spec_decode_num_accepted_tokens_total",
        "tgi_request_skipped_tokens_sum",
    ];
    REQUESTS = [
        "vllm_request_success_total",
        "sglang_num_requests_total",
        "trtllm_request_success_total",
        "tgi_request_success",
        "dynamo_frontend_requests_total",
    ];
    OUTPUT_TOKENS = [
        "vllm_generation_tokens_total",
        "sglang_generation_tokens_total",
        "trtllm_generation_tokens_total",
        "tgi_request_generated_tokens_sum",
        "llamacpp_tokens_predicted_total",
        "dynamo_frontend_output_sequence_tokens_sum",
        // On completions, this one leaves out the tokens that have no text.
        "dynamo_frontend_output_tokens_total",
    ];
    /// Old vLLM's and TensorRT-LLM's gauges of it reach back to the engine's start, and so say nothing of one run.
    HIT_RATE = ["sglang_cache_hit_rate"];
    ACCEPTANCE_RATE = ["sglang_spec_accept_rate"];
    ACCEPTANCE_LENGTH = ["sglang_spec_accept_length", "trtllm_spec_decode_acceptance_length"];
}

/// The default of SGLang's `--decode-log-interval`.
const SGLANG_STEPS_BETWEEN_UPDATES: u32 = 40;
/// Series that differ only in these show the same requests again, or a part of them.
const DUPLICATE_LABELS: [&str; 4] = ["tp_rank", "pp_rank", "moe_ep_rank", "priority"];
const MAX_SERIES: usize = 10_000;
/// Above any true count, and far from where sums would overflow.
const LARGEST: f64 = 1e18;

/// By name, and then by labels.
type Families = BTreeMap<&'static str, BTreeMap<String, f64>>;

/// Reads one engine's scrapes in turn, and keeps its counters rising through resets.
#[derive(Default)]
pub struct EngineReader {
    /// By name and labels: the last value, and all that was counted before a reset.
    counters: BTreeMap<&'static str, BTreeMap<String, (f64, f64)>>,
}

impl EngineReader {
    pub fn read(&mut self, text: &str) -> Result<EngineReading, ParseError> {
        let families = families(text);
        let known = self.counters.values().map(BTreeMap::len).chain(families.values().map(BTreeMap::len));
        ensure!(!families.is_empty(), "it has no metrics of an engine that tailmark knows");
        ensure!(known.sum::<usize>() <= MAX_SERIES, "it shows over 10,000 series of the metrics that tailmark reads");
        let gauge = |names: Names| names.iter().find_map(|name| families.get(name)).map(|it| it.values().copied());
        let total = |names| gauge(names).map(Iterator::sum);
        let mean = |names| gauge(names).map(|values| values.clone().sum::<f64>() / values.len() as f64);
        let sum_of_all = |names: Names| {
            names.iter().filter_map(|name| families.get(name)).flat_map(BTreeMap::values).copied().reduce(|a, b| a + b)
        };
        let waiting_or_prefill = sum_of_all(WAITING_OR_PREFILL);
        let queues = [total(WAITING), sum_of_all(OTHER_QUEUES), waiting_or_prefill];
        let decoding =
            total(IN_FLIGHT).zip(waiting_or_prefill).map(|(all, waiting): (f64, f64)| (all - waiting).max(0.0));
        let sglang = families.get("sglang_num_running_reqs");
        let is_share = |share: &f64| *share <= 1.0;
        // SGLang shows zeros when it does not speculate.
        let acceptance_length = mean(ACCEPTANCE_LENGTH).filter(|length| *length >= 1.0);
        let mut was_reset = false;
        let mut counter = |names| self.count(names, &families, &mut was_reset);
        let (cache_hits, cache_misses) = (counter(CACHE_HITS), counter(CACHE_MISSES));
        Ok(EngineReading {
            running: total(RUNNING).or(decoding),
            waiting: queues.into_iter().flatten().reduce(|a, b| a + b),
            waiting_or_prefill,
            steps_between_updates: sglang.map(|_| SGLANG_STEPS_BETWEEN_UPDATES),
            is_prefill_only: sglang
                .is_some_and(|series| series.keys().all(|it| it.contains(r#"("engine_type", "prefill")"#))),
            kv_usage: gauge(KV_USAGE).and_then(|pools| pools.reduce(f64::max)).filter(is_share),
            preemptions: counter(PREEMPTIONS),
            cache_queries: counter(CACHE_QUERIES).or(cache_misses.map(|misses| misses + cache_hits.unwrap_or(0.0))),
            cache_hits,
            drafts: counter(DRAFTS),
            draft_tokens: counter(DRAFT_TOKENS),
            accepted_tokens: counter(ACCEPTED_TOKENS),
            requests: counter(REQUESTS),
            output_tokens: counter(OUTPUT_TOKENS),
            hit_rate: mean(HIT_RATE).filter(is_share),
            acceptance_rate: mean(ACCEPTANCE_RATE).filter(|rate| is_share(rate) && acceptance_length.is_some()),
            acceptance_length,
            was_reset,
        })
    }

    /// Each series is followed by itself, so that one worker's restart neither hides in the sum nor lowers it.
    fn count(&mut self, names: Names, families: &Families, was_reset: &mut bool) -> Option<f64> {
        // Another name for it that shows up later has a count of its own.
        let followed = names.iter().find(|name| self.counters.contains_key(*name));
        let name = followed.or_else(|| names.iter().find(|name| families.contains_key(*name)))?;
        let known = self.counters.entry(name).or_default();
        for (labels, value) in families.get(name).into_iter().flatten() {
            let (last, earlier) = known.entry(labels.clone()).or_default();
            if value < last {
                (*earlier, *was_reset) = (*earlier + *last, true);
            }
            *last = *value;
        }
        Some(known.values().map(|(last, earlier)| last + earlier).sum())
    }
}

fn families(text: &str) -> Families {
    let mut families = Families::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        // Most lines are buckets of histograms, whose labels are not worth parsing.
        let Some(name) = known_name(line) else { continue };
        let Some(sample) = prometheus::sample(line).filter(|it| (0.0..LARGEST).contains(&it.value)) else { continue };
        let value = families.entry(name).or_default().entry(identity(&sample)).or_default();
        *value = value.max(sample.value);
    }
    families
}

fn known_name(line: &str) -> Option<&'static str> {
    let name = line.trim_start().split(['{', ' ', '\t']).next()?;
    // Ray Serve puts this before vLLM's names.
    let name = name.strip_prefix("ray_").unwrap_or(name);
    let spelled = || name.bytes().map(|byte| if byte == b':' { b'_' } else { byte });
    ALL.iter().copied().flatten().copied().find(|known| known.len() == name.len() && known.bytes().eq(spelled()))
}

fn identity(sample: &Sample) -> String {
    let mut labels: Vec<_> = sample.labels.iter().filter(|(name, _)| !DUPLICATE_LABELS.contains(name)).collect();
    labels.sort();
    format!("{labels:?}")
}
