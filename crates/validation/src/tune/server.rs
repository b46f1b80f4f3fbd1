//! One start of a problem's simulated server.

use tailmark::PreparedRun;
use tailmark_analysis::result::tune::TuneWindow;
use tailmark_analysis::tune::{PlannedWindow, WindowWatch};
use tailmark_core::random::{Rng, mix};
use tailmark_core::{Backend, Budget, Nanos, Observer, Plan, RequestRecord, RunInput, StopReason, Tick};
use tailmark_sim::{Profile, Simulator};

use super::problem::Problem;

/// The deviation of a start's time, and the share of it after which a start that fails has failed.
const TIME_NOISE: f64 = 0.15;
const FAILED_SHARE: f64 = 0.7;

pub(super) struct Server {
    simulator: Simulator,
    ready: PreparedRun,
}

impl Server {
    /// `seed` fixes the samples of traffic.
    pub fn new(problem: &Problem, profile: Profile, seed: u64) -> Self {
        let mut plan = Plan { seed, vary_seed: true, ..problem.plan.clone() };
        plan.telemetry.sampled = false;
        let ready = PreparedRun::without_checks(plan, None, profile.server_info(), Budget::default());
        Self { simulator: Simulator::new(profile), ready: ready.expect("its requests fit") }
    }

    /// Start `number` of a search, and the time that it took.
    pub fn start(problem: &Problem, setting: usize, seed: u64, number: u64) -> (Option<Self>, Nanos) {
        let mut rng = Rng::new(mix(seed, number));
        let (secs, slowdown) = (problem.start_s * rng.log_normal(TIME_NOISE), rng.log_normal(problem.start_noise));
        let profile = problem.profile(setting, slowdown).map(|it| Profile { jitter_seed: number as u32, ..it });
        let time = Nanos::from_secs_f64(if profile.is_some() { secs } else { FAILED_SHARE * secs });
        (profile.map(|profile| Self::new(problem, profile, seed)), time)
    }

    pub fn plan(&self) -> &Plan {
        &self.ready.plan
    }

    pub fn send(&mut self, plan: &Plan, sample: u32, observer: &mut dyn Observer) {
        let input = RunInput { plan, index: sample, tag: "", budget: Budget::default() };
        let requests = self.ready.requests(plan, sample, 0);
        self.simulator.run(&input, requests.as_ref(), observer).expect("the simulator runs any plan");
    }

    pub fn window(&mut self, planned: PlannedWindow, sample: u32) -> TuneWindow {
        let plan = planned.over(self.plan());
        let mut watch = Watch(WindowWatch::new(&plan));
        self.send(&plan, sample, &mut watch);
        watch.0.finish(planned.is_probe)
    }
}

struct Watch<'a>(WindowWatch<'a>);

impl Observer for Watch<'_> {
    fn record(&mut self, record: RequestRecord) {
        self.0.record(&record);
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        self.0.tick(tick).then_some(StopReason::Decided)
    }
}
