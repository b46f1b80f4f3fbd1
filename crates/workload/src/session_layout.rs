//! A session up to one of its turns, as lengths and keys.

use tailmark_core::{Plan, Prompt, PromptBody, PromptSegment};

use crate::corpus::content::message;
use crate::{PromptGenerator, images};

pub(crate) struct SessionLayout {
    pub first: Vec<PromptSegment>,
    /// No other session shares the first prompt's last segment.
    pub has_own_end: bool,
    /// Each earlier turn's reply, and the message after it.
    pub exchanges: Vec<[PromptSegment; 2]>,
    /// The reply to the last turn.
    pub reply: PromptSegment,
    pub image_key: u64,
}

impl SessionLayout {
    pub fn prompt_tokens(&self) -> u32 {
        let segments = self.first.iter().chain(self.exchanges.iter().flatten());
        segments.fold(0, |tokens, segment| tokens.saturating_add(segment.tokens))
    }

    pub fn layout(self, keeps_reply: bool) -> Vec<PromptSegment> {
        let reply = Some(self.reply).filter(|_| keeps_reply);
        self.first.into_iter().chain(self.exchanges.into_iter().flatten()).chain(reply).collect()
    }

    pub fn render(&self, plan: &Plan, writer: &PromptGenerator, replies: &[String]) -> Prompt {
        let text = writer.prompt(&self.first, self.has_own_end);
        // Only the server knows what it adds around a query and a document.
        let is_known = plan.has_exact_lengths() && plan.target.documents.is_none();
        let tokens = writer.known_length(self.prompt_tokens()).filter(|_| is_known);
        if self.exchanges.is_empty() && plan.images.is_none() {
            return Prompt { wording: PromptBody::Text(text), fields: <_>::default(), tokens };
        }
        let mut messages = vec![message("user", text)];
        images::attach(plan.images, self.image_key, &mut messages[0]);
        for (turn, [reply, next]) in self.exchanges.iter().enumerate() {
            let real = real_reply(replies, turn, self.exchanges.len()).cloned();
            messages.push(message("assistant", real.unwrap_or_else(|| writer.message(*reply))));
            messages.push(message("user", writer.message(*next)));
        }
        Prompt { wording: PromptBody::Messages(messages), fields: <_>::default(), tokens }
    }
}

/// The server's reply to the turn `earlier`, where the `replies` to those just before `turn` go back that far.
pub(crate) fn real_reply(replies: &[String], earlier: usize, turn: usize) -> Option<&String> {
    replies.get((replies.len() + earlier).checked_sub(turn)?)
}

/// What a prefix cache can hold of a later turn's prompt, after a turn of these lengths.
pub(crate) fn carried(is_real_reply: bool, prompt_tokens: u32, output_tokens: u32) -> u32 {
    prompt_tokens.saturating_add(if is_real_reply { output_tokens } else { 0 })
}

/// A lower bound on a later turn of synthetic text. It leaves out the replies, which may have ended early, and a
/// quarter of the rest for another template or tokenizer.
pub(crate) fn min_tokens(turn: u32, prompt_tokens: u32, replies: impl Iterator<Item = u32>) -> Option<u32> {
    (turn > 0).then(|| replies.fold(prompt_tokens, u32::saturating_sub) / 4 * 3)
}
