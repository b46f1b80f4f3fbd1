//! Counting tokens, with a tokenizer or without.

use serde_json::{Map, Value};

use super::content::{is_assistants, message, role_of};
use super::text_of;

pub trait TokenCounter: Sync {
    /// The tokens of a bare prompt.
    fn prompt_ids(&self, text: &str) -> Vec<u32>;

    /// The tokens of a chat as a server would count it, template and tools included.
    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32>;

    /// The length of a text by itself, such as a reply.
    fn text(&self, text: &str) -> u32 {
        self.prompt_ids(text).len() as u32
    }

    fn chat(&self, messages: &[Value], fields: &Map<String, Value>) -> u32 {
        self.chat_ids(messages, fields).len() as u32
    }

    fn is_estimate(&self) -> bool;

    /// Why a chat that it has counted went without the model's template, if one did.
    fn template_fault(&self) -> Option<&str>;
}

/// Counts a bare prompt as a chat's only message, which is how a chat API is sent it.
pub struct AsChat<'a>(pub &'a dyn TokenCounter);

impl TokenCounter for AsChat<'_> {
    fn prompt_ids(&self, text: &str) -> Vec<u32> {
        self.0.chat_ids(&[message("user", text)], &Map::new())
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
        self.0.chat_ids(messages, fields)
    }

    fn text(&self, text: &str) -> u32 {
        self.0.text(text)
    }

    fn is_estimate(&self) -> bool {
        self.0.is_estimate()
    }

    fn template_fault(&self) -> Option<&str> {
        self.0.template_fault()
    }
}

/// Cuts text about where a large vocabulary would: at words, and inside long words, numbers and other scripts.
pub struct ApproxTokenCounter;

impl ApproxTokenCounter {
    /// A lower bound for any tokenizer in use: none joins words, or has long tokens for most of a long word.
    pub fn min_tokens(text: &str) -> u32 {
        let weight = |c: char| if ('\u{3040}'..='\u{9fff}').contains(&c) { 4 } else { 1 };
        let of_word = |word: &str| word.chars().filter(|c| c.is_alphanumeric()).map(weight).sum::<u32>().div_ceil(16);
        text.split_whitespace().map(of_word).sum()
    }

    /// Leaves out the assistant's messages, from which a template may remove the reasoning.
    pub fn min_chat_tokens(messages: &[Value]) -> u32 {
        messages.iter().filter(|it| !is_assistants(it)).map(|it| Self::min_tokens(&text_of(it))).sum()
    }
}

impl TokenCounter for ApproxTokenCounter {
    fn prompt_ids(&self, text: &str) -> Vec<u32> {
        let mut ids = Vec::with_capacity(text.len() / 4);
        cut(text, |id| ids.push(id));
        ids
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
        let mut ids = fields.get("tools").map(|tools| self.prompt_ids(&tools.to_string())).unwrap_or_default();
        let mut add = |text: &str| cut(text, |id| ids.push(id));
        // The marks round a message are those of a common template, a token each.
        for message in messages {
            ["<", role_of(message), "\n", &text_of(message), ">"].into_iter().for_each(&mut add);
        }
        ["<", "assistant", "\n"].into_iter().for_each(add);
        ids
    }

    fn is_estimate(&self) -> bool {
        true
    }

    fn template_fault(&self) -> Option<&str> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Space,
    Sign,
}

/// A character's class, and how much of a token it fills, of [`TOKEN_ROOM`].
fn weigh(c: char) -> (Class, u32) {
    match c {
        'a'..='z' | 'A'..='Z' => (Class::Letter, 2),
        '0'..='9' => (Class::Digit, 9),
        ' ' | '\n' | '\t' | '\r' => (Class::Space, 1),
        '\0'..='\x7f' => (Class::Sign, 9),
        '\u{80}'..='\u{7ff}' => (Class::Letter, 6),
        _ => (Class::Sign, TOKEN_ROOM),
    }
}

const TOKEN_ROOM: u32 = 18;

fn cut(text: &str, mut token: impl FnMut(u32)) {
    let (mut id, mut filled, mut class, mut last) = (0u32, 0, Class::Space, ' ');
    for c in text.chars() {
        let (own, mut weight) = weigh(c);
        // Vocabularies have long runs of one sign, as in the rules of a table.
        if std::mem::replace(&mut last, c) == c && !c.is_alphanumeric() {
            weight = 1;
        }
        // One space belongs to the token after it.
        if id == u32::from(' ') && filled == 1 && own != Class::Space {
            filled = 0;
        } else if filled > 0 && (own != class || filled + weight > TOKEN_ROOM) {
            token(id);
            (id, filled) = (0, 0);
        }
        (id, filled, class) = (id.wrapping_mul(0x0100_0193) ^ u32::from(c), filled + weight, own);
    }
    if filled > 0 {
        token(id);
    }
}
