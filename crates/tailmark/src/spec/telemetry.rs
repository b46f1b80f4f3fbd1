//! What is sampled beside the load, and what the server costs.

use std::num::NonZeroU32;
use std::path::PathBuf;

use tailmark_core::{Nanos, Telemetry};
use tailmark_host::system::{PrecisionOverride, read_model_memory};
use tailmark_http::{ConnectionConfig, MetricsEndpoint};
use tailmark_util::ParseResult;

use super::parse::{amount, count};
use crate::error::Error;

const SHORTEST_PERIOD: Nanos = Nanos::from_millis(50);
const LONGEST_PERIOD: Nanos = Nanos::from_secs(60);
const MAX_SOURCES: usize = 256;

pub(crate) const NOT_HERE: &str = "--nvml reads this machine's GPUs, and the server is on another or behind a tunnel; \
                            use --dcgm-url, or --gpu-command 'ssh HOST nvidia-smi -q'";

crate::spec! {
    /// What is sampled beside the load. What may hold a secret is plain text, since an error would quote a value.
    pub struct TelemetrySpec in "Telemetry and cost" {
        /// An engine's Prometheus metrics; give one for each engine behind a gateway [default: each server's /metrics]
        metrics_url: Vec<String> = key(Load, Harmless).value("URL").conflicts(&["sim"]).of_server().placeholders();
        /// A dcgm-exporter on the server's machine; one for each machine
        dcgm_url: Vec<String> = key(Load, Harmless).value("URL").conflicts(&["sim"]).of_host().placeholders();
        /// A command that prints nvidia-smi's or amd-smi's metrics once, as in 'ssh HOST nvidia-smi -q'; one for each machine
        gpu_command: Vec<String> = key(Load, StartsProgram).value("COMMAND").conflicts(&["sim"]).of_host()
            .placeholders();
        /// Read this machine's GPUs through NVML [default: those that run the server's process]
        nvml: bool = key(Load, Harmless).conflicts(&["sim", "dcgm-url", "gpu-command"]);
        /// Which of a machine's GPUs the server uses, as in 0,1 [default: all that hold memory]
        gpu_ids: Vec<u32> = key(Load, Harmless).value("INDEXES").delimited().conflicts(&["sim"]);
        /// The longest time between two samples
        sample_every: Nanos as period = key(Load, Harmless).value("T").default("1s");
        /// Collect no engine or GPU metrics
        no_telemetry: bool = key(Load, Harmless)
            .conflicts(&["metrics-url", "dcgm-url", "gpu-command", "nvml", "gpu-ids", "sample-every"]);
        /// Dollars an hour for one GPU
        gpu_price: Option<f64> as amount = key(Load, Harmless).value("DOLLARS");
        /// How many GPUs serve the model, over all replicas [default: those sampled, or else one for each engine]
        gpus: Option<NonZeroU32> as count::<100_000> = key(Load, Harmless).value("N");
        /// The served model's config.json or its folder, for the share of memory bandwidth that decoding uses
        model_config: Option<PathBuf> = key(Load, Harmless).value("FILE|DIR");
        /// The mean bits per weight, if the server overrides the config's
        weight_bits: Option<f64> as within::<32> = key(Load, Harmless).value("BITS").requires(&["model-config"]);
        /// The bits per value in the KV cache, if the server overrides the config's
        kv_bits: Option<f64> as within::<32> = key(Load, Harmless).value("BITS").requires(&["model-config"]);
        /// One GPU's peak memory bandwidth in GB/s [default: from its name]
        gpu_bandwidth: Option<f64> as within::<100_000> = key(Load, Harmless).value("GB/S").requires(&["model-config"]);
    }
}

fn period(text: &str) -> ParseResult<Nanos> {
    let period = text.parse()?;
    let range = || format!("must be from {SHORTEST_PERIOD} to {LONGEST_PERIOD}");
    (SHORTEST_PERIOD..=LONGEST_PERIOD).contains(&period).then_some(period).ok_or_else(|| range().into())
}

fn within<const MAX: u32>(text: &str) -> ParseResult<f64> {
    let number = text.trim().parse().ok().filter(|number| (1.0..=MAX.into()).contains(number));
    number.ok_or_else(|| format!("expected a number from 1 to {MAX}").into())
}

impl TelemetrySpec {
    /// The plan's part. Reads the model's config.
    pub fn telemetry(&self) -> Result<Telemetry, Error> {
        let bits = PrecisionOverride { weights: self.weight_bits, kv: self.kv_bits };
        let footprint = self.model_config.as_ref().map(|path| read_model_memory(path, bits)).transpose();
        Ok(Telemetry {
            footprint: footprint.map_err(|error| Error::usage(format!("--model-config: {error}")))?,
            gpu_bandwidth_gb_s: self.gpu_bandwidth,
            gpu_ids: self.gpu_ids.iter().map(u32::to_string).collect(),
            sampled: !self.no_telemetry,
            period: self.sample_every,
            gpus: self.gpus,
            gpu_price: self.gpu_price,
            token_prices: None,
        })
    }

    /// The engines' and the exporters' endpoints. All sources must be sound for these `servers`. Sends nothing.
    pub(crate) fn endpoints(&self, servers: &[ConnectionConfig]) -> Result<[Vec<MetricsEndpoint>; 2], Error> {
        if [&self.metrics_url, &self.dcgm_url, &self.gpu_command].iter().any(|sources| sources.len() > MAX_SOURCES) {
            return Err(Error::usage("--metrics-url, --dcgm-url and --gpu-command may each be given up to 256 times"));
        }
        let pages = |flag: &str, urls: &[String]| {
            let page =
                |url: &String| MetricsEndpoint::at(url, servers).map_err(|why| Error::usage(format!("{flag}: {why}")));
            urls.iter().map(page).collect::<Result<_, _>>()
        };
        if self.nvml && servers.iter().any(|server| !server.endpoint.is_local()) {
            return Err(Error::usage(NOT_HERE));
        }
        Ok([pages("--metrics-url", &self.metrics_url)?, pages("--dcgm-url", &self.dcgm_url)?])
    }
}
