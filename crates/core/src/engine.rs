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
    /// It closes the connection after a stream, whatever its header says.
    pub closes_after_stream: bool,
    /// It has shown all its settings if the name of one begins with this.
    pub all_settings_prefix: Option<&'static str>,
    /// The simulator's scheduler is a model of its own.
    pub schedules_like_vllm: bool,
    /// Whether it plans each step during the one before depends on the device, unless a setting says.
    pub may_schedule_async: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheReset {
    ResetPrefixCache,
    FlushCache,
    EraseSlots,
}

impl Engine {
    /// What the simulator's server gives as `owned_by`, so that its results are labelled wherever they are taken.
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
                lists_models_late: false,
                skips_special_tokens: true,
                cache_salt_since: Some([0, 11, 0]),
                cache_reset: Some(CacheReset::ResetPrefixCache),
                is_gateway: false,
                has_metrics: true,
                metrics_flag: None,
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: Some("scheduler_config."),
                schedules_like_vllm: true,
                may_schedule_async: true,
            },
            Self::Sglang => Capabilities {
                name: "SGLang",
                owner: Some("sglang"),
                program: Some("sglang"),
                lists_all_models: true,
                lists_models_late: false,
                skips_special_tokens: true,
                cache_salt_since: Some([0, 5, 3]),
                cache_reset: Some(CacheReset::FlushCache),
                is_gateway: false,
                has_metrics: true,
                metrics_flag: Some("--enable-metrics"),
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: Some(""),
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
            Self::LlamaCpp => Capabilities {
                name: "llama.cpp",
                owner: Some("llamacpp"),
                program: Some("llama"),
                lists_all_models: true,
                lists_models_late: false,
                skips_special_tokens: false,
                cache_salt_since: None,
                cache_reset: Some(CacheReset::EraseSlots),
                is_gateway: false,
                has_metrics: true,
                metrics_flag: Some("--metrics"),
                queue_includes_prefill: false,
                closes_after_stream: true,
                all_settings_prefix: None,
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
            Self::TensorrtLlm => Capabilities {
                name: "TensorRT-LLM",
                owner: Some("tensorrt_llm"),
                program: Some("trtllm"),
                lists_all_models: false,
                lists_models_late: false,
                skips_special_tokens: true,
                cache_salt_since: None,
                cache_reset: None,
                is_gateway: false,
                has_metrics: false,
                metrics_flag: None,
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: None,
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
            Self::Dynamo => Capabilities {
                name: "Dynamo",
                owner: None,
                program: None,
                lists_all_models: true,
                lists_models_late: true,
                skips_special_tokens: true,
                cache_salt_since: None,
                cache_reset: None,
                is_gateway: false,
                has_metrics: true,
                metrics_flag: None,
                queue_includes_prefill: true,
                closes_after_stream: false,
                all_settings_prefix: None,
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
            Self::Ollama => Capabilities {
                name: "Ollama",
                owner: None,
                program: Some("ollama"),
                lists_all_models: false,
                lists_models_late: false,
                skips_special_tokens: false,
                cache_salt_since: None,
                cache_reset: None,
                is_gateway: false,
                has_metrics: false,
                metrics_flag: None,
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: None,
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
            Self::Litellm => Capabilities {
                name: "LiteLLM",
                owner: None,
                program: None,
                lists_all_models: false,
                lists_models_late: false,
                skips_special_tokens: true,
                cache_salt_since: None,
                cache_reset: None,
                is_gateway: true,
                has_metrics: false,
                metrics_flag: None,
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: None,
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
            Self::Simulator => Capabilities {
                name: "simulator",
                owner: Some(Self::SIMULATOR_OWNER),
                program: None,
                lists_all_models: true,
                lists_models_late: false,
                skips_special_tokens: false,
                cache_salt_since: Some([0, 0, 0]),
                cache_reset: Some(CacheReset::ResetPrefixCache),
                is_gateway: false,
                has_metrics: true,
                metrics_flag: None,
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: Some(""),
                schedules_like_vllm: true,
                may_schedule_async: false,
            },
            Self::Unknown => Capabilities {
                name: "unknown engine",
                owner: None,
                program: None,
                lists_all_models: false,
                lists_models_late: false,
                skips_special_tokens: true,
                cache_salt_since: None,
                // A router may pass vLLM's route on.
                cache_reset: Some(CacheReset::ResetPrefixCache),
                is_gateway: false,
                has_metrics: false,
                metrics_flag: None,
                queue_includes_prefill: false,
                closes_after_stream: false,
                all_settings_prefix: None,
                schedules_like_vllm: false,
                may_schedule_async: false,
            },
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.capabilities().name)
    }
}
