//! Mocks of the routes by which servers differ.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tailmark_mock::MODEL;

use super::*;

/// Lists `entry`, answers as `routes` says, and is healthy otherwise.
fn server(entry: Value, routes: impl Fn(&str) -> Option<(u16, Value)> + Send + Sync + 'static) -> Mock {
    Mock::raw(move |request, out| match routes(&request.path) {
        Some((status, Value::String(text))) if request.path == "/metrics" => {
            out.raw(format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{text}", text.len()));
        }
        Some((status, body)) => out.json(status, &body),
        None if request.path == "/v1/models" => out.json(200, &json!({ "data": [entry] })),
        None => tailmark_mock::healthy(request, out),
    })
}

fn owned_by(owner: &str) -> Value {
    json!({ "id": MODEL, "owned_by": owner })
}

fn asked(mock: &Mock, path: &str) -> usize {
    mock.requests().iter().filter(|request| request.path == path).count()
}

fn litellm(path: &str) -> Option<(u16, Value)> {
    match path {
        "/health/liveliness" => Some((200, json!("I'm alive!"))),
        "/health/readiness/details" => Some((200, json!({ "litellm_version": "1.108.22" }))),
        _ => None,
    }
}

fn dynamo(path: &str) -> Option<(u16, Value)> {
    let gauge = |model, value| format!("dynamo_frontend_model_max_num_seqs{{model=\"{model}\"}} {value}\n");
    match path {
        "/metrics" => Some((200, (gauge(MODEL, 32) + &gauge("other", 4)).into())),
        "/openapi.json" => Some((200, json!({ "info": { "version": "1.6.1" } }))),
        _ => None,
    }
}

#[test]
fn each_server_is_recognised_and_asked_for_the_text_of_special_tokens_if_it_may_drop_it() {
    let version =
        |route: &'static str| move |path: &str| (path == route).then(|| (200, json!({ "version": "0.24.0" })));
    let cases = [
        (server(owned_by("nvidia"), dynamo), "dynamo", json!("1.6.1"), json!(false)),
        (server(owned_by("openai"), litellm), "litellm", json!("1.108.22"), json!(false)),
        // Its list for a client of the Messages API.
        (server(json!({ "id": MODEL, "type": "model" }), litellm), "litellm", json!("1.108.22"), json!(false)),
        (server(owned_by("tensorrt_llm"), version("/version")), "tensorrt_llm", json!("0.24.0"), json!(false)),
        (server(json!({ "id": "smol:latest" }), version("/api/version")), "ollama", json!("0.24.0"), Value::Null),
        // Hosted APIs name the same owners.
        (server(owned_by("nvidia"), |_| None), "unknown", Value::Null, json!(false)),
        (server(owned_by("openai"), |_| None), "unknown", Value::Null, json!(false)),
    ];
    for (mock, engine, version, skips) in cases {
        let desk = Desk::new();
        desk.assert_sound(&desk.once(&mock.url(), "--requests 1"), 1);
        let found = &desk.result()["environment"]["server"];
        assert_eq!((&found["engine"], &found["version"]), (&json!(engine), &version));
        assert_eq!(found["settings"]["max_num_seqs"].as_str(), (engine == "dynamo").then_some("32"));
        assert_eq!(mock.load()[0].body["skip_special_tokens"], skips, "{engine}");
    }
}

#[test]
fn wait_outlasts_a_dynamo_without_workers_and_is_not_advised_once_it_ran_out() {
    let empty_for = |times: usize| {
        let lists = AtomicUsize::new(0);
        server(owned_by("nvidia"), move |path| match path {
            "/v1/models" if lists.fetch_add(1, SeqCst) < times => Some((200, json!({ "data": [] }))),
            _ => dynamo(path),
        })
    };
    let desk = Desk::new();
    for model in [String::new(), format!("--model {MODEL}")] {
        desk.assert_sound(&desk.once(&empty_for(3).url(), &format!("--wait 1m --requests 1 {model}")), 1);
        assert!(!desk.warns("model_not_listed"));
        desk.once(&empty_for(usize::MAX).url(), &model).assert_refused(4, "--wait 5m");
    }
    let mut gone = healthy();
    gone.crash();
    let loading = Mock::raw(|_, out| out.json(503, &json!({ "error": "Loading model" })));
    for mock in [empty_for(usize::MAX), gone, loading] {
        let ran = desk.once(&mock.url(), &format!("--wait 300ms --model {MODEL}"));
        ran.assert_refused(4, "not ready after 300 ms");
        assert!(!ran.err.contains("--wait"), "{}", ran.err);
    }
}

#[test]
fn litellm_is_never_asked_for_its_health() {
    // A key may be barred from the list of models.
    for list in [None, Some((403, json!({ "error": "not allowed" })))] {
        let routes = move |path: &str| list.clone().filter(|_| path == "/v1/models").or_else(|| litellm(path));
        let (desk, mock) = (Desk::new(), server(owned_by("openai"), routes));
        desk.assert_sound(&desk.once(&mock.url(), &format!("--wait 1m --requests 1 --model {MODEL}")), 1);
        assert_eq!((asked(&mock, "/health"), asked(&mock, "/health/readiness") > 0), (0, true));
    }
}

#[test]
fn a_reset_is_repeated_until_the_engine_has_done_it() {
    let cases = [
        ("vllm", "/reset_prefix_cache?reset_external=true", (200, json!({ "success": false }))),
        ("sglang", "/flush_cache?timeout=10", (400, json!("Flush cache failed."))),
    ];
    for (owner, route, refusal) in cases {
        let resets = AtomicUsize::new(0);
        let mock = server(owned_by(owner), move |path| {
            let is_done = (path == route).then(|| resets.fetch_add(1, SeqCst) >= 2)?;
            Some(if is_done { (200, json!({ "success": true })) } else { refusal.clone() })
        });
        let desk = Desk::new();
        desk.assert_sound(&desk.once(&mock.url(), "--cache reset --requests 1"), 1);
        let before_load = mock.requests().into_iter().take_while(|request| !request.is_load());
        assert!(before_load.filter(|request| request.path == route).count() >= 3, "{owner}");
    }
}

#[test]
fn nothing_is_measured_on_a_cache_that_was_not_reset() {
    let held = |path: &str| path.starts_with("/reset_prefix_cache").then(|| (200, json!({ "success": false })));
    let cases = [(server(owned_by("vllm"), held), "still held"), (server(owned_by("nvidia"), dynamo), "has no route")];
    for (mock, words) in cases {
        Desk::new().once(&mock.url(), "--cache reset --requests 1").assert_refused(2, words);
        assert!(mock.load().is_empty());
    }
}

#[test]
fn sglang_keeps_every_setting_but_those_of_one_start_and_takes_a_salt() {
    let run = |version: &'static str, port: u16| {
        let mock = server(owned_by("sglang"), move |path| {
            let mut info = json!({
                "version": version,
                "tp_size": 2,
                "port": port,
                "launch_command": format!("sglang serve --port {port}"),
                "dist_init_addr": format!("127.0.0.1:{}", port + 1),
                "startup_time": { "load_weight": f64::from(port) / 1e3 },
            });
            (0..700).for_each(|at| info[format!("flag_{at}")] = false.into());
            (path == "/server_info").then_some((200, info))
        });
        let desk = Desk::new();
        desk.write("prompts.jsonl", "{\"prompt\": \"Who won?\", \"output_tokens\": 4}\n");
        desk.assert_sound(&desk.once(&mock.url(), "--corpus prompts.jsonl --requests 1"), 1);
        (desk.result()["environment"]["server"].take(), mock.load()[0].body["cache_salt"].is_string())
    };
    let ((old, salts_old), (new, salts_new)) = (run("0.5.2", 30_000), run("0.5.3.post1", 31_000));
    assert_eq!((salts_old, salts_new), (false, true));
    assert_eq!((&old["settings"], &old["settings"]["tp_size"]), (&new["settings"], &json!("2")));
    assert_ne!(old["boot"], new["boot"]);
}

#[test]
fn a_gateway_gets_other_prompts_than_an_arm_that_may_be_its_engine() {
    let (desk, mocks) = (Desk::new(), [healthy(), server(owned_by("openai"), litellm)]);
    let arms = format!("--arm direct={} --arm gateway={}", mocks[0].url(), mocks[1].url());
    let ran = desk.tailmark(&format!("experiment {arms} --repeat 2 --warmup 0 --requests 3 --output-tokens 4"));
    let [direct, gateway] = mocks.map(|mock| Vec::from_iter(mock.load().iter().map(|it| it.prompt().to_string())));
    assert_eq!((direct.len(), gateway.len()), (6, 6), "{}", ran.err);
    assert!(gateway.iter().all(|prompt| !direct.contains(prompt)));
}
