//! The text of a table's cell.

use serde_json::Value;
use tailmark_util::ParseError;
use tailmark_util::text::printable;

pub(super) fn text(value: &Value) -> Result<String, ParseError> {
    match value {
        Value::String(text) => Ok(text.replace("\r\n", "\n")),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{} is neither text nor a number", printable(&value.to_string(), 40)).into()),
    }
}

pub(super) fn texts(value: &Value) -> Result<Vec<String>, ParseError> {
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().map(|value| Ok(text(value)?.trim().into())).collect()
}
