//! How long sessions take, and how much of that they wait for the model.
//!
//! The sessions that end within a run are the short ones, so their times alone are too low. Where sessions start at their
//! beginning, those still open at the window's end count as lasting at least as long as they had (Kaplan-Meier). Where
//! they start part way, few or none are seen whole, and each critical path of the plan is timed by a fit to the run's calls.

use std::collections::BTreeMap;

use tailmark_core::metric::{self, Stat};
use tailmark_core::{CriticalPath, Nanos, Phase, RequestRecord, SloLimit, SteadyState};

use super::call_model::{Call, CallModel};
use crate::result::{Metrics, SloCheck};

/// A mean is given only if no larger share of sessions outlasts the longest that was seen.
const MAX_UNENDED: f64 = 0.02;
const ROUNDING: f64 = 1e-9;

#[derive(Default)]
struct Session {
    /// Its due time and the number of its turns, if its first turn was measured.
    began: Option<(Nanos, u32)>,
    succeeded: u32,
    has_failed: bool,
    /// The latest end of a turn that succeeded, and the pauses that led to that turn.
    latest: (Nanos, Nanos),
}

#[derive(Default)]
pub(super) struct Sessions {
    /// By the id of their first turns.
    all: BTreeMap<u64, Session>,
    calls: Vec<Call>,
}

pub(super) struct SessionTimes {
    /// In milliseconds and rising, each with its share of all sessions.
    times: Vec<(f64, f64)>,
    /// The share that lasts longer than was seen, and how long that was.
    unended: (f64, f64),
    /// The share in which a turn fails, which `times` leaves out.
    failed: f64,
    /// Some of `times` are means, so the longest is unknown.
    is_grouped: bool,
    wait_share: f64,
    /// `None` for a projection.
    ended: Option<usize>,
    /// Of a projection: the same with the longest times that its fit allows.
    at_most: Option<Box<Self>>,
}

impl Sessions {
    pub fn add(&mut self, record: &RequestRecord) {
        if record.turn == 0 && record.session_turns == 0 {
            return;
        }
        let id = record.id.saturating_sub(record.turn.into());
        let session = self.all.entry(id).or_default();
        if record.turn == 0 && record.phase == Phase::Measured {
            session.began = Some((record.due, record.session_turns));
        }
        session.has_failed |= record.failure().is_some();
        if record.succeeded() {
            self.calls.extend((record.phase == Phase::Measured).then(|| Call::new(id, record)));
            session.succeeded += 1;
            session.latest = session.latest.max((record.end, record.paused));
        }
    }

    /// Of those that began in the window. `until` is its end, where that is set by the clock.
    pub fn times(&self, until: Option<Nanos>) -> Option<SessionTimes> {
        // For how long each was seen, and whether it was still open then.
        let (mut seen, mut failed, mut total, mut paused) = (Vec::new(), 0, Nanos::ZERO, Nanos::ZERO);
        for session in self.all.values() {
            let Some((began, turns)) = session.began else { continue };
            let (end, is_whole) = (session.latest.0, session.succeeded == turns);
            failed += usize::from(session.has_failed);
            (total, paused) = (total + (end - began), paused + session.latest.1);
            seen.push(match until {
                Some(until) if end > until || !(is_whole || session.has_failed) => (until - began, true),
                _ => (end - began, !is_whole),
            });
        }
        seen.sort_unstable();
        let (mut times, mut open) = (Vec::new(), 1.0);
        for (place, (time, _)) in seen.iter().enumerate().filter(|(_, (_, is_open))| !is_open) {
            let share = open / (seen.len() - place) as f64;
            times.push((time.millis(), share));
            open -= share;
        }
        Some(SessionTimes {
            unended: (open, seen.last()?.0.millis()),
            failed: failed as f64 / (failed + times.len()).max(1) as f64,
            is_grouped: false,
            wait_share: 1.0 - paused.secs() / total.secs(),
            ended: Some(times.len()),
            at_most: None,
            times,
        })
    }

    /// Those of all the corpus's sessions, were their calls like the run's and to fail at `error_rate`.
    pub fn projected(&self, SteadyState { paths, .. }: &SteadyState, error_rate: f64) -> Option<SessionTimes> {
        let model = CallModel::fit(&self.calls)?;
        let at_most = SessionTimes::of_paths(paths, |path| model.max_wait_s(path), error_rate);
        Some(SessionTimes {
            at_most: Some(at_most.into()),
            ..SessionTimes::of_paths(paths, |path| model.wait_s(path), error_rate)
        })
    }
}

impl SessionTimes {
    fn of_paths(paths: &[CriticalPath], wait_s: impl Fn(&CriticalPath) -> f64, error_rate: f64) -> Self {
        let (mean, seconds) =
            (CriticalPath::mean(paths), |path: &CriticalPath| path.think_s + path.cut_s + wait_s(path));
        let share = |path: &CriticalPath| path.sessions as f64 / mean.sessions as f64;
        let mut times: Vec<_> = paths.iter().map(|path| (1000.0 * seconds(path), share(path))).collect();
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            times,
            unended: (0.0, 0.0),
            failed: paths.iter().map(|path| share(path) * (1.0 - (1.0 - error_rate).powf(path.calls))).sum(),
            is_grouped: paths.iter().any(|path| path.sessions > 1),
            wait_share: wait_s(&mean) / seconds(&mean),
            ended: None,
            at_most: None,
        }
    }

    /// The least that `stat` can be, and whether that is its value.
    fn bound(&self, stat: Stat) -> (f64, bool) {
        let (unended, longest) = self.unended;
        let rank = match stat {
            Stat::Mean => {
                let ended: f64 = self.times.iter().map(|(time, share)| time * share).sum();
                return (ended + unended * longest, unended <= MAX_UNENDED);
            }
            Stat::Percentile(rank) => rank / 100.0,
            Stat::Max => 1.0,
        };
        let mut below = 0.0;
        let reaches_rank = |(_, share): &&(f64, f64)| {
            below += share;
            below >= rank - ROUNDING
        };
        let in_last_group = || self.is_grouped && self.times.last().is_some_and(|(_, share)| 1.0 - rank < share / 2.0);
        self.times.iter().find(reaches_rank).map_or((longest, false), |(time, _)| (*time, !in_last_group()))
    }

    /// In milliseconds. `None` where too many sessions failed, or outlasted the run, to tell.
    pub fn get(&self, stat: Stat) -> Option<f64> {
        let max_failed = if let Stat::Percentile(rank) = stat { 1.0 - rank / 100.0 } else { MAX_UNENDED };
        Some(self.bound(stat)).filter(|(_, is_value)| *is_value && self.failed <= max_failed).map(|(value, _)| value)
    }

    pub fn report(&self, metrics: &mut Metrics) {
        metrics.set(metric::MODEL_WAIT_SHARE, self.wait_share);
        metrics.set(metric::FAILED_SESSIONS, Some(self.failed).filter(|share| *share > 0.0));
        metrics.set(metric::SESSIONS, self.ended.map(|count| count as f64));
    }

    /// As [`Self::bound`], with a session that has a failed turn as infinitely slow.
    fn bound_with_failures(&self, stat: Stat) -> Option<(f64, bool)> {
        match stat {
            Stat::Percentile(rank) => {
                Some(rank / (1.0 - self.failed)).filter(|it| *it <= 100.0).map(|it| self.bound(Stat::Percentile(it)))
            }
            stat => (self.failed == 0.0).then(|| self.bound(stat)),
        }
    }

    /// A lower bound is enough to miss a limit, and not to meet it.
    pub fn check(times: Option<&Self>, SloLimit { metric, limit }: &SloLimit) -> SloCheck {
        let bound = times.and_then(|times| times.bound_with_failures(metric.stat));
        let at_most = times.and_then(|times| times.at_most.as_ref()?.bound_with_failures(metric.stat));
        let limit_ms = limit.millis();
        let value_ms = bound.filter(|(value, is_value)| *is_value || *value > limit_ms).map(|(value, _)| value);
        let met = value_ms.is_some_and(|value| value <= limit_ms);
        SloCheck { metric: metric.key(), limit_ms, value_ms, met, long_run_ms: at_most.map(|(value, _)| value) }
    }
}
