//! Corpora and traces as a run's content.

use std::collections::BTreeSet;

use super::sessions::{contents, talker};
use super::*;

fn desk_with(rows: impl IntoIterator<Item = Value>) -> Desk {
    let desk = Desk::new();
    desk.write("c.jsonl", rows.into_iter().map(|row| format!("{row}\n")).collect::<String>());
    desk
}

fn questions(count: u32) -> Desk {
    desk_with((0..count).map(|row| json!({ "prompt": format!("question number {row}?") })))
}

fn prompts(mock: &Mock) -> Vec<String> {
    mock.load().iter().map(|request| request.prompt().into()).collect()
}

#[test]
fn a_row_goes_out_as_it_is_but_for_what_flags_set() {
    let tools = json!([{ "type": "function", "function": { "name": "f", "parameters": { "type": "object" } } }]);
    let picture = json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AA==", "detail": "low" } });
    let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": [picture] }]);
    let row = json!({ "model": "theirs", "messages": messages, "tools": tools, "temperature": 0.7, "top_p": 0.5,
        "response_format": { "type": "json_object" }, "max_tokens": 9, "stream": false });
    let (desk, mock) = (desk_with([row.clone()]), healthy());
    desk.assert_sound(
        &desk.once(&mock.url(), r#"--corpus c.jsonl --cache warm --requests 1 --extra-body {"top_p":1}"#),
        1,
    );
    let sent = &mock.load()[0].body;
    for field in ["messages", "tools", "temperature", "response_format", "max_tokens"] {
        assert_eq!(sent[field], row[field], "{field}");
    }
    assert_eq!(
        [&sent["model"], &sent["top_p"], &sent["stream"], &sent["ignore_eos"]],
        [&json!("mock"), &json!(1), &json!(true), &Value::Null]
    );

    let ran = desk.once(&mock.url(), "--corpus c.jsonl --requests 1 --keep-model --keep-stream --output-tokens 3");
    desk.assert_sound(&ran, 1);
    let sent = &mock.load()[1].body;
    assert_eq!(
        [&sent["model"], &sent["stream"], &sent["stream_options"], &sent["max_tokens"]],
        [&json!("theirs"), &json!(false), &Value::Null, &json!(3)]
    );
    assert!(!desk.warns("not_streamed") && !desk.read("r.json").contains("Be brief"));
}

#[test]
fn a_server_that_cuts_a_corpus_is_noticed() {
    let desk = desk_with((0..6).map(|row| json!({ "input": "Who won?", "context": "word ".repeat(1500 + row) })));
    for (context, is_cut) in [(500, true), (1200, true), (9000, false)] {
        let mock = super::answers::cutter(context);
        desk.once(&mock.url(), "--corpus c.jsonl --requests 6 --concurrency 6 --output-tokens 2");
        assert!(mock.load().len() >= 6 && mock.load().iter().all(|request| request.prompt_tokens() > 1500));
        assert_eq!(desk.warns("prompt_length"), is_cut, "{context}");
    }
}

#[test]
fn a_server_that_drops_the_history_of_a_session_is_noticed() {
    let turn = json!({ "prompt": "word ".repeat(500), "reply": "Yes" });
    let desk = desk_with([json!({ "turns": [turn, turn, turn] })]);
    for load in ["--corpus c.jsonl", "--turns 3 --prompt-tokens 500 --turn-tokens 500"] {
        for (context, is_cut) in [(800, true), (9000, false)] {
            let mock = super::answers::cutter(context);
            desk.once(&mock.url(), &format!("{load} --requests 3 --concurrency 1 --output-tokens 2"));
            assert_eq!(desk.warns("prompt_length"), is_cut, "{load}, {context}");
        }
    }
}

#[test]
fn warm_ups_rounds_and_runs_share_no_beginning() {
    let (desk, mock) = (questions(3), healthy());
    let flags = "--corpus c.jsonl --output-tokens 2 --concurrency 1 --warmup 3 --requests 6 --repeat 2 --output r.json";
    desk.tailmark(&format!("run --url {} --same-trace {flags}", mock.url()));
    let prompts = prompts(&mock);
    let (salts, texts): (Vec<_>, Vec<_>) = prompts.iter().map(|prompt| prompt.split_once('\n').unwrap()).unzip();
    assert_eq!(texts, ["question number 0?", "question number 1?", "question number 2?"].repeat(6));
    assert!(salts.chunks(3).all(|round| round[0] == round[1] && round[1] == round[2]));
    assert_eq!(salts.iter().collect::<BTreeSet<_>>().len(), 6);
    assert!(desk.warns("corpus_repeated"));
}

#[test]
fn no_prompt_is_sent_twice_or_nothing_is_sent() {
    let (desk, mock) = (questions(24), healthy());
    desk.write("c.jsonl", desk.read("c.jsonl").repeat(2));
    let run = |flags: &str| {
        desk.tailmark(&format!(
            "run --url {} --corpus c.jsonl --no-repeat-corpus --cache warm --output-tokens 2 {flags}",
            mock.url()
        ))
    };
    run("--warmup 2 --requests 7").assert_refused(2, "too small");
    assert!(mock.requests().iter().all(|request| request.method == "GET"));
    run("--warmup 2 --requests 6");
    assert_eq!((prompts(&mock).len(), prompts(&mock).iter().collect::<BTreeSet<_>>().len()), (24, 24));
}

#[test]
fn a_run_that_uses_up_its_rows_is_cut_short_and_was_warned_of() {
    let desk = questions(300);
    let ran = desk.tailmark("run --sim --corpus c.jsonl --no-repeat-corpus --warmup 0 --output r.json");
    assert!(ran.code == 0 && desk.warns("corpus_small"), "{}", ran.err);
    assert_eq!((desk.result()["stopped"].as_str(), desk.metric("requests")), (Some("corpus_spent"), 100.0));
}

#[test]
fn a_conversation_carries_real_or_recorded_replies() {
    let said = |from, value| json!({ "from": from, "value": value });
    let row = json!({ "conversations": [said("human", "Hi"), said("gpt", "Hello to you, my old friend"), said("human", "Bye"), said("gpt", "See you in a little while")] });
    for (history, reply) in [("real", "answer \"0\""), ("recorded", "Hello to you, my old friend")] {
        let (desk, mock) = (desk_with([row.clone()]), talker());
        desk.assert_sound(
            &desk.once(&mock.url(), &format!("--corpus c.jsonl --cache warm --requests 2 --history {history}")),
            2,
        );
        assert_eq!(contents(&mock.load()[1]), ["Hi", reply, "Bye"]);
    }
}

fn trace() -> Desk {
    // Newest first, and in pairs that arrive together.
    let row = |at: u64| json!({ "timestamp": at / 2 * 700, "input_length": 1100, "output_length": 2 + at, "hash_ids": [0, 1 + at % 2, 10 + at] });
    desk_with((0..13).rev().flat_map(|pair| [2 * pair, 2 * pair + 1]).filter(|at| *at < 25).map(row))
}

#[test]
fn a_replay_sends_each_row_once_at_its_own_time() {
    let desk = trace();
    assert_eq!(desk.tailmark("run --sim --corpus c.jsonl --replay --speed 7 --output r.json").code, 0);
    let mut sent: Vec<_> = desk.records().iter().map(|it| (it.id, it.due.millis(), it.asked_output_tokens)).collect();
    sent.sort_by_key(|(id, ..)| *id);
    assert_eq!(sent, (0..25).map(|at| (at, (at / 2 * 100) as f64, 2 + at as u32)).collect::<Vec<_>>());
    assert_eq!(desk.metric("cached_tokens"), 512.0 + 23.0 * 1024.0);
    assert!(!desk.warns("cache_hits") && !desk.warns("corpus_repeated"));

    assert_eq!(desk.tailmark("run --sim --corpus c.jsonl --replay --duration 2s --output r.json").code, 0);
    assert_eq!(desk.metric("requests"), 6.0);
    questions(2).tailmark("run --sim --corpus c.jsonl --replay").assert_refused(2, "needs a time");
}

#[test]
fn block_hashes_become_shared_text() {
    let (desk, mock) = (trace(), healthy());
    desk.assert_sound(&desk.once(&mock.url(), "--corpus c.jsonl --requests 25"), 25);
    let all = prompts(&mock);
    let beginnings =
        |words| all.iter().map(|it| it.split(' ').take(words).collect()).collect::<BTreeSet<Vec<_>>>().len();
    assert_eq!([507, 511, 1019, 1023].map(beginnings), [1, 2, 2, 25]);
    assert!(mock.load().iter().all(|request| request.prompt_tokens() == 1100));
}

#[test]
fn prompts_past_the_context_are_counted_before_the_run() {
    let desk =
        desk_with([100, 9000, 8190, 20_000].map(|tokens| json!({ "prompt_tokens": tokens, "output_tokens": 8 })));
    let ran = desk.tailmark("run --sim --corpus c.jsonl --dry-run");
    assert!(
        ran.err.contains("of 4 prompts, 2 exceed the server's context of 8,192") && ran.err.contains("1 more"),
        "{}",
        ran.err
    );
    let ran = desk.tailmark("run --sim --corpus c.jsonl --max-prompt-tokens 8000 --dry-run");
    assert!(ran.code == 0 && !ran.err.contains("context"), "{}", ran.err);
}

#[test]
fn results_of_different_corpora_are_not_compared() {
    let desk = questions(50);
    let run = "run --sim --corpus c.jsonl --requests 20";
    assert_eq!(desk.tailmark(&format!("{run} --output a.json")).code, 0);
    assert_eq!(desk.tailmark(&format!("{run} --compare a.json")).code, 0);
    desk.write("c.jsonl", desk.read("c.jsonl").replace("question", "riddle"));
    desk.tailmark(&format!("{run} --compare a.json")).assert_refused(2, "corpus: SHA-256");
}

#[test]
fn a_refusal_that_repeats_the_prompt_is_stored_without_it() {
    let mock = Mock::start(|request, out| {
        out.json(400, &json!({ "error": format!("can't take {:?} today", request.prompt()) }))
    });
    let desk = desk_with([json!({ "prompt": "the patient's name is Ada" })]);
    desk.once(&mock.url(), "--corpus c.jsonl --requests 1");
    let stored = desk.read("r.json") + &desk.read("r.raw/run-001.jsonl");
    assert!(stored.contains("can't take") && !stored.contains("patient"), "{stored}");
}

#[test]
fn a_forecast_and_the_context_allow_for_the_history() {
    let desk = desk_with([json!({ "turns": [{ "prompt_tokens": 100 }, { "prompt_tokens": 50 }] })]);
    let ran = desk.tailmark(
        "run --sim --corpus c.jsonl --output-tokens 5000 --requests 2 --warmup 0 --repeat 1 --dry-run --json",
    );
    assert!(ran.json()["prompt_tokens"] == 100 + 5150 && ran.err.contains("1 more do with their reply"), "{}", ran.err);
}

#[test]
fn another_column_is_another_workload_and_sessions_get_rows_for_their_warm_up() {
    let desk =
        desk_with((0..400).map(|row| json!({ "a": "short", "b": "long", "turns": [format!("one {row}"), "two"] })));
    let ran =
        desk.tailmark("run --sim --corpus c.jsonl --no-repeat-corpus --rate 10 --duration 5s --warmup 16 --repeat 2");
    assert!(ran.code == 0 && !ran.err.contains("cut short"), "{}", ran.err);
    let run = "run --sim --corpus c.jsonl --requests 9 --column turns=";
    assert_eq!(desk.tailmark(&format!("{run} --column prompt=a -o a.json")).code, 0);
    desk.tailmark(&format!("{run} --column prompt=b --compare a.json")).assert_refused(2, "--column");
}
