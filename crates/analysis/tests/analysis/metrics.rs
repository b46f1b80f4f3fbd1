use tailmark_core::{Outcome, Phase, StopReason, Window};

use super::*;

#[test]
fn a_counted_run_spans_its_first_start_to_its_last_token() {
    let late_usage = RequestRecord { end: ms(5000), ..reply(1, 720) };
    let run = analyse([reply(0, 0), late_usage]);
    assert_metrics(
        &run,
        &[("ttft_p50_ms", 100.0), ("e2e_max_ms", 280.0), ("tpot_mean_ms", 20.0), ("itl_p99_ms", 20.0)],
    );
    assert_metrics(&run, &[("throughput_tok_s", 20.0), ("input_tok_s", 200.0), ("requests_per_s", 2.0)]);
    assert_metrics(
        &run,
        &[("tok_s_per_user", 50.0), ("prompt_tokens", 200.0), ("output_tokens", 20.0), ("errors", 0.0)],
    );
}

#[test]
fn tpot_and_rates_count_tokens_and_gaps_count_chunks() {
    let run = analyse([RequestRecord { chunk_gaps: vec![ms(100), ms(60), ms(60), ms(60)], ..reply(0, 0) }]);
    assert_metrics(&run, &[("tpot_p50_ms", 20.0), ("itl_p50_ms", 60.0), ("throughput_tok_s", 10.0 / 0.28)]);
    assert!(has(&run, WarningCode::BunchedChunks));
}

#[test]
fn the_worst_gap_shows_a_stall_that_pooled_gaps_hide() {
    let stalled =
        |record: RequestRecord| RequestRecord { chunk_gaps: [&record.chunk_gaps[..9], &[ms(900)]].concat(), ..record };
    assert_metrics(
        &analyse(replies(20).into_iter().map(stalled)),
        &[("worst_gap_p50_ms", 900.0), ("itl_p50_ms", 20.0)],
    );
}

#[test]
fn a_metric_that_cant_be_had_is_absent() {
    let one_token = RequestRecord { output_tokens: Some(1), chunk_gaps: vec![ms(100)], ..reply(0, 0) };
    assert_eq!(analyse([one_token.clone()]).metrics.get("tpot_p50_ms"), None);
    assert_metrics(&analyse([one_token, reply(1, 0)]), &[("tpot_mean_ms", 20.0)]);
    let uncounted = analyse([RequestRecord { output_tokens: None, counted_by: None, ..reply(0, 0) }, reply(1, 0)]);
    assert_eq!(["throughput_tok_s", "output_tokens"].map(|key| uncounted.metrics.get(key)), [None; 2]);
    assert!(has(&uncounted, WarningCode::NoTokenCounts));
}

#[test]
fn failures_are_counted_by_kind_and_leave_no_latency() {
    let quick_failure = |id| failed(RequestRecord { chunk_gaps: vec![ms(1)], ..reply(id, 0) }, ErrorKind::StreamError);
    let run = analyse(replies(35).into_iter().chain((35..100).map(quick_failure)));
    assert_metrics(
        &run,
        &[("requests", 100.0), ("error_rate", 0.65), ("ttft_mean_ms", 100.0), ("output_tokens", 350.0)],
    );
    assert_eq!((run.errors[0].kind, run.errors[0].count), (ErrorKind::StreamError, 65));
    assert!(run.valid && has(&run, WarningCode::Errors));
}

/// A reply starts every 100 ms, so 100 tokens a second flow in any window.
fn steady(window: Window) -> Vec<RequestRecord> {
    let phase = |record: RequestRecord| match record.due {
        due if due < window.from => RequestRecord { phase: Phase::Warmup, ..record },
        due if due >= window.to => RequestRecord { phase: Phase::Drain, ..record },
        _ => record,
    };
    replies(40).into_iter().map(phase).collect()
}

#[test]
fn throughput_in_a_window_ignores_stragglers_and_the_order_of_records() {
    let window = Window { from: ms(1005), to: ms(3005) };
    let end = RunEnd { window: Some(window), ..RunEnd::default() };
    let straggler = RequestRecord { chunk_gaps: vec![ms(60_000), ms(20)], end: ms(63_020), ..reply(99, 3000) };
    let forwards: Vec<_> = steady(window).into_iter().chain([straggler]).collect();
    for records in [forwards.clone(), forwards.into_iter().rev().collect()] {
        let run = analyse_with(&warmed_for(1000), end, records);
        assert_metrics(&run, &[("throughput_tok_s", 100.0), ("requests_per_s", 10.0), ("requests", 21.0)]);
        assert_metrics(&run, &[("e2e_max_ms", 60_020.0), ("total_tok_s", 1100.0)]);
    }
}

#[test]
fn a_cut_run_counts_what_its_unfinished_requests_had_received() {
    let window = Window { from: ms(1005), to: ms(2005) };
    let cut = |record: RequestRecord| {
        let received = record.chunk_times().filter(|time| *time <= window.to).count();
        let chunk_gaps = record.chunk_gaps[..received].to_vec();
        if received == 10 {
            record
        } else {
            RequestRecord { outcome: Outcome::Unfinished, output_tokens: None, chunk_gaps, ..record }
        }
    };
    let end = RunEnd { window: Some(window), stop: Some(StopReason::Interrupted), ..RunEnd::default() };
    let run = analyse_with(&warmed_for(1000), end, steady(window).into_iter().filter(|it| it.due < window.to).map(cut));
    assert_metrics(&run, &[("throughput_tok_s", 100.0), ("unfinished", 3.0), ("errors", 0.0)]);
    assert!(has(&run, WarningCode::Partial));
}

#[test]
fn goodput_is_the_tokens_of_requests_that_met_every_limit() {
    let plan = Plan { slo: "ttft_p50:150ms,tpot_p90:25ms".parse().unwrap(), ..counted_plan() };
    let mut records: Vec<_> = (0..10).map(|id| reply(id, 80 * id)).collect();
    records[0].chunk_gaps[0] = ms(200);
    records[1].chunk_gaps[5] = ms(200);
    (2..4).for_each(|id| records[id] = failed(records[id].clone(), ErrorKind::Timeout));
    let run = analyse_with(&plan, RunEnd::default(), records);
    assert_metrics(&run, &[("slo_share", 0.6), ("goodput_tok_s", 60.0), ("throughput_tok_s", 80.0)]);
    let checks: Vec<_> = run.slo.iter().map(|check| (check.value_ms, check.met)).collect();
    assert_eq!(checks, [(Some(100.0), true), (None, false)], "two failures in ten make a p90 infinite");
}

#[test]
fn an_slo_adds_its_own_percentile() {
    let plan = Plan { slo: "ttft_p99.9:1s".parse().unwrap(), ..counted_plan() };
    assert_metrics(&analyse_with(&plan, RunEnd::default(), replies(3)), &[("ttft_p99.9_ms", 100.0)]);
}

fn meets(slo: &str, records: impl IntoIterator<Item = RequestRecord>) -> (bool, f64) {
    let run = analyse_with(&Plan { slo: slo.parse().unwrap(), ..counted_plan() }, RunEnd::default(), records);
    (run.slo[0].met, run.metrics.get("slo_share").unwrap())
}

#[test]
fn an_slo_judges_the_run_as_it_judges_each_request() {
    let whole = RequestRecord { unstreamed: true, chunk_gaps: vec![ms(1000)], ..reply(1, 0) };
    let one_token = RequestRecord { output_tokens: Some(1), chunk_gaps: vec![ms(100)], ..reply(1, 0) };
    for slo in ["ttft_p99:200ms", "tpot_p99:50ms", "itl_p99:50ms"] {
        assert_eq!(meets(slo, [reply(0, 0), whole.clone()]), (false, 0.5), "{slo}");
        assert_eq!(meets(slo, [one_token.clone()]), (true, 1.0), "{slo}");
    }
    assert_eq!(meets("first_answer_p99:200ms", replies(2)), (true, 1.0));
}

#[test]
fn a_stream_that_came_at_once_has_no_pace() {
    let buffered = RequestRecord { chunk_gaps: [ms(280)].into_iter().chain([ms(0); 9]).collect(), ..reply(0, 0) };
    let run = analyse([buffered.clone()]);
    assert_eq!(["tpot_p50_ms", "itl_p50_ms", "worst_gap_p50_ms"].map(|key| run.metrics.get(key)), [None; 3]);
    assert!(has(&run, WarningCode::BunchedChunks));
    assert_eq!(meets("tpot_p99:5ms", [buffered]), (false, 0.0));
}

#[test]
fn reasoning_that_was_not_sent_is_no_part_of_tpot() {
    let run = analyse([RequestRecord { output_tokens: Some(100), hidden_tokens: Some(90), ..reply(0, 0) }]);
    assert_metrics(&run, &[("tpot_p50_ms", 20.0), ("output_tokens", 100.0)]);
    assert!(has(&run, WarningCode::HiddenReasoning));
}

#[test]
fn a_tpot_that_is_unknown_is_absent_and_meets_no_limit() {
    let unknown = RequestRecord { output_tokens: Some(100), pace: Some(tailmark_core::Pace::Unknown), ..reply(0, 0) };
    let run = analyse([unknown.clone()]);
    assert_eq!((run.metrics.get("tpot_p50_ms"), has(&run, WarningCode::NoTpot)), (None, true));
    assert_eq!(meets("tpot_p99:50ms", [unknown]), (false, 0.0));
}

#[test]
fn an_unknown_field_and_a_count_below_the_chunks_are_named() {
    let run = analyse([RequestRecord { output_tokens: Some(2), unknown_field: Some("musing".into()), ..reply(0, 0) }]);
    assert!(has(&run, WarningCode::UnknownField) && has(&run, WarningCode::FewTokensCounted));
}

#[test]
fn goodput_is_nothing_where_no_measured_request_met_the_slo_and_all_where_each_did() {
    let window = Window { from: ms(1005), to: ms(3005) };
    let plan = Plan { slo: "ttft_p50:150ms".parse().unwrap(), ..warmed_for(1000) };
    let goodput_share = |slow: Phase| {
        let mut records = steady(window);
        records.iter_mut().filter(|it| it.phase == slow).for_each(|it| it.chunk_gaps[0] = ms(200));
        let run = analyse_with(&plan, RunEnd { window: Some(window), ..RunEnd::default() }, records);
        run.metrics.get("goodput_tok_s").unwrap() / run.metrics.get("throughput_tok_s").unwrap()
    };
    assert_eq!([goodput_share(Phase::Measured), goodput_share(Phase::Warmup)], [0.0, 1.0]);
}

#[test]
fn a_cut_run_reports_only_the_latencies_that_its_requests_in_flight_could_not_change() {
    let rate = Plan {
        shape: tailmark_analysis::result::LoadLevel::Rate("10".parse().unwrap()).over(&Plan::default()).shape,
        ..warmed_for(0)
    };
    let window = Some(Window { from: ms(0), to: ms(10_000) });
    // Every tenth request is too slow to have ended.
    let is_slow = |record: &RequestRecord| record.id % 10 == 5;
    let cut = |record| if is_slow(&record) { RequestRecord { outcome: Outcome::Unfinished, ..record } } else { record };
    for plan in [warmed_for(0), rate] {
        let killed = RunEnd { stop: Some(StopReason::Killed), ..RunEnd::default() };
        let interrupted = RunEnd { stop: Some(StopReason::Interrupted), window, ..RunEnd::default() };
        for run in [
            analyse_with(&plan, killed, replies(100).into_iter().filter(|it| !is_slow(it))),
            analyse_with(&plan, interrupted, replies(100).into_iter().map(cut)),
        ] {
            let values = ["e2e_p50_ms", "e2e_p95_ms", "e2e_mean_ms", "e2e_max_ms"].map(|key| run.metrics.get(key));
            assert_eq!((values, run.valid), ([Some(280.0), None, None, None], true));
        }
    }
    assert!(
        !analyse_with(&warmed_for(0), RunEnd { stop: Some(StopReason::Killed), ..RunEnd::default() }, replies(5)).valid
    );
}
