//! Counting tokens, with a tokenizer or without.

use serde_json::{Map, Value};

use crate::content::{message, role_of, text_of};

pub trait Counter: Sync {
    fn text(&self, text: &str) -> u32;

    /// As a server would count the chat, template and tools included.
    fn chat(&self, messages: &[Value], fields: &Map<String, Value>) -> u32;

    fn is_estimate(&self) -> bool;

    /// Why a chat that it has counted went without the model's template, if one did.
    fn template_fault(&self) -> Option<&str> {
        None
    }

    /// The tokens of a bare prompt. Without them, shared prefixes are found from estimated tokens.
    fn prompt_ids(&self, _text: &str) -> Option<Vec<u32>> {
        None
    }

    /// The tokens that [`Self::chat`] counts.
    fn chat_ids(&self, _messages: &[Value], _fields: &Map<String, Value>) -> Option<Vec<u32>> {
        None
    }
}

/// Counts a bare prompt as a chat's only message, which is how a chat API is sent it.
pub struct AsChat<'a>(pub &'a dyn Counter);

impl Counter for AsChat<'_> {
    fn text(&self, text: &str) -> u32 {
        self.0.text(text)
    }

    fn chat(&self, messages: &[Value], fields: &Map<String, Value>) -> u32 {
        self.0.chat(messages, fields)
    }

    fn is_estimate(&self) -> bool {
        self.0.is_estimate()
    }

    fn template_fault(&self) -> Option<&str> {
        self.0.template_fault()
    }

    fn prompt_ids(&self, text: &str) -> Option<Vec<u32>> {
        self.0.chat_ids(&[message("user", text)], &Map::new())
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Option<Vec<u32>> {
        self.0.chat_ids(messages, fields)
    }
}

/// Cuts text about where a large vocabulary would: at words, and inside long words, numbers and other scripts.
pub struct Estimate;

impl Estimate {
    pub(crate) fn ids_of_text(text: &str) -> Vec<u32> {
        let mut ids = Vec::with_capacity(text.len() / 4);
        cut(text, |id| ids.push(id));
        ids
    }

    pub(crate) fn ids_of_chat(messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
        let mut ids = fields.get("tools").map(|tools| Self::ids_of_text(&tools.to_string())).unwrap_or_default();
        let mut add = |text: &str| cut(text, |id| ids.push(id));
        // The marks round a message are those of a common template, a token each.
        for message in messages {
            ["<", role_of(message), "\n", &text_of(message), ">"].into_iter().for_each(&mut add);
        }
        ["<", "assistant", "\n"].into_iter().for_each(add);
        ids
    }
}

impl Counter for Estimate {
    fn text(&self, text: &str) -> u32 {
        let mut count = 0;
        cut(text, |_| count += 1);
        count
    }

    fn chat(&self, messages: &[Value], fields: &Map<String, Value>) -> u32 {
        Self::ids_of_chat(messages, fields).len() as u32
    }

    fn is_estimate(&self) -> bool {
        true
    }

    fn prompt_ids(&self, text: &str) -> Option<Vec<u32>> {
        Some(Self::ids_of_text(text))
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Option<Vec<u32>> {
        Some(Self::ids_of_chat(messages, fields))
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
    let (mut id, mut filled, mut class) = (0u32, 0, Class::Space);
    for c in text.chars() {
        let (own, weight) = weigh(c);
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
