//! Runs a plan against a real server, over sockets that this crate owns.
//!
//! [`decode`] turns bytes into a reply and does no I/O. `net` moves bytes and says when the kernel received them.
//! `run` drives many requests at once from a few threads. [`Client`] is the way in, and implements the seam.

mod ask;
mod client;
pub mod decode;
mod describe;
mod discover;
mod identity;
mod net;
mod page;
mod readiness;
mod request;
mod reset;
mod run;
pub mod witness;

pub use client::{Client, Threads};
pub use describe::describe_server;
pub use discover::{Model, listed_models};
pub use identity::Identity;
pub use net::{ConnectionConfig, Endpoint, Header, Http2, Ping, Pings, ProxyChoice, SetupError, lead_over_server};
pub use page::MetricsEndpoint;
