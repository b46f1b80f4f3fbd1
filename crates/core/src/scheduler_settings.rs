//! What a server shows of its scheduler, whatever its engine calls each setting.

use tailmark_util::shell;

use crate::environment::Environment;

/// The simulator's name, and the last part of what engines call them.
pub const SCHEDULER_SETTINGS: [(&str, &[&str]); 9] = [
    ("max_model_len", &["max_model_len"]),
    ("max_num_seqs", &["max_num_seqs", "max_running_requests", "slots"]),
    ("max_num_batched_tokens", &["max_num_batched_tokens", "chunked_prefill_size"]),
    ("chunked_prefill", &["chunked_prefill", "enable_chunked_prefill"]),
    ("prefix_caching", &["prefix_caching", "enable_prefix_caching"]),
    ("reserve_whole_prompt", &["reserve_whole_prompt", "scheduler_reserve_full_isl"]),
    ("async_scheduling", &["async_scheduling"]),
    ("block_size", &["block_size"]),
    ("kv_tokens", &["kv_tokens", "max_total_num_tokens"]),
];

impl Environment {
    /// What the server showed under this name, or else what its command says.
    pub fn setting(&self, name: &str) -> Option<String> {
        let settings = self.server.settings.iter();
        let mut own =
            settings.filter(|(key, _)| key.rsplit('.').next() == Some(name)).map(|(_, value)| value.to_lowercase());
        let is_usable = |value: &String| value.parse::<u32>().is_ok_and(|it| it > 0) || value.parse::<bool>().is_ok();
        own.find(is_usable).or_else(|| {
            let words = shell::words(self.deployment.command.as_ref()?);
            let words: Vec<_> =
                words.iter().flat_map(|word| word.text.splitn(2, '=')).map(|it| it.replace('-', "_")).collect();
            let at = words.iter().rposition(|word| [format!("__{name}"), format!("__no_{name}")].contains(word))?;
            let is_switch =
                name.starts_with("enable_") || ["async_scheduling", "scheduler_reserve_full_isl"].contains(&name);
            let switch = is_switch.then(|| (!words[at].starts_with("__no_")).to_string());
            switch.or(words.get(at + 1).cloned()).filter(is_usable)
        })
    }

    /// By its name in [`SCHEDULER_SETTINGS`].
    pub fn scheduler_setting(&self, key: &str) -> Option<String> {
        let (_, names) = SCHEDULER_SETTINGS.iter().find(|(own, _)| *own == key)?;
        names.iter().find_map(|name| self.setting(name))
    }
}

/// The settings that advice on a bottleneck depends on. `None` is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchedulerLimits {
    pub max_sequences: Option<u32>,
    pub chunked_prefill: Option<bool>,
    pub tokens_per_step: Option<u32>,
}

impl SchedulerLimits {
    pub fn of(environment: &Environment) -> Self {
        let number = |key| environment.scheduler_setting(key)?.parse().ok();
        Self {
            max_sequences: number("max_num_seqs"),
            chunked_prefill: environment.scheduler_setting("chunked_prefill").and_then(|it| it.parse().ok()),
            tokens_per_step: number("max_num_batched_tokens"),
        }
    }
}
