//! Simulated results as the predictions of an experiment's arms, in virtual time.

use super::*;

const FLAGS: &str = "--sim default --warmup 0 --requests 40 --prompt-tokens 64 --output-tokens 16 --repeat 2";
const RUN: &str = "[run]\nsim = 'default'\nwarmup = 0\nrequests = 40\nprompt_tokens = 64\noutput_tokens = 16\n";

impl Desk {
    fn simulate(&self, file: &str, flags: &str) {
        let _ = std::fs::remove_file(self.path(file));
        let _ = std::fs::remove_dir_all(self.path(file).with_extension("raw"));
        let ran = self.tailmark(&format!("run {FLAGS} --output {file} {flags}"));
        assert_eq!(ran.code, 0, "{}", ran.err);
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    /// Of one metric: each prediction's arm, load, outcome and amendment.
    fn outcomes(&self, metric: &str) -> Value {
        let result = self.result();
        let own = result["predictions"].as_array().unwrap().iter().filter(|it| it["metric"] == metric);
        own.map(|it| json!([it["arm"], it["load"], it["outcome"], it["amendment"]])).collect()
    }
}

#[test]
fn a_right_prediction_is_confirmed_and_a_wrong_one_refuted_in_every_format() {
    let desk = Desk::new();
    desk.simulate("p.json", "");
    let mut doubted = desk.json("p.json");
    doubted["warnings"] = json!([{ "code": "simulated", "message": "a doubt of its own" }]);
    desk.write("p.json", doubted.to_string());
    let arms =
        "[[arm]]\nname = 'A'\npredicted = 'p.json'\n[[arm]]\nname = 'B'\nset = 'step_ms=9'\npredicted = 'p.json'";
    desk.write("r.toml", format!("repeats = 3\nmetrics = ['e2e_p90']\n{RUN}{arms}\npredict = {{ e2e_p90 = '0%..' }}"));
    let ran = desk.tailmark("experiment r.toml");
    assert_eq!(ran.code, 0, "{}", ran.err);
    for metric in ["throughput_tok_s", "tpot_p50_ms"] {
        assert_eq!(desk.outcomes(metric), json!([["A", null, "confirmed", null], ["B", null, "refuted", null]]));
    }
    assert_eq!(desk.outcomes("e2e_p90_ms").as_array().unwrap().len(), 3);

    let result = desk.result();
    let is_miss = |it: &&Value| it["arm"] == "B" && it["metric"] == "tpot_p50_ms";
    let miss = result["predictions"].as_array().unwrap().iter().find(is_miss).unwrap();
    let [predicted, measured] =
        [&doubted, &result["arms"][1]].map(|it| it["summary"]["tpot_p50_ms"]["mean"].as_f64().unwrap());
    assert!((miss["error"].as_f64().unwrap() - (predicted / measured - 1.0)).abs() < 1e-9, "{miss}");
    assert_eq!(miss["measured_high"], result["arms"][1]["summary"]["tpot_p50_ms"]["high"]);
    let sha256 = tailmark_host::system::hash_file(&desk.path("p.json")).unwrap().sha256;
    assert_eq!(result["registration"]["sealed"][1]["sha256"], sha256);
    assert!(ran.err.contains("the prediction for A, B: a doubt of its own"), "{}", ran.err);

    let written = ["r.html", "r.md", "r.xml"].map(|file| {
        desk.tailmark(&format!("report r.json --output {file}"));
        desk.read(file)
    });
    for text in written.iter().chain([&ran.out]) {
        let has_words = ["simulated", "both are 0", "and the interval"].iter().all(|words| text.contains(words));
        assert!(has_words, "{text}");
    }
    assert!(ran.out.contains("as 0 against 0), 5 refuted and 0 unresolved"), "{}", ran.out);
}

#[test]
fn each_file_finds_its_load_and_a_matrix_names_its_own() {
    let desk = Desk::new();
    for (step, users) in [(4, 1), (4, 8), (9, 1), (9, 8)] {
        desk.simulate(&format!("{step}-{users}.json"), &format!("--set step_ms={step} --concurrency {users}"));
    }
    let loads = "[load.few]\nconcurrency = 1\n[load.many]\nconcurrency = 8";
    let arm = "[[arm]]\nset = 'step_ms={step}'\npredicted = ['{step}-8.json', '{step}-1.json']";
    desk.write("r.toml", format!("repeats = 2\n{RUN}{loads}\n[matrix]\nstep = [4, 9]\n{arm}"));
    let ran = desk.tailmark("experiment r.toml");
    let expected = ["step=4", "step=9"].map(|arm| ["many", "few"].map(|load| json!([arm, load, "confirmed", null])));
    assert_eq!(desk.outcomes("throughput_tok_s"), json!(expected.concat()), "{}", ran.err);
}

#[test]
fn what_was_preregistered_is_scored_whatever_becomes_of_its_file() {
    let desk = Desk::new();
    desk.simulate("p.json", "--set step_ms=9");
    let stages = "[[stage]]\nname = 'first'\nrequests = 8\n[[stage]]\nname = 'second'";
    let text = format!("repeats = 3\n{RUN}{stages}\n[[arm]]\nname = 'A'\npredicted = 'p.json'");
    desk.write("r.toml", &text);
    let invoke = |flags: &str| {
        let ran = desk.tailmark(&format!("experiment r.toml {flags}"));
        assert_eq!(ran.code, 0, "{}", ran.err);
        (desk.outcomes("tpot_p50_ms"), desk.result()["amendments"].as_array().unwrap().len(), ran.out)
    };
    assert_eq!(invoke("--stage first").0, json!([["A", null, "unresolved", null]]));
    assert_eq!(invoke("--resume --stage first").1, 0);

    std::fs::remove_file(desk.path("p.json")).unwrap();
    let (outcomes, amendments, _) = invoke("--resume");
    assert_eq!((outcomes, amendments), (json!([["A", null, "refuted", null]]), 0));

    desk.simulate("p.json", "");
    let (outcomes, amendments, out) = invoke("--resume");
    assert_eq!((outcomes, amendments), (json!([["A", null, "refuted", null], ["A", null, "confirmed", 1]]), 1));
    assert!(out.contains("From amendments: ") && out.contains("p.json, preregistered for A/second"), "{out}");

    // Nor does a prediction come true by making the arm fit it.
    desk.write("r.toml", format!("{text}\nset = 'step_ms=9'"));
    let open = [Value::Null, json!(1)].map(|amendment| json!(["A", null, "unresolved", amendment]));
    assert_eq!(invoke("--resume").0, json!([open[0], open[1], ["A", null, "refuted", 2]]));
}

#[test]
fn a_prediction_of_other_settings_than_the_arms_is_warned_of() {
    let desk = Desk::new();
    desk.simulate("p.json", "--set max_num_seqs=16");
    let warnings = |flags: &str| {
        let run = RUN.replace("sim = 'default'\n", "");
        let arm =
            format!("[[arm]]\nname = 'A'\ncommand = 'vllm serve M --port {{port}} {flags}'\npredicted = 'p.json'");
        desk.write("r.toml", format!("{run}{arm}"));
        let ran = desk.tailmark("experiment r.toml --dry-run");
        assert_eq!(ran.code, 0, "{}", ran.err);
        ran.err
    };
    let unlike = warnings("--max-num-seqs 32 --no-enable-prefix-caching --block-size=16");
    assert!(unlike.contains("(max_num_seqs 16, against 32; prefix_caching true, against false)"), "{unlike}");
    assert!(!warnings("--max-num-seqs=16 --enable-prefix-caching").contains("other settings"));
}

#[test]
fn a_file_that_predicts_nothing_of_the_arm_is_refused_with_its_line() {
    let desk = Desk::new();
    desk.simulate("p.json", "");
    let changed = |file: &str, change: fn(&mut Value)| {
        let mut result = desk.json("p.json");
        change(&mut result);
        desk.write(file, result.to_string());
    };
    changed("real.json", |it| it["simulated"] = json!(false));
    changed("lost.json", |it| {
        it["runs"].as_array_mut().unwrap().iter_mut().for_each(|run| run["valid"] = json!(false))
    });
    desk.simulate("seed.json", "--seed 7");
    desk.simulate("rate.json", "--rate 5");
    desk.write("text.json", "no result");
    for (keys, words) in [
        ("'real.json'", "is not a simulated result"),
        ("'lost.json'", "has no valid, complete run"),
        ("'seed.json'", "seed: 7, against 0"),
        ("'rate.json'", "differs in load: "),
        ("'p.json'\nrequests = 41", "length: 40 requests, against 41 requests"),
        ("'text.json'", "is not a result"),
        ("'gone.json'", "can't be read"),
        ("['p.json', 'p.json']", "both predict A"),
    ] {
        desk.write("r.toml", format!("{RUN}[[arm]]\nname = 'A'\npredicted = {keys}"));
        let ran = desk.tailmark("experiment r.toml");
        ran.assert_refused(2, "r.toml, line 9: predicted: ");
        ran.assert_refused(2, words);
        assert!(!desk.path("r.json").exists());
    }
}
