//! Writes requests before they are due.

use tailmark_core::{BackendResult, LoadModel, Plan, Request, RequestSource, RequestStream, RunLength};

use super::in_flight::Prepared;
use super::shared::{PendingTurn, SharedState, State};
use crate::request::Template;

const MIN_READY: usize = 16;
/// Large requests shorten the queue, so that it holds about this many bytes at most.
const MAX_BYTES_READY: usize = 256 << 20;
/// A closed loop's users start only as fast as their prompts are written, which keeps them apart from then on.
const MAX_TEXT_READY_FOR_USERS: usize = 64 << 20;
const BYTES_PER_TOKEN: usize = 8;
/// The builder wakes for at most this many requests, so that on a shared core it never holds up a send for long.
const BATCH: usize = 16;

pub(super) struct RequestBuilder<'a> {
    shared: &'a SharedState<'a>,
    source: &'a dyn RequestSource,
    /// By replica.
    templates: Vec<Template<'a>>,
    tag: &'a str,
    can_count: bool,
    depth: usize,
    /// By sequence. `None` once the source has no more.
    next_session: [Option<u64>; 2],
}

/// Of a first turn, overestimated rather than under.
fn request_bytes(plan: &Plan) -> usize {
    let tokens = (plan.max_tokens().0 as usize).min(4 * plan.mean_tokens().0 as usize) + 100;
    let pixels = plan.images.map_or(0, |it| it.count.get() as usize * (it.size.width * it.size.height) as usize);
    (BYTES_PER_TOKEN * tokens + pixels / 4).max(plan.corpus.as_ref().map_or(0, |corpus| corpus.most_bytes as usize / 4))
}

impl<'a> RequestBuilder<'a> {
    pub fn new(shared: &'a SharedState<'a>, source: &'a dyn RequestSource, tag: &'a str) -> Self {
        let plan = shared.plan;
        let wanted =
            if shared.shape.rate().is_some() { plan.burst() } else { shared.shape.width().unwrap_or(0) as usize };
        let is_closed = matches!(shared.shape, LoadModel::Closed { .. });
        let max_bytes = if is_closed && plan.images.is_none() { MAX_TEXT_READY_FOR_USERS } else { MAX_BYTES_READY };
        let depth = (wanted + MIN_READY).min(max_bytes / request_bytes(plan)).max(2);
        shared.lock().low_water = depth - (depth / 2).min(BATCH);
        let templates =
            shared.target.replicas.iter().map(|replica| Template::new(replica.connector, &plan.target)).collect();
        let can_count = source.count_tokens("").is_some();
        Self { shared, source, templates, tag, can_count, depth, next_session: [None; 2] }
    }

    pub fn run(&mut self) -> BackendResult<()> {
        let _ending = self.shared.end_on_drop();
        while !self.shared.is_over() {
            self.shared.wait_for_refill(|state| self.emptiest_sequence(state, state.low_water + 1).is_some());
            self.fill()?;
        }
        Ok(())
    }

    /// Begins anew where the schedule stands.
    pub fn prime(&mut self) -> BackendResult<()> {
        let mut state = self.shared.lock();
        state.ready = Default::default();
        self.next_session = [RequestStream::Warmup, RequestStream::Main]
            .map(|sequence| self.own_from(state.schedule.next_session(sequence)));
        drop(state);
        self.fill()
    }

    fn fill(&mut self) -> BackendResult<()> {
        while !self.shared.is_over() {
            let mut state = self.shared.lock();
            // A later turn may be due already.
            let (unwritten, sequence) =
                (state.take_unwritten(self.shared.now()), self.emptiest_sequence(&state, self.depth));
            let unwanted =
                state.warmup_is_over.then(|| std::mem::take(&mut state.ready[RequestStream::Warmup as usize]));
            drop((state, unwanted));
            match (unwritten, sequence) {
                (Some(unwritten), _) => self.write_later_turn(unwritten)?,
                (None, Some(sequence)) => self.write_first_turn(sequence)?,
                (None, None) => break,
            }
        }
        Ok(())
    }

    fn write_first_turn(&mut self, sequence: RequestStream) -> BackendResult<()> {
        let request =
            self.next_session[sequence as usize].and_then(|session| self.source.request(sequence, session, 0));
        self.next_session[sequence as usize] = request.and_then(|request| self.own_from(request.session + 1));
        if let Some(request) = request {
            let prepared = self.prepare(&request, Vec::new())?;
            self.shared.lock().ready[sequence as usize].push_back(prepared);
        }
        Ok(())
    }

    fn own_from(&self, session: u64) -> Option<u64> {
        (session..).find(|session| self.shared.plan.owns(*session))
    }

    fn write_later_turn(&self, unwritten: PendingTurn) -> BackendResult<()> {
        let PendingTurn { request, earlier_replies: mut replies, last_reply } = unwritten;
        replies.extend(last_reply.map(|reply| reply.and_then(|text| text.answer()).unwrap_or_default()));
        let prepared = self.prepare(&request, replies)?;
        self.shared.lock().ready_turns.insert(request.id, prepared);
        Ok(())
    }

    fn prepare(&self, request: &Request, replies: Vec<String>) -> BackendResult<Prepared> {
        let prompt = self.source.render(request, &replies)?;
        let id =
            format!("{}-{}{}", self.tag, if request.sequence == RequestStream::Warmup { "w" } else { "" }, request.id);
        let template = &self.templates[request.replica.map_or(0, usize::from)];
        Ok(Prepared {
            id: request.id,
            local_prompt_tokens: prompt.tokens,
            bytes: template.fill(prompt, request, Some(&id)),
            keeps_text: self.can_count || request.keeps_reply,
            replies,
        })
    }

    /// Of the sequences that have more to send and fewer than `level` ready.
    fn emptiest_sequence(&self, state: &State, level: usize) -> Option<RequestStream> {
        let plan = self.shared.plan;
        let has_more = |sequence: RequestStream, extent| match (self.next_session[sequence as usize], extent) {
            _ if sequence == RequestStream::Warmup && state.warmup_is_over => false,
            (Some(session), RunLength::Requests(count)) => session < count,
            (session, _) => session.is_some(),
        };
        let ready = |sequence: &RequestStream| state.ready[*sequence as usize].len();
        let sequences = [(RequestStream::Warmup, plan.warmup), (RequestStream::Main, plan.length)].into_iter();
        sequences
            .filter(|(sequence, extent)| has_more(*sequence, *extent) && ready(sequence) < level)
            .map(|(sequence, _)| sequence)
            .min_by_key(ready)
    }
}
