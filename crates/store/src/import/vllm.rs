//! `vllm bench serve`, and SGLang's `bench_serving`, which began as a copy of it.

use std::num::NonZeroU32;

use tailmark_analysis::result::{ImportedRun, Metrics};
use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{
    Api, Arrivals, BenchTool, ImportDetail, ImportSource, LoadModel, Nanos, Rate, RequestRecord, Window, metric,
};
use tailmark_util::json::first_of;
use tailmark_util::text::{grouped, printable};
use tailmark_util::{ParseResult, bail, ensure, redact};

use super::json::{Object, text_of};
use super::{api_of, counted_record, failures, state_counts};

const SCALARS: [(&str, &str); 8] = [
    ("duration", ImportedRun::DURATION),
    ("total_input_tokens", metric::PROMPT_TOKENS),
    ("total_output_tokens", metric::OUTPUT_TOKENS),
    ("request_throughput", metric::REQUEST_RATE),
    ("input_throughput", metric::INPUT_THROUGHPUT),
    ("output_throughput", metric::THROUGHPUT),
    ("total_token_throughput", metric::TOTAL_THROUGHPUT),
    ("total_throughput", metric::TOTAL_THROUGHPUT),
];
const LATENCIES: [(&str, Latency); 5] = [
    ("ttft", Latency::Ttft),
    ("tpot", Latency::Tpot),
    ("itl", Latency::Itl),
    ("e2el", Latency::E2e),
    ("e2e_latency", Latency::E2e),
];
/// Parts of the names of metrics that have no metric here, and are kept under their own.
const OTHER_METRICS: [&str; 7] = ["_ms", "goodput", "_tokens_per_s", "retokenized", "concurrent", "accept", "rtfx"];
/// A request that takes this many times the run's duration must be in another unit than seconds.
const MAX_OVER_DURATION: f64 = 2.0;

pub(super) fn read(file: &Object, tool: BenchTool) -> ParseResult<ImportedRun> {
    let stated = stated(file)?;
    let mut origin = origin(file, tool, stated.get(metric::REQUESTS))?;
    let duration = stated.get(ImportedRun::DURATION).unwrap_or(0.0);
    let is_capped_rate = matches!(origin.shape, Some(LoadModel::Open { cap: Some(_), .. }));
    let records =
        Lists::of(file)?.map(|lists| lists.records(is_capped_rate, duration)).transpose()?.unwrap_or_default();
    let claimed = stated.count(ImportedRun::COMPLETED);
    if !records.is_empty() && (records.len() as u64) < claimed {
        let (held, claimed) = (grouped(records.len() as u64), grouped(claimed));
        bail!("its lists hold {held} requests, and 'completed' is {claimed}; give the whole file");
    }
    origin.detail = if records.is_empty() { ImportDetail::Summary } else { ImportDetail::Chunks };
    if records.iter().any(|record| record.unstreamed) && records.iter().all(|record| record.gaps().is_empty()) {
        origin.stream = Some(false);
    }
    let whole = Window { from: Nanos::ZERO, to: Nanos::from_secs_f64(duration) };
    let window = records.first().is_some_and(|record| record.untimed).then_some(whole);
    Ok(ImportedRun { origin, stated, records, window, ..ImportedRun::default() })
}

fn count(file: &Object, key: &str) -> ParseResult<Option<f64>> {
    match file.get::<f64>(key)? {
        Some(count) if count < 0.0 || count.fract() != 0.0 => bail!("'{key}' is {count}, which is not a count"),
        count => Ok(count),
    }
}

fn stated(file: &Object) -> ParseResult<Metrics> {
    let mut stated = Metrics::default();
    for (key, value) in file.numbers() {
        let scalar = SCALARS.iter().find(|(name, _)| *name == key).map(|(_, ours)| ours.to_string());
        let other = || OTHER_METRICS.iter().any(|part| key.contains(part)).then(|| printable(key, 60));
        if let Some(name) = scalar.or_else(|| latency_key(key)).or_else(other) {
            stated.set(name, value);
        }
    }
    // A metric that was saved as text must not pass for one that is absent.
    let is_metric = |key: &&str| SCALARS.iter().any(|(name, _)| name == key) || latency_key(key).is_some();
    file.keys().filter(is_metric).try_for_each(|key| file.get::<f64>(key).map(drop))?;
    ensure!(stated.get(ImportedRun::DURATION).is_some_and(|seconds| seconds > 0.0), "'duration' must be above 0");
    let completed = count(file, "completed")?.ok_or("'completed' has no value")?;
    let sent = count(file, "failed")?.map(|failed| completed + failed).or(count(file, "num_prompts")?);
    let sent = sent.filter(|sent| *sent >= completed);
    state_counts(&mut stated, completed, sent, sent.map(|sent| sent - completed));
    Ok(stated)
}

/// `p99_e2el_ms` is `e2e_p99_ms`.
fn latency_key(key: &str) -> Option<String> {
    let (stat, name) = key.strip_suffix("_ms")?.split_once('_')?;
    let stat = match stat {
        "mean" => Stat::Mean,
        "median" => Stat::P50,
        "max" | "p100" => Stat::Max,
        _ => Stat::Percentile(stat.strip_prefix('p')?.parse().ok().filter(|rank| *rank > 0.0 && *rank < 100.0)?),
    };
    LATENCIES.iter().find(|(theirs, _)| *theirs == name).map(|(_, latency)| latency.at(stat).key())
}

fn origin(file: &Object, tool: BenchTool, requests: Option<f64>) -> ParseResult<ImportSource> {
    let exported = file.text("tailmark_version");
    // An export of an import is still the first tool's measurement.
    let first_tool: Option<BenchTool> = file.get("measured_by")?;
    let is_old_script = tool == BenchTool::Vllm && !file.has("endpoint_type");
    let backend = file.text("backend").or_else(|| file.text("endpoint_type"));
    let date = file.text("date").and_then(|date| jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", date).ok());
    let server = file.value("server_info");
    let dataset = file.text("dataset_name");
    let shapes_traffic = |key: &&str| {
        let start = dataset.as_deref().map(|name| if name.starts_with("generated") { "gsp" } else { name });
        *key == "dataset_name" || start.and_then(|it| it.split('-').next()).is_some_and(|it| key.starts_with(it))
    };
    let setting = |key: &str| {
        let value = Some(file.value(key)).filter(|value| !value.is_null())?;
        let text = text_of(&value).unwrap_or_else(|| super::clean(&value.to_string()));
        Some((printable(key, 60), redact::variable(key, &text).text))
    };
    let (shape, other_load) = load(file, requests.or(count(file, "completed")?))?;
    Ok(ImportSource {
        tool: first_tool.unwrap_or(if exported.is_some() { BenchTool::Tailmark } else { tool }),
        version: exported.filter(|_| first_tool.is_none()).or(is_old_script.then(|| ImportSource::OLD_SCRIPT.into())),
        started_at: date.and_then(|date| jiff::tz::TimeZone::UTC.to_timestamp(date).ok()),
        simulated: file.value("simulated") == true,
        model: file.text("model_id").or_else(|| text_of(first_of(&server, &["/served_model_name", "/model_path"]))),
        api: backend.and_then(|name| api_of(&name)).or((!file.has("total_output_tokens")).then_some(Api::Embeddings)),
        stream: file.value("stream").as_bool(),
        shape,
        other_load,
        settings: file.keys().filter(shapes_traffic).filter_map(setting).collect(),
        ..ImportSource::default()
    })
}

fn load(file: &Object, requests: Option<f64>) -> ParseResult<(Option<LoadModel>, Option<String>)> {
    let rate = file.value("request_rate");
    let cap = count(file, "max_concurrency")?.and_then(|cap| NonZeroU32::new(cap as u32));
    let ramp = file.text("ramp_up_strategy").map(|kind| {
        let [from, to] = ["ramp_up_start_rps", "ramp_up_end_rps"].map(|key| file.value(key).as_f64().unwrap_or(0.0));
        format!("a {kind} ramp from {from} to {to} req/s")
    });
    let trace = (rate == "trace").then(|| "replayed at the recorded times".into());
    if let Some(words) = file.text("tailmark_load").or(ramp).or(trace) {
        return Ok((None, Some(words)));
    }
    if rate.is_null() {
        return Ok((None, None));
    }
    let per_second = rate.as_f64().or_else(|| rate.as_str()?.parse().ok());
    let per_second = per_second.filter(|rate| *rate > 0.0).ok_or("'request_rate' is not a rate above 0")?;
    let per_second = Some(per_second).filter(|rate| rate.is_finite());
    let burstiness = file.value("burstiness");
    let arrivals = match burstiness.as_f64() {
        Some(1.0) => Arrivals::Poisson,
        Some(shape) => Arrivals::Gamma(shape.clamp(0.01, 1000.0)),
        None if burstiness.is_null() => Arrivals::Poisson,
        None => Arrivals::Constant,
    };
    let shape = match (per_second, cap) {
        (Some(rate), _) => Some(LoadModel::Open { rate: Rate::nearest(rate), arrivals, cap }),
        (None, Some(concurrency)) => Some(LoadModel::Closed { concurrency }),
        (None, None) => requests.and_then(|all| NonZeroU32::new(all as u32)).map(|batch| LoadModel::Gated { batch }),
    };
    Ok((shape, None))
}

/// One entry in each for every request. Times are in seconds, and a list that the file lacks is empty.
struct Lists {
    ids: Vec<u64>,
    input_lens: Vec<u32>,
    output_lens: Vec<u32>,
    ttfts: Vec<f64>,
    itls: Vec<Vec<f64>>,
    latencies: Vec<f64>,
    start_times: Vec<f64>,
    queue_times: Vec<f64>,
    errors: Vec<Option<String>>,
}

impl Lists {
    fn of(file: &Object) -> ParseResult<Option<Self>> {
        fn list<T: serde::de::DeserializeOwned>(file: &Object, key: &str, all: usize) -> ParseResult<Vec<T>> {
            let list: Vec<T> = file.get(key)?.unwrap_or_default();
            let problem = format!("'{key}' has {} entries, and 'ttfts' has {all}; give the whole file", list.len());
            if list.is_empty() || list.len() == all { Ok(list) } else { Err(problem.into()) }
        }
        let ttfts: Vec<f64> = file.get("ttfts")?.unwrap_or_default();
        let all = ttfts.len();
        if all == 0 {
            return Ok(None);
        }
        let lists = Self {
            ids: list(file, "tailmark_ids", all)?,
            input_lens: list(file, "input_lens", all)?,
            output_lens: list(file, "output_lens", all)?,
            itls: list(file, "itls", all)?,
            latencies: list(file, "latencies", all)?,
            start_times: list(file, "start_times", all)?,
            queue_times: list(file, "queue_times", all)?,
            errors: list(file, "errors", all)?,
            ttfts,
        };
        // People strip the longest lists to save room, which leaves the summary.
        Ok((!lists.itls.is_empty() && !lists.output_lens.is_empty()).then_some(lists))
    }

    /// `is_capped_rate`: requests waited behind a cap, which counts as latency here and not there.
    fn records(self, is_capped_rate: bool, duration: f64) -> ParseResult<Vec<RequestRecord>> {
        let wait = |at: usize| self.queue_times.get(at).copied().filter(|_| is_capped_rate).unwrap_or(0.0).max(0.0);
        // A request that failed before it was sent has 0 for its start.
        let was_sent = |at: &usize| self.start_times[*at] > 0.0 || self.output_lens[*at] > 0;
        let starts = (0..self.start_times.len()).filter(was_sent).map(|at| self.start_times[at] - wait(at));
        let first_start = starts.reduce(f64::min);
        // Without a stream, the tools give a reply's whole time as its TTFT.
        let came_whole = self.itls.iter().all(Vec::is_empty) && self.output_lens.iter().any(|tokens| *tokens > 1);
        let record = |at: usize| {
            let (ttft, gaps, tokens) = (self.ttfts[at], &self.itls[at], self.output_lens[at]);
            let whole = self.latencies.get(at).copied().unwrap_or(0.0);
            let longest = whole.max(ttft + gaps.iter().sum::<f64>());
            ensure!([ttft].iter().chain(gaps).all(|time| *time >= 0.0), "request {} has a time below 0", at + 1);
            if longest > MAX_OVER_DURATION * duration && self.ids.is_empty() {
                bail!("request {} takes {longest} in a run of {duration} s; times must be in seconds", at + 1);
            }
            let cap_wait = Nanos::from_secs_f64(wait(at));
            let start = first_start.map(|first| Nanos::from_secs_f64(self.start_times[at] - wait(at) - first));
            let unstreamed = tokens > 0 && (came_whole || (ttft == 0.0 && whole > 0.0));
            let first = Some(if unstreamed { longest } else { ttft }).filter(|first| *first > 0.0);
            let first = first.map(|first| Nanos::from_secs_f64(first) + cap_wait);
            let error = self.errors.get(at).and_then(Option::as_deref).filter(|error| !error.trim().is_empty());
            // SGLang gives the length asked for a reply of which nothing came. An export's counts are the server's.
            let is_empty = tokens == 0 || (first.is_none() && self.ids.is_empty());
            let failure = error.map(|error| failures::failure(error, None)).or(is_empty.then(failures::empty));
            let id = self.ids.get(at).copied().unwrap_or(at as u64);
            Ok(RequestRecord {
                due: start.unwrap_or_default(),
                start: start.unwrap_or_default(),
                end: start.unwrap_or_default() + cap_wait + Nanos::from_secs_f64(longest),
                cap_wait,
                untimed: start.is_none(),
                unstreamed,
                asked_whole: unstreamed,
                chunk_gaps: first.into_iter().chain(gaps.iter().copied().map(Nanos::from_secs_f64)).collect(),
                outcome: failure.map(Into::into).unwrap_or_default(),
                ..counted_record(id, self.input_lens.get(at).copied(), Some(tokens))
            })
        };
        (0..self.ttfts.len()).map(record).collect()
    }
}
