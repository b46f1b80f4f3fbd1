//! AIPerf's summary (`*_aiperf.json`) and its records (`*.jsonl`), which are two files of one run.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::Value;
use tailmark_analysis::result::{ErrorCount, ImportedRun, Metrics};
use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{
    Arrivals, BenchTool, Failure, ImportDetail, ImportSource, LoadModel, Nanos, Phase, Rate, RequestRecord, Warning,
    WarningCode, metric,
};
use tailmark_util::json::{first_of, items, one_or_many};
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ParseResult, bail, ensure};

use super::json::{Object, text_of};
use super::{api_of, counted_record, describe, failures, only_some_requests, state_counts};

const MAX_SCHEMA: u32 = 1;
/// Its "inter token latency" is each request's TPOT, and its "inter chunk latency" the gaps.
const LATENCIES: [(&[&str], Latency); 4] = [
    (&TTFT, Latency::Ttft),
    (&["inter_token_latency"], Latency::Tpot),
    (&["inter_chunk_latency"], Latency::Itl),
    (&["request_latency"], Latency::E2e),
];
const TTFT: [&str; 2] = ["time_to_first_token", "ttft"];
const SCALARS: [(&str, &str, &str); 7] = [
    ("request_throughput", "avg", metric::REQUEST_RATE),
    ("output_token_throughput", "avg", metric::THROUGHPUT),
    ("input_token_throughput", "avg", metric::INPUT_THROUGHPUT),
    ("total_token_throughput", "avg", metric::TOTAL_THROUGHPUT),
    ("output_token_throughput_per_user", "p50", metric::USER_THROUGHPUT),
    ("total_isl", "avg", metric::PROMPT_TOKENS),
    ("total_osl", "avg", metric::OUTPUT_TOKENS),
];
/// Gaps that sum to a request's latency within this are all of its gaps.
const GAPS_TOLERANCE: Nanos = Nanos::from_millis(1);

pub(super) fn is_summary(file: &Object) -> bool {
    file.has("input_config") && (file.has("error_summary") || file.has("was_cancelled"))
}

pub(super) fn is_record(line: &Object) -> bool {
    line.has("metrics") && line.value("metadata").get("record_processor_id").is_some()
}

/// The first of `names` that `metrics` has.
fn find<'a>(metrics: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().map(|name| &metrics[name]).find(|found| !found.is_null())
}

fn millis_in_unit(found: &Value) -> ParseResult<f64> {
    match found["unit"].as_str().unwrap_or_default() {
        "ns" => Ok(1e-6),
        "us" => Ok(1e-3),
        "ms" => Ok(1.0),
        "s" | "sec" => Ok(1e3),
        other => bail!("has a time in '{}', where ns, us, ms or sec is expected", printable(other, 20)),
    }
}

pub(super) fn read_summary(file: &Object) -> ParseResult<ImportedRun> {
    let schema = file.text("schema_version").and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    if let Some(schema) = schema.filter(|schema| *schema > MAX_SCHEMA) {
        bail!("has AIPerf's schema {schema}, and this release reads {MAX_SCHEMA}; update tailmark");
    }
    let at_top = || Value::Object(file.keys().map(|key| (key.into(), file.value(key))).collect());
    let metrics = file.get("records")?.unwrap_or_else(at_top);
    let mut stated = Metrics::default();
    for (names, latency) in LATENCIES {
        let Some(found) = find(&metrics, names) else { continue };
        let factor = millis_in_unit(found)?;
        for stat in Stat::DEFAULT {
            let name = if stat == Stat::Mean { "avg".into() } else { stat.to_string() };
            stated.set(latency.at(stat).key(), found[name].as_f64().map(|value| value * factor));
        }
    }
    SCALARS.iter().for_each(|(name, stat, key)| stated.set(*key, metrics[name][stat].as_f64()));
    stated.set("request_goodput", metrics["goodput"]["avg"].as_f64());
    if let Some(duration) = find(&metrics, &["benchmark_duration"]) {
        let factor = millis_in_unit(duration)? / 1e3;
        stated.set(ImportedRun::DURATION, duration["avg"].as_f64().map(|value| value * factor));
    }
    let [completed, errors] = ["request_count", "error_request_count"].map(|name| metrics[name]["avg"].as_f64());
    ensure!(completed.or(errors).is_some(), "is an AIPerf summary without a 'request_count'");
    let (completed, errors) = (completed.unwrap_or(0.0), errors.unwrap_or(0.0));
    state_counts(&mut stated, completed, Some(completed + errors), Some(errors));

    let local_start = || jiff::tz::TimeZone::UTC.to_timestamp(file.text("start_time")?.parse().ok()?).ok();
    let first_request = metrics["min_request_timestamp"]["avg"].as_f64();
    let started_at = first_request.and_then(|ns| jiff::Timestamp::from_millisecond((ns / 1e6) as i64).ok());
    let (version, started_at) = (file.text("aiperf_version"), started_at.or_else(local_start));
    let origin = ImportSource { version, started_at, ..origin(&file.value("input_config")) };
    let cancelled = "AIPerf was cancelled, so the requests in flight are missing, and latencies are probably too low";
    let warnings = (file.value("was_cancelled") == true).then(|| Warning::new(WarningCode::Partial, cancelled));
    let error_count = |entry: &Value| {
        let failure = failure_of(&entry["error_details"]);
        ErrorCount { kind: failure.kind, count: entry["count"].as_u64().unwrap_or(0), message: failure.to_string() }
    };
    let errors = items(&file.value("error_summary")).iter().map(error_count).collect();
    Ok(ImportedRun { origin, stated, errors, warnings: warnings.into_iter().collect(), ..ImportedRun::default() })
}

fn failure_of(error: &Value) -> Failure {
    let parts: Vec<_> = ["type", "message"].iter().filter_map(|key| error[key].as_str()).collect();
    failures::failure(&parts.join(": "), error["code"].as_u64().and_then(|code| code.try_into().ok()))
}

fn origin(config: &Value) -> ImportSource {
    let mut phases = items(&config["phases"]).iter();
    let is_measured = |phase: &&Value| phase["exclude_from_results"] != true && phase["kind"] != "warmup";
    let (phase, later) = (phases.find(is_measured), phases.find(is_measured));
    let load = phase.unwrap_or(&config["loadgen"]);
    let kind = text_of(first_of(load, &["/type", "/arrival_pattern", "/request_rate_mode"]));
    let users = load["concurrency"].as_u64().and_then(|count| NonZeroU32::new(count.try_into().ok()?));
    let smoothness = first_of(load, &["/smoothness", "/arrival_smoothness"]).as_f64();
    let arrivals = match kind.as_deref() {
        Some("constant") => Some(Arrivals::Constant),
        Some("poisson") | None => Some(Arrivals::Poisson),
        Some("gamma") => smoothness.map(|shape| Arrivals::Gamma(shape.clamp(0.01, 1000.0))),
        Some(_) => None,
    };
    let is_closed = kind.as_deref().is_none_or(|kind| kind.starts_with("concurrency"));
    let shape = match first_of(load, &["/rate", "/request_rate"]).as_f64() {
        _ if later.is_some() => None,
        Some(rate) => arrivals.map(|arrivals| LoadModel::Open { rate: Rate::nearest(rate), arrivals, cap: users }),
        None => users.filter(|_| is_closed).map(|concurrency| LoadModel::Closed { concurrency }),
    };
    let kind = if later.is_some() { Some("phased".into()) } else { kind };
    let settings = [
        ("isl", first_of(config, &["/datasets/0/prompts/isl/mean", "/input/prompt/input_tokens/mean"])),
        ("osl", first_of(config, &["/datasets/0/prompts/osl/mean", "/input/prompt/output_tokens/mean"])),
        ("cancellation_rate", first_of(load, &["/cancellation/rate", "/request_cancellation_rate"])),
    ];
    ImportSource {
        tool: BenchTool::Aiperf,
        url: text_of(first_of(config, &["/endpoint/urls/0", "/endpoint/url"])),
        model: text_of(first_of(config, &["/models/items/0/name", "/endpoint/model_names/0"])),
        api: config["endpoint"]["type"].as_str().and_then(api_of),
        stream: config["endpoint"]["streaming"].as_bool(),
        shape,
        other_load: kind.filter(|_| shape.is_none()).map(|kind| format!("AIPerf's {kind} load")),
        settings: settings.iter().filter_map(|(key, it)| Some((key.to_string(), it.as_f64()?.to_string()))).collect(),
        ..ImportSource::default()
    }
}

#[derive(Deserialize)]
struct Metadata {
    session_num: Option<u64>,
    #[serde(alias = "timestamp_ns")]
    request_start_ns: u64,
    request_end_ns: Option<u64>,
    #[serde(alias = "credit_phase")]
    benchmark_phase: Option<String>,
    phase_kind: Option<String>,
}

/// Until they are finished, their instants count from 1970.
#[derive(Default)]
pub(super) struct Requests(Vec<RequestRecord>);

impl Requests {
    pub fn add(&mut self, line: &Object) -> ParseResult<()> {
        let metadata: Metadata = line.get("metadata")?.ok_or("has no 'metadata'")?;
        let metrics: Value = line.get("metrics")?.unwrap_or_default();
        let times = |names: &[&str]| {
            let Some(found) = find(&metrics, names) else { return Ok(Vec::new()) };
            let factor = millis_in_unit(found)?;
            let time =
                |value: &Value| value.as_f64().filter(|it| *it >= 0.0).map(|it| Nanos::from_millis_f64(it * factor));
            let times = one_or_many(&found["value"]).iter().map(time).collect::<Option<Vec<_>>>();
            times.ok_or_else(|| ParseError::from(format!("'{}' is not a time of 0 or more", names[0])))
        };
        let tokens = |names: [&str; 2]| Some(find(&metrics, &names)?["value"].as_f64()? as u32);
        let (ttft, whole) = (times(&TTFT)?.first().copied(), times(&["request_latency"])?.first().copied());
        let mut chunk_gaps: Vec<_> = ttft.into_iter().chain(times(&["inter_chunk_latency"])?).collect();
        let missing = whole.unwrap_or_default() - chunk_gaps.iter().copied().sum();
        let ends_only = ttft.is_some() && missing > GAPS_TOLERANCE;
        match ttft.zip(whole) {
            Some((ttft, whole)) if ends_only => chunk_gaps = vec![ttft, whole - ttft],
            _ if ttft.is_none() => chunk_gaps = whole.into_iter().collect(),
            _ => {}
        }
        let output_tokens = tokens(["usage_completion_tokens", "output_sequence_length"]);
        let error = Some(line.value("error")).filter(|error| !error.is_null()).map(|error| failure_of(&error));
        let is_empty = output_tokens == Some(0) || chunk_gaps.is_empty();
        let is_warmup =
            [&metadata.phase_kind, &metadata.benchmark_phase].iter().any(|it| it.as_deref() == Some("warmup"));
        let start = Nanos(metadata.request_start_ns);
        let prompt_tokens = tokens(["usage_prompt_tokens", "input_sequence_length"]);
        self.0.push(RequestRecord {
            phase: if is_warmup { Phase::Warmup } else { Phase::Measured },
            due: start,
            start,
            end: Nanos(metadata.request_end_ns.unwrap_or(0)).max(start + chunk_gaps.iter().copied().sum()),
            outcome: error.or(is_empty.then(failures::empty)).map(Into::into).unwrap_or_default(),
            unstreamed: ttft.is_none() && whole.is_some(),
            asked_whole: ttft.is_none() && whole.is_some(),
            ends_only,
            chunk_gaps,
            ..counted_record(metadata.session_num.unwrap_or(0), prompt_tokens, output_tokens)
        });
        Ok(())
    }

    pub fn finish(self) -> Option<ImportedRun> {
        let mut records = self.0;
        let zero = records.iter().map(|record| record.start).min()?;
        let measured = records.iter().filter(|record| record.phase == Phase::Measured);
        let first = measured.map(|record| record.start).min().unwrap_or(zero);
        records.sort_by_key(|record| (record.phase != Phase::Measured, record.id, record.start));
        for (id, record) in (0..).zip(&mut records) {
            (record.id, record.due, record.start, record.end) =
                (id, record.due - zero, record.start - zero, record.end - zero);
        }
        // The gaps of only some requests would pass for those of all.
        let lacks_gaps = records.iter().any(|record| record.ends_only);
        for record in records.iter_mut().filter(|record| lacks_gaps && !record.gaps().is_empty()) {
            let rest = record.gaps().iter().copied().sum();
            (record.chunk_gaps, record.ends_only) = (vec![record.chunk_gaps[0], rest], true);
        }
        let origin = ImportSource {
            tool: BenchTool::Aiperf,
            started_at: jiff::Timestamp::from_millisecond((first.0 / 1_000_000) as i64).ok(),
            detail: if lacks_gaps { ImportDetail::Ends } else { ImportDetail::Chunks },
            ..ImportSource::default()
        };
        Some(ImportedRun { origin, records, ..ImportedRun::default() })
    }
}

/// Makes one run of each summary and the records that belong to it.
pub fn join_aiperf(runs: &mut Vec<ImportedRun>) {
    let is_of = |run: &ImportedRun, has_records| {
        run.origin.tool == BenchTool::Aiperf && run.origin.has_records() == has_records
    };
    let mut at = 0;
    while at < runs.len() {
        let belongs = |summary: &ImportedRun| is_of(summary, false) && is_one_run(summary, &runs[at]);
        let is_bare = is_of(&runs[at], true) && runs[at].stated.is_empty();
        match is_bare.then(|| runs.iter().position(belongs)).flatten() {
            Some(place) => {
                let requests = runs.remove(at);
                join(&mut runs[place - usize::from(place > at)], requests);
            }
            None => at += 1,
        }
    }
}

fn is_one_run(summary: &ImportedRun, requests: &ImportedRun) -> bool {
    let is_named_alike = (summary.origin.file.strip_suffix("_aiperf.json"))
        .is_some_and(|stem| requests.origin.file.strip_suffix(".jsonl") == Some(stem));
    let has_same_slowest = || {
        let measured = requests.records.iter().filter(|record| record.phase == Phase::Measured && record.succeeded());
        let slowest = measured.filter_map(RequestRecord::e2e).max();
        let stated = summary.stated.get(&Latency::E2e.at(Stat::Max).key());
        slowest.zip(stated).is_some_and(|(slowest, stated)| (slowest.millis() - stated).abs() < 1e-3)
    };
    is_named_alike || (summary.origin.requests == requests.origin.requests && has_same_slowest())
}

fn join(summary: &mut ImportedRun, requests: ImportedRun) {
    if requests.origin.requests < summary.origin.requests {
        let advice = format!("{} is not a whole number", requests.origin.file);
        summary.warnings.extend(only_some_requests(requests.origin.requests, summary.origin.requests, &advice));
        return;
    }
    (summary.origin.detail, summary.origin.started_at) = (requests.origin.detail, requests.origin.started_at);
    summary.records = requests.records;
    describe(summary);
}
