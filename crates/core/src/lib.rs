//! The vocabulary that every other crate shares.
//!
//! A [`Plan`] says what to send. A [`Backend`] (a real server or the simulator) runs it by a [`Schedule`] and yields a
//! [`RequestRecord`] for each request.
//! Nothing here opens a socket, reads a clock or computes a statistic.

mod api;
mod backend;
mod budget;
mod engine;
mod environment;
pub mod eval;
mod failure;
mod gate;
mod lengths;
pub mod metric;
mod plan;
mod progress;
pub mod prometheus;
pub mod random;
mod record;
mod request;
mod run_end;
mod sample;
mod schedule;
mod scheduler_settings;
mod shard_sync;
mod size;
mod slo;
mod stop_reason;
pub mod time;
mod warning;

pub use api::{Api, ApiCapabilities, ApiInput, Generation, Logprobs, MaxTokensField};
pub use backend::{Backend, BackendError, BackendResult, Observer, RequestSource, RunInput, Start, Tick};
pub use budget::{Budget, Prices, TokenUsage};
pub use engine::{CacheReset, Capabilities, Engine};
pub use environment::{
    Deployment, EnvCapture, Environment, GpuModel, HashedFile, Image, Machine, ServerInfo, TimestampSource,
};
pub use failure::{ErrorKind, Failure};
pub use gate::{
    DEFAULT_MAX_ERROR_RATE, ErrorLimit, GateCheck, GateOutcome, STORABLE, SequentialStopping, Sign, TargetCiWidth,
    Threshold,
};
pub use lengths::{LengthDistribution, Mix, RequestClass};
pub use plan::{
    Arrivals, AutoLength, BenchTool, CacheBusting, CacheMode, CallTime, CorpusConfig, CriticalPath, HistoryMode,
    ImageSize, Images, ImportDetail, ImportSource, LoadModel, LoadSchedule, ModelMemory, Plan, Prefixes, Rate,
    RunExtent, RunLength, SessionStart, Sessions, Shard, ShardId, ShardStartTimes, SteadyState, Target, Telemetry,
    ThinkTime, WeightedModel,
};
pub use progress::{DryRun, DryRunEstimate, Progress, UpperBound};
pub use record::{Digest, Outcome, Pace, RequestRecord, TokenCountSource};
pub use request::{
    Dependency, Phase, Prompt, PromptBody, PromptSegment, Request, RequestStream, ResumedSession, ScheduledRequest,
};
pub use run_end::{ClientLoad, Extrapolation, HostLoad, RunEnd, ShardRun, StepLimits, Window};
pub use sample::{EngineReading, GpuReading, TelemetrySample, TelemetryValue, Throttle};
pub use schedule::Schedule;
pub use scheduler_settings::{SCHEDULER_SETTINGS, SchedulerLimits};
pub use shard_sync::{ClockCheck, ClockOffset, ShardSync, Skew, Straggler};
pub use size::Bytes;
pub use slo::{Slo, SloLimit};
pub use stop_reason::StopReason;
pub use time::Nanos;
pub use warning::{Severity, Warning, WarningCode};

/// Prints an enum's variants by their names in JSON, and with `expected` also parses those in any letter case.
macro_rules! text_by_serde {
    ($type:ty $(, $expected:expr)?) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        $(impl std::str::FromStr for $type {
            type Err = tailmark_util::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                serde_json::from_value(text.to_lowercase().into()).map_err(|_| format!("expected {}", $expected).into())
            }
        })?
    };
}
use text_by_serde;

/// Stores a type in JSON as the text that its flag takes.
#[macro_export]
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

/// Declares an enum from rows of `Variant = "label";`, which it prints as. Rows of `Variant = "name", "label";` also
/// give it `name` and `ALL`.
#[macro_export]
macro_rules! labelled {
    ($(#[$meta:meta])* pub enum $type:ident { $($(#[$doc:meta])* $case:ident = $label:literal;)+ }) => {
        $(#[$meta])*
        pub enum $type { $($(#[$doc])* $case,)+ }

        impl $type {
            pub fn label(self) -> &'static str {
                [$($label),+][self as usize]
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.label())
            }
        }
    };
    ($(#[$meta:meta])* pub enum $type:ident { $($(#[$doc:meta])* $case:ident = $name:literal, $label:literal;)+ }) => {
        $crate::labelled! { $(#[$meta])* pub enum $type { $($(#[$doc])* $case = $label;)+ } }

        impl $type {
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$case),+];

            pub fn name(self) -> &'static str {
                [$($name),+][self as usize]
            }
        }
    };
}
