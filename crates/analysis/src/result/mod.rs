//! The types of results, as they are stored and printed with `--json`.

mod audit;
mod breakdown;
pub mod capacity;
mod comparison;
mod cut_prompts;
mod diagnosis;
mod doctor;
pub mod eval;
pub mod experiment;
pub mod fit;
mod header;
mod imported_run;
mod kind;
mod load_series;
mod noise;
pub mod prediction;
mod run;
mod run_warnings;
pub mod sim_sweep;
mod summary;
pub mod sweep;
pub mod table_load;
mod too_many_errors;

pub use audit::{Audit, Claim, ClaimResolution, ClaimTally, ClaimVerdict, ScoredClaim};
pub use breakdown::{Breakdown, GroupBy};
pub use comparison::{
    Comparison, ConfigChange, GoodputRank, MetricChange, OverallVerdict, RequestClassChange, RunSetInfo,
    SettingsVisibility, Verdict,
};
pub use cut_prompts::CutPrompts;
pub use diagnosis::{Bottleneck, Diagnosis};
pub use doctor::{CheckId, CheckResult, CheckStatus, DoctorReport, PlannedLoad, ProbeTraffic};
pub use header::{FORMAT, ResultHeader};
pub use imported_run::ImportedRun;
pub use kind::ResultKind;
pub use load_series::{LoadAxis, LoadLevel, LoadSeries};
pub use noise::{BimodalRequest, MetricNoise, ModeAttribution, Noise, RepeatsNeeded};
pub use run::{ErrorCount, Metrics, Reproducibility, ReproducibilityVerdict, Run, RunResult, SloCheck};
pub use run_warnings::worst_warnings;
pub use summary::{Bounds, Mode, Summary};
pub use too_many_errors::TooManyErrors;
