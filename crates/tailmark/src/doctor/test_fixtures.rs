//! Observations of a sound client, for tests to degrade.

use std::num::NonZeroU32;

use tailmark_analysis::result::{CheckResult, CheckStatus, PlannedLoad};
use tailmark_core::{Nanos, TimestampSource};

use crate::doctor::self_test::{SelfTestResult, TimingErrors};

pub fn micros<const N: usize>(spans: [u64; N]) -> Vec<Nanos> {
    spans.map(Nanos::from_micros).into()
}

/// Each gets 100 tokens a second.
pub fn users(count: u32) -> PlannedLoad {
    let tpot = Nanos::from_millis(10);
    PlannedLoad { concurrency: NonZeroU32::new(count), rate: None, prompt_tokens: 256, output_tokens: 64, tpot }
}

pub fn passing_self_test() -> SelfTestResult {
    let small = || vec![Nanos::from_micros(50); 300];
    let times = TimingErrors { send_lags: small(), read_lags: small(), ttft_errors: small(), gap_errors: small() };
    SelfTestResult { share: 1.0, clock: TimestampSource::Kernel, cores: 0.1, busiest_thread: 0.05, times }
}

#[track_caller]
pub fn assert_says(line: CheckResult, status: CheckStatus, words: &str) {
    let text = format!("{} {}", line.seen, line.advice.as_deref().unwrap_or(""));
    assert!(line.status == status && text.contains(words), "{line:?}");
}
