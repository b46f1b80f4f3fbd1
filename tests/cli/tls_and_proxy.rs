use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tailmark_mock::Identity;

use crate::*;

#[test]
fn a_wrong_url_or_model_gives_one_message_and_no_file() {
    let two_models =
        Mock::raw(|_, out| out.json(200, &json!({ "data": [{ "id": "a", "owned_by": "vllm" }, { "id": "b" }] })));
    let (mock, desk) = (healthy(), Desk::new());
    let not_found = Mock::raw(|_, out| out.json(404, &json!({ "detail": "Not Found" })));
    let gone = healthy().url();
    let cases = [
        (gone, "", 4, "connection refused"),
        (not_found.url(), "", 2, "check --url"),
        (not_found.url(), "--model m", 2, "Not Found"),
        (two_models.url(), "", 2, "serves 'a', 'b'; name one with --model"),
        (two_models.url(), "--model c", 2, "there is no model 'c'"),
        (mock.url().replace("http", "https"), "--insecure", 4, ""),
    ];
    for (url, flags, code, words) in cases {
        let ran = desk.once(&url, flags);
        ran.assert_refused(code, words);
        assert_eq!((ran.err.lines().count(), ran.out.as_str(), desk.path("r.json").exists()), (1, "", false));
    }
}

#[test]
fn bad_flags_are_named_before_anything_is_sent() {
    let (mock, desk) = (healthy(), Desk::new());
    let cases = [
        ("--concurrency 0", "--concurrency"),
        ("--rate nan", "--rate"),
        ("--gated 2 --rate 1", "--gated"),
        ("--slo ttfb_p99:1s", "ttfb_p99"),
        ("--slo ttft_p99:1s --no-stream", "--no-stream"),
        ("--extra-body [1]", "--extra-body"),
        (r#"--extra-body {"stream":false}"#, "--no-stream"),
        ("--header nothing", "--header"),
        ("--api-key-env UNSET", "UNSET"),
        ("--max-cost 1", "--input-price"),
        ("--compare absent.json", "absent.json"),
    ];
    cases.into_iter().for_each(|(flags, words)| desk.once(&mock.url(), flags).assert_refused(2, words));
    desk.tailmark(&format!("run --url {} --output /dev/null/r.json", mock.url())).assert_refused(2, "can't be written");
    assert_eq!(desk.once(&mock.url(), "--dry-run --requests 5 --json").json()["output_tokens"], 20);
    assert!(mock.requests().is_empty());
}

#[test]
fn keys_reach_every_route_and_no_file_or_log() {
    let mock = Mock::raw(|request, out| match request.headers.get("authorization").map(String::as_str) {
        Some("Bearer sk-right-s3cr3t") if !request.is_load() => tailmark_mock::healthy(request, out),
        _ => out.json(
            401,
            &json!({ "error": format!("bad key in {:?} {} {}", request.headers, request.path, request.body) }),
        ),
    });
    let desk = Desk::new();
    let flags = r#"--requests 2 --prompt-tokens 6 --api-key-env KEY --header X-Token:hdr-s3cr3t --extra-body {"api_key":"body-s3cr3t"}"#;
    let url = mock.url().replace("//", "//me:pw-s3cr3t@") + "/v1?code=in-query-s3cr3t==";
    for (key, code, words) in [("sk-wrong-s3cr3t", 2, "--api-key-env"), ("sk-right-s3cr3t", 4, "[secret]")] {
        let ran: Ran =
            desk.command(&once(&url, &format!("{flags} --model mock"))).env("KEY", key).output().unwrap().into();
        ran.assert_refused(code, words);
        let all = [ran.out, ran.err, desk.read("r.json"), desk.read("r.raw/run-001.jsonl")].concat();
        assert!(!all.contains("s3cr3t"), "{all}");
    }
    assert!(mock.load().iter().all(|it| it.headers["x-token"] == "hdr-s3cr3t" && it.body["api_key"] == "body-s3cr3t"));
}

#[test]
fn a_server_with_only_the_chat_route_under_a_prefix_is_measured() {
    let mock = Mock::raw(|request, out| match request.path.as_str() {
        "/team/v1/chat/completions" => out.reply(request, 0),
        _ => out.json(404, &json!({})),
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&format!("{}/team/", mock.url()), "--model m --requests 2 --tokenizer absent"), 2);
    assert!(desk.warns("no_tokenizer"));
}

#[test]
fn fields_that_the_server_refuses_are_left_out_unless_the_user_set_them() {
    let mock = Mock::raw(|request, out| {
        match ["ignore_eos", "max_tokens"].iter().find(|it| request.body.get(**it).is_some()) {
            Some(&"ignore_eos") => out.json(400, &json!({ "error": "Unrecognized request argument: ignore_eos" })),
            Some(_) => out.json(400, &json!({ "error": "'max_tokens' is not supported; use 'max_completion_tokens'" })),
            None => tailmark_mock::healthy(request, out),
        }
    });
    let desk = Desk::new();
    let ran = desk.once(&mock.url(), "--requests 2");
    desk.assert_sound(&ran, 2);
    assert!(ran.err.contains("Unrecognized request argument") && desk.warns("field_refused"));
    desk.once(&mock.url(), r#"--extra-body {"ignore_eos":true}"#).assert_refused(2, "Unrecognized request argument");
}

#[test]
fn wait_outlasts_a_server_that_is_loading() {
    let asked = AtomicUsize::new(0);
    let mock = Mock::raw(move |request, out| match asked.fetch_add(1, SeqCst) {
        ..4 => out.json(503, &json!({ "error": "Loading model" })),
        _ => tailmark_mock::healthy(request, out),
    });
    let desk = Desk::new();
    desk.once(&mock.url(), "").assert_refused(4, "--wait");
    desk.assert_sound(&desk.once(&mock.url(), "--wait 1m --requests 1"), 1);
}

#[test]
fn tls_trusts_only_what_it_is_told_to() {
    let desk = Desk::new();
    desk.write("other.pem", Identity::issued_for("127.0.0.1").authority_pem);
    for make in [Identity::issued_for, Identity::self_signed] {
        let (identity, misnamed) = (make("127.0.0.1"), make("elsewhere.example"));
        let mock = Mock::with_tls(&identity);
        desk.write(
            "ca.pem",
            format!("\u{feff}{}{}", identity.authority_pem, misnamed.authority_pem).replace('\n', "\r\n"),
        );
        desk.once(&mock.url(), "--ca-file other.pem").assert_refused(4, "--insecure");
        desk.once(&Mock::with_tls(&misnamed).url(), "--ca-file ca.pem").assert_refused(4, "not valid for name");
        for flags in ["--ca-file ca.pem --prompt-tokens 100000", "--insecure --output-tokens 2000"] {
            let desk_of_run = Desk::new();
            desk_of_run.write("ca.pem", desk.read("ca.pem"));
            desk_of_run.assert_sound(&desk_of_run.once(&mock.url(), &format!("--requests 12 {flags}")), 12);
        }
    }
}

#[test]
fn proxy_variables_apply_to_other_hosts_only_and_are_recorded() {
    let (proxy, mock, desk) = (healthy(), healthy(), Desk::new());
    let through = |url: &str| -> Ran {
        let mut command = desk.command(&once(url, "--requests 2"));
        command.env("http_proxy", proxy.url().replace("//", "//me:s3cr3t@")).output().unwrap().into()
    };
    desk.assert_sound(&through("http://llm.invalid:8000"), 2);
    assert_eq!(proxy.load()[0].path, "http://llm.invalid:8000/v1/chat/completions");
    assert_eq!(proxy.load()[0].headers["proxy-authorization"], "Basic bWU6czNjcjN0");
    assert!(desk.result()["environment"]["proxy"] == proxy.url() && desk.warns("proxy"));
    through(&mock.url());
    assert_eq!((proxy.load().len(), mock.load().len()), (2, 2));
}

/// The URL of a proxy that leads `llm.invalid:443` to `mock`, and never answers the connections that it `hangs`.
pub fn tunnel(mock: &Mock, hangs: fn(usize) -> bool) -> String {
    tunnel_to(&mock.url(), hangs)
}

pub fn tunnel_to(server: &str, hangs: fn(usize) -> bool) -> String {
    let (listener, behind) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), server.rsplit('/').next().unwrap().to_string());
    let (url, is_plain) = (format!("http://{}", listener.local_addr().unwrap()), server.starts_with("http:"));
    std::thread::spawn(move || {
        let mut hung = Vec::new();
        for (number, mut near) in listener.incoming().flatten().enumerate() {
            let head: Vec<_> =
                BufReader::new(&near).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            if hangs(number) {
                hung.push(near);
            } else if head.first().is_some_and(|line| line == "CONNECT llm.invalid:443 HTTP/1.1") {
                let far = TcpStream::connect(&behind).unwrap();
                // A server of plain HTTP/2 speaks first, and a proxy may pass that on with its own answer.
                let mut early = vec![0; if is_plain { 12 } else { 0 }];
                let _ = (&far).read_exact(&mut early);
                let _ = near.write_all(&[b"HTTP/1.1 200 Connection established\r\n\r\n", &early[..]].concat());
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
            }
        }
    });
    url
}

#[test]
fn tls_goes_through_a_tunnel() {
    let (mock, desk) = (Mock::with_tls(&Identity::issued_for("llm.invalid")), Desk::new());
    let flags = format!("--requests 5 --insecure --proxy {}", tunnel(&mock, |_| false));
    desk.assert_sound(&desk.once("https://llm.invalid", &flags), 5);
    assert_eq!(mock.load()[0].headers["host"], "llm.invalid");
}
