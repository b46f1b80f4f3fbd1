//! Agent sessions replayed as graphs: against a server that notes when each call came, and in virtual time.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use tailmark_core::Phase;
use tailmark_mock::Request;

use super::*;

/// A call of a WEKA trace, which takes `secs` and whose prompt is these blocks of 64 tokens.
fn call(at: f64, secs: f64, output: u64, blocks: impl IntoIterator<Item = u64>) -> Value {
    let blocks: Vec<_> = blocks.into_iter().collect();
    json!({ "t": at, "type": "n", "in": 64 * blocks.len(), "out": output, "hash_ids": blocks, "api_time": secs })
}

fn trace(requests: Vec<Value>) -> String {
    json!({ "id": "t", "block_size": 64, "hash_id_scope": "local", "requests": requests }).to_string()
}

/// Its calls are known by the lengths of their replies. 10 starts the sub-agents 11 (then 13) and 12, 14 waits for both,
/// and 15 keeps only the first four blocks.
fn branching() -> Desk {
    let agent =
        |id: &str, at: f64, requests| json!({ "t": at, "type": "subagent", "agent_id": id, "requests": requests });
    let desk = Desk::new();
    let requests = vec![
        call(0.0, 1.0, 10, 1..=10),
        agent("a", 1.02, vec![call(0.0, 1.0, 11, 101..=104), call(1.03, 1.0, 13, 101..=106)]),
        agent("b", 1.05, vec![call(0.0, 0.5, 12, [101, 102, 201])]),
        call(3.09, 1.0, 14, 1..=15),
        call(4.12, 1.0, 15, (1..=4).chain(301..=304)),
    ];
    desk.write("t.json", trace(requests));
    desk
}

/// Sessions of 12 to 45 calls whose contexts grow, with pauses of 1 to 7 s.
pub fn long_sessions() -> Desk {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("traces")).unwrap();
    for number in 0..12 {
        let mut at = 0.0;
        let next = |turn: u64| {
            at += 1.0 + (1 + (turn * 5 + number) % 7) as f64;
            call(at, 1.0, 10 + (turn * 7 + number) % 20, 1..=4 + turn)
        };
        desk.write(&format!("traces/{number}.json"), trace((0..12 + 3 * number).map(next).collect()));
    }
    desk
}

fn simulate(desk: &Desk, flags: &str) -> impl Fn(&str) -> f64 + use<> {
    let ran = desk.tailmark(&format!("run --sim default --repeat 1 --output r.json {flags}"));
    assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
    let metrics = desk.result()["runs"][0]["metrics"].clone();
    move |key| metrics[key].as_f64().unwrap_or(f64::NAN)
}

#[track_caller]
fn assert_near(value: f64, truth: f64, share: f64) {
    assert!((value / truth - 1.0).abs() <= share, "{value} is not within {share} of {truth}");
}

#[test]
fn no_call_is_sent_before_those_it_waits_for_have_ended_and_its_pause_has_passed() {
    // By call: when it came, and a time before its reply ended.
    let log = Arc::new((Mutex::new(BTreeMap::<u64, [Instant; 2]>::new()), Condvar::new()));
    let shared = log.clone();
    let mock = Mock::start(move |request, out| {
        let (came, (times, changed)) = (Instant::now(), &*shared);
        // One sub-agent outlasts the other, as it did not in the trace. It ends only if they run side by side.
        let is_held = |times: &mut BTreeMap<_, _>| request.max_tokens() == 12 && !times.contains_key(&13);
        drop(changed.wait_timeout_while(times.lock().unwrap(), Duration::from_secs(20), is_held));
        out.begin_stream().tokens(request.max_tokens(), if request.max_tokens() == 12 { 10 } else { 0 });
        times.lock().unwrap().insert(request.max_tokens(), [came, Instant::now()]);
        changed.notify_all();
        out.finish(request, request.max_tokens());
    });
    let desk = branching();
    desk.assert_sound(&desk.once(&mock.url(), "--corpus t.json --concurrency 1 --requests 6"), 6);
    let times = log.0.lock().unwrap();
    for (before, after, pause_ms) in
        [(10, 11, 20), (10, 12, 50), (11, 13, 30), (12, 14, 40), (13, 14, 40), (14, 15, 30)]
    {
        let earliest = times[&before][1] + Duration::from_micros(pause_ms * 1000 - 1);
        assert!(times[&after][0] >= earliest, "{after} came too soon after {before}");
    }
    assert!(times[&13][1] < times[&12][1]);

    let load = mock.load();
    let words = |call| load.iter().find(|it| it.max_tokens() == call).unwrap().prompt().split(' ');
    let shared =
        |a, b| words(a).zip(words(b)).take_while(|(a, b)| a == b).count() as u64 + tailmark_mock::TEMPLATE_TOKENS;
    for (a, b, tokens) in [(10, 14, 640), (14, 15, 256), (11, 13, 256), (11, 12, 128)] {
        // The word after a prefix may be the same by chance.
        assert!((tokens..tokens + 3).contains(&shared(a, b)), "{a} and {b} share {}", shared(a, b));
    }
    assert!(desk.records().iter().all(|it| it.prompt_tokens == Some(it.planned_prompt_tokens)));
}

#[test]
fn a_failed_call_calls_off_only_those_that_wait_for_it() {
    let mock = Mock::start(|request, out| match request.max_tokens() {
        12 => out.json(500, &json!({ "error": { "message": "no" } })),
        _ => out.reply(request, 0),
    });
    let desk = branching();
    desk.once(&mock.url(), "--corpus t.json --concurrency 1 --requests 6 --slo session_p50:1h");
    let mut calls: Vec<_> = mock.load().iter().map(Request::max_tokens).collect();
    calls[..4].sort_unstable();
    // A new session makes up for the two that were called off.
    assert_eq!(calls, [10, 11, 12, 13, 10, 11]);
    assert_eq!((desk.metric("sessions_ended"), &desk.result()["slo_met"]), (0.0, &json!(false)));
}

#[test]
fn a_trace_that_is_used_again_hits_the_cache_no_more_than_it_says() {
    let desk = branching();
    let metric = simulate(&desk, "--corpus t.json --concurrency 3 --requests 54 --warmup 6");
    // Of 46 blocks, the calls share 0, 0, 2, 4, 10 and 4.
    assert_near(metric("reusable_share"), 20.0 / 46.0, 1e-9);
    assert_near(metric("prefix_cache_hit_rate"), 20.0 / 46.0, 1e-9);
    assert_eq!([metric("recomputed_tokens"), metric("sessions_ended")], [0.0, 9.0]);
    let records = desk.records();
    let (firsts, lasts) = (records.iter().filter(|it| it.turn == 0), records.iter().filter(|it| it.turn == 5));
    let sum = |times: Vec<(Phase, f64)>| times.iter().filter(|it| it.0 == Phase::Measured).map(|it| it.1).sum::<f64>();
    let ends = sum(lasts.map(|it| (it.phase, it.end.millis())).collect());
    let mean_ms = (ends - sum(firsts.map(|it| (it.phase, it.due.millis())).collect())) / 9.0;
    assert_near(metric("session_mean_ms"), mean_ms, 1e-6);
    // The longer sub-agent decides, so the pauses that count are 20, 30, 40 and 30 ms.
    assert_near(metric("model_wait_share"), 1.0 - 120.0 / mean_ms, 1e-4);
}

#[test]
fn a_short_run_that_starts_part_way_sees_what_a_long_one_does() {
    let desk = long_sessions();
    for load in ["--concurrency 48", "--rate 0.4 --arrivals constant"] {
        let flags = |length: &str| format!("--corpus traces {load} {length}");
        let long = simulate(&desk, &flags("--session-start beginning --warmup 400s --duration 600s"));
        let prompt = |metric: &dyn Fn(&str) -> f64| metric("prompt_tokens") / metric("requests");
        let cold = simulate(&desk, &flags("--session-start beginning --duration 20s"));
        assert!(prompt(&cold) < 0.5 * prompt(&long) && cold("session_p50_ms").is_nan());
        // Filling the cache takes only as long as the server needs.
        let short = simulate(&desk, &flags("--duration 20s --max-time 1m"));
        assert!(desk.result()["runs"][0]["stopped"].is_null());
        assert_near(prompt(&short), prompt(&long), 0.1);
        assert_near(short("requests_per_s"), long("requests_per_s"), 0.1);
        assert_near(short("prefix_cache_hit_rate"), long("prefix_cache_hit_rate"), 0.02);
        assert_near(short("session_mean_ms"), long("session_mean_ms"), 0.03);
        assert_near(short("model_wait_share"), long("model_wait_share"), 0.1);
        assert_eq!(short("recomputed_tokens"), 0.0);
    }
}

#[test]
fn an_open_loop_keeps_its_load_whatever_the_speed_of_the_server() {
    let desk = long_sessions();
    for step_ms in [2, 40] {
        let flags = format!("--corpus traces --max-think 200ms --rate 1 --arrivals constant --set step_ms={step_ms}");
        // A session has 28.5 calls on average.
        assert_near(simulate(&desk, &format!("{flags} --warmup 5s --duration 10s"))("requests_per_s"), 28.5, 0.15);
    }
}

#[test]
fn sessions_that_outlast_the_window_are_not_left_out() {
    let (desk, load) =
        (Desk::new(), "--turns 2..20 --think-time 1s --prompt-tokens 16 --turn-tokens 1 --output-tokens 2");
    // The median session has 11 turns, with 10 pauses between them. That of those that end in this window has 6 pauses.
    let metric = simulate(&desk, &format!("{load} --rate 60 --warmup 0 --duration 16s"));
    assert!((9_000.0..11_900.0).contains(&metric("session_p50_ms")), "{}", metric("session_p50_ms"));
    assert!(metric("session_p95_ms").is_nan() && metric("session_mean_ms").is_nan());
    let judged = |slo: &str| {
        desk.tailmark(&format!(
            "run --sim {load} --rate 10 --warmup 20s --duration 16s --repeat 1 -o r.json --slo {slo}"
        ));
        [desk.result()["slo_met"] == true, desk.result()["slo_inconclusive"] == true]
    };
    let outcomes = ["session_p50:1m", "session_p95:1m", "session_p95:5s"].map(judged);
    assert_eq!(outcomes, [[true, false], [false, true], [false, false]]);
}

#[test]
fn a_projection_has_each_sessions_own_prefills_and_its_uncut_pauses() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("traces")).unwrap();
    // One session in five rewrites a long context with every call, and another sleeps for an hour.
    for number in 0..5 {
        let next = |turn: u64| match number {
            0 => call(2.0 * turn as f64, 1.0, 8, 1000 * turn..1000 * turn + 100),
            1 => call(2.0 * turn as f64 + if turn > 5 { 3600.0 } else { 0.0 }, 1.0, 8, 1..=4 + turn),
            _ => call(2.0 * turn as f64, 1.0, 8, 1..=4 + turn),
        };
        desk.write(&format!("traces/{number}.json"), trace((0..12).map(next).collect()));
    }
    let load = "--corpus traces --concurrency 1 --max-think 1s --warmup 0";
    let (whole, projected) =
        (simulate(&desk, &format!("{load} --requests 60")), simulate(&desk, &format!("{load} --duration 90s")));
    assert!(whole("session_max_ms") > 1.1 * whole("session_p50_ms"));
    ["session_p50_ms", "session_max_ms"].into_iter().for_each(|key| assert_near(projected(key), whole(key), 0.01));
    assert!(simulate(&desk, "--corpus traces --concurrency 40 --duration 30s")("session_max_ms") > 3_600_000.0);
}

#[test]
fn a_rate_of_sessions_that_never_built_up_meets_no_slo() {
    let desk = long_sessions();
    for length in ["--requests 300", "--duration 20s --session-start beginning"] {
        desk.tailmark(&format!(
            "run --sim --corpus traces --rate 2 {length} --warmup 0 --repeat 1 -o r.json --slo ttft_p95:5s"
        ));
        assert!(desk.warns("rate_shortfall") && desk.result()["slo_inconclusive"] == true, "{length}");
    }
}

#[test]
fn a_full_cache_shows_as_misses_and_recomputed_tokens() {
    let desk = long_sessions();
    let metric = simulate(&desk, "--corpus traces --concurrency 24 --duration 30s --set kv_tokens=16384");
    let lost = metric("reusable_share") - metric("prefix_cache_hit_rate");
    assert!(lost > 0.2);
    assert_near(metric("recomputed_tokens") / metric("prompt_tokens"), lost, 0.02);
    let run = &desk.result()["runs"][0];
    let ttft = |group: &Value| group["ttft_p50_ms"].as_f64().unwrap();
    assert!(ttft(&run["cache_use"][1]) > 2.0 * ttft(&run["cache_use"][0]));
    let by_context = run["contexts"].as_array().unwrap().iter().map(|it| it["requests"].as_f64().unwrap());
    assert_eq!(by_context.sum::<f64>(), metric("requests"));
}

#[test]
fn runs_that_start_or_pause_otherwise_are_not_compared() {
    let desk = long_sessions();
    let run = |flags: &str| desk.tailmark(&format!("run --sim --corpus traces --duration 5s --repeat 2 {flags}"));
    assert_eq!(run("--output base.json").code, 0);
    run("--compare base.json --max-think 1s").assert_refused(2, "cap on pauses");
    run("--compare base.json --session-start beginning").assert_refused(2, "start of sessions");
    assert_eq!(run("--compare base.json --session-start part-way").code, 0);
    let counted = desk.tailmark("run --sim --corpus traces --requests 50 --session-start part-way");
    counted.assert_refused(2, "--duration");
}

#[test]
fn a_session_with_tools_keeps_its_recorded_lengths() {
    let tools = json!([{ "type": "function", "function": { "name": "f", "parameters": { "type": "object" } } }]);
    let called = json!([{ "id": "1", "type": "function", "function": { "name": "f", "arguments": "{\"a\": 1}" } }]);
    let lines = [
        json!({ "conversation_id": "c", "turn": 1, "role": "user", "content": "Fix it.", "tools": tools }),
        json!({ "conversation_id": "c", "turn": 2, "role": "assistant", "tool_calls": called }),
        json!({ "conversation_id": "c", "turn": 3, "role": "tool", "tool_results": [{ "tool_call_id": "1", "content": "ok" }] }),
        json!({ "conversation_id": "c", "turn": 4, "role": "assistant", "content": "It is fixed now." }),
    ];
    let (desk, models) = (Desk::new(), json!({ "data": [{ "id": "mock", "owned_by": "vllm" }] }));
    desk.write("c.jsonl", lines.map(|line| format!("{line}\n")).concat());
    let vllm = Mock::raw(move |request, out| match request.path.as_str() {
        "/v1/models" => out.json(200, &models),
        _ => tailmark_mock::healthy(request, out),
    });
    for (mock, choice) in [(vllm, json!("none")), (healthy(), Value::Null)] {
        desk.assert_sound(&desk.once(&mock.url(), "--corpus c.jsonl --concurrency 1 --requests 2"), 2);
        let sent = &mock.load()[1].body;
        assert_eq!([&sent["tools"], &sent["ignore_eos"], &sent["tool_choice"]], [&tools, &json!(true), &choice]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_upload_of_a_large_prompt_is_timed_and_its_connection_kept() {
    let (desk, mock) = (Desk::new(), healthy());
    desk.assert_sound(
        &desk.once(&mock.url(), "--prompt-tokens 30000 --output-tokens 2 --concurrency 1 --requests 6"),
        6,
    );
    let is_stamped = desk.result()["environment"]["clock"] != "portable";
    assert!(desk.records().iter().all(|it| it.upload.is_some() == is_stamped && it.upload < it.ttft() && !it.resent));
    let before = mock.connections();
    desk.assert_sound(&desk.once(&mock.url(), "--prompt-tokens 300 --output-tokens 2 --concurrency 1 --requests 6"), 6);
    assert!(desk.records().iter().all(|it| it.upload.is_none()) && mock.connections() == 2 * before);
}
