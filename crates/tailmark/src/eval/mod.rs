//! Whether a server's answers are the same as before, and whether they are right.

mod cut_prompts;
mod prompts;
mod task;

use std::path::Path;

pub use cut_prompts::check_prompts;
pub use prompts::PromptSet;
pub use tailmark_analysis::drift::{join_server_starts as join_boots, measure as weigh};
use tailmark_analysis::eval::Answers;
pub use tailmark_analysis::eval::{COLLECTION_WARNINGS as OF_THE_ASKING, EvalCompareOptions, power as reach, score};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Drift, Eval, EvalCommon, EvalComparison};
use tailmark_core::eval::Replies;
use tailmark_core::{Prompt, PromptBody, Warning};
use tailmark_store::files::{read_replies, read_result};
use tailmark_util::file::FileError;
pub use task::{Columns, GSM8K_SOURCE, Task, TaskSource, is_gsm8k};

/// Its tokens are guessed from above, for the guards.
fn prompt(wording: PromptBody, fields: serde_json::Map<String, serde_json::Value>) -> Prompt {
    let bytes = match &wording {
        PromptBody::Text(text) => text.len(),
        PromptBody::Messages(messages) => messages.iter().map(|message| message.to_string().len()).sum(),
    };
    Prompt { wording, fields, tokens: Some(u32::try_from(bytes / 3 + 32).unwrap_or(u32::MAX)) }
}

#[derive(Clone)]
pub enum EvalOrDrift {
    Eval(Box<Eval>),
    Drift(Box<Drift>, Replies),
}

impl serde::Serialize for EvalOrDrift {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Eval(eval) => eval.serialize(serializer),
            Self::Drift(drift, _) => drift.serialize(serializer),
        }
    }
}

impl EvalOrDrift {
    pub fn read(path: &Path, kind: ResultKind) -> Result<Self, FileError> {
        Ok(match kind {
            ResultKind::Eval => Self::Eval(read_result(path, kind)?),
            _ => Self::Drift(read_result(path, ResultKind::Drift)?, read_replies(path).unwrap_or_default()),
        })
    }

    pub fn inquiry_mut(&mut self) -> &mut EvalCommon {
        match self {
            Self::Eval(eval) => &mut eval.inquiry,
            Self::Drift(drift, _) => &mut drift.inquiry,
        }
    }

    pub fn inquiry(&self) -> &EvalCommon {
        match self {
            Self::Eval(eval) => &eval.inquiry,
            Self::Drift(drift, _) => &drift.inquiry,
        }
    }

    pub fn answers(&self) -> Answers<'_> {
        match self {
            Self::Eval(eval) => Answers::Eval(eval),
            Self::Drift(drift, replies) => Answers::Drift(drift, replies),
        }
    }

    pub fn in_common(&self, other: &Self) -> usize {
        self.answers().in_common(&other.answers())
    }

    pub fn differences(&self, other: &Self) -> Vec<String> {
        self.answers().differences(&other.answers())
    }

    pub fn caveats(&self, name: &str) -> Vec<Warning> {
        self.answers().caveats(name).collect()
    }

    pub fn against(&self, baseline: &Self, names: [&str; 2], rules: EvalCompareOptions) -> EvalComparison {
        self.answers().against(&baseline.answers(), names, rules)
    }
}
