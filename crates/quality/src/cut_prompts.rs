//! Whether the server read the whole of each question.

use tailmark_corpus::{Counter, Estimate};
use tailmark_record::quality::{Inquiry, Question, Replies};
use tailmark_record::{CutPrompts, Warning, WarningCode, Wording};

/// Warns of cut prompts. More of them than requests may fail make the result invalid, once it is scored.
pub fn check_prompts(inquiry: &mut Inquiry, questions: impl Iterator<Item = Question>, replies: &Replies) {
    let mut cut = CutPrompts::default();
    for Question { key, pass, prompt, .. } in questions {
        let (estimated, min_tokens) = match &prompt.wording {
            Wording::Text(text) => (Estimate.text(text), Estimate::min_tokens(text)),
            Wording::Messages(messages) => {
                (Estimate.chat(messages, &prompt.fields), Estimate::min_chat_tokens(messages))
            }
        };
        if let Some(counted) = replies.get(&(key, pass)).and_then(|it| it.prompt_tokens).filter(|tokens| *tokens > 0) {
            cut.add(estimated, min_tokens, counted);
        }
    }
    let (code, outcome) = match cut.share() > inquiry.max_error_rate {
        true => (WarningCode::PromptLength, "more than --max-error-rate allows, so the score is not the model's"),
        false => (WarningCode::PastContext, "they may lower the score"),
    };
    let advice = "give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), or ask shorter questions";
    inquiry.warnings.retain(|warning| warning.code != WarningCode::PromptLength);
    inquiry.warnings.extend(cut.finding().map(|seen| Warning::new(code, format!("{seen}; {outcome}; {advice}"))));
}
