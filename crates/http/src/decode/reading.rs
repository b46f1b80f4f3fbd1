//! What one event, or a whole reply, says in any API. Text is borrowed, still escaped.

use super::Finish;

/// A piece of output. None is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Text<'a> {
    Reasoning(&'a str),
    /// Content, a refusal, or part of a tool call.
    Answer(&'a str),
    /// Output that is no text, such as a vector.
    Other,
}

/// Tokens that an event shows were made, and that have no text in the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unsent {
    /// What a server's parser takes off a tool call.
    CallMarkup,
    /// Of which only a signature or a cipher is sent.
    Reasoning,
}

/// What an event says beside its output.
#[derive(Default)]
pub(crate) struct Reading<'a> {
    pub is_error: bool,
    /// It has the shape of a whole reply.
    pub is_reply: bool,
    /// Nothing of the stream comes after it.
    pub is_last: bool,
    /// It is of the kind that carries tokens, with text or without.
    pub is_delta: bool,
    /// A field of its delta that holds text and is not known.
    pub unknown_field: Option<&'a str>,
    pub unsent: Option<Unsent>,
    /// How many documents it scores.
    pub scores: usize,
    pub finish: Option<Finish<'a>>,
    pub usage: Counts,
    /// Counts to fall back on where there is no usage.
    pub fallback: Counts,
}

impl Reading<'_> {
    /// Of the stream's end or its counts.
    pub fn says_nothing(&self) -> bool {
        !self.is_error
            && !self.is_last
            && self.finish.is_none()
            && [self.usage, self.fallback] == [Counts::default(); 2]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub prompt: Option<u32>,
    pub output: Option<u32>,
    pub cached: Option<u32>,
    pub reasoning: Option<u32>,
}

impl Counts {
    pub fn or(self, older: Self) -> Self {
        // A later count that is silent on cached tokens may also leave them out.
        let lacks_cached = self.cached.is_none() && older.cached > Some(0);
        Self {
            prompt: if lacks_cached { self.prompt.max(older.prompt) } else { self.prompt.or(older.prompt) },
            output: self.output.or(older.output),
            cached: self.cached.or(older.cached),
            reasoning: self.reasoning.or(older.reasoning),
        }
    }
}
