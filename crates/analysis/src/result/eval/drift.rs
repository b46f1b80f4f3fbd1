//! Whether a server gives the same replies to the same prompts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::EvalCommon;

/// The result of `drift`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    #[serde(flatten)]
    pub common: EvalCommon,
    pub setup: DriftSetup,
    pub prompts: usize,
    /// The prompts whose replies were not all the same. `None` where none has two.
    pub differing: Option<usize>,
    pub contrasts: Vec<DriftComparison>,
    pub passes: Vec<DriftPass>,
    pub items: Vec<DriftItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftSetup {
    /// The version of the built-in prompts, or a corpus's name.
    pub prompt_set: String,
    pub sha256: String,
    pub output_tokens: u32,
    /// Of the passes under load.
    pub concurrency: u32,
}

/// Each prompt is sent once in a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DriftPass {
    pub under_load: bool,
    /// From 0. Only an experiment has several.
    pub boot: u32,
}

/// What lies between two replies to one prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DriftFactor {
    /// Nothing: both were asked alone, of one server.
    Repeat,
    /// One was asked alone, and one under load.
    Load,
    RepeatUnderLoad,
    Restart,
    /// They are from two results.
    Setting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftComparison {
    pub between: DriftFactor,
    /// Those that have such a pair of replies.
    pub prompts: usize,
    pub differing: usize,
    pub reasoning_differs: usize,
    pub answer_differs: usize,
    /// The share of pairs that differ, which does not grow with the repeats.
    pub pair_share: f64,
    /// Whether that is more than plain repeats explain.
    pub beyond_repeats: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftItem {
    pub id: String,
    /// A hash of its prompt, by which results are paired.
    pub key: String,
    pub differs: bool,
    /// One for each pass; `None` where the request failed or was not sent.
    pub replies: Vec<Option<Hashes>>,
    /// The earliest one of the first contrast in which it differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
}

/// The first 16 digits of each part's SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Hashes {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    pub answer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResponsePart {
    Reasoning,
    Answer,
}

/// Where two replies part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Divergence {
    pub id: String,
    pub between: DriftFactor,
    pub part: ResponsePart,
    /// How many characters of that part they share.
    pub at_char: usize,
    /// How many tokens they share, where the server gave log-probabilities.
    pub at_token: Option<usize>,
    /// The end of what they share, and how each goes on.
    pub shared: String,
    pub first: String,
    pub second: String,
    /// By how much each reply's token led the other's.
    pub gaps: [Option<LogprobGap>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogprobGap {
    /// A difference of log-probabilities: 0 is a tie.
    pub nats: f64,
    /// The other token was not among those that the server listed.
    pub at_least: bool,
}

impl Divergence {
    /// In both replies, the other's token was over 90% as likely.
    pub fn is_near_tie(&self) -> Option<bool> {
        let mut known = self.gaps.iter().flatten().peekable();
        known.peek()?;
        Some(known.all(|gap| !gap.at_least && gap.nats.abs() < 0.1))
    }
}
