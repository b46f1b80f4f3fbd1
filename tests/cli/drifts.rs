use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tailmark_mock::delta;

use super::answers::say;
use super::*;

fn saying(text: &'static str) -> Mock {
    Mock::start(move |request, out| say(request, out, text, "stop"))
}

#[test]
fn a_steady_server_has_no_drift_and_its_prompts_are_never_changed() {
    let (desk, mock) = (Desk::new(), saying("Yes."));
    let ran = desk.tailmark(&format!("drift --url {} --repeat 2 --json", mock.url()));
    assert_eq!((ran.code, &ran.json()["prompts"], &ran.json()["differing"]), (0, &json!(50), &json!(0)));
    let bodies: Vec<_> = mock.load().into_iter().map(|request| request.body).collect();
    assert!(bodies.len() == 100 && bodies[..50] == bodies[50..] && bodies[0]["temperature"] == 0);
}

#[test]
fn replies_that_change_under_load_are_shown_with_how_near_a_tie_they_were() {
    let served = AtomicUsize::new(0);
    let mock = Mock::start(move |request, out| {
        let [own, rival] = if served.fetch_add(1, SeqCst) < 20 { ["red", "blue"] } else { ["blue", "red"] };
        let top = json!([{ "token": own, "logprob": -0.70 }, { "token": rival, "logprob": -0.72 }]);
        let mut chunk = delta(json!({ "content": own }), None);
        chunk["choices"][0]["logprobs"] =
            json!({ "content": [{ "token": own, "logprob": -0.70, "top_logprobs": top }] });
        out.begin_stream().event(&delta(json!({ "reasoning_content": "Hm." }), None)).event(&chunk).finish(request, 2);
    });
    let desk = Desk::new();
    let ran = desk.tailmark(&format!("drift --url {} --prompts 10 --repeat 2 --concurrency 4 -o r.json", mock.url()));
    let result = desk.result();
    assert_eq!([0, 1, 2].map(|at| result["contrasts"][at]["differing"].as_u64().unwrap()), [0, 10, 0]);
    assert_eq!(
        (&result["contrasts"][1]["reasoning_differs"], &result["items"][0]["divergence"]["part"]),
        (&json!(0), &json!("answer"))
    );
    assert!(ran.out.contains("0.020 and 0.020 nats, a near tie") && ran.out.contains("+ \"blue\""), "{}", ran.out);
}

#[test]
fn a_server_that_refuses_log_probabilities_is_asked_without_them_on_a_corpus() {
    let mock = Mock::raw(|request, out| match request.body.get("logprobs") {
        Some(_) => out.json(400, &json!({ "error": "logprobs are not supported" })),
        None => tailmark_mock::healthy(request, out),
    });
    let desk = Desk::new();
    desk.write(
        "own.jsonl",
        "{\"prompt\": \"one\", \"temperature\": 1}\n{\"prompt\": \"two\"}\n{\"prompt\": \"two\"}\n",
    );
    let ran = desk.tailmark(&format!("drift --url {} --corpus own.jsonl --output-tokens 3 -o r.json", mock.url()));
    ran.assert_refused(0, "refused the field logprobs");
    assert!(desk.result()["prompts"] == 2 && mock.load().iter().all(|request| request.body["temperature"] == 0));
}

#[test]
fn another_setting_is_set_against_a_stored_one() {
    let desk = Desk::new();
    let drift = |text, flags: &str| {
        let mock = saying(text);
        desk.tailmark(&format!("drift --url {} --repeat 2 {flags}", mock.url()))
    };
    drift("It is so.", "-o base.json");
    let gate = "--fail-on-regression drift:10";
    assert_eq!(drift("It is so.", &format!("--compare base.json {gate}")).code, 0);
    let ran = drift("It is \u{1b}[2Jnot.", &format!("--compare base.json {gate} -o r.json"));
    assert!(ran.code == 1 && ran.out.contains("after 6 characters") && !ran.out.contains('\u{1b}'), "{}", ran.out);
    std::fs::remove_dir_all(desk.path("base.raw")).unwrap();
    let stored = desk.tailmark(&format!("compare base.json r.json {gate} --json"));
    assert_eq!((stored.code, &stored.json()["differing"]), (1, &json!(50)));
    drift("", "--compare base.json --output-tokens 9").assert_refused(2, "--output-tokens 128 and 9");
    desk.tailmark("eval --rescore base.json").assert_refused(2, "is a drift check, not an eval");
}

#[test]
fn a_key_that_a_server_says_back_is_not_stored() {
    let (desk, mock) = (Desk::new(), saying("Team search, your key is sk-0123456789abcdef0123."));
    let flags = "--api-key sk-0123456789abcdef0123 -H X-Team:search --prompts 2 --repeat 2 -o r.json";
    desk.tailmark(&format!("drift --url {} {flags}", mock.url()));
    assert!(desk.read("r.raw/replies.jsonl").contains("Team search, your key is [secret]."));
    assert!(!(desk.read("r.json") + &desk.read("r.raw/replies.jsonl")).contains("0123456789abcdef0123"));
}
