//! Studies, sweeps, searches, evals and drift checks on a page.

use std::path::{Path, PathBuf};

use tailmark_analysis::RunSet;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_store::files::{read_replies, read_result, records_path};

use super::ReportBuilder;
use crate::commands::compare::{answers, capacities, name_of, sweeps};
use crate::exit::CliError;

impl ReportBuilder<'_> {
    pub(super) fn add_study(&mut self, path: &Path) -> Result<(), CliError> {
        let study: Experiment = read_result(path, ResultKind::Experiment)?;
        let cells = study.arms.iter().enumerate();
        let sides = cells.map(|(at, cell)| {
            self.runs(tailmark_store::side_of(&study, cell, Some(path)), Some(cell.result.clone()), at)
        });
        let sides = sides.collect::<Result<_, _>>()?;
        self.page.add_study(&name_of(path), &study, sides);
        Ok(())
    }

    pub(super) fn add_sweeps(&mut self, paths: &[PathBuf]) -> Result<(), CliError> {
        let (verdict, mut all) = (&self.args.verdict, Vec::new());
        for (place, path) in paths.iter().enumerate() {
            let (name, mut sweep): (_, Sweep) = (name_of(path), read_result(path, ResultKind::Sweep)?);
            self.supersede(&mut sweep.comparison);
            let own_limit = &mut sweep.series.plan.error_limit;
            *own_limit = tailmark_core::ErrorLimit::chosen(None, &verdict.fail_on_regression).or(*own_limit);
            self.has_too_many_errors |= sweep.too_many_errors().is_some();
            if place > 0 {
                let comparison =
                    sweeps::Baseline::read(&paths[0], verdict).and_then(|it| it.judge(&name, &sweep, verdict));
                if let Some(comparison) = self.compared(comparison)? {
                    self.heed(comparison.whole.gate);
                    self.page.add_sweep_comparison(&comparison, &sweep.series.plan);
                }
            }
            // The end of the knee shows what gives way.
            let at_knee = sweep
                .points
                .iter()
                .position(|point| sweep.bend.knee.is_some_and(|knee| point.place.level.size() >= knee.high));
            let shown = at_knee.unwrap_or(sweep.points.len().saturating_sub(1));
            let side = match sweep.points.get(shown) {
                Some(point) => tailmark_store::side_of_point(name.clone(), path, &sweep, point),
                None => RunSet { name: name.clone(), ..RunSet::default() },
            };
            let portrait = self.portrait(&side, place, None)?;
            all.push((name, sweep, shown, portrait));
        }
        self.page.add_sweeps(&all);
        Ok(())
    }

    pub(super) fn add_sim_sweeps(&mut self, paths: &[PathBuf]) -> Result<(), CliError> {
        if self.has_gate() {
            return Err(CliError::usage("--fail-on-regression can't judge simulated sweeps of settings; leave it out"));
        }
        for path in paths {
            self.page.add_sim_sweep(&name_of(path), &read_result(path, ResultKind::SimSweep)?, paths.len() > 1);
        }
        Ok(())
    }

    pub(super) fn add_searches(&mut self, paths: &[PathBuf]) -> Result<(), CliError> {
        let read = |path: &PathBuf| Ok((name_of(path), read_result(path, ResultKind::Capacity)?));
        let (verdict, mut all) =
            (&self.args.verdict, paths.iter().map(read).collect::<Result<Vec<(_, CapacityResult)>, CliError>>()?);
        all.iter_mut().for_each(|(_, search)| self.supersede(&mut search.comparison));
        for (name, search) in &all[1..] {
            let comparison = capacities::Baseline::read(&paths[0], verdict).and_then(|baseline| {
                baseline.require_match(name, &search.series.plan, search.recipe.by, verdict)?;
                Ok(baseline.compare(name, search))
            });
            if let Some(comparison) = self.compared(comparison)? {
                self.heed(comparison.gate);
                self.page.add_capacity_comparison(&comparison);
            }
        }
        for (place, (path, (name, search))) in paths.iter().zip(&all).enumerate() {
            // Steps of different loads make no distribution together, so none counts, and only the drawn one is read.
            let runs = search.steps.iter().map(|step| Run { valid: false, ..step.run.clone() }).collect();
            let mut side = RunSet { name: name.clone(), ..RunSet::default() };
            let file =
                |index: usize| Some(records_path(path, (search.steps[index].run_number as usize).checked_sub(1)?));
            side.add(&search.series.part(search.series.plan.clone(), runs), file);
            let last = search.capacity.as_ref().and_then(|capacity| capacity.windows.last().copied());
            let portrait = self.portrait(&side, place, last.or(Some(search.steps.len())))?;
            self.page.add_search(name, search, &portrait, all.len() > 1);
        }
        Ok(())
    }

    pub(super) fn add_answers(&mut self, kind: ResultKind, paths: &[PathBuf]) -> Result<(), CliError> {
        let has_company = paths.len() > 1;
        if has_company {
            let comparisons = self.compared(answers::against(&paths[0], &paths[1..], kind, &self.args.verdict))?;
            for comparison in comparisons.iter().flatten() {
                self.heed(comparison.gate);
                self.page.add_answer_comparison(comparison);
            }
        }
        for path in paths {
            let (name, replies) = (name_of(path), read_replies(path).unwrap_or_default());
            match kind {
                ResultKind::Eval => {
                    let mut eval: Eval = read_result(path, kind)?;
                    self.supersede(&mut eval.inquiry.comparison);
                    self.page.add_eval(&name, &eval, &replies, has_company);
                }
                _ => {
                    let mut drift: Drift = read_result(path, kind)?;
                    self.supersede(&mut drift.inquiry.comparison);
                    self.page.add_drift(&name, &drift, &replies, has_company);
                }
            }
        }
        Ok(())
    }
}
