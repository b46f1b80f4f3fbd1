//! `import`.

use super::peers::*;
use super::*;

impl Desk {
    /// The first run that `content` gives, in `r.json`.
    fn import(&self, content: impl ToString) -> (Ran, Value) {
        self.write("in.txt", content.to_string());
        let ran = self.tailmark("import in.txt -o r.json --json");
        let run = if ran.code == 2 { Value::Null } else { ran.json()["runs"][0].clone() };
        (ran, run)
    }
}

fn changed(mut file: Value, fields: Value) -> Value {
    merge(&mut file, &fields);
    file
}

#[test]
fn requests_are_recomputed_and_a_completed_one_without_a_token_is_an_error() {
    let desk = Desk::new();
    let (ran, run) = desk.import(vllm_detailed());
    let expected = [
        ("requests", 5.0),
        ("errors", 2.0),
        ("ttft_p50_ms", 200.0),
        ("tpot_max_ms", 200.0),
        ("worst_gap_p50_ms", 30.0),
        ("e2e_max_ms", 1000.0),
        ("throughput_tok_s", 4.5),
    ];
    expected.iter().for_each(|(key, value)| assert_near(&run["metrics"][key], *value));
    assert_eq!([&run["stated"]["ttft_p50_ms"], &run["stated"]["std_ttft_ms"]], [150.0, 40.0]);
    assert_eq!([&run["errors"][0]["kind"], &run["errors"][1]["kind"]], ["rate_limited", "empty"]);
    assert!(run["metrics"]["lag_p99_ms"].is_null() && run["metrics"]["e2e_p99.9_ms"].is_number());
    ran.assert_refused(0, "1 request that the file counts as completed returned no token");
    ran.assert_refused(0, "unlike tailmark, vllm bench serve times chunks that hold only a role");
    assert_eq!(
        desk.records().iter().map(|it| it.start.millis()).collect::<Vec<_>>(),
        [0.0, 500.0, 1000.0, 1200.0, 1300.0]
    );
    assert!(!(desk.read("r.json") + &desk.read("r.raw/run-001.jsonl")).contains("private"));
}

#[test]
fn without_starts_rates_are_over_the_stated_duration_and_records_say_so() {
    let desk = Desk::new();
    let (_, run) = desk.import(changed(vllm_detailed(), json!({ "start_times": null })));
    assert_near(&run["metrics"]["throughput_tok_s"], 2.25);
    assert!(desk.records().iter().all(|record| record.untimed));
}

#[test]
fn a_count_without_any_chunk_is_no_reply_and_whole_replies_have_no_ttft() {
    let (_, run) = Desk::new()
        .import(changed(vllm_detailed(), json!({ "ttfts": [0.1, 0.2, 0.6, 0, 0], "output_lens": [3, 3, 3, 0, 3] })));
    assert_eq!([&run["metrics"]["errors"], &run["metrics"]["output_tokens"]], [2, 9]);
    let (_, run) = Desk::new().import(changed(vllm_detailed(), json!({ "itls": [[], [], [], [], []] })));
    assert!(
        run["metrics"]["ttft_p50_ms"].is_null()
            && run["metrics"]["e2e_p50_ms"] == 200.0
            && run["origin"]["stream"] == false
    );
}

#[test]
fn a_wait_behind_a_cap_is_latency_only_under_a_rate() {
    let waits = json!({ "queue_times": [0.0, 0.25, 0.0, 0.0, 0.0] });
    let closed = changed(vllm_detailed(), waits);
    assert_near(&Desk::new().import(&closed).1["metrics"]["ttft_p50_ms"], 200.0);
    let (ran, run) = Desk::new().import(changed(closed, json!({ "request_rate": 2.0 })));
    assert_near(&run["metrics"]["ttft_p50_ms"], 450.0);
    ran.assert_refused(0, "leaves the wait behind its cap");
}

#[test]
fn a_rate_of_null_is_an_unknown_load_and_a_bare_infinity_a_closed_loop() {
    let shape = |rate: &str| {
        let file = vllm_summary(1.0).to_string().replace("\"inf\"", rate);
        let desk = Desk::new();
        desk.write("theirs.json", file);
        desk.tailmark("import theirs.json --json").json()["runs"][0]["origin"]["shape"].clone()
    };
    assert_eq!([shape("null"), shape(" Infinity")], [Value::Null, json!({ "kind": "closed", "concurrency": 8 })]);
}

#[test]
fn a_stated_figure_that_the_requests_do_not_give_is_named() {
    let whole = json!({ "completed": 3, "failed": 2, "errors": ["", "", "", "a", "b"], "total_input_tokens": 300 });
    let (ran, run) = Desk::new().import(changed(vllm_detailed(), whole));
    ran.assert_refused(0, "no known definition explains TTFT p50");
    assert_eq!(run["errors"][0]["kind"], "unknown");
}

#[test]
fn a_summary_gives_its_own_figures_and_no_zero_for_a_missing_one() {
    let desk = Desk::new();
    let (_, run) = desk.import(changed(vllm_summary(1.0), json!({ "completed": 990, "mean_tpot_ms": 0.0 })));
    assert_eq!([&run["metrics"]["e2e_p99.9_ms"], &run["metrics"]["errors"]], [900.0, 10.0]);
    assert!(run["metrics"]["tpot_mean_ms"].is_null() && run["metrics"]["std_ttft_ms"].is_null());
    assert!(desk.warns("summary_only") && !desk.path("r.raw").exists());

    desk.import(changed(vllm_summary(1.0), json!({ "completed": 100 }))).0.assert_refused(4, "r.json is unchanged");
    let (ran, run) = desk.import(changed(vllm_summary(1.0), json!({ "total_output_tokens": 0 })));
    ran.assert_refused(4, "r.json is unchanged");
    assert!(run["valid"] == false && run["metrics"]["ttft_p50_ms"].is_null());
}

#[test]
fn lines_of_other_loads_are_kept_and_get_no_mean() {
    let desk = Desk::new();
    let lines = [sglang_line("Infinity", 10.0), sglang_line("4.0", 20.0), sglang_line("4.0", 22.0)];
    let (ran, run) = desk.import(lines.join("\n"));
    ran.assert_refused(0, "not repeats");
    assert!(desk.result()["summary"] == json!({}) && !desk.read("r.json").contains("hunter2"));
    assert!(
        run["origin"]["shape"]["concurrency"] == 8
            && run["origin"]["tool"] == "sglang"
            && run["metrics"]["errors"].is_null()
    );
    for file in ["in.txt", "r.json"] {
        desk.tailmark(&format!("noise {file}")).assert_refused(2, "FILE:N");
        let noise = desk.tailmark(&format!("noise {file}:2 {file}:3 --json")).json();
        assert_eq!([&noise["metrics"]["ttft_p50_ms"]["mean"], &noise["sittings"]], [21.0, 1.0]);
        desk.tailmark(&format!("noise {file}:4")).assert_refused(2, "has 3 runs");
    }
    assert!(desk.tailmark("import in.txt:1").out.contains("errors: not stated"));
}

#[test]
fn guidellm_has_no_gaps_and_its_tpot_is_not_ours() {
    let desk = Desk::new();
    let (_, run) = desk.import(guidellm(&[1000.375, 1001.25, 1001.5], 3));
    // Half of the warm-up's ten later tokens fall inside the window.
    for (key, value) in [("requests", 2.0), ("tpot_p50_ms", 100.0), ("e2e_p50_ms", 1125.0), ("throughput_tok_s", 13.5)]
    {
        assert_near(&run["metrics"][key], value);
    }
    assert!(run["metrics"]["itl_p50_ms"].is_null() && run["metrics"]["worst_gap_p50_ms"].is_null());
    assert_eq!([&run["stated"]["time_per_output_token_p50_ms"], &run["stated"]["e2e_p50_ms"]], [102.3, 1250.0]);
    desk.tailmark("compare r.json in.txt --slo itl_p99:1s").assert_refused(2, "no gaps");

    let (ran, run) = desk.import(guidellm(&[1001.25], 40));
    ran.assert_refused(0, "only 1 of the run's 40 requests");
    assert_eq!([&run["metrics"]["requests"], &run["metrics"]["tpot_p50_ms"]], [40.0, 100.0]);
}

#[test]
fn aiperfs_two_files_are_one_run_whatever_their_names() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("runs/one")).unwrap();
    for (name, content) in [("p.jsonl", aiperf_records()), ("p_aiperf.json", aiperf_summary(2).to_string())] {
        desk.write(&format!("runs/one/{name}"), &content);
        desk.write(&name.replace(['p', '.'], "x"), content);
    }
    desk.write("runs/one/inputs.json", "{}");
    for files in ["runs", "runs/one", "xxjsonl x_aixerfxjson"] {
        let ran = desk.tailmark(&format!("import {files} --json"));
        let runs = ran.json()["runs"].clone();
        for (key, value) in
            [("requests", 3.0), ("ttft_mean_ms", 30.0), ("itl_p50_ms", 10.0), ("throughput_tok_s", 40.0)]
        {
            assert_near(&runs[0]["metrics"][key], value);
        }
        assert!(runs[1].is_null() && warning(&runs[0], "stated_differs").is_none(), "{}", ran.err);
        assert!(runs[0]["origin"]["shape"]["rate"] == 20.0 && runs[0]["errors"][0]["kind"] == "server_error");
        assert!(!ran.out.contains("hunter2"));
    }
    desk.write("runs/one/p_aiperf.json", aiperf_summary(63).to_string());
    desk.tailmark("import runs").assert_refused(0, "only 3 of the run's 64 requests");
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let desk = Desk::new();
    let (_, plain) = desk.import(vllm_detailed());
    let pretty = format!("\u{feff}\r\n{:#}\r\n\r\n", vllm_detailed()).replace(",\n", ",\r\n");
    let utf16: Vec<u8> = pretty.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [pretty.into_bytes(), utf16, json!([vllm_detailed()]).to_string().into_bytes()] {
        desk.write("in.txt", content);
        assert_eq!(desk.tailmark("import in.txt --json").json()["runs"][0], plain);
    }
}

#[test]
fn what_is_damaged_newer_or_no_result_is_refused_with_its_cause() {
    let detailed = |fields| changed(vllm_detailed(), fields).to_string();
    let (line, records) = (sglang_line("1.0", 5.0), aiperf_records());
    let cases = [
        (detailed(json!({ "output_lens": [1] })), "'output_lens' has 1 entries"),
        (detailed(json!({ "ttfts": [100, 200, 600, 0, 50] })), "must be in seconds"),
        (detailed(json!({ "ttfts": [-1, 0, 0, 0, 0] })), "below 0"),
        (detailed(json!({ "completed": 9 })), "its lists hold 5"),
        (detailed(json!({ "request_rate": "n/a" })), "not a rate above 0"),
        (detailed(json!({ "failed": 0.5 })), "not a count"),
        (detailed(json!({ "duration": 0 })), "'duration' must be above 0"),
        (detailed(json!({ "p99_ttft_ms": "300" })), "'p99_ttft_ms' is damaged"),
        (detailed(json!({ "output_throughput": 1e300 })), "exceeds the limit"),
        (format!("{line}\n\n{}", &line[..90]), "is cut off in line 3"),
        (format!("{line}\n{records}"), "line 2: has another format"),
        (records.replace("\"us\"", "\"ticks\""), "line 1: has a time in 'ticks'"),
        (changed(guidellm(&[], 1), json!({ "metadata": { "version": 3 } })).to_string(), "update tailmark"),
        (changed(aiperf_summary(1), json!({ "schema_version": "2.0" })).to_string(), "update tailmark"),
        (r#"{"format": "tailmark/2", "kind": "novel"}"#.into(), "update tailmark"),
        (r#"{"hello": 1}"#.into(), "GuideLLM or AIPerf"),
        (format!("{{\"a\": {}", "[".repeat(100_000)), "is not a result"),
        ("run,ttft_p50_ms\n1,2\n".into(), "is a table"),
    ];
    let desk = Desk::new();
    for (content, cause) in cases {
        desk.import(content).0.assert_refused(2, cause);
    }
    assert!(!desk.path("r.json").exists());
    desk.write("v.json", vllm_summary(1.0).to_string());
    desk.tailmark("import v.json -o ./v.json").assert_refused(2, "exists and is not a plain measurement");
}

#[test]
fn text_from_a_file_is_inert_and_holds_no_key() {
    let desk = Desk::new();
    let error = "\x1b[2J Bearer abcdefgh12345678";
    desk.import(changed(vllm_detailed(), json!({ "model_id": "m\x1b]0;x\x07", "errors": ["", "", "", error, ""] })));
    let ran = desk.command("import in.txt").env("CLICOLOR_FORCE", "1").output().unwrap();
    let all = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap() + &desk.read("r.raw/run-001.jsonl");
    assert!(all.contains("[2J") && !all.contains("\x1b[2J") && !all.contains("\x1b]") && !all.contains("abcdefgh"));
}

#[test]
fn a_token_among_a_tools_settings_is_not_kept() {
    let data = json!([{ "source": "o/d", "prompt_tokens": 50, "load_kwargs": { "token": "hunter2hunter2" } }]);
    let of_guidellm = changed(guidellm(&[1001.0], 1), json!({ "config": { "spec": { "data": data } } }));
    let of_vllm =
        changed(vllm_summary(1.0), json!({ "dataset_name": "hf", "hf_name": "o/d", "hf_token": "hunter2hunter2" }));
    for (file, kept) in [(of_guidellm, "prompt_tokens=50"), (of_vllm, "o/d")] {
        let settings = Desk::new().import(file).1["origin"]["settings"].to_string();
        assert!(settings.contains(kept) && !settings.contains("hunter2"), "{settings}");
    }
}
