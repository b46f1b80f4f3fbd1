//! `tailmark call`, on which the Python package rests. `python/tests` has the rest of its tests.

use std::io::Write;

use super::*;

fn call(desk: &Desk, request: &str) -> Ran {
    let mut child = desk.command("call").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(request.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

fn respond(desk: &Desk, command: &str, settings: Value) -> (Value, Ran) {
    let ran = call(desk, &json!({"command": command, "settings": settings, "response": "response"}).to_string());
    assert_eq!(ran.code, 0, "{}", ran.err);
    (serde_json::from_str(&desk.read("response")).unwrap(), ran)
}

#[test]
fn a_request_runs_as_its_flags_would_and_is_recorded_as_them() {
    let desk = Desk::new();
    let settings = json!({"sim": "default", "requests": 20, "slo": {"ttft_p50": "1ms"}, "output": "r.json"});
    let (response, ran) = respond(&desk, "run", settings);
    assert_eq!((&response["exit_code"], &response["path"]), (&json!(1), &json!("r.json")));
    assert_eq!(response["data"], desk.result());
    let command = "tailmark run --sim=default --requests=20 --slo=ttft_p50:1ms --output=r.json";
    assert_eq!(response["data"]["environment"]["command"], command);
    assert!(ran.out.contains("SLO") && ran.out.contains("Saved r.json"), "{}", ran.out);
}

#[test]
fn bad_settings_get_a_response_and_a_bad_request_an_error() {
    let desk = Desk::new();
    for (settings, words) in [(json!({"rtae": 1}), "did you mean rate?"), (json!({"rate": "fast"}), "--rate")] {
        let (response, _) = respond(&desk, "run", settings);
        assert!(response["exit_code"] == 2 && response["reason"].as_str().unwrap().contains(words), "{response}");
    }
    for request in ["", "[", r#"{"command": "call", "settings": {}, "response": "r"}"#] {
        assert_eq!(call(&desk, request).code, 2, "{request}");
    }
}
