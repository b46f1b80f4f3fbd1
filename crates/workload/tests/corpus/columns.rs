//! Every column is sent, used or named.

use tailmark_workload::corpus::Turn;

use super::*;

fn only_row(row: Value) -> Value {
    let corpus = read(lines([row]));
    assert_eq!(corpus.origin().unused, [""; 0]);
    rows(&corpus).remove(0)
}

#[test]
fn a_context_and_a_prefix_are_sent_once() {
    for (row, prompt) in [
        (json!({ "input": "Who won?", "context": "Ada won." }), "Ada won.\n\nWho won?"),
        (json!({ "query": "Who won?", "passages": ["Ada won.", "Bob lost."] }), "Ada won.\n\nBob lost.\n\nWho won?"),
        (json!({ "prompt": "Ada won. Who won?", "context": "Ada won." }), "Ada won. Who won?"),
        (json!({ "prompt": "[1] A won. [2] B lost.", "contexts": ["A won.", "B\nlost."] }), "[1] A won. [2] B lost."),
        (json!({ "question": "A won. Who?", "contexts": ["A won.", "B lost."] }), "A won. Who?\n\nB lost."),
        (json!({ "instruction": "Who won?", "context": "Ada won." }), "Who won?\n\nAda won."),
        (json!({ "prompt": "Who won?", "prefix": "Be brief. " }), "Be brief. Who won?"),
    ] {
        assert_eq!(only_row(row), json!({ "prompt": prompt }));
    }
    assert_eq!(rows(&read("prefix,prompt\nBe brief.,Why?\n")), [json!({ "prompt": "Be brief.\n\nWhy?" })]);
    let shared = only_row(json!({ "system": "Be brief.", "prompts": ["Why?"] }));
    assert_eq!(shared["messages"], json!([said("system", "Be brief."), said("user", "Why?")]));
}

#[test]
fn a_history_in_any_form_goes_before_the_prompt() {
    let earlier = [said("user", "Hi"), said("assistant", "Hello")];
    let expected = json!({ "messages": [said("system", "Be brief"), earlier[0], earlier[1], said("user", "Why?")] });
    for history in [
        json!([["Hi", "Hello"]]),
        json!(["Hi", "Hello"]),
        json!([{ "user": "Hi", "bot": "Hello" }]),
        json!(earlier),
        json!([earlier[0], earlier[1], said("user", "Why?")]),
        json!("[('Hi', 'Hello')]"),
        json!("[['Hi' 'Hello']]"),
        json!(earlier).to_string().into(),
    ] {
        assert_eq!(only_row(json!({ "system": "Be brief", "instruction": "Why?", "history": history })), expected);
    }
}

#[test]
fn an_image_is_sent_from_a_url_base64_or_a_file_beside_the_corpus() {
    let (folder, url) = (tempfile::tempdir().unwrap(), "data:image/png;base64,iVBORw0KGgo=");
    let file = folder.path().join("set/rows.jsonl");
    std::fs::create_dir(folder.path().join("set")).unwrap();
    for name in ["set/a.png", "outside.png"] {
        std::fs::write(folder.path().join(name), b"\x89PNG\r\n\x1a\n").unwrap();
    }
    let load = |image: &Value| {
        std::fs::write(&file, json!({ "text": "What?", "image": image }).to_string()).unwrap();
        RawCorpus::load(&ReadOptions { place: file.to_str().unwrap().into(), ..ReadOptions::default() })
    };
    let parts = json!([{ "type": "image_url", "image_url": { "url": url } }, { "type": "text", "text": "What?" }]);
    for image in [json!(url), json!("iVBORw0KGgo="), json!("a.png"), json!([{ "path": "a.png" }])] {
        let corpus = load(&image).unwrap().measure(&ApproxTokenCounter, 1).unwrap();
        assert!(rows(&corpus)[0]["messages"][0]["content"] == parts && corpus.rows()[0].has_images, "{image}");
    }
    for name in ["absent.png", "../outside.png", "rows.jsonl"] {
        assert!(load(&name.into()).is_err_and(|error| error.problem.contains("--column image=")), "{name}");
    }
    let placed = json!([{ "role": "user", "content": [parts[1], { "type": "image" }] }]);
    let row = only_row(json!({ "messages": placed, "images": [url] }));
    assert_eq!(row["messages"][0]["content"], json!([parts[1], parts[0]]));
}

#[test]
fn a_turns_delay_is_its_think_time() {
    let later = json!({ "role": "user", "content": "b", "delay_seconds": 1.5 });
    let corpus = read(lines([
        json!({ "turns": [{ "text": "a" }, { "text": "b", "delay": 1500 }] }),
        json!({ "conversation": [said("user", "a"), said("assistant", "c"), later] }),
    ]));
    assert_eq!([0, 1].map(|row| corpus.turns(row)[1].think), [Some(Nanos::from_millis(1500)); 2]);
    assert!(warnings(&corpus).contains("'delay' was taken as milliseconds"));
    assert_eq!(read(lines([json!({ "prompt": "a", "delay": "slow" })])).origin().unused, ["delay"]);
}

#[test]
fn token_ids_keep_their_shared_prefix() {
    let ids = |own: u32| (0..64).chain(own..own + 20).collect::<Vec<_>>();
    let corpus = read(lines([
        json!({ "prompt": ids(100) }),
        json!({ "input_ids": ids(200) }),
        json!({ "turns": [{ "prompt": ids(300) }, { "prompt": [1] }] }),
    ]));
    let first_turns = [0, 1, 2].map(|row| &corpus.turns(row)[0]).map(|it| (it.prompt_tokens, it.reusable_tokens));
    assert_eq!(first_turns, [(84, 0), (84, 64), (84, 64)]);
}

#[test]
fn rounds_with_a_prefix_length_are_sessions() {
    let corpus = read(
        "session_id,arrival_time,prefix_len,input_len,output_len,tool_wait_after_ms\n\
         0,100,0,50,10,300\n0,100,60,5,10,0\n1,400,0,70,10,9\n1,400,20,5,10,0\n",
    );
    let turns = |row| corpus.turns(row).iter().map(|it| (it.prompt_tokens, it.reusable_tokens)).collect::<Vec<_>>();
    assert_eq!([0, 1].map(turns), [vec![(50, 0), (65, 60)], vec![(70, 0), (25, 20)]]);
    assert_eq!((millis(&corpus), corpus.turns(0)[1].think), (vec![0.0, 300.0], Some(Nanos::from_millis(300))));
    let unshared = read("id,prefix_len,input_len,output_len\n0,0,50,10\n0,90,5,10\n");
    assert_eq!((graph(&unshared, 0)[1].0, graph(&unshared, 0)[1].1), (95, 60));
    assert!(warnings(&unshared).contains("the recorded prefix is more than the session had sent"));
    assert_eq!(read("prefix_len,input_len\n60,5\n").turns(0)[0].prompt_tokens, 65);
    assert_eq!(read("prefix_len,prompt_len\n60,65\n").origin().unused, ["prefix_len"]);
}

#[test]
fn what_is_not_used_is_named_wherever_it_stands() {
    let mut file = vec![json!({ "prompt": "a", "empty": null }); 300];
    file.extend([
        json!({ "prompt": "a", "text": "b", "audio": "a.wav", "context": [1, 2], "seed": "a text", "hash_ids": [1] }),
        json!({ "id": 1, "body": { "prompt": "a", "n": 2 } }),
        json!({ "turns": [{ "prompt": "a", "mood": "calm" }] }),
    ]);
    let corpus = read(lines(file));
    let names = "audio, context, hash_ids, id, n, seed, text, turns.mood";
    assert!(warnings(&corpus).contains(&format!("not used: {names};")), "{}", warnings(&corpus));
    assert_eq!(read("prompt,Team,Notes\na,red,\n").origin().unused, ["Team"]);
}

#[test]
fn messages_keep_only_the_keys_of_an_api() {
    let part = json!({ "type": "text", "text": "Hi", "author": "Ada" });
    let asked = json!({ "role": "user", "content": [part], "hashed_ip": "x", "country": "NZ", "header": { "a": "b" } });
    let corpus = read(lines([json!({ "conversation": [asked, { "from": "gpt", "value": "Hello", "toxic": false }] })]));
    let kept = json!({ "role": "user", "content": [{ "type": "text", "text": "Hi" }] });
    let turn = Turn { reply: vec![said("assistant", "Hello")], ..Input::Messages(vec![kept]).into() };
    assert_eq!(contents(&corpus)[0].turns, [turn]);
    let names = ["author", "country", "hashed_ip", "header", "toxic"].map(|name| format!("messages.{name}"));
    assert_eq!(corpus.origin().unused, names);
}

#[test]
fn bare_functions_become_tools() {
    let function = json!({ "name": "f", "parameters": { "type": "object" } });
    for tools in [json!([function]), json!([function]).to_string().into(), json!([function.to_string()])] {
        let row = only_row(json!({ "prompt": "Go", "tools": tools }));
        assert_eq!(row["fields"]["tools"], json!([{ "type": "function", "function": function }]));
    }
}

#[test]
fn values_outweigh_the_name_of_a_time_column() {
    let read_times = |header: &str, times: [f64; 3]| {
        let corpus = read(format!("{header}\n{}", times.map(|time| format!("{time},5\n")).concat()));
        (millis(&corpus)[2], corpus.origin().is_time_unit_assumed, warnings(&corpus).contains("--time-unit"))
    };
    assert_eq!(read_times("timestamp,input_length", [0.0, 0.25, 12.5]), (12_500.0, true, true));
    assert_eq!(read_times("timestamp,input_length", [0.0, 1.0, 3.0]), (3000.0, true, true));
    assert_eq!(read_times("timestamp,input_length", [0.0, 250.5, 900.0]), (900.0, true, true));
    assert_eq!(read_times("timestamp,input_length", [0.0, 250.0, 900.0]), (900.0, false, true));
    assert_eq!(read_times("timestamp,request_tokens", [0.0, 1000.0, 3000.0]), (3e6, true, true));
    assert_eq!(read_times("timestamp,request_tokens", [0.0, 1.0, 3.0]), (3000.0, false, false));
    assert_eq!(read_times("time_ms,isl", [1.7e9, 1.7e9, 1.7e9 + 3.0]), (3.0, false, true));
}

#[test]
fn the_times_of_rounds_are_judged_by_their_values() {
    let corpus = read("session_id,arrival_time,prefix_len,input_len,output_len\n0,0.000,0,9,9\n1,0.731,0,9,9\n");
    assert!(millis(&corpus) == [0.0, 731.0] && warnings(&corpus).contains("--time-unit"));
}

#[test]
fn token_ids_give_way_to_text_and_to_another_recorded_length() {
    for (file, row, unused) in [
        (r#"{"prompt_tokens": 500, "token_ids": [1, 2, 3]}"#, json!({ "prompt_tokens": 500 }), "token_ids"),
        (r#"{"input": "Real text", "input_ids": [1, 2, 3]}"#, json!({ "prompt": "Real text" }), "input_ids"),
        (r#"{"input_ids": [1], "body": {"prompt": "Real text"}}"#, json!({ "prompt": "Real text" }), "input_ids"),
        ("input_ids,input_tokens\n[ 101 2023 ... 102],4000\n", json!({ "prompt_tokens": 4000 }), "input_ids"),
    ] {
        let corpus = read(file);
        assert_eq!((rows(&corpus), &corpus.origin().unused), (vec![row], &vec![unused.to_string()]));
    }
    assert_eq!(read("input_ids,output_tokens\n[ 1 22  3],5\n").turns(0)[0].prompt_tokens, 3);
    assert_refused("input_ids,output_tokens\n[ 1 ... 3],5\n", ReadOptions::default(), "not a whole list");
}

#[test]
fn placeholders_and_labels_are_no_prompt_text() {
    let corpus = read("prompt,history,context\nho,[],[]\nhu,None,N/A\nhi,\"[['a', 'b']]\",\"['p 1', 'p 2']\"\n");
    let messages = [said("user", "a"), said("assistant", "b"), said("user", "p 1\n\np 2\n\nhi")];
    assert_eq!(rows(&corpus), [json!({ "prompt": "ho" }), json!({ "prompt": "hu" }), json!({ "messages": messages })]);
    assert_eq!(corpus.origin().guessed.values().collect::<Vec<_>>(), ["context", "history"]);
    let corpus = read(lines([json!({ "prompt": "Hi", "history": "true", "prefix": "/v1", "context": "web" })]));
    assert_eq!(rows(&corpus), [json!({ "prompt": "Hi" })]);
    assert!(corpus.origin().unused == ["context", "history", "prefix"] && corpus.origin().guessed.is_empty());
}

#[test]
fn hugging_faces_image_parts_keep_their_urls() {
    for key in ["image", "url"] {
        let row =
            only_row(json!({ "messages": [{ "role": "user", "content": [{ "type": "image", key: "data:x" }] }] }));
        assert_eq!(row["messages"][0]["content"], json!([{ "type": "image_url", "image_url": { "url": "data:x" } }]));
    }
}

#[test]
fn a_logs_keys_in_typed_messages_and_in_pairs_are_named() {
    let typed =
        json!({ "role": "user", "type": "message", "id": "u1", "content": "Hi", "status": "bad", "error": "x" });
    let pair = json!({ "user": "a", "assistant": "b", "docs": "c" });
    let corpus = read(lines([json!({ "messages": [typed] }), json!({ "prompt": "Hi", "history": [pair] })]));
    assert_eq!(rows(&corpus)[0]["messages"], json!([{ "role": "user", "type": "message", "content": "Hi" }]));
    assert_eq!(corpus.origin().unused, ["history.docs", "messages.error", "messages.id", "messages.status"]);
}
