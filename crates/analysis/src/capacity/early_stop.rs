//! Follows a window of a search, and ends it as soon as its outcome is clear.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{ErrorKind, Nanos, Outcome, Phase, Plan, RequestRecord, RunLength, SloLimit, Tick};

use super::implied::WindowLog;
use super::search::PlannedStep;
use crate::backlog::dispersion;
use crate::result::capacity::TailCount;
use crate::statistic::tail_share;
use crate::{Backlog, BacklogGrowth, RequestSummary};

/// A window is ample once this much of it has passed with this many requests, and each metric is under this share of
/// its limit.
const AMPLE_SHARE: f64 = 0.125;
const AMPLE_REQUESTS: f64 = 10.0;
const AMPLE_PRESSURE: f64 = 0.85;
/// The requests yet to come are taken to be this many deviations above their expected number.
const DEVIATIONS: f64 = 3.0;
/// A closed loop's pace is known after this much of its window, and may yet rise by this factor.
const PACE_KNOWN: f64 = 0.1;
const PACE_RISE: f64 = 1.25;
/// A window that measures goes on until this much more than the allowed share is over a limit, or a mean is this many
/// times its limit.
const HOPELESS: (f64, f64) = (0.25, 2.0);
/// An outage has this many failures in a row, over at least this time.
const OUTAGE: (u32, Nanos) = (3, Nanos::from_secs(10));

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum EarlyStopReason {
    /// No outcome of the remaining requests could bring the limit at this place back.
    Lost(usize),
    Backlog(BacklogGrowth),
    Ample,
    /// The server fails every request, even while it holds none.
    Outage,
}

/// The values that one limit judges: requests, or gaps between chunks.
#[derive(Clone, Copy, Default)]
pub(super) struct Score {
    pub values: f64,
    pub over: f64,
    /// Of those over, the ones of failed requests.
    pub failed: f64,
    near: f64,
    sum: f64,
}

impl Score {
    fn add(&mut self, millis: f64, count: f64, limit: &SloLimit, has_failed: bool) {
        let limit = limit.limit.millis();
        self.values += count;
        self.over += if millis > limit { count } else { 0.0 };
        self.failed += if has_failed { count } else { 0.0 };
        self.near += if millis > AMPLE_PRESSURE * limit { count } else { 0.0 };
        self.sum += millis * count;
    }

    /// Were there `scale` times as many values in the end, and all the others instant.
    fn is_lost(&self, limit: &SloLimit, scale: f64, measures: bool) -> bool {
        // Failures say nothing of how much load is too much.
        let (share, factor) = if measures && 2.0 * self.failed < self.over { HOPELESS } else { (0.0, 1.0) };
        match limit.metric.stat {
            stat @ Stat::Percentile(_) => self.over > (tail_share(stat) + share) * self.values * scale + 1.0,
            Stat::Mean => self.sum > factor * limit.limit.millis() * self.values * scale,
            Stat::Max => self.over > 0.0,
        }
    }

    fn is_ample(&self, limit: &SloLimit) -> bool {
        match limit.metric.stat {
            // Only a whole window gives the times of its sessions.
            _ if limit.metric.latency == Latency::Session => false,
            Stat::Mean => self.sum <= AMPLE_PRESSURE * limit.limit.millis() * self.values,
            stat @ (Stat::Percentile(_) | Stat::Max) => self.near <= tail_share(stat) * self.values,
        }
    }
}

pub struct EarlyStop<'a> {
    plan: &'a Plan,
    planned: PlannedStep,
    pub(super) log: WindowLog<'a>,
    pub(super) backlog: Backlog<'a>,
    /// By limit.
    pub(super) scores: Vec<Score>,
    pub(super) throttled: u64,
    reply_tokens: f64,
    measured: f64,
    /// The failures since the last sign of life, and when they began.
    streak: Option<(u32, Nanos)>,
    /// The plan's requests a second, and their dispersion.
    arrivals: (Option<f64>, f64),
    is_window_judged: bool,
    window_start: Option<Nanos>,
    pub(super) reason: Option<EarlyStopReason>,
    pub(super) now: Nanos,
}

impl<'a> EarlyStop<'a> {
    /// `plan` is [`PlannedStep::plan`].
    pub fn new(plan: &'a Plan, planned: PlannedStep) -> Self {
        Self {
            plan,
            planned,
            log: WindowLog::new(plan),
            backlog: Backlog::new(plan),
            scores: vec![Score::default(); plan.slo.0.len()],
            throttled: 0,
            reply_tokens: plan.mean_tokens().1,
            measured: 0.0,
            streak: None,
            arrivals: (plan.shape.rate().map(|rate| rate * plan.mean_turns()), dispersion(plan).unwrap_or(1.0)),
            is_window_judged: false,
            window_start: None,
            reason: None,
            now: Nanos::ZERO,
        }
    }

    pub fn record(&mut self, record: &RequestRecord) {
        let row = RequestSummary::of(record);
        self.backlog.record(record);
        self.log.record(record, &row);
        self.streak = match record.failure().map(|failure| failure.kind) {
            _ if record.outcome == Outcome::Unfinished => self.streak,
            None | Some(ErrorKind::RateLimited | ErrorKind::Rejected | ErrorKind::Timeout | ErrorKind::Client) => None,
            Some(_) => Some(self.streak.map_or((1, record.end), |(count, since)| (count + 1, since))),
        };
        let is_throttled =
            record.failure().is_some_and(|it| it.kind == ErrorKind::RateLimited || !it.backoff().is_zero());
        self.throttled += u64::from(is_throttled && record.phase == Phase::Measured);
        if record.phase != Phase::Measured || record.outcome == Outcome::Unfinished || self.reason.is_some() {
            return;
        }
        self.measured += 1.0;
        for (limit, score) in self.plan.slo.0.iter().zip(&mut self.scores) {
            match (limit.metric.latency, row.held_to(limit.metric.latency)) {
                (_, None) => {}
                (Latency::Itl, Some(f64::INFINITY)) => {
                    score.add(f64::INFINITY, f64::from(row.output_tokens.max(2) - 1), limit, row.failed)
                }
                (Latency::Itl, _) => record.gaps().iter().for_each(|gap| score.add(gap.millis(), 1.0, limit, false)),
                (_, Some(millis)) => score.add(millis, 1.0, limit, row.failed),
            }
        }
    }

    /// Whether the window may end now.
    pub fn tick(&mut self, tick: Tick) -> bool {
        self.backlog.tick(tick);
        (self.now, self.window_start) = (tick.now, tick.window_start);
        // Whether the server is down or only shedding load shows in whether anything succeeds again.
        if let Some((count, since)) = self.streak.filter(|_| self.reason.is_none()) {
            let is_down = count >= OUTAGE.0 && tick.now - since >= OUTAGE.1 && tick.in_flight == 0;
            self.reason = is_down.then_some(EarlyStopReason::Outage);
            return is_down;
        }
        let done = tick.window_start.map_or(0.0, |start| (tick.now - start).secs() / self.span().secs());
        // A replay's worst burst may be yet to come.
        let is_ample = self.planned.may_pass_early
            && self.plan.shape.replay_speed().is_none()
            && (AMPLE_SHARE..1.0).contains(&done)
            && self.measured >= AMPLE_REQUESTS
            && self.plan.slo.0.iter().zip(&self.scores).all(|(limit, score)| score.is_ample(limit))
            && self.backlog.is_calm();
        let growth = if done < 1.0 { self.backlog.gross() } else { self.growth_through_window() };
        let reason = growth.map(EarlyStopReason::Backlog).or_else(|| self.lost(done.min(1.0), tick.in_flight as f64));
        self.reason = self.reason.or(reason).or(is_ample.then_some(EarlyStopReason::Ample));
        self.reason.is_some()
    }

    /// A window's last replies may end before any tick has seen it over.
    pub(super) fn close(&mut self) {
        let outage = self.streak.filter(|(count, _)| *count >= OUTAGE.0).map(|_| EarlyStopReason::Outage);
        self.reason = self.reason.or(outage).or_else(|| self.growth_through_window().map(EarlyStopReason::Backlog));
    }

    pub(super) fn tail_count(&self) -> Option<TailCount> {
        let length_spread = self.backlog.length_spread();
        let counts = self.plan.slo.0.iter().zip(&self.scores).map(|(limit, score)| TailCount {
            over: score.over,
            allowed: tail_share(limit.metric.stat) * score.values,
            length_spread,
        });
        counts.filter(|it| it.allowed > 0.0).max_by(|a, b| (a.over / a.allowed).total_cmp(&(b.over / b.allowed)))
    }

    fn span(&self) -> Nanos {
        match (self.plan.length, self.arrivals.0) {
            (RunLength::Time(span), _) => span,
            (RunLength::Requests(count), Some(rate)) => Nanos::from_secs_f64(count as f64 / rate),
            (RunLength::Requests(_), None) => Nanos::MAX,
        }
    }

    fn growth_through_window(&mut self) -> Option<BacklogGrowth> {
        let start = self.window_start.filter(|_| !std::mem::replace(&mut self.is_window_judged, true))?;
        self.backlog.steady(start, start + self.span())
    }

    fn lost(&self, done: f64, in_flight: f64) -> Option<EarlyStopReason> {
        let (begun, (rate, dispersion)) = (self.measured + in_flight, self.arrivals);
        let to_come = match rate {
            _ if let RunLength::Requests(count) = self.plan.length => (count as f64 - begun).max(0.0),
            Some(rate) => rate * self.span().secs() * (1.0 - done),
            None if done >= PACE_KNOWN => PACE_RISE * begun / done * (1.0 - done),
            None => return None,
        };
        let spread = if self.plan.shape.replay_speed().is_some() { 0.0 } else { (to_come * dispersion).sqrt() };
        let scale = (begun + to_come + DEVIATIONS * spread) / self.measured.max(1.0);
        // Short replies end first, so the gaps seen so far understate those of a request.
        let scale_of = |limit: &SloLimit, score: &Score| match limit.metric.latency {
            Latency::Itl => scale * (self.reply_tokens * self.measured / score.values.max(1.0)).max(1.0),
            _ => scale,
        };

        let is_lost = |(limit, score): (_, &Score)| {
            score.over > 0.0 && score.is_lost(limit, scale_of(limit, score), self.planned.measures)
        };
        self.plan.slo.0.iter().zip(&self.scores).position(is_lost).map(EarlyStopReason::Lost)
    }
}
