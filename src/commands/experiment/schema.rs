//! The JSON Schema of a study's file: its keys and their shapes. Whether a value makes sense is for the reader to say.

use clap::{Arg, Command};
use serde_json::{Map, Value, json};
use tailmark_store::schema::DIALECT;

use super::settings::RunFlags;
use super::stages::measuring_commands;
use crate::config::layers::OF_THE_COMMAND_LINE;

/// The name, the definition that gives its shape, and what it means.
type Key = (&'static str, &'static str, &'static str);

const CHECKS: &[Key] = &[
    ("ready_timeout", "value", "How long a server may take to generate, as in \"30m\""),
    ("kv_tolerance", "value", "The share by which a KV pool may differ, as in \"1%\""),
    ("kv_pattern", "value", "A regular expression that finds the KV pool in an engine's log"),
];
const STUDY: &[Key] = &[
    ("repeats", "count", "Runs for each arm and load"),
    ("discard_first_boot", "switch", "Whether the first boot of each command goes unmeasured"),
    ("boot_attempts", "count", "Boots for one run, while its KV pool is wrong"),
    ("boot_time", "value", "What a boot is taken to last, for --dry-run"),
    ("stop_grace", "value", "The time between SIGTERM and SIGKILL"),
    ("idle_timeout", "value", "How long the port and the GPUs may take to be free after a stop"),
    ("metrics", "values", "The main metrics, registered before the first run"),
    ("fail_on_regression", "setting", "Limits against the first arm, as in \"ttft_p95:10%,errors:0\""),
    ("on_inconclusive", "setting", "What a gate that can't decide comes to"),
    ("margin", "setting", "A change within this share is no change"),
    ("notes", "setting", "What tailmark can't see, as in { rack = \"b12\" }"),
    ("seed", "setting", "The seed of lengths and arrivals"),
    ("setup", "value", "A command that rents a host, and hands values back through $TAILMARK_OUTPUT"),
    ("teardown", "value", "A command that releases the host, whatever happens"),
    ("on", "value", "What leads to the host, as in \"ssh {host}\""),
    ("host_attempts", "count", "Hosts to try, until one passes its preflight"),
    ("hook_timeout", "value", "How long the setup or the teardown may take"),
    ("price_per_hour", "value", "Of the host, in dollars"),
    ("max_hours", "value", "The study ends after this many"),
    ("max_cost", "value", "The study ends at this many dollars"),
    ("preflight", "preflight", "What the host must have"),
    ("run", "run", "Flags of `tailmark run`; a load, a stage or an arm may override them"),
    ("arm", "arms", "The servers. The first is the baseline"),
    ("matrix", "matrix", "Lists of values. An arm with {NAME} in it becomes one arm for each value"),
    ("load", "loads", "The loads under which every arm is measured"),
    ("stage", "stages", "Parts of the study that run one after another"),
];
const PREFLIGHT: &[Key] = &[
    ("min_driver", "count", "The NVIDIA driver's least version, as in \"550.54\""),
    ("gpus", "count", "The least number of GPUs"),
    ("free_gpu_memory", "text", "On each GPU, as in \"70GiB\""),
    ("free_disk", "text", "As in \"50GB\""),
    ("disk_path", "text", "Where free_disk is needed"),
    ("files", "texts", "Files that must exist"),
    ("programs", "texts", "Programs that must be on the PATH"),
];
const ARM: &[Key] = &[
    ("name", "value", "The arm's name"),
    ("command", "value", "What starts its server, with {port} for the port"),
    ("stop", "value", "What ends a server that signals can't reach"),
    ("env", "variables", "Variables for its command"),
    ("port", "count", "A fixed port"),
    ("image", "value", "The container image, for the record"),
    ("kv_tokens", "count", "A boot that was granted another KV pool is rejected"),
    ("loads", "values", "The loads that it is measured under; by default, all"),
    ("predict", "predictions", "Ranges of change against the first arm, as in { ttft_p95 = \"0%..+20%\" }"),
    ("predicted", "values", "Simulated results, one for each load, to seal before the run and score after it"),
];
const LOAD: &[Key] = &[("name", "value", "The load's name")];
const STAGE: &[Key] = &[
    ("name", "value", "The stage's name"),
    ("needs", "values", "It is skipped unless these stages passed"),
    ("arms", "values", "The arms that take part; by default, all"),
    ("loads", "values", "The loads that it sends; by default, all"),
    ("repeats", "count", "Runs for each arm and load"),
    ("command", "value", "A command of tailmark's to run for each arm, as in \"eval --task gsm8k\""),
];

pub fn of_file() -> Value {
    let run = RunFlags::command();
    let mut definitions = shapes();
    let arm = table(&[ARM, CHECKS], Some(("run", &run)));
    let mut matrix = arm.clone();
    matrix["additionalProperties"] = json!({ "type": "array", "items": named("value"), "minItems": 1 });
    // A list is an axis, whatever its name.
    for key in ["properties", "allOf"] {
        matrix.as_object_mut().and_then(|matrix| matrix.shift_remove(key));
    }
    let mut stages = vec![case(json!({ "not": { "required": ["command"] } }), table(&[STAGE], Some(("run", &run))))];
    let mut names = Vec::new();
    for command in measuring_commands() {
        let (name, flags) = (command.get_name(), format!("{}_command", command.get_name()));
        let is_it = json!({ "required": ["command"], "properties": { "command": begins_with(name) } });
        stages.push(case(is_it, table(&[STAGE], Some((&flags, &command)))));
        definitions[&flags] = table(&[], Some((&flags, &command)));
        definitions[format!("{flags}_flags")] = described(&command, Some(&run));
        names.push(name.to_owned());
    }
    definitions["run"] = table(&[], Some(("run", &run)));
    definitions["run_flags"] = described(&run, None);
    definitions["preflight"] = table(&[PREFLIGHT], None);
    definitions["arm"] = arm;
    definitions["matrix"] = matrix;
    definitions["load"] = table(&[LOAD], Some(("run", &run)));
    definitions["stage"] =
        json!({ "type": "object", "properties": { "command": begins_with(&names.join("|")) }, "allOf": stages });

    let mut root = table(&[STUDY, CHECKS], None);
    root["anyOf"] = json!([{ "required": ["arm"] }, { "required": ["matrix"] }]);
    let head = json!({ "$schema": DIALECT, "title": "A study for `tailmark experiment`" });
    let parts = [head, root, json!({ "$defs": definitions })];
    Value::Object(parts.iter().filter_map(Value::as_object).flat_map(Map::clone).collect())
}

fn shapes() -> Value {
    let scalars = ["string", "number", "boolean"];
    let several =
        |name: &str| json!({ "if": { "type": "array" }, "then": { "items": named(name) }, "else": named(name) });
    // `[[KEY]]` tables with a name each, or `[KEY.NAME]` tables.
    let with_names = |name: &str| {
        let is_keyed = json!({ "type": "object", "additionalProperties": { "type": "object" } });
        json!({ "if": is_keyed, "then": { "additionalProperties": named(name) }, "else": several(name) })
    };
    json!({
        "value": { "type": scalars },
        "values": several("value"),
        "count": { "type": ["integer", "string"], "minimum": 0 },
        "switch": { "type": "boolean" },
        "text": { "type": "string" },
        "texts": { "type": "array", "items": named("text") },
        "setting": { "items": named("value") },
        "variables": { "type": "object", "additionalProperties": named("value") },
        "predictions": {
            "type": "object",
            "additionalProperties": { "type": ["string", "object"], "additionalProperties": named("text") },
        },
        "arms": several("arm"),
        "loads": with_names("load"),
        "stages": with_names("stage"),
    })
}

fn named(definition: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{definition}") })
}

fn case(condition: Value, schema: Value) -> Value {
    json!({ "if": condition, "then": schema })
}

fn begins_with(names: &str) -> Value {
    json!({ "type": "string", "pattern": format!(r"^\s*(tailmark\s+)?({names})(\s|$)") })
}

fn property(shape: &str, meaning: &str) -> Value {
    let mut schema = named(shape);
    schema["description"] = meaning.into();
    schema
}

fn flags(command: &Command) -> impl Iterator<Item = (String, &Arg)> {
    let flags = command.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)));
    flags.filter(|(flag, _)| !OF_THE_COMMAND_LINE.contains(flag)).map(|(flag, arg)| (flag.replace('-', "_"), arg))
}

/// The flags of `command`. Those that `usual` has too are described there.
fn described(command: &Command, usual: Option<&Command>) -> Value {
    let is_own = |key: &String| usual.is_none_or(|usual| flags(usual).all(|(other, _)| other != *key));
    let describe = |(key, arg): (String, &Arg)| {
        let shape = if arg.get_action().takes_values() { "setting" } else { "switch" };
        (key, property(shape, &arg.get_help().map(ToString::to_string).unwrap_or_default()))
    };
    let properties: Map<_, _> = flags(command).filter(|(key, _)| is_own(key)).map(describe).collect();
    let mut schema = json!({ "properties": properties });
    if usual.is_some() {
        schema["allOf"] = json!([named("run_flags")]);
    }
    schema
}

/// A table of these keys and no others, but for the flags of a command, with the name of that command's definition.
fn table(keys: &[&[Key]], command: Option<(&str, &Command)>) -> Value {
    let keys = keys.iter().copied().flatten();
    let mut properties: Map<_, _> =
        keys.map(|(key, shape, meaning)| (key.to_string(), property(shape, meaning))).collect();
    let mut schema = json!({ "type": "object" });
    let mut spellings = Vec::new();
    if let Some((name, command)) = command {
        properties.insert("run".into(), property(name, "Flags, as they may also stand beside this table"));
        schema["allOf"] = json!([named(&format!("{name}_flags"))]);
        spellings.extend(flags(command).map(|(key, _)| if key.ends_with('s') { key } else { key + "s?" }));
    }
    spellings.extend(properties.keys().cloned());
    let pattern = format!("^({})$", spellings.join("|").replace('_', "[_-]"));
    schema["properties"] = properties.into();
    schema["patternProperties"] = json!({ pattern: true });
    schema["additionalProperties"] = false.into();
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::experiment::file::File;
    use crate::commands::experiment::settings::keys;

    /// The schema's keys, and every word in quotes in the reader, since any of those may be one that the schema lacks.
    fn candidates() -> impl Iterator<Item = &'static str> {
        let reader = [include_str!("file.rs"), include_str!("arms.rs"), include_str!("stages.rs")];
        let is_word = |text: &&str| !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let own = [CHECKS, STUDY, PREFLIGHT, ARM, LOAD, STAGE].into_iter().flatten().map(|(name, ..)| *name);
        reader.into_iter().flat_map(|source| source.split('"')).filter(is_word).chain(own)
    }

    #[test]
    fn each_table_has_the_keys_that_the_reader_takes_there() {
        let arm = "[[arm]]\nname = 'a'\nurl = 'http://a'\n";
        let places: [(&[&[Key]], String); 5] = [
            (&[STUDY, CHECKS], format!("KEY = [[]]\n{arm}")),
            (&[PREFLIGHT], format!("{arm}[preflight]\nKEY = [[]]")),
            (&[ARM, CHECKS], format!("{arm}KEY = [[]]")),
            (&[LOAD], format!("{arm}[[load]]\nname = 'l'\nKEY = [[]]")),
            (&[STAGE], format!("{arm}[[stage]]\nname = 's'\nKEY = [[]]")),
        ];
        let flags = keys(&RunFlags::command());
        for (at, (own, text)) in places.iter().enumerate() {
            let is_flag = |key: &str| flags.iter().any(|flag| flag == key || flag == key.trim_end_matches('s'));
            for key in candidates().filter(|key| at < 2 || !(is_flag(key) || *key == "run")) {
                let message = File::parse(&text.replace("KEY", key)).err().map(|it| it.message).unwrap_or_default();
                if message.contains("duplicate key") {
                    continue;
                }
                let is_taken = !["unknown", "goes under [run]"].iter().any(|words| message.contains(words));
                let is_described = own.iter().copied().flatten().any(|(name, ..)| *name == key);
                assert_eq!(is_taken, is_described, "{key} in {text}: {message}");
            }
        }
    }

    #[test]
    fn the_preflight_has_no_other_key() {
        let message = File::parse("[preflight]\nnonsense = 1").err().unwrap().message;
        let listed: Vec<_> = message.split('`').skip(3).step_by(2).collect();
        assert_eq!(listed, PREFLIGHT.iter().map(|(name, ..)| *name).collect::<Vec<_>>());
    }
}
