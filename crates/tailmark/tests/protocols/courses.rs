//! Ramps and steps.

use tailmark_analysis::result::GroupBy;
use tailmark_core::{Arrivals, LoadModel, LoadSchedule, metric};

use super::*;

fn by_step(result: &RunResult, key: &str) -> Vec<f64> {
    result.runs[0].groups.by(GroupBy::Step).iter().map(|metrics| metrics.get(key).unwrap()).collect()
}

fn run(shape: LoadModel, course: LoadSchedule, warmup: RunLength) -> Measured {
    measure(
        Plan {
            shape,
            course: Some(course),
            warmup,
            length: RunLength::Time(secs(30)),
            repeat: n(1),
            ..Plan::default()
        },
        "",
    )
}

fn at_rate(course: LoadSchedule) -> RunResult {
    let shape = LoadModel::Open { rate: course.peak().try_into().unwrap(), arrivals: Arrivals::Constant, cap: None };
    run(shape, course, RunLength::Time(secs(2))).result
}

#[test]
fn each_step_of_a_rate_gets_its_arrivals_and_its_throughput() {
    let result = at_rate(LoadSchedule::Steps(vec![2.0, 20.0, 5.0]));
    for (seen, rate) in by_step(&result, metric::REQUESTS).into_iter().zip([2.0, 20.0, 5.0]) {
        assert!((seen - 10.0 * rate).abs() <= 1.0, "{seen}");
    }
    assert!((by_step(&result, metric::THROUGHPUT)[1] / (20.0 * 64.0) - 1.0).abs() < 0.03);
}

#[test]
fn a_ramp_of_rate_rises_or_falls_evenly() {
    for (from, to) in [(1.0, 41.0), (41.0, 1.0)] {
        for (part, seen) in by_step(&at_rate(LoadSchedule::Ramp(from, to)), metric::REQUESTS).into_iter().enumerate() {
            let rate = from + (to - from) * (part as f64 + 0.5) / 10.0;
            assert!((seen - 3.0 * rate).abs() <= 1.0, "{part}: {seen}");
        }
    }
}

#[test]
fn users_come_and_go_with_the_steps() {
    let cases = [
        (LoadSchedule::Steps(vec![2.0, 16.0, 4.0]), vec![2, 16, 4]),
        (LoadSchedule::Steps(vec![8.0, 1.0, 8.0]), vec![8, 1, 8]),
        (LoadSchedule::Ramp(1.0, 5.0), vec![1, 2, 3, 4, 5]),
        (LoadSchedule::Ramp(3.0, 1.0), vec![3, 2, 1]),
    ];
    for (course, users) in cases {
        for warmup in [RunLength::Time(secs(2)), RunLength::Requests(5)] {
            let Measured { result, records } =
                run(LoadModel::Closed { concurrency: n(course.peak() as u32) }, course.clone(), warmup);
            let from = result.runs[0].window.unwrap().from;
            let in_flight = |step: usize| {
                let middle = from + Nanos::from_secs_f64(30.0 * (step as f64 + 0.5) / users.len() as f64);
                records[0].iter().filter(|record| record.start <= middle && middle < record.end).count()
            };
            assert_eq!((0..users.len()).map(in_flight).collect::<Vec<_>>(), users, "{course}");
            assert_eq!(GroupBy::Step.groups(&result.plan), users.iter().map(ToString::to_string).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_user_who_is_to_leave_does_not_finish_the_session_first() {
    let sessions = Some(tailmark_core::Sessions { turns: "10".parse().unwrap(), turn_tokens: "8".parse().unwrap() });
    let (shape, course) = (LoadModel::Closed { concurrency: n(64) }, Some(LoadSchedule::Steps(vec![64.0, 1.0])));
    let plan = Plan { sessions, think: "1s".parse().ok(), shape, course, repeat: n(1), ..Plan::default() };
    assert!(by_step(&measure(plan, "").result, metric::REQUESTS)[1] <= 15.0);
}
