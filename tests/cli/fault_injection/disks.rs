//! No room for what was measured.

use super::*;

const SIMULATED: &str = "run --sim --warmup 0 --requests 20 --repeat 2 --output r.json";

#[test]
fn a_disk_that_is_full_from_the_start_costs_no_request() {
    let (mock, desk) = (healthy(), Desk::new());
    let ran = desk.endure("ulimit -f 0", &once(&mock.url(), ""));
    ran.assert_refused(2, "r.json: can't be written: File too large");
    ran.assert_says(&["raise `ulimit -f`"]);
    assert!(mock.requests().is_empty());
}

#[test]
fn a_folder_that_goes_away_during_a_run_leaves_the_result_elsewhere() {
    let desk = Desk::new();
    let folder = desk.path("out");
    let mock = Mock::start(move |request, out| {
        let _ = std::fs::remove_dir_all(&folder);
        out.reply(request, 0);
    });
    let ran = desk.endure("", &once(&mock.url(), "--requests 9").replace("r.json", "out/r.json"));
    ran.assert_refused(4, "out/r.json: can't be written: No such file or directory");
    let rescued = ran.err.split("the result is in ").nth(1).unwrap().trim();
    let result: Value = serde_json::from_str(&desk.read(rescued)).unwrap();
    assert_eq!((result["runs"][0]["metrics"]["requests"].as_f64(), mock.load().len()), (Some(9.0), 9));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_fails_the_command_and_costs_no_result() {
    let desk = Desk::new();
    desk.write("c.jsonl", r#"{"prompt": "Name a tree."}"#);
    let printing = [SIMULATED, "noise r.json --json", "report r.json --format markdown"].map(|args| (args, 4));
    let exporting = ["export r.json --format csv", "corpus export c.jsonl"].map(|args| (args, 2));
    for (args, code) in printing.into_iter().chain(exporting) {
        let ran = desk.endure("exec > /dev/full", args);
        ran.assert_refused(code, "can't be written: No space left on device");
        ran.assert_says(&["standard output", "free some disk space"]);
    }
    assert_tallied(&desk.result()["runs"][1], &desk.records_of("r.json", 1));
    assert_eq!(desk.endure("exec 2> /dev/full", SIMULATED).code, 0);
}

#[test]
fn no_command_dies_of_a_limit_on_the_size_of_files() {
    let desk = Desk::new();
    desk.endure("", SIMULATED);
    let mut killed = desk.result();
    killed["runs"].as_array_mut().unwrap().pop();
    killed["partial"] = true.into();
    desk.write("r.json", killed.to_string());
    for (args, code) in [("report r.json", 2), ("export r.json --output r.csv", 2), ("recover r.json", 4)] {
        desk.endure("ulimit -f 1", args).assert_refused(code, "raise `ulimit -f`");
    }
    assert_eq!(desk.result(), killed);
    desk.endure("", "recover r.json").assert_refused(0, "rebuilt from its records");
}

#[test]
fn a_sweep_and_a_study_stop_at_a_file_that_cant_grow_and_say_which() {
    let mock = Mock::start(|request, out| out.reply(request, 0));
    let (url, load) = (mock.url(), "warmup = 0\nduration = '10m'\nprompt_tokens = 20\noutput_tokens = 4");
    let sweep =
        format!("sweep --url {url} --concurrency 1,2 --warmup 0 --duration 10m --output-tokens 4 --output r.json");
    for args in [&sweep, "experiment r.toml"] {
        let desk = Desk::new();
        desk.write("r.toml", format!("[run]\n{load}\n[[arm]]\nname = 'A'\nurl = '{url}'"));
        let ran = desk.endure("ulimit -f 200", args);
        ran.assert_refused(4, "run-001.jsonl: can't be written: File too large");
        assert_eq!(desk.result()["stopped"], "cannot_save");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs namespaces of its own"]
fn a_disk_that_fills_stops_the_run_and_both_the_result_and_the_records_are_kept() {
    isolated("mount -t tmpfs -o size=96k small .", |disk| {
        let (mock, desk) = (Mock::start(|request, out| out.reply(request, 1)), Desk::new());
        let output = disk.join("r.json").display().to_string();
        let args = once(&mock.url(), "--duration 10m").replace("r.json", &output);
        let ran = desk.endure("", &args);
        ran.assert_refused(4, "run-001.jsonl: can't be written: No space left on device");
        ran.assert_says(&["free some disk space"]);
        let rescued = ran.err.split("the result is in ").nth(1).unwrap().trim();
        let run = serde_json::from_str::<Value>(&desk.read(rescued)).unwrap()["runs"][0].take();
        let (requests, unfinished) =
            (run["metrics"]["requests"].as_f64().unwrap(), run["metrics"]["unfinished"].as_f64().unwrap());
        assert!((requests - unfinished..=requests).contains(&(mock.load().len() as f64)));

        desk.endure("", &args).assert_refused(2, "free some disk space");
        desk.endure("", &format!("recover {output}")).assert_refused(4, "free some disk space");
        assert!(Command::new("cp").arg("-r").arg(disk.join(".")).arg(desk.path("")).status().unwrap().success());
        desk.endure("", "recover r.json").assert_says(&["rebuilt from its records"]);
        assert_tallied(&desk.result()["runs"][0], &desk.records());
    });
}
