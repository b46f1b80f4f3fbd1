use nix::sys::signal::Signal;
use tailmark_mock::{Request, Responder, delta};

use super::*;

#[test]
fn requests_are_as_planned_and_times_start_at_the_first_output() {
    let mock = Mock::start(|request, out| {
        out.begin_stream().event(&delta(json!({ "role": "assistant", "content": "" }), None));
        out.sleep(80).tokens(4, 20).finish(request, 4);
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), "--requests 6 --concurrency 2 --prompt-tokens 100"), 6);
    assert!(desk.metric("ttft_mean_ms") >= 100.0 && desk.metric("e2e_mean_ms") >= 160.0);
    assert_eq!((desk.metric("prompt_tokens"), desk.metric("output_tokens")), (600.0, 24.0));
    let (load, all) = (mock.load(), mock.requests());
    assert_eq!(load.len(), 6);
    assert!(all.iter().filter(|request| request.method == "POST").count() <= 6 + 3);
    let body = &load[0].body;
    assert_eq!([&body["model"], &body["temperature"], &body["ignore_eos"]], [&json!("mock"), &json!(0), &json!(true)]);
    assert_eq!(load[0].headers["accept-encoding"], "identity");
}

#[test]
fn reasoning_that_only_the_total_shows_is_output_and_is_spent() {
    let mock = Mock::start(|request, out| {
        let prompt = request.prompt_tokens();
        let usage = json!({ "prompt_tokens": prompt, "completion_tokens": 4, "total_tokens": prompt + 44 });
        out.begin_stream()
            .tokens(4, 5)
            .event(&delta(json!({}), Some("stop")))
            .event(&json!({ "usage": usage }))
            .end_stream();
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), "--requests 2 --concurrency 1 --max-total-tokens 100000"), 2);
    assert!(desk.metric("output_tokens") == 88.0 && desk.warns("hidden_reasoning"));
    assert!(desk.records().iter().all(|it| it.used().output_tokens == 44 && it.paced_tokens() == Some(3)));
}

#[test]
fn whole_replies_of_the_completions_api_have_only_an_end() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.assert_sound(&desk.once(&mock.url(), "--requests 2 --no-stream --api completions"), 2);
    assert!(mock.load().iter().all(|it| it.path == "/v1/completions" && it.body.get("stream_options").is_none()));
    assert!(desk.metric("e2e_p50_ms") > 0.0 && !desk.read("r.json").contains("ttft"));
}

#[test]
fn each_way_of_failing_has_its_kind_and_no_latency() {
    type Script = fn(&Request, &mut Responder);
    let scripts: [(&str, Script); 11] = [
        ("filtered", |_, out| {
            _ = out.begin_stream().tokens(2, 0).event(&delta(json!({}), Some("content_filter"))).end_stream()
        }),
        ("unknown_finish", |_, out| {
            _ = out.begin_stream().tokens(2, 0).event(&delta(json!({}), Some("odd"))).end_stream()
        }),
        ("incomplete", |_, out| _ = out.begin_stream().tokens(2, 0).end_stream()),
        ("stream_error", |_, out| _ = out.begin_stream().tokens(2, 0).event(&json!({ "error": "oom" })).end_stream()),
        ("aborted", |_, out| _ = out.begin_stream().tokens(2, 0).event(&delta(json!({}), Some("abort"))).end_stream()),
        ("disconnected", |_, out| out.begin_stream().tokens(2, 0).close()),
        ("disconnected", |_, out| out.close()),
        ("incomplete", |_, out| _ = out.begin_stream().tokens(2, 0).raw("0\r\n\r\n")),
        ("rate_limited", |_, out| out.json(429, &json!({ "error": "slow \x1b[2J down" }))),
        ("server_error", |_, out| out.json(500, &json!({}))),
        ("too_large", |_, out| {
            out.begin_stream().chunk("data: ");
            while out.chunk(&"x".repeat(1 << 16)).is_open() {}
        }),
    ];
    for (kind, script) in scripts {
        let (mock, desk) = (Mock::start(script), Desk::new());
        let ran = desk.once(&mock.url(), "--requests 2");
        let run = &desk.result()["runs"][0];
        assert_eq!((ran.code, &run["errors"][0]["kind"], &run["errors"][0]["count"]), (4, &json!(kind), &json!(2)));
        assert!(run["metrics"].get("ttft_p50_ms").is_none() && ran.out.contains(kind));
        assert!(!(ran.out + &ran.err).contains('\x1b'));
    }
}

#[test]
fn the_timeout_holds_whatever_arrives() {
    let mock = Mock::start(|_, out| {
        out.begin_stream();
        while out.tokens(1, 20).chunk(": keep-alive\n\n").is_open() {}
    });
    let desk = Desk::new();
    desk.once(&mock.url(), "--requests 2 --timeout 2s");
    let timeouts =
        desk.records().into_iter().filter(|it| it.failure().is_some_and(|it| it.kind.to_string() == "timeout"));
    assert_eq!(timeouts.map(|record| (record.end - record.start).secs()).collect::<Vec<_>>(), [2.0; 2]);
}

#[test]
fn a_stream_that_stays_open_after_done_is_a_success() {
    let mock = Mock::start(|_, out| _ = out.begin_stream().tokens(4, 0).chunk("data: [DONE]\n\n").sleep(600_000));
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), "--requests 3 --concurrency 1"), 3);
    assert!(desk.warns("no_token_counts"));
}

#[test]
fn a_client_that_stalls_marks_its_run_invalid() {
    for clock in ["", "--portable-clock"] {
        let (mock, desk) = (Mock::start(|request, out| out.reply(request, 20)), Desk::new());
        let child =
            desk.command(&once(&mock.url(), &format!("--requests 4 --output-tokens 100 {clock}"))).spawn().unwrap();
        wait_until(|| mock.load().len() == 4);
        signal(&child, Signal::SIGSTOP);
        std::thread::sleep(Duration::from_millis(400));
        signal(&child, Signal::SIGCONT);
        Ran::from(child.wait_with_output().unwrap()).assert_refused(4, "late in sending or reading");
        assert!(desk.metric("lag_max_ms") > 200.0 && desk.result()["runs"][0]["valid"] == false);
    }
}
