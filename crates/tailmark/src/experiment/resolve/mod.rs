//! From an experiment's file to its jobs, each checked as far as that can be done without a server.

mod gates;
mod job;
mod predictions;
mod resolved;

pub(super) use predictions::preregister;
pub(super) use resolved::Resolved;
