//! `noise`, `compare` and `audit` on other tools' files.

use super::peers::*;
use super::*;

const LUCK: [f64; 5] = [0.99, 1.0, 1.01, 0.995, 1.005];

impl Desk {
    /// Five summaries in `folder`, each with these `fields`.
    fn repeats(&self, folder: &str, factor: f64, fields: &Value) {
        std::fs::create_dir_all(self.path(folder)).unwrap();
        for (number, luck) in LUCK.iter().enumerate() {
            let mut file = vllm_summary(factor * luck);
            merge(&mut file, fields);
            self.write(&format!("{folder}/{number}.json"), file.to_string());
        }
    }
}

fn desk_with_base() -> Desk {
    let desk = Desk::new();
    desk.repeats("base", 1.0, &json!({}));
    desk
}

#[test]
fn folders_of_summaries_get_verdicts_with_a_file_to_a_run() {
    let desk = desk_with_base();
    desk.repeats("slow", 1.3, &json!({}));
    desk.repeats("same", 1.001, &json!({}));
    let gate = "--fail-on-regression ttft_p99:10%,errors:0 --json";
    let ran = desk.tailmark(&format!("compare base slow {gate}"));
    assert_near(&ran.json()["metrics"]["ttft_p99_ms"]["delta"], 0.3);
    assert!(
        ran.code == 1
            && warning(&ran.json(), "different_tools").is_none()
            && warning(&ran.json(), "one_sitting").is_some()
    );
    assert_eq!(desk.tailmark(&format!("compare base same {gate}")).code, 0);

    desk.write("claims.csv", "metric,baseline,current\nttft_p99_ms,300,301\nttft_p99_ms,300,400\n");
    let claims = desk.tailmark("audit claims.csv --noise base --json").json()["claims"].clone();
    assert_eq!([&claims[0]["score"], &claims[1]["score"]], ["inside", "clear"]);
    desk.tailmark("compare base slow --slo ttft_p99:1s").assert_refused(2, "has only a summary");
}

#[test]
fn an_import_reads_like_its_files_and_counts_once_beside_them() {
    let desk = desk_with_base();
    let direct = desk.tailmark("noise base --json").json();
    for _ in 0..2 {
        assert_eq!(desk.tailmark("import base -o base/all.json").code, 0);
    }
    assert_eq!(desk.tailmark("noise base/all.json --json").json(), direct);
    let both = desk.tailmark("noise base --json").json();
    assert!(direct["runs"] == 5 && both["metrics"] == direct["metrics"] && warning(&both, "runs_left_out").is_some());
}

#[test]
fn another_load_or_other_lengths_are_refused_and_nearly_the_same_are_named() {
    let desk = desk_with_base();
    let cases = [
        (json!({ "max_concurrency": 16 }), 2, "load: concurrency 8, against concurrency 16"),
        (json!({ "backend": "openai" }), 2, "API: chat, against completions"),
        (json!({ "total_output_tokens": 32_000 }), 2, "mean output tokens: 64, against 32"),
        (json!({ "total_output_tokens": 61_000 }), 0, "mean output tokens: 64, against 61"),
        (json!({ "total_input_tokens": 256_001 }), 0, "different traffic"),
        (json!({ "model_id": "other" }), 0, "two models are compared"),
    ];
    for (fields, code, words) in cases {
        desk.repeats("new", 1.1, &fields);
        desk.tailmark("compare base new").assert_refused(code, words);
    }
}

#[test]
fn tools_are_never_mixed_in_silence() {
    let desk = desk_with_base();
    desk.write("s.jsonl", [sglang_line("Infinity", 100.0), sglang_line("Infinity", 101.0)].join("\n"));
    desk.write("a.jsonl", aiperf_records());
    desk.write("t.csv", "ttft_p50_ms\n100\n101\n");
    desk.tailmark("run --sim --warmup 0 --requests 16 -o own.json");
    let cases = [
        ("compare base s.jsonl", "vllm bench serve (as stated) is compared with SGLang's bench_serving (as stated)"),
        ("compare own.json base", "tailmark is compared with vllm bench serve"),
        ("run --sim --warmup 0 --requests 16 --compare base", "is compared with tailmark"),
        ("compare base t.csv", "is compared with a table"),
        ("noise base s.jsonl", "keep each tool's runs in their own folder"),
        ("compare a.jsonl a.jsonl", "doesn't say what load it sent"),
    ];
    for (command, words) in cases {
        desk.tailmark(command).assert_refused(0, words);
    }
    desk.tailmark("run --sim --concurrency 2 --compare base").assert_refused(2, "different workloads");
}

#[test]
fn requests_in_a_file_give_goodput_and_any_percentile() {
    let desk = Desk::new();
    desk.write("v.json", vllm_detailed().to_string());
    desk.tailmark("import v.json -o r.json");
    let ran = desk.tailmark("compare v.json r.json --slo ttft_p99:300ms --fail-on-regression ttft_p75:5% --json");
    for side in ["baseline", "current"] {
        assert_near(&ran.json()["metrics"]["goodput_tok_s"][side], 3.0);
        assert_near(&ran.json()["metrics"]["ttft_p75_ms"][side], 400.0);
    }
    assert!(warning(&ran.json(), "stated_differs").is_some() && ran.json()["metrics"]["lag_p99_ms"].is_null());
}

#[test]
fn a_gate_does_not_pass_on_summaries_that_may_hide_failures() {
    let desk = Desk::new();
    let write = |name: &str, completed: u32| {
        let line = |(seed, luck): (u32, f64)| {
            let fields = json!({
                "completed": completed, "total_input_tokens": 256 * completed + seed, "total_output_tokens": 64 * completed,
            });
            let mut line: Value = serde_json::from_str(&sglang_line("4", 100.0 * luck).replace("NaN", "1")).unwrap();
            merge(&mut line, &fields);
            format!("{line}\n")
        };
        desk.write(name, (0..).zip(LUCK).map(line).collect::<String>());
    };
    [("all.jsonl", 1000), ("same.jsonl", 999), ("half.jsonl", 500)]
        .iter()
        .for_each(|(name, count)| write(name, *count));
    let gate = |name| desk.tailmark(&format!("compare all.jsonl {name} --fail-on-regression ttft_p50:10%"));
    assert_eq!(gate("same.jsonl").code, 0);
    let ran = gate("half.jsonl");
    assert!(ran.code == 3 && ran.out.contains("doesn't say whether they failed"), "{}", ran.out);
}

#[test]
fn no_run_of_a_folder_is_passed_over_in_silence() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("runs/one")).unwrap();
    desk.write("runs/one/inputs.json", "{}");
    desk.write("runs/one/p_aiperf.json", aiperf_summary(2).to_string());
    desk.write("runs/two_aiperf.json", aiperf_summary(3).to_string());
    desk.write("runs/corpus.jsonl", r#"{"prompt": "hello"}"#);
    assert_eq!(desk.tailmark("noise runs --json").json()["runs"], 2);

    desk.tailmark("run --sim --warmup 0 --requests 4 -o runs/own.json");
    desk.tailmark("import runs -o runs/own.json").assert_refused(2, "own.json: is tailmark's own result");
    desk.write("runs/cut.jsonl", &sglang_line("4", 100.0)[..200]);
    desk.tailmark("noise runs").assert_refused(2, "cut.jsonl: is cut off in line 1");
}
