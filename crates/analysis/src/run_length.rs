//! How long runs must be where the user gave no length, judged from a short pilot whose requests are not measured.

use tailmark_core::metric::{LatencyMetric, Stat};
use tailmark_core::{
    AutoLength, Nanos, Outcome, Plan, RequestRecord, RequestStream, RunExtent, RunLength, Tick, Warning, WarningCode,
};

use crate::Backlog;
use crate::ramp_up::fills;
use crate::statistic::min_samples;

/// A closed loop's window holds this many reply times, so that the replies which its edges cut barely move a rate.
const MIN_REPLY_TIMES: f64 = 5.0;
const MIN_REPLY_TIMES_IF_FREE: f64 = 15.0;
/// A pilot may end before [`Plan::DEFAULT_WARMUP`] with this many replies, if they show that the shortest run will do.
const MIN_REPLIES: u64 = 16;
/// An open loop is overloaded when a request has had no first token for this long, and this many times the quickest's wait.
const STARVED: (Nanos, f64) = (Nanos::from_secs(10), 3.0);
/// The time to fill a server has room to spare, so a warm-up of this share of it will do.
const MIN_FILL_SHARE: f64 = 0.7;

/// The rule for a `plan` that must show its headline percentiles, its SLO's, and those that are `named`. Runs that
/// are free are long enough for p99 too.
pub fn auto_length(plan: &Plan, named: &[LatencyMetric], sets_warmup: bool, is_free: bool) -> AutoLength {
    let of_metrics = focus(plan, named).filter_map(|key| key.parse::<LatencyMetric>().ok()).map(|metric| metric.stat);
    AutoLength {
        min_requests: of_metrics.chain(is_free.then_some(Stat::P99)).map(min_samples).max().unwrap_or(0),
        max: if is_free { AutoLength::MAX_SIMULATED } else { AutoLength::MAX_ON_A_SERVER },
        sets_warmup,
        pending: true,
    }
}

fn focus(plan: &Plan, named: &[LatencyMetric]) -> impl Iterator<Item = String> {
    let asked = plan.slo.0.iter().map(|limit| limit.metric).chain(named.iter().copied());
    plan.headlines().into_iter().chain(asked.map(LatencyMetric::key))
}

/// Whether `warning` only says that a length which tailmark chose is too short for metrics that nobody asked for.
pub(crate) fn is_about_unasked(warning: &Warning, plan: &Plan, named: &[LatencyMetric]) -> bool {
    plan.auto_length.is_some()
        && matches!(warning.code, WarningCode::FewSamples | WarningCode::CoarseWindow)
        && focus(plan, named).all(|key| !warning.metrics.contains(&key))
}

/// Follows a pilot of `plan`. One that has seen nothing gives what the plan alone shows.
pub struct Pilot<'a> {
    plan: &'a Plan,
    rule: AutoLength,
    backlog: Backlog<'a>,
    now: Nanos,
    has_backlog: bool,
    /// Those that the server served, with the sum of their times and the end of the last.
    served: u64,
    reply_time: Nanos,
    last_end: Nanos,
    failed: u64,
    shortest_ttft: Nanos,
    /// Of those that had no first token when the pilot ended.
    longest_wait: Nanos,
}

impl<'a> Pilot<'a> {
    pub fn new(plan: &'a Plan, rule: AutoLength) -> Self {
        let (now, has_backlog, served, reply_time, last_end, failed, longest_wait) = Default::default();
        let (backlog, shortest_ttft) = (Backlog::new(plan), Nanos::MAX);
        Self {
            plan,
            rule,
            backlog,
            now,
            has_backlog,
            served,
            reply_time,
            last_end,
            failed,
            shortest_ttft,
            longest_wait,
        }
    }

    pub fn record(&mut self, record: &RequestRecord) {
        self.backlog.record(record);
        self.shortest_ttft = self.shortest_ttft.min(record.ttft().unwrap_or(Nanos::MAX));
        match record.outcome {
            Outcome::Ok | Outcome::HungUp => {
                (self.served, self.last_end) = (self.served + 1, self.last_end.max(record.end));
                self.reply_time += record.end - record.start;
            }
            Outcome::Failed { .. } => self.failed += 1,
            Outcome::Unfinished if record.chunk_gaps.is_empty() => {
                self.longest_wait = self.longest_wait.max(record.end - record.start);
            }
            Outcome::Unfinished => {}
        }
    }

    /// Whether the pilot has shown enough.
    pub fn tick(&mut self, tick: Tick) -> bool {
        self.backlog.tick(tick);
        (self.now, self.has_backlog) = (tick.now, self.backlog.gross().is_some());
        let ended = self.served + self.failed;
        // While most requests are in flight, those that have ended are the quick ones.
        let is_typical = ended > 0 && ended >= 2 * tick.in_flight;
        let is_clear = || ended >= MIN_REPLIES && self.extent() == Self::new(self.plan, self.rule).extent();
        let has_shown_enough = is_typical && (tick.now >= Plan::DEFAULT_WARMUP || is_clear());
        has_shown_enough || self.has_backlog || tick.now >= self.rule.max_pilot()
    }

    /// The warm-up that fills the server, and the length that holds enough requests.
    pub fn extent(&self) -> RunExtent {
        let length = self.length();
        // An overloaded server never settles, and a longer warm-up would only add to its queue.
        let may_grow = self.rule.sets_warmup && self.shows_a_speed() && !self.is_overloaded();
        let warmup = may_grow.then(|| self.longer_warmup(length)).flatten().map(|wanted| {
            let max = self.rule.max_warmup();
            RunLength::Time(AutoLength::steps(Plan::DEFAULT_WARMUP, max).find(|step| *step >= wanted).unwrap_or(max))
        });
        RunExtent { warmup: warmup.unwrap_or(self.plan.warmup), length }
    }

    /// Requests a second.
    pub fn rate(&self) -> f64 {
        self.plan.rate_in(RequestStream::Main).unwrap_or_else(|| {
            // Users begin together, so the first replies come faster than their time to think will allow.
            let think = self.plan.mean_think().secs() * (1.0 - self.plan.mean_turns().recip());
            let of_users = f64::from(self.plan.shape.width().unwrap_or(1)) / (self.reply().secs() + think);
            if self.served == 0 { of_users } else { of_users.min(self.served as f64 / self.last_end.secs()) }
        })
    }

    /// The mean time of one. Where none has ended, the least that it can be.
    pub fn reply(&self) -> Nanos {
        self.reply_time.0.checked_div(self.served).map_or(self.now, Nanos)
    }

    /// `None` where the default one will do.
    fn longer_warmup(&self, length: RunLength) -> Option<Nanos> {
        let (plan, fill) = (self.plan, if self.has_only_waited() { Nanos::MAX } else { self.backlog.fill() });
        if plan.shape.rate().is_none() && plan.max_turns() == 1 {
            // Every user is there from the start.
            return (!fills(&Plan { length, ..plan.clone() }, fill)).then_some(fill);
        }
        // Sessions that begin together are at the same turn until the first have ended.
        let session = Nanos::from_secs_f64(plan.mean_turns() * (self.reply() + plan.mean_think()).secs());
        let wanted = if plan.shape.rate().is_some() { fill } else { fill.max(session) };
        (MIN_FILL_SHARE * wanted.secs() > Plan::DEFAULT_WARMUP.secs()).then_some(wanted)
    }

    fn is_overloaded(&self) -> bool {
        let is_starved = self.longest_wait.secs() > STARVED.0.secs().max(STARVED.1 * self.shortest_ttft.secs());
        self.has_backlog || (is_starved && self.plan.shape.rate().is_some())
    }

    fn length(&self) -> RunLength {
        let (plan, rule) = (self.plan, self.rule);
        let reply_times = if rule.is_free() { MIN_REPLY_TIMES_IF_FREE } else { MIN_REPLY_TIMES };
        RunLength::Time(match plan.rate_in(RequestStream::Main) {
            Some(rate) => plan.length_at(rule, rate, Nanos::ZERO),
            None if self.shows_a_speed() => {
                plan.length_at(rule, self.rate(), Nanos::from_secs_f64(reply_times * self.reply().secs()))
            }
            None => Plan::DEFAULT_LENGTH,
        })
    }

    /// More load is no cure for a server that mostly fails.
    fn shows_a_speed(&self) -> bool {
        self.has_only_waited() || (self.served > 0 && self.served >= self.failed)
    }

    fn has_only_waited(&self) -> bool {
        self.served + self.failed == 0 && self.now >= self.rule.max_pilot()
    }
}
