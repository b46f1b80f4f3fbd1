use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tailmark_mock::{Gateway, Identity};

use super::*;

const ENDLESS: usize = usize::MAX;

#[test]
fn streams_are_measured_on_reused_connections_with_and_without_tls() {
    for identity in [None, Some(Identity::issued_for("127.0.0.1"))] {
        let (mock, desk) = (Mock::start(|request, out| out.reply(request, 2)), Desk::new());
        let gateway = Gateway::before(&mock, identity.as_ref(), ENDLESS);
        let flags = "--http2 --insecure --concurrency 2 --requests 60 -H X-Team:a -H Connection:keep-alive";
        desk.assert_sound(&desk.once(&gateway.url(), flags), 60);
        assert!(desk.records().iter().all(|record| record.chunk_gaps.len() == 4) && desk.metric("e2e_p50_ms") >= 8.0);
        assert!(gateway.connections() < 20, "{}", gateway.connections());
        assert!(mock.load().iter().all(|request| request.headers["x-team"] == "a"));
    }
}

#[test]
fn megabytes_pass_a_small_window_in_either_direction() {
    for identity in [None, Some(Identity::issued_for("127.0.0.1"))] {
        let mock = Mock::start(|request, out| {
            out.begin_stream().chunk(&format!(": {}\n\n", "x".repeat(1 << 20)).repeat(20));
            out.tokens(4, 0).finish(request, 4);
        });
        let (gateway, desk) = (Gateway::before(&mock, identity.as_ref(), ENDLESS), Desk::new());
        let flags = "--http2 --insecure --requests 2 --concurrency 1 --prompt-tokens 1000000 --timeout 60s";
        desk.assert_sound(&desk.once(&gateway.url(), flags), 2);
        assert_eq!(desk.metric("prompt_tokens"), 2e6);
    }
}

#[test]
fn a_gateway_that_sends_connections_away_shows_no_errors() {
    for (most_streams, shape) in [(1, "--concurrency 4"), (3, "--concurrency 4"), (2, "--rate 200")] {
        let (mock, desk) = (healthy(), Desk::new());
        let gateway = Gateway::before(&mock, None, most_streams);
        desk.assert_sound(&desk.once(&gateway.url(), &format!("--http2 {shape} --requests 60")), 60);
        assert_eq!(mock.load().len(), 60, "none was served twice");
    }
}

#[test]
fn a_reset_stream_is_an_error_and_is_not_sent_again() {
    let served = AtomicUsize::new(0);
    let mock = Mock::start(move |request, out| match served.fetch_add(1, SeqCst) {
        1 => out.close(),
        3 => out.begin_stream().tokens(2, 0).close(),
        4 => out.json(429, &json!({ "error": "slow down" })),
        _ => out.reply(request, 0),
    });
    let (gateway, desk) = (Gateway::before(&mock, None, ENDLESS), Desk::new());
    desk.once(&gateway.url(), "--http2 --concurrency 1 --requests 6");
    let failures: Vec<_> = desk.records().iter().map(|it| it.failure().map(ToString::to_string)).collect();
    let reset = "the connection closed before the reply's end: the server reset the stream (INTERNAL_ERROR)";
    let expected = [None, Some(reset), None, Some(reset), Some("HTTP 429: slow down"), None];
    assert_eq!((failures, mock.load().len()), (expected.map(|it| it.map(String::from)).into(), 6));
}

#[test]
fn http2_goes_through_a_tunnel_with_and_without_tls() {
    for (url, identity) in [("http://llm.invalid:443", None), ("https://llm.invalid", Some(Identity::issued_for("h")))]
    {
        let (mock, desk) = (healthy(), Desk::new());
        let gateway = Gateway::before(&mock, identity.as_ref(), ENDLESS);
        let proxy = crate::tls_and_proxy::tunnel_to(&gateway.url(), |_| false).replace("//", "//me:s3cr3t@");
        desk.assert_sound(&desk.once(url, &format!("--http2 --requests 5 --insecure --proxy {proxy}")), 5);
        let headers = &mock.load()[0].headers;
        assert!(url.ends_with(&headers["host"]) && !headers.contains_key("proxy-authorization"));
    }
}

#[test]
fn the_wrong_version_is_told_which_way_to_turn_the_flag() {
    let (mock, identity, desk) = (healthy(), Identity::issued_for("127.0.0.1"), Desk::new());
    let gateways = [None, Some(&identity)].map(|identity| Gateway::before(&mock, identity, ENDLESS));
    let (unsupported, closing) = (Mock::raw(|_, out| out.json(505, &json!({}))), Mock::raw(|_, out| out.close()));
    let with_tls = Mock::with_tls(&identity);
    let needing = [gateways[0].url(), gateways[1].url(), unsupported.url()].map(|url| (url, "", "use --http2"));
    let lacking = [mock.url(), with_tls.url(), closing.url()].map(|url| (url, "--http2", "drop --http2"));
    for (url, flag, words) in needing.into_iter().chain(lacking) {
        let ran = desk.once(&url, &format!("--insecure {flag}"));
        assert!(matches!(ran.code, 2 | 4) && ran.err.contains(words), "{url} {flag}: {}", ran.err);
    }
}
