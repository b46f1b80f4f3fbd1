//! Counting a long session takes work in proportion to its text, and gives what counting each prompt whole would.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Map;
use tailmark_workload::corpus::TokenCounter;

use super::*;

/// Stands for a tokenizer, and counts the tokens that it makes.
#[derive(Default)]
struct Metered {
    work: AtomicUsize,
    /// As templates do that drop earlier reasoning, it shows only the last three replies.
    forgets: bool,
}

impl Metered {
    fn metered(&self, ids: Vec<u32>) -> Vec<u32> {
        self.work.fetch_add(ids.len(), Relaxed);
        ids
    }
}

impl TokenCounter for Metered {
    fn prompt_ids(&self, text: &str) -> Vec<u32> {
        self.metered(ApproxTokenCounter.prompt_ids(text))
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
        let is_shown = |(at, it): &(usize, &Value)| !self.forgets || it["role"] == "user" || at + 6 >= messages.len();
        let shown: Vec<_> = messages.iter().enumerate().filter(is_shown).map(|(_, it)| it.clone()).collect();
        self.metered(ApproxTokenCounter.chat_ids(&shown, fields))
    }

    fn is_estimate(&self) -> bool {
        false
    }

    fn template_fault(&self) -> Option<&str> {
        None
    }
}

fn messages(session: usize, turns: usize) -> Vec<Value> {
    let message =
        |at: usize| said(["user", "assistant"][at % 2], &format!("{session} {at}{}", words("w", 90 + at % 20)));
    (0..2 * turns).map(message).collect()
}

fn measure(file: &str, counter: &Metered) -> Corpus {
    with_file(file, ReadOptions::default(), |reading| RawCorpus::load(reading)?.measure(counter, usize::MAX)).unwrap()
}

#[test]
fn the_work_for_the_same_text_does_not_grow_with_the_turns() {
    let work = |turns: usize| {
        let counter = Metered::default();
        measure(&lines((0..200 / turns).map(|session| json!({ "messages": messages(session, turns) }))), &counter);
        counter.work.into_inner()
    };
    let [short, medium, long] = [5, 50, 200].map(work);
    assert!(medium.max(long) < short * 3 / 2, "{short} {medium} {long}");
}

#[test]
fn each_turn_has_the_length_of_its_whole_prompt_and_a_repeated_session_is_all_reusable() {
    let all = messages(0, 30);
    let text =
        |turn: usize| all[..=2 * turn].iter().map(|it| it["content"].as_str().unwrap()).collect::<Vec<_>>().join("\n");
    let logged = |session, turn| json!({ "session_id": session, "messages": all[..=2 * turn] });
    let transcript = |session, turn| json!({ "session_id": session, "prompt": text(turn) });
    let twice = |row: &dyn Fn(u8, usize) -> Value| lines((0..60).map(|at| row(at % 2, usize::from(at / 2))));
    for (file, is_chat) in
        [(lines(vec![json!({ "messages": all }); 2]), true), (twice(&logged), true), (twice(&transcript), false)]
    {
        let counter = Metered::default();
        let corpus = measure(&file, &counter);
        let whole = |turn| {
            if is_chat {
                ApproxTokenCounter.chat(&all[..=2 * turn], &Map::new())
            } else {
                ApproxTokenCounter.text(&text(turn))
            }
        };
        let lengths: Vec<_> = (0..30).map(whole).collect();
        assert_eq!(Vec::from_iter(corpus.turns(0).iter().map(|turn| turn.prompt_tokens)), lengths);
        assert_eq!(Vec::from_iter(corpus.turns(1).iter().map(|turn| turn.reusable_tokens)), lengths);
        assert!(counter.work.into_inner() < 2 * 6 * lengths[29] as usize);
    }
}

#[test]
fn a_template_that_rewrites_the_history_makes_the_lengths_estimates() {
    let corpus =
        measure(&json!({ "messages": messages(0, 30) }).to_string(), &Metered { forgets: true, ..<_>::default() });
    assert!(describe(&corpus, 16).estimated.prompt_tokens && warnings(&corpus).contains("are approximate"));
}
