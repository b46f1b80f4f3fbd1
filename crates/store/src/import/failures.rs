//! Other tools' error messages, as kinds of failure.

use tailmark_core::{ErrorKind, Failure};

/// The reason phrases that a tool keeps in place of a status.
const REASONS: [(&str, u16); 11] = [
    ("bad request", 400),
    ("unauthorized", 401),
    ("forbidden", 403),
    ("not found", 404),
    ("request entity too large", 413),
    ("unprocessable", 422),
    ("too many requests", 429),
    ("internal server error", 500),
    ("bad gateway", 502),
    ("service unavailable", 503),
    ("gateway timeout", 504),
];
const WORDS: [(&[&str], ErrorKind); 5] = [
    (&["timeout", "timed out"], ErrorKind::Timeout),
    (&["cannot connect", "connecterror", "connectorerror", "connection refused"], ErrorKind::Connect),
    (&["payload is not completed", "disconnected", "connection reset", "peer closed"], ErrorKind::Disconnected),
    (&["cancel"], ErrorKind::Aborted),
    (&["never received a valid chunk", "no responses with actual content"], ErrorKind::Empty),
];

/// `text` may be a whole traceback, of which the last line says what happened.
pub(super) fn failure(text: &str, status: Option<u16>) -> Failure {
    if let Some(failure) = exported(text) {
        return failure;
    }
    let is_traceback = text.contains("Traceback (most recent call last)");
    let message = super::clean(if is_traceback { text.trim().lines().last().unwrap_or(text) } else { text });
    let lower = message.to_lowercase();
    let written = || lower.strip_prefix("http ")?.get(..3)?.parse().ok();
    let by_reason = || REASONS.iter().find(|(reason, _)| lower.contains(reason)).map(|(_, status)| *status);
    // 499 is no server's status: it marks a request that the client gave up.
    match status.or_else(written).or_else(by_reason).filter(|status| (400..600).contains(status) && *status != 499) {
        Some(status) => Failure::http(status, message.trim_start_matches(&format!("HTTP {status}: "))),
        None => {
            let found = WORDS.iter().find(|(words, _)| words.iter().any(|word| lower.contains(word)));
            Failure::new(found.map_or(ErrorKind::Unknown, |(_, kind)| *kind), message)
        }
    }
}

/// An export names the kind in brackets.
fn exported(text: &str) -> Option<Failure> {
    let (message, kind) = text.strip_suffix(']')?.rsplit_once(" [")?;
    Some(Failure::new(serde_json::from_value(kind.into()).ok()?, super::clean(message)))
}

pub(super) fn empty() -> Failure {
    Failure::new(ErrorKind::Empty, "the file names no error, and the reply has no token")
}
