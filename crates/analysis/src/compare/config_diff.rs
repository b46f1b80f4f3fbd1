//! What differs between two run sets' plans and servers.

use std::collections::BTreeMap;

use tailmark_core::{ServerInfo, Warning, WarningCode};

use super::deployment;
use crate::result::{ConfigChange, SettingsVisibility};
use crate::{RunConfig, RunSet, imported};

pub(super) const ABSENT: &str = "(none)";
const BUILD: [&str; 2] = ["engine", "version"];
const MODEL: [&str; 2] = ["model", "model_file"];
/// What an engine works out from other settings, by the last part of its name, with words from the names of those.
const DERIVED: [(&[&str], &[&str]); 4] = [
    (
        &["context", "n_ctx", "max_req_len", "max_req_input_len"],
        &["max_model_len", "context_length", "slots", "kv_tokens", "n_ctx"],
    ),
    (
        &["max_cudagraph_capture_size", "cuda_graph_max_bs"],
        &["max_num_seqs", "enforce_eager", "max_num_batched_tokens"],
    ),
    (&["max_num_encoder_input_tokens", "encoder_cache_size", "max_num_scheduled_tokens"], &["max_num_batched_tokens"]),
    // Whatever takes memory changes what is left for the KV pool.
    (
        &[
            "num_gpu_blocks",
            "num_cpu_blocks",
            "kv_cache_size_tokens",
            "kv_cache_max_concurrency",
            "max_total_num_tokens",
            "total_kv_blocks",
        ],
        &[""],
    ),
];

fn visibility(setup: &RunConfig) -> SettingsVisibility {
    let server = &setup.environment.server;
    if server.settings.is_empty() {
        return SettingsVisibility::None;
    }
    if server.shows_all_settings() { SettingsVisibility::All } else { SettingsVisibility::Some }
}

fn settings(setup: &RunConfig) -> BTreeMap<String, String> {
    let (server, target) = (&setup.environment.server, &setup.plan.target);
    let mut settings = server.settings.clone();
    // The simulator's seed is noise, and no setting.
    settings.remove("jitter_seed");
    // An older release stored these.
    settings.retain(|name, _| !ServerInfo::is_incidental(name));
    settings.extend([("engine".into(), server.engine.to_string()), ("model".into(), target.model.clone())]);
    settings.extend(server.version.clone().map(|version| ("version".into(), version)));
    settings.extend(server.context_tokens.map(|tokens| ("context".into(), tokens.to_string())));
    // An older release left more in a stored body.
    let mut body = target.body.clone();
    tailmark_util::redact::take_secrets(&mut body);
    settings.extend(body.iter().map(|(name, value)| (format!("request.{name}"), value.to_string())));
    settings
}

/// With how much both servers showed of their settings.
pub fn setup_changes(before: &RunConfig, after: &RunConfig) -> (Vec<ConfigChange>, SettingsVisibility) {
    (changes(before, after), visibility(before).min(visibility(after)))
}

fn changes(before: &RunConfig, after: &RunConfig) -> Vec<ConfigChange> {
    let differences = Differences::new(before, after);
    let mut changes = BTreeMap::new();
    for name in differences.0.keys() {
        let setting =
            std::iter::successors(Some(name), |name| differences.cause_of(name)).take(8).last().unwrap_or(name);
        let [baseline, current] = differences.0[setting].clone().map(|value| value.unwrap_or(ABSENT.into()));
        let change = ConfigChange { setting: setting.clone(), baseline, current, follows: Vec::new() };
        changes.entry(setting).or_insert(change).follows.extend((name != setting).then(|| name.clone()));
    }
    changes.into_values().collect()
}

/// The settings that differ, each with its two values.
struct Differences(deployment::Pairs);

impl Differences {
    fn new(before: &RunConfig, after: &RunConfig) -> Self {
        let mut pairs = deployment::differing(&settings(before), &settings(after));
        // One server may show a setting that the other has too, and hides.
        let may_be_hidden = |name: &str, values: &[Option<String>; 2]| {
            values.contains(&None) && !name.starts_with("request.") && visibility(before) != visibility(after)
        };
        pairs.retain(|name, values| !may_be_hidden(name, values));
        if before.plan.imported.is_some() || after.plan.imported.is_some() {
            let knows_models = [before, after].iter().all(|setup| imported::known_model(&setup.plan).is_some());
            pairs.retain(|name, _| name == "model" && knows_models);
        }
        pairs.extend(deployment::differences(&before.environment, &after.environment, &pairs));
        Self(pairs)
    }

    /// Another difference from which this one follows.
    fn cause_of(&self, name: &str) -> Option<&String> {
        if deployment::is_chosen(name) {
            return None;
        }
        // Dynamo has the kinds of worker that its command starts.
        if name == "worker_types" {
            return self.0.keys().find(|other| other.starts_with("launch."));
        }
        let first_of = |causes: [&str; 2]| {
            causes.into_iter().take_while(|cause| *cause != name).find_map(|cause| Some(self.0.get_key_value(cause)?.0))
        };
        let is_of_build = matches!(name, "version" | "image") || self.0[name].contains(&None);
        let is_of_model =
            ["model_", "tokenizer", "revision"].iter().any(|word| name.replace("model_len", "").contains(word));
        let of_rule = || {
            let rule = derivation(name)?;
            let is_source = |other: &&String| {
                derivation(other).is_none()
                    && !other.starts_with("request.")
                    && DERIVED[rule].1.iter().any(|word| other.contains(word))
            };
            let is_earlier_sibling =
                |other: &&String| derivation(other).is_some_and(|its| (its, other.as_str()) < (rule, name));
            self.0.keys().find(is_source).or_else(|| self.0.keys().find(is_earlier_sibling))
        };
        let of_model = first_of(MODEL).filter(|_| is_of_model || derivation(name).is_some());
        first_of(BUILD).filter(|_| is_of_build).or(of_model).or_else(of_rule)
    }
}

/// Its place in [`DERIVED`].
fn derivation(name: &str) -> Option<usize> {
    DERIVED.iter().position(|(leaves, _)| name.rsplit('.').next().is_some_and(|leaf| leaves.contains(&leaf)))
}

/// A warning if the results of one run set were not all of one setting.
pub(crate) fn mixed_settings(set: &RunSet) -> Option<Warning> {
    let last = set.setup()?;
    if let Some(warning) = imported::mixed_tools(set) {
        return Some(warning);
    }
    let ConfigChange { setting, baseline, current, .. } =
        set.setups.iter().find_map(|setup| changes(setup, last).into_iter().next())?;
    let message = format!(
        "its results differ in {setting} ({baseline} and {current}), which counts as noise; keep each setting \
         in its own folder"
    );
    Some(Warning::new(WarningCode::MixedSettings, message))
}
