//! Why a reply ended. Only a reason that is known to mean success is taken for one.

use tailmark_core::ErrorKind;

const NATURAL: &str = "stop stop_sequence end_turn eos eos_token complete completed tool_calls tool_call tool_use \
    function_call";
/// The Responses API says `incomplete`, and some servers give no reason beside it.
const LIMITS: &str = "length max_tokens max_output_tokens max_messages model_length model_context_window_exceeded \
    pause_turn compaction incomplete";
const ABORTS: &str = "abort aborted error failed cancelled canceled timeout server_timeout \
    reasoning_deadline_exceeded network_error insufficient_system_resource repetition \
    schema_enforcement_failed malformed_function_call malformed_response queued in_progress";
const FILTERS: &str = "content_filter content_filtered refusal safety sensitive recitation blocklist \
    prohibited_content spii guardrail_intervened error_toxic";
/// What some servers write for null.
const NONE_YET: &str = "null none not_finished";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Finish<'a> {
    AtTheLimit,
    Natural,
    /// With the server's own word.
    Failed(ErrorKind, &'a str),
}

impl<'a> Finish<'a> {
    pub fn named(reason: &'a str) -> Option<Self> {
        // Gemini adds a detail after a colon.
        let name = reason.split(':').next().unwrap_or(reason);
        let is_among = |names: &str| names.split(' ').any(|known| name.eq_ignore_ascii_case(known));
        Some(match () {
            () if is_among(NONE_YET) => return None,
            () if is_among(NATURAL) => Self::Natural,
            () if is_among(LIMITS) => Self::AtTheLimit,
            () if is_among(ABORTS) => Self::Failed(ErrorKind::Aborted, reason),
            () if is_among(FILTERS) => Self::Failed(ErrorKind::Filtered, reason),
            () => Self::Failed(ErrorKind::UnknownFinish, reason),
        })
    }

    /// A gateway may report its provider's failure as `stop`, and pass the provider's own reason on beside it.
    pub fn of_provider(reason: &'a str) -> Option<Self> {
        Self::named(reason).filter(|it| matches!(it, Self::Failed(ErrorKind::Aborted | ErrorKind::Filtered, _)))
    }
}
