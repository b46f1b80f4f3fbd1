//! Requests taken from a corpus.

use std::collections::HashMap;

use tailmark_core::random::{Rng, mix};
use tailmark_core::{
    BackendError, CacheMode, CorpusConfig, Dependency, Nanos, Plan, Prompt, PromptBody, PromptSegment, Request,
    RequestSource, RequestStream, ResumedSession,
};

use crate::corpus::{Corpus, Row, TokenCounter};
use crate::corpus_text::CorpusText;
use crate::session_graph::{self, exchange, has_recorded_prompts, reply_length, shared_prefix};
use crate::session_layout::{SessionLayout, carried, min_tokens};
use crate::session_rng::{RngStream, SessionRng};
use crate::steady_state::{Moment, Timelines};
use crate::{PromptGenerator, images};

/// Beside the numbers of the two sequences, it sets apart the text of sessions that start part way.
const RESUMED_PASS: u64 = 2;
const EARLY_CHUNKS: u32 = 16;
/// A replayed warm-up that has used up its trace waits at least this long before the next round.
const MIN_WRAP_GAP: Nanos = Nanos::from_secs(1);

pub struct CorpusRequests<'a> {
    plan: &'a Plan,
    usage: &'a CorpusConfig,
    corpus: &'a Corpus,
    writer: &'a PromptGenerator,
    seed: u64,
    salt: u64,
    /// How many runs have had rows of this corpus before.
    run: u64,
    /// By row, where the corpus has sessions.
    has_recorded_prompts: Vec<bool>,
    /// The number of the first session that starts part way, and all of those.
    resumed: (u64, Vec<Resumed>),
}

struct Resumed {
    moment: Moment,
    /// How many of those before it have the same row.
    round: u64,
    first_turn: u32,
}

/// A session's row, and the salt that keeps it from hitting the cache of other uses of that row.
#[derive(Clone, Copy)]
struct Place<'a> {
    rng: SessionRng<'a>,
    row: usize,
    salt: Option<u64>,
    /// The server has seen no reply to a turn before this one.
    first_turn: u32,
}

impl<'a> CorpusRequests<'a> {
    /// Those of run `index`, from 0.
    pub fn new(
        plan: &'a Plan,
        usage: &'a CorpusConfig,
        corpus: &'a Corpus,
        writer: &'a PromptGenerator,
        index: u32,
        salt: u64,
    ) -> Self {
        let rows = corpus.rows().iter().enumerate().take_while(|_| usage.most_turns > 1);
        let has_recorded_prompts = rows.map(|(at, row)| has_recorded_prompts(row, corpus.turns(at))).collect();
        let (seed, run, resumed) = (plan.seed_of_run(index), index.into(), Default::default());
        let source = Self { plan, usage, corpus, writer, seed, salt, run, has_recorded_prompts, resumed };
        Self { resumed: (plan.resumed_sessions().start, source.draw_resumed()), ..source }
    }

    fn timelines(&self) -> Timelines<'a> {
        Timelines { plan: self.plan, usage: self.usage, corpus: self.corpus, max_think: self.plan.max_think() }
    }

    fn draw_resumed(&self) -> Vec<Resumed> {
        let count = self.plan.resumed_sessions().count() as u64;
        if count == 0 {
            return Vec::new();
        }
        let (timelines, mut uses) = (self.timelines(), HashMap::new());
        let resumed = |moment: Moment| Resumed {
            moment,
            round: *uses.entry(moment.row).and_modify(|uses| *uses += 1).or_insert(0),
            first_turn: timelines.progress(moment).next.first().map_or(0, |(turn, _)| *turn),
        };
        timelines.moments(Rng::new(mix(self.seed, RESUMED_PASS)).uniform(), count).into_iter().map(resumed).collect()
    }

    fn resumed(&self, sequence: RequestStream, session: u64) -> Option<&Resumed> {
        let place = session.checked_sub(self.resumed.0).filter(|_| sequence == RequestStream::Warmup)?;
        self.resumed.1.get(place as usize)
    }

    fn has_recorded_prompts(&self, place: Place) -> bool {
        self.has_recorded_prompts.get(place.row) == Some(&true)
    }

    fn place(&self, sequence: RequestStream, session: u64) -> Option<Place<'_>> {
        let rng = SessionRng { plan: self.plan, seed: self.seed, sequence, session };
        if let Some(&Resumed { moment, round, first_turn }) = self.resumed(sequence, session) {
            let salt = Some(mix(mix(self.salt, RESUMED_PASS), round));
            return Some(Place { rng, row: moment.row, salt, first_turn });
        }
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
        (row < rows).then_some(Place { rng, row: row as usize, salt, first_turn: 0 })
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

    /// The tokens of a turn's prompt, those of them that a cache could hold, and a lower bound on them.
    fn prompt_lengths(&self, place: Place, turn: u32) -> (u32, u32, Option<u32>) {
        let turns = self.corpus.turns(place.row);
        if turn > 0 && self.has_recorded_prompts(place) {
            let tokens = turns[turn as usize].prompt_tokens;
            return (tokens, shared_prefix(turns, turn).1, min_tokens(turn, tokens, std::iter::empty()));
        }
        let add = |(prompt, _): (u32, u32), ([reply, next], earlier): ([u32; 2], u32)| {
            let is_real = self.plan.history.is_real() && earlier >= place.first_turn;
            (prompt.saturating_add(reply).saturating_add(next), carried(is_real, prompt, reply))
        };
        let first = (turns[0].prompt_tokens, turns[0].reusable_tokens);
        let (tokens, reusable) = self.exchanges(place, turn).zip(0..).fold(first, add);
        (tokens, reusable, min_tokens(turn, tokens, self.exchanges(place, turn).map(|[reply, _]| reply)))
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
        // A recorded prompt is sent as one message, so that no template moves the end of what it shares.
        let (first, earlier_turns) = match self.has_recorded_prompts(place) {
            true => {
                (session_graph::layout(self.corpus.turns(place.row), turn, first, |it| key(RngStream::Text, it)), 0)
            }
            false => (first, turn),
        };
        let exchanges = self.exchanges(place, earlier_turns).zip(0..).map(|([reply, next], earlier)| {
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
}

fn unreadable(error: std::io::Error) -> BackendError {
    BackendError(format!("the corpus's temporary file can't be read: {error}"))
}

impl RequestSource for CorpusRequests<'_> {
    fn request(&self, sequence: RequestStream, session: u64, turn: u32) -> Option<Request> {
        let place = self.place(sequence, session)?;
        let (row, turns) = (&self.corpus.rows()[place.row], self.corpus.turns(place.row));
        let think = turns.get(turn as usize)?.think.filter(|_| turn > 0 && self.plan.think.is_none());
        let think = think.map(|think| think.min(self.plan.max_think().unwrap_or(Nanos::MAX)));
        let (prompt_tokens, reusable_tokens, min_prompt_tokens) = self.prompt_lengths(place, turn);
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
            min_prompt_tokens: turns[turn as usize].min_prompt_tokens.or(min_prompt_tokens),
            reusable_tokens,
            may_end_early,
            hangs_up_after: plain.hangs_up_after.map(early),
            think: think.map_or(plain.think, |think| Nanos::from_secs_f64(think.secs() / speed.unwrap_or(1.0))),
            // A real reply also stands in where a row of text has recorded none.
            keeps_reply: (plain.keeps_reply || (row.has_text && turn + 1 < plain.turns))
                && !self.has_recorded_prompts(place),
            gap: speed.map_or(plain.gap, |speed| self.gap(place.row, speed)),
            model: plain.model.map(|drawn| if self.usage.own_model { own_model() } else { drawn }),
            ..plain
        })
    }

    fn dependencies(&self, first: &Request) -> Vec<Dependency> {
        let of_row = |place: Place| session_graph::dependencies(self.corpus.turns(place.row)).collect();
        self.place(first.sequence, first.session).map(of_row).unwrap_or_default()
    }

    fn resume(&self, session: u64) -> Option<ResumedSession> {
        let moment = self.resumed(RequestStream::Warmup, session)?.moment;
        let (progress, request) =
            (self.timelines().progress(moment), |turn| self.request(RequestStream::Warmup, session, turn));
        let dependencies = session_graph::dependencies(self.corpus.turns(moment.row));
        Some(ResumedSession {
            next: progress.next.iter().filter_map(|&(turn, think)| Some(Request { think, ..request(turn)? })).collect(),
            dependencies: dependencies.filter(|it| !progress.is_done[it.before as usize]).collect(),
            cached: progress.cached.iter().filter_map(|turn| request(*turn)).collect(),
        })
    }

    fn render(&self, request: &Request, replies: &[String]) -> Result<Prompt, BackendError> {
        let place = self.place_of(request)?;
        if !self.corpus.rows()[place.row].has_text {
            return Ok(self.layout_of(place, request.turn)?.render(self.plan, self.writer, replies));
        }
        let content = self.corpus.content(place.row).map_err(unreadable)?;
        let text = CorpusText { plan: self.plan, usage: self.usage, writer: self.writer, salt: self.salt };
        let (mut wording, mut fields) = match self.has_recorded_prompts(place) {
            true => text.recorded_prompt(&content, request.turn),
            false => text.conversation(content, request.turn, replies),
        };
        if self.usage.bypasses_tool_parser && !request.may_end_early && fields.contains_key("tools") {
            fields.insert("tool_choice".into(), "none".into());
        }
        if let PromptBody::Messages(messages) = &mut wording
            && let Some(first) = messages.iter_mut().find(|message| message["role"] == "user")
        {
            let key = mix(mix(place.salt.unwrap_or(self.salt), place.row as u64), RngStream::Image as u64);
            images::attach(self.plan.images, key, first);
        }
        place.salt.into_iter().for_each(|salt| text.add_salt(salt, &mut wording, &mut fields));
        let is_known =
            self.writer.tokenizer().is_some_and(|it| it.template_fault().is_none()) && self.plan.images.is_none();
        Ok(Prompt { wording, fields, tokens: is_known.then_some(request.prompt_tokens) })
    }

    fn layout(&self, request: &Request) -> Result<Vec<PromptSegment>, BackendError> {
        let place = self.place_of(request)?;
        Ok(self
            .layout_of(place, request.turn)?
            .layout(self.plan.history.is_real() && !self.has_recorded_prompts(place)))
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.writer.tokenizer()?.count(text)
    }

    fn salt(&self) -> Option<u64> {
        Some(self.salt)
    }
}
