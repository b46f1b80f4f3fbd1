//! One HTTP response to a request of the load: its framing, its body as a stream or whole, and how it ended.

use std::num::NonZeroU32;

use tailmark_core::eval::EvalResponse;
use tailmark_core::{Api, ErrorKind, Failure, Nanos, Outcome, RequestRecord};

use super::output::Output;
use super::sse::Events;
use super::{DecodeProgress, EVENT_LIMIT, FinishSeen, Head, Http1Event, Http1Parser, ReplyText, too_large};

/// Beyond what a request's token limit explains, a reply may have this many bytes.
const SPARE_BYTES: u64 = 256 << 20;
const BYTES_PER_TOKEN: u64 = 4096;
const ERROR_BODY_LIMIT: usize = 64 << 10;

pub struct ResponseDecoder {
    framing: Http1Parser,
    head: Option<Head>,
    body: Body,
    events: Events,
    output: Output,
    bytes: u64,
    byte_limit: u64,
    failure: Option<Failure>,
    /// Bytes came after the response's end.
    overran: bool,
}

enum Body {
    /// Decided by its first byte, since content types are often wrong.
    Unseen,
    Stream,
    Whole(Vec<u8>),
}

impl ResponseDecoder {
    /// Allocates all that a reply of `asked_tokens` needs.
    pub fn new(api: Api, asked_tokens: u32, keep_text: bool) -> Self {
        Self {
            framing: Http1Parser::default(),
            head: None,
            body: Body::Unseen,
            events: Events::new(),
            output: Output::new(api, asked_tokens, keep_text),
            bytes: 0,
            byte_limit: SPARE_BYTES + BYTES_PER_TOKEN * u64::from(asked_tokens),
            failure: None,
            overran: false,
        }
    }

    /// For [`Self::into_response`].
    pub fn transcribed(api: Api, asked_tokens: u32) -> Self {
        let mut reply = Self::new(api, asked_tokens, false);
        reply.output.transcript = Some(Box::default());
        reply
    }

    /// The reply must score this many documents.
    pub fn expect_scores(&mut self, documents: Option<NonZeroU32>) {
        self.output.expected_scores = documents.map(|count| count.get() as usize);
    }

    /// Shares what it learns of its server with that server's other replies.
    pub fn join(&mut self, finish_seen: &FinishSeen) {
        self.output.finish_seen = Some(finish_seen.clone());
    }

    /// What a reply that has ended says.
    pub fn into_response(mut self) -> EvalResponse {
        let failure = self.failure.take().or_else(|| self.verdict().err());
        self.output.into_response(failure)
    }

    pub fn has_begun(&self) -> bool {
        self.bytes > 0
    }

    /// The stream has had its last event; at most the end of its framing is still to come.
    pub fn is_done(&self) -> bool {
        self.output.done
    }

    /// The chunks of output so far, unless the server has already finished.
    pub fn chunks_under_way(&self) -> Option<usize> {
        (!self.is_over() && !self.output.finished && !self.output.done).then_some(self.output.chunk_count())
    }

    pub fn is_over(&self) -> bool {
        self.failure.is_some() || self.framing.has_ended()
    }

    pub fn leaves_connection_usable(&self) -> bool {
        self.framing.has_ended() && !self.overran && self.head.as_ref().is_some_and(|head| head.keep_alive)
    }

    /// Takes bytes that were received `at`.
    pub fn feed(&mut self, bytes: &[u8], at: Nanos) {
        self.bytes += bytes.len() as u64;
        if self.is_over() {
            self.overran |= !bytes.is_empty();
        } else if let Err(failure) = self.decode(bytes, at) {
            self.fail(failure);
        }
    }

    /// What was fed since the last call did.
    pub fn take_step(&mut self) -> DecodeProgress {
        std::mem::take(&mut self.output.step)
    }

    /// The first failure stands.
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    /// The connection closed `at`, in good order or with an `error`.
    pub fn closed(&mut self, at: Nanos, error: Option<String>) {
        if self.is_over() {
            return;
        }
        let outcome = if error.is_none() && self.framing.ends_by_close() {
            self.end_body(at)
        } else if self.is_refusal() || self.output.finished || self.output.done {
            self.verdict()
        } else {
            let when = if self.has_begun() { "before the reply's end" } else { "before any reply" };
            let cause = error.map(|error| format!(": {error}")).unwrap_or_default();
            Err(Failure::new(ErrorKind::Disconnected, format!("the connection closed {when}{cause}")))
        };
        self.failure = outcome.err();
    }

    /// Fills in the outcome, counts and chunk times of a record whose start is set. The reply must have ended.
    pub fn conclude(mut self, record: &mut RequestRecord) -> Option<ReplyText> {
        let failure = self.failure.take().or_else(|| self.verdict().err());
        record.outcome = failure.map_or(Outcome::Ok, Outcome::from);
        self.report(record)
    }

    /// As [`Self::conclude`], for a reply that the client did not wait for.
    pub fn abandon(self, record: &mut RequestRecord, outcome: Outcome) {
        record.outcome = outcome;
        self.report(record);
    }

    fn report(self, record: &mut RequestRecord) -> Option<ReplyText> {
        self.output.report(matches!(self.body, Body::Whole(_)), record)
    }

    fn is_refusal(&self) -> bool {
        self.head.as_ref().is_some_and(|head| !head.is_success())
    }

    fn decode(&mut self, mut bytes: &[u8], at: Nanos) -> Result<(), Failure> {
        if self.bytes > self.byte_limit {
            return Err(too_large("the reply", format_args!("{} MiB", self.byte_limit >> 20)));
        }
        while let Some(piece) = self.framing.next(&mut bytes)? {
            match piece {
                Http1Event::Head(head) => self.head = Some(head),
                Http1Event::Body(body) => self.take_body(body, at)?,
            }
        }
        self.overran = !bytes.is_empty();
        if self.framing.has_ended() { self.end_body(at) } else { Ok(()) }
    }

    fn take_body(&mut self, bytes: &[u8], at: Nanos) -> Result<(), Failure> {
        let is_refusal = self.is_refusal();
        if matches!(self.body, Body::Unseen) {
            self.body = match bytes.trim_ascii_start().first() {
                None => return Ok(()),
                Some(b'{' | b'[' | b'<') => Body::Whole(Vec::new()),
                Some(_) if is_refusal => Body::Whole(Vec::new()),
                Some(_) => Body::Stream,
            };
        }
        match &mut self.body {
            Body::Whole(whole) if whole.len() + bytes.len() > EVENT_LIMIT => Err(too_large("a whole reply", "16 MiB")),
            Body::Whole(whole) => {
                whole.extend_from_slice(bytes);
                if is_refusal && whole.len() > ERROR_BODY_LIMIT { self.verdict() } else { Ok(()) }
            }
            _ => {
                // A comment or part of an event can move the time of earlier output as well as a whole event can.
                self.output.step.bunched |= self.output.step.has_output;
                self.events.feed(bytes, &mut |event| self.output.take(event, at))
            }
        }
    }

    fn end_body(&mut self, at: Nanos) -> Result<(), Failure> {
        match &self.body {
            _ if self.is_refusal() => {}
            Body::Whole(whole) => self.output.take_whole(whole, at)?,
            _ => match self.events.finish(&mut |event| self.output.take(event, at)) {
                // Half an event means that the stream stopped, which the verdict says.
                Err(failure) if failure.kind == ErrorKind::Protocol => {}
                outcome => outcome?,
            },
        }
        self.verdict()
    }

    fn verdict(&self) -> Result<(), Failure> {
        if let Some(head) = self.head.as_ref().filter(|_| self.is_refusal()) {
            return Err(head.refusal(if let Body::Whole(whole) = &self.body { whole } else { &[] }));
        }
        self.output.verdict()
    }
}
