//! What a GPU's tools print, to readings. Every format is first brought to named fields.

mod fields;
mod formats;

use std::collections::BTreeMap;

use tailmark_core::{GpuReading, Nanos};
use tailmark_util::text::printable;
use tailmark_util::{ParseError, bail, ensure, redact};

use crate::telemetry::Sampler;
use crate::{ProbeError, Shell};

const MAX_GPUS: usize = 1024;
/// Rows without a name for their GPU are a log of one, past the size of any host.
const MAX_UNNAMED: usize = 16;
const COMMAND_LIMIT: Nanos = Nanos::from_secs(10);

/// Reads nvidia-smi's and amd-smi's output, and the scrapes of dcgm-exporter and Triton.
pub fn parse_readings(text: &str) -> Result<Vec<GpuReading>, ParseError> {
    let listed = formats::split(text.trim_start_matches('\u{feff}'))?;
    let advice = "print one reading, with each GPU's index";
    ensure!(listed.len() <= MAX_GPUS, "it lists over {MAX_GPUS} GPUs; {advice}");
    // `amd-smi metric` names no GPU; `amd-smi static` does, in a listing of its own.
    let names: BTreeMap<_, _> = listed.iter().filter_map(|gpu| gpu.index().zip(gpu.name())).collect();
    let listed: Vec<_> =
        listed.iter().map(|gpu| (gpu, gpu.reading())).filter(|(_, it)| *it != <_>::default()).collect();
    let is_unnamed = listed.iter().all(|(gpu, _)| gpu.index().or(gpu.uuid()).is_none());
    ensure!(!is_unnamed || listed.len() <= MAX_UNNAMED, "it lists over {MAX_UNNAMED} GPUs; {advice}");
    let mut gpus: Vec<(Option<&str>, GpuReading)> = Vec::new();
    for (gpu, reading) in listed {
        let reading = GpuReading { name: gpu.name().or_else(|| names.get(gpu.index()?).cloned()), ..reading };
        let (uuid, id) = (gpu.uuid(), gpu.index().map_or_else(|| gpus.len().to_string(), |it| printable(it, 60)));
        match gpus.iter_mut().find(|(its_uuid, it)| it.id == id || (uuid.is_some() && *its_uuid == uuid)) {
            None => gpus.push((uuid, GpuReading { id, ..reading })),
            // A later reading of the same GPU.
            Some((its_uuid, it)) if uuid.is_some() && *its_uuid == uuid => {
                *it = GpuReading { id: it.id.clone(), ..reading }
            }
            Some(_) => bail!("it lists GPU {id} twice; print one reading, and give each host its own source"),
        }
    }
    let expected = "those of nvidia-smi (CSV needs its header), amd-smi metric or dcgm-exporter";
    ensure!(!gpus.is_empty(), "it shows no GPU's metrics; expected {expected}");
    Ok(gpus.into_iter().map(|(_, gpu)| gpu).collect())
}

/// Runs a user's shell `command` for each reading.
pub fn gpu_command(command: &str) -> Sampler<Vec<GpuReading>> {
    let (command, shell) = (command.to_string(), Shell::here().within(COMMAND_LIMIT));
    Box::new(move || {
        let advice = "it must print one reading and end, so leave out -l and -w";
        let mut output = shell.execute(&command, "").map_err(|why| format!("the command {why}; {advice}"))?;
        let readings = parse_readings(&output.stdout);
        // nvidia-smi may print its metrics and still fail over some lesser matter.
        if readings.is_ok() || output.code == Some(0) {
            return readings.map_err(|why| ProbeError(why.message));
        }
        let secrets = redact::command(&command).secrets;
        [output.stdout, output.stderr] = [&output.stdout, &output.stderr].map(|text| redact::hide(text, &secrets));
        Err(format!("the command failed: {}", output.complaint()).into())
    })
}
