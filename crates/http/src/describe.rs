//! What a server reports of its version and settings.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tailmark_core::random::mix;
use tailmark_core::{Engine, ServerInfo, prometheus};
use tailmark_util::json::{items, plain_text};
use tailmark_util::redact;

use crate::Model;

const MAX_SETTINGS: usize = 2_000;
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

/// `get` gives the body at a path, and `tidy` makes the server's words fit to be stored.
pub fn describe_server(model: &Model, get: impl Fn(&str) -> Vec<u8>, tidy: impl Fn(&str) -> String) -> ServerInfo {
    let text = |path| String::from_utf8_lossy(&get(path)).into_owned();
    let json = |path: &str| serde_json::from_slice::<Value>(&get(path)).unwrap_or_default();
    let mut settings = BTreeMap::new();
    let mut start_marker = None;
    let version = match model.engine {
        Engine::Vllm => {
            let metrics = text("/metrics");
            start_marker =
                metrics.lines().find_map(|line| line.strip_prefix("process_start_time_seconds ")).map(String::from);
            flatten("", &json("/server_info?config_format=json")["vllm_config"], &mut settings);
            if settings.is_empty() {
                settings = cache_config(&metrics);
            }
            json("/version")["version"].clone()
        }
        Engine::Sglang | Engine::Simulator => {
            let info = Some(json("/server_info")).filter(Value::is_object).unwrap_or_else(|| json("/get_server_info"));
            flatten("", &info, &mut settings);
            start_marker = Some(&info["startup_time"]).filter(|times| !times.is_null()).map(Value::to_string);
            settings.remove("version").map_or_else(|| json("/version")["version"].clone(), Value::from)
        }
        Engine::LlamaCpp => {
            let mut props = json("/props");
            // llama.cpp draws this marker anew at each start.
            start_marker =
                props["media_marker"].as_str().filter(|marker| marker.len() > "<__media__>".len()).map(String::from);
            let file = props["model_path"].as_str().and_then(|path| path.rsplit(['/', '\\']).next());
            flatten("model_file", &file.into(), &mut settings);
            flatten("slots", &props["total_slots"], &mut settings);
            flatten("n_ctx", &props["default_generation_settings"]["n_ctx"], &mut settings);
            props.get_mut("build_info").map(Value::take).unwrap_or_default()
        }
        Engine::TensorrtLlm => json("/version")["version"].clone(),
        Engine::Dynamo => {
            settings = worker_settings(&text("/metrics"), &model.id);
            let ready = json(&format!("/v1/models/{}/ready", utf8_percent_encode(&model.id, NON_ALPHANUMERIC)));
            let namespaces = ready["namespaces"].as_object().into_iter().flat_map(|it| it.values());
            let kinds = namespaces.filter_map(|it| it["present"].as_array()).flatten().filter_map(Value::as_str);
            let kinds = Vec::from_iter(kinds.collect::<BTreeSet<_>>());
            settings.extend((!kinds.is_empty()).then(|| ("worker_types".into(), kinds.join(", "))));
            json("/openapi.json")["info"]["version"].clone()
        }
        Engine::Ollama => {
            let tags = json("/api/tags");
            if let Some(tag) = items(&tags["models"]).iter().find(|tag| tag["name"] == *model.id) {
                flatten("model_file", &tag["digest"], &mut settings);
                flatten("model_quantization", &tag["details"]["quantization_level"], &mut settings);
            }
            json("/api/version")["version"].clone()
        }
        Engine::Litellm => {
            let versions = ["/health/readiness/details", "/health/readiness"].into_iter();
            versions.map(|path| json(path)["litellm_version"].clone()).find(Value::is_string).unwrap_or_default()
        }
        Engine::Unknown => Value::Null,
    };
    let is_recorded = |(name, value): &(String, String)| {
        let is_credential = value.len() >= SHORTEST_CREDENTIAL && redact::is_secret_name(name);
        !is_credential
            && !ServerInfo::is_incidental(name)
            && !UNRECORDED.iter().any(|part| name.to_lowercase().contains(part))
    };
    let recorded = settings.into_iter().filter(is_recorded).take(MAX_SETTINGS);
    ServerInfo {
        engine: model.engine,
        version: version.as_str().map(&tidy),
        boot: start_marker.map(|sign| format!("{:016x}", sign.bytes().map(u64::from).fold(0, mix))),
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
        scalar => drop(into.insert(path.into(), plain_text(scalar))),
    }
}

/// Outside its development mode, vLLM shows only these settings, as the labels of one series.
fn cache_config(metrics: &str) -> BTreeMap<String, String> {
    let series = prometheus::samples(metrics).find(|sample| sample.name == "vllm:cache_config_info");
    let labels = series.into_iter().flat_map(|sample| sample.labels);
    labels
        .filter(|(name, value)| !name.starts_with('_') && *name != "engine" && value != "None")
        .map(|(name, value)| (format!("cache_config.{name}"), as_in_json(&value)))
        .collect()
}

/// Dynamo's front end shows one worker's settings as gauges, with 0 for those that the worker did not give.
fn worker_settings(metrics: &str, model: &str) -> BTreeMap<String, String> {
    const GAUGES: [&str; 5] =
        ["max_num_seqs", "max_num_batched_tokens", "total_kv_blocks", "kv_cache_block_size", "migration_limit"];
    let setting = |sample: prometheus::Sample| {
        let name = sample.name.strip_prefix("dynamo_frontend_model_").filter(|name| GAUGES.contains(name))?;
        let is_of_model = sample.label("model")?.eq_ignore_ascii_case(model);
        (is_of_model && sample.value > 0.0).then(|| (name.into(), sample.value.to_string()))
    };
    prometheus::samples(metrics).filter_map(setting).collect()
}

/// So that a setting reads the same from either of vLLM's routes.
fn as_in_json(value: &str) -> String {
    if matches!(value, "True" | "False") { value.to_lowercase() } else { value.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(engine: Engine, body: &str) -> ServerInfo {
        describe_server(&Model { engine, ..Model::default() }, |_| body.into(), |text| text.into())
    }

    #[test]
    fn json_that_is_no_object_describes_nothing() {
        for engine in Engine::KNOWN {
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
