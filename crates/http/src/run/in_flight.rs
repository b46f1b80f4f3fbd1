//! One request, from the moment that it may be sent until its record is finished.

use tailmark_core::{ErrorKind, Failure, Nanos, Outcome, Plan, RequestRecord, ScheduledRequest};

use crate::decode::{ReplyText, ResponseDecoder};
use crate::net::{MIN_TIMED_UPLOAD, Read};

/// After a stream's last event, how long the end of the framing may take before the connection is given up.
const LAST_CHUNK_TIMEOUT: Nanos = Nanos::from_millis(50);

pub(super) struct Prepared {
    pub id: u64,
    pub bytes: Vec<u8>,
    pub keeps_text: bool,
    pub local_prompt_tokens: Option<u32>,
    /// The server's answers to the session's earlier turns.
    pub replies: Vec<String>,
}

pub(super) struct Finished {
    pub scheduled: ScheduledRequest,
    pub record: RequestRecord,
    pub text: Option<ReplyText>,
    pub local_prompt_tokens: Option<u32>,
    pub replies: Vec<String>,
    /// What was sent, if it failed.
    pub request: Option<Vec<u8>>,
}

pub(super) struct InFlight {
    pub prepared: Prepared,
    pub reply: Box<ResponseDecoder>,
    scheduled: ScheduledRequest,
    record: RequestRecord,
    timeout: Nanos,
    progress: Progress,
    /// When its socket was last known to be empty.
    last_read: Nanos,
    done_at: Option<Nanos>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Taken,
    /// Its start is fixed, and the wait for a connection counts.
    Waiting,
    Sent,
}

impl InFlight {
    /// The reply's buffers are made only now, since a whole round of users may be waiting ready.
    pub fn new(scheduled: &ScheduledRequest, prepared: Prepared, plan: &Plan, now: Nanos) -> Self {
        assert_eq!(prepared.id, scheduled.request.id, "a record must be of the request that was sent");
        let mut reply =
            Box::new(ResponseDecoder::new(plan.target.api, scheduled.request.output_tokens, prepared.keeps_text));
        reply.expect_scores(plan.target.documents);
        let mut record = RequestRecord::begin(scheduled);
        record.start = now - record.cap_wait;
        let (scheduled, timeout) = (*scheduled, plan.timeout);
        Self { prepared, reply, scheduled, record, timeout, progress: Progress::Taken, last_read: now, done_at: None }
    }

    pub fn wait_for_connection(&mut self) {
        self.progress = Progress::Waiting;
    }

    pub fn written(&mut self, at: Nanos) {
        match self.progress {
            Progress::Taken => self.record.start = at - self.record.cap_wait,
            _ => self.record.connect_wait = at - self.record.start - self.record.cap_wait,
        }
        (self.progress, self.last_read) = (Progress::Sent, at);
    }

    /// The kernel has sent the last byte of a write `at` that time. A large request takes several writes.
    pub fn uploaded(&mut self, at: Nanos) {
        if self.prepared.bytes.len() >= MIN_TIMED_UPLOAD && !self.reply.has_begun() {
            self.record.upload = Some(at - self.record.sent_at());
        }
    }

    pub fn replica(&self) -> usize {
        self.scheduled.request.replica.map_or(0, usize::from)
    }

    /// Its client was to leave at this point of the reply.
    pub fn should_cancel(&self) -> bool {
        let enough = self.scheduled.request.hangs_up_after;
        enough.is_some_and(|enough| self.reply.chunks_under_way() >= Some(enough as usize))
    }

    pub fn was_resent(&self) -> bool {
        self.record.resent
    }

    /// True if it may be sent again, which it may be once, and only before any byte of reply.
    pub fn try_resend(&mut self) -> bool {
        let allowed = !self.record.resent && !self.reply.has_begun();
        self.record.resent |= allowed;
        allowed
    }

    pub fn deadline(&self) -> Nanos {
        self.done_at.map_or(self.record.start + self.timeout, |done| done + LAST_CHUNK_TIMEOUT)
    }

    /// Follows a read whose bytes the reply was fed. The thread has not looked at its sockets since `unattended_since`.
    pub fn was_read(&mut self, read: &Read, unattended_since: Nanos) {
        let step = self.reply.take_step();
        if step.bunched || (step.has_output && !read.stamped) {
            let earliest = read.at.min(unattended_since.max(self.last_read));
            self.record.read_lag = self.record.read_lag.max(read.returned - earliest);
        }
        self.last_read = read.returned;
        if self.reply.is_done() {
            self.done_at.get_or_insert(read.at);
        }
    }

    /// Its reply is over, or it has passed its deadline.
    pub fn finish(mut self, at: Nanos) -> Finished {
        let limit = self.record.start + self.timeout;
        let is_late = self.done_at.unwrap_or(at) >= limit;
        let Prepared { local_prompt_tokens, replies, bytes, .. } = self.prepared;
        let text = self.reply.conclude(&mut self.record);
        self.record.end = if is_late { limit } else { at.max(self.record.sent_at()) };
        if is_late {
            let unconnected = || Failure::new(ErrorKind::Connect, format!("no connection within {}", self.timeout));
            let failure =
                if self.progress == Progress::Waiting { unconnected() } else { Failure::timeout(self.timeout) };
            self.record.outcome = failure.into();
        }
        let request = self.record.failure().map(|_| bytes);
        Finished { scheduled: self.scheduled, record: self.record, text, local_prompt_tokens, replies, request }
    }

    pub fn fail(mut self, failure: Failure, at: Nanos) -> Finished {
        self.reply.fail(failure);
        self.finish(at)
    }

    pub fn abandon(mut self, outcome: Outcome, at: Nanos) -> Finished {
        if self.done_at.is_some() {
            return self.finish(at);
        }
        self.reply.abandon(&mut self.record, outcome);
        let (scheduled, record) = (self.scheduled, RequestRecord { end: at, ..self.record });
        Finished { scheduled, record, text: None, local_prompt_tokens: None, replies: Vec::new(), request: None }
    }
}
