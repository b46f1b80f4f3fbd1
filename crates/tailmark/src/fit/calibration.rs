//! Measures a server for a fit.

use std::path::Path;

use tailmark_analysis::result::RunResult;
use tailmark_analysis::{RunSet, conclude};
use tailmark_core::{Arrivals, BackendError, LoadModel, Plan, Rate, StopReason, Warning, WarningCode, metric};
use tailmark_store::files::{Store, raw_folder, records_path};
use tailmark_util::file::FileError;
use tailmark_util::text::significant;

use super::loads::FitPlan;
use crate::driver::{Driver, RunOutput, RunParams, later_salt, run_tag};
use crate::event::Event;

/// Of what the mixed load completed, so that queues form and clear.
const OPEN_SHARE: f64 = 0.6;

struct Load {
    name: &'static str,
    result: RunResult,
    store: Store,
}

/// The loads of a [`FitPlan`], each with a result of its own.
pub(super) struct Calibration {
    loads: Vec<Load>,
    repeat: u32,
}

impl Calibration {
    /// `begun` is a result of `plan` without runs. The results go in `folder`.
    pub fn begin(size: FitPlan, plan: &Plan, begun: &RunResult, folder: &Path) -> Result<Self, FileError> {
        let begin = |(name, plan): (&'static str, Plan)| {
            let store = Store::create(&folder.join(name.replace(", ", "-").replace(' ', "-") + ".json"))?;
            Ok(Load {
                name,
                result: RunResult::new(plan, begun.salt, begun.environment.clone(), begun.started_at),
                store,
            })
        };
        Ok(Self {
            loads: size.loads(plan).into_iter().map(begin).collect::<Result<_, FileError>>()?,
            repeat: size.repeat.get(),
        })
    }

    /// The loads take turns, so that a drift of the machine touches all alike. It says why it stopped early.
    pub fn measure(&mut self, driver: &mut Driver) -> Result<Option<StopReason>, BackendError> {
        let (mut spent, last) = (driver.limits.budget.spent, self.loads.len() - 1);
        let turns = (0..self.repeat).flat_map(|round| (0..=last).map(move |at| (Some(round), at)));
        for (number, (round, at)) in (1..).zip(FitPlan::WARMING.map(|at| (None, at)).into_iter().chain(turns)) {
            if let Some(rate) =
                self.loads[last - 1].result.runs.first().and_then(|run| run.metrics.get(metric::REQUEST_RATE))
            {
                let rate = Rate::nearest(significant(OPEN_SHARE * rate, 3));
                self.loads[last].result.plan.shape = LoadModel::Open { rate, arrivals: Arrivals::Poisson, cap: None };
            }
            let Load { name, result, store } = &mut self.loads[at];
            // The stored plan has lost its secrets.
            let plan = Plan { target: driver.ready.plan.target.clone(), ..result.plan.clone() };
            let params = RunParams {
                tag: run_tag(result.started_at, number),
                spent,
                // Few loads need their records, and one that does says that they are missing.
                log: round.and_then(|round| store.begin_run(round as usize).ok()),
                ..RunParams::new(&plan, round.unwrap_or(0), later_salt(result.salt, number))
            };
            driver.events.emit(Event::LoadStarted(if round.is_some() { name } else { "warm-up" }));
            let RunOutput { run, spent: total, .. } = driver.run_once(params)?;
            let stop = run.stopped.or(driver.stop_after(&run));
            spent = total;
            if round.is_some() {
                result.runs.push(run);
                (result.partial, result.spent) = (result.runs.len() < self.repeat as usize, spent);
                conclude(result);
                // A failure is reported when it is saved again at the end.
                let _ = store.save(result);
            }
            if stop.is_some() {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    /// Only a calibration that `is_whole` replaces an older one. It warns of the first result that can't be saved.
    pub fn save(&mut self, is_whole: bool) -> Option<Warning> {
        let save = |Load { result, store, .. }: &mut Load| {
            if result.runs.is_empty() {
                let _ = std::fs::remove_dir(raw_folder(store.path()));
                return None;
            }
            let succeeded = is_whole && result.outcome().fault().is_none();
            store.save(result).and_then(|()| if succeeded { store.publish() } else { Ok(()) }).err()
        };
        let failures: Vec<_> = self.loads.iter_mut().filter_map(save).collect();
        failures.first().map(|error| Warning::new(WarningCode::CannotSave, error.to_string()))
    }

    /// One for each load. The last is held out.
    pub fn run_sets(&self) -> Vec<RunSet> {
        let of_load = |Load { name, result, store }: &Load| {
            let mut runs = RunSet { name: name.to_string(), ..RunSet::default() };
            runs.add(result, |index| Some(records_path(store.path(), index)));
            runs
        };
        self.loads.iter().map(of_load).collect()
    }
}
