//! Puts each kind of result on a page.

use tailmark_analysis::RunSet;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_core::ErrorLimit;
use tailmark_store::files::{read_replies, records_path};
use tailmark_store::{AnyResult, run_set_of_arm, run_set_of_point};

use super::builder::ReportBuilder;
use crate::compare::compare;
use crate::error::Error;
use crate::open::NamedResult;

impl ReportBuilder<'_> {
    /// `results` are of one kind, and there is at least one.
    pub fn add(&mut self, results: Vec<NamedResult>) -> Result<(), Error> {
        let (kind, among_others) = (results[0].kind(), results.len() > 1);
        if self.has_gate() && (!among_others || kind == Some(ResultKind::Experiment)) {
            return Err(Error::usage(format!(
                "--fail-on-regression needs a baseline and a result of the same kind, such as two arms as EXPERIMENT.json:ARM; \
                 without it, {} shows the gate that it was measured under",
                results[0].name
            )));
        }
        let baseline = &results[0];
        let against = |candidate| compare(baseline, candidate, self.verdict);
        let comparisons: Vec<Result<Vec<_>, _>> = match kind {
            None => return self.add_runs(results),
            Some(ResultKind::SimSweep) if self.has_gate() => {
                return Err(Error::usage(
                    "--fail-on-regression can't judge simulated sweeps of settings; leave it out",
                ));
            }
            Some(ResultKind::Experiment | ResultKind::SimSweep) => Vec::new(),
            Some(ResultKind::Sweep | ResultKind::Capacity) => {
                results[1..].iter().map(|candidate| Ok(vec![against(candidate)?])).collect()
            }
            Some(ResultKind::Eval | ResultKind::Drift) => vec![results[1..].iter().map(against).collect()],
        };
        comparisons.into_iter().try_for_each(|found| self.add_comparisons(found).map(drop))?;

        let mut sweeps = Vec::new();
        for (place, NamedResult { name, result, path, .. }) in results.into_iter().enumerate() {
            let path = path.as_deref();
            let replies = || path.and_then(|path| read_replies(path).ok()).unwrap_or_default();
            match result {
                None | Some(AnyResult::Run(_)) => {}
                Some(AnyResult::Experiment(experiment)) => {
                    let arms = experiment.arms.iter().enumerate().map(|(place, arm)| {
                        self.runs(run_set_of_arm(&experiment, arm, path), Some(arm.result.clone()), place)
                    });
                    let arms = arms.collect::<Result<_, _>>()?;
                    self.page.add_experiment(&name, &experiment, arms);
                }
                Some(AnyResult::SimSweep(sweep)) => self.page.add_sim_sweep(&name, &sweep, among_others),
                Some(AnyResult::Sweep(mut sweep)) => {
                    self.supersede(&mut sweep.comparison);
                    let own_limit = &mut sweep.series.plan.error_limit;
                    *own_limit = ErrorLimit::chosen(None, &self.verdict.fail_on_regression).or(*own_limit);
                    self.has_too_many_errors |= sweep.too_many_errors().is_some();
                    // The end of the knee shows what saturates.
                    let is_past_knee = |level: f64| sweep.saturation.knee.is_some_and(|knee| level >= knee.high);
                    let drawn = sweep.points.iter().position(|point| is_past_knee(point.place.level.size()));
                    let drawn = drawn.unwrap_or(sweep.points.len().saturating_sub(1));
                    let runs = match sweep.points.get(drawn).zip(path) {
                        Some((point, path)) => run_set_of_point(name.clone(), path, &sweep, point),
                        None => RunSet { name: name.clone(), ..RunSet::default() },
                    };
                    sweeps.push((name, *sweep, drawn, self.plot_data(&runs, place, None)?));
                }
                Some(AnyResult::Capacity(mut search)) => {
                    self.supersede(&mut search.comparison);
                    let last = search.capacity.as_ref().and_then(|capacity| capacity.windows.last().copied());
                    let plot_data =
                        self.plot_data(&steps(&name, &search, path), place, last.or(Some(search.steps.len())))?;
                    self.page.add_capacity(&name, &search, &plot_data, among_others);
                }
                Some(AnyResult::Eval(mut eval)) => {
                    self.supersede(&mut eval.common.comparison);
                    self.page.add_eval(&name, &eval, &replies(), among_others);
                }
                Some(AnyResult::Drift(mut drift)) => {
                    self.supersede(&mut drift.common.comparison);
                    self.page.add_drift(&name, &drift, &replies(), among_others);
                }
            }
        }
        if !sweeps.is_empty() {
            self.page.add_sweeps(&sweeps);
        }
        Ok(())
    }
}

/// Steps of different loads make no distribution together, so none counts, and only the drawn one is read.
fn steps(name: &str, search: &CapacityResult, path: Option<&std::path::Path>) -> RunSet {
    let runs = search.steps.iter().map(|step| Run { valid: false, ..step.run.clone() }).collect();
    let file = |index: usize| Some(records_path(path?, (search.steps[index].run_number as usize).checked_sub(1)?));
    let mut steps = RunSet { name: name.into(), ..RunSet::default() };
    steps.add(&search.series.part(search.series.plan.clone(), runs), file);
    steps
}
