//! Past results: those of a folder in a list, or one of them in full.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use tailmark_analysis::RunSet;
use tailmark_analysis::result::Noise;
use tailmark_core::{Warning, WarningCode};
use tailmark_report::ResultView;
use tailmark_report::listing::{ListedResult, Listing};
use tailmark_store::files::{read_folder, records_path};
use tailmark_store::{AnyResult, noise_with_records};
use tailmark_util::file::{FileError, shown};

use crate::error::Error;

/// The terminal's view of a result of any kind.
pub fn view_of(result: &AnyResult) -> &dyn ResultView {
    match result {
        AnyResult::Run(it) => &**it,
        AnyResult::Experiment(it) => &**it,
        AnyResult::Sweep(it) => &**it,
        AnyResult::Capacity(it) => &**it,
        AnyResult::Eval(it) => &**it,
        AnyResult::Drift(it) => &**it,
        AnyResult::SimSweep(it) => &**it,
        AnyResult::Tune(it) => &**it,
    }
}

crate::spec! {
    /// Where to look for results.
    pub struct ListSpec {
        /// The folder to search, down to three levels of subfolders
        folder: PathBuf = key(CommandLine, Harmless).positional().value("FOLDER").default(".");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

impl ListSpec {
    /// Other files are skipped, and a damaged result is a warning.
    pub fn run(&self) -> Result<Listing, Error> {
        if self.folder.is_file() {
            return Err(FileError::new(&self.folder, "is not a folder; `tailmark show` prints one result").into());
        }
        let row = |path: &Path, it: AnyResult| {
            Ok(ListedResult::new(shown(path), it.kind(), it.started_at(), &it.outcome(), view_of(&it)))
        };
        let mut listing = Listing { results: Vec::new(), warnings: Vec::new() };
        for found in read_folder(&self.folder, row)? {
            match found {
                Ok(row) => listing.results.push(row),
                Err(why) => listing.warnings.push(Warning::new(WarningCode::RunsLeftOut, why.to_string())),
            }
        }
        listing.results.sort_by_key(|it| Reverse(it.started_at));
        Ok(listing)
    }
}

crate::spec! {
    /// Which result to print again.
    pub struct ShowSpec {
        /// A result of any kind
        file: PathBuf = key(CommandLine, Harmless).positional().value("NAME.json");
        /// Show every metric of a comparison, not only the main ones
        all_metrics: bool = key(CommandLine, Harmless);
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

impl ShowSpec {
    /// The result, and for a plain measurement its noise, with what its records say of any modes.
    pub fn run(&self) -> Result<(AnyResult, Option<Noise>), Error> {
        if self.file.is_dir() {
            return Err(FileError::new(&self.file, "is a folder; `tailmark list` shows its results").into());
        }
        let result = AnyResult::inspect(&self.file)?;
        let noise = noise_of(&result, &self.file);
        Ok((result, noise))
    }
}

/// `None` unless the result at `path` is a plain measurement.
pub(crate) fn noise_of(result: &AnyResult, path: &Path) -> Option<Noise> {
    let (AnyResult::Run(measurement), mut runs) = (result, RunSet::default()) else { return None };
    runs.add(measurement, |index| Some(records_path(path, index)));
    Some(noise_with_records(&runs))
}
