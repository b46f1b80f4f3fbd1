//! Repeated runs of one load, with their noise and their gate.

mod gate;
mod sharding;

use std::path::Path;

use tailmark_analysis::result::{Noise, RunResult, THIS_MEASUREMENT};
use tailmark_analysis::{Outcome, Reason, RunSet};
use tailmark_core::{Budget, Plan, WarningCode};
use tailmark_store::files::{OutputKind, Store, records_path};

use self::gate::RunGate;
use crate::distributed::Launcher;
use crate::dry_run::forecast;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::output::Destination;
use crate::preflight::{PreparedRun, UnresolvedPlan};
use crate::runner::{Finished, Protocol, Validated};
use crate::session::{Forecast, Session, has_succeeded, with_target};
use crate::spec::{RunSpec, fresh_salt};

impl RunSpec {
    /// Its load on its target, with its SLO and limits, all checked. A corpus has yet to give it its lengths.
    pub fn plan(&self) -> Result<Plan, Error> {
        let mut plan = with_target(self.load.plan()?, &self.target, self.slo.as_ref())?;
        plan.telemetry.token_prices = self.guards.prices();
        plan.error_limit = self.guards.error_limit(&self.judging.verdict.fail_on_regression);
        Ok(self.load.with_auto_length(plan, &self.judging.percentiles()))
    }
}

/// All that can be checked without a server.
fn prepare(spec: &RunSpec) -> Result<(UnresolvedPlan, Option<Launcher>, RunGate), Error> {
    let RunSpec { load, judging, notes, .. } = spec;
    notes.notes()?;
    let plan = spec.plan()?;
    let launcher = spec.launcher.launcher(&plan, &load.content)?;
    let mut unresolved = UnresolvedPlan::new(sharding::apply(&spec.sharding, plan)?, load.content.rows()?);
    let gate = RunGate::prepare(judging, &mut unresolved.plan, load)?;
    Ok((unresolved, launcher, gate))
}

impl Protocol for RunSpec {
    type Result = RunResult;
    type DryRun = Forecast;

    fn dry_run(&self) -> Result<Forecast, Error> {
        let (unresolved, _, gate) = prepare(self)?;
        let of_gate = gate.warning(&gate::planned(&unresolved.plan));
        let mut ready = self.target.offline(unresolved, Budget::default())?;
        self.target.choose_simulated_length(&mut ready, self.guards.guards())?;
        let PreparedRun { plan, warnings, .. } = ready;
        let (estimate, warnings) =
            (forecast(&plan, self.guards.prices()), of_gate.into_iter().chain(warnings).collect());
        Ok(Forecast { plan, levels: (), estimate, warnings })
    }

    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<RunResult>, Error> {
        let ((unresolved, launcher, gate), mut limits) = (prepare(self)?, self.guards.guards());
        let (id, start_at) =
            (unresolved.plan.shard_id(), unresolved.plan.timetable().map(|timetable| timetable.start_at));
        let mut name = self.output.clone();
        if let Some(start_at) = start_at {
            sharding::require_time_to_start(start_at, limits.max_time)?;
            limits.budget = limits.budget.part(unresolved.plan.own_share());
            let is_saved = name.is_some() || matches!(output, Destination::Always);
            name = is_saved.then(|| sharding::output(name.as_deref(), id, start_at));
        }
        let output = output.reserve(name.as_deref(), OutputKind::Measurement)?;
        if let Some(output) = &output {
            start_at.map_or(Ok(()), |_| sharding::require_own_name(output, id))?;
            gate::require_outside_baseline(&self.judging, output.path())?;
        }

        let salt =
            self.load.salt_or(self.target.is_real_server(), || start_at.map_or_else(fresh_salt, sharding::salt_at));
        let mut session = Session::connect(&self.target, launcher, unresolved, limits, salt, events)?;
        if !session.server.ready.plan.needs_pilot() {
            session.choose_length(salt);
        }
        let ready = &mut session.server.ready;
        sharding::space_runs(&self.sharding, &mut ready.plan)?;
        let (mut result, estimate) = (ready.begin(salt, &self.notes.notes()?), forecast(&ready.plan, None));
        let of_gate = gate.warning(&RunSet::of(THIS_MEASUREMENT, &result));
        result.warnings.extend(of_gate);
        session.announce(Event::RunPlanned { result: &result, estimate: &estimate }, &result.warnings);
        session.store = output.map(Store::begin).transpose()?;
        if let Some(start_at) = start_at {
            let server = self.target.accesses()?.into_iter().next();
            // Filling the cache needs the time before the start.
            let may_wait = result.plan.steady_state().is_none();
            let check = sharding::check_clock(server, || session.server.backend.time_until(start_at), may_wait, events);
            (result.started_at, result.environment.clock_check) = (start_at, Some(check));
        }

        session.choose_length(salt);
        result.plan = result.plan.with_extent(session.server.ready.plan.extent());
        session.driver(&gate.percentiles).repeat_until(&mut result, &|result| gate.is_decided(result));
        if start_at.is_some() {
            // A shard has only a part of the load, so it leaves its runs and the SLO for `merge` to judge.
            let outcome = Outcome::new(Reason::of_stop(result.stopped));
            let may_replace = outcome.fault().is_none();
            return Ok(session.finish(result, outcome, may_replace));
        }
        let (runs, noise) = add_noise(&mut result, session.store.as_ref().map(Store::path));
        result.noise = self.report_variance.then(|| noise.clone());
        result.comparison = gate.compare(&runs);

        let (baseline, verdict) = (self.judging.compare.as_deref(), &self.judging.verdict);
        let (outcome, gate) = (verdict.decide(result.outcome()), result.comparison.as_ref().and_then(|it| it.gate));
        let may_replace =
            has_succeeded(&outcome, result.stopped) && !verdict.would_replace(baseline, session.store.as_ref(), gate);
        Ok(Finished { noise: Some(noise), ..session.finish(result, outcome, may_replace) })
    }
}

/// Gives `result`, which is stored at `path`, the warnings that only its runs together show.
pub(crate) fn add_noise(result: &mut RunResult, path: Option<&Path>) -> (RunSet, Noise) {
    let mut runs = RunSet { name: THIS_MEASUREMENT.into(), ..RunSet::default() };
    runs.add(result, |index| Some(records_path(path?, index)));
    let noise = tailmark_store::noise_with_records(&runs);
    let is_across_runs = |code| matches!(code, WarningCode::Modes | WarningCode::Trend);
    result.warnings.extend(noise.warnings.iter().filter(|warning| is_across_runs(warning.code)).cloned());
    (runs, noise)
}
