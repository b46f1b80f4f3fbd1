//! What a report or an export must not replace.

use std::path::{Path, PathBuf};

use tailmark_store::files::{OutputKind, owner_of_raw_file};
use tailmark_store::parse_foreign;
use tailmark_util::file::{FileError, is_same_file, read_long_text};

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
