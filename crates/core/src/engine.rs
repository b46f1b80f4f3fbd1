//! The servers that tailmark recognises, and what each can do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Vllm,
    Sglang,
    LlamaCpp,
    TensorrtLlm,
    Dynamo,
    Ollama,
    Litellm,
    Simulator,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Major, minor and patch number.
pub type Release = [u32; 3];

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub name: &'static str,
    /// The `owned_by` of its models, where no other server gives the same.
    pub owner: Option<&'static str>,
    /// How its program's name begins, where the process that listens is the one that generates.
    pub program: Option<&'static str>,
    /// A model that it does not list is not there.
    pub lists_all_models: bool,
    /// It answers before its workers have registered their models.
    pub lists_models_late: bool,
    /// It may drop the text of special tokens, itself or in an engine behind it, unless a request says otherwise.
    pub skips_special_tokens: bool,
    /// The first release that keeps caches apart by a request's `cache_salt`.
    pub cache_salt_since: Option<Release>,
    pub cache_reset: Option<CacheReset>,
    /// It passes requests on to servers that have addresses of their own.
    pub is_gateway: bool,
    pub has_metrics: bool,
    /// The flag without which it shows none.
    pub metrics_flag: Option<&'static str>,
    /// Its queue holds every request that has had no token yet.
    pub queue_includes_prefill: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheReset {
    ResetPrefixCache,
    FlushCache,
    EraseSlots,
}

const BASE: Capabilities = Capabilities {
    name: "unknown engine",
    owner: None,
    program: None,
    lists_all_models: false,
    lists_models_late: false,
    skips_special_tokens: true,
    cache_salt_since: None,
    cache_reset: None,
    is_gateway: false,
    has_metrics: false,
    metrics_flag: None,
    queue_includes_prefill: false,
};

impl Engine {
    /// What the simulator's server gives as `owned_by`, so that its figures are labelled wherever they are taken.
    pub const SIMULATOR_OWNER: &str = "tailmark-sim";

    pub const KNOWN: [Self; 8] = [
        Self::Vllm,
        Self::Sglang,
        Self::LlamaCpp,
        Self::TensorrtLlm,
        Self::Dynamo,
        Self::Ollama,
        Self::Litellm,
        Self::Simulator,
    ];

    pub const fn capabilities(self) -> Capabilities {
        match self {
            Self::Vllm => Capabilities {
                name: "vLLM",
                owner: Some("vllm"),
                program: Some("vllm"),
                lists_all_models: true,
                cache_salt_since: Some([0, 11, 0]),
                cache_reset: Some(CacheReset::ResetPrefixCache),
                has_metrics: true,
                ..BASE
            },
            Self::Sglang => Capabilities {
                name: "SGLang",
                owner: Some("sglang"),
                program: Some("sglang"),
                lists_all_models: true,
                cache_salt_since: Some([0, 5, 3]),
                cache_reset: Some(CacheReset::FlushCache),
                has_metrics: true,
                metrics_flag: Some("--enable-metrics"),
                ..BASE
            },
            Self::LlamaCpp => Capabilities {
                name: "llama.cpp",
                owner: Some("llamacpp"),
                program: Some("llama"),
                lists_all_models: true,
                skips_special_tokens: false,
                cache_reset: Some(CacheReset::EraseSlots),
                has_metrics: true,
                metrics_flag: Some("--metrics"),
                ..BASE
            },
            Self::TensorrtLlm => {
                Capabilities { name: "TensorRT-LLM", owner: Some("tensorrt_llm"), program: Some("trtllm"), ..BASE }
            }
            Self::Dynamo => Capabilities {
                name: "Dynamo",
                lists_all_models: true,
                lists_models_late: true,
                has_metrics: true,
                queue_includes_prefill: true,
                ..BASE
            },
            Self::Ollama => {
                Capabilities { name: "Ollama", program: Some("ollama"), skips_special_tokens: false, ..BASE }
            }
            Self::Litellm => Capabilities { name: "LiteLLM", is_gateway: true, ..BASE },
            Self::Simulator => Capabilities {
                name: "simulator",
                owner: Some(Self::SIMULATOR_OWNER),
                lists_all_models: true,
                skips_special_tokens: false,
                cache_salt_since: Some([0, 0, 0]),
                cache_reset: Some(CacheReset::ResetPrefixCache),
                has_metrics: true,
                ..BASE
            },
            // A router may pass vLLM's route on.
            Self::Unknown => Capabilities { cache_reset: Some(CacheReset::ResetPrefixCache), ..BASE },
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.capabilities().name)
    }
}
