//! Sampling a log, and hiding what it says.

use tailmark_core::random::Rng;
use tailmark_workload::corpus::{Export, Exported, Privacy, Sink, Strata};

use super::*;

pub const ALL: Export = Export { size: None, strata: None, seed: 0, privacy: Privacy::None };

pub fn export(log: &str, export: Export) -> (Exported, String) {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.jsonl");
    let write = |reading: &ReadOptions| {
        export.write(reading, &ApproxTokenCounter, Sink::file(&output, reading.place.as_ref())?)
    };
    (with_file(log, ReadOptions::default(), write).unwrap(), std::fs::read_to_string(&output).unwrap())
}

fn chats() -> String {
    let row = |number: usize| {
        let system = said("system", &format!("Write to help@example.com{}", words("s", 100)));
        let asked = said("user", &format!("{number}: I am Ada, ada{number}@example.org{}", words("u", number)));
        let messages = [system, asked, said("assistant", "Yes"), said("user", "Thanks"), said("assistant", "Bye")];
        json!({ "time": 1_700_000_000 + number, "route": "support", "messages": messages })
    };
    lines((0..40).map(row))
}

#[test]
fn a_stratified_sample_matches_its_source_to_within_a_row() {
    let mut draws = Rng::new(1);
    let log = lines((0..5000).map(|_| json!({ "prompt_tokens": 1 + (1000.0 * draws.log_normal(1.0)) as u32 })));
    let random = Export { size: 200.try_into().ok(), ..ALL };
    let stratified = Export { strata: Some(Strata::PromptTokens), ..random };
    let distance = |how| export(&log, how).0.prompt_tokens.unwrap().distance;
    assert!(distance(stratified) <= 1.0 / 200.0 && distance(random) > 4.0 / 200.0);
    let (exported, sample) = export(&log, stratified);
    assert_eq!((exported.source_samples, exported.samples, sample.lines().count()), (5000, 200, 200));
    assert_eq!(exported.prompt_tokens.unwrap().sample, describe(&read(&sample), 16).prompt_tokens);
    assert!(sample == export(&log, stratified).1 && sample != export(&log, Export { seed: 1, ..stratified }).1);
}

#[test]
fn redaction_keeps_lengths_and_prefixes_and_says_what_it_misses() {
    let (whole, (exported, redacted)) =
        (export(&chats(), ALL).1, export(&chats(), Export { privacy: Privacy::Redacted, ..ALL }));
    assert!(!redacted.contains("example") && redacted.contains("Ada") && redacted.len() == whole.len());
    assert_eq!(exported.redacted.values().sum::<u64>(), 80);
    assert!(exported.origin.warnings.iter().any(|warning| warning.message.contains("Names")));
    let prefix = |file| describe(&read(file), 16).shared_prefix.map(|prefix| (prefix.share, prefix.tokens));
    assert_eq!(prefix(redacted), prefix(whole));
}

#[test]
fn a_shape_has_no_text_and_the_lengths_of_its_source() {
    let shape = export(&chats(), Export { privacy: Privacy::ShapeOnly, ..ALL }).1;
    let (source, shaped) = (read(chats()), read(&shape));
    // Every quoted word is a key.
    assert_eq!(shape.matches('"').count(), 2 * shape.matches("\":").count());
    assert_eq!(millis(&shaped), millis(&source));
    // Only text has a lower bound.
    let lengths = |row| source.turns(row).iter().map(|turn| TokenizedTurn { min_prompt_tokens: None, ..turn.clone() });
    assert!((0..40).all(|row| lengths(row).eq(shaped.turns(row).iter().cloned())));
}

#[test]
fn the_secrets_of_a_remote_tool_are_never_written() {
    let tool = json!({ "type": "mcp", "authorization": "hidden", "headers": { "X-Auth": "hidden" } });
    let written = export(&lines([json!({ "input": "Hi", "tools": [tool], "api_key": "hidden" })]), ALL).1;
    assert!(written.contains("mcp") && !written.contains("hidden"), "{written}");
}
