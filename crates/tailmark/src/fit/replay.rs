//! A run's own requests, for a load that its plan can't make again: a corpus's, or replies that ended early.

use std::collections::BTreeMap;

use tailmark_core::random::mix;
use tailmark_core::{
    BackendError, Nanos, Phase, Plan, Prompt, PromptSegment, Request, RequestRecord, RequestSource, RequestStream,
    RunLength,
};

#[derive(Clone, Copy, Debug)]
struct Turn {
    due: Nanos,
    end: Nanos,
    prompt_tokens: u32,
    cached_tokens: u32,
    output_tokens: u32,
    stream: bool,
}

/// Past its last session it goes round, since a faster simulator needs more of them.
#[derive(Clone, Debug)]
pub struct Replay {
    pub plan: Plan,
    /// By sequence, session and turn.
    sequences: [Vec<Vec<Turn>>; 2],
}

impl Replay {
    pub fn new(plan: &Plan, records: &[RequestRecord]) -> Self {
        let mut sequences: [BTreeMap<u64, BTreeMap<u32, Turn>>; 2] = Default::default();
        for record in records {
            let output_tokens =
                record.output_tokens.filter(|_| record.succeeded()).unwrap_or(record.asked_output_tokens);
            let turn = Turn {
                due: record.due,
                end: record.end,
                prompt_tokens: record.prompt_tokens.unwrap_or(record.planned_prompt_tokens).max(1),
                cached_tokens: record.cached_tokens.unwrap_or(record.reusable_tokens),
                output_tokens: output_tokens.max(1),
                stream: !record.asked_whole,
            };
            let is_of_warmup = record.phase == Phase::Warmup || record.id >= Request::FIRST_OF_WARMUP;
            let session = record.id.saturating_sub(record.turn.into());
            sequences[usize::from(!is_of_warmup)].entry(session).or_default().insert(record.turn, turn);
        }
        let sequences =
            sequences.map(|sequence| sequence.into_values().map(|turns| turns.into_values().collect()).collect());
        Self { plan: plan.clone(), sequences }
    }

    /// One request that puts the shared beginning into the cache, where any request hit it.
    pub fn primer(&self) -> Option<Self> {
        let turns = self.sequences.iter().flatten().flatten();
        let longest = turns.max_by_key(|turn| turn.cached_tokens).filter(|it| it.cached_tokens > 0)?;
        let plan = Plan { warmup: RunLength::Requests(0), length: RunLength::Requests(1), ..Plan::default() };
        Some(Self { plan, sequences: [Vec::new(), vec![vec![Turn { output_tokens: 1, ..*longest }]]] })
    }

    /// With the session after it.
    fn session(&self, sequence: RequestStream, session: u64) -> Option<(&[Turn], &[Turn])> {
        let all = &self.sequences[sequence as usize];
        let at = session.checked_rem(all.len() as u64)? as usize;
        // The last has no successor, so the one before it lends its gap.
        Some((&all[at], &all[if at + 1 < all.len() { at + 1 } else { at.saturating_sub(1) }]))
    }
}

impl RequestSource for Replay {
    fn request(&self, sequence: RequestStream, session: u64, turn: u32) -> Option<Request> {
        let (turns, next) = self.session(sequence, session)?;
        let own = turns.get(turn as usize)?;
        let before = (turn as usize).checked_sub(1).map(|at| turns[at].end);
        Some(Request {
            id: Request::id_for(&self.plan, sequence, session, turn),
            sequence,
            session,
            turn,
            turns: turns.len() as u32,
            prompt_tokens: own.prompt_tokens,
            min_prompt_tokens: None,
            reusable_tokens: own.cached_tokens,
            output_tokens: own.output_tokens,
            may_end_early: false,
            stream: own.stream,
            hangs_up_after: None,
            gap: Nanos(next[0].due.0.abs_diff(turns[0].due.0).max(1000)),
            think: before.map_or(Nanos::ZERO, |end| own.due - end),
            keeps_reply: false,
            class: None,
            model: None,
            replica: None,
        })
    }

    fn render(&self, _: &Request, _: &[String]) -> Result<Prompt, BackendError> {
        Err(BackendError("records hold no text".into()))
    }

    /// All share one beginning, each for as many tokens as it found in the cache. The rest is its own.
    fn layout(&self, request: &Request) -> Result<Vec<PromptSegment>, BackendError> {
        let shared = request.reusable_tokens.min(request.prompt_tokens);
        let own =
            PromptSegment { key: mix(request.sequence as u64 + 1, request.id), tokens: request.prompt_tokens - shared };
        Ok(vec![PromptSegment { key: 0, tokens: shared }, own])
    }

    fn count_tokens(&self, _: &str) -> Option<u32> {
        None
    }
}
