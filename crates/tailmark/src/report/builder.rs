//! Puts each kind of result on a page, and keeps what its gate has found.

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::{ResultKind, Run, RunResult};
use tailmark_analysis::{History, Outcome, RunSet};
use tailmark_report::{Drawn, NotDrawn, Report as Page, Runs};
use tailmark_store::files::{read_replies, records_path};
use tailmark_store::{AnyResult, by_setting, import, noise_with_records, run_set_of_arm, run_set_of_point};

use super::Report;
use crate::compare::runs::{require_one_workload, with_error_limit, with_metrics};
use crate::compare::{AnyComparison, Compared, compare, compare_runs, outcome_of_all};
use crate::error::{Error, refuse_if};
use crate::open::NamedResult;
use crate::spec::VerdictSpec;

/// Of files, and of the settings that they hold.
pub const MAX_RESULTS: usize = 100;

pub struct ReportBuilder<'a> {
    verdict: &'a VerdictSpec,
    pub page: Page,
    /// Only HTML draws single requests, and reading them is the slow part.
    pub draws_requests: bool,
    /// The run whose timeline is drawn, from 1.
    pub drawn_run: Option<usize>,
    /// Other tools' files were read together, as one result.
    pub is_pooled: bool,
    compared: Vec<Compared>,
}

impl<'a> ReportBuilder<'a> {
    pub fn new(verdict: &'a VerdictSpec) -> Self {
        let page = Page::new(verdict.all_metrics);
        Self { verdict, page, draws_requests: true, drawn_run: None, is_pooled: false, compared: Vec::new() }
    }

    pub fn has_gate(&self) -> bool {
        !self.verdict.fail_on_regression.is_empty()
    }

    /// Returns whether there were any. Results that can't be compared are still shown, unless there is a gate.
    /// `search` is the baseline, where that is a capacity search.
    fn add_comparisons(
        &mut self,
        comparisons: Result<Vec<Compared>, Error>,
        search: Option<&CapacityResult>,
    ) -> Result<bool, Error> {
        match &comparisons {
            Err(error) if self.has_gate() => return Err(error.clone()),
            Err(error) => self.page.add_refusal(&error.to_string()),
            Ok(_) => {}
        }
        for compared in comparisons.iter().flatten() {
            match &compared.comparison {
                // They are added with their runs.
                AnyComparison::Runs(_) => {}
                AnyComparison::Sweeps { comparison, plan } => self.page.add_sweep_comparison(comparison, plan),
                AnyComparison::Capacities(it) => {
                    search.inspect(|search| self.page.add_capacity_comparison(it, &search.series.plan));
                }
                AnyComparison::Answers(it) => self.page.add_eval_comparison(it),
            }
        }
        Ok(comparisons.map(|all| self.compared.extend(all)).is_ok())
    }

    /// The report's own gate takes the place of the one that a result was measured under.
    fn supersede<T>(&self, stored: &mut Option<T>) {
        stored.take_if(|_| self.has_gate());
    }

    /// The requests to draw, or why the page has none. `place` is that of `runs` on the page.
    fn plot_data(&self, runs: &RunSet, place: usize, default_run: Option<usize>) -> Result<Drawn, Error> {
        let count = runs.entries.len();
        if self.drawn_run.is_some_and(|run| place == 0 && run > count) {
            return Err(Error::usage(format!("--run: {} has only {count}", runs.name)));
        }
        Ok(if !self.draws_requests {
            Ok(PlotData::default())
        } else if place >= Page::MAX_DRAWN {
            Err(NotDrawn::TooManySettings)
        } else {
            let run = self.drawn_run.filter(|run| *run <= count).or(default_run);
            tailmark_store::plot_data(runs, run).map_err(NotDrawn::from)
        })
    }

    pub fn finish(self) -> Report {
        let (outcome, inconclusive) = (outcome_of_all(&self.compared, self.verdict), self.verdict.inconclusive_as());
        Report { outcome, warnings: Vec::new(), page: self.page, inconclusive }
    }

    /// A history is a report by itself.
    pub fn finish_with_history(mut self, mut history: History) -> Result<Report, Error> {
        let limits = &self.verdict.fail_on_regression;
        history
            .apply_gate(limits, self.verdict.allow_different_workloads)
            .map_err(|why| Error::usage(format!("--fail-on-regression: {why}")))?;
        self.page.add_history(&history);
        let outcome = if self.has_gate() { self.verdict.decide(history.outcome(false)) } else { Outcome::new([]) };
        let warnings = history.warnings.into_iter().chain(history.series.into_iter().flat_map(|it| it.warnings));
        Ok(Report { outcome, warnings: warnings.collect(), ..self.finish() })
    }

    /// `results` are of one kind, and there is at least one.
    pub fn add(&mut self, results: Vec<NamedResult>) -> Result<(), Error> {
        let (kind, among_others) = (results[0].kind(), results.len() > 1);
        refuse_if!(
            self.has_gate() && (!among_others || kind == Some(ResultKind::Experiment)),
            "--fail-on-regression needs a history, or a baseline and a candidate of one kind, such as two \
             EXPERIMENT.json:ARM; without it, {} shows the gate that it was measured under",
            results[0].name
        );
        let why = "--fail-on-regression does not apply to sweeps or searches of settings; remove it";
        refuse_if!(self.has_gate() && matches!(kind, Some(ResultKind::SimSweep | ResultKind::Tune)), "{why}");
        let baseline = &results[0];
        let against = |candidate| compare(baseline, candidate, self.verdict);
        let comparisons: Vec<Result<Vec<_>, _>> = match kind {
            None => return self.add_runs(results),
            Some(ResultKind::Experiment | ResultKind::SimSweep | ResultKind::Tune) => Vec::new(),
            Some(ResultKind::Sweep | ResultKind::Capacity) => {
                results[1..].iter().map(|candidate| Ok(vec![against(candidate)?])).collect()
            }
            Some(ResultKind::Eval | ResultKind::Drift) => vec![results[1..].iter().map(against).collect()],
        };
        let search = if let Some(AnyResult::Capacity(search)) = &baseline.result { Some(&**search) } else { None };
        comparisons.into_iter().try_for_each(|found| self.add_comparisons(found, search).map(drop))?;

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
                Some(AnyResult::Tune(tune)) => self.page.add_tune(&name, &tune, among_others),
                Some(AnyResult::Sweep(mut sweep)) => {
                    self.supersede(&mut sweep.comparison);
                    self.verdict.set_error_limit(&mut sweep.series.plan);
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

    /// `place` is that of `runs` on the page.
    fn runs(&self, runs: RunSet, result: Option<RunResult>, place: usize) -> Result<Runs, Error> {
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

    fn add_runs(&mut self, results: Vec<NamedResult>) -> Result<(), Error> {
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
        let (count, advice) = (settings.len(), "name single runs as FILE:N");
        refuse_if!(count > MAX_RESULTS, "{count} settings are over the limit of {MAX_RESULTS}; {advice}");
        let mut all = Vec::new();
        for (place, (runs, mut result)) in settings.into_iter().enumerate() {
            result.iter_mut().for_each(|result| verdict.set_error_limit(&mut result.plan));
            let runs = with_error_limit(runs, verdict);
            require_one_workload(&[&runs], verdict.allow_different_workloads)?;
            all.push(self.runs(with_metrics(runs, None, verdict)?, result, place)?);
        }
        if let [only] = &all[..] {
            self.page.add_runs(only, false);
            return Ok(());
        }
        let sets: Vec<_> = all.iter().map(|runs| &runs.set).collect();
        let earlier = self.compared.len();
        if self.add_comparisons(compare_runs(&sets, verdict, &[]), None)? {
            let own = self.compared[earlier..].iter().map(|it| &it.comparison);
            let own = own.filter_map(|it| if let AnyComparison::Runs(it) = it { Some(it) } else { None });
            let has_slo = sets.iter().all(|set| set.shares_slo(sets[0]));
            let ranks = if has_slo { tailmark_analysis::rank(&sets, &verdict.rules(sets[0], 1)?) } else { Vec::new() };
            self.page.add_arms(&all, &Vec::from_iter(own), &ranks);
        } else {
            self.page.add_unlike(&all);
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
