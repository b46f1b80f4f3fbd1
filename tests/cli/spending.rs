//! What a command sends to a server that stalls, is busy, or bills more than it was asked for.

use tailmark_mock::{Fault, Responder, healthy};

use super::*;

fn refuse(out: &mut Responder, status: u16, header: &str) {
    out.raw(format!("HTTP/1.1 {status} X\r\n{header}content-length: 4\r\n\r\nbusy"));
}

fn busy(status: u16, header: &'static str) -> Mock {
    Mock::start(move |_, out| refuse(out, status, header))
}

fn spent(result: &Value) -> u64 {
    ["prompt_tokens", "output_tokens"].iter().map(|key| result["spent"][key].as_u64().unwrap()).sum()
}

#[test]
fn a_stalled_request_keeps_the_load_going_for_less_than_the_dry_runs_upper_bound() {
    let mock = Mock::start(|request, out| match request.tag_and_id() {
        Some((_, "3")) => Fault::StallMidway.inject(request, out),
        _ => healthy(request, out),
    });
    let (desk, flags) = (Desk::new(), "--rate 20 --duration 1s --timeout 4s --input-price 1 --output-price 4");
    let told = desk.once(&mock.url(), &format!("{flags} --dry-run --json")).json();
    assert_eq!(told["upper_bound"]["cost"].as_f64(), told["cost"].as_f64().map(|cost| 2.0 * cost));
    desk.once(&mock.url(), flags);
    assert!(mock.load().len() < 40 && spent(&desk.result()) <= told["upper_bound"]["tokens"].as_u64().unwrap());
    assert!(desk.warns("load_stopped") && desk.result()["runs"][0]["errors"][0]["kind"] == "timeout");
}

#[test]
fn users_wait_as_long_as_the_server_asks_and_refusals_cost_nothing() {
    for (status, header) in [(429, "retry-after: 20\r\n"), (503, "retry-after-ms: 20000\r\n")] {
        let (desk, mock) = (Desk::new(), busy(status, header));
        let ran = desk.once(&mock.url(), "--concurrency 8 --duration 4s");
        assert_eq!((mock.load().len(), ran.code), (8, 4), "{}", ran.err);
        assert!(spent(&desk.result()) < 1000);
    }
}

#[test]
fn users_back_off_from_a_busy_server_that_names_no_wait() {
    let (desk, mock) = (Desk::new(), busy(429, ""));
    desk.once(&mock.url(), "--concurrency 2 --duration 1s");
    assert!((2..=20).contains(&mock.load().len()), "{}", mock.load().len());
}

#[test]
fn the_wait_lasts_into_the_next_run() {
    let times = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = times.clone();
    let mock = Mock::start(move |request, out| {
        seen.lock().unwrap().push(Instant::now());
        match request.tag_and_id() {
            Some((_, "1")) => refuse(out, 429, "retry-after: 1\r\n"),
            _ => healthy(request, out),
        }
    });
    Desk::new().tailmark(&format!("run --url {} --concurrency 1 --requests 2 --warmup 0 --repeat 2", mock.url()));
    let [_, refused, next, _] = times.lock().unwrap()[..] else { panic!("{:?}", mock.load().len()) };
    assert!(next - refused >= Duration::from_secs(1));
}

#[test]
fn a_wait_of_hours_ends_the_measurement() {
    let (desk, mock) = (Desk::new(), busy(429, "retry-after: 86400\r\n"));
    let ran = desk.once(&mock.url(), "--concurrency 2 --requests 100");
    assert_eq!((ran.code, mock.load().len(), &desk.result()["stopped"]), (4, 2, &json!("retry_after")));
}

/// Every reply has 2,000 tokens, that to a check too.
fn ignoring_the_limit() -> Mock {
    Mock::raw(|request, out| match request.body.get("messages") {
        Some(_) => drop(out.begin_stream().tokens(3, 1).finish(request, 2000)),
        None => out.json(404, &json!({})),
    })
}

fn billed(mock: &Mock) -> u64 {
    mock.requests().iter().filter(|it| it.body.get("messages").is_some()).map(|it| it.prompt_tokens() + 2000).sum()
}

#[test]
fn a_guard_counts_what_a_server_bills_that_ignores_the_limit_on_tokens() {
    let (desk, mock) = (Desk::new(), ignoring_the_limit());
    desk.once(&mock.url(), "--model m --concurrency 32 --requests 500 --max-total-tokens 30000");
    assert!((25_000..=30_000).contains(&billed(&mock)), "{}", billed(&mock));
    assert_eq!((spent(&desk.result()), &desk.result()["stopped"]), (billed(&mock), &json!("max_total_tokens")));
}

#[test]
fn a_guard_holds_where_a_server_bills_a_multiple_of_the_limit() {
    for guard in [400, 1500] {
        let mock = Mock::raw(|request, out| match request.body["max_tokens"].as_u64() {
            Some(limit) => drop(out.begin_stream().tokens(3, 1).finish(request, 5 * limit)),
            None => out.json(404, &json!({})),
        });
        let flags = "--model m --concurrency 8 --requests 16 --prompt-tokens 8 --output-tokens 40";
        Desk::new().once(&mock.url(), &format!("{flags} --max-total-tokens {guard}"));
        let bill = |it: &tailmark_mock::Request| Some(5 * it.body["max_tokens"].as_u64()? + it.prompt_tokens());
        let billed: u64 = mock.requests().iter().filter_map(bill).sum();
        assert!((guard / 2..=guard).contains(&billed), "{billed} of {guard}");
    }
}

#[test]
fn without_a_guard_such_a_server_is_stopped_at_the_upper_bound() {
    let (desk, mock) = (Desk::new(), ignoring_the_limit());
    let flags = "--model m --concurrency 8 --requests 100";
    let told = desk.once(&mock.url(), &format!("{flags} --dry-run --json")).json();
    let ran = desk.once(&mock.url(), flags);
    assert!(billed(&mock) <= told["upper_bound"]["tokens"].as_u64().unwrap(), "{}", billed(&mock));
    assert!(ran.out.contains("twice the dry run's estimate"), "{}", ran.out);
    let first = desk.read("r.json");
    desk.once(&mock.url(), flags);
    assert!(desk.read("r.json") == first && desk.path("r.partial.json").exists());
}

#[test]
fn an_eval_waits_as_asked_and_stops_at_the_upper_bound_too() {
    let desk = Desk::new();
    let line = |at| json!({ "question": format!("What is {at} + 1?"), "answer": at + 1 }).to_string() + "\n";
    desk.write("qs.jsonl", (0..200).map(line).collect::<String>());
    let eval =
        |mock: &Mock, flags| desk.tailmark(&format!("eval --url {} --model m --data qs.jsonl {flags}", mock.url()));
    let mock = ignoring_the_limit();
    let told = eval(&mock, "--output-tokens 100 --dry-run --json").json();
    let ran = eval(&mock, "--output-tokens 100");
    assert!((10_000..=told["upper_bound"]["tokens"].as_u64().unwrap()).contains(&billed(&mock)), "{}", ran.err);

    let mock = Mock::raw(|request, out| match request.prompt().contains("What is") {
        true => refuse(out, 429, "retry-after: 20\r\n"),
        false => healthy(request, out),
    });
    eval(&mock, "--concurrency 4 --max-time 2s");
    assert!(mock.requests().iter().filter(|request| request.prompt().contains("What is")).count() <= 4);
}
