//! The windows of one server start: each is placed by those before, until the crossing is known well enough.

use tailmark_core::{Nanos, Plan, RunLength};
use tailmark_util::text::percent;

use super::budget::{Budget, first_window_s, warmup_s};
use super::crossing::Crossing;
use crate::filled;
use crate::result::LoadAxis;
use crate::result::tune::{TODAY, Trial, TrialPhase, TuneSearch, TuneWindow};

/// The relative error at which a contender's crossing is known.
const PRECISION: f64 = 0.025;
/// A setting that is far behind or ahead needs to be known only to this share of its gap.
const GAP_SHARE: f64 = 0.25;
/// Probes end at this error, which is enough to choose the length of the windows.
const PROBE_PRECISION: f64 = 0.15;
const PROBE_REQUESTS: f64 = 12.0;
const MAX_PROBES: usize = 14;
/// The most windows of a trial: once one has passed and one has missed, and before.
const MAX_WINDOWS: [usize; 2] = [5, 8];
/// In logarithms: a step goes this far past the crossing that is expected, and is at least twice as long.
const OVERSHOOT: f64 = 0.02;
/// The longest first step upward. Each later one may be twice as long.
const FIRST_STEP: f64 = 0.2;
/// A setting whose replies fall under this share of today's length would win by doing less work.
const MIN_OUTPUT_SHARE: f64 = 0.98;
/// So would one that fails this many requests, and this many times today's share.
const MIN_FAILED: u64 = 3;
const MAX_FAILURE_FACTOR: f64 = 2.0;

/// One window to send.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlannedWindow {
    pub rate: f64,
    pub length: Nanos,
    pub warmup: Nanos,
    pub is_probe: bool,
}

impl PlannedWindow {
    fn new(log_rate: f64, window_s: f64, warmup_s: f64, is_probe: bool) -> Self {
        let [length, warmup] = [window_s, warmup_s].map(Nanos::from_secs_f64);
        Self { rate: log_rate.exp(), length, warmup, is_probe }
    }

    /// `plan` with this window's load.
    pub fn over(&self, plan: &Plan) -> Plan {
        let (length, warmup) = (RunLength::Time(self.length), RunLength::Time(self.warmup));
        filled(Plan { length, warmup, vary_seed: true, ..LoadAxis::Rate.at(self.rate).over(plan) }, self.warmup)
    }
}

fn crossing(trial: &Trial, is_probe: bool) -> Option<Crossing> {
    Crossing::of(trial.windows.iter().filter(|window| window.is_probe == is_probe))
}

/// `None` once the trial has shown enough. A trial without a `target` finds its range first, and sets its lengths.
pub fn next_window(search: &TuneSearch, trial: &mut Trial) -> Option<PlannedWindow> {
    let budget = Budget::of(search);
    if trial.target == 0.0 {
        if let Some(probe) = next_probe(&budget, trial) {
            return Some(probe);
        }
        let found = crossing(trial, true).filter(|found| found.passed.is_some())?;
        trial.target = found.at.exp();
        let of_rate = || first_window_s(budget.total, trial.target);
        let (window_s, probes) = (search.window_s.unwrap_or_else(of_rate), trial.windows.iter());
        trial.warmup_s = warmup_s(probes, window_s);
        // A window much shorter than its replies would measure little but its warm-up.
        trial.window_s = search.window_s.unwrap_or(window_s.max(trial.warmup_s));
    }
    let (target, sent) = (trial.target.ln(), trial.windows.iter().filter(|window| !window.is_probe).count());
    let rate = match crossing(trial, false) {
        None => target,
        Some(found) if is_known(trial, &found, sent) => return None,
        Some(found) => next_rate(&found, sent, FIRST_STEP),
    };
    Some(PlannedWindow::new(rate, trial.window_s, trial.warmup_s, false))
}

fn next_probe(budget: &Budget, trial: &Trial) -> Option<PlannedWindow> {
    let rate = match crossing(trial, true) {
        None => 0.0,
        Some(found) if found.is_unreachable || trial.windows.len() >= MAX_PROBES => return None,
        Some(found) if found.is_bracketed() && found.error <= PROBE_PRECISION => return None,
        // A latency that is near its limit on an idle server says little of the capacity.
        Some(Crossing { passed: Some(passed), missed: None, at, .. }) => {
            (2.0 * at - passed).clamp(passed + 0.7, passed + 1.4)
        }
        Some(Crossing { passed: None, missed: Some(missed), at, .. }) => at.min(missed - 0.7),
        Some(found) => next_rate(&found, 0, 0.0),
    };
    let usual = first_window_s(budget.total, f64::MAX) / 3.0;
    let window_s = (PROBE_REQUESTS / rate.exp()).min(6.0 * usual).max(usual).max(2.0 / rate.exp());
    let is_too_slow = window_s > budget.total / 10.0 && !trial.windows.is_empty();
    let fill_s = trial.windows.iter().rfind(|window| window.passed()).map_or(0.0, |window| window.fill_s);
    (!is_too_slow).then(|| PlannedWindow::new(rate, window_s.max(fill_s / 2.0), fill_s.max(1.0), true))
}

fn is_known(trial: &Trial, found: &Crossing, sent: usize) -> bool {
    let is_contender = trial.phase == TrialPhase::Confirm || trial.setting == TODAY;
    let gap = if is_contender { 0.0 } else { trial.target.ln() - found.at };
    match (found.passed, found.missed) {
        (Some(_), Some(_)) => sent >= MAX_WINDOWS[0] || found.error <= PRECISION.max(GAP_SHARE * gap.abs()),
        // A setting's first window lies above the leader's crossing, so a miss there drops it.
        (None, _) if !is_contender && trial.sample == 0 => true,
        (None, _) if gap > 2.0 * PRECISION => true,
        _ => sent >= MAX_WINDOWS[1] || found.is_unreachable,
    }
}

/// In logarithms. Steps grow while all `sent` windows fall on one side, from at most `first_step` upward.
fn next_rate(found: &Crossing, sent: usize, first_step: f64) -> f64 {
    let growth = 2f64.powi(sent as i32 - 1);
    let (least, most) = (2.0 * OVERSHOOT * growth, first_step * growth);
    match (found.passed, found.missed) {
        (Some(passed), Some(missed)) => {
            let (low, high) = (passed.min(missed), passed.max(missed));
            found.at.clamp(low + 0.2 * (high - low), high - 0.2 * (high - low))
        }
        (Some(passed), None) => passed + (found.at - passed + OVERSHOOT).max(least).min(most).min(1.1),
        (None, missed) => (found.at - OVERSHOOT).min(missed.unwrap_or(found.at) - least.min(0.7)),
    }
}

/// Adds a trial to the search. One that `is_whole` has had all its windows, and gets its capacity.
pub fn end_trial(search: &mut TuneSearch, mut trial: Trial, is_whole: bool) {
    if is_whole && trial.failure.is_none() && trial.phase != TrialPhase::Accuracy {
        trial.failure = short_replies(search, &trial).or_else(|| lost_requests(search, &trial));
        trial.does_less = trial.failure.is_some();
        let is_lost = |found: &Crossing| {
            let sent = trial.windows.iter().filter(|window| !window.is_probe).count();
            found.is_unreachable || (found.passed.is_none() && sent >= MAX_WINDOWS[1])
        };
        let found = crossing(&trial, false).filter(|found| !is_lost(found));
        if trial.failure.is_none() {
            trial.capacity = Some(found.map_or(0.0, |found| found.at.exp()));
            trial.error = found.map(|found| found.error);
        }
        search.window_s = search.window_s.or(found.map(|_| trial.window_s));
    }
    search.trials.push(trial);
}

fn short_replies(search: &TuneSearch, trial: &Trial) -> Option<String> {
    let share = |windows: &[TuneWindow]| windows.iter().filter_map(|window| window.output_share).reduce(f64::max);
    let today = search.trials_of(TODAY).find_map(|trial| share(&trial.windows)).filter(|share| *share > 0.995)?;
    let own = share(&trial.windows).filter(|own| *own < MIN_OUTPUT_SHARE * today && trial.setting != TODAY)?;
    Some(format!("it cuts replies short, to {} of the tokens asked for", percent(own)))
}

/// An SLO on p95 would let a setting win by refusing the largest requests. Only windows that passed count, since
/// overload causes failures too.
fn lost_requests(search: &TuneSearch, trial: &Trial) -> Option<String> {
    let counts = |setting: usize, latest: Option<&Trial>| {
        let windows = search.trials_of(setting).chain(latest).flat_map(|it| &it.windows).filter(|it| it.passed());
        let (failed, all) = windows.fold((0, 0), |sum, it| (sum.0 + it.failed, sum.1 + it.failed + it.succeeded));
        (failed, failed as f64 / all.max(1) as f64)
    };
    let ((failed, own), (_, today)) = (counts(trial.setting, Some(trial)), counts(TODAY, None));
    let is_worse = trial.setting != TODAY && failed >= MIN_FAILED && own > MAX_FAILURE_FACTOR * today;
    is_worse
        .then(|| format!("it fails {} of requests within its capacity, and today's {}", percent(own), percent(today)))
}
