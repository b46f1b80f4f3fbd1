//! What `sweep` and `capacity` share: their outcome's flags, their start, and their progress.

use std::path::{Path, PathBuf};

use tailmark::spec::{GuardSpec, NoteSpec, TargetSpec, VerdictSpec};
use tailmark::{Connected, EventSink, Launcher, SeriesSink, UnresolvedPlan};
use tailmark_analysis::result::capacity::SearchStep;
use tailmark_analysis::result::{LoadLevel, LoadSeries, ResultKind, Run};
use tailmark_analysis::{RunConfig, RunSet};
use tailmark_core::{CacheMode, GateOutcome, Plan, Progress, Slo, Warning, WarningCode};

use super::run::require_measurable;
use crate::console::{self, ProgressBar};
use crate::exit::CliError;
use crate::signals::Signals;

tailmark::spec! {
    pub struct OutcomeFlags {
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        /// Set the result against an earlier one of this command
        compare: Option<PathBuf> = key(Own, Harmless).value("BASE").heading("Outcome");
        verdict: VerdictSpec;
        notes: NoteSpec;
    }
}

impl OutcomeFlags {
    pub fn baseline(&self) -> Result<Option<&Path>, CliError> {
        match &self.compare {
            None if !self.verdict.fail_on_regression.is_empty() => {
                Err(CliError::usage("--fail-on-regression needs a baseline; give --compare BASE.json"))
            }
            path => Ok(path.as_deref()),
        }
    }

    /// A second try would pass against a baseline that a failure had replaced.
    pub fn may_replace(&self, output: &Path, gate: Option<GateOutcome>) -> bool {
        let baseline = self.compare.as_ref().and_then(|path| path.canonicalize().ok());
        gate.is_none_or(|gate| gate == GateOutcome::Pass) || baseline != output.canonicalize().ok()
    }
}

/// `plan` with its target and its SLO, which must be sound.
pub fn aim(plan: Plan, target: &TargetSpec, slo: Option<&Slo>) -> Result<Plan, CliError> {
    let plan = target.apply(Plan { slo: slo.cloned().unwrap_or_default(), ..plan })?;
    plan.slo.0.iter().try_for_each(|limit| require_measurable("--slo", &limit.metric.key(), &plan))?;
    Ok(plan)
}

/// Checks the server, and begins a result.
pub fn connect(
    kind: ResultKind,
    mut draft: UnresolvedPlan,
    (target, launcher, guards): (&TargetSpec, Option<Launcher>, &GuardSpec),
    salt: u64,
    notes: &[(String, String)],
) -> Result<(Connected, LoadSeries), CliError> {
    draft.plan.error_limit = draft.plan.error_limit.or(guards.error_limit(&[]));
    let guards = guards.guards();
    let mut connected = target.connect_through(launcher, draft, guards.budget, salt, guards.max_time)?;
    let plan = &connected.ready.plan;
    if plan.cache == CacheMode::Reset {
        connected.backend.reset_cache().map_err(CliError::usage)?;
    }
    let mut series = LoadSeries::new(kind, super::begin(&connected.ready, salt, notes));
    series.spent = connected.ready.budget.spent;
    if plan.cache == CacheMode::Warm && plan.corpus.as_ref().is_some_and(|corpus| !corpus.no_repeat) {
        let message = "with --cache warm, each load finds the corpus's prompts that the one before left in the prefix \
                       cache; use --cache cold, or --no-repeat-corpus";
        series.warn(Warning::new(WarningCode::WarmPoints, message));
    }
    if let Some(warning) = tailmark::lockstep(plan, true) {
        series.warn(warning);
    }
    Ok((connected, series))
}

/// Refuses two series whose content differs. Their levels may.
pub fn require_one_content(named: [(&str, &Plan); 2], level: LoadLevel, verdict: &VerdictSpec) -> Result<(), CliError> {
    let [baseline, current] = named.map(|(name, plan)| {
        let setup = RunConfig { plan: level.over(plan), environment: Default::default(), simulated: false };
        RunSet { name: name.into(), setups: vec![setup], ..RunSet::default() }
    });
    super::require_one_workload(&[&baseline, &current], verdict.allow_different_workloads)
}

/// Tells each run of a sweep, or each step of a search.
pub struct SweepProgress<'a> {
    follower: ProgressBar<'a>,
    kind: ResultKind,
}

impl<'a> SweepProgress<'a> {
    pub fn new(signals: &'a Signals, series: &LoadSeries) -> Self {
        let is_real_time = series.plan.target.url.is_some();
        Self { follower: ProgressBar::new(signals, series.plan.repeat.get(), is_real_time), kind: series.kind }
    }
}

impl EventSink for SweepProgress<'_> {
    fn is_interrupted(&self) -> bool {
        self.follower.is_interrupted()
    }

    fn progress(&mut self, progress: &Progress) {
        self.follower.progress(progress);
    }

    fn run_ended(&mut self, index: u32, run: &Run) {
        if self.kind == ResultKind::Sweep { self.follower.run_ended(index, run) } else { self.follower.clear() }
    }
}

impl SeriesSink for SweepProgress<'_> {
    fn load_begins(&mut self, name: &str) {
        self.follower.load_begins(name);
    }

    fn step_ended(&mut self, step: &SearchStep) {
        console::note(&format!("{}{}\n", self.follower.label, tailmark_report::step_line(step)));
    }
}
