//! The Responses, Messages and embeddings APIs.

use super::*;

/// `opening` at 0 ms, six events of `thinking` and four of `answer` at the default times, then `ending`.
fn stream(api: Api, opening: &[Value], [thinking, answer]: &[Value; 2], ending: &[Value]) -> RequestRecord {
    let output = (0..10).map(|index| (100 + 20 * index, event(if index < 6 { thinking } else { answer })));
    let parts =
        opening.iter().map(|one| (0, event(one))).chain(output).chain(ending.iter().map(|one| (700, event(one))));
    let mut reply = begun_in(api, &parts.collect());
    reply.feed(b"0\r\n\r\n", Nanos::from_millis(700));
    conclude(reply).0
}

fn responses_deltas() -> [Value; 2] {
    ["response.reasoning_text.delta", "response.output_text.delta"].map(|kind| json!({ "type": kind, "delta": "a\n" }))
}

fn responses(ending: &[Value]) -> RequestRecord {
    let opening = [
        json!({ "type": "response.created", "response": { "status": "in_progress", "output": [], "error": null } }),
        json!({ "type": "response.content_part.added", "part": { "text": "" } }),
    ];
    stream(Api::Responses, &opening, &responses_deltas(), ending)
}

fn messages_deltas() -> [Value; 2] {
    ["thinking", "text"].map(|field| json!({ "type": "content_block_delta", "delta": { field: "a\n" } }))
}

fn messages(ending: &[Value]) -> RequestRecord {
    let counts = json!({ "input_tokens": 1, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 4, "output_tokens": 1 });
    let opening = [
        json!({ "type": "message_start", "message": { "content": [], "usage": counts } }),
        json!({ "type": "content_block_start", "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "ping" }),
        json!({ "type": "content_block_delta", "delta": { "type": "signature_delta", "signature": "x" } }),
    ];
    stream(Api::Messages, &opening, &messages_deltas(), ending)
}

#[test]
fn responses_are_timed_by_their_deltas_and_not_by_what_repeats_them() {
    let response = json!({
        "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" }, "output": [{ "content": [{ "text": "all" }] }],
        "usage": { "input_tokens": 7, "output_tokens": 10, "input_tokens_details": { "cached_tokens": 4 } },
    });
    let record = responses(&[
        json!({ "type": "response.output_text.done", "text": "all" }),
        json!({ "type": "response.incomplete", "response": response }),
    ]);
    assert_standard(&record);
    assert_eq!((record.first_answer, record.cached_tokens), (Some(Nanos::from_millis(220)), Some(4)));
}

#[test]
fn messages_count_cached_input_and_only_the_final_output() {
    let stop = json!({ "type": "message_stop" });
    let record = messages(&[
        json!({ "type": "message_delta", "delta": { "stop_reason": "max_tokens" }, "usage": { "output_tokens": 10 } }),
        stop.clone(),
    ]);
    assert_standard(&record);
    assert_eq!((record.first_answer, record.cached_tokens), (Some(Nanos::from_millis(220)), Some(4)));
    assert_eq!(messages(&[stop]).output_tokens, None);
}

#[test]
fn errors_aborts_and_missing_ends_fail_in_every_api() {
    let ended = |status: &str| json!({ "type": "response.completed", "response": { "status": status } });
    let errors = [
        responses(&[json!({ "type": "response.failed", "response": { "error": { "message": "busy" } } })]),
        responses(&[json!({ "type": "error", "code": "x", "message": "busy" }), ended("completed")]),
        messages(&[json!({ "type": "error", "error": { "type": "overloaded_error", "message": "busy" } })]),
        messages(&[json!({ "type": "error", "message": "busy" })]),
    ];
    for record in errors {
        assert_eq!(record.failure().map(|it| (it.kind, it.message.as_str())), Some((ErrorKind::StreamError, "busy")));
    }
    assert_eq!(kind(&responses(&[ended("cancelled")])), Some(ErrorKind::Aborted));
    assert_eq!([kind(&responses(&[])), kind(&messages(&[]))], [Some(ErrorKind::Incomplete); 2]);
}

fn whole(api: Api, body: Value) -> RequestRecord {
    decode_bytes_in(api, format!("HTTP/1.1 200 OK\r\n\r\n{body}").as_bytes())
}

#[test]
fn whole_replies_have_their_counts_and_another_apis_reply_is_no_success() {
    let counts = json!({ "input_tokens": 7, "output_tokens": 3 });
    let replies = [
        (
            Api::Responses,
            json!({ "status": "completed", "output": [{ "content": [{ "text": "a" }] }], "usage": counts }),
            3,
        ),
        (
            Api::Messages,
            json!({ "type": "message", "content": [{ "type": "tool_use", "name": "f", "input": {} }], "usage": counts }),
            3,
        ),
        (Api::Embeddings, json!({ "data": [{ "embedding": [0.5, -1.0] }], "usage": { "prompt_tokens": 7 } }), 0),
    ];
    for (api, body, output_tokens) in replies {
        let record = whole(api, body);
        assert_eq!(
            (kind(&record), record.unstreamed, record.prompt_tokens, record.output_tokens),
            (None, true, Some(7), Some(output_tokens))
        );
        assert_eq!(kind(&whole(api, json!({ "choices": [{ "text": "a" }] }))), Some(ErrorKind::Protocol));
    }
    assert_eq!(kind(&whole(Api::Embeddings, json!({ "data": [{ "embedding": [] }] }))), Some(ErrorKind::Empty));
    assert_eq!(kind(&whole(Api::Responses, json!({ "status": "queued", "output": [] }))), Some(ErrorKind::Aborted));
}

#[test]
fn their_deltas_allocate_nothing() {
    for (api, deltas) in [(Api::Responses, responses_deltas()), (Api::Messages, messages_deltas())] {
        let (mut reply, chunks) = (begun_in(api, &Vec::new()), deltas.map(|one| chunked(event(&one).as_bytes())));
        assert_eq!(
            allocation_counter::measure(|| chunks.iter().for_each(|chunk| reply.feed(chunk, Nanos(1)))).count_total,
            0
        );
        assert_eq!(conclude(reply).0.chunk_gaps.len(), 2);
    }
}
