//! `corpus stats` and `corpus export`.

use super::*;

const TRACE: &str = "Timestamp,Model,Request tokens,Response tokens\n5,a,400,10\n45,a,1000,30\n105,b,100,20\n";

#[test]
fn stats_has_its_fields_from_a_file_a_flag_or_a_pipe() {
    let desk = Desk::new();
    desk.write("t.csv", TRACE);
    let piped: Ran = desk.command_after("exec < t.csv", "corpus stats - --json").output().unwrap().into();
    for ran in [desk.tailmark("corpus stats t.csv --json"), desk.tailmark("corpus stats --file t.csv --json"), piped] {
        let stats = ran.json();
        let prompts =
            ["mean", "p50", "p95", "p99", "max"].map(|key| stats["prompt_tokens"][key].as_f64().unwrap().round());
        assert_eq!(prompts, [500.0, 400.0, 940.0, 988.0, 1000.0]);
        assert_eq!(
            [&stats["samples"], &stats["output_tokens"]["sum"], &stats["duration_s"]],
            [&json!(3), &json!(60), &json!(100.0)]
        );
        assert!(stats["shared_prefix"].is_null() && ran.err.is_empty(), "{}", ran.err);
    }
}

#[test]
fn an_estimate_is_labelled_and_a_tokenizer_counts_the_template() {
    let desk = Desk::new();
    let chat = json!([{ "role": "system", "content": "a b c" }, { "role": "user", "content": "d e" }]);
    desk.write(
        "c.jsonl",
        json!({ "route": "x\u{1b}[2J", "messages": chat, "tools": [{ "a": 1, "b": "<" }] }).to_string(),
    );
    let estimated = desk.tailmark("corpus stats c.jsonl");
    assert!(
        estimated.out.contains("estimated")
            && estimated.err.contains("--tokenizer")
            && !estimated.out.contains('\u{1b}')
    );
    let model = json!({ "type": "WordLevel", "vocab": { "<unk>": 0 }, "unk_token": "<unk>" });
    desk.write("tokenizer.json", json!({ "pre_tokenizer": { "type": "WhitespaceSplit" }, "model": model }).to_string());
    let counted = || desk.tailmark("corpus stats c.jsonl --tokenizer . --json").json()["prompt_tokens"]["sum"].clone();
    assert_eq!(counted(), 1 + 4 + 3);
    desk.write(
        "chat_template.jinja",
        "{{ tools | tojson }} {% for m in messages %}< {{ m.role }} {{ m.content }} {% endfor %}go",
    );
    assert_eq!(counted(), 4 + 5 + 4 + 1);
}

#[test]
fn a_count_is_exact_only_where_the_template_rendered() {
    let desk = Desk::new();
    desk.write("c.jsonl", json!({ "messages": [{ "role": "user", "content": "a b" }] }).to_string());
    let model = json!({ "type": "WordLevel", "vocab": { "<unk>": 0 }, "unk_token": "<unk>" });
    desk.write("tokenizer.json", json!({ "pre_tokenizer": { "type": "WhitespaceSplit" }, "model": model }).to_string());
    let assert_count = |tokens: u32, fault: Option<&str>| {
        let ran = desk.tailmark("corpus stats c.jsonl --tokenizer . --json");
        let stats = ran.json();
        assert_eq!(stats["prompt_tokens"]["sum"], tokens, "{}", ran.err);
        assert_eq!(stats["estimated"]["prompt_tokens"], fault.is_some(), "{}", ran.err);
        assert!(ran.err.contains(fault.unwrap_or("")), "{}", ran.err);
    };
    assert_count(3, Some("has no chat template"));
    for (start, fault) in [
        ("{%- generation -%} x {% endgeneration %}", None),
        ("{% if tools is iterable and tools | length > 0 %}y y{% else %}x{% endif %}", None),
        ("{% if 'a' is sequence %}{{ {'a': 1, 'b': 2} | tojson(separators=(',', ':')) }}{% endif %}", None),
        ("{% unknown %}", Some("fails on its line 1")),
        (
            "{% if 'a b' in messages[0].content %}{{ raise_exception(messages) }}{% endif %}",
            Some("fails on its line 1"),
        ),
    ] {
        desk.write("chat_template.jinja", format!("{start} < {{{{ messages[0].content }}}} >"));
        assert_count(if fault.is_some() { 3 } else { 5 }, fault);
    }
    desk.write("chat_template.jinja", "< < {% for part in messages[0].content %}{{ part.text }}{% endfor %} >");
    assert_count(5, None);
}

#[test]
fn an_export_has_no_keys_of_a_data_sets_own() {
    let desk = Desk::new();
    let asked = json!({ "role": "user", "content": "Hi", "hashed_ip": "x", "country": "NZ", "header": { "a": "b" } });
    desk.write("c.jsonl", json!({ "conversation": [asked] }).to_string());
    let ran = desk.tailmark("corpus export c.jsonl --redact");
    assert_eq!(ran.json(), json!({ "messages": [{ "role": "user", "content": "Hi" }] }));
    assert!(ran.err.contains("messages.hashed_ip"), "{}", ran.err);
}

#[test]
fn bad_input_is_named_and_leaves_an_older_export_alone() {
    let desk = Desk::new();
    desk.write("t.csv", format!("{TRACE}110,b,many,20\n"));
    desk.write("out.jsonl", "older");
    desk.tailmark("corpus export t.csv --output out.jsonl").assert_refused(2, "t.csv: line 5: prompt_tokens 'many'");
    desk.tailmark("corpus export t.csv --output ./t.csv").assert_refused(2, "is the input file");
    desk.tailmark("corpus stats absent.csv").assert_refused(2, "absent.csv: can't be read");
    assert_eq!(desk.read("out.jsonl"), "older");
    let ran = desk.tailmark("corpus export t.csv --skip-bad-lines --route a --sample 1 --output out.jsonl.zst");
    assert!(ran.out.contains("1 of 2 samples") && ran.err.contains("skipped 1 bad line"), "{}", ran.err);
    assert_eq!(
        desk.tailmark("corpus stats out.jsonl.zst --json").json()["models"],
        json!([{ "name": "a", "samples": 1 }])
    );
    let piped = desk.tailmark("corpus export t.csv --skip-bad-lines --route b");
    assert_eq!(piped.json(), json!({ "time_s": 105.0, "model": "b", "prompt_tokens": 100, "output_tokens": 20 }));
}

#[test]
fn a_file_of_the_hub_is_fetched_once() {
    let hub = Mock::raw(|request, out| match request.path.as_str() {
        "/datasets/org/set/resolve/v1/data/a%2Bb.json" => out.json(200, &json!(["One", "Two"])),
        _ => out.json(404, &json!({})),
    });
    let desk = Desk::new();
    let stats = |place: &str| -> Ran {
        let mut command = desk.command(&format!("corpus stats hf://datasets/org/{place} --json"));
        command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", hub.url()).env("HF_HOME", desk.path("hub"));
        command.output().unwrap().into()
    };
    assert_eq!([0, 1].map(|_| stats("set@v1/data/a+b.json").json()["samples"].clone()), [2, 2]);
    stats("set/../../x").assert_refused(2, "hf://datasets/OWNER/NAME/PATH");
    assert_eq!(hub.requests().len(), 1);
    stats("set/absent.csv").assert_refused(2, "HTTP 404");
}

fn published_stats(file: &str) -> Value {
    let folder = std::env::var("TAILMARK_TEST_DATA").unwrap();
    Desk::new().tailmark(&format!("corpus stats {folder}/data/{file} --json")).json()
}

/// The figures come from a script that shares nothing with tailmark.
#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_traces_give_their_reference_figures() {
    let traces = [
        (
            "mooncake/conversation_trace.jsonl",
            "3000 987.000 40550180 13516.73 7993.0 94766.27 1048832 349.61 361.5 1079.10 25332 80619",
        ),
        (
            "mooncake/arxiv_trace_1000.jsonl",
            "1000 177.098 9792030 9792.03 6558.0 77828.14 199084 199.08 34.0 831.04 7479 19686",
        ),
        (
            "azure-llm-2023/AzureLLMInferenceTrace_code.csv",
            "8819 3435.948 18059974 2047.85 1469.0 7436.00 245896 27.88 13.0 251.46",
        ),
        ("burstgpt/burstgpt_head.csv", "3 113.000 1976 658.67 472.0 1074.70 524 174.67 230.0 275.08"),
    ];
    for (file, reference) in traces {
        let stats = published_stats(file);
        let lengths =
            ["prompt_tokens", "output_tokens"].map(|side| ["sum", "mean", "p50", "p99"].map(|key| &stats[side][key]));
        let blocks = ["seen", "blocks"].map(|key| &stats["blocks_seen_before"][key]);
        let found = [&stats["samples"], &stats["duration_s"]].into_iter().chain(lengths.concat()).chain(blocks);
        for (found, expected) in found.zip(reference.split(' ')) {
            let places = expected.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            assert_eq!(format!("{:.places$}", found.as_f64().unwrap()), expected, "{file}");
        }
    }
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_data_sets_give_their_rows_and_turns() {
    for (file, samples, requests) in [
        ("sharegpt-format/dummy_conversation.json", 500, 1000),
        ("sharegpt-format/mt_bench_question.jsonl", 80, 160),
        ("gsm8k/test.jsonl", 1319, 1319),
        ("openai-batch/openai_example_batch.jsonl", 2, 2),
        ("openai-batch/aibrix_sample_job_input.jsonl", 10, 10),
        ("openai-batch/toy_chat_fine_tuning.jsonl", 5, 8),
    ] {
        let stats = published_stats(file);
        assert_eq!([&stats["samples"], &stats["requests"]], [samples, requests], "{file}");
    }
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_agent_traces_give_their_calls_sessions_and_whole_prompts() {
    for (file, expected) in [
        ("weka/trace_0057.json", [8, 1, 0, 114_011, 1821]),
        ("weka/trace_0165.json", [7, 1, 0, 134_786, 1545]),
        ("weka/trace_0274.json", [105, 1, 3, 5_990_912, 48_868]),
        ("weka/trace_0291.json", [32, 1, 2, 2_254_119, 19_504]),
        ("weka", [152, 4, 5, 8_493_828, 71_738]),
        ("tracelab/multi_session_large.csv", [303, 48, 0, 1_150_397, 58_678]),
    ] {
        let stats = published_stats(&format!("agents/{file}"));
        let keys = ["/samples", "/sessions", "/session_stats/sub_agents", "/prompt_tokens/sum", "/output_tokens/sum"];
        assert_eq!(keys.map(|key| stats.pointer(key).unwrap()), expected.map(Value::from).each_ref(), "{file}");
    }
    let stats = published_stats("agents/mlperf/agentic_coding.jsonl");
    assert_eq!([&stats["samples"], &stats["sessions"]], [279, 5]);
    assert_eq!(format!("{:.1}", stats["session_stats"]["pause_s"]["sum"].as_f64().unwrap()), "214.9");
    for folder_or_file in ["lmcache", "tracelab/round_trace.jsonl"] {
        assert_eq!(published_stats(&format!("agents/{folder_or_file}"))["sessions"], 2);
    }
}

#[test]
fn the_agent_preset_is_a_corpus_and_its_bare_name_keeps_its_meaning() {
    let desk = Desk::new();
    let plan = |flags: &str| {
        desk.tailmark(&format!("run --sim default --requests 20 --json --workload {flags}")).json()["plan"].take()
    };
    let (first, second) = (plan("agent"), plan("agent@2 --scale 1/32"));
    assert_eq!([&first["preset"], &second["preset"], &second["corpus"]["name"]], ["agent@1", "agent@2", "agent@2"]);
    desk.tailmark("run --sim default --workload agent@2 --turns 3").assert_refused(2, "have their own prompts");
}
