//! Whether a reply's tool calls are well formed, of the right functions, and with the right arguments.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tailmark_core::eval::{EvalResponse, ToolCall};
use tailmark_util::text::printable;

use crate::pattern;
use crate::result::eval::CallCheck;

/// What an item expects is a list of these, as JSON. An empty list says that no call is right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpectedCall {
    pub name: String,
    pub arguments: Map<String, Value>,
    /// Of the function's optional parameters. To give one its default is the same as to leave it out.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub defaults: Map<String, Value>,
}

/// No arguments at all are an empty object, as clients take them.
pub fn parse_arguments(text: &str) -> Option<Map<String, Value>> {
    if text.trim().is_empty() { Some(Map::new()) } else { serde_json::from_str(text).ok() }
}

impl ExpectedCall {
    fn accepts(&self, name: &str, arguments: &Map<String, Value>) -> bool {
        fn given<'a>(own: &'a Map<String, Value>, defaults: &'a Map<String, Value>, key: &str) -> &'a Value {
            own.get(key).filter(|value| !value.is_null()).or(defaults.get(key)).unwrap_or(&Value::Null)
        }
        let agrees =
            |key: &String| is_same(given(&self.arguments, &self.defaults, key), given(arguments, &self.defaults, key));
        self.name == name && self.arguments.keys().chain(arguments.keys()).all(agrees)
    }
}

/// Types count, so `"5"` is not `5`; `5.0` is. Text must be the same to its last space, and `null` is as good as absent.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_same(&one[key], &other[key])),
        _ => one == other,
    }
}

/// The forms in which models write calls, which a server without the right parser leaves in the text.
fn has_call_markup(text: &str) -> bool {
    pattern!(
        r#"(?x) </?(?:\w+:)?tool_calls?> | \[TOOL_CALLS\] | <\|python_tag\|> | <function[=_\s] | <invoke\s | to=functions\.
        | <[|｜]tool[_▁] | "name" \s*:\s* "[\w.-]+" \s*,\s* "(?:arguments|parameters)" \s*:
        | "(?:arguments|parameters)" \s*: (?s:.*) , \s* "name" \s*:
        | ^\[\w+\(.*\)\]$"#
    )
    .is_match(text.trim())
}

/// Calls may come in any order.
pub(super) fn check(expected: &[ExpectedCall], reply: &EvalResponse) -> CallCheck {
    fn parsed(call: &ToolCall) -> Option<(&str, Map<String, Value>)> {
        Some((call.name.as_str(), parse_arguments(&call.arguments).filter(|_| !call.name.is_empty())?))
    }
    let Some(mut calls) = reply.tool_calls.iter().map(parsed).collect::<Option<Vec<_>>>() else {
        return CallCheck::Malformed;
    };
    // The text has the calls' own arguments too, which may hold anything.
    let text =
        reply.tool_calls.iter().fold(reply.apart().1.to_string(), |text, it| text.replacen(&it.arguments, "", 1));
    if has_call_markup(&text) {
        return CallCheck::Malformed;
    }
    if calls.is_empty() {
        return match expected {
            _ if !text.contains(char::is_alphanumeric) => CallCheck::Malformed,
            // A call might have followed.
            [] if reply.cut_off => CallCheck::Malformed,
            [] => CallCheck::Right,
            _ => CallCheck::NoCall,
        };
    }
    let mut names: Vec<_> = expected.iter().map(|call| call.name.as_str()).collect();
    names.sort_unstable();
    calls.sort_by_key(|call| call.0);
    if !calls.iter().map(|call| call.0).eq(names) {
        return CallCheck::WrongFunction;
    }
    let is_matched = |wanted: &ExpectedCall| {
        let at = calls.iter().position(|(name, arguments)| wanted.accepts(name, arguments));
        at.map(|at| calls.swap_remove(at)).is_some()
    };
    if expected.iter().all(is_matched) { CallCheck::Right } else { CallCheck::WrongArguments }
}

/// What a result keeps of a reply.
pub(super) fn summary(reply: &EvalResponse, max_chars: usize) -> String {
    let calls: Vec<_> = reply.tool_calls.iter().map(|call| format!("{}({})", call.name, call.arguments)).collect();
    let text = if calls.is_empty() { reply.apart().1.trim().into() } else { calls.join(", ") };
    printable(&text, max_chars)
}

/// An item's expected calls, for people.
pub fn describe_calls(expected: &str) -> Option<String> {
    let calls: Vec<ExpectedCall> = serde_json::from_str(expected).ok()?;
    let calls: Vec<_> =
        calls.into_iter().map(|call| format!("{}({})", call.name, Value::from(call.arguments))).collect();
    Some(if calls.is_empty() { "no call".into() } else { calls.join(", ") })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The text of a reply has its calls' names and arguments, as a transcript does.
    fn check_of(wanted: Option<&str>, given: Option<&str>, text: &str, cut_off: bool) -> CallCheck {
        let call = |code: &str| ToolCall { name: "edit".into(), arguments: json!({ "code": code }).to_string() };
        let expect = |ToolCall { name, arguments }| ExpectedCall {
            name,
            arguments: parse_arguments(&arguments).unwrap(),
            defaults: Map::new(),
        };
        let tool_calls = Vec::from_iter(given.map(call));
        let answer = tool_calls.iter().fold(text.to_string(), |text, it| text + &it.name + &it.arguments);
        let reply = EvalResponse { answer, tool_calls, cut_off, ..EvalResponse::default() };
        check(&Vec::from_iter(wanted.map(call).map(expect)), &reply)
    }

    #[test]
    fn what_a_parser_damages_or_leaves_behind_is_not_right() {
        let (code, markup) = (Some("    return x\n"), Some("<tool_call>"));
        assert_eq!(check_of(code, code, "I will edit it.", false), CallCheck::Right);
        assert_eq!(check_of(markup, markup, "", false), CallCheck::Right);
        assert_eq!(check_of(code, Some("return x"), "", false), CallCheck::WrongArguments);
        assert_eq!(check_of(code, code, "<tool_call>{}</tool_call>", false), CallCheck::Malformed);
    }

    #[test]
    fn no_call_is_right_only_in_a_whole_reply_of_words() {
        assert_eq!(check_of(None, None, "Hello", false), CallCheck::Right);
        for (text, cut_off) in [("Hello", true), ("!!!!!!", false), (r#"{"arguments": {}, "name": "edit"}"#, false)] {
            assert_eq!(check_of(None, None, text, cut_off), CallCheck::Malformed, "{text}");
        }
    }
}
