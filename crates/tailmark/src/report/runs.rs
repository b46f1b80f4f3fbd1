//! Puts sets of runs on a page: results, tables, and other tools' files.

use tailmark_analysis::result::RunResult;
use tailmark_analysis::{Reason, RunSet};
use tailmark_core::ErrorLimit;
use tailmark_report::Runs;
use tailmark_store::{AnyResult, by_setting, import, noise_with_records};

use super::builder::{MAX_RESULTS, ReportBuilder};
use crate::compare::AnyComparison;
use crate::compare::checks::require_one_workload;
use crate::compare::runs::{against_first, with_metrics};
use crate::error::Error;
use crate::open::NamedResult;

impl ReportBuilder<'_> {
    /// `place` is that of `runs` on the page.
    pub fn runs(&self, runs: RunSet, result: Option<RunResult>, place: usize) -> Result<Runs, Error> {
        Ok(Runs { noise: noise_with_records(&runs), plot_data: self.plot_data(&runs, place, None)?, result, set: runs })
    }

    /// Another tool's file may hold several settings. For a gate, it still stays one set.
    fn settings(&self, named: NamedResult) -> Result<Vec<(RunSet, Option<RunResult>)>, Error> {
        let runs = named.run_set()?;
        let result = match named.result {
            Some(AnyResult::Run(result)) => Some(*result),
            _ => named.path.and_then(|path| Some(import(&[path]).ok()?.measurement)),
        };
        Ok(match result.filter(|result| result.runs.len() == runs.entries.len()) {
            Some(result) if self.has_gate() => vec![(runs, Some(RunResult { comparison: None, ..result }))],
            Some(result) => by_setting(runs, result).into_iter().map(|(runs, it)| (runs, Some(it))).collect(),
            None => vec![(runs, None)],
        })
    }

    pub fn add_runs(&mut self, results: Vec<NamedResult>) -> Result<(), Error> {
        let (verdict, mut settings) = (self.verdict, Vec::new());
        for named in results {
            settings.extend(self.settings(named)?);
        }
        if self.is_pooled && settings.iter().any(|(runs, _)| runs.entries.len() > 1) {
            self.page.add_remark(
                "Files of one tool, model and workload were taken as repeats of one setting; to compare them, \
                 give a folder for each setting.",
            );
        }
        if settings.len() > MAX_RESULTS {
            let (count, advice) = (settings.len(), "name single runs as FILE:N");
            return Err(Error::usage(format!("{count} settings are over the limit of {MAX_RESULTS}; {advice}")));
        }
        let (error_limit, mut all) = (ErrorLimit::chosen(None, &verdict.fail_on_regression), Vec::new());
        for (place, (mut runs, result)) in settings.into_iter().enumerate() {
            runs.setups.iter_mut().for_each(|setup| setup.plan.error_limit = error_limit.or(setup.plan.error_limit));
            require_one_workload(&[&runs], verdict.allow_different_workloads)?;
            all.push(self.runs(with_metrics(runs, None, verdict)?, result, place)?);
        }
        self.has_too_many_errors |= all
            .iter()
            .any(|runs| runs.set.outcome(None).reasons.iter().any(|it| matches!(it, Reason::TooManyErrors(_))));
        if let [only] = &all[..] {
            self.page.add_runs(only, false);
            return Ok(());
        }
        let comparisons = against_first(&all.iter().map(|runs| &runs.set).collect::<Vec<_>>(), verdict, &[]);
        let are_compared =
            self.add_comparisons(comparisons.map(|all| all.into_iter().map(AnyComparison::Runs).collect()))?;
        self.page.add_loads(&all);
        if are_compared {
            self.page.add_arms(&all);
        } else {
            all.iter().for_each(|runs| self.page.add_runs(runs, true));
        }
        Ok(())
    }
}
