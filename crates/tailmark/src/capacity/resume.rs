//! Goes on with a stored search.

use tailmark_analysis::capacity::is_whole_replay;
use tailmark_analysis::result::capacity::{
    CapacityResult, LimitingFactor, SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict,
};
use tailmark_analysis::result::{LoadSeries, ResultKind};
use tailmark_analysis::{RunConfig, setup_changes, workload_differences};
use tailmark_core::Plan;
use tailmark_store::files::{Output, Store, raw_folder, read_result, records_path};
use tailmark_util::file::{FileError, shown};

use crate::driver::account_for_killed_run;
use crate::error::{Error, refuse_if};

/// A stored search that the present settings go on with.
pub(super) struct ResumeState {
    store: Store,
    search: CapacityResult,
}

impl ResumeState {
    pub fn find(output: Output, plan: &Plan, config: &SearchConfig) -> Result<Self, Error> {
        let store = Store::reopen(output)?;
        let latest = Self { search: read_result(store.path(), ResultKind::Capacity)?, store };
        latest.require_same(latest.differences(plan, config))?;
        Ok(latest)
    }

    /// Records of only the later runs would pass for those of the whole search.
    pub fn require_records(&self) -> Result<(), Error> {
        let (path, advice) = (self.store.path(), "remove it, or start again without --resume");
        let lacks_records = self.search.series.runs_begun > 0 && !records_path(path, 0).exists();
        refuse_if!(lacks_records, "--keep-records: {} was begun without records; {advice}", shown(path));
        Ok(())
    }

    fn differences(&self, plan: &Plan, config: &SearchConfig) -> Vec<String> {
        let (stored, level) = (&self.search.recipe, config.by.at(config.start));
        let own = &self.search.series.plan;
        let has_confirmed = self.search.steps.iter().any(|step| step.phase == StepPhase::Confirm);
        let flags = [
            ("--by", stored.by != config.by),
            ("--slo", own.slo != plan.slo),
            ("--timeout", own.timeout != plan.timeout),
            ("--warmup", own.warmup != plan.warmup),
            (&format!("--max-{}", config.by), stored.most != config.most && stored.by == config.by),
            ("--seed", own.seed != plan.seed),
            ("--search-window", stored.search_window != config.search_window),
            ("--confirm-window", has_confirmed && stored.confirm_window != config.confirm_window),
            ("--quick", has_confirmed && config.confirm_repeats == 0),
            ("--replay", is_whole_replay(own) != is_whole_replay(plan)),
        ];
        let flags = flags.into_iter().filter(|(_, differs)| *differs).map(|(flag, _)| format!("another {flag}"));
        flags.chain(workload_differences(&level.over(own), &level.over(plan))).collect()
    }

    fn require_same(&self, differences: Vec<String>) -> Result<(), Error> {
        let (name, listed) = (shown(self.store.path()), differences.join("; "));
        let advice = "give the command that started it, or start again without --resume";
        refuse_if!(!differences.is_empty(), "--resume: {name} measured something else ({listed}); {advice}");
        Ok(())
    }

    /// `now` has been begun on the server as it is now.
    pub fn resume(self, now: LoadSeries, config: SearchConfig) -> Result<(CapacityResult, Store), Error> {
        let setup = |it: &LoadSeries| RunConfig {
            plan: it.plan.clone(),
            environment: it.environment.clone(),
            simulated: it.simulated,
        };
        let changes = setup_changes(&setup(&self.search.series), &setup(&now)).0.into_iter();
        let changes = changes.map(|it| format!("{}: {}, against {}", it.setting, it.baseline, it.current));
        self.require_same(changes.collect())?;
        let Self { store, mut search } = self;
        let records = raw_folder(store.path());
        std::fs::create_dir_all(&records).map_err(FileError::of(&records))?;
        if search.series.runs_begun > search.steps.last().map_or(0, |step| step.run_number) {
            account_for_killed_run(&mut search.series, store.path());
        }
        // The client may be a stronger one now, or the cause of the errors gone.
        let is_outdated = |step: &&mut SearchStep| match search.ending {
            Some(SearchEnd::ClientBound) => step.ruling == StepVerdict::Void,
            Some(SearchEnd::Errors) => step.binding == Some(LimitingFactor::Errors),
            _ => false,
        };
        search.steps.iter_mut().filter(is_outdated).for_each(|step| step.ruling = StepVerdict::Cut);
        search.series.spent = search.series.spent.plus(now.spent);
        (search.series.warnings, search.series.plan, search.recipe, search.comparison) =
            (now.header.warnings, now.plan, config, None);
        Ok((search, store))
    }
}
