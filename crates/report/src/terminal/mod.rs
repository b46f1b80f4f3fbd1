//! Each result as the terminal shows it. A page reuses these tables and lines.

pub mod audit;
pub mod capacity;
pub mod capture;
pub mod comparison;
pub mod corpus;
pub mod doctor;
pub mod drift;
pub mod eval;
pub mod eval_comparison;
pub mod experiment;
pub mod experiment_progress;
pub mod export;
pub mod fit;
pub mod groups;
pub mod imported;
pub mod measurement;
pub mod noise;
pub mod plan;
pub mod predictions;
pub mod progress;
mod shards;
pub mod sim_sweep;
pub mod sweep;
pub mod sweep_comparison;
pub mod telemetry;
pub mod warnings;
