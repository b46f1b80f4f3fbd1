//! A reply's token counts, in the fields of any API or gateway, reconciled with each other.

use serde::{Deserialize, Deserializer};

use super::Counts;
use super::json::{above_zero, count};

/// No aliases for names that one server sends side by side, since serde refuses those as duplicates.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    #[serde(alias = "promptTokenCount", alias = "inputTokenCount")]
    prompt_tokens: Option<f64>,
    input_tokens: Option<f64>,
    #[serde(alias = "candidatesTokenCount", alias = "outputTokenCount")]
    completion_tokens: Option<f64>,
    output_tokens: Option<f64>,
    #[serde(alias = "totalTokenCount")]
    total_tokens: Option<f64>,
    #[serde(alias = "thoughtsTokenCount")]
    reasoning_tokens: Option<f64>,
    #[serde(alias = "cachedContentTokenCount")]
    cached_tokens: Option<f64>,
    num_cached_tokens: Option<f64>,
    prompt_cache_hit_tokens: Option<f64>,
    cache_read_input_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Details {
    reasoning_tokens: Option<f64>,
    thinking_tokens: Option<f64>,
    cached_tokens: Option<f64>,
}

/// Of an API that generates nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct InputUsage {
    prompt_tokens: Option<f64>,
    total_tokens: Option<f64>,
}

impl InputUsage {
    pub fn counts(self) -> Counts {
        Counts { prompt: above_zero(self.prompt_tokens.or(self.total_tokens)), output: Some(0), ..Counts::default() }
    }
}

/// For APIs whose count of the prompt takes in the cached tokens.
pub(crate) fn with_cached<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Counts>, D::Error> {
    Ok(Option::<Usage>::deserialize(json)?.map(|usage| usage.counts(false)))
}

/// For the Messages API, whose `input_tokens` leaves them out.
pub(crate) fn without_cached<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Counts>, D::Error> {
    Ok(Option::<Usage>::deserialize(json)?.map(|usage| usage.counts(true)))
}

/// Gateways fill the fields that they don't use with zeros.
fn largest<const N: usize>(numbers: [Option<f64>; N]) -> Option<u32> {
    numbers.into_iter().filter_map(count).max()
}

impl Usage {
    fn counts(&self, leaves_out_cached: bool) -> Counts {
        let [of_prompt, of_input, of_completion, of_output] = [
            self.prompt_tokens_details,
            self.input_tokens_details,
            self.completion_tokens_details,
            self.output_tokens_details,
        ]
        .map(Option::unwrap_or_default);
        let cached = largest([
            of_prompt.cached_tokens,
            of_input.cached_tokens,
            self.cached_tokens,
            self.num_cached_tokens,
            self.prompt_cache_hit_tokens,
            self.cache_read_input_tokens,
        ]);
        let reasoning = largest([
            of_completion.reasoning_tokens,
            of_output.reasoning_tokens,
            of_output.thinking_tokens,
            self.reasoning_tokens,
        ])
        .filter(|tokens| *tokens > 0);
        let stated = largest([self.completion_tokens, self.output_tokens]).unwrap_or(0);
        let total = above_zero(self.total_tokens);

        let prompt = largest([self.prompt_tokens, self.input_tokens]).map(|prompt| {
            let read = if leaves_out_cached { count(self.cache_read_input_tokens) } else { cached };
            let cache = read.unwrap_or(0).saturating_add(count(self.cache_creation_input_tokens).unwrap_or(0));
            let whole = prompt.saturating_add(cache);
            let total_has_it = total == Some(whole.saturating_add(stated)) && reasoning != Some(cache);
            let is_apart = (leaves_out_cached && self.prompt_tokens.is_none()) || cache > prompt || total_has_it;
            if is_apart { whole } else { prompt }
        });
        let prompt = prompt.filter(|tokens| *tokens > 0);

        // xAI and Gemini count reasoning in the total, and not in the completion.
        let by_total = total.zip(prompt).map(|(total, prompt)| total.saturating_sub(prompt)).filter(|it| *it > stated);
        let by_sum = reasoning.filter(|tokens| *tokens > stated).map(|tokens| tokens.saturating_add(stated));
        let output = by_total.or(by_sum).unwrap_or(stated);
        let has_completion = self.completion_tokens.or(self.output_tokens).is_some();
        Counts {
            prompt,
            output: Some(output).filter(|tokens| *tokens > 0),
            cached,
            reasoning: reasoning.or(Some(output - stated).filter(|tokens| *tokens > 0 && has_completion)),
        }
    }
}
