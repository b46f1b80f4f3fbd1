//! What a failed check means for the user.

use tailmark_core::{ErrorKind, Failure, Nanos};
use tailmark_http::Client;

use crate::error::Error;

/// For a server that is not ready.
pub(super) fn wait_advice(client: &Client) -> String {
    match client.wait() {
        Nanos::ZERO => "if it is still starting, give it time with --wait 5m".into(),
        wait => format!("it was given {wait} to get ready, so look in its log"),
    }
}

/// What a failure of `doing` something means for the user.
pub(super) fn explain(client: &Client, doing: &str, failure: &Failure, otherwise: &str) -> Error {
    let message =
        |advice: &str| format!("{doing} at {} failed ({}): {failure}{advice}", client.endpoint(), failure.kind);
    match (failure.kind, failure.status) {
        (ErrorKind::Connect, _) => Error::NoMeasurement(format!(
            "{failure}; check --url and that the server is running; {}",
            wait_advice(client)
        )),
        (ErrorKind::Tls | ErrorKind::Client, _) => Error::NoMeasurement(format!("{}: {failure}", client.endpoint())),
        (_, Some(401 | 403)) => Error::Usage(message("; name the variable that holds a valid key with --api-key-env")),
        (_, Some(503)) => Error::NoMeasurement(message(&format!("; {}", wait_advice(client)))),
        (ErrorKind::Rejected | ErrorKind::Protocol, _) => Error::Usage(message(&format!("; {otherwise}"))),
        // A check has a timeout of its own, so --timeout is no cure.
        (ErrorKind::Timeout, _) => Error::NoMeasurement(message("; look in the server's log for a stall")),
        (kind, _) => Error::NoMeasurement(message(&kind.advice().map(|it| format!("; {it}")).unwrap_or_default())),
    }
}
