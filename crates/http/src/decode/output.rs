//! What a reply's events add up to: the times of its output, its counts, its text and its finish.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::value::RawValue;
use tailmark_core::eval::{self, EvalResponse};
use tailmark_core::{Api, ErrorKind, Failure, Nanos, RequestRecord, TokenCountSource};
use tailmark_util::text::{counted, grouped, printable};

use super::chunks::{Chunks, Size, Sizes};
use super::fast_path::ChunkTemplate;
use super::json::error_message;
use super::pace::{self, Ending};
use super::sse::Event;
use super::transcript::Transcript;
use super::{Counts, EVENT_LIMIT, Finish, Text, excerpt, malformed, too_large};
use crate::api::wire;

/// Beyond what a request's token limit explains, a reply may have this many chunks.
const SPARE_CHUNKS: usize = 100_000;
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

#[derive(Default)]
pub(super) struct Output {
    api: Api,
    asked_tokens: u32,
    pub expected_scores: Option<usize>,
    chunks: Chunks,
    escaped_text: Option<String>,
    /// The bytes of reasoning that the text begins with.
    reasoning_bytes: usize,
    pub transcript: Option<Box<Transcript>>,
    template: ChunkTemplate,
    usage: Counts,
    fallback: Counts,
    ending: Ending,
    unknown_field: Option<String>,
    pub finish_seen: Option<FinishSeen>,
    /// It has had a finish reason.
    pub finished: bool,
    /// It has had its last event.
    pub done: bool,
    pub step: DecodeProgress,
}

impl Output {
    /// Allocates all that a reply of `asked_tokens` needs.
    pub fn new(api: Api, asked_tokens: u32, keep_text: bool) -> Self {
        let reserved = (asked_tokens as usize).min(MAX_RESERVED_TOKENS) + 1;
        Self {
            api,
            asked_tokens,
            chunks: Chunks::with_capacity(reserved, asked_tokens as usize + 1),
            escaped_text: keep_text.then(|| String::with_capacity(8 * reserved)),
            template: ChunkTemplate::new(),
            ..Self::default()
        }
    }

    pub fn chunk_count(&self) -> usize {
        self.chunks.all.chunks
    }

    /// Whether a body that has ended held a whole reply.
    pub fn verdict(&self) -> Result<(), Failure> {
        let Self { chunks, finished, ending, done, unknown_field, .. } = self;
        let (count, tokens) = (chunks.all.chunks, self.counts().output);
        // Special tokens and parts of characters have no text, and a short reply may hold nothing else.
        let is_empty = count == 0 && !(ending.reached_limit && tokens.is_some());
        let is_short = count.max(tokens.unwrap_or(0) as usize) < self.asked_tokens as usize;
        let owes_finish = is_short && self.finish_seen.as_ref().is_some_and(|seen| seen.0.load(Relaxed));
        if !finished && (!done || owes_finish) {
            let message =
                format!("the stream ended after {count} chunks of output, without a finish reason reason reason");
            Err(Failure::new(ErrorKind::Incomplete, message))
        } else if let Some(field) = unknown_field.as_ref().filter(|_| is_empty) {
            Err(malformed(format!("the reply has text only in the unknown field '{field}'")))
        } else if is_empty {
            Err(Failure::new(ErrorKind::Empty, "the reply ended without any output"))
        } else {
            Ok(())
        }
    }

    /// Fills in the counts and chunk times of a record whose start and outcome are set.
    pub fn report(self, came_whole: bool, record: &mut RequestRecord) -> Option<ReplyText> {
        let (counts, Self { asked_tokens, chunks, ending, escaped_text, reasoning_bytes, unknown_field, .. }) =
            (self.counts(), self);
        // Some servers call a reply complete that reached its limit.
        let ending = Ending { reached_limit: ending.reached_limit || counts.output >= Some(asked_tokens), ..ending };
        let sizes = chunks.all;
        record.unstreamed = came_whole && sizes.chunks + chunks.blanks > 0;
        // A lone one may be a note that opens or closes the stream.
        record.unknown_field = unknown_field.filter(|_| ending.unknown_deltas > 1 || sizes.chunks == 0);
        pace::reconcile(chunks, counts, ending, record);
        escaped_text.filter(|_| record.succeeded()).map(|escaped| ReplyText { escaped, reasoning_bytes, sizes })
    }

    pub fn into_response(self, failure: Option<Failure>) -> EvalResponse {
        let Counts { prompt: prompt_tokens, output: output_tokens, .. } = self.counts();
        // A model that ends its turn at once has answered, if the server counted that token.
        let error = failure.filter(|failure| failure.kind != ErrorKind::Empty || output_tokens.is_none());
        let transcript = self.transcript.filter(|_| error.is_none()).unwrap_or_default();
        let ([reasoning, answer], tokens, tool_calls) =
            (transcript.texts(), transcript.tokens, transcript.tool_calls.finish());
        let cut_off = self.ending.reached_limit && error.is_none();
        EvalResponse {
            reasoning,
            answer,
            tool_calls,
            cut_off,
            error,
            prompt_tokens,
            output_tokens,
            tokens,
            ..<_>::default()
        }
    }

    fn counts(&self) -> Counts {
        pace::with_all_output(self.usage.or(self.fallback), &self.chunks)
    }

    pub fn take(&mut self, event: Event, at: Nanos) -> Result<(), Failure> {
        self.step.bunched |= self.step.has_output;
        if event.is_error {
            return Err(Failure::new(ErrorKind::StreamError, error_message(event.data)));
        }
        if let Some(piece) = self.template.text_of(event.data) {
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

    pub fn take_whole(&mut self, body: &[u8], at: Nanos) -> Result<(), Failure> {
        // A gateway's own error may stand before a stream that it had begun to pass on.
        let first_value = serde_json::Deserializer::from_slice(body).into_iter::<&RawValue>().next();
        let first_value = first_value.and_then(Result::ok).map_or(body, |value| value.get().as_bytes());
        if !self.take_json(first_value, at)? || first_value.len() < body.trim_ascii().len() {
            return Err(malformed(format!(
                "the reply is not the single object that the API specifies: {}",
                excerpt(body)
            )));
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
        let reading = (wire(self.api).read)(&text, &mut |piece| {
            (pieces, last_piece) = (pieces + 1, Some(piece));
            has_answer |= !matches!(piece, Text::Reasoning(_));
            self.take_piece(piece, &mut size);
        });
        let reading = reading
            .map_err(|error| malformed(format!("the reply is not the API's JSON ({error}): {}", excerpt(json))))?;
        if reading.is_error {
            return Err(Failure::new(ErrorKind::StreamError, error_message(json)));
        }
        if let Some(documents) = self.expected_scores.filter(|it| reading.is_reply && *it != reading.scores) {
            let (scores, documents) = (counted(reading.scores as u64, "score"), counted(documents as u64, "document"));
            return Err(malformed(format!("the reply has {scores} for {documents}")));
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.take_logprobs(&text);
            transcript.tool_calls.take(self.api, &text);
            if transcript.bytes() > EVENT_LIMIT {
                return Err(too_large("the reply's text", "16 MiB"));
            }
        } else if let Some(piece) = last_piece.filter(|_| pieces == 1 && reading.says_nothing()) {
            self.template.learn(&text, piece);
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
                let message = format!("the server ended the reply with '{}'", printable(reason, 200));
                return Err(Failure::new(kind, message));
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
        let limit = 2 * self.asked_tokens as usize + SPARE_CHUNKS;
        if self.chunk_count() == limit {
            return Err(too_large("the reply", format_args!("{} chunks", grouped(limit as u64))));
        }
        self.chunks.add(size, has_answer, running, at);
        self.step.has_output = true;
        self.escaped_text.take_if(|kept| kept.len() > EVENT_LIMIT);
        Ok(())
    }
}
