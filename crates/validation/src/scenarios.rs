//! The questions, and one trial of each.

use tailmark_analysis::result::Verdict;
use tailmark_analysis::{CompareOptions, MetricThreshold, RunSet, compare, conclude, loose_metrics, noise};
use tailmark_core::random::Rng;
use tailmark_core::{GateOutcome, SequentialStopping};
use tailmark_stats::{Difference, Interval, MeanEstimate, Sectioning, Sorted, find_modes};

use crate::scenario::{Scenario, Target, Trial};
use crate::world::{KEY, Server, Shape, TRUTH, measurement, queue, twelve_keys, values};

const MAX_RUNS: usize = 20;
const LIMIT: f64 = 0.1;

pub fn scenarios() -> Vec<Scenario> {
    use Target::{AtLeast, AtMost, Stated};
    let mut scenarios = Vec::new();
    let mut add = |event: &str, naive_rule, targets, trial: Box<Trial>| {
        scenarios.push(Scenario::new(event, naive_rule, targets, trial))
    };
    let all = |target| [Some(target); 3];
    let of_one_mode = |target| [Some(target), Some(target), Some(Stated)];

    for (before, after) in [(3, 3), (4, 4), (5, 5), (8, 8), (14, 14), (14, 3), (14, 1)] {
        let event = format!(
            "An unchanged server is called better or worse in any of 12 metrics; {before} runs against {after}"
        );
        let targets = if after >= 5 { all(AtMost(0.05)) } else { of_one_mode(AtMost(0.05)) };
        add(
            &event,
            "uncorrected t-tests",
            targets,
            Box::new(move |shape, draws| {
                let server = Server { keys: twelve_keys(), ..Server::new(shape) };
                false_alarm(&server.side(before, draws), &server.side(after, draws))
            }),
        );
    }
    add(
        "The same with 3% of noise between boots and 1.2% within; three boots of five runs a side",
        "uncorrected t-tests over runs",
        all(AtMost(0.05)),
        Box::new(|shape, draws| {
            let server = Server { keys: twelve_keys(), cv: 0.012, ..Server::new(shape) };
            false_alarm(&server.boots(3, 0.03, 5, draws), &server.boots(3, 0.03, 5, draws))
        }),
    );

    let gates = [
        ("An unchanged server fails a 10% gate; five runs a side", 1.0, GateOutcome::Fail, all(AtMost(0.02))),
        ("A true +20% fails it", 1.2, GateOutcome::Fail, of_one_mode(AtLeast(0.9))),
        ("An unchanged server passes it outright", 1.0, GateOutcome::Pass, of_one_mode(AtLeast(0.7))),
        ("A true +10%, right at the limit, passes it", 1.1, GateOutcome::Pass, of_one_mode(AtMost(0.05))),
    ];
    for (event, factor, outcome, targets) in gates {
        add(
            event,
            "one run against the limit",
            targets,
            Box::new(move |shape, draws| {
                let (before, after) = (Server::new(shape).side(5, draws), changed(shape, factor).side(5, draws));
                [
                    gate(&before, &after) == outcome,
                    (values(&after, KEY)[0] > (1.0 + LIMIT) * values(&before, KEY)[0])
                        == (outcome == GateOutcome::Fail),
                ]
            }),
        );
    }
    let open_gates = [
        (
            "An unchanged server passes when both sides may go on to 20 runs",
            1.0,
            GateOutcome::Pass,
            of_one_mode(AtLeast(0.95)),
        ),
        ("An unchanged server fails that gate", 1.0, GateOutcome::Fail, of_one_mode(AtMost(0.02))),
        ("A true +20% fails that gate", 1.2, GateOutcome::Fail, of_one_mode(AtLeast(0.9))),
        ("A true +10% passes that gate", 1.1, GateOutcome::Pass, all(Stated)),
    ];
    for (event, factor, outcome, targets) in open_gates {
        add(
            event,
            "looking at 5% each time",
            targets,
            Box::new(move |shape, draws| {
                [true, false].map(|admits_peeking| open_gate(shape, factor, admits_peeking, draws) == outcome)
            }),
        );
    }

    for runs in [3, 5, 14] {
        add(
            &format!("The 95% interval over {runs} runs holds the true mean"),
            "z in place of t",
            of_one_mode(AtLeast(0.93)),
            Box::new(move |shape, draws| {
                let summary = noise(&Server::new(shape).side(runs, draws)).metrics[KEY].summary;
                let by_z = Interval::around(summary.mean, 1.96 * summary.stdev.unwrap_or(0.0) / (runs as f64).sqrt());
                [summary.low <= Some(TRUTH) && Some(TRUTH) <= summary.high, by_z.holds(TRUTH)]
            }),
        );
    }
    for width in ["10%", "5%", "3%"] {
        let event = format!("The same after `--until ttft_p95:{width}`");
        add(
            &event,
            "stopping on the plain interval",
            of_one_mode(AtLeast(0.93)),
            Box::new(move |shape, draws| until(shape, width, draws)),
        );
    }
    for requests in [200, 500, 2000, 10_000] {
        let event = format!("One run's interval holds the true p95 of an M/M/1 queue at 80% load; {requests} requests");
        let target = if requests >= 500 { AtLeast(0.85) } else { Stated };
        add(
            &event,
            "order statistics",
            [Some(target), None, None],
            Box::new(move |_, draws| within_run(requests, draws)),
        );
    }

    let modes = [
        ("Modes are reported in a metric; 14 runs", 14, 1, 0.02),
        ("The same; 5 runs", 5, 1, 0.02),
        ("Modes are reported in any of 40 metrics; 14 runs", 14, 40, 0.05),
    ];
    for (event, runs, metrics, most) in modes {
        add(
            event,
            "a gap of one deviation",
            [Some(AtMost(most)), Some(AtMost(most)), Some(Stated)],
            Box::new(move |shape, draws| {
                // Strong skew is what looks most like a second mode.
                let cv = if shape == Shape::LogNormal { 0.5 } else { 0.06 };
                let columns: Vec<Vec<_>> =
                    (0..metrics).map(|_| (0..runs).map(|_| shape.draw(cv, draws)).collect()).collect();
                [
                    columns.iter().any(|values| !find_modes(values).is_empty()),
                    columns.iter().any(|values| has_wide_gap(values)),
                ]
            }),
        );
    }
    scenarios.into_iter().chain(crate::starts::scenarios()).chain(crate::traffic::scenarios()).collect()
}

fn changed(shape: Shape, factor: f64) -> Server {
    Server { mean: TRUTH * factor, ..Server::new(shape) }
}

fn false_alarm(before: &RunSet, after: &RunSet) -> [bool; 2] {
    let metrics = compare(before, after, &CompareOptions::default()).metrics;
    let naive = |key: &String| {
        Difference::welch(MeanEstimate::of(&values(before, key))?, MeanEstimate::of(&values(after, key))?)
    };
    [
        metrics.values().any(|change| matches!(change.verdict, Verdict::Better | Verdict::Worse)),
        metrics.keys().filter_map(naive).any(|difference| difference.p_two_sided() < 0.05),
    ]
}

fn gate(before: &RunSet, after: &RunSet) -> GateOutcome {
    let rules = CompareOptions {
        gate: vec![MetricThreshold::Change { key: KEY.into(), limit: LIMIT }],
        ..CompareOptions::default()
    };
    compare(before, after, &rules).gate.unwrap_or(GateOutcome::Inconclusive)
}

fn open_gate(shape: Shape, factor: f64, admits_peeking: bool, draws: &mut Rng) -> GateOutcome {
    let peeking = admits_peeking.then(|| SequentialStopping { from_run: 3, until: Vec::new(), for_gate: true });
    let mut sides =
        [(Server::new(shape), measurement(peeking.clone())), (changed(shape, factor), measurement(peeking))];
    let mut look = |runs: usize| {
        sides.iter_mut().for_each(|(server, measurement)| server.add_run(measurement, draws));
        (runs >= 3)
            .then(|| gate(&RunSet::of("", &sides[0].1), &RunSet::of("", &sides[1].1)))
            .filter(|gate| *gate != GateOutcome::Inconclusive)
    };
    (1..=MAX_RUNS).find_map(&mut look).unwrap_or(GateOutcome::Inconclusive)
}

fn until(shape: Shape, width: &str, draws: &mut Rng) -> [bool; 2] {
    let wanted: tailmark_core::TargetCiWidth =
        format!("{KEY}:{width}").parse().expect("the studies' own widths are sound");
    let mut result =
        measurement(Some(SequentialStopping { from_run: 3, until: vec![wanted.clone()], for_gate: false }));
    let (server, mut own, mut naive) = (Server::new(shape), None, None);
    for runs in 1..=MAX_RUNS {
        server.add_run(&mut result, draws);
        conclude(&mut result);
        let (summary, is_last) = (result.summary[KEY], runs == MAX_RUNS);
        let plain = MeanEstimate { n: runs, mean: summary.mean, variance: summary.stdev.map(|it| it * it) }
            .interval(0.95)
            .filter(|_| runs >= 3);
        naive = naive.or(plain
            .filter(|it| is_last || it.high - summary.mean <= wanted.share * summary.mean)
            .map(|it| it.holds(TRUTH)));
        if own.is_none() && runs >= 3 && (is_last || loose_metrics(&result).is_empty()) {
            own = Some(summary.low <= Some(TRUTH) && Some(TRUTH) <= summary.high);
        }
        if own.and(naive).is_some() {
            break;
        }
    }
    [own, naive].map(|holds| holds == Some(true))
}

fn within_run(requests: usize, draws: &mut Rng) -> [bool; 2] {
    let (load, level) = (0.8, 0.95);
    let (times, truth) = (queue(load, requests, draws), -(1.0_f64 - level).ln() / (1.0 - load));
    let spread = 1.96 * (level * (1.0 - level) / requests as f64).sqrt();
    let by_ranks =
        Sorted::new(times.clone()).map(|sorted| Interval::around(level, spread).map(|level| sorted.quantile(level)));
    let by_sections = Sectioning::new(times).and_then(|sections| sections.interval(|values| values.quantile(level)));
    [by_sections, by_ranks].map(|interval| interval.is_some_and(|interval| interval.holds(truth)))
}

fn has_wide_gap(values: &[f64]) -> bool {
    let deviation = MeanEstimate::of(values).and_then(MeanEstimate::stdev).unwrap_or(0.0);
    Sorted::new(values.into())
        .is_some_and(|sorted| sorted.values().windows(2).any(|pair| pair[1] - pair[0] > deviation))
}
