//! Observations to lines. Each is a pure function, and one that was given nothing to go on is never OK.

mod client;
mod network;
mod replies;
mod timing;

use tailmark_analysis::result::{CheckId, CheckResult, CheckStatus};
use tailmark_core::Nanos;
use tailmark_stats::Sorted;

pub use self::client::{clock_sync, cpu, open_files, ports};
pub use self::network::{network, round_trip, server_clock};
pub use self::replies::{output_length, server, streaming, usage};
pub use self::timing::{dispatch, timing};

/// What was seen, which has yet to be given its status.
pub struct Observation(CheckResult);

pub fn seen(check: CheckId, words: impl Into<String>) -> Observation {
    let status = CheckStatus::Unknown;
    Observation(CheckResult { check, status, seen: words.into(), advice: None, figures: <_>::default() })
}

impl Observation {
    fn with(mut self, name: &'static str, value: impl Into<Option<f64>>) -> Self {
        self.0.figures.extend(value.into().map(|value| (name, value)));
        self
    }

    fn ok(self) -> CheckResult {
        CheckResult { status: CheckStatus::Ok, ..self.0 }
    }

    pub fn skipped(self) -> CheckResult {
        CheckResult { status: CheckStatus::Skipped, ..self.0 }
    }

    fn warn(self, advice: impl Into<String>) -> CheckResult {
        self.advised(CheckStatus::Warn, advice.into())
    }

    pub fn fail(self, advice: impl Into<String>) -> CheckResult {
        self.advised(CheckStatus::Fail, advice.into())
    }

    pub fn unknown(self, advice: impl Into<String>) -> CheckResult {
        self.advised(CheckStatus::Unknown, advice.into())
    }

    /// For a check that needs a server which works.
    pub fn needs_server(self) -> CheckResult {
        self.unknown("fix the server check first")
    }

    fn advised(self, status: CheckStatus, advice: String) -> CheckResult {
        CheckResult { status, advice: Some(advice), ..self.0 }
    }
}

fn in_millis(spans: impl IntoIterator<Item = Nanos>) -> Option<Sorted> {
    Sorted::new(spans.into_iter().map(Nanos::millis).collect())
}

/// To about two digits, or to the microsecond.
fn rounded(value: f64) -> String {
    format!("{value:.*}", [10.0, 1.0, 0.1].iter().filter(|step| value.abs() < **step).count())
}
