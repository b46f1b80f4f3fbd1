//! The bytes of a request of the load.

use std::io::Write;

use memchr::memmem;
use serde_json::{Map, Value};
use tailmark_core::{Api, Prompt, Request, Target};
use tailmark_util::redact;

use crate::api::wire;
use crate::net::Connector;

const ID_HEADER: &str = "x-request-id";
const STREAM_OPTIONS: &str = "stream_options";
const IGNORE_EOS: &str = "ignore_eos";

/// What all requests to one server have in common.
pub(crate) struct Template<'a> {
    target: &'a Target,
    head: String,
    /// False where the user gave an id of their own.
    has_id: bool,
}

impl<'a> Template<'a> {
    pub fn new(connector: &Connector, target: &'a Target) -> Self {
        let has_id = !target.headers.iter().any(|name| name == ID_HEADER);
        Self { target, head: connector.head("POST", &connector.endpoint.api_path(wire(target.api).route)), has_id }
    }

    pub fn fill(&self, prompt: Prompt, request: &Request, id: Option<&str>) -> Vec<u8> {
        let body = Value::from(self.body(prompt, request)).to_string();
        let id = id.filter(|_| self.has_id).map(|id| format!("{ID_HEADER}: {id}\r\n")).unwrap_or_default();
        let mut bytes = Vec::with_capacity(self.head.len() + id.len() + body.len() + 16);
        write!(bytes, "{}{}\r\n{id}\r\n{body}", self.head, body.len()).expect("memory takes any write");
        bytes
    }

    fn body(&self, prompt: Prompt, request: &Request) -> Map<String, Value> {
        let target = self.target;
        let model =
            request.model.and_then(|at| target.models.get(usize::from(at))).map_or(&target.model, |it| &it.name);
        let mut body = Map::with_capacity(target.body.len() + prompt.fields.len() + 5);
        body.insert("model".into(), model.as_str().into());
        let text = (wire(target.api).write_prompt)(prompt.wording, target, &mut body);
        body.insert(wire(target.api).prompt_field.into(), text);
        if target.api.generates() {
            body.insert("stream".into(), request.stream.into());
        }
        let is_the_users = |name: &String| target.chosen.contains(name);
        let applies = |name: &String| match name.as_str() {
            STREAM_OPTIONS => request.stream,
            IGNORE_EOS => !request.may_end_early || is_the_users(name),
            _ => true,
        };
        let common = target.body.iter().filter(|(name, _)| applies(name));
        body.extend(common.map(|(name, value)| (name.clone(), value.clone())));
        body.extend(prompt.fields.into_iter().filter(|(name, _)| !is_the_users(name)));
        if target.api.generates() {
            body.insert(target.limit_field.to_string(), request.output_tokens.into());
        }
        body
    }
}

/// A server's message without what it repeats of the request's prompt, which is a user's own text.
pub(crate) fn without_echo(message: &str, request: &[u8]) -> String {
    let fields = Api::ALL.iter().map(|api| wire(*api).prompt_field).chain(["system"]);
    let start = fields.filter_map(|field| memmem::find(request, format!(",\"{field}\":").as_bytes())).min();
    let end = memmem::rfind(request, b",\"stream\":").unwrap_or(request.len());
    let prompt = request.get(start.unwrap_or(0)..end).unwrap_or(request);
    // A field's name is no part of the text that follows it.
    redact::without_prompt(message, &String::from_utf8_lossy(prompt).replace("\":\"", "\u{fffd}"))
}
