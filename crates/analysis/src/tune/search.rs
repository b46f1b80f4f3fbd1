//! Which setting is started next: the search, the accuracy gate, and the confirmation.
//!
//! The search starts the setting that is expected to raise the best known capacity most for its cost. A setting that is
//! tried again gets a new sample of traffic, twice as long. The winner then takes turns with today's setting on samples
//! that had no part in choosing it.

use tailmark_stats::mean;

use super::budget::{Budget, MAX_WINDOW_S};
use super::evidence::Evidence;
use super::gain::Gain;
use crate::result::tune::{Confirmation, TODAY, Trial, TrialPhase, TuneSearch};

/// The search ends when no trial is expected to gain this share.
const MIN_WORTH: f64 = 0.0001;
const MAX_TRIALS: usize = 300;
/// No setting is tried on more samples than this in the search.
const MAX_VISITS: u32 = 4;
/// Where no server has started after this many tries, the command is at fault and not the settings.
const MAX_FIRST_FAILURES: usize = 5;
/// A new setting's first window lies this far above the leader's crossing, so that one miss is enough to drop it.
const HURDLE: f64 = 0.02;
/// A lead under this is not worth confirming.
const MIN_LEAD: f64 = 0.01;
/// The failed starts after which a confirmation is given up.
const MAX_CONFIRM_FAILURES: usize = 2;

/// The setting that the trials so far favour.
pub fn leader(search: &TuneSearch) -> Option<usize> {
    Evidence::of(search).leader()
}

/// Lets a search that has ended go on. Its confirmation becomes part of the search, and a new one will follow.
pub fn reopen(search: &mut TuneSearch) {
    search.confirmation = None;
    let confirming = search.trials.iter_mut().filter(|trial| trial.phase == TrialPhase::Confirm);
    confirming.for_each(|trial| trial.phase = TrialPhase::Search);
}

/// `None` when the search and its confirmation are over.
pub fn next_trial(search: &mut TuneSearch) -> Option<Trial> {
    if search.confirmation.is_some_and(|it| search.fault(it.setting).is_some()) {
        reopen(search);
    }
    let planner = Planner { search, budget: Budget::of(search), evidence: Evidence::of(search) };
    let (trial, confirmation) = match search.confirmation {
        _ if planner.budget.left <= planner.budget.start => return None,
        Some(confirmation) => return planner.confirm(confirmation),
        None => match planner.search() {
            Some(trial) => return Some(trial),
            None => planner.confirmation().map(|it| (planner.confirm(it), it))?,
        },
    };
    search.confirmation = Some(confirmation);
    trial
}

struct Planner<'a> {
    search: &'a TuneSearch,
    budget: Budget,
    evidence: Evidence<'a>,
}

impl Planner<'_> {
    fn search(&self) -> Option<Trial> {
        let Self { search, budget, evidence } = self;
        let has_started = search.trials.iter().any(|trial| trial.capacity.is_some() || !trial.windows.is_empty());
        let has_no_baseline =
            search.trials_of(TODAY).any(|it| it.phase == TrialPhase::Accuracy && it.failure.is_some());
        if has_no_baseline || (!has_started && search.trials.len() >= MAX_FIRST_FAILURES) {
            return None;
        }
        // Every gain is against today's setting, so it gets a second chance to start.
        if self.visits(TODAY) == 0 && search.trials_of(TODAY).filter(|it| it.failure.is_some()).count() < 2 {
            return Some(self.trial(TODAY, TrialPhase::Search, 0));
        }
        let open = (0..search.settings()).filter(|setting| !evidence.is_excluded(*setting));
        let Some(leader) = evidence.leader() else {
            let untried = open.filter(|setting| self.visits(*setting) == 0).map(|it| (it, evidence.novelty(it)));
            let (setting, _) = untried.max_by(|a, b| a.1.total_cmp(&b.1))?;
            return Some(self.trial(setting, TrialPhase::Search, 0)).filter(|_| search.trials.len() < MAX_TRIALS);
        };
        // Nothing needs confirming while today's setting leads, so the search may use most of the reserve.
        let reserve = if leader == TODAY { budget.least_reserve() } else { budget.reserve(self.lead(leader)) };
        // However short the time, a second setting is worth more than a reserve.
        let free = budget.left - if search.trials.iter().all(|trial| trial.setting == TODAY) { 0.0 } else { reserve };
        let choice = self.most_worth(open, leader, free).filter(|_| search.trials.len() < MAX_TRIALS);
        let next = choice.map(|(setting, sample)| {
            let mut trial = self.trial(setting, TrialPhase::Search, sample);
            if sample == 0 {
                let gpus = f64::from(search.gpus_of(setting));
                trial.target = (evidence.level(leader) + HURDLE).exp() * gpus;
            }
            trial
        });
        self.gate(leader, next.is_none(), free).or(next)
    }

    /// The setting and the sample of the trial that gains most for its time, of those that fit in `free` seconds.
    fn most_worth(&self, open: impl Iterator<Item = usize>, leader: usize, free: f64) -> Option<(usize, u32)> {
        let (rate, leader_visits) = (self.rate(leader, 0), self.visits(leader));
        let option = |setting: usize| {
            let sample = Some(self.visits(setting)).filter(|visits| *visits < MAX_VISITS)?;
            // A sample compares only the settings that have had it, so the leader goes first.
            let (first, trials) =
                if sample >= leader_visits { ((leader, leader_visits), 2.0) } else { ((setting, sample), 1.0) };
            let cost = Some(trials * self.budget.trial(self.window_s(sample))).filter(|cost| *cost <= free)?;
            let worth = self.evidence.worth(setting, leader, rate * self.window_s(sample));
            (worth >= MIN_WORTH).then_some((first, worth / cost))
        };
        let options = open.filter(|setting| *setting != leader).filter_map(option);
        options.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(first, _)| first)
    }

    /// The accuracy gate has today's answers first, which shows how long it takes. It then has the leader's, once in the
    /// middle of the search, so that a switch which spoils answers does not take all its time, and at its end.
    fn gate(&self, leader: usize, is_ending: bool, free: f64) -> Option<Trial> {
        let Self { search, budget, .. } = self;
        let asked = |setting| search.trials_of(setting).any(|trial| trial.phase == TrialPhase::Accuracy);
        let is_cleared = |it: &Trial| it.phase == TrialPhase::Accuracy && it.setting != TODAY && it.failure.is_none();
        let is_midway = free < search.elapsed.secs() && !search.trials.iter().any(is_cleared);
        let setting = if asked(TODAY) { leader } else { TODAY };
        let is_due = !asked(setting) && (setting == TODAY || is_ending || is_midway) && budget.gate < budget.left;
        (search.has_accuracy_gate && is_due).then(|| self.trial(setting, TrialPhase::Accuracy, 0))
    }

    fn confirmation(&self) -> Option<Confirmation> {
        let Self { search, budget, evidence } = self;
        let setting = evidence.leader().filter(|it| *it != TODAY && is_cleared(search, *it))?;
        let (lead, first_sample) =
            (self.lead(setting), search.trials.iter().map(|it| it.sample + 1).fold(MAX_VISITS, u32::max));
        let (pairs, window_s) = budget.pairs(lead);
        let fits = budget.confirmation(2, window_s) <= budget.left;
        (lead >= MIN_LEAD && fits).then_some(Confirmation { setting, pairs, window_s, first_sample })
    }

    /// Over today's setting, in logarithms.
    fn lead(&self, setting: usize) -> f64 {
        if self.has_rival() { self.evidence.level(setting) - self.evidence.level(TODAY) } else { f64::INFINITY }
    }

    fn has_rival(&self) -> bool {
        self.search.fault(TODAY).is_none() && self.search.trials_of(TODAY).any(|trial| trial.capacity > Some(0.0))
    }

    /// Every second pair is in reverse order, which cancels a steady drift.
    fn confirm(&self, Confirmation { setting, pairs, window_s, first_sample }: Confirmation) -> Option<Trial> {
        let done = || self.search.trials.iter().filter(|trial| trial.phase == TrialPhase::Confirm);
        if done().filter(|trial| trial.failure.is_some()).count() > MAX_CONFIRM_FAILURES {
            return None;
        }
        // Against a setting that holds no load, it is enough to see the winner hold some again.
        let pairs = if self.has_rival() { pairs } else { 2 };
        let turns = (0..pairs).flat_map(|pair| [(pair, pair % 2 == 1), (pair, pair % 2 == 0)]);
        let turns = turns.map(|(pair, is_winner)| (first_sample + pair, if is_winner { setting } else { TODAY }));
        let measured = |sample: u32| done().filter(move |it| it.sample == sample && it.capacity.is_some());
        let mut turns = turns.filter(|(_, own)| self.has_rival() || *own != TODAY);
        let (sample, own) = turns.find(|(sample, own)| measured(*sample).all(|trial| trial.setting != *own))?;
        let trial = Trial { window_s, ..self.trial(own, TrialPhase::Confirm, sample) };
        if let Some(first) = measured(sample).next() {
            return Some(Trial { warmup_s: first.warmup_s, ..trial });
        }
        let pair_s = 2.0 * mean(done().map(|trial| trial.total_s)).unwrap_or(0.0);
        (pair_s <= self.budget.left && !Gain::of(self.search, setting).is_some_and(Gain::is_settled)).then_some(trial)
    }

    /// The samples of the search that a setting has had.
    fn visits(&self, setting: usize) -> u32 {
        let measured = self.search.trials_of(setting).filter(|it| it.capacity.is_some() && it.sample < MAX_VISITS);
        measured.map(|trial| trial.sample + 1).max().unwrap_or(0)
    }

    fn window_s(&self, sample: u32) -> f64 {
        let first = self.budget.first_window;
        (first * 2f64.powi(sample.min(MAX_VISITS) as i32)).min(MAX_WINDOW_S.max(first))
    }

    /// Where a setting that has been measured should cross the SLO on this sample. 0 where that is not known.
    fn rate(&self, setting: usize, sample: u32) -> f64 {
        let level = self.evidence.own_level(setting).map_or(f64::MIN, |level| level + self.evidence.offset(sample));
        level.exp() * f64::from(self.search.gpus_of(setting))
    }

    fn trial(&self, setting: usize, phase: TrialPhase, sample: u32) -> Trial {
        let (set, target) = (self.search.set(setting), self.rate(setting, sample));
        let (window_s, warmup_s) = (self.window_s(sample), self.budget.warmup);
        Trial { setting, set, phase, sample, target, window_s, warmup_s, ..Trial::default() }
    }
}

/// Whether a setting has passed the accuracy gate, or there is none.
pub(super) fn is_cleared(search: &TuneSearch, setting: usize) -> bool {
    let has_passed = |trial: &Trial| trial.phase == TrialPhase::Accuracy && trial.failure.is_none();
    !search.has_accuracy_gate || search.trials_of(setting).any(has_passed)
}
