//! The length of a run where none is given.

use tailmark::spec::{Setting, Settings, Spec};
use tailmark::{Event, ExperimentSpec, RunSpec, Runner, SweepSpec};
use tailmark_analysis::auto_length;
use tailmark_analysis::result::experiment::Experiment;
use tailmark_core::{Budget, RunExtent, TokenUsage, WarningCode};

use super::*;

const FAST: &str = "step_ms=4.7";
const MEDIUM: &str = "step_ms=25,prefill_us_per_token=150";
const SLOW: &str = "step_ms=100,prefill_us_per_token=2000,decode_us_per_seq=5000";
const OF_LENGTH: [WarningCode; 5] = [
    WarningCode::FewSamples,
    WarningCode::CoarseWindow,
    WarningCode::Unsettled,
    WarningCode::LoadStopped,
    WarningCode::NothingMeasured,
];

/// `flags` are `NAME=VALUE`, between spaces.
fn spec<S: Spec>(flags: &str) -> S {
    let settings = flags.split_whitespace().map(|it| it.split_once('=').unwrap());
    S::from_settings(&Settings(settings.map(|(flag, value)| Setting::new(flag, value, 0)).collect())).unwrap()
}

fn simulated(flags: &str) -> RunResult {
    Runner::new(spec::<RunSpec>(&format!("sim=default {flags}"))).run().unwrap()
}

/// By the rule for a real server, against the simulator. It also gives what the pilot spent.
fn as_on_a_server(server: &str, flags: &str, limits: Limits) -> (RunResult, TokenUsage) {
    let mut plan = spec::<RunSpec>(&format!("sim=default {flags}")).plan().unwrap();
    plan.auto_length = plan.auto_length.map(|rule| auto_length(&plan, &[], rule.sets_warmup, false));
    let profile = Profile::open("default", &[server.into()]).unwrap();
    let mut ready = PreparedRun::without_checks(plan.clone(), None, profile.server_info(), limits.budget).unwrap();
    let (mut backend, events, mut spent) = (Simulator::new(profile), Events::silent(), TokenUsage::default());
    ready.plan = Driver { limits, ..Driver::new(&ready, &mut backend, &events) }.choose_length(&plan, 3, 0, &mut spent);
    let mut result = RunResult::new(ready.plan.clone(), 0, ready.environment.clone(), Default::default());
    let limits = Limits { budget: Budget { spent, ..limits.budget }, ..limits };
    Driver { limits, ..Driver::new(&ready, &mut backend, &events) }.repeat(&mut result);
    (result, spent)
}

fn extent(warmup: u64, length: u64) -> RunExtent {
    RunExtent { warmup: RunLength::Time(secs(warmup)), length: RunLength::Time(secs(length)) }
}

fn warnings_of_length(runs: &[Run]) -> Vec<WarningCode> {
    runs.iter().flat_map(|run| &run.warnings).map(|it| it.code).filter(|code| OF_LENGTH.contains(code)).collect()
}

fn fewest_requests(runs: &[Run]) -> u64 {
    runs.iter().map(|run| run.metrics.count("requests")).min().unwrap()
}

#[test]
fn on_a_server_that_allows_it_no_default_warns_of_its_own_length() {
    let loads = ["", "concurrency=64", "gated=8", "rate=1", "rate=5", "workload=agent", "output-tokens=128..256"];
    for (server, load) in [FAST, MEDIUM].into_iter().flat_map(|server| loads.map(|load| (server, load))) {
        let (result, _) = as_on_a_server(server, load, Limits::default());
        assert_eq!(warnings_of_length(&result.runs), [], "{server} {load}");
        assert!(fewest_requests(&result.runs) >= 59, "{server} {load}");
    }
}

#[test]
fn a_fast_server_gets_the_shortest_run_and_a_brief_pilot() {
    for load in ["", "concurrency=32", "rate=20"] {
        let (result, pilot) = as_on_a_server(FAST, load, Limits::default());
        assert_eq!(result.plan.extent(), extent(10, 30), "{load}");
        assert!(pilot.tokens() > 0 && pilot.tokens() < result.spent.tokens() / 10, "{load}");
    }
}

#[test]
fn a_slow_server_gets_no_more_than_the_stated_time() {
    let (result, _) = as_on_a_server(SLOW, "output-tokens=256", Limits::default());
    assert_eq!(result.plan.extent(), extent(60, 120));
    assert!(result.runs.iter().all(|run| run.valid && run.metrics.count("requests") >= 16));
    // It is too slow for p95 even so, and the result says that.
    assert!(result.runs[0].warning(WarningCode::FewSamples).unwrap().metrics.contains(&"ttft_p95_ms".into()));
}

#[test]
fn a_percentile_that_the_slo_names_gets_its_requests() {
    let [plain, with_slo] = ["", "slo=ttft_p99:2s"].map(|flags| as_on_a_server(MEDIUM, flags, Limits::default()).0);
    assert_eq!([plain.plan.length, with_slo.plan.length], [30, 90].map(|it| RunLength::Time(secs(it))));
    // Unasked, p99 draws no warning, but the views still know not to trust it.
    let is_thin =
        |result: &RunResult| result.runs.iter().map(|run| run.is_too_short_for("ttft_p99_ms")).collect::<Vec<_>>();
    assert_eq!([is_thin(&plain), is_thin(&with_slo)], [[true; 3], [false; 3]]);
    assert!(fewest_requests(&with_slo.runs) >= 299 && warnings_of_length(&with_slo.runs).is_empty());
}

#[test]
fn an_overloaded_or_failing_server_gets_no_more_load() {
    for (server, load) in [("max_num_seqs=4", "rate=40"), (SLOW, "rate=4 timeout=50s"), (MEDIUM, "timeout=1s")] {
        assert_eq!(as_on_a_server(server, load, Limits::default()).0.plan.extent(), extent(10, 30), "{load}");
    }
}

#[test]
fn guards_shorten_the_runs_so_that_all_are_made() {
    let by_tokens = Limits { budget: Budget { max_tokens: Some(70_000), ..Budget::default() }, ..Limits::default() };
    let by_time = Limits { max_time: Some(secs(240)), ..Limits::default() };
    assert_eq!(as_on_a_server(MEDIUM, "concurrency=1", Limits::default()).0.plan.length, RunLength::Time(secs(120)));
    for (limits, length) in [(by_tokens, 90), (by_time, 60)] {
        let (result, _) = as_on_a_server(MEDIUM, "concurrency=1", limits);
        assert_eq!((result.plan.length, result.stopped), (RunLength::Time(secs(length)), None));
    }
}

#[test]
fn the_dry_run_prices_the_longest_runs_and_the_pilot() {
    let estimate = |flags: &str| {
        let estimate =
            Runner::new(spec::<RunSpec>(&format!("url=http://127.0.0.1:9 {flags}"))).dry_run().unwrap().estimate;
        (estimate.duration_s.unwrap(), estimate.requests)
    };
    assert_eq!(estimate(""), (30.0 + 3.0 * (60.0 + 120.0), None));
    assert_eq!(estimate("rate=2"), (30.0 + 3.0 * (60.0 + 45.0), Some(690)));
    assert_eq!(estimate("rate=2 warmup=5s"), (3.0 * (5.0 + 45.0), Some(300)));
    assert_eq!(estimate("rate=2 duration=30s"), (120.0, Some(240)));
}

/// A rule that stopped at the 59th reply would leave out the slow requests that were still in flight.
#[test]
fn the_choice_does_not_bias_the_metrics() {
    let mean_e2e = |length: &str| {
        let of_seed = |seed| {
            let flags = format!("concurrency=4 output-tokens=exponential:40:1..400 seed={seed} {length}");
            let (result, _) = as_on_a_server(MEDIUM, &flags, Limits::default());
            (result.summary["e2e_mean_ms"].mean, result.plan.length.to_string())
        };
        let (means, lengths): (Vec<_>, std::collections::BTreeSet<_>) = (0..30).map(of_seed).unzip();
        (means.iter().sum::<f64>() / 30.0, lengths.len())
    };
    let ((chosen, lengths), (long, _)) = (mean_e2e(""), mean_e2e("duration=2m"));
    // The standard error of the ratio is about 1%.
    assert!(lengths > 1 && (chosen / long - 1.0).abs() < 0.03, "{chosen} against {long}, with {lengths} lengths");
}

#[test]
fn simulated_runs_are_long_enough_for_p99() {
    for flags in ["concurrency=1", "rate=0.5 output-tokens=16", &format!("set={SLOW}")] {
        let result = simulated(flags);
        assert!(fewest_requests(&result.runs) >= 299 && warnings_of_length(&result.runs).is_empty(), "{flags}");
    }
}

#[test]
fn a_candidate_runs_as_long_as_its_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("base.json").display().to_string();
    for length in ["", "duration=7s warmup=2s", "requests=40"] {
        let baseline = simulated(&format!("output={path} {length}"));
        let candidate = simulated(&format!("compare={path} set={MEDIUM}"));
        assert_eq!(candidate.plan.extent(), baseline.plan.extent());
    }
    assert_eq!(simulated(&format!("compare={path} duration=5s")).plan.extent(), extent(10, 5));

    // A long simulation is no reason to load a real server for as long.
    assert_eq!(simulated(&format!("output={path} rate=1")).plan.length, RunLength::Time(secs(600)));
    let real =
        Runner::new(spec::<RunSpec>(&format!("url=http://127.0.0.1:9 rate=1 compare={path}"))).dry_run().unwrap();
    assert_eq!(real.plan.longest().length, RunLength::Time(secs(90)));
}

#[test]
fn each_point_of_a_sweep_has_its_own_length_or_the_baselines() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("base.json").display().to_string();
    let sweep =
        |flags: String| Runner::new(spec::<SweepSpec>(&format!("sim=default concurrency=1,16 {flags}"))).run().unwrap();
    let (baseline, slower) = (sweep(format!("output={path}")), sweep(format!("compare={path} set=step_ms=9")));
    for result in [&baseline, &slower] {
        let extents: Vec<_> = result.points.iter().map(|point| result.measurement_at(point).plan.extent()).collect();
        assert_eq!(extents, [extent(10, 120), extent(10, 30)]);
        assert!(result.points[0].runs.iter().all(|run| run.window.unwrap().span() == secs(120)));
    }
    assert!(baseline.points.iter().all(|point| warnings_of_length(&point.runs).is_empty()));
}

#[test]
fn all_arms_and_rounds_of_an_experiment_have_one_length_also_after_a_resume() {
    let file = "repeats = 2\n[run]\nsim = 'default'\nconcurrency = 2\n\
                [[arm]]\nname = 'A'\n[[arm]]\nname = 'B'\nset = 'step_ms=15'";
    let folder = tempfile::tempdir().unwrap();
    let spec = ExperimentSpec::from_toml(file).unwrap().output(folder.path().join("r.json"));
    let (cancel, pilots) = (Cancel::default(), std::cell::Cell::new(0));
    let run = |spec: ExperimentSpec, cancel_with: Cancel| -> Experiment {
        let follow = |event: Event| match event {
            Event::PilotStarted(_) => pilots.set(pilots.get() + 1),
            Event::JobEnded(_) => cancel.cancel(),
            _ => {}
        };
        Runner::new(spec).cancel_with(cancel_with).on_event(follow).run().unwrap()
    };
    assert!(run(spec.clone(), cancel.clone()).partial);
    let whole = run(spec.resume(true), Cancel::default());
    let windows = whole.arms.iter().flat_map(|arm| &arm.result.runs).map(|run| run.window.unwrap().span());
    let RunLength::Time(length) = whole.arms[1].result.plan.length else { panic!("it has no duration") };
    assert_eq!((windows.collect::<Vec<_>>(), pilots.get()), (vec![length; 4], 1));
    assert!(length > secs(30) && whole.arms[0].result.plan.extent() == whole.arms[1].result.plan.extent());
}
