//! A model of a continuous-batching engine, after vLLM's V1 scheduler.
//!
//! Latencies follow from mechanisms: the cost of a step, its token budget, the cap on sequences, and a paged KV pool
//! with a prefix cache and preemption. [`Simulator`] runs the model in virtual time; [`Server`] serves it over HTTP.

mod engine;
mod fit_metadata;
mod kv_cache;
mod profile;
mod server;
mod virtual_time;

pub use fit_metadata::FitMetadata;
pub use profile::{CostParam, Profile, ProfileError};
pub use server::Server;
pub use virtual_time::Simulator;
