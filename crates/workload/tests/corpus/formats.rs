//! Data sets and request files.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tailmark_core::Api;
use tailmark_workload::corpus::{Blocks, Turn};

use super::*;

#[test]
fn conversations_are_sessions_and_requests_carry_their_history() {
    let (ask, answer) = (said("user", "Hi"), said("assistant", "Hello"));
    let session = json!({ "turns": [{ "messages": [ask], "reply": "Hello" }, { "messages": [ask] }] });
    let from = |from, value| json!({ "from": from, "value": value });
    let corpus = read(lines([
        json!({ "conversations": [from("human", "Hi"), from("gpt", "Hello"), from("Human", "Hi")] }),
        json!({ "messages": [ask, answer, ask] }),
        json!({ "messages": [answer, ask, answer] }),
        json!({ "question_id": 1, "turns": ["Hi", "Hi"] }),
        json!({ "conversations": [] }),
    ]));
    let expected = [
        session,
        json!({ "messages": [ask, answer, ask] }),
        json!({ "messages": [answer, ask], "reply": "Hello" }),
        json!({ "turns": [{ "messages": [ask] }, { "messages": [ask] }] }),
    ];
    assert_eq!(rows(&corpus), expected);
    assert!(warnings(&corpus).contains("1 row with an empty prompt (first on line 5)"));
}

#[test]
fn tools_formats_and_images_stay_as_they_are_and_name_their_api() {
    let tools = json!([{ "type": "function", "function": { "name": "f", "parameters": { "z": 1, "a": 2 } } }]);
    let call =
        json!({ "role": "assistant", "content": null, "tool_calls": [{ "id": "1", "function": { "name": "f" } }] });
    let result = json!({ "role": "tool", "tool_call_id": "1", "content": "7" });
    let image = json!([{ "role": "user", "content": [{ "type": "image_url", "image_url": { "url": "data:," } }] }]);
    let corpus = read(lines([
        json!({ "messages": [said("user", "Go"), call, result, said("assistant", "7")], "tools": tools, "n": 3 }),
        json!({ "body": { "messages": image, "max_completion_tokens": 9, "stream": true } }),
        json!({ "system": "Be brief", "messages": [said("user", "Go")], "tools": [{ "input_schema": {} }] }),
        json!({ "url": "/v1/responses", "body": { "instructions": "Be brief", "input": "Go" } }),
        json!({ "url": "/v1/embeddings", "body": { "input": "Go" } }),
    ]));
    let flags: Vec<_> = corpus.rows().iter().map(|row| (row.api, row.has_images, row.is_constrained)).collect();
    let (chat, plain) = (Some(Api::Chat), (None, false, false));
    // Tools don't keep the replies of a session from their lengths.
    assert_eq!(flags, [(chat, false, false), (chat, true, false), (Some(Api::Messages), false, true), plain, plain]);
    let (rows, briefly) = (rows(&corpus), json!([said("system", "Be brief"), said("user", "Go")]));
    assert_eq!(rows[0]["fields"].to_string(), json!({ "tools": tools }).to_string());
    assert_eq!((&rows[0]["turns"][0]["reply"][0], &rows[0]["turns"][1]["messages"][0]), (&call, &result));
    assert_eq!((&rows[1]["messages"], &rows[1]["max_tokens"], &rows[1]["stream"]), (&image, &json!(9), &json!(true)));
    assert_eq!([&rows[2]["messages"], &rows[3]["messages"], &rows[4]["prompt"]], [&briefly, &briefly, &json!("Go")]);
}

#[test]
fn keys_are_guessed_or_given() {
    let guessed = read(lines([
        json!({ "Question": "Why?", "answer": "So.", "seed": "a text" }),
        json!({ "instruction": "Add", "input": "1 2", "output": "3" }),
    ]));
    assert_eq!(
        rows(&guessed),
        [json!({ "prompt": "Why?", "reply": "So." }), json!({ "prompt": "Add\n\n1 2", "reply": "3" })]
    );
    let odd = lines([json!({ "log": { "says": ["Why?"] }, "when": "2025-01-01" })]);
    assert_refused(&odd, ReadOptions::default(), "among the keys [log, when]; name one with --column");
    let columns = |columns: &[&str]| ReadOptions {
        columns: columns.iter().map(|it| it.parse().unwrap()).collect(),
        ..ReadOptions::default()
    };
    let given = read_as(&odd, columns(&["prompt=log.says.0", "time=when"])).unwrap();
    assert_eq!(rows(&given), [json!({ "time": "2025-01-01T00:00:00Z", "prompt": "Why?" })]);
    assert_refused(&odd, columns(&["prompt=log.says.0", "time=at"]), "has no 'at'");
}

#[test]
fn every_wrapping_gives_the_same_rows() {
    let expected = [json!({ "prompt": "Où, \"[x]\"?" }), json!({ "prompt": "[b} c" })];
    let plain = lines(expected.clone());
    let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap();
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let files: [Vec<u8>; 12] = [
        format!("\u{feff}\n// a remark\n{}", plain.replace('\n', "\r\n\r\n")).into(),
        plain.replace('\n', "\r").into(),
        json!(expected).to_string().into(),
        format!("```json\n{}\n```", pretty(&json!(expected))).into(),
        expected.iter().map(pretty).collect::<String>().into(),
        json!({ "data": expected }).to_string().into(),
        "Où, \"[x]\"?\n\n[b} c".into(),
        "prompt\n\"Où, \"\"[x]\"\"?\"\n[b} c".into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        plain.chars().map(|c| c as u8).collect(),
        plain.split_inclusive('\n').flat_map(gzip).collect(),
        zstd::encode_all(plain.as_bytes(), 0).unwrap(),
    ];
    for file in files {
        assert_eq!(rows(&read(&file)), expected, "{}", String::from_utf8_lossy(&file));
    }
    assert_refused(&gzip(&plain)[..30], ReadOptions::default(), "ends in the middle");
}

#[test]
fn a_bad_line_is_named_and_skipped_only_on_request() {
    let file =
        "{\"prompt\": \"a\"}\n\n{\"prompt\": \"b\n{\"prompt_tokens\": -4}\n{\"prompt\": \"c \\ud83d\", \"x\": NaN}\n";
    assert_refused(file, ReadOptions::default(), "line 3: is not JSON");
    let corpus = read_as(file, ReadOptions { skip_bad_lines: true, ..ReadOptions::default() }).unwrap();
    assert_eq!(rows(&corpus), [json!({ "prompt": "a" }), json!({ "prompt": "c \u{fffd}" })]);
    assert!(warnings(&corpus).contains("skipped 2 bad lines, the first at line 3"));
    for (file, words) in [
        (String::new(), "is empty"),
        ("[{\"prompt\": \"a\"},\n{\"prompt\": \"b\"}".into(), "line 2: the file ends"),
        (format!("{{\"prompt\": {}{}}}", "[".repeat(9999), "]".repeat(9999)), "limit of 128 levels"),
        (json!({ "turns": vec!["a"; 1001] }).to_string(), "limit of 1,000 turns"),
        ("{\"prompt_tokens\": 1e12}".into(), "limit of 100,000,000"),
        ("{'prompt': 'a'}".into(), "is not JSON"),
        ("PAR1\x15 and nothing more".into(), "Parquet"),
    ] {
        assert_refused(file, ReadOptions::default(), words);
    }
    let endless = zstd::encode_all(std::io::Read::take(std::io::repeat(b'a'), 65 << 20), 1).unwrap();
    assert_refused(endless, ReadOptions::default(), "line 1: a row exceeds the limit of 64 MiB");
}

#[test]
fn parquet_is_read_by_the_names_of_its_columns() {
    use parquet::data_type::{ByteArrayType, Int64Type};
    let schema = "message m { required binary Question (UTF8); required int64 created_at (TIMESTAMP_MICROS); }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap().into();
    let mut file = parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<ByteArrayType>().write_batch(&["Late".into(), "Early".into()], None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int64Type>().write_batch(&[2_500_000, 1_000_000], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let expected = [json!({ "time_s": 1.0, "prompt": "Early" }), json!({ "time_s": 2.5, "prompt": "Late" })];
    assert_eq!(rows(&read(file.into_inner().unwrap())), expected);
}

fn any_row() -> impl Strategy<Value = CorpusRow> {
    let text = || prop_oneof!["[!-~]\\PC{0,12}", Just(r#"{"usage": 1, "choices": []}"#.to_string())];
    let count = || prop::option::of(1u32..5000);
    let message = |role| text().prop_map(move |text| said(role, &text));
    let messages = prop::collection::vec(prop_oneof![message("user"), message("system"), message("assistant")], 1..4);
    let input = prop_oneof![text().prop_map(Input::Text), messages.prop_map(Input::Messages)];
    let think = prop::option::of((0u64..100_000_000_000).prop_map(Nanos));
    let turn = (input, prop::collection::vec(message("assistant"), 0..3), count(), count(), count(), think).prop_map(
        |(input, reply, prompt_tokens, output_tokens, output_limit, think)| Turn {
            reply,
            prompt_tokens,
            output_tokens,
            output_limit,
            think,
            ..input.into()
        },
    );
    let time = prop::option::of(prop_oneof![0u64..1 << 52, 0u64..1 << 62].prop_map(Nanos));
    let api = prop::option::of(Just(Api::Completions));
    let (names, turns) = (prop::option::of("[a-z]{1,5}"), prop::collection::vec(turn, 1..4));
    (time, names, any::<Option<bool>>(), api, turns, any::<Option<u64>>()).prop_map(
        |(time, name, stream, api, mut turns, id)| {
            // With an id, it becomes a row of lengths.
            for turn in turns.iter_mut().filter(|_| id.is_some()) {
                turn.input = Input::Tokens(turn.prompt_tokens.take().unwrap_or(1));
            }
            let fields = stream.map(|flag| ("any".to_string(), json!([flag]))).into_iter().collect();
            let blocks = id.map(|id| Blocks { tokens: 7, ids: vec![id] });
            CorpusRow { time, route: name.clone(), model: name, stream, api, fields, blocks, is_agent: false, turns }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_row_comes_back_as_it_was_written(sample in any_row()) {
        prop_assert_eq!(contents(&read(sample.to_line())), [sample]);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_reason(
        start in prop::sample::select(&["", "time,prompt\n", "{\"turns\":[{\"messages\":[", "[{\"isl\":"][..]),
        rest in "[]\\[{}\",:;\n0-9a/. é-]{0,40}",
    ) {
        let read = read_as(format!("{start}{rest}"), ReadOptions::default());
        prop_assert!(read.map_or_else(|problem| !problem.is_empty(), |corpus| describe(&corpus, 16).samples > 0));
    }
}
