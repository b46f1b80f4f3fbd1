//! `sim fit` and `sim predict`, with a simulated server of known costs as the truth.

use super::*;

const TRUTH: &str = "max_model_len = 1024\nmax_num_seqs = 12\nmax_num_batched_tokens = 1024\nkv_tokens = 20000\nstep_ms = 20\n\
                     prefill_us_per_token = 300\ndecode_us_per_seq = 900\ncontext_ns_per_token = 1500\n\
                     attention_ns_per_pair = 60\nrequest_overhead_ms = 7\nstep_jitter = 0.05\nrun_jitter = 0.005\n";
const LOAD: &str =
    "--prompt-tokens 200..500 --output-tokens 20..120 --concurrency 10 --requests 100 --warmup 10 --repeat 4 --json";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("truth.toml", TRUTH);
    desk
}

fn cost(fit: &Value, key: &str) -> f64 {
    fit["costs"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap()["value"].as_f64().unwrap()
}

fn worst_error(fit: &Value, role: &str, metric: &str) -> f64 {
    let trials = fit["trials"].as_array().unwrap().iter().filter(|trial| trial["role"] == role);
    let errors = trials.flat_map(|trial| trial["metrics"].as_array().unwrap()).filter(|it| it["metric"] == metric);
    errors.map(|it| it["error"].as_f64().unwrap().abs()).reduce(f64::max).unwrap()
}

#[test]
fn a_calibration_finds_the_costs_and_predicts_settings_that_it_never_saw() {
    let desk = desk();
    let fit = desk.tailmark("sim fit --sim truth.toml --json").json();
    for (key, truth) in [("step_ms", 20.0), ("prefill_us_per_token", 300.0), ("decode_us_per_seq", 900.0)] {
        assert!((cost(&fit, key) / truth - 1.0).abs() < 0.1, "{}", fit["costs"]);
    }
    assert!(
        worst_error(&fit, "held_out_runs", "throughput_tok_s").max(worst_error(&fit, "held_out_load", "tpot_p50_ms"))
            < 0.06
    );
    assert_eq!([&fit["range"]["sequences"], &fit["range"]["prefill_tokens"]], [12, 1024]);

    for setting in ["max_num_seqs=3", "max_num_batched_tokens=96", "kv_tokens=2600"] {
        let [truth, twin] = ["truth", "profile"]
            .map(|it| desk.tailmark(&format!("sim predict --sim {it}.toml --set {setting} {LOAD}")).json());
        for key in ["throughput_tok_s", "tpot_p50_ms", "ttft_mean_ms"] {
            let [truth, twin] = [&truth, &twin].map(|result| result["summary"][key]["mean"].as_f64().unwrap());
            assert!((twin / truth - 1.0).abs() < 0.06, "{setting}: {key} is {twin}, not {truth}");
        }
        assert!(
            twin["simulated"] == true && twin["warnings"].to_string().contains("largest held-out errors: throughput")
        );
        assert!(!twin.to_string().contains("outside_fit"));
    }
    let wide =
        desk.tailmark("sim predict --sim profile.toml --set max_num_seqs=64 --concurrency 40 --requests 80 --warmup 0");
    assert!(
        wide.out.contains("SIMULATED") && wide.err.contains("up to 40 sequences in a step, against 12"),
        "{}",
        wide.err
    );
    let long = "--set kv_tokens=99000 --concurrency 12 --prompt-tokens 900 --output-tokens 100 --requests 24";
    assert!(desk.tailmark(&format!("sim predict --sim profile.toml {long}")).err.contains("context in a whole step"));

    let whole = desk.read("profile.raw/a-few-users.json");
    desk.tailmark(
        "sim fit --sim truth.toml --max-total-tokens 40000 --max-concurrency 4 --longest-prompt 128 --repeat 50",
    );
    assert!(
        desk.read("profile.raw/a-few-users.json") == whole
            && desk.path("profile.raw/a-few-users.partial.json").exists()
    );
    desk.tailmark("sim predict --sim profile.toml --url http://localhost:1").assert_refused(2, "cannot be used with");
}

#[test]
fn a_costs_bounds_allow_for_the_luck_of_whole_runs() {
    let desk = desk();
    let held = |seed: u32| {
        let fit = desk.tailmark(&format!("sim fit --sim truth.toml --set jitter_seed={seed} --json")).json();
        let holds = |(key, truth): &(&str, f64)| {
            let own = fit["costs"].as_array().unwrap().iter().find(|it| it["key"] == *key).unwrap();
            (cost(&fit, key) / truth).ln().abs() <= own["within_factor"].as_f64().unwrap().ln()
        };
        [("step_ms", 20.0), ("prefill_us_per_token", 300.0)].into_iter().filter(holds).count()
    };
    desk.write("truth.toml", TRUTH.replace("run_jitter = 0.005", "run_jitter = 0.07"));
    assert!((0..8).map(held).sum::<usize>() >= 14);
}

#[test]
fn each_load_goes_by_its_own_file_and_a_copy_is_no_repeat() {
    let desk = desk();
    std::fs::create_dir(desk.path("all")).unwrap();
    for tokens in [64, 300] {
        let load = format!("--requests 16 --warmup 0 --repeat 1 --prompt-tokens {tokens} --output-tokens 8");
        desk.tailmark(&format!("run --sim truth.toml {load} -o all/{tokens}.json"));
    }
    let loads = |files: &str| {
        let fit = desk.tailmark(&format!("sim fit {files} --json")).json();
        fit["trials"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["load"], it["role"], it["runs"]]))
            .collect::<Vec<_>>()
    };
    let (short, long) = (json!(["all/64.json", "fitted", 1]), json!(["all/300.json", "fitted", 1]));
    let of_folder = loads("all");
    assert!(of_folder.len() == 2 && of_folder.contains(&short) && of_folder.contains(&long), "{of_folder:?}");
    assert_eq!(loads("all/64.json all/64.json"), [short]);
}

#[test]
fn stored_results_are_fitted_and_a_corpus_is_replayed_from_its_records() {
    let desk = desk();
    let row = |at: u32| {
        json!({ "prompt": "word ".repeat(40 + 37 * at as usize % 300), "max_tokens": 5 + at * 7 % 40 }).to_string()
            + "\n"
    };
    desk.write("rows.jsonl", (0..40).map(row).collect::<String>());
    let short = "--sim truth.toml --warmup 0 --requests 40 --repeat 3";
    desk.tailmark(&format!("run {short} --corpus rows.jsonl --rate 3 -o corpus.json"));
    desk.tailmark(&format!("sweep {short} --concurrency 1,8 --output-tokens 8..24 -o sweep.json"));
    desk.tailmark(&format!("run {short} --concurrency 6 --set max_num_seqs=2 --output-tokens 16 -o check.json"));
    let ran =
        desk.tailmark("sim fit corpus.json sweep.json --check check.json --set request_overhead_ms=7 -o p.toml --json");
    let fit = ran.json();
    assert_eq!((fit["trials"].as_array().unwrap().len(), cost(&fit, "request_overhead_ms")), (7, 7.0), "{}", ran.err);
    assert!(
        worst_error(&fit, "held_out_runs", "e2e_p95_ms").max(worst_error(&fit, "held_out_load", "throughput_tok_s"))
            < 0.06,
        "{fit}"
    );
    assert!(desk.read("p.toml").contains("max_num_seqs = 12") && desk.read("p.toml").contains("[fit.range]"));

    std::fs::remove_dir_all(desk.path("corpus.raw")).unwrap();
    desk.tailmark("sim fit corpus.json").assert_refused(4, "its lengths are only in its records");
}

#[test]
fn a_fit_refuses_what_would_lose_a_file_or_flatter_it() {
    let desk = desk();
    desk.tailmark("run --sim truth.toml --warmup 0 --requests 10 --repeat 1 -o r.json");
    desk.tailmark("run --sim --warmup 0 --requests 10 --repeat 1 --set model=other -o other.json");
    let mut real = desk.result();
    real["simulated"] = json!(false);
    desk.write("real.json", real.to_string());
    desk.write("empty.toml", "\n");
    let refusals = [
        ("sim fit r.json -o r.json", "a profile is TOML"),
        ("sim fit r.json -o truth.toml", "is not a fitted profile"),
        ("sim predict --sim truth.toml -o truth.toml", "exists and is not a plain measurement"),
        ("sim fit real.json --check r.json", "r.json is simulated and real.json is not"),
        ("sim fit r.json --check other.json", "a profile describes one model"),
        ("sim fit r.json --check r.json", "would check nothing"),
        ("sim predict --sim empty.toml", "is empty"),
        ("sim fit r.json --max-time 1m", "cannot be used with"),
        ("sim fit --url http://127.0.0.1:1 --api embeddings", "no model of embeddings"),
    ];
    refusals.into_iter().for_each(|(command, why)| desk.tailmark(command).assert_refused(2, why));
    assert_eq!(desk.read("truth.toml"), TRUTH);
    desk.tailmark("sim fit --sim truth.toml --max-time 1s")
        .assert_refused(4, "nothing to fit: the calibration stopped");
}

#[test]
fn single_runs_of_one_load_are_repeats_and_a_files_server_is_no_hindrance() {
    let desk = desk();
    let load = "--sim truth.toml --warmup 0 --requests 20 --output-tokens 8 --repeat 1";
    (0..3).for_each(|day| _ = desk.tailmark(&format!("run {load} -o days/{day}.json")));
    desk.write("tailmark.toml", "url = \"http://127.0.0.1:1\"\ntimeout = \"1m\"\n");
    let fit = desk.tailmark("sim fit days/0.json days/1.json days/2.json --set max_num_seqs=3 --json").json();
    let runs: Vec<_> = fit["trials"].as_array().unwrap().iter().map(|trial| &trial["runs"]).collect();
    assert_eq!(runs, [2, 1]);
    assert!(fit["warnings"].to_string().contains("showed max_num_seqs=12, which overrides"), "{fit}");
}

#[test]
fn a_long_overloaded_run_does_not_slow_the_costs() {
    let desk = desk();
    let load = "--rate 40 --requests 12000 --prompt-tokens 100 --output-tokens 2..4 --warmup 0 --repeat 1";
    desk.tailmark(&format!("run --sim truth.toml {load} -o r.json"));
    let fixed = "step_ms=20,prefill_step_ms=0,batch_step_ms=0,decode_us_per_seq=900,context_ns_per_token=1500,\
                 attention_ns_per_pair=60,request_overhead_ms=7,step_jitter=0.05";
    let fit = desk.tailmark(&format!("sim fit r.json --set {fixed} --json")).json();
    assert!((cost(&fit, "prefill_us_per_token") / 300.0 - 1.0).abs() < 0.05, "{fit}");
}

#[test]
fn a_queue_is_not_taken_for_slow_prefill() {
    let desk = desk();
    let load = "--rate 100 --requests 1500 --prompt-tokens 400 --output-tokens 4 --warmup 0 --repeat 1";
    desk.tailmark(&format!("run --sim truth.toml {load} -o r.json"));
    assert!(worst_error(&desk.tailmark("sim fit r.json --json").json(), "fitted", "throughput_tok_s") < 0.05);
}

#[test]
fn a_noisy_profile_is_no_sign_of_modes() {
    let load = "--set run_jitter=0.07 --concurrency 8 --requests 50 --grid max_num_seqs=2,4 --json";
    let sweep = desk().tailmark(&format!("sim sweep --sim truth.toml {load}")).json();
    assert!(sweep["settings"].as_array().unwrap().len() == 3 && !sweep.to_string().contains("has a CV of"));
}

#[test]
fn a_fit_on_one_narrow_run_says_how_little_it_knows() {
    let desk = desk();
    desk.tailmark(
        "run --sim truth.toml --warmup 0 --requests 20 --concurrency 1 --output-tokens 8 --repeat 1 -o r.json",
    );
    let mut result = desk.result();
    result["environment"]["server"]["settings"] = json!({});
    desk.write("r.json", result.to_string());
    let said = desk.tailmark("sim fit r.json").err;
    let doubts = [
        "do not determine",
        "decode_us_per_seq",
        "no run was held out",
        "the preset's noise is used",
        "did not show its kv_tokens, max_num_batched_tokens",
    ];
    let repeated = desk.tailmark("sim predict --sim profile.toml --requests 10 --set run_jitter=0.07").err;
    assert!(doubts.iter().all(|it| said.contains(it) && repeated.contains(it)), "{said}{repeated}");
    assert!(repeated.contains("simulate with --repeat 13"), "{repeated}");
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_cpp_is_calibrated() {
    let (desk, url) = (Desk::new(), std::env::var("TAILMARK_TEST_LLAMA").unwrap());
    let ran =
        desk.tailmark(&format!("sim fit --url {url} --wait 10m --longest-prompt 128 --max-concurrency 2 --repeat 1"));
    assert!(ran.code == 0 && ran.err.contains("this is llama.cpp"), "{}", ran.err);
    assert!(
        desk.read("profile.toml").contains("max_num_seqs = 8")
            && desk.path("profile.raw/one-user-short-prompts.json").exists()
    );
}
