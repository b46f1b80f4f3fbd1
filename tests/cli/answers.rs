//! Scripted models, for `eval` and `drift`.

use tailmark_mock::{Request, Responder, delta, usage};

use super::*;

pub fn say(request: &Request, out: &mut Responder, text: &str, finish: &str) {
    out.begin_stream().event(&delta(json!({ "content": text }), Some(finish)));
    out.event(&usage(request.prompt_tokens(), 3)).end_stream();
}

/// The N of the last "Double N?" that a request has.
pub fn asked(request: &Request) -> Option<u32> {
    request.prompt().rsplit_once("Double ")?.1.split('?').next()?.parse().ok()
}

/// Doubles numbers, wrongly where it `errs`, and serves any other request as load.
pub fn doubler(errs: impl Fn(u32) -> bool + Send + Sync + 'static) -> Mock {
    Mock::start(move |request, out| match asked(request) {
        Some(n) => say(request, out, &format!("So it is {}.\n#### {0}", 2 * n + u32::from(errs(n))), "stop"),
        None => out.reply(request, 1),
    })
}

/// Reads no more of a prompt than its `context` holds, and says so only in its count.
pub fn cutter(context: u64) -> Mock {
    Mock::start(move |request, out| {
        out.begin_stream().event(&delta(json!({ "content": "1" }), Some("stop")));
        let later = request.body["messages"].as_array().into_iter().flatten().skip(1);
        let words = later.filter_map(|message| message["content"].as_str()).flat_map(str::split_whitespace).count();
        out.event(&usage((request.prompt_tokens() + words as u64).min(context), 1)).end_stream();
    })
}

/// In GSM8K's form.
pub fn doublings(numbers: std::ops::Range<u32>) -> String {
    numbers
        .map(|n| {
            format!("{}\n", json!({ "question": format!("Double {n}?"), "answer": format!("Add it.\n#### {}", 2 * n) }))
        })
        .collect()
}

pub fn quiz(items: u32) -> Desk {
    let desk = Desk::new();
    desk.write("quiz.jsonl", doublings(0..items));
    desk
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_cpp_answers_questions_and_shows_where_it_diverges() {
    let (desk, url) = (Desk::new(), std::env::var("TAILMARK_TEST_LLAMA").unwrap());
    // Even the smallest model names the thing that it is asked about.
    let things = [("tiger", "tiger"), ("violin", "violin"), ("glacier", "glacier"), ("hammer", "Quito")];
    let rows = things.map(|(thing, expected)| format!("What is a {thing}?,{expected}\n")).concat();
    desk.write("quiz.csv", format!("question,answer\n{rows}"));
    for api in ["chat", "chat --no-stream", "responses", "messages"] {
        let ran = desk.tailmark(&format!(
            "eval --url {url} --wait 10m --api {api} --data quiz.csv --scoring contains --output-tokens 16 --json"
        ));
        assert_eq!((ran.code, &ran.json()["score"]), (0, &json!(0.75)), "{api}: {}", ran.out);
    }
    // Sampling makes sure that there is something to find.
    for api in ["chat", "completions"] {
        let ran = desk.tailmark(&format!(
            "drift --url {url} --api {api} --prompts 4 --repeat 2 --output-tokens 12 --temperature 1.5 --json"
        ));
        let result = ran.json();
        let has_gap = |item: &Value| item["divergence"]["gaps"][0]["nats"].is_number();
        assert!(result["errors"] == 0 && result["items"].as_array().unwrap().iter().any(has_gap), "{api}: {}", ran.out);
    }
}
