use tailmark_http::decode::FinishSeen;

use super::*;

#[test]
fn an_error_inside_a_200_stream_fails_with_its_message() {
    let errors = [
        event(&json!({ "error": { "message": "out of memory", "code": 500 } })),
        event(&json!({ "error": "out of memory" })),
        event(&json!({ "object": "error", "message": "out of memory" })),
        event(&json!({ "choices": [{ "delta": {}, "error": { "message": "out of memory" } }] })),
        "event: error\ndata: out of memory\n\n".into(),
        "error: {\"message\":\"out of memory\"}\n\n".into(),
        "{\"error\":{\"message\":\"out of memory\"}}\n".into(),
    ];
    for (error, tokens_before) in errors.iter().flat_map(|error| [(error, 0), (error, 3)]) {
        let mut parts = content(tokens_before);
        parts.push((200, error.clone()));
        let record = decode(&finished(parts, 3));
        let failure = record.failure().expect(error);
        assert_eq!((failure.kind, failure.message.as_str()), (ErrorKind::StreamError, "out of memory"), "{error}");
    }
}

#[test]
fn a_null_error_is_none() {
    let parts =
        finished(content(10), 10).into_iter().map(|(at, part)| (at, part.replace("\"id\":\"c\"", "\"error\":null")));
    assert_standard(&decode(&parts.collect()));
}

#[test]
fn an_abort_fails_though_usage_and_done_follow() {
    for reason in ["abort", "error", "Cancelled"] {
        let mut parts = content(3);
        parts.push((200, event(&delta(json!({}), Some(reason))) + &event(&usage(7, 3)) + DONE));
        assert_eq!(kind(&decode(&parts)), Some(ErrorKind::Aborted));
    }
}

#[test]
fn only_a_finish_reason_that_is_known_to_be_good_is_a_success() {
    let ending_in = |choice: Value| {
        let mut parts = content(3);
        parts.push((200, event(&json!({ "choices": [choice] })) + &event(&usage(7, 3)) + DONE));
        kind(&decode(&parts))
    };
    let cases = [
        ("network_error", Some(ErrorKind::Aborted)),
        ("content_filter", Some(ErrorKind::Filtered)),
        ("content_filter: RECITATION", Some(ErrorKind::Filtered)),
        ("SAFETY", Some(ErrorKind::Filtered)),
        ("out_of_coffee", Some(ErrorKind::UnknownFinish)),
        ("STOP", None),
        ("eos_token", None),
        ("tool_calls", None),
    ];
    for (reason, expected) in cases {
        assert_eq!(ending_in(json!({ "finish_reason": reason })), expected, "{reason}");
    }
    let native =
        |reason| json!({ "finish_reason": "stop", "provider_specific_fields": { "native_finish_reason": reason } });
    assert_eq!(ending_in(native("network_error")), Some(ErrorKind::Aborted));
    assert_eq!(ending_in(native("its_own_word")), None);
}

#[test]
fn a_bare_done_ends_a_reply_early_only_on_a_server_that_sends_finish_reasons() {
    let server = FinishSeen::default();
    let outcome = |parts: Timed| {
        let mut reply = begun(&Vec::new());
        reply.join(&server);
        parts.iter().for_each(|(_, part)| reply.feed(&chunked(part.as_bytes()), Nanos(1)));
        kind(&conclude(reply).0)
    };
    let bare = |chunks| [content(chunks), vec![(300, DONE.into())]].concat();
    assert_eq!(outcome(bare(3)), None);
    assert_eq!(outcome(finished(content(10), 10)), None);
    assert_eq!([outcome(bare(3)), outcome(bare(10))], [Some(ErrorKind::Incomplete), None]);
}

#[test]
fn a_stream_that_just_stops_is_no_success() {
    assert_eq!(kind(&decode(&content(3))), Some(ErrorKind::Incomplete));
    assert_eq!(kind(&decode(&vec![(0, DONE.into())])), Some(ErrorKind::Empty));
    assert_eq!(kind(&decode(&Vec::new())), Some(ErrorKind::Incomplete));
    for cause in [None, Some("connection reset".to_string())] {
        let mut reply = begun(&content(3));
        reply.closed(Nanos::from_millis(200), cause);
        assert_eq!(kind(&conclude(reply).0), Some(ErrorKind::Disconnected));
    }
}

#[test]
fn statuses_have_kinds_and_keep_the_servers_words() {
    let cases = [
        ("400 Bad", r#"{"error":{"message":"no ignore_eos"}}"#, ErrorKind::Rejected, "no ignore_eos"),
        ("422 Bad", r#"{"detail":"no ignore_eos"}"#, ErrorKind::Rejected, "no ignore_eos"),
        ("429 Slow", "slow down", ErrorKind::RateLimited, "slow down"),
        ("502 Bad", "<h1>Bad Gateway</h1>", ErrorKind::ServerError, "<h1>Bad Gateway</h1>"),
        ("503 Busy", "", ErrorKind::ServerError, "no message"),
        ("308 Moved\r\nlocation: https://h/", "", ErrorKind::Protocol, "redirected to https://h/"),
        ("200 OK", r#"{"error":"quota"}"#, ErrorKind::StreamError, "quota"),
        ("200 OK", "<html>Sign in</html>", ErrorKind::Protocol, "Sign in"),
        ("200 OK", "{}", ErrorKind::Protocol, "the single object"),
        ("200 OK", "data: {\"choices\": [\n\n", ErrorKind::Protocol, "not the API's JSON"),
        ("200 OK\r\ncontent-encoding: gzip", "x", ErrorKind::Protocol, "compressed"),
    ];
    for (status, body, expected, words) in cases {
        let record =
            decode_bytes(format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes());
        let failure = record.failure().expect(status);
        assert!(failure.kind == expected && failure.message.contains(words), "{failure:?}");
    }
    assert_eq!(kind(&decode_bytes(b"SSH-2.0-OpenSSH\r\n")), Some(ErrorKind::Protocol));
    assert_eq!(kind(&decode_bytes(format!("{HEAD}fffffffffffffffff\r\n").as_bytes())), Some(ErrorKind::Protocol));
}

#[test]
fn whatever_never_ends_is_refused_at_a_limit() {
    let filler = "x".repeat(1 << 16);
    let endless = [
        (format!("{HEAD}6\r\ndata: \r\n"), chunked(filler.as_bytes()), "an event"),
        (HEAD.into(), chunked(format!("data: {filler}\n").as_bytes()), "an event"),
        (HEAD.into(), chunked(format!(": {filler}\n\n").as_bytes()), "256 MiB"),
        (HEAD.into(), chunked(content(1)[0].1.repeat(100).as_bytes()), "100,020 chunks"),
        ("HTTP/1.1 200 OK\r\n\r\n{\"a\":\"".into(), filler.clone().into(), "a whole reply"),
        ("HTTP/1.1 200 OK\r\nx: ".into(), b"xxxxxxxx".repeat(100), "head"),
    ];
    for (opening, more, words) in endless {
        let mut reply = ResponseDecoder::new(Api::Chat, 10, true);
        reply.feed(opening.as_bytes(), Nanos::ZERO);
        for _ in 0..5000 {
            reply.feed(&more, Nanos::ZERO);
        }
        let record = conclude(reply).0;
        assert!(
            record.failure().is_some_and(|it| it.kind == ErrorKind::TooLarge && it.message.contains(words)),
            "{words}"
        );
    }
}

#[test]
fn an_event_just_under_the_limit_is_read() {
    let large = deltas([json!({ "content": "x".repeat((16 << 20) - 200) })]);
    assert_eq!(kind(&decode(&finished(large, 10))), None);
}

#[test]
fn retry_after_is_read_as_seconds_milliseconds_or_a_date() {
    let wait = |headers: &str| {
        let mut reply = ResponseDecoder::new(Api::Chat, 10, false);
        reply.feed(format!("HTTP/1.1 429 X\r\n{headers}\r\ncontent-length: 0\r\n\r\n").as_bytes(), Nanos::ZERO);
        conclude(reply).0.failure().unwrap().retry_after.map(Nanos::millis)
    };
    assert_eq!(wait("Retry-After: 20"), Some(20_000.0));
    assert_eq!(wait("retry-after: 2\r\nretry-after-ms: 1500.5"), Some(1500.5));
    assert_eq!(
        wait("Date: Sun, 06 Nov 1994 08:49:07 GMT\r\nRetry-After: Sun, 06 Nov 1994 08:49:37 GMT"),
        Some(30_000.0)
    );
    for unusable in ["Sun, 06 Nov 1994 08:49:37 GMT", "-1", "NaN", "soon", ""] {
        assert_eq!(wait(&format!("retry-after: {unusable}")), None, "{unusable}");
    }
}
