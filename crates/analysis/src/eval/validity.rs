//! Whether enough was answered for a result to say anything.

use tailmark_core::eval::EvalResponse;
use tailmark_core::{Warning, WarningCode as Code};
use tailmark_util::text::{counted, grouped, percent};

use crate::result::eval::EvalCommon;

/// Warnings that follow from the replies, and are raised anew each time that those are graded.
pub(crate) const REPLY_WARNINGS: [Code; 8] = [
    Code::TooManyFailures,
    Code::NothingMeasured,
    Code::Errors,
    Code::Partial,
    Code::CutOff,
    Code::Unparsable,
    Code::Unmarked,
    Code::Sampled,
];

/// Warnings about how the replies were collected, which hold for as long as the replies are used.
pub const COLLECTION_WARNINGS: [Code; 2] = [Code::Background, Code::MixedSettings];

/// Sets the counts of requests and errors, and the validity. `replies` has an entry for each planned request.
pub(crate) fn count_failures<'a>(common: &mut EvalCommon, replies: impl Iterator<Item = Option<&'a EvalResponse>>) {
    common.warnings.retain(|warning| !REPLY_WARNINGS.contains(&warning.code));
    common.errors_by_kind.clear();
    let (mut planned, mut requests, mut first) = (0, 0, None);
    for reply in replies {
        (planned, requests) = (planned + 1, requests + u64::from(reply.is_some()));
        if let Some(error) = reply.and_then(|reply| reply.error.as_ref()) {
            *common.errors_by_kind.entry(error.kind).or_default() += 1;
            first.get_or_insert(error);
        }
    }
    let errors = common.errors_by_kind.values().sum();
    (common.requests, common.errors, common.partial) = (requests, errors, requests < planned);
    let has_enough = errors < requests && errors as f64 <= common.max_error_rate * requests as f64;
    let invalidates = |it: &Warning| matches!(it.code, Code::ServerChanged | Code::PromptLength);
    common.valid = has_enough && !common.warnings.iter().any(invalidates);
    let of_errors = first.map(|first| {
        let failed =
            format!("{} of {} failed ({}: {first})", grouped(errors), counted(requests, "request"), first.kind);
        let limit = percent(common.max_error_rate);
        let (code, meaning) = match has_enough {
            true => (Code::Errors, "they are left out of every metric".into()),
            false => (
                Code::TooManyFailures,
                format!("that is over --max-error-rate ({limit}), and the answered ones may be the easiest"),
            ),
        };
        Warning::new(code, format!("{failed}; {meaning}"))
    });
    let why = common.stopped.map(|stop| format!(", because {stop}")).unwrap_or_default();
    let partial = format!("only {} of {} were sent{why}", grouped(requests), counted(planned, "request"));
    common.warnings.extend(of_errors);
    common.header.warnings.extend(match requests {
        0 => Some(Warning::new(Code::NothingMeasured, format!("nothing was answered{why}"))),
        _ => common.partial.then(|| Warning::new(Code::Partial, partial)),
    });
}
