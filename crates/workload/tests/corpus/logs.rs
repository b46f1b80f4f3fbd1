//! Logs of gateways and traces of applications.

use super::*;

#[test]
fn litellm_gives_its_requests_and_none_of_its_bookkeeping() {
    let reply = json!({ "choices": [{ "message": { "role": "assistant", "content": "Hello", "tool_calls": null } }] });
    let logged = json!({
        "call_type": "acompletion", "stream": true, "startTime": 1_700_000_000.5, "model": "m", "model_group": "chat",
        "prompt_tokens": 9, "completion_tokens": 2, "messages": [said("user", "Hi")], "response": reply,
        "metadata": { "user_api_key_hash": "hidden" }, "api_base": "http://hidden", "end_user": "hidden",
        "model_parameters": { "temperature": 0.5, "max_tokens": 7, "user": "hidden", "api_key": "hidden" },
    });
    let spent = json!({
        "call_type": "acompletion", "api_key": "hidden", "startTime": "2023-11-14T22:13:20.5Z", "model": "m",
        "model_group": "chat", "prompt_tokens": 9, "completion_tokens": 2, "messages": "{}",
        "response": reply.to_string(),
        "proxy_server_request": {
            "messages": [said("user", "Hi")], "stream": true, "temperature": 0.5, "max_tokens": 7, "api_key": "hidden",
        },
    });
    let mut withheld = logged.clone();
    withheld["messages"][0]["content"] = "redacted-by-litellm".into();
    let corpus = read(lines([logged, spent, withheld]));
    let expected = json!({
        "time": "2023-11-14T22:13:20.5Z", "route": "chat", "model": "m", "stream": true,
        "messages": [said("user", "Hi")], "reply": "Hello", "prompt_tokens": 9, "output_tokens": 2, "max_tokens": 7,
        "fields": { "temperature": 0.5 },
    });
    assert_eq!(rows(&corpus)[..2], [expected.clone(), expected]);
    assert_eq!((corpus.turns(0)[0].prompt_tokens, &contents(&corpus)[2].turns[0].input), (9, &Input::Tokens(9)));
    assert_eq!(corpus.origin().format, "LiteLLM log, JSON Lines");
}

#[test]
fn opentelemetry_gives_the_spans_that_call_a_model() {
    let text = |role, text| json!([{ "role": role, "parts": [{ "type": "text", "content": text }] }]).to_string();
    let current = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 2, "gen_ai.system_instructions": r#"[{"type": "text", "content": "Be brief"}]"#,
        "gen_ai.input.messages": text("user", "Hi"), "gen_ai.output.messages": text("assistant", "Hello"),
    });
    let older = json!({
        "service.name": "shop", "gen_ai.request.model": "m",
        "gen_ai.usage.prompt_tokens": 9, "gen_ai.usage.completion_tokens": 2,
        "gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "Be brief", "gen_ai.prompt.1.role": "user",
        "gen_ai.prompt.1.content": "Hi", "gen_ai.completion.0.content": "Hello",
    });
    let typed = |attributes: &Value| -> Value {
        let pair = |(key, value): (&String, &Value)| match value {
            Value::Number(number) => json!({ "key": key, "value": { "intValue": number.to_string() } }),
            _ => json!({ "key": key, "value": { "stringValue": value } }),
        };
        attributes.as_object().unwrap().iter().map(pair).collect()
    };
    let agent = json!({ "gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 9 });
    let spans =
        [&agent, &current].map(|it| json!({ "startTimeUnixNano": "1700000000000000001", "attributes": typed(it) }));
    let resource = json!({ "attributes": typed(&json!({ "service.name": "shop" })) });
    let corpus = read(lines([
        json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": spans }] }] }),
        json!({ "name": "chat m", "start_time": "2023-11-14T22:13:20.000000001Z", "attributes": older }),
        json!({ "name": "GET /", "start_time": "2023-11-14T22:13:20Z", "attributes": {} }),
    ]));
    let expected = json!({
        "time": "2023-11-14T22:13:20.000000001Z", "route": "shop", "model": "m", "reply": "Hello",
        "messages": [said("system", "Be brief"), said("user", "Hi")], "prompt_tokens": 9, "output_tokens": 2,
    });
    assert_eq!(rows(&corpus), [expected.clone(), expected]);
    assert!(warnings(&corpus).contains("left out 2 spans"));
}

#[test]
fn a_pair_of_request_and_response_gives_its_usage_and_a_route_without_secrets() {
    let usage = json!({ "input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": 2 });
    let corpus = read(lines([json!({
        "url": "https://me:hidden@example.com/v1/messages?key=hidden", "request": { "messages": [said("user", "Hi")] },
        "response": { "content": [{ "type": "text", "text": "Hello" }], "usage": usage },
    })]));
    let row = &rows(&corpus)[0];
    assert_eq!(
        [&row["route"], &row["prompt_tokens"], &row["output_tokens"]],
        [&json!("/v1/messages"), &json!(43), &json!(2)]
    );
}
