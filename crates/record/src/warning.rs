//! Caveats that travel with the numbers that they concern.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Run;
use crate::metric::{self, Latency, Stat};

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

    /// The worst warning of each kind among numbered runs, with the numbers of all that have that kind, its own first.
    pub fn by_kind<'a>(runs: impl IntoIterator<Item = (usize, &'a Run)>) -> Vec<(&'a Self, Vec<usize>)> {
        let mut kinds: Vec<(&Self, Option<f64>, Vec<usize>)> = Vec::new();
        for (number, run) in runs {
            for warning in &run.warnings {
                let severity = warning.severity(run);
                match kinds.iter_mut().find(|(known, ..)| known.code == warning.code) {
                    Some((worst, highest, numbers)) if severity > *highest => {
                        (*worst, *highest) = (warning, severity);
                        numbers.insert(0, number);
                    }
                    Some((.., numbers)) => numbers.push(number),
                    None => kinds.push((warning, severity, vec![number])),
                }
            }
        }
        kinds.into_iter().map(|(worst, _, numbers)| (worst, numbers)).collect()
    }

    /// Orders warnings of one kind. `None` where it is not known which is worse.
    fn severity(&self, run: &Run) -> Option<f64> {
        use WarningCode::*;
        let get = |key: &str| run.metrics.get(key);
        let delivered = || Some(get(metric::OUTPUT_TOKENS)? / get(metric::ASKED_OUTPUT_TOKENS)?);
        match self.code {
            Errors | ClientResources => get(metric::ERROR_RATE),
            Partial => get(metric::UNFINISHED),
            ClientLag | ClientOverloaded => get(metric::LAG_P99),
            ClientCpu => run.client.map(|client| client.busiest_thread_cpu),
            RateShortfall => Some(get(metric::CAP_WAIT).unwrap_or(0.0) + get(metric::CONNECT_WAIT)?),
            FewSamples => Some(get(metric::ERRORS)? - get(metric::REQUESTS)?),
            CoarseWindow => run.edge_errors.values().copied().reduce(f64::max),
            ShortOutput => delivered().map(|share| -share),
            LongOutput => delivered(),
            CacheHits => get(metric::HIT_RATE),
            FewHangUps => Some(-get(metric::HUNG_UP)? / get(metric::REQUESTS)?),
            CorpusRepeated => get(metric::REQUESTS),
            QueueGrowing | Unsettled | LoadStopped => get(&Latency::E2e.at(Stat::Max).key()),
            ShardsAskew | ShardsApart => run.shards.and_then(|it| {
                [it.late, it.early, it.idle].into_iter().flatten().map(|it| it.by.secs()).reduce(f64::max)
            }),
            // No metric holds these counts and shares.
            PromptLength | EstimatedTokens | NoTokenCounts | InvisibleOutput | HiddenReasoning | NotStreamed
            | BunchedChunks | NoTpot | UnknownField | FewTokensCounted | ForeignTraffic | StaleGpus | OutsideFit => {
                first_number(&self.message)
            }
            _ => None,
        }
    }

    pub fn about(mut self, metrics: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.metrics = metrics.into_iter().map(Into::into).collect();
        self
    }
}

fn first_number(message: &str) -> Option<f64> {
    message.split(' ').find_map(|word| word.trim_end_matches('%').replace(',', "").parse().ok())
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
