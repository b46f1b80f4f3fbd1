//! Requests drawn from a seed.

use tailmark_record::random::{Draws, mix};
use tailmark_record::{Api, Arrivals, Lane, Nanos, Plan, Prefix, Prompt, Request, Shape, Source};

use crate::vocabulary::Vocabulary;
use crate::{Calibration, Tokenizer};

/// Writes prompts of a given length, as one server counts them.
pub struct Writer {
    vocabulary: Vocabulary,
    tokenizer: Option<Tokenizer>,
    /// The tokenizer has confirmed that each word is one token.
    checked: bool,
    calibration: Calibration,
}

impl Writer {
    /// Until [`Self::calibrate`], the overhead is what the tokenizer's own chat template adds.
    pub fn new(tokenizer: Option<Tokenizer>, api: Api) -> Self {
        let checked = tokenizer.as_ref().and_then(Vocabulary::checked_by);
        let mut writer = Self {
            checked: checked.is_some(),
            vocabulary: checked.unwrap_or_else(Vocabulary::common),
            tokenizer,
            calibration: Calibration::with_overhead(0),
        };
        let sample = writer.write(0, 8);
        if let Some(tokens) = writer.tokenizer.as_ref().and_then(|tokenizer| tokenizer.count_prompt(&sample, api)) {
            writer.calibration = Calibration::with_overhead(tokens.saturating_sub(8));
        }
        writer
    }

    pub fn is_checked(&self) -> bool {
        self.checked
    }

    pub fn calibration(&self) -> Calibration {
        self.calibration
    }

    pub fn calibrate(&mut self, calibration: Calibration) {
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
}

/// The seed fixes lengths and arrivals. The salt changes the text and nothing else.
pub struct Synthetic<'a> {
    pub plan: &'a Plan,
    pub writer: &'a Writer,
    pub seed: u64,
    pub salt: u64,
}

/// Each has its own stream, so that changing one flag leaves the other draws as they were.
enum Purpose {
    PromptLength,
    OutputLength,
    Arrival,
    Text,
    Prefix,
    Class,
}

impl Source for Synthetic<'_> {
    fn request(&self, lane: Lane, id: u64) -> Request {
        let key = |purpose: Purpose| mix(mix(mix(self.seed, lane as u64), id), purpose as u64);
        let class = self.plan.mix.as_ref().map(|mix| mix.draw(key(Purpose::Class)));
        let usual = (self.plan.prompt_tokens, self.plan.output_tokens);
        let (prompts, outputs) = class.map_or(usual, |(_, class)| (class.prompt_tokens, class.output_tokens));
        let gap = match self.plan.shape {
            Shape::Open { rate, arrivals, .. } => gap_in_means(arrivals, key(Purpose::Arrival)) / rate.per_second(),
            _ => 0.0,
        };
        let prefix = self.plan.prefixes.map(|prefixes| {
            let choice = Draws::new(key(Purpose::Prefix)).below(prefixes.count.get().into());
            Prefix { text_key: mix(mix(self.salt, Purpose::Prefix as u64), choice), tokens: prefixes.tokens.get() }
        });
        Request {
            id,
            prefix,
            class: class.map(|(place, _)| place),
            prompt_tokens: prompts.draw(key(Purpose::PromptLength)),
            output_tokens: if self.plan.target.api.generates() { outputs.draw(key(Purpose::OutputLength)) } else { 0 },
            // Rounding up keeps a constant rate from fitting one arrival too many into its window.
            gap: Nanos((gap * 1e9 - 1e-6).ceil() as u64),
            text_key: mix(key(Purpose::Text), self.salt),
        }
    }

    fn render(&self, request: &Request) -> Prompt {
        let words = self.writer.calibration.words_for(request.prompt_tokens);
        let tokens = self.writer.checked.then(|| self.writer.calibration.tokens_of(words));
        let shared = request.prefix.map(|prefix| (prefix.text_key, self.writer.calibration.words_for(prefix.tokens)));
        Prompt { text: self.writer.vocabulary.write_after(shared, request.text_key, words), tokens }
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.writer.tokenizer.as_ref()?.count(text)
    }
}

fn gap_in_means(arrivals: Arrivals, key: u64) -> f64 {
    match arrivals {
        Arrivals::Constant => 1.0,
        Arrivals::Poisson => Draws::new(key).exponential(),
        Arrivals::Gamma(shape) => Draws::new(key).gamma(shape) / shape,
    }
}
