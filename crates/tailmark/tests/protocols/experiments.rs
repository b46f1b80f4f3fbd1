//! Whole experiments, in an environment that exists only in virtual time.

use std::collections::VecDeque;

use tailmark::Event;
use tailmark::experiment::*;
use tailmark_analysis::result::eval::Drift;
use tailmark_analysis::result::experiment::*;
use tailmark_analysis::result::{ResultKind, Verdict};
use tailmark_core::eval::Replies;
use tailmark_core::random::Rng;
use tailmark_core::{BackendError, Environment, GateOutcome, TokenUsage, WarningCode};
use tailmark_util::file::FileError;

use super::*;

const START: Nanos = Nanos::from_secs(120);
const RUN: Nanos = Nanos::from_secs(600);
const TTFT: &str = "ttft_p95_ms";

/// Its machine gets slower by `drift` an hour, and each arm has a `slowness` of its own.
struct VirtualEnv<'a> {
    config: &'a ExperimentConfig,
    now: Nanos,
    noise: Rng,
    drift: f64,
    slowness: Vec<f64>,
    /// For the next server starts; after them, 1000.
    pools: VecDeque<Result<u64, ()>>,
    refusals: u32,
    interrupts_at: Nanos,
    /// All that was started and ended.
    calls: Vec<&'static str>,
    saves: Vec<Experiment>,
}

impl<'a> VirtualEnv<'a> {
    fn of(config: &'a ExperimentConfig, seed: u64) -> Self {
        let (slowness, noise) = (vec![1.0; config.arms.len()], Rng::new(seed));
        let (pools, calls, saves) = <_>::default();
        Self {
            config,
            now: Nanos::ZERO,
            noise,
            drift: 0.0,
            slowness,
            pools,
            refusals: 0,
            interrupts_at: Nanos::MAX,
            calls,
            saves,
        }
    }

    fn run(&mut self) -> Experiment {
        self.resume(register(self.config, Environment::default(), 0))
    }

    fn resume(&mut self, mut result: Experiment) -> Experiment {
        amend(&mut result, &self.config.registration);
        execute(self.config, self, &mut result);
        let count = |what| self.calls.iter().filter(|it| **it == what).count();
        assert_eq!([count("start"), count("rent")], [count("stop"), count("release")]);
        result
    }
}

impl ExperimentEnv for VirtualEnv<'_> {
    fn elapsed(&self) -> Nanos {
        self.now
    }

    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::default()
    }

    fn is_interrupted(&self) -> bool {
        self.now >= self.interrupts_at
    }

    fn pause(&mut self, span: Nanos) {
        self.now += span;
    }

    fn provision_host(&mut self, _: usize, _: Nanos) -> Host {
        self.calls.push("rent");
        self.now += if self.config.host_attempts.is_some() { secs(1800) } else { Nanos::ZERO };
        let refusal = (self.refusals > 0).then(|| "its driver is old".into());
        self.refusals = self.refusals.saturating_sub(1);
        Host { refused: refusal, ..Host::default() }
    }

    fn release_host(&mut self) -> Option<String> {
        self.calls.push("release");
        None
    }

    fn start_server(&mut self, context: &JobContext, _: Option<&str>) -> Result<ServerReady, StartError> {
        self.calls.push("start");
        self.now = context.deadline.min(self.now + START);
        match self.pools.pop_front().unwrap_or(Ok(1000)) {
            _ if self.now == context.deadline => Err(StartError::Stopped),
            Ok(tokens) => Ok(ServerReady { kv_tokens: Some(tokens), spent: context.spent }),
            Err(()) => Err(StartError::Failed("it exited".into())),
        }
    }

    fn measure(&mut self, context: &JobContext) -> Result<JobOutput, BackendError> {
        let job = &self.config.stages[context.stage].jobs[context.job];
        self.now = context.deadline.min(self.now + RUN);
        let stops =
            [(self.is_interrupted(), StopReason::Interrupted), (self.now == context.deadline, StopReason::MaxTime)];
        let mut run = Run { valid: true, stopped: stops.into_iter().find(|it| it.0).map(|it| it.1), ..Run::default() };
        let machine = (self.drift * self.now.secs() / 3600.0).exp();
        run.metrics.set(TTFT, 100.0 * machine * self.slowness[job.arm] * self.noise.log_normal(0.02));
        let spent = context.spent.plus(TokenUsage::new(10, 5));
        Ok(JobOutput {
            plan: job.plan.clone(),
            environment: Environment::default(),
            warnings: Vec::new(),
            run,
            spent,
            server_loss: None,
        })
    }

    fn run_command(&mut self, _: &JobContext) -> CommandOutput {
        CommandOutput { exit_code: Some(1), ..<_>::default() }
    }

    fn stop_server(&mut self) -> ServerShutdown {
        self.calls.push("stop");
        ServerShutdown::default()
    }

    fn read_answers(&mut self, file: &str, _: ResultKind) -> Result<StoredAnswers, FileError> {
        Err(FileError::new(file.as_ref(), "was never written"))
    }

    fn save_drift(&mut self, _: &str, _: &Drift, _: &Replies) -> Result<(), FileError> {
        Ok(())
    }

    fn save(&mut self, result: &Experiment) -> Result<(), FileError> {
        self.saves.push(result.clone());
        Ok(())
    }

    fn emit(&mut self, _: Event) {}
}

fn stage(name: Option<&str>, repeats: u32) -> Stage {
    let setting = StageLoad { stage: name.map(String::from), load: None };
    let plan = Plan { repeat: n(repeats), ..Plan::default() };
    let job =
        |arm| Job { arm, setting: setting.clone(), definition: "first".into(), plan: plan.clone(), gate: Vec::new() };
    Stage {
        name: setting.stage.clone(),
        needs: Vec::new(),
        is_selected: true,
        jobs: vec![job(0), job(1)],
        kind: StageKind::Runs,
    }
}

fn config(repeats: u32) -> ExperimentConfig {
    let arm = |name: &str| Arm { name: name.into(), shape: Some(name.into()), ..Arm::default() };
    let (metrics, gates, predictions, sealed) = <_>::default();
    ExperimentConfig {
        registration: Preregistration {
            at: <_>::default(),
            file: "a\n".into(),
            sha256: "a".into(),
            metrics,
            gates,
            predictions,
            sealed,
        },
        seed: 0,
        arms: vec![arm("A"), arm("B")],
        stages: vec![stage(None, repeats)],
        discard_first_start: true,
        start_attempts: 3,
        host_attempts: None,
        price_per_hour: None,
        token_prices: None,
        max_time: None,
        max_cost: None,
        margin: 0.02,
        inconclusive_fails: false,
    }
}

fn expect(range: &str) -> PredictedChange {
    PredictedChange { arm: "B".into(), load: None, metric: TTFT.into(), range: range.parse().unwrap() }
}

fn outcomes(result: &Experiment, arm: &str) -> Vec<BootOutcome> {
    result.boots.iter().filter(|start| start.arm == arm).map(|start| start.outcome).collect()
}

fn share_of_experiments(slowness: f64, drift: f64, verdicts: &[Verdict]) -> f64 {
    let is_hit = |seed: &u64| {
        let config = ExperimentConfig { seed: *seed, ..config(8) };
        let result = VirtualEnv { drift, slowness: vec![1.0, slowness], ..VirtualEnv::of(&config, *seed) }.run();
        verdicts.contains(&result.comparisons[0].comparison.metrics[TTFT].verdict)
    };
    (0..400).filter(is_hit).count() as f64 / 400.0
}

#[test]
fn a_drifting_machine_favours_no_arm_and_hides_no_change() {
    // The machine slows by 37% over the experiment, which is many times the noise of a run and the change.
    for drift in [0.0, 0.1] {
        assert!(share_of_experiments(1.0, drift, &[Verdict::Better, Verdict::Worse]) <= 0.07, "{drift}");
    }
    assert!(share_of_experiments(1.06, 0.1, &[Verdict::Worse]) >= 0.9);
}

#[test]
fn a_first_server_start_is_discarded_and_a_wrong_pool_tried_again() {
    use BootOutcome::*;
    let mut config = config(3);
    config.stages[0].jobs.pop();
    let pools = [950, 1000, 990, 1000, 1, 2, 3].map(Ok).into();
    let result = VirtualEnv { pools, ..VirtualEnv::of(&config, 0) }.run();
    assert_eq!(outcomes(&result, "A"), [Discarded, Measured, Rejected, Measured, Rejected, Rejected, Rejected]);
    let runs = &result.arms[0].result.runs;
    assert_eq!(
        runs.iter().map(|run| (run.valid, run.boot)).collect::<Vec<_>>(),
        [(true, Some(2)), (true, Some(4)), (false, Some(7))]
    );
    assert!(runs[2].warns(WarningCode::WrongPool));
}

#[test]
fn a_server_that_never_starts_fails_its_gate_and_is_given_up() {
    let mut config = ExperimentConfig { discard_first_start: false, ..config(10) };
    config.stages[0].jobs[1].gate = vec!["ttft_p95:10%".parse().unwrap()];
    let arms = schedule(&config.stages[0], 0).into_iter().map(|slot| slot.job).take(6);
    let pools = arms.map(|arm| if arm == 0 { Ok(1000) } else { Err(()) }).collect();
    let result = VirtualEnv { pools, ..VirtualEnv::of(&config, 0) }.run();
    assert_eq!([0, 1].map(|arm| result.arms[arm].result.runs.len()), [10, 3]);
    assert!(result.arms[1].abandoned.is_some() && !result.partial);
    assert_eq!(result.gate, Some(GateOutcome::Fail));
}

#[test]
fn an_experiment_killed_after_any_save_is_resumed_with_no_run_lost_or_doubled() {
    let config = config(4);
    let mut env = VirtualEnv::of(&config, 0);
    env.run();
    for saved in env.saves {
        let saved: Experiment = serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap();
        let result = VirtualEnv::of(&config, 1).resume(saved.clone());
        for (before, after) in saved.arms.iter().zip(&result.arms) {
            assert!(after.result.runs.starts_with(&before.result.runs));
            assert_eq!(after.result.runs.iter().map(|run| run.round.unwrap()).collect::<Vec<_>>(), [0, 1, 2, 3]);
        }
        assert_eq!(result.comparisons[0].comparison.pairs, Some(4));
        assert!(!result.partial && result.amendments.is_empty());
    }
}

#[test]
fn predictions_are_registered_first_and_judged_even_when_withdrawn() {
    let mut first = config(8);
    first.registration.predictions = ["+10%..+30%", "-5%..+5%", "+20%..+21%"].map(expect).into();
    let mut env = VirtualEnv { slowness: vec![1.0, 1.2], interrupts_at: secs(7000), ..VirtualEnv::of(&first, 0) };
    let half = env.run();
    assert!(env.saves[0].registration == first.registration && env.saves[0].boots.is_empty());
    assert_eq!(
        (half.stopped, half.arms.iter().map(|arm| arm.cut_runs.len()).sum()),
        (Some(ExperimentStop::Interrupted), 1)
    );
    assert!(half.predictions.iter().all(|prediction| prediction.outcome == PredictionOutcome::Unresolved));

    let mut second = config(8);
    second.registration = Preregistration {
        file: "b\n".into(),
        sha256: "b".into(),
        predictions: vec![expect("0%..")],
        ..first.registration.clone()
    };
    let result = VirtualEnv { slowness: vec![1.0, 1.2], ..VirtualEnv::of(&second, 1) }.resume(half);
    use PredictionOutcome::*;
    let judged: Vec<_> = result.predictions.iter().map(|it| (it.outcome, it.amendment)).collect();
    assert_eq!(judged, [(Confirmed, None), (Refuted, None), (Unresolved, None), (Confirmed, Some(1))]);
    assert_eq!((result.amendments[0].changes.join(" "), result.amendments[0].after_runs), ("- a + b".into(), 9));
}

#[test]
fn an_arm_that_was_redefined_is_measured_anew_with_its_rivals() {
    let mut config = config(3);
    let before = VirtualEnv::of(&config, 0).run();
    (config.stages[0].jobs[1].definition, config.registration.sha256) = ("second".into(), "b".into());
    let after = VirtualEnv::of(&config, 1).resume(before.clone());
    assert_eq!(after.superseded, before.arms);
    assert!(
        after.arms.iter().zip(&before.arms).all(|(new, old)| new.result.runs.len() == 3 && new.folder != old.folder)
    );
}

#[test]
fn a_gate_that_was_never_tested_or_was_withdrawn_does_not_pass() {
    let mut gated = config(3);
    gated.stages[0].jobs[1].gate = vec!["ttft_p95:10%".parse().unwrap()];
    gated.registration.gates = vec!["B: ttft_p95:10%".into()];
    let failed = VirtualEnv { slowness: vec![1.0, 2.0], ..VirtualEnv::of(&gated, 0) }.run();
    assert_eq!(failed.gate, Some(GateOutcome::Fail));
    let mut ungated = config(3);
    ungated.registration.sha256 = "b".into();
    assert_eq!(VirtualEnv::of(&ungated, 0).resume(failed).gate, Some(GateOutcome::Inconclusive));
    gated.max_time = Some(secs(300));
    assert_eq!(VirtualEnv::of(&gated, 0).run().gate, Some(GateOutcome::Inconclusive));
}

#[test]
fn a_failed_or_missing_stage_skips_those_that_need_it() {
    for (is_selected, words) in
        [(true, "it needs cheap, which failed: its command ended with exit code 1"), (false, "has not finished")]
    {
        let cheap = Stage { kind: StageKind::Command, is_selected, ..stage(Some("cheap"), 1) };
        let config = ExperimentConfig {
            stages: vec![cheap, Stage { needs: vec![0], ..stage(Some("costly"), 5) }, stage(Some("other"), 1)],
            ..config(1)
        };
        let result = VirtualEnv::of(&config, 0).run();
        assert_eq!([1, 2].map(|at| result.stages[at].outcome), [StageOutcome::Skipped, StageOutcome::Passed]);
        assert!(result.stages[1].reason.as_ref().unwrap().contains(words));
        assert_eq!(result.arms.iter().map(|arm| arm.result.runs.len()).collect::<Vec<_>>(), [0, 0, 1, 1]);
    }
}

#[test]
fn a_crash_fails_a_gate_on_answers_and_bars_its_arm_from_all_that_follows() {
    let mut quality = Stage { kind: StageKind::Answers(ResultKind::Eval), ..stage(Some("quality"), 1) };
    quality.jobs[1].gate = vec!["accuracy:-1".parse().unwrap()];
    let later = |name, need| Stage { needs: vec![need], ..stage(Some(name), 2) };
    let config = ExperimentConfig { stages: vec![quality, later("load", 0), later("soak", 1)], ..config(1) };
    let result = VirtualEnv { pools: [Err(()); 2].into(), ..VirtualEnv::of(&config, 0) }.run();
    assert_eq!((result.gate, result.boots.len()), (Some(GateOutcome::Fail), 2));
    assert_eq!([1, 2].map(|at| result.stages[at].outcome), [StageOutcome::Skipped; 2]);
}

#[test]
fn refused_hosts_are_paid_for_and_limits_end_the_experiment() {
    let rented = || ExperimentConfig { host_attempts: Some(3), price_per_hour: Some(4.0), ..config(20) };
    let result = VirtualEnv { refusals: 9, ..VirtualEnv::of(&rented(), 0) }.run();
    assert_eq!((result.stopped, result.hosts.len(), result.cost.dollars), (Some(ExperimentStop::NoHost), 3, Some(6.0)));

    let limits = [(Some(secs(3 * 3600)), None, ExperimentStop::MaxHours), (None, Some(12.0), ExperimentStop::MaxCost)];
    for (max_time, max_cost, stop) in limits {
        let mut config = ExperimentConfig { max_time, max_cost, ..rented() };
        config.stages[0].jobs[1].gate = vec!["ttft_p95:50%".parse().unwrap()];
        let result = VirtualEnv { refusals: 1, ..VirtualEnv::of(&config, 0) }.run();
        assert_eq!((result.stopped, result.hosts.len(), result.gate), (Some(stop), 2, Some(GateOutcome::Inconclusive)));
        assert!((result.cost.dollars.unwrap() - 12.0).abs() < 1e-6 && (result.cost.hours - 3.0).abs() < 1e-6);
        // The limit holds for all invocations together, so nothing more is rented.
        assert_eq!(VirtualEnv::of(&config, 0).resume(result).hosts.len(), 2);
    }
}
