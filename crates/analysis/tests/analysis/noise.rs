use tailmark_analysis::result::MetricNoise;
use tailmark_analysis::{RequestSummary, RunRows, explain_modes, noise};

use super::run_sets::*;
use super::*;

fn of(values: &[f64]) -> MetricNoise {
    noise(&p95(values)).metrics[P95].clone()
}

#[test]
fn repeats_needed_follow_students_t() {
    for (cv, expected, is_trusted) in [(0.0069, (2, 3), true), (0.0607, (4, 9), false)] {
        let noise = of(&[1.0 - cv, 1.0, 1.0 + cv]);
        assert_eq!(noise.repeats_needed.for_10_percent.zip(noise.repeats_needed.for_5_percent), Some(expected));
        assert_eq!(noise.one_run_suffices, is_trusted);
    }
}

#[test]
fn modes_come_with_their_means_shares_and_runs() {
    let modes = of(&TWO_MODES).modes;
    assert_eq!(modes.iter().map(|mode| mode.share * 14.0).collect::<Vec<_>>(), [2.0, 12.0]);
    assert!((modes[0].mean - 0.701).abs() < 1e-9 && modes[0].runs == [3, 9]);
    assert_eq!(of(&around(5.0)).modes.iter().map(|mode| mode.share).collect::<Vec<_>>(), [1.0]);
}

#[test]
fn one_run_zeros_and_equal_values_get_sensible_answers() {
    let one = of(&[700.0]);
    assert_eq!((one.summary.low, one.repeats_needed.for_5_percent, one.one_run_suffices), (None, None, false));
    assert!(warns(&noise(&p95(&[700.0])).warnings, WarningCode::OneRun));
    let zeros = of(&[0.0; 4]);
    assert_eq!((zeros.summary.cv, zeros.summary.high, zeros.repeats_needed.for_5_percent), (None, Some(0.0), Some(2)));
    assert_eq!(of(&[-1.0, 0.0, 1.0]).repeats_needed.for_5_percent, None);
    assert!(warns(&noise(&p95(&[7.0; 4])).warnings, WarningCode::NoVariance));
}

#[test]
fn a_drift_across_runs_warns_and_the_same_values_shuffled_do_not() {
    assert!(of(&[100.0, 102.1, 103.9, 106.2, 107.8, 110.0]).trend.is_some_and(|trend| (trend - 0.095).abs() < 0.005));
    assert_eq!(of(&[106.2, 100.0, 110.0, 102.1, 107.8, 103.9]).trend, None);
}

#[test]
fn several_server_starts_set_the_interval() {
    let noise = noise(&server_starts(&[97.0, 100.0, 103.0]));
    let summary = noise.metrics[P95].summary;
    assert!(warns(&noise.warnings, WarningCode::BetweenSittings) && !warns(&noise.warnings, WarningCode::Trend));
    // t(0.975, 2) × 3 / √3, where fifteen independent runs would give 1.5.
    assert!(summary.n == 15 && (summary.high.unwrap() - 107.452).abs() < 1e-3, "{summary:?}");
}

/// `ttft_ms` of a request, by its id and whether its run is in the high mode.
fn explained(ttft_ms: impl Fn(u64, bool) -> u64) -> tailmark_analysis::result::Noise {
    let rows = |(number, value): (usize, &f64)| {
        let row = |mut record: RequestRecord| {
            let ttft = ttft_ms(record.id, *value > 0.8);
            record.chunk_gaps[0] = ms(ttft + (record.id * 7 + number as u64 * 3) % 5);
            RequestSummary::of(&RequestRecord { cached_tokens: Some(if ttft > 500 { 0 } else { 96 }), ..record })
        };
        (number, replies(182).into_iter().map(row).collect())
    };
    let mut noise = noise(&p95(&TWO_MODES.map(|seconds| seconds * 1000.0)));
    explain_modes(&mut noise, &(1..).zip(&TWO_MODES).map(rows).collect::<RunRows>());
    noise
}

#[test]
fn attribution_names_the_requests_that_flip_and_why() {
    let noise = explained(|id, is_high| if is_high && [17, 90, 151].contains(&id) { 600 + id } else { 100 });
    assert_eq!(noise.flips.iter().map(|flip| flip.request).collect::<Vec<_>>(), [151, 90, 17]);
    assert!((noise.flips[0].shift_ms - 651.0).abs() < 3.0 && noise.flips[0].cached_tokens == Some([96, 0]));
    let attribution = noise.forensics.unwrap();
    assert!(attribution.rest_shift_ms < 2.0 && attribution.findings[0].starts_with("cached tokens"));
}

#[test]
fn no_request_is_blamed_where_whole_runs_differ() {
    let noise = explained(|_, is_high| if is_high { 235 } else { 100 });
    assert!(noise.flips.is_empty() && noise.forensics.unwrap().findings[0].contains("whole runs"));
}

#[test]
fn a_run_that_had_not_settled_warns() {
    let slow_start = |mut record: RequestRecord| {
        record.chunk_gaps[0] = ms(if record.id < 15 { 300 } else { 100 } + record.id % 7);
        record
    };
    let run = analyse(replies(100).into_iter().map(slow_start));
    assert!(has(&run, WarningCode::Unsettled));
    assert!(run.trace[P95].low < 300.0 && !run.trace.contains_key("ttft_p99_ms"));
}
