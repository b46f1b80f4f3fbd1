//! The fields that requests carry, fitted to what the server takes.

use serde_json::{Map, Value, json};
use tailmark_core::{Api, CacheBusting, Engine, Generation, MaxTokensField, Plan, ServerInfo, Target};
use tailmark_http::Endpoint;

/// A field that is sent unasked, and what is lost without it.
type Optional = (&'static str, &'static str);

/// The first three are left out in this order where a refusal names none.
const OPTIONAL: [Optional; 5] = [
    ("skip_special_tokens", "special tokens come without text"),
    ("ignore_eos", "replies may end early"),
    ("stream_options", "the server may give no token counts"),
    ("temperature", "the server's own applies"),
    ("store", "the server may keep the replies"),
];

pub(super) struct Dialect<'a> {
    own_fields: &'a Map<String, Value>,
}

impl<'a> Dialect<'a> {
    /// Writes the default fields for `server` into the plan's target, then the user's own.
    pub fn new(server: &ServerInfo, endpoint: &Endpoint, own_fields: &'a Map<String, Value>, plan: &mut Plan) -> Self {
        let (engine, target) = (server.engine, &mut plan.target);
        let (generation, host) = (target.api.generation(), endpoint.host());
        let has = |ability: fn(Generation) -> bool| generation.is_some_and(ability);
        if let Some(corpus) = &mut plan.corpus {
            let has_field =
                has(|it| it.takes_cache_salt) && server.takes_cache_salt() && !own_fields.contains_key("cache_salt");
            corpus.salting = if has_field { CacheBusting::Field } else { CacheBusting::Words };
            // Other engines may take the tools out of the prompt then.
            corpus.bypasses_tool_parser =
                engine == Engine::Vllm && target.api == Api::Chat && corpus.has_text && corpus.most_turns > 1;
        }
        target.chosen = own_fields.keys().cloned().collect();
        let limit_field =
            |it: Generation| if host == "api.openai.com" { it.openai_limit_field } else { it.limit_field };
        target.limit_field = generation.map(limit_field).unwrap_or_default();
        let ignores_eos = !["api.openai.com", "api.anthropic.com"].contains(&host);
        // Whoever turns `ignore_eos` off may be measuring a server that knows neither field.
        let may_be_forced =
            engine.capabilities().owner.is_some() || own_fields.get("ignore_eos").is_none_or(|it| it == true);
        let keeps_special_tokens = ignores_eos && may_be_forced && engine.capabilities().skips_special_tokens;
        let defaults = [
            ("temperature", json!(0), true),
            ("stream_options", json!({ "include_usage": true }), target.stream && has(|it| it.takes_stream_options)),
            ("ignore_eos", json!(true), ignores_eos),
            // Forced past its end, a model often repeats the end token, which would come without text and go untimed.
            ("skip_special_tokens", json!(false), keeps_special_tokens),
            ("store", json!(false), has(|it| it.stores_replies)),
        ];
        let defaults = defaults.into_iter().filter(|(.., applies)| *applies && generation.is_some());
        target.body.extend(defaults.map(|(name, value, _)| (name.into(), value)).chain(own_fields.clone()));
        target.body.retain(|_, value| !value.is_null());
        Self { own_fields }
    }

    /// Whether a refusal names a field that is the user's or the command's, and so can't be left out.
    pub fn names_a_fixed_field(&self, target: &Target, message: &str) -> bool {
        let is_optional = |name: &str| self.optional(target).any(|(it, _)| *it == name);
        target.body.keys().any(|name| !is_optional(name) && has_word(message, name))
    }

    /// Changes the fields that a refusal names, and says how.
    pub fn change_named(&self, target: &mut Target, message: &str) -> Option<String> {
        let is_named =
            |name: &str| has_word(message, name) || (name == "stream_options" && has_word(message, "include_usage"));
        let named = self.optional(target).filter(|(name, _)| is_named(name)).collect();
        let mut changes = Vec::new();
        if target.limit_field == MaxTokensField::MaxTokens && message.contains("max_completion_tokens") {
            target.limit_field = MaxTokensField::MaxCompletionTokens;
            changes.push("the limit is sent as max_completion_tokens".to_string());
        }
        changes.extend(self.leave_out(target, named));
        (!changes.is_empty()).then(|| changes.join("; "))
    }

    /// Leaves out the field that a server which names none most likely refuses, and says which.
    pub fn change_unnamed(&self, target: &mut Target, message: &str) -> Option<String> {
        let likeliest = self.optional(target).find(|field| OPTIONAL[..3].contains(field))?;
        (!message.to_lowercase().contains("model")).then(|| self.leave_out(target, vec![likeliest]).join("; "))
    }

    /// The fields that `target` carries unasked.
    fn optional(&self, target: &Target) -> impl Iterator<Item = &'static Optional> {
        OPTIONAL.iter().filter(|(name, _)| target.body.contains_key(*name) && !self.own_fields.contains_key(*name))
    }

    fn leave_out(&self, target: &mut Target, mut fields: Vec<&Optional>) -> Vec<String> {
        let has_skip = self.optional(target).any(|(name, _)| *name == "skip_special_tokens");
        // It is sent only for the sake of `ignore_eos`.
        if has_skip && fields.iter().any(|(name, _)| *name == "ignore_eos") {
            fields.retain(|(name, _)| *name != "skip_special_tokens");
            target.body.shift_remove("skip_special_tokens");
        }
        target.body.retain(|name, _| fields.iter().all(|(it, _)| it != name));
        fields.iter().map(|(name, loss)| format!("{name} is left out, so {loss}")).collect()
    }
}

/// So that `store` is not found in "restored", nor `n` in every message.
fn has_word(message: &str, name: &str) -> bool {
    message.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}
