//! Records to metrics, warnings and verdicts. Everything here is a pure function of what was recorded.

mod arm_ranking;
mod audit;
mod backlog;
pub mod capacity;
mod column;
mod compare;
pub mod drift;
pub mod eval;
mod gate;
mod history;
mod imported;
pub mod live;
mod metric_role;
mod noise;
mod outcome;
pub mod plot_data;
mod predictions;
mod ramp_up;
mod reproducibility;
pub mod result;
mod run;
mod run_length;
mod run_set;
pub mod sim_sweep;
mod slo;
mod statistic;
mod summary;
pub mod sweep;
pub mod tune;

pub use arm_ranking::rank_arms;
pub use audit::audit;
pub use backlog::{Backlog, BacklogGrowth};
pub use compare::{
    CompareOptions, DEFAULT_MARGIN, DEFAULT_RESTART_NOISE, GatePower, MAX_LOST_SHARE, MetricThreshold, compare,
    gate_power, has_runs_enough, pairs_requests, rank, request_kinds, setup_changes, shares_trace,
    table_load_differences, unreachable_limit, workload_differences, workload_in_words,
};
pub use history::{
    ChangeEstimate, ChangePoint, DatedPoint, DatedResult, History, HistoryEntry, HistorySeries, MetricHistory, Segment,
    Trend,
};
pub use imported::{analyse_imported, is_one_setting};
pub use noise::{explain_modes, noise};
pub use outcome::{Check, CheckKind, Outcome, Reason, Status};
pub use predictions::{resolve, score};
pub use ramp_up::{filled, fills};
pub use reproducibility::CV_LIMIT;
pub use run::{RequestSummary, RunAccumulator, RunContext, health};
pub use run_length::{Pilot, auto_length};
pub use run_set::{Round, RunConfig, RunEntry, RunRows, RunSet};
pub use slo::{SloFinding, judge_slo, slo_outcome};
pub use statistic::min_samples;
pub use summary::{conclude, is_thin, loose_metrics};
