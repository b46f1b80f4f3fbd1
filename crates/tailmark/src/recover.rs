//! Rebuilds the run that a killed process left only in its records.

use std::path::Path;

use tailmark_analysis::result::{Run, RunResult};
use tailmark_analysis::{RunAccumulator, RunContext, conclude};
use tailmark_core::{RunEnd, StopReason};
use tailmark_store::files::{read_measurement, read_records, read_samples, records_path};
use tailmark_util::file::FileError;

use crate::repeat::{salt_of_run, tag_of_run};

/// The result at `path`, and whether a kill had left it open.
pub fn recover(path: &Path) -> Result<(RunResult, bool), FileError> {
    let mut measurement = read_measurement(path)?;
    if !measurement.partial || measurement.stopped.is_some() {
        return Ok((measurement, false));
    }
    let records = records_path(path, measurement.runs.len());
    if records.exists() {
        add_run(&mut measurement, &records)?;
    }
    measurement.stopped = Some(StopReason::Killed);
    conclude(&mut measurement);
    Ok((measurement, true))
}

/// Adds none where no request had ended.
fn add_run(measurement: &mut RunResult, records: &Path) -> Result<(), FileError> {
    let template_tokens = measurement.environment.template_tokens;
    let mut tally = RunAccumulator::new(RunContext { plan: &measurement.plan, template_tokens, extra: &[] });
    let (mut spent, mut has_records) = (measurement.spent, false);
    read_records(records, |record| {
        (spent, has_records) = (spent.plus(record.used()), true);
        tally.add(record);
    })?;
    if has_records {
        read_samples(records, |sample| tally.add_sample(sample));
        let (index, end) =
            (measurement.runs.len() as u32, RunEnd { stop: Some(StopReason::Killed), ..RunEnd::default() });
        let run = Run { tag: tag_of_run(measurement, index), ..tally.finish(&end, salt_of_run(measurement, index)) };
        measurement.runs.push(run);
        measurement.spent = spent;
    }
    Ok(())
}
