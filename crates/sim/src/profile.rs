//! The settings and costs of a simulated server.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{Engine, Failure, ServerInfo, Warning};
use tailmark_util::ParseError;
use tailmark_util::file::{FileError, read_text};
use tailmark_util::text::printable;

use crate::FitMetadata;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("'{}' is neither the preset `default` nor a profile file", printable(.0, 200))]
    NoSuchProfile(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("--set {}: {}", printable(.0, 80), printable(.1, 600))]
    Setting(String, String),
    #[error("the simulator's {0}")]
    Invalid(String),
}

/// The default is an 8B model on an H200, with costs worked out from its bandwidth and arithmetic, not fitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The name that it serves.
    pub model: String,
    /// The context, in tokens.
    pub max_model_len: u32,
    /// Sequences that run at once.
    pub max_num_seqs: u32,
    /// A step's budget of tokens.
    pub max_num_batched_tokens: u32,
    /// A long prompt is split over steps.
    pub chunked_prefill: bool,
    /// Full blocks stay cached until their memory is needed.
    pub prefix_caching: bool,
    /// A prompt is admitted only when all of it fits the pool, and not just its first chunk.
    pub reserve_whole_prompt: bool,
    /// Each step is planned during the one before, so a busy engine learns of arrivals and endings a step late.
    pub async_scheduling: bool,
    /// The KV pool that requests can use: vLLM's, less one block.
    pub kv_tokens: u32,
    /// Tokens in a block of the KV pool.
    pub block_size: u32,
    /// The time of every step, which reads the weights once.
    pub step_ms: f64,
    /// Extra time for a step with any prefill, which may take other kernels.
    pub prefill_step_ms: f64,
    /// Extra time for a step with several sequences.
    pub batch_step_ms: f64,
    /// The time for each prompt token in a step.
    pub prefill_us_per_token: f64,
    /// The time for each decoding sequence in a step.
    pub decode_us_per_seq: f64,
    /// The time to read each token of KV cache in a step.
    pub context_ns_per_token: f64,
    /// Attention in prefill: for each new token and each token before it.
    pub attention_ns_per_pair: f64,
    /// From a request's arrival until the scheduler sees it.
    pub request_overhead_ms: f64,
    /// The CV of each step's time.
    pub step_jitter: f64,
    /// The CV of the engine's speed from run to run.
    pub run_jitter: f64,
    /// Another seed draws other jitter.
    pub jitter_seed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub fit: Option<FitMetadata>,
}

/// One of the costs that say how long steps take, with its bounds.
pub struct CostParam {
    pub key: &'static str,
    pub of: fn(&mut Profile) -> &mut f64,
    pub least: f64,
    pub most: f64,
}

impl CostParam {
    pub const ALL: [Self; 9] = [
        Self { key: "step_ms", of: |it| &mut it.step_ms, least: 0.01, most: 1e5 },
        Self { key: "prefill_step_ms", of: |it| &mut it.prefill_step_ms, least: 0.0, most: 1e5 },
        Self { key: "batch_step_ms", of: |it| &mut it.batch_step_ms, least: 0.0, most: 1e5 },
        Self { key: "prefill_us_per_token", of: |it| &mut it.prefill_us_per_token, least: 0.0, most: 1e7 },
        Self { key: "decode_us_per_seq", of: |it| &mut it.decode_us_per_seq, least: 0.0, most: 1e7 },
        Self { key: "context_ns_per_token", of: |it| &mut it.context_ns_per_token, least: 0.0, most: 1e7 },
        Self { key: "attention_ns_per_pair", of: |it| &mut it.attention_ns_per_pair, least: 0.0, most: 1e7 },
        Self { key: "request_overhead_ms", of: |it| &mut it.request_overhead_ms, least: 0.0, most: 1e5 },
        Self { key: "step_jitter", of: |it| &mut it.step_jitter, least: 0.0, most: 1.0 },
    ];
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            model: "sim-8b".into(),
            max_model_len: 8192,
            max_num_seqs: 1024,
            max_num_batched_tokens: 8192,
            chunked_prefill: true,
            prefix_caching: true,
            reserve_whole_prompt: true,
            async_scheduling: false,
            kv_tokens: 800_000,
            block_size: 16,
            step_ms: 4.7,
            prefill_step_ms: 0.0,
            batch_step_ms: 0.0,
            prefill_us_per_token: 20.0,
            decode_us_per_seq: 20.0,
            context_ns_per_token: 35.0,
            attention_ns_per_pair: 0.7,
            request_overhead_ms: 4.0,
            step_jitter: 0.03,
            run_jitter: 0.005,
            jitter_seed: 0,
            fit: None,
        }
    }
}

impl Profile {
    /// A preset's name or a TOML file, changed by each `KEY=VALUE` of `settings`.
    pub fn open(name: &str, settings: &[String]) -> Result<Self, ProfileError> {
        let mut profile = match name {
            "default" => Self::default(),
            _ if Path::new(name).exists() => Self::from_file(Path::new(name))?,
            _ => return Err(ProfileError::NoSuchProfile(name.into())),
        };
        for setting in settings.iter().flat_map(|list| list.split(',')) {
            profile = profile.with(setting).map_err(|why| ProfileError::Setting(setting.into(), why.to_string()))?;
        }
        profile.check().map(|()| profile)
    }

    /// As a file holds it.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a profile is made of TOML's own types")
    }

    fn from_file(path: &Path) -> Result<Self, FileError> {
        let text = read_text(path)?;
        if text.trim().is_empty() {
            return Err(FileError::new(path, "is empty; for the preset, give --sim default"));
        }
        toml::from_str(&text).map_err(|error| {
            let before = error.span().map_or(&[][..], |span| &text.as_bytes()[..span.start]);
            let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
            FileError::new(path, format!("line {line}: {}", error.message()))
        })
    }

    fn table(&self) -> toml::Table {
        toml::Table::try_from(self).expect("a profile is made of TOML's own types")
    }

    fn with(&self, setting: &str) -> Result<Self, ParseError> {
        let (key, text) = setting.split_once('=').ok_or("expected KEY=VALUE, as in max_num_seqs=32")?;
        let (key, text) = (key.trim().to_lowercase().replace('-', "_"), text.trim());
        let mut table = self.table();
        let value = match (table.get(&key), text.to_lowercase().as_str()) {
            (Some(toml::Value::String(_)), _) => text.into(),
            (Some(toml::Value::Boolean(_)), "true" | "on" | "1") => true.into(),
            (Some(toml::Value::Boolean(_)), "false" | "off" | "0") => false.into(),
            _ => text.parse().unwrap_or_else(|_| toml::Value::from(text)),
        };
        table.insert(key, value);
        table.try_into().map_err(|error: toml::de::Error| error.message().into())
    }

    fn check(&self) -> Result<(), ProfileError> {
        let ranges = [
            ("max_model_len", self.max_model_len.into(), 2.0, 2e7),
            ("max_num_seqs", self.max_num_seqs.into(), 1.0, 1e6),
            ("max_num_batched_tokens", self.max_num_batched_tokens.into(), 1.0, 2e7),
            ("block_size", self.block_size.into(), 1.0, 4096.0),
            ("kv_tokens", self.kv_tokens.into(), 2.0 * f64::from(self.block_size), 1e7 * f64::from(self.block_size)),
        ];
        let mut own = self.clone();
        let of_costs = CostParam::ALL.map(|cost| (cost.key, *(cost.of)(&mut own), cost.least, cost.most));
        let of_noise = [("run_jitter", self.run_jitter, 0.0, 1.0)];
        for (key, value, least, most) in ranges.into_iter().chain(of_costs).chain(of_noise) {
            if !(least..=most).contains(&value) {
                return Err(ProfileError::Invalid(format!("{key} must be from {least} to {most}, not {value}")));
            }
        }
        if !self.chunked_prefill && self.max_num_batched_tokens < self.context() {
            return Err(ProfileError::Invalid(format!(
                "max_num_batched_tokens ({}) must be at least max_model_len ({}) when chunked_prefill is off, \
                 as in vLLM",
                self.max_num_batched_tokens, self.max_model_len
            )));
        }
        Ok(())
    }

    /// For a prediction of so many runs. None unless it was fitted.
    pub fn caveats(&self, runs: u32) -> Vec<Warning> {
        self.fit.iter().flat_map(|fit| fit.caveats(runs, self.run_jitter, self.vllm_refusal())).collect()
    }

    /// Why vLLM would not start with settings that the simulator can run.
    pub fn vllm_refusal(&self) -> Option<String> {
        let Self { max_num_seqs: seqs, max_num_batched_tokens: tokens, kv_tokens, max_model_len, .. } = *self;
        if tokens < seqs {
            return Some(format!("max_num_batched_tokens ({tokens}) must be at least max_num_seqs ({seqs})"));
        }
        (self.context() < max_model_len).then(|| {
            format!(
                "kv_tokens ({kv_tokens}), rounded down to whole blocks, must be at least max_model_len \
                 ({max_model_len})"
            )
        })
    }

    pub(crate) fn blocks(&self) -> u32 {
        self.kv_tokens / self.block_size
    }

    /// The longest sequence: it must fit the pool as well as the model.
    pub(crate) fn context(&self) -> u32 {
        self.max_model_len.min(self.blocks() * self.block_size)
    }

    /// How many of the tokens asked for fit after the prompt, or why none does.
    pub(crate) fn room_for(&self, prompt_tokens: u32, output_tokens: u32) -> Result<u32, Failure> {
        let context = self.context();
        let refusal =
            || Failure::http(400, format!("the prompt has {prompt_tokens} tokens, and the context holds {context}"));
        (prompt_tokens < context).then(|| output_tokens.min(context - prompt_tokens)).ok_or_else(refusal)
    }

    pub fn server_info(&self) -> ServerInfo {
        let text = |value: toml::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let own = self.table().into_iter().filter(|(key, _)| key != "fit");
        let settings = own.map(|(key, value)| (key, text(value))).collect();
        let version = Some(env!("CARGO_PKG_VERSION").into());
        ServerInfo { engine: Engine::Simulator, version, boot: None, context_tokens: Some(self.context()), settings }
    }
}
