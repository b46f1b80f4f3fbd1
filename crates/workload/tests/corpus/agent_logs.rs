//! Logs whose rows share the id of a session.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tailmark_workload::corpus::{Export, Privacy};

use super::export::{ALL, export};
use super::*;

const EPOCH: f64 = 1_700_000_000.5;

/// A row of LiteLLM's. Its texts are the user's and the assistant's in turn.
fn logged(session: &str, [start, end]: [f64; 2], tool: &str, texts: &[&str]) -> Value {
    let messages = ["user", "assistant"].iter().cycle().zip(texts).map(|(role, text)| said(role, &words(text, 40)));
    json!({
        "call_type": "acompletion", "trace_id": session, "startTime": EPOCH + start, "endTime": EPOCH + end,
        "messages": messages.collect::<Value>(), "completion_tokens": 40,
        "tools": [{ "type": "function", "function": { "name": tool, "description": "Ask ada@example.org" } }],
    })
}

/// In the order of their ends, as logs are written.
pub fn with_sub_agents() -> String {
    lines([
        logged("s", [0.0, 2.0], "plan", &["p"]),
        logged("s", [3.0, 4.0], "grep", &["a"]),
        logged("s", [4.5, 5.0], "grep", &["a", "b", "c"]),
        logged("s", [3.5, 6.0], "grep", &["x"]),
        logged("s", [7.0, 9.0], "grep", &["x", "y", "z"]),
        logged("s", [10.0, 11.0], "plan", &["p", "q", "r"]),
    ])
}

fn waits(corpus: &Corpus) -> Vec<(Vec<u32>, f64)> {
    graph(corpus, 0).into_iter().skip(1).map(|it| (it.2, it.3)).collect()
}

#[test]
fn contexts_tell_agents_apart_and_times_what_each_call_waited_for() {
    let corpus = read(with_sub_agents());
    assert_eq!(waits(&corpus), [(vec![0], 1.0), (vec![0], 1.5), (vec![1], 0.5), (vec![2], 1.0), (vec![3, 4], 1.0)]);
    let row = &contents(&corpus)[0];
    let tools = [0, 1, 4, 5].map(|turn| &row.fields_of(turn)["tools"][0]["function"]["name"]);
    assert_eq!(tools, ["plan", "grep", "grep", "plan"]);
    assert_eq!(describe(&corpus, 16).session_stats.unwrap().sub_agents, 2);
    assert!(!export(&with_sub_agents(), Export { privacy: Privacy::Redacted, ..ALL }).1.contains("ada@"));
}

#[test]
fn calls_that_fan_out_with_new_contexts_are_all_waited_for() {
    let spans = [([0.0, 1.0], "a"), ([2.0, 5.0], "b"), ([2.25, 3.0], "c"), ([2.5, 4.0], "d"), ([6.0, 7.0], "e")];
    let corpus = read(lines(spans.map(|(span, text)| logged("s", span, "t", &[text]))));
    assert_eq!(waits(&corpus), [(vec![0], 1.0), (vec![0], 1.25), (vec![0], 1.5), (vec![1, 2, 3], 1.0)]);
}

#[test]
fn rows_are_independent_if_no_two_share_an_id_or_the_user_says_so() {
    let unique = read(lines(["s", "t"].map(|id| logged(id, [0.0, 1.0], "t", &["a"]))));
    assert_eq!((describe(&unique, 16).sessions, &unique.origin().unused[..]), (0, &[][..]));
    let apart = read_as(with_sub_agents(), ReadOptions::default().without_sessions()).unwrap();
    assert_eq!(apart.rows().len(), 6);
    // The first rows say nothing of the last.
    let late = (0..300).map(|id| json!({ "trace_id": id % 299, "prompt_tokens": 5 }));
    assert_eq!(read(lines(late)).rows().len(), 299);
}

#[test]
fn a_transcript_is_held_once_and_a_log_without_ends_says_so() {
    let inputs = ["Task\nat é", "Task\nat é\nls", "Task\nat è\nrm", "Task\nat é\nls"];
    let row = |(input, at): (&str, u64)| json!({ "timestamp": 1_760_428_258_635_837 + at * 2_000_000, "input": input, "output": "ok", "session_id": "s" });
    let corpus = read(lines(inputs.into_iter().zip(0..).map(row).collect::<Vec<_>>().into_iter().rev()));
    let row = &contents(&corpus)[0];
    assert_eq!([0, 1, 2, 3].map(|turn| row.prompt(turn)), inputs.map(|text| Input::Text(text.into())));
    assert_eq!(row.turns[1].input, Input::Text("\nls".into()));
    assert!(waits(&corpus)[2] == (vec![2], 2.0) && warnings(&corpus).contains("have no end times"));
}

#[test]
fn spans_of_a_trace_are_a_session_and_their_parents_tell_bare_lengths_apart() {
    let span = |parent: &str, [start, end]: [u64; 2], tokens: u32| {
        let attributes = json!({ "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 10 });
        let [start, end] = [start, end].map(|time| (1_700_000_000_500_000_000 + time * 1_000_000_000).to_string());
        json!({ "traceId": "t", "parentSpanId": parent, "startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": attributes })
    };
    let spans =
        [span("main", [0, 1], 100), span("sub", [2, 3], 300), span("sub", [4, 5], 400), span("main", [7, 8], 500)];
    let corpus = read(json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] }).to_string());
    let expected = [(100, 0, vec![], 0.0), (300, 0, vec![0], 1.0), (400, 310, vec![1], 1.0), (500, 110, vec![2], 2.0)];
    assert_eq!(graph(&corpus, 0), expected);
    assert!(warnings(&corpus).contains("assumed to continue"));
}

#[test]
fn a_call_waits_for_the_call_that_it_names_as_its_parent() {
    let corpus = read("session_id,id,parent_id,prompt,think_s\n7,a,,Plan,\n7,b,a,Left,1\n7,c,a,Right,2\n");
    assert_eq!(waits(&corpus), [(vec![0], 1.0), (vec![0], 2.0)]);
}

#[test]
fn aiperfs_inputs_add_to_the_history_unless_their_blocks_show_otherwise() {
    let rows = |ids: [u32; 2]| {
        lines([
            json!({ "session_id": "s", "timestamp": 0, "input_length": 512, "output_length": 8, "hash_ids": [1] }),
            json!({ "session_id": "s", "delay": 250, "input_length": 600, "output_length": 8, "hash_ids": ids }),
        ])
    };
    assert_eq!(graph(&read(rows([2, 3])), 0)[1], (1120, 520, vec![0], 0.25));
    assert_eq!(graph(&read(rows([1, 3])), 0)[1], (600, 512, vec![0], 0.25));
}

#[test]
fn aiperfs_records_and_tracelabs_rounds_have_their_own_names() {
    let record = |start_s: u64, tokens: u32, error: Value| {
        let metadata =
            json!({ "x_correlation_id": "s", "request_start_ns": 1_760_000_000_500_000_000 + start_s * 1_000_000_000 });
        let metrics = json!({
            "input_sequence_length": { "value": tokens }, "output_sequence_length": { "value": 5 },
            "request_latency": { "value": 1500, "unit": "ms" },
        });
        json!({ "metadata": metadata, "metrics": metrics, "error": error })
    };
    let records = [record(0, 20, Value::Null), record(2, 40, Value::Null), record(5, 60, json!({ "code": 499 }))];
    assert_eq!(graph(&read(lines(records)), 0)[1..], [(40, 25, vec![0], 0.5)]);
    let round = |prefix: u32, seconds: [u32; 3]| {
        let event =
            |(kind, second)| json!({ "event_type": kind, "timestamp": format!("2026-06-01T05:40:{second}.25Z") });
        let events: Value = ["tool_result", "tool_result", "tool_call"].into_iter().zip(seconds).map(event).collect();
        json!({ "session_id": "s", "prefix_tokens": prefix, "newly_append_tokens": 30, "output_tokens": 5, "timing_events": events })
    };
    assert_eq!(graph(&read(lines([round(0, [10, 10, 14]), round(28, [15, 20, 22])])), 0)[1], (58, 28, vec![0], 6.0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn every_call_of_a_session_has_the_prompt_that_was_logged(
        calls in prop::collection::vec((0usize..20, 0usize..6, prop::collection::vec("[ab]", 1..4), 1u32..30), 2..14),
        is_chat: bool,
    ) {
        let mut prompts = Vec::<Vec<String>>::new();
        for (base, keep, added, _) in &calls {
            let kept = prompts.get(base % prompts.len().max(1)).into_iter().flatten().take(*keep);
            prompts.push(kept.chain(added).cloned().collect());
        }
        let input = |texts: &Vec<String>| match is_chat {
            true => Input::Messages(["user", "assistant"].iter().cycle().zip(texts).map(|(role, text)| said(role, text)).collect()),
            false => Input::Text(texts.join("\n")),
        };
        let row = |at: usize| {
            let start = EPOCH + 10.0 * at as f64;
            let mut row = json!({ "session_id": 1, "time": start, "end_time": start + f64::from(calls[at].3), "response": "a" });
            match input(&prompts[at]) {
                Input::Messages(messages) => row["messages"] = messages.into(),
                _ => row["prompt"] = prompts[at].join("\n").into(),
            }
            row
        };
        let corpus = read(lines((0..calls.len()).rev().map(row)));
        let session = &contents(&corpus)[0];
        for (at, (_, _, after, _)) in graph(&corpus, 0).into_iter().enumerate() {
            prop_assert_eq!(session.prompt(at), input(&prompts[at]));
            let had_ended = |earlier: &u32| *earlier == 0 || 10 * earlier + calls[*earlier as usize].3 <= 10 * at as u32;
            prop_assert!(after.iter().all(had_ended));
        }
    }
}
