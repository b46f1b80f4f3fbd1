//! The default output: short, with the answer first.

use super::*;

#[test]
fn only_verbose_output_has_every_warning() {
    let desk = Desk::new();
    let flags = "--sim --requests 6 --repeat 1 --warmup 0";
    desk.tailmark(&format!("run {flags} -o a.json"));
    desk.tailmark(&format!("run {flags} --set max_num_seqs=2,step_ms=9 -o b.json"));
    let warnings = |ran: &Ran| ran.err.lines().filter(|line| line.starts_with("warning")).count();
    let (brief, verbose) = (desk.brief("compare a.json b.json"), desk.brief("compare a.json b.json --verbose"));
    assert!(warnings(&brief) <= 3 && warnings(&verbose) > 3, "{}", verbose.err);
    let rest = format!("--verbose shows {} more warning", warnings(&verbose) - warnings(&brief));
    assert!(brief.err.contains(&rest), "{}", brief.err);
}

/// Standard output and standard error together, which must fit a small screen.
#[track_caller]
fn screen(desk: &Desk, args: &str) -> Vec<String> {
    let ran = desk.brief(args);
    let lines: Vec<_> = ran.out.lines().chain(ran.err.lines()).map(String::from).collect();
    assert!(lines.len() <= 25 && lines.iter().all(|line| line.chars().count() <= 100), "{}", lines.join("\n"));
    lines
}

#[test]
fn a_run_a_comparison_and_an_experiment_fit_a_screen_and_open_with_the_answer() {
    let desk = Desk::new();
    let load = "--concurrency 16 --output-tokens 16 --requests 80 --slo ttft_p90:100ms,tpot_p50:1s --gpu-price 2";
    let narrow = screen(&desk, &format!("run --sim --set max_num_seqs=2 {load} -o narrow.json"));
    assert!(narrow[0].starts_with("FAIL  The SLO is missed: TTFT p90 ") && narrow[0].contains("limit 100 ms"));
    assert!(
        !narrow[0].contains("TPOT") && narrow[2].contains("Raise the engine's limit of 2 sequences"),
        "{narrow:#?}"
    );

    screen(&desk, &format!("run --sim --set max_num_seqs=16 {load} -o wide.json"));
    let failed = screen(&desk, "compare wide.json narrow.json --fail-on-regression throughput:-10%,errors:0");
    assert!(failed[0].starts_with("FAIL  Throughput regressed: -") && failed[0].contains("95% CI"), "{failed:#?}");
    let traded = screen(&desk, "compare wide.json narrow.json");
    assert!(traded[0].contains("wide.json wins on goodput"), "{traded:#?}");

    screen(&desk, &format!("run --sim --set max_num_seqs=16,jitter_seed=5 {load} -o again.json"));
    let passed = screen(&desk, "compare wide.json again.json --fail-on-regression throughput:-20%");
    assert!(passed[0].starts_with("PASS") && !passed.concat().contains("inconclusive"), "{passed:#?}");

    let arms = "[[arm]]\nname = 'wide'\n[[arm]]\nname = 'narrow'\nset = { max_num_seqs = 2 }";
    desk.write("e.toml", format!("repeats = 3\n[run]\nsim = 'default'\nrequests = 20\n{arms}"));
    let experiment = screen(&desk, "experiment e.toml");
    assert!(experiment[0].starts_with("narrow is a trade-off against wide"), "{experiment:#?}");
}

#[test]
fn a_short_run_shows_only_the_percentiles_that_it_supports() {
    let lines = screen(&Desk::new(), "run --sim --requests 40");
    let heading = lines.iter().find(|line| line.starts_with("ms ")).unwrap();
    assert_eq!(Vec::from_iter(heading.split_whitespace().skip(3)), ["p50", "p90", "max"]);
    assert!(!lines[0].contains("p95") && lines.iter().any(|line| line.starts_with("p95 needs at least 59")));
}
