//! The steps that every protocol which sends load shares: plan, connect, announce, measure, save.

use std::path::Path;

use tailmark_analysis::Outcome;
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{CacheMode, DryRunEstimate, GateOutcome, Plan, Slo, StopReason, Warning};
use tailmark_store::files::Store;
use tailmark_util::file::is_same_file;

use crate::connect::Connected;
use crate::distributed::Launcher;
use crate::driver::Driver;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::limits::Limits;
use crate::measurable::require_measurable;
use crate::preflight::{PreparedRun, UnresolvedPlan};
use crate::runner::Finished;
use crate::spec::{TargetSpec, VerdictSpec};

/// What a dry run found.
#[derive(Clone, Debug)]
pub struct Forecast<Levels = ()> {
    /// As far as it can be known without a server.
    pub plan: Plan,
    /// A sweep's points, or a search's settings.
    pub levels: Levels,
    /// What would be sent, and what that would take.
    pub estimate: DryRunEstimate,
    /// Those that need no server.
    pub warnings: Vec<Warning>,
}

/// `plan` with its target and its SLO, both checked.
pub(crate) fn with_target(plan: Plan, target: &TargetSpec, slo: Option<&Slo>) -> Result<Plan, Error> {
    let plan = target.apply(Plan { slo: slo.cloned().unwrap_or_default(), ..plan })?;
    plan.slo.0.iter().try_for_each(|limit| require_measurable("--slo", &limit.metric.key(), &plan))?;
    Ok(plan)
}

/// Whether a result is sound enough to replace an older one. A stop at the user's own limit is what was asked for.
pub(crate) fn has_succeeded(outcome: &Outcome, stop: Option<StopReason>) -> bool {
    outcome.fault().is_none() && stop != Some(StopReason::TwiceEstimate)
}

impl VerdictSpec {
    /// Whether a result that did not pass its `gate` would replace its baseline. A second try would then pass.
    pub(crate) fn would_replace(&self, base: Option<&Path>, store: Option<&Store>, gate: Option<GateOutcome>) -> bool {
        let is_output = base.zip(store).is_some_and(|(base, store)| is_same_file(base, store.wanted()));
        is_output && !self.fail_on_regression.is_empty() && gate != Some(GateOutcome::Pass)
    }
}

/// One result in the making, on a server that has passed its checks.
pub(crate) struct Session<'a> {
    pub server: Connected,
    /// `None` where no file is written.
    pub store: Option<Store>,
    limits: Limits,
    events: &'a Events<'a>,
    warnings_emitted: usize,
}

impl<'a> Session<'a> {
    /// Checks the server, and that it can empty its cache if the plan needs that.
    pub fn connect(
        target: &TargetSpec,
        launcher: Option<Launcher>,
        unresolved: UnresolvedPlan,
        limits: Limits,
        salt: u64,
        events: &'a Events<'a>,
    ) -> Result<Self, Error> {
        let mut server = target.connect(launcher, unresolved, limits, salt, &events.cancel_handle())?;
        server.ready.environment.command = events.command.clone();
        let PreparedRun { plan, environment, budget, .. } = &server.ready;
        environment.shards.iter().for_each(|count| events.emit(Event::ShardsLaunched(*count)));
        if plan.cache == CacheMode::Reset && plan.shard_id().index() == 0 {
            server.backend.reset_cache().map_err(Error::usage)?;
        }
        Ok(Self { limits: Limits { budget: *budget, ..limits }, server, store: None, events, warnings_emitted: 0 })
    }

    /// Emits what is `planned`, with the result's `warnings` so far.
    pub fn announce(&mut self, planned: Event, warnings: &[Warning]) {
        self.warnings_emitted = self.events.announce(planned, warnings);
    }

    /// Where the plan has none yet. It may send a pilot.
    pub fn choose_length(&mut self, salt: u64) {
        let (plan, mut spent) = (self.server.ready.plan.clone(), self.limits.budget.spent);
        self.server.ready.plan = self.driver(&[]).choose_length(&plan, plan.min_runs(), salt, &mut spent);
        self.limits.budget.spent = spent;
    }

    pub fn driver<'b>(&'b mut self, percentiles: &'b [LatencyMetric]) -> Driver<'b> {
        let plain = Driver::new(&self.server.ready, self.server.backend.as_mut(), self.events);
        Driver { limits: self.limits, percentiles, store: self.store.as_ref(), ..plain }
    }

    /// Saves the result, in place of an older one only if it `may_replace` that.
    pub fn finish<R: serde::Serialize>(self, result: R, outcome: Outcome, may_replace: bool) -> Finished<R> {
        Finished { warnings_emitted: self.warnings_emitted, ..Finished::save(result, outcome, self.store, may_replace) }
    }
}
