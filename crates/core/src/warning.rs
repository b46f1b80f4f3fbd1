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
    /// The result, run set or arm that it is about, where there are several. It is stored as the start of the message.
    #[serde(skip)]
    pub subject: Option<String>,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), metrics: Vec::new(), magnitude: None, subject: None }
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

impl WarningCode {
    /// Whether the instrument failed, so that the run is no evidence about the server.
    pub fn invalidates(self) -> bool {
        use WarningCode::*;
        match self {
            ClientOverloaded | ClientResources | ServerLost | ServerChanged | NothingMeasured | WrongPool
            | ShardsApart | TooManyFailures => true,
            Partial | Errors | ClientLag | ClientCpu | BusyHost | ShardsAskew | RateShortfall | FewSamples
            | CoarseWindow | ShortOutput | LongOutput | PromptLength | EstimatedTokens | NoTokenCounts
            | InvisibleOutput | HiddenReasoning | NoTpot | UnknownField | FewTokensCounted | NotStreamed
            | BunchedChunks | CacheHits | FewHangUps | Unsettled | QueueGrowing | LoadStopped | NoTelemetry
            | ForeignTraffic | PartialTelemetry | CounterReset | StaleGpus | GpuCount | GpuSlowdown | NoBandwidth
            | NoTokenizer | FieldRefused | ModelNotListed | PastContext | Proxy | CannotSave | ClientFailed
            | SkippedLines | CorpusRead | CorpusRepeated | CorpusSmall | Unredacted | UnlikeReplicas | LooseGuard
            | Modes | Trend | NotTight | Peeked | NoVariance | NoRecords | TableRead | MixedSettings | OneSitting
            | BetweenSittings | NotTested | SeveralChanges | DifferentTrace | DifferentModels | DifferentClients
            | GentleLoad | MoreErrors | UnknownDirection | ThinBaseline | OneRun | DifferentWorkload | RunsLeftOut
            | Simulated | OutsideFit | LooseFit | CutOff | Unparsable | Unmarked | Sampled | Background | Unpaired
            | NotDrained | WarmPoints | Unconfirmed | LooseSlo | LongerWarmup | Lockstep | UnmatchedPoints
            | Amended | Leaked | Cleanup | PoolUnknown | OtherDefinitions | StatedDiffers | SummaryOnly
            | DifferentTools | UnknownWorkload | Other => false,
        }
    }
}
