//! `export`.

use super::answers::{doubler, quiz};
use super::peers::{assert_near, merge, vllm_detailed};
use super::*;

const RUN: &str = "run --sim --rate 20 --warmup 1s --duration 3s --output-tokens 8 -o r.json";
const HOSTILE: &str = "=1+1|@a;-b <i>\"\x1b[2J\u{9b}\nc";

impl Desk {
    fn rows(&self, args: &str) -> Vec<Value> {
        let ran = self.tailmark(&format!("export {args} --format jsonl"));
        assert_eq!(ran.code, 0, "{}", ran.err);
        ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Puts [`HOSTILE`] into the model's name and the first request's error.
    fn spoil(&self) {
        let mut result = self.result();
        result["plan"]["target"]["model"] = HOSTILE.into();
        self.write("r.json", result.to_string());
        let mut records = self.records();
        let first = records.iter_mut().find(|record| record.phase == tailmark_core::Phase::Measured).unwrap();
        first.outcome = tailmark_core::Failure::http(500, HOSTILE).into();
        self.write("r.raw/run-001.jsonl", records.iter().map(|it| format!("{}\n", json!(it))).collect::<String>());
    }

    /// The requests of each run in `r.json` give that run's own count and slowest TTFT. Returns the runs.
    #[track_caller]
    fn assert_requests_fit_runs(&self) -> Vec<Value> {
        let (runs, requests) = (self.rows("r.json"), self.rows("r.json --requests"));
        for run in &runs {
            let own: Vec<_> = requests.iter().filter(|request| request["run"] == run["run"]).collect();
            let slowest = own.iter().filter_map(|request| request["ttft_ms"].as_f64()).reduce(f64::max);
            assert_eq!((Some(own.len() as f64), slowest), (run["requests"].as_f64(), run["ttft_max_ms"].as_f64()));
        }
        runs
    }
}

fn measured() -> Desk {
    let desk = Desk::new();
    assert_eq!(desk.tailmark(RUN).code, 0);
    desk
}

#[test]
fn many_files_and_folders_make_one_table_that_names_each_rows_file() {
    let desk = measured();
    std::fs::create_dir_all(desk.path("all/deeper")).unwrap();
    for name in ["base", "new1", "deeper/new2"] {
        desk.tailmark(&RUN.replace("r.json", &format!("all/{name}.json --repeat 2")));
    }
    desk.write("all/torn.json", &desk.read("r.json")[..500]);
    desk.write("all/package.json", "{\"name\": \"other\"}");
    let places = |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["file"], row["run"])));
    let runs = desk.rows("all/base.json r.json");
    let of_r = [r#""r.json" 1"#, r#""r.json" 2"#, r#""r.json" 3"#];
    assert_eq!(places(&runs), [&[r#""all/base.json" 1"#, r#""all/base.json" 2"#][..], &of_r].concat());
    assert_eq!(runs[2]["started_at"], desk.result()["started_at"]);
    assert!(desk.rows("r.json")[0].get("file").is_none());

    let (runs, requests) = (desk.rows("all all/base.json"), desk.rows("all --requests"));
    assert_eq!(runs.len(), 6);
    for run in &runs {
        let own = requests.iter().filter(|it| (&it["file"], &it["run"]) == (&run["file"], &run["run"]));
        assert_eq!(Some(own.count() as f64), run["requests"].as_f64());
    }
    let ran = desk.tailmark("export all -o all.csv");
    ran.assert_refused(0, "Wrote 6 runs of 3 files");
    assert!(ran.err.contains("all/torn.json: is a damaged result") && !ran.err.contains("package"), "{}", ran.err);
    assert_eq!(desk.tailmark("noise all.csv --json").json()["sittings"], 3);
    desk.tailmark("export all -o all/new1.json --format csv").assert_refused(2, "holds a measurement");
    desk.tailmark("export r.raw").assert_refused(2, "holds no result");
}

#[test]
fn every_kind_of_result_with_runs_gives_its_own_requests() {
    let desk = measured();
    assert_eq!(desk.assert_requests_fit_runs().len(), 3);
    assert_eq!(desk.rows("r.json --run 1 --requests --all-phases").len(), desk.records().len());

    let desk = Desk::new();
    desk.tailmark("sweep --sim --concurrency 1,4 --warmup 0 --duration 2s --repeat 2 -o r.json");
    let levels: Vec<_> = desk.assert_requests_fit_runs().iter().map(|run| run["concurrency"].clone()).collect();
    assert_eq!(levels, [1, 1, 4, 4]);
    desk.tailmark("export r.json -o sweep.csv");
    desk.tailmark("noise sweep.csv").assert_refused(2, "holds different workloads (concurrency: 1, against 4)");
    desk.tailmark("noise sweep.csv --allow-different-workloads").assert_refused(0, "the rows differ in 'setting'");

    let desk = Desk::new();
    let search = "--set max_num_seqs=8,step_ms=40 --output-tokens 32 --slo ttft_p99:1s --search-window 20s --quick";
    desk.tailmark(&format!("capacity --sim {search} --keep-records -o r.json"));
    let (runs, steps) = (desk.assert_requests_fit_runs(), desk.result()["steps"].as_array().unwrap().clone());
    assert!(runs.len() > 2 && runs.iter().map(|run| &run["ruling"]).eq(steps.iter().map(|step| &step["ruling"])));

    let (desk, mocks) = (Desk::new(), [healthy(), healthy()]);
    let flags = "--repeat 2 --warmup 0 --requests 2 --concurrency 1 --output-tokens 4 -o r.json";
    desk.tailmark(&format!("experiment --arm old={} --arm new={} {flags}", mocks[0].url(), mocks[1].url()));
    let arms: Vec<_> = desk.assert_requests_fit_runs().iter().map(|run| run["arm"].clone()).collect();
    assert!(arms == ["old", "old", "new", "new"] && desk.rows("r.json:new --requests").len() == 4);
}

#[test]
fn answers_are_rows_too() {
    let (desk, mock) = (quiz(4), doubler(|n| n == 0));
    desk.tailmark(&format!("eval --url {} --data quiz.jsonl -o r.json", mock.url()));
    let rows = desk.rows("r.json");
    let right = rows.iter().filter(|row| row["correct"] == true).count();
    assert_eq!(desk.result()["score"], right as f64 / rows.len() as f64);
    desk.tailmark("export r.json --requests").assert_refused(2, "has answers");

    let mock = healthy();
    desk.tailmark(&format!("drift --url {} --repeat 2 --output-tokens 2 -o d.json", mock.url()));
    let rows = desk.rows("d.json");
    assert!(rows.len() == 100 && rows[1]["pass"] == 2 && rows[1]["answer_hash"].is_string());
}

#[test]
fn runs_read_back_as_a_table_with_their_text_inert() {
    let desk = measured();
    desk.spoil();
    let mut result = desk.result();
    result["runs"][2]["stopped"] = "interrupted".into();
    desk.write("r.json", result.to_string());
    desk.tailmark("export r.json -o out/runs.csv");
    let [table, own] = ["out/runs.csv", "r.json"].map(|file| desk.tailmark(&format!("noise {file} --json")).json());
    let values = |noise: &Value| {
        noise["metrics"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, it)| (key.clone(), it["values"].clone()))
            .collect::<Vec<_>>()
    };
    assert!(table["runs"] == 2 && values(&table) == values(&own));

    let inert = "\"'=1+1|'@a;'-b <i>\"\"\u{fffd}[2J\u{fffd} c\"";
    assert!(desk.read("out/runs.csv").contains(inert) && desk.tailmark("export r.json --requests").out.contains(inert));
    for format in ["jsonl", "vllm"] {
        let out = desk.tailmark(&format!("export r.json --requests --format {format}")).out;
        assert!(out.contains(r"\u001b[2J\u009b") && !out.contains(['\x1b', '\u{9b}']));
    }
    assert_eq!(desk.rows("r.json")[0]["model"], HOSTILE);
}

#[test]
fn vllms_layout_reads_back_with_the_same_figures() {
    let desk = measured();
    for flags in ["", "--requests"] {
        desk.tailmark(&format!("export r.json --format vllm {flags} -o v.json")).assert_refused(0, "3 runs");
        let back = desk.tailmark("import v.json --json").json();
        assert!(back["simulated"] == true && !back.to_string().contains("stated_differs"));
        let gaps = (!flags.is_empty()).then_some("worst_gap_p95_ms");
        for key in ["requests", "throughput_tok_s", "ttft_p95_ms", "tpot_p50_ms", "itl_p99_ms", "e2e_mean_ms"]
            .into_iter()
            .chain(gaps)
        {
            assert_near(&back["summary"][key]["mean"], desk.result()["summary"][key]["mean"].as_f64().unwrap());
        }
        assert_eq!(desk.tailmark("compare r.json v.json").code, 0);
    }
    let one = desk.tailmark("export r.json --format vllm --run 2").json();
    assert_eq!(one["median_ttft_ms"], desk.result()["runs"][1]["metrics"]["ttft_p50_ms"]);
}

#[test]
fn an_import_exports_no_time_that_its_file_lacked() {
    let (desk, mut file) = (Desk::new(), vllm_detailed());
    merge(&mut file, &json!({ "start_times": null }));
    desk.write("v.json", file.to_string());
    let first = &desk.rows("v.json --requests")[0];
    assert!(first["ttft_ms"] == 100.0 && first["start_s"].is_null() && first["lag_ms"].is_null());
    desk.tailmark("export v.json --requests --format vllm -o again.json");
    let [before, after] =
        ["v", "again"].map(|name| desk.tailmark(&format!("import {name}.json --json")).json()["runs"][0].clone());
    assert!(
        before["metrics"] == after["metrics"]
            && before["errors"] == after["errors"]
            && after["origin"]["tool"] == "vllm"
    );
}

#[test]
fn exported_tables_keep_their_setting_and_say_that_they_are_simulated() {
    let desk = Desk::new();
    for (name, users) in [("a", 2), ("b", 2), ("c", 8)] {
        desk.tailmark(&format!("run --sim --warmup 0 --requests 16 --concurrency {users} -o {name}.json"));
        desk.tailmark(&format!("export {name}.json -o {name}.csv"));
    }
    desk.tailmark("noise a.csv").assert_refused(0, "rows are simulated");
    for ending in ["csv", "json"] {
        desk.tailmark(&format!("compare a.csv c.{ending}")).assert_refused(2, "different workloads");
        assert!(!desk.tailmark(&format!("compare a.csv b.{ending}")).err.contains("workloads differ"));
    }
}

#[test]
fn a_failed_export_names_its_cause_and_replaces_nothing() {
    let desk = measured();
    desk.write("old.csv", "kept");
    desk.write("copy.json", desk.read("r.json"));
    desk.write("cut.json", &desk.read("r.json")[..500]);
    desk.write("new.json", desk.read("r.json").replace("tailmark/1", "tailmark/2"));
    desk.write("r.raw/run-003.jsonl", "");
    desk.write("sglang.jsonl", super::peers::sglang_line("Infinity", 100.0));
    for _ in 0..2 {
        assert_eq!(desk.tailmark("export r.json --format vllm -o again.json").code, 0);
    }
    let cases = [
        ("r.json -o sglang.jsonl", "holds a measurement"),
        ("copy.json -o r.raw/run-001.jsonl", "holds a measurement"),
        ("r.json --requests -o old.csv", "run-003.jsonl: holds 0 measured requests"),
        ("copy.json --requests -o old.csv", "only runs can be exported"),
        ("cut.json -o old.csv", "cut.json: is not a result"),
        ("new.json", "update tailmark"),
        ("r.json --run 4", "has 3 runs"),
        ("r.json -o out.xlsx", "is not a known format"),
        ("r.json --format vllm -o copy.json", "holds a measurement"),
        ("r.json -o r.raw/run-001.jsonl", "holds a measurement"),
        ("r.json -o /dev/full", "can't be written"),
    ];
    for (args, cause) in cases {
        desk.tailmark(&format!("export {args}")).assert_refused(2, cause);
    }
    assert_eq!(desk.read("old.csv"), "kept");
}

#[test]
#[ignore = "needs Python with pandas and pyarrow"]
fn pandas_reads_every_format_with_its_types() {
    const SCRIPT: &str = "
import json, sys, pandas
name = sys.argv[1]
readers = {'csv': pandas.read_csv, 'jsonl': lambda it: pandas.read_json(it, lines=True), 'parquet': pandas.read_parquet}
rows = readers[name.split('.')[1]](name)
print(json.dumps({
    'rows': len(rows), 'ttft': rows[rows.run == 2].ttft_ms.quantile(0.95), 'message': rows.error_message.dropna().iloc[0],
    'kinds': [rows[column].dtype.kind for column in ['id', 'counted', 'e2e_ms']], 'missing': int(rows.e2e_ms.isna().sum()),
}))";
    let desk = Desk::new();
    // More than one group of rows in Parquet.
    desk.tailmark(
        "run --sim --warmup 0 --requests 17000 --repeat 2 --prompt-tokens 16..64 --output-tokens 2 -o r.json",
    );
    desk.spoil();
    for name in ["t.csv", "t.jsonl", "t.parquet"] {
        desk.tailmark(&format!("export r.json --requests -o {name}")).assert_refused(0, "34,000 requests");
        let mut python = Command::new(std::env::var("TAILMARK_TEST_PYTHON").unwrap());
        let read = Ran::from(python.current_dir(desk.path("")).args(["-c", SCRIPT, name]).output().unwrap()).json();
        assert_eq!(
            [&read["rows"], &read["missing"], &read["kinds"]],
            [&json!(34_000), &json!(1), &json!(["i", "b", "f"])]
        );
        assert_near(&read["ttft"], desk.result()["runs"][1]["metrics"]["ttft_p95_ms"].as_f64().unwrap());
        assert!(
            read["message"] == HOSTILE || (name == "t.csv" && read["message"].as_str().unwrap().starts_with("'=1+1"))
        );
    }
}

#[test]
fn tables_of_different_loads_are_compared_only_on_request() {
    let desk = Desk::new();
    desk.write("8.csv", "concurrency,throughput_tok_s\n8,1000\n8,1010\n8,990\n");
    desk.write("64.csv", "Users,throughput_tok_s\n64,3830\n64,3820\n64,3840\n");
    desk.write("unknown.csv", "throughput_tok_s\n1000\n1005\n995\n");
    desk.tailmark("run --sim --concurrency 8 --warmup 0 --requests 8 -o r.json");
    for args in ["compare 8.csv 64.csv", "compare r.json 64.csv", "noise 8.csv 64.csv", "run --sim --compare 64.csv"] {
        desk.tailmark(args).assert_refused(2, "different workloads (concurrency: ");
    }
    desk.tailmark("compare 8.csv 64.csv --allow-different-workloads").assert_refused(0, "concurrency: 8, against 64");
    assert_eq!(["8.csv r.json", "8.csv unknown.csv"].map(|it| desk.tailmark(&format!("compare {it}")).code), [0, 0]);
}
