//! `sweep` and `capacity`.

use std::collections::BTreeSet;

use super::*;

const SLOTS: &str = "--sim --set max_num_seqs=8,step_ms=40 --output-tokens 32";
const BRIEF: &str = "--slo ttft_p99:1s --search-window 40s --confirm-window 100s";

#[test]
fn a_sweep_names_its_knee_and_keeps_its_fields() {
    let desk = Desk::new();
    let ran = desk.tailmark(&format!("sweep {SLOTS} --slo ttft_p95:500ms --output r.json"));
    for words in ["SIMULATED", "The knee is at 8–16 users", "The plateau is", "met up to 8 users", "SLO missed", "±"]
    {
        assert!(ran.code == 0 && ran.out.contains(words), "{words:?} is not in {}{}", ran.out, ran.err);
    }
    let result = desk.result();
    assert_eq!((&result["knee"], &result["points"][3]["concurrency"]), (&json!({"low": 8.0, "high": 16.0}), &json!(8)));
    assert!(result["plateau_tok_s"].is_number() && result["points"][0]["summary"]["ttft_p95_ms"]["low"].is_number());
    assert!(desk.path("r.raw/run-018.jsonl").exists());

    let ran = desk.tailmark(&format!("sweep {SLOTS} --rate 2,1 --json --slo ttft_p95:1ms"));
    let result = ran.json();
    assert_eq!((ran.code, &result["knee"], &result["points"][0]["rate"]), (1, &Value::Null, &json!(1.0)));
}

#[test]
fn a_simulated_search_keeps_records_only_when_asked() {
    let (desk, search) = (Desk::new(), format!("capacity {SLOTS} --slo ttft_p99:1s --search-window 40s"));
    let succeed = |command: &str| {
        let ran = desk.tailmark(command);
        assert_eq!(ran.code, 0, "{command}: {}", ran.err);
    };
    let ran = desk.tailmark(&format!("{search} --quick -o r.json"));
    assert!(ran.code == 0 && ran.err.contains("Saved r.json\n"), "{}", ran.err);
    succeed(&format!("{search} --confirm-repeats 1 --resume -o r.json"));
    assert!(desk.result()["capacity"]["confirmed"] == true && !desk.path("r.raw").exists());
    for command in ["compare r.json r.json", "export r.json", "report r.json -o r.html"] {
        succeed(command);
    }
    assert!(desk.read("r.html").contains("--keep-records"));
    desk.tailmark("export r.json --requests").assert_refused(2, "--keep-records, so only runs can be exported");
    // A real server's records are always written, so the flag is not why they are missing.
    desk.write("real.json", desk.read("r.json").replace(r#""simulated": true"#, r#""simulated": false"#));
    desk.tailmark("export real.json --requests").assert_refused(2, "run-001.jsonl: can't be read");
    desk.tailmark("recover r.json").assert_refused(2, "--resume");

    // A search that has records goes on keeping them, and one that replaces it leaves none of them behind.
    desk.write("tailmark.toml", "[capacity]\nkeep_records = true");
    succeed(&format!("{search} --quick -o r.json"));
    succeed(&format!("{search} --confirm-repeats 1 --resume --no-config -o r.json"));
    succeed("export r.json --requests");
    succeed(&format!("{search} --quick --no-config -o r.json"));
    assert!(!desk.path("r.raw").exists());
}

#[test]
fn lengths_are_swept_too() {
    let flags = "--sim --concurrency 1,2 --prompt-tokens 100,400 --output-tokens 8,16 --requests 4 --warmup 0 --json";
    let result = Desk::new().tailmark(&format!("sweep {flags}")).json();
    let sent = |point: &Value| {
        ["prompt_tokens", "output_tokens"].map(|key| point["summary"][key]["mean"].as_f64().unwrap() / 4.0)
    };
    let sent: Vec<_> = result["points"].as_array().unwrap().iter().step_by(2).map(sent).collect();
    assert_eq!(sent, [[100.0, 8.0], [100.0, 16.0], [400.0, 8.0], [400.0, 16.0]]);
    assert_eq!(result["curves"].as_array().unwrap().len(), 4);
    assert_eq!(Desk::new().tailmark(&format!("sweep {flags} --dry-run")).json()["requests"], 8 * 3 * 4);
}

#[test]
fn no_row_is_sent_twice_across_points() {
    let (desk, mock) = (Desk::new(), healthy());
    desk.write("c.txt", (0..40).map(|row| format!("question {row}\n")).collect::<String>());
    let flags = format!("--url {} --corpus c.txt --no-repeat-corpus --cache warm --warmup 2 --requests 4", mock.url());
    let sweep = |more: &str| desk.tailmark(&format!("sweep {flags} --output-tokens 2 --repeat 2 {more}"));
    sweep("--concurrency 1,2,3,4").assert_refused(2, "too small");
    assert_eq!(mock.load().len(), 0);
    sweep("--concurrency 1,2,4");
    let prompts: BTreeSet<_> = mock.load().iter().map(|request| request.prompt().to_string()).collect();
    assert_eq!((mock.load().len(), prompts.len()), (36, 36));
}

#[test]
fn a_search_keeps_its_fields_and_counts_replicas() {
    let desk = Desk::new();
    let ran =
        desk.tailmark(&format!("capacity {SLOTS} {BRIEF} --target-rate 40 --gpu-price 2 --gpus 1 --output r.json"));
    for words in ["SIMULATED", "confirmed in 5 windows", "what binds", "short windows", "a million tokens", "replicas"]
    {
        assert!(ran.code == 0 && ran.out.contains(words), "{words:?} is not in {}{}", ran.out, ran.err);
    }
    let (result, rate) = (desk.result(), desk.result()["capacity"]["rate"].as_f64().unwrap());
    assert!(result["capacity"]["confirmed"] == true && result["capacity"]["goodput_tok_s"].is_number());
    assert_eq!(result["fleet"]["replicas"].as_f64(), Some((40.0 / 0.8 / rate).ceil()));
    let last = result["steps"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["phase"], &last["rate"], &last["passed"]), (&json!("confirm"), &json!(rate), &json!(true)));
    assert!(last["reason"].is_string() && last["metrics"]["ttft_p99_ms"].is_number());
    let ran = desk.tailmark(&format!("capacity {SLOTS} --slo tpot_p50:1ms"));
    assert!(ran.code == 1 && ran.out.contains("No load meets this SLO"), "{}", ran.out);
}

#[test]
fn a_bursty_trace_keeps_its_bursts_and_a_replay_holds_at_the_speed_that_was_found() {
    let desk = Desk::new();
    // Each minute, 40 requests come within 4 s and 20 more in the rest of it.
    let at = |row: u32| {
        f64::from(row / 60 * 60)
            + [0.1, 2.8][usize::from(row % 60 >= 40)] * f64::from(row % 60 % 40 + 1)
            + f64::from(row % 60 / 40) * 3.9
    };
    let rows = (0..600).map(|row| format!("{:.1},64,32\n", at(row)));
    desk.write("t.csv", format!("timestamp,prompt_tokens,output_tokens\n{}", rows.collect::<String>()));
    let flags = "--sim --set max_num_seqs=8,step_ms=40 --corpus t.csv --time-unit s --slo ttft_p95:1s --json";
    let capacity = |more: &str| desk.tailmark(&format!("capacity {flags} {more}")).json()["capacity"].clone();
    let [own, replayed, poisson] = ["", "--replay", "--arrivals poisson --quick"].map(capacity);
    let rate = |capacity: &Value| capacity["rate"].as_f64().unwrap();
    assert!((0.75..1.05).contains(&(rate(&own) / rate(&replayed))), "{own} {replayed}");
    assert!(rate(&poisson) > 4.0 * rate(&own) && own["confirmed"] == true && replayed["confirmed"] == true);
    let speed = replayed["speed"].as_f64().unwrap();
    let replay = |speed: f64| desk.tailmark(&format!("run {flags} --replay --speed {speed} --repeat 1")).json();
    let holds = |speed| replay(speed)["runs"][0]["slo"][0]["met"].clone();
    assert_eq!([holds(speed), holds(1.1 * speed)], [true, false]);
}

#[test]
fn a_search_is_resumed_only_as_it_began() {
    let desk = Desk::new();
    let capacity = |more: &str| desk.tailmark(&format!("capacity {SLOTS} {BRIEF} --output r.json {more}"));
    capacity("--resume").assert_refused(2, "r.json");
    let stopped = capacity("--max-time 300s");
    assert!(stopped.code == 3 && desk.result()["partial"] == true, "{}", stopped.err);
    let before = desk.result()["steps"].as_array().unwrap().clone();
    capacity("--resume --prompt-tokens 100").assert_refused(2, "prompt tokens");
    capacity("--resume --set max_num_seqs=4").assert_refused(2, "max_num_seqs");
    assert_eq!((capacity("--resume").code, &desk.result()["capacity"]["confirmed"]), (0, &json!(true)));
    assert_eq!(desk.result()["steps"].as_array().unwrap()[..before.len()], before);
}

#[test]
fn a_killed_search_goes_on_with_new_text() {
    let (desk, mock) = (Desk::new(), healthy());
    let flags =
        format!("capacity --url {} --slo e2e_p50:1m --output-tokens 2 --warmup 0 --quick --output r.json", mock.url());
    let flags = format!("{flags} --start-rate 20 --max-rate 20 --search-window 2s");
    let mut child = desk.command(&flags).spawn().unwrap();
    wait_until(|| mock.load().len() > 3);
    child.kill().and_then(|()| child.wait()).unwrap();
    let ran = desk.tailmark(&format!("{flags} --resume"));
    assert!(desk.result()["partial"] == false && desk.path("r.raw/run-001.jsonl").exists(), "{}", ran.err);
    let prompts: BTreeSet<_> = mock.load().iter().map(|request| request.prompt().to_string()).collect();
    assert_eq!(prompts.len(), mock.load().len());
}

#[test]
fn compare_takes_two_of_a_kind() {
    let desk = Desk::new();
    for (name, more) in [("a", ""), ("b", "--set max_num_seqs=2")] {
        desk.tailmark(&format!("sweep {SLOTS} --concurrency 2,8 {more} --output sweep-{name}.json"));
        desk.tailmark(&format!("capacity {SLOTS} --slo ttft_p95:2s {more} --output capacity-{name}.json"));
    }
    for (kind, metric, gate) in [("sweep", "throughput_tok_s", "throughput"), ("capacity", "capacity", "capacity")] {
        let ran =
            desk.tailmark(&format!("compare {kind}-a.json {kind}-b.json --json --fail-on-regression {gate}:-20%"));
        let json = ran.json();
        assert_eq!(
            (ran.code, &json["gate"], &json["metrics"][metric]["verdict"]),
            (1, &json!("fail"), &json!("worse"))
        );
        assert_eq!(json["changes"][0]["setting"], "max_num_seqs");
    }
    desk.tailmark("compare sweep-a.json capacity-b.json").assert_refused(2, "not a sweep");
    desk.tailmark("noise sweep-a.json").assert_refused(2, "is a sweep");
    desk.tailmark(&format!("capacity {SLOTS} {BRIEF} --compare capacity-a.json")).assert_refused(2, "different SLOs");
    desk.tailmark(&format!("sweep {SLOTS} --rate 1,2 --compare sweep-a.json")).assert_refused(2, "no point in common");
}

#[test]
fn flags_that_make_no_sense_are_refused() {
    for (args, words) in [
        ("run --sim --prompt-tokens 100,200", "tailmark sweep"),
        ("sweep --sim --prompt-tokens 1,000", "without separators"),
        ("run --sim --concurrency 1,024", "write 1024 without separators"),
        ("sweep --sim --rate 1,500", "1,500 may be one number or two"),
        ("sweep --sim --concurrency 8,64 --requests 20", "--requests 20"),
        ("sweep --sim --concurrency 64..1", "as in 1..64"),
        ("sweep --sim --gated 4", "for `run`"),
        ("capacity --sim", "--slo"),
        ("capacity --sim --slo ttft_p99:1s --growth 0.25", "factor"),
        ("capacity --sim --slo ttft_p99:1s --start-rate 9 --max-rate 3", "--start-rate is above --max-rate"),
        ("capacity --sim --slo ttft_p99:1s --by concurrency --target-rate 5", "--target-concurrency"),
        ("capacity --sim --slo ttft_p99:1s --precision 3", "such as 3%"),
        ("capacity --sim --slo ttft_max:1s --precision 3%", "no max"),
        ("capacity --sim --slo ttft_p99:1s --replay", "--corpus"),
        ("capacity --sim --slo ttft_p99:1s --no-stream", "--no-stream"),
    ] {
        Desk::new().tailmark(args).assert_refused(2, words);
    }
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_cpp_is_swept_and_its_queue_shows_past_its_slots() {
    let (desk, url) = (Desk::new(), std::env::var("TAILMARK_TEST_LLAMA").unwrap());
    let flags = "--concurrency 2,24 --prompt-tokens 48 --output-tokens 8 --requests 48 --warmup 0 --repeat 1";
    let ran = desk.tailmark(&format!("sweep --url {url} --wait 10m {flags} --output r.json"));
    let figure = |point: usize, key: &str| desk.result()["points"][point]["runs"][0]["metrics"][key].as_f64();
    assert_eq!((figure(0, "errors"), figure(1, "errors")), (Some(0.0), Some(0.0)), "{}", ran.err);
    // It answers a scrape between batches, when a whole wave may just have left its queue.
    assert!(
        figure(0, "queue_p95") <= Some(1.0) && figure(1, "queue_p95") >= Some(4.0) && !desk.warns("not_drained"),
        "{}",
        ran.out
    );
}
