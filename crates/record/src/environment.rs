//! What was measured, from where, and with what.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClockCheck, Machine};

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
    pub clock: Clock,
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
pub struct Capture {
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Vllm,
    Sglang,
    LlamaCpp,
    Simulator,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Engine {
    /// What the simulator's server gives as `owned_by`, so that its figures are labelled wherever they are taken.
    pub const SIMULATOR_OWNER: &str = "tailmark-sim";
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Vllm => "vLLM",
            Self::Sglang => "SGLang",
            Self::LlamaCpp => "llama.cpp",
            Self::Simulator => "simulator",
            Self::Unknown => "unknown engine",
        })
    }
}

/// Where a token's time comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// When the kernel received its bytes.
    Kernel,
    /// When the client's read returned.
    #[default]
    Portable,
    Virtual,
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
