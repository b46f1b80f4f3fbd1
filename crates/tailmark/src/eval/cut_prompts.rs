//! Whether the server read the whole of each question.

use tailmark_analysis::result::CutPrompts;
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::{PromptBody, Warning, WarningCode};
use tailmark_workload::corpus::{ApproxTokenCounter, TokenCounter};

/// Warns of cut prompts. More of them than requests may fail make the result invalid, once it is scored.
pub fn check_prompts(common: &mut EvalCommon, questions: impl Iterator<Item = EvalRequest>, replies: &Replies) {
    let mut cut = CutPrompts::default();
    for EvalRequest { key, pass, prompt, .. } in questions {
        let (estimated, min_tokens) = match &prompt.wording {
            PromptBody::Text(text) => (ApproxTokenCounter.text(text), ApproxTokenCounter::min_tokens(text)),
            PromptBody::Messages(messages) => {
                (ApproxTokenCounter.chat(messages, &prompt.fields), ApproxTokenCounter::min_chat_tokens(messages))
            }
        };
        if let Some(counted) = replies.get(&(key, pass)).and_then(|it| it.prompt_tokens).filter(|tokens| *tokens > 0) {
            cut.add(estimated, min_tokens, counted);
        }
    }
    let (code, outcome) = match cut.share() > common.max_error_rate {
        true => (WarningCode::PromptLength, "more than --max-error-rate allows, so the score is not the model's"),
        false => (WarningCode::PastContext, "they may lower the score"),
    };
    let advice = "give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), or ask shorter questions";
    common.warnings.retain(|warning| warning.code != WarningCode::PromptLength);
    common.warnings.extend(cut.finding().map(|seen| Warning::new(code, format!("{seen}; {outcome}; {advice}"))));
}
