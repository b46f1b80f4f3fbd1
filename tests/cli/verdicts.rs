use super::*;

const SHORT: &str = "run --sim --warmup 1s --duration 3s";
const NOISY: &str = "--set run_jitter=0.06";

fn with_tables() -> Desk {
    let desk = Desk::new();
    let tables = [
        ("base", "100 101 99 100"),
        ("same", "101 100 99 100"),
        ("slow", "120 121 119 122"),
        ("wild", "80 130 95 125"),
    ];
    for (name, values) in tables {
        desk.write(&format!("{name}.csv"), format!("ttft_p95_ms\n{}\n", values.replace(' ', "\n")));
    }
    desk
}

#[test]
fn a_gate_sets_the_exit_code() {
    let desk = with_tables();
    let cases = [
        ("same.csv", 0, "pass"),
        ("slow.csv", 1, "fail"),
        ("wild.csv", 3, "inconclusive"),
        ("wild.csv --on-inconclusive pass", 0, "inconclusive"),
        ("wild.csv --on-inconclusive fail", 1, "inconclusive"),
        ("same.csv slow.csv", 1, "fail"),
    ];
    for (current, code, gate) in cases {
        let ran = desk.tailmark(&format!("compare base.csv {current} --fail-on-regression ttft_p95:10% --json"));
        assert_eq!((ran.code, &ran.json()["gate"]), (code, &json!(gate)), "{current}");
    }
    let plain = desk.tailmark("compare base.csv slow.csv --json");
    assert_eq!((plain.code, &plain.json()["metrics"]["ttft_p95_ms"]["verdict"]), (0, &json!("worse")));
}

#[test]
fn a_gate_that_could_not_be_checked_is_an_error_before_any_load() {
    let (mock, desk) = (healthy(), with_tables());
    desk.write("other.csv", "e2e_p95_ms\n1\n2\n");
    let gate = |flags: &str| desk.once(&mock.url(), &format!("--compare base.csv --fail-on-regression {flags}"));
    gate("ttft_p59:10%").assert_refused(2, "no metric 'ttft_p59'");
    gate("ttft_p95:10% --no-stream").assert_refused(2, "--no-stream");
    desk.write("unitless.csv", "ttft_p95\n1\n2\n");
    desk.once(&mock.url(), "--compare unitless.csv").assert_refused(2, "with their units");
    desk.once(&mock.url(), "--until ttfb:5%").assert_refused(2, "ttfb");
    assert!(mock.requests().is_empty());
    desk.tailmark("compare base.csv other.csv --fail-on-regression ttft_p95:10%")
        .assert_refused(2, "other.csv has no metric");
    desk.tailmark("compare base.csv same.csv --fail-on-regression errors:0").assert_refused(2, "no metric 'errors'");
    desk.tailmark("compare base.csv other.csv").assert_refused(2, "no metric in common");
}

#[test]
fn no_valid_run_is_no_measurement_unless_its_errors_fail_the_gate() {
    let (failing, desk) = (Mock::start(|_, out| out.json(500, &json!({}))), with_tables());
    desk.once(&failing.url(), "--requests 2");
    desk.tailmark("noise r.json").assert_refused(4, "no valid run");
    desk.tailmark("compare base.csv r.json --fail-on-regression ttft_p95:10%").assert_refused(4, "no valid run");
    assert_eq!(desk.tailmark("compare base.csv r.json --fail-on-regression ttft_p95:10%,errors:0").code, 1);
}

#[test]
fn different_workloads_are_refused_unless_allowed() {
    let desk = Desk::new();
    desk.tailmark(&format!("{SHORT} -o a.json"));
    desk.tailmark(&format!("{SHORT} --concurrency 2 --compare a.json"))
        .assert_refused(2, "concurrency 8, against concurrency 2");
    desk.tailmark(&format!("{SHORT} --concurrency 2 -o b.json"));
    desk.tailmark("noise a.json b.json").assert_refused(2, "different workloads");
    desk.tailmark("compare a.json b.json").assert_refused(2, "--allow-different-workloads");
    desk.tailmark("compare a.json b.json --allow-different-workloads").assert_refused(0, "workloads differ");
}

#[test]
fn until_repeats_as_often_as_the_noise_asks() {
    let desk = Desk::new();
    let measure = |flags: &str| desk.tailmark(&format!("{SHORT} --json --until e2e_p50:5% {flags}")).json();
    let runs = |result: &Value| result["runs"].as_array().unwrap().len();
    assert_eq!(runs(&measure("")), 3);
    let noisy = measure(NOISY);
    let summary = |key: &str| noisy["summary"]["e2e_p50_ms"][key].as_f64().unwrap();
    assert!((5..20).contains(&runs(&noisy)) && summary("high") / summary("mean") <= 1.05 && noisy["partial"] == false);
    assert!(
        summary("high") - summary("mean") > 2.5 * summary("stdev") / summary("n").sqrt(),
        "wider for having peeked"
    );
    let capped = measure("--set run_jitter=0.3 --max-repeats 5");
    assert!(runs(&capped) == 5 && capped["warnings"].to_string().contains("not_tight"));
}

#[test]
fn a_gate_repeats_until_it_can_decide_unless_the_baseline_is_too_thin() {
    let desk = Desk::new();
    desk.tailmark(&format!("{SHORT} {NOISY} --repeat 20 -o base.json"));
    desk.tailmark(&format!("{SHORT} {NOISY} --repeat 1 -o thin.json"));
    let gate = |flags: &str| {
        let ran = desk
            .tailmark(&format!("{SHORT} {NOISY} --set jitter_seed=1 --json --fail-on-regression e2e_p50:7% {flags}"));
        (ran.code, ran.json()["runs"].as_array().unwrap().len(), ran.err)
    };
    assert!(matches!(gate("--compare base.json"), (0, 4..=20, _)));
    assert!(matches!(gate("--compare base.json --repeat 2"), (_, 2, _)));
    assert!(matches!(gate("--compare base.json --set step_ms=7"), (1, 3, _)));
    assert!(
        matches!(gate("--compare thin.json"), (_, 3, told) if told.starts_with("warning: the baseline has too few runs"))
    );
}

#[test]
fn a_pool_at_the_edge_of_eviction_has_two_modes_and_noise_names_the_request() {
    let desk = Desk::new();
    desk.write("race.jsonl", include_str!("../../examples/eviction-race.jsonl"));
    let load = "run --sim --corpus race.jsonl --replay --repeat 30 -o r.json";
    // The first two requests end within a step of each other, and the third evicts the prompt of the one that ended
    // first. The fourth repeats the first prompt. The race is in the arrivals, so any jitter shows it.
    for seed in 0..3 {
        let ran = desk.tailmark(&format!("{load} --set kv_tokens=8800 --set jitter_seed={seed}"));
        assert!(ran.out.contains("TTFT p95 has 2 modes"), "{}", ran.out);
        let noise = desk.tailmark("noise r.json --json").json();
        let flip = &noise["flips"][0];
        assert_eq!((&flip["request"], &flip["cached_tokens"]), (&json!(3), &json!([4080, 496])));
        assert!(noise["metrics"]["throughput_tok_s"]["cv"].as_f64() < Some(0.001));
    }
    std::fs::remove_file(desk.path("r.raw/run-002.jsonl")).unwrap();
    desk.tailmark("noise r.json").assert_refused(0, "can't be traced to requests");
    assert!(
        !desk.tailmark(&format!("{load} --set kv_tokens=100000")).out.contains("TTFT p95 has 2 modes"),
        "with room to spare"
    );
}

#[test]
fn each_run_draws_new_traffic_unless_it_must_repeat_one_trace() {
    let desk = Desk::new();
    let noise = |flags: &str| {
        desk.tailmark(&format!("{SHORT} --rate 20 -o r.json {flags}"));
        desk.tailmark("noise r.json --json").json()
    };
    for (flags, varies) in [("", true), ("--vary-seed", true), ("--same-trace", false), ("--cache warm", false)] {
        let noise = noise(flags);
        assert_eq!(noise["metrics"]["requests"]["stdev"] != 0.0, varies, "{flags}");
        assert_eq!(noise["varied_traffic"], varies);
        assert_eq!(noise["warnings"].to_string().contains("--same-trace"), varies);
    }
    desk.tailmark("run --sim --same-trace --vary-seed").assert_refused(2, "--same-trace");
}

#[test]
fn a_folder_is_a_side_of_several_sittings_and_a_copy_adds_nothing() {
    let desk = Desk::new();
    (0..3).for_each(|day| _ = desk.tailmark(&format!("{SHORT} --set jitter_seed={day} -o days/{day}.json")));
    desk.write("days/copy.json", desk.read("days/0.json"));
    let noise = desk.tailmark("noise days --json").json();
    assert_eq!((&noise["runs"], &noise["sittings"]), (&json!(9), &json!(3)));
}

#[test]
fn records_give_goodput_other_percentiles_and_the_kinds_that_got_slower() {
    let desk = Desk::new();
    let load = "run --sim --rate 4 --requests 120 --warmup 0 --prompt-tokens 100..4000";
    desk.tailmark(&format!("{load} -o a.json"));
    desk.tailmark(&format!("{load} --set attention_ns_per_pair=10 -o b.json"));
    let ran = desk.tailmark("compare b.json a.json --slo ttft_p90:100ms --fail-on-regression ttft_p97.5:10% --json");
    assert_eq!((ran.code, &ran.json()["ranking"][0]["name"]), (0, &json!("a.json")));
    let comparison = desk.tailmark("compare a.json b.json --json").json();
    assert_eq!(comparison["changes"][0]["setting"], "attention_ns_per_pair");
    let kinds = comparison["request_kinds"].as_array().unwrap();
    let ttft = |kind: &str| {
        kinds.iter().find(|it| it["latency"] == "ttft" && it["kind"].as_str().unwrap().starts_with(kind)).unwrap()["delta"].as_f64().unwrap()
    };
    assert!(ttft("long prompts") > 1.5 * ttft("short prompts"), "{kinds:?}");
    std::fs::remove_dir_all(desk.path("a.raw")).unwrap();
    desk.tailmark("compare a.json b.json --slo ttft_p90:100ms").assert_refused(2, "needs the raw records");
}

#[test]
fn an_audit_opens_with_its_tally() {
    let desk = with_tables();
    desk.write(
        "claims.csv",
        "claim,metric,baseline,current,conclusion\nsmall \x1b[2J,ttft_p95,100,99,pass\nlarge,ttft_p95,100,150,fail\n",
    );
    let ran = desk.tailmark("audit claims.csv --noise base.csv");
    assert!(ran.code == 0 && ran.out.starts_with("1 of 2 claims lies inside the noise.\n"), "{}", ran.out);
    assert!(ran.out.contains("could not have resolved 1 of 1 claimed pass, 0 of 1 claimed failure."));
    assert!(!ran.out.contains('\x1b'));
}

/// Go's CRC-32 benchmarks, ten runs each, before and after their hardware acceleration was turned on.
#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_repeats_show_their_real_changes_and_no_others() {
    let folder = PathBuf::from(std::env::var("TAILMARK_TEST_DATA").unwrap()).join("data/repeated-runs");
    let desk = Desk::new();
    for side in ["old", "new"] {
        let text = std::fs::read_to_string(folder.join(format!("benchstat-crc-{side}.txt"))).unwrap();
        let lines: Vec<Vec<_>> = text
            .lines()
            .filter(|line| line.starts_with("Benchmark"))
            .map(|line| line.split_whitespace().collect())
            .collect();
        let header: Vec<_> = lines.chunks(10).map(|runs| format!("{} ns", runs[0][0])).collect();
        let row = |run: usize| lines.chunks(10).map(|runs| runs[run][2]).collect::<Vec<_>>().join(",");
        desk.write(
            &format!("{side}.csv"),
            [header.join(",")].into_iter().chain((0..10).map(row)).collect::<Vec<_>>().join("\n"),
        );
    }
    let metrics = desk.tailmark("compare old.csv new.csv --json").json()["metrics"].take();
    let verdict = |name: &str| metrics[format!("benchmarkcrc32_poly_{name}_align_0_8_ns")]["verdict"].clone();
    assert_eq!([verdict("ieee_size_4kb"), verdict("ieee_size_32kb")], ["better"; 2]);
    assert!(["same", "inconclusive"].iter().any(|it| verdict("castagnoli_size_4kb") == *it));
    assert_eq!(desk.tailmark("noise old.csv --json").json()["metrics"].as_object().unwrap().len(), 36);
}

#[test]
fn a_failed_gate_never_becomes_its_own_baseline() {
    let desk = Desk::new();
    desk.tailmark(&format!("{SHORT} -o days/base.json"));
    let gate =
        |flags: &str| desk.tailmark(&format!("{SHORT} --set step_ms=9 --fail-on-regression e2e_p50:10% {flags}"));
    (0..2).for_each(|_| gate("--compare days/base.json -o days/../days/base.json").assert_refused(1, "is unchanged"));
    gate("--compare days -o days/new.json").assert_refused(2, "outside that folder");
}

#[test]
fn goodput_is_gated_only_under_one_slo() {
    let desk = Desk::new();
    desk.tailmark(&format!("{SHORT} --slo ttft_p99:100ms -o a.json"));
    desk.tailmark(&format!("{SHORT} --slo ttft_p99:60s --set max_num_seqs=7 -o b.json"));
    let gate = "compare a.json b.json --fail-on-regression slo_share:-5%";
    desk.tailmark(gate).assert_refused(2, "different SLOs");
    assert_eq!(desk.tailmark(&format!("{gate} --slo ttft_p99:100ms")).code, 1);
}
