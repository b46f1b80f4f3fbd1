//! The old names of [`crate::AnyResult`], until their callers have moved.

use tailmark_analysis::result::RunResult;
use tailmark_analysis::result::experiment::Experiment;

pub enum AnyResult {
    Measurement(Box<RunResult>),
    Experiment(Box<Experiment>),
}

pub fn parse_result(text: &str) -> Result<AnyResult, String> {
    match crate::AnyResult::parse(text).map_err(|error| error.to_string())? {
        crate::AnyResult::Run(result) => Ok(AnyResult::Measurement(result)),
        crate::AnyResult::Experiment(result) => Ok(AnyResult::Experiment(result)),
        other => Err(other.refusal_as_runs().message),
    }
}
