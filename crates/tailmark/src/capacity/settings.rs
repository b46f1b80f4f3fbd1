//! How a search goes, and what is made of its result.

use std::num::NonZeroU32;

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::capacity::SearchConfig;
use tailmark_core::{Arrivals, LoadModel, Nanos, Plan, Rate, RunLength};
use tailmark_util::ParseError;

use crate::error::{Error, refuse_if};
use crate::spec::parse::{arrivals, count, share};
use crate::spec::{Settings, sets_shape_but_no_rate};

const DEFAULT_HEADROOM: f64 = 0.2;

crate::spec! {
    /// How a capacity search goes.
    pub struct SearchSpec in "Search" {
        /// What is turned up: the rate of an open loop, or concurrency, for how many users at once
        by: LoadAxis = key(Own, Harmless).value("rate|concurrency").default("rate");
        /// The first rate to try [default: 1]
        start_rate: Option<Rate> = key(Own, Harmless).value("R").yields_to(is_by_concurrency);
        /// The highest rate to try [default: 100000]
        max_rate: Option<Rate> = key(Own, Harmless).value("R").yields_to(is_by_concurrency);
        /// The first number of users to try [default: 1]
        start_concurrency: Option<NonZeroU32> as count::<1_000_000> = key(Own, Harmless).value("N")
            .yields_to(is_by_rate);
        /// The most users to try [default: 4096]
        max_concurrency: Option<NonZeroU32> as count::<1_000_000> = key(Own, Harmless).value("N").yields_to(is_by_rate);
        /// The factor from each pass to the next load, until one misses [default: 1.25 to 3, by the room that was seen]
        growth: Option<f64> as growth = key(Own, Harmless).value("X");
        /// How gaps between arrivals are spread: poisson, constant or gamma:K [default: poisson]
        arrivals: Option<Arrivals> as arrivals = key(Own, Harmless).value("KIND").reset_by(sets_shape_but_no_rate)
            .yields_to(is_by_concurrency);
        /// The length of a window of the search [default: 120s]
        search_window: Option<Nanos> as Nanos::positive = key(Own, Harmless).value("T");
        /// The length of a window that confirms [default: 600s]
        confirm_window: Option<Nanos> as Nanos::positive = key(Own, Harmless).value("T").conflicts(&["quick"]);
        /// How many of those must pass in a row [default: 5]
        confirm_repeats: Option<NonZeroU32> as count::<1000> = key(Own, Harmless).value("N").conflicts(&["quick"]);
        /// Search only; the result is labelled unconfirmed
        quick: bool = key(Own, Harmless);
        /// Load before each window: a time, a number of requests, or 0; longer where the server would not fill [default: 10s]
        warmup: Option<RunLength> = key(Own, Harmless).value("T|N");
        /// Go on with the search in --output, which the same command began
        resume: bool = key(OneCall, Harmless).requires(&["output"]);
        /// With --sim, also write the record of each request, which may take hundreds of MB; a real server's are always kept
        keep_records: bool = key(Own, Harmless);

        /// Say how many replicas this rate takes
        target_rate: Option<Rate> = key(Own, Harmless).value("R").group("fleet").heading("Outcome")
            .yields_to(is_by_concurrency);
        /// The same for this many users at once, with --by concurrency
        target_concurrency: Option<NonZeroU32> as count::<1_000_000_000> = key(Own, Harmless).value("N").group("fleet")
            .heading("Outcome").conflicts(&["target-rate"]).yields_to(is_by_rate);
        /// The share of each replica's capacity to keep free [default: 20%]
        headroom: Option<f64> as headroom = key(Own, Harmless).value("SHARE").requires(&["fleet"]).heading("Outcome");
    }
}

fn is_by_rate(later: &Settings) -> bool {
    later.value("by") == Some("rate")
}

fn is_by_concurrency(later: &Settings) -> bool {
    later.value("by") == Some("concurrency")
}

fn growth(text: &str) -> Result<f64, ParseError> {
    let factor = text.trim().trim_end_matches(['x', '×']).parse().ok().filter(|factor| (1.02..=100.0).contains(factor));
    factor.ok_or_else(|| "expected a factor from 1.02 to 100, such as 1.25 for a quarter more".into())
}

fn headroom(text: &str) -> Result<f64, ParseError> {
    share(text).ok().filter(|share| *share < 1.0).ok_or_else(|| "expected a share under 100%, such as 20%".into())
}

impl SearchSpec {
    pub(super) fn config(&self) -> Result<SearchConfig, Error> {
        let rates = [self.start_rate, self.max_rate].map(|rate| rate.map(Rate::per_second));
        let users = [self.start_concurrency, self.max_concurrency].map(|users| users.map(|users| users.get().into()));
        let flags = "--start-concurrency, --max-concurrency and --target-concurrency";
        let [start, max] = match self.by {
            LoadAxis::Rate => {
                refuse_if!(users != [None; 2] || self.target_concurrency.is_some(), "{flags} need --by concurrency");
                rates
            }
            LoadAxis::Concurrency => {
                let has_rate = rates != [None; 2] || self.target_rate.is_some() || self.arrivals.is_some();
                refuse_if!(has_rate, "--by concurrency has no rate or arrivals; it takes {flags}");
                users
            }
        };
        let default = SearchConfig::default_for(self.by);
        let max = max.unwrap_or(default.most.max(start.unwrap_or(0.0)));
        refuse_if!(start > Some(max), "--start-{0} is above --max-{0}", self.by);
        let confirm_repeats = self.confirm_repeats.map_or(default.confirm_repeats, u32::from);
        Ok(SearchConfig {
            start: start.unwrap_or(default.start.min(max)),
            most: max,
            growth: self.growth,
            search_window: self.search_window.unwrap_or(default.search_window),
            confirm_window: self.confirm_window.unwrap_or(default.confirm_window),
            confirm_repeats: if self.quick { 0 } else { confirm_repeats },
            ..default
        })
    }

    /// `content` as the confirmation of the first load, which is the least that a search sends.
    pub(super) fn plan(&self, content: Plan, config: &SearchConfig) -> Plan {
        let arrivals = self.arrivals.unwrap_or(Arrivals::Poisson);
        let plan = Plan {
            shape: LoadModel::Open { rate: Rate::nearest(config.start), arrivals, cap: None },
            warmup: self.warmup.unwrap_or(content.warmup),
            length: RunLength::Time(if self.quick { config.search_window } else { config.confirm_window }),
            repeat: NonZeroU32::new(config.confirm_repeats).unwrap_or(NonZeroU32::MIN),
            vary_seed: true,
            ..content
        };
        self.by.at(config.start).over(&plan)
    }

    /// The load to be carried, and the headroom.
    pub(super) fn target(&self) -> Option<(f64, f64)> {
        let target = self.target_rate.map(Rate::per_second).or(self.target_concurrency.map(|users| users.get().into()));
        target.map(|target| (target, self.headroom.unwrap_or(DEFAULT_HEADROOM)))
    }
}
