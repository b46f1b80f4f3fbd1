//! The flags of a load, read as the points of a sweep.

use tailmark_analysis::result::sweep::TokenLengths;
use tailmark_analysis::result::{LoadAxis, LoadLevel};
use tailmark_core::{LoadModel, Plan, RunLength};

use super::levels::Levels;
use super::load::LoadSpec;
use crate::error::Error;
use crate::sweep::Grid;

const MAX_USERS: f64 = 4096.0;
const MAX_POINTS: usize = 1000;

impl LoadSpec {
    /// The plan has the longest of the lengths, so that what fits it fits every point.
    pub fn grid(&self) -> Result<(Plan, Grid), Error> {
        let plans = self.content.plans()?;
        let sizes = if plans.len() > 1 { plans.iter().map(TokenLengths::of).collect() } else { Vec::new() };
        let longest = plans.into_iter().max_by_key(|plan| (plan.prompt_tokens.max(), plan.output_tokens.max()));
        let (shape, _) = self.shape(Plan::default().shape)?;
        if matches!(shape, LoadModel::Gated { .. }) || shape.replay_speed().is_some() {
            return Err(Error::usage("a sweep turns up --concurrency or --rate; --gated and --replay are for `run`"));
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
                "with --requests {max_users}, more users than that would never all be sending; give more, or a --duration"
            )));
        }
        if levels.len() * sizes.len() > MAX_POINTS {
            return Err(Error::usage(format!("a sweep has at most {MAX_POINTS} points; list fewer lengths or levels")));
        }
        let levels: Vec<LoadLevel> = levels.into_iter().map(|size| axis.at(size)).collect();
        Ok((levels[0].over(&plan), Grid { levels, sizes, may_end_from: ends_at_saturation.then_some(0.0) }))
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
