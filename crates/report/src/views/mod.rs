//! A module for each kind of result. Its tables and sentences serve both the terminal and a [`Report`](crate::Report).

pub mod audit;
pub mod capacity;
mod common;
pub mod comparison;
mod conclusion;
pub mod corpus;
pub mod doctor;
pub mod environment;
pub mod eval;
pub mod experiment;
pub mod fit;
mod gate;
mod history;
pub mod listing;
pub mod live;
pub mod noise;
mod overview;
pub mod plan;
pub(crate) mod requests;
pub mod run;
pub mod sim_sweep;
pub(crate) mod stored;
pub mod sweep;
pub mod tune;

pub use common::warnings;
