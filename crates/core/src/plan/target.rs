//! Where requests go, and in which API.

use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;

use crate::{Api, MaxTokensField};

/// Where requests go and what they ask for, with every secret left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// `None` for the simulator in virtual time.
    pub url: Option<String>,
    /// Every URL, where there are several. `url` is the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<String>,
    pub model: String,
    /// Every model, where there are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<WeightedModel>,
    pub api: Api,
    /// How many documents each request ranks against its query, in an API that takes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub documents: Option<NonZeroU32>,
    pub stream: bool,
    #[serde(default)]
    pub limit_field: MaxTokensField,
    /// The fields that each request carries beside its model, prompt and token limit.
    #[serde(default)]
    pub body: serde_json::Map<String, serde_json::Value>,
    /// The fields that the user set or removed, which a corpus's rows don't override.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chosen: Vec<String>,
    /// Names only: values may be secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            url: None,
            replicas: Vec::new(),
            model: String::new(),
            models: Vec::new(),
            api: Api::Chat,
            documents: None,
            stream: true,
            limit_field: MaxTokensField::default(),
            body: serde_json::Map::new(),
            chosen: Vec::new(),
            headers: Vec::new(),
        }
    }
}

impl Target {
    /// The texts that the model reads for one request. Each must fit its context, and a prompt's tokens are their sum.
    pub fn inputs_per_request(&self) -> u32 {
        self.documents.map_or(1, NonZeroU32::get)
    }
}

/// One of several models that share the load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WeightedModel {
    pub name: String,
    pub weight: f64,
}

/// `NAME` or `NAME=WEIGHT`: names often hold colons.
impl FromStr for WeightedModel {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let weighted =
            text.rsplit_once('=').and_then(|(name, it)| Some((name, it.trim_end_matches('%').parse().ok()?)));
        match weighted.unwrap_or((text, 1.0)) {
            (name, weight @ 1e-9..=1e9) if !name.is_empty() => Ok(Self { name: name.into(), weight }),
            _ => Err("expected a model's name, or NAME=WEIGHT with a weight above 0".into()),
        }
    }
}
