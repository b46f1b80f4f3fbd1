//! Whether the client kept time in its self-test. The limits are those by which a run warns, and is invalid.

use tailmark_analysis::health::{LAG_WARNING_MS, LATE, RELIEF};
use tailmark_analysis::result::{CheckId, CheckResult};
use tailmark_core::{BackendError, Nanos, TimestampSource};
use tailmark_util::text::{counted, percent};

use super::{Observation, in_millis, rounded, seen};
use crate::doctor::self_test::{SelfTestResult, would_invalidate_a_run};

pub fn dispatch(self_test: &Result<SelfTestResult, BackendError>) -> CheckResult {
    judged(CheckId::Dispatch, self_test, |SelfTestResult { times, share, .. }| {
        let lags = in_millis(times.send_lags.iter().copied())?;
        let (median, p99) = (lags.quantile(0.5), lags.quantile(0.99));
        let requests = counted(times.send_lags.len() as u64, "request");
        let words = format!("{requests} left {} ms late (p50), {} ms (p99)", rounded(median), rounded(p99));
        let found =
            seen(CheckId::Dispatch, words).with("p50_ms", median).with("p99_ms", p99).with("max_ms", lags.max());
        Some(conclude(found, &times.send_lags, p99, *share, RELIEF))
    })
}

pub fn timing(self_test: &Result<SelfTestResult, BackendError>) -> CheckResult {
    judged(CheckId::Timing, self_test, |SelfTestResult { times, share, clock, .. }| {
        let at = |level, spans: &[Nanos]| Some(in_millis(spans.iter().copied())?.quantile(level));
        let (median, ttft) = (at(0.5, &times.ttft_errors)?, at(0.99, &times.ttft_errors)?);
        let (gaps, unread) = (at(0.99, &times.gap_errors)?, at(0.99, &times.read_lags)?);
        let shown = [median, ttft, gaps].map(rounded);
        let mut words =
            format!("TTFT is off by {} ms (p50), {} ms (p99); gaps by {} ms (p99)", shown[0], shown[1], shown[2]);
        if unread > LAG_WARNING_MS {
            words += &format!("; tokens lay unread for up to {} ms (p99)", rounded(unread));
        }
        let found = seen(CheckId::Timing, words)
            .with("ttft_p50_ms", median)
            .with("ttft_p99_ms", ttft)
            .with("gap_p99_ms", gaps)
            .with("read_lag_p99_ms", unread);
        let advice = match clock {
            TimestampSource::Kernel => RELIEF.into(),
            _ => format!("the kernel's timestamps (Linux, without --portable-clock) do better; or {RELIEF}"),
        };
        Some(conclude(found, &times.read_lags, ttft.max(gaps).max(unread), *share, &advice))
    })
}

fn judged(
    check: CheckId,
    self_test: &Result<SelfTestResult, BackendError>,
    judge: impl Fn(&SelfTestResult) -> Option<CheckResult>,
) -> CheckResult {
    let unknown = |why: &str| seen(check, format!("not measured: {why}")).unknown("fix that, or try a lighter load");
    match self_test {
        Ok(self_test) => judge(self_test).unwrap_or_else(|| unknown("no token was timed")),
        Err(why) => unknown(&why.0),
    }
}

fn conclude(found: Observation, lags: &[Nanos], worst_p99_ms: f64, share: f64, advice: &str) -> CheckResult {
    let found = found.with("share_of_load", share);
    let part = if share < 1.0 { format!(", and this was {} of the load", percent(share)) } else { String::new() };
    if would_invalidate_a_run(lags) {
        found.fail(format!("with over 1% of its requests {LATE} late a run is invalid{part}: {advice}"))
    } else if worst_p99_ms > LAG_WARNING_MS {
        found.warn(format!("over {LAG_WARNING_MS} ms affects a run's latencies{part}: {advice}"))
    } else if share < 1.0 {
        found.unknown(format!(
            "this was {} of the load, all that fits beside the embedded server; watch the client lag that a run \
             reports",
            percent(share)
        ))
    } else {
        found.ok()
    }
}

#[cfg(test)]
mod tests {
    use tailmark_analysis::result::CheckStatus::{Fail, Ok as Fine, Unknown, Warn};

    use super::*;
    use crate::doctor::self_test::TimingErrors;
    use crate::doctor::test_fixtures::{assert_says, passing_self_test};

    /// `count` of the 300 spans that `pick` gives last `millis`.
    fn degraded(
        pick: fn(&mut TimingErrors) -> &mut Vec<Nanos>,
        count: usize,
        millis: u64,
    ) -> Result<SelfTestResult, BackendError> {
        let mut self_test = passing_self_test();
        pick(&mut self_test.times)[..count].fill(Nanos::from_millis(millis));
        Ok(self_test)
    }

    #[test]
    fn dispatch_has_the_limits_of_a_run() {
        let late = |count, millis| dispatch(&degraded(|times| &mut times.send_lags, count, millis));
        assert_says(late(2, 500), Fine, "300 requests left 0.050 ms late");
        assert_says(late(30, 20), Warn, "20 ms (p99)");
        assert_says(late(4, 21), Fail, "invalid");
    }

    #[test]
    fn any_error_warns_and_only_the_clients_own_lag_fails() {
        assert_says(timing(&Ok(passing_self_test())), Fine, "TTFT is off by 0.050 ms");
        assert_says(timing(&degraded(|times| &mut times.ttft_errors, 30, 40)), Warn, "40 ms (p99); gaps");
        assert_says(timing(&degraded(|times| &mut times.gap_errors, 30, 2)), Warn, "gaps by 2.0 ms");
        assert_says(timing(&degraded(|times| &mut times.read_lags, 30, 40)), Fail, "unread for up to 40 ms");
        let portable = degraded(|times| &mut times.read_lags, 30, 2)
            .map(|it| SelfTestResult { clock: TimestampSource::Portable, ..it });
        assert_says(timing(&portable), Warn, "--portable-clock");
    }

    #[test]
    fn a_part_of_the_load_or_none_of_it_is_never_ok() {
        for judge in [dispatch, timing] {
            assert_says(judge(&Ok(SelfTestResult { share: 0.25, ..passing_self_test() })), Unknown, "25");
            assert_says(
                judge(&Ok(SelfTestResult { times: TimingErrors::default(), ..passing_self_test() })),
                Unknown,
                "no token",
            );
            assert_says(judge(&Err(BackendError("no loopback".into()))), Unknown, "no loopback");
        }
    }
}
