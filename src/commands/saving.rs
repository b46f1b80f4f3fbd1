//! Where a command's result goes, and what a report or an export must not replace.

use std::path::Path;

use tailmark_store::files::{Output, OutputKind, Store, kind_of, owner_of_raw_file, raw_folder};
use tailmark_util::file::{FileError, write_json};
use tailmark_util::text::printable;

use crate::exit::CliError;

/// The variable by which an experiment lets a stage's command write its result among the experiment's own records.
pub const STAGE_OUTPUT: &str = "TAILMARK_STAGE_OUTPUT";

/// Checks and locks `--output`, or a new name without it.
pub fn reserve(given: Option<&Path>, kind: impl Into<OutputKind>) -> Result<Output, FileError> {
    let Some(path) = given else {
        let stamp = jiff::ZonedDateTime::now().strftime("tailmark-%Y%m%d-%H%M%S").to_string();
        return Output::reserve_unused(stamp.as_ref(), kind);
    };
    let is_of_stage = std::env::var_os(STAGE_OUTPUT).is_some_and(|own| own == path);
    match owner_of_raw_file(path).filter(|_| !is_of_stage) {
        Some(owner) => {
            Err(FileError::new(path, format!("is among the records of {}; give --output another name", shown(&owner))))
        }
        None => Output::reserve(path, kind),
    }
}

/// Says where the result is. Only one that `succeeded` replaces an older one.
pub fn save(store: &mut Store, result: &impl serde::Serialize, succeeded: bool) -> Result<String, CliError> {
    if let Err(error) = store.save(result).and_then(|()| if succeeded { store.publish() } else { Ok(()) }) {
        let stem = std::env::temp_dir().join(format!("tailmark-{}", std::process::id()));
        let rescued = Output::reserve_unused(&stem, OutputKind::Measurement)
            .and_then(|elsewhere| write_json(elsewhere.path(), result).map(|()| shown(elsewhere.path())));
        let rescue = match rescued {
            Ok(elsewhere) => format!("the result is in {elsewhere}"),
            Err(_) if kind_of(store.path()).is_some() => format!("{} is as it was last saved", shown(store.path())),
            Err(_) => format!("then run `tailmark recover {}`", shown(store.path())),
        };
        return Err(CliError::no_measurement(format!("{error}; {rescue}")));
    }
    // The folder goes only if it is empty, as it is for imported summaries and simulated sweeps.
    let raw = raw_folder(store.path());
    let records = std::fs::remove_dir(&raw).map_or_else(|_| format!(" and {}/", shown(&raw)), |()| String::new());
    let wanted = store.wanted();
    let kept = if store.path() == wanted { String::new() } else { format!("; {} is as it was", shown(wanted)) };
    Ok(format!("Saved {}{records}{kept}\n", shown(store.path())))
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}
