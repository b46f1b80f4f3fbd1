//! Conversations, pictures, hang-ups, replicas and models, over HTTP.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};

use tailmark_mock::{Request, delta};

use super::*;

/// Reasons first, and never gives the same answer twice.
pub fn talker() -> Mock {
    let count = AtomicU32::new(0);
    Mock::start(move |request, out| {
        let answer = format!("answer \"{}\"", count.fetch_add(1, Ordering::SeqCst));
        out.begin_stream().event(&delta(json!({ "reasoning": "hm" }), None));
        out.event(&delta(json!({ "content": answer }), None)).finish(request, request.max_tokens());
    })
}

pub fn contents(request: &Request) -> Vec<&str> {
    request.body["messages"].as_array().unwrap().iter().map(|it| it["content"].as_str().unwrap_or("")).collect()
}

#[test]
fn a_later_turn_holds_the_real_answer_without_its_reasoning() {
    let (desk, mock) = (Desk::new(), talker());
    let ran = desk.once(&mock.url(), "--turns 3 --think-time 30ms --concurrency 1 --requests 3");
    desk.assert_sound(&ran, 3);
    let load = mock.load();
    let (second, third) = (contents(&load[1]), contents(&load[2]));
    assert_eq!([third[0], third[1], third[2], third[3]], [load[0].prompt(), "answer \"0\"", second[2], "answer \"1\""]);
    let records = desk.records();
    assert!(records.windows(2).all(|pair| (pair[1].start - pair[0].end).millis() >= 30.0));
    assert_eq!(desk.result()["runs"][0]["turns"].as_array().unwrap().len(), 3);
}

#[test]
fn a_session_stays_on_its_replica() {
    let (desk, mocks) = (Desk::new(), [talker(), talker()]);
    let ran = desk.once(&mocks[0].url(), &format!("--url {} --turns 2 --requests 24", mocks[1].url()));
    desk.assert_sound(&ran, 24);
    let [first, second] =
        mocks.map(|mock| mock.load().iter().map(|it| it.prompt().to_string()).collect::<BTreeSet<_>>());
    assert_eq!((first.len(), second.len(), first.intersection(&second).count()), (6, 6, 0));
    assert_eq!(desk.result()["runs"][0]["replicas"][1]["requests"], 12);
}

#[test]
fn models_share_the_load_by_weight() {
    let mock = Mock::raw(|request, out| match request.method.as_str() {
        "GET" if request.path == "/v1/models" => out.json(200, &json!({ "data": [{ "id": "a:8b" }, { "id": "b" }] })),
        _ => tailmark_mock::healthy(request, out),
    });
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), "--model a:8b=3 --model b --requests 400"), 400);
    let of_b = mock.load().iter().filter(|request| request.body["model"] == "b").count();
    assert!((70..130).contains(&of_b), "{of_b}");
    assert_eq!(desk.result()["runs"][0]["models"][1]["requests"], of_b);
}

#[test]
fn a_client_that_hangs_up_closes_its_connection_and_is_no_error() {
    let (desk, mock) = (Desk::new(), Mock::start(|request, out| out.reply(request, 3)));
    let ran = desk.once(&mock.url(), "--hang-up 50% --output-tokens 40 --requests 30 --concurrency 3");
    desk.assert_sound(&ran, 30);
    assert!(desk.metric("hung_up") >= 5.0 && mock.connections() as f64 > desk.metric("hung_up"), "{}", ran.out);
    assert_eq!(desk.metric("output_tokens"), 40.0 * (30.0 - desk.metric("hung_up")));
}

#[test]
fn every_picture_is_a_new_png_of_the_size_asked_for() {
    use base64::Engine;
    let (desk, mock) = (Desk::new(), healthy());
    desk.assert_sound(&desk.once(&mock.url(), "--images 2 --image-size 100x60 --requests 3"), 3);
    let parts = |request: &Request| request.body["messages"][0]["content"].as_array().unwrap()[1..].to_vec();
    let urls: BTreeSet<_> =
        mock.load().iter().flat_map(parts).map(|it| it["image_url"]["url"].as_str().unwrap().to_string()).collect();
    assert_eq!(urls.len(), 6);
    for url in urls {
        let png = base64::engine::general_purpose::STANDARD
            .decode(url.strip_prefix("data:image/png;base64,").unwrap())
            .unwrap();
        assert_eq!((&png[1..4], &png[16..24]), (&b"PNG"[..], &[0, 0, 0, 100, 0, 0, 0, 60][..]));
    }
}

#[test]
fn flags_that_make_no_sense_together_are_refused() {
    let desk = Desk::new();
    for (flags, words) in [
        ("--rate 1..5 --requests 10", "--duration"),
        ("--rate 0,5", "0.5"),
        ("--rate 5 --concurrency 1..4", "one number"),
        ("--think-time 1s", "--turns"),
        ("--workload mixed --output-tokens 5", "--mix"),
        ("--workload rag --prompt-tokens 100", "--prefix-tokens"),
        ("--images 1", "--url"),
        ("--hang-up 100%", "smaller"),
        ("--route chat", "--corpus"),
    ] {
        desk.tailmark(&format!("run --sim {flags}")).assert_refused(2, words);
    }
}

#[test]
fn users_who_all_think_equally_long_are_warned_of() {
    let warnings = |command: &str, flags: &str| {
        let ran = Desk::new().tailmark(&format!("{command} --sim default --turns 3 --requests 12 --repeat 1 {flags}"));
        assert_eq!(ran.code, 0, "{}", ran.err);
        ran.err.matches("send in synchronised waves").count()
    };
    let fixed =
        ["", "--dry-run", "--concurrency 1", "--rate 2"].map(|it| warnings("run", &format!("--think-time 2s {it}")));
    assert_eq!((fixed, warnings("run", "--think-time 1s..3s")), ([1, 1, 0, 0], 0));
    assert_eq!(warnings("sweep", "--think-time 2s --concurrency 1,2"), 1);
}
