//! What surrounds a run: the machines at both ends, their GPUs and limits, and what an engine shows of itself.

mod descriptors;
mod engine;
mod footprint;
mod gpu;
mod hash;
mod host_load;
mod image;
mod kv_pool;
mod listener;
mod machine;
mod monitor;
mod needs;
mod nvml;
mod provenance;
mod readings;
mod shell;

pub use descriptors::{SPARE_DESCRIPTORS, TooFewDescriptors, reserve_descriptors};
pub use engine::EngineReader;
pub use footprint::{PrecisionOverride, read_footprint};
pub use gpu::{Gpu, gpus, parse_gpus, still_busy, wait_for_idle};
pub use hash::hash_file;
pub use host_load::SharedHost;
pub use kv_pool::{KvPattern, kv_pool_in_log, kv_pool_in_metrics};
pub use machine::machine;
pub use monitor::{Sampler, WithTelemetry};
pub use needs::{DriverVersion, HostRequirements};
pub use nvml::LocalGpus;
pub use provenance::{LaunchInfo, ProvenanceInputs, ServerLocation, own_command, record_arguments, whereabouts};
pub use readings::{gpu_command, parse_readings};
pub use shell::{Output, Shell};
pub use tailmark_record::prometheus;

/// A machine that could not be asked, or whose answer can't be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProbeError(pub String);
