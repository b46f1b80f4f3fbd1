//! Noise that the runs of one result share: that of a server start, and that of neighbouring runs.

use tailmark_analysis::result::{Comparison, RunResult, Verdict};
use tailmark_analysis::{CompareOptions, GatePower, MetricThreshold, RunSet, compare, gate_power, has_runs_enough};
use tailmark_core::random::Rng;
use tailmark_core::{GateOutcome, SequentialStopping};
use tailmark_stats::{Difference, MeanEstimate};

use crate::scenario::{Scenario, Target};
use crate::world::{KEY, Server, Shape, TRUTH, measurement, twelve_keys, values};

const RUN_NOISE: f64 = 0.012;
const START_NOISE: f64 = 0.03;
const MAX_RUNS: u32 = 20;

pub(crate) fn gate_of_ten_percent() -> CompareOptions {
    CompareOptions { gate: vec![MetricThreshold::Change { key: KEY.into(), limit: 0.1 }], ..CompareOptions::default() }
}

/// Sets the runs of `current` as `run --compare` does by default.
pub(crate) fn plan_gate(baseline: &RunSet, current: &mut RunResult, rules: &CompareOptions) {
    let runs = match gate_power(
        baseline,
        &RunSet::of("", current),
        &CompareOptions { restart_noise: 0.0, ..rules.clone() },
        MAX_RUNS,
    ) {
        GatePower::Sequential(runs) => {
            current.plan.peeking = Some(SequentialStopping { from_run: 3, until: Vec::new(), for_gate: true });
            runs
        }
        GatePower::Once(runs) => runs,
        _ => 0,
    };
    current.plan.repeat = current.plan.repeat.max(runs.try_into().unwrap_or(current.plan.repeat));
}

/// `run --repeat 10`, and after a restart `run --compare` with a gate.
fn later_gate(shape: Shape, factor: f64, start_noise: f64, rules: &CompareOptions, draws: &mut Rng) -> Comparison {
    let server = Server { keys: twelve_keys(), cv: RUN_NOISE, ..Server::new(shape) };
    let (mut before, mut after) = (measurement(None), measurement(None));
    let start = server.start(start_noise, draws);
    before.runs.extend((0..10).map(|_| server.run(&start, draws)));
    let (baseline, server) = (RunSet::of("", &before), Server { mean: TRUTH * factor, ..server });
    plan_gate(&baseline, &mut after, rules);
    let start = server.start(start_noise, draws);
    for runs in 1..=after.plan.repeat.get() {
        after.runs.push(server.run(&start, draws));
        if runs >= 3 && after.plan.peeking.is_some() && has_runs_enough(&baseline, &RunSet::of("", &after), rules) {
            break;
        }
    }
    compare(&baseline, &RunSet::of("", &after), rules)
}

fn has_verdict(comparison: &Comparison) -> bool {
    comparison.metrics.values().any(|change| matches!(change.verdict, Verdict::Better | Verdict::Worse))
}

pub(crate) fn scenarios() -> Vec<Scenario> {
    use Target::{AtLeast, AtMost, Stated};
    type Event = fn(&Comparison) -> bool;
    let passes: Event = |it| it.gate == Some(GateOutcome::Pass);
    let covers: Event = |it| it.metrics[KEY].low <= Some(0.0) && Some(0.0) <= it.metrics[KEY].high;
    let of_one_mode = |target| [Some(target), Some(target), None];
    let first = "Ten runs, then a gate of 10% after a restart, with 3% of noise between starts and 1.2% within: an \
                 unchanged server is called better or worse in any of 12 metrics";
    let gates: [(&str, f64, f64, Event, Target); 6] = [
        (first, 1.0, START_NOISE, has_verdict, AtMost(0.05)),
        ("A true +13% passes that gate", 1.13, START_NOISE, passes, AtMost(0.05)),
        ("Its 95% interval holds the true change", 1.0, START_NOISE, covers, AtLeast(0.93)),
        ("An unchanged server passes it", 1.0, START_NOISE, passes, AtLeast(0.65)),
        ("An unchanged server with no noise between starts passes it", 1.0, 0.0, passes, AtLeast(0.9)),
        ("A true +25% fails it", 1.25, START_NOISE, |it| it.gate == Some(GateOutcome::Fail), AtLeast(0.9)),
    ];
    let of_gate = |(event, factor, start_noise, happens, target): (&str, f64, f64, Event, Target)| {
        Scenario::new(event, "assuming no noise between starts", of_one_mode(target), move |shape, draws| {
            let rules = gate_of_ten_percent();
            let naive = CompareOptions { restart_noise: 0.0, ..rules.clone() };
            [rules, naive].map(|rules| happens(&later_gate(shape, factor, start_noise, &rules, draws)))
        })
    };
    let quiet_starts = Scenario::new(
        "A true 3% gain of one start is found against five, with 0.3% of noise between starts and within",
        "using only one of the five",
        of_one_mode(AtLeast(0.9)),
        |shape, draws| {
            let server = Server { cv: 0.003, ..Server::new(shape) };
            let current = Server { mean: 0.97 * TRUTH, ..server.clone() }.boots(1, 0.003, 3, draws);
            [5, 1].map(|starts| {
                has_verdict(&compare(&server.boots(starts, 0.003, 3, draws), &current, &CompareOptions::default()))
            })
        },
    );
    let neighbours = [
        (
            "An unchanged server is called better or worse; ten runs a side, neighbours correlated at 0.5",
            10,
            0.5,
            1.0,
            AtMost(0.08),
        ),
        ("The same with a correlation of 0.8", 10, 0.8, 1.0, Stated),
        ("The same with a correlation of 0.5 and five runs a side", 5, 0.5, 1.0, Stated),
        ("A true +6% is found; ten independent runs a side at a CV of 4%", 10, 0.0, 1.06, AtLeast(0.65)),
    ];
    let of_neighbours = |(event, runs, correlation, factor, target): (&str, usize, f64, f64, Target)| {
        Scenario::new(event, "Welch's test", [None, Some(target), None], move |shape, draws| {
            let server = Server { cv: 0.04, ..Server::new(shape) };
            let before = server.correlated(runs, correlation, draws);
            let after = Server { mean: TRUTH * factor, ..server }.correlated(runs, correlation, draws);
            let samples = MeanEstimate::of(&values(&before, KEY)).zip(MeanEstimate::of(&values(&after, KEY)));
            let naive = samples.and_then(|(before, after)| Difference::welch(before, after));
            [
                has_verdict(&compare(&before, &after, &CompareOptions::default())),
                naive.is_some_and(|it| it.p_two_sided() < 0.05),
            ]
        })
    };
    gates.map(of_gate).into_iter().chain([quiet_starts]).chain(neighbours.map(of_neighbours)).collect()
}
