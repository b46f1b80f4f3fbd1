//! `eval --task tools`, against scripted models.

use tailmark_mock::{Request, Responder, delta, usage};

use super::answers::say;
use super::*;

fn built_in() -> Vec<Value> {
    let items = include_str!("../../crates/tailmark/src/eval/task/tools/items.jsonl");
    items.lines().map(|line| line.parse().unwrap()).collect()
}

/// Streams each call's name, and then its arguments in two pieces.
fn call(request: &Request, out: &mut Responder, calls: &[(String, String)]) {
    out.begin_stream();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let (head, tail) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        for function in [json!({ "name": name }), json!({ "arguments": head }), json!({ "arguments": tail })] {
            out.event(&delta(json!({ "tool_calls": [{ "index": index, "function": function }] }), None));
        }
    }
    out.event(&delta(json!({}), Some("tool_calls"))).event(&usage(request.prompt_tokens() + 500, 9)).end_stream();
}

/// Knows the built-in set, makes parallel calls in reverse, and passes each call's arguments through `spoil`.
fn model(spoil: fn(String) -> String) -> Mock {
    let items = built_in();
    Mock::start(move |request, out| {
        let Some(item) = items.iter().find(|item| item["messages"] == request.body["messages"]) else {
            return out.reply(request, 1);
        };
        let of = |call: &Value| (call["name"].as_str().unwrap().into(), spoil(call["arguments"].to_string()));
        match &item["calls"].as_array().unwrap().iter().rev().map(of).collect::<Vec<_>>()[..] {
            [] => say(request, out, "Gladly.", "stop"),
            calls => call(request, out, calls),
        }
    })
}

#[test]
fn a_parser_that_loses_escapes_fails_the_gate() {
    let (desk, sound, broken) = (Desk::new(), model(|it| it), model(|it| it.replace('\\', "")));
    let before = desk.tailmark(&format!("eval --url {} --task tools -o before.json --json", sound.url())).json();
    assert_eq!(
        [&before["score"], &before["tools"]["right_arguments"], &before["tools"]["right_without_call"]],
        [1.0; 3]
    );
    assert_eq!((before["items"].as_array().unwrap().len(), before["groups"].as_array().unwrap().len()), (240, 8));
    let gate = "--task tools --compare before.json --fail-on-regression accuracy:-2 --json";
    assert_eq!(desk.tailmark(&format!("eval --url {} {gate}", sound.url())).code, 0);
    let after = desk.tailmark(&format!("eval --url {} {gate}", broken.url()));
    let scores = ["well_formed", "right_arguments"].map(|key| after.json()["tools"][key].as_f64().unwrap());
    assert!(after.code == 1 && scores[1] < scores[0] && scores[0] < 1.0, "{scores:?} {}", after.err);
    assert!(after.out.contains("--tool-call-parser"), "{}", after.out);
}

#[test]
fn the_built_in_answers_fit_their_functions() {
    fn fits(value: &Value, schema: &Value) -> bool {
        let listed = |key: &str| schema[key].as_array().into_iter().flatten();
        match (schema["type"].as_str().unwrap(), value) {
            ("object", Value::Object(fields)) => {
                let of_field = |name: &str| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                listed("required").all(|name| fields.contains_key(name.as_str().unwrap()))
                    && fields.iter().all(|(name, value)| fits(value, of_field(name)))
            }
            ("array", Value::Array(values)) => values.iter().all(|value| fits(value, &schema["items"])),
            ("string", Value::String(_)) => schema["enum"].is_null() || listed("enum").any(|it| it == value),
            ("integer", _) => value.is_i64(),
            (kind, _) => (kind == "number" && value.is_number()) || (kind == "boolean" && value.is_boolean()),
        }
    }
    let functions = include_str!("../../crates/tailmark/src/eval/task/tools/functions.jsonl");
    let functions: Vec<Value> = functions.lines().map(|line| line.parse().unwrap()).collect();
    for item in built_in() {
        for call in item["calls"].as_array().unwrap() {
            let function = functions.iter().find(|function| function["name"] == call["name"]).unwrap();
            let is_offered = item["tools"].as_array().unwrap().contains(&call["name"]);
            assert!(is_offered && fits(&call["arguments"], &function["parameters"]), "{item}");
        }
    }
}

fn recorded(question: &str) -> Value {
    let parameters = json!({ "type": "object", "properties": { "n": {}, "unit": { "default": "m" } } });
    let call = |id, arguments: &str| json!({ "id": id, "type": "function", "function": { "name": "walk", "arguments": arguments } });
    json!({
        "tools": [{ "type": "function", "function": { "name": "walk", "parameters": parameters } }],
        "messages": [
            { "role": "user", "content": question }, { "role": "assistant", "tool_calls": [call("a", r#"{"n": 5}"#)] },
            { "role": "tool", "tool_call_id": "a", "content": "Arrived" }, { "role": "assistant", "content": "Done" },
        ],
    })
}

#[test]
fn recorded_calls_are_graded_step_by_step_and_can_be_scored_by_function_alone() {
    let cases = [
        (r#"walk {"n": 5.0, "unit": "m", "other": null}"#, "right"),
        (r#"walk {"n": "5"}"#, "wrong_arguments"),
        (r#"walk {"n": 5, "unit": "km"}"#, "wrong_arguments"),
        (r#"run {"n": 5}"#, "wrong_function"),
        (r#"walk {"n": 5"#, "malformed"),
        (r#"say <tool_call>{"name": "walk", "arguments": {"n": 5}}</tool_call>"#, "malformed"),
        ("say I would rather not", "no_call"),
    ];
    let mock =
        Mock::start(|request, out| match request.body["messages"][0]["content"].as_str().unwrap().split_once(' ') {
            _ if request.body["tools"].is_null() => out.reply(request, 1),
            _ if request.body["messages"][2].is_object() => say(request, out, "We are there.", "stop"),
            Some(("say", text)) => say(request, out, text, "stop"),
            said => call(request, out, &Vec::from_iter(said.map(|(name, arguments)| (name.into(), arguments.into())))),
        });
    let desk = Desk::new();
    desk.write("calls.jsonl", cases.map(|(reply, _)| format!("{}\n", recorded(reply))).concat());
    let result =
        desk.tailmark(&format!("eval --url {} --task tools --data calls.jsonl -o a.json --json", mock.url())).json();
    let checks: Vec<_> =
        result["items"].as_array().unwrap().iter().step_by(2).map(|it| &it["answers"][0]["call"]).collect();
    assert_eq!(checks, cases.map(|(_, check)| check));
    let sevenths = ["well_formed", "right_function", "right_arguments", "right_without_call"];
    assert_eq!(sevenths.map(|key| (7.0 * result["tools"][key].as_f64().unwrap()).round()), [4.0, 3.0, 1.0, 7.0]);
    assert_eq!((&result["correct"], &result["unparsable"]), (&json!(8), &json!(2)));
    assert_eq!(desk.tailmark("eval --rescore a.json --scoring tool_name --json").json()["correct"], 10);
    desk.tailmark("eval --rescore a.json --scoring exact").assert_refused(2, "tool_call or tool_name");
    desk.tailmark(&format!("eval --url {} --task tools --api completions", mock.url()))
        .assert_refused(2, "has no tool calls");
}

#[test]
fn tools_calls_and_results_are_sent_in_the_shape_of_each_api() {
    let mock = Mock::raw(|request, out| {
        if request.method == "GET" {
            return tailmark_mock::healthy(request, out);
        }
        let usage = json!({ "input_tokens": 20, "output_tokens": 1 });
        let call = json!({ "type": "function_call", "name": "walk", "arguments": r#"{"n":5}"# });
        let block = json!({ "type": "tool_use", "name": "walk", "input": { "n": 5 } });
        match request.path.ends_with("/responses") {
            true => out.json(200, &json!({ "status": "completed", "output": [call], "usage": usage })),
            false => out.json(200, &json!({ "content": [block], "stop_reason": "tool_use", "usage": usage })),
        }
    });
    let desk = Desk::new();
    desk.write("calls.jsonl", recorded("Walk").to_string());
    let last_body = |api: &str| {
        let flags = format!("--api {api} --no-stream --task tools --data calls.jsonl --concurrency 1 --json");
        let result = desk.tailmark(&format!("eval --url {} {flags}", mock.url())).json();
        assert_eq!([&result["tools"]["right_arguments"], &result["tools"]["right_without_call"]], [1.0, 0.0]);
        mock.requests().into_iter().rfind(|request| request.body["tools"].is_array()).unwrap().body
    };
    let body = last_body("responses");
    assert_eq!(
        [&body["tools"][0]["name"], &body["input"][1]["type"], &body["input"][2]["call_id"]],
        ["walk", "function_call", "a"]
    );
    let body = last_body("messages");
    let [call, result] = [1, 2].map(|at| &body["messages"][at]["content"][0]);
    assert!(
        body["tools"][0]["input_schema"].is_object()
            && call["input"] == json!({ "n": 5 })
            && result["tool_use_id"] == "a"
    );
}
