//! The few requests of one token that come before a measurement.

use tailmark_load::Client;
use tailmark_record::random::mix;
use tailmark_record::{Budget, ErrorKind, Failure, Nanos, Plan, Record, Spend, Stop, Target, Warning, WarningCode};
use tailmark_workload::{Calibration, Count, Writer};

use super::dialect::Dialect;
use super::{PreflightError, explain};

/// Before another check of a busy server.
const MAX_WAIT: Nanos = Nanos::from_secs(5);
const FIRST_WORDS: u32 = 8;
/// Enough to show the tokens in a word, and still quick on a CPU.
const SECOND_WORDS: std::ops::RangeInclusive<u32> = 32..=256;

pub(super) struct Checks<'a> {
    client: &'a Client,
    dialect: Dialect<'a>,
    budget: &'a mut Budget,
    salt: u64,
    patience: Nanos,
    sent: u64,
}

/// A prompt, and the server's count of it.
pub(super) struct Counted {
    text: String,
    tokens: u32,
}

impl<'a> Checks<'a> {
    pub fn new(client: &'a Client, dialect: Dialect<'a>, budget: &'a mut Budget, salt: u64, patience: Nanos) -> Self {
        Self { client, dialect, budget, salt, patience, sent: 0 }
    }

    /// Sees that the server generates, and drops from `target` what it refuses.
    pub fn first(
        &mut self,
        target: &mut Target,
        writer: &Writer,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Counted>, PreflightError> {
        loop {
            let too_little =
                |limit| PreflightError::Usage(format!("{limit} before the server was even checked; raise it"));
            let (text, record) = self.send(target, writer, FIRST_WORDS).map_err(too_little)?;
            // A model may well have nothing to show for one token, and OpenAI's Responses API takes no fewer than 16.
            let is_of_one_token = |failure: &&Failure| match failure.kind {
                ErrorKind::Empty => target.api.generates(),
                _ => {
                    failure.status == Some(400)
                        && failure.message.contains("max_output_tokens")
                        && failure.message.contains("minimum")
                }
            };
            let Some(failure) = record.failure().filter(|failure| !is_of_one_token(failure)) else {
                return Ok(record.prompt_tokens.map(|tokens| Counted { text, tokens }));
            };
            let wait = failure.backoff();
            let tries_again = self.sent < Budget::MAX_CHECKS
                && wait <= MAX_WAIT
                && match (failure.kind, failure.status) {
                    (_, Some(400 | 422)) => {
                        let change = self.dialect.adapt(target, &failure.message);
                        let tell = |change| format!("the server refused a request ({failure}); from here on {change}");
                        warnings.extend(change.as_ref().map(|it| Warning::new(WarningCode::FieldRefused, tell(it))));
                        change.is_some()
                    }
                    (ErrorKind::Rejected | ErrorKind::Protocol | ErrorKind::Timeout, _) => false,
                    (ErrorKind::Connect | ErrorKind::Tls | ErrorKind::TooLarge, _) => false,
                    _ => true,
                };
            if !tries_again {
                let advice = match failure.status {
                    Some(400 | 422) => "check --model and --api; --extra-body '{\"FIELD\": null}' leaves a field out",
                    _ => "check --url, --model and --api",
                };
                return Err(explain(self.client, "a request for one token", failure, advice));
            }
            std::thread::sleep(wait.into());
        }
    }

    /// Fits `writer` to the server's counts, if it gives any. `first` was written by `plain`.
    pub fn calibrate(&mut self, plan: &Plan, writer: &mut Writer, plain: &Writer, first: Option<Counted>) -> bool {
        let Some(first) = first else { return false };
        let mut counts =
            vec![Count { words: writer.words_in(&first.text).unwrap_or(FIRST_WORDS), tokens: first.tokens }];
        // A tokenizer has shown that each word is a token. Without one, only a second count can.
        if !writer.is_checked() && self.sent < Budget::MAX_CHECKS {
            let planned = plan.prompt_tokens.most().saturating_sub(first.tokens - FIRST_WORDS.min(first.tokens));
            let words = planned.clamp(*SECOND_WORDS.start(), *SECOND_WORDS.end());
            let second = self.send(&plan.target, plain, words).ok().and_then(|(_, record)| record.prompt_tokens);
            counts.extend(second.map(|tokens| Count { words, tokens }));
        }
        Calibration::from_counts(&counts).map(|calibration| writer.calibrate(calibration)).is_some()
    }

    fn send(&mut self, target: &Target, writer: &Writer, words: u32) -> Result<(String, Record), Stop> {
        let output_tokens = target.api.generates().into();
        let reserved = Spend::new(words, output_tokens);
        self.budget.reserve(reserved)?;
        self.sent += 1;
        let text = writer.write(mix(self.salt, self.sent), words);
        let record = self.client.check(target, &text, self.patience);
        let billed =
            Record { planned_prompt_tokens: words, asked_output_tokens: output_tokens, ..record.clone() }.used();
        self.budget.settle(reserved, billed);
        // That is the chat template, which later prompts allow for.
        self.budget.excess.prompt_tokens = 0;
        Ok((text, record))
    }
}
