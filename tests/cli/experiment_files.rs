//! What an experiment's file may say, tried without starting anything.

use super::*;

const ARM: &str = "[[arm]]\nname = 'A'\ncommand = 'touch started {port}'\n";

fn dry(text: &str) -> Ran {
    let desk = Desk::new();
    desk.write("s.toml", text);
    desk.tailmark("experiment s.toml --dry-run --json")
}

#[test]
fn a_mistake_is_named_with_its_line_before_anything_starts() {
    let cases = [
        (format!("repeat = 3\n{ARM}"), "line 1: unknown key 'repeat'; did you mean repeats?"),
        (format!("rate = 3\n{ARM}"), "line 1: rate: this is a flag of `run`"),
        (format!("[run]\n\nconcurency = 3\n{ARM}"), "line 3: unknown key 'concurency'; did you mean concurrency?"),
        (format!("[run]\nrate = 'fast'\n{ARM}"), "line 2: --rate: expected requests a second"),
        (format!("[run]\nrequests = 5\nduration = '5s'\n{ARM}"), "line 2"),
        (format!("{ARM}kv_token = 5"), "line 4: unknown key 'kv_token'; did you mean kv_tokens?"),
        (ARM.replace("[[arm]]", "[[arms]]"), "line 1: unknown key 'arms'; did you mean arm?"),
        (ARM.replace("{port}", "{port} {prot}"), "line 3: {prot} is neither"),
        (ARM.replace("{port}", ""), "line 1: this arm's server has no address"),
        (ARM.repeat(2), "line 4: two arms are named 'A'"),
        (
            format!("{ARM}predict = {{ ttft_p95 = '0%..5%' }}"),
            "line 4: ttft_p95: predictions are against the first arm",
        ),
        (
            format!("{ARM}{}predict = {{ tft_p95 = '0%..5%' }}", ARM.replace("'A'", "'B'")),
            "line 7: 'tft_p95' is not a metric",
        ),
        (
            format!("{ARM}{}predict = {{ ttft_p95 = '5%..0%' }}", ARM.replace("'A'", "'B'")),
            "line 7: ttft_p95: '5%..0%' is not a range",
        ),
        (
            format!("fail_on_regression = 'throughput:+5%'\n{ARM}"),
            "line 1: --fail-on-regression: more throughput is better",
        ),
        (
            format!(
                "fail_on_regression = 'errors:0'\n[[stage]]\nname = 's'\narms = 'B'\n{ARM}{}",
                ARM.replace("'A'", "'B'")
            ),
            "line 8: B/s is gated against A",
        ),
        (format!("[[load]]\nname = 'l'\nmax_time = '1s'\n{ARM}"), "line 3: --max-time applies to the whole experiment"),
        (format!("max_cost = 5\n{ARM}"), "line 1: max_cost: nothing has a price"),
        (format!("[preflight]\ngpus = 1\ngpu = 2\n{ARM}"), "line 3: gpu: unknown field"),
        (format!("[matrix]\nslots = [1, 2]\n{ARM}"), "line 2: slots: a matrix list needs"),
        (format!("[[stage]]\nname = 'a'\nneeds = ['a']\n{ARM}"), "line 3: needs: these stages depend on each other"),
        (format!("[[stage]]\nname = 'a'\ncommand = 'noise'\n{ARM}"), "line 3: command: expected one of"),
        (format!("[[stage]]\nname = 'a'\ncommand = 'run --dry-run'\n{ARM}"), "line 3: command: --dry-run is for"),
        (format!("[run]\ncorpus = 'absent.jsonl'\n{ARM}"), "absent.jsonl"),
        (format!("{ARM}name = 'B'"), "line 4: this is not TOML"),
        (String::new(), "has no [[arm]]"),
    ];
    for (text, words) in cases {
        let desk = Desk::new();
        desk.write("s.toml", text);
        desk.tailmark("experiment s.toml").assert_refused(2, words);
        assert!(!desk.path("s.raw").exists());
    }
}

#[test]
fn a_dry_run_counts_a_matrix_with_its_server_starts_time_and_cost() {
    let text = "repeats = 2\nboot_time = '100s'\nprice_per_hour = 3.6\n[run]\nrate = 2\nduration = '40s'\n\
                [matrix]\nslots = [1, 8]\nkv = ['f16', 'q8']\n[[arm]]\nname = 'L'\ncommand = 'x {port} {slots} {kv}'";
    let plan = dry(text).json();
    let mut arms: Vec<_> =
        plan["schedule"].as_array().unwrap().iter().map(|turn| turn["arm"].as_str().unwrap()).collect();
    assert!(arms.iter().eq(arms.iter().rev()));
    arms.sort();
    arms.dedup();
    assert_eq!(arms, ["L,slots=1,kv=f16", "L,slots=1,kv=q8", "L,slots=8,kv=f16", "L,slots=8,kv=q8"]);
    // Eight runs of 60 s of warm-up and 40 s, and twelve server starts.
    assert_eq!(
        [&plan["boots"], &plan["requests"], &plan["duration_s"], &plan["cost"]],
        [&json!(12), &json!(1600), &json!(2000.0), &json!(2.0)]
    );
}

#[test]
fn a_later_layer_replaces_the_shape_and_the_length_of_an_earlier_one() {
    let desk = Desk::new();
    let text = "repeats = 1\n[run]\nrate = 5\narrivals = 'constant'\nduration = '2s'\nwarmup = 0\nsim = 'default'\n\
                [load.gentle]\n[load.stress]\nconcurrency = 16\nrequests = 32\n\
                [[arm]]\nname = 'A'\n[[arm]]\nname = 'B'\nloads = 'stress'\nset = { max_num_seqs = 2 }\n[arm.run]\noutput_tokens = 8";
    desk.write("r.toml", text);
    assert_eq!(desk.tailmark("experiment r.toml").code, 0);
    let arms = desk.result()["arms"].as_array().unwrap().clone();
    let seen = arms.iter().map(|arm| {
        json!([arm["name"], arm["load"], arm["plan"]["shape"]["kind"], arm["runs"][0]["metrics"]["output_tokens"]])
    });
    assert_eq!(
        Value::from_iter(seen),
        json!([["A", "gentle", "open", 640], ["A", "stress", "closed", 2048], ["B", "stress", "closed", 256]])
    );
}

#[test]
fn every_example_is_sound_with_or_without_its_optional_keys() {
    let desk = Desk::new();
    assert_eq!(desk.tailmark("experiment init").code, 0);
    desk.tailmark("experiment init").assert_refused(2, "another name");
    let is_optional = |line: &&str| {
        line.starts_with('[') || line.split_once(" = ").is_some_and(|(key, _)| !key.contains(' ') && key != "url")
    };
    let template = desk.read("experiment.toml");
    let whole: Vec<_> =
        template.lines().map(|line| line.strip_prefix("# ").filter(is_optional).unwrap_or(line)).collect();
    let examples =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap().map(|entry| entry.unwrap().path());
    let examples = examples
        .filter(|path| path.extension().is_some_and(|it| it == "toml"))
        .map(|path| std::fs::read_to_string(path).unwrap());
    for text in examples {
        let ran = dry(&text);
        assert_eq!(ran.code, 0, "{}\n{text}", ran.err);
    }
    for load in ["gentle.json --rate 2 --output-tokens 128", "stress.json --concurrency 64 --output-tokens 256"] {
        desk.tailmark(&format!("run --sim default --repeat 1 --prompt-tokens 512 --duration 60s --output {load}"));
    }
    desk.write("whole.toml", whole.join("\n").replace("seqs 16", "seqs {seqs}"));
    let ran = desk.tailmark("experiment whole.toml --dry-run");
    assert_eq!(ran.code, 0, "{}", ran.err);
}

/// A stored experiment is resumed only where these are as they were, so they may never change.
#[test]
fn the_hashes_of_jobs_and_servers_are_those_that_stored_results_have() {
    let desk = Desk::new();
    desk.write("r.toml", include_str!("every_kind_of_stage.toml"));
    let ran =
        Ran::from(desk.command("experiment r.toml").env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap());
    ran.assert_refused(4, "there is no valid run");
    let result = desk.result();
    let commands = result["stages"].as_array().unwrap().iter().filter_map(|stage| stage["commands"].get(0));
    let jobs = result["arms"].as_array().unwrap().iter().chain(commands);
    let expected = [
        "026d548ea249ca3f",
        "ab0d1e4ae428a0b0",
        "463d9a476caaa395",
        "29f739d360b96f65",
        "15426bfa18fc6cb3",
        "3282b9ab896b7740",
        "7157089cdc472527",
    ];
    assert_eq!(jobs.map(|job| job["definition"].as_str().unwrap()).collect::<Vec<_>>(), expected);
    assert_eq!(result["boots"][0]["shape"], "3e60edfeb92868ae");
}

#[test]
fn a_stage_records_its_own_command_and_logs_its_runs_and_its_comparison() {
    let desk = Desk::new();
    assert_eq!(desk.tailmark("run --sim --warmup 0 --requests 16 --output base.json").code, 0);
    let command = "run --seed 0 --compare base.json --fail-on-regression throughput:-10% --repeat 3";
    let arm = "[[arm]]\nname = 'A'\nsim = 'default'\nset = 'max_num_seqs=1'";
    desk.write("s.toml", format!("[run]\nwarmup = 0\nrequests = 16\n[stage.gated]\ncommand = '{command}'\n{arm}"));
    assert_eq!(desk.tailmark("experiment s.toml --output r.json").code, 1);
    let file = desk.result()["stages"][0]["commands"][0]["file"].as_str().unwrap().to_string();
    let own: Value = serde_json::from_str(&desk.read(&format!("r.raw/{file}.json"))).unwrap();
    let recorded = own["environment"]["command"].as_str().unwrap();
    assert!(recorded.starts_with("tailmark run --") && recorded.ends_with(" --no-config"), "{recorded}");
    assert!(recorded.contains("--seed=0") && recorded.contains("max_num_seqs=1"), "{recorded}");
    let log = desk.read(&format!("r.raw/{file}.log"));
    let parts = ["run 1", "run 3", "mean of 3 runs", "against base.json", "Gate FAIL", "Exit code 1: "]
        .map(|words| log.find(words));
    assert!(parts[0].is_some() && parts.is_sorted(), "{log}");
}

#[test]
fn a_load_that_replaces_the_corpus_may_leave_its_switches_but_not_its_replay() {
    let with =
        |key: &str| dry(&format!("[run]\ncorpus = 'a.jsonl'\n{key} = true\n[load.short]\nprompt_tokens = 9\n{ARM}"));
    assert_eq!(with("no_repeat_corpus").code, 0);
    with("replay").assert_refused(2, "also needs --corpus");
}
