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
        let advice = "so the replies may come from two servers; measure again while it stays as it is";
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
    ClientOverloaded,
    ClientResources,
    ServerLost,
    ServerChanged,
    NothingMeasured,
    WrongPool,
    ShardsApart,

    Partial,
    Errors,
    ClientLag,
    ClientCpu,
    BusyHost,
    ShardsAskew,
    RateShortfall,
    FewSamples,
    CoarseWindow,
    ShortOutput,
    LongOutput,
    PromptLength,
    EstimatedTokens,
    NoTokenCounts,
    InvisibleOutput,
    HiddenReasoning,
    NoTpot,
    UnknownField,
    FewTokensCounted,
    NotStreamed,
    BunchedChunks,
    CacheHits,
    FewHangUps,
    Unsettled,
    QueueGrowing,
    LoadStopped,
    NoTelemetry,
    ForeignTraffic,
    PartialTelemetry,
    CounterReset,
    StaleGpus,
    GpuCount,
    GpuSlowdown,
    NoBandwidth,

    NoTokenizer,
    FieldRefused,
    ModelNotListed,
    PastContext,
    Proxy,
    CannotSave,
    ClientFailed,
    SkippedLines,
    CorpusRead,
    CorpusRepeated,
    CorpusSmall,
    Unredacted,
    UnlikeReplicas,
    LooseGuard,

    Modes,
    Trend,
    NotTight,
    Peeked,
    NoVariance,
    NoRecords,
    TableRead,
    MixedSettings,
    OneSitting,
    BetweenSittings,
    NotTested,
    SeveralChanges,
    DifferentTrace,
    DifferentModels,
    DifferentClients,
    GentleLoad,
    MoreErrors,
    UnknownDirection,
    ThinBaseline,
    OneRun,
    DifferentWorkload,
    RunsLeftOut,
    Simulated,
    OutsideFit,
    LooseFit,

    TooManyFailures,
    CutOff,
    Unparsable,
    Unmarked,
    Sampled,
    Background,
    Unpaired,
    NotDrained,
    WarmPoints,
    Unconfirmed,
    LooseSlo,
    LongerWarmup,
    Lockstep,
    UnmatchedPoints,

    Amended,
    Leaked,
    Cleanup,
    PoolUnknown,

    OtherDefinitions,
    StatedDiffers,
    SummaryOnly,
    DifferentTools,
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
