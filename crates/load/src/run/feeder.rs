//! Writes requests before they are due.

use tailmark_record::{Extent, Lane, Source};

use super::board::{Board, State};
use super::exchange::Prepared;
use crate::decode::Reply;
use crate::request::Template;

/// An open loop has this many seconds of arrivals ready.
const AHEAD_SECS: f64 = 0.5;
const FEWEST_READY: usize = 16;
/// Long prompts shorten the queue, so that it holds about this many tokens at most.
const MOST_TOKENS_READY: usize = 32_000_000;
/// The feeder wakes for at most this many requests, so that on a shared core it never holds up a send for long.
const BATCH: usize = 16;

pub(super) struct Feeder<'a> {
    board: &'a Board<'a>,
    source: &'a dyn Source,
    template: Template,
    tag: &'a str,
    keep_text: bool,
    depth: usize,
    next_id: [u64; 2],
}

impl<'a> Feeder<'a> {
    pub fn new(board: &'a Board<'a>, source: &'a dyn Source, tag: &'a str) -> Self {
        let plan = board.plan;
        let burst = plan.shape.rate().map_or(0, |rate| (rate * AHEAD_SECS) as usize);
        let width = plan.shape.width().filter(|_| burst == 0).unwrap_or(0) as usize;
        let tokens = plan.prompt_tokens.most() as usize + 3 * plan.output_tokens.most().min(16_384) as usize + 500;
        let depth = (burst.max(width) + FEWEST_READY).min(MOST_TOKENS_READY / tokens).max(2);
        board.lock().low_water = depth - (depth / 2).min(BATCH);
        let template = Template::new(board.setting.route, &plan.target);
        Self { board, source, template, tag, keep_text: source.count_tokens("").is_some(), depth, next_id: [0; 2] }
    }

    pub fn run(&mut self) {
        let _ending = self.board.end_on_drop();
        while !self.board.is_over() {
            self.board.wait_for_hunger(|state| self.emptiest_lane(state, state.low_water + 1).is_some());
            self.fill();
        }
    }

    pub fn fill(&mut self) {
        while !self.board.is_over() {
            let Some(lane) = self.emptiest_lane(&self.board.lock(), self.depth) else { break };
            let request = self.source.request(lane, self.next_id[lane as usize]);
            let prompt = self.source.render(&request);
            let id = format!("{}-{}{}", self.tag, if lane == Lane::Warmup { "w" } else { "" }, request.id);
            let prepared = Prepared {
                bytes: self.template.fill(Some(&id), &prompt.text, request.output_tokens),
                reply: Reply::new(self.board.plan.target.api, request.output_tokens, self.keep_text),
                local_prompt_tokens: prompt.tokens,
            };
            self.next_id[lane as usize] += 1;
            self.board.lock().ready[lane as usize].push_back(prepared);
        }
    }

    /// Of the lanes that have more to send and fewer than `level` ready.
    fn emptiest_lane(&self, state: &State, level: usize) -> Option<Lane> {
        let plan = self.board.plan;
        let has_more = |lane: Lane, extent| match extent {
            _ if lane == Lane::Warmup && state.warmup_is_over => false,
            Extent::Requests(count) => self.next_id[lane as usize] < count,
            Extent::Time(_) => true,
        };
        let ready = |lane: &Lane| state.ready[*lane as usize].len();
        let lanes = [(Lane::Warmup, plan.warmup), (Lane::Main, plan.length)].into_iter();
        lanes
            .filter(|(lane, extent)| has_more(*lane, *extent) && ready(lane) < level)
            .map(|(lane, _)| lane)
            .min_by_key(ready)
    }
}
