//! A simulated server whose records can be tampered with, for sweeps and searches.

use tailmark_analysis::result::{LoadSeries, ResultKind};
use tailmark_core::{Backend, BackendError, Budget, Observer, RequestSource, RunEnd, RunInput, TelemetrySample, Tick};

use super::*;

/// Eight slots of 1.28 s a request: 6.25 requests and 200 tokens a second, less a little for prefill.
pub const EIGHT_SLOTS: &str = "max_num_seqs=8,step_ms=40";

pub type Tamper = fn(&Plan, &mut RequestRecord);

pub struct Bench {
    server: Simulator,
    pub tamper: Tamper,
    /// For how long after each run the server says that it holds a request.
    pub lingers: Nanos,
    /// When each run began and ended.
    pub spans: Vec<(Nanos, Nanos)>,
    ready: Option<PreparedRun>,
}

struct Tampered<'a>(&'a mut dyn Observer, &'a Plan, Tamper);

impl Observer for Tampered<'_> {
    fn record(&mut self, mut record: RequestRecord) {
        (self.2)(self.1, &mut record);
        self.0.record(record);
    }

    fn sample(&mut self, sample: TelemetrySample) {
        self.0.sample(sample);
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        self.0.tick(tick)
    }
}

impl Backend for Bench {
    fn run(
        &mut self,
        order: &RunInput,
        source: &dyn RequestSource,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError> {
        let began = self.elapsed();
        let end = self.server.run(order, source, &mut Tampered(observer, order.plan, self.tamper));
        self.spans.push((began, self.elapsed()));
        end
    }

    fn pause(&mut self, span: Nanos) {
        self.server.pause(span);
    }

    fn reset_cache(&mut self) -> Result<(), BackendError> {
        self.server.reset_cache()
    }

    fn elapsed(&self) -> Nanos {
        self.server.elapsed()
    }

    fn outstanding(&mut self) -> Option<u64> {
        Some(self.spans.last().is_some_and(|(_, ended)| self.elapsed() < *ended + self.lingers).into())
    }
}

impl Bench {
    pub fn new(plan: Plan, settings: &str) -> Self {
        let profile = Profile::open("default", &[settings.into()]).unwrap();
        let ready = PreparedRun::without_checks(plan, None, profile.server_info(), Budget::default()).ok();
        Self { server: Simulator::new(profile), tamper: |_, _| {}, lingers: Nanos::ZERO, spans: Vec::new(), ready }
    }

    pub fn series(&self, kind: ResultKind) -> LoadSeries {
        let ready = self.ready.as_ref().unwrap();
        LoadSeries::new(kind, RunResult::new(ready.plan.clone(), 0, ready.environment.clone(), Default::default()))
    }

    pub fn drive(&mut self, guards: Limits, protocol: impl FnOnce(&mut Driver)) {
        let (ready, events) = (self.ready.take().unwrap(), Events::silent());
        protocol(&mut Driver { limits: guards, ..Driver::new(&ready, self, &events) });
        self.ready = Some(ready);
    }
}

pub fn plan_with(slo: &str) -> Plan {
    let slo = if slo.is_empty() { Default::default() } else { slo.parse().unwrap() };
    Plan { output_tokens: "32".parse().unwrap(), slo, ..Plan::default() }
}
