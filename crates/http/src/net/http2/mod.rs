//! HTTP/2 behind the face of HTTP/1.1: a request's bytes become frames, and frames become a chunked response.
//!
//! A connection carries one stream at a time, since the kernel stamps a socket's reads and not a stream's.
//! Nothing here does I/O.

mod frame;
mod headers;
mod session;
#[cfg(test)]
mod tests;

use std::fmt::Display;

pub use session::Http2;
use tailmark_core::{ErrorKind, Failure};

pub(super) const ALPN: &[u8] = b"h2";
/// For a server that may only be slow or down.
pub(super) const IF_NOT_SPOKEN: &str = "if the server does not speak HTTP/2, drop --http2";

pub(super) fn not_spoken() -> Failure {
    Failure::new(ErrorKind::Protocol, "the server does not speak HTTP/2 here; drop --http2")
}

fn broken(what: impl Display) -> Failure {
    Failure::new(ErrorKind::Protocol, format!("the server's HTTP/2 is broken: {what}"))
}
