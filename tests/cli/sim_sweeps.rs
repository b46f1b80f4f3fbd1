//! `tailmark sim sweep`

use super::*;

const BRIEF: &str = "sim sweep --warmup 0 --output-tokens 16 --output r.json";
const CAPS: &str = "--concurrency 16 --requests 48 --set max_num_seqs=2 --grid max_num_seqs=1,2,4,16,32";

fn sweep(desk: &Desk, flags: &str) -> Ran {
    desk.tailmark(&format!("{BRIEF} {flags}"))
}

fn having<'a>(result: &'a Value, status: &str) -> Vec<&'a Value> {
    result["settings"].as_array().unwrap().iter().filter(|setting| setting["status"] == status).collect()
}

#[test]
fn figures_are_those_of_a_plain_run_on_any_number_of_threads() {
    let desk = Desk::new();
    let [one, many] =
        [1, 4].map(|threads| sweep(&desk, &format!("{CAPS} --gpu-price 2 --gpus 4 --json --threads {threads}")).json());
    assert_eq!((&one["settings"], &one["effects"]), (&many["settings"], &many["effects"]));
    let best = &one["settings"][one["best"].as_u64().unwrap() as usize];
    assert_eq!((&best["set"], &one["default"]["standing"]), (&json!({ "max_num_seqs": 16 }), &json!("behind")));
    let plain = "run --sim --warmup 0 --output-tokens 16 --concurrency 16 --requests 48 --gpu-price 2 --gpus 4 --json";
    let plain = desk.tailmark(&format!("{plain} --set max_num_seqs=16")).json();
    for key in ["cost_per_mtok", "ttft_p95_ms"] {
        assert!(plain["summary"][key].is_object() && plain["summary"][key] == best["summary"][key], "{key}");
    }
    assert!(one["simulated"] == true && one["cost"] == "cost_per_mtok" && !desk.path("r.raw").exists());
}

#[test]
fn settings_that_are_refused_lose_requests_or_miss_the_slo_are_listed_and_never_best() {
    let desk = Desk::new();
    let grid = "--requests 24 --prompt-tokens 100..900 --grid chunked_prefill=on,off --grid max_num_batched_tokens=512,8192 \
                --grid max_model_len=500,8192 --grid kv_tokens=4000,800000";
    let ran = sweep(&desk, grid);
    assert!(
        ran.code == 0
            && ran.out.starts_with("In simulation")
            && ran.out.contains("\nSIMULATED")
            && ran.out.contains("would refuse"),
        "{}{}",
        ran.out,
        ran.err
    );
    let result = desk.result();
    assert_eq!(["refused", "loses_requests", "feasible"].map(|status| having(&result, status).len()), [10, 4, 2]);
    assert!(having(&result, "loses_requests").iter().all(|it| it["warnings"].to_string().contains("\"errors\"")));
    let ran = sweep(&desk, &format!("{CAPS} --slo ttft_p95:1ms"));
    assert!(
        ran.code == 1 && ran.out.contains("no setting meets the SLO") && desk.result()["best"].is_null(),
        "{}",
        ran.out
    );
}

#[test]
fn a_gentle_load_is_arrival_bound_and_one_that_saturates_all_is_not() {
    let found = |flags: &str| {
        let result = sweep(&Desk::new(), &format!("--requests 100 --repeat 2 --json {flags}")).json();
        (result["arrival_bound"] == true, result["no_setting_matters"] == true)
    };
    assert_eq!(found("--rate 5 --grid max_num_seqs=64,128"), (true, true));
    assert_eq!(found("--rate 5 --prefix-tokens 200 --grid prefix_caching=on,off"), (true, false));
    assert_eq!(found("--rate 500 --set max_num_seqs=2 --grid kv_tokens=100000,200000"), (false, true));
}

#[test]
fn a_pool_that_holds_some_of_the_prefixes_is_at_the_edge_of_eviction() {
    let load = "--concurrency 1 --requests 120 --repeat 1 --prefix-tokens 240 --prefixes 16 --set max_model_len=512";
    let result = sweep(&Desk::new(), &format!("{load} --grid kv_tokens=2400,100000 --json")).json();
    let is_at_edge = |at: usize| result["settings"][at]["modes_likely"].to_string().contains("edge of eviction");
    assert_eq!([0, 1, 2].map(is_at_edge), [false, true, false]);
}

#[test]
fn the_study_has_the_load_and_the_engines_flags_and_replaces_no_other() {
    let desk = Desk::new();
    desk.write("rows.jsonl", (0..60).map(|row| format!("{{\"prompt\": \"row {row}\"}}\n")).collect::<String>());
    desk.write("p.toml", "model = 'x; rm {port}'\nkv_tokens = 16000");
    let flags = "--sim p.toml --corpus rows.jsonl --slo e2e_p90:9s --grid prefix_caching=off --output out/r.json";
    let command = format!("sim sweep --warmup 0 {CAPS} {flags}");
    assert!(desk.tailmark(&command).out.contains("tailmark experiment out/r.confirm.toml"));
    let study: toml::Table = desk.read("out/r.confirm.toml").parse().unwrap();
    // It has the most capacity, though 16 slots serve these 16 users as cheaply.
    assert_eq!(
        study["arm"][1]["command"].as_str().unwrap(),
        "vllm serve MODEL --host 127.0.0.1 --port {port} --max-num-seqs 32 --max-num-batched-tokens 8192 \
         --enable-chunked-prefill --no-enable-prefix-caching --num-gpu-blocks-override 1001 --block-size 16 --max-model-len 8192 \
         --no-async-scheduling"
    );
    assert_eq!((study["arm"][0]["name"].as_str(), study["run"]["concurrency"].as_str()), (Some("default"), Some("16")));
    let prediction = desk.read(&format!("out/{}", study["arm"][1]["predicted"].as_str().unwrap()));
    let prediction: Value = serde_json::from_str(&prediction).unwrap();
    assert!(prediction["simulated"] == true && prediction["environment"]["server"]["settings"]["max_num_seqs"] == "32");
    let ran = desk.tailmark("experiment out/r.confirm.toml --dry-run");
    assert_eq!(ran.code, 0, "{}", ran.err);

    desk.write("out/r.confirm.toml", "edited");
    desk.tailmark(&format!("{command} --model org/name"));
    assert!(
        desk.read("out/r.confirm.toml") == "edited" && desk.read("out/r.confirm-2.toml").contains("serve org/name ")
    );
}

#[test]
fn a_study_takes_its_predictions_whatever_the_load() {
    let loads = [
        "--workload mixed --rate 20 --arrivals gamma:0.5 --duration 3s --vary-seed --seed 7 --gpu-price 2 --gpus 2",
        "--gated 8 --requests 16 --no-stream --api completions --timeout 1m --latency e2e_p75",
        "--turns 2..3 --think-time 1s --concurrency 4,8 --duration 4s --warmup 3 --cache warm --hang-up 10%",
        "--corpus trace.jsonl --replay --speed 2 --max-prompt-tokens 500",
    ];
    let row = |row| format!("{{\"timestamp\": {}, \"input_length\": 90, \"output_length\": 9}}\n", 20 * row);
    for load in loads {
        let desk = Desk::new();
        desk.write("trace.jsonl", (0..30).map(row).collect::<String>());
        let swept = desk.tailmark(&format!("sim sweep --repeat 1 --grid max_num_seqs=1,2 --output r.json {load}"));
        let ran = desk.tailmark("experiment r.confirm.toml --dry-run");
        assert!(ran.code == 0 && !ran.err.contains("warm-up"), "{load}: {}{}", swept.err, ran.err);
    }
}

#[test]
fn report_draws_it_and_commands_that_need_runs_say_so() {
    let desk = Desk::new();
    sweep(&desk, CAPS);
    assert_eq!(desk.tailmark("report r.json -o r.html -o r.md -o r.xml").code, 0);
    for words in ["Simulated cost against latency", "What moves simulated TTFT p95", "from a simulated server"] {
        assert!(desk.read("r.html").contains(words), "{words}");
    }
    assert!(desk.read("r.md").contains("In simulation, the best setting is"));
    for command in ["noise r.json", "compare r.json r.json", "export r.json -o r.csv"] {
        desk.tailmark(command).assert_refused(2, "simulated sweep of settings, which keeps no runs");
    }
}

#[test]
fn ctrl_c_keeps_the_settings_that_were_done() {
    let desk = Desk::new();
    let values = (10..260).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let flags =
        format!("--requests 2000 --threads 1 --grid max_num_seqs={values} --grid block_size=1,2,4,8,16,32,64,128");
    let mut child = desk.command(&format!("{BRIEF} {flags}")).spawn().unwrap();
    let (mut progress, mut line) = (std::io::BufReader::new(child.stderr.take().unwrap()), String::new());
    std::io::BufRead::read_line(&mut progress, &mut line).unwrap();
    signal(&child, nix::sys::signal::SIGINT);
    let (ran, result) = (Ran::from(child.wait_with_output().unwrap()), desk.result());
    assert!(ran.code == 130 && ran.out.contains("so far") && result["partial"] == true, "{line}{}", ran.out);
    assert!(result["settings"][0]["summary"]["ttft_p95_ms"]["n"] == 3 && !having(&result, "not_run").is_empty());
}

#[test]
fn a_bad_grid_is_refused_with_its_cause() {
    let desk = Desk::new();
    desk.write("r.json", "model = 'kept'");
    let many = (1..=50).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let cases = [
        ("--grid max_num_seqs", "expected KEY=A,B"),
        ("--grid step_ms=1,2", "the keys are"),
        ("--grid kv_tokens=16,000", "write 16000 without separators"),
        ("--grid prefix_caching=maybe", "neither on nor off"),
        ("--grid max_num_seqs=1,kv_tokens=2", "a --grid of its own"),
        ("--grid max_num_seqs=1 --grid MAX-NUM-SEQS=2", "twice"),
        (&format!("--grid max_num_seqs={many} --grid block_size={many}"), "2,500 settings"),
        ("--grid max_num_seqs=1 --set kv_tokens=100", "must be at least max_model_len"),
        ("--grid max_num_seqs=1 --http2", "takes no --http2"),
        ("--grid max_num_seqs=1 --sim r.json", "exists and is not a simulated sweep"),
    ];
    cases.iter().for_each(|(flags, words)| sweep(&desk, flags).assert_refused(2, words));
}
