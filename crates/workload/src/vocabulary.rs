//! Pieces of text that are one token each, wherever they stand in a prompt.

use tailmark_core::random::Rng;

use crate::Tokenizer;

/// Common English words, which nearly every model's tokenizer keeps whole after a space.
const WORDS: &str = include_str!("words.txt");
/// Those that stay whole without the space too, as a prompt's first word must.
const OPENERS: &str = "the and for in to of with that this is it on as at by or an if not all";
/// Ends longer prompts, so that a server that can't be forced still tends to write up to the limit.
const INVITATION: &str = "now write a very long story with all these words";
const MIN_INVITED_WORDS: usize = 40;
/// Fewer pieces than this would give prompts that share their beginnings.
const MIN_PIECES: usize = 16;

pub(crate) struct Vocabulary {
    openers: Vec<String>,
    pieces: Vec<String>,
    invitation: Vec<String>,
}

impl Vocabulary {
    pub fn common() -> Self {
        let openers = OPENERS.split(' ').map(String::from).collect();
        Self { openers, pieces: spaced(WORDS.split_whitespace()), invitation: spaced(INVITATION.split(' ')) }
    }

    /// Common words where `tokenizer` keeps enough of them whole, else its own words, else letters.
    pub fn checked_by(tokenizer: &Tokenizer) -> Option<Self> {
        let letters = || ('a'..='z').map(String::from).collect();
        let checked = |openers, pieces| Self { openers, pieces, invitation: Vec::new() }.keep_single_tokens(tokenizer);
        let of_words = |words: Vec<String>| checked(words.clone(), spaced(words.iter().map(String::as_str)));
        let common = Self::common().keep_single_tokens(tokenizer);
        common.or_else(|| of_words(tokenizer.words(4096))).or_else(|| checked(letters(), letters()))
    }

    fn keep_single_tokens(mut self, tokenizer: &Tokenizer) -> Option<Self> {
        let count = |text: &str| tokenizer.count_known(text);
        // Some tokenizers put a token of their own before any text, so openers need only agree with each other.
        let opener_tokens = self.openers.iter().filter_map(|opener| count(opener)).min()?;
        self.openers.retain(|opener| count(opener) == Some(opener_tokens));
        let anchor = &self.openers[0];
        let is_single = |piece: &String| count(&format!("{anchor}{piece}")) == Some(opener_tokens + 1);
        self.pieces.retain(is_single);
        if !self.invitation.iter().all(is_single) {
            self.invitation.clear();
        }
        let adds_up = |key| count(&self.write(key, 500)) == Some(opener_tokens + 499);
        (self.pieces.len() >= MIN_PIECES && (0..2).all(adds_up)).then_some(self)
    }

    /// A text of `words` pieces, the same for the same key.
    pub fn write(&self, key: u64, words: u32) -> String {
        self.write_pieces(&[(key, words)], true)
    }

    /// The same in stretches, each with its own key and the number of pieces up to its end.
    pub fn write_pieces(&self, stretches: &[(u64, u32)], invites: bool) -> String {
        let end_of = |stretch: Option<&(u64, u32)>| stretch.map_or(0, |(_, end)| *end as usize);
        let (words, shared) = (end_of(stretches.last()), end_of(stretches.iter().nth_back(1)));
        let ending = if invites && words >= shared + MIN_INVITED_WORDS { &self.invitation[..] } else { &[] };
        let (mut text, mut written) = (String::with_capacity(words * 7), 0);
        for &(key, end) in stretches {
            let (mut rng, end) = (Rng::new(key), (end as usize).min(words - ending.len()));
            for position in written..end {
                let choices = if position == 0 { &self.openers } else { &self.pieces };
                text.push_str(&choices[rng.below(choices.len() as u64) as usize]);
            }
            written = end.max(written);
        }
        text.extend(ending.iter().map(String::as_str));
        text
    }
}

fn spaced<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    words.map(|word| format!(" {word}")).collect()
}
