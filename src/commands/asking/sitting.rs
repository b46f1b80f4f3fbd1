//! Puts the questions, and shows how far they have come.

use std::sync::Arc;
use std::time::Instant;

use tailmark_lab::{Guards, Interview, Listener};
use tailmark_load::Client;
use tailmark_record::quality::{Inquiry, Question, Replies};
use tailmark_record::store::{ReplyLog, Store};
use tailmark_record::{Backend, Nanos, Target, Warning, WarningCode};

use super::background::Busy;
use crate::console::Follower;
use crate::exit::Fault;
use crate::signals::Signals;

/// A server that has shown that it answers.
pub struct Contact {
    pub(super) client: Client,
    /// With its secrets, unlike the inquiry's.
    pub target: Target,
    pub(super) timeout: Nanos,
    pub(super) guards: Guards,
    pub inquiry: Inquiry,
    pub(super) background: Option<Busy>,
}

pub struct Sitting<'a> {
    interview: Interview,
    background: Option<Busy>,
    follower: Follower<'a>,
    /// When it began, and how many were answered then.
    began: (Instant, u64),
}

impl<'a> Sitting<'a> {
    /// `replies` are those of earlier sittings, and count towards the `planned`.
    pub fn open(
        contact: Contact,
        store: &Store,
        mut replies: Replies,
        planned: usize,
        signals: &'a Signals,
    ) -> Result<Self, Fault> {
        let Contact { client, target, timeout, guards, background, .. } = contact;
        replies.retain(|_, reply| reply.error.is_none());
        let began = (Instant::now(), replies.len() as u64);
        let (client, target, log) = (Arc::new(client), Arc::new(target), ReplyLog::open(store.path())?);
        let interview =
            Interview { client, target, timeout, guards, log, replies, planned: planned as u64, unsaved: None };
        Ok(Self { interview, background, follower: Follower::new(signals, 1, true), began })
    }

    /// One at a time, and without the background load.
    pub fn ask_alone(&mut self, inquiry: &mut Inquiry, questions: impl Iterator<Item = Question>) {
        inquiry.stopped = inquiry.stopped.or_else(|| self.ask(questions, 1));
    }

    pub fn ask_under_load(&mut self, inquiry: &mut Inquiry, questions: impl Iterator<Item = Question>, width: u32) {
        if inquiry.stopped.is_none() {
            inquiry.stopped = match self.background.take() {
                Some(busy) => busy.during(inquiry, || self.ask(questions, width)),
                None => self.ask(questions, width),
            };
        }
    }

    fn ask(&mut self, questions: impl Iterator<Item = Question>, width: u32) -> Option<tailmark_record::Stop> {
        let (follower, (began, before), planned) = (&mut self.follower, self.began, self.interview.planned);
        self.interview.ask(questions, width as usize, &mut |done, failed| {
            let each = (done > before).then(|| began.elapsed().as_secs_f64() / (done - before) as f64);
            let left = each.map(|each| Nanos::from_secs((each * planned.saturating_sub(done) as f64).ceil() as u64));
            follower.status(|| tailmark_report::asking_line(done, planned, failed, left));
            !follower.is_interrupted()
        })
    }

    pub fn close(self, inquiry: &mut Inquiry) -> Replies {
        self.follower.clear();
        let Interview { client, guards, replies, unsaved, .. } = self.interview;
        inquiry.warnings.extend(client.server_change().as_deref().map(Warning::server_changed));
        inquiry.spent = inquiry.spent.plus(guards.budget.spent);
        inquiry.warnings.extend(unsaved.map(|error| Warning::new(WarningCode::CannotSave, error.to_string())));
        replies
    }
}
