//! What requests hold, beyond their lengths.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;

use super::steady_state::{SessionStart, SteadyState};
use crate::random::Rng;
use crate::{LengthDistribution, Nanos, serde_as_text};

/// Beginnings that prompts share, as system prompts are shared. Each request draws one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prefixes {
    pub count: NonZeroU32,
    /// Part of a prompt's length.
    pub tokens: NonZeroU32,
}

/// What a run may find of earlier runs in the server's prefix cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheMode {
    /// Nothing: each run has its own text.
    Cold,
    /// All that the server kept: every run has the same text.
    Warm,
    /// Nothing: the same text, and the server is told to empty its cache before each run.
    Reset,
}
crate::text_by_serde!(CacheMode, "cold, warm or reset");

/// Synthetic conversations. The plan's prompt length is that of a first turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sessions {
    pub turns: LengthDistribution,
    /// What each later turn adds to the history.
    pub turn_tokens: LengthDistribution,
}

/// Which replies a later turn carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HistoryMode {
    /// The server's own, which its cache holds.
    #[default]
    Real,
    /// The corpus's, or synthetic ones, which are the same for every server.
    Recorded,
}

impl HistoryMode {
    pub fn is_real(&self) -> bool {
        *self == Self::Real
    }
}

crate::text_by_serde!(HistoryMode, "real or recorded");

/// From the end of a reply to the next turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThinkTime {
    Between(Nanos, Nanos),
    Exponential(Nanos),
}

impl ThinkTime {
    pub fn mean(self) -> Nanos {
        match self {
            Self::Between(least, most) => Nanos(least.0.midpoint(most.0)),
            Self::Exponential(mean) => mean,
        }
    }

    pub fn draw(self, key: u64) -> Nanos {
        match self {
            Self::Between(least, most) => least + Nanos(Rng::new(key).below((most - least).0 + 1)),
            Self::Exponential(mean) => Nanos::from_secs_f64(mean.secs() * Rng::new(key).exponential()),
        }
    }
}

impl FromStr for ThinkTime {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim().to_lowercase();
        let parse = || match text.strip_prefix("exponential:") {
            Some(mean) => mean.parse().ok().map(Self::Exponential),
            None => {
                let (least, most) = text.split_once("..").unwrap_or((&text, &text));
                let (least, most) = (least.parse().ok()?, most.parse().ok()?);
                (least <= most).then_some(Self::Between(least, most))
            }
        };
        parse().ok_or_else(|| "expected a time such as 2s, a range such as 1s..5s, or exponential:3s".into())
    }
}

impl fmt::Display for ThinkTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Between(least, most) if least == most => write!(f, "{}s", least.secs()),
            Self::Between(least, most) => write!(f, "{}s..{}s", least.secs(), most.secs()),
            Self::Exponential(mean) => write!(f, "exponential:{}s", mean.secs()),
        }
    }
}
serde_as_text!(ThinkTime);

/// Synthetic images in each first turn. Their tokens come on top of the prompt's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Images {
    pub count: NonZeroU32,
    pub size: ImageSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageSize {
    pub width: u32,
    pub height: u32,
}

impl FromStr for ImageSize {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let side = |text: &str| text.trim().parse().ok().filter(|pixels| (8..=8192).contains(pixels));
        let sides = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
        let size = sides.map(|(width, height)| Self { width, height });
        size.ok_or_else(|| "expected WIDTHxHEIGHT, each from 8 to 8192 pixels, as in 1024x768".into())
    }
}

impl fmt::Display for ImageSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}
serde_as_text!(ImageSize);

/// The corpus that takes the place of synthetic content, and how it is used. It holds none of its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CorpusConfig {
    pub name: String,
    pub format: String,
    pub sha256: String,
    /// The flags that chose among its rows.
    pub selection: String,
    /// A row's own length or limit holds, and the plan's only for a row that has neither.
    pub own_output: bool,
    pub own_model: bool,
    pub own_stream: bool,
    pub no_repeat: bool,
    /// `None` leaves it to the length of the sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_start: Option<SessionStart>,
    /// The user's cap on its pauses.
    #[serde(rename = "max_think_ns", skip_serializing_if = "Option::is_none")]
    pub max_think: Option<Nanos>,

    // What follows from those, for the rows that a run can reach.
    pub rows: u64,
    pub requests: u64,
    pub most_turns: u32,
    pub has_text: bool,
    pub mean_prompt_tokens: f64,
    pub mean_output_tokens: f64,
    /// Before a later turn, by the corpus itself.
    pub mean_think_s: f64,
    pub most_output_tokens: u32,
    pub most_bytes: u32,
    /// The most arrivals of a replay within [`Self::BURST`].
    pub burst: u32,
    /// With `no_repeat`, the rows that each run has for its warm-up, and for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allotment: Option<[u64; 2]>,
    /// Where runs take as many as they need: those that earlier warm-ups and windows took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken: Option<[u64; 2]>,
    pub salting: CacheBusting,
    /// Some session has calls that wait for another than the one before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_branches: bool,
    /// Where the first sessions start part way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady_state: Option<SteadyState>,
    /// A reply that is forced to its length is asked for with `tool_choice: none`, so that no parser holds its tokens back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bypasses_tool_parser: bool,
}

impl CorpusConfig {
    pub const BURST: Nanos = Nanos::from_millis(500);

    /// The cap on its pauses, in a run that `starts_part_way` or not.
    pub fn think_cap(&self, starts_part_way: bool) -> Option<Nanos> {
        self.max_think.or(starts_part_way.then_some(SteadyState::DEFAULT_MAX_THINK))
    }
}

/// How a run's salt reaches a corpus's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheBusting {
    /// A few words at its very start.
    #[default]
    Words,
    /// The engine's `cache_salt`, which leaves the text as it is.
    Field,
}
