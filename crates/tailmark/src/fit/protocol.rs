//! From stored results or a server to a profile.

use std::path::PathBuf;

use tailmark_analysis::result::fit::{Fit, FitCheck, FitSplit};
use tailmark_analysis::{Outcome, Reason, RunSet};
use tailmark_core::{Plan, StopReason, Warning, WarningCode};
use tailmark_sim::{Profile, ProfileError};
use tailmark_store::files::{OutputKind, PROFILE_HEADING};
use tailmark_util::file::{shown, write_text};

use super::calibration::{Calibration, CalibrationEstimate, CalibrationSpec, FitPlan};
use super::inputs::{observe, read, require_alike, started_at};
use super::observation::require_simulable;
use super::settings::Settings;
use super::solver::fit;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::output::{Destination, Remains, SaveError, Saved, reserve};
use crate::runner::{Finished, Protocol, Validated};
use crate::session::Session;
use crate::spec::{GuardSpec, Key, Keys, Spec, TargetSpec, fresh_salt};

/// A load whose every metric is off by more than this share is one that the model can't explain.
const MAX_ERROR: f64 = 0.5;

crate::spec! {
    /// A fit of the simulator to stored results, or to a server. It always writes the profile to its `output`.
    pub struct FitSpec with adjusted {
        /// Results of one model on one kind of machine: of `run`, `sweep` or `experiment`, folders of runs, or EXPERIMENT.json:ARM
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE");
        /// A held-out result, which shows the error on another load or setting; may be repeated
        check: Vec<PathBuf> = key(Own, Harmless).value("FILE");
        /// The profile's file; a calibration's results go in NAME.raw/
        output: PathBuf = key(CommandLine, Harmless).short('o').value("NAME.toml").default("profile.toml");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
        calibration: CalibrationSpec;
        target: TargetSpec;
        guards: GuardSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" => key
            .required_unless(&["sim", "files"])
            .help("Measure this server under seven short loads, in place of stored results"),
        "sim" => key.hidden(),
        "files" => {
            let of_calibration = [CalibrationSpec::keys(), TargetSpec::keys(), GuardSpec::keys()];
            let flags = of_calibration.into_iter().flat_map(Keys::flags).map(|key| key.flag);
            key.conflicts(&flags.filter(|flag| *flag != "set").collect::<Vec<_>>())
        }
        "set" => key
            .conflicts(&[])
            .help("A server setting that is not visible, as in max_num_seqs=32, or a cost to hold fixed"),
        _ => key,
    }
}

/// A simulator that has been fitted.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// Its settings and costs.
    pub profile: Profile,
    /// How near it comes to each load.
    pub fit: Fit,
}

impl FitSpec {
    fn require_sound(&self) -> Result<(), Error> {
        if !self.output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
            return Err(Error::usage(format!("--output: a profile is TOML, so end {} in .toml", shown(&self.output))));
        }
        // Whether the settings suit each other depends on the server's own.
        if let Err(error @ ProfileError::Setting(..)) = Profile::open("default", &self.target.set) {
            return Err(error.into());
        }
        Ok(())
    }

    /// The largest calibration, and the load of it that the server is checked with.
    fn largest(&self) -> Result<(FitPlan, Plan), Error> {
        let size = self.calibration.sized(u32::MAX, u32::MAX)?;
        // Its shortest prompts are those that a chat template may not leave room in.
        let plan = self.target.apply(size.loads(&Plan::default()).swap_remove(3).1)?;
        require_simulable(&plan).map_err(|why| Error::usage(format!("this can't be fitted: {why}")))?;
        Ok((size, plan))
    }

    /// The runs of each load. The last is held out.
    fn calibrate(&self, events: &Events, warnings: &mut Vec<Warning>) -> Result<Vec<RunSet>, Error> {
        let (plan, salt, folder) = (self.largest()?.1, fresh_salt(), self.output.with_extension("raw"));
        let mut session = Session::connect(&self.target, None, plan.into(), self.guards.guards(), salt, events)?;
        let begun = session.server.ready.begin(salt, &[]);
        let server = Settings::of("", &begun.environment, &self.target.set)?.profile;
        let size = self.calibration.sized(server.max_model_len.min(server.kv_tokens), server.max_num_seqs)?;
        let CalibrationEstimate { requests, tokens, .. } = size.estimate(None);
        warnings.extend(begun.warnings.iter().cloned());
        session.announce(Event::CalibrationPlanned { requests, tokens }, &[]);

        let mut calibration = Calibration::begin(size, &session.server.ready.plan, &begun, &folder)?;
        let stop = calibration.measure(&mut session.driver(&[]));
        let unsaved = calibration.save(matches!(stop, Ok(None)));
        events.emit(Event::CalibrationEnded(unsaved.is_none().then_some(&folder)));
        warnings.extend(unsaved);
        if let Some(stop) = stop.map_err(Error::no_measurement)? {
            let why = format!("the calibration stopped because {stop}");
            match stop {
                StopReason::Interrupted => return Err(Error::Interrupted("the calibration was interrupted".into())),
                _ if stop.is_a_limit() => warnings.push(Warning::new(WarningCode::Partial, why)),
                _ => return Err(Error::NoMeasurement(why)),
            }
        }
        Ok(calibration.run_sets())
    }
}

impl Protocol for FitSpec {
    type Result = Fitted;
    type DryRun = CalibrationEstimate;

    fn dry_run(&self) -> Result<CalibrationEstimate, Error> {
        self.require_sound()?;
        Ok(self.largest()?.0.estimate(self.guards.prices()))
    }

    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<Fitted>, Error> {
        self.require_sound()?;
        let output = match output {
            Destination::Reserved(output) => output,
            Destination::OfSpec | Destination::Always => reserve(Some(&self.output), OutputKind::Profile)?,
        };
        let (given, mut warnings) = (&self.target.set, Vec::new());
        let (mut fitted, mut checks) = (read(&self.files, &mut warnings)?, read(&self.check, &mut warnings)?);
        let mut began = self.files.iter().filter_map(|path| started_at(path)).min();
        if self.files.is_empty() {
            (fitted, began) = (self.calibrate(events, &mut warnings)?, Some(jiff::Timestamp::now()));
            checks.extend(fitted.pop());
        }
        require_alike(&fitted, &checks)?;
        let (observations, checks) = (observe(&fitted, given, &mut warnings)?, observe(&checks, given, &mut warnings)?);
        if !observations.is_empty() {
            events.emit(Event::Fitting(observations.len()));
        }
        let Some((profile, mut fit)) = fit(&observations, &checks, began.map(|it| it.strftime("%F").to_string()))
        else {
            let why = warnings.iter().find(|it| matches!(it.code, WarningCode::Partial | WarningCode::RunsLeftOut));
            let why = why.map_or("", |it| &it.message);
            return Err(Error::NoMeasurement(format!("there is nothing to fit: {why}")));
        };
        let is_lost =
            |it: &&FitCheck| it.role == FitSplit::Fitted && it.metrics.iter().all(|it| it.error.abs() > MAX_ERROR);
        if let Some(FitCheck { load, .. }) = fit.trials.iter().find(is_lost) {
            let advice = "add lighter loads, or leave it out";
            return Err(Error::NoMeasurement(format!("the simulator can't be fitted to {load}; {advice}")));
        }
        fit.warnings.splice(..0, warnings);
        let saved = write_text(output.path(), &format!("{PROFILE_HEADING}\n{}", profile.to_toml()))
            .map(|()| Saved { path: output.path().into(), raw: None, kept: None })
            .map_err(|cause| SaveError { cause, remains: Remains::Nothing });
        Ok(Finished::new(Fitted { profile, fit }, Outcome::new(None::<Reason>), Some(saved)))
    }
}
