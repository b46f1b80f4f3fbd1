//! Caveats that travel with the numbers that they concern.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    pub code: WarningCode,
    /// What was seen, why it matters, and what to do.
    pub message: String,
    /// The metrics concerned; empty for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<String>,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), metrics: Vec::new() }
    }

    pub fn server_changed(change: &str) -> Self {
        let advice = "so the replies may come from two servers; measure again while it stays as it is";
        Self::new(WarningCode::ServerChanged, format!("the server changed during the measurement ({change}), {advice}"))
    }

    /// About the metrics to which it `applies`, if any. `tell` is given their labels.
    pub fn of_metrics<T>(
        metrics: &BTreeMap<String, T>,
        code: WarningCode,
        applies: impl Fn(&String, &T) -> bool,
        tell: impl FnOnce(String) -> String,
    ) -> Option<Self> {
        let keys: Vec<_> = metrics.iter().filter(|(key, it)| applies(key, it)).map(|(key, _)| key).collect();
        (!keys.is_empty()).then(|| Self::new(code, tell(metric::listed(keys.clone()))).about(keys))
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
        matches!(
            self,
            Self::ClientOverloaded
                | Self::ClientResources
                | Self::ServerLost
                | Self::ServerChanged
                | Self::NothingMeasured
                | Self::WrongPool
                | Self::ShardsApart
                | Self::TooManyFailures
        )
    }
}
