//! Gates and SLOs under default settings: restart noise, samples of traffic, and short runs near saturation.

use serde_json::json;

use crate::{Desk, healthy};

const MIXED: &str = "run --sim --workload mixed --rate 8";
const GATE: &str = "--fail-on-regression ttft_p95:10%";
const FOUR_SLOTS: &str = "--sim --set max_num_seqs=4 --slo ttft_p99:2s";

#[test]
fn a_limit_inside_the_assumed_noise_is_named_before_any_load() {
    let (desk, mock) = (Desk::new(), healthy());
    let load = format!("run --url {} --warmup 0 --requests 8 --output-tokens 4", mock.url());
    desk.tailmark(&format!("{load} -o base.json"));
    let gate = format!("{load} --compare base.json --fail-on-regression e2e_p50:5% --repeat 3");
    let told = desk.tailmark(&gate).err;
    assert!(told.find("could never pass").unwrap() < told.find("run 1/3").unwrap(), "{told}");
    assert!(desk.tailmark(&format!("{gate} --dry-run")).err.contains("could never pass"));
    assert!(!desk.tailmark(&format!("{gate} --dry-run --restart-noise 0")).err.contains("could never pass"));
}

#[test]
fn a_tables_rows_are_server_starts_unless_a_column_groups_them() {
    let desk = Desk::new();
    let outcome = |column: &str, flags: &str| {
        for (name, mean) in [("a", 100.0), ("b", 105.0)] {
            let cell = if column.is_empty() { String::new() } else { format!(",{name}") };
            let rows = [0.0, 0.5, -0.5, 0.2, -0.2].map(|offset| format!("{}{cell}\n", mean + offset));
            desk.write(&format!("{name}.csv"), format!("ttft_p95_ms{column}\n{}", rows.concat()));
        }
        desk.tailmark(&format!("compare a.csv b.csv --json {flags}")).json()["outcome"].take()
    };
    assert_eq!(
        [outcome("", ""), outcome(",boot", ""), outcome(",boot", "--restart-noise 0.5%")],
        ["worse", "inconclusive", "worse"]
    );
}

#[test]
fn fewer_slots_do_not_pass_on_one_lucky_trace_and_an_unchanged_server_passes() {
    let desk = Desk::new();
    desk.tailmark(&format!("{MIXED} --set max_num_seqs=24 --repeat 10 -o base.json"));
    let gate =
        |slots: u32| desk.tailmark(&format!("{MIXED} --set max_num_seqs={slots} --compare base.json {GATE} --json"));
    assert!(matches!(gate(20).code, 1 | 3));
    let unchanged = gate(24);
    let comparison = &unchanged.json()["comparison"];
    assert_eq!((unchanged.code, &comparison["paired_traces"]), (0, &json!(5)));
    assert!(comparison["request_kinds"].as_array().unwrap().iter().any(|kind| kind["delta"] == 0.0));
}

#[test]
fn a_gate_draws_traffic_as_its_baseline_did() {
    let desk = Desk::new();
    for command in ["run --sim --rate 8", "sweep --sim --rate 4,8"] {
        let name = &command[..3];
        desk.tailmark(&format!("{command} --duration 10s --same-trace -o {name}.json"));
        let ran = desk.tailmark(&format!(
            "{command} --duration 10s --compare {name}.json --fail-on-regression tpot_p50:10% --json"
        ));
        assert_eq!((ran.code, &ran.json()["plan"]["vary_seed"]), (0, &json!(false)), "{}", ran.err);
    }
}

#[test]
fn the_runs_of_two_sweeps_pair_whatever_points_came_before() {
    let desk = Desk::new();
    desk.tailmark("sweep --sim --rate 2,4,8 --duration 10s -o a.json");
    desk.tailmark("sweep --sim --rate 8 --duration 10s -o b.json");
    let comparison = desk.tailmark("compare a.json b.json --json").json();
    assert_eq!(
        (&comparison["paired_traces"], &comparison["metrics"]["ttft_p95_ms"]["delta"]),
        (&json!(3), &json!(0.0))
    );
}

#[test]
fn near_saturation_an_slo_is_inconclusive_in_every_command_and_format() {
    let desk = Desk::new();
    let code = |args: &str| desk.tailmark(args).code;
    assert_eq!([9, 16].map(|rate| code(&format!("run {FOUR_SLOTS} --rate {rate}"))), [0, 1]);

    let ran = desk.tailmark(&format!("run {FOUR_SLOTS} --rate 11.5 -o r.json"));
    assert!(
        ran.code == 3 && ran.out.contains("SLO inconclusive") && ran.out.contains("tailmark capacity"),
        "{}",
        ran.out
    );
    assert_eq!((&desk.result()["slo_met"], &desk.result()["slo_inconclusive"]), (&json!(false), &json!(true)));
    assert!(desk.tailmark("report r.json -o r.xml").code == 0 && desk.read("r.xml").contains("<skipped"));
    let decided = |way| code(&format!("run {FOUR_SLOTS} --rate 11.5 --on-inconclusive {way}"));
    assert_eq!(["pass", "fail"].map(decided), [0, 1]);

    assert_eq!(code(&format!("sweep {FOUR_SLOTS} --rate 11.5,16")), 3);
    let sweep = desk.tailmark(&format!("sweep {FOUR_SLOTS} --rate 9,11.5 --json"));
    assert_eq!((sweep.code, &sweep.json()["within_slo"]), (0, &json!(9.0)));
}

#[test]
fn a_batch_that_is_still_filling_meets_no_slo() {
    // At 26 req/s, TTFT p99 is under a second for the first minute, and 12 s over ten.
    let load = "run --sim --mix 60:300/150,30:1500/250,10:4000/400 --slo ttft_p99:2s --rate";
    assert_eq!([16, 26].map(|rate| Desk::new().tailmark(&format!("{load} {rate}")).code), [0, 3]);
}

#[test]
fn an_exported_table_is_a_baseline_under_either_scheme_of_traffic() {
    let desk = Desk::new();
    for (scheme, pairs) in [("--same-trace", json!(null)), ("", json!(3))] {
        desk.tailmark(&format!("{MIXED} --seed 2 {scheme} -o base.json"));
        desk.tailmark("export base.json -o base.csv");
        let ran = desk.tailmark(&format!("{MIXED} --seed 2 --compare base.csv {GATE} --json"));
        assert_eq!((ran.code, &ran.json()["comparison"]["paired_traces"]), (0, &pairs), "{scheme}: {}", ran.err);
    }
}

#[test]
fn too_few_requests_to_meet_a_rare_long_prompt_do_not_meet_an_slo_on_the_tail() {
    let load = "run --sim --rate 0.2 --mix 98:256/64,2:8000/64 --slo ttft_p99:100ms --seed 3";
    let short = Desk::new().tailmark(&format!("{load} --duration 2m"));
    assert!(short.code == 3 && short.out.contains("p99 needs at least 299 requests"), "{}", short.out);
    assert_eq!(Desk::new().tailmark(&format!("{load} --requests 2000")).code, 1);
}

#[test]
fn requests_in_flight_at_a_stop_do_not_miss_an_slo() {
    let code = |limit| Desk::new().tailmark(&format!("run --sim --max-time 20s --slo ttft_p99:{limit}")).code;
    assert_eq!(["2s", "5ms"].map(code), [3, 1]);
}
