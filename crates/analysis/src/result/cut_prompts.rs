//! Notices a server that cuts prompts, where their lengths are known only roughly.

use tailmark_util::text::grouped;

/// Less than this may be a template's doing.
const MIN_LOSS: u32 = 128;

/// A prompt was cut if the server counted fewer tokens than any tokenizer would. An estimate never decides that.
#[derive(Clone, Debug, Default)]
pub struct CutPrompts {
    prompts: u64,
    cut: u64,
    /// Sums over the prompts that were cut.
    estimated: u64,
    counted: u64,
}

impl CutPrompts {
    pub fn add(&mut self, estimated: u32, min_tokens: u32, counted: u32) {
        self.prompts += 1;
        if min_tokens.saturating_sub(counted) >= MIN_LOSS {
            self.cut += 1;
            self.estimated += u64::from(estimated.max(min_tokens));
            self.counted += u64::from(counted);
        }
    }

    pub fn count(&self) -> u64 {
        self.cut
    }

    pub fn share(&self) -> f64 {
        self.cut as f64 / self.prompts.max(1) as f64
    }

    /// What was seen, if any prompt was cut.
    pub fn finding(&self) -> Option<String> {
        let [cut, prompts, counted, sent] =
            [self.cut, self.prompts, self.counted.checked_div(self.cut)?, self.estimated / self.cut].map(grouped);
        Some(format!(
            "{cut} of {prompts} prompts seem to have been cut: the server counted {counted} tokens on average, where \
             about {sent} were sent"
        ))
    }
}
