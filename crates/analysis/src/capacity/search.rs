//! What a search tries next. That follows from its steps alone, so a search can be resumed.
//!
//! A queue's wait and a batch's step both grow as 1 / (1 − load), so a limit's room falls along a straight line as the
//! load rises. The search draws that line from the best pass to the nearest miss.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{Arrivals, LoadModel, Nanos, Plan, RunLength};
use tailmark_util::text::significant;

use super::bursts::Bursts;
use super::estimate::{estimate, noise_of_verdict};
use super::posterior::Estimate;
use crate::filled;
use crate::result::capacity::{
    CapacityResult, LimitingFactor, SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict,
};
use crate::result::{LoadAxis, LoadLevel};

/// The bounds on the factor from a pass to the next load, while nothing has missed.
const GROWTH: [f64; 2] = [1.25, 3.0];
/// A climb aims this many times past the load at which it expects the limit.
const OVERSHOOT: f64 = 1.11;
/// A pass and a miss bracket the capacity when they are this close: by rate, and by concurrency or near the client's limit.
const CLOSE: [f64; 2] = [0.3, 0.05];
/// A miss with more room than this may be chance. A pass this many times as high overrules it.
const NARROW: f64 = 0.8;
const OVERRULING: f64 = 1.2;
/// A rate that was served in a short overload is rough, so it bounds nothing within this factor of a pass.
const SERVED_SLACK: f64 = 1.12;
const MAX_WHOLE_WINDOWS: usize = 8;
const MAX_MISSES: usize = 15;
/// A rate at which the server is busy for less than this share of the time is as good as one user alone.
const IDLE: f64 = 0.02;
const MIN_ARRIVALS: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextStep {
    Try(PlannedStep),
    End(SearchEnd),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlannedStep {
    pub phase: StepPhase,
    pub level: LoadLevel,
    pub window: Nanos,
    /// The time that this traffic is known to need to fill the server.
    pub fill: Nanos,
    pub may_pass_early: bool,
    /// It goes on after it has missed, to show by how much.
    pub measures: bool,
    /// The confirmations that this level has so far.
    pub confirmed: u32,
}

impl PlannedStep {
    /// What this step sends of a search's `plan`. A corpus's own arrivals are sped up or slowed down to its rate: those
    /// of its busiest stretch with `bursts`, and otherwise all.
    pub fn plan(&self, plan: &Plan, bursts: Option<&Bursts>) -> Plan {
        let mut own = self.level.over(plan);
        let (LoadModel::Open { rate, arrivals: Arrivals::Recorded(speed), .. }, Some(recorded)) =
            (&mut own.shape, plan.shape.rate())
        else {
            return filled(Plan { length: RunLength::Time(self.window), vary_seed: true, ..own }, self.fill);
        };
        let factor = rate.per_second() / recorded;
        *speed *= factor;
        own.corpus.iter_mut().for_each(|it| it.burst = (f64::from(it.burst) * factor.max(1.0)) as u32);
        match bursts {
            Some(bursts) => bursts.narrow(own, factor, self.window),
            None => Plan { vary_seed: false, ..own },
        }
    }
}

pub fn next_step(search: &CapacityResult) -> NextStep {
    let state = SearchState::of(search);
    let bracketing = || {
        // Later windows near the capacity pass and miss at random, which must not open the bracket again.
        let was_closed = |count| SearchState { steps: &state.steps[..count], ..state }.search().is_none();
        state.search().filter(|_| !(1..state.steps.len()).any(was_closed))
    };
    state.check_errors().or_else(|| state.confirm()).or_else(bracketing).unwrap_or_else(|| state.refine())
}

#[derive(Clone, Copy)]
pub(super) struct SearchState<'a> {
    pub config: &'a SearchConfig,
    pub plan: &'a Plan,
    pub steps: &'a [SearchStep],
    pub turns: f64,
}

/// The lowest load that is known to be too much.
#[derive(Clone, Copy)]
struct Bound {
    size: f64,
    /// `None` where nothing says how far it missed.
    room: Option<f64>,
    is_of_client: bool,
}

/// Whether this is a miss that no whole window at a clearly higher load has shown to be chance.
pub(super) fn is_firm_miss(step: &SearchStep, steps: &[SearchStep]) -> bool {
    let overrules = |other: &SearchStep| other.ruling == StepVerdict::Met && size(other) >= OVERRULING * size(step);
    step.ruling == StepVerdict::Missed
        && !(step.phase == StepPhase::Search && is_narrow(step) && steps.iter().any(overrules))
}

fn is_narrow(miss: &SearchStep) -> bool {
    miss.room > Some(NARROW)
}

pub(super) fn size(step: &SearchStep) -> f64 {
    step.level().size()
}

impl<'a> SearchState<'a> {
    pub fn of(search: &'a CapacityResult) -> Self {
        let (config, steps, plan) = (&search.recipe, &search.steps, &search.series.plan);
        Self { config, plan, steps, turns: plan.mean_turns() }
    }

    pub fn estimate(&self) -> Option<Estimate> {
        estimate(self.plan, self.steps)
    }

    pub fn highest_pass(&self) -> Option<&'a SearchStep> {
        let passes = self.steps.iter().filter(|step| step.phase != StepPhase::Alone && step.ruling == StepVerdict::Met);
        passes.max_by(|a, b| size(a).total_cmp(&size(b)))
    }

    /// The share by which one window at this rate may misjudge it.
    pub fn window_noise(&self, phase: StepPhase, rate: f64) -> f64 {
        noise_of_verdict(self.plan, rate * self.turns * self.planned(phase, self.level(rate)).window.secs())
    }

    pub fn ends_in_voids(&self, phase: StepPhase) -> bool {
        self.of_phase(phase).rev().take_while(|step| step.ruling == StepVerdict::Void).count() >= 3
    }

    pub fn of_phase(&self, phase: StepPhase) -> impl DoubleEndedIterator<Item = &'a SearchStep> + Clone + use<'a> {
        self.steps.iter().filter(move |step| step.phase == phase)
    }

    pub fn level(&self, size: f64) -> LoadLevel {
        self.config.by.at(significant(size, 3).min(self.config.most))
    }

    pub fn planned(&self, phase: StepPhase, level: LoadLevel) -> PlannedStep {
        let configured =
            if phase == StepPhase::Confirm { self.config.confirm_window } else { self.config.search_window };
        // A miss has an overloaded server's slow replies.
        let fills = self.steps.iter().filter(|step| step.ruling != StepVerdict::Missed).map(|step| step.fill);
        let fill = fills.max().unwrap_or_default();
        let for_arrivals = if level.axis() == LoadAxis::Rate { MIN_ARRIVALS / level.size() } else { fill.secs() };
        let window = configured.max(Nanos::from_secs_f64(for_arrivals.ceil()));
        let measures = phase == StepPhase::Confirm && level.axis() == LoadAxis::Rate && self.config.precision.is_some();
        PlannedStep { phase, level, window, fill, may_pass_early: false, measures, confirmed: 0 }
    }

    pub fn attempt(&self, phase: StepPhase, level: LoadLevel) -> NextStep {
        NextStep::Try(self.planned(phase, level))
    }

    /// `None` once a pass and a miss bracket the capacity.
    fn search(&self) -> Option<NextStep> {
        let searched = self.of_phase(StepPhase::Search);
        if let Some(last) = searched.clone().next_back().filter(|it| !it.is_evidence() && !self.is_client_bound(it)) {
            return Some(self.again(last));
        }
        if let Some(higher) = self.retry_higher() {
            return Some(self.attempt(StepPhase::Search, higher));
        }
        let is_pass = |step: &&SearchStep| match step.ruling {
            StepVerdict::Met => self.bound(size(step)).is_none_or(|bound| size(step) < bound.size),
            StepVerdict::Ample => self.bound(0.0).is_none_or(|bound| size(step) < bound.size),
            _ => false,
        };
        let best = searched.filter(is_pass).max_by(|a, b| size(a).total_cmp(&size(b)));
        Some(match (best, self.bound(best.map_or(0.0, size))) {
            (None, None) => self.climb(self.config.start),
            (Some(best), None) if size(best) < self.config.most => self.climb(self.grown(best)),
            (Some(best), None) if best.ruling == StepVerdict::Ample => self.again(best),
            (Some(best), None) => self.begin_to_confirm(best.level()),
            (None, Some(bound)) => self.descend(bound),
            (Some(best), Some(bound)) => self.narrow(best, bound)?,
        })
    }

    /// A few slow requests can lose a window at any load, so a climb does not end on one narrow miss.
    fn retry_higher(&self) -> Option<LoadLevel> {
        let searched = self.of_phase(StepPhase::Search);
        let mut misses = searched.clone().filter(|step| is_firm_miss(step, self.steps));
        let only = misses.next().filter(|miss| is_narrow(miss) && misses.next().is_none())?;
        let higher = self.level((GROWTH[0] * size(only)).max(self.next_above(size(only))));
        let is_untried = searched.clone().all(|step| size(step) <= size(only) || step.ruling == StepVerdict::Cut);
        (is_untried && higher.size() >= OVERRULING * size(only)).then_some(higher)
    }

    fn next_above(&self, size: f64) -> f64 {
        if self.config.by == LoadAxis::Concurrency { size + 1.0 } else { size }
    }

    fn again(&self, step: &SearchStep) -> NextStep {
        self.attempt(step.phase, step.level())
    }

    /// One void window may be a brief stall of the client's machine.
    fn is_client_bound(&self, step: &SearchStep) -> bool {
        let alike = self.of_phase(step.phase).filter(|other| other.level() == step.level());
        alike.clone().filter(|step| step.ruling == StepVerdict::Void).count() >= 2
            && !alike.clone().any(SearchStep::is_evidence)
    }

    /// `held` is a load that passed, and so refutes any lower rate that an overload seemed to serve.
    fn bound(&self, held: f64) -> Option<Bound> {
        let bound = |step: &SearchStep| {
            let own = Bound { size: size(step), room: None, is_of_client: false };
            match (step.ruling, step.served.filter(|served| *served > held)) {
                (StepVerdict::Missed, _) if !is_firm_miss(step, self.steps) => None,
                (StepVerdict::Missed, Some(served)) => {
                    Some(Bound { size: served.max(SERVED_SLACK * held).min(own.size), room: Some(0.0), ..own })
                }
                (StepVerdict::Missed, None) => Some(Bound { room: step.room.filter(|room| *room > 0.0), ..own }),
                (StepVerdict::Void, _) if self.is_client_bound(step) => Some(Bound { is_of_client: true, ..own }),
                _ => None,
            }
        };
        self.of_phase(StepPhase::Search).filter_map(bound).min_by(|a, b| a.size.total_cmp(&b.size))
    }

    /// Aims just past where the line through the last two passes meets the limit.
    fn grown(&self, best: &SearchStep) -> f64 {
        let earlier = self.of_phase(StepPhase::Search).rfind(|step| step.passed && size(step) < size(best));
        let room = best.room.unwrap_or(f64::MAX);
        let fall = earlier.and_then(|it| Some((it.room? - room) / (size(best) - size(it)))).filter(|fall| *fall > 0.0);
        let aimed = fall.map_or(f64::MAX, |fall| (1.0 + (room - 1.0) / fall / size(best)).max(room) * OVERSHOOT);
        let factor = self.config.growth.unwrap_or(aimed.clamp(GROWTH[0], GROWTH[1]));
        (size(best) * factor).max(self.next_above(size(best)))
    }

    fn climb(&self, size: f64) -> NextStep {
        let planned = self.planned(StepPhase::Search, self.level(size));
        NextStep::Try(PlannedStep { may_pass_early: planned.level.size() < self.config.most, ..planned })
    }

    fn descend(&self, bound: Bound) -> NextStep {
        let misses = self.of_phase(StepPhase::Search).filter(|step| step.ruling == StepVerdict::Missed);
        let factor = bound.room.map_or(0.5, |room| if room == 0.0 { 0.7 } else { room.clamp(0.3, 0.7) });
        let lower = self.level(bound.size * factor);
        let try_lower = self.attempt(StepPhase::Search, lower);
        let is_lowest = lower.size() >= bound.size;
        if bound.is_of_client {
            let voids = self.steps.iter().filter(|step| step.ruling == StepVerdict::Void).count();
            return if is_lowest || voids >= 6 { NextStep::End(SearchEnd::ClientBound) } else { try_lower };
        }
        let only_overloads =
            misses.clone().all(|step| step.binding == Some(LimitingFactor::Backlog) && step.served > Some(0.0));
        let alone = self.of_phase(StepPhase::Alone);
        let reply = Latency::E2e.at(Stat::Mean).key();
        let idle_rate = alone.clone().filter(|step| step.passed).find_map(|step| step.run.metrics.get(&reply));
        // A user who never pauses may be over a rate limit that a lower rate keeps.
        let is_answered = alone.clone().any(|step| step.passed || step.binding == Some(LimitingFactor::Errors));
        match idle_rate.map(|millis| IDLE * 1000.0 / millis) {
            _ if misses.clone().count() >= MAX_MISSES => NextStep::End(SearchEnd::NothingMeets),
            // A single user was this very test, and gets a second chance.
            _ if is_lowest => match misses.clone().filter(|step| size(step) == bound.size).count() {
                1 => try_lower,
                _ => NextStep::End(SearchEnd::NothingMeets),
            },
            Some(idle) if bound.size <= idle => NextStep::End(SearchEnd::NothingMeets),
            None if self.config.by == LoadAxis::Rate && !only_overloads && !is_answered => {
                let count = |verdict| alone.clone().filter(|step| step.ruling == verdict).count();
                let one_user = self.planned(StepPhase::Alone, LoadAxis::Concurrency.at(1.0));
                match (count(StepVerdict::Missed), count(StepVerdict::Void)) {
                    (2.., _) => NextStep::End(SearchEnd::NothingMeets),
                    (_, 3..) => NextStep::End(SearchEnd::ClientBound),
                    _ => NextStep::Try(PlannedStep { may_pass_early: true, ..one_user }),
                }
            }
            _ => try_lower,
        }
    }

    fn narrow(&self, best: &SearchStep, bound: Bound) -> Option<NextStep> {
        let (low, width) = (size(best), bound.size - size(best));
        let share = best.room.zip(bound.room).map_or(0.5, |(held, missed)| (held - 1.0) / (held - missed).max(1e-9));
        // The line may be far from straight, so each window takes a good part off the range.
        let next = self.level(low + width * share.clamp(0.25, 0.75));
        let whole_windows = self.of_phase(StepPhase::Search).filter(|step| step.ruling == StepVerdict::Met).count();
        let is_by_rate = self.config.by == LoadAxis::Rate && !bound.is_of_client;
        // A replay is slow, and one that reached a limit says where to go.
        let has_aim = self.plan.shape.replay_speed().is_some() && best.implied.is_some() && is_by_rate;
        let is_close = has_aim
            || width <= low * CLOSE[usize::from(!is_by_rate)]
            || !(low < next.size() && next.size() < bound.size)
            || whole_windows >= MAX_WHOLE_WINDOWS;
        Some(match () {
            () if !is_close => {
                NextStep::Try(PlannedStep { may_pass_early: is_by_rate, ..self.planned(StepPhase::Search, next) })
            }
            () if best.ruling == StepVerdict::Ample && !is_by_rate => self.again(best),
            () if bound.is_of_client => NextStep::End(SearchEnd::ClientBound),
            () => return None,
        })
    }
}
