//! Snapshots of every output format. `INSTA_UPDATE=always cargo test --test snapshots` accepts a change.

mod folder;
mod redact;

use folder::Folder;

/// A test and a snapshot for each script. See [`Folder::script`].
macro_rules! snapshots {
    ($($name:ident: $script:expr,)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), &Folder::new().script($script));
        }
    )*};
}

fn check(name: &str, transcript: &str) {
    insta::with_settings!({ filters => redact::filters(), omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, transcript);
    });
}

// No script sets a new result against a stored one: the output would say how their machines differ.
snapshots! {
    run: "
        run SIM --requests 60 -o plain.json
        run SIM --rate 10 --duration 10s --slo ttft_p50:2s,tpot_p50:50ms --gpu-price 2.5 -o met.json
        run SIM --requests 60 --slo ttft_p50:1ms --report-variance -o missed.json
        run SIM --requests 60 --mix 70:200/20,30:1000/60 -o mix.json
        run SIM --requests 12 --turns 3 --think-time 1s --prefix-tokens 64 -o turns.json
        run SIM --corpus log.jsonl --replay -o replay.json
        run SIM --requests 6 --timeout 100ms -o failed.json
        run SIM --rate 5 --input-price 1 --output-price 4 --dry-run",
    run_gates: "
        quiet run SIM --requests 60 -o base.json
        run SIM --requests 60 --compare base.json --fail-on-regression throughput:-20%,errors:0 -o pass.json
        run SIM --requests 60 --set step_ms=9 --compare base.json --fail-on-regression throughput:-10% -o fail.json
        run SIM --requests 60 --repeat 2 --set step_ms=4.8 --compare base.json --fail-on-regression ttft_p50:1% -o open.json",
    run_json: "
        run SIM --requests 3 --output-tokens 4 --repeat 2 --slo ttft_p50:2s --json -o new.json
        cat new.raw/run-001.jsonl
        cat new.raw/run-001.samples.jsonl",
    colour: "
        quiet run SIM SMALL -o base.json
        colour run SIM SMALL --set step_ms=9 --slo ttft_p50:2s --compare base.json --fail-on-regression throughput:-10% -o new.json
        colour compare new.json base.json --fail-on-regression throughput:-10%
        colour noise absent.json
        colour run --sim --rate fast",
    compare: "
        quiet run SIM SMALL -o base.json
        quiet run SIM SMALL --set step_ms=9 -o slow.json
        quiet run SIM SMALL --set step_ms=3 -o fast.json
        compare base.json slow.json --all-metrics
        compare base.json slow.json fast.json --slo ttft_p50:2s,tpot_p50:6ms
        compare run.json import.json
        compare experiment.json
        compare sweep.json sweep.json
        compare capacity.json capacity.json
        compare eval.json eval.json --fail-on-regression accuracy:-3
        compare drift.json drift.json",
    compare_json: "
        quiet run SIM SMALL -o base.json
        quiet run SIM SMALL --set step_ms=9 -o slow.json
        compare base.json slow.json --fail-on-regression throughput:-10% --json
        compare eval.json eval.json --json
        compare drift.json drift.json --json",
    noise_and_audit: "
        noise run.json
        noise history.csv
        noise history.csv --json
        noise experiment.json
        audit claims.csv --noise run.json
        audit claims.csv --noise run.json --json",
    sweep: "
        sweep SIM --concurrency 1..32 --set max_num_seqs=4 --duration 3s --slo ttft_p50:200ms -o base.json
        sweep SIM --concurrency 1..32 --set max_num_seqs=2 --duration 3s --compare base.json -o new.json
        sweep SIM --rate 2,4 --prompt-tokens 64,512 --dry-run",
    sweep_json: "sweep SIM --concurrency 1,2 --requests 4 --repeat 1 --json -o new.json",
    capacity: "
        capacity SIM SEARCH --confirm-window 40s --confirm-repeats 2 --gpu-price 2.5 --target-rate 100 -o base.json
        capacity SIM SEARCH --quick --set step_ms=9 --compare base.json -o new.json
        capacity SIM SEARCH --dry-run",
    capacity_json: "capacity SIM SEARCH --quick --max-rate 5 --json -o new.json",
    simulator: "
        sim sweep SIM --requests 30 --set max_num_seqs=1 --grid max_num_seqs=2,8 --threads 1 --slo ttft_p50:200ms --gpu-price 2.5 -o grid.json
        cat grid.confirm.toml
        sim fit sweep.json --check run.json -o fitted.toml
        cat fitted.toml
        sim predict --sim profile.toml --salt 1 SMALL -o predicted.json",
    tune: "
        tune --sim --salt 1 --set step_ms=40 --output-tokens 8 --grid max_num_seqs=2,1,4 --grid max_num_batched_tokens=8192,2 --slo ttft_p95:1s --max-time 1h --dry-run
        tune --sim --salt 1 --set step_ms=40 --output-tokens 8 --grid max_num_seqs=2,1,4 --grid max_num_batched_tokens=8192,2 --slo ttft_p95:1s --max-time 20m --start-time 10s --gpu-price 2.5 -o tuned.json
        export tuned.json
        report tuned.json --format markdown",
    experiment: "
        experiment study.toml --dry-run
        experiment study.toml -o new.json
        experiment init -",
    experiment_json: "experiment study.toml --json -o new.json",
    corpus: "
        corpus stats log.jsonl
        corpus stats log.jsonl --json
        corpus export log.jsonl --sample 3 --redact
        corpus export log.jsonl --shape-only -o shape.jsonl
        cat shape.jsonl",
    stored_results: "
        quiet export run.json --run 1 --requests --format vllm -o vllm.json
        import vllm.json -o imported.json
        merge shard-0.json shard-1.json -o joined.json
        recover run.json
        recover killed.json
        eval --rescore eval.json --scoring contains -o rescored.json",
    export: "
        export run.json
        export run.json --run 1 --format jsonl
        export run.json --run 1 --requests
        export run.json --run 1 --requests --format jsonl
        export run.json --run 1 --requests --format vllm
        export run.json --requests -o requests.parquet
        export import.json
        export experiment.json
        export sweep.json
        export capacity.json
        export eval.json
        export drift.json",
    usage_errors: "
        rnu
        run --sim --concurency 4
        run --sim --concurrency 0
        run --sim --duration soon
        run --sim --requests 4 --duration 1s
        run --sim --prompt-tokens 500..100
        run --sim --mix 70:200
        run --sim --slo ttft_p99
        run --sim --slo tft_p99:2s
        run --sim --set max_num_seq=4
        run --sim --api soap
        run --sim --replay
        run --sim --max-cost 1
        run --sim --fail-on-regression ttft_p95:10%
        run --sim --prompt-tokens 9000
        capacity --sim
        compare run.json absent.json
        compare run.json eval.json
        export run.json --run 9
        report run.json -o report.pdf",
}

#[test]
fn reports() {
    let folder = Folder::new();
    let stored = ["run", "import", "merged", "experiment", "sweep", "capacity", "eval", "drift", "sim_sweep"];
    let others = [
        (
            "comparison",
            "experiment.json:wide experiment.json:narrow --fail-on-regression throughput:-10%,errors:0".to_string(),
        ),
        ("history", "history.csv".to_string()),
    ];
    for (name, args) in stored.map(|name| (name, format!("{name}.json"))).into_iter().chain(others) {
        for format in ["html", "markdown", "junit"] {
            check(&format!("report_{name}_{format}"), &folder.script(&format!("report {args} --format {format}")));
        }
    }
}

/// The transcript of each command beside each `tailmark.toml`.
fn with_settings(cases: &[(&str, &str)]) -> String {
    let folder = Folder::new();
    let transcript = |(settings, command): &(&str, &str)| {
        folder.write("tailmark.toml", settings);
        folder.script(&format!("cat tailmark.toml\n{command}"))
    };
    cases.iter().map(transcript).collect()
}

#[test]
fn settings_errors() {
    let files = [
        "concurency = 4",
        "[sweeep]\nrepeat = 1",
        "[corpus.stats]\nblok_size = 1",
        "[noise]\nzzz = 1",
        "search_window = '1s'",
        "repeat = 'many'",
        "repeat = [1, 2]",
        "no_stream = 3",
        "run = 3",
        "[capacity]\ngrowth = 0",
        "requests = 1\nduration = '1s'",
        "no_stream = true\nno-stream = true",
        "[run]\noutput = 'new.json'",
        "warmup = false",
        "seed = one",
        "gpu_command = 'true'",
    ];
    let mut cases = files.map(|settings| (settings, "run --sim --dry-run")).to_vec();
    cases.push(("[experiment]\narm = { a = 'serve {port}' }", "experiment --dry-run"));
    check("settings_errors", &with_settings(&cases));
}

#[test]
fn settings_precedence() {
    let settings = "sim = 'default'\nseed = 1\nconcurrency = 16\nprompt_tokens = 10\nno_stream = true\n\
        fail_on_regression = { throughput = '-10%' }\n\
        [run]\nrepeat = 5\nprompt-tokens = 20\nno_stream = false\n[sweep]\nconcurrency = '1,2'\nrepeat = 2";
    let commands = "
        run --dry-run --json
        run --seed 3 --rate 4 --requests 9 --dry-run --json
        run --sim --no-config --dry-run --json
        run --config tailmark.toml --repeat 1 --dry-run --json
        sweep --dry-run --json";
    check("settings_precedence", &with_settings(&[(settings, commands)]));
}
