use super::*;

#[test]
fn a_role_or_an_empty_delta_is_no_token() {
    let empties =
        [json!({ "role": "assistant" }), json!({ "content": "" }), json!({ "content": null, "tool_calls": [] })];
    let mut parts: Timed = empties.into_iter().map(|one| (0, event(&delta(one, None)))).collect();
    parts.extend(finished(content(10), 10));
    assert_standard(&decode(&parts));
}

#[test]
fn reasoning_counts_as_output_and_the_answer_is_timed_apart() {
    for field in ["reasoning", "reasoning_content"] {
        let thinking = vec![json!({ field: "hm", "content": null }); 6];
        let record = decode(&finished(deltas(thinking.into_iter().chain(vec![json!({ "content": "a" }); 4])), 10));
        assert_standard(&record);
        assert_eq!(record.first_answer, Some(Nanos::from_millis(220)));
    }
}

#[test]
fn a_reply_of_only_reasoning_or_only_tool_calls_succeeds() {
    let call = json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "{" } }] });
    let parts = json!({ "content": [{ "type": "text", "text": "a" }] });
    for only in [json!({ "reasoning": "hm" }), call, parts, json!({ "refusal": "no" })] {
        assert_standard(&decode(&finished(deltas(vec![only; 10]), 10)));
    }
}

#[test]
fn a_late_usage_chunk_adds_nothing() {
    let mut parts = content(10);
    parts.push((290, event(&json!({ "choices": [{ "finish_reason": "stop", "delta": {} }] }))));
    parts.push((680, event(&usage(7, 10)) + DONE));
    let record = decode(&parts);
    assert_standard(&record);
    assert_eq!(record.e2e(), Some(Nanos::from_millis(280)));
}

#[test]
fn tokens_are_never_the_number_of_chunks() {
    let record = decode(&finished(content(4), 10));
    assert_eq!((record.chunk_gaps.len(), record.output_tokens), (4, Some(10)));
}

#[test]
fn without_usage_there_is_no_count_and_the_text_is_kept() {
    for counts in [String::new(), event(&usage(0, 0))] {
        let mut parts = deltas(["Hel", "lo", " world"].map(|text| json!({ "content": text })));
        parts.push((140, event(&delta(json!({}), Some("stop"))) + &counts + DONE));
        let (record, text) = conclude(ended(&parts));
        assert_eq!((kind(&record), record.output_tokens, text.as_deref()), (None, None, Some("Hello world")));
    }
}

#[test]
fn a_character_cut_between_two_events_is_still_output() {
    let mut reply = begun(&Vec::new());
    for bytes in [&b"\xe2"[..], b"\x82\xac"] {
        reply.feed(&chunked(&[br#"data: {"choices":[{"text":""#, bytes, b"\"}]}\n\n"].concat()), Nanos(1));
    }
    reply.feed(&chunked(DONE.as_bytes()), Nanos(1));
    let record = conclude(reply).0;
    assert_eq!((kind(&record), record.chunk_gaps.len()), (None, 2));
}

#[test]
fn a_whole_reply_has_an_end_and_no_first_token() {
    let body = r#" {"choices":[{"message":{"content":"a b"},"finish_reason":"stop"}],"usage":{"completion_tokens":2}}"#;
    let record = decode_bytes(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes());
    assert_eq!((kind(&record), record.ttft(), record.e2e()), (None, None, Some(Nanos::from_millis(100))));
    assert_eq!(record.output_tokens, Some(2));
}

#[test]
fn tokens_without_text_are_a_success_without_times() {
    let record = decode(&finished(Vec::new(), 10));
    assert_eq!((kind(&record), record.ttft(), record.output_tokens), (None, None, Some(10)));
}

#[test]
fn reasoning_is_hidden_only_where_no_chunk_can_have_held_it() {
    let hidden = |mut parts: Timed, all: u32, reasoning: u32| {
        let counts =
            json!({ "completion_tokens": all, "completion_tokens_details": { "reasoning_tokens": reasoning } });
        parts.push((300, event(&json!({ "usage": counts })) + DONE));
        decode(&parts).hidden_tokens
    };
    assert_eq!(hidden(content(10), 100, 90), Some(90));
    assert_eq!(hidden(content(10), 10, 6), None);
    assert_eq!(hidden(deltas(vec![json!({ "reasoning": "hm" }); 90]), 90, 90), None);
    assert_eq!(hidden(deltas([json!({ "reasoning": "hm" })]), 100, 90), Some(90));
}
