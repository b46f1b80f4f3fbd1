//! Which headers and query values may be secret.

const CREDENTIALS: [&str; 8] = ["auth", "key", "token", "secret", "cookie", "pass", "sig", "code"];

/// Hiding every short value, such as `1`, would garble a server's message.
pub(super) fn may_be_secret(name: &str, value: &str) -> bool {
    value.len() >= if is_credential(name) { 4 } else { 8 }
}

pub(super) fn is_credential(name: &str) -> bool {
    CREDENTIALS.iter().any(|word| name.to_lowercase().contains(word))
}
