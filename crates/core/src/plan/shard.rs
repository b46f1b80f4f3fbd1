//! The part of a plan that one of several clients sends.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::{ParseError, ensure};

use super::{LoadModel, Plan, Rate, RunLength};
use crate::time::seconds;
use crate::{Nanos, Request, RequestStream, serde_as_text};

/// `I/N`, with I from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShardId {
    index: u32,
    count: u32,
}

impl ShardId {
    pub const MAX: u32 = 1024;
    pub const ONLY: Self = Self { index: 0, count: 1 };

    pub fn new(index: u32, count: u32) -> Result<Self, ParseError> {
        ensure!((1..=Self::MAX).contains(&count), "the number of shards must be from 1 to {}", Self::MAX);
        ensure!(index < count, "shards count from 0, so the last of {count} is {}", count - 1);
        Ok(Self { index, count })
    }

    pub fn index(self) -> u32 {
        self.index
    }

    pub fn count(self) -> u32 {
        self.count
    }

    /// Of the first `places`, dealt out in turn.
    pub fn own_among(self, places: u32) -> u32 {
        places.saturating_sub(self.index).div_ceil(self.count)
    }

    /// The place among all of its own place `own`.
    pub fn place_of(self, own: u32) -> u32 {
        own * self.count + self.index
    }
}

impl FromStr for ShardId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
        let (index, count) = numbers.ok_or("expected I/N with I from 0, as in 0/4")?;
        Self::new(index, count)
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
serde_as_text!(ShardId);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub id: ShardId,
    /// `None` under a launcher, which is told when each run begins.
    pub timetable: Option<ShardStartTimes>,
}

/// When the runs begin, for shards that never hear from each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShardStartTimes {
    #[schemars(with = "crate::time::Timestamp")]
    pub start_at: Timestamp,
    #[serde(rename = "run_every_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub run_every: Nanos,
}

impl ShardStartTimes {
    /// Of run `index`, from 0.
    pub fn start_of(self, index: u32) -> Timestamp {
        let offset = std::time::Duration::from(Nanos(self.run_every.0.saturating_mul(index.into())));
        self.start_at.checked_add(offset).unwrap_or(Timestamp::MAX)
    }
}

impl Request {
    /// Each session has room for the plan's most turns.
    pub fn id_for(plan: &Plan, sequence: RequestStream, session: u64, turn: u32) -> u64 {
        let first = if sequence == RequestStream::Warmup && plan.max_turns() > 1 { Self::FIRST_OF_WARMUP } else { 0 };
        first + session * u64::from(plan.max_turns()) + u64::from(turn)
    }
}

impl Plan {
    pub fn shard_id(&self) -> ShardId {
        self.shard.map_or(ShardId::ONLY, |shard| shard.id)
    }

    pub fn timetable(&self) -> Option<ShardStartTimes> {
        self.shard?.timetable
    }

    /// Sessions are dealt out as the users are, so that a shard with one more of those has more to send.
    pub fn owns(&self, session: u64) -> bool {
        let ShardId { index, count } = self.shard_id();
        session % u64::from(self.shape.width().unwrap_or(count)) % u64::from(count) == u64::from(index)
    }

    pub fn owns_request(&self, id: u64) -> bool {
        self.owns(id % Request::FIRST_OF_WARMUP / u64::from(self.max_turns()))
    }

    /// Of all sessions.
    pub fn own_share(&self) -> f64 {
        let (id, places) = (self.shard_id(), self.shape.width().unwrap_or(self.shard_id().count));
        f64::from(id.own_among(places)) / f64::from(places)
    }

    /// The load that this client alone makes.
    pub fn own_shape(&self) -> LoadModel {
        let own = |all: NonZeroU32| NonZeroU32::new(self.shard_id().own_among(all.get())).unwrap_or(NonZeroU32::MIN);
        match self.shape {
            LoadModel::Closed { concurrency } => LoadModel::Closed { concurrency: own(concurrency) },
            LoadModel::Gated { batch } => LoadModel::Gated { batch: own(batch) },
            LoadModel::Open { rate, arrivals, cap } => LoadModel::Open {
                rate: Rate::nearest(rate.per_second() * self.own_share()),
                arrivals,
                cap: cap.map(own),
            },
        }
    }

    /// Shards can't wait for each other, so nothing may hang on what another has been answered.
    pub fn require_divisible(&self) -> Result<(), &'static str> {
        match (self.shape, self.warmup, self.length) {
            (LoadModel::Gated { .. }, ..) => {
                Err("--gated waits for every reply, and a shard sees only its own; use --concurrency")
            }
            (LoadModel::Closed { .. }, RunLength::Requests(1..), RunLength::Time(_)) => {
                Err("shards would end a warm-up counted in requests at different times; give --warmup a time, as in \
                     10s")
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_count_from_zero() {
        assert_eq!(" 3 / 4".parse::<ShardId>().unwrap().to_string(), "3/4");
        for text in ["4/4", "0/0", "0/1025", "-1/4", "1", "a/b", ""] {
            assert!(text.parse::<ShardId>().is_err(), "{text}");
        }
    }

    #[test]
    fn each_session_has_one_owner_and_shares_follow_the_users() {
        let shape = LoadModel::Closed { concurrency: NonZeroU32::new(10).unwrap() };
        let shard = |index| Some(Shard { id: ShardId::new(index, 4).unwrap(), timetable: None });
        let plans = [0, 1, 2, 3].map(|index| Plan { shape, shard: shard(index), ..Plan::default() });
        assert!((0..1000).all(|session| plans.iter().filter(|plan| plan.owns(session)).count() == 1));
        assert_eq!(plans.each_ref().map(|plan| (0..1000).filter(|it| plan.owns(*it)).count()), [300, 300, 200, 200]);
        assert_eq!(plans.each_ref().map(|plan| plan.own_shape().width()), [3, 3, 2, 2].map(Some));
        assert_eq!(plans.each_ref().map(Plan::own_share), [0.3, 0.3, 0.2, 0.2]);
    }
}
