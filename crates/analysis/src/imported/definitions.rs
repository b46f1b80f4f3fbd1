//! Where other tools define a metric otherwise.

use tailmark_core::metric::{self, Latency, LatencyMetric};
use tailmark_core::{Api, BenchTool, ImportSource, LoadModel, Warning, WarningCode};

use crate::result::Metrics;

pub(super) const RATES: [&str; 4] =
    [metric::THROUGHPUT, metric::INPUT_THROUGHPUT, metric::TOTAL_THROUGHPUT, metric::REQUEST_RATE];
const BY_TOKENS: [&str; 6] = [
    metric::THROUGHPUT,
    metric::INPUT_THROUGHPUT,
    metric::TOTAL_THROUGHPUT,
    metric::USER_THROUGHPUT,
    metric::OUTPUT_TOKENS,
    metric::PROMPT_TOKENS,
];
const OF_WINDOW: [&str; 9] = [
    metric::THROUGHPUT,
    metric::INPUT_THROUGHPUT,
    metric::REQUEST_RATE,
    metric::REQUESTS,
    metric::ERRORS,
    metric::ERROR_RATE,
    metric::UNFINISHED,
    metric::OUTPUT_TOKENS,
    metric::PROMPT_TOKENS,
];

const ERROR_IS_SUCCESS: &str = "counts a stream that ends in an error or without a finish as a success";
const EMPTY_CHUNKS: &str = "times chunks that hold only a role or a finish, so TTFT can be early and E2E late";
const LATE_END: &str = "ends a request at the stream's end, weights TPOT by tokens, and interpolates no percentile";
const OVERLAP: &str = "counts each request that overlaps its window, and takes token rates from the first token on";
const STATED_COUNTS: &str = "states counts from tokenizing the text again, unless told to use the server's";
const OWN_COUNTS: &str = "counts tokens by tokenizing the text again, where its records lack the server's counts";
const CAP: &str = "leaves the wait behind its cap on concurrency out of latencies";

type Keys = &'static [&'static str];

pub(super) struct Difference {
    tool: BenchTool,
    /// What the tool does, after its name.
    words: &'static str,
    latencies: &'static [Latency],
    others: Keys,
    /// Recomputing from the requests undoes it.
    is_undone: bool,
    applies: fn(&ImportSource) -> bool,
}

impl Difference {
    const fn undone(self) -> Self {
        Self { is_undone: true, ..self }
    }

    const fn when(self, applies: fn(&ImportSource) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub fn concerns(&self, key: &str) -> bool {
        self.others.contains(&key) || key.parse().is_ok_and(|it: LatencyMetric| self.latencies.contains(&it.latency))
    }
}

const fn of(tool: BenchTool, words: &'static str, latencies: &'static [Latency], others: Keys) -> Difference {
    Difference { tool, words, latencies, others, is_undone: false, applies: |_| true }
}

fn is_capped_rate(origin: &ImportSource) -> bool {
    matches!(origin.shape, Some(LoadModel::Open { cap: Some(_), .. }))
}

static DIFFERENCES: [Difference; 18] = {
    use BenchTool::*;
    use Latency::*;
    [
        of(Vllm, EMPTY_CHUNKS, &[Ttft, Itl, E2e], &[])
            .when(|origin| origin.api.and_then(Api::generation).is_none_or(|it| it.has_textless_chunks)),
        of(Vllm, ERROR_IS_SUCCESS, &[], &[metric::ERRORS]),
        of(Vllm, "may end a request at the stream's last line", &[Tpot, E2e], &[])
            .undone()
            .when(|origin| origin.version.as_deref() == Some(ImportSource::OLD_SCRIPT)),
        of(Vllm, "takes rates over all the time from its start until every request is done", &[], &RATES).undone(),
        of(Vllm, CAP, &[Ttft, E2e], &[]).undone().when(is_capped_rate),
        of(Sglang, "ends a request at the stream's last line", &[Tpot, E2e], &[]).undone(),
        of(Sglang, "takes the length asked where the server counts no tokens", &[Tpot], &[metric::THROUGHPUT]),
        of(Sglang, "divides a chunk's gap among its tokens under speculation", &[Itl], &[]).undone(),
        of(Sglang, "takes rates over a time that includes its calls after the load", &[], &RATES),
        of(Sglang, CAP, &[Ttft, E2e], &[]).when(is_capped_rate),
        of(Guidellm, LATE_END, &[Ttft, Tpot, E2e], &[]).undone(),
        of(Guidellm, OVERLAP, &[], &OF_WINDOW).undone(),
        of(Guidellm, "counts chunks where the server counts no tokens", &[Tpot], &[metric::THROUGHPUT]),
        of(Aiperf, STATED_COUNTS, &[Tpot], &BY_TOKENS).undone(),
        of(Aiperf, OWN_COUNTS, &[Tpot], &BY_TOKENS).when(ImportSource::has_records),
        of(Aiperf, ERROR_IS_SUCCESS, &[], &[metric::ERRORS]),
        of(Aiperf, "takes rates over its whole profiling phase, in later releases", &[], &RATES).undone(),
        of(Aiperf, CAP, &[Ttft, E2e], &[]).when(is_capped_rate),
    ]
};

fn all_of(origin: &ImportSource) -> impl Iterator<Item = &'static Difference> {
    DIFFERENCES.iter().filter(|it| it.tool == origin.tool && (it.applies)(origin))
}

/// Those that set a stated metric apart from a recomputed one.
pub(super) fn of_stated(origin: &ImportSource) -> impl Iterator<Item = &'static Difference> {
    all_of(origin).filter(|difference| difference.is_undone)
}

/// Those that remain in the run's metrics. `has_wait`: the file gave the waits behind its cap.
fn remaining(origin: &ImportSource, has_wait: bool) -> impl Iterator<Item = &'static Difference> {
    let lacks_wait = move |it: &Difference| it.words == CAP && !has_wait;
    all_of(origin).filter(move |it| !it.is_undone || !origin.has_records() || lacks_wait(it))
}

pub(super) fn warning(origin: &ImportSource, metrics: &Metrics) -> Option<Warning> {
    let keys = || metrics.iter().map(|(key, _)| key);
    let remaining = remaining(origin, metrics.get(metric::CAP_WAIT).is_some());
    let differences: Vec<_> = remaining.filter(|it| keys().any(|key| it.concerns(key))).collect();
    let message = format!("unlike tailmark, {}", in_words(origin.tool, &differences)?);
    let concerned = keys().filter(|key| differences.iter().any(|it| it.concerns(key)));
    Some(Warning::new(WarningCode::OtherDefinitions, message).about(concerned))
}

pub(super) fn in_words(tool: BenchTool, differences: &[&Difference]) -> Option<String> {
    let words: Vec<_> = differences.iter().map(|difference| difference.words).collect();
    (!words.is_empty()).then(|| format!("{tool} {}", words.join("; it ")))
}
