//! What prompts share.

use super::*;

fn reusable(corpus: &Corpus) -> Vec<u32> {
    (0..corpus.rows().len()).flat_map(|row| corpus.turns(row)).map(|turn| turn.reusable_tokens).collect()
}

#[test]
fn a_trace_shares_its_blocks_for_as_long_as_they_are_the_same() {
    let row = |tokens, ids: &[u64]| json!({ "input_length": tokens, "output_length": 1, "hash_ids": ids });
    let corpus = read(lines([row(1100, &[0, 1, 2]), row(1500, &[0, 1, 3]), row(600, &[9, 1]), row(1024, &[0, 1])]));
    assert_eq!(reusable(&corpus), [0, 1024, 0, 1024]);
    let description = describe(&corpus, 100);
    // The last row's last token is computed anew.
    assert_eq!([describe(&corpus, 512), describe(&corpus, 1)].map(|it| it.prefix_cache.unwrap().tokens), [1536, 2047]);
    assert_eq!(description.blocks_seen_before.map(|blocks| (blocks.seen, blocks.blocks)), Some((4, 10)));
    assert_eq!(description.shared_prefix.map(|prefix| (prefix.share, prefix.tokens)), Some((0.75, 1024)));
    assert_eq!(contents(&read(lines([row(40, &[0, 1, 2])])))[0].blocks.as_ref().unwrap().tokens, 16);
}

#[test]
fn the_system_prefix_is_found_to_the_token_however_short() {
    for length in [3, 1182] {
        let row = |number: usize| {
            let system = if number.is_multiple_of(10) { format!("{number}") } else { words("s", length) };
            json!({ "messages": [said("system", &system), said("user", &format!("{number} {}", words("u", 40)))] })
        };
        let prefix = describe(&read(lines((0..100).map(row))), 16).shared_prefix.unwrap();
        // The marks round the system prompt, and those before the question, are shared too.
        assert_eq!((prefix.share, prefix.tokens), (0.9, length as u32 + 7));
    }
}

#[test]
fn bare_lengths_say_nothing_of_what_they_share() {
    let description = describe(&read("prompt_tokens\n100\n100\n"), 16);
    assert!(description.shared_prefix.is_none() && description.prefix_cache.is_none());
    assert!(description.output_tokens.is_none() && description.duration_s.is_none());
}

#[test]
fn a_turn_holds_the_history_before_it() {
    let turn = |prompt, output| json!({ "prompt_tokens": prompt, "output_tokens": output, "think_s": 1.5 });
    let corpus = read(lines([json!({ "turns": [turn(100, 20), turn(30, 5), turn(7, 1)] })]));
    assert_eq!(corpus.turns(0).iter().map(|turn| turn.prompt_tokens).collect::<Vec<_>>(), [100, 150, 162]);
    assert_eq!((reusable(&corpus), corpus.turns(0)[1].think), (vec![0, 120, 155], Some(Nanos::from_millis(1500))));
}

#[test]
fn layouts_sum_to_their_prompts_and_agree_where_the_prompts_do() {
    let text = |ending| json!({ "prompt": words("a", 40) + &words(ending, 30) });
    let lengths = json!({ "prompt_tokens": 50 });
    let blocks = json!({ "prompt_tokens": 50, "block_tokens": 8, "blocks": [1] });
    let recorded = |tokens: usize| json!({ "prompt": words("d", tokens % 100), "prompt_tokens": tokens });
    let rows = [text("b"), text("c"), lengths.clone(), lengths, blocks, recorded(20), recorded(30), recorded(240)];
    let corpus = read(lines(rows));
    let layouts: Vec<_> = (0..8).map(|row| corpus.layout(row).unwrap()).collect();
    for (row, layout) in layouts.iter().enumerate() {
        assert_eq!(layout.iter().map(|piece| piece.tokens).sum::<u32>(), corpus.turns(row)[0].prompt_tokens);
    }
    let shared = |one: usize, other: usize| layouts[one].iter().filter(|piece| layouts[other].contains(piece)).count();
    assert_eq!((shared(0, 1), shared(2, 3), reusable(&corpus)), (2, 0, vec![0, 32, 0, 0, 0, 0, 16, 16]));
    assert_eq!(layouts[7].len(), 4);
}

#[test]
fn prompts_part_at_an_image_that_differs() {
    let row = |url| {
        let parts =
            json!([{ "type": "image_url", "image_url": { "url": url } }, { "type": "text", "text": words("u", 99) }]);
        json!({ "messages": [said("system", &words("s", 40)), { "role": "user", "content": parts }] })
    };
    assert_eq!(reusable(&read(lines(["a", "b", "a"].map(row)))), [0, 32, 150]);
}

#[test]
fn an_estimate_is_fitted_to_the_counts_that_a_log_recorded() {
    let row = |ending| json!({ "prompt": words("s", 400) + &words(ending, 400), "prompt_tokens": 1600 });
    let description = describe(&read(lines(["a", "b"].map(row))), 16);
    assert!(!description.estimated.prompt_tokens && description.estimated.prefixes);
    assert_eq!((description.prompt_tokens.sum, description.shared_prefix.unwrap().tokens), (3200, 800));
}

#[test]
fn a_recorded_length_that_the_text_cannot_have_is_not_used() {
    let corpus = read(lines([json!({ "prompt": "Who won it", "prompt_tokens": 1500 })]));
    assert_eq!(corpus.turns(0)[0].prompt_tokens, 3);
    assert!(warnings(&corpus).contains("does not fit the text (first 1,500 tokens for about 3)"));
}

#[test]
fn the_lower_bound_counts_words_and_no_rules_or_replies() {
    let rule = "-".repeat(160);
    let turn = json!({ "prompt": format!("+{rule}+\n| नमस्ते | pear |"), "reply": words("r", 50) });
    let corpus = read(lines([json!({ "turns": [turn, turn] })]));
    assert_eq!([0, 1].map(|turn| corpus.turns(0)[turn].min_prompt_tokens), [Some(2), Some(4)]);
    assert!(read(lines([json!({ "prompt": rule })])).turns(0)[0].prompt_tokens <= 10);
}
