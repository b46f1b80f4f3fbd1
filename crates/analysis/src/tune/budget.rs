//! How the time of a search is shared: the length of its windows, and the reserve for the confirmation.

use tailmark_core::Nanos;
use tailmark_stats::median;

use crate::result::tune::{TrialPhase, TunePlan, TuneSearch, TuneWindow};

/// The fewest pairs of server starts that can confirm a gain.
const MIN_PAIRS: u32 = 3;
/// The pairs that a confirmation should have, and its share of the time: for a lead over [`CLEAR_LEAD`], and for a
/// smaller one. Noise between starts hides a small gain, and only more starts reduce it.
const PAIRS: [u32; 2] = [4, 10];
const CONFIRM_SHARES: [f64; 2] = [0.35, 0.5];
/// In logarithms.
const CLEAR_LEAD: f64 = 0.3;
/// Where starts are slow, the shortest confirmation may take this share.
const MAX_CONFIRM_SHARE: f64 = 0.6;
/// The confirmation's windows are at most this many times as long as the first.
const CONFIRM_SCALE: f64 = 4.0;
/// A trial that finds its crossing takes about this many windows.
const WINDOWS_PER_TRIAL: f64 = 2.5;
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
    let (confirmation_s, gpus) = (budget.reserve(0.0), || search.gpus.iter().copied());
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
        pairs: ((confirmation_s / budget.confirmation(1, budget.first_window)) as u32).min(PAIRS[1]),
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

    pub fn confirmation(&self, pairs: u32, window: f64) -> f64 {
        2.0 * f64::from(pairs) * self.trial(window)
    }

    fn longest_confirm_window(&self) -> f64 {
        (CONFIRM_SCALE * self.first_window).min(MAX_WINDOW_S).max(self.first_window)
    }

    /// What the shortest confirmation takes, with the winner's accuracy gate.
    pub fn least_reserve(&self) -> f64 {
        self.gate + self.confirmation(MIN_PAIRS, self.first_window).min(MAX_CONFIRM_SHARE * self.total)
    }

    /// For a winner with this `lead` over today's setting, in logarithms.
    pub fn reserve(&self, lead: f64) -> f64 {
        let kind = usize::from(lead < CLEAR_LEAD);
        let usual =
            self.confirmation(PAIRS[kind], self.longest_confirm_window()).min(CONFIRM_SHARES[kind] * self.total);
        self.least_reserve().max(self.gate + usual)
    }

    /// The most pairs for such a winner, and the longest window that lets them end in time.
    pub fn pairs(&self, lead: f64) -> (u32, f64) {
        let pairs = PAIRS[usize::from(lead < CLEAR_LEAD)];
        let window =
            |pairs: u32| (self.left - self.confirmation(pairs, 0.0)) / (2.0 * f64::from(pairs) * WINDOWS_PER_TRIAL);
        let shortest = window(MIN_PAIRS).clamp(self.first_window / 2.0, self.first_window);
        (pairs + 1, window(pairs).clamp(shortest, self.longest_confirm_window()).floor().max(1.0))
    }
}

/// Long enough to fill the server, by the `windows` that passed. A queue takes some time to settle too.
pub(super) fn warmup_s<'a>(windows: impl Iterator<Item = &'a TuneWindow>, window_s: f64) -> f64 {
    let fills = windows.filter(|window| window.passed()).map(|window| window.fill_s);
    median(fills).unwrap_or(0.0).max(window_s / 8.0).ceil()
}
