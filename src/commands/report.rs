//! `tailmark report`

use std::path::Path;

use tailmark::ReportSpec;
use tailmark_util::file::{FileError, shown, write_text};

use crate::console;
use crate::exit::{self, Outcome};

pub fn run(spec: &ReportSpec) -> Outcome {
    let report = spec.run()?;
    for (path, format) in spec.outputs()? {
        match path {
            Some(path) => console::note(write(&path, &report.render(format))?),
            None => console::out(report.render(format)),
        }
    }
    exit::conclude(&report.outcome)
}

/// Returns the line that says so.
pub fn write(path: &Path, text: &str) -> Result<String, FileError> {
    write_text(path, text)?;
    Ok(format!("Wrote {}\n", shown(path)))
}
