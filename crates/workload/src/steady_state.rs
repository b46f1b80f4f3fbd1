//! Where the sessions of a corpus stand at a random moment, which is where a run that starts part way finds them.
//!
//! Such a moment falls in a session in proportion to its duration, and evenly within it. Before any server has answered,
//! durations are those of [`CallTime::TYPICAL`].

use std::collections::BTreeSet;

use tailmark_core::{CallTime, CorpusConfig, CriticalPath, Nanos, Plan, SteadyState, ThinkTime};

use crate::corpus::Corpus;
use crate::session_graph::{has_recorded_prompts, reply_length, shared_prefix, waits_for};

/// A plan keeps no more, which is enough for percentiles.
const MAX_PATHS: usize = 100;
/// Tokens a second. It only decides which sessions are alike.
const TYPICAL_PREFILL_RATE: f64 = 10_000.0;
const SAMPLES_FOR_ESTIMATE: u64 = 256;
/// Steps of this share spread any number of moments evenly, so a few sessions are as fair a mix as they can be.
const GOLDEN_STEP: f64 = 0.618_033_988_749_895;

#[derive(Clone, Copy)]
pub(crate) struct Timelines<'a> {
    pub plan: &'a Plan,
    pub usage: &'a CorpusConfig,
    pub corpus: &'a Corpus,
    pub max_think: Option<Nanos>,
}

/// A time in a row's session.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub row: usize,
    offset: Nanos,
}

/// A session at a [`Moment`]. A call that has begun by then counts as done.
pub(crate) struct Progress {
    /// By turn.
    pub is_done: Vec<bool>,
    /// The turns that wait for no other, each with the time until it is due.
    pub next: Vec<(u32, Nanos)>,
    /// The done turns whose prompts later ones begin with.
    pub cached: BTreeSet<u32>,
}

impl Timelines<'_> {
    /// When each turn starts, and the path to the one that ends last.
    fn of(&self, row: usize) -> (Vec<Nanos>, CriticalPath) {
        let (turns, default) = (self.corpus.turns(row), self.plan.output_tokens.mean().round() as u32);
        let is_recorded = has_recorded_prompts(&self.corpus.rows()[row], turns);
        let seconds = |path: &CriticalPath| path.seconds(CallTime::TYPICAL);
        let longest = |a: CriticalPath, b: CriticalPath| if seconds(&b) > seconds(&a) { b } else { a };
        let (mut starts, mut paths) =
            (Vec::with_capacity(turns.len()), Vec::<CriticalPath>::with_capacity(turns.len()));
        for (turn, own) in (0..).zip(turns) {
            let mut path = waits_for(turns, turn).map(|it| paths[it as usize]).fold(CriticalPath::default(), longest);
            let recorded = own.think.unwrap_or_default().min(self.max_think.unwrap_or(Nanos::MAX));
            path.think_s += if turn == 0 { 0.0 } else { self.plan.think.map_or(recorded, ThinkTime::mean).secs() };
            if turn > 0 && self.plan.think.is_none() && self.usage.max_think.is_none() {
                path.cut_s += (own.think.unwrap_or_default() - recorded).secs();
            }
            starts.push(Nanos::from_secs_f64(seconds(&path)));
            let reusable = if turn > 0 && is_recorded { shared_prefix(turns, turn).1 } else { own.reusable_tokens };
            path.calls += 1.0;
            path.prompt_tokens += f64::from(own.prompt_tokens);
            path.new_tokens += f64::from(own.prompt_tokens.saturating_sub(reusable));
            path.output_tokens += f64::from(reply_length(self.usage, &self.corpus.rows()[row], own, || default).0);
            paths.push(path);
        }
        (starts, CriticalPath { sessions: 1, ..paths.into_iter().fold(CriticalPath::default(), longest) })
    }

    /// From the shortest session to the longest.
    pub fn paths(&self) -> Vec<CriticalPath> {
        let mut paths: Vec<_> = (0..self.corpus.rows().len()).map(|row| self.of(row).1).collect();
        let seconds =
            |path: &CriticalPath| path.seconds(CallTime::TYPICAL) + path.cut_s + path.new_tokens / TYPICAL_PREFILL_RATE;
        paths.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
        let groups = paths.len().min(MAX_PATHS);
        let edge = |group: usize| group * paths.len() / groups;
        (0..groups).map(|group| CriticalPath::mean(&paths[edge(group)..edge(group + 1)])).collect()
    }

    pub fn steady_state(&self, paths: Vec<CriticalPath>) -> SteadyState {
        let (mut requests, mut tokens) = (0.0, 0.0);
        for moment in self.moments(0.5, SAMPLES_FOR_ESTIMATE) {
            for turn in self.progress(moment).cached {
                requests += 1.0;
                tokens += f64::from(self.corpus.turns(moment.row)[turn as usize].prompt_tokens);
            }
        }
        let samples = SAMPLES_FOR_ESTIMATE as f64;
        SteadyState { paths, priming_requests: requests / samples, priming_tokens: tokens / samples }
    }

    /// Each has a turn still to come. The first lies at the share `first` of all sessions laid end to end.
    pub fn moments(&self, first: f64, count: u64) -> Vec<Moment> {
        let mut edges = vec![Nanos::ZERO];
        for row in 0..self.corpus.rows().len() {
            edges.push(edges[row] + self.of(row).0.into_iter().max().unwrap_or_default());
        }
        let total = edges[edges.len() - 1];
        let moment = |number: u64| {
            let at =
                Nanos(((first + number as f64 * GOLDEN_STEP).fract() * total.0 as f64) as u64).min(total - Nanos(1));
            let row = edges.partition_point(|edge| *edge <= at) - 1;
            Moment { row, offset: at - edges[row] }
        };
        (0..count).take_while(|_| !total.is_zero()).map(moment).collect()
    }

    pub fn progress(&self, Moment { row, offset }: Moment) -> Progress {
        let (turns, starts) = (self.corpus.turns(row), self.of(row).0);
        let is_done: Vec<_> = starts.iter().map(|start| *start <= offset).collect();
        let to_come = || (0..turns.len() as u32).filter(|turn| !is_done[*turn as usize]);
        let next = to_come().filter(|turn| waits_for(turns, *turn).all(|before| is_done[before as usize]));
        let bases = to_come().map(|turn| shared_prefix(turns, turn));
        Progress {
            next: next.map(|turn| (turn, starts[turn as usize] - offset)).collect(),
            cached: bases
                .filter(|(base, tokens)| *tokens > 0 && is_done[*base as usize])
                .map(|(base, _)| base)
                .collect(),
            is_done,
        }
    }
}
