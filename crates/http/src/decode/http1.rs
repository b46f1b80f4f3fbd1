//! One HTTP/1.1 response: its head, and its body without the framing.

use std::time::SystemTime;

use tailmark_core::{Failure, Nanos};

use super::json::error_message;
use super::{excerpt, malformed, too_large};

pub(crate) const NEEDS_HTTP2: &str = "the server speaks only HTTP/2; use --http2";
pub(crate) const HEAD_LIMIT: usize = 64 << 10;
const MAX_HEADERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub status: u16,
    pub keep_alive: bool,
    /// Where a redirect points.
    pub location: Option<String>,
    pub retry_after: Option<Nanos>,
}

impl Head {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The failure that a status other than 2xx stands for.
    pub fn refusal(&self, body: &[u8]) -> Failure {
        let redirect = self.location.as_ref().map(|to| format!("redirected to {to}, and redirects are not followed"));
        let failure = Failure::http(self.status, redirect.unwrap_or_else(|| error_message(body)));
        Failure { retry_after: self.retry_after, ..failure }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Http1Event<'a> {
    Head(Head),
    Body(&'a [u8]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Head,
    Sized(u64),
    UntilClose,
    /// `None` before the first digit.
    ChunkSize(Option<u64>),
    ChunkExtension(u64),
    ChunkData(u64),
    ChunkEnd,
    Trailer {
        line_is_empty: bool,
    },
    Ended,
}

#[derive(Default)]
pub struct Http1Parser {
    state: State,
    /// A head that came in parts.
    partial_head: Vec<u8>,
}

impl Http1Parser {
    pub fn has_ended(&self) -> bool {
        self.state == State::Ended
    }

    /// Whether a close would be this response's proper end.
    pub fn ends_by_close(&self) -> bool {
        self.state == State::UntilClose
    }

    /// Takes the next piece off `bytes`. `None` when they are used up, or the response has ended.
    pub fn next<'a>(&mut self, bytes: &mut &'a [u8]) -> Result<Option<Http1Event<'a>>, Failure> {
        while let Some(&byte) = bytes.first() {
            match self.state {
                State::Ended => break,
                State::Head => match self.take_head(bytes)? {
                    Some(head) if !(100..200).contains(&head.status) => return Ok(Some(Http1Event::Head(head))),
                    _ => {}
                },
                State::UntilClose => return Ok(Some(Http1Event::Body(std::mem::take(bytes)))),
                State::Sized(left) => return Ok(Some(self.take_body(bytes, left, State::Sized, State::Ended))),
                State::ChunkData(left) => {
                    return Ok(Some(self.take_body(bytes, left, State::ChunkData, State::ChunkEnd)));
                }
                state => {
                    let broken = || malformed("the reply's chunked encoding is broken");
                    self.state = between_chunks(state, byte).ok_or_else(broken)?;
                    *bytes = &bytes[1..];
                }
            }
        }
        Ok(None)
    }

    fn take_body<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        left: u64,
        more: fn(u64) -> State,
        then: State,
    ) -> Http1Event<'a> {
        let (body, rest) = bytes.split_at(left.min(bytes.len() as u64) as usize);
        *bytes = rest;
        self.state = if body.len() as u64 == left { then } else { more(left - body.len() as u64) };
        Http1Event::Body(body)
    }

    fn take_head(&mut self, bytes: &mut &[u8]) -> Result<Option<Head>, Failure> {
        let held = self.partial_head.len();
        let fresh = &bytes[..bytes.len().min(HEAD_LIMIT - held)];
        if held > 0 {
            self.partial_head.extend_from_slice(fresh);
        }
        let text = if held > 0 { &self.partial_head[..] } else { fresh };
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(text) {
            Ok(httparse::Status::Complete(length)) => {
                let (head, state) = interpret(&response)?;
                self.state = state;
                self.partial_head.clear();
                *bytes = &bytes[length - held..];
                Ok(Some(head))
            }
            Ok(httparse::Status::Partial) if text.len() == HEAD_LIMIT => Err(head_too_large()),
            Ok(httparse::Status::Partial) => {
                if held == 0 {
                    self.partial_head.extend_from_slice(fresh);
                }
                *bytes = &[];
                Ok(None)
            }
            Err(httparse::Error::TooManyHeaders) => Err(too_large("the reply's headers", MAX_HEADERS)),
            Err(_) if matches!(text, [0x15 | 0x16, 3, ..]) => Err(speaks_tls()),
            // A SETTINGS or GOAWAY frame.
            Err(_) if matches!(text, [0, 0, _, 4 | 7, ..]) => Err(malformed(NEEDS_HTTP2)),
            Err(_) => Err(malformed(format!("the reply is not HTTP/1.1: {}", excerpt(text)))),
        }
    }
}

pub(crate) fn head_too_large() -> Failure {
    too_large("the reply's head", "64 KiB")
}

pub(crate) fn speaks_tls() -> Failure {
    malformed("the server speaks TLS; use https:// in the URL")
}

/// The state after one byte of a chunk's size line, its closing line end, or the trailer.
fn between_chunks(state: State, byte: u8) -> Option<State> {
    let after_size = |size| if size == 0 { State::Trailer { line_is_empty: true } } else { State::ChunkData(size) };
    Some(match (state, byte) {
        (_, b'\r') => state,
        (State::ChunkSize(Some(size)) | State::ChunkExtension(size), b'\n') => after_size(size),
        (State::ChunkSize(Some(size)), b';' | b' ' | b'\t') => State::ChunkExtension(size),
        (State::ChunkSize(size), digit) => {
            State::ChunkSize(Some(size.unwrap_or(0).checked_mul(16)? + u64::from(char::from(digit).to_digit(16)?)))
        }
        (State::ChunkExtension(_), _) => state,
        (State::ChunkEnd, b'\n') => State::ChunkSize(None),
        (State::Trailer { line_is_empty: true }, b'\n') => State::Ended,
        (State::Trailer { .. }, _) => State::Trailer { line_is_empty: byte == b'\n' },
        _ => return None,
    })
}

fn interpret(response: &httparse::Response) -> Result<(Head, State), Failure> {
    let values = |name: &'static str| {
        let named = response.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| header.value.trim_ascii())
    };
    let lists = |name, word: &[u8]| {
        let mut words = values(name).flat_map(|value| value.split(|byte| *byte == b','));
        words.any(|one| one.trim_ascii().eq_ignore_ascii_case(word))
    };
    let status = response.code.unwrap_or(0);
    if status == 505 {
        return Err(Failure::http(status, "the server does not accept HTTP/1.1; use --http2"));
    }
    let is_encoded = |value: &&[u8]| !value.is_empty() && !value.eq_ignore_ascii_case(b"identity");
    if let Some(encoding) = values("content-encoding").find(is_encoded) {
        let message = format!("the reply is compressed ({}), though no compression was requested", excerpt(encoding));
        return Err(if status >= 400 { Failure::http(status, message) } else { malformed(message) });
    }
    let state = match (status, values("content-length").next()) {
        (100..200, _) => State::Head,
        (204 | 304, _) => State::Ended,
        _ if lists("transfer-encoding", b"chunked") => State::ChunkSize(None),
        (_, Some(length)) => match str::from_utf8(length).ok().and_then(|length| length.parse().ok()) {
            Some(0) => State::Ended,
            Some(length) => State::Sized(length),
            None => return Err(malformed(format!("the reply's length is not a number: {}", excerpt(length)))),
        },
        (_, None) => State::UntilClose,
    };
    let persists =
        if response.version == Some(0) { lists("connection", b"keep-alive") } else { !lists("connection", b"close") };
    let location = values("location").next().filter(|_| (300..400).contains(&status)).map(|to| excerpt(to).into());
    let retry_after = (status >= 400).then(|| retry_after(|name| str::from_utf8(values(name).next()?).ok())).flatten();
    Ok((Head { status, keep_alive: persists && state != State::UntilClose, location, retry_after }, state))
}

/// A date counts from the server's own `Date`, since its clock may differ from ours.
fn retry_after<'a>(header: impl Fn(&'static str) -> Option<&'a str>) -> Option<Nanos> {
    let number = |name| header(name)?.parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    let until_date = || date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok();
    let seconds = number("retry-after-ms").map(|millis| millis / 1e3).or_else(|| number("retry-after"));
    seconds.or_else(|| Some(until_date()?.as_secs_f64())).map(Nanos::from_secs_f64)
}
