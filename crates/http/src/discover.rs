//! Which models a server has, and which engine it is. Every route but the list of models is optional.

use serde_json::Value;
use tailmark_core::{Engine, Failure, Nanos};
use tailmark_util::json::items;

use crate::net::Connector;

const LIST_TIMEOUT: Nanos = Nanos::from_secs(5);
const OPTIONAL_TIMEOUT: Nanos = Nanos::from_secs(2);
/// vLLM takes many seconds over its first answer there, and a result that lacked the settings could not be diffed.
const SETTINGS_TIMEOUT: Nanos = Nanos::from_secs(30);
pub(crate) const LITELLM_LIVENESS: &str = "/health/liveliness";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Model {
    pub id: String,
    pub aliases: Vec<String>,
    /// The folder or hub name that the server loaded it from.
    pub source: Option<String>,
    pub owner: String,
    /// It is listed as Anthropic's API lists models, without an owner.
    pub has_anthropic_form: bool,
    pub engine: Engine,
    pub context_tokens: Option<u32>,
    pub is_listed: bool,
}

pub(crate) fn model_list(connector: &Connector) -> Result<Vec<u8>, Failure> {
    connector.fetch("GET", &connector.endpoint.api_path("/models"), LIST_TIMEOUT)
}

/// `get` gives the body at a path.
pub(crate) fn recognised_models(body: &[u8], get: impl Fn(&str) -> Vec<u8>) -> Option<Vec<Model>> {
    let mut models = listed_models(body)?;
    if !models.is_empty() && models.iter().all(|model| model.engine == Engine::Unknown) {
        let engine = recognise(&models, get);
        models.iter_mut().for_each(|model| model.engine = engine);
    }
    Some(models)
}

/// The servers whose list of models could be a hosted API's. Only one whose list fits is asked further.
pub(crate) fn recognise(models: &[Model], get: impl Fn(&str) -> Vec<u8>) -> Engine {
    let holds = |path, words| String::from_utf8_lossy(&get(path)).contains(words);
    let all = |fits: fn(&Model) -> bool| models.iter().all(fits);
    if all(|model| model.owner == "nvidia") && holds("/metrics", "dynamo_") {
        Engine::Dynamo
    } else if all(|model| model.owner == "openai" || model.has_anthropic_form)
        && is_litellm_alive(&get(LITELLM_LIVENESS))
    {
        Engine::Litellm
    } else if all(|model| model.id.contains(':')) && holds("/api/version", "\"version\"") {
        Engine::Ollama
    } else {
        Engine::Unknown
    }
}

pub(crate) fn is_litellm_alive(body: &[u8]) -> bool {
    body.trim_ascii() == br#""I'm alive!""#
}

pub fn listed_models(body: &[u8]) -> Option<Vec<Model>> {
    let list: Value = serde_json::from_slice(body).ok()?;
    // Ollama's, before it has a model.
    if list["object"] == "list" && list["data"].is_null() {
        return Some(Vec::new());
    }
    let entries = list["data"].as_array().or(list.as_array())?;
    let model = |entry: &Value| {
        let owner = entry["owned_by"].as_str().unwrap_or_default();
        let engine = Engine::KNOWN.into_iter().find(|it| it.capabilities().owner == Some(owner)).unwrap_or_default();
        let of_dynamo = entry["context_window"].as_u64().filter(|_| owner == "nvidia");
        let context = entry["max_model_len"].as_u64().or(entry["meta"]["n_ctx"].as_u64()).or(of_dynamo);
        Some(Model {
            id: entry["id"].as_str()?.into(),
            aliases: items(&entry["aliases"]).iter().filter_map(Value::as_str).map(String::from).collect(),
            source: entry["root"].as_str().map(String::from),
            owner: owner.into(),
            has_anthropic_form: entry["type"] == "model",
            engine,
            context_tokens: context.and_then(|tokens| tokens.try_into().ok()).filter(|tokens| *tokens > 0),
            is_listed: true,
        })
    };
    Some(entries.iter().filter_map(model).collect())
}

/// Empty where the server gives no answer.
pub(crate) fn optional(connector: &Connector, path: &str) -> Vec<u8> {
    let timeout = if path.contains("server_info") { SETTINGS_TIMEOUT } else { OPTIONAL_TIMEOUT };
    connector.fetch("GET", &connector.endpoint.root_path(path), timeout).unwrap_or_default()
}
