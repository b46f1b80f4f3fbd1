//! The fields that requests carry, fitted to what the server takes.

use serde_json::{Map, Value, json};
use tailmark_load::Endpoint;
use tailmark_record::{Api, LimitField, Plan, Salting, ServerInfo, Target};

/// What is lost with each field that is sent unasked.
const OPTIONAL: [(&str, &str); 5] = [
    ("ignore_eos", "replies may end early"),
    ("stream_options", "the server may give no token counts"),
    ("skip_special_tokens", "special tokens come without text"),
    ("temperature", "the server's own applies"),
    ("store", "the server may keep the replies"),
];

pub(super) struct Dialect<'a> {
    own_fields: &'a Map<String, Value>,
}

impl<'a> Dialect<'a> {
    /// Writes the usual fields for `server` into the plan's target, then the user's own.
    pub fn new(server: &ServerInfo, endpoint: &Endpoint, own_fields: &'a Map<String, Value>, plan: &mut Plan) -> Self {
        let (engine, target) = (server.engine, &mut plan.target);
        let (api, host) = (target.api, endpoint.host());
        let is_chat_or_completions = matches!(api, Api::Chat | Api::Completions);
        if let Some(corpus) = &mut plan.corpus {
            let has_field =
                is_chat_or_completions && server.takes_cache_salt() && !own_fields.contains_key("cache_salt");
            corpus.salting = if has_field { Salting::Field } else { Salting::Words };
        }
        target.chosen = own_fields.keys().cloned().collect();
        target.limit_field = match api {
            Api::Responses => LimitField::MaxOutputTokens,
            Api::Chat if host == "api.openai.com" => LimitField::MaxCompletionTokens,
            _ => LimitField::MaxTokens,
        };
        let ignores_eos = !["api.openai.com", "api.anthropic.com"].contains(&host);
        // Whoever turns `ignore_eos` off may be measuring a server that knows neither field.
        let may_be_forced =
            engine.capabilities().owner.is_some() || own_fields.get("ignore_eos").is_none_or(|it| it == true);
        let keeps_special_tokens = ignores_eos && may_be_forced && engine.capabilities().skips_special_tokens;
        let usual = [
            ("temperature", json!(0), true),
            ("stream_options", json!({ "include_usage": true }), target.stream && is_chat_or_completions),
            ("ignore_eos", json!(true), ignores_eos),
            // Forced past its end, a model often repeats the end token, which would come without text and go untimed.
            ("skip_special_tokens", json!(false), keeps_special_tokens),
            ("store", json!(false), api == Api::Responses),
        ];
        let body = &mut target.body;
        body.extend(
            usual
                .into_iter()
                .filter(|(.., applies)| *applies && api.generates())
                .map(|(name, value, _)| (name.into(), value)),
        );
        body.extend(own_fields.clone());
        body.retain(|_, value| !value.is_null());
        Self { own_fields }
    }

    /// Changes `target` after a refusal that said `message`, and says how. `None` where nothing is left to try.
    pub fn adapt(&self, target: &mut Target, message: &str) -> Option<String> {
        if self.own_fields.keys().any(|name| target.body.contains_key(name) && message.contains(name.as_str())) {
            return None;
        }
        let is_ours = |name: &str| target.body.contains_key(name) && !self.own_fields.contains_key(name);
        let is_named =
            |name: &str| message.contains(name) || (name == "stream_options" && message.contains("include_usage"));
        let mut dropped: Vec<_> = OPTIONAL.iter().filter(|(name, _)| is_ours(name) && is_named(name)).collect();
        let mut changes = Vec::new();
        if target.limit_field == LimitField::MaxTokens && message.contains("max_completion_tokens") {
            target.limit_field = LimitField::MaxCompletionTokens;
            changes.push("the limit is sent as max_completion_tokens".to_string());
        } else if dropped.is_empty() && !message.to_lowercase().contains("model") {
            // A server that does not say what it refuses most likely refuses these.
            dropped.extend(OPTIONAL[..2].iter().find(|(name, _)| is_ours(name)));
        }
        // It is sent only for the sake of `ignore_eos`.
        if dropped.iter().any(|(name, _)| *name == "ignore_eos") && is_ours("skip_special_tokens") {
            dropped.retain(|(name, _)| *name != "skip_special_tokens");
            target.body.shift_remove("skip_special_tokens");
        }
        for (name, loss) in dropped {
            target.body.shift_remove(*name);
            changes.push(format!("{name} is left out, so {loss}"));
        }
        (!changes.is_empty()).then(|| changes.join("; "))
    }
}
