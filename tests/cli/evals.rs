use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use nix::sys::signal::Signal;

use super::answers::{asked, doubler, doublings, quiz, say};
use super::*;

impl Desk {
    fn eval(&self, mock: &Mock, flags: &str) -> Ran {
        self.tailmark(&format!("eval --url {} --data quiz.jsonl {flags}", mock.url()))
    }
}

#[test]
fn gsm8k_is_fetched_once_asked_in_the_harness_form_and_scored_by_seed() {
    let source = Mock::raw(|request, out| {
        let body = match request.path.as_str() {
            "/test.jsonl" => doublings(0..30),
            "/train.jsonl" => doublings(100..120),
            _ => "<html>Sign in</html>".into(),
        };
        out.raw(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()));
    });
    let (desk, mock) = (Desk::new(), doubler(|n| n < 5));
    let eval = |source: &str| {
        let mut command = desk.command(&format!("eval --url {} --task gsm8k --items 20 --seeds 2 --json", mock.url()));
        command.env("HF_HUB_OFFLINE", "0").env("HF_HOME", desk.path("cache")).env("TAILMARK_GSM8K_URL", source);
        Ran::from(command.output().unwrap())
    };
    eval(&format!("{}/portal", source.url())).assert_refused(2, "the download is not the data");
    let result = eval(&source.url()).json();
    assert_eq!([&result["score"], &result["strict"], &result["flexible"], &result["seeds"][1]["score"]], [0.75; 4]);
    assert!(result["low"].as_f64() < Some(0.55) && result["items"].as_array().unwrap().len() == 20);
    let load = mock.load();
    assert!(load.len() == 40 && load.iter().all(|it| it.prompt().matches("Question: Double 1").count() >= 5));
    assert!(load.iter().all(|it| it.prompt().ends_with("?\nAnswer:") && it.body["stop"][0] == "</s>"));
    assert!(load.iter().all(|it| it.body["seed"].is_u64() && it.body.get("ignore_eos").is_none()));
    assert_eq!((eval(&source.url()).code, source.requests().len()), (0, 3));
}

#[test]
fn a_score_of_cut_prompts_is_invalid() {
    for (context, is_cut) in [(500, true), (2048, true), (9000, false)] {
        let mock = super::answers::cutter(context);
        let ran = Desk::new().tailmark(&format!("eval --url {} --task retrieval --items 10", mock.url()));
        let says_so = ran.err.contains("10 of 10 prompts seem to have been cut");
        assert_eq!((ran.code, says_so), (if is_cut { 4 } else { 0 }, is_cut), "{}", ran.err);
        assert!(!ran.err.contains("was killed"), "{}", ran.err);
    }
}

#[test]
fn text_with_fewer_tokens_than_estimated_is_not_taken_for_cut() {
    let (desk, mock) = (Desk::new(), super::answers::cutter(9000));
    let question = format!("+{}+ नमस्ते ", "-".repeat(60)).repeat(200);
    desk.write("quiz.jsonl", json!({ "question": question, "answer": "1" }).to_string());
    let ran = desk.eval(&mock, "");
    assert!(ran.code == 0 && !ran.err.contains("been cut"), "{}", ran.err);
}

#[test]
fn all_that_belongs_to_a_question_is_sent() {
    let asked = json!([{ "role": "user", "content": "Double 2?" }]);
    for (name, question) in [("messages", asked), ("question", json!("Double 2?"))] {
        let (desk, mock) = (Desk::new(), doubler(|_| false));
        let row = json!({
            name: question, "context": "One.", "passage": "Two.", "system_prompt": "Be brief", "answer": "4",
            "group": "a", "subject": "b", "Asked_By": "Ada",
        });
        desk.write("quiz.jsonl", row.to_string());
        let ran = desk.eval(&mock, "");
        assert!(ran.err.contains("not used: Asked_By, subject"), "{}", ran.err);
        let messages = &mock.load()[0].body["messages"];
        assert_eq!(messages[0], json!({ "role": "system", "content": "Be brief" }));
        assert!(messages[1]["content"].as_str().unwrap().contains("One.\nTwo.\nDouble 2?"), "{messages}");
    }
}

#[test]
fn columns_and_keys_that_are_not_asked_are_named() {
    let (desk, mock) = (Desk::new(), doubler(|_| false));
    let question = json!({ "role": "user", "content": "Double 2?", "country": "NZ" });
    desk.write("quiz.jsonl", json!({ "messages": [question], "answer": "4", "image": "a.png" }).to_string());
    let ran = desk.eval(&mock, "");
    assert!(ran.err.contains("not used: image, messages.country"), "{}", ran.err);
    assert_eq!(mock.load()[0].body["messages"], json!([{ "role": "user", "content": "Double 2?" }]));
}

#[test]
fn cut_off_unparsable_and_failed_replies_are_counted_apart() {
    let mock = Mock::start(|request, out| match asked(request).unwrap() {
        0 => out.json(500, &json!({ "error": "out of memory" })),
        1 | 2 => say(request, out, "First take 2", "length"),
        3..6 => say(request, out, "No idea.", "stop"),
        n => say(request, out, &(2 * n).to_string(), "stop"),
    });
    let desk = quiz(41);
    let ran = desk.eval(&mock, "-o r.json --api-key sk-verysecret123");
    let counts =
        ["failed", "cut_off", "unparsable", "correct", "score"].map(|name| desk.result()[name].as_f64().unwrap());
    assert_eq!((ran.code, counts), (0, [1.0, 2.0, 3.0, 35.0, 0.875]));
    assert!(desk.warns("cut_off") && desk.warns("unparsable") && !desk.read("r.json").contains("verysecret"));
    let ran = desk.eval(&mock, "--items 10");
    ran.assert_refused(4, "out of memory");
    assert!(ran.out.contains("INVALID"));
}

#[test]
fn a_gate_passes_fails_or_says_how_many_items_it_needs() {
    let desk = quiz(200);
    assert_eq!(desk.eval(&doubler(|_| false), "-o base.json").code, 0);
    for (lost, limit, code) in [(0, 3, 0), (3, 1, 3), (20, 1, 1)] {
        let gate = format!("--fail-on-regression accuracy:-{limit}");
        let ran = desk.eval(&doubler(move |n| n < lost), &format!("-o r.json --compare base.json {gate}"));
        ran.assert_refused(code, "200 items can resolve a drop of about");
        assert_eq!(ran.out.contains("items would decide it"), code == 3, "{}", ran.out);
        let stored = desk.tailmark(&format!("compare base.json r.json {gate} --json"));
        assert_eq!((stored.code, stored.json()["flips"].as_array().map_or(0, Vec::len)), (code, lost as usize));
        assert_eq!(stored.json()["metrics"], desk.result()["comparison"]["metrics"]);
    }
    let (before, mock) = (desk.read("base.json"), doubler(|_| true));
    assert_eq!(desk.eval(&mock, "-o base.json --compare base.json --fail-on-regression accuracy:-1").code, 1);
    assert_eq!(desk.read("base.json"), before);

    let mock = doubler(|_| false);
    desk.eval(&mock, "--compare base.json --shots 2").assert_refused(2, "--shots 0 and 2");
    desk.eval(&mock, "--compare base.json --fail-on-regression ttft_p95:5%").assert_refused(2, "accuracy:-1");
    desk.eval(&mock, "--fail-on-regression accuracy:-1").assert_refused(2, "needs a baseline");
    assert_eq!(desk.eval(&mock, "--dry-run --seeds 2 --json").json()["requests"], 400);
    assert!(mock.requests().is_empty());
}

#[test]
fn an_eval_that_was_interrupted_or_killed_resumes_with_what_it_lacks() {
    for (how, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)] {
        let (desk, is_stuck) = (quiz(12), Arc::new(AtomicBool::new(true)));
        let stuck = is_stuck.clone();
        let mock = Mock::start(move |request, out| {
            wait_until(|| asked(request) != Some(5) || !stuck.load(SeqCst));
            say(request, out, &(2 * asked(request).unwrap()).to_string(), "stop");
        });
        let flags = "--concurrency 1 -o r.json";
        let child =
            desk.command(&format!("eval --url {} --data quiz.jsonl --items 10 {flags}", mock.url())).spawn().unwrap();
        wait_until(|| mock.load().len() == 6);
        signal(&child, how);
        assert_eq!((child.wait_with_output().unwrap().status.code(), &desk.result()["partial"]), (code, &json!(true)));
        is_stuck.store(false, SeqCst);
        desk.eval(&mock, &format!("{flags} --resume --temperature 1")).assert_refused(2, "request.temperature");
        assert_eq!(desk.eval(&mock, &format!("{flags} --resume")).code, 0);
        assert_eq!((mock.load().len(), &desk.result()["correct"]), (13, &json!(12)));
    }
}

#[test]
fn replies_from_two_urls_are_marked_wherever_they_are_used() {
    let (desk, first, second) = (quiz(6), doubler(|_| false), doubler(|_| true));
    desk.eval(&first, "--items 2 -o r.json");
    desk.eval(&first, "--items 3 -o r.json --resume");
    assert!(!desk.warns("mixed_settings"));
    desk.eval(&second, "--items 4 -o r.json --resume");
    desk.eval(&second, "-o r.json --resume");
    desk.tailmark("compare r.json r.json").assert_refused(0, "r.json: it was started at another URL");
}

#[test]
fn stored_replies_are_scored_again_without_a_server() {
    let desk = quiz(10);
    desk.eval(&doubler(|n| n == 3), "-o r.json");
    assert_eq!(desk.tailmark("eval --rescore r.json --json").json()["items"], desk.result()["items"]);
    assert_eq!(desk.tailmark("eval --rescore r.json --scoring exact --json").json()["score"], 0.0);
    desk.write("fixed.jsonl", doublings(0..10).replace("#### 6", "#### 7"));
    assert_eq!(desk.tailmark("eval --rescore r.json --data fixed.jsonl -o again.json").code, 0);
    assert_eq!(
        [&desk.tailmark("eval --rescore again.json --json").json()["score"], &desk.result()["score"]],
        [1.0, 0.9]
    );
    desk.write("quiz.jsonl", "question,answer\nDouble 1?,it is 2\n");
    desk.eval(&doubler(|_| false), "--scoring contains -o r.json");
    assert_eq!(desk.tailmark("eval --rescore r.json --data quiz.jsonl --json").json()["score"], 1.0);
}

#[test]
fn background_load_runs_beside_the_questions_and_guards_hold() {
    let (desk, mock) = (quiz(20), doubler(|_| false));
    let mut command = desk.command(&format!("eval --url {} --data quiz.jsonl -o r.json", mock.url()));
    let ran = Ran::from(command.args(["--background", "--concurrency 2 --output-tokens 5"]).output().unwrap());
    assert_eq!((ran.code, &desk.result()["score"]), (0, &json!(1.0)), "{}", ran.err);
    assert!(asked(&mock.load()[0]).is_none() && desk.result()["background"]["load"].is_string());

    let result = desk.eval(&mock, "--max-total-tokens 100 --output-tokens 8 --concurrency 1 --json").json();
    assert!(result["stopped"] == "max_total_tokens" && result["spent"]["prompt_tokens"].as_u64() < Some(100));
}

#[test]
fn retrieval_needs_no_data_and_shows_the_depth_at_which_a_model_fails() {
    // It reads only the later half of its prompt.
    let mock = Mock::start(|request, out| {
        let (log, question) = request.prompt().rsplit_once("What is the code of ").unwrap();
        let fact = format!("{} is ", question.split('?').next().unwrap());
        say(request, out, log[log.len() / 2..].split_once(&fact).map_or("12", |(_, rest)| &rest[..5]), "stop");
    });
    let result = Desk::new().tailmark(&format!("eval --url {} --task retrieval --items 20 --json", mock.url())).json();
    assert_eq!([0, 1, 3, 4].map(|at| result["groups"][at]["score"].as_f64().unwrap()), [0.0, 0.0, 1.0, 1.0]);
}
