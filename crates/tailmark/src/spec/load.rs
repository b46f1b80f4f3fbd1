//! How fast the content is sent, and for how long.

use std::fmt::Display;
use std::num::NonZeroU32;

use tailmark_analysis::auto_length;
use tailmark_analysis::result::sweep::TokenLengths;
use tailmark_analysis::result::{LoadAxis, LoadLevel};
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{Arrivals, CacheMode, LoadModel, LoadSchedule, Nanos, Plan, Rate, RunLength};
use tailmark_util::{ParseError, ParseResult};

use super::content::ContentSpec;
use super::model::{Settings, Value};
use super::parse::{arrivals, count};
use super::seed::SeedSpec;
use crate::error::Error;
use crate::sweep::Grid;

const MAX_STEPS: usize = 100;
const MAX_USERS: f64 = 4096.0;
const MAX_POINTS: usize = 1000;

crate::spec! {
    /// What is sent, how fast, and for how long.
    pub struct LoadSpec {
        content: ContentSpec;
        /// Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
        vary_seed: bool = key(Load, Harmless).conflicts(&["replay"]).heading("Content");
        /// Send every run the same lengths and arrivals, to isolate the server's own noise and modes
        same_trace: bool = key(Load, Harmless).conflicts(&["vary-seed"]).heading("Content");
        draws: SeedSpec;

        /// Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
        concurrency: Option<Levels<NonZeroU32>> as users = key(Shape, Harmless).value("N").heading("Shape")
            .lists_numbers().reset_by(sets_shape);
        /// Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
        rate: Option<Levels<Rate>> as rates = key(Shape, Harmless).value("R").heading("Shape").lists_numbers()
            .reset_by(sets_shape);
        /// The distribution of an open loop's arrivals: poisson, constant or gamma:K [default: poisson]
        arrivals: Option<Arrivals> as arrivals = key(Load, Harmless).value("KIND").requires(&["rate"]).heading("Shape")
            .reset_by(sets_shape_but_no_rate).refines(&["rate"]);
        /// Send batches of this many, each after the previous one has finished
        gated: Option<NonZeroU32> as count::<1_000_000> = key(Shape, Harmless).value("B").heading("Shape")
            .conflicts(&["concurrency", "rate", "arrivals"]).reset_by(sets_shape);
        /// Send each row of the corpus once, at its recorded time
        replay: bool = key(Shape, Harmless).requires(&["corpus"]).conflicts(&["rate", "arrivals", "gated"])
            .heading("Shape").reset_by(sets_shape).refines(&["corpus"]);
        /// Replay this many times as fast [default: 1]
        speed: Option<f64> as speed = key(Load, Harmless).value("X").requires(&["replay"]).heading("Shape")
            .reset_by(sets_shape).refines(&["replay"]);

        /// Measure exactly this many requests in each run
        requests: Option<NonZeroU32> as count::<1_000_000_000> = key(Load, Harmless).value("N").heading("Length")
            .yields_to(has_steps);
        /// Measure the requests scheduled within this time [default: 30s to 2m, as the percentiles need; that of a --compare baseline; or a whole replay]
        duration: Option<Nanos> as Nanos::positive = key(Load, Harmless).value("T").conflicts(&["requests"])
            .heading("Length");
        /// Unmeasured load before each run: a time, a number of requests, or 0 [default: 10s; without a length, up to 1m as the server needs; none before a replay]
        warmup: Option<RunLength> = key(Load, Harmless).value("T|N").heading("Length");
        /// The number of runs [default: 3]
        repeat: Option<NonZeroU32> as count::<10_000> = key(Load, Harmless).value("N").heading("Length");
    }
}

/// Whether a layer sets the shape of the load, and with that the whole of it.
pub fn sets_shape(later: &Settings) -> bool {
    ["concurrency", "rate", "gated", "replay"].iter().any(|flag| later.sets(flag))
}

/// Whether a layer sets a shape that has no use for arrivals.
pub fn sets_shape_but_no_rate(later: &Settings) -> bool {
    sets_shape(later) && !later.sets("rate")
}

/// A ramp or steps divide a time, not a number of requests.
fn has_steps(later: &Settings) -> bool {
    let mut levels = ["rate", "concurrency"].into_iter().filter_map(|flag| later.value(flag));
    levels.any(|text| text.contains(',') || text.contains(".."))
}

fn users(text: &str) -> ParseResult<Levels<NonZeroU32>> {
    Levels::parse(text, count::<1_000_000>)
}

fn rates(text: &str) -> ParseResult<Levels<Rate>> {
    // A decimal comma would read as two steps.
    if text.split(',').count() == 2 && text.split(',').any(|level| level.trim() == "0") {
        return Err("expected rates above 0, with a point for decimals, as in 0.5".into());
    }
    Levels::parse(text, str::parse)
}

fn speed(text: &str) -> ParseResult<f64> {
    let speed = text.trim().trim_end_matches(['x', '×']).parse().ok().filter(|speed| (1e-6..=1e6).contains(speed));
    speed.ok_or_else(|| "expected a factor above 0, such as 0.5 or 10".into())
}

impl LoadSpec {
    /// With the default target, timeout and SLO. A corpus has yet to give it its lengths.
    pub fn plan(&self) -> Result<Plan, Error> {
        let base = self.content.plan()?;
        let (shape, schedule) = self.shape(base.shape)?;
        if schedule.is_some() && self.requests.is_some() {
            return Err(Error::usage("a ramp or steps need --duration instead of --requests"));
        }
        self.over(base, shape, schedule)
    }

    /// The points of a sweep. The plan has the longest of the lengths, so that what fits it fits every point.
    pub fn grid(&self) -> Result<(Plan, Grid), Error> {
        let plans = self.content.plans()?;
        let sizes = if plans.len() > 1 { plans.iter().map(TokenLengths::of).collect() } else { Vec::new() };
        let longest = plans.into_iter().max_by_key(|plan| (plan.prompt_tokens.max(), plan.output_tokens.max()));
        let (shape, _) = self.shape(Plan::default().shape)?;
        if matches!(shape, LoadModel::Gated { .. }) || shape.replay_speed().is_some() {
            return Err(Error::usage("a sweep varies --concurrency or --rate; --gated and --replay are for `run`"));
        }
        let plan = self.over(longest.unwrap_or_default(), shape, None)?;
        let max_users = if let RunLength::Requests(count) = plan.length { count as f64 } else { f64::MAX };
        let (axis, (mut levels, ends_at_saturation)) = match (&self.rate, &self.concurrency) {
            (Some(rates), _) => (LoadAxis::Rate, listed(rates, |rate| rate.per_second())?),
            (None, Some(users)) => (LoadAxis::Concurrency, listed(users, |users| users.get().into())?),
            (None, None) => (LoadAxis::Concurrency, (doubling(1.0, MAX_USERS.min(max_users)), true)),
        };
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        if axis == LoadAxis::Concurrency && levels.iter().any(|users| *users > max_users) {
            return Err(Error::usage(format!(
                "with --requests {max_users}, the larger concurrencies could never be reached; give more \
                 requests, or a --duration"
            )));
        }
        if levels.len() * sizes.len() > MAX_POINTS {
            return Err(Error::usage(format!("a sweep has at most {MAX_POINTS} points; list fewer lengths or levels")));
        }
        let levels: Vec<LoadLevel> = levels.into_iter().map(|size| axis.at(size)).collect();
        Ok((
            levels[0].over(&plan),
            Grid { levels, sizes, may_end_from: ends_at_saturation.then_some(0.0), extents: Vec::new() },
        ))
    }

    fn over(&self, base: Plan, shape: LoadModel, schedule: Option<LoadSchedule>) -> Result<Plan, Error> {
        let requests = self.requests.map(|count| RunLength::Requests(count.get().into()));
        let [warmup, length] =
            if self.replay { [0, u64::MAX].map(RunLength::Requests) } else { [base.warmup, base.length] };
        let base = self.draws.apply(base)?;
        Ok(Plan {
            // A warm cache is hit only by the requests that filled it.
            vary_seed: self.new_traffic().unwrap_or(!self.replay && base.cache != CacheMode::Warm),
            shape,
            course: schedule,
            warmup: self.warmup.unwrap_or(warmup),
            length: requests.or(self.duration.map(RunLength::Time)).unwrap_or(length),
            repeat: self.repeat.unwrap_or(base.repeat),
            ..base
        })
    }

    /// `plan`, whose length is chosen for its headline percentiles, its SLO's and the `named` ones, unless one is given.
    pub fn with_auto_length(&self, plan: Plan, named: &[LatencyMetric]) -> Plan {
        // The rows of a corpus that may not repeat are allotted before any load, and a pilot would use them up.
        let is_open = self.has_no_length() && plan.corpus.as_ref().is_none_or(|corpus| !corpus.no_repeat);
        let rule = is_open.then(|| auto_length(&plan, named, self.warmup.is_none(), plan.target.url.is_none()));
        Plan { auto_length: rule, ..plan }
    }

    /// Runs as long as `baseline` did, unless a length is given.
    pub fn take_length_of(&self, baseline: &Plan, plan: &mut Plan) {
        if self.has_no_length() && plan.can_take_length_of(baseline) {
            // Another tool's file says nothing of a warm-up.
            let warmup = self.warmup.or(baseline.imported.is_none().then_some(baseline.warmup)).unwrap_or(plan.warmup);
            *plan = Plan { warmup, length: baseline.length, ..plan.with_extent(baseline.extent()) };
        }
    }

    fn has_no_length(&self) -> bool {
        self.requests.is_none() && self.duration.is_none() && !self.replay
    }

    /// Whether each run draws its own traffic, where a flag says.
    fn new_traffic(&self) -> Option<bool> {
        (self.vary_seed || self.same_trace).then_some(self.vary_seed)
    }

    /// Draws traffic as a baseline did, unless a flag says how, so that their runs pair.
    pub fn follow(&self, baseline_varies: bool, plan: &mut Plan) {
        if self.new_traffic().is_none() && !self.replay {
            plan.vary_seed = baseline_varies;
        }
    }

    fn shape(&self, default: LoadModel) -> Result<(LoadModel, Option<LoadSchedule>), Error> {
        let users = self.concurrency.as_ref().map(|levels| levels.peak_and_schedule(|users| users.get().into()));
        let open = match &self.rate {
            Some(rates) => {
                Some((rates.peak_and_schedule(Rate::per_second), self.arrivals.unwrap_or(Arrivals::Poisson)))
            }
            None => self.replay.then(|| ((Rate::nearest(1.0), None), Arrivals::Recorded(self.speed.unwrap_or(1.0)))),
        };
        match (open, self.gated, users) {
            (Some(_), _, Some((_, Some(_)))) => {
                Err(Error::usage("with --rate or --replay, --concurrency is a cap, and takes one number"))
            }
            (Some(((rate, schedule), arrivals)), _, cap) => {
                Ok((LoadModel::Open { rate, arrivals, cap: cap.map(|(cap, _)| cap) }, schedule))
            }
            (None, Some(batch), _) => Ok((LoadModel::Gated { batch }, None)),
            (None, None, Some((concurrency, schedule))) => Ok((LoadModel::Closed { concurrency }, schedule)),
            (None, None, None) => Ok((default, None)),
        }
    }

    /// See [`SeedSpec::salt`].
    pub fn salt(&self, is_real_server: bool) -> u64 {
        self.draws.salt(is_real_server)
    }

    /// See [`SeedSpec::salt_or`].
    pub fn salt_or(&self, is_real_server: bool, fresh: impl FnOnce() -> u64) -> u64 {
        self.draws.salt_or(is_real_server, fresh)
    }
}

/// With whether the sweep may end before the last.
fn listed<T: Copy>(levels: &Levels<T>, size: impl Fn(T) -> f64) -> Result<(Vec<f64>, bool), Error> {
    match levels {
        Levels::One(level) => Ok((vec![size(*level)], false)),
        Levels::Steps(levels) => Ok((levels.iter().copied().map(size).collect(), false)),
        Levels::Ramp(from, to) if size(*from) <= size(*to) => Ok((doubling(size(*from), size(*to)), true)),
        Levels::Ramp(..) => Err(Error::usage("a sweep doubles from the first number to the second, as in 1..64")),
    }
}

fn doubling(from: f64, to: f64) -> Vec<f64> {
    std::iter::successors(Some(from), |size| Some(2.0 * size)).take_while(|size| *size < to).chain([to]).collect()
}

/// The levels of a load.
#[derive(Clone, Debug, PartialEq)]
pub enum Levels<T> {
    /// A steady load.
    One(T),
    /// From the first to the second.
    Ramp(T, T),
    /// Each in turn.
    Steps(Vec<T>),
}

impl<T: Value> Value for Levels<T> {
    fn text(&self) -> String {
        match self {
            Self::One(level) => level.text(),
            Self::Ramp(from, to) => format!("{}..{}", from.text(), to.text()),
            Self::Steps(levels) => levels.iter().map(Value::text).collect::<Vec<_>>().join(", "),
        }
    }
}

impl<T: Copy> Levels<T> {
    fn parse<E: Display>(text: &str, level: fn(&str) -> Result<T, E>) -> ParseResult<Self> {
        let level = |text| level(text).map_err(ParseError::new);
        let steps = tailmark_util::table::split_numbers(text)?;
        match (text.split_once(".."), steps.len()) {
            (Some((from, to)), _) => Ok(Self::Ramp(level(from)?, level(to)?)),
            (None, 1) => level(text).map(Self::One),
            (None, ..=MAX_STEPS) => steps.into_iter().map(level).collect::<Result<_, _>>().map(Self::Steps),
            (None, _) => Err(format!("expected at most {MAX_STEPS} steps").into()),
        }
    }

    /// The highest level, and the schedule where there are several.
    fn peak_and_schedule(&self, size: impl Fn(T) -> f64) -> (T, Option<LoadSchedule>) {
        let higher = |a: T, b: T| if size(b) > size(a) { b } else { a };
        match self {
            Self::One(level) => (*level, None),
            Self::Ramp(from, to) => (higher(*from, *to), Some(LoadSchedule::Ramp(size(*from), size(*to)))),
            Self::Steps(levels) => (
                levels.iter().copied().fold(levels[0], higher),
                Some(LoadSchedule::Steps(levels.iter().copied().map(&size).collect())),
            ),
        }
    }
}
