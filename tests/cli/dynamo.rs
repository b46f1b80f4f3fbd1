//! Dynamo's real front end before its mocker, as `.ci/dynamo` starts them. `TAILMARK_TEST_TOKENIZER` is the model's folder.

use super::simulator::scrape;
use super::*;

const SERVERS: [&str; 2] = ["TAILMARK_TEST_DYNAMO", "TAILMARK_TEST_DYNAMO_DISAGGREGATED"];
/// Those that a busy machine or a short run can't cause.
const FALSE_WARNINGS: [&str; 6] =
    ["model_not_listed", "field_refused", "foreign_traffic", "partial_telemetry", "server_changed", "counter_reset"];

fn urls() -> [String; 2] {
    SERVERS.map(|name| std::env::var(name).unwrap())
}

fn lengths() -> String {
    format!("--prompt-tokens 48 --output-tokens 16 --tokenizer {}", std::env::var("TAILMARK_TEST_TOKENIZER").unwrap())
}

#[track_caller]
fn assert_no_false_warning(desk: &Desk, ran: &Ran) {
    assert!(!FALSE_WARNINGS.iter().any(|code| desk.warns(code)), "{}", ran.err);
}

#[test]
#[ignore = "needs Dynamo"]
fn dynamo_is_recognised_and_its_counters_agree() {
    for (url, workers) in urls().iter().zip(["aggregated", "decode, prefill"]) {
        Desk::new().once(url, "--wait 5m --requests 1 --prompt-tokens 48");
        let counts = || {
            ["input_sequence_tokens_sum", "output_sequence_tokens_sum"]
                .map(|it| scrape(url, &format!("dynamo_frontend_{it}")))
        };
        for flags in ["--concurrency 4", "--rate 40 --api completions", "--concurrency 4 --no-stream"] {
            let (desk, before) = (Desk::new(), counts());
            let ran = desk.once(url, &format!("{flags} --requests 16 {}", lengths()));
            desk.assert_sound(&ran, 16);
            assert_no_false_warning(&desk, &ran);
            assert_eq!((desk.metric("prompt_tokens"), desk.metric("output_tokens")), (16.0 * 48.0, 16.0 * 16.0));
            let (result, after) = (desk.result(), counts());
            let spent = ["prompt_tokens", "output_tokens"].map(|key| result["spent"][key].as_f64().unwrap());
            assert_eq!([after[0] - before[0], after[1] - before[1]], spent, "{flags}");
            let server = &result["environment"]["server"];
            assert_eq!((&server["engine"], &server["version"]), (&json!("dynamo"), &json!("1.6.1")));
            let settings = &server["settings"];
            assert_eq!((&settings["max_num_seqs"], &settings["worker_types"]), (&json!("8"), &json!(workers)));
        }
    }
}

#[test]
#[ignore = "needs Dynamo"]
fn dynamo_is_swept_and_its_queue_shows_past_its_batch() {
    let (desk, [url, _]) = (Desk::new(), urls());
    let flags = "--concurrency 2,32 --duration 3s --warmup 0 --repeat 1 --sample-every 100ms --output r.json";
    let ran = desk.tailmark(&format!("sweep --url {url} --wait 5m {flags} {}", lengths().replace(" 16 ", " 64 ")));
    let figure = |point: usize, key: &str| desk.result()["points"][point]["runs"][0]["metrics"][key].as_f64().unwrap();
    assert_eq!((figure(0, "errors"), figure(1, "errors")), (0.0, 0.0), "{}", ran.err);
    assert!(figure(0, "queue_p95") <= 2.0 && figure(1, "queue_p95") >= 8.0, "{}", ran.out);
    assert_no_false_warning(&desk, &ran);
}

#[test]
#[ignore = "needs Dynamo"]
fn dynamo_disaggregated_differs_from_aggregated_in_its_workers() {
    let (desk, [whole, split]) = (Desk::new(), urls());
    let flags = "--wait 5m --concurrency 4 --requests 16 --warmup 0 --repeat 2 --output r.json";
    let ran = desk.tailmark(&format!("experiment --arm whole={whole} --arm split={split} {flags} {}", lengths()));
    let is_named = ran.out.contains("1 change under test: worker_types aggregated → decode, prefill");
    assert!(is_named || desk.warns("client_overloaded"), "{}{}", ran.out, ran.err);
    assert_no_false_warning(&desk, &ran);
}
