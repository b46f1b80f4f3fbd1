//! The result of `tune`: a search of a grid of server settings for the most capacity per GPU.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::time::seconds;
use tailmark_core::{Nanos, Plan};

use crate::result::ResultKind;
use crate::result::experiment::{ExperimentStop, ServerLog};
use crate::result::header::{ResultHeader, deref_to_header};

/// The number of today's setting, which has the first value of each key.
pub const TODAY: usize = 0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TuneResult {
    pub kind: ResultKind,
    #[serde(flatten)]
    pub header: ResultHeader<ExperimentStop>,
    pub simulated: bool,
    /// Gamma arrivals stood in for a bursty corpus's own, so the capacities may be several times too high.
    pub lacks_bursts: bool,
    /// Each window has a rate and a length of its own in place of this plan's.
    pub plan: Plan,
    pub salt: u64,
    /// A hash of the commands and the load. A search is resumed only while it stays the same.
    pub definition: String,
    #[serde(flatten)]
    pub search: TuneSearch,
    #[serde(flatten)]
    pub findings: TuneFindings,
    #[serde(flatten)]
    pub servers: ServerLog,
}

deref_to_header!(TuneResult, ExperimentStop);

impl TuneResult {
    /// Whether its capacities are fit to show. Sessions outlast its windows, which then overstate their rate.
    pub fn has_rates(&self) -> bool {
        !self.lacks_bursts && self.plan.max_turns() == 1
    }
}

/// All that decides what is tried next. Settings are numbered through the grid, with the last key changing fastest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TuneSearch {
    pub grid: Vec<TuneKey>,
    /// How many GPUs each setting takes.
    pub gpus: Vec<u32>,
    /// Over all invocations. In virtual time for the simulator.
    #[serde(rename = "max_time_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub max_time: Nanos,
    #[serde(rename = "elapsed_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub elapsed: Nanos,
    /// The length of a setting's first windows. `None` until the first setting has been measured, unless it was given.
    pub window_s: Option<f64>,
    /// A setting must pass an accuracy gate to be recommended.
    pub has_accuracy_gate: bool,
    pub confirmation: Option<Confirmation>,
    pub trials: Vec<Trial>,
}

impl TuneSearch {
    pub fn settings(&self) -> usize {
        self.grid.iter().map(|key| key.values.len()).product()
    }

    /// For each key, the place of the setting's value.
    pub fn places(&self, mut setting: usize) -> Vec<usize> {
        let mut places = vec![0; self.grid.len()];
        for (place, key) in places.iter_mut().zip(&self.grid).rev() {
            let count = key.values.len().max(1);
            (*place, setting) = (setting % count, setting / count);
        }
        places
    }

    pub fn setting_at(&self, places: &[usize]) -> usize {
        self.grid.iter().zip(places).fold(0, |setting, (key, place)| setting * key.values.len() + place)
    }

    pub fn set(&self, setting: usize) -> BTreeMap<String, String> {
        let values = self.grid.iter().zip(self.places(setting));
        values.filter_map(|(key, place)| Some((key.key.clone(), key.values.get(place)?.clone()))).collect()
    }

    pub fn gpus_of(&self, setting: usize) -> u32 {
        self.gpus.get(setting).copied().unwrap_or(1)
    }

    pub fn trials_of(&self, setting: usize) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(move |trial| trial.setting == setting)
    }

    /// Why a setting can't be recommended: it does less work, it failed its accuracy gate, or at least half of its server starts failed.
    pub fn fault(&self, setting: usize) -> Option<&str> {
        let failed: Vec<_> = self.trials_of(setting).filter(|trial| trial.failure.is_some()).collect();
        let measured = self.trials_of(setting).filter(|trial| trial.capacity.is_some()).count();
        let of_gate =
            failed.iter().find(|trial| trial.does_less || (trial.phase == TrialPhase::Accuracy && setting != TODAY));
        let mut of_starts = failed.iter().filter(|trial| trial.phase != TrialPhase::Accuracy);
        let is_unreliable = of_starts.clone().count() >= measured;
        of_gate.or(of_starts.next_back().filter(|_| is_unreliable))?.failure.as_deref()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TuneKey {
    pub key: String,
    /// The first is today's.
    pub values: Vec<String>,
}

impl TuneKey {
    /// The values of a dial, which has three numbers or more. Any other key is a switch.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        let number = |value: &String| {
            let digits = value.trim_end_matches(['k', 'K']);
            let scale = if digits.len() < value.len() { 1000.0 } else { 1.0 };
            digits.replace('_', "").parse().ok().filter(|it: &f64| it.is_finite()).map(|it| it * scale)
        };
        self.values.iter().map(number).collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() > 2)
    }
}

/// The search's winner against today's setting, on fresh server starts and fresh traffic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Confirmation {
    pub setting: usize,
    /// The most pairs of server starts. It ends sooner if time runs out, or the gain is known closely or ruled out.
    pub pairs: u32,
    pub window_s: f64,
    /// The sample of traffic of the first pair. Each later pair has the next.
    pub first_sample: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrialPhase {
    #[default]
    Search,
    /// It answers the questions of the accuracy gate, and gets no load.
    Accuracy,
    Confirm,
}

/// One server start. One with neither a capacity nor a failure was cut short, unless it is of the accuracy gate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub setting: usize,
    pub set: BTreeMap<String, String>,
    pub phase: TrialPhase,
    /// Trials of one sample get the same requests and arrivals, scaled to each window's rate.
    pub sample: u32,
    /// The rate of its first window: in a search, what it must hold to match the best so far.
    pub target: f64,
    pub window_s: f64,
    pub warmup_s: f64,
    pub windows: Vec<TuneWindow>,
    /// The rate at which its sample just meets the SLO. 0 where no load does.
    pub capacity: Option<f64>,
    /// The relative error of placing that rate between the windows.
    pub error: Option<f64>,
    /// The capacity in a long run, as `capacity` estimates it from these windows. Only for today's setting and in the
    /// confirmation.
    pub estimate: Option<f64>,
    pub failure: Option<String>,
    /// The failure is that it does less work than today's setting, which rules it out for good.
    pub does_less: bool,
    /// With the server's start and stop.
    pub total_s: f64,
}

/// One window of load at one rate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TuneWindow {
    pub rate: f64,
    /// It is shorter than its trial's windows, and only finds their range.
    pub is_probe: bool,
    /// With warm-up and drain.
    pub load_s: f64,
    /// Each metric over its limit, so above 1 is a miss: those of the SLO by their keys, `backlog` and `errors`.
    pub ratios: BTreeMap<String, f64>,
    /// Of the measured requests.
    pub succeeded: u64,
    pub failed: u64,
    /// The rate that a server which fell behind did serve.
    pub served: Option<f64>,
    /// The mean number of requests in flight.
    pub in_flight: f64,
    /// How long this traffic takes to fill the server.
    pub fill_s: f64,
    /// The tokens of replies of a set length, as a share of those asked for.
    pub output_share: Option<f64>,
    pub output_tok_s: f64,
    /// The mean pace of a reply after its first token.
    pub tok_s_per_user: Option<f64>,
}

impl TuneWindow {
    /// The metric that is nearest to its limit, or furthest over it.
    pub fn binding(&self) -> Option<(&String, f64)> {
        self.ratios.iter().map(|(key, ratio)| (key, *ratio)).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn passed(&self) -> bool {
        self.ratios.values().all(|ratio| *ratio <= 1.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TuneFindings {
    /// The setting to use: today's, unless another is confirmed, or leads clearly where time ran out. `None` where no
    /// setting meets the SLO.
    pub best: Option<TunedSetting>,
    /// The search's winner, where that is not today's setting, whatever its confirmation showed.
    pub challenger: Option<TunedSetting>,
    /// `None` where today's setting was never measured.
    pub today_capacity: Option<f64>,
    /// The settings that were tried, the best first. The search chose what to measure, so the leaders are flattered.
    pub ranking: Vec<RankedSetting>,
    pub effects: Vec<KeyEffect>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TunedSetting {
    pub setting: usize,
    pub set: BTreeMap<String, String>,
    /// What starts it, without secrets. For the simulator, its `--set`.
    pub command: String,
    pub gpus: u32,
    /// An estimate of the rate that one server holds within the SLO. It has no margin for planning.
    pub capacity: f64,
    /// In capacity per GPU against today's setting, as a fraction. `None` where that has no capacity.
    pub gain: Option<f64>,
    /// The gain's 95% interval, from the confirmation alone.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The confirmation has shown that it is better than today's setting.
    pub confirmed: bool,
    /// The pairs of server starts that the confirmation rests on.
    pub pairs: u32,
    /// With `--gpu-price`: for a million output tokens at its capacity.
    pub dollars_per_mtok: Option<f64>,
    /// With `--gpu-price`: for each GPU that today's setting keeps busy.
    pub dollars_saved_per_month: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankedSetting {
    pub setting: usize,
    pub set: BTreeMap<String, String>,
    pub gpus: u32,
    pub starts: usize,
    /// From its own trials, each set against the others of its sample. `None` where it was never measured.
    pub capacity: Option<f64>,
    /// The relative error of its closest crossing. It is large for a setting that was dropped after one window.
    pub error: Option<f64>,
    /// Why it can't be recommended.
    pub fault: Option<String>,
}

/// What each value of one key does, with the other keys as the search's winner has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyEffect {
    pub key: String,
    pub values: Vec<ValueEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueEffect {
    pub value: String,
    /// In capacity per GPU against the winner, estimated from all trials. `None` where they say too little.
    pub change: Option<f64>,
    /// That very setting was tried, and can't be recommended.
    pub fails: bool,
}

/// What a search will do, worked out without doing it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TunePlan {
    pub grid: Vec<TuneKey>,
    pub settings: usize,
    /// The fewest and the most of any setting.
    pub gpus: [u32; 2],
    /// Of today's setting.
    pub command: String,
    pub max_time_s: f64,
    /// What a server start is taken to last.
    pub start_s: f64,
    /// The shortest that a setting's first windows will be.
    pub window_s: f64,
    /// About how many server starts the search has time for, before the confirmation.
    pub trials: usize,
    pub confirmation_s: f64,
    pub pairs: u32,
}
