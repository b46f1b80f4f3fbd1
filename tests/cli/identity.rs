//! A server that changes under a measurement, and a machine that others use too.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::answers::doublings;
use super::*;

const LOAD: &str = "--warmup 0 --requests 2 --concurrency 1 --output-tokens 4 -o r.json";

/// What a vLLM tells of itself.
#[derive(Clone, Copy)]
struct Facts {
    model: &'static str,
    version: &'static str,
    start: usize,
    max_num_seqs: u32,
}

const FIRST: Facts = Facts { model: "mock", version: "0.1", start: 0, max_num_seqs: 8 };

/// `facts` is given the numbers of load requests and of other requests so far.
fn vllm(facts: impl Fn(usize, usize) -> Facts + Send + Sync + 'static) -> Mock {
    let counts = [AtomicUsize::new(0), AtomicUsize::new(0)];
    Mock::raw(move |request, out| {
        counts[usize::from(!request.is_load())].fetch_add(1, SeqCst);
        let Facts { model, version, start, max_num_seqs } = facts(counts[0].load(SeqCst), counts[1].load(SeqCst));
        match request.path.split('?').next().unwrap() {
            "/v1/models" => out.json(200, &json!({ "data": [{ "id": model, "owned_by": "vllm" }] })),
            "/version" => out.json(200, &json!({ "version": version })),
            "/server_info" => out.json(200, &json!({ "vllm_config": { "max_num_seqs": max_num_seqs } })),
            "/metrics" => {
                let body = format!("process_start_time_seconds {start}\n");
                out.raw(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()));
            }
            _ => tailmark_mock::healthy(request, out),
        }
    })
}

/// It changes with the third request of the load.
fn changing_to(later: Facts) -> Mock {
    vllm(move |load, _| if load < 3 { FIRST } else { later })
}

#[test]
fn a_run_in_which_the_server_changed_is_invalid_and_the_last() {
    let changes = [
        (Facts { model: "other", ..FIRST }, "(model mock → other)"),
        (Facts { version: "0.2", ..FIRST }, "(version 0.1 → 0.2)"),
        (Facts { start: 9, ..FIRST }, "(it was restarted)"),
        (Facts { max_num_seqs: 4, ..FIRST }, "(setting max_num_seqs 8 → 4)"),
    ];
    for (later, words) in changes {
        let (desk, mock) = (Desk::new(), changing_to(later));
        desk.tailmark(&format!("run --url {} --repeat 4 {LOAD}", mock.url())).assert_refused(4, words);
        let result = desk.result();
        assert_eq!([&result["stopped"], &result["reproducibility"]["verdict"]], ["server_changed", "warn"]);
        assert_eq!([&result["runs"][0]["valid"], &result["runs"][1]["valid"]], [true, false]);
        assert_eq!(mock.load().len(), 4);
    }
}

#[test]
fn every_measuring_command_notices_another_model() {
    let commands = [
        "eval --data quiz.jsonl -o r.json",
        "drift --concurrency 2 -o r.json",
        "sweep --concurrency 1,2 --repeat 1 --warmup 0 --requests 2 --output-tokens 4 -o r.json",
        "capacity --slo e2e_p50:60s --output-tokens 4 --warmup 0 --max-time 2s -o r.json",
    ];
    for command in commands {
        let (desk, mock) = (Desk::new(), vllm(|load, _| Facts { model: ["mock", "other"][load.min(1)], ..FIRST }));
        desk.write("quiz.jsonl", doublings(0..4));
        desk.tailmark(&format!("{command} --url {}", mock.url())).assert_refused(4, "(model mock → other)");
        assert!(desk.warns("server_changed") && desk.result()["valid"] != true, "{command}");
    }
}

#[test]
fn an_experiment_gives_up_an_arm_whose_server_changed_between_its_runs() {
    let (desk, steady) = (Desk::new(), std::sync::Arc::new(healthy()));
    // It changes while the other arm has its second run, or before.
    let other = steady.clone();
    let changed =
        vllm(move |load, _| if load >= 2 && other.load().len() > 2 { Facts { start: 9, ..FIRST } } else { FIRST });
    let ran =
        desk.tailmark(&format!("experiment --arm a={} --arm b={} --repeat 4 {LOAD}", steady.url(), changed.url()));
    assert!(ran.out.contains("b was abandoned: the server changed"), "{}{}", ran.out, ran.err);
    assert!(changed.load().len() < 8 && steady.load().len() == 8);
    ran.assert_refused(4, "the server of b changed during the experiment");
}

#[test]
fn replicas_behind_a_balancer_and_a_silent_route_are_no_change() {
    let balancer = |replicas| {
        vllm(move |_, asked| Facts { start: asked % replicas, version: ["0.1", "0.2"][asked % replicas % 2], ..FIRST })
    };
    let lists = AtomicUsize::new(0);
    let silent = Mock::raw(move |request, out| match request.method == "GET" && lists.fetch_add(1, SeqCst) > 0 {
        true => out.json(429, &json!({ "error": "slow down" })),
        false => tailmark_mock::healthy(request, out),
    });
    for mock in [balancer(2), balancer(3), balancer(4), silent] {
        let desk = Desk::new();
        let ran = desk.tailmark(&format!("run --url {} --repeat 3 {LOAD}", mock.url()));
        assert!(!desk.warns("server_changed") && mock.load().len() == 6, "{}", ran.err);
        let requests = mock.requests();
        let after_checks = requests.iter().skip_while(|request| !request.is_load());
        assert!(after_checks.into_iter().all(|request| request.is_load() || request.method == "GET"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_shared_hosts_load_is_recorded_and_a_comparison_shows_a_busy_neighbour() {
    let (desk, mock) = (Desk::new(), Mock::start(|request, out| out.reply(request, 150)));
    desk.once(&mock.url(), "--requests 3 --concurrency 1");
    let mut result = desk.result();
    let host = &mut result["runs"][0]["client"]["host"];
    let [cores, busy, other] = ["cores", "busy_cpu", "other_cpu"].map(|key| host[key].as_f64().unwrap());
    assert!(other <= busy && busy <= cores, "{host}");

    // Whatever this machine was doing, the stored load decides.
    for (name, other_cpu) in [("quiet", 0.1), ("busy", 1.0)] {
        result["runs"][0]["client"]["host"] = json!({ "cores": 2, "busy_cpu": 1.5, "other_cpu": other_cpu });
        desk.write("r.json", result.to_string());
        let ran = desk.tailmark("compare r.json r.json --slo e2e_p50:60s");
        assert_eq!(ran.err.contains("other processes used 1.0 of the 2 cores"), name == "busy", "{}", ran.err);
    }
}
