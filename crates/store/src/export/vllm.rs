//! One run in the layout of `vllm bench serve --save-result`, on one line.

use std::io;
use std::io::Write;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tailmark_analysis::result::{ImportedRun, Run, RunResult};
use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{Arrivals, LoadModel, Nanos, Outcome, Plan, RequestRecord, metric};

use super::file::Entry;
use super::{ExportError, RequestFilter, sanitize};

const SCALARS: [(&str, &str); 4] = [
    ("request_throughput", metric::REQUEST_RATE),
    ("input_throughput", metric::INPUT_THROUGHPUT),
    ("output_throughput", metric::THROUGHPUT),
    ("total_token_throughput", metric::TOTAL_THROUGHPUT),
];

/// The gaps go out as they come. The other lists, which have one entry for a request, follow at the end.
pub(super) fn write(mut out: impl Write, entry: Entry, with_requests: bool) -> Result<(), ExportError> {
    for (at, (key, value)) in summary(&entry.part.result, entry.plan(), entry.run()).iter().enumerate() {
        field(&mut out, if at == 0 { "{" } else { "," }, key, value)?;
    }
    let (mut ids, mut input_lens, mut output_lens, mut errors) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut ttfts, mut latencies, mut start_times) = (Vec::new(), Vec::new(), Vec::new());
    let add = |record: &RequestRecord| {
        // The layout has no place for a request that neither succeeded nor failed.
        if matches!(record.outcome, Outcome::Unfinished | Outcome::HungUp) {
            return Ok(());
        }
        out.write_all(if ids.is_empty() { br#","itls":["# } else { b"," })?;
        serde::Serializer::collect_seq(&mut sanitize::json(&mut out), record.gaps().iter().map(|gap| gap.secs()))?;
        ids.push(record.id);
        input_lens.push(record.prompt_tokens.unwrap_or(record.planned_prompt_tokens));
        output_lens.push(record.output_tokens.filter(|_| record.succeeded()).unwrap_or(0));
        ttfts.push(record.ttft().map_or(0.0, Nanos::secs));
        latencies.push(record.e2e().map_or(0.0, Nanos::secs));
        start_times.extend((!record.untimed).then(|| record.start.secs()));
        errors.push(record.failure().map(|it| format!("{it} [{}]", it.kind)).unwrap_or_default());
        Ok(())
    };
    if with_requests {
        entry.write_records(RequestFilter::Measured, add)?;
    }
    if !ids.is_empty() {
        field(&mut out, "],", "tailmark_ids", &ids)?;
        field(&mut out, ",", "input_lens", &input_lens)?;
        field(&mut out, ",", "output_lens", &output_lens)?;
        field(&mut out, ",", "ttfts", &ttfts)?;
        field(&mut out, ",", "latencies", &latencies)?;
        if !start_times.is_empty() {
            field(&mut out, ",", "start_times", &start_times)?;
        }
        field(&mut out, ",", "generated_texts", &vec![""; ids.len()])?;
        field(&mut out, ",", "errors", &errors)?;
    }
    Ok(out.write_all(b"}\n")?)
}

fn field(mut out: impl Write, before: &str, key: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, "{before}\"{key}\":")?;
    Ok(value.serialize(&mut sanitize::json(out))?)
}

fn summary(result: &RunResult, plan: &Plan, run: &Run) -> Map<String, Value> {
    let (metrics, origin) = (&run.metrics, run.origin.as_deref());
    let whole = |key| metrics.get(key).map(|count| count as u64);
    let ended = [metric::UNFINISHED, metric::HUNG_UP]
        .iter()
        .fold(metrics.count(metric::REQUESTS), |left, key| left.saturating_sub(metrics.count(key)));
    let backend = origin.map_or(Some(plan.target.api), |origin| origin.api).map(|api| api.capabilities().vllm_backend);
    let date = origin.and_then(|origin| origin.started_at).unwrap_or(result.started_at);
    let head = [
        ("date", json!(date.strftime("%Y%m%d-%H%M%S").to_string())),
        ("endpoint_type", json!(backend)),
        ("backend", json!(backend)),
        ("label", Value::Null),
        ("model_id", json!(plan.target.model)),
        ("tokenizer_id", json!(result.environment.tokenizer)),
        ("num_prompts", json!(whole(metric::ERRORS).map(|_| ended))),
    ];
    let goodput = metrics.get(metric::SLO_SHARE).zip(metrics.get(metric::REQUEST_RATE)).map(|(a, b)| a * b);
    let totals = [
        ("duration", json!(run.window.map(|it| it.span().secs()).or(run.stated.get(ImportedRun::DURATION)))),
        ("completed", json!(ended.saturating_sub(metrics.count(metric::ERRORS)))),
        ("failed", json!(whole(metric::ERRORS))),
        ("total_input_tokens", json!(whole(metric::PROMPT_TOKENS))),
        ("total_output_tokens", json!(whole(metric::OUTPUT_TOKENS))),
        ("request_goodput", json!(goodput)),
    ];
    let own = [
        ("tailmark_version", json!(env!("CARGO_PKG_VERSION"))),
        ("measured_by", json!(origin.map(|origin| origin.tool))),
        ("simulated", json!(result.simulated)),
        ("stream", json!(origin.map_or(Some(plan.target.stream), |origin| origin.stream))),
        ("warnings", json!(run.warnings.iter().map(|warning| &warning.message).collect::<Vec<_>>())),
    ];
    let rates = SCALARS.map(|(theirs, ours)| (theirs, json!(metrics.get(ours))));
    let named = head.into_iter().chain(load(plan)).chain(totals).chain(rates).map(|(key, it)| (key.to_string(), it));
    let latencies = metrics.iter().filter_map(|(key, value)| Some((latency_key(key.parse().ok()?)?, json!(value))));
    named.chain(latencies).chain(own.map(|(key, value)| (key.to_string(), value))).collect()
}

fn latency_key(LatencyMetric { latency, stat }: LatencyMetric) -> Option<String> {
    let name = match latency {
        Latency::Ttft | Latency::Tpot | Latency::Itl => latency.name(),
        Latency::E2e => "e2el",
        Latency::FirstAnswer | Latency::WorstGap | Latency::Session => return None,
    };
    Some(if stat == Stat::P50 { format!("median_{name}_ms") } else { format!("{stat}_{name}_ms") })
}

/// A load that vLLM's fields can't describe is named in words beside them.
fn load(plan: &Plan) -> Vec<(&'static str, Value)> {
    let shape = plan.imported.as_ref().map_or(Some(plan.shape), |origin| origin.shape);
    let Some(shape) = shape else {
        return plan.imported.iter().filter_map(|it| Some(("tailmark_load", json!(it.load()?)))).collect();
    };
    let (burstiness, is_described) = match shape {
        LoadModel::Open { arrivals: Arrivals::Gamma(shape), .. } => (json!(shape), true),
        LoadModel::Open { arrivals: Arrivals::Constant, .. } => (json!("inf"), true),
        LoadModel::Open { arrivals: Arrivals::Recorded(_), .. } | LoadModel::Gated { .. } => (json!(1.0), false),
        LoadModel::Open { .. } | LoadModel::Closed { .. } => (json!(1.0), true),
    };
    let fields = [
        ("request_rate", shape.rate().map_or(json!("inf"), Value::from)),
        ("burstiness", burstiness),
        ("max_concurrency", json!(shape.width())),
    ];
    let words = (!is_described || plan.course.is_some()).then(|| ("tailmark_load", json!(plan.load())));
    fields.into_iter().chain(words).collect()
}
