//! Follows one window of a trial: how near each limit it comes, and whether it is so clearly lost that it can end.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{ErrorLimit, Nanos, Outcome, Phase, Plan, RequestRecord, RunLength, SloLimit, Tick};
use tailmark_stats::{Sorted, mean};

use crate::result::tune::TuneWindow;
use crate::statistic::{statistic, tail_share};
use crate::{Backlog, RequestSummary};

pub(super) const BACKLOG: &str = "backlog";
pub(super) const ERRORS: &str = "errors";

/// A metric further from its limit than this says no more about where the limit is crossed.
const RATIO_RANGE: [f64; 2] = [0.02, 20.0];
/// A window is lost once this share of all its requests is over a limit, beyond the share that the limit allows.
const LOST_SHARE: f64 = 0.15;
const MIN_LOST: f64 = 5.0;
/// A short window can end inside a loose limit while its queue grows, so waits may grow only by this share of the time.
const MAX_WAIT_GROWTH: f64 = 0.04;
/// A server has fallen behind when it serves less than this share of the rate.
const BEHIND: f64 = 0.9;
/// The gaps between chunks are thinned to about this many.
const MAX_GAPS: f64 = 200_000.0;

/// The values that one limit judges: requests, or gaps between chunks.
#[derive(Default)]
struct Values {
    measured: Vec<f64>,
    /// Of the warm-up and the drain. They count only in a window that is cut short.
    others: Vec<f64>,
    over: f64,
    sum: f64,
}

pub struct WindowWatch<'a> {
    plan: &'a Plan,
    backlog: Backlog<'a>,
    span: Nanos,
    /// The requests that the window should have.
    expected: f64,
    gap_stride: usize,
    gaps_seen: usize,
    /// By limit.
    values: Vec<Values>,
    /// Of each measured request, in seconds: when it was due, and its wait for a first token.
    waits: Vec<(f64, f64)>,
    /// In seconds, of every request that succeeded.
    ends: Vec<f64>,
    failed: f64,
    /// Of the measured replies that succeeded.
    replies: f64,
    tokens: f64,
    paces: Vec<f64>,
    /// Of the replies of a set length: the tokens that came, and those asked for.
    set_lengths: [f64; 2],
    longest_decode: Option<Nanos>,
    in_flight: Vec<f64>,
    now: Nanos,
    is_lost: bool,
}

impl<'a> WindowWatch<'a> {
    /// For an open loop whose length is a time.
    pub fn new(plan: &'a Plan) -> Self {
        let span = if let RunLength::Time(span) = plan.length { span } else { Nanos::MAX };
        let expected = plan.shape.rate().unwrap_or(0.0) * plan.mean_turns() * span.secs();
        Self {
            plan,
            backlog: Backlog::new(plan),
            span,
            expected,
            gap_stride: (expected * plan.mean_tokens().1 / MAX_GAPS).ceil().max(1.0) as usize,
            gaps_seen: 0,
            values: plan.slo.0.iter().map(|_| Values::default()).collect(),
            waits: Vec::new(),
            ends: Vec::new(),
            failed: 0.0,
            replies: 0.0,
            tokens: 0.0,
            paces: Vec::new(),
            set_lengths: [0.0; 2],
            longest_decode: None,
            in_flight: Vec::new(),
            now: Nanos::ZERO,
            is_lost: false,
        }
    }

    pub fn record(&mut self, record: &RequestRecord) {
        self.backlog.record(record);
        let (row, is_measured) = (RequestSummary::of(record), record.phase == Phase::Measured);
        let is_cut = record.outcome == Outcome::Unfinished;
        if is_cut && !is_measured {
            return;
        }
        let held_to = |latency| if is_cut { so_far(record, latency) } else { row.held_to(latency) };
        for (limit, values) in self.plan.slo.0.iter().zip(&mut self.values) {
            let mut add = |millis: f64| {
                if is_measured { &mut values.measured } else { &mut values.others }.push(millis);
                values.over += f64::from(millis > limit.limit.millis());
                values.sum += millis.min(RATIO_RANGE[1] * limit.limit.millis());
            };
            match (limit.metric.latency, held_to(limit.metric.latency)) {
                (_, None) => {}
                (Latency::Itl, Some(f64::INFINITY)) => {
                    (0..row.output_tokens.max(2) - 1).step_by(self.gap_stride).for_each(|_| add(f64::INFINITY));
                }
                (Latency::Itl, Some(worst)) if limit.metric.stat == Stat::Max => add(worst),
                (Latency::Itl, _) => {
                    let gaps = record.gaps().iter().skip(self.gaps_seen % self.gap_stride);
                    gaps.step_by(self.gap_stride).for_each(|gap| add(gap.millis()));
                }
                (_, Some(millis)) => add(millis),
            }
        }
        self.gaps_seen += 1;
        if record.succeeded() {
            self.ends.push(record.end.secs());
            let decode = record.end - record.start - record.ttft().unwrap_or_default();
            self.longest_decode = self.longest_decode.max(Some(decode));
        }
        if is_measured {
            let wait = held_to(Latency::Ttft).filter(|millis| millis.is_finite());
            self.waits.extend(wait.map(|millis| (record.due.secs(), millis / 1000.0)));
            self.failed += f64::from(row.failed);
        }
        if is_measured && record.succeeded() {
            (self.replies, self.tokens) = (self.replies + 1.0, self.tokens + f64::from(row.output_tokens));
            self.paces.extend(row.latency(Latency::Tpot));
            if !record.may_end_early {
                self.set_lengths[0] += f64::from(row.output_tokens);
                self.set_lengths[1] += f64::from(record.asked_output_tokens);
            }
        }
    }

    /// Whether the window may end now.
    pub fn tick(&mut self, tick: Tick) -> bool {
        self.backlog.tick(tick);
        self.now = tick.now;
        // A server that has just started may be slow, and still catch up before the window opens.
        let Some(start) = tick.window_start else { return false };
        if tick.now <= start + self.span {
            self.in_flight.push(tick.in_flight as f64);
        }
        let drain = tick.now - (start + self.span);
        let is_overdue = self.longest_decode.is_some_and(|decode| drain > self.span.max(decode + decode));
        let is_over = self.plan.slo.0.iter().zip(&self.values).any(|(limit, values)| self.is_over(limit, values));
        self.is_lost |= is_over || is_overdue || self.backlog.gross().is_some();
        self.is_lost
    }

    fn is_over(&self, limit: &SloLimit, values: &Values) -> bool {
        let seen = (values.measured.len() + values.others.len()) as f64;
        let all = match limit.metric.latency {
            Latency::Itl => self.expected * self.plan.mean_tokens().1 / self.gap_stride as f64,
            _ => self.expected,
        };
        let all = all.max(seen);
        match limit.metric.stat {
            Stat::Mean => values.over >= MIN_LOST && values.sum > 1.25 * limit.limit.millis() * all,
            stat => values.over >= MIN_LOST.max((tail_share(stat) + LOST_SHARE) * all),
        }
    }

    pub fn finish(mut self, is_probe: bool) -> TuneWindow {
        let (rate, turns) = (self.plan.shape.rate().unwrap_or(0.0), self.plan.mean_turns());
        let mut ratios = vec![(BACKLOG.to_string(), self.wait_growth()), (ERRORS.into(), self.errors())];
        for (limit, Values { mut measured, others, .. }) in self.plan.slo.0.iter().zip(std::mem::take(&mut self.values))
        {
            measured.extend(others.into_iter().filter(|_| self.is_lost));
            let bounded = measured.into_iter().map(|millis| (millis / limit.limit.millis()).min(1e6)).collect();
            ratios.extend(Sorted::new(bounded).map(|all| (limit.metric.key(), statistic(limit.metric.stat, &all))));
        }
        let passed = ratios.iter().all(|(_, ratio)| *ratio <= 1.0);
        if self.is_lost && passed {
            // It fell behind before any metric had crossed its limit.
            ratios[0].1 = 2.0;
        }
        let half = self.now.secs() / 2.0;
        // The second half leaves out the time before the first replies, and the whole is safer after a stall.
        let late = self.ends.iter().filter(|end| **end > half).count() as f64;
        let served = late.max(self.ends.len() as f64 / 2.0) / half / turns;
        let replies = self.replies.max(1.0);
        TuneWindow {
            rate,
            is_probe,
            load_s: self.now.secs(),
            ratios: ratios.into_iter().map(|(key, it)| (key, it.clamp(RATIO_RANGE[0], RATIO_RANGE[1]))).collect(),
            succeeded: self.replies as u64,
            failed: self.failed as u64,
            served: Some(served).filter(|served| self.is_lost && *served < BEHIND * rate),
            in_flight: mean(self.in_flight).unwrap_or(0.0),
            fill_s: self.backlog.fill().secs(),
            output_share: (self.set_lengths[1] > 0.0).then(|| self.set_lengths[0] / self.set_lengths[1]),
            output_tok_s: self.tokens / replies * rate * turns,
            tok_s_per_user: mean(self.paces).filter(|millis| *millis > 0.0).map(|millis| 1000.0 / millis),
        }
    }

    /// From the window's first third to its last, as a share of what is allowed.
    fn wait_growth(&mut self) -> f64 {
        self.waits.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (all, third) = (self.waits.len(), self.waits.len() / 3);
        let centre = |part: &[(f64, f64)]| mean(part.iter().map(|it| it.0)).zip(mean(part.iter().map(|it| it.1)));
        match centre(&self.waits[..third]).zip(centre(&self.waits[all - third..])) {
            // Where waits are long anyway, they also differ more by chance.
            Some(((from, first), (to, last))) => {
                (last - first) / (MAX_WAIT_GROWTH * (to - from) + first / 2.0).max(1e-3)
            }
            None => 0.0,
        }
    }

    fn errors(&self) -> f64 {
        let allowed = match self.plan.error_limit.unwrap_or_default() {
            ErrorLimit::Rate(share) => share * (self.waits.len() as f64 + self.failed),
            ErrorLimit::Count(count) => count as f64,
        };
        self.failed / allowed.max(0.5)
    }
}

/// The least that a request which was cut off would have been held to, in milliseconds.
fn so_far(record: &RequestRecord, latency: Latency) -> Option<f64> {
    let (age, gaps) = (record.end - record.start, record.gaps().iter().map(|gap| gap.millis()));
    match latency {
        Latency::Ttft | Latency::FirstAnswer => Some(record.ttft().unwrap_or(age).millis()),
        Latency::E2e => Some(age.millis()),
        Latency::Tpot => mean(gaps),
        Latency::Itl | Latency::WorstGap => gaps.reduce(f64::max),
        Latency::Session => None,
    }
}
