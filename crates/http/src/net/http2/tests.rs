use loona_hpack::{Decoder, Encoder};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tailmark_core::{Api, Failure, Nanos};

use super::Http2;
use super::frame::{self, *};
use super::session::{OUR_WINDOW, PREFACE};
use crate::decode::{Http1Event, Http1Parser, ResponseDecoder};

const TOKEN: &[u8] = b"data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";

fn framed(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    frame::write(&mut out, kind, flags, stream, payload);
    out
}

fn block(fields: &[(&str, &str)]) -> Vec<u8> {
    Encoder::new().encode(fields.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())))
}

fn head(status: &str, flags: u8) -> Vec<u8> {
    framed(HEADERS, END_HEADERS | flags, 1, &block(&[(":status", status)]))
}

fn window_setting(size: u32) -> Vec<u8> {
    framed(SETTINGS, 0, 0, &[&[0, 4][..], &size.to_be_bytes()].concat())
}

fn go_away(last_taken: u32, code: u32) -> Vec<u8> {
    framed(GOAWAY, 0, 0, &[last_taken.to_be_bytes(), code.to_be_bytes()].concat())
}

fn feed(http2: &mut Http2, bytes: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut response = Vec::new();
    http2.feed(bytes, |part| response.extend_from_slice(part)).map(|()| response)
}

/// Takes the frames that are ready, each with its payload.
fn sent(http2: &mut Http2) -> Vec<(Frame, Vec<u8>)> {
    let (mut frames, mut content) = (Vec::new(), Vec::new());
    let outcome = Parser::default().feed(http2.outgoing().strip_prefix(PREFACE).unwrap_or(http2.outgoing()), |part| {
        match part {
            Part::Data(_, bytes) => content.extend_from_slice(bytes),
            Part::End(frame, payload) => frames.push((frame, [&std::mem::take(&mut content), payload].concat())),
        }
        Ok(())
    });
    outcome.unwrap();
    http2.clear_outgoing();
    frames
}

fn asking(headers: &str, body: &str) -> Http2 {
    let mut http2 = Http2::new("https");
    feed(&mut http2, &window_setting(1000)).unwrap();
    http2.clear_outgoing();
    http2.request(format!("POST /v1/x?a=b HTTP/1.1\r\nhost: h:1\r\n{headers}\r\n{body}").as_bytes());
    http2
}

/// The status, the body, and whether it ended.
fn as_decoded(mut response: &[u8]) -> (u16, Vec<u8>, bool) {
    let (mut framing, mut status, mut body) = (Http1Parser::default(), 0, Vec::new());
    while let Some(piece) = framing.next(&mut response).unwrap() {
        match piece {
            Http1Event::Head(head) => status = head.status,
            Http1Event::Body(part) => body.extend_from_slice(part),
        }
    }
    (status, body, framing.has_ended() && response.is_empty())
}

#[test]
fn a_long_head_is_continued_and_loses_what_http2_forbids() {
    let long = "k".repeat(20_000);
    let frames = sent(&mut asking(&format!("connection: close\r\nX-Key: {long}\r\n"), ""));
    let kinds: Vec<_> = frames.iter().map(|(frame, _)| (frame.kind, frame.flags)).collect();
    assert_eq!(kinds, [(HEADERS, END_STREAM), (CONTINUATION, END_HEADERS)]);
    let fields = Decoder::new().decode(&[&frames[0].1[..], &frames[1].1].concat()).unwrap();
    let expected =
        [(":method", "POST"), (":path", "/v1/x?a=b"), (":scheme", "https"), (":authority", "h:1"), ("x-key", &long)];
    assert_eq!(fields, expected.map(|(name, value)| (name.into(), value.into())));
}

#[test]
fn a_body_keeps_to_both_windows_as_they_change() {
    let mut http2 = asking("", &"b".repeat(100_000));
    let mut after = |bytes: Vec<u8>| {
        feed(&mut http2, &bytes).unwrap();
        let data: Vec<_> = sent(&mut http2).into_iter().map(|(frame, _)| frame).filter(|it| it.kind == DATA).collect();
        (data.iter().map(|frame| frame.length).sum::<usize>(), data.iter().filter(|it| it.has(END_STREAM)).count())
    };
    let update = |stream, by: u32| framed(WINDOW_UPDATE, 0, stream, &by.to_be_bytes());
    assert_eq!(after(Vec::new()), (1000, 0));
    assert_eq!(after([window_setting(400), update(1, 600)].concat()), (0, 0));
    assert_eq!(after(update(1, 1 << 20)), (64_535, 0));
    assert_eq!(after(update(0, 1 << 20)), (34_465, 1));
    assert_eq!(after(update(0, 1)), (0, 0));
}

#[test]
fn pings_are_answered_and_our_windows_renewed() {
    let mut http2 = asking("", "");
    http2.clear_outgoing();
    feed(&mut http2, &[head("200", 0), framed(PING, 0, 0, b"12345678"), framed(PING, ACK, 0, &[0; 8])].concat())
        .unwrap();
    feed(&mut http2, &framed(DATA, 0, 1, &[0; PAYLOAD_LIMIT]).repeat(OUR_WINDOW as usize / 2 / PAYLOAD_LIMIT)).unwrap();
    let half = (OUR_WINDOW / 2).to_be_bytes();
    let updates = [0, 1].map(|stream| framed(WINDOW_UPDATE, 0, stream, &half)).concat();
    assert_eq!(http2.outgoing(), [framed(PING, ACK, 0, b"12345678"), updates].concat());
}

#[test]
fn a_frame_of_output_is_one_chunk_and_allocates_nothing() {
    let (mut http2, mut reply) = (asking("", ""), ResponseDecoder::new(Api::Chat, 100, false));
    let token = framed(DATA, PADDED, 1, &[&[3], TOKEN, &[0; 3]].concat());
    let mut read = |bytes: &[u8]| {
        http2.feed(bytes, |part| reply.feed(part, Nanos(1))).unwrap();
        let step = reply.take_step();
        (step.has_output, step.bunched, http2.take_trailing_control())
    };
    read(&head("200", 0));
    let allocations =
        allocation_counter::measure(|| (0..50).for_each(|_| assert_eq!(read(&token), (true, false, false))));
    assert_eq!(allocations.count_total, 0);
    assert_eq!(read(&token.repeat(2)), (true, true, false));
    assert_eq!(read(&[token, framed(PING, 0, 0, &[0; 8])].concat()), (true, false, true));
}

#[test]
fn only_a_request_that_was_never_taken_ends_without_a_byte_of_reply() {
    let reset = |code: u32| framed(RST_STREAM, 0, 1, &code.to_be_bytes());
    let cases = [
        (go_away(0, 0), true, "GOAWAY (NO_ERROR)"),
        ([go_away(LARGEST, 0), go_away(0, 0)].concat(), true, "GOAWAY"),
        (reset(7), true, "REFUSED_STREAM"),
        (reset(2), false, "reset the stream (INTERNAL_ERROR)"),
        (go_away(1, 11), false, "ENHANCE_YOUR_CALM"),
    ];
    for (bytes, is_silent, cause) in cases {
        let mut http2 = asking("", "");
        assert_eq!(feed(&mut http2, &bytes).unwrap().is_empty(), is_silent, "{cause}");
        assert!(http2.ending().flatten().unwrap().contains(cause));
    }
}

#[test]
fn a_connection_ends_with_its_reply_after_a_goaway_or_with_a_request_half_sent() {
    for (body, warning) in [(String::new(), go_away(1, 0)), ("b".repeat(2000), Vec::new())] {
        let mut http2 = asking("", &body);
        feed(&mut http2, &warning).unwrap();
        assert_eq!(http2.ending(), None);
        let response =
            feed(&mut http2, &[head("413", END_STREAM), framed(RST_STREAM, 0, 1, &[0; 4])].concat()).unwrap();
        assert_eq!((as_decoded(&response), http2.ending()), ((413, Vec::new(), true), Some(None)));
    }
}

#[test]
fn what_breaks_the_protocol_is_named() {
    let with_field = |value: &str| block(&[(":status", "200"), ("x", value)]);
    let cases = [
        (framed(DATA, 0, 1, b"a"), "outside a reply"),
        ([head("200", 0), framed(DATA, PADDED, 1, &[9, 0])].concat(), "padding"),
        ([framed(HEADERS, 0, 1, &[]), head("200", 0)].concat(), "CONTINUATION"),
        ([framed(HEADERS, 0, 1, &[]), framed(CONTINUATION, 0, 1, &[0; 9000]).repeat(8)].concat(), "64 KiB"),
        (framed(HEADERS, END_HEADERS, 1, &[with_field(&"v".repeat(3000)), vec![0xbe; 30]].concat()), "64 KiB"),
        (framed(HEADERS, END_HEADERS, 1, &with_field("a\r\nconnection: close")), "character"),
        (head("2000", 0), "status"),
        (framed(PING, 0, 0, &[0; 8]).repeat(100_001), "floods"),
        (framed(WINDOW_UPDATE, 0, 0, &LARGEST.to_be_bytes()), "window"),
        (framed(DATA, 0, 1, &[0; PAYLOAD_LIMIT + 1]), "larger"),
        (framed(RST_STREAM, 0, 1, &13u32.to_be_bytes()), "drop --http2"),
    ];
    for (bytes, words) in cases {
        let message = feed(&mut asking("", ""), &bytes).unwrap_err().message;
        assert!(message.contains(words), "{words}: {message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn a_reply_reads_the_same_wherever_it_is_split(
        parts in vec((vec(any::<u8>(), 0..40), proptest::option::of(0..5u8), 0..4usize), 0..8),
        (block_split, has_trailers) in (0..12usize, any::<bool>()),
        read_lengths in vec(1..30usize, 1..20),
    ) {
        let fields = block(&[(":status", "200"), ("content-type", "text/event-stream")]);
        let padded_head = [&[2, 0, 0, 0, 0, 9], &fields[..block_split], &[0, 0]].concat();
        let mut wire = [head("103", 0), framed(HEADERS, PADDED | PRIORITY, 1, &padded_head)].concat();
        wire.extend(framed(CONTINUATION, END_HEADERS, 1, &fields[block_split..]));
        let between = [Vec::new(), framed(PING, 0, 0, &[1; 8]), framed(SETTINGS, 0, 0, &[]), framed(99, 0xff, 1, b"?")];
        for (content, padding, other) in &parts {
            wire.extend(match *padding {
                Some(length) => framed(DATA, PADDED, 1, &[&[length], &content[..], &vec![0; length.into()]].concat()),
                None => framed(DATA, 0, 1, content),
            });
            wire.extend(&between[*other]);
        }
        wire.extend(match has_trailers {
            true => framed(HEADERS, END_HEADERS | END_STREAM, 1, &block(&[("x-cost", "1")])),
            false => framed(DATA, END_STREAM, 1, &[]),
        });
        let (mut http2, mut rest, mut response) = (asking("", ""), &wire[..], Vec::new());
        for length in read_lengths.iter().cycle().take(wire.len()) {
            response.extend(feed(&mut http2, split_off(&mut rest, *length)).unwrap());
        }
        let body = parts.into_iter().flat_map(|(content, ..)| content).collect();
        prop_assert_eq!((as_decoded(&response), http2.ending()), ((200, body, true), None));
    }

    #[test]
    fn any_frames_give_a_reply_or_a_protocol_error(
        frames in vec((prop_oneof![Just(HEADERS), 0..11u8], any::<u8>(), 0..3u32, vec(any::<u8>(), 0..24)), 1..5),
        has_head in any::<bool>(),
    ) {
        let mut wire = if has_head { head("200", 0) } else { Vec::new() };
        frames.iter().for_each(|(kind, flags, stream, payload)| frame::write(&mut wire, *kind, *flags, *stream, payload));
        match feed(&mut asking("", &"b".repeat(2000)), &wire) {
            Ok(response) => prop_assert!(response.is_empty() || response.starts_with(b"HTTP/1.1 ")),
            Err(failure) => prop_assert!(failure.message.contains("HTTP/2")),
        }
    }
}
