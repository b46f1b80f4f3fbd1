//! Bytes in, a reply out. Nothing here does I/O or reads a clock, and a chunk of output allocates nothing.

mod chunks;
pub(crate) mod delta;
mod fast_path;
mod finish;
mod http1;
pub(crate) mod json;
mod output;
mod pace;
mod reading;
mod reply;
mod sse;
mod tool_calls;
mod transcript;
pub(crate) mod usage;

pub(crate) use finish::Finish;
pub(crate) use http1::{HEAD_LIMIT, NEEDS_HTTP2, head_too_large, speaks_tls};
pub use http1::{Head, Http1Event, Http1Parser};
pub use output::{DecodeProgress, FinishSeen, ReplyText};
pub(crate) use reading::{Counts, Reading, Text, Unsent};
pub use reply::ResponseDecoder;
use tailmark_core::{ErrorKind, Failure};

/// The most bytes in one event, or in a reply that comes whole.
pub const EVENT_LIMIT: usize = 16 << 20;

fn too_large(what: &str, limit: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorKind::TooLarge, format!("{what} exceeded the limit of {limit}"))
}

fn malformed(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::Protocol, message)
}

/// The beginning of some bytes, for a message.
fn excerpt(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes[..bytes.len().min(4096)].trim_ascii())
}
