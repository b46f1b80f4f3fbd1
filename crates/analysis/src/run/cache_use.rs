//! What the server's prefix cache did for each turn, against what it could have done.

use super::RequestSummary;

/// A template's tokens after a prompt's text are in no later prompt.
const TEMPLATE_TOKENS: u32 = 16;
/// A larger common factor of the cached counts is taken for chance.
const MAX_BLOCK_TOKENS: u32 = 1024;

/// Its place among [`GroupBy::Cache`](crate::result::GroupBy::Cache)'s groups.
pub(super) fn group_of(row: &RequestSummary) -> usize {
    let cached = row.cached_tokens.unwrap_or(0);
    match () {
        () if cached.max(row.reusable_tokens) < row.prompt_tokens.div_ceil(2) => 2,
        () if cached < row.reusable_tokens.div_ceil(2) => 1,
        () => 0,
    }
}

/// The tokens that later turns could have found in the cache and did not. Engines cache whole blocks, whose size shows as
/// the common factor of their counts, so a turn that lacks no more than one has lost nothing.
pub(super) fn recomputed_tokens(rows: &[RequestSummary]) -> Option<f64> {
    let block = rows.iter().filter_map(|row| row.cached_tokens).reduce(common_factor)?.min(MAX_BLOCK_TOKENS);
    let later_turns = rows.iter().filter(|row| row.turn > 0 && row.succeeded);
    let lacking = later_turns.map(|row| row.reusable_tokens.saturating_sub(row.cached_tokens.unwrap_or(0)));
    lacking.map(|tokens| if tokens > block + TEMPLATE_TOKENS { f64::from(tokens) } else { 0.0 }).reduce(|a, b| a + b)
}

fn common_factor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_factor(b, a % b) }
}
