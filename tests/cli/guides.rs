//! The commands of the guides, run as they stand but for the server and the length of what takes real time.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use super::*;

/// Small enough that a search for its limits ends soon.
const SIMULATOR: [&str; 2] = ["--sim=default", "--set=max_num_seqs=16"];
const BRIEF: [(&str, &str); 4] = [("--warmup", "0"), ("--requests", "2"), ("--repeat", "2"), ("--output-tokens", "2")];

/// A reader's folder, with the files that the guides speak of, and a server.
struct Reader {
    desk: Desk,
    server: Child,
    url: String,
}

/// The text of a page from `heading` up to the next one of its level.
fn section(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(format!("{}/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (_, rest) =
        text.split_once(&format!("\n## {heading}\n")).unwrap_or_else(|| panic!("{page} has no '{heading}'"));
    rest.split("\n## ").next().unwrap().into()
}

fn has(words: &[String], flag: &str) -> bool {
    words.iter().any(|word| word == flag)
}

fn remove(words: &mut Vec<String>, flag: &str) {
    if let Some(at) = words.iter().position(|word| word == flag) {
        words.drain(at..at + 2);
    }
}

fn set(words: &mut Vec<String>, flag: &str, value: &str) {
    remove(words, flag);
    words.extend([flag.into(), value.into()]);
}

impl Reader {
    fn new() -> Self {
        let desk = Desk::new();
        let rows = |count: u32, row: fn(u32) -> Value| (0..count).map(|i| format!("{}\n", row(i))).collect::<String>();
        desk.write("requests.jsonl", rows(2500, |i| json!({"prompt": format!("What is {i} + 1?"), "max_tokens": 300})));
        desk.write("trace.jsonl", rows(50, |i| json!({"timestamp": i * 100, "input_length": 90, "output_length": 9})));
        let turns = json!([{"from": "human", "value": "Name a tree."}, {"from": "gpt", "value": "An oak is one."}]);
        desk.write("sharegpt.json", json!([{"conversations": turns}]).to_string());
        // The port follows `serve MODEL --port`.
        desk.write("vllm", format!("#!/bin/sh\nexec '{BINARY}' sim serve --port \"$4\"\n"));
        std::fs::set_permissions(desk.path("vllm"), PermissionsExt::from_mode(0o755)).unwrap();

        let mut server = desk.command("sim serve --port 0").spawn().unwrap();
        let line = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { url: line.rsplit(' ').next().unwrap().into(), desk, server }
    }

    fn run(&self, words: &[String]) -> Ran {
        let mut command = self.desk.command_after("export PATH=\"$PWD:$PATH\" OPENAI_API_KEY=made-up", "");
        command.args(&words[1..]).output().unwrap().into()
    }

    #[track_caller]
    fn call(&self, mut words: Vec<String>) {
        let command = words[1].clone();
        match &*command {
            "run" | "sweep" | "capacity" => {
                remove(&mut words, "--url");
                words.extend(SIMULATOR.map(String::from));
            }
            "experiment" => BRIEF.iter().for_each(|(flag, value)| set(&mut words, flag, value)),
            _ if has(&words, "--url") => set(&mut words, "--url", &self.url),
            _ => {}
        }
        let ran = self.run(&words);
        // What is timed here depends on this machine.
        let is_excused = match &*command {
            "doctor" => [1, 3].contains(&ran.code),
            "experiment" => [1, 3].contains(&ran.code) && has(&words, "--fail-on-regression"),
            _ => false,
        };
        assert!(ran.code == 0 || is_excused, "{}\nexit {}\n{}{}", words.join(" "), ran.code, ran.out, ran.err);
    }

    fn follow(section: &str) -> Self {
        let reader = Self::new();
        if let Some(settings) = manual::settings(section) {
            reader.desk.write("tailmark.toml", settings);
        }
        let calls = manual::calls(&manual::blocks(section, &["sh"]).concat());
        assert!(calls.len() > 1, "no commands in: {section}");
        calls.into_iter().for_each(|words| reader.call(words));
        reader
    }

    #[track_caller]
    fn assert_has_report(&self) {
        assert!(self.desk.read("report.html").contains("<svg"));
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
fn the_jobs_of_the_readme_can_be_done() {
    // The guide to sizing a deployment runs a whole search.
    let text = section("README.md", "Use it").replace("capacity --url", "capacity --quick --url");
    let reader = Reader::follow(&text.replace("tailmark tune ", "tailmark tune --dry-run "));
    reader.assert_has_report();
    assert!(reader.desk.read("experiment.json").contains("\"comparisons\""));
}

#[test]
fn comparing_two_settings_ends_in_a_report() {
    Reader::follow(&section("docs/comparing.md", "Compare two results")).assert_has_report();
}

#[test]
fn sizing_a_deployment_ends_in_a_count_of_replicas_and_a_report() {
    let reader = Reader::follow(&section("docs/capacity.md", "Size a deployment"));
    let capacity: Value = serde_json::from_str(&reader.desk.read("capacity.json")).unwrap();
    assert!(capacity["capacity"]["confirmed"] == true && capacity["fleet"]["replicas"].as_u64() > Some(1));
    reader.assert_has_report();
}

#[test]
fn the_file_of_settings_does_what_its_comments_say() {
    let reader = Reader::follow(&section("docs/running.md", "Settings in a file"));
    let base: Value = serde_json::from_str(&reader.desk.read("base.json")).unwrap();
    assert_eq!((&base["plan"]["shape"]["concurrency"], base["runs"].as_array().unwrap().len()), (&json!(16), 5));
}

#[test]
fn each_flag_that_stands_for_one_of_vllms_runs() {
    let section = section("docs/running.md", "From `vllm bench serve`");
    let reader = Reader::follow(&section);
    reader.assert_has_report();
    let rows = section.lines().filter_map(|row| row.split(" | ").nth(1));
    let flags: Vec<_> = rows.flat_map(manual::spans).filter(|span| span.starts_with("--")).collect();
    assert!(flags.len() > 30);
    for flags in flags.into_iter().filter(|flags| !flags.contains("hf://")) {
        let mut words = manual::calls(&format!("tailmark run --repeat 1 {flags}")).remove(0);
        // The simulator has none of these, so only their plan is made.
        if ["embeddings", "rerank", "--images", "--model b", "--tokenizer"]
            .iter()
            .any(|unsimulated| flags.contains(unsimulated))
        {
            set(&mut words, "--url", &reader.url);
            words.push("--dry-run".into());
            assert_eq!(reader.run(&words).code, 0, "{flags}");
        } else {
            reader.call(words);
        }
    }
}

#[test]
fn gating_a_pull_request_ends_in_reports_and_a_history() {
    let reader =
        Reader::follow(&["Gate a pull request", "Track a history"].map(|it| section("docs/comparing.md", it)).concat());
    assert!(
        reader.desk.read("junit.xml").contains("<testcase") && reader.desk.read("history.html").contains("tuesday")
    );
}
