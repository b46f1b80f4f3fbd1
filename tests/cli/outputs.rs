//! What an output may replace, and two processes that want one name.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::answers::{asked, doubler, quiz, say};
use super::*;

const RUN: &str = "run --sim --warmup 0 --requests 5 --repeat 1";
const SWEEP: &str = "sweep --sim --warmup 0 --requests 5 --repeat 1 --concurrency 1,2";

/// Answers the checks, and holds the load until the flag is cleared.
fn held() -> (Mock, Arc<AtomicBool>) {
    let is_held = Arc::new(AtomicBool::new(true));
    let flag = is_held.clone();
    let mock = Mock::start(move |request, out| {
        wait_until(|| !flag.load(SeqCst));
        match asked(request) {
            Some(number) => say(request, out, &(2 * number).to_string(), "stop"),
            None => out.reply(request, 0),
        }
    });
    (mock, is_held)
}

fn names(desk: &Desk) -> Vec<String> {
    let entries = std::fs::read_dir(desk.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_result_replaces_no_file_of_another_kind_and_says_so_before_any_request() {
    let (desk, mock) = (quiz(3), healthy());
    desk.write("chat.json", r#"[{"prompt": "Name a tree."}]"#);
    desk.write("newer.json", r#"{"format": "tailmark/2"}"#);
    for made in [format!("{RUN} -o run.json"), format!("{SWEEP} -o sweep.json"), "env capture -o env.json".into()] {
        assert_eq!([desk.tailmark(&made).code, desk.tailmark(&made).code], [0, 0], "{made}");
    }
    let before = names(&desk);
    let commands = [
        ("run --corpus chat.json", "run.json"),
        ("sweep", "sweep.json"),
        ("env capture", "env.json"),
        ("capacity --slo ttft_p99:2s", ""),
        ("eval --data quiz.jsonl", ""),
        ("drift", ""),
    ];
    for (command, own) in commands {
        let files = ["chat.json", "quiz.jsonl", "newer.json", "run.json", "sweep.json", "env.json"];
        for file in files.into_iter().filter(|file| *file != own) {
            let content = desk.read(file);
            let ran = desk.tailmark(&format!("{command} --url {} -o {file}", mock.url()));
            ran.assert_refused(2, "give --output another name");
            assert_eq!(desk.read(file), content);
        }
    }
    assert!(mock.requests().is_empty());
    assert_eq!(names(&desk), before);
}

#[test]
fn an_empty_file_gives_way() {
    let desk = Desk::new();
    desk.write("r.json", "");
    desk.tailmark(&format!("{RUN} -o r.json")).assert_refused(0, "Saved r.json and r.raw/\n");
    assert_eq!(names(&desk), ["r.json", "r.raw"]);
}

#[test]
fn no_output_takes_the_place_of_a_result_its_records_or_an_input() {
    let desk = Desk::new();
    assert_eq!(desk.tailmark(&format!("{RUN} -o r.json")).code, 0);
    std::fs::create_dir(desk.path("mine.raw")).unwrap();
    desk.write("mine.raw/run-001.jsonl", r#"{"prompt": "Name a tree."}"#);
    desk.write("c.jsonl", r#"{"prompt": "Name a tree."}"#);
    desk.write("runs.txt", "ttft_p95_ms\n700\n710\n");
    std::fs::copy(desk.path("r.json"), desk.path("kept.html")).unwrap();
    let files = ["r.json", "r.raw/run-001.jsonl", "mine.raw/run-001.jsonl", "c.jsonl", "runs.txt", "kept.html"];
    let before = files.map(|file| desk.read(file));
    for (args, cause) in [
        (format!("{RUN} -o r"), "r.raw: holds the records of r.json"),
        (format!("{RUN} -o r.raw/inner.json"), "is among the records of"),
        (format!("{RUN} -o mine.json"), "run-001.jsonl: was not written by tailmark"),
        ("corpus export c.jsonl -o r.json".into(), "holds a measurement"),
        ("corpus export c.jsonl -o r.raw/run-001.jsonl".into(), "holds a measurement"),
        ("report r.json -o kept.html".into(), "holds a measurement"),
        ("report runs.txt --format markdown -o runs.txt".into(), "is one of the input files"),
    ] {
        desk.tailmark(&args).assert_refused(2, cause);
    }
    Ran::from(desk.command_after("exec < c.jsonl", "corpus export - -o c.jsonl").output().unwrap())
        .assert_refused(2, "is one of the input files");
    assert_eq!(files.map(|file| desk.read(file)), before);

    for args in ["report r.json -o r.raw/r.html", "export r.json -o r.csv", "corpus export c.jsonl -o d.jsonl"] {
        assert_eq!([desk.tailmark(args).code, desk.tailmark(args).code], [0, 0], "{args}");
    }
}

#[test]
fn runs_that_start_together_each_keep_a_result() {
    let desk = Desk::new();
    let children: Vec<_> = (0..6).map(|_| desk.command(RUN).spawn().unwrap()).collect();
    assert!(children.into_iter().all(|child| child.wait_with_output().unwrap().status.success()));
    let names = names(&desk);
    assert_eq!((names.iter().filter(|name| name.ends_with(".json")).count(), names.len()), (6, 12), "{names:?}");
}

#[test]
fn a_name_is_locked_while_it_is_written_and_checked_again_at_the_end() {
    let (desk, (mock, is_held)) = (Desk::new(), held());
    assert_eq!(desk.tailmark(&format!("{RUN} -o r.json")).code, 0);
    let child = desk.command(&once(&mock.url(), "--requests 1")).spawn().unwrap();
    wait_until(|| !mock.load().is_empty());
    for name in ["r.json", "r.partial.json"] {
        desk.tailmark(&format!("{RUN} -o {name}")).assert_refused(2, "another tailmark is writing it");
        desk.tailmark(&format!("recover {name}")).assert_refused(2, "another tailmark is writing it");
    }
    desk.write("r.json", "my notes");
    is_held.store(false, SeqCst);
    child.wait_with_output().unwrap();
    assert!(desk.read("r.json") == "my notes" && desk.read("r.partial.json").contains("ttft_p50_ms"));
}

#[test]
fn a_second_resume_asks_nothing() {
    let (desk, (mock, is_held)) = (quiz(6), held());
    let eval = |url: &str, flags: &str| format!("eval --url {url} --data quiz.jsonl -o r.json {flags}");
    assert_eq!(desk.tailmark(&eval(&doubler(|_| false).url(), "--items 2")).code, 0);
    let first = desk.command(&eval(&mock.url(), "--resume")).spawn().unwrap();
    wait_until(|| !mock.load().is_empty());
    desk.tailmark(&eval(&mock.url(), "--resume")).assert_refused(2, "another tailmark is writing it");
    is_held.store(false, SeqCst);
    assert!(first.wait_with_output().unwrap().status.success());
    assert_eq!((mock.load().len(), &desk.result()["correct"]), (4, &json!(6)));
}

#[test]
fn a_resume_that_fails_leaves_a_finished_eval_as_it_was() {
    let (desk, failing) = (quiz(6), Mock::start(|_, out| out.json(500, &json!({}))));
    let eval = |url: &str, flags: &str| desk.tailmark(&format!("eval --url {url} --data quiz.jsonl -o r.json {flags}"));
    assert_eq!(eval(&doubler(|_| false).url(), "--items 2").code, 0);
    let before = desk.read("r.json");
    eval(&failing.url(), "--resume").assert_refused(4, "r.json is unchanged");
    assert_eq!(desk.read("r.json"), before);
    assert_eq!((eval(&doubler(|_| false).url(), "--resume").code, &desk.result()["correct"]), (0, &json!(6)));
}
