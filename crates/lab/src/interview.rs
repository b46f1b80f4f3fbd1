//! Puts questions to a server, a few at a time, and keeps each reply as it comes.

use std::sync::{Arc, mpsc};
use std::thread;

use tailmark_load::Client;
use tailmark_record::quality::{Question, Replies, Reply};
use tailmark_record::store::{FileError, ReplyLog};
use tailmark_record::{Backend, ErrorKind, Failure, Nanos, Pulse, Spend, Stop, Target};

use crate::Guards;

/// After so many failures in a row, the rest would fail too.
const MOST_FAILURES_IN_A_ROW: u64 = 32;

pub struct Interview {
    pub client: Arc<Client>,
    pub target: Arc<Target>,
    pub timeout: Nanos,
    pub guards: Guards,
    pub log: ReplyLog,
    pub replies: Replies,
    /// With those that an earlier sitting asked.
    pub planned: u64,
    pub unsaved: Option<FileError>,
}

impl Interview {
    /// Asks what has no reply yet. `follow` is told how many are done and how many of those
    /// failed, and says whether to go on.
    pub fn ask(
        &mut self,
        questions: impl Iterator<Item = Question>,
        width: usize,
        follow: &mut dyn FnMut(u64, u64) -> bool,
    ) -> Option<Stop> {
        let mut questions = questions.peekable();
        let (sender, receiver) = mpsc::channel();
        let (mut in_flight, mut in_a_row, mut stop) = (0, 0, None);
        let mut failed = self.replies.values().filter(|reply| reply.error.is_some()).count() as u64;
        // When each user that the server told to wait may ask again.
        let mut waiting: Vec<Nanos> = Vec::new();
        let (mut sent, mut asked) = (0.0, Spend::default());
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
                self.guards.budget.limit_if_overbilled(Spend::default(), asked.times(planned / sent), planned);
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
            if let Ok((key, pass, reserved, reply)) = receiver.recv_timeout(Pulse::PERIOD.into()) {
                in_flight -= 1;
                wait = reply.error.as_ref().map(Failure::backoff);
                waiting.extend(wait.map(|wait| self.client.elapsed() + wait));
                let has_failed = reply.error.is_some();
                (failed, in_a_row) = if has_failed { (failed + 1, in_a_row + 1) } else { (failed, 0) };
                self.keep(key, pass, reserved, reply);
            }
            let is_past = |share: f64| failed as f64 > share * self.planned as f64;
            let stops = [
                (!follow(self.replies.len() as u64, failed), Stop::Interrupted),
                (self.unsaved.is_some(), Stop::CannotSave),
                (self.guards.max_time.is_some_and(|limit| self.client.elapsed() >= limit), Stop::MaxTime),
                (self.guards.max_error_rate.is_some_and(is_past), Stop::MaxErrorRate),
                (wait > Some(Failure::MAX_RETRY_AFTER), Stop::RetryAfter),
                (in_a_row >= MOST_FAILURES_IN_A_ROW, Stop::AllFailed),
            ];
            // Requests in flight are left to end by themselves.
            if let Some((_, stop)) = stops.into_iter().find(|(applies, _)| *applies) {
                return Some(stop);
            }
        }
    }

    fn send(&self, question: Question, reserved: Spend, sender: &mpsc::Sender<(String, u64, Spend, Reply)>) {
        let Question { key, pass, prompt, output_tokens } = question;
        let (client, target, timeout) = (self.client.clone(), self.target.clone(), self.timeout);
        let (own_sender, own_key) = (sender.clone(), key.clone());
        let ask = move || {
            let question_terms = tailmark_quality::question_terms(&prompt.wording);
            let reply = Reply { question_terms, ..client.ask(&target, prompt, output_tokens, timeout) };
            drop(own_sender.send((own_key, pass, reserved, reply)))
        };
        if let Err(error) = thread::Builder::new().spawn(ask) {
            let error = Some(Failure::new(ErrorKind::Client, format!("no thread could be started: {error}")));
            let _ = sender.send((key, pass, reserved, Reply { error, ..Reply::default() }));
        }
    }

    fn keep(&mut self, key: String, pass: u64, reserved: Spend, reply: Reply) {
        let count = |counted: Option<u32>, reserved| counted.map_or(reserved, u64::from);
        let billed = Spend {
            prompt_tokens: count(reply.prompt_tokens, reserved.prompt_tokens),
            output_tokens: count(reply.output_tokens, reserved.output_tokens),
        };
        let is_unbilled = reply.error.as_ref().is_some_and(Failure::is_unbilled);
        self.guards.budget.settle(reserved, if is_unbilled { Spend::default() } else { billed });
        self.unsaved = self.log.append(&key, pass, &reply).err();
        self.replies.insert((key, pass), reply);
    }
}
