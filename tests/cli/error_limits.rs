//! Past 5% of failed requests, a measurement has failed.

use tailmark_mock::healthy;

use super::*;

/// Fails this many of every 20 requests.
fn failing(of_twenty: u64) -> Mock {
    Mock::start(move |request, out| match request.tag_and_id().and_then(|(_, id)| id.parse::<u64>().ok()) {
        Some(id) if id % 20 < of_twenty => out.json(500, &json!({ "error": { "message": "it broke" } })),
        _ => healthy(request, out),
    })
}

/// So few requests can't be invalid for the client's lag.
const FEW: &str = "--concurrency 1 --requests 20 --output-tokens 2";

fn has_failed_test(desk: &Desk, result: &str) -> bool {
    desk.tailmark(&format!("report {result} --format junit")).out.contains("<failure")
}

#[test]
fn a_run_past_the_limit_fails_in_its_exit_code_and_in_every_report() {
    let desk = Desk::new();
    let ran = desk.once(&failing(18).url(), FEW);
    assert!(ran.code == 4 && ran.out.contains("Too many errors: 90.0% of a run's requests failed"), "{}", ran.out);
    assert!(has_failed_test(&desk, "r.json"));
    assert!(desk.tailmark("report r.json --format markdown").out.contains("Too many errors"));
    assert_eq!(desk.tailmark("recover r.json").code, 4);
    assert_eq!(desk.tailmark("report r.json r.json --format junit --fail-on-regression e2e_p50:900%").code, 4);
}

#[test]
fn the_limit_is_five_per_cent_unless_a_flag_or_a_gate_sets_another() {
    let (desk, many) = (Desk::new(), failing(4));
    assert_eq!(desk.once(&failing(1).url(), FEW).code, 0);
    std::fs::rename(desk.path("r.json"), desk.path("base.json")).unwrap();
    for flags in ["--max-error-rate 30%", "--compare base.json --fail-on-regression error_rate:30%"] {
        let ran = desk.once(&many.url(), &format!("{FEW} {flags}"));
        assert!(ran.code == 0 && !has_failed_test(&desk, "r.json"), "{}", ran.out);
    }
    let kept = desk.read("r.json");
    assert_eq!((desk.once(&many.url(), FEW).code, desk.read("r.json")), (4, kept));
}

#[test]
fn a_sweep_fails_only_where_every_point_is_past_the_limit() {
    let sweep = |mock: &Mock| {
        let (desk, flags) = (Desk::new(), "--concurrency 1,2 --requests 20 --warmup 0 --repeat 1 --output-tokens 2");
        (desk.tailmark(&format!("sweep --url {} {flags} -o s.json", mock.url())).code, has_failed_test(&desk, "s.json"))
    };
    let overloaded = Mock::start(|request, out| match request.tag_and_id() {
        Some((tag, id)) if tag.ends_with("-2") && id.len() == 1 => out.json(500, &json!({})),
        _ => healthy(request, out),
    });
    assert_eq!([sweep(&failing(10)), sweep(&overloaded)], [(4, true), (0, false)]);
}

#[test]
fn an_experiment_fails_with_an_arm_that_is_past_the_limit() {
    let (desk, good, bad) = (Desk::new(), failing(0), failing(10));
    let ran = desk.tailmark(&format!("experiment --arm a={} --arm b={} {FEW} --warmup 0", good.url(), bad.url()));
    assert!(ran.code == 4 && ran.out.contains("Too many errors: in arm b, 50.0%"), "{}{}", ran.out, ran.err);
    assert!(has_failed_test(&desk, "experiment.json"));
}
