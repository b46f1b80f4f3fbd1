//! Why a request failed.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Nanos;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: ErrorKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    pub message: String,
    /// How long the server asked its client to wait.
    #[serde(rename = "retry_after_ns", default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Nanos>,
}

impl Failure {
    /// A longer wait means that a quota is used up, and ends the measurement.
    pub const MAX_RETRY_AFTER: Nanos = Nanos::from_secs(600);
    /// A closed loop would spin on a server that refuses it at once.
    const DEFAULT_BACKOFF: Nanos = Nanos::from_millis(100);

    /// How long its user waits before the next request.
    pub fn backoff(&self) -> Nanos {
        // 529 is Anthropic's "overloaded".
        let is_refused =
            matches!(self.status, Some(429 | 503 | 529)) || matches!(self.kind, ErrorKind::Connect | ErrorKind::Client);
        let default = if is_refused { Self::DEFAULT_BACKOFF } else { Nanos::ZERO };
        self.retry_after.filter(|wait| !wait.is_zero()).unwrap_or(default)
    }

    /// The request reached no model. After a gateway's 408, 502 or 504, one may have answered it.
    pub fn is_unbilled(&self) -> bool {
        matches!(self.kind, ErrorKind::Connect | ErrorKind::Tls | ErrorKind::Client)
            || self.status.is_some_and(|status| status >= 300 && !matches!(status, 408 | 502 | 504))
    }

    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, status: None, message: message.into(), retry_after: None }
    }

    pub fn http(status: u16, message: impl Into<String>) -> Self {
        let kind = match status {
            429 => ErrorKind::RateLimited,
            400..500 => ErrorKind::Rejected,
            500.. => ErrorKind::ServerError,
            _ => ErrorKind::Protocol,
        };
        Self { kind, status: Some(status), message: message.into(), retry_after: None }
    }

    pub fn timeout(limit: Nanos) -> Self {
        Self::new(ErrorKind::Timeout, format!("the reply did not end within {limit}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// No connection could be made, to the server or through the proxy.
    Connect,
    /// The TLS handshake failed.
    Tls,
    /// HTTP 4xx, other than 429.
    Rejected,
    /// HTTP 429.
    RateLimited,
    /// HTTP 5xx.
    ServerError,
    /// An error inside a 200 reply.
    StreamError,
    /// The server ended the reply with a finish reason such as `abort`.
    Aborted,
    /// A content filter ended the reply.
    Filtered,
    /// The finish reason is none that this release knows.
    UnknownFinish,
    /// The connection was cut before the reply's end.
    Disconnected,
    /// The stream ended in good order, but without a finish.
    Incomplete,
    /// The reply finished without any output.
    Empty,
    /// The reply did not end within `--timeout`.
    Timeout,
    /// The reply exceeded a limit on its size.
    TooLarge,
    /// The reply is not the HTTP, the events or the JSON that the API promises.
    Protocol,
    /// This machine ran out of descriptors, ports or memory.
    Client,
    /// An imported file doesn't say.
    Unknown,
}

impl ErrorKind {
    /// What to do about it, unless a failure's own message says that.
    pub fn advice(self) -> Option<&'static str> {
        Some(match self {
            Self::RateLimited => "lower the load, or raise the server's limit for this client",
            Self::ServerError => "look in the logs of the server and of any gateway",
            Self::Connect | Self::StreamError | Self::Aborted | Self::Empty => "look in the server's log",
            Self::Disconnected | Self::Incomplete => {
                "look in the server's log for a crash, and check any proxy's timeouts"
            }
            Self::Timeout => {
                "raise --timeout if a reply may take that long; otherwise look in the server's log for a stall"
            }
            Self::Filtered => "use prompts that the provider's filter lets through, such as your own with --corpus",
            Self::UnknownFinish => "look the reason up in the server's documentation",
            Self::Protocol => "look for a proxy that alters replies",
            Self::Tls | Self::Rejected | Self::TooLarge | Self::Client | Self::Unknown => return None,
        })
    }
}

crate::text_by_serde!(ErrorKind);
