//! Whole studies, on a site that exists only in virtual time.

use std::collections::VecDeque;

use tailmark::eval::EvalOrDrift;
use tailmark::experiment::{JobOutput, *};
use tailmark_analysis::result::experiment::*;
use tailmark_analysis::result::{ResultKind, Verdict};
use tailmark_core::random::Rng;
use tailmark_core::{Environment, GateOutcome, TokenUsage, WarningCode};
use tailmark_util::file::FileError;

use super::*;

const BOOT: Nanos = Nanos::from_secs(120);
const RUN: Nanos = Nanos::from_secs(600);
const TTFT: &str = "ttft_p95_ms";

/// Its machine gets slower by `drift` an hour, and each arm has a `slowness` of its own.
struct World<'a> {
    study: &'a ExperimentConfig,
    now: Nanos,
    luck: Rng,
    drift: f64,
    slowness: Vec<f64>,
    /// For the next boots; after them, 1000.
    pools: VecDeque<Result<u64, ()>>,
    refusals: u32,
    interrupts_at: Nanos,
    /// All that was started and ended.
    diary: Vec<&'static str>,
    saves: Vec<Experiment>,
}

impl<'a> World<'a> {
    fn of(study: &'a ExperimentConfig, seed: u64) -> Self {
        let (slowness, luck) = (vec![1.0; study.arms.len()], Rng::new(seed));
        let (pools, diary, saves) = <_>::default();
        Self {
            study,
            now: Nanos::ZERO,
            luck,
            drift: 0.0,
            slowness,
            pools,
            refusals: 0,
            interrupts_at: Nanos::MAX,
            diary,
            saves,
        }
    }

    fn conduct(&mut self) -> Experiment {
        self.resume(register(self.study, Environment::default(), 0))
    }

    fn resume(&mut self, mut result: Experiment) -> Experiment {
        amend(&mut result, &self.study.registration);
        conduct(self.study, self, &mut result);
        let count = |what| self.diary.iter().filter(|it| **it == what).count();
        assert_eq!([count("start"), count("rent")], [count("stop"), count("release")]);
        result
    }
}

impl ExperimentEnv for World<'_> {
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

    fn rent(&mut self, _: usize, _: Nanos) -> ProvisionedHost {
        self.diary.push("rent");
        self.now += if self.study.rents { secs(1800) } else { Nanos::ZERO };
        let refusal = (self.refusals > 0).then(|| "its driver is old".into());
        self.refusals = self.refusals.saturating_sub(1);
        ProvisionedHost { values: <_>::default(), price_per_hour: None, refusal }
    }

    fn release(&mut self) -> Option<String> {
        self.diary.push("release");
        None
    }

    fn start(&mut self, errand: &JobContext, _: Option<&str>) -> Result<ServerReady, StartError> {
        self.diary.push("start");
        self.now = errand.deadline.min(self.now + BOOT);
        match self.pools.pop_front().unwrap_or(Ok(1000)) {
            _ if self.now == errand.deadline => Err(StartError::Ended),
            Ok(tokens) => Ok(ServerReady { kv_tokens: Some(tokens), spent: errand.spent }),
            Err(()) => Err(StartError::Failed("it exited".into())),
        }
    }

    fn measure(&mut self, errand: &JobContext) -> Result<JobOutput, String> {
        let job = &self.study.stages[errand.stage].jobs[errand.job];
        self.now = errand.deadline.min(self.now + RUN);
        let stops =
            [(self.is_interrupted(), StopReason::Interrupted), (self.now == errand.deadline, StopReason::MaxTime)];
        let mut run = Run { valid: true, stopped: stops.into_iter().find(|it| it.0).map(|it| it.1), ..Run::default() };
        let machine = (self.drift * self.now.secs() / 3600.0).exp();
        run.metrics.set(TTFT, 100.0 * machine * self.slowness[job.arm] * self.luck.log_normal(0.02));
        let spent = errand.spent.plus(TokenUsage::new(10, 5));
        Ok(JobOutput {
            plan: job.plan.clone(),
            environment: Environment::default(),
            warnings: Vec::new(),
            run,
            spent,
            loss: None,
        })
    }

    fn command(&mut self, _: &JobContext) -> CommandOutput {
        CommandOutput { exit_code: Some(1), ..<_>::default() }
    }

    fn stop(&mut self) -> ServerShutdown {
        self.diary.push("stop");
        ServerShutdown::default()
    }

    fn read_answers(&mut self, file: &str, _: ResultKind) -> Result<EvalOrDrift, FileError> {
        Err(FileError::new(file.as_ref(), "was never written"))
    }

    fn save_answers(&mut self, _: &str, _: &EvalOrDrift) -> Result<(), FileError> {
        Ok(())
    }

    fn save(&mut self, result: &Experiment) -> Result<(), FileError> {
        self.saves.push(result.clone());
        Ok(())
    }

    fn tell(&mut self, _: Event) {}
}

fn stage(name: Option<&str>, repeats: u32) -> Stage {
    let setting = StageLoad { stage: name.map(String::from), load: None };
    let plan = Plan { repeat: n(repeats), ..Plan::default() };
    let job =
        |arm| Job { arm, setting: setting.clone(), definition: "first".into(), plan: plan.clone(), gate: Vec::new() };
    Stage {
        name: setting.stage.clone(),
        needs: Vec::new(),
        is_wanted: true,
        repeats,
        jobs: vec![job(0), job(1)],
        is_command: false,
        answers: None,
    }
}

fn study(repeats: u32) -> ExperimentConfig {
    let arm = |name: &str| Arm {
        name: name.into(),
        shape: Some(name.into()),
        kv_tokens: None,
        kv_tolerance: 0.0,
        place: None,
    };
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
        discard_first_boot: true,
        boot_attempts: 3,
        host_attempts: 3,
        rents: false,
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
    result.boots.iter().filter(|boot| boot.arm == arm).map(|boot| boot.outcome).collect()
}

fn share_of_studies(slowness: f64, drift: f64, verdicts: &[Verdict]) -> f64 {
    let is_hit = |seed: &u64| {
        let study = ExperimentConfig { seed: *seed, ..study(8) };
        let result = World { drift, slowness: vec![1.0, slowness], ..World::of(&study, *seed) }.conduct();
        verdicts.contains(&result.comparisons[0].comparison.metrics[TTFT].verdict)
    };
    (0..400).filter(is_hit).count() as f64 / 400.0
}

#[test]
fn a_drifting_machine_favours_no_arm_and_hides_no_change() {
    // The machine slows by 37% over the study, which is many times the luck of a run and the change.
    for drift in [0.0, 0.1] {
        assert!(share_of_studies(1.0, drift, &[Verdict::Better, Verdict::Worse]) <= 0.07, "{drift}");
    }
    assert!(share_of_studies(1.06, 0.1, &[Verdict::Worse]) >= 0.9);
}

#[test]
fn a_first_boot_is_discarded_and_a_wrong_pool_tried_again() {
    use BootOutcome::*;
    let mut study = study(3);
    study.stages[0].jobs.pop();
    let pools = [950, 1000, 990, 1000, 1, 2, 3].map(Ok).into();
    let result = World { pools, ..World::of(&study, 0) }.conduct();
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
    let mut study = ExperimentConfig { discard_first_boot: false, ..study(10) };
    study.stages[0].jobs[1].gate = vec!["ttft_p95:10%".parse().unwrap()];
    let arms = schedule(&study.stages[0], 0).into_iter().map(|slot| slot.job).take(6);
    let pools = arms.map(|arm| if arm == 0 { Ok(1000) } else { Err(()) }).collect();
    let result = World { pools, ..World::of(&study, 0) }.conduct();
    assert_eq!([0, 1].map(|arm| result.arms[arm].result.runs.len()), [10, 3]);
    assert!(result.arms[1].abandoned.is_some() && !result.partial);
    assert_eq!(result.gate, Some(GateOutcome::Fail));
}

#[test]
fn a_study_killed_after_any_save_is_resumed_with_no_run_lost_or_doubled() {
    let study = study(4);
    let mut world = World::of(&study, 0);
    world.conduct();
    for saved in world.saves {
        let saved: Experiment = serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap();
        let result = World::of(&study, 1).resume(saved.clone());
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
    let mut first = study(8);
    first.registration.predictions = ["+10%..+30%", "-5%..+5%", "+20%..+21%"].map(expect).into();
    let mut world = World { slowness: vec![1.0, 1.2], interrupts_at: secs(7000), ..World::of(&first, 0) };
    let half = world.conduct();
    assert!(world.saves[0].registration == first.registration && world.saves[0].boots.is_empty());
    assert_eq!(
        (half.stopped, half.arms.iter().map(|cell| cell.cut_runs.len()).sum()),
        (Some(ExperimentStop::Interrupted), 1)
    );
    assert!(half.predictions.iter().all(|prediction| prediction.outcome == PredictionOutcome::Unresolved));

    let mut second = study(8);
    second.registration = Preregistration {
        file: "b\n".into(),
        sha256: "b".into(),
        predictions: vec![expect("0%..")],
        ..first.registration.clone()
    };
    let result = World { slowness: vec![1.0, 1.2], ..World::of(&second, 1) }.resume(half);
    use PredictionOutcome::*;
    let judged: Vec<_> = result.predictions.iter().map(|it| (it.outcome, it.amendment)).collect();
    assert_eq!(judged, [(Confirmed, None), (Refuted, None), (Unresolved, None), (Confirmed, Some(1))]);
    assert_eq!((result.amendments[0].changes.join(" "), result.amendments[0].after_runs), ("- a + b".into(), 9));
}

#[test]
fn an_arm_that_was_redefined_is_measured_anew_with_its_rivals() {
    let mut study = study(3);
    let before = World::of(&study, 0).conduct();
    (study.stages[0].jobs[1].definition, study.registration.sha256) = ("second".into(), "b".into());
    let after = World::of(&study, 1).resume(before.clone());
    assert_eq!(after.superseded, before.arms);
    assert!(
        after.arms.iter().zip(&before.arms).all(|(new, old)| new.result.runs.len() == 3 && new.folder != old.folder)
    );
}

#[test]
fn a_gate_that_was_never_tested_or_was_withdrawn_does_not_pass() {
    let mut gated = study(3);
    gated.stages[0].jobs[1].gate = vec!["ttft_p95:10%".parse().unwrap()];
    gated.registration.gates = vec!["B: ttft_p95:10%".into()];
    let failed = World { slowness: vec![1.0, 2.0], ..World::of(&gated, 0) }.conduct();
    assert_eq!(failed.gate, Some(GateOutcome::Fail));
    let mut ungated = study(3);
    ungated.registration.sha256 = "b".into();
    assert_eq!(World::of(&ungated, 0).resume(failed).gate, Some(GateOutcome::Inconclusive));
    gated.max_time = Some(secs(300));
    assert_eq!(World::of(&gated, 0).conduct().gate, Some(GateOutcome::Inconclusive));
}

#[test]
fn a_failed_or_missing_stage_skips_those_that_need_it() {
    for (is_wanted, words) in
        [(true, "it needs cheap, which failed: its command ended with exit code 1"), (false, "has not been run")]
    {
        let cheap = Stage { is_command: true, is_wanted, ..stage(Some("cheap"), 1) };
        let study = ExperimentConfig {
            stages: vec![cheap, Stage { needs: vec![0], ..stage(Some("costly"), 5) }, stage(Some("other"), 1)],
            ..study(1)
        };
        let result = World::of(&study, 0).conduct();
        assert_eq!([1, 2].map(|at| result.stages[at].outcome), [StageOutcome::Skipped, StageOutcome::Passed]);
        assert!(result.stages[1].reason.as_ref().unwrap().contains(words));
        assert_eq!(result.arms.iter().map(|cell| cell.result.runs.len()).collect::<Vec<_>>(), [0, 0, 1, 1]);
    }
}

#[test]
fn a_crash_fails_a_gate_on_answers_and_bars_its_arm_from_all_that_follows() {
    let mut quality = Stage { is_command: true, answers: Some(ResultKind::Eval), ..stage(Some("quality"), 1) };
    quality.jobs[1].gate = vec!["accuracy:-1".parse().unwrap()];
    let later = |name, need| Stage { needs: vec![need], ..stage(Some(name), 2) };
    let study = ExperimentConfig { stages: vec![quality, later("load", 0), later("soak", 1)], ..study(1) };
    let result = World { pools: [Err(()); 2].into(), ..World::of(&study, 0) }.conduct();
    assert_eq!((result.gate, result.boots.len()), (Some(GateOutcome::Fail), 2));
    assert_eq!([1, 2].map(|at| result.stages[at].outcome), [StageOutcome::Skipped; 2]);
}

#[test]
fn refused_hosts_are_paid_for_and_limits_end_the_study() {
    let rented = || ExperimentConfig { rents: true, price_per_hour: Some(4.0), ..study(20) };
    let result = World { refusals: 9, ..World::of(&rented(), 0) }.conduct();
    assert_eq!((result.stopped, result.hosts.len(), result.cost.dollars), (Some(ExperimentStop::NoHost), 3, Some(6.0)));

    let limits = [(Some(secs(3 * 3600)), None, ExperimentStop::MaxHours), (None, Some(12.0), ExperimentStop::MaxCost)];
    for (max_time, max_cost, halt) in limits {
        let mut study = ExperimentConfig { max_time, max_cost, ..rented() };
        study.stages[0].jobs[1].gate = vec!["ttft_p95:50%".parse().unwrap()];
        let result = World { refusals: 1, ..World::of(&study, 0) }.conduct();
        assert_eq!((result.stopped, result.hosts.len(), result.gate), (Some(halt), 2, Some(GateOutcome::Inconclusive)));
        assert!((result.cost.dollars.unwrap() - 12.0).abs() < 1e-6 && (result.cost.hours - 3.0).abs() < 1e-6);
        // The limit holds for all sittings together, so nothing more is rented.
        assert_eq!(World::of(&study, 0).resume(result).hosts.len(), 2);
    }
}
