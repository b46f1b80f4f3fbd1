//! The names of metrics, and what each one measures.

use std::fmt;
use std::str::FromStr;

use tailmark_util::ParseError;

use crate::Throttle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Latency {
    Ttft,
    FirstAnswer,
    Tpot,
    Itl,
    WorstGap,
    E2e,
}

impl Latency {
    pub const ALL: [Self; 6] = [Self::Ttft, Self::FirstAnswer, Self::Tpot, Self::Itl, Self::WorstGap, Self::E2e];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ttft => "ttft",
            Self::FirstAnswer => "first_answer",
            Self::Tpot => "tpot",
            Self::Itl => "itl",
            Self::WorstGap => "worst_gap",
            Self::E2e => "e2e",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Ttft => "TTFT",
            Self::FirstAnswer => "first answer",
            Self::Tpot => "TPOT",
            Self::Itl => "chunk gap",
            Self::WorstGap => "worst gap",
            Self::E2e => "E2E",
        }
    }

    pub const fn at(self, stat: Stat) -> LatencyMetric {
        LatencyMetric { latency: self, stat }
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
                _ => {
                    Stat::Percentile(stat.strip_prefix('p')?.parse().ok().filter(|rank| *rank > 0.0 && *rank < 100.0)?)
                }
            };
            Some(Latency::ALL.into_iter().find(|latency| latency.name() == name)?.at(stat))
        };
        parse().ok_or_else(|| {
            ParseError::new(format!(
                "'{}' is not a latency: join ttft, tpot, itl, worst_gap or e2e to mean, max or a percentile, as in ttft_p99",
                tailmark_util::text::printable(text, 60)
            ))
        })
    }
}

pub const THROUGHPUT: &str = "throughput_tok_s";
pub const INPUT_THROUGHPUT: &str = "input_tok_s";
pub const TOTAL_THROUGHPUT: &str = "total_tok_s";
pub const USER_THROUGHPUT: &str = "tok_s_per_user";
pub const REQUEST_RATE: &str = "requests_per_s";
pub const GOODPUT: &str = "goodput_tok_s";
pub const SLO_SHARE: &str = "slo_share";
pub const REQUESTS: &str = "requests";
/// The share of answers that are right.
pub const ACCURACY: &str = "accuracy";
/// The share of pairs of replies to one prompt that differ.
pub const DRIFT: &str = "drift";
pub const ERRORS: &str = "errors";
pub const ERROR_RATE: &str = "error_rate";
pub const UNFINISHED: &str = "unfinished";
pub const HUNG_UP: &str = "hung_up";
pub const RESENT: &str = "resent";
pub const PROMPT_TOKENS: &str = "prompt_tokens";
pub const MEAN_PROMPT_TOKENS: &str = "prompt_tokens_mean";
pub const OUTPUT_TOKENS: &str = "output_tokens";
pub const ASKED_OUTPUT_TOKENS: &str = "asked_output_tokens";
pub const CACHED_TOKENS: &str = "cached_tokens";
pub const HIT_RATE: &str = "prefix_cache_hit_rate";
pub const REUSABLE_SHARE: &str = "reusable_share";
pub const SEND_RATE: &str = "sent_per_s";
pub const CAP_WAIT: &str = "cap_wait_mean_ms";
pub const CONNECT_WAIT: &str = "connect_wait_mean_ms";
pub const LAG_P50: &str = "lag_p50_ms";
pub const LAG_P99: &str = "lag_p99_ms";
pub const LAG_MAX: &str = "lag_max_ms";
pub const QUEUE_P95: &str = "queue_p95";
pub const QUEUE_MEAN: &str = "queue_mean";
pub const RUNNING_MEAN: &str = "running_mean";
pub const RUNNING_MAX: &str = "running_max";
pub const KV_USAGE_MEAN: &str = "kv_usage_mean";
pub const KV_USAGE_MAX: &str = "kv_usage_max";
pub const PREEMPTIONS: &str = "preemptions";
pub const ACCEPTANCE_RATE: &str = "spec_acceptance_rate";
pub const ACCEPTANCE_LENGTH: &str = "spec_acceptance_length";
pub const GPUS: &str = "gpus";
pub const POWER: &str = "power_w";
pub const ENERGY: &str = "energy_j";
pub const TOKENS_PER_JOULE: &str = "tokens_per_joule";
pub const GPU_UTILIZATION: &str = "gpu_utilization";
pub const GPU_MEMORY: &str = "gpu_memory_mib";
pub const GPU_CLOCK: &str = "gpu_clock_mhz";
pub const GPU_MEMORY_CLOCK: &str = "gpu_memory_clock_mhz";
pub const GPU_TEMPERATURE: &str = "gpu_temperature_c";
pub const BANDWIDTH_UTILIZATION: &str = "decode_bandwidth_utilization";
pub const COST_PER_MTOK: &str = "cost_per_mtok";
pub const COST_PER_1K_REQUESTS: &str = "cost_per_1k_requests";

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
    /// `None` for figures that describe the load or the client, not the server's merit.
    pub better: Option<Direction>,
}

const SCALARS: [(&str, &str, Unit, Option<Direction>); 47] = [
    (THROUGHPUT, "throughput", Unit::TokensPerSecond, Some(Direction::Higher)),
    (INPUT_THROUGHPUT, "input throughput", Unit::TokensPerSecond, Some(Direction::Higher)),
    (TOTAL_THROUGHPUT, "total throughput", Unit::TokensPerSecond, Some(Direction::Higher)),
    (USER_THROUGHPUT, "speed per user", Unit::TokensPerSecond, Some(Direction::Higher)),
    (REQUEST_RATE, "completions", Unit::RequestsPerSecond, Some(Direction::Higher)),
    (GOODPUT, "goodput", Unit::TokensPerSecond, Some(Direction::Higher)),
    (SLO_SHARE, "within SLO", Unit::Share, Some(Direction::Higher)),
    (REQUESTS, "requests", Unit::Count, None),
    (ERRORS, "errors", Unit::Count, Some(Direction::Lower)),
    (ERROR_RATE, "error rate", Unit::Share, Some(Direction::Lower)),
    (UNFINISHED, "unfinished", Unit::Count, None),
    (HUNG_UP, "hung up", Unit::Count, None),
    (RESENT, "resent", Unit::Count, None),
    (PROMPT_TOKENS, "prompt tokens", Unit::Count, None),
    (MEAN_PROMPT_TOKENS, "mean prompt", Unit::Count, None),
    (OUTPUT_TOKENS, "output tokens", Unit::Count, None),
    (ASKED_OUTPUT_TOKENS, "output tokens asked", Unit::Count, None),
    (CACHED_TOKENS, "cached tokens", Unit::Count, None),
    (HIT_RATE, "cache hits", Unit::Share, None),
    (REUSABLE_SHARE, "reusable", Unit::Share, None),
    (SEND_RATE, "sent", Unit::RequestsPerSecond, None),
    (CAP_WAIT, "wait behind the cap", Unit::Millis, None),
    (CONNECT_WAIT, "wait for a connection", Unit::Millis, None),
    (LAG_P50, "client lag p50", Unit::Millis, None),
    (LAG_P99, "client lag p99", Unit::Millis, None),
    (LAG_MAX, "client lag max", Unit::Millis, None),
    (QUEUE_P95, "queue p95", Unit::Count, Some(Direction::Lower)),
    (QUEUE_MEAN, "queue mean", Unit::Count, None),
    (RUNNING_MEAN, "batch mean", Unit::Count, None),
    (RUNNING_MAX, "batch max", Unit::Count, None),
    (KV_USAGE_MEAN, "KV use mean", Unit::Share, None),
    (KV_USAGE_MAX, "KV use max", Unit::Share, None),
    (PREEMPTIONS, "preemptions", Unit::Count, Some(Direction::Lower)),
    (ACCEPTANCE_RATE, "drafts accepted", Unit::Share, None),
    (ACCEPTANCE_LENGTH, "tokens a step", Unit::Count, None),
    (GPUS, "GPUs", Unit::Count, None),
    (POWER, "power", Unit::Watts, None),
    (ENERGY, "energy", Unit::Joules, None),
    (TOKENS_PER_JOULE, "efficiency", Unit::TokensPerJoule, Some(Direction::Higher)),
    (GPU_UTILIZATION, "GPU busy", Unit::Share, None),
    (GPU_MEMORY, "GPU memory", Unit::Mebibytes, None),
    (GPU_CLOCK, "GPU clock", Unit::Megahertz, None),
    (GPU_MEMORY_CLOCK, "GPU memory clock", Unit::Megahertz, None),
    (GPU_TEMPERATURE, "GPU temperature", Unit::Celsius, None),
    (BANDWIDTH_UTILIZATION, "decode bandwidth", Unit::Share, None),
    (COST_PER_MTOK, "cost per Mtok", Unit::Dollars, Some(Direction::Lower)),
    (COST_PER_1K_REQUESTS, "cost per 1k requests", Unit::Dollars, Some(Direction::Lower)),
];

/// They are no merits, since a faster server may well draw more power, but a gate knows which way is worse.
const LEANINGS: [(&str, Direction); 9] = [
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
    meaning(key).map_or_else(|| tailmark_util::text::printable(key, 40), |meaning| meaning.label)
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

const PLAINLY_WASTE: [&str; 10] =
    ["error", "errors", "failed", "failures", "cost", "latency", "ttft", "tpot", "itl", "e2e"];
const PLAINLY_GAIN: [&str; 2] = ["throughput", "goodput"];

/// Whether more is better, by what tailmark knows of the metric or else by the words in its name.
pub fn direction(key: &str) -> Option<Direction> {
    const GAIN: [&str; 8] = ["tps", "rps", "qps", "rpm", "score", "accuracy", "speed", "hit"];
    const TIME: [&str; 9] = ["ms", "s", "us", "ns", "sec", "secs", "second", "seconds", "min"];
    const THINGS: &str =
        "per tok toks token tokens req reqs request requests op ops it items t samples queries images b kb mb gb bytes";
    if let Some(known) = meaning(key) {
        return known.better.or_else(|| Some(LEANINGS.iter().find(|(name, _)| *name == key)?.1));
    }
    let words: Vec<_> = key.split('_').collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_rate = |pair: &[&str]| {
        THINGS.split(' ').any(|thing| thing == pair[0]) && ["s", "sec", "second", "min"].contains(&pair[1])
    };
    match () {
        () if has(&PLAINLY_GAIN) => Some(Direction::Higher),
        // In `time_to_first_token_s`, the unit follows a thing and makes no rate of it.
        () if has(&PLAINLY_WASTE) || has(&["time", "duration", "gap", "wait", "first"]) => Some(Direction::Lower),
        () if has(&GAIN) || words.windows(2).any(is_rate) => Some(Direction::Higher),
        () => has(&TIME).then_some(Direction::Lower),
    }
}

/// Whether [`direction`] is beyond doubt, and no guess.
pub fn is_plain_direction(key: &str) -> bool {
    meaning(key).is_some() || key.split('_').any(|word| PLAINLY_WASTE.contains(&word) || PLAINLY_GAIN.contains(&word))
}

/// Whether a merit is the engine's own state, and nothing that a client sees.
pub fn is_gauge(key: &str) -> bool {
    [QUEUE_P95, PREEMPTIONS].contains(&key)
}

pub fn is_of_slo(key: &str) -> bool {
    [GOODPUT, SLO_SHARE].contains(&key)
}

/// Whether a metric is a merit of the server's, and not a description of the load or the client.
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
    let more =
        if keys.len() > labels.len() { format!(" and {} more", keys.len() - labels.len()) } else { String::new() };
    labels.join(", ") + &more
}
