//! A request before it is sent: its place in the run, its lengths and its prompt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Nanos;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Warmup,
    #[default]
    Measured,
    /// Sent after the window, so that the last measured requests don't meet an emptying server.
    Drain,
}

/// The warm-up has its own sequence of sessions, so that its length never changes the measured ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub enum RequestStream {
    Warmup,
    #[default]
    Main,
}

impl Phase {
    pub fn sequence(self) -> RequestStream {
        if self == Self::Warmup { RequestStream::Warmup } else { RequestStream::Main }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub id: u64,
    pub sequence: RequestStream,
    pub session: u64,
    /// From 0.
    pub turn: u32,
    pub turns: u32,
    /// With the history.
    pub prompt_tokens: u32,
    /// See [`RequestRecord::min_prompt_tokens`].
    pub min_prompt_tokens: Option<u32>,
    /// Of the prompt's tokens, what earlier requests of the run share with it.
    pub reusable_tokens: u32,
    pub output_tokens: u32,
    /// Its length is only a limit, and the server is not asked to reach it.
    pub may_end_early: bool,
    pub stream: bool,
    /// Its client leaves after this many chunks of output.
    pub hangs_up_after: Option<u32>,
    /// In an open loop, the time from this session's arrival to the next's.
    pub gap: Nanos,
    /// From the end of the last turn that it waits for.
    pub think: Nanos,
    /// The next turn's prompt holds the server's reply to this one.
    pub keeps_reply: bool,
    /// Its places among the plan's classes, models and replicas.
    pub class: Option<u8>,
    pub model: Option<u16>,
    pub replica: Option<u8>,
}

impl Request {
    /// The warm-up's sessions may go on into the window, so with sessions its ids begin here.
    pub const FIRST_OF_WARMUP: u64 = 1_000_000_000_000_000;
}

/// In one session: the turn `after` is not sent until the earlier turn `before` has succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub before: u32,
    pub after: u32,
}

impl Dependency {
    /// Each turn waits for the one before.
    pub fn chain(turns: u32) -> Vec<Self> {
        (1..turns).map(|after| Self { before: after - 1, after }).collect()
    }
}

/// A session that began before the run did.
#[derive(Clone, Debug, Default)]
pub struct ResumedSession {
    /// The turns that wait for nothing more, each with what is left of its pause.
    pub next: Vec<Request>,
    /// Among the turns that are still to come.
    pub dependencies: Vec<Dependency>,
    /// The earlier turns whose prompts those begin with, which a server would have in its cache.
    pub cached: Vec<Request>,
}

/// A request that may be sent now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScheduledRequest {
    pub request: Request,
    pub phase: Phase,
    pub due: Nanos,
    /// Later than `due` only after a wait behind the cap on concurrency.
    pub released: Nanos,
    pub(crate) slot: u32,
    /// See [`RequestRecord::session_turns`](crate::RequestRecord::session_turns).
    pub(crate) session_turns: u32,
    /// See [`RequestRecord::paused`](crate::RequestRecord::paused).
    pub(crate) paused: Nanos,
}

/// A piece of a prompt. Equal keys mean equal text from the prompt's start to the piece's end, or the shorter piece's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PromptSegment {
    pub key: u64,
    pub tokens: u32,
}

#[derive(Clone)]
pub struct Prompt {
    pub wording: PromptBody,
    /// Fields of its own, which take the place of the plan's.
    pub fields: Map<String, Value>,
    /// Its length by a local tokenizer, for servers that don't count.
    pub tokens: Option<u32>,
}

impl<T: Into<String>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self { wording: PromptBody::Text(text.into()), fields: Map::new(), tokens: None }
    }
}

#[derive(Clone)]
pub enum PromptBody {
    Text(String),
    /// Objects with a `role` and a `content`.
    Messages(Vec<Value>),
}
