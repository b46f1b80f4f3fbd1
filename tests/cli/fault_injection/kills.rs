//! `kill -9` at any moment, and then `recover`.

use tailmark_core::random::Rng;

use super::*;

fn kill(mut child: Child) {
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn a_kill_at_a_random_moment_loses_only_the_requests_that_had_no_record_yet() {
    for seeds in [0..4, 4..8, 8..12] {
        side_by_side(seeds, |seed| {
            let (mock, desk) = (Mock::start(|request, out| out.reply(request, 8)), Desk::new());
            let flags = "--concurrency 4 --warmup 4 --requests 24 --repeat 100 --cooldown 50ms --output-tokens 4";
            let child = desk.command(&format!("run --url {} {flags} --output r.json", mock.url())).spawn().unwrap();
            wait_until(|| desk.path("r.json").exists());
            thread::sleep(Duration::from_millis(Rng::new(seed).below(900)));
            kill(child);

            let whole = desk.result()["runs"].as_array().unwrap().len();
            let ran = desk.endure("", "recover r.json");
            let result = desk.result();
            let runs = result["runs"].as_array().unwrap();
            let has_valid = runs.iter().any(|run| run["valid"] == true);
            ran.assert_refused(
                if has_valid { 0 } else { 4 },
                if runs.len() > whole { "rebuilt" } else { "No run was missing" },
            );
            ran.assert_says(&["the process was killed"]);
            assert!((0..whole).all(|index| desk.accounted(&mock, index).len() == 28), "seed {seed}");

            let left = desk.read(&format!("r.raw/run-{:03}.jsonl", whole + 1));
            assert_eq!(runs.len(), whole + usize::from(left.contains('\n')), "seed {seed}");
            if let Some(run) = runs.get(whole) {
                let (records, seen) = (desk.records_of("r.json", whole), times_seen(&mock, run));
                assert_tallied(run, &records);
                assert!(records.iter().all(|record| seen.get(&name(record)) == Some(&1)), "seed {seed}");
                assert!(run["stopped"] == "killed" && run["metrics"]["throughput_tok_s"].is_null());
            }
            desk.endure("", "recover r.json").assert_says(&["No run was missing"]);
            assert_eq!(desk.result(), result);
        });
    }
}

/// The old result has runs of 3 requests, and the one that is to replace it has runs of 5.
#[test]
#[cfg(target_os = "linux")]
fn a_kill_at_each_change_to_the_disk_leaves_a_whole_result_and_none_with_anothers_records() {
    let run = |requests| format!("run --sim --warmup 0 --requests {requests} --repeat 2 --output r.json");
    let workshop = Desk::new();
    let prelude = workshop.preloading(include_str!("kill_at.c"));
    for change in 1.. {
        let desk = Desk::new();
        assert_eq!(desk.endure("", &run(3)).code, 0);
        if desk.endure(&format!("{prelude} KILL_AT={change}"), &run(5)).code == 0 {
            assert!(change > 15, "only {change} changes were seen");
            break;
        }
        let ran = desk.endure("", "recover r.json");
        assert_eq!(ran.err.contains("left r.partial.json"), desk.path("r.partial.json").exists(), "{}", ran.err);
        let mut has_whole = false;
        for name in ["r.json", "r.partial.json"].into_iter().filter(|name| desk.path(name).exists()) {
            let ran = desk.endure("", &format!("recover {name} --json"));
            assert!(matches!(ran.code, 0 | 4), "change {change}: {}", ran.err);
            let result = ran.json();
            let mut has_all = result["partial"] == false;
            for (index, run) in result["runs"].as_array().unwrap().iter().enumerate() {
                if records_path(&desk.path(name), index).exists() {
                    assert_tallied(run, &desk.records_of(name, index));
                } else {
                    assert_eq!(run["metrics"]["requests"].as_f64(), Some(3.0), "change {change}: new records are lost");
                    has_all = false;
                }
            }
            has_whole |= has_all;
        }
        assert!(has_whole, "change {change}");
        assert_eq!(desk.endure("", &run(7)).code, 0);
        assert_eq!(desk.records_of("r.json", 1).len(), 7);
    }
}

#[test]
fn a_sweep_that_is_killed_between_runs_has_them_all_and_recover_says_so() {
    let (mock, desk) = (healthy(), Desk::new());
    let flags = "--concurrency 1,2 --warmup 0 --requests 5 --cooldown 10m --output-tokens 4 --output r.json";
    let child = desk.command(&format!("sweep --url {} {flags}", mock.url())).spawn().unwrap();
    wait_until(|| desk.read("r.json").contains("\"valid\""));
    kill(child);
    assert_tallied(&desk.result()["points"][0]["runs"][0], &desk.records());
    desk.endure("", "recover r.json").assert_refused(2, "is a sweep, which already holds every run that ended");
}

#[test]
fn a_kill_before_the_first_save_is_told_from_a_wrong_name() {
    let desk = Desk::new();
    desk.endure("", "recover r.json").assert_refused(2, "No such file");
    std::fs::create_dir(desk.path("r.raw")).unwrap();
    desk.endure("", "recover r.json").assert_refused(2, "nothing to recover");
}
