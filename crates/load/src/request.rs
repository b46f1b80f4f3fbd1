//! The bytes of a request of the load.

use std::io::Write;

use serde_json::Value;
use tailmark_record::{Api, Target};

use crate::net::Route;

const ID_HEADER: &str = "x-request-id";

/// All of a request but its id, prompt and token limit, written once.
pub(crate) struct Template {
    head: String,
    /// False where the user gave an id of their own.
    has_id: bool,
    before_prompt: String,
    after_prompt: String,
    /// `None` where nothing is generated.
    limit_field: Option<String>,
}

impl Template {
    pub fn new(route: &Route, target: &Target) -> Self {
        const AS_MESSAGE: (&str, &str) = (r#""messages":[{"role":"user","content":"#, "}]");
        let (path, (open, close)) = match target.api {
            Api::Chat => ("/chat/completions", AS_MESSAGE),
            Api::Completions => ("/completions", (r#""prompt":"#, "")),
            Api::Responses => ("/responses", (r#""input":"#, "")),
            Api::Messages => ("/messages", AS_MESSAGE),
            Api::Embeddings => ("/embeddings", (r#""input":"#, "")),
        };
        let stream = target.api.generates().then(|| format!(r#","stream":{}"#, target.stream));
        let others = target.body.iter().map(|(key, value)| format!(",{}:{value}", Value::from(&**key)));
        Self {
            head: route.head("POST", &route.endpoint.api_path(path)),
            has_id: !target.headers.iter().any(|name| name == ID_HEADER),
            before_prompt: format!(r#"{{"model":{},{open}"#, Value::from(&*target.model)),
            after_prompt: [close.into()].into_iter().chain(stream).chain(others).collect(),
            limit_field: target.api.generates().then(|| target.limit_field.to_string()),
        }
    }

    pub fn fill(&self, id: Option<&str>, prompt: &str, output_tokens: u32) -> Vec<u8> {
        let Self { head, before_prompt, after_prompt, .. } = self;
        let limit = self.limit_field.as_ref().map(|field| format!(r#","{field}":{output_tokens}"#)).unwrap_or_default();
        let body = format!("{before_prompt}{}{after_prompt}{limit}}}", Value::from(prompt));
        let id = id.filter(|_| self.has_id).map(|id| format!("{ID_HEADER}: {id}\r\n")).unwrap_or_default();
        let mut request = Vec::with_capacity(head.len() + id.len() + body.len() + 16);
        write!(request, "{head}{}\r\n{id}\r\n{body}", body.len()).expect("memory takes any write");
        request
    }
}
