//! Engines whose gauges mean something other than vLLM's.

use tailmark_analysis::result::Bottleneck;
use tailmark_core::{EngineReading, TelemetrySample, TelemetryValue};

use super::*;

/// Eight users in waves of a second, whose first tokens take `ttft_ms(id)` and whose others follow 10 ms apart.
fn waves(ttft_ms: impl Fn(u64) -> u64, engines: &[EngineReading]) -> Run {
    let plan = counted_plan();
    let mut tally =
        RunAccumulator::new(RunContext { plan: &plan, template_tokens: 20, limits: <_>::default(), extra: &[] });
    for (id, start) in (0..96).map(|id| (id, id / 8 * 1000)) {
        let tokens = (1000 - ttft_ms(id)) / 10 + 1;
        let chunk_gaps = [ms(ttft_ms(id))].into_iter().chain((1..tokens).map(|_| ms(10))).collect();
        let (asked_output_tokens, output_tokens) = (tokens as u32, Some(tokens as u32));
        let planned_prompt_tokens = plan.max_tokens().0;
        tally.add(RequestRecord {
            planned_prompt_tokens,
            chunk_gaps,
            asked_output_tokens,
            output_tokens,
            end: ms(start + 1000),
            ..reply(id, start)
        });
    }
    for (source, reading) in (0..).zip(engines) {
        (0..25).for_each(|at| {
            tally.add_sample(TelemetrySample { at: ms(500 * at), source, reading: TelemetryValue::Engine(*reading) })
        });
    }
    tally.finish(&RunEnd::default(), 0)
}

fn gauges(running: f64, waiting: f64) -> EngineReading {
    EngineReading { running: Some(running), waiting: Some(waiting), ..EngineReading::default() }
}

fn queueing(run: &Run) -> Option<&str> {
    run.diagnosis.iter().find(|finding| finding.cause == Bottleneck::Queueing).map(|finding| finding.message.as_str())
}

#[test]
fn a_queue_that_includes_prefills_is_a_cause_only_where_some_prompt_was_far_quicker() {
    let dynamo = [EngineReading { waiting_or_prefill: Some(4.0), ..gauges(4.0, 4.0) }];
    assert_eq!(queueing(&waves(|_| 500, &dynamo)), None);
    let queued = waves(|id| if id == 0 { 50 } else { 500 }, &dynamo);
    assert!(queueing(&queued).unwrap().contains("about 450 ms of a mean TTFT of 495 ms"), "{:?}", queued.diagnosis);
    assert!(queueing(&waves(|_| 500, &[gauges(4.0, 4.0)])).is_some());
}

#[test]
fn gauges_that_are_seldom_set_blame_no_network_and_give_no_batch_below_the_streams() {
    let sglang = |running| [EngineReading { steps_between_updates: Some(40), ..gauges(running, 0.0) }];
    assert!(queueing(&waves(|_| 500, &[gauges(4.0, 0.0)])).unwrap().contains("network"));
    for (running, shown) in [(4.0, Some(4.0)), (1.0, None)] {
        let run = waves(|_| 500, &sglang(running));
        assert_eq!((queueing(&run), run.metrics.get("running_mean")), (None, shown));
    }
}

#[test]
fn a_request_at_both_servers_of_a_disaggregated_pair_counts_once() {
    let prefill = EngineReading { is_prefill_only: true, ..gauges(1.0, 3.0) };
    assert_metrics(&waves(|_| 500, &[prefill, gauges(4.0, 4.0)]), &[("queue_mean", 4.0), ("running_mean", 4.0)]);
    assert_metrics(&waves(|_| 500, &[prefill]), &[("queue_mean", 3.0)]);
}
