//! Simulates a grid of engine settings, and writes the experiment that would confirm the best.

mod capacity;
mod confirm;
mod grid;
mod settings;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use tailmark_analysis::result::sim_sweep::{GridPoint, SimSweep};
use tailmark_analysis::result::{ResultKind, RunResult};
use tailmark_analysis::sim_sweep::{conclude, record_runs};
use tailmark_analysis::{Outcome, Reason};
use tailmark_core::metric::{Latency, LatencyMetric};
use tailmark_core::{Budget, Slo, StopReason, Warning, WarningCode};
use tailmark_sim::{Profile, Simulator};
use tailmark_store::files::Store;

use self::capacity::CapacityTest;
use self::confirm::Arm;
pub use self::settings::SimSweepSpec;
use crate::capacity::bursty_arrivals;
use crate::driver::Driver;
use crate::error::Error;
use crate::event::{Cancel, Event, Events};
use crate::limits::Limits;
use crate::output::Destination;
use crate::preflight::{PreparedRun, UnresolvedPlan};
use crate::runner::{Finished, Protocol, Validated};
use crate::spec::{Settings, Spec};
use crate::tune::bursts_warning;

impl SimSweepSpec {
    /// Runs the sweep. The confirming experiment repeats the load in the words of `given`, which it was read from.
    pub fn execute_as_given(
        &self,
        given: &Settings,
        output: Destination,
        events: &Events,
    ) -> Result<Finished<SimSweep>, Error> {
        self.validate()?;
        let (notes, (plan, latency), (settings, profiles)) = (self.notes.notes()?, self.plan(given)?, self.settings()?);
        let output = output.reserve(self.output.as_deref(), ResultKind::SimSweep)?;
        let rows = self.load.content.rows()?;
        let bursts = rows.as_ref().filter(|_| self.slo.is_some()).and_then(|rows| bursty_arrivals(rows, false));
        let mut ready = self.target.offline(UnresolvedPlan::new(plan, rows), Budget::default())?;
        self.target.choose_simulated_length(&mut ready, Limits::default())?;
        ready.environment.command = events.command.clone();
        let begun = ready.begin(self.load.salt(false), &notes);
        let mut sweep = SimSweep { settings, ..SimSweep::new(begun.clone(), self.grid.clone(), latency.key()) };
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let threads = self.threads.and_then(|count| count.try_into().ok()).unwrap_or_else(cores);
        let workers = Workers { ready: &ready, begun: &begun, latency, threads, cancel: events.cancel_handle() };

        events.emit(Event::Measuring);
        let store = output.map(Store::begin).transpose()?;
        let jobs: Vec<_> = profiles.iter().enumerate().filter_map(|(place, it)| Some((place, it.as_ref()?))).collect();
        let mut done = 0;
        let all: Vec<_> = jobs.iter().map(|job| job.1).collect();
        // Its windows are too short for whole sessions.
        let of_requests = |slo: &&Slo| slo.0.iter().all(|limit| limit.metric.latency != Latency::Session);
        let test = self
            .slo
            .as_ref()
            .filter(of_requests)
            .map(|_| CapacityTest::new(&ready, bursts, &all, events.cancel_handle()));
        if test.as_ref().is_some_and(|test| test.lacks_bursts) {
            sweep.warnings.insert(0, bursts_warning());
        }
        let work = |profile: &Profile| {
            let capacity = test.as_ref().map_or(Some(None), |test| test.capacity(profile).map(Some))?;
            Some((workers.simulate(profile)?, capacity))
        };
        workers.each(&jobs, work, |place, (result, capacity)| {
            sweep.settings[place].capacity = capacity;
            record_runs(&mut sweep.settings[place], result, [&sweep.cost, &sweep.latency]);
            done += 1;
            events.emit(Event::SettingSimulated { done, planned: jobs.len() });
        })?;
        conclude(&mut sweep);
        sweep.stopped = sweep.partial.then_some(StopReason::Interrupted);
        match store.as_ref().map_or(Ok(None), |store| self.confirm(given, &sweep, &jobs, &workers, store.wanted())) {
            Ok(path) => sweep.study = path.map(|path| path.to_string_lossy().into_owned()),
            Err(error) => {
                sweep.warn(Warning::new(WarningCode::CannotSave, format!("no experiment was written: {error}")))
            }
        }

        let may_replace = sweep.outcome().fault().is_none();
        // An interruption may have cost only the experiment, which the result does not show.
        let outcome = if events.is_cancelled() { Outcome::new([Reason::SimSweepInterrupted]) } else { sweep.outcome() };
        Ok(Finished::save(sweep, outcome, store, may_replace))
    }

    /// The default setting first; each with its profile, unless the engine would refuse it.
    fn settings(&self) -> Result<(Vec<GridPoint>, Vec<Option<Profile>>), Error> {
        let profile = self.target.sim.as_deref().unwrap_or("default");
        Ok(grid::settings(profile, &self.target.set, &self.grid)?.into_iter().unzip())
    }

    /// Writes the experiment beside `output`, unless there is nothing to confirm or the sweep was interrupted.
    fn confirm(
        &self,
        given: &Settings,
        sweep: &SimSweep,
        jobs: &[(usize, &Profile)],
        workers: &Workers,
        output: &Path,
    ) -> Result<Option<PathBuf>, Error> {
        if sweep.partial || sweep.findings.shortlist.is_empty() {
            return Ok(None);
        }
        if self.load.content.corpus.as_deref() == Some("-") {
            return Err(Error::usage("an experiment can't read its corpus from standard input; give --corpus a file"));
        }
        let places = [0].iter().chain(&sweep.findings.shortlist);
        let chosen: Vec<_> = places.filter_map(|place| jobs.iter().find(|job| job.0 == *place)).collect();
        // Simulating a few again costs less than keeping every run of every setting.
        let (again, mut arms): (Vec<_>, _) = (chosen.iter().map(|job| job.1).enumerate().collect(), Vec::new());
        workers.each(
            &again,
            |profile| workers.simulate(profile),
            |rank, mut prediction| {
                prediction.warnings.extend(workers.begun.warnings.iter().cloned());
                arms.push((rank, Arm { place: chosen[rank].0, profile: chosen[rank].1, prediction }));
            },
        )?;
        arms.sort_by_key(|(rank, _)| *rank);
        let arms: Vec<_> = arms.into_iter().map(|(_, arm)| arm).collect();
        Ok((arms.len() == chosen.len()).then(|| confirm::write(output, sweep, &arms, given)).transpose()?)
    }
}

impl Protocol for SimSweepSpec {
    type Result = SimSweep;
    /// The settings that the grid spans.
    type DryRun = Vec<GridPoint>;

    fn dry_run(&self) -> Result<Vec<GridPoint>, Error> {
        self.plan(&self.to_settings())?;
        Ok(self.settings()?.0)
    }

    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<SimSweep>, Error> {
        self.execute_as_given(&self.to_settings(), output, events)
    }
}

/// Simulates many profiles at once. Each has a simulator of its own, so no metric depends on the threads.
struct Workers<'a> {
    ready: &'a PreparedRun,
    /// Without runs.
    begun: &'a RunResult,
    latency: LatencyMetric,
    threads: NonZeroUsize,
    cancel: Cancel,
}

impl Workers<'_> {
    /// `None` if it was interrupted.
    fn simulate(&self, profile: &Profile) -> Option<RunResult> {
        let mut result = self.begun.clone();
        (result.warnings, result.environment.server) = (Vec::new(), profile.server_info());
        let (mut server, events) = (Simulator::new(profile.clone()), Events::silent().with_cancel(self.cancel.clone()));
        Driver { percentiles: &[self.latency], ..Driver::new(self.ready, &mut server, &events) }.repeat(&mut result);
        Some(result).filter(|result| result.stopped != Some(StopReason::Interrupted))
    }

    /// Hands what `work` makes of each profile to `take` with its number, as they end.
    fn each<T: Send>(
        &self,
        profiles: &[(usize, &Profile)],
        work: impl Fn(&Profile) -> Option<T> + Sync,
        mut take: impl FnMut(usize, T),
    ) -> Result<(), Error> {
        let work = &work;
        let (next, (results, inbox)) = (&AtomicUsize::new(0), mpsc::sync_channel(self.threads.get()));
        thread::scope(|scope| {
            let spawn = |results: mpsc::SyncSender<_>| {
                thread::Builder::new().spawn_scoped(scope, move || {
                    while let Some((number, profile)) = profiles.get(next.fetch_add(1, Relaxed))
                        && let Some(result) = work(profile)
                        && results.send((*number, result)).is_ok()
                    {}
                })
            };
            let wanted = self.threads.get().min(profiles.len());
            let started = (0..wanted).filter(|_| spawn(results.clone()).is_ok()).count();
            drop(results);
            inbox.into_iter().for_each(|(number, result)| take(number, result));
            (started > 0)
                .then_some(())
                .ok_or_else(|| Error::no_measurement("no thread can be started; raise `ulimit -u`"))
        })
    }
}
