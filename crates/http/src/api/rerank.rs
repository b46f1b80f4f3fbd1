//! The rerank API of vLLM and llama.cpp: a query and documents in, a score for each document out.

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;
use serde_json::value::RawValue;
use tailmark_core::{PromptBody, Target};

use super::conversation::plain_text;
use super::{Body, Sink, Wire};
use crate::decode::json::is_set;
use crate::decode::usage::InputUsage;
use crate::decode::{Reading, Text};

pub(super) const WIRE: Wire = Wire {
    route: "/rerank",
    headers: &[],
    key_header: None,
    prompt_field: "query",
    write_prompt,
    // llama.cpp answers `texts` in another format.
    reserved_fields: &[
        ("query", "--prompt-tokens"),
        ("documents", "--documents"),
        ("texts", "--documents"),
        ("top_n", "--documents"),
    ],
    read,
};

/// The query is a quarter of each pair, up to this many words.
const MAX_QUERY_WORDS: usize = 32;

/// Divides the prompt so that its pairs of query and document add up to as many words as it has.
fn write_prompt(prompt: PromptBody, target: &Target, body: &mut Body) -> Value {
    let (text, count) = (plain_text(prompt), target.inputs_per_request() as usize);
    let words: Vec<_> = text.as_str().unwrap_or("").split_whitespace().collect();
    let query_words = (words.len() / count / 4).clamp(1, MAX_QUERY_WORDS);
    let document_words = words.len().saturating_sub(count * query_words).max(count);
    // A prompt that is too short is repeated, so that no document is empty.
    let mut words = words.into_iter().cycle();
    let query = words.by_ref().take(query_words).collect::<Vec<_>>().join(" ");
    // A word is one token only with the space before it.
    let document = |at| words.by_ref().take((document_words + at) / count).flat_map(|word| [" ", word]).collect();
    body.insert("documents".into(), (0..count).map(document).collect::<Vec<String>>().into());
    query.into()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ranking<'a> {
    results: Option<Vec<Score>>,
    usage: Option<InputUsage>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Score {
    index: usize,
    /// llama.cpp writes null for NaN and infinity.
    relevance_score: Option<f64>,
}

fn read<'a>(json: &'a str, output: Sink<'_, 'a>) -> serde_json::Result<Reading<'a>> {
    let Ranking { results, usage, error } = serde_json::from_str(json)?;
    let (is_reply, mut scores) = (results.is_some(), results.unwrap_or_default());
    scores.sort_by_key(|score| score.index);
    let is_unscored = |(at, score): (usize, &Score)| score.index != at || score.relevance_score.is_none();
    if let Some(document) = scores.iter().enumerate().position(is_unscored) {
        return Err(serde_json::Error::custom(format!("document {document} needs one finite score")));
    }
    if !scores.is_empty() {
        output(Text::Other);
    }
    let usage = usage.unwrap_or_default().counts();
    Ok(Reading { is_error: is_set(error), is_reply, scores: scores.len(), usage, ..Reading::default() })
}
