//! The fields of their own in which hosted APIs and gateways put output and counts.

use super::*;

fn said(parts: &Timed) -> tailmark_core::eval::EvalResponse {
    let mut reply = ResponseDecoder::transcribed(Api::Chat, 10);
    reply.feed(HEAD.as_bytes(), Nanos::ZERO);
    parts.iter().for_each(|(_, part)| reply.feed(&chunked(part.as_bytes()), Nanos(1)));
    reply.into_response()
}

fn history(parts: &Timed) -> Option<String> {
    ended(parts).conclude(&mut RequestRecord::default())?.answer()
}

#[test]
fn reasoning_and_answer_are_read_from_any_known_field_or_list_of_parts() {
    let forms = [
        json!({ "content": [{ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] }] }),
        json!({ "content": [{ "type": "thinking", "thinking": "hm" }] }),
        json!({ "content": [{ "type": "reasoning", "summary": [{ "type": "summary_text", "text": "hm" }] }] }),
        json!({ "reasoning_details": [{ "type": "reasoning.text", "text": "hm" }] }),
        json!({ "reasoning": "hm", "reasoning_details": [{ "type": "reasoning.text", "text": "hm" }] }),
        json!({ "content": "", "thinking_blocks": [{ "type": "thinking", "thinking": "hm", "signature": "x" }] }),
        json!({ "reasoning_text": "hm" }),
        json!({ "thinking": "hm", "channel": "analysis" }),
    ];
    for form in forms {
        let answer = vec![json!({ "content": [{ "type": "text", "text": "a\n" }] }); 4];
        let parts = finished(deltas([vec![form.clone(); 6], answer].concat()), 10);
        let (record, said) = (decode(&parts), said(&parts));
        assert_standard(&record);
        assert_eq!((record.first_answer, record.unknown_field), (Some(Nanos::from_millis(220)), None), "{form}");
        assert_eq!((said.reasoning, &said.answer), ("hm".repeat(6), &"a\n".repeat(4)), "{form}");
        assert_eq!(history(&parts), Some(said.answer));
    }
}

#[test]
fn reasoning_inside_the_content_is_left_out_of_the_history() {
    for texts in [["<thi", "nk>hm</think>", "\n\nYes"], ["analysis", "Hm.assistant", "finalYes"]] {
        let parts = finished(deltas(texts.map(|text| json!({ "content": text }))), 3);
        assert_eq!(history(&parts).as_deref(), Some("Yes"));
    }
}

#[test]
fn text_in_an_unknown_field_is_named_and_timed_if_it_was_counted() {
    let parts = deltas([vec![json!({ "musing": "hm" }); 6], vec![json!({ "content": "a" }); 4]].concat());
    let counted = decode(&finished(parts.clone(), 10));
    assert_standard(&counted);
    assert_eq!(counted.unknown_field.as_deref(), Some("musing"));
    let uncounted = decode(&finished(parts, 4));
    assert_eq!((uncounted.ttft(), uncounted.unknown_field.as_deref()), (Some(Nanos::from_millis(220)), Some("musing")));

    let mut alone = deltas([json!({ "musing": "hm" })]);
    alone.push((100, event(&delta(json!({}), Some("stop"))) + &event(&usage(7, 2)) + DONE));
    assert!(said(&alone).error.unwrap().message.contains("'musing'"));
}

#[test]
fn counts_are_read_wherever_a_gateway_puts_them() {
    let standard = json!({ "prompt_tokens": 7, "completion_tokens": 10, "cached_tokens": 4 });
    let forms = [
        json!({ "usage": standard }),
        json!({ "x_groq": { "id": "r", "usage": standard } }),
        json!({ "choices": [{ "usage": standard }] }),
        json!({ "usage": { "prompt_tokens": 7, "completion_tokens": 10, "prompt_cache_hit_tokens": 4 } }),
        json!({ "usage": { "input_tokens": 7, "output_tokens": 10, "input_tokens_details": { "cached_tokens": 4 } } }),
        json!({ "usage": { "prompt_tokens": 7, "completion_tokens": 10, "output_tokens": 0, "num_cached_tokens": 4 } }),
        json!({ "usage": { "prompt_tokens": 3, "completion_tokens": 10, "total_tokens": 17, "cache_read_input_tokens": 4 } }),
        json!({ "usageMetadata": { "promptTokenCount": 7, "candidatesTokenCount": 10, "cachedContentTokenCount": 4 } }),
    ];
    for form in forms {
        let mut parts = content(10);
        parts.push((280, event(&delta(json!({}), Some("length"))) + &event(&form) + DONE));
        let record = decode(&parts);
        assert_standard(&record);
        assert_eq!(record.cached_tokens, Some(4), "{form}");
    }
}
