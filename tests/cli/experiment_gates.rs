//! Experiments whose gate covers answers as well as speed.

use super::answers::{asked, doubler, quiz};
use super::*;

const STAGES: &str = "[[stage]]\nname = 'accuracy'\ncommand = 'eval --data quiz.jsonl'\n[[stage]]\nname = 'load'\n";

fn write_experiment(desk: &Desk, top: &str, stages: &str, arms: &[(&str, &Mock)]) {
    let arms: String =
        arms.iter().map(|(name, mock)| format!("[[arm]]\nname = '{name}'\nurl = '{}'\n", mock.url())).collect();
    let run = "[run]\nwarmup = 0\nrequests = 2\nconcurrency = 1\noutput_tokens = 4\n";
    desk.write("r.toml", format!("repeats = 1\n{top}\n{run}{stages}{arms}"));
}

fn had_load(mock: &Mock) -> bool {
    mock.load().iter().any(|request| asked(request).is_none())
}

#[test]
fn an_arm_that_fails_or_lacks_its_accuracy_gate_gets_no_load() {
    let desk = quiz(100);
    let [base, sound, unsure, worse] = [0, 0, 4, 30].map(|lost| doubler(move |n| n < lost));
    let broken = Mock::start(|_, out| out.json(500, &json!({ "error": "no" })));
    let arms = [("base", &base), ("sound", &sound), ("unsure", &unsure), ("worse", &worse), ("broken", &broken)];
    write_experiment(&desk, "fail_on_regression = 'accuracy:-5'", STAGES, &arms);
    let ran = desk.tailmark("experiment r.toml");
    ran.assert_refused(1, "Stage accuracy: 100 items can resolve");
    assert_eq!(arms.map(|(_, mock)| had_load(mock)), [true, true, true, false, false]);
    assert!(base.load().iter().filter(|request| asked(request).is_some()).all(|request| request.max_tokens() == 512));
    let result = desk.result();
    assert_eq!(
        [&result["gate"], &result["arms"][1]["quality_gate"], &result["arms"][2]["quality_gate"]],
        ["fail", "pass", "inconclusive"]
    );
    let lines = [
        "unsure continued, though",
        "worse was skipped: in accuracy, it did not pass",
        "broken was skipped",
        "A gate FAILS",
    ];
    assert!(lines.iter().all(|line| ran.out.contains(line)), "{}", ran.out);
}

#[test]
fn one_exit_code_covers_answers_and_a_looser_gate_starts_the_load_anew() {
    let (desk, base, other) = (quiz(100), doubler(|_| false), doubler(|n| n < 30));
    let experiment = |limits: &str, flags: &str| {
        write_experiment(
            &desk,
            &format!("fail_on_regression = '{limits}'"),
            STAGES,
            &[("base", &base), ("other", &other)],
        );
        desk.tailmark(&format!("experiment r.toml {flags}"))
    };
    assert!(experiment("accuracy:-5", "--stage load").code == 4 && base.load().is_empty());
    assert_eq!(experiment("accuracy:-5", "--resume").code, 1);
    let asked_before = other.load().len();
    experiment("accuracy:-50,errors:0", "--resume");
    let result = desk.result();
    assert_eq!((other.load().len() - asked_before, &result["superseded"][0]["name"]), (2, &json!("base")));
    assert!(result["stages"][0]["answers"][1]["gate"] == "pass" && result["gate"] == "inconclusive");
    assert_eq!(experiment("accuracy:-50", "--stage accuracy -o passed.json").code, 0);
    assert_eq!(experiment("accuracy:-32", "--stage accuracy -o unsure.json").code, 3);
    experiment("drift:5", "--dry-run").assert_refused(2, "no stage tests drift");
    desk.write("quiz.jsonl", "question,answer\nWhy?,\n");
    experiment("accuracy:-5", "--dry-run").assert_refused(2, "line 2: has no answer");
}

#[test]
fn a_stage_whose_gate_cannot_decide_has_not_passed_and_holds_no_other_back() {
    let desk = Desk::new();
    let run = "[run]\nsim = 'default'\nwarmup = 0\nrequests = 8\n[[arm]]\nname = 'A'\n[[arm]]\nname = 'B'";
    let stages = "[stage.once]\nrepeats = 1\n[stage.often]\nneeds = 'once'";
    desk.write("r.toml", format!("fail_on_regression = 'throughput:-20%'\n{run}\n{stages}"));
    let ran = desk.tailmark("experiment r.toml");
    let lines = ["Stage once is inconclusive: the gate of B/once could not decide on throughput", "Stage often passed"];
    assert!(ran.code == 3 && lines.iter().all(|line| ran.out.contains(line)), "{}{}", ran.out, ran.err);
    assert_eq!(desk.result()["stages"][0]["outcome"], "inconclusive");
}

#[test]
fn a_stage_needs_the_gate_beside_its_own_needs_unless_it_is_freed() {
    let (desk, base, other) = (quiz(40), doubler(|_| false), doubler(|_| true));
    let stages = "[stage.a]\ncommand = 'eval --data quiz.jsonl'\n[stage.b]\nneeds = []\n[stage.c]\nneeds = 'b'\n";
    write_experiment(&desk, "fail_on_regression = 'accuracy:-5'", stages, &[("base", &base), ("other", &other)]);
    let result = desk.tailmark("experiment r.toml --json").json();
    // A stall of this machine may have failed the stage that the last one needs.
    let has_stalled = desk.warns("client_overloaded");
    assert!(result["arms"][1]["runs"][0].is_object() && (has_stalled || result["arms"][3]["skipped"].is_string()));
}

#[test]
fn a_drift_stage_restarts_the_server() {
    let desk = Desk::new();
    let arm = format!("[[arm]]\nname = 'A'\ncommand = '{BINARY} sim serve --port {{port}}'");
    let stage = "[[stage]]\nname = 'drift'\ncommand = 'drift --prompts 3 --repeat 2 --output-tokens 2'";
    desk.write("r.toml", format!("discard_first_boot = false\nstop_grace = '300ms'\n{stage}\n{arm}"));
    let ran = desk.tailmark("experiment r.toml");
    assert!(ran.code == 0 && ran.out.contains("across restarts"), "{}{}", ran.out, ran.err);
    let file = desk.result()["stages"][0]["answers"][0]["file"].as_str().unwrap().to_string();
    let joined: Value = serde_json::from_str(&desk.read(&format!("r.raw/{file}.json"))).unwrap();
    assert_eq!((desk.result()["boots"].as_array().unwrap().len(), &joined["requests"]), (2, &json!(12)));
}
