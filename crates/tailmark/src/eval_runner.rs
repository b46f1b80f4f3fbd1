//! Puts questions to a server, a few at a time, and keeps each reply as it comes.

use std::sync::{Arc, mpsc};
use std::thread;

use tailmark_core::eval::{EvalRequest, EvalResponse, Replies};
use tailmark_core::{Backend, ErrorKind, Failure, Nanos, StopReason, Target, Tick, TokenUsage};
use tailmark_http::Client;
use tailmark_store::files::ReplyLog;
use tailmark_util::file::FileError;

use crate::Limits;

/// After so many failures in a row, the rest would fail too.
const MAX_FAILURES_IN_A_ROW: u64 = 32;

pub struct EvalRunner {
    pub client: Arc<Client>,
    pub target: Arc<Target>,
    pub timeout: Nanos,
    pub guards: Limits,
    pub log: ReplyLog,
    pub replies: Replies,
    /// With those that an earlier sitting asked.
    pub planned: u64,
    pub unsaved: Option<FileError>,
}

impl EvalRunner {
    /// Asks what has no reply yet. `follow` is told how many are done and how many of those
    /// failed, and says whether to go on.
    pub fn ask(
        &mut self,
        questions: impl Iterator<Item = EvalRequest>,
        width: usize,
        follow: &mut dyn FnMut(u64, u64) -> bool,
    ) -> Option<StopReason> {
        let mut questions = questions.peekable();
        let (sender, receiver) = mpsc::channel();
        let (mut in_flight, mut in_a_row, mut stop) = (0, 0, None);
        let mut failed = self.replies.values().filter(|reply| reply.error.is_some()).count() as u64;
        // When each user that the server told to wait may ask again.
        let mut waiting: Vec<Nanos> = Vec::new();
        let (mut sent, mut asked) = (0.0, TokenUsage::default());
        loop {
            waiting.retain(|until| *until > self.client.elapsed());
            let has_more = loop {
                while questions.next_if(|it| self.replies.contains_key(&(it.key.clone(), it.pass))).is_some() {}
                let has_room = stop.is_none() && in_flight + waiting.len() < width;
                let Some(question) = questions.next_if(|_| has_room) else { break questions.peek().is_some() };
                let (reserved, planned) = (question.most_spend(), self.planned as f64);
                (sent, asked) = (sent + 1.0, asked.plus(reserved));
                // The estimate of the whole follows the questions so far.
                self.guards.budget.default_limit = None;
                self.guards.budget.limit_if_overbilled(TokenUsage::default(), asked.times(planned / sent), planned);
                stop = self.guards.budget.reserve(reserved).err();
                if stop.is_none() {
                    self.send(question, reserved, &sender);
                    in_flight += 1;
                }
            };
            if in_flight == 0 && (stop.is_some() || !has_more) {
                return stop;
            }
            let mut wait = None;
            if let Ok((key, pass, reserved, reply)) = receiver.recv_timeout(Tick::PERIOD.into()) {
                in_flight -= 1;
                wait = reply.error.as_ref().map(Failure::backoff);
                waiting.extend(wait.map(|wait| self.client.elapsed() + wait));
                let has_failed = reply.error.is_some();
                (failed, in_a_row) = if has_failed { (failed + 1, in_a_row + 1) } else { (failed, 0) };
                self.keep(key, pass, reserved, reply);
            }
            let is_past = |share: f64| failed as f64 > share * self.planned as f64;
            let stops = [
                (!follow(self.replies.len() as u64, failed), StopReason::Interrupted),
                (self.unsaved.is_some(), StopReason::CannotSave),
                (self.guards.max_time.is_some_and(|limit| self.client.elapsed() >= limit), StopReason::MaxTime),
                (self.guards.max_error_rate.is_some_and(is_past), StopReason::MaxErrorRate),
                (wait > Some(Failure::MAX_RETRY_AFTER), StopReason::RetryAfter),
                (in_a_row >= MAX_FAILURES_IN_A_ROW, StopReason::AllFailed),
            ];
            // Requests in flight are left to end by themselves.
            if let Some((_, stop)) = stops.into_iter().find(|(applies, _)| *applies) {
                return Some(stop);
            }
        }
    }

    fn send(
        &self,
        question: EvalRequest,
        reserved: TokenUsage,
        sender: &mpsc::Sender<(String, u64, TokenUsage, EvalResponse)>,
    ) {
        let EvalRequest { key, pass, prompt, output_tokens } = question;
        let (client, target, timeout) = (self.client.clone(), self.target.clone(), self.timeout);
        let (own_sender, own_key) = (sender.clone(), key.clone());
        let ask = move || {
            let question_terms = tailmark_analysis::eval::question_terms(&prompt.wording);
            let reply = EvalResponse { question_terms, ..client.ask(&target, prompt, output_tokens, timeout) };
            drop(own_sender.send((own_key, pass, reserved, reply)))
        };
        if let Err(error) = thread::Builder::new().spawn(ask) {
            let error = Some(Failure::new(ErrorKind::Client, format!("no thread could be started: {error}")));
            let _ = sender.send((key, pass, reserved, EvalResponse { error, ..EvalResponse::default() }));
        }
    }

    fn keep(&mut self, key: String, pass: u64, reserved: TokenUsage, reply: EvalResponse) {
        let count = |counted: Option<u32>, reserved| counted.map_or(reserved, u64::from);
        let billed = TokenUsage {
            prompt_tokens: count(reply.prompt_tokens, reserved.prompt_tokens),
            output_tokens: count(reply.output_tokens, reserved.output_tokens),
        };
        let is_unbilled = reply.error.as_ref().is_some_and(Failure::is_unbilled);
        self.guards.budget.settle(reserved, if is_unbilled { TokenUsage::default() } else { billed });
        self.unsaved = self.log.append(&key, pass, &reply).err();
        self.replies.insert((key, pass), reply);
    }
}
