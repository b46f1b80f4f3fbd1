//! `run --shard` and `merge`.

use jiff::{SignedDuration, Timestamp};
use tailmark_mock::Request;

use super::*;

fn in_secs(secs: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(secs)
}

/// Each request's number and its whole body.
pub fn bodies(requests: Vec<Request>) -> Vec<(String, String)> {
    let number = |it: &Request| it.headers["x-request-id"].splitn(3, '-').last().unwrap().to_string();
    let mut all: Vec<_> = requests.iter().map(|it| (number(it), it.body.to_string())).collect();
    all.sort();
    all
}

impl Desk {
    /// Runs them side by side, into `s0.json` and so on.
    fn shards(&self, count: u32, flags: &str) -> Vec<Ran> {
        let start = |index: u32| {
            let mut command = self.command(&format!("run --shard auto/{count} --output s{{shard}}.json {flags}"));
            command.env("JOB_COMPLETION_INDEX", index.to_string()).spawn().unwrap()
        };
        let children: Vec<_> = (0..count).map(start).collect();
        children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
    }
}

#[test]
fn shards_send_the_whole_plans_very_bodies_in_step_and_merge() {
    let (desk, mock, alone) = (Desk::new(), healthy(), healthy());
    let load =
        "--concurrency 5 --requests 23 --warmup 0 --repeat 2 --turns 1..3 --prompt-tokens 20..60 --output-tokens 4";
    let start_at = in_secs(3);
    for ran in desk.shards(3, &format!("--url {} {load} --start-at {start_at} --run-every 2s", mock.url())) {
        assert!(ran.code == 0 && ran.out.contains("`tailmark merge`") && !ran.out.contains("TTFT"), "{}", ran.err);
    }
    assert!(Timestamp::now() >= start_at + SignedDuration::from_secs(2));
    desk.tailmark("noise s1.json").assert_refused(2, "is only shard 1/3");
    assert!(desk.tailmark("report . -o h.html").code != 0);
    desk.tailmark("merge s0.json s2.json").assert_refused(2, "shard 1/3 is missing");
    desk.tailmark("merge . -o s0.json").assert_refused(2, "would replace a shard");

    let ran = desk.tailmark("merge s2.json s0.json s1.json --output r.json");
    assert!(ran.out.contains("sent by 3 shards"), "{}{}", ran.out, ran.err);
    let result = desk.result();
    assert_eq!((desk.metric("requests"), desk.metric("errors"), desk.records().len()), (23.0, 0.0, 23));
    assert_eq!((&result["runs"][1]["shards"]["count"], &result["plan"]["shard"]), (&json!(3), &Value::Null));

    desk.tailmark(&format!("run --url {} {load} --salt {} -o alone.json", alone.url(), result["salt"]));
    assert_eq!((bodies(mock.load()), mock.load().len()), (bodies(alone.load()), 46));
}

#[test]
fn a_late_shard_sends_no_burst_accounts_for_what_it_missed_and_is_named() {
    let (desk, mock) = (Desk::new(), healthy());
    let load = "--rate 10 --arrivals constant --duration 6s --warmup 0 --repeat 1 --output-tokens 4";
    desk.shards(2, &format!("--url {} {load} --start-at {}", mock.url(), in_secs(-3)));
    desk.tailmark("merge . --output r.json").assert_refused(4, "late, so the window lacked its load");
    let (records, late) = (desk.records(), desk.result()["runs"][0]["shards"]["late"]["by_s"].as_f64().unwrap());
    let mut ids: Vec<_> = records.iter().filter(|it| it.due.secs() < 5.95).map(|it| it.id).collect();
    ids.sort();
    assert!(late >= 3.0 && ids.into_iter().eq(0..60));
    let is_missed = |it: &&RequestRecord| it.failure().is_some_and(|failure| failure.message.contains("late"));
    assert!(records.iter().filter(|it| it.due.secs() < 3.0).all(|it| is_missed(&it)));
    let sent = bodies(mock.load());
    assert!(
        records.iter().filter(is_missed).all(|it| sent.iter().all(|(number, _)| *number != format!("1-{}", it.id)))
    );
}

#[test]
fn an_open_loop_sends_each_request_its_own_body_after_a_warm_up_that_was_partly_missed() {
    let (desk, mock, alone) = (Desk::new(), healthy(), healthy());
    let load = "--rate 40 --warmup 4s --requests 30 --repeat 1 --output-tokens 2..40 --salt 5 --max-error-rate 5%";
    desk.shards(3, &format!("--url {} {load} --start-at {}", mock.url(), in_secs(-2)));
    desk.tailmark("merge . --output r.json");
    desk.tailmark(&format!("run --url {} {load} -o alone.json", alone.url()));
    let (sent, all, records) = (bodies(mock.load()), bodies(alone.load()), desk.records());
    let answered: Vec<_> = records.iter().filter(|record| record.succeeded()).collect();
    assert!(sent.iter().all(|body| all.contains(body)) && sent.len() == answered.len() && records.len() == all.len());
    assert!(answered.iter().all(|record| record.output_tokens == Some(record.asked_output_tokens)));
}

#[test]
fn a_shard_that_missed_its_whole_run_ends() {
    let (desk, mock) = (Desk::new(), healthy());
    desk.shards(1, &format!("--url {} --duration 1s --warmup 1s --repeat 1 --start-at {}", mock.url(), in_secs(-30)));
    desk.tailmark("merge s0.json").assert_refused(4, "late");
    assert!(mock.load().is_empty());
}

#[test]
fn a_clocks_lead_is_read_from_the_servers_date() {
    let server = Mock::raw(|request, out| match request.path.as_str() {
        "/v1/models" => {
            let (date, body) = (in_secs(-100).strftime("%a, %d %b %Y %T GMT"), r#"{"data":[{"id":"mock"}]}"#);
            out.raw(format!("HTTP/1.1 200 OK\r\ndate: {date}\r\ncontent-length: {}\r\n\r\n{body}", body.len()));
        }
        _ => tailmark_mock::healthy(request, out),
    });
    let access = || tailmark_http::ConnectionConfig::to(server.url().parse().unwrap());
    // A stall of over a second spoils one try.
    let lead = (0..10).find_map(|_| tailmark_http::lead_over_server(access(), "10s".parse().unwrap())).unwrap();
    assert!((lead.ahead_s - 100.0).abs() <= lead.within_s + 1e-3, "{lead:?}");
}

#[test]
fn what_shards_cannot_do_is_refused_before_anything_is_sent() {
    let (desk, mock, start_at) = (Desk::new(), healthy(), in_secs(0));
    for (flags, words) in [
        ("--shard 4/4", "the last of 4 is 3"),
        ("--shard auto", "no scheduler's variables"),
        ("--shard 0/4 --concurrency 3", "3 is too few for 4"),
        ("--shard 0/2 --gated 8", "--gated waits for every reply"),
        ("--shard 0/2 --warmup 5", "give --warmup a time"),
        ("--shard 0/2 --requests 50", "give --run-every"),
        ("--shard 0/2 --launcher srun", "cannot be used with"),
        ("--shard 0/2 --until ttft_p95:5%", "cannot be used with"),
    ] {
        desk.tailmark(&format!("run --url {} --start-at {start_at} {flags}", mock.url())).assert_refused(2, words);
    }
    for (time, words) in [("2026-03-01T14:30:00", "with its zone"), ("2020-03-01T14:30:00+01:00", "ago")] {
        desk.tailmark(&format!("run --url {} --shard 0/2 --start-at {time}", mock.url())).assert_refused(2, words);
    }
    assert!(mock.requests().is_empty());

    let own = |shard| desk.once(&mock.url(), &format!("--requests 4 --start-at {start_at} --shard {shard}"));
    assert_eq!([own("0/2").code, own("0/2").code], [0, 0]);
    own("1/2").assert_refused(2, "r.json exists, and is not the result of shard 1/2");
    assert_eq!(desk.result()["plan"]["shard"]["id"], "0/2");
}
