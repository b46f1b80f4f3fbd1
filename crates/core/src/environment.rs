//! What was measured, from where, and with what.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, ClockCheck, Engine};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Environment {
    pub tailmark: String,
    /// tailmark's own command line.
    pub command: Option<String>,
    /// What the user knows and tailmark can't see.
    pub notes: BTreeMap<String, String>,
    pub client: Machine,
    /// Those of tailmark's own process that engines heed. A server started elsewhere has others.
    pub variables: BTreeMap<String, String>,
    pub server: ServerInfo,
    pub deployment: Deployment,
    pub clock: TimestampSource,
    pub tokenizer: Option<String>,
    /// What the server adds to every prompt: its chat template, or a start token.
    pub template_tokens: u32,
    pub proxy: Option<String>,
    /// How many processes sent the load, where it was divided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
    /// Of a shard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_check: Option<ClockCheck>,
}

/// Where and how the server runs. What could not be seen is absent, and never guessed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Deployment {
    pub machine: Option<Machine>,
    /// What started the server.
    pub command: Option<String>,
    /// The server's own, known only with its command.
    pub variables: BTreeMap<String, String>,
    pub model: Option<String>,
    pub revision: Option<String>,
    pub image: Option<Image>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Image {
    pub name: String,
    /// The registry's, or the id of an image that came from none.
    pub digest: Option<String>,
}

/// What `env capture` gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvCapture {
    pub captured_at: jiff::Timestamp,
    pub url: Option<String>,
    #[serde(flatten)]
    pub environment: Environment,
    pub corpus: Option<HashedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashedFile {
    pub path: String,
    pub sha256: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerInfo {
    pub engine: Engine,
    pub version: Option<String>,
    /// Differs from one start of the server to the next, where the engine shows anything that does.
    pub boot: Option<String>,
    pub context_tokens: Option<u32>,
    /// What the server shows of its settings.
    pub settings: BTreeMap<String, String>,
}

impl ServerInfo {
    /// An engine that lacks the field ignores it, so it is sent only where it is known to work.
    pub fn takes_cache_salt(&self) -> bool {
        let mut numbers = self.version.iter().flat_map(|version| version.split('.')).map(|it| it.parse().unwrap_or(0));
        let release = std::array::from_fn(|_| numbers.next().unwrap_or(0));
        self.engine.capabilities().cache_salt_since.is_some_and(|since| release >= since) && !self.has_cache_storage()
    }

    pub fn shows_all_settings(&self) -> bool {
        let prefix = self.engine.capabilities().all_settings_prefix;
        prefix.is_some_and(|prefix| self.settings.keys().any(|name| name.starts_with(prefix)))
    }

    /// Whether SGLang keeps its cache in a store that outlasts a flush, and whose keys may lack the salt.
    pub fn has_cache_storage(&self) -> bool {
        self.settings.contains_key("hicache_storage_backend")
    }

    /// Whether a setting says where the server listens or how one start of it went, and not how it serves.
    pub fn is_incidental(name: &str) -> bool {
        const PARTS: [&str; 5] = ["startup_time", "launch_command", "host", "engine_id", "compilation_time"];
        const ENDINGS: [&str; 6] = ["_addr", "_ip", "_pid", "_ipc_name", "_endpoint", "_worker_id"];
        name.split('.').any(|part| PARTS.contains(&part)) || ENDINGS.iter().any(|ending| name.ends_with(ending))
    }
}

/// Where a token's time comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimestampSource {
    /// When the kernel received its bytes.
    Kernel,
    /// When the client's read returned.
    #[default]
    Portable,
    Virtual,
}
crate::text_by_serde!(TimestampSource);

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
