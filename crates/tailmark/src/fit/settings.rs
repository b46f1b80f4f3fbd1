//! A server's scheduler settings, as the simulator names them.

use tailmark_core::{Environment, SCHEDULER_SETTINGS};
use tailmark_sim::{Profile, ProfileError};
use tailmark_util::text::printable;

/// Those that move metrics, so that a guess at one deserves a warning.
const INFLUENTIAL: [&str; 4] = ["max_num_seqs", "max_num_batched_tokens", "kv_tokens", "prefix_caching"];

/// A server's settings, and where they came from.
#[derive(Clone, Debug)]
pub struct Settings {
    /// With the preset's costs.
    pub profile: Profile,
    /// The influential ones that neither the server nor the user gave.
    pub assumed: Vec<&'static str>,
    /// The keys that the user gave. A cost among them is not fitted.
    pub given: Vec<String>,
    /// What the server showed, as `KEY=VALUE`, where the user gave another value.
    pub overruling: Vec<String>,
    /// What it had switched on that the simulator has no model of.
    pub unmodelled: Vec<&'static str>,
}

fn unmodelled(environment: &Environment) -> Vec<&'static str> {
    let settings = &environment.server.settings;
    let is_over = |name, max: u32| environment.setting(name).and_then(|it| it.parse().ok()) > Some(max);
    let features = [
        (settings.keys().any(|key| key.starts_with("speculative_config.")), "speculative decoding"),
        (is_over("data_parallel_size", 1), "data parallelism"),
        (is_over("pipeline_parallel_size", 1), "pipeline parallelism"),
        (is_over("long_prefill_token_threshold", 0), "a cap on each prefill's chunk"),
        (settings.get("scheduler_config.policy").is_some_and(|it| it != "fcfs"), "priorities"),
    ];
    features.into_iter().filter(|(is_on, _)| *is_on).map(|(_, name)| name).collect()
}

/// Each setting that a server's `command` gives another value than the `simulated` one had, in words.
pub fn settings_unlike(simulated: &Environment, command: &str) -> Vec<String> {
    let mut started = Environment::default();
    started.deployment.command = Some(command.into());
    let difference = |(key, _): &(&str, _)| {
        let [own, other] = [simulated, &started].map(|it| it.scheduler_setting(key));
        own.zip(other).filter(|(own, other)| own != other).map(|(own, other)| format!("{key} {own}, against {other}"))
    };
    SCHEDULER_SETTINGS.iter().filter_map(difference).collect()
}

impl Settings {
    /// `given` are `KEY=VALUE`. They fill in what the server did not show, since one list serves results of many settings.
    pub fn of(model: &str, environment: &Environment, given: &[String]) -> Result<Self, ProfileError> {
        let find = |(key, _): &(&'static str, _)| Some((*key, environment.scheduler_setting(key)?));
        let context = environment.server.context_tokens.map(|tokens| ("max_model_len", tokens.to_string()));
        let mut found: Vec<_> = context.into_iter().chain(SCHEDULER_SETTINGS.iter().filter_map(find)).collect();
        let number = |name| environment.setting(name)?.parse::<u64>().ok();
        // vLLM keeps one block that no request can have.
        let pool = number("num_gpu_blocks").zip(number("block_size")).map(|(blocks, size)| (blocks - 1) * size);
        found.extend(pool.map(|tokens| ("kv_tokens", tokens.to_string())));
        let own: Vec<_> = found.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let mut profile = Profile::open("default", &[given, &own].concat())?;
        let as_given = Profile::open("default", &[&own, given].concat()).map(|it| it.server_info().settings);
        let differs = |(key, value): &(String, String)| as_given.as_ref().is_ok_and(|all| all[key] != *value);
        let overruling = profile.server_info().settings.into_iter().filter(differs);
        let overruling = overruling.map(|(key, value)| format!("{key}={value}")).collect();
        let keys = given.iter().flat_map(|list| list.split(',')).filter_map(|setting| setting.split_once('='));
        let given: Vec<_> = keys.map(|(key, _)| key.trim().to_lowercase().replace('-', "_")).collect();
        if !given.iter().any(|key| key == "model") && !model.is_empty() {
            profile.model = printable(model, 200);
        }
        let is_known = |key: &str| found.iter().any(|(own, _)| *own == key) || given.iter().any(|own| own == key);
        let of_vllm = environment.server.engine.capabilities().may_schedule_async.then_some("async_scheduling");
        let assumed = INFLUENTIAL.into_iter().chain(of_vllm).filter(|key| !is_known(key)).collect();
        Ok(Self { profile, assumed, given, overruling, unmodelled: unmodelled(environment) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_come_from_the_server_its_command_and_the_user_in_that_order() {
        let mut environment = Environment::default();
        let shown =
            [("cache_config.block_size", "32"), ("cache_config.num_gpu_blocks", "910"), ("x.max_num_seqs", "None")];
        environment.server.settings.extend(shown.map(|(key, value)| (key.into(), value.into())));
        environment.deployment.command = Some(
            "vllm serve m --block-size 64 --max-num-seqs=16 --no-enable-prefix-caching --max-model-len 900 --async-scheduling".into(),
        );
        environment.server.settings.insert("parallel_config.data_parallel_size".into(), "2".into());
        let given = ["max-model-len=512,step_ms=9,prefix_caching=off".into()];
        let Settings { profile, assumed, overruling, unmodelled, .. } =
            Settings::of("m", &environment, &given).unwrap();
        let found = [profile.block_size, profile.kv_tokens, profile.max_num_seqs, profile.max_model_len];
        assert_eq!((found, profile.step_ms), ([32, 29_088, 16, 900], 9.0));
        assert!(!profile.prefix_caching && profile.async_scheduling);
        assert_eq!([assumed, unmodelled], [["max_num_batched_tokens"], ["data parallelism"]]);
        assert_eq!(overruling, ["max_model_len=900"]);
    }
}
