//! `--api rerank`, against a mock and against a real llama.cpp at `TAILMARK_TEST_RERANKER`.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::*;

/// Answers as vLLM does, in the order of the scores, after `alter` has had the results of the load's requests.
fn cross_encoder(alter: impl Fn(&mut Vec<Value>) + Send + Sync + 'static) -> Mock {
    Mock::raw(move |request, out| {
        let Some(documents) = request.body["documents"].as_array().filter(|_| request.path == "/v1/rerank") else {
            return out.json(200, &json!({ "data": [{ "id": "ranker", "max_model_len": 100 }] }));
        };
        let words = |text: &Value| text.as_str().unwrap().split_whitespace().count();
        let tokens: usize = documents.iter().map(|it| 3 + words(&request.body["query"]) + words(it)).sum();
        let result = |(index, text)| json!({ "index": index, "document": { "text": text }, "relevance_score": index });
        let mut results = documents.iter().enumerate().rev().map(result).collect();
        if request.tag_and_id().is_some() {
            alter(&mut results);
        }
        out.sleep(1).json(200, &json!({ "results": results, "usage": { "total_tokens": tokens } }));
    })
}

#[test]
fn prompt_tokens_are_the_servers_count_of_all_pairs_and_each_pair_fits_the_context() {
    let (mock, desk) = (cross_encoder(|_| {}), Desk::new());
    let ran =
        desk.once(&format!("{}/v1/rerank", mock.url()), "--api rerank --documents 5 --prompt-tokens 403 --requests 12");
    desk.assert_sound(&ran, 12);
    assert!(desk.records().iter().all(|record| record.prompt_tokens == Some(403)));
    assert!(
        desk.metric("input_tok_s") > 0.0 && desk.metric("requests_per_s") > 0.0 && desk.metric("e2e_p50_ms") >= 1.0
    );
    assert!(!desk.read("r.json").contains("ttft") && !desk.warns("past_context") && !desk.warns("prompt_length"));
    assert!(ran.out.contains("rerank, 403 tokens in, as a query with 5 documents"), "{}", ran.out);
    let load: Vec<_> = mock.requests().into_iter().filter(|request| request.tag_and_id().is_some()).collect();
    assert_eq!(Vec::from_iter(load[0].body.as_object().unwrap().keys()), ["model", "documents", "query"]);
    let texts = load.iter().flat_map(|it| it.body["documents"].as_array().unwrap().iter().chain([&it.body["query"]]));
    assert_eq!(texts.map(Value::to_string).collect::<BTreeSet<_>>().len(), 12 * 6, "no text is sent twice");
    desk.once(&mock.url(), "--api rerank --documents 4 --prompt-tokens 403").assert_refused(2, "context of 100");
}

#[test]
fn a_reply_without_one_finite_score_for_each_document_is_a_failure() {
    let served = AtomicUsize::new(0);
    let mock = cross_encoder(move |results| match served.fetch_add(1, SeqCst) {
        0 => drop(results.remove(0)),
        1 => results.clear(),
        2 => results[0]["relevance_score"] = Value::Null,
        3 => results[0]["index"] = 0.into(),
        _ => {}
    });
    let desk = Desk::new();
    desk.once(&mock.url(), "--api rerank --documents 3 --concurrency 1 --requests 5");
    let expected =
        ["2 scores for 3 documents", "0 scores for 3", "document 2 needs one finite", "document 1 needs one"];
    let records = desk.records();
    for (record, words) in records.iter().zip(expected) {
        assert!(record.failure().is_some_and(|failure| failure.message.contains(words)), "{record:?}");
    }
    assert!(records[4].succeeded() && desk.metric("errors") == 4.0);
}

#[test]
fn the_number_of_documents_is_part_of_the_workload() {
    let (mock, desk) = (cross_encoder(|_| {}), Desk::new());
    for (file, flags, documents) in [("a.json", "", 8), ("b.json", "--documents 4", 4)] {
        desk.assert_sound(&desk.once(&mock.url(), &format!("--api rerank --requests 4 {flags}")), 4);
        assert_eq!(desk.result()["plan"]["target"]["documents"], documents);
        desk.write(file, desk.read("r.json"));
    }
    desk.tailmark("compare a.json b.json").assert_refused(2, "documents: 8, against 4");
    desk.once(&healthy().url(), "--requests 1");
    assert!(!desk.read("r.json").contains("\"documents\""));
}

#[test]
fn what_needs_generated_text_or_another_count_is_refused() {
    let (mock, desk) = (cross_encoder(|_| {}), Desk::new());
    desk.tailmark("run --sim --api rerank").assert_refused(2, "--api rerank needs --url");
    desk.once(&mock.url(), "--documents 4").assert_refused(2, "--api chat takes no --documents");
    desk.write("c.jsonl", r#"{"prompt": "a b c"}"#);
    for (flags, words) in [
        ("--turns 2", "sessions need replies, which rerank requests don't have"),
        ("--images 1", "--images needs"),
        ("--hang-up 5%", "needs a stream"),
        ("--prefix-tokens 8", "no shared prefix"),
        ("--slo ttft_p95:1s", "not a metric of rerank requests"),
        ("--documents 100", "give 800 or more"),
        (r#"--extra-body {"top_n":1}"#, "can't set top_n"),
        ("--corpus c.jsonl", "only a corpus's lengths"),
    ] {
        desk.once(&mock.url(), &format!("--api rerank {flags}")).assert_refused(2, words);
    }
    assert!(mock.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn doctor_asks_for_scores_and_skips_the_checks_of_output() {
    let mock = cross_encoder(|_| {});
    let ran = Desk::new().tailmark(&format!("doctor --url {} --api rerank", mock.url()));
    assert!(ran.out.contains("rerank requests have no output"), "{}{}", ran.out, ran.err);
    assert!(mock.requests().iter().any(|it| it.tag_and_id().is_some() && it.body["documents"][1].is_string()));
}

#[test]
#[ignore = "needs a llama.cpp server with a reranker"]
fn llama_cpp_counts_the_planned_tokens_with_and_without_a_tokenizer() {
    let url = std::env::var("TAILMARK_TEST_RERANKER").unwrap();
    let tokenizer = format!("--tokenizer {}", std::env::var("TAILMARK_TEST_RERANKER_TOKENIZER").unwrap());
    for (flags, tolerance) in [(tokenizer.as_str(), 0.0), ("--rate 4", 0.03)] {
        let desk = Desk::new();
        let flags = format!("--wait 10m --api rerank --documents 6 --prompt-tokens 700 --requests 8 {flags}");
        desk.assert_sound(&desk.once(&url, &flags), 8);
        let counted = desk.metric("prompt_tokens") / 8.0;
        assert!((counted / 700.0 - 1.0).abs() <= tolerance, "{flags}: {counted}");
    }
}
