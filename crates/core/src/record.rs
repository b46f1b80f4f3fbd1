//! What happened to one request. Every metric is computed from these.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, Failure, Nanos, Phase, ScheduledRequest, TokenUsage};

/// Instants count from the beginning of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestRecord {
    /// The same in every repeat. Warm-up requests are numbered apart.
    pub id: u64,
    pub phase: Phase,
    /// Its place in the plan's mix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<u8>,
    /// Its place in its session, from 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub turn: u32,
    /// On a first turn, where the plan has sessions: the turns of the whole session.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub session_turns: u32,
    /// The sum of the pauses on the chain of turns that led to it.
    #[serde(rename = "paused_ns", default, skip_serializing_if = "Nanos::is_zero")]
    pub paused: Nanos,
    /// Its places among the target's models and replicas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replica: Option<u8>,
    #[serde(rename = "due_ns")]
    pub due: Nanos,
    /// The time of the write, less `cap_wait` and `connect_wait`. Latencies count from here.
    #[serde(rename = "start_ns")]
    pub start: Nanos,
    #[serde(rename = "end_ns")]
    pub end: Nanos,
    #[serde(rename = "cap_wait_ns", default, skip_serializing_if = "Nanos::is_zero")]
    pub cap_wait: Nanos,
    #[serde(rename = "connect_wait_ns", default, skip_serializing_if = "Nanos::is_zero")]
    pub connect_wait: Nanos,
    /// For a request of 64 KiB or more: from the write until the kernel had sent its last byte. It is part of TTFT.
    #[serde(rename = "upload_ns", default, skip_serializing_if = "Option::is_none")]
    pub upload: Option<Nanos>,
    /// The longest that output may have lain unread, in a read where that can have moved its time.
    #[serde(rename = "read_lag_ns", default, skip_serializing_if = "Nanos::is_zero")]
    pub read_lag: Nanos,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Sent a second time, because a reused connection closed before any byte of reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resent: bool,
    pub planned_prompt_tokens: u32,
    /// Of those, what earlier requests of the run share with it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reusable_tokens: u32,
    /// For a corpus's text and for later turns: a lower bound on the prompt's tokens, without earlier replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_prompt_tokens: Option<u32>,
    pub asked_output_tokens: u32,
    /// That was only a limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_end_early: bool,
    /// No stream was asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asked_whole: bool,
    pub prompt_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted_by: Option<TokenCountSource>,
    /// Of the output tokens: reasoning that the server counted and did not send.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_tokens: Option<u32>,
    /// What TPOT is taken over, where that is not what the counts alone suggest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// The name of a field that carried text, and that this release does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown_field: Option<String>,
    /// The reply came in one piece, so it shows no first token and no gaps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unstreamed: bool,
    /// From the start to the first output that is not reasoning, where reasoning came first.
    #[serde(rename = "first_answer_ns", default, skip_serializing_if = "Option::is_none")]
    pub first_answer: Option<Nanos>,
    /// Imported from a file that doesn't say when it began, so its instants count from its own start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// Imported from a file that has only its first and last chunk, so what lies between those is no gap.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_only: bool,
    /// From the start to the first chunk that carries output, then from each such chunk to the next.
    #[serde(rename = "chunk_gaps_ns")]
    pub chunk_gaps: Vec<Nanos>,
}

/// The part of a reply whose tokens and times are both known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    /// So many tokens arrived after the first chunk, up to the last.
    Tokens(u32),
    /// So many arrived after the first chunk of the answer. The reasoning before it was summarised or not counted.
    AnswerTokens(u32),
    Unknown,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl RequestRecord {
    /// The record of a request that starts on time and has not ended.
    pub fn begin(scheduled: &ScheduledRequest) -> Self {
        Self {
            id: scheduled.request.id,
            phase: scheduled.phase,
            class: scheduled.request.class,
            turn: scheduled.request.turn,
            session_turns: scheduled.session_turns,
            paused: scheduled.paused,
            model: scheduled.request.model,
            replica: scheduled.request.replica,
            min_prompt_tokens: scheduled.request.min_prompt_tokens,
            reusable_tokens: scheduled.request.reusable_tokens,
            may_end_early: scheduled.request.may_end_early,
            asked_whole: !scheduled.request.stream,
            due: scheduled.due,
            start: scheduled.due,
            end: scheduled.released,
            cap_wait: scheduled.released - scheduled.due,
            outcome: Outcome::Unfinished,
            planned_prompt_tokens: scheduled.request.prompt_tokens,
            asked_output_tokens: scheduled.request.output_tokens,
            ..Self::default()
        }
    }

    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Ok
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.outcome {
            Outcome::Failed { error } => Some(error),
            _ => None,
        }
    }

    pub fn sent_at(&self) -> Nanos {
        self.start + self.cap_wait + self.connect_wait
    }

    /// How late the client itself was, in sending or in reading.
    pub fn lag(&self) -> Nanos {
        (self.start - self.due).max(self.read_lag)
    }

    /// The reusable tokens, by the server's count of the prompt.
    pub fn counted_reusable_tokens(&self) -> u32 {
        let (planned, reusable) = (self.planned_prompt_tokens, self.reusable_tokens);
        let prompt = self.prompt_tokens.unwrap_or(planned);
        // A later turn differs from its plan by its history, which is the part that it shares.
        if self.turn > 0 { prompt.saturating_sub(planned.saturating_sub(reusable)) } else { reusable.min(prompt) }
    }

    pub fn ttft(&self) -> Option<Nanos> {
        self.chunk_gaps.first().copied().filter(|_| !self.unstreamed)
    }

    pub fn e2e(&self) -> Option<Nanos> {
        (!self.chunk_gaps.is_empty()).then(|| self.chunk_gaps.iter().copied().sum())
    }

    /// The output tokens that its chunks held.
    pub fn shown_tokens(&self) -> Option<u32> {
        self.output_tokens.map(|tokens| tokens.saturating_sub(self.hidden_tokens.unwrap_or(0)))
    }

    /// The tokens over which TPOT is taken.
    pub fn paced_tokens(&self) -> Option<u32> {
        match self.pace {
            Some(Pace::Tokens(tokens) | Pace::AnswerTokens(tokens)) => Some(tokens),
            Some(Pace::Unknown) => None,
            None => Some(self.shown_tokens()?.saturating_sub(1 + u32::from(self.has_unsent_end_token()))),
        }
    }

    /// Servers count the token with which a model ends its turn, and send no text for it.
    pub fn has_unsent_end_token(&self) -> bool {
        self.counted_by == Some(TokenCountSource::Server)
            && !self.ends_only
            && self.output_tokens < Some(self.asked_output_tokens)
            && self.shown_tokens().is_some_and(|tokens| tokens as usize == self.chunk_gaps.len() + 1)
    }

    /// By more than delimiters explain, so the server's count is in doubt.
    pub fn has_more_chunks_than_tokens(&self) -> bool {
        let counted = self.output_tokens.filter(|_| self.counted_by == Some(TokenCountSource::Server));
        counted.is_some_and(|tokens| self.chunk_gaps.len() as f64 > 1.25 * f64::from(tokens) + 2.0)
    }

    pub fn tpot_ms(&self) -> Option<f64> {
        let from = if let Some(Pace::AnswerTokens(_)) = self.pace { self.first_answer } else { self.ttft() }?;
        let (span, tokens) = (self.e2e()? - from, self.paced_tokens()?);
        (tokens > 0 && !span.is_zero()).then(|| span.millis() / f64::from(tokens))
    }

    /// The model made one token of output, so there is no pace to judge.
    pub fn is_one_token(&self) -> bool {
        self.hidden_tokens.is_none() && self.output_tokens > Some(0) && self.paced_tokens() == Some(0)
    }

    /// All its output came at one instant, which shows nothing of the pace at which it was made.
    pub fn came_at_once(&self) -> bool {
        self.chunk_gaps.iter().skip(1).all(Nanos::is_zero)
    }

    /// The gaps between output chunks.
    pub fn gaps(&self) -> &[Nanos] {
        self.chunk_gaps.get(1..).filter(|_| !self.ends_only).unwrap_or_default()
    }

    /// When each output chunk was received.
    pub fn chunk_times(&self) -> impl Iterator<Item = Nanos> {
        self.chunk_gaps.iter().scan(self.start, |time, gap| {
            *time += *gap;
            Some(*time)
        })
    }

    pub(crate) fn reserved(&self) -> TokenUsage {
        TokenUsage::new(self.planned_prompt_tokens, self.asked_output_tokens)
    }

    /// What the server is taken to have billed: its own counts, else all that was asked for or received.
    pub fn used(&self) -> TokenUsage {
        let was_never_sent = |failure: &Failure| failure.kind == ErrorKind::Timeout && self.end <= self.sent_at();
        if self.failure().is_some_and(|failure| failure.is_unbilled() || was_never_sent(failure)) {
            return TokenUsage::default();
        }
        let chunks = self.chunk_gaps.len().try_into().unwrap_or(u32::MAX);
        let at_least = self.asked_output_tokens.max(chunks).max(self.output_tokens.unwrap_or(0));
        let output = self.output_tokens.filter(|_| self.succeeded()).unwrap_or(at_least);
        TokenUsage::new(self.prompt_tokens.unwrap_or(self.planned_prompt_tokens), output)
    }

    /// What the server billed beyond what was asked for.
    pub fn excess(&self) -> TokenUsage {
        self.used().less(self.reserved())
    }
}

/// Of the ids and ends of a run's records, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Digest(u32);

impl Digest {
    pub fn add(&mut self, record: &RequestRecord) {
        self.0 = self.0.wrapping_add(crate::random::mix(record.id, record.end.0) as u32);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Ok,
    Failed {
        error: Failure,
    },
    /// The run ended first. That is no fault of the server's.
    Unfinished,
    /// The client left in the middle of the reply, as planned.
    HungUp,
}

impl From<Failure> for Outcome {
    fn from(error: Failure) -> Self {
        Self::Failed { error }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenCountSource {
    Server,
    /// An estimate: the reply's text was tokenized again.
    Tokenizer,
}
