//! What is sent, how fast, and for how long.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;

use tailmark_record::{Arrivals, Cache, Extent, Lengths, Mix, Nanos, Plan, Prefixes, Rate, Shape};

use super::count;
use crate::exit::Fault;

#[derive(clap::Args)]
pub struct LoadFlags {
    /// Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400
    #[arg(long, value_name = "N", default_value_t = Plan::default().prompt_tokens, help_heading = "Content")]
    prompt_tokens: Lengths,
    /// Tokens in each reply, in the same forms
    #[arg(long, value_name = "N", default_value_t = Plan::default().output_tokens, help_heading = "Content")]
    output_tokens: Lengths,
    /// Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
    #[arg(long, value_name = "CLASSES", conflicts_with_all = ["prompt_tokens", "output_tokens"], help_heading = "Content")]
    mix: Option<Mix>,
    /// Begin each prompt with one of the shared prefixes, of this many of its tokens
    #[arg(long, value_name = "N", value_parser = count::<{ Lengths::LIMIT }>, help_heading = "Content")]
    prefix_tokens: Option<NonZeroU32>,
    /// How many shared prefixes there are [default: 1]
    #[arg(long, value_name = "K", value_parser = count::<1_000_000>, requires = "prefix_tokens", help_heading = "Content")]
    prefixes: Option<NonZeroU32>,
    /// Draw new lengths and arrivals for each run, so that intervals cover the luck of the trace too
    #[arg(long, help_heading = "Content")]
    vary_seed: bool,
    /// Fixes the lengths and arrival times
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Content")]
    seed: u64,
    /// Fixes the text of the prompts too [default: a new one for each measurement]
    #[arg(long, value_name = "N", help_heading = "Content")]
    salt: Option<u64>,
    /// cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first
    #[arg(long, value_name = "MODE", default_value = "cold", help_heading = "Content")]
    cache: Cache,

    /// Closed loop: this many users, each sending when its last reply has ended; with --rate, a cap [default: 8]
    #[arg(long, value_name = "N", value_parser = count::<1_000_000>, help_heading = "Shape")]
    concurrency: Option<NonZeroU32>,
    /// Open loop: requests a second, whatever the server does
    #[arg(long, value_name = "R", help_heading = "Shape")]
    rate: Option<Rate>,
    /// How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
    #[arg(long, value_name = "KIND", requires = "rate", help_heading = "Shape")]
    arrivals: Option<Arrivals>,
    /// Send this many at once, wait for all, and again
    #[arg(long, value_name = "B", value_parser = count::<1_000_000>, help_heading = "Shape")]
    #[arg(conflicts_with_all = ["concurrency", "rate", "arrivals"])]
    gated: Option<NonZeroU32>,

    /// Measure exactly this many requests in each run
    #[arg(long, value_name = "N", value_parser = count::<1_000_000_000>, help_heading = "Length")]
    requests: Option<NonZeroU32>,
    /// Measure the requests that fall due in this time [default: 30s]
    #[arg(long, value_name = "T", value_parser = Nanos::positive, conflicts_with = "requests", help_heading = "Length")]
    duration: Option<Nanos>,
    /// Load before each run that is not measured: a time, a number of requests, or 0
    #[arg(long, value_name = "T|N", default_value = "10s", help_heading = "Length")]
    warmup: Extent,
    /// How many runs [default: 3]
    #[arg(long, value_name = "N", value_parser = count::<10_000>, help_heading = "Length")]
    pub repeat: Option<NonZeroU32>,
    /// A pause between runs
    #[arg(long, value_name = "T", default_value = "0s", help_heading = "Length")]
    cooldown: Nanos,
}

impl LoadFlags {
    /// With the default target, timeout and SLO.
    pub fn plan(&self) -> Result<Plan, Fault> {
        let [prompt_tokens, output_tokens] =
            self.mix.as_ref().map_or([self.prompt_tokens, self.output_tokens], Mix::spans);
        if self.prefix_tokens.is_some_and(|tokens| tokens.get() >= prompt_tokens.least()) {
            return Err(Fault::usage(
                "--prefix-tokens is part of --prompt-tokens, so it must be less than the shortest prompt",
            ));
        }
        let usual = Plan::default();
        let shape = match (self.rate, self.gated, self.concurrency) {
            (Some(rate), _, cap) => Shape::Open { rate, arrivals: self.arrivals.unwrap_or(Arrivals::Poisson), cap },
            (None, Some(batch), _) => Shape::Gated { batch },
            (None, None, Some(concurrency)) => Shape::Closed { concurrency },
            (None, None, None) => usual.shape,
        };
        let requests = self.requests.map(|count| Extent::Requests(count.get().into()));
        Ok(Plan {
            prefixes: self
                .prefix_tokens
                .map(|tokens| Prefixes { tokens, count: self.prefixes.unwrap_or(NonZeroU32::MIN) }),
            vary_seed: self.vary_seed,
            prompt_tokens,
            output_tokens,
            mix: self.mix.clone(),
            seed: self.seed,
            cache: self.cache,
            shape,
            warmup: self.warmup,
            length: requests.or(self.duration.map(Extent::Time)).unwrap_or(usual.length),
            repeat: self.repeat.unwrap_or(usual.repeat),
            cooldown: self.cooldown,
            ..usual
        })
    }

    /// A server may remember an earlier measurement's prompts, so a cold one needs text of its own.
    pub fn salt(&self, is_real_server: bool) -> u64 {
        // JSON readers hold 53 bits.
        let fresh = || RandomState::new().hash_one(std::time::SystemTime::now()) >> 11;
        self.salt.unwrap_or_else(|| if is_real_server && self.cache == Cache::Cold { fresh() } else { 0 })
    }
}
