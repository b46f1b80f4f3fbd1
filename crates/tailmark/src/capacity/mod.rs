//! Capacity searches, which find the load that holds an SLO for good.

mod arrivals;
mod resume;
mod settings;

use tailmark_analysis::capacity::{
    Bursts, EarlyStop, NextStep, PlannedStep, StepData, conclude, fleet, is_whole_replay, next_step,
};
use tailmark_analysis::result::capacity::{
    CapacityResult, LimitingFactor, SearchConfig, SearchEnd, StepPhase, StepVerdict,
};
use tailmark_analysis::result::{LoadAxis, ResultKind};
use tailmark_core::metric::Latency;
use tailmark_core::{Budget, DryRunEstimate, Plan, Slo, StopReason, Warning, WarningCode};
use tailmark_store::files::{Store, records_path};
use tailmark_util::text::{counted, grouped};

pub(crate) use self::arrivals::bursty_arrivals;
use self::resume::ResumeState;
pub use self::settings::SearchSpec;
use crate::compare::baselines::CapacityBaseline;
use crate::distributed::Launcher;
use crate::driver::{DrainState, Driver, SeriesRun};
use crate::dry_run::forecast;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::open::NamedResult;
use crate::output::Destination;
use crate::preflight::{PreparedRun, UnresolvedPlan};
use crate::runner::{Finished, Protocol, Validated};
use crate::series::{OutcomeSpec, begin_series};
use crate::session::{Forecast, Session, with_target};
use crate::spec::{ContentSpec, GuardSpec, LauncherSpec, SeedSpec, TargetSpec};

const THIS_SEARCH: &str = "this search";

crate::spec! {
    /// A search for the load that holds an SLO.
    pub struct CapacitySpec {
        /// The limits that must hold, as in ttft_p99:2s,tpot_p99:50ms
        slo: Slo = key(Own, Harmless).value("LIMITS").heading("Search").table_joint(":");
        search: SearchSpec;
        target: TargetSpec;
        content: ContentSpec;
        draws: SeedSpec;
        guards: GuardSpec;
        outcome: OutcomeSpec;
        launcher: LauncherSpec;
    }
}

impl CapacitySpec {
    /// All that can be checked without a server.
    fn prepare<'a>(
        &'a self,
        config: &SearchConfig,
        stored: Option<&'a NamedResult>,
    ) -> Result<(UnresolvedPlan, Option<Launcher>, Option<CapacityBaseline<'a>>), Error> {
        let (content, rows) = (self.draws.apply(self.content.plan()?)?, self.content.rows()?);
        let plan = self.search.plan(content, rows.as_ref(), config);
        let launcher = self.launcher.launcher(&plan, &self.content)?;
        let unresolved = UnresolvedPlan::new(with_target(plan, &self.target, Some(&self.slo))?, rows);
        let baseline = stored.map(|it| CapacityBaseline::new(it, &self.outcome.verdict)).transpose()?;
        baseline.iter().try_for_each(|baseline| baseline.require_match(THIS_SEARCH, &unresolved.plan, config.by))?;
        Ok((unresolved, launcher, baseline))
    }
}

impl Protocol for CapacitySpec {
    type Result = CapacityResult;
    type DryRun = Forecast<SearchConfig>;

    fn dry_run(&self) -> Result<Forecast<SearchConfig>, Error> {
        let config = self.search.config(&self.slo)?;
        let stored = self.outcome.baseline(ResultKind::Capacity)?;
        let PreparedRun { plan, mut warnings, .. } =
            self.target.offline(self.prepare(&config, stored.as_ref())?.0, Budget::default())?;
        let config = self.search.started_for(&plan, config);
        add_warnings(&mut warnings, &plan, &config);
        let duration_s = forecast(&plan, None).duration_s;
        let estimate =
            DryRunEstimate { requests: None, prompt_tokens: None, output_tokens: None, duration_s, cost: None };
        Ok(Forecast { plan, levels: config, estimate, warnings })
    }

    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<CapacityResult>, Error> {
        let (config, OutcomeSpec { compare, verdict, notes, .. }) = (self.search.config(&self.slo)?, &self.outcome);
        let stored = self.outcome.baseline(ResultKind::Capacity)?;
        let (mut unresolved, launcher, baseline) = self.prepare(&config, stored.as_ref())?;
        let mut output = output.reserve(self.outcome.output.as_deref(), ResultKind::Capacity)?;
        let earlier = output
            .take_if(|_| self.search.resume)
            .map(|it| ResumeState::find(it, &unresolved.plan, &config))
            .transpose()?;
        earlier.iter().filter(|_| self.search.keep_records).try_for_each(ResumeState::require_records)?;

        unresolved.plan.error_limit = self.guards.error_limit(&[]);
        let salt = self.draws.salt(self.target.is_real_server());
        let mut session = Session::connect(&self.target, launcher, unresolved, self.guards.guards(), salt, events)?;
        let ready = &mut session.server.ready;
        let config = self.search.started_for(&ready.plan, config);
        let mut series = begin_series(ResultKind::Capacity, ready, salt, &notes.notes()?);
        add_warnings(&mut series.warnings, &ready.plan, &config);
        let (mut search, store) = match earlier {
            Some(earlier) => earlier.resume(series, config).map(|(search, store)| (search, Some(store)))?,
            None => (CapacityResult::new(series, config), output.map(Store::begin).transpose()?),
        };
        // The new runs of a resumed search must be analysed as the stored ones were.
        ready.environment.template_tokens = search.series.environment.template_tokens;
        // A simulated search sends millions of requests, and can be repeated at no cost.
        let has_records = store.as_ref().is_some_and(|store| records_path(store.path(), 0).exists());
        let keeps_records = self.target.is_real_server() || self.search.keep_records || has_records;
        session.store = store;
        session.announce(Event::SearchPlanned(&search), &search.series.warnings);

        Driver { keeps_records, ..session.driver(&[]) }.search(&mut search);
        search.fleet = self.search.target().and_then(|(target, headroom)| fleet(&search, target, headroom));
        search.comparison = baseline.map(|baseline| baseline.compare(THIS_SEARCH, &search));

        let (outcome, gate) = (verdict.decide(search.outcome()), search.comparison.as_ref().and_then(|it| it.gate));
        let has_answer = !matches!(search.ending, None | Some(SearchEnd::ClientBound | SearchEnd::Errors));
        let may_replace = has_answer && !verdict.would_replace(compare.as_deref(), session.store.as_ref(), gate);
        Ok(session.finish(search, outcome, may_replace))
    }
}

fn add_warnings(warnings: &mut Vec<Warning>, plan: &Plan, config: &SearchConfig) {
    let limits_waiting = |latency| matches!(latency, Latency::Ttft | Latency::FirstAnswer | Latency::E2e);
    let is_finite = config.by == LoadAxis::Concurrency || is_whole_replay(plan);
    if is_finite && !plan.slo.0.iter().any(|limit| limits_waiting(limit.metric.latency)) {
        let message = "this SLO lets users wait for their first token until --timeout, so most of them may be in the \
                       queue; add a limit such as ttft_p99:2s";
        warnings.push(Warning::new(WarningCode::LooseSlo, message));
    }
    // Its own warning is of runs of one load.
    warnings.retain(|warning| warning.code != WarningCode::CorpusSmall);
    if let Some(corpus) = plan.corpus.as_ref().filter(|corpus| corpus.no_repeat) {
        let message = format!(
            "--no-repeat-corpus has {}, and a search takes about {} for each request a second that the server holds; \
             it stops unconfirmed if they run out",
            counted(corpus.rows, "row"),
            grouped(config.typical_time().secs() as u64)
        );
        warnings.push(Warning::new(WarningCode::CorpusSmall, message));
    }
}

impl Driver<'_> {
    /// Goes on from the steps that `search` has. Whatever goes wrong, it keeps them and says why it stopped.
    pub fn search(&mut self, search: &mut CapacityResult) {
        (search.series.stopped, search.series.partial, search.ending) = (None, true, None);
        let mut drain = DrainState::default();
        let bursts = Bursts::of(&self.ready.plan, self.ready.requests(&self.ready.plan, 0, 0).as_ref());
        while search.series.stopped.is_none() && search.ending.is_none() {
            match next_step(search) {
                NextStep::Try(planned) => self.try_step(search, &mut drain, planned, bursts.as_ref()),
                NextStep::End(ending) => (search.ending, search.series.partial) = (Some(ending), false),
            }
            conclude(search);
            self.save_series(search);
        }
    }

    fn try_step(
        &mut self,
        search: &mut CapacityResult,
        drain: &mut DrainState,
        planned: PlannedStep,
        bursts: Option<&Bursts>,
    ) {
        let plan = planned.plan(&self.ready.plan, bursts);
        let (name, runs) = match planned.phase {
            StepPhase::Confirm => ("confirm", search.recipe.confirm_repeats),
            StepPhase::Search | StepPhase::Alone => ("search", 1),
        };
        self.events.emit(Event::LoadStarted(&format!("{name} {}", planned.level.in_words(&plan))));
        let (mut early_stop, index) = (EarlyStop::new(&plan, planned), search.series.runs_begun);
        let watch = &mut |event: Event| {
            if let Event::Record(record) = event {
                early_stop.record(record);
            }
            matches!(event, Event::Progress { tick, .. } if early_stop.tick(tick)).then_some(StopReason::Decided)
        };
        let next = SeriesRun { plan: &plan, text: index, place: (planned.confirmed, runs), watch };
        let Some((run, load_time)) = self.run_in_series(search, drain, next) else { return };
        // Failures are a miss like any other.
        search.series.stopped.take_if(|stop| *stop == StopReason::AllFailed);
        let step = StepData { planned, plan: &plan, early_stop, run, run_number: index + 1, load_time }
            .into_step(&search.steps);
        if step.ruling == StepVerdict::ServerLost || step.binding == Some(LimitingFactor::Crash) {
            search.series.stopped.get_or_insert(StopReason::ServerLost);
        }
        self.events.emit(Event::StepEnded(&step));
        search.steps.push(step);
    }
}
