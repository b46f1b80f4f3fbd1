//! Puts questions to a server, a few at a time, and keeps each reply as it comes.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use serde::Serialize;
use tailmark_analysis::eval::question_terms;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::eval::{EvalRequest, EvalResponse, Replies};
use tailmark_core::{
    Backend, DEFAULT_MAX_ERROR_RATE, Environment, ErrorKind, Failure, Nanos, Plan, StopReason, Target, Tick,
    TokenUsage, Warning, WarningCode,
};
use tailmark_http::Client;
use tailmark_store::files::{ReplyLog, Store};
use tailmark_util::file::FileError;

use super::background::{self, Background};
use super::common::AnswerSpec;
use crate::Limits;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::preflight::{OptionalFields, check_respondent, with_provenance};

/// After so many failures in a row, the rest would fail too.
const MAX_FAILURES_IN_A_ROW: u64 = 32;

/// A question's key and pass, the tokens that were reserved for it, and its reply.
type Reply = ((String, u64), TokenUsage, EvalResponse);

/// Sends questions to a server that has passed its checks.
pub struct Dispatcher<'a> {
    client: Arc<Client>,
    /// With its secrets, unlike the result's.
    pub target: Arc<Target>,
    timeout: Nanos,
    limits: Limits,
    background: Option<Background>,
    events: &'a Events<'a>,
    log: Option<ReplyLog>,
    unsaved: Option<FileError>,
    replies: Replies,
    /// With those that were answered before a resume.
    planned: u64,
    /// When the asking began, and how many were answered then.
    began: (Instant, u64),
}

impl<'a> Dispatcher<'a> {
    /// Checks the server, with a request for one token, and begins a result.
    pub fn connect(
        spec: &AnswerSpec,
        kind: ResultKind,
        plan: Plan,
        optional: Vec<OptionalFields>,
        events: &'a Events<'a>,
    ) -> Result<(Self, EvalCommon), Error> {
        let (mut limits, timeout) = (spec.guards.guards(), plan.timeout);
        let max_error_rate = *limits.max_error_rate.get_or_insert(DEFAULT_MAX_ERROR_RATE);
        let load = spec.background.as_deref().map(background::parse).transpose()?;
        if load.is_some() {
            limits.budget.max_tokens = limits.budget.max_tokens.map(|tokens| tokens / 2);
            limits.budget.max_cost = limits.budget.max_cost.map(|cost| cost / 2.0);
        }
        let (background_limits, max_time) = (limits, limits.max_time.unwrap_or(Nanos::MAX));
        let mut client = spec.target.client()?.ok_or_else(|| Error::usage("give a server's --url"))?;
        let (own_fields, wait) = (spec.target.extra_body()?, spec.target.wait.min(max_time));
        let cancel = &events.cancel_handle();
        let plan = Plan { timeout: timeout.min(max_time), ..plan };
        let (target, environment, warnings) =
            check_respondent(&mut client, plan, &own_fields, optional, wait, &mut limits.budget, cancel)?;
        let environment = Environment { command: events.command.clone(), ..environment };
        let environment = with_provenance(environment, &target, &spec.notes.notes()?);
        let background =
            load.map(|load| Background::connect(&load, &spec.target, background_limits, cancel)).transpose()?;
        let mut common = EvalCommon::new(kind, target.clone(), environment, max_error_rate);
        (common.warnings, common.background) = (warnings, background.as_ref().map(Background::record));
        let (client, target, began) = (Arc::new(client), Arc::new(target), (Instant::now(), 0));
        let (log, unsaved, replies, planned) = <_>::default();
        let dispatcher =
            Self { client, target, timeout, limits, background, events, log, unsaved, replies, planned, began };
        Ok((dispatcher, common))
    }

    /// Saves the `result` so far. `replies` are from before a resume, and count towards the `planned`. Those that
    /// failed are asked again.
    pub fn begin(
        &mut self,
        store: Option<&Store>,
        result: &impl Serialize,
        mut replies: Replies,
        planned: usize,
    ) -> Result<(), FileError> {
        self.log = store.map(|store| ReplyLog::open(store.path())).transpose()?;
        replies.retain(|_, reply| reply.error.is_none());
        (self.began, self.planned, self.replies) = ((Instant::now(), replies.len() as u64), planned as u64, replies);
        store.map_or(Ok(()), |store| store.save(result))
    }

    /// Asks some questions one at a time, and then the others `concurrency` at a time beside the background load.
    pub fn ask_all(
        mut self,
        alone: impl IntoIterator<Item = EvalRequest>,
        under_load: impl Iterator<Item = EvalRequest>,
        concurrency: u32,
        common: &mut EvalCommon,
    ) -> Replies {
        common.stopped = self.ask(alone.into_iter(), 1).or_else(|| match self.background.take() {
            Some(background) => background.during(common, || self.ask(under_load, concurrency as usize)),
            None => self.ask(under_load, concurrency as usize),
        });
        common.warnings.extend(self.client.server_change().as_deref().map(Warning::server_changed));
        common.spent = common.spent.plus(self.limits.budget.spent);
        common.warnings.extend(self.unsaved.map(|error| Warning::new(WarningCode::CannotSave, error.to_string())));
        self.replies
    }

    /// Asks what has no reply yet.
    fn ask(&mut self, questions: impl Iterator<Item = EvalRequest>, concurrency: usize) -> Option<StopReason> {
        let mut questions = questions.peekable();
        let (sender, receiver) = mpsc::channel();
        let (mut in_flight, mut in_a_row, mut stop) = (0, 0, None);
        let mut failed = self.replies.values().filter(|reply| reply.error.is_some()).count() as u64;
        // When each user that the server asked to wait may ask again.
        let mut waiting: Vec<Nanos> = Vec::new();
        let (mut sent, mut asked) = (0.0, TokenUsage::default());
        loop {
            waiting.retain(|until| *until > self.client.elapsed());
            let has_more = loop {
                while questions.next_if(|it| self.replies.contains_key(&(it.key.clone(), it.pass))).is_some() {}
                let has_room = stop.is_none() && in_flight + waiting.len() < concurrency;
                let Some(question) = questions.next_if(|_| has_room) else { break questions.peek().is_some() };
                let (reserved, planned) = (question.max_spend(), self.planned as f64);
                (sent, asked) = (sent + 1.0, asked.plus(reserved));
                // The estimate of the whole follows the questions so far.
                self.limits.budget.default_limit = None;
                self.limits.budget.limit_if_overbilled(TokenUsage::default(), asked.times(planned / sent), planned);
                stop = self.limits.budget.reserve(reserved).err();
                if stop.is_none() {
                    self.send(question, reserved, &sender);
                    in_flight += 1;
                }
            };
            if in_flight == 0 && (stop.is_some() || !has_more) {
                return stop;
            }
            let mut wait = None;
            if let Ok((key, reserved, reply)) = receiver.recv_timeout(Tick::PERIOD.into()) {
                in_flight -= 1;
                wait = reply.error.as_ref().map(Failure::backoff);
                waiting.extend(wait.map(|wait| self.client.elapsed() + wait));
                (failed, in_a_row) = if reply.error.is_some() { (failed + 1, in_a_row + 1) } else { (failed, 0) };
                self.keep(key, reserved, reply);
            }
            self.emit_progress(failed);
            let is_past = |share: f64| failed as f64 > share * self.planned as f64;
            let stops = [
                (self.events.is_cancelled(), StopReason::Interrupted),
                (self.unsaved.is_some(), StopReason::CannotSave),
                (self.limits.max_time.is_some_and(|limit| self.client.elapsed() >= limit), StopReason::MaxTime),
                (self.limits.max_error_rate.is_some_and(is_past), StopReason::MaxErrorRate),
                (wait > Some(Failure::MAX_RETRY_AFTER), StopReason::RetryAfter),
                (in_a_row >= MAX_FAILURES_IN_A_ROW, StopReason::AllFailed),
            ];
            // Requests in flight are left to end by themselves.
            if let Some((_, stop)) = stops.into_iter().find(|(applies, _)| *applies) {
                return Some(stop);
            }
        }
    }

    fn emit_progress(&self, failed: u64) {
        let (done, planned, (began, before)) = (self.replies.len() as u64, self.planned, self.began);
        let each = (done > before).then(|| began.elapsed().as_secs_f64() / (done - before) as f64);
        let left = each.map(|each| Nanos::from_secs((each * planned.saturating_sub(done) as f64).ceil() as u64));
        self.events.emit(Event::Answered { done, planned, failed, left });
    }

    fn send(&self, question: EvalRequest, reserved: TokenUsage, sender: &mpsc::Sender<Reply>) {
        let EvalRequest { key, pass, prompt, output_tokens } = question;
        let (client, target, timeout) = (self.client.clone(), self.target.clone(), self.timeout);
        let (own_sender, own_key) = (sender.clone(), key.clone());
        let ask = move || {
            let question_terms = question_terms(&prompt.wording);
            let reply = EvalResponse { question_terms, ..client.ask(&target, prompt, output_tokens, timeout) };
            drop(own_sender.send(((own_key, pass), reserved, reply)))
        };
        if let Err(error) = thread::Builder::new().spawn(ask) {
            let error = Some(Failure::new(ErrorKind::Client, format!("no thread could be started: {error}")));
            let _ = sender.send(((key, pass), reserved, EvalResponse { error, ..EvalResponse::default() }));
        }
    }

    fn keep(&mut self, (key, pass): (String, u64), reserved: TokenUsage, reply: EvalResponse) {
        let count = |counted: Option<u32>, reserved| counted.map_or(reserved, u64::from);
        let billed = TokenUsage {
            prompt_tokens: count(reply.prompt_tokens, reserved.prompt_tokens),
            output_tokens: count(reply.output_tokens, reserved.output_tokens),
        };
        let is_unbilled = reply.error.as_ref().is_some_and(Failure::is_unbilled);
        self.limits.budget.settle(reserved, if is_unbilled { TokenUsage::default() } else { billed });
        self.unsaved = self.log.as_mut().and_then(|log| log.append(&key, pass, &reply).err());
        self.events.emit(Event::Replied(&reply));
        self.replies.insert((key, pass), reply);
    }
}
