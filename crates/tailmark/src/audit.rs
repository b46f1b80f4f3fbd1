//! Checks claimed changes against the noise of repeated runs.

use std::path::PathBuf;

use tailmark_analysis::result::Audit;
use tailmark_store::tables::parse_claims;
use tailmark_util::file::{FileError, read_text};

use crate::compare::checks::load_valid;
use crate::error::Error;
use crate::spec::Spec;

crate::spec! {
    /// The claims to check, and the runs that show the noise.
    pub struct AuditSpec {
        /// CSV or TOML: for each claim a metric, a baseline and a current value (or a change), and a conclusion
        claims: PathBuf = key(CommandLine, Harmless).positional().value("CLAIMS");
        /// Repeated runs of one setting: a result (also of another tool), a CSV table, or a folder of them
        noise: Vec<PathBuf> = key(Own, Harmless).value("FILE").required();
        /// The noise of performance between server starts, assumed where the runs don't show it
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
        let claims = parse_claims(&read_text(&self.claims)?).map_err(|why| FileError::new(&self.claims, why))?;
        let audit = tailmark_analysis::audit(claims, &load_valid(&self.noise, false)?, self.restart_noise);
        Ok(audit.map_err(|why| FileError::new(&self.claims, why))?)
    }
}
