//! Samples of an engine and its GPUs, taken beside a run.

mod engine;
mod gpu;
mod gpu_parse;
mod host_load;
mod kv_pool;
mod monitor;
mod nvml;

pub use engine::EngineReader;
pub use gpu::{Gpu, gpus, parse_gpus, still_busy, wait_for_idle};
pub use gpu_parse::{gpu_command, parse_readings};
pub use host_load::SharedHost;
pub use kv_pool::{KvPattern, kv_pool_in_log, kv_pool_in_metrics};
pub use monitor::{Sampler, WithTelemetry};
pub use nvml::LocalGpus;
