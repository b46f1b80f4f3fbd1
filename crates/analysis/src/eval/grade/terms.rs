//! Recognizes the question that was asked by its numbers and less common words, of which only hashes are kept.

use std::collections::BTreeSet;

use tailmark_core::PromptBody;
use tailmark_core::random::mix;
use tailmark_util::text::is_among;

/// Taken from the end, where a long prompt has its question.
const MAX_TERMS: usize = 64;
const COMMON: &str = "the and are was were has have had did does will for with that this there what which who how \
                      many much all total she her his they their answer";

/// The hashes that are stored with a reply.
pub fn question_terms(wording: &PromptBody) -> BTreeSet<u16> {
    let text = match wording {
        PromptBody::Text(text) => Some(text.as_str()),
        PromptBody::Messages(all) => all.last().and_then(|last| last["content"].as_str()),
    };
    // Examples come before the last question.
    let question = text.and_then(|text| text.rsplit("Question:").next()).unwrap_or_default();
    terms(question).take(MAX_TERMS).map(|term| hash(&term)).collect()
}

/// Whether `question` has no numbers and few words beyond those `asked`. `None` where either has no terms.
pub(super) fn restates(question: &str, asked: &BTreeSet<u16>, follows_result: bool) -> Option<bool> {
    let (shared, new): (Vec<_>, Vec<_>) = terms(question).partition(|term| asked.contains(&hash(term)));
    let is_near = shared.len() >= 2 * new.len() && !new.iter().any(|term| is_number(term));
    // After a result, one new word may make another question of the same names and numbers.
    let is_same = if follows_result { new.is_empty() } else { is_near };
    (!asked.is_empty() && shared.len() + new.len() > 0).then_some(is_same)
}

fn terms(text: &str) -> impl Iterator<Item = String> {
    let words = text.rsplit(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| is_number(word) || (word.len() > 2 && !is_among(COMMON, word)))
}

fn is_number(term: &str) -> bool {
    term.starts_with(|c: char| c.is_ascii_digit())
}

fn hash(term: &str) -> u16 {
    term.trim_end_matches('s').bytes().map(u64::from).fold(0, mix) as u16
}
