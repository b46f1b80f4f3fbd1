//! The types of results, as they are stored and printed with `--json`.

mod audit;
mod breakdown;
pub mod capacity;
mod comparison;
mod cut_prompts;
mod doctor;
pub mod eval;
pub mod experiment;
pub mod fit;
mod header;
mod imported_run;
mod load_series;
mod noise;
pub mod prediction;
mod run;
pub mod sim_sweep;
mod summary;
pub mod sweep;
pub mod table_load;
pub mod tune;
mod worst_run;

pub use audit::{Audit, Claim, ClaimResolution, ClaimTally, ClaimVerdict, ScoredClaim};
pub use breakdown::{Breakdown, GroupBy};
pub use comparison::{
    Comparison, ConfigChange, GoodputRank, MetricChange, OverallVerdict, RequestClassChange, RunSetInfo,
    SettingsVisibility, THIS_MEASUREMENT, Verdict,
};
pub use cut_prompts::CutPrompts;
pub use doctor::{CheckId, CheckResult, CheckStatus, DoctorReport, PlannedLoad, ProbeTraffic};
pub use header::{FORMAT, ResultHeader, ResultKind};
pub use imported_run::ImportedRun;
pub use load_series::{LoadAxis, LoadLevel, LoadSeries};
pub use noise::{BimodalRequest, MetricNoise, ModeAttribution, Noise, RepeatsNeeded};
pub use run::{
    Bottleneck, Diagnosis, ErrorCount, Metrics, Reproducibility, ReproducibilityVerdict, Run, RunResult, SloCheck,
};
pub use summary::{Bounds, Mode, Summary};
pub use worst_run::{TooManyErrors, worst_warnings};
