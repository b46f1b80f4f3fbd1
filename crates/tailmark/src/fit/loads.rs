//! Short loads that set the costs apart, and one more on which the fit is checked.

use std::num::NonZeroU32;

use serde::Serialize;
use tailmark_core::{LengthDistribution, LoadModel, Plan, Prices, RunLength, TokenUsage};

use crate::error::Error;
use crate::spec::parse::count;

const DEFAULT_LONGEST_PROMPT: u32 = 4096;
const DEFAULT_MAX_USERS: u32 = 64;
const DEFAULT_REPEAT: NonZeroU32 = NonZeroU32::new(3).unwrap();

crate::spec! {
    /// The size of the loads that measure a server for a fit.
    pub struct CalibrationSpec in "Calibration, with --url" {
        /// Tokens in its longest prompt; predictions are trusted about as far [default: 4096, or what the context holds]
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
        if !(min..=room).contains(&longest_prompt) {
            return Err(Error::usage(format!(
                "--longest-prompt must be from {min} to {room}, which this context has room for"
            )));
        }
        let max_users = self.max_concurrency.map_or(DEFAULT_MAX_USERS.min(max_sequences), u32::from);
        Ok(FitPlan { longest_prompt, max_users, repeat: self.repeat.unwrap_or(DEFAULT_REPEAT) })
    }
}

/// The size of a calibration's loads.
#[derive(Clone, Copy, Debug)]
pub struct FitPlan {
    /// In tokens.
    pub longest_prompt: u32,
    /// Of the widest load.
    pub max_users: u32,
    /// Runs of each load.
    pub repeat: NonZeroU32,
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
