//! A computer: the client's, or the server's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Machine {
    pub os: String,
    pub arch: String,
    pub kernel: Option<String>,
    pub cpu: Option<String>,
    /// Those that a process may use.
    pub cores: usize,
    /// A container's quota, in cores.
    pub cpu_limit: Option<f64>,
    pub memory_bytes: Option<Bytes>,
    /// A container's.
    pub memory_limit_bytes: Option<Bytes>,
    /// All that nvidia-smi lists, whichever of them the server uses.
    pub gpus: Vec<GpuModel>,
    pub driver: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuModel {
    pub name: String,
    pub memory_bytes: Option<Bytes>,
}

impl Machine {
    /// Whether a client would keep time alike on both. Memory and GPUs don't bear on that.
    pub fn computes_like(&self, other: &Self) -> bool {
        let traits = |it: &Self| (it.os.clone(), it.arch.clone(), it.kernel.clone(), it.cpu.clone(), it.cores);
        traits(self) == traits(other)
    }

    /// As in `2 × NVIDIA L40S`.
    pub fn gpu_summary(&self) -> Option<String> {
        let mut names: Vec<_> = self.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        names.sort_unstable();
        let kinds: Vec<_> = names.chunk_by(|a, b| a == b).map(|same| format!("{} × {}", same.len(), same[0])).collect();
        (!kinds.is_empty()).then(|| kinds.join(", "))
    }
}
