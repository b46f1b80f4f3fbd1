//! What a server sends: a response over HTTP/1.1, an HTTP/2 connection's frames, or a body that describes the server.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tailmark_core::{Api, Engine, Nanos, RequestRecord};
use tailmark_fuzz::{Rng, mutate, within_memory};
use tailmark_http::decode::ResponseDecoder;
use tailmark_http::{Http2, Model, describe_server, listed_models};
use tailmark_util::text::printable;

const AT: Nanos = Nanos(1000);

fuzz_mutator! { |data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) } }

fuzz_target!(|input: &[u8]| within_memory(input, || {
    let read_size = Rng::of(input).pick(&[1, 2, 3, 7, 16, 61]);
    match input.first() {
        Some(0) => frames(input, read_size),
        Some(b'{' | b'[' | b'"' | b'v') => {
            description(input);
            response(&[b"HTTP/1.0 200 OK\r\n\r\n", input].concat(), read_size);
        }
        _ => response(input, read_size),
    }
}));

fn fed(mut reply: ResponseDecoder, bytes: &[u8], read_size: usize) -> ResponseDecoder {
    bytes.chunks(read_size).for_each(|read| reply.feed(read, AT));
    reply.closed(AT, None);
    reply
}

fn response(bytes: &[u8], read_size: usize) {
    for &api in Api::ALL {
        let decode = |read_size| {
            let mut record = RequestRecord::default();
            let text = fed(ResponseDecoder::new(api, 8, true), bytes, read_size).conclude(&mut record);
            (record, text.map(|text| (text.decode(), text.answer())))
        };
        let (whole, cut) = (decode(usize::MAX), decode(read_size));
        let record = &whole.0;
        match record.failure() {
            // A message may quote as much as had come.
            Some(failure) => {
                assert_eq!(Some(failure.kind), cut.0.failure().map(|it| it.kind), "{failure} {:?}", cut.0);
            }
            None => assert_eq!(whole, cut),
        }
        assert!(record.chunk_gaps.len() <= bytes.len() / 8, "output was made up");
        assert_eq!(*record, serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap());

        // A reply that is transcribed has every event parsed, where another takes short cuts.
        let mut parsed = RequestRecord::default();
        fed(ResponseDecoder::transcribed(api, 8), bytes, usize::MAX).conclude(&mut parsed);
        assert_eq!(parsed, *record);

        let said = fed(ResponseDecoder::transcribed(api, 8), bytes, usize::MAX).into_response();
        assert!(said.error.is_none() || !record.succeeded(), "only one decoder failed: {said:?}");
        assert_eq!(said, serde_json::from_str(&serde_json::to_string(&said).unwrap()).unwrap());
    }
}

fn frames(bytes: &[u8], read_size: usize) {
    let request = [&b"POST /v1/x HTTP/1.1\r\nhost: h\r\n\r\n"[..], &[b'a'; 66_000]].concat();
    let decode = |read_size| {
        let (mut http2, mut reply, mut record) =
            (Http2::new("https"), ResponseDecoder::new(Api::Chat, 8, true), RequestRecord::default());
        http2.request(&request);
        let outcome = bytes.chunks(read_size).try_for_each(|read| http2.feed(read, |part| reply.feed(part, AT)));
        assert!(
            http2.outgoing().len() <= request.len() + 2 * bytes.len() + 200,
            "it answers with more than it was sent"
        );
        reply.closed(AT, None);
        reply.conclude(&mut record);
        let kind = record.failure().map(|it| it.kind);
        (outcome, http2.ending(), http2.outgoing().to_vec(), kind, record.chunk_gaps)
    };
    assert!(decode(usize::MAX) == decode(read_size), "the cut into reads matters");
}

fn description(body: &[u8]) {
    for model in listed_models(body).unwrap_or_default() {
        assert_ne!(model.context_tokens, Some(0));
    }
    for engine in Engine::KNOWN {
        let info = describe_server(&Model { engine, ..Model::default() }, |_| body.into(), |text| printable(text, 400));
        assert!(info.settings.len() <= 600 && !info.settings.keys().any(|name| name.contains("api_key")));
    }
}
