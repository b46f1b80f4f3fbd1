//! Hosted APIs and gateways, each with what it refuses, its paths and its names.

use tailmark_mock::{Request, Responder};

use super::*;

const CUT_SHORT: &str = "Could not finish the message because max_tokens or model output limit was reached.";
const TOO_LOW: &str = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 20, but got 1.";
const LOAD: &str = "--model mock --requests 2 --output-tokens 80";

type Refusal = fn(&mut Responder);

fn refuse(out: &mut Responder, message: &str) {
    out.json(400, &json!({ "error": { "message": message } }));
}

fn refuse_as_openrouter(out: &mut Responder) {
    let raw = json!({ "error": { "message": TOO_LOW } }).to_string();
    out.json(400, &json!({ "error": { "message": "Provider returned error", "metadata": { "raw": raw } } }));
}

fn with_minimum(minimum: u64, refusal: Refusal) -> Mock {
    Mock::raw(move |request, out| match request.method == "POST" && request.max_tokens() < minimum {
        true => refusal(out),
        false => tailmark_mock::healthy(request, out),
    })
}

fn posts(mock: &Mock) -> Vec<Request> {
    mock.requests().into_iter().filter(|request| request.method == "POST").collect()
}

fn limits_of_checks(mock: &Mock) -> Vec<u64> {
    posts(mock).iter().filter(|request| request.tag_and_id().is_none()).map(Request::max_tokens).collect()
}

#[test]
fn a_check_asks_for_as_few_tokens_as_the_server_takes_and_loses_no_field() {
    let cases: [(u64, Refusal, &[u64]); 7] = [
        (2, |out| refuse(out, CUT_SHORT), &[1, 16, 16]),
        (20, |out| refuse(out, TOO_LOW), &[1, 20, 20]),
        (20, refuse_as_openrouter, &[1, 20, 20]),
        (16, |out| refuse(out, "Bad request"), &[1, 16, 16]),
        (32, |out| refuse(out, "Invalid request for this model"), &[1, 16, 64, 64]),
        (
            20,
            |out| _ = out.begin_stream().event(&json!({ "error": { "message": TOO_LOW } })).end_stream(),
            &[1, 20, 20],
        ),
        (20, |out| out.json(500, &json!({ "error": TOO_LOW })), &[1, 20, 20]),
    ];
    for (minimum, refusal, limits) in cases {
        let (mock, desk) = (with_minimum(minimum, refusal), Desk::new());
        desk.assert_sound(&desk.once(&mock.url(), LOAD), 2);
        assert_eq!((&limits_of_checks(&mock)[..], desk.warns("field_refused")), (limits, false));
    }
}

#[test]
fn replies_under_the_minimum_are_told_of_before_any_load() {
    let (mock, desk) = (with_minimum(16, |out| refuse(out, "Bad request")), Desk::new());
    desk.once(&mock.url(), "--output-tokens 8").assert_refused(2, "give --output-tokens 16 or more");
    assert!(posts(&mock).iter().all(|request| request.tag_and_id().is_none()));
    assert!(desk.once(&mock.url(), "--output-tokens 8..80 --requests 1").err.contains("shortest replies will fail"));
    let lenient = with_minimum(2, |out| refuse(out, CUT_SHORT));
    desk.assert_sound(&desk.once(&lenient.url(), "--output-tokens 8 --requests 2"), 2);
}

#[test]
fn checks_stay_cheap_and_count_towards_the_guards() {
    let (never, desk) = (with_minimum(u64::MAX, |out| refuse(out, CUT_SHORT)), Desk::new());
    desk.once(&never.url(), LOAD).assert_refused(2, CUT_SHORT);
    assert_eq!(limits_of_checks(&never), [1, 16, 64, 256]);
    // With 8 words each, the first three come to 105 tokens.
    let guarded = with_minimum(u64::MAX, |out| refuse(out, CUT_SHORT));
    let flags = "--requests 1 --prompt-tokens 8 --max-total-tokens 100";
    desk.once(&guarded.url(), flags).assert_refused(2, "before the server was checked");
    assert_eq!(limits_of_checks(&guarded), [1, 16]);
    let greedy = with_minimum(u64::MAX, |out| refuse(out, "max_tokens must be at least 100000"));
    desk.once(&greedy.url(), LOAD).assert_refused(2, "at least 100000");
    assert_eq!(limits_of_checks(&greedy), [1]);
}

#[test]
fn a_field_that_is_refused_without_a_name_is_found_with_checks_of_one_token() {
    let mock = Mock::raw(|request, out| match request.body.get("ignore_eos") {
        Some(_) => refuse(out, "Bad request"),
        None => tailmark_mock::healthy(request, out),
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), LOAD), 2);
    assert_eq!(limits_of_checks(&mock), [1, 16, 64, 1, 16, 64, 1, 1]);
    assert_eq!(posts(&mock).pop().unwrap().body["stream_options"]["include_usage"], true);
}

#[test]
fn a_server_that_refuses_only_skip_special_tokens_keeps_ignore_eos() {
    let mock = Mock::raw(|request, out| match request.body.get("skip_special_tokens") {
        Some(_) => refuse(out, "Bad request"),
        None => tailmark_mock::healthy(request, out),
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), LOAD), 2);
    assert_eq!(posts(&mock).pop().unwrap().body["ignore_eos"], true);
}

#[test]
fn on_responses_a_refusal_behind_that_of_the_limit_is_met_before_the_load() {
    let mock = Mock::raw(|request, out| match request.body["max_output_tokens"].as_u64() {
        None => out.json(404, &json!({})),
        Some(..20) => refuse(out, TOO_LOW),
        _ if request.body["model"] == "barred" => refuse(out, "This model is not for you"),
        _ if request.body.get("temperature").is_some() => refuse(out, "Unsupported parameter: 'temperature'"),
        _ => out.json(200, &json!({ "output": [{ "content": [{ "text": "a" }] }], "usage": { "output_tokens": 1 } })),
    });
    let desk = Desk::new();
    desk.once(&mock.url(), "--api responses --model barred --output-tokens 80").assert_refused(2, "not for you");
    assert!(posts(&mock).iter().all(|request| request.tag_and_id().is_none()));
    desk.assert_sound(&desk.once(&mock.url(), &format!("--api responses {LOAD}")), 2);
}

#[test]
fn replies_with_neither_output_nor_counts_pass_no_check() {
    let nothing = |out: &mut Responder| {
        out.begin_stream().event(&tailmark_mock::delta(json!({}), Some("length"))).end_stream();
    };
    let (always, at_first, desk) = (with_minimum(u64::MAX, nothing), with_minimum(2, nothing), Desk::new());
    desk.once(&always.url(), LOAD).assert_refused(4, "without any output");
    desk.assert_sound(&desk.once(&at_first.url(), LOAD), 2);
}

#[test]
fn an_azure_deployment_of_a_reasoning_model_is_measured() {
    let mock = Mock::raw(|request, out| {
        let has = |field| request.body.get(field).is_some();
        match () {
            () if request.method == "GET" => out.json(200, &json!({ "data": [{ "id": "a-model-on-offer" }] })),
            () if !request.path.starts_with("/openai/deployments/d/chat/completions?api-version=2") => {
                out.json(404, &json!({ "error": "Resource not found" }));
            }
            () if request.headers.get("api-key").is_none_or(|key| key != "s3cr3t") => out.json(401, &json!({})),
            () if has("ignore_eos") => refuse(out, "Unknown parameter: 'ignore_eos'."),
            () if has("max_tokens") => refuse(out, "'max_tokens' is not supported. Use 'max_completion_tokens'."),
            () if has("temperature") => refuse(out, "'temperature' does not support 0 with this model."),
            () if request.max_tokens() == 1 => refuse(out, CUT_SHORT),
            () => out.reply(request, 0),
        }
    });
    let desk = Desk::new();
    let ran = desk.once(&format!("{}/openai/deployments/d", mock.url()), &format!("{LOAD} --api-key s3cr3t"));
    desk.assert_sound(&ran, 2);
    assert_eq!(limits_of_checks(&mock), [1, 1, 1, 1, 16, 16]);
    assert!(!desk.read("r.json").contains("s3cr3t") && !desk.warns("model_not_listed"));
}

#[test]
fn a_vertex_endpoint_is_measured() {
    const BASE: &str = "/v1/projects/p/locations/global/endpoints/openapi";
    let mock = Mock::raw(|request, out| match request.path.strip_prefix(BASE) {
        Some("/chat/completions") => out.reply(request, 0),
        _ => out.json(404, &json!({})),
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&(mock.url() + BASE), LOAD), 2);
}

#[test]
fn only_a_name_that_stands_for_no_listed_model_is_warned_of() {
    for (listed, wanted, warns) in [
        ("smol:latest", "smol", false),
        ("models/gemini-x", "gemini-x", false),
        ("claude-x-20250929", "claude-x", false),
        ("acme/big", "acme/big:nitro", false),
        ("openai/*", "openai/big", false),
        ("smol:latest", "smol:7b", true),
        ("claude-x-5", "claude-x", true),
        ("models/gemini-x", "gemini", true),
    ] {
        let mock = Mock::raw(move |request, out| match request.path.as_str() {
            "/v1/models" => out.json(200, &json!({ "data": [{ "id": "other" }, { "id": listed }] })),
            _ => tailmark_mock::healthy(request, out),
        });
        let desk = Desk::new();
        desk.assert_sound(&desk.once(&mock.url(), &format!("--model {wanted} --requests 1")), 1);
        assert_eq!(desk.warns("model_not_listed"), warns, "{wanted}");
    }
}
