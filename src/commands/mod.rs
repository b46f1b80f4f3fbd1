//! A file for each command.

pub mod audit;
pub mod capacity;
pub mod compare;
pub mod completions;
pub mod corpus;
pub mod demo;
pub mod doctor;
pub mod env;
pub mod eval;
pub mod experiment;
pub mod export;
pub mod import;
mod measure;
pub mod merge;
pub mod noise;
pub mod recover;
pub mod report;
pub mod run;
pub mod schema;
pub mod shard;
pub mod sim;
pub mod supervise;
pub mod sweep;
