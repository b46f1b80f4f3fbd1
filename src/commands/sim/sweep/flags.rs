//! The flags of `run` that make sense against a grid, and those of them that a study takes over.

use tailmark::spec::{Key, LoadSpec, Settings, Spec, TargetSpec};
use toml::Table;

/// Of the target's flags: those that choose the simulated server, and those that belong to the load.
const OF_THE_SERVER: [&str; 3] = ["sim", "set", "model"];
const OF_THE_LOAD: [&str; 7] = ["api", "no-stream", "timeout", "tokenizer", "sample-every", "gpu-price", "gpus"];

fn needs_real_server(flag: &str) -> bool {
    TargetSpec::keys().has(flag) && !OF_THE_SERVER.contains(&flag) && !OF_THE_LOAD.contains(&flag)
}

pub fn adjusted(key: Key) -> Key {
    match key.flag {
        "sim" => key.default("default").help("The preset `default`, or a profile's file"),
        "model" => key.value("NAME").help("The model that the confirming study serves [default: the profile's]"),
        "repeat" => key.help("Runs of each setting [default: 3]"),
        "gpus" => key.help("How many GPUs serve the model [default: 1]"),
        flag if needs_real_server(flag) => key.optional().hidden(),
        _ => key,
    }
}

/// The flags that were given.
pub struct ExplicitFlags {
    /// As the keys of a study's `[run]`.
    pub load: Table,
    pub model: Option<String>,
    /// One that means nothing to the simulator.
    pub stray: Option<String>,
}

impl ExplicitFlags {
    pub fn of(given: &Settings) -> Self {
        Self {
            load: given.only(|flag| LoadSpec::keys().has(flag) || OF_THE_LOAD.contains(&flag)).to_table(),
            model: given.value("model").map(Into::into),
            stray: given.0.iter().map(|setting| setting.flag.clone()).find(|flag| needs_real_server(flag)),
        }
    }
}
