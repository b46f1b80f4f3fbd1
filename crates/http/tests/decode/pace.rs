//! Counts against chunks. Every server here makes a token in 10 ms, and its first one 50 ms after the start.

use tailmark_core::Pace;

use super::*;

const WORD: &str = " word";

fn time_of(token: u64) -> u64 {
    40 + 10 * token
}

fn says(api: Api, is_reasoning: bool, text: &str) -> Value {
    match (api, is_reasoning) {
        (Api::Completions, _) => json!({ "choices": [{ "text": text }] }),
        (Api::Responses, true) => json!({ "type": "response.reasoning_summary_text.delta", "delta": text }),
        (Api::Responses, false) => json!({ "type": "response.output_text.delta", "delta": text }),
        (Api::Messages, true) => json!({ "type": "content_block_delta", "delta": { "thinking": text } }),
        (Api::Messages, false) => json!({ "type": "content_block_delta", "delta": { "text": text } }),
        (_, true) => delta(json!({ "reasoning_content": text }), None),
        (_, false) => delta(json!({ "content": text }), None),
    }
}

/// A chunk of `text` as each of these tokens, counted from 1, is made.
fn at(api: Api, tokens: impl Iterator<Item = u64>, text: &str) -> Vec<(u64, Value)> {
    tokens.map(|token| (token, says(api, false, text))).collect()
}

fn reasoning_at(api: Api, tokens: impl Iterator<Item = u64>, text: &str) -> Vec<(u64, Value)> {
    tokens.map(|token| (token, says(api, true, text))).collect()
}

fn at_the_limit(api: Api, tokens: u64, reasoning: u64) -> Value {
    match api {
        Api::Responses => json!({ "type": "response.incomplete", "response": {
            "incomplete_details": { "reason": "max_output_tokens" },
            "usage": { "output_tokens": tokens, "output_tokens_details": { "reasoning_tokens": reasoning } },
        } }),
        Api::Messages => json!({
            "type": "message_delta", "delta": { "stop_reason": "max_tokens" },
            "usage": { "output_tokens": tokens, "output_tokens_details": { "thinking_tokens": reasoning } },
        }),
        _ => ending("length", json!({ "completion_tokens": tokens, "reasoning_tokens": reasoning })),
    }
}

fn ending(reason: &str, usage: Value) -> Value {
    json!({ "choices": [{ "finish_reason": reason }], "usage": usage })
}

fn streamed(api: Api, asked: u32, events: &[(u64, Value)]) -> RequestRecord {
    let mut reply = ResponseDecoder::new(api, asked, false);
    reply.feed(HEAD.as_bytes(), Nanos::ZERO);
    for (token, one) in events {
        reply.feed(&chunked(event(one).as_bytes()), Nanos::from_millis(time_of(*token)));
    }
    let mut record = RequestRecord { asked_output_tokens: asked, ..RequestRecord::default() };
    reply.conclude(&mut record);
    assert_eq!(record.failure(), None);
    record
}

/// Of `tokens`, `reasoning` are counted as such.
fn of(api: Api, chunks: Vec<(u64, Value)>, tokens: u64, reasoning: u64) -> RequestRecord {
    streamed(api, tokens as u32, &[chunks, vec![(tokens, at_the_limit(api, tokens, reasoning))]].concat())
}

const APIS: [Api; 4] = [Api::Chat, Api::Completions, Api::Responses, Api::Messages];
const REASONING_APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

#[test]
fn an_ordinary_reply_adds_nothing_to_its_record() {
    let ended_itself = [at(Api::Chat, 1..=5, WORD), vec![(6, ending("stop", json!({ "completion_tokens": 6 })))]];
    let ordinary = APIS.map(|api| of(api, at(api, 1..=30, WORD), 30, 0));
    for record in ordinary.into_iter().chain([streamed(Api::Chat, 30, &ended_itself.concat())]) {
        assert_eq!((record.tpot_ms(), record.pace, record.hidden_tokens), (Some(10.0), None, None));
    }
}

#[test]
fn reasoning_that_is_counted_beside_the_completion_is_output() {
    let details = json!({ "reasoning_tokens": 40 });
    let usages = [
        json!({ "prompt_tokens": 7, "completion_tokens": 10, "total_tokens": 57, "completion_tokens_details": details }),
        json!({ "prompt_tokens": 7, "completion_tokens": 10, "total_tokens": 57 }),
        json!({ "prompt_tokens": 7, "completion_tokens": 10, "completion_tokens_details": details }),
    ];
    for (usage, sent) in usages.iter().flat_map(|usage| [(usage, 40), (usage, 0)]) {
        let end = vec![(50, ending("stop", usage.clone()))];
        let events = [reasoning_at(Api::Chat, 1..=sent, WORD), at(Api::Chat, 41..=50, WORD), end];
        let record = streamed(Api::Chat, 10, &events.concat());
        assert_eq!((record.output_tokens, record.tpot_ms()), (Some(50), Some(10.0)), "{usage} {sent}");
        assert_eq!((record.used().output_tokens, record.excess().output_tokens), (50, 40));
    }
    let end = vec![(50, ending("stop", json!({ "completion_tokens": 30, "reasoning_tokens": 20 })))];
    let events = [reasoning_at(Api::Chat, 1..=20, WORD), at(Api::Chat, 21..=50, WORD), end];
    assert_eq!(streamed(Api::Chat, 64, &events.concat()).output_tokens, Some(50));
}

#[test]
fn reasoning_that_no_count_shows_leaves_the_answers_tpot() {
    let end = vec![(50, ending("stop", json!({ "completion_tokens": 10 })))];
    let events = [reasoning_at(Api::Chat, 1..=40, WORD), at(Api::Chat, 41..=50, WORD), end];
    let record = streamed(Api::Chat, 64, &events.concat());
    assert_eq!((record.tpot_ms(), record.has_more_chunks_than_tokens()), (Some(10.0), true));
    assert_eq!(of(Api::Chat, at(Api::Chat, 1..=50, WORD), 10, 0).tpot_ms(), None);
}

#[test]
fn tokens_that_were_made_before_the_first_chunk_are_no_part_of_tpot() {
    for api in APIS {
        let thought = of(api, at(api, 49..=64, WORD), 64, 48);
        assert_eq!((thought.tpot_ms(), thought.hidden_tokens), (Some(10.0), Some(48)), "{api:?}");
        assert_eq!(of(api, at(api, 49..=64, WORD), 64, 0).tpot_ms(), Some(10.0), "{api:?}");
        for held_back in [WORD.into(), WORD.repeat(11)] {
            let chunks = [at(api, 11..=11, &held_back), at(api, 12..=30, WORD)].concat();
            assert_eq!(of(api, chunks, 30, 0).tpot_ms(), Some(10.0), "{api:?} {held_back}");
        }
    }
}

#[test]
fn chunks_of_several_tokens_keep_their_tpot() {
    for api in APIS {
        for text in [WORD.repeat(20), "語".repeat(20), "x".repeat(80)] {
            assert_eq!(of(api, at(api, [20, 40].into_iter(), &text), 40, 0).tpot_ms(), Some(10.0), "{api:?} {text}");
        }
        for text in ["!!!", "123"] {
            let after_a_queue = of(api, at(api, (1003..=1060).step_by(3), text), 60, 0);
            assert_eq!(after_a_queue.tpot_ms(), Some(10.0), "{api:?} {text}");
        }
        let first_alone = [at(api, 1..=1, WORD), at(api, [21, 41].into_iter(), &WORD.repeat(20))].concat();
        assert_eq!(of(api, first_alone, 41, 0).tpot_ms(), Some(10.0), "{api:?}");
    }
}

#[test]
fn a_summary_of_the_reasoning_is_no_part_of_tpot() {
    for api in REASONING_APIS {
        for summary in ["In short, it is so.".into(), WORD.repeat(30)] {
            let chunks = [reasoning_at(api, 196..=200, &summary), at(api, 201..=210, WORD)].concat();
            let record = of(api, chunks, 210, 200);
            assert_eq!((record.tpot_ms(), record.hidden_tokens), (Some(10.0), Some(200)), "{api:?}");
        }
        let unanswered = of(api, reasoning_at(api, 196..=200, "In short."), 200, 200);
        assert_eq!((unanswered.pace, unanswered.is_one_token()), (Some(Pace::Unknown), false), "{api:?}");
    }
}

#[test]
fn tpot_is_absent_where_the_tokens_could_lie_anywhere() {
    let beside_unsent_reasoning = at(Api::Messages, (405..=450).step_by(5), &WORD.repeat(5));
    assert_eq!(of(Api::Messages, beside_unsent_reasoning, 450, 0).pace, Some(Pace::Unknown));
    let with_a_stall = at(Api::Chat, (41..=50).chain(71..=80), WORD);
    assert_eq!(of(Api::Chat, with_a_stall, 60, 0).pace, Some(Pace::Unknown));
}

#[test]
fn tokens_without_text_have_their_time() {
    for api in APIS {
        // As empty deltas; with the last of them on the finish; and not sent at all.
        for last_sent in [64, 63, 16] {
            let record = of(api, [at(api, 1..=16, WORD), at(api, 17..=last_sent, "")].concat(), 64, 0);
            let seen = (record.tpot_ms(), record.e2e());
            assert_eq!(seen, (Some(10.0), Some(Nanos::from_millis(time_of(64)))), "{api:?} {last_sent}");
        }
        let between = of(api, at(api, (1..=24).filter(|token| token % 5 != 0), WORD), 24, 0);
        assert_eq!(between.tpot_ms(), Some(10.0), "{api:?}");
    }
}

#[test]
fn empty_deltas_that_the_count_has_no_room_for_are_no_tokens() {
    let end = vec![(60, at_the_limit(Api::Chat, 16, 0))];
    let record = streamed(Api::Chat, 16, &[at(Api::Chat, 1..=16, WORD), at(Api::Chat, 17..=60, ""), end].concat());
    assert_eq!((record.tpot_ms(), record.e2e()), (Some(10.0), Some(Nanos::from_millis(time_of(16)))));
}

#[test]
fn a_running_count_says_where_the_tokens_lie() {
    let mut chunks = at(Api::Chat, (41..=50).chain(71..=80), WORD);
    chunks.iter_mut().for_each(|(token, chunk)| chunk["usage"] = json!({ "completion_tokens": *token }));
    assert_eq!(of(Api::Chat, chunks, 80, 0).tpot_ms(), Some(10.0));
}

#[test]
fn a_tokenizers_count_is_spread_over_the_chunks_too() {
    let mut parts: Timed = [200, 400].map(|at| (at, event(&says(Api::Chat, false, &WORD.repeat(20))))).into();
    parts.push((400, DONE.into()));
    let mut record = RequestRecord::default();
    ended(&parts).conclude(&mut record).unwrap().set_count(40, &mut record);
    assert_eq!(record.tpot_ms(), Some(10.0));
}

#[test]
fn tokens_that_the_text_cannot_hold_are_not_taken_to_be_in_its_chunks() {
    for api in APIS {
        assert_eq!(of(api, at(api, (36..=64).step_by(4), &WORD.repeat(4)), 64, 0).pace, Some(Pace::Unknown), "{api:?}");
        for (size, text) in [(3, WORD.repeat(3)), (1, "我们".into()), (1, "123".into())] {
            let record = of(api, at(api, (size..=24).step_by(size as usize), &text), 64, 0);
            let seen = (record.tpot_ms(), record.e2e());
            assert_eq!(seen, (Some(10.0), Some(Nanos::from_millis(time_of(64)))), "{api:?} {text}");
        }
        assert_eq!(of(api, at(api, (4..=16).step_by(4), "我们今天的学习"), 64, 0).pace, Some(Pace::Unknown), "{api:?}");
        for text in [" the cat sat on", " internationalization is", "我们今天", "語語", "1234", "f(x):"] {
            let after_a_queue = of(api, at(api, (1004..=1064).step_by(4), text), 64, 0);
            assert_eq!(after_a_queue.tpot_ms(), Some(10.0), "{api:?} {text}");
        }
    }
}

#[test]
fn a_signature_or_a_call_shows_that_tokens_were_not_sent() {
    let signature = json!({ "type": "content_block_delta", "delta": { "signature": "abc" } });
    let redacted = json!({ "type": "content_block_start", "content_block": { "data": "abc" } });
    for sign in [signature, redacted] {
        let chunks = [vec![(40, sign)], at(Api::Messages, (43..=64).step_by(3), "我们今天")].concat();
        assert_eq!(of(Api::Messages, chunks, 64, 0).pace, Some(Pace::Unknown));
    }
    let call = |named_at: u64, size: u64, text: &str| {
        let part = |function| delta(json!({ "tool_calls": [{ "function": function }] }), None);
        let arguments =
            (named_at + size..=64).step_by(size as usize).map(|at| (at, part(json!({ "arguments": text }))));
        of(Api::Chat, [(named_at, part(json!({ "name": "weather" })))].into_iter().chain(arguments).collect(), 64, 0)
    };
    assert_eq!(call(22, 3, "city\": \"").pace, Some(Pace::Unknown));
    assert_eq!(call(22, 3, " Francisco").pace, Some(Pace::Unknown));
    assert_eq!([call(22, 1, "city"), call(1, 3, "city\": \"")].map(|it| it.tpot_ms()), [Some(10.0); 2]);
}

#[test]
fn keep_alives_after_chunks_of_several_tokens_are_no_tokens() {
    let (chunks, blanks) =
        (at(Api::Chat, (4..=64).step_by(4), &WORD.repeat(4)), at(Api::Chat, (69..=94).step_by(5), ""));
    let record = streamed(Api::Chat, 64, &[chunks, blanks, vec![(94, at_the_limit(Api::Chat, 64, 0))]].concat());
    assert_eq!((record.tpot_ms(), record.e2e()), (Some(10.0), Some(Nanos::from_millis(time_of(64)))));
}
