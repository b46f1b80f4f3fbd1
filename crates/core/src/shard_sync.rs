//! How well the shards of a run kept together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Nanos;
use crate::time::seconds;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShardSync {
    pub count: u32,
    /// The shard that began latest, if any was late.
    pub late: Option<Straggler>,
    /// The shard that was stopped first, if others went on.
    pub early: Option<Straggler>,
    /// In a closed loop of a set number of requests, the shard that ran out first while others had more to begin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle: Option<Straggler>,
    /// A shard that was no longer heard from.
    pub lost: Option<u32>,
    /// `None` where it could not be measured.
    pub skew: Option<Skew>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Straggler {
    pub shard: u32,
    #[serde(rename = "by_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub by: Nanos,
}

/// Bounds on the distance between the two clocks that are furthest apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skew {
    #[serde(rename = "least_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub least: Nanos,
    #[serde(rename = "most_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub most: Nanos,
}

/// How far a clock is ahead of another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClockOffset {
    pub ahead_s: f64,
    pub within_s: f64,
}

/// What a shard could learn of its own clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClockCheck {
    /// By the tick of its `Date` header.
    pub of_server: Option<ClockOffset>,
    /// By the kernel's bound, where a daemon keeps the time.
    pub of_utc: Option<ClockOffset>,
}

impl Skew {
    /// Of clocks whose leads over one clock are known.
    pub fn between(leads: impl IntoIterator<Item = ClockOffset>) -> Self {
        let leads: Vec<_> = leads.into_iter().collect();
        let mut skew = Self::default();
        for (at, one) in leads.iter().enumerate() {
            for other in &leads[..at] {
                let (apart, error) = ((one.ahead_s - other.ahead_s).abs(), one.within_s + other.within_s);
                skew.least = skew.least.max(Nanos::from_secs_f64(apart - error));
                skew.most = skew.most.max(Nanos::from_secs_f64(apart + error));
            }
        }
        skew
    }

    pub fn of(checks: &[ClockCheck]) -> Option<Self> {
        let by = |lead: fn(&ClockCheck) -> Option<ClockOffset>| {
            checks.iter().map(lead).collect::<Option<Vec<_>>>().map(Self::between)
        };
        match (by(|check| check.of_server), by(|check| check.of_utc)) {
            _ if checks.len() == 1 => Some(Self::default()),
            // Behind a balancer, the dates come from several clocks.
            (Some(dated), Some(kept)) if dated.least > kept.most => Some(kept),
            (Some(dated), Some(kept)) => Some(Self { most: dated.most.min(kept.most), ..dated }),
            (dated, kept) => dated.or(kept),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lead(ahead_ms: f64, within_ms: f64) -> Option<ClockOffset> {
        Some(ClockOffset { ahead_s: ahead_ms / 1e3, within_s: within_ms / 1e3 })
    }

    fn millis(checks: &[(Option<ClockOffset>, Option<ClockOffset>)]) -> Option<(f64, f64)> {
        let checks: Vec<_> = checks.iter().map(|&(of_server, of_utc)| ClockCheck { of_server, of_utc }).collect();
        Skew::of(&checks).map(|skew| (skew.least.millis(), skew.most.millis()))
    }

    #[test]
    fn skew_is_between_the_shards_whatever_the_servers_own_clock_says() {
        let dated = [9000.0, 9300.0, 9100.0].map(|ahead| (lead(ahead, 5.0), None));
        assert_eq!(millis(&dated), Some((290.0, 310.0)));
    }

    #[test]
    fn kept_clocks_overrule_dates_and_one_unknown_clock_leaves_the_skew_unknown() {
        let kept = lead(0.0, 10.0);
        assert_eq!(millis(&[(lead(0.0, 1.0), kept), (lead(700.0, 1.0), kept)]), Some((0.0, 20.0)));
        assert_eq!(millis(&[(lead(0.0, 1.0), kept), (None, None)]), None);
    }
}
