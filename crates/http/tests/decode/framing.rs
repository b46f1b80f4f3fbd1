use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn rewritten(change: impl Fn(&str) -> String) -> Timed {
    finished(content(10), 10).into_iter().map(|(at, part)| (at, change(&part))).collect()
}

#[test]
fn comments_and_pings_are_skipped() {
    let mut parts = rewritten(|part| format!(": keep-alive\n\n{part}"));
    parts.insert(0, (5, "\u{feff}:\n\nevent: ping\ndata: 12:00\n\n".into()));
    parts.insert(3, (125, ": keep-alive\n\n".into()));
    assert_standard(&decode(&parts));
}

#[test]
fn every_line_end_and_a_missing_space_read_alike() {
    for ending in ["\r\n", "\r"] {
        assert_standard(&decode(&rewritten(|part| part.replace('\n', ending).replace("data: ", "data:"))));
    }
}

#[test]
fn a_cr_and_its_lf_in_different_reads_are_one_line_end() {
    let halves = rewritten(|part| part.replace('\n', "\r\n").replace(",\"choices", ",\r\ndata: \"choices"));
    let pieces = halves.iter().flat_map(|(at, part)| part.split_inclusive('\r').map(|piece| (*at, piece.to_string())));
    assert_standard(&decode(&pieces.collect()));
}

#[test]
fn other_fields_and_data_over_two_lines_make_one_event() {
    let named = |part: &str| {
        part.replace("data: {\"id\":\"c\",", "event: message\nid: 4\nretry: 9\ndata: {\"id\":\"c\",\ndata: ")
    };
    assert_standard(&decode(&rewritten(named)));
}

#[test]
fn a_stream_may_end_by_closing_and_without_its_last_line_end() {
    let body: String = finished(content(3), 3).into_iter().map(|(_, part)| part).collect();
    let record =
        decode_bytes(format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n{}", body.trim_end()).as_bytes());
    assert_eq!((kind(&record), record.chunk_gaps.len()), (None, 3));
}

#[test]
fn a_connection_is_kept_only_after_a_clean_end() {
    let usable = |head: &str, tail: &str| {
        let body = r#"{"choices":[{"text":"a"}]}"#;
        let mut reply = ResponseDecoder::new(Api::Chat, 1, false);
        reply.feed(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}{tail}", body.len()).as_bytes(), Nanos::ZERO);
        reply.leaves_connection_usable()
    };
    assert!(usable("HTTP/1.1 200 OK", "") && usable("HTTP/1.1 429 Slow", ""));
    assert!(!usable("HTTP/1.1 200 OK\r\nConnection: Close", "") && !usable("HTTP/1.0 200 OK", ""));
    assert!(!usable("HTTP/1.1 200 OK", "junk"));
}

#[test]
fn a_chunk_of_output_allocates_nothing() {
    let call = json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "{\"a\": \"\\n" } }] });
    let kinds = [json!({ "content": "\n\"é" }), json!({ "reasoning": "so" }), call];
    let chunks = kinds.map(|one| chunked(event(&delta(one, None)).as_bytes()));
    let mut reply = ResponseDecoder::new(Api::Chat, 300, true);
    reply.feed(HEAD.as_bytes(), Nanos::ZERO);
    let halves = || chunks.iter().cycle().take(150).flat_map(|chunk| chunk.chunks(60));
    let allocations = allocation_counter::measure(|| halves().for_each(|half| reply.feed(half, Nanos(1))));
    assert_eq!(allocations.count_total, 0);
    assert_eq!(conclude(reply).0.chunk_gaps.len(), 150);
}

#[test]
fn output_that_shares_its_read_with_later_bytes_is_marked() {
    let mut reply = begun(&content(1));
    assert!(!reply.take_step().bunched);
    content(2).iter().for_each(|(_, part)| reply.feed(&chunked(part.as_bytes()), Nanos(1)));
    assert!(reply.take_step().bunched);
}

fn wire_of(body: &[u8], chunk_size: usize) -> Vec<u8> {
    let chunks = body.chunks(chunk_size).flat_map(chunked);
    HEAD.bytes().chain(chunks).chain(*b"0;note=1\r\nx-trailer: 1\r\n\r\n").collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(300) })]

    #[test]
    fn text_survives_any_cut_into_chunks_and_reads(
        texts in prop::collection::vec("[a-z€🦀\"\\\\\n:]{1,6}", 1..8),
        chunk_size in 1usize..200,
        read_size in 1usize..200,
    ) {
        let events = texts.iter().map(|text| event(&delta(json!({ "content": text }), None)));
        let body = events.collect::<String>() + DONE;
        let mut reply = ResponseDecoder::new(Api::Chat, 10, true);
        wire_of(body.as_bytes(), chunk_size).chunks(read_size).for_each(|read| reply.feed(read, Nanos(1)));
        prop_assert!(reply.leaves_connection_usable());
        let (record, text) = conclude(reply);
        prop_assert_eq!((record.chunk_gaps.len(), text), (texts.len(), Some(texts.concat())));
    }

    #[test]
    fn a_stream_cut_before_its_finish_never_succeeds(share in 0.0..1.0f64, chunk_size in 1usize..200) {
        let body: String = content(4).into_iter().map(|(_, part)| part).collect();
        let wire = wire_of(body.as_bytes(), chunk_size);
        prop_assert!(kind(&decode_bytes(&wire[..(share * wire.len() as f64) as usize])).is_some());
    }

    #[test]
    fn damage_never_panics_or_makes_up_output(damage in prop::collection::vec((0usize..1500, any::<u8>()), 1..6)) {
        let body: String = finished(content(10), 10).into_iter().map(|(_, part)| part).collect();
        let mut wire = wire_of(body.as_bytes(), 97);
        let length = wire.len();
        damage.into_iter().for_each(|(at, byte)| wire[at % length] = byte);
        prop_assert!(decode_bytes(&wire).chunk_gaps.len() <= 10);
    }
}
