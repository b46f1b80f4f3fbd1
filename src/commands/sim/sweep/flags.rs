//! The flags of `run` that make sense against a grid, and those of them that a study takes over.

use std::sync::LazyLock;

use clap::builder::Resettable;
use clap::{Arg, ArgMatches, Command};
use toml::Table;

use crate::config::layers::{flags_of, given_value, takes};
use crate::flags::{LoadFlags, TargetFlags};

/// Of the target's flags: those that choose the simulated server, and those that belong to the load.
const OF_THE_SERVER: [&str; 3] = ["sim", "set", "model"];
const OF_THE_LOAD: [&str; 7] = ["api", "no-stream", "timeout", "tokenizer", "sample-every", "gpu-price", "gpus"];

fn needs_real_server(flag: &str) -> bool {
    !OF_THE_SERVER.contains(&flag) && !OF_THE_LOAD.contains(&flag)
}

pub fn adjusted(arg: Arg) -> Arg {
    static OF_THE_TARGET: LazyLock<Command> = LazyLock::new(flags_of::<TargetFlags>);
    match arg.get_long().unwrap_or_default() {
        "sim" => arg.default_value("default").help("The preset `default`, or a profile's file"),
        "model" => arg.value_name("NAME").help("The model that the confirming study serves [default: the profile's]"),
        "repeat" => arg.help("Runs of each setting [default: 3]"),
        "gpus" => arg.help("How many GPUs serve the model [default: 1]"),
        flag if needs_real_server(flag) && takes(&OF_THE_TARGET, flag) => {
            arg.required_unless_present(Resettable::<clap::Id>::Reset).hide(true)
        }
        _ => arg,
    }
}

/// The flags that the command line gave. It adds none, and must be flattened before those that it reads, since clap
/// takes their values out.
pub struct ExplicitFlags {
    /// As the keys of a study's `[run]`.
    pub load: Table,
    pub model: Option<String>,
    /// One that means nothing to the simulator.
    pub stray: Option<String>,
}

impl clap::Args for ExplicitFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl clap::FromArgMatches for ExplicitFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |arg: &Arg| Some((arg.get_long()?.to_string(), given_value(arg, matches)?));
        let target: Vec<_> = flags_of::<TargetFlags>().get_arguments().filter_map(given).collect();
        let mut load: Vec<_> = flags_of::<LoadFlags>().get_arguments().filter_map(given).collect();
        load.extend(target.iter().filter(|(flag, _)| OF_THE_LOAD.contains(&flag.as_str())).cloned());
        Ok(Self {
            load: load.into_iter().map(|(flag, value)| (flag.replace('-', "_"), value)).collect(),
            model: target.iter().find(|(flag, _)| flag == "model").and_then(|(_, name)| Some(name.as_str()?.into())),
            stray: target.into_iter().map(|(flag, _)| flag).find(|flag| needs_real_server(flag)),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}
