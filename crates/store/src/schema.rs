//! JSON Schemas of the files that tailmark writes, derived from the types that write them.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::sim_sweep::SimSweep;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::tune::TuneResult;
use tailmark_analysis::result::{FORMAT, ResultKind, RunResult};
use tailmark_core::{RequestRecord, TelemetrySample};

pub const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

const KINDS: [ResultKind; 7] = {
    use ResultKind::{Capacity, Drift, Eval, Experiment, SimSweep, Sweep, Tune};
    [Experiment, Sweep, Capacity, Eval, Drift, SimSweep, Tune]
};

/// Of `NAME.json`, whichever command wrote it.
pub fn any_result() -> Value {
    document("A result of tailmark", |generator| {
        // A choice by `kind`, where a plain union would blame a damaged result for not being every other kind.
        let mut cases = vec![json!({ "if": { "not": { "required": ["kind"] } }, "then": shape(None, generator) })];
        cases.extend(KINDS.map(|kind| {
            let is_it = json!({ "required": ["kind"], "properties": { "kind": { "const": kind } } });
            json!({ "if": is_it, "then": shape(Some(kind), generator) })
        }));
        let label = json!({ "format": { "const": FORMAT }, "kind": generator.subschema_for::<ResultKind>() });
        json!({ "type": "object", "required": ["format"], "properties": label, "allOf": cases })
    })
}

/// Of one kind of result; `None` is a plain measurement.
pub fn result(kind: Option<ResultKind>) -> Value {
    let title = format!("The result of {} by tailmark", kind.map_or("a plain measurement", ResultKind::noun));
    document(&title, |generator| {
        let label = json!({
            "format": { "const": FORMAT },
            "kind": kind.map_or(json!(false), |kind| json!({ "const": kind })),
        });
        json!({ "type": "object", "properties": label, "allOf": [shape(kind, generator)] })
    })
}

pub fn record() -> Value {
    document("A line of NAME.raw/run-001.jsonl", |generator| RequestRecord::json_schema(generator).into())
}

pub fn sample() -> Value {
    document("A line of NAME.raw/run-001.samples.jsonl", |generator| TelemetrySample::json_schema(generator).into())
}

fn shape(kind: Option<ResultKind>, generator: &mut SchemaGenerator) -> Schema {
    match kind {
        None => generator.subschema_for::<RunResult>(),
        Some(ResultKind::Experiment) => generator.subschema_for::<Experiment>(),
        Some(ResultKind::Sweep) => generator.subschema_for::<Sweep>(),
        Some(ResultKind::Capacity) => generator.subschema_for::<CapacityResult>(),
        Some(ResultKind::Eval) => generator.subschema_for::<Eval>(),
        Some(ResultKind::Drift) => generator.subschema_for::<Drift>(),
        Some(ResultKind::SimSweep) => generator.subschema_for::<SimSweep>(),
        Some(ResultKind::Tune) => generator.subschema_for::<TuneResult>(),
    }
}

fn document(title: &str, body: impl FnOnce(&mut SchemaGenerator) -> Value) -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut schema = schemars::json_schema!({ "$schema": DIALECT, "title": title });
    if let Value::Object(body) = body(&mut generator) {
        schema.ensure_object().extend(body);
    }
    let mut definitions = generator.take_definitions(true);
    definitions.sort_keys();
    schema.insert("$defs".into(), definitions.into());
    drop_rust_terms(&mut schema);
    schema.into()
}

fn drop_rust_terms(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        let value = text.replace(". `None`", ". No value").replace("[`", "`").replace("`]", "`").replace('\n', " ");
        let value = value.strip_prefix("`None`").map_or(value.clone(), |rest| format!("No value{rest}"));
        *text = value.replace("`None`", "no value");
    }
    // Strict validators refuse formats such as `uint32`. And a reader fills in no defaults.
    if schema.get("format").is_some_and(|format| format != "date-time") {
        schema.ensure_object().shift_remove("format");
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("default");
    }
    transform_subschemas(&mut drop_rust_terms, schema);
}
