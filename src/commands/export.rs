//! `tailmark export`

use std::io::{self, IsTerminal};

use tailmark::{ExportFormat, ExportSpec};
use tailmark_util::file::shown;

use crate::console;
use crate::exit::{CliError, Outcome};

pub fn run(spec: &ExportSpec) -> Outcome {
    if spec.chosen_format()? == ExportFormat::Parquet && spec.output.is_none() && io::stdout().is_terminal() {
        return Err(CliError::usage("Parquet is not text; give --output FILE.parquet"));
    }
    if let Some(what) = spec.run(io::stdout())? {
        console::note(format!("Wrote {what} to {}\n", shown(spec.destination())));
    }
    Ok(())
}
