//! What is sampled beside the load, and what the server costs.

use std::num::NonZeroU32;
use std::path::PathBuf;

use tailmark_core::{Nanos, Telemetry};
use tailmark_host::system::{PrecisionOverride, read_footprint};
use tailmark_http::{ConnectionConfig, MetricsEndpoint};

use super::{amount, count};
use crate::exit::CliError;
use crate::telemetry_sources::{NOT_HERE, TelemetrySources};

const SHORTEST_PERIOD: Nanos = Nanos::from_millis(50);
const LONGEST_PERIOD: Nanos = Nanos::from_secs(60);
const MAX_SOURCES: usize = 256;

/// Flags that may hold a secret are taken as plain text, since clap would quote a value that it can't parse.
#[derive(clap::Args)]
#[command(next_help_heading = "Telemetry and cost")]
pub struct TelemetryFlags {
    /// An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
    #[arg(long, value_name = "URL", conflicts_with = "sim")]
    metrics_url: Vec<String>,
    /// A dcgm-exporter on the server's machine; one for each machine
    #[arg(long, value_name = "URL", conflicts_with = "sim")]
    dcgm_url: Vec<String>,
    /// A command that prints nvidia-smi's or amd-smi's figures once, as in 'ssh HOST nvidia-smi -q'; one for each machine
    #[arg(long, value_name = "COMMAND", conflicts_with = "sim")]
    gpu_command: Vec<String>,
    /// The server uses this machine's GPUs [default: those on which its process is seen]
    #[arg(long, conflicts_with_all = ["sim", "dcgm_url", "gpu_command"])]
    nvml: bool,
    /// Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
    #[arg(long, value_name = "INDEXES", value_delimiter = ',', conflicts_with = "sim")]
    gpu_ids: Vec<u32>,
    /// The longest time between two samples
    #[arg(long, value_name = "T", default_value = "1s", value_parser = period)]
    sample_every: Nanos,
    /// Sample nothing
    #[arg(long, conflicts_with_all = ["metrics_url", "dcgm_url", "gpu_command", "nvml", "gpu_ids", "sample_every"])]
    no_telemetry: bool,
    /// Dollars an hour for one GPU
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    gpu_price: Option<f64>,
    /// How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
    #[arg(long, value_name = "N", value_parser = count::<100_000>)]
    gpus: Option<NonZeroU32>,
    /// The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
    #[arg(long, value_name = "FILE|DIR")]
    model_config: Option<PathBuf>,
    /// The mean bits of a weight, where the server does not use the config's
    #[arg(long, value_name = "BITS", value_parser = within::<32>, requires = "model_config")]
    weight_bits: Option<f64>,
    /// The same of a number in the KV cache
    #[arg(long, value_name = "BITS", value_parser = within::<32>, requires = "model_config")]
    kv_bits: Option<f64>,
    /// One GPU's peak in GB/s [default: by its name]
    #[arg(long, value_name = "GB/S", value_parser = within::<100_000>, requires = "model_config")]
    gpu_bandwidth: Option<f64>,
}

fn period(text: &str) -> Result<Nanos, String> {
    let period = text.parse()?;
    let range = || format!("must be from {SHORTEST_PERIOD} to {LONGEST_PERIOD}");
    (SHORTEST_PERIOD..=LONGEST_PERIOD).contains(&period).then_some(period).ok_or_else(range)
}

fn within<const MAX: u32>(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number| (1.0..=MAX.into()).contains(number));
    number.ok_or_else(|| format!("expected a number from 1 to {MAX}"))
}

impl TelemetryFlags {
    pub fn telemetry(&self) -> Result<Telemetry, CliError> {
        let bits = PrecisionOverride { weights: self.weight_bits, kv: self.kv_bits };
        let footprint = self.model_config.as_ref().map(|path| read_footprint(path, bits)).transpose();
        Ok(Telemetry {
            footprint: footprint.map_err(|error| CliError::usage(format!("--model-config: {error}")))?,
            gpu_bandwidth_gb_s: self.gpu_bandwidth,
            gpu_ids: self.gpu_ids.iter().map(u32::to_string).collect(),
            sampled: !self.no_telemetry,
            period: self.sample_every,
            gpus: self.gpus,
            gpu_price: self.gpu_price,
            token_prices: None,
        })
    }

    /// The sources of the `servers`, which must all be sound. Sends nothing.
    pub fn wanted<'a>(&'a self, servers: &'a [ConnectionConfig]) -> Result<TelemetrySources<'a>, CliError> {
        if [&self.metrics_url, &self.dcgm_url, &self.gpu_command].iter().any(|sources| sources.len() > MAX_SOURCES) {
            return Err(CliError::usage(
                "--metrics-url, --dcgm-url and --gpu-command may each be given up to 256 times",
            ));
        }
        let pages = |flag: &str, urls: &[String]| {
            let page = |url: &String| {
                MetricsEndpoint::at(url, servers).map_err(|why| CliError::usage(format!("{flag}: {why}")))
            };
            urls.iter().map(page).collect::<Result<_, _>>()
        };
        if self.nvml && servers.iter().any(|server| !server.endpoint.is_local()) {
            return Err(CliError::usage(NOT_HERE));
        }
        Ok(TelemetrySources {
            servers,
            metrics: pages("--metrics-url", &self.metrics_url)?,
            exporters: pages("--dcgm-url", &self.dcgm_url)?,
            commands: &self.gpu_command,
            nvml: self.nvml,
        })
    }
}
