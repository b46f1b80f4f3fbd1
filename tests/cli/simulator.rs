use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::*;

/// The sum of a Prometheus series over its labels.
pub fn scrape(url: &str, series: &str) -> f64 {
    let mut socket = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    socket.write_all(b"GET /metrics HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").unwrap();
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    let samples = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(series));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
fn a_bare_run_has_three_runs_with_intervals_and_says_that_it_is_simulated() {
    let ran = Desk::new().tailmark("run --sim default");
    assert_eq!(ran.code, 0);
    for words in ["SIMULATED", "\n3 ", "\nmean ", "\n95% ", "\nCV ", "errors: none", "Reproducibility "] {
        assert!(ran.out.contains(words), "{words:?} is not in {}", ran.out);
    }
}

#[test]
fn json_is_the_result_and_nothing_else_and_an_slo_sets_the_exit_code() {
    let desk = Desk::new();
    for (limit, code) in [("1s", 0), ("1ms", 1)] {
        let ran = desk.tailmark(&format!("run --sim --duration 6s --output r.json --json --slo ttft_p99:{limit}"));
        assert_eq!((ran.code, ran.json()), (code, desk.result()));
    }
    let summary = &desk.result()["summary"]["ttft_p95_ms"];
    assert!(["n", "mean", "stdev", "cv", "low", "high"].iter().all(|key| summary[key].is_number()));
}

#[test]
fn a_comparison_finds_a_real_change() {
    let desk = Desk::new();
    desk.tailmark("run --sim --output base.json");
    let changed = desk.tailmark("run --sim --set max_num_seqs=2 --compare base.json --json").json();
    assert_eq!(changed["comparison"]["metrics"]["throughput_tok_s"]["verdict"], "worse");
    desk.tailmark("run --sim --set max_num_seq=2").assert_refused(2, "max_num_seqs");
}

#[test]
fn the_served_simulator_counts_what_the_client_counts() {
    let desk = Desk::new();
    let mut server = desk.command("sim serve --port 0").spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = line.rsplit(' ').next().unwrap();
    let ran = desk.once(url, "--requests 20 --prompt-tokens 50..200");
    let counted = ["vllm:prompt_tokens_total", "vllm:generation_tokens_total"].map(|series| scrape(url, series));
    server.kill().and_then(|()| server.wait()).unwrap();
    desk.assert_sound(&ran, 20);
    let result = desk.result();
    assert_eq!(counted.map(Some), ["prompt_tokens", "output_tokens"].map(|key| result["spent"][key].as_f64()));
    assert!(result["simulated"] == true && !desk.warns("prompt_length"));
}

#[test]
fn the_demo_fits_forty_lines_has_no_warning_and_ends_with_a_real_command() {
    let desk = Desk::new();
    let ran = desk.brief("demo");
    assert!(ran.code == 0 && ran.out.contains("SIMULATED") && !ran.err.contains("warning"), "{}", ran.err);
    assert!(ran.out.lines().chain(ran.err.lines()).count() <= 40, "{}", ran.out);
    assert!(["Bottleneck: queueing", "wins on goodput"].iter().all(|it| ran.out.contains(it)), "{}", ran.out);
    let page = desk.read("tailmark-demo.html");
    assert!(page.contains("SIMULATED") && page.contains("wins on goodput") && !page.contains(">warning<"));
    assert!(ran.out.trim_end().ends_with("tailmark run --url http://localhost:8000"));
}

#[test]
fn a_mix_has_its_shares_and_results_by_class() {
    let desk = Desk::new();
    let ran = desk
        .tailmark("run --sim --mix 70:200/100,20:1000/300,10:6000/600 --requests 1000 --repeat 2 --warmup 0 -o r.json");
    let result = desk.result();
    let by_class = |key: &str| [0, 1, 2].map(|class| result["classes"][class][key]["mean"].as_f64().unwrap());
    let [short, middling, long] = by_class("requests");
    assert!((short - 700.0).abs() < 45.0 && (long - 100.0).abs() < 30.0 && short + middling + long == 1000.0);
    assert_eq!(result["summary"]["prompt_tokens"]["mean"], short * 200.0 + middling * 1000.0 + long * 6000.0);
    assert!(by_class("ttft_p50_ms").is_sorted() && ran.out.contains("\n6000/600 "), "{}", ran.out);
}
