//! The tokens and completions that fell inside a run's window.
//!
//! The window is known only at the end. It holds every measured request's due time, though, so a reply that lies
//! between two of those is summed at once, and only those near its edges are kept.

use std::collections::BTreeMap;

use tailmark_core::{Nanos, Outcome, Phase, Plan, RequestRecord, RunLength, Warning, WarningCode, Window, metric};
use tailmark_util::text::percent;

use crate::result::Metrics;

const COARSE: f64 = 0.03;

#[derive(Default)]
pub(super) struct ThroughputWindow {
    /// The window opens no sooner.
    warmup_ends: Nanos,
    /// A stretch that the window is sure to hold.
    surely_inside: Option<Window>,
    /// By their ends and the order in which they came, each with whether it met the SLO.
    recent: BTreeMap<(Nanos, u64), (RequestRecord, bool)>,
    added: u64,
    near_an_edge: Vec<(RequestRecord, bool)>,
    inside: Inside,
}

#[derive(Default)]
struct Inside {
    completions: f64,
    /// All the tokens of those completions, wherever they fell.
    completed_tokens: f64,
    /// The tokens inside, were each reply's spread evenly from its start to its end.
    spread_tokens: f64,
    prompt_tokens: f64,
    output_tokens: f64,
    /// Of measured requests, and of those of them that met the SLO.
    measured_tokens: f64,
    good_tokens: f64,
    chunks: f64,
    /// Of replies that the run's end cut off before they were counted.
    unfinished_chunks: f64,
    lacks_prompt_counts: bool,
    lacks_output_counts: bool,
}

impl ThroughputWindow {
    pub fn new(plan: &Plan) -> Self {
        match plan.warmup {
            RunLength::Time(warmup_ends) if plan.imported.is_none() => Self { warmup_ends, ..Self::default() },
            _ => Self::default(),
        }
    }

    pub fn add(&mut self, record: RequestRecord, is_good: bool) {
        if record.phase == Phase::Measured {
            let known = self.surely_inside.unwrap_or(Window { from: record.start, to: record.due });
            self.surely_inside = Some(Window { from: known.from.min(record.start), to: known.to.max(record.due) });
        }
        let is_past = record.phase == Phase::Warmup && record.end < self.warmup_ends;
        if matches!(record.outcome, Outcome::Ok | Outcome::Unfinished) && !is_past {
            self.recent.insert((record.end, self.added), (record, is_good));
            self.added += 1;
        }
        let Some(known) = self.surely_inside else { return };
        while let Some(first) = self.recent.first_entry().filter(|first| first.key().0 <= known.to) {
            let (record, is_good) = first.remove();
            if record.start >= known.from {
                self.inside.add(&record, is_good, Window { to: Nanos::MAX, ..known });
            } else {
                self.near_an_edge.push((record, is_good));
            }
        }
    }

    /// Gives the rates that the window's edges may have moved, each with the share by which.
    pub fn report(mut self, window: Window, plan: &Plan, metrics: &mut Metrics) -> BTreeMap<String, f64> {
        for (record, is_good) in self.near_an_edge.iter().chain(self.recent.values()) {
            self.inside.add(record, *is_good, window);
        }
        let inside = self.inside;
        let unfinished =
            if inside.chunks > 0.0 { inside.unfinished_chunks * inside.output_tokens / inside.chunks } else { 0.0 };
        let rate = |amount: f64| amount / window.span().secs();
        let output = (!inside.lacks_output_counts && plan.target.api.generates())
            .then(|| rate(inside.output_tokens + unfinished));
        let input = (!inside.lacks_prompt_counts).then(|| rate(inside.prompt_tokens));
        metrics.set(metric::REQUEST_RATE, rate(inside.completions));
        metrics.set(metric::THROUGHPUT, output);
        metrics.set(metric::INPUT_THROUGHPUT, input);
        metrics.set(metric::TOTAL_THROUGHPUT, output.zip(input).map(|(output, input)| output + input));
        // The warm-up's tokens in the window stand in for the measured ones that fall after it, so they take their share.
        let of_tokens = (inside.measured_tokens > 0.0).then(|| inside.good_tokens / inside.measured_tokens);
        let good_share = of_tokens.or(metrics.get(metric::SLO_SHARE)).filter(|_| !plan.slo.is_empty());
        metrics.set(metric::GOODPUT, output.and(good_share).map(|share| rate(share * inside.output_tokens)));

        if output.is_some() { inside.edge_errors(plan) } else { BTreeMap::new() }
    }
}

impl Inside {
    /// Replies that end together are in a window all or not at all, and a run's repeats are all cut at the same place.
    fn edge_errors(&self, plan: &Plan) -> BTreeMap<String, f64> {
        let off =
            |count: f64, truth: f64| Some((count / truth - 1.0).abs()).filter(|it| *it > COARSE && it.is_finite());
        // In an open loop a reply's time may be mostly waiting, over which its tokens were not made.
        let is_steady =
            plan.shape.rate().is_none() && matches!(plan.length, RunLength::Time(_)) && self.unfinished_chunks == 0.0;
        let of_tokens = off(self.output_tokens, self.spread_tokens).filter(|_| is_steady);
        let of_replies = off(self.completed_tokens, if is_steady { self.spread_tokens } else { self.output_tokens });
        let errors = [
            (metric::THROUGHPUT, of_tokens),
            (metric::GOODPUT, of_tokens),
            (metric::REQUEST_RATE, of_replies),
            (metric::INPUT_THROUGHPUT, of_replies),
            (metric::TOTAL_THROUGHPUT, of_replies),
        ];
        errors.into_iter().filter_map(|(key, error)| Some((key.into(), error?))).collect()
    }

    fn add(&mut self, record: &RequestRecord, is_good: bool, window: Window) {
        let (chunks, all_chunks) = chunks_of(record, window);
        if record.outcome == Outcome::Unfinished {
            self.unfinished_chunks += chunks;
            return;
        }
        let holds = |offset: Option<Nanos>| window.holds(offset.map_or(record.end, |offset| record.start + offset));
        let has_ended = holds(record.e2e());
        // Servers don't say how many tokens a chunk holds, so a reply's are spread evenly over its chunks.
        let share = if record.chunk_gaps.is_empty() { f64::from(has_ended) } else { chunks / all_chunks };
        let tokens = share * f64::from(record.output_tokens.unwrap_or(0));
        self.completions += f64::from(has_ended);
        self.completed_tokens += f64::from(has_ended) * f64::from(record.output_tokens.unwrap_or(0));
        let end = record.e2e().map_or(record.end, |e2e| record.start + e2e);
        let overlap =
            (end.min(window.to) - record.start.max(window.from)).secs() / (end - record.start).secs().max(1e-9);
        self.spread_tokens += overlap * f64::from(record.output_tokens.unwrap_or(0));
        self.chunks += chunks;
        self.output_tokens += tokens;
        if record.phase == Phase::Measured {
            self.measured_tokens += tokens;
            self.good_tokens += if is_good { tokens } else { 0.0 };
        }
        self.lacks_output_counts |= share > 0.0 && record.output_tokens.is_none();
        if holds(record.chunk_gaps.first().copied()) {
            self.prompt_tokens += f64::from(record.prompt_tokens.unwrap_or(0));
            self.lacks_prompt_counts |= record.prompt_tokens.is_none();
        }
    }
}

/// Those inside `window`, and all. Where only a reply's ends are known, its tokens are taken to come evenly between them.
fn chunks_of(record: &RequestRecord, window: Window) -> (f64, f64) {
    if let (true, [first, rest], Some(tokens @ 1..)) = (record.ends_only, &record.chunk_gaps[..], record.output_tokens)
    {
        let (from, tokens) = (record.start + *first, f64::from(tokens));
        let share = ((from + *rest).min(window.to) - from.max(window.from)).secs() / rest.secs().max(1e-9);
        return (f64::from(window.holds(from)) + share * (tokens - 1.0), tokens);
    }
    (record.chunk_times().filter(|time| window.holds(*time)).count() as f64, record.chunk_gaps.len() as f64)
}

pub(super) fn warning(edge_errors: &BTreeMap<String, f64>) -> Option<Warning> {
    let named = [(metric::THROUGHPUT, "its throughput"), (metric::REQUEST_RATE, "its completions and input rate")];
    let part = |(key, what)| Some(format!("{what} by about {}", percent(*edge_errors.get(key)?)));
    let parts: Vec<_> = named.into_iter().filter_map(part).collect();
    let message =
        format!("the window's edges cut through replies, which may move {}; measure for longer", parts.join(", and "));
    (!parts.is_empty()).then(|| Warning::new(WarningCode::CoarseWindow, message).about(edge_errors.keys()))
}
