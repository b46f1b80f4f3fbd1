//! Asks a server questions: whether its answers are right (an eval), and whether they stay the same (a drift check).
//!
//! Grading and comparing are pure, and live in the analysis crate.

mod accuracy;
mod background;
mod common;
mod dispatch;
mod drift;
mod task;

pub use accuracy::EvalSpec;
pub use common::{AnswerSpec, EvalDryRun};
pub use drift::{DriftSpec, PromptSet};
use tailmark_core::{Prompt, PromptBody};
pub use task::{Columns, Task, TaskSource, TaskSpec};

/// So that a result stays small enough to be read again.
const MAX_REQUESTS: usize = 100_000;

/// Its tokens are an upper estimate, for the spending limits.
fn prompt(wording: PromptBody, fields: serde_json::Map<String, serde_json::Value>) -> Prompt {
    let bytes = match &wording {
        PromptBody::Text(text) => text.len(),
        PromptBody::Messages(messages) => messages.iter().map(|message| message.to_string().len()).sum(),
    };
    let bytes = bytes + fields.get("tools").map_or(0, |tools| tools.to_string().len());
    Prompt { wording, fields, tokens: Some(u32::try_from(bytes / 3 + 32).unwrap_or(u32::MAX)) }
}
