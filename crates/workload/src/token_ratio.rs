//! How the server's count of a prompt follows from its words.

use serde::{Deserialize, Serialize};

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
