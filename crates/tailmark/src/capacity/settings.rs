//! How a search goes, and what is made of its result.

use std::num::NonZeroU32;

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::capacity::SearchConfig;
use tailmark_core::metric::Stat;
use tailmark_core::{Arrivals, LoadModel, Nanos, Plan, Rate, RunLength, Slo};
use tailmark_util::ParseError;
use tailmark_workload::corpus::RawCorpus;

use super::arrivals::bursty_arrivals;
use crate::error::{Error, refuse_if};
use crate::spec::parse::{arrivals, count, share};
use crate::spec::{Settings, sets_shape_but_no_rate};

const DEFAULT_HEADROOM: f64 = 0.2;
/// Sessions of more turns than this begin at one request a second, not one session.
const LONG_SESSION: f64 = 10.0;
/// No number of windows gives an interval much narrower than the least.
const PRECISIONS: std::ops::RangeInclusive<f64> = 0.015..=0.5;

crate::spec! {
    /// How a capacity search goes.
    pub struct SearchSpec in "Search" {
        /// What the search varies: the rate of an open loop, or the number of concurrent users
        by: LoadAxis = key(Own, Harmless).value("rate|concurrency").default("rate");
        /// Stop once the 95% interval is within this share of the estimate, or after about 30 minutes; half the share allows four times as long [default: 4%]
        precision: Option<f64> as precision = key(Own, Harmless).value("SHARE")
            .conflicts(&["confirm-window", "confirm-repeats"]);
        /// Search over the speed of a replay: each window sends the whole corpus at its recorded times
        replay: bool = key(Own, Harmless).requires(&["corpus"]).yields_to(is_by_concurrency)
            .conflicts(&["arrivals", "no-repeat-corpus", "search-window", "confirm-window"]);
        /// The first rate to try [default: 1, or a corpus's own with its arrivals]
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
        /// The distribution of arrivals: poisson, constant or gamma:K [default: a corpus's own if they are bursty, else poisson]
        arrivals: Option<Arrivals> as arrivals = key(Own, Harmless).value("KIND").reset_by(sets_shape_but_no_rate)
            .yields_to(is_by_concurrency);
        /// The length of a window of the search [default: 120s, and up to 600s near a low capacity]
        search_window: Option<Nanos> as Nanos::positive = key(Own, Harmless).value("T");
        /// Use the fixed recipe, with confirming windows of this length [default: 600s]
        confirm_window: Option<Nanos> as Nanos::positive = key(Own, Harmless).value("T").conflicts(&["quick"]);
        /// Use the fixed recipe: a rough search, then this many windows in a row at about 9% under its estimate [default: 5]
        confirm_repeats: Option<NonZeroU32> as count::<1000> = key(Own, Harmless).value("N").conflicts(&["quick"]);
        /// Leave out the confirming window; the result is labelled unconfirmed
        quick: bool = key(Own, Harmless);
        /// Load before each window: a time, a number of requests, or 0; longer where the server would not fill [default: 10s]
        warmup: Option<RunLength> = key(Own, Harmless).value("T|N");
        /// Continue the search in --output, which the same command started
        resume: bool = key(OneCall, Harmless).requires(&["output"]);
        /// With --sim, also write the record of each request, which may take hundreds of MB; a real server's are always kept
        keep_records: bool = key(Own, Harmless);

        /// Report how many replicas this rate needs
        target_rate: Option<Rate> = key(Own, Harmless).value("R").group("fleet").heading("Outcome")
            .yields_to(is_by_concurrency);
        /// Report how many replicas this many concurrent users need, with --by concurrency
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

fn precision(text: &str) -> Result<f64, ParseError> {
    let share = share(text).ok().filter(|share| PRECISIONS.contains(share));
    share.ok_or_else(|| "expected a share from 1.5% to 50%, such as 3%".into())
}

fn headroom(text: &str) -> Result<f64, ParseError> {
    share(text).ok().filter(|share| *share < 1.0).ok_or_else(|| "expected a share under 100%, such as 20%".into())
}

impl SearchSpec {
    pub(super) fn config(&self, slo: &Slo) -> Result<SearchConfig, Error> {
        let rates = [self.start_rate, self.max_rate].map(|rate| rate.map(Rate::per_second));
        let users = [self.start_concurrency, self.max_concurrency].map(|users| users.map(|users| users.get().into()));
        let flags = "--start-concurrency, --max-concurrency and --target-concurrency";
        let [start, max] = match self.by {
            LoadAxis::Rate => {
                refuse_if!(users != [None; 2] || self.target_concurrency.is_some(), "{flags} need --by concurrency");
                rates
            }
            LoadAxis::Concurrency => {
                let has_rate =
                    rates != [None; 2] || self.target_rate.is_some() || self.arrivals.is_some() || self.replay;
                refuse_if!(has_rate, "--by concurrency has no rate or arrivals; it takes {flags}");
                users
            }
        };
        // The slowest request of a long run has no bound, so there is no load to estimate.
        let has_max = slo.0.iter().any(|limit| limit.metric.stat == Stat::Max);
        refuse_if!(has_max && self.precision.is_some(), "--precision needs percentiles or means in --slo, and no max");
        let is_fixed = self.confirm_window.is_some() || self.confirm_repeats.is_some() || has_max;
        let default = if is_fixed { SearchConfig::fixed_for(self.by) } else { SearchConfig::default_for(self.by) };
        let max = max.unwrap_or(default.most.max(start.unwrap_or(0.0)));
        refuse_if!(start > Some(max), "--start-{0} is above --max-{0}", self.by);
        let confirm_repeats = self.confirm_repeats.map_or(default.confirm_repeats, u32::from);
        Ok(SearchConfig {
            start: start.unwrap_or(default.start.min(max)),
            most: max,
            growth: self.growth,
            search_window: self.search_window.unwrap_or(default.search_window),
            max_stretch: default.max_stretch.filter(|_| self.search_window.is_none()),
            precision: self.precision.or(default.precision),
            confirm_window: self.confirm_window.unwrap_or(default.confirm_window),
            confirm_repeats: if self.quick { 0 } else { confirm_repeats },
            ..default
        })
    }

    /// `config` with the first rate that suits `plan`, whose corpus has been measured.
    pub(super) fn started_for(&self, plan: &Plan, config: SearchConfig) -> SearchConfig {
        let start = match plan.shape.rate().filter(|_| self.start_rate.is_none()) {
            Some(recorded) if plan.shape.replay_speed().is_some() => recorded,
            Some(_) if plan.mean_turns() > LONG_SESSION => plan.mean_turns().recip(),
            _ => config.start,
        };
        SearchConfig { start: start.min(config.most), ..config }
    }

    /// `content` as the confirmation of the first load, which is the least that a search sends. `rows` are its corpus's.
    pub(super) fn plan(&self, content: Plan, rows: Option<&RawCorpus>, config: &SearchConfig) -> Plan {
        let may_repeat_rows = content.corpus.as_ref().is_some_and(|corpus| !corpus.no_repeat);
        let of_corpus = || bursty_arrivals(rows.filter(|_| self.by == LoadAxis::Rate)?, may_repeat_rows);
        let given = self.arrivals.or(self.replay.then_some(Arrivals::Recorded(1.0)));
        let arrivals = given.or_else(of_corpus).unwrap_or(Arrivals::Poisson);
        let plan = Plan {
            shape: LoadModel::Open { rate: Rate::nearest(config.start), arrivals, cap: None },
            warmup: self.warmup.unwrap_or(if self.replay { RunLength::Requests(0) } else { content.warmup }),
            length: match arrivals {
                // The speed of each window follows from the mean rate of all rows.
                Arrivals::Recorded(_) => RunLength::Requests(u64::MAX),
                _ => RunLength::Time(if self.quick { config.search_window } else { config.confirm_window }),
            },
            repeat: NonZeroU32::new(config.confirm_repeats).unwrap_or(NonZeroU32::MIN),
            vary_seed: !self.replay,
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
