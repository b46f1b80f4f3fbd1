//! Runs that another tool measured.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Api, LengthDistribution, LoadModel, Plan, RunLength, Target, Telemetry};

crate::labelled! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    pub enum BenchTool {
        Vllm = "vllm bench serve";
        Sglang = "SGLang's bench_serving";
        Guidellm = "GuideLLM";
        Aiperf = "AIPerf";
        /// By way of an export in vLLM's layout.
        #[default]
        Tailmark = "tailmark";
    }
}

/// What a file holds of its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImportDetail {
    /// None, or only some, so the run has the metrics that the file states, and no records.
    #[default]
    Summary,
    /// The time of each one's first and last token.
    Ends,
    /// The time of every chunk.
    Chunks,
}

/// Where an imported run came from, and what its file says of the load. What it doesn't say is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImportSource {
    pub tool: BenchTool,
    pub version: Option<String>,
    pub file: String,
    /// Its place from 1, in a file of several runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    /// A time without a zone is taken as UTC.
    #[schemars(with = "Option<crate::time::Timestamp>")]
    pub started_at: Option<jiff::Timestamp>,
    pub detail: ImportDetail,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    pub url: Option<String>,
    pub model: Option<String>,
    pub api: Option<Api>,
    pub stream: Option<bool>,
    pub shape: Option<LoadModel>,
    /// A load that no `shape` describes, such as a ramp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_load: Option<String>,
    /// The tool's own settings for its traffic.
    pub settings: BTreeMap<String, String>,
    pub requests: u64,
    pub mean_prompt_tokens: Option<f64>,
    /// Of the requests that succeeded.
    pub mean_output_tokens: Option<f64>,
    /// Of all prompts, where none is missing. Runs of one tool that agree in it are taken to have sent the same ones.
    pub total_prompt_tokens: Option<u64>,
}

impl ImportSource {
    /// The `version` of vLLM's `benchmark_serving.py`, which came before `vllm bench serve`, and of its copies.
    pub const OLD_SCRIPT: &str = "as an old script";

    /// `FILE`, or `FILE:PART`.
    pub fn name(&self) -> String {
        self.part.map_or_else(|| self.file.clone(), |part| format!("{}:{part}", self.file))
    }

    pub fn load(&self) -> Option<String> {
        self.other_load.clone().or_else(|| self.shape.map(|shape| shape.to_string()))
    }

    pub fn has_records(&self) -> bool {
        self.detail != ImportDetail::Summary
    }

    /// The nearest plan. Its fields hold defaults where the file is silent, so only its `imported` is evidence.
    pub fn plan(&self) -> Plan {
        let defaults = Plan::default();
        let about = |mean: Option<f64>| {
            let tokens = mean.unwrap_or(1.0).round() as u32;
            LengthDistribution::between(tokens, tokens)
        };
        Plan {
            target: Target {
                url: self.url.clone(),
                model: self.model.clone().unwrap_or_default(),
                api: self.api.unwrap_or(defaults.target.api),
                stream: self.stream.unwrap_or(true),
                ..Target::default()
            },
            prompt_tokens: about(self.mean_prompt_tokens),
            output_tokens: about(self.mean_output_tokens),
            shape: self.shape.unwrap_or(defaults.shape),
            warmup: RunLength::Requests(0),
            length: RunLength::Requests(self.requests),
            repeat: NonZeroU32::MIN,
            telemetry: Telemetry { sampled: false, ..Telemetry::default() },
            imported: Some(Box::new(self.clone())),
            ..defaults
        }
    }
}
