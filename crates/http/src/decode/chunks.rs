//! What is noted of a stream's chunks as they come, so that the reply's token counts can be reconciled with them.

use tailmark_core::Nanos;

use super::{Text, Unsent};

/// Marks the time of a delta without known text, until the counts show whether it was a token.
const BLANK: u64 = 1 << 63;

/// How much text a chunk has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub bytes: usize,
    /// The places in it where a tokenizer would begin another token.
    pub breaks: usize,
    /// Those that end a word. The others are wide characters, several of which may share a token.
    pub word_ends: usize,
    /// The most tokens that a tokenizer would make of it.
    pub max_tokens: usize,
    /// The bytes that are part of a word, and no digits, signs or spaces.
    pub letters: usize,
}

impl Size {
    pub fn add(&mut self, piece: Text) {
        let (Text::Reasoning(escaped) | Text::Answer(escaped)) = piece else { return };
        self.bytes += escaped.len();
        let trimmed = escaped.trim_ascii_end();
        // One space may be part of the word before it.
        self.max_tokens += (escaped.len() - trimmed.len()).saturating_sub(usize::from(!trimmed.is_empty()));
        let (mut bytes, mut is_in_word, mut letters_left) = (trimmed.bytes(), false, 0);
        while let Some(byte) = bytes.next() {
            // A character of three bytes or more, as in Chinese or an emoji, is about a token by itself.
            let (is_letter, is_wide) = match byte {
                b'\\' if bytes.next() == Some(b'u') => (true, bytes.next() != Some(b'0')),
                b'\'' | 0x80.. => (true, byte >= 0xe0),
                _ => (byte.is_ascii_alphanumeric(), false),
            };
            self.breaks += usize::from(is_wide || (is_in_word && !is_letter));
            self.word_ends += usize::from(is_in_word && !is_letter);
            // A token takes a space and four letters, or three further letters. Any other byte may be one by itself.
            let joins = byte.is_ascii_alphabetic() && letters_left > 0;
            self.max_tokens += usize::from(!joins) + usize::from(byte == b'\\' && is_letter);
            letters_left = match byte {
                _ if joins => letters_left - 1,
                b' ' => 4,
                b'a'..=b'z' | b'A'..=b'Z' => 2,
                _ => 0,
            };
            self.letters += usize::from(is_letter && !byte.is_ascii_digit());
            is_in_word = is_letter;
        }
    }
}

/// The sizes of several chunks in a row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sizes {
    pub chunks: usize,
    pub first: Size,
    pub later: Size,
}

impl Sizes {
    fn add(&mut self, size: Size) {
        let sum = if self.chunks == 0 { &mut self.first } else { &mut self.later };
        *sum = Size {
            bytes: sum.bytes + size.bytes,
            breaks: sum.breaks + size.breaks,
            word_ends: sum.word_ends + size.word_ends,
            max_tokens: sum.max_tokens + size.max_tokens,
            letters: sum.letters + size.letters,
        };
        self.chunks += 1;
    }

    pub fn bytes(&self) -> usize {
        self.first.bytes + self.later.bytes
    }

    /// Of `tokens` that these chunks held, those that the first one did.
    pub fn tokens_in_first(&self, tokens: u32) -> u32 {
        let share = match self.bytes() {
            // Engines that batch their tokens still send the first one alone.
            _ if self.first.breaks == 0 && self.later.breaks > 0 => 0.0,
            0 => 1.0 / self.chunks as f64,
            bytes => self.first.bytes as f64 / bytes as f64,
        };
        let most = tokens.saturating_sub(self.chunks.saturating_sub(1) as u32);
        ((share * f64::from(tokens)).round() as u32).min(most).max(1)
    }
}

/// The server's running count of output tokens, at some of the chunks.
#[derive(Clone, Copy, Default)]
pub(super) struct Running {
    pub at_first: Option<u32>,
    pub at_last: Option<u32>,
    /// At the last delta, with text or without.
    pub at_last_delta: Option<u32>,
}

#[derive(Default)]
pub(super) struct Chunks {
    times: Vec<Nanos>,
    /// Of the chunks with output; and of those from the answer's first on.
    pub all: Sizes,
    pub answer: Sizes,
    pub first_answer: Option<Nanos>,
    pub running: Running,
    /// What the events up to the first chunk showed to be unsent.
    pub unsent: Option<Unsent>,
    /// Deltas without known text that are among the times, and those before the first that is.
    pub blanks: usize,
    pub leading_blanks: usize,
    max_blanks: usize,
}

impl Chunks {
    pub fn with_capacity(tokens: usize, max_blanks: usize) -> Self {
        Self { times: Vec::with_capacity(tokens), max_blanks, ..Self::default() }
    }

    pub fn add(&mut self, size: Size, has_answer: bool, running: Option<u32>, at: Nanos) {
        let at_first = if self.times.is_empty() { running } else { self.running.at_first };
        self.running = Running { at_first, at_last: running, at_last_delta: running };
        self.times.push(at);
        self.all.add(size);
        self.first_answer = self.first_answer.or(has_answer.then_some(at));
        if self.first_answer.is_some() {
            self.answer.add(size);
        }
    }

    /// An empty delta is never the first token, but one with text in an unknown field may be.
    pub fn add_blank(&mut self, has_unknown_text: bool, running: Option<u32>, at: Nanos) {
        if self.times.is_empty() && !has_unknown_text {
            self.leading_blanks += 1;
        } else if self.blanks < self.max_blanks {
            self.times.push(Nanos(at.0 | BLANK));
            (self.blanks, self.running.at_last_delta) = (self.blanks + 1, running);
        }
    }

    pub fn ends_blank(&self) -> bool {
        self.times.last().is_some_and(|time| time.0 & BLANK != 0)
    }

    /// The gaps from `start` to the first chunk, and from each to the next.
    pub fn take_gaps(&mut self, start: Nanos, with_blanks: bool) -> Vec<Nanos> {
        let (mut times, mut before) = (std::mem::take(&mut self.times), start);
        times.retain(|time| with_blanks || time.0 & BLANK == 0);
        for time in &mut times {
            let at = Nanos(time.0 & !BLANK).max(before);
            (*time, before) = (at - before, at);
        }
        times
    }
}
