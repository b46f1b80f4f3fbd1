//! The names of metrics, and what each one measures.

use std::fmt;
use std::str::FromStr;

use tailmark_util::ParseError;
use tailmark_util::text::{is_among, printable};

use crate::Throttle;

crate::labelled! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Latency {
        Ttft = "ttft", "TTFT";
        FirstAnswer = "first_answer", "first answer";
        Tpot = "tpot", "TPOT";
        Itl = "itl", "chunk gap";
        WorstGap = "worst_gap", "worst gap";
        E2e = "e2e", "E2E";
        Session = "session", "session time";
    }
}

impl Latency {
    pub const fn at(self, stat: Stat) -> LatencyMetric {
        LatencyMetric { latency: self, stat }
    }

    /// What it measures, for the reference.
    pub fn definition(self) -> &'static str {
        match self {
            Self::Ttft => "From a request's start to the first chunk that carries output.",
            Self::FirstAnswer => {
                "From its start to the first output that is not reasoning, where reasoning came first."
            }
            Self::Tpot => "E2E less TTFT, over the tokens that arrived after the first chunk.",
            Self::Itl => "Every gap between chunks of output, pooled. A chunk may hold several tokens.",
            Self::WorstGap => "Each request's largest gap, which shows a stall that pooled gaps hide.",
            Self::E2e => {
                "From its start to the last chunk that carries output. A reply that is not streamed has only this."
            }
            Self::Session => "From a session's first request to the end of its last reply, with its pauses.",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stat {
    Mean,
    /// Between 0 and 100.
    Percentile(f64),
    Max,
}

impl Stat {
    pub const P50: Self = Self::Percentile(50.0);
    pub const P95: Self = Self::Percentile(95.0);
    pub const P99: Self = Self::Percentile(99.0);
    /// Those that every run has.
    pub const DEFAULT: [Self; 6] = [Self::Mean, Self::P50, Self::Percentile(90.0), Self::P95, Self::P99, Self::Max];
}

impl fmt::Display for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean => f.write_str("mean"),
            Self::Percentile(rank) => write!(f, "p{rank}"),
            Self::Max => f.write_str("max"),
        }
    }
}

/// Prints as flags take it (`ttft_p95`); [`Self::key`] is its name in results (`ttft_p95_ms`).
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LatencyMetric {
    pub latency: Latency,
    pub stat: Stat,
}

impl LatencyMetric {
    pub fn key(self) -> String {
        format!("{self}_ms")
    }
}

impl fmt::Display for LatencyMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.latency.name(), self.stat)
    }
}

impl FromStr for LatencyMetric {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.trim().to_lowercase();
        let parse = || {
            let (name, stat) = lower.strip_suffix("_ms").unwrap_or(&lower).rsplit_once('_')?;
            let stat = match stat {
                "mean" => Stat::Mean,
                "max" => Stat::Max,
                _ => Stat::Percentile(stat.strip_prefix('p')?.parse().ok().filter(|it| *it > 0.0 && *it < 100.0)?),
            };
            Some(Latency::ALL.into_iter().find(|latency| latency.name() == name)?.at(stat))
        };
        let advice = "join ttft, tpot, itl, worst_gap, e2e or session to mean, max or a percentile, as in ttft_p99";
        parse().ok_or_else(|| format!("'{}' is not a latency: {advice}", printable(text, 60)).into())
    }
}

/// The share of answers that are right.
pub const ACCURACY: &str = "accuracy";
/// The share of pairs of replies to one prompt that differ.
pub const DRIFT: &str = "drift";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Millis,
    TokensPerSecond,
    RequestsPerSecond,
    Count,
    /// A fraction of 1.
    Share,
    Watts,
    Joules,
    TokensPerJoule,
    Mebibytes,
    Megahertz,
    Celsius,
    Dollars,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Lower,
    Higher,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MetricInfo {
    pub label: String,
    pub unit: Unit,
    /// `None` for metrics that describe the load or the client, not how well the server does.
    pub better: Option<Direction>,
}

/// Declares each metric's constant and its row of `SCALARS`: key, label, unit, and which way is better if either is.
macro_rules! scalars {
    ($($(#[doc = $doc:literal])* $name:ident = $key:literal, $label:literal, $unit:ident $(, $better:ident)?;)*) => {
        $($(#[doc = $doc])* pub const $name: &str = $key;)*
        /// Each key with its doc comment, for the reference.
        pub const DEFINITIONS: &[(&str, &str)] = &[$(($key, concat!($($doc),*))),*];
        const SCALARS: &[(&str, &str, Unit, Option<Direction>)] =
            &[$(($name, $label, Unit::$unit, [$(Some(Direction::$better),)? None][0]),)*];
    };
}

scalars! {
    /// Output tokens received inside the window, of successful requests, per second.
    THROUGHPUT = "throughput_tok_s", "throughput", TokensPerSecond, Higher;
    /// Prompt tokens per second, of requests whose first token came inside the window.
    INPUT_THROUGHPUT = "input_tok_s", "input throughput", TokensPerSecond, Higher;
    /// Input and output tokens per second.
    TOTAL_THROUGHPUT = "total_tok_s", "total throughput", TokensPerSecond, Higher;
    /// The median over requests of 1 / TPOT.
    USER_THROUGHPUT = "tok_s_per_user", "speed per user", TokensPerSecond, Higher;
    /// Requests that completed inside the window, per second.
    REQUEST_RATE = "requests_per_s", "completions", RequestsPerSecond, Higher;
    /// Throughput, times the share of tokens whose request met every limit of the SLO.
    GOODPUT = "goodput_tok_s", "goodput", TokensPerSecond, Higher;
    /// The share of requests that met every limit of the SLO.
    SLO_SHARE = "slo_share", "within SLO", Share, Higher;
    /// Measured requests.
    REQUESTS = "requests", "requests", Count;
    /// Measured requests that failed.
    ERRORS = "errors", "errors", Count, Lower;
    /// Their share.
    ERROR_RATE = "error_rate", "error rate", Share, Lower;
    /// Requests in flight when the run was stopped.
    UNFINISHED = "unfinished", "unfinished", Count;
    /// Requests cancelled by `--hang-up`. They are no errors, and their tokens and latencies are left out.
    HUNG_UP = "hung_up", "hung up", Count;
    /// Requests sent again because a reused connection closed before replying.
    RESENT = "resent", "resent", Count;
    /// The total over successful measured requests.
    PROMPT_TOKENS = "prompt_tokens", "prompt tokens", Count;
    /// The mean, in tables by class or turn.
    MEAN_PROMPT_TOKENS = "prompt_tokens_mean", "mean prompt", Count;
    /// The total over successful measured requests, reasoning included.
    OUTPUT_TOKENS = "output_tokens", "output tokens", Count;
    /// The planned total, where the server counted another.
    PLANNED_PROMPT_TOKENS = "planned_prompt_tokens", "prompt tokens planned", Count;
    /// The total that successful requests asked for.
    ASKED_OUTPUT_TOKENS = "asked_output_tokens", "output tokens asked", Count;
    /// Prompt tokens that replies report as cached. vLLM needs `--enable-prompt-tokens-details`.
    CACHED_TOKENS = "cached_tokens", "cached tokens", Count;
    /// Cached over prompt tokens, from the replies or else from the engine's counters.
    HIT_RATE = "prefix_cache_hit_rate", "cache hits", Share;
    /// The share of prompt tokens that earlier requests of the run also had: about the most that a cache can hit.
    REUSABLE_SHARE = "reusable_share", "reusable", Share;
    /// Prompt tokens of later turns that the server had computed before and did not find in its cache.
    RECOMPUTED_TOKENS = "recomputed_tokens", "tokens recomputed", Count;
    /// Sessions that began in the window and were seen to their end.
    SESSIONS = "sessions_ended", "sessions ended", Count;
    /// The share of sessions in which a turn fails; estimated from the error rate where they start part way
    FAILED_SESSIONS = "failed_session_share", "failed sessions", Share;
    /// The share of a session's time that is spent waiting for replies, on its critical path.
    MODEL_WAIT_SHARE = "model_wait_share", "waiting for the model", Share;
    /// For requests of 64 KiB or more: from the first write until the kernel sent the last byte.
    UPLOAD_P50 = "upload_p50_ms", "upload p50", Millis;
    /// The same, at p99.
    UPLOAD_P99 = "upload_p99_ms", "upload p99", Millis;
    /// The rate that an open loop reached.
    SEND_RATE = "sent_per_s", "sent", RequestsPerSecond;
    /// The mean wait behind `--concurrency` in an open loop, which counts as latency.
    CAP_WAIT = "cap_wait_mean_ms", "wait behind the cap", Millis;
    /// The mean wait for a connection, which counts as latency.
    CONNECT_WAIT = "connect_wait_mean_ms", "wait for a connection", Millis;
    /// How late the client was in sending or reading: the median.
    LAG_P50 = "lag_p50_ms", "client lag p50", Millis;
    /// The same at p99.
    LAG_P99 = "lag_p99_ms", "client lag p99", Millis;
    /// The same at its worst.
    LAG_MAX = "lag_max_ms", "client lag max", Millis;
    /// Requests waiting in the engine: p95 over time.
    QUEUE_P95 = "queue_p95", "queue p95", Count, Lower;
    /// The same, as a mean over time.
    QUEUE_MEAN = "queue_mean", "queue mean", Count;
    /// Requests in the engine's batch, as a mean over time.
    RUNNING_MEAN = "running_mean", "batch mean", Count;
    /// The largest batch that was sampled.
    RUNNING_MAX = "running_max", "batch max", Count;
    /// The share in use of the fullest KV pool, as a mean over time.
    KV_USAGE_MEAN = "kv_usage_mean", "KV use mean", Share;
    /// The highest share that was sampled.
    KV_USAGE_MAX = "kv_usage_max", "KV use max", Share;
    /// Preemptions inside the window (vLLM and SGLang).
    PREEMPTIONS = "preemptions", "preemptions", Count, Lower;
    /// Speculative decoding: accepted over drafted tokens.
    ACCEPTANCE_RATE = "spec_acceptance_rate", "drafts accepted", Share;
    /// Speculative decoding: tokens that a step yields.
    ACCEPTANCE_LENGTH = "spec_acceptance_length", "tokens a step", Count;
    /// `--gpus`, or else the GPUs that were sampled.
    GPUS = "gpus", "GPUs", Count;
    /// The mean of the GPUs' total power, with idle power and without the rest of the host.
    POWER = "power_w", "power", Watts;
    /// That power times the window, from the energy counter where there is one.
    ENERGY = "energy_j", "energy", Joules;
    /// Throughput over power. Absent where `--gpus` differs from the number sampled.
    TOKENS_PER_JOULE = "tokens_per_joule", "efficiency", TokensPerJoule, Higher;
    /// The share of time in which any kernel ran, which says little about spare capacity.
    GPU_UTILIZATION = "gpu_utilization", "GPU busy", Share;
    /// The highest total of GPU memory in use.
    GPU_MEMORY = "gpu_memory_mib", "GPU memory", Mebibytes;
    /// The mean SM clock.
    GPU_CLOCK = "gpu_clock_mhz", "GPU clock", Megahertz;
    /// The mean memory clock.
    GPU_MEMORY_CLOCK = "gpu_memory_clock_mhz", "GPU memory clock", Megahertz;
    /// The highest of any GPU.
    GPU_TEMPERATURE = "gpu_temperature_c", "GPU temperature", Celsius;
    /// The calculated share of peak memory bandwidth that decoding uses; needs `--model-config`.
    BANDWIDTH_UTILIZATION = "decode_bandwidth_utilization", "decode bandwidth", Share;
    /// Dollars for a million output tokens at this load. Cached prompt tokens are priced like the others.
    COST_PER_MTOK = "cost_per_mtok", "cost per Mtok", Dollars, Lower;
    /// Dollars for 1,000 requests at this load.
    COST_PER_1K_REQUESTS = "cost_per_1k_requests", "cost per 1k requests", Dollars, Lower;
}

/// Which way a gate takes to be better for metrics that don't rank servers: a faster one may well draw more power.
const GATE_DIRECTIONS: [(&str, Direction); 11] = [
    (RECOMPUTED_TOKENS, Direction::Lower),
    (MODEL_WAIT_SHARE, Direction::Lower),
    (QUEUE_MEAN, Direction::Lower),
    (KV_USAGE_MEAN, Direction::Lower),
    (KV_USAGE_MAX, Direction::Lower),
    (POWER, Direction::Lower),
    (ENERGY, Direction::Lower),
    (GPU_MEMORY, Direction::Lower),
    (ACCEPTANCE_RATE, Direction::Higher),
    (ACCEPTANCE_LENGTH, Direction::Higher),
    (BANDWIDTH_UTILIZATION, Direction::Higher),
];

fn scalars() -> impl Iterator<Item = (&'static str, &'static str, Unit, Option<Direction>)> {
    let throttles = Throttle::ALL.into_iter().map(Throttle::names);
    SCALARS.iter().copied().chain(throttles.map(|(key, label)| (key, label, Unit::Share, None)))
}

/// What the metric of this name in a result measures.
pub fn meaning(key: &str) -> Option<MetricInfo> {
    // Without the unit, as in someone's own table, the values may be seconds.
    if let (Ok(LatencyMetric { latency, stat }), true) = (key.parse(), key.ends_with("_ms")) {
        let label = format!("{} {stat}", latency.label());
        return Some(MetricInfo { label, unit: Unit::Millis, better: Some(Direction::Lower) });
    }
    let (_, label, unit, better) = scalars().find(|(name, ..)| *name == key)?;
    Some(MetricInfo { label: label.into(), unit, better })
}

/// The metric's name for people, or its key where it has none.
pub fn label(key: &str) -> String {
    meaning(key).map_or_else(|| printable(key, 40), |meaning| meaning.label)
}

/// The few metrics that matter most of a server that generates.
pub fn headlines() -> Vec<String> {
    use Latency::*;
    let latencies =
        [Ttft.at(Stat::P50), Ttft.at(Stat::P95), Tpot.at(Stat::P50), WorstGap.at(Stat::P95), E2e.at(Stat::P95)];
    [THROUGHPUT.into()].into_iter().chain(latencies.map(LatencyMetric::key)).collect()
}

/// The name in results of a metric as flags take it.
pub fn key_of(name: &str) -> Option<String> {
    let scalar = || scalars().map(|(key, ..)| key).find(|key| *key == name || key.strip_suffix("_tok_s") == Some(name));
    name.parse().ok().map(LatencyMetric::key).or_else(|| scalar().map(String::from))
}

const LOWER_IS_BETTER: [&str; 10] =
    ["error", "errors", "failed", "failures", "cost", "latency", "ttft", "tpot", "itl", "e2e"];
const HIGHER_IS_BETTER: [&str; 2] = ["throughput", "goodput"];

/// Whether more is better, by what tailmark knows of the metric or else by the words in its name.
pub fn direction(key: &str) -> Option<Direction> {
    const GAIN: [&str; 8] = ["tps", "rps", "qps", "rpm", "score", "accuracy", "speed", "hit"];
    const TIME: [&str; 9] = ["ms", "s", "us", "ns", "sec", "secs", "second", "seconds", "min"];
    const THINGS: &str =
        "per tok toks token tokens req reqs request requests op ops it items t samples queries images b kb mb gb bytes";
    if let Some(known) = meaning(key) {
        return known.better.or_else(|| Some(GATE_DIRECTIONS.iter().find(|(name, _)| *name == key)?.1));
    }
    let words: Vec<_> = key.split('_').collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_rate = |pair: &[&str]| is_among(THINGS, pair[0]) && ["s", "sec", "second", "min"].contains(&pair[1]);
    match () {
        () if has(&HIGHER_IS_BETTER) => Some(Direction::Higher),
        // In `time_to_first_token_s`, the unit follows a thing and makes no rate of it.
        () if has(&LOWER_IS_BETTER) || has(&["time", "duration", "gap", "wait", "first"]) => Some(Direction::Lower),
        () if has(&GAIN) || words.windows(2).any(is_rate) => Some(Direction::Higher),
        () => has(&TIME).then_some(Direction::Lower),
    }
}

/// Whether [`direction`] is beyond doubt, and no guess.
pub fn is_plain_direction(key: &str) -> bool {
    meaning(key).is_some()
        || key.split('_').any(|word| LOWER_IS_BETTER.contains(&word) || HIGHER_IS_BETTER.contains(&word))
}

/// Whether a metric is the engine's own state, and nothing that a client sees.
pub fn is_gauge(key: &str) -> bool {
    [QUEUE_P95, PREEMPTIONS].contains(&key)
}

pub fn is_of_slo(key: &str) -> bool {
    [GOODPUT, SLO_SHARE].contains(&key)
}

/// Whether a metric says how well the server does, and does not just describe the load or the client.
pub fn is_merit(key: &str) -> bool {
    meaning(key).is_none_or(|known| known.better.is_some())
}

/// Metrics in the order in which tables list them.
pub fn in_order<'a>(keys: impl IntoIterator<Item = &'a String>) -> Vec<&'a String> {
    let place = |key: &String| match (key.parse::<LatencyMetric>(), SCALARS.iter().position(|(name, ..)| name == key)) {
        (Ok(metric), _) => (1, 0, Some(metric)),
        (_, Some(at)) => (if SCALARS[at].3 == Some(Direction::Higher) { 0 } else { 2 }, at, None),
        _ => (3, 0, None),
    };
    let mut keys: Vec<_> = keys.into_iter().map(|key| (place(key), key)).collect();
    keys.sort_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    keys.into_iter().map(|(_, key)| key).collect()
}

/// A few metrics' labels, and how many more there are.
pub fn listed<'a>(keys: impl IntoIterator<Item = &'a String>) -> String {
    let keys = in_order(keys);
    let labels: Vec<_> = keys.iter().take(4).map(|key| label(key)).collect();
    match keys.len() - labels.len() {
        0 => labels.join(", "),
        more => format!("{} and {more} more", labels.join(", ")),
    }
}
