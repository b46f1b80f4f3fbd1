//! A reply's tokens, written as events or as one document.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::driver::Token;

const WORDS: [&str; 6] = [" this", " text", " comes", " from", " a", " simulator"];

pub(super) struct Reply {
    pub api: Dialect,
    pub id: u64,
    pub created: u64,
    pub model: String,
    pub prompt_tokens: u32,
    pub include_usage: bool,
    pub tokens: UnboundedReceiver<Token>,
}

fn word(number: u32) -> &'static str {
    WORDS[(number - 1) as usize % WORDS.len()]
}

impl Reply {
    /// `None` if the server stops first.
    pub async fn whole(mut self) -> Option<Value> {
        let mut text = String::new();
        loop {
            let token = self.tokens.recv().await?;
            text.push_str(word(token.number));
            if token.is_last {
                let choice = self.choice("message", json!({ "role": "assistant", "content": text }), true);
                return Some(self.document("chat.completion", json!([choice]), Some(&token)));
            }
        }
    }

    fn choice(&self, chat_field: &str, message: Value, is_last: bool) -> Value {
        let finish = is_last.then_some("length");
        match self.api {
            Dialect::Chat => json!({ "index": 0, chat_field: message, "finish_reason": finish }),
            Dialect::Completions => json!({ "index": 0, "text": message["content"], "finish_reason": finish }),
        }
    }

    fn document(&self, chat_object: &str, choices: Value, usage_at: Option<&Token>) -> Value {
        let object = if self.api == Dialect::Chat { chat_object } else { "text_completion" };
        let id = format!("sim-{}", self.id);
        let mut document =
            json!({ "id": id, "object": object, "created": self.created, "model": self.model, "choices": choices });
        if let Some(last) = usage_at {
            document["usage"] = json!({
                "prompt_tokens": self.prompt_tokens,
                "completion_tokens": last.number,
                "total_tokens": self.prompt_tokens + last.number,
                "prompt_tokens_details": { "cached_tokens": last.cached_tokens },
            });
        }
        document
    }

    fn events(&self, token: &Token) -> String {
        let event = |choices, usage| format!("data: {}\n\n", self.document("chat.completion.chunk", choices, usage));
        let mut text = String::new();
        if token.number == 1 && self.api == Dialect::Chat {
            text += &event(json!([self.choice("delta", json!({ "role": "assistant", "content": "" }), false)]), None);
        }
        text += &event(json!([self.choice("delta", json!({ "content": word(token.number) }), token.is_last)]), None);
        if token.is_last {
            if self.include_usage {
                text += &event(json!([]), Some(token));
            }
            text += "data: [DONE]\n\n";
        }
        text
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.tokens.poll_recv(context).map(|token| token.map(|token| Ok(Frame::data(self.events(&token).into()))))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Chat,
    Completions,
}
