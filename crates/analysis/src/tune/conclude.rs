//! What a search found: the setting to use, its gain, the ranking, and each key's effect.

use tailmark_stats::mean;

use super::evidence::Evidence;
use super::gain::{Gain, pairs};
use super::search::is_cleared;
use crate::result::tune::{
    KeyEffect, RankedSetting, TODAY, Trial, TrialPhase, TuneFindings, TuneKey, TuneSearch, TunedSetting, ValueEffect,
};
use crate::sim_sweep::MARGIN;

/// A winner that is not confirmed is named only where it is this far ahead, in logarithms.
const CLEAR_LEAD: f64 = 0.2;
/// An effect is given only where it is known to this share, or to half of its size.
const MAX_UNCERTAINTY: f64 = 0.06;
const HOURS_PER_MONTH: f64 = 730.0;

/// `commands` start the settings, and `gpu_price` is in dollars an hour.
pub fn conclude(search: &TuneSearch, gpu_price: Option<f64>, commands: &[String]) -> TuneFindings {
    let evidence = Evidence::of(search);
    let searched = |setting: usize| {
        let level = evidence.own_level(setting)? + evidence.offset(u32::MAX);
        Some(level.exp() * f64::from(search.gpus_of(setting)))
    };
    let pairs = pairs(search);
    let crossing = |setting: usize| {
        let of_pairs = pairs.iter().flatten().filter(|trial| trial.setting == setting);
        mean(of_pairs.filter_map(|trial| Some(trial.capacity?.ln()))).map(f64::exp).or_else(|| searched(setting))
    };
    let scale = long_run_scale(search, &crossing);
    let capacity = |setting: usize| Some(scale * crossing(setting)?);
    let describe = |setting: usize| {
        let (gpus, capacity) = (search.gpus_of(setting), capacity(setting).unwrap_or(0.0));
        let hourly_tokens = tokens_per_arrival(search, setting).map(|tokens| tokens * capacity * 3600.0);
        let dollars_per_mtok =
            gpu_price.zip(hourly_tokens).map(|(price, tokens)| 1e6 * price * f64::from(gpus) / tokens);
        let (set, command) = (search.set(setting), commands.get(setting).cloned().unwrap_or_default());
        let dollars_per_mtok = dollars_per_mtok.filter(|dollars| dollars.is_finite());
        TunedSetting { setting, set, command, gpus, capacity, dollars_per_mtok, ..TunedSetting::default() }
    };
    let today = TunedSetting { gain: Some(0.0), low: Some(0.0), high: Some(0.0), ..describe(TODAY) };
    let today = Some(today).filter(|today| today.capacity > 0.0 && search.fault(TODAY).is_none());
    let winner = search.confirmation.map(|it| it.setting).filter(|it| !evidence.is_excluded(*it));
    let winner = winner.or_else(|| evidence.leader());
    let challenger = winner.filter(|setting| *setting != TODAY).map(|setting| {
        let mut own = against(describe(setting), today.as_ref(), search);
        let saved_share = own.gain.map(|gain| 1.0 - 1.0 / (1.0 + gain));
        own.dollars_saved_per_month = gpu_price.zip(saved_share).map(|(price, share)| price * HOURS_PER_MONTH * share);
        own
    });
    let is_named = |own: &TunedSetting| {
        let leads_clearly = own.gain.is_some_and(|gain| gain.ln_1p() >= CLEAR_LEAD);
        is_cleared(search, own.setting) && (own.confirmed || leads_clearly || today.is_none())
    };
    TuneFindings {
        best: challenger.clone().filter(is_named).or(today),
        challenger,
        today_capacity: capacity(TODAY),
        ranking: ranking(search, &|setting| Some(scale * searched(setting)?)),
        effects: winner.map_or(Vec::new(), |winner| effects(search, &evidence, winner)),
    }
}

/// What turns a setting's `crossing` into a capacity in a long run. Trials count by the length of their windows.
fn long_run_scale(search: &TuneSearch, crossing: &dyn Fn(usize) -> Option<f64>) -> f64 {
    let weighted = |trial: &Trial| {
        let log = Some((trial.estimate? / crossing(trial.setting)?).ln()).filter(|log| log.is_finite())?;
        Some((log * trial.window_s, trial.window_s))
    };
    let sums = search.trials.iter().filter_map(weighted).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    sums.map_or(1.0, |(sum, weight)| (sum / weight).exp())
}

/// `own` with its gain.
fn against(own: TunedSetting, today: Option<&TunedSetting>, search: &TuneSearch) -> TunedSetting {
    let confirming: Vec<_> = search.trials_of(own.setting).filter(|it| it.phase == TrialPhase::Confirm).collect();
    let always_held = confirming.iter().all(|trial| trial.capacity != Some(0.0));
    let Some(today) = today else {
        let held = confirming.iter().filter(|trial| trial.capacity.is_some()).count();
        return TunedSetting { confirmed: always_held && held >= 2, ..own };
    };
    let gain = own.capacity / f64::from(own.gpus) / (today.capacity / f64::from(today.gpus)) - 1.0;
    let measured = Gain::of(search, own.setting);
    // The interval of two pairs may have no end that a number can hold.
    let interval = measured.and_then(Gain::interval).filter(|it| it.high.is_finite());
    let (low, high) = interval.map(|it| (it.low, it.high)).unzip();
    let confirmed = always_held && low > Some(0.0) && gain >= MARGIN;
    TunedSetting { gain: Some(gain), low, high, confirmed, pairs: measured.map_or(0, |it| it.pairs), ..own }
}

fn tokens_per_arrival(search: &TuneSearch, setting: usize) -> Option<f64> {
    let windows = search.trials_of(setting).flat_map(|trial| &trial.windows);
    mean(windows.filter(|it| it.passed() && !it.is_probe).map(|window| window.output_tok_s / window.rate))
}

fn ranking(search: &TuneSearch, capacity: &dyn Fn(usize) -> Option<f64>) -> Vec<RankedSetting> {
    let rank = |setting: usize| {
        let starts = Some(search.trials_of(setting).count()).filter(|starts| *starts > 0)?;
        let (set, gpus, fault) =
            (search.set(setting), search.gpus_of(setting), search.fault(setting).map(String::from));
        let error = search.trials_of(setting).filter_map(|trial| trial.error).reduce(f64::min);
        Some(RankedSetting { setting, set, gpus, starts, capacity: capacity(setting), error, fault })
    };
    let merit =
        |it: &RankedSetting| it.capacity.filter(|_| it.fault.is_none()).map_or(-1.0, |rate| rate / f64::from(it.gpus));
    let mut ranking: Vec<_> = (0..search.settings()).filter_map(rank).collect();
    ranking.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    ranking
}

fn effects(search: &TuneSearch, evidence: &Evidence, winner: usize) -> Vec<KeyEffect> {
    let effect = |key: usize, place: usize, value: &String| {
        let mut places = search.places(winner);
        places[key] = place;
        let setting = search.setting_at(&places);
        let (change, fails) =
            ((evidence.level(setting) - evidence.level(winner)).exp_m1(), evidence.is_excluded(setting));
        let is_known = evidence.uncertainty(setting, winner) <= MAX_UNCERTAINTY.max(change.abs() / 2.0);
        ValueEffect { value: value.clone(), change: (is_known && !fails).then_some(change), fails }
    };
    let of_key = |(at, key): (usize, &TuneKey)| KeyEffect {
        key: key.key.clone(),
        values: key.values.iter().enumerate().map(|(place, value)| effect(at, place, value)).collect(),
    };
    search.grid.iter().enumerate().map(of_key).collect()
}
