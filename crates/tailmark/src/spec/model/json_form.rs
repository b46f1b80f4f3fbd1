//! Settings as the fields of a JSON object, which is how another program gives them.

use serde_json::{Map, Value};
use tailmark_util::ParseResult;
use tailmark_util::text::printable;

use super::document::{Entry, nearest};
use super::key::Keys;
use super::settings::{Setting, Settings};

impl Settings {
    /// Values take the forms of a TOML file's, and `null` is no setting. `false` turns off what a file sets.
    pub fn of_json(fields: &Map<String, Value>, keys: &Keys) -> ParseResult<Self> {
        let setting = |(name, value): (&String, &Value)| {
            let key = keys.get(&name.replace('_', "-")).ok_or_else(|| unknown(name, keys))?;
            let entry = match value {
                Value::Bool(false) if !key.is_switch() => {
                    return Err(format!("{name}: false would not turn off the default; give a value, or none").into());
                }
                // It is sent as it is, with any nulls.
                Value::Object(_) if key.syntax.table_joint.is_none() => Entry::of_json(name, &value.to_string().into()),
                Value::Object(table) => Entry::of_json(name, &table.iter().map(with_joined_list).collect()),
                _ => Entry::of_json(name, value),
            };
            Setting::of_key(&entry?, key, true).map_err(|error| error.message.into())
        };
        fields.iter().filter(|(_, value)| !value.is_null()).map(setting).collect::<ParseResult<_>>().map(Self)
    }
}

/// As in `--grid max_num_seqs=16, 32`. With the space, [1, 500] is not taken for 1,500.
fn with_joined_list((name, value): (&String, &Value)) -> (String, Value) {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), String::from);
    let joined = value.as_array().map(|items| items.iter().map(text).collect::<Vec<_>>().join(", "));
    (name.clone(), joined.map_or_else(|| value.clone(), Value::from))
}

fn unknown(name: &str, keys: &Keys) -> String {
    let names = keys.names();
    let advice = nearest(name, names.iter().map(String::as_str)).map(|key| format!("; did you mean {key}?"));
    format!("unknown key '{}'{}", printable(name, 60), advice.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::spec::{RunSpec, Spec};

    fn words(fields: Value) -> Result<Vec<String>, String> {
        let settings = Settings::of_json(fields.as_object().unwrap(), RunSpec::keys());
        settings.map(|it| it.words()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_form_of_value_becomes_its_flag() {
        let fields = json!({
            "rate": [1, 500], "seed": u64::MAX, "no_stream": true, "insecure": false, "model": null,
            "note": {"z": 1, "a": [2, "x"]}, "slo": {"ttft_p99": "2s"}, "extra_body": {"ignore_eos": null},
        });
        let flags = [
            "--rate=1, 500",
            "--seed=18446744073709551615",
            "--no-stream",
            "--note=z=1",
            "--note=a=2, x",
            "--slo=ttft_p99:2s",
            r#"--extra-body={"ignore_eos":null}"#,
        ];
        assert_eq!(words(fields).unwrap(), flags);
    }

    #[test]
    fn a_mistake_names_its_key() {
        let mistakes = [
            (json!({"repaet": 3}), "unknown key 'repaet'; did you mean repeat?"),
            (json!({"warmup": false}), "warmup: false would not turn off the default"),
            (json!({"no_stream": 1}), "no_stream: expected true or false"),
            (json!({"rate": [1, null]}), "rate: null"),
            (json!({"rate": [[1]]}), "rate: expected one value"),
        ];
        for (fields, start) in mistakes {
            let error = words(fields).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
