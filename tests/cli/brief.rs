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
