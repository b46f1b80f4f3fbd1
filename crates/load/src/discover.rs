//! What a server tells of itself. Every route but the list of models is optional.

use std::collections::BTreeMap;

use serde_json::Value;
use tailmark_record::random::mix;
use tailmark_record::{Engine, ErrorKind, Failure, Nanos, ServerInfo, redact};

use crate::net::Route;

const LIST_PATIENCE: Nanos = Nanos::from_secs(5);
const OPTIONAL_PATIENCE: Nanos = Nanos::from_secs(2);
/// vLLM takes many seconds over its first answer there, and a result that lacked the settings could not be diffed.
const SETTINGS_PATIENCE: Nanos = Nanos::from_secs(30);
const RESET_PATIENCE: Nanos = Nanos::from_secs(30);
const MOST_SETTINGS: usize = 600;
const LONGEST_NAME: usize = 400;
const SHORTEST_CREDENTIAL: usize = 8;
/// A setting whose name holds one of these is a secret, or changes with every start or request.
const UNRECORDED: [&str; 12] = [
    "api_key",
    "password",
    "secret",
    "hf_token",
    "auth",
    "seed_value",
    "random_seed",
    "instance_id",
    "internal_states",
    "cache_dir",
    "port",
    "_env",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Model {
    pub id: String,
    pub aliases: Vec<String>,
    /// The folder or hub name that the server loaded it from.
    pub source: Option<String>,
    pub engine: Engine,
    pub context_tokens: Option<u32>,
    pub is_listed: bool,
}

pub(crate) fn model_list(route: &Route) -> Result<Vec<u8>, Failure> {
    route.fetch("GET", &route.endpoint.api_path("/models"), LIST_PATIENCE)
}

pub(crate) fn models(route: &Route) -> Result<Vec<Model>, Failure> {
    let body = model_list(route)?;
    listed_models(&body).ok_or_else(|| Failure::new(ErrorKind::Protocol, "the reply is not a list of models"))
}

pub fn listed_models(body: &[u8]) -> Option<Vec<Model>> {
    let list: Value = serde_json::from_slice(body).ok()?;
    let entries = list["data"].as_array().or(list.as_array())?;
    let model = |entry: &Value| {
        let engine = match entry["owned_by"].as_str() {
            Some("vllm") => Engine::Vllm,
            Some("sglang") => Engine::Sglang,
            Some("llamacpp") => Engine::LlamaCpp,
            Some(Engine::SIMULATOR_OWNER) => Engine::Simulator,
            _ => Engine::Unknown,
        };
        let context = entry["max_model_len"].as_u64().or(entry["meta"]["n_ctx"].as_u64());
        let aliases = entry["aliases"].as_array().into_iter().flatten();
        Some(Model {
            id: entry["id"].as_str()?.into(),
            aliases: aliases.filter_map(|alias| alias.as_str().map(String::from)).collect(),
            source: entry["root"].as_str().map(String::from),
            engine,
            context_tokens: context.and_then(|tokens| tokens.try_into().ok()).filter(|tokens| *tokens > 0),
            is_listed: true,
        })
    };
    Some(entries.iter().filter_map(model).collect())
}

pub(crate) fn server_info(route: &Route, model: &Model) -> ServerInfo {
    describe_server(model, |path| optional(route, path), |text| route.tidy(text))
}

/// Empty where the server gives no answer.
pub(crate) fn optional(route: &Route, path: &str) -> Vec<u8> {
    let patience = if path.contains("server_info") { SETTINGS_PATIENCE } else { OPTIONAL_PATIENCE };
    route.fetch("GET", &route.endpoint.root_path(path), patience).unwrap_or_default()
}

/// `get` gives the body at a path, and `tidy` makes the server's words fit to be stored.
pub fn describe_server(model: &Model, get: impl Fn(&str) -> Vec<u8>, tidy: impl Fn(&str) -> String) -> ServerInfo {
    let json = |path| serde_json::from_slice::<Value>(&get(path)).unwrap_or_default();
    let mut settings = BTreeMap::new();
    let mut boot = None;
    let version = match model.engine {
        Engine::Vllm => {
            let metrics = String::from_utf8_lossy(&get("/metrics")).into_owned();
            boot = metrics.lines().find_map(|line| line.strip_prefix("process_start_time_seconds ")).map(String::from);
            flatten("", &json("/server_info?config_format=json")["vllm_config"], &mut settings);
            if settings.is_empty() {
                settings = cache_config(&metrics);
            }
            json("/version")["version"].clone()
        }
        Engine::Sglang | Engine::Simulator => {
            let info = Some(json("/server_info")).filter(Value::is_object).unwrap_or_else(|| json("/get_server_info"));
            flatten("", &info, &mut settings);
            settings.remove("version").map_or_else(|| json("/version")["version"].clone(), Value::from)
        }
        Engine::LlamaCpp => {
            let mut props = json("/props");
            // llama.cpp draws this marker anew at each start.
            boot = props["media_marker"].as_str().filter(|marker| marker.len() > "<__media__>".len()).map(String::from);
            let file = props["model_path"].as_str().and_then(|path| path.rsplit(['/', '\\']).next());
            flatten("model_file", &file.into(), &mut settings);
            flatten("slots", &props["total_slots"], &mut settings);
            flatten("n_ctx", &props["default_generation_settings"]["n_ctx"], &mut settings);
            props.get_mut("build_info").map(Value::take).unwrap_or_default()
        }
        Engine::Unknown => Value::Null,
    };
    let is_recorded = |(name, value): &(String, String)| {
        let is_credential = value.len() >= SHORTEST_CREDENTIAL && redact::is_secret_name(name);
        !is_credential && !UNRECORDED.iter().any(|part| name.to_lowercase().contains(part))
    };
    let recorded = settings.into_iter().filter(is_recorded).take(MOST_SETTINGS);
    ServerInfo {
        engine: model.engine,
        version: version.as_str().map(&tidy),
        boot: boot.map(|sign| format!("{:016x}", sign.bytes().map(u64::from).fold(0, mix))),
        context_tokens: model.context_tokens,
        settings: recorded.map(|(name, value)| (tidy(&name), tidy(&value))).collect(),
    }
}

/// Scalars by their dotted path.
fn flatten(path: &str, value: &Value, into: &mut BTreeMap<String, String>) {
    match value {
        Value::Null | Value::Array(_) => {}
        // Each field under it would have a copy.
        _ if path.len() > LONGEST_NAME => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                flatten(&if path.is_empty() { name.clone() } else { format!("{path}.{name}") }, field, into);
            }
        }
        _ if path.is_empty() => {}
        Value::String(text) => drop(into.insert(path.into(), text.clone())),
        scalar => drop(into.insert(path.into(), scalar.to_string())),
    }
}

/// Outside its development mode, vLLM shows only these settings, as the labels of one series.
fn cache_config(metrics: &str) -> BTreeMap<String, String> {
    let labels = metrics.lines().find_map(|line| line.strip_prefix("vllm:cache_config_info{")?.rsplit_once("\"}"));
    let pairs =
        labels.into_iter().flat_map(|(labels, _)| labels.split("\",")).filter_map(|pair| pair.split_once("=\""));
    pairs
        .filter(|(name, value)| !name.starts_with('_') && *name != "engine" && *value != "None")
        .map(|(name, value)| (format!("cache_config.{name}"), as_in_json(value)))
        .collect()
}

/// So that a setting reads the same from either of vLLM's routes.
fn as_in_json(value: &str) -> String {
    if matches!(value, "True" | "False") { value.to_lowercase() } else { value.into() }
}

/// Says on failure what the engine must be started with.
pub(crate) fn reset_cache(route: &Route, server: &ServerInfo) -> Result<(), String> {
    let slots = server.settings.get("slots").and_then(|slots| slots.parse().ok()).unwrap_or(1u16);
    let (paths, advice) = match server.engine {
        Engine::LlamaCpp => (
            (0..slots).map(|slot| format!("/slots/{slot}?action=erase")).collect(),
            "start llama.cpp with --slot-save-path DIR --cache-ram 0",
        ),
        Engine::Sglang => (vec!["/flush_cache".to_string()], "SGLang must be idle for it"),
        _ => (vec!["/reset_prefix_cache".to_string()], "vLLM needs VLLM_SERVER_DEV_MODE=1 for it"),
    };
    paths.iter().try_for_each(|path| match route.fetch("POST", &route.endpoint.root_path(path), RESET_PATIENCE) {
        Ok(_) => Ok(()),
        Err(failure) => Err(format!("the server's cache can't be reset ({failure}); {advice}, or use --cache cold")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(engine: Engine, body: &str) -> ServerInfo {
        describe_server(&Model { engine, ..Model::default() }, |_| body.into(), |text| text.into())
    }

    #[test]
    fn json_that_is_no_object_describes_nothing() {
        for engine in [Engine::Vllm, Engine::Sglang, Engine::LlamaCpp] {
            for body in ["\"0.1\"", "[1]", "1", "true"] {
                assert_eq!(described(engine, body), ServerInfo { engine, ..ServerInfo::default() }, "{body}");
            }
        }
    }

    #[test]
    fn settings_under_a_vast_name_are_left_out() {
        let info = described(Engine::Sglang, &format!(r#"{{"a": {{"b": 1}}, "{}": {{"c": 2}}}}"#, "x".repeat(401)));
        assert_eq!(info.settings, BTreeMap::from([("a.b".into(), "1".into())]));
    }
}
