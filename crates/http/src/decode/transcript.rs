//! What a reply says, for those who ask for that and not for its timing.

use serde_json::Value;
use tailmark_core::eval::Token;
use tailmark_util::json::items;

use super::Text;
use super::tool_calls::ToolCalls;

#[derive(Default)]
pub(super) struct Transcript {
    /// Both are still escaped, since a server may cut an escaped pair between two events.
    reasoning: String,
    answer: String,
    pub tokens: Vec<Token>,
    pub tool_calls: ToolCalls,
}

impl Transcript {
    pub fn take_text(&mut self, piece: &Text) {
        match piece {
            Text::Reasoning(text) => self.reasoning.push_str(text),
            Text::Answer(text) => self.answer.push_str(text),
            Text::Other => {}
        }
    }

    /// In chat's form, or in the older one of completions.
    pub fn take_logprobs(&mut self, json: &str) {
        let event = json.contains("logprobs").then(|| serde_json::from_str::<Value>(json).ok()).flatten();
        let Some(logprobs) = event.as_ref().map(|event| &event["choices"][0]["logprobs"]) else { return };
        let of_entry = |entry: &Value| Some((entry["token"].as_str()?.to_string(), entry["logprob"].as_f64()?));
        let of_chat = items(&logprobs["content"]).iter().filter_map(|entry| {
            let top = items(&entry["top_logprobs"]).iter().filter_map(of_entry).collect();
            of_entry(entry).map(|(text, logprob)| Token { text, logprob, top })
        });
        let of_completions = items(&logprobs["tokens"]).iter().enumerate().filter_map(|(at, text)| {
            let top = logprobs["top_logprobs"][at].as_object().into_iter().flatten();
            let top = top.filter_map(|(text, logprob)| Some((text.clone(), logprob.as_f64()?))).collect();
            Some(Token { text: text.as_str()?.into(), logprob: logprobs["token_logprobs"][at].as_f64()?, top })
        });
        self.tokens.extend(of_chat.chain(of_completions));
    }

    pub fn bytes(&self) -> usize {
        self.reasoning.len() + self.answer.len() + self.tool_calls.bytes
    }

    /// The reasoning and the answer.
    pub fn texts(&self) -> [String; 2] {
        [&self.reasoning, &self.answer].map(|escaped| unescape(escaped))
    }
}

/// Read as bytes, half of an escaped pair is no error.
fn unescape(escaped: &str) -> String {
    struct Lossy;
    impl serde::de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("text")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into())
        }
    }
    let quoted = format!("\"{escaped}\"");
    let mut reader = serde_json::Deserializer::from_str(&quoted);
    let text = serde::Deserializer::deserialize_bytes(&mut reader, Lossy);
    // A tool's arguments may come as JSON that is no string.
    text.and_then(|text| reader.end().map(|()| text)).unwrap_or_else(|_| escaped.into())
}
