//! GuideLLM's reports, from the layout of 2025 to schema 2.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tailmark_analysis::result::{ImportedRun, Metrics};
use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{
    Arrivals, BenchTool, ImportDetail, ImportSource, LoadModel, Nanos, Outcome, Phase, Rate, RequestRecord, Warning,
    WarningCode, Window, metric,
};
use tailmark_util::json::first_of;
use tailmark_util::text::{counted, grouped, significant};
use tailmark_util::{ParseResult, bail, ensure, redact};

use super::json::{Object, text_of};
use super::{api_of, clean, counted_record, failures, only_some_requests, state_counts};

const MAX_SCHEMA: u64 = 2;
/// With the factor to milliseconds. What it calls the time per output token includes TTFT, so it is not here.
const LATENCIES: [(&str, Latency, f64); 3] = [
    ("time_to_first_token_ms", Latency::Ttft, 1.0),
    ("inter_token_latency_ms", Latency::Tpot, 1.0),
    ("request_latency", Latency::E2e, 1000.0),
];
const STATS: [(&str, Stat); 7] = [
    ("/mean", Stat::Mean),
    ("/median", Stat::P50),
    ("/percentiles/p90", Stat::Percentile(90.0)),
    ("/percentiles/p95", Stat::P95),
    ("/percentiles/p99", Stat::P99),
    ("/percentiles/p999", Stat::Percentile(99.9)),
    ("/max", Stat::Max),
];
/// As for tailmark's own client, it is a warning if over 1% of requests leave more than 20 ms late.
const LATE_S: f64 = 0.02;
const MAX_LATE_SHARE: f64 = 0.01;

pub(super) fn is_report(file: &Object) -> bool {
    let first = || Object::of(file.get::<Vec<&RawValue>>("benchmarks").ok()??.first()?);
    let is_empty_report = || file.has("benchmarks") && file.value("metadata").get("guidellm_version").is_some();
    first().is_some_and(|benchmark| benchmark.has("metrics") && benchmark.has("requests")) || is_empty_report()
}

pub(super) fn read(file: &Object) -> ParseResult<Vec<ImportedRun>> {
    let metadata = file.value("metadata");
    if let Some(schema) = metadata["version"].as_u64().filter(|schema| *schema > MAX_SCHEMA) {
        bail!("has GuideLLM's schema {schema}, and this release reads up to {MAX_SCHEMA}; update tailmark");
    }
    let benchmarks: Vec<&RawValue> = file.get("benchmarks")?.unwrap_or_default();
    ensure!(!benchmarks.is_empty(), "is a GuideLLM report without a benchmark");
    let report =
        serde_json::json!({ "metadata": metadata, "args": file.value("args"), "config": file.value("config") });
    let read_one = |(number, raw): (usize, &RawValue)| {
        let run = Object::of(raw).ok_or("is not an object".into()).and_then(|it| read_benchmark(&it, &report));
        run.map_err(|problem| format!("benchmark {number}: {problem}").into())
    };
    (1..).zip(benchmarks).map(read_one).collect()
}

#[derive(Deserialize)]
struct Totals {
    successful: u64,
    errored: u64,
    incomplete: u64,
}

fn read_benchmark(benchmark: &Object, report: &Value) -> ParseResult<ImportedRun> {
    let metrics = benchmark.value("metrics");
    let totals = benchmark.get("request_totals")?.or_else(|| Totals::deserialize(&metrics["request_totals"]).ok());
    let totals = totals.ok_or("has no 'request_totals'")?;
    let span = benchmark.get::<f64>("start_time")?.zip(benchmark.get::<f64>("end_time")?);
    let (from, to) = span.filter(|(from, to)| from < to).ok_or("needs a 'start_time' before its 'end_time'")?;
    let lists: Lists = benchmark.get("requests")?.unwrap_or_default();
    let body = lists.successful.iter().find_map(Request::body).unwrap_or_default();
    let mut run = ImportedRun {
        origin: origin(benchmark, report, &body, lists.successful.first(), from),
        stated: stated(&metrics, &totals, to - from),
        ..ImportedRun::default()
    };
    let overlaps = |request: &&Request| request.times().end().is_some_and(|end| end >= from && request.start() <= to);
    let held = [&lists.successful, &lists.errored].map(|list| list.iter().filter(overlaps).count() as u64);
    if held[0] < totals.successful || held[1] < totals.errored || held == [0, 0] {
        let all = totals.successful.saturating_add(totals.errored);
        let advice = "GuideLLM keeps them all unless a sample size is set";
        run.warnings.extend(only_some_requests(held[0] + held[1], all, advice));
    } else {
        let is_paced = run.origin.shape.is_some_and(|shape| shape.rate().is_some());
        run.warnings.extend(lateness(&lists.successful).filter(|_| is_paced));
        let (records, window) = lists.records(from, to);
        (run.origin.detail, run.records, run.window) = (ImportDetail::Ends, records, Some(window));
    }
    Ok(run)
}

fn stated(metrics: &Value, totals: &Totals, duration: f64) -> Metrics {
    let mut stated = Metrics::default();
    let value_of = |name: &str, stat: &str| metrics[name]["successful"].pointer(stat)?.as_f64();
    for (pointer, stat) in STATS {
        for (name, latency, factor) in LATENCIES {
            stated.set(latency.at(stat).key(), value_of(name, pointer).map(|value| value * factor));
        }
        stated.set(format!("time_per_output_token_{stat}_ms"), value_of("time_per_output_token_ms", pointer));
    }
    let [successful, errored, incomplete] = [totals.successful, totals.errored, totals.incomplete].map(|it| it as f64);
    let total = |name| value_of(name, "/mean").map(|mean| (mean * successful).round());
    stated.set(metric::PROMPT_TOKENS, total("prompt_token_count"));
    stated.set(metric::OUTPUT_TOKENS, total("output_token_count"));
    stated.set(metric::REQUEST_RATE, value_of("requests_per_second", "/mean"));
    stated.set(metric::THROUGHPUT, value_of("output_tokens_per_second", "/mean"));
    stated.set(metric::INPUT_THROUGHPUT, value_of("prompt_tokens_per_second", "/mean"));
    // Older releases count each prompt twice in it.
    stated.set("tokens_per_second", value_of("tokens_per_second", "/mean"));
    stated.set(metric::UNFINISHED, incomplete);
    stated.set(ImportedRun::DURATION, duration);
    state_counts(&mut stated, successful, Some(successful + errored + incomplete), Some(errored));
    stated
}

/// `body` is the body of one of its requests.
fn origin(benchmark: &Object, report: &Value, body: &Value, first: Option<&Request>, start: f64) -> ImportSource {
    let parts = ["config", "args", "worker", "request_loader"].map(|key| (key.to_string(), benchmark.value(key)));
    let own = Value::Object(parts.into_iter().collect());
    let strategy = first_of(&own, &["/config/strategy", "/args/strategy"]);
    let users = |key: &str| strategy[key].as_u64().and_then(|count| NonZeroU32::new(count.try_into().ok()?));
    let open = |arrivals| {
        let rate = Rate::nearest(significant(strategy["rate"].as_f64()?, 4));
        Some(LoadModel::Open { rate, arrivals, cap: None })
    };
    let kind = text_of(&strategy["type_"]);
    let shape = match kind.as_deref() {
        Some("synchronous") => Some(LoadModel::Closed { concurrency: NonZeroU32::MIN }),
        Some("concurrent") => users("streams").map(|concurrency| LoadModel::Closed { concurrency }),
        Some("throughput") => users("max_concurrency").map(|concurrency| LoadModel::Closed { concurrency }),
        Some("constant") => open(Arrivals::Constant),
        Some("poisson") => open(Arrivals::Poisson),
        _ => None,
    };
    let data = match first_of(report, &["/config/spec/data", "/args/data"]) {
        Value::Null => &own["request_loader"]["data"],
        data => data,
    };
    let cap = users("max_concurrency").filter(|_| shape.is_some_and(|shape| shape.rate().is_some()));
    let settings = [("data", in_words(data)), ("max_concurrency", cap.map(|cap| cap.to_string()))];
    let path = text_of(&own["config"]["backend"]["request_format"]).or_else(|| first?.request_type.clone());
    ImportSource {
        tool: BenchTool::Guidellm,
        version: text_of(&report["metadata"]["guidellm_version"]),
        started_at: jiff::Timestamp::from_millisecond((start * 1000.0) as i64).ok(),
        url: text_of(first_of(&own, &["/config/backend/target", "/worker/backend_target"])),
        model: text_of(first_of(&own, &["/config/backend/model", "/worker/backend_model"]))
            .or_else(|| text_of(&body["model"])),
        api: path.and_then(|path| api_of(&path)),
        stream: own["config"]["backend"]["stream"].as_bool().or(body["stream"].as_bool()),
        shape,
        other_load: kind.filter(|_| shape.is_none()).map(|kind| format!("GuideLLM's {kind} strategy")),
        settings: settings.into_iter().filter_map(|(key, it)| Some((key.into(), it?))).collect(),
        ..ImportSource::default()
    }
}

/// Without the fields that are not set.
fn in_words(value: &Value) -> Option<String> {
    let setting = |(key, it): (&String, _)| Some(format!("{key}={}", redact::variable(key, &in_words(it)?).text));
    let parts: Vec<_> = match value {
        Value::Null => return None,
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().filter_map(in_words).collect(),
        Value::Object(fields) => fields.iter().filter_map(setting).collect(),
        other => vec![other.to_string()],
    };
    (!parts.is_empty()).then(|| clean(&parts.join(",")))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lists<'a> {
    #[serde(borrow)]
    successful: Vec<Request<'a>>,
    errored: Vec<Request<'a>>,
    incomplete: Vec<Request<'a>>,
}

#[derive(Deserialize)]
struct Request<'a> {
    request_type: Option<String>,
    #[serde(borrow)]
    request_args: Option<&'a RawValue>,
    prompt_tokens: Option<u32>,
    output_tokens: Option<u32>,
    info: Option<Info>,
    // The layout of 2025.
    error: Option<String>,
    start_time: Option<f64>,
    end_time: Option<f64>,
    first_token_time: Option<f64>,
    last_token_time: Option<f64>,
}

#[derive(Deserialize)]
struct Info {
    timings: Times,
    error: Option<String>,
}

/// In seconds since 1970.
#[derive(Clone, Copy, Default, Deserialize)]
struct Times {
    queued: Option<f64>,
    targeted_start: Option<f64>,
    resolve_start: Option<f64>,
    request_start: Option<f64>,
    first_token_iteration: Option<f64>,
    last_token_iteration: Option<f64>,
    request_end: Option<f64>,
    resolve_end: Option<f64>,
}

impl Times {
    fn start(self) -> Option<f64> {
        self.request_start.or(self.resolve_start).or(self.end())
    }

    fn end(self) -> Option<f64> {
        self.request_end.or(self.resolve_end)
    }
}

impl Request<'_> {
    fn times(&self) -> Times {
        let of_2025 = Times {
            request_start: self.start_time,
            first_token_iteration: self.first_token_time,
            last_token_iteration: self.last_token_time,
            request_end: self.end_time,
            ..Times::default()
        };
        self.info.as_ref().map_or(of_2025, |info| info.timings)
    }

    fn start(&self) -> f64 {
        self.times().start().unwrap_or(f64::INFINITY)
    }

    /// The fields that say what was asked for. Releases write them as JSON in a string, or as Python prints them.
    fn body(&self) -> Option<Value> {
        let text =
            serde_json::from_str::<String>(self.request_args?.get()).ok()?.replace('\'', "\"").replace(": ", ":");
        let model = text.split_once(r#""model":""#).and_then(|(_, rest)| rest.split('"').next());
        let stream = text.split_once(r#""stream":"#).map(|(_, rest)| rest.starts_with(['t', 'T']));
        Some(serde_json::json!({ "model": model, "stream": stream }))
    }

    fn record(&self, id: u64, outcome: Outcome, zero: f64, window: Window) -> RequestRecord {
        let times = self.times();
        let at = |time: f64| Nanos::from_secs_f64(time - zero);
        let (start, end) = (at(self.start()), at(times.end().unwrap_or(self.start())));
        let (first, last) = (times.first_token_iteration.map(at), times.last_token_iteration.map(at));
        let has_tokens = self.output_tokens.is_some_and(|tokens| tokens > 0);
        let unstreamed = first.is_none() && has_tokens && outcome == Outcome::Ok;
        let first_chunk = first.or(unstreamed.then_some(end)).map(|it| it - start);
        let rest = first.zip(last).filter(|(first, last)| last > first).map(|(first, last)| last - first);
        RequestRecord {
            phase: match start {
                _ if start < window.from => Phase::Warmup,
                _ if start > window.to => Phase::Drain,
                _ => Phase::Measured,
            },
            due: start,
            start,
            end: end.max(last.unwrap_or(start)),
            outcome: if outcome == Outcome::Ok && !has_tokens { failures::empty().into() } else { outcome },
            unstreamed,
            asked_whole: unstreamed,
            ends_only: true,
            chunk_gaps: first_chunk.into_iter().chain(rest).collect(),
            ..counted_record(id, self.prompt_tokens, self.output_tokens)
        }
    }
}

impl Lists<'_> {
    /// With the window from `from` to `to`, in the records' time.
    fn records(&self, from: f64, to: f64) -> (Vec<RequestRecord>, Window) {
        let failed = |request: &Request| {
            let error = request.info.as_ref().map_or(&request.error, |info| &info.error);
            failures::failure(error.as_deref().unwrap_or("the file names no cause"), None).into()
        };
        let mut all: Vec<(&Request, Outcome)> = (self.successful.iter().map(|it| (it, Outcome::Ok)))
            .chain(self.errored.iter().map(|it| (it, failed(it))))
            .chain(self.incomplete.iter().map(|it| (it, Outcome::Unfinished)))
            .filter(|(request, _)| request.start().is_finite())
            .collect();
        // The queue has them in the order of the data, which is the same in every run.
        let place = |request: &Request| request.times().queued.unwrap_or(request.start());
        all.sort_by(|(a, _), (b, _)| place(a).total_cmp(&place(b)));
        let zero = all.iter().map(|(request, _)| request.start()).fold(from, f64::min);
        let window = Window { from: Nanos::from_secs_f64(from - zero), to: Nanos::from_secs_f64(to - zero) };
        let records = (0..).zip(all).map(|(id, (request, outcome))| request.record(id, outcome, zero, window));
        (records.collect(), window)
    }
}

fn lateness(requests: &[Request]) -> Option<Warning> {
    let delays = requests.iter().filter_map(|it| Some(it.times().request_start? - it.times().targeted_start?));
    let late: Vec<_> = delays.filter(|delay| *delay > LATE_S).collect();
    let message = format!(
        "GuideLLM sent {} of {} late, by up to {}, and latencies leave that wait out; give it more cores, or a \
         higher concurrency cap",
        grouped(late.len() as u64),
        counted(requests.len() as u64, "request"),
        Nanos::from_secs_f64(late.iter().copied().fold(0.0, f64::max))
    );
    (late.len() as f64 > MAX_LATE_SHARE * requests.len() as f64).then(|| Warning::new(WarningCode::ClientLag, message))
}
