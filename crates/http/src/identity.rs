//! Whether a server is still the one that it was. Nothing here asks it to generate.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tailmark_core::{Engine, ServerInfo};
use tailmark_util::text::printable;

use crate::describe_server;
use crate::discover::{self, Model, recognised_models};
use crate::net::Connector;

/// Replicas behind a load balancer differ too. A change is believed only if so many answers in a row agree on it.
const CONFIRMATIONS: usize = 16;
const MAX_NAMED: usize = 3;
const MODEL: &str = "model";
const START: &str = "start";
/// Some versions of SGLang list these statistics among their settings.
const STATISTICS: [&str; 4] = ["last_gen_", "avg_", "step_time", "memory_usage"];

/// What a server reports of itself and of one model, by name.
#[derive(Clone, Default)]
pub struct Identity {
    model: String,
    facts: BTreeMap<String, String>,
}

impl Identity {
    pub(crate) fn new(model: &Model, server: &ServerInfo) -> Self {
        let engine = (server.engine != Engine::Unknown).then(|| server.engine.to_string());
        let own = [
            (MODEL, Some(model.id.clone())),
            ("model path", model.source.clone()),
            ("engine", engine),
            ("version", server.version.clone()),
            ("context", server.context_tokens.map(|tokens| tokens.to_string())),
            (START, server.boot.clone()),
        ];
        // vLLM's metrics stand in for its settings route, and word some values differently.
        let is_from_metrics = server.settings.keys().all(|name| name.starts_with("cache_config."));
        let kind = if is_from_metrics { "cache setting" } else { "setting" };
        let settings = server.settings.iter().filter(|(name, _)| !STATISTICS.iter().any(|it| name.starts_with(it)));
        let settings = settings.map(|(name, value)| (format!("{kind} {name}"), value.clone()));
        let own = own.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        // Of a model that the server does not list, nothing is known.
        Self { model: model.id.clone(), facts: own.chain(settings).filter(|_| model.is_listed).collect() }
    }

    /// `count` readings. Each route is asked that often in a row, so that a round robin can't hide a replica.
    pub(crate) fn read(connector: &Connector, model: &str, count: usize) -> Vec<Self> {
        let Ok(lists) = (0..count).map(|_| discover::model_list(connector)).collect::<Result<Vec<_>, _>>() else {
            return Vec::new();
        };
        let bodies = RefCell::new(BTreeMap::<String, Vec<Vec<u8>>>::new());
        let reading = |(at, list): (usize, &Vec<u8>)| {
            let get = |path: &str| {
                let fetch = || {
                    let answers = (0..count).map(|_| discover::optional(connector, path));
                    answers.take_while(|body| !body.is_empty()).collect()
                };
                bodies.borrow_mut().entry(path.into()).or_insert_with(fetch).get(at).cloned().unwrap_or_default()
            };
            let listed = recognised_models(list, get).unwrap_or_default();
            let instead = match &listed[..] {
                [] => None,
                [only] => Some(only.id.clone()),
                _ => Some("no longer listed".into()),
            };
            match listed.iter().find(|it| it.id == model) {
                Some(found) => Self::new(found, &describe_server(found, get, |text| connector.tidy(text))),
                None => Self { model: model.into(), facts: instead.map(|it| (MODEL.into(), it)).into_iter().collect() },
            }
        };
        lists.iter().enumerate().map(reading).collect()
    }

    /// In words. A route that gives no answer shows no change.
    pub(crate) fn change(&self, connector: &Connector) -> Option<String> {
        if self.facts.is_empty() || self.differences(&Self::read(connector, &self.model, 1)).is_empty() {
            return None;
        }
        let differences = self.differences(&Self::read(connector, &self.model, CONFIRMATIONS));
        let more = differences.len().saturating_sub(MAX_NAMED);
        let named = differences.into_iter().take(MAX_NAMED).chain((more > 0).then(|| format!("{more} more")));
        Some(named.collect::<Vec<_>>().join(", ")).filter(|words| !words.is_empty())
    }

    /// The facts to which all `readings` give one new value.
    fn differences(&self, readings: &[Self]) -> Vec<String> {
        let difference = |(name, before): (&String, &String)| {
            let now = readings.first()?.facts.get(name).filter(|now| *now != before)?;
            readings.iter().all(|it| it.facts.get(name) == Some(now)).then(|| match name.as_str() {
                START => "it was restarted".into(),
                _ => format!("{name} {} → {}", printable(before, 80), printable(now, 80)),
            })
        };
        self.facts.iter().filter_map(difference).collect()
    }
}
