//! Where a report goes, and as what.

use std::path::{Path, PathBuf};

use tailmark_util::file::{FileError, write_text};

use crate::commands::compare::name_of;
use crate::commands::saving::require_no_measurement;
use crate::exit::CliError;

const DEFAULT: &str = "report.html";

tailmark::choices! {
    pub enum Format {
        Html = "html",
        Markdown = "markdown" | "md",
        Junit = "junit" | "xml",
    }
}

/// No path stands for standard output.
pub fn plan(
    outputs: &[PathBuf],
    format: Option<Format>,
    inputs: &[PathBuf],
) -> Result<Vec<(Option<PathBuf>, Format)>, CliError> {
    let one = |path: &PathBuf| {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let by_ending = match ending.as_str() {
            "html" | "htm" => Some(Format::Html),
            "md" | "markdown" => Some(Format::Markdown),
            "xml" => Some(Format::Junit),
            _ => None,
        };
        let refusal = |why: &str| CliError::usage(format!("--output: {} {why}", name_of(path)));
        if ["json", "jsonl", "csv", "tsv"].contains(&ending.as_str()) {
            return Err(refusal(
                "may hold a measurement, which a report must not replace; end its name in .html, .md or .xml",
            ));
        }
        let format =
            format.or(by_ending).ok_or_else(|| refusal("ends in none of .html, .md and .xml; give --format"))?;
        require_no_measurement(path, inputs)?;
        Ok((Some(path.clone()), format))
    };
    match (outputs, format) {
        ([], Some(format)) => Ok(vec![(None, format)]),
        ([], None) => Ok(vec![one(&DEFAULT.into())?]),
        _ => outputs.iter().map(one).collect(),
    }
}

/// Gives the line that says so.
pub fn write(path: &Path, text: &str) -> Result<String, FileError> {
    write_text(path, text)?;
    Ok(format!("Wrote {}\n", name_of(path)))
}
