//! What a window showed, and why.

use tailmark_core::metric::{self, Stat};
use tailmark_core::{Nanos, Plan, SloLimit, StopReason, WarningCode};
use tailmark_util::text::{counted, grouped, significant};

use super::early_stop::{EarlyStopReason, Score};
use super::{EarlyStop, PlannedStep};
use crate::result::capacity::{LimitingFactor, SearchStep, StepVerdict};
use crate::result::{LoadLevel, Run, TooManyErrors};
use crate::{BacklogGrowth, fills};

/// A client that was late cannot have caused a miss that is this many times as large as its lag.
const LAG_FACTOR: f64 = 4.0;
/// A backlog is taken to be a miss by this much.
const BACKLOG_MS: f64 = 1000.0;

/// A window that has been run.
pub struct StepData<'a> {
    pub planned: PlannedStep,
    pub plan: &'a Plan,
    pub early_stop: EarlyStop<'a>,
    pub run: Run,
    pub run_number: u32,
    pub load_time: Nanos,
}

struct Judgement {
    verdict: StepVerdict,
    reason: String,
    binding: Option<LimitingFactor>,
    room: Option<f64>,
    /// By how much it missed.
    excess_ms: f64,
}

impl Judgement {
    fn new(verdict: StepVerdict, reason: impl ToString) -> Self {
        Self { verdict, reason: reason.to_string(), binding: None, room: None, excess_ms: 0.0 }
    }

    fn unbounded(binding: LimitingFactor, reason: String) -> Self {
        Self { verdict: StepVerdict::Missed, reason, binding: Some(binding), room: Some(0.0), excess_ms: f64::INFINITY }
    }
}

impl StepData<'_> {
    /// `earlier` are the steps before it.
    pub fn into_step(mut self, earlier: &[SearchStep]) -> SearchStep {
        if self.run.stopped.is_none() {
            self.early_stop.close();
        }
        let Judgement { verdict, reason, binding, room, .. } = self.judge(earlier);
        let Self { planned, early_stop, mut run, run_number, load_time, .. } = self;
        if run.stopped == Some(StopReason::Decided) {
            // The requests that were cut off would count as infinitely slow.
            run.slo.clear();
            run.warnings.retain(|it| !matches!(it.code, WarningCode::Partial | WarningCode::NothingMeasured));
            run.valid = !run.warnings.iter().any(|warning| warning.code.invalidates());
        }
        let (rate, concurrency) = match planned.level {
            LoadLevel::Rate(rate) => (rate.per_second(), None),
            LoadLevel::Concurrency(users) => (run.metrics.get(metric::REQUEST_RATE).unwrap_or(0.0), Some(users)),
        };
        let growth = if let Some(EarlyStopReason::Backlog(growth)) = early_stop.reason { Some(growth) } else { None };
        let is_cut_at_a_miss = !planned.measures && matches!(early_stop.reason, Some(EarlyStopReason::Lost(_)));
        let step = SearchStep {
            phase: planned.phase,
            rate,
            concurrency,
            passed: matches!(verdict, StepVerdict::Met | StepVerdict::Ample),
            ruling: verdict,
            reason,
            binding,
            room,
            served: growth.map(|growth| growth.served),
            implied: None,
            tail: early_stop.tail_count().filter(|_| run.stopped.is_none()),
            throttled: early_stop.throttled,
            fill: early_stop.backlog.fill(),
            load_time,
            run_number,
            run,
        };
        let implied = (!is_cut_at_a_miss).then(|| early_stop.log.implied(&step));
        SearchStep { implied: implied.flatten(), ..step }
    }

    fn judge(&self, earlier: &[SearchStep]) -> Judgement {
        let run = &self.run;
        if run.warns(WarningCode::ServerLost) {
            return self.lost(earlier);
        }
        let judged = match (self.early_stop.reason, run.stopped) {
            (Some(why), _) => self.stopped_early(why, earlier),
            (None, Some(stop)) => return Judgement::new(StepVerdict::Cut, format!("cut short: {stop}")),
            _ if run.metrics.count(metric::REQUESTS) == 0 => {
                return Judgement::new(StepVerdict::Cut, "no request fell due in the window");
            }
            _ => self.whole(),
        };
        let fill = self.early_stop.backlog.fill();
        if judged.verdict == StepVerdict::Met && !fills(self.plan, fill) {
            return Judgement::new(StepVerdict::Cut, format!("the server had not filled, which takes about {fill}"));
        }
        let is_of_client = |code| matches!(code, WarningCode::ClientOverloaded | WarningCode::ClientResources);
        let Some(fault) = run.warnings.iter().find(|warning| is_of_client(warning.code)) else { return judged };
        let was_only_late = !run.warns(WarningCode::ClientResources) && !crate::run::is_client_busy(run);
        match run.metrics.get(metric::LAG_P99) {
            Some(lag) if was_only_late && judged.excess_ms > LAG_FACTOR * lag => judged,
            _ => Judgement::new(StepVerdict::Void, fault.message.split(';').next().unwrap_or_default()),
        }
    }

    fn lost(&self, earlier: &[SearchStep]) -> Judgement {
        // Once may be someone else's doing.
        let has_crashed =
            |step: &SearchStep| step.ruling == StepVerdict::ServerLost && step.level() == self.planned.level;
        if earlier.iter().any(has_crashed) {
            return Judgement::unbounded(LimitingFactor::Crash, "the server was lost twice at this load".into());
        }
        let error = self.run.errors.iter().max_by_key(|error| error.count).map(|error| format!(": {}", error.message));
        Judgement::new(StepVerdict::ServerLost, format!("the server was lost{}", error.unwrap_or_default()))
    }

    fn stopped_early(&self, why: EarlyStopReason, earlier: &[SearchStep]) -> Judgement {
        let after = Nanos::from_secs_f64(self.early_stop.now.secs().round().max(1.0));
        match why {
            EarlyStopReason::Outage => self.lost(earlier),
            EarlyStopReason::Backlog(BacklogGrowth { from, to, over, served }) => {
                let (time, served) = (Nanos::from_secs_f64(significant(over.secs(), 2)), significant(served, 3));
                let reason = format!(
                    "a backlog: those in flight grew from {from:.0} to {to:.0} in {time}, while {served} a second were served"
                );
                Judgement { excess_ms: BACKLOG_MS, ..Judgement::unbounded(LimitingFactor::Backlog, reason) }
            }
            EarlyStopReason::Lost(place) => {
                let (limit, score) = (&self.plan.slo.0[place], self.early_stop.scores[place]);
                let value = self.run.metrics.get(&limit.metric.key()).filter(|value| *value > limit.limit.millis());
                let judged =
                    self.missed(limit, score, value.or(Some(limit.limit.millis())).filter(|_| score.failed == 0.0));
                let [over, values] = [score.over, score.values].map(|count| grouped(count as u64));
                let reason = match (limit.metric.stat, &judged.binding) {
                    (Stat::Percentile(_), Some(LimitingFactor::Limit(key))) => {
                        format!("{}: {over} of {values} were over {}", metric::label(key), limit.limit)
                    }
                    _ => judged.reason,
                };
                Judgement { reason: format!("stopped after {after}; {reason}"), ..judged }
            }
            EarlyStopReason::Ample => {
                let judged = self.met(|limit| self.run.metrics.get(&limit.metric.key()));
                let reason = format!("stopped after {after} with room to spare; {}", judged.reason);
                Judgement { verdict: StepVerdict::Ample, reason, ..judged }
            }
        }
    }

    fn whole(&self) -> Judgement {
        let checks = self.plan.slo.0.iter().zip(&self.run.slo).zip(&self.early_stop.scores);
        let misses = checks.filter(|((_, check), _)| !check.met);
        let judged = misses.map(|((limit, check), score)| self.missed(limit, *score, check.value_ms));
        let value = |limit: &SloLimit| self.run.slo.iter().find(|check| check.metric == limit.metric.key())?.value_ms;
        let too_many_errors =
            || TooManyErrors::find(self.plan.error_limit.unwrap_or_default(), [&self.run]).and(self.failed());
        let worst = judged.reduce(|a, b| if b.room < a.room { b } else { a });
        worst.or_else(too_many_errors).unwrap_or_else(|| self.met(value))
    }

    /// `None` where no request failed.
    fn failed(&self) -> Option<Judgement> {
        let error = self.run.errors.iter().max_by_key(|error| error.count)?;
        let failed = counted(self.run.metrics.count(metric::ERRORS), "request");
        let reason = format!("{failed} failed, most with {}: {}", error.kind, error.message);
        Some(Judgement::unbounded(LimitingFactor::Errors, reason))
    }

    /// `value` is `None` where it has no bound.
    fn missed(&self, limit: &SloLimit, score: Score, value: Option<f64>) -> Judgement {
        let (key, limit_ms) = (limit.metric.key(), limit.limit.millis());
        let failed = self.failed().filter(|_| 2.0 * score.failed >= score.over);
        let finished = self.run.metrics.get(&key).filter(|value| *value > limit_ms);
        match (failed, value.or(finished)) {
            (Some(failed), _) => failed,
            (None, Some(value)) => Judgement {
                verdict: StepVerdict::Missed,
                reason: format!("{} was {}, over {}", metric::label(&key), shown(value), limit.limit),
                room: Some(limit_ms / value),
                binding: Some(LimitingFactor::Limit(key)),
                excess_ms: value - limit_ms,
            },
            (None, None) => {
                let reason =
                    format!("too many requests had no {}, which counts as too slow", limit.metric.latency.label());
                Judgement::unbounded(LimitingFactor::Limit(key), reason)
            }
        }
    }

    fn met(&self, value: impl Fn(&SloLimit) -> Option<f64>) -> Judgement {
        let values = self.plan.slo.0.iter().filter_map(|limit| Some((limit, value(limit).filter(|it| *it > 0.0)?)));
        let room = |(limit, value): &(&SloLimit, f64)| limit.limit.millis() / value;
        let Some(nearest @ (limit, value)) = values.min_by(|a, b| room(a).total_cmp(&room(b))) else {
            return Judgement::new(StepVerdict::Met, "no reply had a latency that the SLO limits");
        };
        let key = limit.metric.key();
        let reason = format!("{} was {}, within {}", metric::label(&key), shown(value), limit.limit);
        let (binding, room) = (Some(LimitingFactor::Limit(key)), Some(room(&nearest)));
        Judgement { binding, room, ..Judgement::new(StepVerdict::Met, reason) }
    }
}

fn shown(millis: f64) -> Nanos {
    Nanos::from_millis_f64(significant(millis, 3))
}
