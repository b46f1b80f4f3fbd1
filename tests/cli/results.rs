use nix::sys::signal::Signal;

use super::*;

fn slow() -> Mock {
    Mock::start(|request, out| out.reply(request, 10))
}

#[test]
fn an_interrupt_saves_what_was_measured() {
    for kind in [Signal::SIGINT, Signal::SIGTERM] {
        let (mock, desk) = (slow(), Desk::new());
        let child = desk.command(&once(&mock.url(), "--duration 10m --concurrency 2")).spawn().unwrap();
        // So many that the two in flight can't move the median.
        wait_until(|| desk.records().len() >= 100);
        signal(&child, kind);
        Ran::from(child.wait_with_output().unwrap()).assert_refused(130, "Saved r.json");
        assert!(desk.result()["partial"] == true && desk.metric("ttft_p50_ms") >= 10.0);
        assert_eq!(desk.metric("requests"), desk.records().len() as f64);
    }
}

#[test]
fn records_outlive_a_kill_and_give_a_result() {
    let (mock, desk) = (slow(), Desk::new());
    let mut child = desk.command(&once(&mock.url(), "--duration 10m")).spawn().unwrap();
    wait_until(|| desk.records().len() >= 10);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(desk.result()["partial"], true);
    desk.tailmark("recover r.json");
    assert!(desk.result()["stopped"] == "killed" && desk.metric("requests") == desk.records().len() as f64);
}

#[test]
fn a_file_that_cant_grow_stops_the_run_and_keeps_whole_records() {
    let (mock, desk) = (slow(), Desk::new());
    let ran: Ran = desk.command_after("ulimit -f 64", &once(&mock.url(), "--duration 10m")).output().unwrap().into();
    ran.assert_refused(4, "run-001.jsonl: can't be written");
    let lines = desk.read("r.raw/run-001.jsonl");
    assert!(lines.ends_with('\n') && lines.lines().count() == desk.records().len() && lines.len() > 30_000);
    assert!(desk.metric("requests") >= desk.records().len() as f64);
}

#[test]
fn an_older_result_gives_way_only_to_a_success() {
    let (failing, desk) = (Mock::start(|_, out| out.json(500, &json!({}))), Desk::new());
    assert_eq!(desk.tailmark("run --sim --duration 1s --output r.json").code, 0);
    let before = (desk.read("r.json"), desk.read("r.raw/run-001.jsonl"));
    desk.once(&failing.url(), "--requests 2").assert_refused(4, "r.json is unchanged");
    assert_eq!((desk.read("r.json"), desk.read("r.raw/run-001.jsonl")), before);
    assert!(desk.read("r.partial.json").contains("server_error"));

    assert_eq!(desk.tailmark("run --sim --requests 5 --repeat 1 --output r.json").code, 0);
    assert!(desk.metric("requests") == 5.0 && !desk.path("r.raw/run-002.jsonl").exists());
}

#[test]
fn a_limit_on_tokens_covers_the_checks_too() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.once(&mock.url(), "--duration 10m --max-total-tokens 5000");
    let generating = mock.requests().into_iter().filter(|request| request.method == "POST");
    let spent: u64 = generating.map(|request| request.prompt_tokens() + request.max_tokens()).sum();
    assert!((4700..=5000).contains(&spent) && desk.result()["stopped"] == "max_total_tokens", "{spent}");
}

#[test]
fn each_measurement_has_new_prompts_unless_its_salt_is_fixed() {
    let (mock, desk) = (healthy(), Desk::new());
    for flags in ["", "", "--salt 7", "--salt 7"] {
        desk.once(&mock.url(), &format!("--requests 1 {flags}"));
    }
    let prompts: Vec<_> = mock.load().iter().map(|request| request.prompt().to_string()).collect();
    assert!(prompts[0] != prompts[1] && prompts[2] == prompts[3]);
    assert!(!(desk.read("r.json") + &desk.read("r.raw/run-001.jsonl")).contains(&prompts[3][..30]));
}
