//! Short loads that set the costs apart, and one more on which the fit is tried.

use std::num::NonZeroU32;

use tailmark_analysis::conclude;
use tailmark_analysis::result::RunResult;
use tailmark_core::{
    Arrivals, Backend, BackendError, LengthDistribution, LoadModel, Plan, Rate, RunLength, StopReason, metric,
};
use tailmark_store::files::Store;

use crate::{Limits, PreparedRun, RepeatRunner, RunParams, SeriesSink, later_salt};

/// Of what the mixed load completed, so that queues form and clear.
const OPEN_SHARE: f64 = 0.6;

#[derive(Clone, Copy, Debug)]
pub struct FitPlan {
    pub longest_prompt: u32,
    pub most_users: u32,
    pub repeat: NonZeroU32,
}

pub struct FitRuns {
    /// Each load's name and runs, whatever stopped it.
    pub results: Vec<(&'static str, RunResult)>,
    pub stop: Result<Option<StopReason>, BackendError>,
}

impl FitPlan {
    /// Above most chat templates.
    pub const SHORT_PROMPT: u32 = 64;
    pub const LONGEST_REPLY: u32 = 96;
    /// The widest load and the longest, which are first sent once to warm the engine.
    pub const WARMING: [usize; 2] = [3, 4];

    /// Each with its name. The last is for the trial; its rate waits for the first round.
    pub fn loads(&self, base: &Plan) -> Vec<(&'static str, Plan)> {
        let (short, long, users) = (Self::SHORT_PROMPT, self.longest_prompt, self.most_users);
        let load = |users: u32, (least, most): (u32, u32), reply: u32, requests: u32| Plan {
            shape: LoadModel::Closed { concurrency: NonZeroU32::new(users).unwrap_or(NonZeroU32::MIN) },
            prompt_tokens: LengthDistribution::between(least.max(short), most.max(short)),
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

    /// The loads take turns, so that a drift of the machine touches all alike. `begun` is a result without runs,
    /// and each load has one of `stores`.
    pub fn measure(
        &self,
        (ready, guards): (&PreparedRun, Limits),
        begun: &RunResult,
        stores: &[Store],
        backend: &mut dyn Backend,
        audience: &mut dyn SeriesSink,
    ) -> FitRuns {
        let of = |(name, plan)| (name, RunResult::new(plan, begun.salt, begun.environment.clone(), begun.started_at));
        let mut results: Vec<_> = self.loads(&ready.plan).into_iter().map(of).collect();
        let (mut spent, mut stop, last) = (guards.budget.spent, Ok(None), results.len() - 1);
        let turns = (0..self.repeat.get()).flat_map(|round| (0..=last).map(move |at| (Some(round), at)));
        for (number, (round, at)) in (1..).zip(Self::WARMING.map(|at| (None, at)).into_iter().chain(turns)) {
            if let Some(rate) = results[last - 1].1.runs.first().and_then(|run| run.metrics.get(metric::REQUEST_RATE)) {
                let rate = Rate::nearest(tailmark_util::text::significant(OPEN_SHARE * rate, 3));
                results[last].1.plan.shape = LoadModel::Open { rate, arrivals: Arrivals::Poisson, cap: None };
            }
            // The stored plan has lost its secrets.
            let plan = Plan { target: ready.plan.target.clone(), ..results[at].1.plan.clone() };
            let turn = RunParams {
                index: round.unwrap_or(0),
                salt: later_salt(begun.salt, number),
                tag: format!("tailmark-{:x}-{number}", begun.started_at.as_millisecond()),
                spent,
                template_tokens: begun.environment.template_tokens,
                // Few loads need their records, and one that does says that they are missing.
                log: round.and_then(|round| stores[at].begin_run(round as usize).ok()),
            };
            let protocol = RepeatRunner { plan: &plan, guards, ..RepeatRunner::plain(ready) };
            audience.load_begins(round.map_or("warm-up", |_| results[at].0));
            stop = protocol.run_once(backend, turn, audience).map(|taken| {
                let stop = taken.run.stopped.or(protocol.hopeless(&taken.run));
                spent = taken.spent;
                let result = &mut results[at].1;
                if round.is_some() {
                    result.runs.push(taken.run);
                    (result.partial, result.spent) = (result.runs.len() < self.repeat.get() as usize, spent);
                    conclude(result);
                    // The caller saves again, and tells of a failure.
                    let _ = stores[at].save(result);
                }
                stop
            });
            if !matches!(stop, Ok(None)) {
                break;
            }
        }
        FitRuns { results, stop }
    }
}
