//! The vocabulary that every other crate shares.
//!
//! A [`Plan`] says what to send. A [`Backend`] (a real server or the simulator) runs it by a [`Schedule`] and yields a
//! [`RequestRecord`] for each request. A [`RunResult`] holds what was computed from those, and [`store`] keeps both on disk.
//! Nothing here opens a socket, reads a clock or computes a statistic.

mod audit;
mod breakdown;
mod budget;
pub mod capacity;
mod checkup;
mod comparison;
mod cut_prompts;
mod diagnosis;
mod engine;
mod environment;
mod error_limit;
pub mod experiment;
pub mod fit;
mod gate;
pub mod hash;
mod lengths;
mod machine;
mod measurement;
pub mod metric;
mod noise;
mod origin;
mod plan;
mod progress;
pub mod prometheus;
pub mod quality;
pub mod random;
mod record;
pub mod redact;
mod sample;
mod schedule;
pub mod schema;
pub mod sealed;
mod seam;
mod secret;
mod series;
pub mod shell;
pub mod sim_sweep;
mod size;
mod slo;
pub mod store;
pub mod sweep;
pub mod table_load;
pub mod text;
mod time;
mod unison;
mod warning;

pub use audit::{Audit, Claim, ClaimResolution, ClaimTally, ClaimVerdict, ScoredClaim};
pub use breakdown::{Breakdown, GroupBy};
pub use budget::{Budget, Prices, TokenUsage};
pub use checkup::{CheckId, CheckResult, CheckStatus, DoctorReport, PlannedLoad, ProbeTraffic};
pub use comparison::{
    Comparison, ConfigChange, GoodputRank, MetricChange, OverallVerdict, RequestClassChange, RunSetInfo,
    SettingsVisibility, Verdict,
};
pub use cut_prompts::CutPrompts;
pub use diagnosis::{Bottleneck, Diagnosis};
pub use engine::{CacheReset, Capabilities, Engine};
pub use environment::{Deployment, EnvCapture, Environment, HashedFile, Image, ServerInfo, TimestampSource};
pub use error_limit::{DEFAULT_MAX_ERROR_RATE, ErrorLimit, TooManyErrors};
pub use gate::{GateCheck, GateOutcome, SequentialStopping, Sign, TargetCiWidth, Threshold};
pub use lengths::{LengthDistribution, Mix, RequestClass};
pub use machine::{GpuModel, Machine};
pub use measurement::{
    ErrorCount, FORMAT, Metrics, Reproducibility, ReproducibilityVerdict, Run, RunResult, SloCheck, Summary,
};
pub use noise::{BimodalRequest, Bounds, MetricNoise, Mode, ModeAttribution, Noise, RepeatsNeeded};
pub use origin::{BenchTool, ImportDetail, ImportSource, ImportedRun};
pub use plan::{
    Api, Arrivals, CacheBusting, CacheMode, CorpusConfig, HistoryMode, ImageSize, Images, LoadModel, LoadSchedule,
    MaxTokensField, ModelMemory, Plan, Prefixes, Rate, RunLength, Sessions, Shard, ShardId, ShardStartTimes, Target,
    Telemetry, ThinkTime, WeightedModel,
};
pub use progress::{DryRun, DryRunEstimate, Progress, UpperBound};
pub use record::{Digest, ErrorKind, Failure, Outcome, Pace, Phase, RequestRecord, TokenCountSource};
pub use sample::{EngineReading, GpuReading, TelemetrySample, TelemetryValue, Throttle};
pub use schedule::{Schedule, ScheduledRequest};
pub use seam::{
    Backend, BackendError, ClientLoad, HostLoad, Observer, Prompt, PromptBody, PromptSegment, Request, RequestSource,
    RequestStream, RunEnd, RunInput, Start, StopReason, Tick, Window,
};
pub use secret::take_secrets;
pub use series::{LoadAxis, LoadLevel, LoadSeries};
pub use size::Bytes;
pub use slo::{Slo, SloLimit};
pub use time::Nanos;
pub use unison::{ClockCheck, ClockOffset, ShardRun, ShardSync, Skew, Straggler};
pub use warning::{Warning, WarningCode};

/// Stores a type in JSON as the text that its flag takes.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "description": "The text that its flag or key takes.", "type": "string" })
            }
        }
    };
}
pub(crate) use serde_as_text;
