//! The limit on the load after the window.

use tailmark::forecast;
use tailmark_core::{Arrivals, LoadModel, Phase, Prices, Sessions, WarningCode};

use super::*;

const PRICES: Prices = Prices { input: 1.0, output: 4.0 };

fn open(rate: &str, cap: Option<u32>) -> Plan {
    let shape = LoadModel::Open { rate: rate.parse().unwrap(), arrivals: Arrivals::Poisson, cap: cap.map(n) };
    Plan { shape, repeat: n(1), ..short_plan() }
}

fn times_the_estimate(result: &RunResult) -> f64 {
    result.spent.cost(PRICES) / forecast(&result.plan, Some(PRICES)).cost.unwrap()
}

fn all_measured_succeeded(records: &[RequestRecord]) -> bool {
    records.iter().filter(|record| record.phase == Phase::Measured).all(RequestRecord::succeeded)
}

#[test]
fn an_overloaded_server_costs_under_twice_the_estimate_and_its_measured_requests_finish() {
    let lengths = Plan { prompt_tokens: "20..2000".parse().unwrap(), ..open("30", None) };
    let steps = Plan { course: Some(tailmark_core::LoadSchedule::Steps(vec![1.0, 30.0])), ..open("30", None) };
    for plan in [open("30", None), open("30", Some(2)), lengths, steps] {
        for seed in 0..5 {
            let Measured { result, records } = measure(Plan { seed, ..plan.clone() }, "max_num_seqs=1");
            assert!(times_the_estimate(&result) <= 2.0, "{} of {}", times_the_estimate(&result), plan.load());
            assert!(all_measured_succeeded(&records[0]) && result.runs[0].is_whole());
            assert!(result.runs[0].warns(WarningCode::LoadStopped));
        }
    }
}

#[test]
fn a_healthy_server_costs_what_the_dry_run_says_and_has_load_to_the_end() {
    let result = measure(Plan { shape: open("10", None).shape, ..Plan::default() }, "").result;
    assert!((times_the_estimate(&result) - 1.0).abs() < 0.2, "{}", times_the_estimate(&result));
    assert!(result.runs.iter().all(|run| run.load_stopped.is_none()));
}

#[test]
fn one_very_slow_request_keeps_a_closed_loop_going_for_no_longer_than_the_run_was_planned() {
    let mix = Some("99:20/8,1:20/8000".parse().unwrap());
    let Measured { result, records } = measure(Plan { mix, repeat: n(1), ..short_plan() }, "");
    assert!(records[0].iter().any(|record| record.end > secs(30)) && all_measured_succeeded(&records[0]));
    assert!(records[0].iter().all(|record| record.sent_at() < secs(10)));
    assert!(result.runs[0].warns(WarningCode::LoadStopped));
}

#[test]
fn sessions_that_the_limit_ends_leave_their_places_to_measured_arrivals() {
    let sessions = Some(Sessions { turns: "3".parse().unwrap(), turn_tokens: "10".parse().unwrap() });
    let Measured { result, records } = measure(Plan { sessions, ..open("10", Some(2)) }, "");
    let stopped = result.runs[0].load_stopped.unwrap();
    assert!(records[0].iter().any(|record| record.phase == Phase::Measured && record.sent_at() > stopped));
    assert!(all_measured_succeeded(&records[0]) && times_the_estimate(&result) <= 2.0);
}
