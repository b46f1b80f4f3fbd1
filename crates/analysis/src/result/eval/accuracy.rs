//! How many of a task's items a server gets right.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;

use super::EvalCommon;

/// The result of `eval`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Eval {
    #[serde(flatten)]
    pub common: EvalCommon,
    pub setup: EvalSetup,
    #[serde(flatten)]
    pub accuracy: Accuracy,
    #[serde(flatten)]
    pub harness: HarnessScores,
    #[serde(flatten)]
    pub counts: GradeCounts,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolScores>,
    /// How many answers each rule found.
    pub rules: BTreeMap<ExtractionRule, u64>,
    /// By the server's count.
    pub mean_prompt_tokens: Option<f64>,
    pub seeds: Vec<SeedScore>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupScore>,
    pub items: Vec<EvalItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvalSetup {
    pub task: TaskKind,
    /// The file's name, or the version and length of a generated task.
    pub data: String,
    pub sha256: Option<String>,
    /// `None` for a task that generates them.
    pub items_available: Option<usize>,
    /// Of the items that name none of their own.
    pub scoring: Scoring,
    #[serde(default)]
    pub items_name_scoring: bool,
    pub shots: u32,
    /// Of the file that the examples are drawn from.
    pub examples_sha256: Option<String>,
    pub seeds: Vec<u64>,
    pub output_tokens: u32,
    pub concurrency: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    Gsm8k,
    Retrieval,
    Tools,
    Custom,
}

impl FromStr for TaskKind {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        serde_json::from_value(text.to_lowercase().into())
            .map_err(|_| "expected gsm8k, retrieval, tools or custom; a file of your own goes after --data".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scoring {
    Exact,
    Choice,
    Numeric,
    Contains,
    Regex,
    /// The right functions are called, with the right arguments.
    ToolCall,
    /// The right functions are called, with any well-formed arguments.
    ToolName,
}

impl Scoring {
    pub fn is_of_tools(self) -> bool {
        matches!(self, Self::ToolCall | Self::ToolName)
    }
}

impl FromStr for Scoring {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        serde_json::from_value(text.trim().to_lowercase().into())
            .map_err(|_| "expected exact, choice, numeric, contains, regex, tool_call or tool_name".into())
    }
}

impl fmt::Display for Scoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The mean over items of each item's share of right answers, with its 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Accuracy {
    pub score: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// By lm-evaluation-harness's two rules for GSM8K.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HarnessScores {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strict: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flexible: Option<f64>,
}

/// How far the replies of a tools eval got. The first three are shares of the items that need a call, and each
/// includes the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolScores {
    /// The server returned calls, each with a name and a JSON object of arguments.
    pub well_formed: Option<f64>,
    pub right_function: Option<f64>,
    pub right_arguments: Option<f64>,
    /// Of the items that need no call, the share that got none.
    pub right_without_call: Option<f64>,
}

/// How far a reply got towards the right calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallCheck {
    /// A call without a name, arguments that are no JSON object, a call left in the text, or no whole reply.
    Malformed,
    /// Text, where a call was needed.
    NoCall,
    WrongFunction,
    WrongArguments,
    Right,
}

/// Each request is in one of the first five.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GradeCounts {
    pub correct: u64,
    pub wrong: u64,
    /// Before it gave an answer.
    pub cut_off: u64,
    pub unparsable: u64,
    pub failed: u64,
    /// With or without an answer.
    pub reached_limit: u64,
}

/// The accuracy under one seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SeedScore {
    pub seed: u64,
    #[serde(flatten)]
    pub accuracy: Accuracy,
    #[serde(flatten)]
    pub harness: HarnessScores,
    #[serde(flatten)]
    pub counts: GradeCounts,
}

/// The accuracy over one group of items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GroupScore {
    pub group: String,
    pub items: usize,
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvalItem {
    /// The file's own, or its place from 1.
    pub id: String,
    /// A hash of its question, by which results are paired.
    pub key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Any of these is right.
    pub expected: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scoring: Option<Scoring>,
    /// One for each seed that was asked.
    pub answers: Vec<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub seed: u64,
    pub grade: Grade,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<ExtractionRule>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reached_limit: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strict: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flexible: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<CallCheck>,
}

impl Answer {
    pub fn is_correct(&self) -> bool {
        self.grade == Grade::Correct
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Correct,
    Wrong,
    CutOff,
    Unparsable,
    Failed,
}

/// Where in a reply its answer was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExtractionRule {
    /// After `####`.
    Hashes,
    Boxed,
    /// After words such as "the answer is".
    Stated,
    LastSentence,
    WholeReply,
}

/// An item that one run set got right more often than the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ItemChange {
    pub id: String,
    pub expected: String,
    /// The shares of right answers.
    pub baseline: f64,
    pub current: f64,
    /// One answer of each run set that shows the change.
    pub baseline_answer: Answer,
    pub current_answer: Answer,
}
