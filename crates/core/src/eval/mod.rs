//! Requests whose responses matter for what they say.

mod reasoning;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::reasoning::split_reasoning;
use crate::{Failure, Prompt, TokenUsage};

pub struct EvalRequest {
    /// The item's or the prompt's, which follows from its text.
    pub key: String,
    /// An eval's seed, or the place of a drift check's pass.
    pub pass: u64,
    pub prompt: Prompt,
    pub output_tokens: u32,
}

impl EvalRequest {
    pub fn max_spend(&self) -> TokenUsage {
        TokenUsage::new(self.prompt.tokens.unwrap_or(0), self.output_tokens)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EvalResponse {
    /// What the server sent apart from the answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    pub answer: String,
    /// As the server parsed them. Their names and arguments are in the answer's text too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// It reached the limit on tokens.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    pub prompt_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    /// Where the server gave log-probabilities.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<Token>,
    /// Hashes of the words of the question that it answers.
    #[serde(skip_serializing_if = "std::collections::BTreeSet::is_empty")]
    pub question_terms: std::collections::BTreeSet<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    /// The text that should be a JSON object.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub text: String,
    pub logprob: f64,
    /// The likeliest tokens at this place, with their log-probabilities.
    pub top: Vec<(String, f64)>,
}

/// By key and pass.
pub type Replies = BTreeMap<(String, u64), EvalResponse>;

impl EvalResponse {
    /// The reasoning and the answer, also where the server left the model's own tags in the text.
    pub fn apart(&self) -> (&str, &str) {
        split_reasoning(&self.reasoning, &self.answer)
    }
}
