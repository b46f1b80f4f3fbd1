//! What follows for a plan from the rows of its corpus.

use tailmark_core::{
    Arrivals, CallTime, CorpusConfig, CriticalPath, LengthDistribution, LoadModel, Nanos, Plan, Rate, RunLength,
    SessionStart, SteadyState, WeightedModel,
};

use crate::corpus::Corpus;
use crate::session_graph::{exchange, has_recorded_prompts, reply_length};
use crate::steady_state::Timelines;

/// An agent's sessions start part way by default if they have this many calls in a row on average, or last this long.
const LONG_SESSION_CALLS: f64 = 10.0;
const LONG_SESSION_SECS: f64 = 60.0;

/// The rows that a plan can reach. The others need not be tokenized.
pub fn reachable_rows(plan: &Plan, usage: &CorpusConfig) -> usize {
    let rows = match (plan.length, plan.warmup) {
        (RunLength::Requests(count), _) if !plan.vary_seed && !usage.no_repeat => count,
        (RunLength::Requests(count), RunLength::Requests(warmup)) if usage.no_repeat => {
            count.saturating_add(warmup).saturating_mul(plan.repeat.get().into())
        }
        _ => u64::MAX,
    };
    rows.try_into().unwrap_or(usize::MAX)
}

/// The tokens of each request's prompt with its history, and of its reply, which is `default` where the row has no length.
pub fn lengths<'a>(
    plan: &'a Plan,
    usage: &'a CorpusConfig,
    corpus: &'a Corpus,
    default: u32,
) -> impl Iterator<Item = (u32, u32)> {
    corpus.rows().iter().enumerate().flat_map(move |(at, row)| {
        let turns = corpus.turns(at);
        let is_recorded = has_recorded_prompts(row, turns);
        (0..turns.len()).scan(turns[0].prompt_tokens, move |next, turn| {
            let reply =
                if plan.target.api.generates() { reply_length(usage, row, &turns[turn], || default).0 } else { 0 };
            if is_recorded {
                return Some((turns[turn].prompt_tokens, reply));
            }
            let added = turns.get(turn..turn + 2).map_or([0; 2], |pair| exchange(plan, pair, reply));
            Some((std::mem::replace(next, added.into_iter().fold(*next, u32::saturating_add)), reply))
        })
    })
}

/// Fills in the plan's lengths, its models, and a replay's rate and length.
pub fn survey(plan: &mut Plan, usage: &mut CorpusConfig, corpus: &Corpus) {
    let rows = corpus.rows();
    let turns = || (0..rows.len()).map(|row| corpus.turns(row).len() as u32);
    (usage.rows, usage.requests) = (rows.len() as u64, turns().map(u64::from).sum());
    usage.most_turns = turns().max().unwrap_or(1);
    usage.has_branches = (0..rows.len()).any(|row| corpus.turns(row).iter().any(|turn| turn.after.is_some()));
    usage.steady_state = steady_state(plan, usage, corpus);
    let max_think = usage.think_cap(usage.steady_state.is_some()).unwrap_or(Nanos::MAX);
    let thinks = (0..rows.len()).flat_map(|row| corpus.turns(row).iter().skip(1).filter_map(|turn| turn.think));
    usage.mean_think_s = thinks.map(|think| think.min(max_think)).sum::<Nanos>().secs()
        / usage.requests.saturating_sub(usage.rows).max(1) as f64;
    usage.has_text = rows.iter().any(|row| row.has_text);
    usage.most_bytes = rows.iter().map(|row| row.bytes).max().unwrap_or(0);
    let extremes = |(min, max, reply): (u32, u32, u32), (prompt, own): (u32, u32)| {
        (min.min(prompt), max.max(prompt), reply.max(own))
    };
    let (min, max, reply) = lengths(plan, usage, corpus, plan.output_tokens.max()).fold((u32::MAX, 0, 0), extremes);
    (plan.prompt_tokens, usage.most_output_tokens) = (LengthDistribution::between(min, max), reply);
    let default = lengths(plan, usage, corpus, plan.output_tokens.mean().round() as u32);
    let sums = default.fold([0.0; 2], |[prompts, replies], (prompt, reply)| {
        [prompts + f64::from(prompt), replies + f64::from(reply)]
    });
    [usage.mean_prompt_tokens, usage.mean_output_tokens] = sums.map(|sum| sum / usage.requests as f64);
    if usage.own_model {
        own_models(plan, corpus);
    }
    if let LoadModel::Open { arrivals: Arrivals::Recorded(speed), cap, .. } = plan.shape {
        let times: Vec<_> = rows.iter().map(|row| row.time.unwrap_or_default().secs() / speed).collect();
        let (taken, requests) = replayed(plan.length, &times, corpus);
        let within =
            |from: usize| times[from..].partition_point(|time| *time <= times[from] + CorpusConfig::BURST.secs());
        usage.burst = (0..taken).map(within).max().unwrap_or(1) as u32;
        let rate = Rate::nearest(taken as f64 / times[taken - 1].max(CorpusConfig::BURST.secs()));
        (plan.shape, plan.length) =
            (LoadModel::Open { rate, arrivals: Arrivals::Recorded(speed), cap }, RunLength::Requests(requests));
    }
}

/// `None` where the sessions are to start at their beginning.
fn steady_state(plan: &Plan, usage: &CorpusConfig, corpus: &Corpus) -> Option<SteadyState> {
    let is_wanted = match usage.session_start {
        Some(start) => start == SessionStart::PartWay,
        None => corpus.rows().iter().any(|row| row.is_agent),
    };
    if !is_wanted || !plan.may_start_part_way() || usage.no_repeat || usage.most_turns == 1 {
        return None;
    }
    let timelines = Timelines { plan, usage, corpus, max_think: usage.think_cap(true) };
    let paths = timelines.paths();
    let mean = CriticalPath::mean(&paths);
    let is_long = mean.calls >= LONG_SESSION_CALLS || mean.seconds(CallTime::TYPICAL) >= LONG_SESSION_SECS;
    (is_long || usage.session_start.is_some()).then(|| timelines.steady_state(paths))
}

/// The rows and the requests of a replay that sends each once, and at most for `length`.
fn replayed(length: RunLength, times: &[f64], corpus: &Corpus) -> (usize, u64) {
    let (max_requests, end) = match length {
        RunLength::Requests(count) => (count, Nanos::MAX),
        RunLength::Time(span) => (u64::MAX, span),
    };
    let (mut rows, mut requests) = (0, 0);
    while rows < times.len() && requests < max_requests && (rows == 0 || times[rows] < end.secs()) {
        requests += corpus.turns(rows).len() as u64;
        rows += 1;
    }
    (rows, requests.min(max_requests))
}

/// In the corpus's order, and last the plan's own for rows that name none.
fn own_models(plan: &mut Plan, corpus: &Corpus) {
    let names = corpus.models().iter().chain([&plan.target.model]);
    let mut models: Vec<_> = names.map(|name| WeightedModel { name: name.clone(), weight: 0.0 }).collect();
    corpus.rows().iter().for_each(|row| models[row.model.map_or(corpus.models().len(), usize::from)].weight += 1.0);
    models.pop_if(|unnamed| unnamed.weight == 0.0);
    plan.target.models = models;
}
