//! Runs a plan against a real server, over sockets that this crate owns.
//!
//! `api` has each API's wire format. [`decode`] turns bytes into a reply and does no I/O. `net` moves bytes
//! and says when the kernel received them. `run` drives many requests at once from a few threads.
//! [`Client`] is the way in, and implements the backend trait.

mod api;
mod client;
pub mod decode;
mod describe;
mod discover;
mod identity;
mod net;
mod readiness;
pub mod reference_server;
mod request;
mod reset;
mod run;
mod scrape;

pub use api::reserved_fields;
pub use client::Client;
pub use describe::describe_server;
pub use discover::{Model, listed_models};
pub use identity::Identity;
pub use net::{ConnectionConfig, Endpoint, Header, Http2, Ping, Pings, ProxyChoice, SetupError, lead_over_server};
pub use run::Threads;
pub use scrape::MetricsEndpoint;
