//! Caveats that travel with the numbers that they concern.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    pub code: WarningCode,
    /// What was seen, why it matters, and what to do.
    pub message: String,
    /// The metrics concerned; empty for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<String>,
    /// Orders the warnings of one code, where no metric does: the larger, the worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub magnitude: Option<f64>,
    /// It is too small to change a conclusion, whatever its code, so only `--verbose` shows it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub minor: bool,
    /// The result, run set or arm that it is about, where there are several. It is stored as the start of the message.
    #[serde(skip)]
    pub subject: Option<String>,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), metrics: Vec::new(), magnitude: None, minor: false, subject: None }
    }

    pub fn minor_if(self, minor: bool) -> Self {
        Self { minor, ..self }
    }

    pub fn severity(&self) -> Severity {
        if self.minor { Severity::Minor } else { self.code.severity() }
    }

    pub fn with_magnitude(self, magnitude: f64) -> Self {
        Self { magnitude: Some(magnitude).filter(|it| it.is_finite()), ..self }
    }

    /// As a warning about `subject`, whose name then begins its message.
    pub fn with_subject(&self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), subject: Some(subject.into()), ..self.clone() }
    }

    /// As it was before [`Warning::with_subject`].
    pub fn without_subject(&self) -> Self {
        let start = self.subject.as_ref().map_or(0, |subject| subject.len() + ": ".len());
        Self { message: self.message.get(start..).unwrap_or_default().into(), subject: None, ..self.clone() }
    }

    pub fn has_subject(&self, name: &str) -> bool {
        self.subject.as_deref() == Some(name)
    }

    /// Reads the subject back from a stored warning, which may be about any of `subjects`.
    pub fn restore_subject(&mut self, subjects: [&str; 2]) {
        self.subject = subjects.into_iter().find(|it| self.message.starts_with(&format!("{it}: "))).map(String::from);
    }

    pub fn server_changed(change: &str) -> Self {
        let advice = "so the replies may come from two servers; measure again without restarting it";
        Self::new(WarningCode::ServerChanged, format!("the server changed during the measurement ({change}), {advice}"))
    }

    pub fn about(mut self, metrics: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.metrics = metrics.into_iter().map(Into::into).collect();
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    /// Invalid: over 1% of requests were sent or read 20 ms late, or an I/O thread was over 90% busy.
    ClientOverloaded,
    /// Invalid: the client ran out of file descriptors or ports.
    ClientResources,
    /// Invalid: the server stopped taking connections.
    ServerLost,
    /// Invalid: the server's model, version, start time or settings changed during the measurement.
    ServerChanged,
    /// Invalid: no request succeeded, or the run was stopped at its start.
    NothingMeasured,
    /// Invalid: the server started with another KV pool than its arm expects.
    WrongPool,
    /// Invalid: a shard was lost, or shards were out of step for over 5% of the window.
    ShardsApart,

    /// The run was cut short.
    Partial,
    /// Some requests failed.
    Errors,
    /// The client sent or read over 1 ms late at p99.
    ClientLag,
    /// An I/O thread of the client was over 70% busy.
    ClientCpu,
    /// Other processes loaded the machine that the client and the server share.
    BusyHost,
    /// Shards started or stopped at different times, or their clocks disagree. That changes the load, not the timing.
    ShardsAskew,
    /// Requests were sent over 5% more slowly than planned.
    RateShortfall,
    /// A percentile has too few requests: p95 needs 59, and p99 needs 299.
    FewSamples,
    /// The window holds so few replies that its edges may move a rate by over 3%.
    CoarseWindow,
    /// Replies were shorter than requested.
    ShortOutput,
    /// Replies were longer than requested.
    LongOutput,
    /// The server counted other prompt lengths than planned, or cut prompts. Cuts under about a quarter go unnoticed.
    PromptLength,
    /// Tokens were not counted by the server, or were counted without the chat template.
    EstimatedTokens,
    /// Neither the server nor a tokenizer counted the tokens.
    NoTokenCounts,
    /// Some tokens came without text.
    InvisibleOutput,
    /// The server counted reasoning that it did not send, so that time is part of TTFT.
    HiddenReasoning,
    /// Some replies have no TPOT, because it is unknown which tokens arrived in which chunks.
    NoTpot,
    /// A chunk had text in a field that tailmark does not know.
    UnknownField,
    /// The server counted fewer tokens than it sent chunks.
    FewTokensCounted,
    /// Replies arrived all at once.
    NotStreamed,
    /// Several tokens arrived in one chunk or read.
    BunchedChunks,
    /// The prefix cache's hit rate was over 10 points above what the prompts share.
    CacheHits,
    /// Replies ended before their clients could cancel them.
    FewHangUps,
    /// The first fifth of the run differs from the rest by over 10%, or the server was still filling.
    Unsettled,
    /// Latency kept rising through an open loop: the server does not keep up.
    QueueGrowing,
    /// The load after the window reached its limit before the last measured request ended.
    LoadStopped,
    /// A source of telemetry failed, or covered under 90% of the window.
    NoTelemetry,
    /// The engine served over 2% more than this run sent.
    ForeignTraffic,
    /// The sampled engines served under 80% of what this run sent.
    PartialTelemetry,
    /// An engine's counters fell. After two falls in a run, the URL is taken for a load balancer and left out.
    CounterReset,
    /// GPU readings did not change for over 3 s.
    StaleGpus,
    /// The GPUs can't be counted, don't match `--gpus` or `--gpu-ids`, or seem not to be the server's.
    GpuCount,
    /// A GPU had a thermal, power-brake or hardware slowdown.
    GpuSlowdown,
    /// Decode bandwidth is left out: TPOT or the peak is unknown, or the share came to over 100%.
    NoBandwidth,

    /// No tokenizer was found.
    NoTokenizer,
    /// The server refused a request field, which was then left out.
    FieldRefused,
    /// The server does not list the model.
    ModelNotListed,
    /// Some prompts are longer than the server's context.
    PastContext,
    /// Requests go through a proxy, which may buffer the stream.
    Proxy,
    /// The measurement stopped because a file could not be written.
    CannotSave,
    /// The measurement stopped because the client failed.
    ClientFailed,
    /// Unreadable lines of a corpus were left out.
    SkippedLines,
    /// Something was assumed or left out in reading a corpus.
    CorpusRead,
    /// The run used its corpus more than once.
    CorpusRepeated,
    /// With `--no-repeat-corpus`, a run may use up its rows.
    CorpusSmall,
    /// An export holds content that `--redact` can't search.
    Unredacted,
    /// The replicas show different settings.
    UnlikeReplicas,
    /// Images sent before the first reply may exceed a spending limit.
    LooseGuard,

    /// The runs fall into separate groups, so their mean describes none of them.
    Modes,
    /// The runs drift from first to last.
    Trend,
    /// `--until` reached `--max-repeats` before the interval was tight enough.
    NotTight,
    /// Tests and intervals are stricter, because runs were added until the answer was clear.
    Peeked,
    /// All runs have the same value.
    NoVariance,
    /// Raw records are missing, so something could not be computed.
    NoRecords,
    /// Some rows or cells of a table were left out.
    TableRead,
    /// Runs that are treated as repeats differ in their settings.
    MixedSettings,
    /// Noise between server starts is unmeasured, so `--restart-noise` is assumed.
    OneSitting,
    /// Server starts differ by more than their runs explain: add starts, not repeats.
    BetweenSittings,
    /// A metric's two values are not comparable.
    NotTested,
    /// More than one thing differs between the baseline and the candidate.
    SeveralChanges,
    /// The runs had different traffic, whose noise is part of the intervals.
    DifferentTrace,
    /// The results are of different models.
    DifferentModels,
    /// The results were measured by different clients.
    DifferentClients,
    /// Nothing queued, so two servers may look alike under this load.
    GentleLoad,
    /// The candidate had more errors, which can flatter its latency.
    MoreErrors,
    /// It is not known whether more of a metric is better.
    UnknownDirection,
    /// The baseline has too few runs for the gate, or the limit is inside the assumed noise.
    ThinBaseline,
    /// A single run shows no noise.
    OneRun,
    /// The results had different workloads, or their servers delivered different lengths.
    DifferentWorkload,
    /// Some runs or files were not used.
    RunsLeftOut,
    /// Some of the input is simulated.
    Simulated,
    /// Over 1% of the simulated time was spent outside the range that the profile was fitted on.
    OutsideFit,
    /// A fitted profile rests on assumed settings, has loosely determined costs, or erred by over 15%.
    LooseFit,

    /// Invalid: too many requests of an eval or a drift check failed.
    TooManyFailures,
    /// Over 2% of replies reached the token limit before an answer.
    CutOff,
    /// Over 2% of replies ended without an answer.
    Unparsable,
    /// Over 2% of replies marked no answer and count as wrong, though the right number is among their last.
    Unmarked,
    /// The temperature is not 0.
    Sampled,
    /// The background load failed or ended early.
    Background,
    /// Some items or runs have no counterpart, and were left out.
    Unpaired,
    /// The server still held requests when the next run began.
    NotDrained,
    /// With `--cache warm`, each load finds the previous one's prompts in the cache.
    WarmPoints,
    /// A capacity was not confirmed.
    Unconfirmed,
    /// A search by concurrency has no limit on waiting, so its users may all be queued.
    LooseSlo,
    /// The warm-up was lengthened, so that the server fills.
    LongerWarmup,
    /// Users with one fixed think time send in waves.
    Lockstep,
    /// Some points are in only one of two sweeps.
    UnmatchedPoints,

    /// The experiment's file changed after it began.
    Amended,
    /// A server left processes behind, or needed SIGKILL.
    Leaked,
    /// A stop command or a teardown failed.
    Cleanup,
    /// The size of the KV pool could not be read.
    PoolUnknown,

    /// Some of the other tool's definitions remain in these metrics.
    OtherDefinitions,
    /// A recomputed metric differs by over 0.1% from what the other tool stated.
    StatedDiffers,
    /// The other tool's file does not list all requests.
    SummaryOnly,
    /// The results come from different tools or versions.
    DifferentTools,
    /// The files don't show whether the workloads were the same.
    UnknownWorkload,

    /// From a later release.
    #[serde(other)]
    Other,
}

/// How far a warning could change a conclusion. The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The instrument failed, so the result is no evidence about the server.
    Invalid,
    /// Requests failed, the load was not the planned one, or data or money may be lost.
    Major,
    /// A metric may be biased.
    Bias,
    /// The evidence is weaker than it looks.
    Uncertainty,
    /// It can't change the conclusion.
    Minor,
}

impl WarningCode {
    pub fn invalidates(self) -> bool {
        self.severity() == Severity::Invalid
    }

    fn severity(self) -> Severity {
        use WarningCode::*;
        match self {
            ClientOverloaded | ClientResources | ServerLost | ServerChanged | NothingMeasured | WrongPool
            | ShardsApart | TooManyFailures => Severity::Invalid,

            Errors | Partial | DifferentWorkload | MoreErrors | PromptLength | ShortOutput | LongOutput | CacheHits
            | QueueGrowing | RateShortfall | CannotSave | ClientFailed | Unredacted | Simulated | Leaked | Cleanup
            | LooseGuard | PastContext => Severity::Major,

            ForeignTraffic | GpuSlowdown | BusyHost | ClientLag | ClientCpu | ShardsAskew | NoTokenCounts
            | FewTokensCounted | HiddenReasoning | InvisibleOutput | NotStreamed | NoTpot | BunchedChunks
            | LoadStopped | UnlikeReplicas | MixedSettings | OutsideFit | LooseFit | CutOff | Unparsable | Unmarked
            | Background | NotDrained | WarmPoints | DifferentTools | UnknownWorkload | DifferentClients | Modes
            | Trend | Unsettled | StatedDiffers | ModelNotListed | GpuCount | Amended | LooseSlo | Lockstep => {
                Severity::Bias
            }

            FewSamples | CoarseWindow | OneRun | OneSitting | ThinBaseline | NotTight | NotTested | GentleLoad
            | SeveralChanges | DifferentTrace | DifferentModels | BetweenSittings | RunsLeftOut | Unconfirmed
            | UnmatchedPoints | Unpaired | Sampled | FewHangUps | EstimatedTokens | NoVariance | UnknownDirection
            | CorpusRepeated | CorpusSmall | CorpusRead | FieldRefused | UnknownField | Proxy | OtherDefinitions
            | PoolUnknown | NoTokenizer | SkippedLines | TableRead | Other => Severity::Uncertainty,

            Peeked | NoTelemetry | PartialTelemetry | CounterReset | StaleGpus | NoBandwidth | NoRecords
            | LongerWarmup | SummaryOnly => Severity::Minor,
        }
    }
}
