//! The JSON Schema of an experiment's file, from the key tables that its reader uses.
//!
//! It checks keys and their shapes. Whether a value makes sense is for the reader to say.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde_json::{Map, Value, json};
use tailmark_host::system::HostRequirements;
use tailmark_store::schema::DIALECT;

use super::arms::{ArmOptions, ArmTemplate};
use super::section::JobKeys;
use super::spec::{ExperimentSpec, Options, TOP_LEVEL_RUN_KEYS};
use super::stages::StageOptions;
use crate::experiment::command::StageCommand;
use crate::experiment::local::host::HostSpec;
use crate::experiment::local::server::StartChecks;
use crate::spec::{Arity, Key, Keys, Scope, Spec};

type Properties = Map<String, Value>;

impl JsonSchema for ExperimentSpec {
    fn schema_name() -> Cow<'static, str> {
        "ExperimentSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.definitions_mut().extend(definitions());
        let mut own = own_keys(&[Options::keys(), HostSpec::keys(), StartChecks::keys()]);
        for name in TOP_LEVEL_RUN_KEYS {
            let key = JobKeys::keys().get(name.replace('_', "-").trim_end_matches('s'));
            own.extend(key.map(|key| property(name, "setting", key.help)));
        }
        own.extend([
            property("preflight", "preflight", "What the host must have"),
            property("run", "run", "Flags of `tailmark run`; a load, a stage or an arm may override them"),
            property("arm", "arms", "The servers. The first is the baseline"),
            property("matrix", "matrix", "Lists of values. An arm with {NAME} in it becomes one arm for each value"),
            property("load", "loads", "The loads under which every arm is measured"),
            property("stage", "stages", "Parts of the experiment that run one after another"),
        ]);
        let mut root = table(own, None);
        root.insert("title".into(), "An experiment for `tailmark experiment`".into());
        root.insert("anyOf".into(), json!([{ "required": ["arm"] }, { "required": ["matrix"] }]));
        root
    }
}

/// The JSON Schema of the file that [`ExperimentSpec::from_file`] reads.
pub fn schema() -> Schema {
    let mut schema = schema_for!(ExperimentSpec);
    schema.insert("$schema".into(), DIALECT.into());
    schema
}

fn definitions() -> Properties {
    let (run, mut all) = (Some(("run", JobKeys::keys())), shapes());
    let mut of_arm = own_keys(&[ArmTemplate::keys(), ArmOptions::keys(), StartChecks::keys()]);
    of_arm.extend([
        property("env", "variables", "Variables for its command"),
        property("predict", "predictions", "Ranges of change against the first arm, as in { ttft_p95 = \"0%..+20%\" }"),
    ]);
    let arm = table(of_arm, run);
    // In a matrix, a list is an axis whatever its name.
    let axis = json!({ "type": "array", "items": named("value"), "minItems": 1 });
    let matrix =
        json!({ "type": "object", "patternProperties": arm.get("patternProperties"), "additionalProperties": axis });
    let with_name = |own: Properties| [property("name", "value", "Its name")].into_iter().chain(own).collect();
    let stage = |command: Option<(&str, &Keys)>| table(with_name(own_keys(&[StageOptions::keys()])), command);
    let mut stages = vec![json!({ "if": { "not": { "required": ["command"] } }, "then": stage(run) })];
    for command in StageCommand::ALL {
        let (name, keys) = (format!("{}_command", command.name()), command.keys());
        let is_it = json!({ "required": ["command"], "properties": { "command": begins_with(command.name()) } });
        stages.push(json!({ "if": is_it, "then": stage(Some((&name, keys))) }));
        // Those that `run` has too are described there.
        let own = described(flags(keys).filter(|key| !JobKeys::keys().has(key.flag)));
        all.insert(format!("{name}_flags"), json!({ "properties": own, "allOf": [named("run_flags")] }));
        all.insert(name.clone(), table(Map::new(), Some((&name, keys))).into());
    }
    let any_command = begins_with(&StageCommand::ALL.map(StageCommand::name).join("|"));
    let preflight = schema_for!(HostRequirements).get("properties").and_then(Value::as_object).cloned();
    let tables = [
        ("run", table(Map::new(), run).into()),
        ("run_flags", json!({ "properties": described(flags(JobKeys::keys())) })),
        ("preflight", table(preflight.unwrap_or_default(), None).into()),
        ("arm", arm.into()),
        ("matrix", matrix),
        ("load", table(with_name(Map::new()), run).into()),
        ("stage", json!({ "type": "object", "properties": { "command": any_command }, "allOf": stages })),
    ];
    all.extend(tables.map(|(name, schema)| (name.into(), schema)));
    all
}

/// The forms that a value may take.
fn shapes() -> Properties {
    let several = |name| json!({ "if": { "type": "array" }, "then": { "items": named(name) }, "else": named(name) });
    // `[[KEY]]` tables with a name each, or `[KEY.NAME]` tables.
    let is_keyed = json!({ "type": "object", "additionalProperties": { "type": "object" } });
    let with_names =
        |name| json!({ "if": is_keyed, "then": { "additionalProperties": named(name) }, "else": several(name) });
    let range_or_load = json!({ "type": ["string", "object"], "additionalProperties": { "type": "string" } });
    let shapes = [
        ("value", json!({ "type": ["string", "number", "boolean"] })),
        ("values", several("value")),
        ("count", json!({ "type": ["integer", "string"], "minimum": 0 })),
        ("switch", json!({ "type": "boolean" })),
        ("setting", json!({ "items": named("value") })),
        ("variables", json!({ "type": "object", "additionalProperties": named("value") })),
        ("predictions", json!({ "type": "object", "additionalProperties": range_or_load })),
        ("arms", several("arm")),
        ("loads", with_names("load")),
        ("stages", with_names("stage")),
    ];
    shapes.into_iter().map(|(name, schema)| (name.into(), schema)).collect()
}

fn named(definition: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{definition}") })
}

fn begins_with(names: &str) -> Value {
    json!({ "type": "string", "pattern": format!(r"^\s*(tailmark\s+)?({names})(\s|$)") })
}

fn property(name: &str, shape: &str, description: &str) -> (String, Value) {
    (name.into(), json!({ "$ref": named(shape)["$ref"], "description": description }))
}

fn own_keys(tables: &[&Keys]) -> Properties {
    let shape = |key: &Key| match key.syntax.arity {
        Arity::Switch => "switch",
        Arity::One if key.syntax.value_name == "N" => "count",
        Arity::One => "value",
        Arity::Many => "values",
    };
    tables.iter().flat_map(|keys| keys.iter()).map(|key| property(&key.name(), shape(key), key.help)).collect()
}

/// Those of a command that a file may hold.
fn flags(keys: &Keys) -> impl Iterator<Item = &Key> {
    keys.flags().filter(|key| key.scope != Scope::CommandLine)
}

fn described<'a>(flags: impl Iterator<Item = &'a Key>) -> Properties {
    flags.map(|key| property(&key.name(), if key.is_switch() { "switch" } else { "setting" }, key.help)).collect()
}

/// A table of these keys and no others, but for the flags of a command, given with the name of its definition.
fn table(mut own: Properties, command: Option<(&str, &Keys)>) -> Schema {
    let (mut schema, mut spellings) = (json_schema!({ "type": "object", "additionalProperties": false }), Vec::new());
    if let Some((name, keys)) = command {
        own.extend([property("run", name, "Flags; they may also be written next to this table")]);
        schema.insert("allOf".into(), json!([named(&format!("{name}_flags"))]));
        spellings.extend(flags(keys).map(Key::name).map(|name| if name.ends_with('s') { name } else { name + "s?" }));
    }
    spellings.extend(own.keys().cloned());
    schema.insert("properties".into(), own.into());
    let pattern = format!("^({})$", spellings.join("|").replace('_', "[_-]"));
    schema.insert("patternProperties".into(), json!({ pattern: true }));
    schema
}
