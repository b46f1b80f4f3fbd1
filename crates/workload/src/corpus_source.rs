//! Requests taken from a corpus.

use serde_json::{Map, Value};
use tailmark_core::random::{Rng, mix};
use tailmark_core::{
    BackendError, CacheBusting, CacheMode, CorpusConfig, Nanos, Plan, Prompt, PromptBody, PromptSegment, Request,
    RequestSource, RequestStream,
};
use tailmark_util::json::items;

use crate::corpus::content::{message, text_part};
use crate::corpus::{Corpus, CorpusRow, Input, Row, TokenCounter, TokenizedTurn};
use crate::session_layout::{SessionLayout, carried, min_tokens};
use crate::session_rng::{RngStream, SessionRng};
use crate::{PromptGenerator, images};

/// Enough that no two runs draw the same.
const SALT_WORDS: u32 = 5;
const EARLY_CHUNKS: u32 = 16;
/// A replayed warm-up that has used up its trace waits at least this long before the next round.
const MIN_WRAP_GAP: Nanos = Nanos::from_secs(1);

pub struct CorpusRequests<'a> {
    pub plan: &'a Plan,
    pub usage: &'a CorpusConfig,
    pub corpus: &'a Corpus,
    pub writer: &'a PromptGenerator,
    pub seed: u64,
    pub salt: u64,
    /// How many runs have had rows of this corpus before.
    pub run: u64,
}

/// A session's row, and the salt that keeps it from hitting the cache of other uses of that row.
#[derive(Clone, Copy)]
struct Place<'a> {
    rng: SessionRng<'a>,
    row: usize,
    salt: Option<u64>,
}

/// The length of a turn's reply, and whether that is only a limit. `default` is for a row that has none.
pub(crate) fn reply_length(
    usage: &CorpusConfig,
    row: &Row,
    turn: &TokenizedTurn,
    default: impl FnOnce() -> u32,
) -> (u32, bool) {
    match (turn.reply_tokens, turn.output_limit) {
        (Some(tokens), limit) if usage.own_output => (tokens.min(limit.unwrap_or(tokens)).max(1), row.is_constrained),
        (None, Some(limit)) if usage.own_output => (limit.max(1), true),
        _ => (default(), row.is_constrained),
    }
}

/// The tokens of the reply to the first of two turns as the history will hold it, and of the message after it.
pub(crate) fn exchange(plan: &Plan, turns: &[TokenizedTurn], asked: u32) -> [u32; 2] {
    let added = turns[1].prompt_tokens.saturating_sub(turns[0].prompt_tokens);
    let recorded = turns[0].reply_tokens.map(|tokens| tokens.min(added));
    [recorded.filter(|_| !plan.history.is_real()).unwrap_or(asked), (added - recorded.unwrap_or(0)).max(1)]
}

impl CorpusRequests<'_> {
    fn place(&self, sequence: RequestStream, session: u64) -> Option<Place<'_>> {
        let rows = self.usage.rows;
        let (row, round) = match (self.usage.allotment, sequence) {
            (Some(own), _) if let Some([of_warmups, of_windows]) = self.usage.taken => {
                let is_main = sequence == RequestStream::Main;
                let row = if is_main { of_windows + session } else { rows.checked_sub(of_warmups + session + 1)? };
                (Some(row).filter(|_| session < own[sequence as usize])?, 0)
            }
            (Some([_, own]), RequestStream::Main) => ((session < own).then(|| self.run * own + session)?, 0),
            (Some([own, _]), RequestStream::Warmup) => {
                (rows.checked_sub((self.run + 1) * own).filter(|_| session < own)? + session, 0)
            }
            (None, _) => {
                let first = if self.plan.vary_seed && self.run > 0 { Rng::new(self.seed).below(rows) } else { 0 };
                ((first + session) % rows, session / rows)
            }
        };
        // A warm-up with rows of its own may leave the system prompt in the cache, as a day's traffic would have.
        let pass = if self.usage.no_repeat { RequestStream::Main } else { sequence };
        let salt = match self.plan.cache {
            CacheMode::Warm => None,
            CacheMode::Reset if pass == RequestStream::Main && round == 0 => None,
            _ => Some(mix(mix(self.salt, pass as u64), round)),
        };
        let rng = SessionRng { plan: self.plan, seed: self.seed, sequence, session };
        (row < rows).then_some(Place { rng, row: row as usize, salt })
    }

    fn place_of(&self, request: &Request) -> Result<Place<'_>, BackendError> {
        self.place(request.sequence, request.session).ok_or_else(|| BackendError("the corpus has no such row".into()))
    }

    fn reply_length(&self, place: Place, turn: u32) -> (u32, bool) {
        let default = || self.plan.output_tokens.draw(place.rng.key(RngStream::OutputLength, turn));
        reply_length(self.usage, &self.corpus.rows()[place.row], &self.corpus.turns(place.row)[turn as usize], default)
    }

    fn exchanges(&self, place: Place, turn: u32) -> impl Iterator<Item = [u32; 2]> {
        let pairs = self.corpus.turns(place.row).windows(2).zip(0..turn);
        pairs.map(move |(pair, earlier)| exchange(self.plan, pair, self.reply_length(place, earlier).0))
    }

    fn gap(&self, row: usize, speed: f64) -> Nanos {
        let rows = self.corpus.rows();
        // Each arrival is rounded by itself, so that no error adds up.
        let at = |row: &Row| Nanos((row.time.unwrap_or_default().0 as f64 / speed).round() as u64);
        match rows.get(row + 1) {
            Some(next) => at(next) - at(&rows[row]),
            None => Nanos(at(&rows[row]).0 / rows.len() as u64).max(MIN_WRAP_GAP),
        }
    }

    fn layout_of(&self, place: Place, turn: u32) -> Result<SessionLayout, BackendError> {
        let salt = place.salt.unwrap_or(self.salt);
        let layout = self.corpus.layout(place.row).map_err(unreadable)?;
        let first: Vec<_> =
            layout.iter().map(|it| PromptSegment { key: mix(it.key, salt), tokens: it.tokens }).collect();
        let key = |purpose: RngStream, turn: u32| mix(mix(mix(salt, place.row as u64), purpose as u64), turn.into());
        let exchanges = self.exchanges(place, turn).zip(0..).map(|([reply, next], earlier)| {
            [(RngStream::Reply, reply), (RngStream::Text, next)]
                .map(|(it, tokens)| PromptSegment { key: key(it, earlier), tokens })
        });
        Ok(SessionLayout {
            first,
            has_own_end: false,
            exchanges: exchanges.collect(),
            reply: PromptSegment { key: key(RngStream::Reply, turn), tokens: self.reply_length(place, turn).0 },
            image_key: key(RngStream::Image, 0),
        })
    }

    fn conversation(&self, content: CorpusRow, turn: u32, replies: &[String]) -> (PromptBody, Map<String, Value>) {
        let mut messages = Vec::new();
        for (own, at) in content.turns.into_iter().zip(0..=turn) {
            match own.input {
                Input::Text(text) if turn == 0 && self.plan.images.is_none() => {
                    return (PromptBody::Text(text), content.fields);
                }
                Input::Text(text) => messages.push(message("user", text)),
                Input::Messages(added) => messages.extend(added),
                Input::Tokens(tokens) => {
                    let text = self.writer.message(PromptSegment { key: mix(self.salt, at.into()), tokens });
                    messages.push(message("user", text));
                }
            }
            // A recorded tool result answers the recorded call, and no other.
            let is_recorded =
                !own.reply.is_empty() && (!self.plan.history.is_real() || own.reply.iter().any(calls_a_tool));
            match replies.get(at as usize).filter(|_| !is_recorded) {
                _ if at == turn => {}
                Some(real) => messages.push(message("assistant", real.as_str())),
                None => messages.extend(own.reply),
            }
        }
        (PromptBody::Messages(messages), content.fields)
    }

    fn add_salt(&self, salt: u64, wording: &mut PromptBody, fields: &mut Map<String, Value>) {
        if self.usage.salting == CacheBusting::Field {
            // A row's own salt keeps its tenant apart from the others, as it should go on doing.
            let own = fields.get("cache_salt").and_then(Value::as_str).unwrap_or("");
            fields.insert("cache_salt".into(), format!("{own}{salt:016x}").into());
            return;
        }
        let words = self.writer.write(salt, SALT_WORDS) + "\n";
        match wording {
            PromptBody::Text(text) => text.insert_str(0, &words),
            PromptBody::Messages(messages) => match messages.first_mut().and_then(|first| first.get_mut("content")) {
                Some(Value::String(text)) => text.insert_str(0, &words),
                Some(Value::Array(parts)) => parts.insert(0, text_part(words)),
                _ => messages.insert(0, message("system", words)),
            },
        }
    }
}

fn calls_a_tool(reply: &Value) -> bool {
    let is_call = |it: &Value| ["tool_use", "function_call"].iter().any(|kind| it["type"] == *kind);
    !items(&reply["tool_calls"]).is_empty()
        || reply["function_call"].is_object()
        || is_call(reply)
        || items(&reply["content"]).iter().any(is_call)
}

fn unreadable(error: std::io::Error) -> BackendError {
    BackendError(format!("the corpus's temporary file can't be read: {error}"))
}

impl RequestSource for CorpusRequests<'_> {
    fn request(&self, sequence: RequestStream, session: u64, turn: u32) -> Option<Request> {
        let place = self.place(sequence, session)?;
        let (row, turns) = (&self.corpus.rows()[place.row], self.corpus.turns(place.row));
        let think = turns.get(turn as usize)?.think.filter(|_| turn > 0 && self.plan.think.is_none());
        let first = (turns[0].prompt_tokens, turns[0].reusable_tokens);
        let (prompt_tokens, reusable_tokens) = self.exchanges(place, turn).fold(first, |(prompt, _), [reply, next]| {
            (prompt.saturating_add(reply).saturating_add(next), carried(self.plan.history, prompt, reply))
        });
        let (output_tokens, may_end_early) = self.reply_length(place, turn);
        let stream = row.stream.filter(|_| self.usage.own_stream).unwrap_or(self.plan.target.stream);
        let plain =
            place.rng.request(turn, turns.len() as u32, output_tokens, stream && self.plan.target.api.generates());
        let speed = self.plan.shape.replay_speed();
        // Rows without a model have the last of the plan's.
        let own_model = || row.model.unwrap_or(self.corpus.models().len() as u16);
        // A limit is often far above the reply.
        let early = |chunks| if may_end_early { 1 + (chunks - 1) % EARLY_CHUNKS } else { chunks };
        Some(Request {
            prompt_tokens,
            min_prompt_tokens: turns[turn as usize]
                .min_prompt_tokens
                .or_else(|| min_tokens(turn, prompt_tokens, self.exchanges(place, turn).map(|[reply, _]| reply))),
            reusable_tokens,
            may_end_early,
            hangs_up_after: plain.hangs_up_after.map(early),
            think: think.map_or(plain.think, |think| Nanos::from_secs_f64(think.secs() / speed.unwrap_or(1.0))),
            gap: speed.map_or(plain.gap, |speed| self.gap(place.row, speed)),
            model: plain.model.map(|drawn| if self.usage.own_model { own_model() } else { drawn }),
            ..plain
        })
    }

    fn render(&self, request: &Request, replies: &[String]) -> Result<Prompt, BackendError> {
        let place = self.place_of(request)?;
        if !self.corpus.rows()[place.row].has_text {
            return Ok(self.layout_of(place, request.turn)?.render(self.plan, self.writer, replies));
        }
        let content = self.corpus.content(place.row).map_err(unreadable)?;
        let (mut wording, mut fields) = self.conversation(content, request.turn, replies);
        if let PromptBody::Messages(messages) = &mut wording
            && let Some(first) = messages.iter_mut().find(|message| message["role"] == "user")
        {
            let key = mix(mix(place.salt.unwrap_or(self.salt), place.row as u64), RngStream::Image as u64);
            images::attach(self.plan.images, key, first);
        }
        place.salt.into_iter().for_each(|salt| self.add_salt(salt, &mut wording, &mut fields));
        let is_known =
            self.writer.tokenizer().is_some_and(|it| it.template_fault().is_none()) && self.plan.images.is_none();
        Ok(Prompt { wording, fields, tokens: is_known.then_some(request.prompt_tokens) })
    }

    fn layout(&self, request: &Request) -> Result<Vec<PromptSegment>, BackendError> {
        Ok(self.layout_of(self.place_of(request)?, request.turn)?.layout(self.plan.history))
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.writer.tokenizer()?.count(text)
    }

    fn salt(&self) -> Option<u64> {
        Some(self.salt)
    }
}
