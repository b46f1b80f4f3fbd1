//! Taking some rows, and cutting them down.

use tailmark_workload::corpus::Selection;

use super::*;

/// A row a day from 1 March, whose prompt has as many tokens as the day's number.
fn month() -> String {
    let row = |day: usize| {
        let (route, model) = (["chat", "search"][day % 2], format!("m{}", day / 20));
        json!({ "time": format!("2025-03-{day:02}"), "route": route, "model": model, "prompt_tokens": day })
    };
    lines((1..=30).rev().map(row))
}

fn selecting(change: impl FnOnce(&mut Selection)) -> ReadOptions {
    let mut reading = ReadOptions::default();
    change(&mut reading.selection);
    reading
}

fn days(change: impl FnOnce(&mut Selection)) -> Vec<u32> {
    let corpus = read_as(month(), selecting(change)).unwrap();
    assert_eq!(corpus.rows()[0].time, Some(Nanos::ZERO));
    (0..corpus.rows().len()).map(|row| corpus.turns(row)[0].prompt_tokens).collect()
}

#[test]
fn rows_are_taken_by_route_model_time_and_length() {
    assert_eq!(days(|it| it.since = "2d".parse().ok()), [28, 29, 30]);
    assert_eq!(days(|it| it.since = "2025-03-29".parse().ok()), [29, 30]);
    assert_eq!(days(|it| it.window = "24h..3d".parse().ok()), [2, 3]);
    assert_eq!(days(|it| (it.routes, it.window) = (vec!["Chat".into()], "..5d".parse().ok())), [2, 4]);
    assert_eq!(days(|it| (it.routes, it.max_prompt_tokens) = (vec!["m1".into()], 21.try_into().ok())), [20, 21]);
}

#[test]
fn taking_nothing_is_an_error_that_says_what_there_is() {
    assert_refused(month(), selecting(|it| it.routes = vec!["rag".into()]), "are chat, m0, m1, search");
    assert_refused(month(), selecting(|it| it.since = "2026-01-01".parse().ok()), "to 2025-03-30T00:00:00Z");
    assert_refused("Hello", selecting(|it| it.since = "1d".parse().ok()), "has no times");
    assert_refused("time,prompt\n1,a", selecting(|it| it.window = "..1".parse().ok()), "need --time-unit");
    assert_refused("Hello there", selecting(|it| it.max_prompt_tokens = 1.try_into().ok()), "raise it");
    assert_refused("Hello", selecting(|it| it.scale = "2".parse().ok()), "this one has text");
}

#[test]
fn a_selection_is_shown_as_its_flags() {
    let selection = selecting(|it| {
        (it.since, it.window, it.scale) = ("1w".parse().ok(), "90s..".parse().ok(), "1/32".parse().ok());
    });
    assert_eq!(selection.selection.to_string(), "--since 7d --window 90s.. --scale 0.03125");
}

#[test]
fn scaling_keeps_blocks_whole_and_every_length_above_0() {
    let file = lines([json!({ "input_length": 1100, "output_length": 3, "hash_ids": [0, 1, 2] })]);
    let corpus = read_as(file, selecting(|it| it.scale = "0.02".parse().ok())).unwrap();
    assert_eq!(
        rows(&corpus),
        [json!({ "prompt_tokens": 21, "output_tokens": 1, "block_tokens": 10, "blocks": [0, 1, 2] })]
    );
    assert!(warnings(&corpus).contains("scaled by 10/512"));
}

#[test]
fn measuring_stops_at_the_rows_wanted_and_sessions_at_their_cap() {
    let file =
        lines((0..50).map(|row| json!({ "model": format!("m{row}"), "turns": ["a", words("b", row % 2 * 99), "c"] })));
    let reading = selecting(|it| (it.max_turns, it.max_prompt_tokens) = (2.try_into().ok(), 50.try_into().ok()));
    let corpus = with_file(file, reading, |reading| RawCorpus::load(reading)?.measure(&ApproxTokenCounter, 3)).unwrap();
    assert_eq!((corpus.models().join(" "), corpus.turns(2).len()), ("m0 m2 m4".into(), 2));
    assert_eq!((corpus.rows()[2].model, contents(&corpus)[2].turns.len()), (Some(2), 2));
}

#[test]
fn duplicates_are_rows_with_the_same_first_prompt() {
    let blocks = |tokens, ids: &[u64]| json!({ "prompt_tokens": tokens, "block_tokens": 4, "blocks": ids });
    let distinct = [json!({ "prompt": "a" }), blocks(8, &[1, 2]), blocks(7, &[1, 2])];
    let never_equal = [json!({ "prompt_tokens": 8 }), blocks(8, &[1])];
    let file =
        lines([&distinct[..], &never_equal, &distinct, &never_equal, &[json!({ "turns": ["a", "b"] })]].concat());
    let mut read = with_file(file, ReadOptions::default(), RawCorpus::load).unwrap();
    assert_eq!((read.drop_duplicates(), read.len()), (4, 7));
}
