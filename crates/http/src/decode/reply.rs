//! One reply to a generating request: when its output came, and whether it ended well.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::value::RawValue;
use tailmark_core::{Api, ErrorKind, Failure, Nanos, Outcome, RequestRecord, TokenCountSource, eval};
use tailmark_util::text::{grouped, printable};

use super::api::{self, Counts, Finish, Text, error_message};
use super::chunks::{Chunks, Size, Sizes};
use super::fast_path::ChunkTemplate;
use super::pace::{self, Ending};
use super::sse::{Event, Events};
use super::transcript::Transcript;
use super::{EVENT_LIMIT, Head, Http1Event, Http1Parser, excerpt, too_large};

/// Beyond what a request's token limit explains, a reply may have this many chunks and bytes.
const SPARE_CHUNKS: usize = 100_000;
const SPARE_BYTES: u64 = 256 << 20;
const BYTES_PER_TOKEN: u64 = 4096;
const ERROR_BODY_LIMIT: usize = 64 << 10;
const MAX_RESERVED_TOKENS: usize = 16_384;

/// What one read did to a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DecodeProgress {
    pub has_output: bool,
    /// Something came after output, so the read's time may be later than that output's own.
    pub bunched: bool,
}

/// Whether a server has ever sent a finish reason. If so, a stream of its that ends early without one was cut short.
#[derive(Clone, Default)]
pub struct FinishSeen(Arc<AtomicBool>);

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
    /// Told by its first byte, since content types are often wrong.
    Unseen,
    Stream,
    Whole(Vec<u8>),
}

struct Output {
    api: Api,
    asked_tokens: u32,
    chunks: Chunks,
    chunk_limit: usize,
    escaped_text: Option<String>,
    /// The bytes of reasoning that the text begins with.
    reasoning_bytes: usize,
    transcript: Option<Box<Transcript>>,
    mould: ChunkTemplate,
    usage: Counts,
    fallback: Counts,
    ending: Ending,
    unknown_field: Option<String>,
    finish_seen: Option<FinishSeen>,
    finished: bool,
    done: bool,
    step: DecodeProgress,
}

/// A reply's text, kept for a session's next turn or in case the server does not count it.
#[derive(Clone)]
pub struct ReplyText {
    escaped: String,
    reasoning_bytes: usize,
    sizes: Sizes,
}

impl ReplyText {
    pub fn decode(&self) -> Option<String> {
        unescape(&self.escaped)
    }

    /// Without the reasoning, which no client sends back.
    pub fn answer(&self) -> Option<String> {
        let (sent_apart, content) = self.escaped.split_at_checked(self.reasoning_bytes)?;
        let content = unescape(content)?;
        let (_, answer) = eval::split_reasoning(sent_apart, &content);
        Some(if answer.len() < content.len() { answer.trim_start() } else { answer }.into())
    }

    /// Gives the reply's record a tokenizer's count of this text.
    pub fn set_count(&self, tokens: u32, record: &mut RequestRecord) {
        (record.output_tokens, record.counted_by) = (Some(tokens), Some(TokenCountSource::Tokenizer));
        pace::reconcile_estimate(&self.sizes, tokens, record);
    }
}

fn unescape(text: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{text}\"")).ok()
}

impl ResponseDecoder {
    /// Allocates all that a reply of `asked_tokens` needs.
    pub fn new(api: Api, asked_tokens: u32, keep_text: bool) -> Self {
        let reserved = (asked_tokens as usize).min(MAX_RESERVED_TOKENS) + 1;
        let output = Output {
            api,
            asked_tokens,
            chunks: Chunks::with_capacity(reserved, asked_tokens as usize + 1),
            chunk_limit: 2 * asked_tokens as usize + SPARE_CHUNKS,
            escaped_text: keep_text.then(|| String::with_capacity(8 * reserved)),
            reasoning_bytes: 0,
            transcript: None,
            mould: ChunkTemplate::new(),
            usage: Counts::default(),
            fallback: Counts::default(),
            ending: Ending::default(),
            unknown_field: None,
            finish_seen: None,
            finished: false,
            done: false,
            step: DecodeProgress::default(),
        };
        Self {
            framing: Http1Parser::default(),
            head: None,
            body: Body::Unseen,
            events: Events::new(),
            output,
            bytes: 0,
            byte_limit: SPARE_BYTES + BYTES_PER_TOKEN * u64::from(asked_tokens),
            failure: None,
            overran: false,
        }
    }

    /// For [`Self::said`].
    pub fn transcribed(api: Api, asked_tokens: u32) -> Self {
        let mut reply = Self::new(api, asked_tokens, false);
        reply.output.transcript = Some(Box::default());
        reply
    }

    /// Shares what it learns of its server with that server's other replies.
    pub fn join(&mut self, finish_seen: &FinishSeen) {
        self.output.finish_seen = Some(finish_seen.clone());
    }

    /// What a reply that has ended says.
    pub fn said(mut self) -> eval::EvalResponse {
        let counts = self.output.counts();
        // A model that ends its turn at once has answered, if the server counted that token.
        let is_failure = |failure: &Failure| failure.kind != ErrorKind::Empty || counts.output.is_none();
        let error = self.failure.take().or_else(|| self.verdict().err()).filter(is_failure);
        let transcript = self.output.transcript.filter(|_| error.is_none()).unwrap_or_default();
        let ([reasoning, answer], cut_off) = (transcript.texts(), self.output.ending.reached_limit && error.is_none());
        let (prompt_tokens, output_tokens) = (counts.prompt, counts.output);
        eval::EvalResponse {
            reasoning,
            answer,
            cut_off,
            error,
            prompt_tokens,
            output_tokens,
            tokens: transcript.tokens,
            ..eval::EvalResponse::default()
        }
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
        (!self.is_over() && !self.output.finished && !self.output.done).then_some(self.output.chunks.all.chunks)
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
        let (counts, Output { asked_tokens, chunks, ending, escaped_text, reasoning_bytes, unknown_field, .. }) =
            (self.output.counts(), self.output);
        // Some servers call a reply complete that reached its limit.
        let ending = Ending { reached_limit: ending.reached_limit || counts.output >= Some(asked_tokens), ..ending };
        let sizes = chunks.all;
        record.unstreamed = matches!(self.body, Body::Whole(_)) && sizes.chunks + chunks.blanks > 0;
        // A lone one may be a note that opens or closes the stream.
        record.unknown_field = unknown_field.filter(|_| ending.unknown_deltas > 1 || sizes.chunks == 0);
        pace::reconcile(chunks, counts, ending, record);
        escaped_text.filter(|_| record.succeeded()).map(|escaped| ReplyText { escaped, reasoning_bytes, sizes })
    }

    fn is_refusal(&self) -> bool {
        self.head.as_ref().is_some_and(|head| !(200..300).contains(&head.status))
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
        let Output { chunks, finished, ending, done, unknown_field, .. } = &self.output;
        let (count, tokens) = (chunks.all.chunks, self.output.counts().output);
        // Special tokens and parts of characters have no text, and a short reply may hold nothing else.
        let is_empty = count == 0 && !(ending.reached_limit && tokens.is_some());
        let is_short = count.max(tokens.unwrap_or(0) as usize) < self.output.asked_tokens as usize;
        let owes_finish = is_short && self.output.finish_seen.as_ref().is_some_and(|seen| seen.0.load(Relaxed));
        if !finished && (!done || owes_finish) {
            let message = format!("the stream ended after {count} chunks of output, without a finish");
            Err(Failure::new(ErrorKind::Incomplete, message))
        } else if let Some(field) = unknown_field.as_ref().filter(|_| is_empty) {
            Err(Failure::new(ErrorKind::Protocol, format!("the reply has text only in the unknown field '{field}'")))
        } else if is_empty {
            Err(Failure::new(ErrorKind::Empty, "the reply ended without any output"))
        } else {
            Ok(())
        }
    }
}

impl Head {
    /// The failure that a status other than 2xx stands for.
    pub fn refusal(&self, body: &[u8]) -> Failure {
        let redirect = self.location.as_ref().map(|to| format!("redirected to {to}, and redirects are not followed"));
        let failure = Failure::http(self.status, redirect.unwrap_or_else(|| error_message(body)));
        Failure { retry_after: self.retry_after, ..failure }
    }
}

impl Output {
    fn counts(&self) -> Counts {
        pace::with_all_output(self.usage.or(self.fallback), &self.chunks)
    }

    fn take(&mut self, event: Event, at: Nanos) -> Result<(), Failure> {
        self.step.bunched |= self.step.has_output;
        if event.is_error {
            return Err(Failure::new(ErrorKind::StreamError, error_message(event.data)));
        }
        if let Some(piece) = self.mould.text_of(event.data) {
            let mut size = Size::default();
            self.take_piece(piece, &mut size);
            return self.count_chunk(size, matches!(piece, Text::Answer(_)), None, at);
        }
        self.done |= event.data == b"[DONE]";
        let had_finished = self.finished;
        self.take_json(event.data, at)?;
        if let Some(seen) = self.finish_seen.as_ref().filter(|_| self.finished && !had_finished) {
            seen.0.store(true, Relaxed);
        }
        Ok(())
    }

    fn take_whole(&mut self, body: &[u8], at: Nanos) -> Result<(), Failure> {
        // A gateway's own error may stand before a stream that it had begun to pass on.
        let first_value = serde_json::Deserializer::from_slice(body).into_iter::<&RawValue>().next();
        let first_value = first_value.and_then(Result::ok).map_or(body, |value| value.get().as_bytes());
        if !self.take_json(first_value, at)? || first_value.len() < body.trim_ascii().len() {
            return Err(Failure::new(
                ErrorKind::Protocol,
                format!("the reply is not the one object that the API promises: {}", excerpt(body)),
            ));
        }
        self.finished = true;
        Ok(())
    }

    /// Whether the JSON has the shape of a whole reply.
    fn take_json(&mut self, json: &[u8], at: Nanos) -> Result<bool, Failure> {
        if json == b"[DONE]" {
            return Ok(false);
        }
        // A server may cut a character between two events.
        let text = String::from_utf8_lossy(json);
        let (mut pieces, mut last_piece, mut has_answer, mut size) = (0, None, false, Size::default());
        let reading = api::read(self.api, &text, &mut |piece| {
            (pieces, last_piece) = (pieces + 1, Some(piece));
            has_answer |= !matches!(piece, Text::Reasoning(_));
            self.take_piece(piece, &mut size);
        });
        let reading = reading.map_err(|error| {
            Failure::new(ErrorKind::Protocol, format!("the reply is not the API's JSON ({error}): {}", excerpt(json)))
        })?;
        if reading.is_error {
            return Err(Failure::new(ErrorKind::StreamError, error_message(json)));
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.take_logprobs(&text);
            if transcript.bytes() > EVENT_LIMIT {
                return Err(too_large("the reply's text", "16 MiB"));
            }
        } else if let Some(piece) = last_piece.filter(|_| pieces == 1 && reading.says_nothing()) {
            self.mould.learn(&text, piece);
        }
        let running = reading.usage.or(reading.fallback).output;
        if self.chunks.all.chunks == 0 {
            self.chunks.unsent = self.chunks.unsent.max(reading.unsent);
        }
        if pieces > 0 {
            self.count_chunk(size, has_answer, running, at)?;
        } else if let Some(field) = reading.unknown_field.filter(|_| !self.finished) {
            self.unknown_field.get_or_insert_with(|| printable(field, 40));
            self.ending.unknown_deltas += 1;
            self.chunks.add_blank(true, running, at);
        } else if reading.is_delta && reading.finish.is_none() && !self.finished {
            self.chunks.add_blank(false, running, at);
        }
        (self.usage, self.fallback) = (reading.usage.or(self.usage), reading.fallback.or(self.fallback));
        self.done |= reading.is_last;
        match reading.finish {
            Some(Finish::Failed(kind, reason)) => {
                return Err(Failure::new(
                    kind,
                    format!("the server ended the reply with '{}'", printable(reason, 200)),
                ));
            }
            Some(finish) => {
                self.ending.at.get_or_insert(at);
                (self.finished, self.ending.reached_limit) = (true, finish == Finish::AtTheLimit);
            }
            None => {}
        }
        Ok(reading.is_reply)
    }

    fn take_piece(&mut self, piece: Text, size: &mut Size) {
        let is_reasoning = matches!(piece, Text::Reasoning(_));
        size.add(piece);
        self.transcript.iter_mut().for_each(|transcript| transcript.take_text(&piece));
        if let (Text::Reasoning(text) | Text::Answer(text), Some(kept)) = (piece, &mut self.escaped_text) {
            let leads = is_reasoning && self.reasoning_bytes == kept.len();
            kept.push_str(text);
            self.reasoning_bytes += if leads { text.len() } else { 0 };
        }
    }

    /// Follows the pieces of a chunk with output.
    fn count_chunk(&mut self, size: Size, has_answer: bool, running: Option<u32>, at: Nanos) -> Result<(), Failure> {
        if self.chunks.all.chunks == self.chunk_limit {
            return Err(too_large("the reply", format_args!("{} chunks", grouped(self.chunk_limit as u64))));
        }
        self.chunks.add(size, has_answer, running, at);
        self.step.has_output = true;
        self.escaped_text.take_if(|kept| kept.len() > EVENT_LIMIT);
        Ok(())
    }
}
