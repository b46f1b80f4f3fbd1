//! How fast the content is sent, and for how long.

use std::num::NonZeroU32;

use tailmark_core::{Arrivals, CacheMode, LoadModel, LoadSchedule, Nanos, Plan, Rate, RunLength};

use super::content::ContentFlags;
use super::levels::Levels;
use super::{DrawFlags, count};
use crate::exit::CliError;

#[derive(clap::Args)]
pub struct LoadFlags {
    #[command(flatten)]
    pub content: ContentFlags,
    /// Draw new lengths and arrivals for each run [default, except with --replay, --cache warm or a --compare baseline that has one trace]
    #[arg(long, conflicts_with = "replay", help_heading = "Content")]
    vary_seed: bool,
    /// Send every run the same lengths and arrivals, to show the server's own noise, its modes and the requests behind them
    #[arg(long, conflicts_with = "vary_seed", help_heading = "Content")]
    same_trace: bool,
    #[command(flatten)]
    draws: DrawFlags,

    /// Closed loop: this many users, each sending when its last reply has ended; a ramp such as 1..64, or steps such as 8,16,32; with --rate or --replay, a cap [default: 8]
    #[arg(long, value_name = "N", value_parser = users, help_heading = "Shape")]
    pub(super) concurrency: Option<Levels<NonZeroU32>>,
    /// Open loop: requests or new sessions a second, whatever the server does; also a ramp such as 1..20, or steps such as 5,10,20
    #[arg(long, value_name = "R", value_parser = rates, help_heading = "Shape")]
    pub(super) rate: Option<Levels<Rate>>,
    /// How an open loop's gaps are spread: poisson, constant or gamma:K [default: poisson]
    #[arg(long, value_name = "KIND", requires = "rate", value_parser = arrivals, help_heading = "Shape")]
    arrivals: Option<Arrivals>,
    /// Send this many at once, wait for all, and again
    #[arg(long, value_name = "B", value_parser = count::<1_000_000>, help_heading = "Shape")]
    #[arg(conflicts_with_all = ["concurrency", "rate", "arrivals"])]
    gated: Option<NonZeroU32>,
    /// Send each row of the corpus once, at its recorded time
    #[arg(long, requires = "corpus", conflicts_with_all = ["rate", "arrivals", "gated"], help_heading = "Shape")]
    replay: bool,
    /// Replay this many times as fast [default: 1]
    #[arg(long, value_name = "X", requires = "replay", value_parser = speed, help_heading = "Shape")]
    speed: Option<f64>,

    /// Measure exactly this many requests in each run
    #[arg(long, value_name = "N", value_parser = count::<1_000_000_000>, help_heading = "Length")]
    requests: Option<NonZeroU32>,
    /// Measure the requests that fall due in this time [default: 30s, or a whole replay]
    #[arg(long, value_name = "T", value_parser = Nanos::positive, conflicts_with = "requests", help_heading = "Length")]
    duration: Option<Nanos>,
    /// Load before each run that is not measured: a time, a number of requests, or 0 [default: 10s, or none before a replay]
    #[arg(long, value_name = "T|N", help_heading = "Length")]
    pub warmup: Option<RunLength>,
    /// How many runs [default: 3]
    #[arg(long, value_name = "N", value_parser = count::<10_000>, help_heading = "Length")]
    pub repeat: Option<NonZeroU32>,
}

fn users(text: &str) -> Result<Levels<NonZeroU32>, String> {
    Levels::parse(text, count::<1_000_000>)
}

fn rates(text: &str) -> Result<Levels<Rate>, String> {
    // A decimal comma would read as two steps.
    if text.split(',').count() == 2 && text.split(',').any(|level| level.trim() == "0") {
        return Err("expected rates above 0, with a point for decimals, as in 0.5".into());
    }
    Levels::parse(text, str::parse)
}

pub fn arrivals(text: &str) -> Result<Arrivals, String> {
    match text.parse()? {
        Arrivals::Recorded(_) => Err("recorded times are asked for with --replay".into()),
        arrivals => Ok(arrivals),
    }
}

fn speed(text: &str) -> Result<f64, String> {
    let speed = text.trim().trim_end_matches(['x', '×']).parse().ok().filter(|speed| (1e-6..=1e6).contains(speed));
    speed.ok_or_else(|| "expected a factor above 0, such as 0.5 or 10".into())
}

impl LoadFlags {
    /// With the default target, timeout and SLO. A corpus has yet to give it its lengths.
    pub fn plan(&self) -> Result<Plan, CliError> {
        let base = self.content.plan()?;
        let (shape, course) = self.shape(base.shape)?;
        if course.is_some() && self.requests.is_some() {
            return Err(CliError::usage("a ramp or steps divide a time; give --duration in place of --requests"));
        }
        self.over(base, shape, course)
    }

    pub(super) fn over(&self, base: Plan, shape: LoadModel, course: Option<LoadSchedule>) -> Result<Plan, CliError> {
        let requests = self.requests.map(|count| RunLength::Requests(count.get().into()));
        let [warmup, length] =
            if self.replay { [0, u64::MAX].map(RunLength::Requests) } else { [base.warmup, base.length] };
        let base = self.draws.apply(base)?;
        Ok(Plan {
            // A warm cache is hit only by the requests that filled it.
            vary_seed: self.new_traffic().unwrap_or(!self.replay && base.cache != CacheMode::Warm),
            shape,
            course,
            warmup: self.warmup.unwrap_or(warmup),
            length: requests.or(self.duration.map(RunLength::Time)).unwrap_or(length),
            repeat: self.repeat.unwrap_or(base.repeat),
            ..base
        })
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

    pub(super) fn shape(&self, usual: LoadModel) -> Result<(LoadModel, Option<LoadSchedule>), CliError> {
        let users = self.concurrency.as_ref().map(|levels| levels.peak_and_course(|users| users.get().into()));
        let open = match &self.rate {
            Some(rates) => Some((rates.peak_and_course(Rate::per_second), self.arrivals.unwrap_or(Arrivals::Poisson))),
            None => self.replay.then(|| ((Rate::nearest(1.0), None), Arrivals::Recorded(self.speed.unwrap_or(1.0)))),
        };
        match (open, self.gated, users) {
            (Some(_), _, Some((_, Some(_)))) => {
                Err(CliError::usage("with --rate or --replay, --concurrency is a cap, and takes one number"))
            }
            (Some(((rate, course), arrivals)), _, cap) => {
                Ok((LoadModel::Open { rate, arrivals, cap: cap.map(|(cap, _)| cap) }, course))
            }
            (None, Some(batch), _) => Ok((LoadModel::Gated { batch }, None)),
            (None, None, Some((concurrency, course))) => Ok((LoadModel::Closed { concurrency }, course)),
            (None, None, None) => Ok((usual, None)),
        }
    }

    pub fn salt(&self, is_real_server: bool) -> u64 {
        self.draws.salt(is_real_server)
    }

    pub fn salt_or(&self, is_real_server: bool, fresh: impl FnOnce() -> u64) -> u64 {
        self.draws.salt_or(is_real_server, fresh)
    }
}
