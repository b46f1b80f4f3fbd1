//! Sets of runs on a page: results, tables, and other tools' files.

use std::path::PathBuf;

use tailmark_analysis::RunSet;
use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::RunResult;
use tailmark_core::ErrorLimit;
use tailmark_report::{Report, Runs};
use tailmark_store::files::read_measurement;
use tailmark_store::{by_setting, import, load_side, noise_with_records, portray};

use super::{MAX_FILES, ReportBuilder};
use crate::commands::compare::runs::{against_first, with_figures};
use crate::commands::require_one_workload;
use crate::exit::CliError;

pub fn in_full(side: RunSet, result: RunResult) -> Runs {
    let (noise, portrait) = (noise_with_records(&side), portray(&side, None).map_err(|error| error.to_string()));
    Runs { side, noise, result: Some(result), portrait }
}

impl ReportBuilder<'_> {
    /// `place` is the side's among those of the page. `usual` is the run to draw, unless the user names one.
    pub(super) fn portrait(
        &self,
        side: &RunSet,
        place: usize,
        usual: Option<usize>,
    ) -> Result<Result<PlotData, String>, CliError> {
        let (run, count) = (self.args.run.map(usize::from), side.trials.len());
        if run.is_some_and(|run| place == 0 && run > count) {
            return Err(CliError::usage(format!("--run: {} has only {count}", side.name)));
        }
        Ok(match () {
            () if !self.wants_requests => Ok(PlotData::default()),
            () if place >= Report::MAX_PORTRAITS => Err(format!(
                "a page draws the requests of its first {} settings; report this one alone",
                Report::MAX_PORTRAITS
            )),
            () => portray(side, run.filter(|run| *run <= count).or(usual)).map_err(|error| error.to_string()),
        })
    }

    pub(super) fn runs(&self, side: RunSet, result: Option<RunResult>, place: usize) -> Result<Runs, CliError> {
        Ok(Runs { noise: noise_with_records(&side), portrait: self.portrait(&side, place, None)?, result, side })
    }

    /// Other tools' files are a run each, so those of one setting make one side. For a gate, each path is a side.
    fn sides(&mut self, paths: &[PathBuf]) -> Result<Vec<(RunSet, Option<RunResult>)>, CliError> {
        let is_of_files = !self.has_gate() && paths.len() > 1 && paths.iter().all(|path| !path.is_dir());
        let is_pooled = is_of_files && import(paths).is_ok();
        let mut sides = Vec::new();
        for paths in paths.chunks(if is_pooled { paths.len() } else { 1 }) {
            let (side, path) = (load_side(paths)?, &paths[0]);
            let result = read_measurement(path).or_else(|_| import(paths).map(|imported| imported.measurement));
            match result.ok().filter(|result| result.runs.len() == side.trials.len()) {
                Some(mut result) if self.has_gate() => {
                    self.supersede(&mut result.comparison);
                    sides.push((side, Some(result)));
                }
                Some(result) => sides.extend(by_setting(side, result).into_iter().map(|(side, it)| (side, Some(it)))),
                None => sides.push((side, None)),
            }
        }
        if is_pooled && sides.iter().any(|(side, _)| side.trials.len() > 1) {
            self.page.add_remark(
                "Files of one tool, model and workload were taken as repeats of one setting; to compare them, \
                 give a folder for each setting.",
            );
        }
        Ok(sides)
    }

    pub(super) fn add_runs(&mut self, paths: &[PathBuf]) -> Result<(), CliError> {
        let (verdict, sides) = (&self.args.verdict, self.sides(paths)?);
        if sides.len() > MAX_FILES {
            return Err(CliError::usage(format!(
                "{} settings are over the limit of {MAX_FILES}; name single runs as FILE:N",
                sides.len()
            )));
        }
        let mut all = Vec::new();
        let error_limit = ErrorLimit::chosen(None, &verdict.fail_on_regression);
        for (place, (mut side, result)) in sides.into_iter().enumerate() {
            side.setups.iter_mut().for_each(|setup| setup.plan.error_limit = error_limit.or(setup.plan.error_limit));
            require_one_workload(&[&side], verdict.allow_different_workloads)?;
            all.push(self.runs(with_figures(None, verdict, side)?, result, place)?);
        }
        self.has_too_many_errors |= all.iter().any(|runs| runs.too_many_errors().is_some());
        if let [only] = &all[..] {
            self.page.add_runs(only, false);
            return Ok(());
        }
        match self.compared(against_first(&all.iter().map(|runs| &runs.side).collect::<Vec<_>>(), verdict, &[]))? {
            Some(comparisons) => {
                for comparison in &comparisons {
                    self.heed(comparison.gate);
                    self.page.add_comparison(comparison);
                }
                self.page.add_loads(&all);
                self.page.add_arms(&all);
            }
            None => {
                self.page.add_loads(&all);
                all.iter().for_each(|runs| self.page.add_runs(runs, true));
            }
        }
        Ok(())
    }
}
