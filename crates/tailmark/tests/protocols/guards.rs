use tailmark::forecast;
use tailmark_core::{Arrivals, Budget, LoadModel, Prices};

use super::*;

const PRICES: Prices = Prices { input: 1.0, output: 4.0 };

fn guarded(guards: Limits) -> Measured {
    measure_guarded(short_plan(), "", guards, User::default())
}

#[test]
fn no_request_takes_the_total_past_a_limit_on_tokens_or_cost() {
    let by_tokens = Budget { max_tokens: Some(50_000), ..Budget::default() };
    let by_cost = Budget { max_cost: Some(0.08), prices: PRICES, ..Budget::default() };
    for (budget, stop) in [(by_tokens, StopReason::MaxTotalTokens), (by_cost, StopReason::MaxCost)] {
        let Measured { result, records } = guarded(Limits { budget, ..Limits::default() });
        // A request has 320 tokens and costs $0.000512.
        assert_eq!((records.concat().len(), result.spent.tokens()), (156, 156 * 320));
        assert_eq!((result.stopped, result.partial), (Some(stop), true));
    }
}

#[test]
fn a_run_that_the_time_limit_cuts_is_kept_and_left_out_of_the_summary() {
    let result = guarded(Limits { max_time: Some(secs(9)), ..Limits::default() }).result;
    assert_eq!(result.runs.iter().map(|run| run.stopped).collect::<Vec<_>>(), [None, Some(StopReason::MaxTime)]);
    assert_eq!(result.summary["throughput_tok_s"].n, 1);
}

#[test]
fn too_many_errors_stop_the_measurement() {
    let plan = Plan { output_tokens: "1..200".parse().unwrap(), timeout: Nanos::from_millis(500), ..short_plan() };
    let stopped = |limit| {
        measure_guarded(plan.clone(), "", Limits { max_error_rate: Some(limit), ..Limits::default() }, User::default())
    };
    assert_eq!(stopped(0.1).result.stopped, Some(StopReason::MaxErrorRate));
    assert_eq!(stopped(0.9).result.stopped, None);
}

#[test]
fn an_interrupted_run_keeps_its_throughput() {
    let user = User { interrupts_at: Some((1, secs(4))) };
    let result = measure_guarded(short_plan(), "", Limits::default(), user).result;
    let [whole, cut] = [0, 1].map(|run| result.runs[run].metrics.get("throughput_tok_s").unwrap());
    assert!((cut / whole - 1.0).abs() < 0.03, "{cut} against {whole}");
    assert_eq!((result.stopped, result.runs[1].metrics.count("unfinished")), (Some(StopReason::Interrupted), 8));
}

#[test]
fn the_forecast_of_a_counted_plan_is_what_it_spends() {
    let shape = LoadModel::Open { rate: "10".parse().unwrap(), arrivals: Arrivals::Constant, cap: None };
    let plan = Plan { shape, warmup: RunLength::Time(secs(1)), length: RunLength::Requests(30), ..Plan::default() };
    let (told, spent) = (forecast(&plan, Some(PRICES)), measure(plan, "").result.spent);
    assert_eq!((told.requests, told.duration_s), (Some(120), Some(12.0)));
    assert_eq!((told.prompt_tokens, told.cost), (Some(spent.prompt_tokens), Some(spent.cost(PRICES))));
    assert_eq!(forecast(&Plan::default(), Some(PRICES)).cost, None);
}

#[test]
fn a_run_that_is_stopped_at_its_start_has_no_rates_and_is_no_result() {
    let guards = Limits { budget: Budget { max_tokens: Some(2000), ..Budget::default() }, ..Limits::default() };
    let result =
        measure_guarded(Plan { warmup: RunLength::Requests(0), ..short_plan() }, "", guards, User::default()).result;
    let run = &result.runs[0];
    assert_eq!((run.valid, run.was_lost(), run.metrics.get("throughput_tok_s")), (false, false, None));
    assert!(run.metrics.get("ttft_p50_ms").is_some());
}
