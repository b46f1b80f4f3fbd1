//! Simulated servers whose trouble is known, each over several seeds.

use tailmark_analysis::result::Bottleneck;
use tailmark_analysis::result::Bottleneck::*;
use tailmark_core::{Arrivals, LengthDistribution, LoadModel, Telemetry, WarningCode};

use super::*;

fn open(rate: &str, cap: Option<u32>) -> Plan {
    let shape = LoadModel::Open { rate: rate.parse().unwrap(), arrivals: Arrivals::Poisson, cap: cap.map(n) };
    Plan {
        shape,
        length: RunLength::Time(secs(20)),
        warmup: RunLength::Time(secs(3)),
        repeat: n(5),
        vary_seed: true,
        ..short_plan()
    }
}

fn closed(concurrency: u32) -> Plan {
    Plan { shape: LoadModel::Closed { concurrency: n(concurrency) }, ..open("1", None) }
}

fn unsampled(plan: Plan) -> Plan {
    Plan { telemetry: Telemetry { sampled: false, ..Telemetry::default() }, ..plan }
}

#[track_caller]
fn assert_causes(plan: Plan, settings: &str, expected: &[Bottleneck]) -> RunResult {
    let result = measure(plan, settings).result;
    for run in &result.runs {
        let causes: Vec<_> = run.diagnosis.iter().map(|finding| finding.cause).collect();
        assert_eq!(causes, expected, "{:#?}", run.diagnosis);
        assert!(!run.warns(WarningCode::ForeignTraffic) && !run.warns(WarningCode::PartialTelemetry));
    }
    result
}

#[test]
fn a_light_rate_is_arrival_bound() {
    let result = assert_causes(open("10", None), "", &[ArrivalBound]);
    assert_eq!((result.summary["queue_p95"].mean, result.summary["preemptions"].mean), (0.0, 0.0));
    assert_causes(unsampled(open("10", None)), "", &[ArrivalBound]);
}

#[test]
fn a_healthy_closed_loop_has_no_finding() {
    assert_causes(closed(1), "", &[]);
    assert_causes(closed(4), "", &[]);
    assert_causes(unsampled(closed(4)), "", &[]);
}

#[test]
fn too_few_seats_are_queueing_with_the_engine_s_queue_or_without() {
    let result = assert_causes(closed(12), "max_num_seqs=2", &[Queueing]);
    assert!((result.summary["queue_mean"].mean - 10.0).abs() < 0.3 && result.summary["running_max"].mean == 2.0);
    assert!(result.runs[0].diagnosis[0].message.contains("of a mean TTFT"));
    let growing = assert_causes(open("10", None), "max_num_seqs=2", &[Queueing]);
    assert!(!growing.runs[0].diagnosis[0].message.contains("of a mean TTFT"), "Little's law needs a steady queue");
    let blind = assert_causes(unsampled(closed(12)), "max_num_seqs=2", &[Queueing]);
    assert!(!blind.summary.contains_key("queue_p95"));
}

#[test]
fn a_wait_in_front_of_the_engine_is_queueing_that_its_queue_does_not_show() {
    let result = assert_causes(
        Plan { output_tokens: "32..96".parse().unwrap(), ..closed(16) },
        "request_overhead_ms=700",
        &[Queueing],
    );
    assert!(result.summary["queue_p95"].mean == 0.0 && result.runs[0].diagnosis[0].message.contains("gateway"));
}

#[test]
fn an_overload_that_only_swells_the_batch_is_not_arrival_bound() {
    let result = measure(Plan { repeat: n(1), ..open("20", None) }, "decode_us_per_seq=900").result;
    assert_eq!(result.summary["queue_p95"].mean, 0.0);
    assert!(result.runs[0].diagnosis.iter().all(|finding| finding.cause != ArrivalBound));
}

#[test]
fn the_client_s_own_cap_is_not_laid_to_the_server() {
    let result = assert_causes(open("10", Some(2)), "", &[Client]);
    let growing = result.runs[0].warnings.iter().find(|warning| warning.code == WarningCode::QueueGrowing);
    assert!(growing.unwrap().message.contains("the cap of 2"));
    assert_causes(unsampled(open("10", Some(2))), "", &[Client]);
}

#[test]
fn a_small_pool_is_preemption_and_no_prefill_stall() {
    let plan = Plan {
        prompt_tokens: LengthDistribution::exactly(32),
        output_tokens: LengthDistribution::exactly(400),
        ..closed(8)
    };
    let result = assert_causes(plan.clone(), "kv_tokens=2048", &[Preemption, Queueing]);
    assert!(result.summary["kv_usage_max"].mean > 0.9);
    assert_causes(plan, "", &[]);
}

#[test]
fn long_prompts_stall_the_others_until_their_chunks_are_small() {
    let mix = Some("90:100/200,10:6000/50".parse().unwrap());
    let plan = Plan { mix, prompt_tokens: "100..6000".parse().unwrap(), ..open("8", None) };
    let cases =
        [("chunked_prefill=false", "turn on chunked prefill"), ("max_num_batched_tokens=2048", "2,048 tokens a step")];
    for (settings, advice) in cases {
        let result = assert_causes(plan.clone(), settings, &[PrefillStalls, ArrivalBound]);
        assert!(result.runs[0].diagnosis[0].message.contains("6,000 tokens"));
        assert!(result.runs[0].diagnosis[0].advice.contains(advice), "{:?}", result.runs[0].diagnosis);
    }
    let runs = measure(plan, "max_num_batched_tokens=256").result.runs;
    assert!(runs.iter().flat_map(|run| &run.diagnosis).all(|finding| finding.cause != PrefillStalls));
}
