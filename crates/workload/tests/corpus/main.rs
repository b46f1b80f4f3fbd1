//! Corpora through the crate's own API, from files that the tests write.

mod agent_logs;
mod agents;
mod columns;
mod export;
mod formats;
mod logs;
mod long_sessions;
mod selection;
mod sharing;
mod tables;

use serde_json::{Value, json};
use tailmark_core::Nanos;
use tailmark_workload::corpus::{
    ApproxTokenCounter, Corpus, CorpusRow, CorpusStats, Input, RawCorpus, ReadOptions, TokenizedTurn,
};

/// Runs `step` on a reading of a file with this content.
fn with_file<T>(content: impl AsRef<[u8]>, reading: ReadOptions, step: impl FnOnce(&ReadOptions) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    step(&ReadOptions { place: file.path().to_str().unwrap().into(), ..reading })
}

fn read_as(content: impl AsRef<[u8]>, reading: ReadOptions) -> Result<Corpus, String> {
    let corpus =
        with_file(content, reading, |reading| RawCorpus::load(reading)?.measure(&ApproxTokenCounter, usize::MAX));
    corpus.map_err(|error| error.problem)
}

#[track_caller]
fn read(content: impl AsRef<[u8]>) -> Corpus {
    read_as(content, ReadOptions::default()).unwrap()
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, reading: ReadOptions, words: &str) {
    let problem = read_as(content, reading).err().expect("it was read");
    assert!(problem.contains(words), "{problem}");
}

fn contents(corpus: &Corpus) -> Vec<CorpusRow> {
    (0..corpus.rows().len()).map(|row| corpus.content(row).unwrap()).collect()
}

/// Each row in tailmark's own format.
fn rows(corpus: &Corpus) -> Vec<Value> {
    contents(corpus).iter().map(|sample| serde_json::from_slice(&sample.to_line()).unwrap()).collect()
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

fn said(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

/// For each turn of a row: its prompt, what it could reuse, the turns that it waits for, and its pause in seconds.
fn graph(corpus: &Corpus, row: usize) -> Vec<(u32, u32, Vec<u32>, f64)> {
    let call = |(turn, at): (&TokenizedTurn, u32)| {
        let after = turn.after.clone().map_or(Vec::from_iter(at.checked_sub(1)), Vec::from);
        (
            turn.prompt_tokens,
            turn.reusable_tokens,
            after,
            turn.think.map_or(0.0, |pause| (pause.millis().round()) / 1e3),
        )
    };
    corpus.turns(row).iter().zip(0..).map(call).collect()
}

fn warnings(corpus: &Corpus) -> String {
    corpus.origin().warnings.iter().map(|warning| warning.message.as_str()).collect()
}

fn millis(corpus: &Corpus) -> Vec<f64> {
    corpus.rows().iter().map(|row| row.time.unwrap().millis()).collect()
}

fn describe(corpus: &Corpus, cache_block: u32) -> CorpusStats {
    corpus.describe(&ApproxTokenCounter, cache_block.try_into().unwrap()).unwrap()
}

/// `count` words of one estimated token each.
fn words(stem: &str, count: usize) -> String {
    let word = |number: usize| format!(" {stem}{}", char::from(b'a' + (number % 26) as u8));
    (0..count).map(word).collect()
}
