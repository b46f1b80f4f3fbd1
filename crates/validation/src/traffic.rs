//! Noise between samples of traffic, on the simulator, whose long run is the truth.

use std::num::NonZeroU32;

use tailmark::{Driver, Events, PreparedRun};
use tailmark_analysis::result::{ReproducibilityVerdict, RunResult};
use tailmark_analysis::{RunSet, compare, has_runs_enough};
use tailmark_core::random::Rng;
use tailmark_core::{Arrivals, Budget, GateOutcome, LoadModel, Nanos, Plan, Rate, RunLength, metric};
use tailmark_sim::{Profile, Simulator};

use crate::scenario::{Scenario, Target};
use crate::starts::{gate_of_ten_percent, plan_gate};
use crate::world::KEY;

/// A trial simulates many runs, so these rows have this many times fewer.
const COST: u64 = 20;
const ONE_TRACE: &str = "one trace for all runs";
const LONG_RUN_REQUESTS: u64 = 10_000;

#[derive(Clone)]
struct Case {
    settings: String,
    plan: Plan,
}

fn open(rate: f64) -> LoadModel {
    LoadModel::Open { rate: Rate::nearest(rate), arrivals: Arrivals::Poisson, cap: None }
}

impl Case {
    fn new(settings: &str, rate: f64, draws: &mut Rng) -> Self {
        let plan = Plan { shape: open(rate), vary_seed: true, seed: draws.below(1 << 50), ..Plan::default() };
        Self { settings: settings.into(), plan }
    }

    fn mixed(settings: &str, draws: &mut Rng) -> Self {
        Self::new(settings, 8.0, draws).with(|plan| {
            let mix: tailmark_core::Mix = "70:200/100,20:1000/300,10:6000/600".parse().expect("the mix is sound");
            [plan.prompt_tokens, plan.output_tokens] = ["200..6000", "100..600"].map(|it| it.parse().expect("sound"));
            plan.mix = Some(mix);
        })
    }

    /// With `slots` sequences at most, at a share of its highest throughput that is drawn from `loads`.
    fn random(slots: u64, loads: [f64; 2], draws: &mut Rng) -> Self {
        let (step_ms, per_sequence) = (8 + draws.below(30), draws.below(400));
        let settings = format!("step_ms={step_ms},decode_us_per_seq={per_sequence},max_num_seqs={slots}");
        let (prompt, reply) = (100 + draws.below(900), 16 + draws.below(48));
        let lengths = [format!("lognormal:{prompt}:{}", prompt / 2), format!("{}..{}", reply / 2, 3 * reply / 2)];
        let case = Self::new(&settings, 1.0, draws).with(|plan| {
            [plan.prompt_tokens, plan.output_tokens] = lengths.map(|it| it.parse().expect("the lengths are sound"));
        });
        let concurrency = NonZeroU32::new(2 * slots as u32).expect("it has slots");
        let highest = case
            .with(|plan| plan.shape = LoadModel::Closed { concurrency })
            .long_run(1000 + 20 * slots, metric::REQUEST_RATE);
        case.with(|plan| plan.shape = open(highest * (loads[0] + (loads[1] - loads[0]) * draws.uniform())))
    }

    fn with(&self, change: impl FnOnce(&mut Plan)) -> Self {
        let mut case = self.clone();
        change(&mut case.plan);
        case
    }

    fn set(&self, more: &str) -> Self {
        Self { settings: format!("{},{more}", self.settings), ..self.clone() }
    }

    fn one_trace(&self) -> Self {
        self.with(|plan| plan.vary_seed = false)
    }

    /// `prepare` may change the number of runs.
    fn measure_until(
        &self,
        prepare: impl FnOnce(&mut RunResult),
        is_decided: &dyn Fn(&RunResult) -> bool,
    ) -> RunResult {
        let profile = Profile::open("default", std::slice::from_ref(&self.settings)).expect("its settings are sound");
        let ready = PreparedRun::without_checks(self.plan.clone(), None, profile.server_info(), Budget::default());
        let ready = ready.expect("its requests fit");
        let mut result = RunResult::new(ready.plan.clone(), 0, ready.environment.clone(), Default::default());
        prepare(&mut result);
        let ready = PreparedRun { plan: result.plan.clone(), ..ready };
        Driver::new(&ready, &mut Simulator::new(profile), &Events::silent()).repeat_until(&mut result, is_decided);
        result
    }

    fn measure(&self) -> RunResult {
        self.measure_until(|_| (), &|_| true)
    }

    fn long_run(&self, requests: u64, key: &str) -> f64 {
        let long = self.with(|plan| {
            (plan.length, plan.repeat, plan.seed) = (RunLength::Requests(requests), NonZeroU32::MIN, !plan.seed >> 11)
        });
        long.measure().summary[key].mean
    }

    /// A baseline of `runs`, and a gate on the same server with the `change`d settings and jitter of its own.
    fn passes_gate(&self, runs: u32, change: &str) -> bool {
        let repeat = NonZeroU32::new(runs).expect("it has runs");
        let (baseline, rules) =
            (RunSet::of("", &self.with(|plan| plan.repeat = repeat).measure()), gate_of_ten_percent());
        let is_decided = |result: &RunResult| has_runs_enough(&baseline, &RunSet::of("", result), &rules);
        let prepare = |result: &mut RunResult| plan_gate(&baseline, result, &rules);
        let current = self.set(change).set("jitter_seed=1").measure_until(prepare, &is_decided);
        compare(&baseline, &RunSet::of("", &current), &rules).gate == Some(GateOutcome::Pass)
    }

    /// By tailmark's rule, and by whether every run of one trace was inside the limit.
    fn meets(&self, slo: &str) -> [bool; 2] {
        let case = self.with(|plan| plan.slo = slo.parse().expect("the SLO is sound"));
        let is_inside = case.one_trace().measure().runs.iter().flat_map(|run| &run.slo).all(|check| check.met);
        [case.measure().slo_met == Some(true), is_inside]
    }

    /// With new traffic for each run, and with one trace.
    fn both(&self, happens: impl Fn(&Self) -> bool) -> [bool; 2] {
        [happens(self), happens(&self.one_trace())]
    }
}

fn scenario(event: &str, target: Target, trial: impl Fn(&mut Rng) -> [bool; 2] + Sync + 'static) -> Scenario {
    Scenario::new(event, ONE_TRACE, [Some(target), None, None], move |_, draws| trial(draws)).costing(COST)
}

pub(crate) fn scenarios() -> Vec<Scenario> {
    gates().into_iter().chain(slos()).chain(reproducibility()).collect()
}

fn gates() -> Vec<Scenario> {
    use Target::{AtLeast, AtMost, Stated};
    let rows = [
        (
            "Simulator, `mixed` at 8 req/s: 20 slots in place of 24 pass a 10% gate on TTFT p95; a baseline of ten runs",
            10,
            20,
            AtMost(0.1),
        ),
        ("An unchanged server passes that gate within ten runs", 10, 24, AtLeast(0.85)),
        ("20 slots pass it against a baseline of three runs", 3, 20, AtMost(0.1)),
        ("An unchanged server passes it against a baseline of three runs", 3, 24, Stated),
    ];
    let of_row = |(event, runs, slots, target): (&str, u32, u32, Target)| {
        let change = format!("max_num_seqs={slots}");
        scenario(event, target, move |draws| {
            Case::mixed("max_num_seqs=24", draws).both(|it| it.passes_gate(runs, &change))
        })
    };
    let random = |event, runs| {
        scenario(event, AtMost(0.1), move |draws| {
            loop {
                let slots = 8 + draws.below(24);
                let (case, change) =
                    (Case::random(slots, [0.3, 0.75], draws), format!("max_num_seqs={}", slots * 5 / 6));
                if case.set(&change).long_run(LONG_RUN_REQUESTS, KEY) > 1.2 * case.long_run(LONG_RUN_REQUESTS, KEY) {
                    break case.both(|it| it.passes_gate(runs, &change));
                }
            }
        })
        .costing(5 * COST)
    };
    let ten = random(
        "Random servers: fewer slots, which cost 20% or more in the long run, pass it; a baseline of ten runs",
        10,
    );
    rows.map(of_row).into_iter().chain([ten, random("The same; a baseline of three runs", 3)]).collect()
}

fn slos() -> Vec<Scenario> {
    use Target::{AtLeast, AtMost, Stated};
    let rows = [
        (
            "Simulator, 4 slots: `ttft_p99:2s` is called met at 11.5 req/s, where the long run has 2.3 to 4.6 s",
            11.5,
            AtMost(0.1),
        ),
        ("The same at 12.3 req/s, which it can't keep up with", 12.3, AtMost(0.1)),
        ("The same at 9 req/s, where the long run has 0.6 s", 9.0, AtLeast(0.85)),
    ];
    let of_row = |(event, rate, target): (&str, f64, Target)| {
        scenario(event, target, move |draws| Case::new("max_num_seqs=4", rate, draws).meets("ttft_p99:2s"))
    };
    let random = [
        (
            "Random servers at 50% to 100% of their throughput: a limit that the long run passes by 25% is called met",
            [0.5, 1.0],
            0.8,
            AtMost(0.1),
        ),
        ("The same at 30% to 80%, with a limit of three times the long run's value", [0.3, 0.8], 3.0, Stated),
    ];
    let of_random = |(event, loads, factor, target): (&str, [f64; 2], f64, Target)| {
        scenario(event, target, move |draws| {
            let case = Case::random(4 + draws.below(28), loads, draws);
            let metric = ["ttft_p95", "ttft_p99", "e2e_p95", "e2e_p99"][draws.below(4) as usize];
            let limit = Nanos::from_millis_f64(factor * case.long_run(LONG_RUN_REQUESTS, &format!("{metric}_ms")));
            case.meets(&format!("{metric}:{}ms", limit.millis()))
        })
        .costing(2 * COST)
    };
    let event = "Random servers with room for 256 to 1,024 sequences, at 105% to 120% of their throughput: `ttft_p99:2s` is called met";
    let overloaded = scenario(event, AtMost(0.1), |draws| {
        Case::random(256 + draws.below(768), [1.05, 1.2], draws).meets("ttft_p99:2s")
    });
    rows.map(of_row).into_iter().chain(random.map(of_random)).chain([overloaded.costing(10 * COST)]).collect()
}

fn reproducibility() -> Vec<Scenario> {
    let rows = [
        ("Random steady servers pass Reproducibility", 0.005, Target::AtLeast(0.9)),
        ("Random servers whose speed varies by 20% from run to run pass it", 0.2, Target::Stated),
    ];
    let of_row = |(event, jitter, target): (&str, f64, Target)| {
        scenario(event, target, move |draws| {
            let case = Case::random(4 + draws.below(28), [0.2, 0.8], draws).set(&format!("run_jitter={jitter}"));
            case.both(|it| it.measure().reproducibility.verdict == ReproducibilityVerdict::Pass)
        })
    };
    rows.map(of_row).into()
}
