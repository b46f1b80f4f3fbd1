//! The bytes of a generating request.

use std::io::Write;

use serde_json::Value;
use tailmark_record::{Api, Target};

use crate::net::Route;

/// All of a request but its prompt and token limit, written once.
pub(crate) struct Template {
    head: String,
    before_prompt: String,
    before_limit: String,
    after_limit: String,
}

impl Template {
    pub fn new(route: &Route, target: &Target) -> Self {
        let (path, open, close) = match target.api {
            Api::Chat => ("/chat/completions", r#""messages":[{"role":"user","content":"#, "}]"),
            Api::Completions => ("/completions", r#""prompt":"#, ""),
        };
        let others: String =
            target.body.iter().map(|(key, value)| format!(",{}:{value}", Value::from(&**key))).collect();
        Self {
            head: route.head("POST", &route.endpoint.api_path(path)),
            before_prompt: format!(r#"{{"model":{},{open}"#, Value::from(&*target.model)),
            before_limit: format!(r#"{close},"{}":"#, target.limit_field),
            after_limit: format!(r#","stream":{}{others}}}"#, target.stream),
        }
    }

    pub fn fill(&self, prompt: &str, output_tokens: u32) -> Vec<u8> {
        let Self { head, before_prompt, before_limit, after_limit } = self;
        let body = format!("{before_prompt}{}{before_limit}{output_tokens}{after_limit}", Value::from(prompt));
        let mut request = Vec::with_capacity(head.len() + body.len() + 16);
        write!(request, "{head}{}\r\n\r\n{body}", body.len()).expect("memory takes any write");
        request
    }
}
