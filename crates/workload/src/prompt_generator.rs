//! Synthetic text of a given length, and how the server's count of a prompt follows from its words.

use serde::{Deserialize, Serialize};
use tailmark_core::{Api, PromptSegment};

use crate::Tokenizer;
use crate::corpus::TokenCounter;
use crate::corpus::content::message;
use crate::vocabulary::Vocabulary;

/// Writes prompts of a given length, as one server counts them.
pub struct PromptGenerator {
    vocabulary: Vocabulary,
    tokenizer: Option<Tokenizer>,
    /// The tokenizer has confirmed that each word is one token.
    checked: bool,
    calibration: TokenRatio,
    /// Of the overhead, what the chat template puts after the message.
    trailing_tokens: u32,
}

impl PromptGenerator {
    /// Until [`Self::calibrate`], the overhead is what the tokenizer's own chat template adds.
    pub fn new(tokenizer: Option<Tokenizer>, api: Api) -> Self {
        let checked = tokenizer.as_ref().and_then(Vocabulary::checked_by);
        let mut generator = Self {
            checked: checked.is_some(),
            vocabulary: checked.unwrap_or_else(Vocabulary::common),
            trailing_tokens: tokenizer.as_ref().filter(|_| api.is_chat()).and_then(trailing_tokens).unwrap_or(0),
            tokenizer,
            calibration: TokenRatio::with_overhead(0),
        };
        let probe = generator.write(0, 8);
        if let Some(tokens) = generator.tokenizer.as_ref().and_then(|tokenizer| tokenizer.count_prompt(&probe, api)) {
            generator.calibration = TokenRatio::with_overhead(tokens.saturating_sub(8));
        }
        generator
    }

    pub fn is_checked(&self) -> bool {
        self.checked
    }

    pub fn calibration(&self) -> TokenRatio {
        self.calibration
    }

    pub fn calibrate(&mut self, calibration: TokenRatio) {
        self.calibration = calibration;
    }

    /// How many of this writer's words weigh as much as `text`. `None` unless a tokenizer has checked them.
    pub fn words_in(&self, text: &str) -> Option<u32> {
        let tokenizer = self.tokenizer.as_ref().filter(|_| self.checked)?;
        (tokenizer.count(text)? + 1).checked_sub(tokenizer.count(&self.write(0, 1))?)
    }

    pub fn write(&self, key: u64, words: u32) -> String {
        self.vocabulary.write(key, words)
    }

    pub fn tokenizer(&self) -> Option<&Tokenizer> {
        self.tokenizer.as_ref()
    }

    /// A first prompt, in which each segment ends where it should by the server's count. With `invites`, no other prompt
    /// shares its last.
    pub(crate) fn prompt(&self, segments: &[PromptSegment], invites: bool) -> String {
        let all = segments.iter().fold(0u32, |tokens, segment| tokens.saturating_add(segment.tokens));
        let ends = segments.iter().scan(self.trailing_tokens, |tokens, segment| {
            *tokens = tokens.saturating_add(segment.tokens);
            Some((segment.key, self.calibration.words_for(all.min(*tokens))))
        });
        self.vocabulary.write_pieces(&ends.collect::<Vec<_>>(), invites)
    }

    /// A later message, which has no part of the template's overhead.
    pub(crate) fn message(&self, segment: PromptSegment) -> String {
        self.write(segment.key, self.calibration.words_for(segment.tokens + self.calibration.tokens_of(0)))
    }

    /// What a prompt of `tokens` comes to, if a tokenizer has checked the words.
    pub(crate) fn known_length(&self, tokens: u32) -> Option<u32> {
        self.checked.then(|| self.calibration.tokens_of(self.calibration.words_for(tokens)))
    }
}

/// The tokens that the template puts after a message. A shared prefix that was short by these would lose a cache block.
fn trailing_tokens(tokenizer: &Tokenizer) -> Option<u32> {
    let words = tokenizer.words(2);
    let ids = |at: usize| Some(tokenizer.chat_ids(&[message("user", words.get(at)?.as_str())], &<_>::default()));
    let (one, other) = (ids(0)?, ids(1)?);
    (one != other).then(|| one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count() as u32)
}

/// The server counted `tokens` in a prompt of `words`.
#[derive(Clone, Copy, Debug)]
pub struct TokenProbe {
    pub words: u32,
    pub tokens: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenRatio {
    /// The chat template and the start token.
    overhead: f64,
    tokens_per_word: f64,
}

impl TokenRatio {
    pub fn with_overhead(tokens: u32) -> Self {
        Self { overhead: tokens.into(), tokens_per_word: 1.0 }
    }

    /// The line through the first and the last count. `None` for counts that no tokenizer would give.
    pub fn from_counts(counts: &[TokenProbe]) -> Option<Self> {
        let (first, last) = (counts.first()?, counts.last()?);
        let more_words = f64::from(last.words) - f64::from(first.words);
        let tokens_per_word =
            if more_words == 0.0 { 1.0 } else { (f64::from(last.tokens) - f64::from(first.tokens)) / more_words };
        let overhead = f64::from(last.tokens) - tokens_per_word * f64::from(last.words);
        (tokens_per_word >= 0.5 && first.tokens >= first.words).then_some(Self { overhead, tokens_per_word })
    }

    /// At least one, so that no prompt is empty.
    pub fn words_for(self, tokens: u32) -> u32 {
        (((f64::from(tokens) - self.overhead) / self.tokens_per_word).round() as u32).max(1)
    }

    pub fn tokens_of(self, words: u32) -> u32 {
        (self.overhead + self.tokens_per_word * f64::from(words)).round() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(counts: &[(u32, u32)]) -> Option<TokenRatio> {
        TokenRatio::from_counts(&counts.iter().map(|&(words, tokens)| TokenProbe { words, tokens }).collect::<Vec<_>>())
    }

    #[test]
    fn one_count_gives_the_overhead_and_two_the_slope() {
        assert_eq!(from(&[(16, 46)]).unwrap().words_for(256), 226);
        assert_eq!(from(&[(16, 42), (116, 242)]).unwrap().words_for(1010), 500);
    }

    #[test]
    fn a_count_that_ignores_the_prompt_is_not_believed() {
        assert_eq!(from(&[(16, 10)]), None);
        assert_eq!(from(&[(16, 50), (200, 50)]), None);
    }

    #[test]
    fn a_length_under_the_overhead_still_gets_a_word() {
        assert_eq!(TokenRatio::with_overhead(1).words_for(1), 1);
    }
}
