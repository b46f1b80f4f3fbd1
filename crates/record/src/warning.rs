//! Caveats that travel with the numbers that they concern.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

    pub fn about(mut self, metrics: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.metrics = metrics.into_iter().map(Into::into).collect();
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    ClientOverloaded,
    ClientResources,
    ServerLost,
    NothingMeasured,

    Partial,
    Errors,
    ClientLag,
    ClientCpu,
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
    NotStreamed,
    BunchedChunks,
    CacheHits,
    Unsettled,
    QueueGrowing,

    NoTokenizer,
    FieldRefused,
    ModelNotListed,
    PastContext,
    Proxy,
    CannotSave,
    ClientFailed,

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

    /// From a later release.
    #[serde(other)]
    Other,
}

impl WarningCode {
    /// Whether the instrument failed, so that the run is no evidence about the server.
    pub fn invalidates(self) -> bool {
        matches!(self, Self::ClientOverloaded | Self::ClientResources | Self::ServerLost | Self::NothingMeasured)
    }
}
