//! Where a command's result goes, and what a report or an export must not replace.

use std::path::{Path, PathBuf};

use tailmark_store::files::{Output, OutputKind, Store, kind_of, owner_of_raw_file, raw_folder};
use tailmark_store::parse_foreign;
use tailmark_util::file::{FileError, is_same_file, read_long_text, write_json};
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

/// Such a result replaces no other. One that the user's own guard ended is what was asked for.
pub fn was_cut_unasked(stop: Option<tailmark_core::StopReason>) -> bool {
    stop == Some(tailmark_core::StopReason::TwiceEstimate)
}

/// A report or an export replaces any file but one of its `inputs`, a result of any tool, or a result's raw data.
pub fn require_no_measurement(output: &Path, inputs: &[PathBuf]) -> Result<(), FileError> {
    let is_raw_data = || {
        let is_data = output.extension().is_some_and(|ending| ["json", "jsonl", "log"].iter().any(|it| ending == *it));
        is_data && owner_of_raw_file(output).is_some()
    };
    let problem = match () {
        () if !output.is_file() => return Ok(()),
        () if is_raw_data() || holds_result(output) => "holds a measurement",
        () if inputs.iter().any(|input| is_same_file(input, output)) => "is a file that is read",
        () => return Ok(()),
    };
    Err(FileError::new(output, format!("{problem}; give --output another name")))
}

/// Of any tool or release. An earlier export in vLLM's layout is none.
fn holds_result(path: &Path) -> bool {
    #[derive(serde::Deserialize)]
    struct Head {
        format: Option<String>,
        tailmark_version: Option<String>,
    }
    let Ok(text) = read_long_text(path) else { return false };
    match serde_json::Deserializer::from_str(&text).into_iter().next() {
        _ if OutputKind::of_text(&text).is_some() => true,
        Some(Ok(Head { format: Some(format), .. })) if format.starts_with("tailmark/") => true,
        Some(Ok(Head { tailmark_version: Some(_), .. })) => false,
        _ => parse_foreign(&text, "").is_some(),
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}
