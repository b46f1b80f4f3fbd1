//! Puts the questions, and shows how far they have come.

use std::sync::Arc;
use std::time::Instant;

use tailmark::{EvalRunner, EventSink, Limits};
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::{Backend, Nanos, Target, Warning, WarningCode};
use tailmark_http::Client;
use tailmark_store::files::{ReplyLog, Store};

use super::background::BackgroundRunner;
use crate::console::ProgressBar;
use crate::exit::CliError;
use crate::signals::Signals;

/// A server that has shown that it answers.
pub struct EvalConnection {
    pub(super) client: Client,
    /// With its secrets, unlike the inquiry's.
    pub target: Target,
    pub(super) timeout: Nanos,
    pub(super) guards: Limits,
    pub inquiry: EvalCommon,
    pub(super) background: Option<BackgroundRunner>,
}

pub struct EvalSession<'a> {
    interview: EvalRunner,
    background: Option<BackgroundRunner>,
    follower: ProgressBar<'a>,
    /// When it began, and how many were answered then.
    began: (Instant, u64),
}

impl<'a> EvalSession<'a> {
    /// `replies` are those of earlier sittings, and count towards the `planned`.
    pub fn open(
        contact: EvalConnection,
        store: &Store,
        mut replies: Replies,
        planned: usize,
        signals: &'a Signals,
    ) -> Result<Self, CliError> {
        let EvalConnection { client, target, timeout, guards, background, .. } = contact;
        replies.retain(|_, reply| reply.error.is_none());
        let began = (Instant::now(), replies.len() as u64);
        let (client, target, log) = (Arc::new(client), Arc::new(target), ReplyLog::open(store.path())?);
        let interview =
            EvalRunner { client, target, timeout, guards, log, replies, planned: planned as u64, unsaved: None };
        Ok(Self { interview, background, follower: ProgressBar::new(signals, 1, true), began })
    }

    /// One at a time, and without the background load.
    pub fn ask_alone(&mut self, inquiry: &mut EvalCommon, questions: impl Iterator<Item = EvalRequest>) {
        inquiry.stopped = inquiry.stopped.or_else(|| self.ask(questions, 1));
    }

    pub fn ask_under_load(
        &mut self,
        inquiry: &mut EvalCommon,
        questions: impl Iterator<Item = EvalRequest>,
        width: u32,
    ) {
        if inquiry.stopped.is_none() {
            inquiry.stopped = match self.background.take() {
                Some(busy) => busy.during(inquiry, || self.ask(questions, width)),
                None => self.ask(questions, width),
            };
        }
    }

    fn ask(&mut self, questions: impl Iterator<Item = EvalRequest>, width: u32) -> Option<tailmark_core::StopReason> {
        let (follower, (began, before), planned) = (&mut self.follower, self.began, self.interview.planned);
        self.interview.ask(questions, width as usize, &mut |done, failed| {
            let each = (done > before).then(|| began.elapsed().as_secs_f64() / (done - before) as f64);
            let left = each.map(|each| Nanos::from_secs((each * planned.saturating_sub(done) as f64).ceil() as u64));
            follower.status(|| tailmark_report::asking_line(done, planned, failed, left));
            !follower.is_interrupted()
        })
    }

    pub fn close(self, inquiry: &mut EvalCommon) -> Replies {
        self.follower.clear();
        let EvalRunner { client, guards, replies, unsaved, .. } = self.interview;
        inquiry.warnings.extend(client.server_change().as_deref().map(Warning::server_changed));
        inquiry.spent = inquiry.spent.plus(guards.budget.spent);
        inquiry.warnings.extend(unsaved.map(|error| Warning::new(WarningCode::CannotSave, error.to_string())));
        replies
    }
}
