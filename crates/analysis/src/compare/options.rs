//! What a comparison is asked to do, and the levels of its tests.

use tailmark_core::metric::Direction::{Higher, Lower};
use tailmark_core::{Sign, Threshold, metric};
use tailmark_util::{ParseError, bail, ensure};

use crate::RunSet;

pub(super) const LEVEL: f64 = 0.05;
/// A measurement that looked after each of up to 20 runs errs as often at this level as one look does at `LEVEL`.
pub(super) const SEQUENTIAL_LEVEL: f64 = 0.01;
/// The standard deviation of a metric from one start of a server to the next, as its flag takes it.
pub const DEFAULT_RESTART_NOISE: &str = "3%";
/// The change that is too small to matter, as its flag takes it.
pub const DEFAULT_MARGIN: &str = "2%";

#[derive(Clone, Debug)]
pub struct CompareOptions {
    /// A change whose interval lies within this share is no change.
    pub margin: f64,
    pub gate: Vec<MetricThreshold>,
    /// How many run sets are set against this baseline, and so share the level.
    pub rivals: usize,
    /// The main metrics, where they were chosen beforehand.
    pub main: Vec<String>,
    /// Assumed between server starts, as a share, where the runs don't show it.
    pub restart_noise: f64,
    /// Metrics are tested even where the servers delivered other lengths.
    pub allow_different_workloads: bool,
}

impl Default for CompareOptions {
    fn default() -> Self {
        let share = |text: &str| text.trim_end_matches('%').parse::<f64>().expect("a default is a percentage") / 100.0;
        Self {
            margin: share(DEFAULT_MARGIN),
            gate: Vec::new(),
            rivals: 1,
            main: Vec::new(),
            restart_noise: share(DEFAULT_RESTART_NOISE),
            allow_different_workloads: false,
        }
    }
}

/// A limit whose metric has been found.
#[derive(Clone, Debug, PartialEq)]
pub enum MetricThreshold {
    /// `limit` is a share of the baseline, with the sign of the way that is worse.
    Change {
        key: String,
        limit: f64,
    },
    Cap {
        key: &'static str,
        max: f64,
    },
}

impl MetricThreshold {
    pub fn new(limit: &Threshold, baseline: &RunSet) -> Result<Self, ParseError> {
        let (name, share, sign) = match limit {
            Threshold::Cap { metric, max } => return Ok(Self::Cap { key: metric, max: *max }),
            Threshold::Points { metric, .. } => {
                bail!("a limit on {metric} in points is for `eval` or `drift`; runs take per cent")
            }
            Threshold::Change { metric, share, sign } => (metric, *share, *sign),
        };
        let key = baseline.resolve(name).ok_or_else(|| baseline.lacks(name))?;
        let is_plain = metric::is_plain_direction(&key);
        let falls = match (metric::direction(&key), sign) {
            (Some(Higher), Some(Sign::Plus)) if is_plain => {
                bail!("more {name} is better, so its limit is a fall, as in -10%")
            }
            (Some(Lower), Some(Sign::Minus)) if is_plain => {
                bail!("less {name} is better, so its limit is a rise, as in 10%")
            }
            (_, Some(sign)) => sign == Sign::Minus,
            (Some(better), None) => better == Higher,
            (None, None) => bail!("nothing says which way {name} is worse; give its limit a sign, as in +10% or -10%"),
        };
        ensure!(!(falls && share >= 1.0), "{name} can't fall by 100% or more, so this limit could never fail");
        Ok(Self::Change { key, limit: if falls { -share } else { share } })
    }

    /// The key and the limit, unless it is a cap.
    pub(super) fn as_change(&self) -> Option<(&String, f64)> {
        if let Self::Change { key, limit } = self { Some((key, *limit)) } else { None }
    }

    pub fn key(&self) -> &str {
        match self {
            Self::Change { key, .. } => key,
            Self::Cap { key, .. } => key,
        }
    }
}
