//! One run along its own clock.

use std::ops::Range;

use tailmark_core::{Nanos, Outcome, Phase, RequestRecord, TelemetrySample, Throttle, Window};

use super::gauges::{Gauge, SLICES, TimeSeries, peaks, throttling, traces};
use crate::run::add_stalls;

const MAX_SPANS: usize = 48;
const MAX_STALLS_PER_SPAN: usize = 24;

pub struct RunTimeline {
    /// The run's number.
    pub run: usize,
    pub window: Option<Window>,
    pub end: Nanos,
    pub traces: Vec<TimeSeries>,
    pub throttling: Vec<(Throttle, Vec<Window>)>,
    /// The requests around the longest stall, or else around the slowest request, in the order of their starts.
    pub spans: Vec<RequestSpan>,
    pub longest_stall: Option<Window>,
    pub requests: usize,
}

#[derive(Clone)]
pub struct RequestSpan {
    pub id: u64,
    pub phase: Phase,
    pub failed: bool,
    pub start: Nanos,
    pub first_token: Option<Nanos>,
    pub end: Nanos,
    pub prompt_tokens: u32,
    /// The longest ones.
    pub stalls: Vec<Window>,
}

/// Takes a run's records and samples.
#[derive(Default)]
pub struct RunTimelineBuilder {
    /// Each with its place in `stalls`.
    spans: Vec<(RequestSpan, Range<usize>)>,
    stalls: Vec<Window>,
    samples: Vec<TelemetrySample>,
}

impl RunTimelineBuilder {
    pub fn add(&mut self, record: &RequestRecord) {
        // Some tools' files give a request's latencies, but not when it was sent.
        if record.untimed {
            return;
        }
        let first = self.stalls.len();
        add_stalls(record, &mut self.stalls);
        let span = RequestSpan {
            id: record.id,
            phase: record.phase,
            failed: matches!(record.outcome, Outcome::Failed { .. }),
            start: record.start,
            first_token: record.ttft().map(|ttft| record.start + ttft),
            end: record.end.max(record.start + record.e2e().unwrap_or_default()),
            prompt_tokens: record.prompt_tokens.unwrap_or(record.planned_prompt_tokens),
            stalls: Vec::new(),
        };
        self.spans.push((span, first..self.stalls.len()));
    }

    pub fn add_sample(&mut self, sample: TelemetrySample) {
        self.samples.push(sample);
    }

    /// `None` without any request.
    pub fn finish(mut self, run: usize, window: Option<Window>) -> Option<RunTimeline> {
        let end = self.spans.iter().map(|(span, _)| span.end).max()?.max(Nanos(1));
        self.samples.retain(|sample| sample.at <= end);
        self.samples.sort_by_key(|sample| sample.at);
        let spans = || self.spans.iter().map(|(span, _)| span);
        let trace = |gauge, points| TimeSeries { gauge, name: String::new(), points };
        let waits = spans().filter_map(|span| Some((span.start, (span.first_token? - span.start).millis())));
        let mut all = vec![trace(Gauge::InFlight, occupancy(spans().map(|span| (span.start, span.end)), end))];
        if spans().any(|span| span.first_token.is_some()) {
            let waiting = spans().map(|span| (span.start, span.first_token.unwrap_or(span.end)));
            all.push(trace(Gauge::BeforeFirstToken, occupancy(waiting, end)));
            all.push(trace(Gauge::SlowestFirstToken, peaks(waits, end)));
        }
        all.extend(traces(&self.samples, end));
        let ((spans, longest_stall), throttling) = (self.neighbours(), throttling(&self.samples, end));
        let requests = self.spans.len();
        Some(RunTimeline { run, window, end, traces: all, throttling, spans, longest_stall, requests })
    }

    fn neighbours(&self) -> (Vec<RequestSpan>, Option<Window>) {
        let longest = |stalls: &Range<usize>| self.stalls[stalls.clone()].iter().copied().max_by_key(|it| it.span());
        let weight = |(span, stalls): &&(RequestSpan, Range<usize>)| {
            (span.phase == Phase::Measured, longest(stalls).map(Window::span), span.end - span.start)
        };
        let Some(anchor @ (centre, stalls)) = self.spans.iter().max_by_key(weight) else { return (Vec::new(), None) };
        let stall = longest(stalls);
        let moment = stall.map_or(centre.first_token.unwrap_or(centre.start), |stall| stall.to);
        let mut near: Vec<_> = self.spans.iter().collect();
        near.select_nth_unstable_by_key(MAX_SPANS.min(self.spans.len()) - 1, |entry @ (span, _)| {
            let apart = (span.start - moment).max(moment - span.end);
            (!std::ptr::eq(*entry, anchor), apart, span.start.0.abs_diff(centre.start.0))
        });
        near.truncate(MAX_SPANS);
        near.sort_by_key(|(span, _)| (span.start, span.id));
        let whole = |(span, stalls): &(RequestSpan, Range<usize>)| {
            let mut stalls = self.stalls[stalls.clone()].to_vec();
            stalls.sort_by_key(|stall| std::cmp::Reverse(stall.span()));
            stalls.truncate(MAX_STALLS_PER_SPAN);
            RequestSpan { stalls, ..span.clone() }
        };
        (near.into_iter().map(whole).collect(), stall)
    }
}

/// The mean number of `spans` that are open in each slice.
fn occupancy(spans: impl Iterator<Item = (Nanos, Nanos)>, end: Nanos) -> Vec<(f64, f64)> {
    let width = end.secs() / SLICES as f64;
    // An edge changes the rest of its own slice, and all later ones whole.
    let (mut own, mut later) = ([0.0; SLICES], [0.0; SLICES]);
    for (edge, sign) in spans.flat_map(|(from, to)| [(from, 1.0), (to, -1.0)]) {
        let place = edge.secs() / width;
        let slice = (place as usize).min(SLICES - 1);
        own[slice] += sign * (slice as f64 + 1.0 - place);
        later[slice] += sign;
    }
    let mut open = 0.0;
    let mean = |slice: usize| {
        let mean: f64 = open + own[slice];
        open += later[slice];
        // Rounding leaves a tiny value where nothing is open.
        ((slice as f64 + 0.5) * width, (mean * 1e6).round().max(0.0) / 1e6)
    };
    (0..SLICES).map(mean).collect()
}
