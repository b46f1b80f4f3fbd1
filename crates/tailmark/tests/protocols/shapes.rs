use tailmark_analysis::result::ReproducibilityVerdict;
use tailmark_core::{Arrivals, CacheMode, ErrorKind, LengthDistribution, LoadModel, Phase};

use super::*;

fn open(rate: &str, arrivals: Arrivals, cap: Option<u32>) -> LoadModel {
    LoadModel::Open { rate: rate.parse().unwrap(), arrivals, cap: cap.map(n) }
}

fn counted(shape: LoadModel, requests: u64) -> Plan {
    Plan {
        shape,
        warmup: RunLength::Requests(0),
        length: RunLength::Requests(requests),
        repeat: n(1),
        ..Plan::default()
    }
}

fn in_flight(records: &[RequestRecord], at: Nanos) -> usize {
    records.iter().filter(|record| record.sent_at() <= at && at < record.end).count()
}

#[test]
fn a_closed_loop_stays_full_from_its_warm_up_to_its_last_measured_reply() {
    let Measured { result, records } = measure(Plan { output_tokens: "20..80".parse().unwrap(), ..short_plan() }, "");
    let measured = || records[0].iter().filter(|record| record.phase == Phase::Measured);
    let last_end = measured().map(|record| record.end).max().unwrap();
    assert!((0..last_end.0).step_by(7_000_000).all(|at| in_flight(&records[0], Nanos(at)) == 8));
    assert!(measured().all(|record| record.succeeded() && (secs(1)..secs(5)).contains(&record.due)));
    assert_eq!((result.runs.len(), result.partial, result.simulated), (3, false, true));
}

#[test]
fn a_gate_opens_only_when_its_whole_batch_has_ended() {
    let plan = Plan { output_tokens: "5..50".parse().unwrap(), ..counted(LoadModel::Gated { batch: n(16) }, 40) };
    let records = &measure(plan, "").records[0];
    let batches: Vec<_> = records.chunk_by(|a, b| a.due == b.due).collect();
    assert_eq!(batches.iter().map(|batch| batch.len()).collect::<Vec<_>>(), [16, 16, 8]);
    assert!(batches.windows(2).all(|pair| pair[0].iter().map(|record| record.end).max() == Some(pair[1][0].due)));
}

#[test]
fn arrivals_have_their_rate_and_spread_whatever_the_server_does() {
    for (arrivals, cv) in [(Arrivals::Constant, 0.0), (Arrivals::Poisson, 1.0), (Arrivals::Gamma(0.25), 2.0)] {
        let plan =
            Plan { output_tokens: LengthDistribution::exactly(2), ..counted(open("200", arrivals, None), 10_000) };
        let records = &measure(plan, "max_num_seqs=1").records[0];
        let gaps: Vec<_> = records.windows(2).map(|pair| (pair[1].start - pair[0].start).millis()).collect();
        let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
        let deviation = (gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / gaps.len() as f64).sqrt();
        assert!(
            (mean / 5.0 - 1.0).abs() < 0.05 && (deviation / mean - cv).abs() < 0.1,
            "{arrivals}: {mean} {deviation}"
        );
    }
}

#[test]
fn the_wait_behind_a_cap_counts_as_latency() {
    let half_second = "step_ms=50 prefill_us_per_token=0 decode_us_per_seq=0 context_ns_per_token=0 \
                       attention_ns_per_pair=0 request_overhead_ms=0 step_jitter=0 run_jitter=0";
    let plan =
        Plan { output_tokens: LengthDistribution::exactly(10), ..counted(open("10", Arrivals::Constant, Some(1)), 8) };
    let metrics = &measure(plan, half_second).result.runs[0].metrics;
    assert_eq!(
        ["e2e_mean_ms", "cap_wait_mean_ms", "lag_max_ms"].map(|key| metrics.get(key)),
        [1900.0, 1400.0, 0.0].map(Some)
    );
}

#[test]
fn repeats_keep_ids_lengths_and_arrivals() {
    let plan =
        Plan { shape: open("20", Arrivals::Poisson, None), prompt_tokens: "50..500".parse().unwrap(), ..short_plan() };
    let Measured { result, records } = measure(plan.clone(), "");
    let trace = |records: &[RequestRecord]| -> Vec<_> {
        records.iter().filter(|it| it.phase == Phase::Measured).map(|it| (it.id, it.due, it.prompt_tokens)).collect()
    };
    assert!(records.iter().all(|run| trace(run) == trace(&records[0])));
    assert_ne!(trace(&measure(Plan { seed: 1, ..plan.clone() }, "").records[0]), trace(&records[0]));
    assert_eq!(measure(plan, "").result, result);
}

#[test]
fn only_a_warm_cache_carries_prompts_from_run_to_run() {
    for (cache, hits) in [(CacheMode::Cold, 0), (CacheMode::Reset, 0), (CacheMode::Warm, 20 * 240)] {
        let plan = Plan { cache, length: RunLength::Requests(20), ..short_plan() };
        let cached: Vec<_> =
            measure(plan, "").result.runs.iter().map(|run| run.metrics.count("cached_tokens")).collect();
        assert_eq!(cached, [0, hits, hits], "{cache:?}");
    }
}

#[test]
fn reproducibility_follows_the_cv() {
    let plan = Plan { output_tokens: LengthDistribution::exactly(16), ..short_plan() };
    assert_eq!(measure(plan.clone(), "").result.reproducibility.verdict, ReproducibilityVerdict::Pass);
    assert_eq!(measure(plan.clone(), "run_jitter=0.3").result.reproducibility.verdict, ReproducibilityVerdict::Warn);
    assert_eq!(measure(Plan { repeat: n(1), ..plan }, "").result.reproducibility.verdict, ReproducibilityVerdict::Warn);
}

#[test]
fn a_run_in_which_all_time_out_is_invalid_and_the_last() {
    let result = measure(Plan { timeout: Nanos::from_millis(100), ..short_plan() }, "").result;
    assert_eq!((result.runs.len(), result.runs[0].valid, result.stopped), (1, false, Some(StopReason::AllFailed)));
    assert_eq!(result.runs[0].errors[0].kind, ErrorKind::Timeout);
    assert!(result.summary.is_empty());
}

fn throughput(plan: Plan) -> (f64, bool) {
    let run = &measure(Plan { repeat: n(1), ..plan }, "").result.runs[0];
    let is_marked = run.warnings.iter().any(|warning| warning.metrics.iter().any(|key| key == "throughput_tok_s"));
    (run.metrics.get("throughput_tok_s").unwrap(), is_marked)
}

#[test]
fn a_gates_window_holds_whole_batches() {
    let plan = Plan {
        shape: LoadModel::Gated { batch: n(64) },
        prompt_tokens: LengthDistribution::exactly(2000),
        ..short_plan()
    };
    let (in_a_window, is_marked) = throughput(plan.clone());
    let (in_whole_batches, _) = throughput(Plan { length: RunLength::Requests(640), ..plan });
    assert!((in_a_window / in_whole_batches - 1.0).abs() < 0.03 && !is_marked, "{in_a_window} {in_whole_batches}");
}

#[test]
fn a_window_that_holds_few_whole_replies_marks_its_throughput() {
    let mut plan = Plan { output_tokens: LengthDistribution::exactly(1600), ..Plan::default() };
    let (streamed, is_marked) = throughput(plan.clone());
    plan.target.stream = false;
    assert!(!is_marked && matches!(throughput(plan), (whole, true) if whole < 0.9 * streamed));
}

#[test]
fn a_rate_that_the_server_cant_hold_is_told_from_one_that_it_can() {
    let warns = |rate| {
        let plan = Plan { shape: open(rate, Arrivals::Poisson, None), repeat: n(1), ..Plan::default() };
        measure(plan, "max_num_seqs=8").result.runs[0].warns(tailmark_core::WarningCode::QueueGrowing)
    };
    assert_eq!([warns("12"), warns("30")], [false, true]);
}

#[test]
fn a_batch_that_is_filling_is_no_growing_queue_and_a_few_requests_can_show_one() {
    use tailmark_core::WarningCode::{QueueGrowing, Unsettled};
    let warns = |plan: Plan, settings: &str| {
        let run = measure(Plan { repeat: n(1), ..plan }, settings).result.runs.remove(0);
        [QueueGrowing, Unsettled].map(|code| run.warns(code))
    };
    let long_replies = |warmup| Plan {
        shape: open("20", Arrivals::Constant, None),
        output_tokens: LengthDistribution::exactly(400),
        warmup: RunLength::Time(secs(warmup)),
        length: RunLength::Time(secs(8)),
        ..Plan::default()
    };
    assert_eq!(warns(long_replies(0), "decode_us_per_seq=80"), [false, true]);
    assert_eq!(warns(long_replies(60), "decode_us_per_seq=80"), [false, false]);
    let few = || counted(open("20", Arrivals::Constant, None), 15);
    assert_eq!([warns(few(), "max_num_seqs=1"), warns(few(), "")], [[true, false], [false, false]]);
}
