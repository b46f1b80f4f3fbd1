//! What differs in how two servers were deployed: their machines, images, commands and variables, and the user's notes.

use std::collections::BTreeMap;

use tailmark_core::{Deployment, Environment};
use tailmark_util::shell::{flat_words, is_variable_name};

/// Values by name, before and after.
pub(super) type Pairs = BTreeMap<String, [Option<String>; 2]>;

/// The words of a command that are neither flags nor variables.
const COMMAND: &str = "launch.command";
/// They say where a server is found, and differ from one start to the next.
const PLACES: [&str; 6] = ["-p", "--publish", "-L", "--host", "--name", "--cidfile"];
/// Flags, with the settings that show them under another name.
const ALIASES: [(&[&str], &[&str]); 8] = [
    (&["np", "parallel", "n_parallel"], &["slots"]),
    (&["c", "ctx_size", "max_model_len", "context_length"], &["context", "n_ctx"]),
    (&["m", "model", "model_path"], &["model", "model_file"]),
    (&["a", "alias", "served_model_name"], &["model"]),
    (&["tp", "tp_size", "tensor_parallel_size"], &["tp_size", "tensor_parallel_size"]),
    (&["block_size", "page_size"], &["kv_cache_block_size"]),
    (&["q"], &["quantization"]),
    (&["kv_cache_dtype"], &["cache_dtype"]),
];

/// Whether it names something that the user chose, which follows from no other setting.
pub(super) fn is_chosen(name: &str) -> bool {
    ["launch.", "env.", "note."].iter().any(|start| name.starts_with(start))
}

/// Those that the differences in `shown` don't show already. What only one run set recorded is not known to differ.
pub(super) fn differences(before: &Environment, after: &Environment, shown: &Pairs) -> Pairs {
    let deployments = [&before.deployment, &after.deployment];
    let both = |name: &str, read: fn(&Deployment) -> Option<String>| {
        let values = deployments.map(read);
        (values[0] != values[1] && !values.contains(&None)).then(|| (name.to_string(), values))
    };
    let image = match deployments.iter().all(|it| it.image.as_ref().is_some_and(|image| image.digest.is_some())) {
        true => both("image", |it| it.image.as_ref()?.digest.clone()),
        false => both("image", |it| Some(it.image.as_ref()?.name.clone())),
    };
    let facts = [
        image,
        both("revision", |it| it.revision.clone()),
        both("gpu", |it| Some(it.machine.as_ref()?.gpu_summary().unwrap_or("none".into()))),
        both("driver", |it| it.machine.as_ref()?.driver.clone()),
    ];
    let mut found: Pairs = facts.into_iter().flatten().filter(|(name, _)| !is_shown(name, shown)).collect();
    let launches = deployments.map(launch);
    let [old, new] = [(before, &launches[0]), (after, &launches[1])].map(|(environment, launch)| {
        let notes = environment.notes.iter().map(|(name, value)| (format!("note.{name}"), value.clone()));
        notes.chain(launch.clone().filter(|_| !launches.contains(&None)).into_iter().flatten()).collect()
    });
    let known: Pairs = shown.clone().into_iter().chain(found.clone()).collect();
    let is_new = |(name, values): &(String, _)| !is_shown(name, &known) && !is_renamed(values, &known);
    found.extend(differing(&old, &new).into_iter().filter(is_new));
    found
}

pub(super) fn differing(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Pairs {
    let pairs =
        old.keys().chain(new.keys()).map(|name| (name.clone(), [old.get(name).cloned(), new.get(name).cloned()]));
    pairs.filter(|(_, values)| values[0] != values[1]).collect()
}

/// A command's flags and variables, each by its name.
fn launch(deployment: &Deployment) -> Option<BTreeMap<String, String>> {
    let is_flag =
        |word: &String| word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic);
    let is_variable = |name: &str| is_variable_name(name) && name == name.to_uppercase();
    let words = flat_words(deployment.command.as_ref()?).into_iter();
    let mut words = words.filter(|word| deployment.image.as_ref().is_none_or(|image| image.name != *word)).peekable();
    let mut variables = deployment.variables.clone();
    let mut settings = BTreeMap::<String, String>::new();
    while let Some(word) = words.next() {
        let (name, value) = match word.split_once('=') {
            _ if !is_flag(&word) => ("command".into(), word),
            Some((flag, value)) => (flag.replace('_', "-"), value.into()),
            None => (word.replace('_', "-"), words.next_if(|next| !is_flag(next)).unwrap_or("on".into())),
        };
        match value.split_once('=').filter(|(variable, _)| is_variable(variable)) {
            Some((variable, value)) => drop(variables.insert(variable.into(), value.into())),
            // One setting of many that a flag such as `--set` takes.
            None if let Some((key, value)) =
                value.split_once('=').filter(|(key, _)| name != "command" && is_variable_name(key)) =>
            {
                settings.insert(format!("launch.{name}.{key}"), value.into());
            }
            None if PLACES.contains(&name.as_str()) || name.ends_with("-port") => {}
            None => {
                let entry = settings.entry(format!("launch.{name}"));
                entry.and_modify(|all| *all += &format!(" {value}")).or_insert(value);
            }
        }
    }
    let variables = variables.into_iter().filter(|(name, _)| name.rsplit('_').next() != Some("PORT"));
    settings.extend(variables.map(|(name, value)| (format!("env.{name}"), value)));
    Some(settings)
}

/// `--no-enable-prefix-caching` and `cache_config.enable_prefix_caching` have one stem.
fn stem(name: &str) -> String {
    let leaf = name.rsplit('.').next().unwrap_or(name).trim_start_matches('-').replace('-', "_").to_lowercase();
    let prefixes = ["llama_arg_", "no_", "enable_", "disable_"];
    prefixes.iter().fold(leaf.as_str(), |leaf, start| leaf.trim_start_matches(start)).into()
}

fn is_shown(name: &str, shown: &Pairs) -> bool {
    let own = stem(name);
    // llama.cpp shows a slot's share of its context, which more slots change as well.
    if matches!(own.as_str(), "c" | "ctx_size") && shown.contains_key("slots") {
        return false;
    }
    let aliases = ALIASES.iter().filter(|(flags, _)| flags.contains(&own.as_str())).flat_map(|(_, settings)| *settings);
    let names: Vec<_> = aliases.copied().chain([own.as_str()]).collect();
    name != COMMAND
        && shown.keys().any(|setting| !setting.starts_with("request.") && names.contains(&stem(setting).as_str()))
}

/// Whether two values differ only in naming the model, as a command does whose model is no flag's value.
fn is_renamed([before, after]: &[Option<String>; 2], shown: &Pairs) -> bool {
    let mut models =
        shown.iter().filter(|(name, _)| matches!(stem(name).as_str(), "model" | "model_file" | "model_path"));
    models.any(|(_, names)| match (before, names) {
        (Some(before), [Some(old), Some(new)]) => {
            let rename = |word: &str| {
                word.strip_suffix(old).filter(|it| it.is_empty() || it.ends_with('/')).map(|it| format!("{it}{new}"))
            };
            let words: Vec<_> = before.split(' ').map(|word| rename(word).unwrap_or(word.into())).collect();
            Some(words.join(" ")) == *after
        }
        _ => false,
    })
}
