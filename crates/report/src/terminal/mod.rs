//! Each result as the terminal shows it. A page reuses these tables and lines.

pub mod answers;
pub mod audit;
pub mod capture;
pub mod checkup;
pub mod comparison;
pub mod corpus;
pub mod drift;
pub mod eval;
pub mod experiment;
pub mod export;
pub mod fit;
pub mod groups;
pub mod imported;
pub mod itinerary;
pub mod measurement;
pub mod noise;
pub mod plan;
pub mod progress;
pub mod scores;
pub mod search;
mod shards;
pub mod sim_sweep;
pub mod sweep;
pub mod sweep_comparison;
pub mod telemetry;
pub mod warnings;
