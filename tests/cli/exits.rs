//! Every exit code but 0 has its reason as the last line, with `--json` too.

use super::*;

const SIM: &str = "--sim default --warmup 0 --requests 20 --repeat 3 --json";

#[track_caller]
fn assert_ends(ran: &Ran, code: i32, line: &str) {
    assert_eq!((ran.code, ran.err.lines().last()), (code, Some(line)), "{}", ran.err);
}

#[test]
fn a_gate_or_an_slo_is_named_as_the_reason() {
    let desk = Desk::new();
    let missed = "Exit code 1: the SLO was missed";
    assert_ends(&desk.tailmark(&format!("run {SIM} --slo e2e_p50:1us -o a.json")), 1, missed);
    assert_ends(&desk.tailmark(&format!("sweep {SIM} --concurrency 1,2 --slo e2e_p50:1us")), 1, missed);
    let search = desk.tailmark("capacity --sim default --slo e2e_p50:1us --json");
    assert_ends(&search, 1, "Exit code 1: no load meets the SLO");
    let gate = "--fail-on-regression e2e_p50:10%";
    let slower = desk.tailmark(&format!("run {SIM} --set max_num_seqs=1 -o b.json --compare a.json {gate}"));
    assert_ends(&slower, 1, "Exit code 1: the gate failed");
    assert_ends(&desk.tailmark(&format!("compare a.json b.json --json {gate}")), 1, "Exit code 1: the gate failed");

    desk.write("a.csv", "e2e_p50_ms\n100\n140\n70\n");
    desk.write("b.csv", "e2e_p50_ms\n110\n150\n80\n");
    let undecided = |flags| desk.tailmark(&format!("compare a.csv b.csv --json {gate} {flags}"));
    assert_ends(&undecided(""), 3, "Exit code 3: the gate is inconclusive");
    let line = "Exit code 1: the gate is inconclusive, which --on-inconclusive fail counts as a failure";
    assert_ends(&undecided("--on-inconclusive fail"), 1, line);
}

fn study(desk: &Desk, top: &str) -> Ran {
    let arms = "[[arm]]\nname = 'A'\nsim = 'default'\n[[arm]]\nname = 'B'\nsim = 'default'";
    desk.write("r.toml", format!("repeats = 2\n{top}\n[run]\nwarmup = 0\nrequests = 6\n{arms}"));
    desk.tailmark("experiment r.toml")
}

#[test]
fn an_experiment_shows_the_slo_that_it_fails_for() {
    let ran = study(&Desk::new(), "load.only.slo = 'e2e_p50:1us'");
    assert_ends(&ran, 1, "Exit code 1: the SLO was missed by A/only, B/only");
    assert_eq!(ran.out.matches("SLO missed:").count(), 2, "{}", ran.out);
}

#[test]
fn a_failed_teardown_is_a_failure() {
    let desk = Desk::new();
    let ran = study(&desk, "setup = ':'\nteardown = 'exit 7'");
    assert_ends(&ran, 4, "error: a teardown failed, so its host may still cost money");
    desk.tailmark("report r.json -o r.xml");
    assert!(desk.read("r.xml").contains("<failure"), "{}", desk.read("r.xml"));
    assert_eq!(study(&Desk::new(), "setup = ':'\nteardown = ':'").code, 0);
}
