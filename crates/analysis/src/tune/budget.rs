//! How the time of a search is shared: the length of its windows, and the reserve for the confirmation.

use tailmark_core::Nanos;
use tailmark_stats::median;

use crate::result::tune::{TrialPhase, TunePlan, TuneSearch, TuneWindow};

/// The pairs of server starts that a confirmation should have, and the fewest that can show a gain of 15%.
const PAIRS: u32 = 4;
pub(super) const MIN_PAIRS: u32 = 3;
/// The confirmation's usual share of the time, and the most that it takes where starts are slow.
const CONFIRM_SHARES: [f64; 2] = [0.4, 0.6];
/// The confirmation's windows are at most this many times as long as the first.
const CONFIRM_SCALE: f64 = 4.0;
/// A trial that finds its crossing takes about this many windows.
const WINDOWS_PER_TRIAL: f64 = 3.0;
/// The first windows should have this many requests, within these shares of the whole time and these seconds.
const REQUESTS: f64 = 160.0;
const WINDOW_SHARES: [f64; 2] = [1.0 / 240.0, 1.0 / 60.0];
const WINDOW_RANGE_S: [f64; 2] = [3.0, 120.0];
pub(super) const MAX_WINDOW_S: f64 = 600.0;
/// This share of the time, up to these seconds, is left for the last server to stop.
const STOP_SHARE: f64 = 0.03;
const MAX_STOP_S: f64 = 30.0;

/// For a search of `max_time_s`, on a server that holds about `rate`.
pub(super) fn first_window_s(max_time_s: f64, rate: f64) -> f64 {
    let [min, max] = WINDOW_SHARES.map(|share| share * max_time_s);
    (REQUESTS / rate).clamp(min, max).clamp(WINDOW_RANGE_S[0], WINDOW_RANGE_S[1]).round()
}

/// When the last window must end, so that its server has stopped within `max_time`.
pub fn deadline(max_time: Nanos) -> Nanos {
    max_time - Nanos::from_secs_f64((STOP_SHARE * max_time.secs()).min(MAX_STOP_S))
}

/// For a search that has no trials yet. `commands` start its settings.
pub fn forecast(search: &TuneSearch, start_time: Nanos, commands: &[String]) -> TunePlan {
    let budget = Budget { start: start_time.secs(), ..Budget::of(search) };
    let (confirmation_s, gpus) = (budget.reserve(), || search.gpus.iter().copied());
    // Most settings are dropped after a window or two.
    let trial_s = (budget.start + budget.trial(budget.first_window)) / 2.0;
    TunePlan {
        grid: search.grid.clone(),
        settings: search.settings(),
        gpus: [gpus().min(), gpus().max()].map(|gpus| gpus.unwrap_or(1)),
        command: commands.first().cloned().unwrap_or_default(),
        max_time_s: budget.total,
        start_s: budget.start,
        window_s: budget.first_window,
        trials: ((budget.left - confirmation_s) / trial_s) as usize,
        confirmation_s,
        pairs: Budget { left: confirmation_s, ..budget }.pairs(),
    }
}

/// What the trials so far have shown of the cost of one. All is in seconds.
pub(super) struct Budget {
    pub left: f64,
    pub total: f64,
    /// Of a server's start and stop.
    pub start: f64,
    pub first_window: f64,
    pub warmup: f64,
    /// Of one trial of the accuracy gate.
    pub gate: f64,
}

impl Budget {
    pub fn of(search: &TuneSearch) -> Self {
        let (total, measured) = (search.max_time.secs(), || search.trials.iter().filter(|it| it.capacity.is_some()));
        let starts = measured().map(|trial| trial.total_s - trial.windows.iter().map(|it| it.load_s).sum::<f64>());
        let of_gate = search.trials.iter().filter(|trial| trial.phase == TrialPhase::Accuracy);
        let first_window = search.window_s.unwrap_or_else(|| first_window_s(total, f64::MAX));
        Self {
            left: (deadline(search.max_time) - search.elapsed).secs(),
            total,
            start: median(starts).unwrap_or(0.0).max(0.0),
            first_window,
            warmup: warmup_s(measured().flat_map(|trial| &trial.windows), first_window),
            gate: of_gate.map(|trial| trial.total_s).fold(0.0, f64::max),
        }
    }

    /// Of one that finds its crossing.
    pub fn trial(&self, window: f64) -> f64 {
        // The last replies take about half of the time that filled the server.
        self.start + WINDOWS_PER_TRIAL * (window + 1.5 * self.warmup)
    }

    fn confirmation(&self, pairs: u32, window: f64) -> f64 {
        2.0 * f64::from(pairs) * self.trial(window)
    }

    fn longest_confirm_window(&self) -> f64 {
        (CONFIRM_SCALE * self.first_window).min(MAX_WINDOW_S).max(self.first_window)
    }

    /// What the shortest confirmation takes, with the winner's accuracy gate.
    pub fn least_reserve(&self) -> f64 {
        self.gate + self.confirmation(MIN_PAIRS, self.first_window).min(CONFIRM_SHARES[1] * self.total)
    }

    pub fn reserve(&self) -> f64 {
        let usual = self.confirmation(PAIRS, self.longest_confirm_window()).min(CONFIRM_SHARES[0] * self.total);
        self.least_reserve().max(self.gate + usual)
    }

    /// How many pairs fit in the time that is left.
    pub fn pairs(&self) -> u32 {
        let fits = |pairs: &u32| {
            let scale = match *pairs {
                ..=MIN_PAIRS => 0.75,
                PAIRS => 1.0,
                _ => CONFIRM_SCALE,
            };
            self.confirmation(*pairs, scale * self.first_window) <= self.left
        };
        (2..=PAIRS + 1).rev().find(fits).unwrap_or(0)
    }

    /// The window that lets this many more pairs end in time, with one window to spare for each.
    pub fn confirm_window(&self, pairs: u32) -> f64 {
        let fixed = self.confirmation(pairs, 0.0);
        let window = (self.left - fixed) / (2.0 * f64::from(pairs) * WINDOWS_PER_TRIAL + 1.5);
        window.clamp(self.first_window / 2.0, self.longest_confirm_window()).floor().max(1.0)
    }
}

/// Long enough to fill the server, by the `windows` that passed. A queue takes some time to settle too.
pub(super) fn warmup_s<'a>(windows: impl Iterator<Item = &'a TuneWindow>, window_s: f64) -> f64 {
    let fills = windows.filter(|window| window.passed()).map(|window| window.fill_s);
    median(fills).unwrap_or(0.0).max(window_s / 8.0).ceil()
}
