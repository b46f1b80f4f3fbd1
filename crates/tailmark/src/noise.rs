//! The noise of stored runs, and claimed changes held against it.

use std::path::PathBuf;

use serde::Serialize;
use tailmark_analysis::RunSet;
use tailmark_analysis::result::{Audit, Noise};
use tailmark_core::{Warning, WarningCode};
use tailmark_store::tables::parse_claims;
use tailmark_util::file::{FileError, read_text};

use crate::compare::runs::load_valid;
use crate::error::Error;
use crate::spec::Spec;

crate::spec! {
    /// Whose noise to describe.
    pub struct NoiseSpec {
        /// Runs of one setting: results of any tool, CSV tables of runs, folders of them, or EXPERIMENT.json:ARM. An experiment alone gives each arm's noise
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// Continue even if the results' workloads differ
        allow_different_workloads: bool = key(Own, Harmless);
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

/// The noise of one set of runs.
#[derive(Clone, Debug, Serialize)]
pub struct NamedNoise {
    /// Of the arm, or of the files.
    pub name: String,
    /// Metric by metric.
    #[serde(flatten)]
    pub noise: Noise,
}

/// The noise of one setting, or of each arm of an experiment.
#[derive(Clone, Debug, Serialize)]
pub struct NoiseReport {
    /// Of the one setting, or of the first arm.
    #[serde(flatten)]
    pub first: Noise,
    /// Of each set of runs that has a valid one.
    #[serde(skip)]
    pub each: Vec<NamedNoise>,
    /// The same, where they are an experiment's arms.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    arms: Vec<NamedNoise>,
    /// Of all the sets.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl NoiseSpec {
    /// Reads the runs, and their records where those can explain modes.
    pub fn run(&self) -> Result<NoiseReport, Error> {
        self.validate()?;
        let arms = if let [only] = &self.files[..] { tailmark_store::load_arms(only)? } else { None };
        let is_experiment = arms.is_some();
        let sets = match arms {
            Some(arms) => arms.groups.concat(),
            None => vec![load_valid(&self.files, self.allow_different_workloads)?],
        };
        let (valid, left_out): (Vec<_>, Vec<_>) = sets.iter().partition(|runs| runs.counted().next().is_some());
        let each: Vec<_> = valid.into_iter().map(noise_of).collect();
        let first = each.first().ok_or_else(|| Error::no_measurement("no arm of the experiment has a valid run"))?;
        let no_run = Warning::new(WarningCode::RunsLeftOut, "it has no valid run");
        let own = each.iter().flat_map(|set| set.noise.warnings.iter().map(|warning| (&set.name, warning)));
        let warnings = own.chain(left_out.iter().map(|runs| (&runs.name, &no_run)));
        let warnings =
            warnings.map(|(name, it)| if is_experiment { it.with_subject(name) } else { it.clone() }).collect();
        let arms = if is_experiment { each.clone() } else { Vec::new() };
        Ok(NoiseReport { first: first.noise.clone(), each, arms, warnings })
    }
}

fn noise_of(runs: &RunSet) -> NamedNoise {
    let mut noise = tailmark_store::noise_with_records(runs);
    let message = "each run had different traffic, which hides the server's own noise and modes; to see them, measure with \
         `run --same-trace`";
    noise.warnings.splice(..0, runs.draws_traffic().then(|| Warning::new(WarningCode::DifferentTrace, message)));
    NamedNoise { name: runs.name.clone(), noise }
}

crate::spec! {
    /// The claims to check, and the runs that show the noise.
    pub struct AuditSpec {
        /// CSV or TOML: for each claim a metric, a baseline and a current value (or a change), and a conclusion
        claims: PathBuf = key(CommandLine, Harmless).positional().value("CLAIMS");
        /// Repeated runs of one setting: a result of any tool, a CSV table, or a folder of them
        noise: Vec<PathBuf> = key(Own, Harmless).value("FILE").required();
        /// The variation between server starts, assumed if the runs don't measure it
        restart_noise: f64 as crate::spec::parse::share = key(Own, Harmless).value("SHARE")
            .default(tailmark_analysis::DEFAULT_RESTART_NOISE);
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

impl AuditSpec {
    /// Reads both, and judges each claim.
    pub fn run(&self) -> Result<Audit, Error> {
        self.validate()?;
        let claims = parse_claims(&read_text(&self.claims)?).map_err(FileError::of(&self.claims))?;
        let audit = tailmark_analysis::audit(claims, &load_valid(&self.noise, false)?, self.restart_noise);
        Ok(audit.map_err(FileError::of(&self.claims))?)
    }
}
