//! The limit on a check's output: one token, unless the server takes no limit so low.

use tailmark_core::Target;

/// Tried in turn where the server names no minimum.
const STEPS: [u32; 3] = [16, 64, 256];
/// For a refusal that may have nothing to do with the limit.
const MAX_GUESS: u32 = 64;
const NAMES: [&str; 7] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "maxtokens",
    "max tokens",
];
/// The words before a minimum, each with what it adds to the number.
const BOUNDS: [(&str, u32); 7] =
    [(">=", 0), ("≥", 0), ("or equal to", 0), ("at least", 0), ("minimum", 0), ("greater than", 1), (">", 1)];
/// As in "minimum allowed value is 16".
const MAX_WORDS_TO_NUMBER: usize = 4;

pub(super) struct TokenLimit {
    pub tokens: u32,
    /// The server has said that what was tried below this is too low.
    floor: u32,
    /// The longest reply that the command may ask for.
    planned: u32,
}

impl TokenLimit {
    pub fn new(planned: u32) -> Self {
        Self { tokens: 1, floor: 1, planned }
    }

    pub fn is_named_in(message: &str) -> bool {
        let message = message.to_lowercase();
        NAMES.iter().any(|name| message.contains(name))
    }

    /// The higher limit that a refusal asks for.
    pub fn minimum_in(&self, message: &str, target: &Target) -> Option<u32> {
        let message = Some(message.to_lowercase()).filter(|_| Self::is_named_in(message))?;
        let after = |(words, more): &(&str, u32)| {
            let mut rest = message.split_once(words)?.1.split_whitespace().take(MAX_WORDS_TO_NUMBER);
            rest.find_map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()).parse::<u32>().ok())?
                .checked_add(*more)
        };
        // Anthropic's limit must leave room beside the thinking.
        let thinking = target.body.get("thinking").filter(|_| message.contains("budget_tokens"));
        let of_thinking = thinking.and_then(|it| u32::try_from(it["budget_tokens"].as_u64()?).ok()?.checked_add(1));
        of_thinking.or_else(|| BOUNDS.iter().find_map(after)).filter(|minimum| *minimum > self.tokens)
    }

    /// False where a check would then cost more than the last step, and than any planned reply.
    pub fn raise_to(&mut self, tokens: u32) -> bool {
        let is_cheap = tokens <= self.planned || STEPS.iter().any(|step| tokens <= *step);
        if is_cheap {
            (self.tokens, self.floor) = (tokens, tokens);
        }
        is_cheap
    }

    /// False where no step is left.
    pub fn raise(&mut self) -> bool {
        self.next_step().is_some_and(|step| self.raise_to(step))
    }

    /// False where no guess is left.
    pub fn guess(&mut self) -> bool {
        self.next_step().filter(|step| *step <= MAX_GUESS).map(|step| self.tokens = step).is_some()
    }

    pub fn undo_guesses(&mut self) {
        self.tokens = self.floor;
    }

    fn next_step(&self) -> Option<u32> {
        STEPS.into_iter().find(|step| *step > self.tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minimum_is_read_however_it_is_worded() {
        let mut target = Target::default();
        target.body.insert("thinking".into(), serde_json::json!({ "budget_tokens": 1024 }));
        for (message, minimum) in [
            ("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 1", Some(16)),
            ("1 is less than the minimum of 10 - 'max_tokens'", Some(10)),
            ("max_tokens: Input should be greater than or equal to 8", Some(8)),
            ("maxOutputTokens must be greater than 2.", Some(3)),
            ("`max_tokens` must be greater than `thinking.budget_tokens`.", Some(1025)),
            ("max_tokens must be at least 1, got -160", None),
            ("max_tokens must be greater than 4294967295", None),
            ("Could not finish the message because max_tokens or model output limit was reached.", None),
            ("top_k must be at least 5", None),
        ] {
            assert_eq!(TokenLimit::new(64).minimum_in(message, &target), minimum, "{message}");
        }
    }
}
