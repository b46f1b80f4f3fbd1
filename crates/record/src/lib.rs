//! The vocabulary that every other crate shares.
//!
//! A [`Plan`] says what to send. A [`Backend`] (a real server or the simulator) runs it by a [`Schedule`] and yields a
//! [`Record`] for each request. A [`Measurement`] holds what was computed from those, and [`store`] keeps both on disk.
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

pub use audit::{Audit, Claim, ClaimTally, Conclusion, Score, ScoredClaim};
pub use breakdown::{Breakdown, Facet};
pub use budget::{Budget, Prices, Spend};
pub use checkup::{Check, CheckLine, Checkup, Health, PlannedLoad, Sent};
pub use comparison::{Change, Comparison, KindChange, MetricChange, Overall, SideInfo, Standing, Verdict, Visibility};
pub use cut_prompts::CutPrompts;
pub use diagnosis::{Cause, Finding};
pub use engine::{CacheReset, Capabilities, Engine};
pub use environment::{Capture, Clock, Deployment, Environment, HashedFile, Image, ServerInfo};
pub use error_limit::{DEFAULT_MAX_ERROR_RATE, ErrorLimit, TooManyErrors};
pub use gate::{Gate, GateCheck, Limit, Peeking, Precision, Sign};
pub use lengths::{Class, Lengths, Mix};
pub use machine::{GpuModel, Machine};
pub use measurement::{ErrorCount, FORMAT, Measurement, Metrics, Reproducibility, Run, SloCheck, Steadiness, Summary};
pub use noise::{Bounds, Flip, Forensics, MetricNoise, Mode, Noise, RepeatsNeeded};
pub use origin::{Detail, ForeignRun, Origin, Tool};
pub use plan::{
    Api, Arrivals, Cache, CorpusUse, Course, Extent, Footprint, History, ImageSize, Images, LimitField, Plan, Prefixes,
    Rate, Salting, Sessions, Shape, Shard, ShardId, Target, Telemetry, Think, Timetable, WeightedModel,
};
pub use progress::{DryRun, Forecast, Progress, UpperBound};
pub use record::{Counter, Digest, ErrorKind, Failure, Outcome, Pace, Phase, Record};
pub use sample::{EngineReading, GpuReading, Reading, Sample, Throttle};
pub use schedule::{Schedule, Ticket};
pub use seam::{
    Backend, BackendError, ClientLoad, HostLoad, Lane, Observer, Prompt, Pulse, Request, RunEnd, RunOrder, Segment,
    Source, Start, Stop, Window, Wording,
};
pub use secret::take_secrets;
pub use series::{Axis, Level, Series};
pub use size::Bytes;
pub use slo::{Slo, SloLimit};
pub use time::Nanos;
pub use unison::{ClockCheck, Lead, Part, Skew, Straggler, Unison};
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
