//! Counts and sums over a run's requests.

use std::collections::BTreeMap;

use tailmark_core::{
    ErrorKind, Failure, Nanos, Outcome, Pace, Phase, Plan, Request, RequestRecord, TokenCountSource, Window, metric,
};
use tailmark_stats::Histogram;

use super::sessions::Sessions;
use crate::result::{CutPrompts, ErrorCount, Metrics};

/// A sum that some requests may have had no part in.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub total: u64,
    pub parts: u64,
}

impl Sum {
    fn add(&mut self, value: Option<u32>) {
        self.total += u64::from(value.unwrap_or(0));
        self.parts += u64::from(value.is_some());
    }

    pub fn mean(self) -> f64 {
        self.total as f64 / self.parts as f64
    }
}

/// Of measured requests, unless a field says otherwise.
#[derive(Default)]
pub(super) struct Totals {
    pub requests: u64,
    pub successes: u64,
    pub unfinished: u64,
    pub hung_up: u64,
    /// Of the main sequence.
    pub last_id: u64,
    pub first_turns: u64,
    /// Of the drain's first turns.
    pub first_drain_id: Option<u64>,
    /// In any phase, what `Retry-After` asked for.
    pub longest_retry_after: Option<Nanos>,
    pub errors: BTreeMap<ErrorKind, ErrorCount>,
    /// Errors of the warm-up and the drain.
    pub outside_errors: u64,
    pub first_outside_error: Option<Failure>,
    /// Of every phase.
    pub sessions: Sessions,
    good: u64,
    resent: u64,
    cap_wait: Nanos,
    connect_wait: Nanos,
    due: Option<Window>,
    started: Option<Window>,
    sent: Option<Window>,
    last_end: Nanos,
    /// In any phase: the latest start that reached the server, and the three latest that could not.
    last_reached: Option<Nanos>,
    last_refused: [Option<Nanos>; 3],
    /// From the first start that could not to the last.
    refused: Option<Window>,

    // Of those that succeeded.
    pub prompt_tokens: Sum,
    pub planned_prompt_tokens: Sum,
    pub output_tokens: Sum,
    pub asked_tokens: Sum,
    pub cached_tokens: Sum,
    pub reusable_tokens: u64,
    uploads_ms: Vec<f64>,
    /// Of first turns, beyond their planned lengths.
    pub unplanned_tokens: u64,
    pub off_length: u64,
    pub cut_prompts: CutPrompts,
    pub short: u64,
    pub long: u64,
    pub estimated: u64,
    /// Replies that came whole though a stream was asked for.
    pub unstreamed: u64,
    pub invisible: u64,
    pub hidden_tokens: Sum,
    /// Streams whose counted tokens could not be placed in time.
    pub unknown_pace: u64,
    pub undercounted: u64,
    /// Replies with text in a field that is not known, and the first such field.
    pub with_unknown_field: u64,
    pub unknown_field: Option<String>,
    /// After the first chunk, in streams whose tokens were counted.
    pub streamed_tokens: u64,
    pub streamed_chunks: u64,
    pub gaps: u64,
    pub zero_gaps: u64,
}

fn widen(window: &mut Option<Window>, instant: Nanos) {
    let Window { from, to } = window.unwrap_or(Window { from: instant, to: instant });
    *window = Some(Window { from: from.min(instant), to: to.max(instant) });
}

impl Totals {
    pub fn add(&mut self, record: &RequestRecord, is_good: bool) {
        self.sessions.add(record);
        if record.failure().is_some_and(|failure| failure.kind == ErrorKind::Connect) {
            self.last_refused[0] = self.last_refused[0].max(Some(record.start));
            self.last_refused.sort_unstable();
            widen(&mut self.refused, record.start);
        } else if record.succeeded() || record.failure().is_some_and(|failure| failure.status.is_some()) {
            self.last_reached = self.last_reached.max(Some(record.start));
        }
        self.longest_retry_after = self.longest_retry_after.max(record.failure().and_then(|it| it.retry_after));
        if record.phase == Phase::Drain && record.turn == 0 {
            self.first_drain_id = Some(self.first_drain_id.map_or(record.id, |id| id.min(record.id)));
        }
        if record.phase != Phase::Measured {
            self.outside_errors += u64::from(record.failure().is_some());
            self.first_outside_error = self.first_outside_error.take().or_else(|| record.failure().cloned());
            return;
        }
        self.requests += 1;
        self.first_turns += u64::from(record.turn == 0);
        self.last_id = self.last_id.max(if record.id < Request::FIRST_OF_WARMUP { record.id } else { 0 });
        self.good += u64::from(is_good);
        self.resent += u64::from(record.resent);
        self.cap_wait += record.cap_wait;
        self.connect_wait += record.connect_wait;
        widen(&mut self.due, record.due);
        widen(&mut self.started, record.start);
        widen(&mut self.sent, record.sent_at());
        let last_token = record.chunk_times().last().filter(|_| record.succeeded());
        self.last_end = self.last_end.max(last_token.unwrap_or(record.end));
        match &record.outcome {
            Outcome::Ok => self.add_success(record),
            Outcome::Unfinished => self.unfinished += 1,
            Outcome::HungUp => self.hung_up += 1,
            Outcome::Failed { error } => {
                let first = || ErrorCount { kind: error.kind, count: 0, message: error.to_string() };
                self.errors.entry(error.kind).or_insert_with(first).count += 1;
            }
        }
    }

    fn add_success(&mut self, record: &RequestRecord) {
        let by_server = record.output_tokens.filter(|_| record.counted_by == Some(TokenCountSource::Server));
        // Text seldom tokenizes back into just the tokens that made it.
        let slack = if by_server.is_some() { 0 } else { 1 + record.asked_output_tokens / 5 };
        self.successes += 1;
        self.prompt_tokens.add(record.prompt_tokens);
        self.planned_prompt_tokens.add(record.prompt_tokens.and(Some(record.planned_prompt_tokens)));
        self.output_tokens.add(record.output_tokens);
        self.asked_tokens.add(Some(record.asked_output_tokens));
        self.cached_tokens.add(record.cached_tokens);
        let planned = u64::from(record.planned_prompt_tokens);
        let prompt = record.prompt_tokens.map_or(planned, u64::from);
        self.reusable_tokens += u64::from(record.counted_reusable_tokens());
        self.uploads_ms.extend(record.upload.map(Nanos::millis));
        self.unplanned_tokens += if record.turn > 0 { 0 } else { prompt.saturating_sub(planned) };
        self.off_length += u64::from(record.prompt_tokens.is_some_and(|tokens| tokens != record.planned_prompt_tokens));
        if let Some(counted) = record.prompt_tokens.filter(|tokens| *tokens > 0) {
            // A first turn of synthetic text has no bound of its own, and its length is checked exactly elsewhere.
            let of_plan = if record.turn == 0 { record.planned_prompt_tokens / 2 } else { 0 };
            self.cut_prompts.add(record.planned_prompt_tokens, record.min_prompt_tokens.unwrap_or(of_plan), counted);
        }
        let (output, asked) = (record.output_tokens, record.asked_output_tokens);
        self.short += u64::from(!record.may_end_early && output.is_some_and(|it| it.saturating_add(slack) < asked));
        self.long += u64::from(output.is_some_and(|it| it.saturating_sub(slack) > asked));
        self.estimated += u64::from(record.counted_by == Some(TokenCountSource::Tokenizer));
        self.unstreamed += u64::from(record.unstreamed && !record.asked_whole);
        self.invisible += u64::from(record.chunk_gaps.is_empty());
        self.hidden_tokens.add(record.hidden_tokens);
        let is_one_chunk = record.chunk_gaps.len() == 1 && !record.unstreamed && record.output_tokens > Some(1);
        self.unknown_pace += u64::from(record.pace == Some(Pace::Unknown) || (is_one_chunk && !record.is_one_token()));
        self.undercounted += u64::from(record.has_more_chunks_than_tokens());
        self.with_unknown_field += u64::from(record.unknown_field.is_some());
        self.unknown_field = self.unknown_field.take().or_else(|| record.unknown_field.clone());
        self.gaps += record.gaps().len() as u64;
        self.zero_gaps += record.gaps().iter().filter(|gap| gap.is_zero()).count() as u64;
        if let Some(tokens) = by_server.and(record.paced_tokens()).filter(|_| !record.unstreamed) {
            self.streamed_tokens += u64::from(tokens);
            self.streamed_chunks += record.chunk_gaps.len().saturating_sub(1) as u64;
        }
    }

    pub fn failures(&self) -> u64 {
        self.requests - self.successes - self.unfinished - self.hung_up
    }

    /// The run ended with the server refusing connections.
    pub fn lost_the_server(&self) -> bool {
        self.last_refused[0] > self.last_reached
    }

    /// When connections failed, if the server was reached again afterwards.
    pub fn outage(&self) -> Option<Window> {
        self.refused.filter(|refused| self.last_reached > Some(refused.to))
    }

    /// From the first start to the last token.
    pub fn measured_span(&self) -> Option<Window> {
        self.started.map(|started| Window { from: started.from, to: self.last_end })
    }

    /// The rates at which requests fell due, and were sent.
    pub fn due_and_sent_rates(&self) -> Option<(f64, f64)> {
        let rate = |times: Window| (!times.span().is_zero()).then(|| (self.requests - 1) as f64 / times.span().secs());
        self.due.and_then(rate).zip(self.sent.and_then(rate))
    }

    pub fn report(&self, plan: &Plan, metrics: &mut Metrics) {
        let requests = self.requests as f64;
        let whole = |sum: Sum| (sum.parts == self.successes && sum.parts > 0).then_some(sum.total as f64);
        metrics.set(metric::REQUESTS, requests);
        metrics.set(metric::ERRORS, self.failures() as f64);
        metrics.set(metric::ERROR_RATE, self.failures() as f64 / requests);
        metrics.set(metric::UNFINISHED, self.unfinished as f64);
        metrics.set(metric::HUNG_UP, plan.hang_up.map(|_| self.hung_up as f64));
        metrics.set(metric::RESENT, self.resent as f64);
        metrics.set(metric::PROMPT_TOKENS, whole(self.prompt_tokens));
        metrics.set(metric::OUTPUT_TOKENS, whole(self.output_tokens));
        metrics.set(metric::PLANNED_PROMPT_TOKENS, whole(self.planned_prompt_tokens).filter(|_| self.off_length > 0));
        metrics.set(metric::ASKED_OUTPUT_TOKENS, whole(self.asked_tokens));
        let cached = (self.cached_tokens.parts > 0).then_some(self.cached_tokens.total as f64);
        metrics.set(metric::CACHED_TOKENS, cached);
        metrics.set(metric::HIT_RATE, cached.zip(whole(self.prompt_tokens)).map(|(cached, all)| cached / all));
        let reusable = whole(self.prompt_tokens).map(|all| self.reusable_tokens as f64 / all);
        metrics.set(metric::REUSABLE_SHARE, reusable.filter(|share| *share > 0.0));
        metrics.set(metric::CONNECT_WAIT, self.connect_wait.millis() / requests);
        if let Some(uploads) = self.uploads_ms.iter().copied().collect::<Histogram>().rank() {
            metrics.set(metric::UPLOAD_P50, uploads.quantile(0.5, 0));
            metrics.set(metric::UPLOAD_P99, uploads.quantile(0.99, 0));
        }
        if plan.shape.rate().is_some() {
            metrics.set(metric::SEND_RATE, self.due_and_sent_rates().map(|(_, sent)| sent));
            metrics.set(metric::CAP_WAIT, plan.shape.width().map(|_| self.cap_wait.millis() / requests));
        }
        if !plan.slo.is_empty() {
            metrics.set(metric::SLO_SHARE, self.good as f64 / (requests - self.hung_up as f64));
        }
    }
}
