//! Whether a server's answers are the same as before, and whether they are right.
//!
//! A [`Task`] or a [`PromptSet`] gives questions. Every figure is a pure function of the replies to those, so stored
//! replies can be judged again. Nothing here speaks to a server.

mod compare;
mod cut_prompts;
mod drift;
mod grade;
mod score;
mod task;
mod validity;

pub use compare::{EvalCompareOptions, EvalOrDrift, reach};
pub use cut_prompts::check_prompts;
pub use drift::{PromptSet, join_boots, weigh};
pub use grade::terms::question_terms;
pub use grade::{Grader, lm_eval};
pub use score::score;
use tailmark_core::{Prompt, PromptBody};
use tailmark_util::hash::sha256;
pub use task::{Columns, GSM8K_SOURCE, Task, TaskSource, is_gsm8k};
pub use validity::OF_THE_ASKING;

fn short_hash(text: &str) -> String {
    sha256(text)[..16].into()
}

/// Its tokens are guessed from above, for the guards.
fn prompt(wording: PromptBody, fields: serde_json::Map<String, serde_json::Value>) -> Prompt {
    let bytes = match &wording {
        PromptBody::Text(text) => text.len(),
        PromptBody::Messages(messages) => messages.iter().map(|message| message.to_string().len()).sum(),
    };
    Prompt { wording, fields, tokens: Some(u32::try_from(bytes / 3 + 32).unwrap_or(u32::MAX)) }
}

/// A pattern that is compiled when it is first used.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(&$source).expect("the pattern is sound"));
        &*PATTERN
    }};
}
use pattern;
