//! How a search goes, and what is made of its result.

use std::num::NonZeroU32;

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::capacity::SearchConfig;
use tailmark_core::{Arrivals, LoadModel, Nanos, Plan, Rate, RunLength};

use crate::exit::CliError;
use crate::flags::{arrivals, count, share};

const HEADROOM: f64 = 0.2;

#[derive(clap::Args)]
#[command(next_help_heading = "Search")]
pub struct SearchFlags {
    /// What is turned up: the rate of an open loop, or concurrency, for how many users at once
    #[arg(long, value_name = "rate|concurrency", default_value = "rate")]
    by: LoadAxis,
    /// The first rate to try [default: 1]
    #[arg(long, value_name = "R")]
    start_rate: Option<Rate>,
    /// The highest rate to try [default: 100000]
    #[arg(long, value_name = "R")]
    max_rate: Option<Rate>,
    /// The first number of users to try [default: 1]
    #[arg(long, value_name = "N", value_parser = count::<1_000_000>)]
    start_concurrency: Option<NonZeroU32>,
    /// The most users to try [default: 4096]
    #[arg(long, value_name = "N", value_parser = count::<1_000_000>)]
    max_concurrency: Option<NonZeroU32>,
    /// The factor from each pass to the next load, until one misses [default: 1.25 to 3, by the room that was seen]
    #[arg(long, value_name = "X", value_parser = growth)]
    growth: Option<f64>,
    /// How gaps between arrivals are spread: poisson, constant or gamma:K [default: poisson]
    #[arg(long, value_name = "KIND", value_parser = arrivals)]
    arrivals: Option<Arrivals>,
    /// The length of a window of the search [default: 120s]
    #[arg(long, value_name = "T", value_parser = Nanos::positive)]
    search_window: Option<Nanos>,
    /// The length of a window that confirms [default: 600s]
    #[arg(long, value_name = "T", value_parser = Nanos::positive, conflicts_with = "quick")]
    confirm_window: Option<Nanos>,
    /// How many of those must pass in a row [default: 5]
    #[arg(long, value_name = "N", value_parser = count::<1000>, conflicts_with = "quick")]
    confirm_repeats: Option<NonZeroU32>,
    /// Search only; the result is labelled unconfirmed
    #[arg(long)]
    quick: bool,
    /// Load before each window: a time, a number of requests, or 0; longer where the server would not fill [default: 10s]
    #[arg(long, value_name = "T|N")]
    warmup: Option<RunLength>,
    /// Go on with the search in --output, which the same command began
    #[arg(long, requires = "output")]
    pub resume: bool,

    /// Say how many replicas this rate takes
    #[arg(long, value_name = "R", group = "fleet", help_heading = "Outcome")]
    target_rate: Option<Rate>,
    /// The same for this many users at once, with --by concurrency
    #[arg(long, value_name = "N", value_parser = count::<1_000_000_000>, group = "fleet", help_heading = "Outcome")]
    target_concurrency: Option<NonZeroU32>,
    /// The share of each replica's capacity to keep free [default: 20%]
    #[arg(long, value_name = "SHARE", value_parser = headroom, requires = "fleet", help_heading = "Outcome")]
    headroom: Option<f64>,
}

fn growth(text: &str) -> Result<f64, String> {
    let factor = text.trim().trim_end_matches(['x', '×']).parse().ok().filter(|factor| (1.02..=100.0).contains(factor));
    factor.ok_or_else(|| "expected a factor from 1.02 to 100, such as 1.25 for a quarter more".into())
}

fn headroom(text: &str) -> Result<f64, String> {
    share(text).ok().filter(|share| *share < 1.0).ok_or_else(|| "expected a share under 100%, such as 20%".into())
}

impl SearchFlags {
    pub fn recipe(&self) -> Result<SearchConfig, CliError> {
        let rates = [self.start_rate, self.max_rate].map(|rate| rate.map(Rate::per_second));
        let users = [self.start_concurrency, self.max_concurrency].map(|users| users.map(|users| users.get().into()));
        let [start, most] = match self.by {
            LoadAxis::Rate if users != [None; 2] || self.target_concurrency.is_some() => {
                return Err(CliError::usage(
                    "--start-concurrency, --max-concurrency and --target-concurrency need --by concurrency",
                ));
            }
            LoadAxis::Concurrency if rates != [None; 2] || self.target_rate.is_some() || self.arrivals.is_some() => {
                return Err(CliError::usage(
                    "--by concurrency has no rate or arrivals; it takes --start-concurrency, --max-concurrency and --target-concurrency",
                ));
            }
            LoadAxis::Rate => rates,
            LoadAxis::Concurrency => users,
        };
        let usual = SearchConfig::usual(self.by);
        let most = most.unwrap_or(usual.most.max(start.unwrap_or(0.0)));
        if start > Some(most) {
            return Err(CliError::usage(format!("--start-{0} is above --max-{0}", self.by)));
        }
        Ok(SearchConfig {
            start: start.unwrap_or(usual.start.min(most)),
            most,
            growth: self.growth,
            search_window: self.search_window.unwrap_or(usual.search_window),
            confirm_window: self.confirm_window.unwrap_or(usual.confirm_window),
            confirm_repeats: if self.quick { 0 } else { self.confirm_repeats.map_or(usual.confirm_repeats, u32::from) },
            ..usual
        })
    }

    /// `content` as the confirmation of the first load, which is the least that a search sends.
    pub fn plan(&self, content: Plan, recipe: &SearchConfig) -> Plan {
        let arrivals = self.arrivals.unwrap_or(Arrivals::Poisson);
        let plan = Plan {
            shape: LoadModel::Open { rate: Rate::nearest(recipe.start), arrivals, cap: None },
            warmup: self.warmup.unwrap_or(content.warmup),
            length: RunLength::Time(if self.quick { recipe.search_window } else { recipe.confirm_window }),
            repeat: NonZeroU32::new(recipe.confirm_repeats).unwrap_or(NonZeroU32::MIN),
            vary_seed: true,
            ..content
        };
        self.by.at(recipe.start).over(&plan)
    }

    /// The load to be carried, and the headroom.
    pub fn target(&self) -> Option<(f64, f64)> {
        let target = self.target_rate.map(Rate::per_second).or(self.target_concurrency.map(|users| users.get().into()));
        target.map(|target| (target, self.headroom.unwrap_or(HEADROOM)))
    }
}
