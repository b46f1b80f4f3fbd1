//! The few small requests that come before a measurement.

use std::ops::RangeInclusive;

use tailmark_core::ErrorKind::{Connect, Empty, Protocol, Rejected, Timeout, Tls, TooLarge};
use tailmark_core::random::mix;
use tailmark_core::{
    Budget, ErrorKind, Failure, Nanos, Plan, RequestRecord, StopReason, Target, TokenUsage, Warning, WarningCode,
};
use tailmark_http::Client;
use tailmark_util::text::counted;
use tailmark_workload::{PromptGenerator, TokenProbe, TokenRatio};

use super::limit::TokenLimit;
use super::model::explain;
use super::request_fields::Dialect;
use crate::error::{Error, refuse_if};
use crate::event::Cancel;

/// Before another check of a busy server.
const MAX_WAIT: Nanos = Nanos::from_secs(5);
/// Of a field or of the limit, each after a refusal.
const MAX_CHANGES: u64 = 12;
/// OpenAI's words when a reasoning model has used up its limit. The model has run, so that refusal may be billed.
const RAN_TO_LIMIT: &str = "Could not finish the message";
/// Another try would fail in the same way.
const LASTING: [ErrorKind; 7] = [Rejected, Protocol, Timeout, Connect, Tls, TooLarge, Empty];
const FIRST_WORDS: u32 = 8;
/// The highest limit of a check that learns what a server bills beyond it, and how many such checks there may be.
const MAX_BILLING_LIMIT: u32 = 1024;
const MAX_BILLING_CHECKS: usize = 3;
/// Enough to show the tokens in a word, and still quick on a CPU.
const SECOND_WORDS: RangeInclusive<u32> = 32..=256;

pub(super) struct Checks<'a> {
    client: &'a Client,
    dialect: Dialect<'a>,
    budget: &'a mut Budget,
    salt: u64,
    timeout: Nanos,
    limit: TokenLimit,
    sent: u64,
    changes: u64,
    cancel: &'a Cancel,
}

/// A prompt, and the server's count of it.
pub(super) struct Counted {
    text: String,
    tokens: u32,
}

pub(super) struct FailedCheck {
    pub error: Error,
    /// The server's last answer, if it was asked.
    pub failure: Option<Failure>,
}

impl<'a> Checks<'a> {
    /// `longest_reply` is that of the measurement.
    pub fn new(
        client: &'a Client,
        dialect: Dialect<'a>,
        budget: &'a mut Budget,
        salt: u64,
        timeout: Nanos,
        longest_reply: u32,
        cancel: &'a Cancel,
    ) -> Self {
        let limit = TokenLimit::new(longest_reply);
        Self { client, dialect, budget, salt, timeout, limit, sent: 0, changes: 0, cancel }
    }

    /// Sees that the server generates, and drops from `target` what it refuses. Only a reply passes.
    pub fn first(
        &mut self,
        target: &mut Target,
        writer: &PromptGenerator,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Counted>, FailedCheck> {
        loop {
            let sent = self.send(target, writer, FIRST_WORDS, self.limit.tokens);
            let (text, record) = sent.map_err(|error| FailedCheck { error, failure: None })?;
            // A model may well have nothing to show for so few tokens. The server's counts prove that it ran.
            let has_run = target.api.generates() && record.prompt_tokens.or(record.output_tokens).is_some();
            let Some(failure) = record.failure().filter(|it| it.kind != Empty || !has_run) else {
                return Ok(record.prompt_tokens.map(|tokens| Counted { text, tokens }));
            };
            if self.changes < MAX_CHANGES && self.adapt(target, failure, warnings) {
                self.changes += 1;
                continue;
            }
            if LASTING.contains(&failure.kind) || !self.may_send() || failure.backoff() > MAX_WAIT {
                let advice = match is_refusal(failure) {
                    true => "check --model and --api; --extra-body '{\"FIELD\": null}' leaves a field out",
                    false => "check --url, --model and --api",
                };
                let error = explain(self.client, &request_for(self.limit.tokens), failure, advice);
                return Err(FailedCheck { error, failure: Some(failure.clone()) });
            }
            std::thread::sleep(failure.backoff().into());
        }
    }

    /// Changes the next check after `failure`. False where nothing is left to try.
    fn adapt(&mut self, target: &mut Target, failure: &Failure, warnings: &mut Vec<Warning>) -> bool {
        let message = &failure.message;
        if !target.api.generates() || !may_be_refusal(failure) {
            return target.api.generates() && failure.kind == Empty && self.limit.raise();
        }
        if let Some(minimum) = self.limit.minimum_in(message, target) {
            return self.limit.raise_to(minimum);
        }
        if self.dialect.names_a_fixed_field(target, message) {
            return false;
        }
        let change = match self.dialect.change_named(target, message) {
            Some(change) => change,
            None if TokenLimit::is_named_in(message) => return self.limit.raise(),
            None if !is_refusal(failure) => return false,
            // The limit comes first, since a field that is dropped is missing from the whole measurement.
            None if self.limit.guess() => return true,
            None => {
                self.limit.undo_guesses();
                let Some(change) = self.dialect.change_unnamed(target, message) else { return false };
                change
            }
        };
        let message = format!("the server refused a request ({failure}); from here on {change}");
        warnings.push(Warning::new(WarningCode::FieldRefused, message));
        true
    }

    /// Where the first check needed a higher limit than some `planned` replies have, sees whether the server takes them.
    pub fn short_replies(
        &mut self,
        target: &Target,
        writer: &PromptGenerator,
        planned: &RangeInclusive<u32>,
    ) -> Result<Option<Warning>, Error> {
        let (shortest, taken) = ((*planned.start()).max(1), self.limit.tokens);
        if shortest >= taken {
            return Ok(None);
        }
        let (_, record) = self.send(target, writer, FIRST_WORDS, shortest)?;
        let is_of_limit =
            |it: &&Failure| is_refusal(it) || (may_be_refusal(it) && TokenLimit::is_named_in(&it.message));
        let Some(failure) = record.failure().filter(is_of_limit) else { return Ok(None) };
        self.changes += 1;
        let refused = format!("the server refuses {} ({failure})", request_for(shortest));
        let advice = format!("give --output-tokens {taken} or more");
        refuse_if!(*planned.end() < taken, "{refused}; {advice}");
        let message = format!("{refused}, so the requests for the shortest replies will fail; {advice}");
        Ok(Some(Warning::new(WarningCode::FieldRefused, message)))
    }

    /// Fits `writer` to the server's counts, if it gives any. `first` was written by `plain`.
    pub fn calibrate(
        &mut self,
        plan: &Plan,
        writer: &mut PromptGenerator,
        plain: &PromptGenerator,
        first: Option<Counted>,
    ) -> bool {
        let Some(first) = first else { return false };
        let inputs = plan.target.inputs_per_request();
        let words = writer.words_in(&first.text).unwrap_or(FIRST_WORDS * inputs);
        let mut counts = vec![TokenProbe { words, tokens: first.tokens }];
        // A tokenizer has shown that each word is a token. Without one, only a second count can.
        if !writer.is_checked() && self.may_send() {
            let planned =
                plan.prompt_tokens.max().saturating_sub(first.tokens - first.tokens.min(FIRST_WORDS * inputs));
            let words = (planned / inputs).clamp(*SECOND_WORDS.start(), *SECOND_WORDS.end());
            let second = self.send(&plan.target, plain, words, self.limit.tokens).ok();
            let second = second.and_then(|(_, record)| record.prompt_tokens);
            counts.extend(second.map(|tokens| TokenProbe { words: words * inputs, tokens }));
        }
        TokenRatio::from_counts(&counts).map(|calibration| writer.calibrate(calibration)).is_some()
    }

    /// Under a guard, learns what a reply of up to `longest` tokens is billed, if a check was billed beyond its limit.
    /// The excess is taken to grow in proportion to the limit, unless a check with a higher one shows that it does not.
    pub fn learn_excess(&mut self, target: &Target, writer: &PromptGenerator, longest: u32) {
        let (mut limit, mut excess) = (self.limit.tokens, self.budget.excess.output_tokens);
        if excess == 0 || (self.budget.max_tokens.is_none() && self.budget.max_cost.is_none()) {
            return;
        }
        for _ in 0..MAX_BILLING_CHECKS {
            let is_covered = |higher: &u32| {
                let output_tokens = u64::from(*higher) * (u64::from(limit) + excess) / u64::from(limit);
                let mut trial = *self.budget;
                trial.reserve(TokenUsage { prompt_tokens: FIRST_WORDS.into(), output_tokens }).is_ok()
            };
            let halves = std::iter::successors(Some(longest.min(MAX_BILLING_LIMIT)), |it| Some(it / 2));
            let Some(higher) = halves.take_while(|it| *it > limit).find(is_covered) else { break };
            if !self.send(target, writer, FIRST_WORDS, higher).is_ok_and(|(_, record)| record.succeeded()) {
                break;
            }
            if self.budget.excess.output_tokens == excess {
                return;
            }
            (limit, excess) = (higher, self.budget.excess.output_tokens);
        }
        self.budget.excess.output_tokens = (excess * u64::from(longest.max(limit))).div_ceil(limit.into());
    }

    fn may_send(&self) -> bool {
        self.sent - self.changes < Budget::MAX_CHECKS
    }

    /// `words` are for each of the request's inputs.
    fn send(
        &mut self,
        target: &Target,
        writer: &PromptGenerator,
        words: u32,
        limit: u32,
    ) -> Result<(String, RequestRecord), Error> {
        let (words, output_tokens) =
            (words * target.inputs_per_request(), if target.api.generates() { limit } else { 0 });
        let reserved = TokenUsage::new(words, output_tokens);
        self.cancel.check()?;
        self.budget.reserve(reserved).map_err(too_little)?;
        self.sent += 1;
        let text = writer.write(mix(self.salt, self.sent), words);
        let record = self.client.check(target, &text, limit, self.timeout);
        let billed = match record.failure() {
            Some(failure) if failure.message.contains(RAN_TO_LIMIT) => reserved,
            _ => RequestRecord { planned_prompt_tokens: words, asked_output_tokens: output_tokens, ..record.clone() }
                .used(),
        };
        self.budget.settle(reserved, billed);
        // That is the chat template, which later prompts allow for.
        self.budget.excess.prompt_tokens = 0;
        Ok((text, record))
    }
}

pub(super) fn is_refusal(failure: &Failure) -> bool {
    matches!(failure.status, Some(400 | 422))
}

/// Gateways pass a provider's refusal on inside a stream, or as an error of their own.
fn may_be_refusal(failure: &Failure) -> bool {
    is_refusal(failure) || matches!(failure.kind, ErrorKind::StreamError | ErrorKind::ServerError)
}

fn request_for(tokens: u32) -> String {
    format!("a request for {}", counted(tokens.into(), "token"))
}

fn too_little(limit: StopReason) -> Error {
    Error::Usage(format!("{limit} before the server was checked; raise it"))
}
