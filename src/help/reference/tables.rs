//! The reference's tables of keys and codes, from doc comments and schemas.

use schemars::schema_for;
use serde_json::Value;
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{ErrorKind, Throttle, WarningCode};
use tailmark_sim::Profile;

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("\n| {} |\n|{}\n{rows}", headings.join(" | "), "---|".repeat(N))
}

pub fn cell(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string().replace('|', "\\|").replace('\n', " ")).unwrap_or_default()
}

/// Nothing may be listed without its meaning.
fn entry(name: &str, meaning: Option<&str>) -> [String; 2] {
    let meaning = cell(meaning.map(str::trim));
    assert!(!meaning.is_empty(), "`{name}` needs a doc comment, which the reference shows");
    [format!("`{name}`"), meaning]
}

pub fn metrics() -> String {
    let stats = Stat::DEFAULT.map(|stat| format!("`{stat}`")).join(", ");
    let latencies = Latency::ALL.map(|it| entry(&format!("{}_STAT_ms", it.name()), Some(it.definition())));
    let scalars = metric::DEFINITIONS.iter().map(|(key, definition)| entry(key, Some(definition)));
    let throttles = Throttle::ALL.map(Throttle::names).map(|(key, label)| {
        entry(key, Some(&format!("The share of the window in which any GPU reported this clock event: {label}.")))
    });
    let rows = latencies.into_iter().chain(scalars).chain(throttles);
    let usage = "Flags also take any other percentile, and the key without `_ms` or `_tok_s`";
    format!("\n`STAT` is one of {stats}. {usage}.\n{}", table(["Key", "Meaning"], rows))
}

pub fn warnings() -> String {
    table(["Code", "Meaning"], variants(schema_for!(WarningCode).as_value()))
}

pub fn failures() -> String {
    table(["Kind", "Meaning"], variants(schema_for!(ErrorKind).as_value()))
}

/// In alphabetical order. The schema puts all variants without a doc comment in one `enum`.
fn variants(schema: &Value) -> Vec<[String; 2]> {
    let row = |it: &Value| entry(it["const"].as_str().unwrap_or(&it["enum"].to_string()), it["description"].as_str());
    let mut rows: Vec<_> = schema["oneOf"].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().unwrap().iter()
}

pub fn experiment_keys() -> String {
    let schema = Value::from(tailmark::experiment::schema());
    let tables = &schema["$defs"];
    let parts = [
        ("At the top", &schema),
        ("`[[arm]]`", &tables["arm"]),
        ("`[[load]]`", &tables["load"]),
        ("`[[stage]]`", &tables["stage"]["allOf"][0]["then"]),
        ("`[preflight]`", &tables["preflight"]),
    ];
    let tables = parts.map(|(heading, part)| {
        table([heading, "Meaning"], properties(part).map(|(key, about)| entry(key, about["description"].as_str())))
    });
    format!("\n`tailmark experiment init` shows the defaults.\n{}", tables.concat())
}

pub fn simulator_settings() -> String {
    let schema = schema_for!(Profile);
    let rows = properties(schema.as_value()).map(|(key, about)| {
        let [key, meaning] = entry(key, about["description"].as_str());
        [key, about["default"].to_string(), meaning]
    });
    table(["Key", "Default", "Meaning"], rows)
}
