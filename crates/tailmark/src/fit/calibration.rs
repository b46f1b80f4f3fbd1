//! Measures a server for a fit: short loads that set the costs apart, and one more on which the fit is checked.

use std::num::NonZeroU32;
use std::path::Path;

use serde::Serialize;
use tailmark_analysis::result::RunResult;
use tailmark_analysis::{RunSet, conclude};
use tailmark_core::{
    Arrivals, BackendError, LengthDistribution, LoadModel, Plan, Prices, Rate, RunLength, StopReason, TokenUsage,
    Warning, WarningCode, metric,
};
use tailmark_store::files::{Store, raw_folder, records_path};
use tailmark_util::file::FileError;
use tailmark_util::text::significant;

use crate::driver::{Driver, RunOutput, RunParams, later_salt, run_tag};
use crate::error::{Error, refuse_if};
use crate::event::Event;
use crate::spec::parse::count;

/// Of what the mixed load completed, so that queues form and clear.
const OPEN_SHARE: f64 = 0.6;
const DEFAULT_LONGEST_PROMPT: u32 = 4096;
const DEFAULT_MAX_USERS: u32 = 64;
const DEFAULT_REPEAT: NonZeroU32 = NonZeroU32::new(3).unwrap();

crate::spec! {
    /// The size of the loads that measure a server for a fit.
    pub struct CalibrationSpec in "Calibration, with --url" {
        /// Tokens in the longest prompt; predictions hold up to about that length [default: 4096, or what the context holds]
        longest_prompt: Option<NonZeroU32> as count::<10_000_000> = key(Own, Harmless).value("N");
        /// The most users to try [default: 64, or the server's cap on sequences]
        max_concurrency: Option<NonZeroU32> as count::<4096> = key(Own, Harmless).value("N");
        /// Runs of each load; the last third are held out [default: 3]
        repeat: Option<NonZeroU32> as count::<100> = key(Own, Harmless).value("N");
    }
}

impl CalibrationSpec {
    /// For a server with this much `context`, and this cap on sequences.
    pub(super) fn sized(&self, context: u32, max_sequences: u32) -> Result<FitPlan, Error> {
        let (min, room) = (2 * FitPlan::SHORT_PROMPT, context.saturating_sub(FitPlan::LONGEST_REPLY));
        let longest_prompt = self.longest_prompt.map_or(DEFAULT_LONGEST_PROMPT.min(room), u32::from);
        let fits = (min..=room).contains(&longest_prompt);
        refuse_if!(!fits, "--longest-prompt must be from {min} to {room}, to fit the server's context");
        let max_users = self.max_concurrency.map_or(DEFAULT_MAX_USERS.min(max_sequences), u32::from);
        Ok(FitPlan { longest_prompt, max_users, repeat: self.repeat.unwrap_or(DEFAULT_REPEAT) })
    }
}

/// The size of a calibration's loads.
#[derive(Clone, Copy, Debug)]
pub(super) struct FitPlan {
    longest_prompt: u32,
    max_users: u32,
    /// Runs of each load.
    repeat: NonZeroU32,
}

/// What a calibration sends, with the two runs that warm the engine.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CalibrationEstimate {
    /// Over all loads.
    pub requests: u64,
    /// Of prompts and replies.
    pub tokens: u64,
    /// In dollars, given prices.
    pub cost: Option<f64>,
}

impl FitPlan {
    /// Above most chat templates.
    const SHORT_PROMPT: u32 = 64;
    const LONGEST_REPLY: u32 = 96;
    /// The widest load and the longest, which are first sent once to warm the engine.
    pub(super) const WARMING: [usize; 2] = [3, 4];

    /// Each with its name. The last is held out; its rate waits for the first round.
    pub fn loads(&self, base: &Plan) -> Vec<(&'static str, Plan)> {
        let (short, long, users) = (Self::SHORT_PROMPT, self.longest_prompt, self.max_users);
        let load = |users: u32, (min, max): (u32, u32), reply: u32, requests: u32| Plan {
            shape: LoadModel::Closed { concurrency: NonZeroU32::new(users).unwrap_or(NonZeroU32::MIN) },
            prompt_tokens: LengthDistribution::between(min.max(short), max.max(short)),
            output_tokens: LengthDistribution::between(reply / 3, reply),
            warmup: RunLength::Requests(0),
            // With two for each user, the median would lie on the edge between the opening burst and the rest.
            length: RunLength::Requests(requests.max(3 * users).into()),
            repeat: self.repeat,
            ..base.clone()
        };
        let (brief, reply) = ((short, short + short / 2), Self::LONGEST_REPLY);
        vec![
            ("one user, short prompts", load(1, brief, reply / 4, 8)),
            ("one user, long prompts", load(1, (long / 8, long), reply / 10, 12)),
            ("a few users", load(users.div_ceil(4), brief, reply / 2, 12)),
            ("many users", load(users, brief, reply, 16)),
            ("long contexts", load(users.div_ceil(2), (long / 2, long), reply, 12)),
            ("mixed lengths", load(users.div_ceil(2), (short, long / 2), reply / 2, 24)),
            ("random arrivals", load(1, (short, long / 2), reply / 2, 24)),
        ]
    }

    pub(super) fn estimate(&self, prices: Option<Prices>) -> CalibrationEstimate {
        let (mut requests, mut usage) = (0, TokenUsage::default());
        for (at, (_, plan)) in self.loads(&Plan::default()).iter().enumerate() {
            let runs = u64::from(self.repeat.get()) + u64::from(Self::WARMING.contains(&at));
            let own = if let RunLength::Requests(count) = plan.length { runs * count } else { 0 };
            let [prompt_tokens, output_tokens] =
                <[f64; 2]>::from(plan.mean_tokens()).map(|it| (it * own as f64) as u64);
            (requests, usage) = (requests + own, usage.plus(TokenUsage { prompt_tokens, output_tokens }));
        }
        CalibrationEstimate { requests, tokens: usage.tokens(), cost: prices.map(|prices| usage.cost(prices)) }
    }
}

struct Load {
    name: &'static str,
    result: RunResult,
    store: Store,
}

/// The loads of a [`FitPlan`], each with a result of its own.
pub(super) struct Calibration {
    loads: Vec<Load>,
    repeat: u32,
}

impl Calibration {
    /// `begun` is a result of `plan` without runs. The results go in `folder`.
    pub fn begin(size: FitPlan, plan: &Plan, begun: &RunResult, folder: &Path) -> Result<Self, FileError> {
        let begin = |(name, plan): (&'static str, Plan)| {
            let store = Store::create(&folder.join(name.replace(", ", "-").replace(' ', "-") + ".json"))?;
            let result = RunResult::new(plan, begun.salt, begun.environment.clone(), begun.started_at);
            Ok(Load { name, result, store })
        };
        let loads = size.loads(plan).into_iter().map(begin).collect::<Result<_, FileError>>()?;
        Ok(Self { loads, repeat: size.repeat.get() })
    }

    /// The loads take turns, so that a drift of the machine touches all alike. It says why it stopped early.
    pub fn measure(&mut self, driver: &mut Driver) -> Result<Option<StopReason>, BackendError> {
        let (mut spent, last) = (driver.limits.budget.spent, self.loads.len() - 1);
        let turns = (0..self.repeat).flat_map(|round| (0..=last).map(move |at| (Some(round), at)));
        let planned = Some(FitPlan::WARMING.len() + self.repeat as usize * self.loads.len());
        for (number, (round, at)) in (1..).zip(FitPlan::WARMING.map(|at| (None, at)).into_iter().chain(turns)) {
            let of_mixed = self.loads[last - 1].result.runs.first();
            if let Some(rate) = of_mixed.and_then(|run| run.metrics.get(metric::REQUEST_RATE)) {
                let rate = Rate::nearest(significant(OPEN_SHARE * rate, 3));
                self.loads[last].result.plan.shape = LoadModel::Open { rate, arrivals: Arrivals::Poisson, cap: None };
            }
            let Load { name, result, store } = &mut self.loads[at];
            // The stored plan has lost its secrets.
            let plan = Plan { target: driver.ready.plan.target.clone(), ..result.plan.clone() };
            let params = RunParams {
                tag: run_tag(result.started_at, number),
                spent,
                // Few loads need their records, and one that does says that they are missing.
                log: round.and_then(|round| store.begin_run(round as usize).ok()),
                ..RunParams::new(&plan, round.unwrap_or(0), later_salt(result.salt, number))
            };
            driver.events.emit(Event::StepStarted { title: "Calibration", done: number as usize - 1, planned });
            driver.events.emit(Event::LoadStarted(if round.is_some() { name } else { "warm-up" }));
            let RunOutput { run, spent: total, .. } = driver.run_once(params)?;
            let stop = run.stopped.or(driver.stop_after(&run));
            spent = total;
            if round.is_some() {
                result.runs.push(run);
                (result.partial, result.spent) = (result.runs.len() < self.repeat as usize, spent);
                conclude(result);
                // A failure is reported when it is saved again at the end.
                let _ = store.save(result);
            }
            if stop.is_some() {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    /// Only a calibration that `is_whole` replaces an older one. It warns of the first result that can't be saved.
    pub fn save(&mut self, is_whole: bool) -> Option<Warning> {
        let save = |Load { result, store, .. }: &mut Load| {
            if result.runs.is_empty() {
                let _ = std::fs::remove_dir(raw_folder(store.path()));
                return None;
            }
            let succeeded = is_whole && result.outcome().fault().is_none();
            store.save(result).and_then(|()| if succeeded { store.publish() } else { Ok(()) }).err()
        };
        let failures: Vec<_> = self.loads.iter_mut().filter_map(save).collect();
        failures.first().map(|error| Warning::new(WarningCode::CannotSave, error.to_string()))
    }

    /// One for each load. The last is held out.
    pub fn run_sets(&self) -> Vec<RunSet> {
        let of_load = |Load { name, result, store }: &Load| {
            let mut runs = RunSet { name: name.to_string(), ..RunSet::default() };
            runs.add(result, |index| Some(records_path(store.path(), index)));
            runs
        };
        self.loads.iter().map(of_load).collect()
    }
}
