//! The real hosts, servers and files of an experiment. Nothing here knows the format of its file.

pub(super) mod env;
pub(super) mod host;
mod run;
pub(super) mod server;
