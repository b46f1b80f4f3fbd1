//! Reaching a server, and moving bytes with the times at which they moved.

mod client_config;
mod clock;
mod connection;
mod endpoint;
mod fetch;
mod header;
mod http2;
mod ping;
mod proxy;
mod tls;

pub use client_config::ConnectionConfig;
pub(crate) use client_config::Connector;
pub(crate) use clock::{Stamping, Stopwatch, Timer};
pub(crate) use connection::{Connection, MIN_TIMED_UPLOAD, Read, ReadBuffer, Stream};
pub use endpoint::Endpoint;
pub use header::Header;
pub use http2::Http2;
pub use ping::{Ping, Pings, lead_over_server};
pub use proxy::ProxyChoice;

/// A setting that can't work, found before anything is sent.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

impl From<tailmark_util::ParseError> for SetupError {
    fn from(error: tailmark_util::ParseError) -> Self {
        Self(error.to_string())
    }
}
