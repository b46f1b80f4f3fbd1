//! An experiment from its spec to its saved result: the dry run, the run, and resuming.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::Experiment;
use tailmark_core::{Environment, Warning, WarningCode};
use tailmark_host::process::{DirLock, tailmark_program};
use tailmark_host::system::ProvenanceInputs;
use tailmark_store::AnyResult;
use tailmark_store::files::raw_folder;
use tailmark_util::file::{FileError, shown, write_json};

use super::dry_run::{ExperimentDryRun, plan};
use super::file::spec::ExperimentSpec;
use super::local::env::LocalEnv;
use super::preregistration::{amend, latest_registration, register};
use super::resolve::Resolved;
use super::resolve::predictions::preregister;
use super::scheduler::execute;
use super::verdicts::judge;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::output::{Destination, Remains, SaveError, Saved, reserve};
use crate::runner::{Finished, Runner};
use crate::spec::fresh_salt;

/// For the servers and the teardown of an invocation that was killed.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(15 * 60);

impl Runner<'_, ExperimentSpec> {
    /// Makes every check that needs no server, and works out the schedule. It starts nothing.
    pub fn dry_run(&self) -> Result<ExperimentDryRun, Error> {
        let (output, _folder) = self.spec.enter_folder()?;
        Ok(self.spec.check(&output)?.1)
    }

    /// Measures. An experiment that failed a gate or broke off is still a result: ask for its `outcome()`.
    pub fn run(self) -> Result<Experiment, Error> {
        let Finished { result, saved, .. } = self.finish()?;
        saved.transpose().map_err(Error::no_measurement)?;
        Ok(result)
    }

    /// Like [`Self::run`], but keeps a result that could not be saved, and says where one was.
    pub fn finish(self) -> Result<Finished<Experiment>, Error> {
        match self.output {
            Destination::OfSpec | Destination::Always => self.spec.execute(&self.events),
            Destination::Reserved(_) => Err(Error::usage("an experiment locks its own file; name it in the spec")),
        }
    }
}

impl ExperimentSpec {
    fn execute(&self, events: &Events) -> Result<Finished<Experiment>, Error> {
        let (output, _folder) = self.enter_folder()?;
        let (resolved, dry_run) = self.check(&output)?;
        let Resolved { config, setup, verdict, .. } = &resolved;
        let (host, starts_servers) = (&self.file.host, self.file.arms.iter().any(|arm| arm.server.is_some()));
        if starts_servers || host.setup.is_some() || host.teardown.is_some() {
            require_supervisor()?;
        }
        let name = shown(&self.output);
        let reserved = reserve(Some(&output), ResultKind::Experiment)?;
        if reserved.is_taken() != self.resumes {
            return Err(Error::usage(match self.resumes {
                true => format!("--resume: there is no {name}; give the experiment's --output"),
                false => format!("{name} exists; continue it with --resume, or give another --output"),
            }));
        }
        let _lock = lock(&output, events)?;
        let mut result = if self.resumes { read_stored(&output)? } else { begin(&resolved) };
        amend(&mut result, &config.registration);
        events.emit(Event::ExperimentPlanned(&dry_run));
        events.emit(Event::Measuring);
        execute(config, &mut LocalEnv::new(config, setup, events, &output), &mut result);
        if self.source.has_changed() {
            let message = "the file was changed while the experiment ran, which had no effect; --resume records that as an amendment";
            result.warnings.push(Warning::new(WarningCode::Amended, message));
        }
        judge(config, &mut result, Some(&output));
        let saved = match write_json(&output, &result) {
            Ok(()) => Ok(Saved { path: self.output.clone(), raw: Some(raw_folder(&self.output)), kept: None }),
            Err(cause) => Err(SaveError { cause, remains: Remains::Earlier(self.output.clone()) }),
        };
        let outcome = verdict.decide(result.invocation_outcome());
        Ok(Finished::new(result, outcome, Some(saved)))
    }

    /// Returns the absolute path of the result, and what restores the working folder.
    fn enter_folder(&self) -> Result<(PathBuf, RestoreFolder), FileError> {
        let output = std::path::absolute(&self.output).map_err(FileError::of(&self.output))?;
        let folder = self.source.path.as_deref().and_then(Path::parent);
        let restore = RestoreFolder(folder.and_then(|_| std::env::current_dir().ok()));
        folder.iter().try_for_each(|it| std::env::set_current_dir(it).map_err(FileError::of(it)))?;
        Ok((output, restore))
    }

    /// Makes every check that needs no server.
    fn check(&self, output: &Path) -> Result<(Resolved, ExperimentDryRun), Error> {
        let locate = |error| self.source.locate(error);
        let mut resolved = Resolved::new(self).map_err(locate)?;
        let stored = (self.resumes && output.exists()).then(|| read_stored(output)).transpose()?;
        let predictions =
            preregister(&self.file, &mut resolved.config, stored.as_ref().map(latest_registration)).map_err(locate)?;
        let of_predictions =
            predictions.iter().flat_map(|it| it.warnings.iter().map(|own| own.clone().with_subject(&it.file)));
        let warnings = resolved.warnings.iter().cloned().chain(of_predictions).collect();
        resolved.config.registration.sealed = predictions.clone();
        let (plan, eval_power) = (plan(&resolved.config, self.file.options.boot_time), resolved.eval_power.clone());
        Ok((resolved, ExperimentDryRun { plan, eval_power, predictions, warnings }))
    }
}

/// Goes back to this working folder when it is dropped.
struct RestoreFolder(Option<PathBuf>);

impl Drop for RestoreFolder {
    fn drop(&mut self) {
        // A folder that has gone can't be returned to.
        let _ = self.0.take().map(std::env::set_current_dir);
    }
}

pub(super) fn require_supervisor() -> Result<(), Error> {
    let is_on_path = |name: &Path| {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).is_file())
    };
    let is_found = tailmark_program().is_ok_and(|program| program.is_absolute() || is_on_path(&program));
    is_found
        .then_some(())
        .ok_or_else(|| Error::usage("an experiment's commands run under the `tailmark` program; put it on the PATH"))
}

pub(super) fn lock(output: &Path, events: &Events) -> Result<DirLock, Error> {
    let mut waiting_since = None;
    let keeps_waiting = || {
        let since = waiting_since.get_or_insert_with(|| {
            events.emit(Event::WaitingForCleanup);
            Instant::now()
        });
        since.elapsed() < CLEANUP_TIMEOUT && !events.is_cancelled()
    };
    DirLock::take(&raw_folder(output), keeps_waiting).map_err(Error::usage)
}

fn begin(Resolved { config, setup, .. }: &Resolved) -> Experiment {
    let mut environment = Environment::default();
    // Only another machine can fail to answer, and none is asked.
    let _ = ProvenanceInputs::default().fill(&mut environment);
    let salt = setup.jobs.iter().flatten().next().and_then(|job| job.settings.value("salt")?.parse().ok());
    register(config, environment, salt.unwrap_or_else(fresh_salt))
}

fn read_stored(output: &Path) -> Result<Experiment, FileError> {
    match AnyResult::read(output)? {
        AnyResult::Experiment(result) => Ok(*result),
        _ => Err(FileError::new(output, "is not an experiment, so there is nothing to resume")),
    }
}
