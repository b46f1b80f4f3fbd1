//! Replies fed to the decoder with made-up times, so every metric is exact.

mod apis;
mod failures;
mod framing;
mod gateways;
mod pace;
mod tokens;
mod wire;

use serde_json::{Value, json};
use tailmark_core::{Api, ErrorKind, Nanos, RequestRecord};
use tailmark_http::decode::ResponseDecoder;
use tailmark_mock::{delta, usage};

const HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const DONE: &str = "data: [DONE]\n\n";

/// Parts of a stream's body, each with its time in milliseconds.
type Timed = Vec<(u64, String)>;

fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

fn chunked(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

/// One at 100 ms, then one every 20 ms.
fn deltas(deltas: impl IntoIterator<Item = Value>) -> Timed {
    (0..).map(|index| 100 + 20 * index).zip(deltas).map(|(at, one)| (at, event(&delta(one, None)))).collect()
}

fn content(count: usize) -> Timed {
    deltas(vec![json!({ "content": "é€" }); count])
}

fn finished(mut parts: Timed, tokens: u64) -> Timed {
    let last = parts.last().map_or(0, |(at, _)| *at);
    parts.push((last, event(&delta(json!({}), Some("length"))) + &event(&usage(7, tokens)) + DONE));
    parts
}

fn begun(parts: &Timed) -> ResponseDecoder {
    begun_in(Api::Chat, parts)
}

fn begun_in(api: Api, parts: &Timed) -> ResponseDecoder {
    let mut reply = ResponseDecoder::new(api, 10, true);
    reply.feed(HEAD.as_bytes(), Nanos::ZERO);
    parts.iter().for_each(|(at, part)| reply.feed(&chunked(part.as_bytes()), Nanos::from_millis(*at)));
    reply
}

fn conclude(reply: ResponseDecoder) -> (RequestRecord, Option<String>) {
    let mut record = RequestRecord::default();
    let text = reply.conclude(&mut record).and_then(|text| text.decode());
    (record, text)
}

fn ended(parts: &Timed) -> ResponseDecoder {
    let mut reply = begun(parts);
    reply.feed(b"0\r\n\r\n", Nanos::from_millis(parts.last().map_or(0, |(at, _)| *at)));
    assert!(reply.is_over());
    reply
}

fn decode(parts: &Timed) -> RequestRecord {
    conclude(ended(parts)).0
}

/// A whole response that came in one read, before the connection closed.
fn decode_bytes(bytes: &[u8]) -> RequestRecord {
    decode_bytes_in(Api::Chat, bytes)
}

fn decode_bytes_in(api: Api, bytes: &[u8]) -> RequestRecord {
    let mut reply = ResponseDecoder::new(api, 10, false);
    reply.feed(bytes, Nanos::from_millis(100));
    reply.closed(Nanos::from_millis(100), None);
    conclude(reply).0
}

fn kind(record: &RequestRecord) -> Option<ErrorKind> {
    record.failure().map(|failure| failure.kind)
}

#[track_caller]
fn assert_standard(record: &RequestRecord) {
    assert_eq!(record.failure(), None);
    assert_eq!(record.ttft(), Some(Nanos::from_millis(100)));
    assert_eq!(record.gaps(), [Nanos::from_millis(20); 9]);
    assert_eq!((record.prompt_tokens, record.output_tokens), (Some(7), Some(10)));
}
