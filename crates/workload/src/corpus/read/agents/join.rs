//! A log's calls, joined into sessions. Each call's row repeats its history; a session holds that once.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use tailmark_core::Nanos;
use tailmark_util::ParseResult;
use tailmark_util::table::MAX_ROW_BYTES;

use super::graph::{self, Interval};
use super::lineage::Lineages;
use super::link::Link;
use crate::corpus::blocks::hash;
use crate::corpus::content::is_assistants;
use crate::corpus::longest_prefix::LongestPrefix;
use crate::corpus::read::layout::Place;
use crate::corpus::read::notes::Note;
use crate::corpus::read::record::read_back;
use crate::corpus::row::MAX_CALLS;
use crate::corpus::spool::{Extent, Spool, spool_error};
use crate::corpus::{Base, CorpusRow, Input, Turn, text_of};

/// How long after the next call's start a log may note a call's end, with a fine clock and with one of whole seconds.
const SLACK: Nanos = Nanos::from_millis(50);
const SECOND: Nanos = Nanos::from_secs(1);
/// A call continues another's context if it keeps this share of it.
const CONTINUING_SHARE: f64 = 0.9;

/// A row of a log, whose content waits in a spool.
pub(in crate::corpus::read) struct Call {
    pub link: Link,
    pub place: Place,
    pub time: Option<Nanos>,
    pub has_text: bool,
    pub content: Extent,
}

/// Sessions in the order of their first rows. A session's calls without text, as a log may withhold it, are one apart.
pub(in crate::corpus::read) fn sessions(calls: &mut [Call]) -> Vec<&[Call]> {
    let session = |call: &Call| (call.link.session, call.has_text);
    calls.sort_by_key(session);
    let mut sessions: Vec<&[Call]> = calls.chunk_by(|one, other| session(one) == session(other)).collect();
    sessions.sort_by_key(|calls| calls[0].place);
    sessions
}

/// One row, unless the session is past the limits of one.
pub(in crate::corpus::read) fn join(
    calls: &[Call],
    spool: &Spool,
    notes: &mut Vec<Note>,
) -> ParseResult<Vec<CorpusRow>> {
    let has_pauses = calls.iter().any(|call| call.link.pause_before.or(call.link.pause_after).is_some());
    let is_timed = !has_pauses && calls.iter().all(|call| call.time.is_some());
    let mut calls: Vec<_> = calls.iter().collect();
    calls.sort_by_key(|call| (call.time.filter(|_| is_timed), call.link.round));
    let (mut rest, mut rows) = (&calls[..], Vec::new());
    while !rest.is_empty() {
        let mut session = Session::new(&rest[..rest.len().min(MAX_CALLS)], is_timed);
        while session.row.turns.len() < session.calls.len() && session.bytes < MAX_ROW_BYTES / 2 {
            let line = spool.read(session.calls[session.row.turns.len()].content).map_err(spool_error)?;
            session.add(read_back(&line)?);
        }
        rest = &rest[session.row.turns.len()..];
        let time = calls[0].time;
        let row = session.finish(notes);
        rows.push(CorpusRow { time: row.time.or(time), ..row });
    }
    notes.extend((rows.len() > 1).then_some(Note::LongSession));
    notes.sort();
    notes.dedup();
    Ok(rows)
}

/// What a prompt has of an earlier one: messages, bytes or tokens.
#[derive(Clone, Copy, Default)]
struct Kept {
    base: usize,
    count: usize,
    /// In the unit of [`Seen::size`].
    size: usize,
}

/// Of an earlier call.
struct Seen {
    /// Of its prompt, in messages, bytes or tokens.
    length: usize,
    /// The same, but for messages in bytes.
    size: usize,
    /// The turn whose fields it has.
    fields: usize,
    /// A later prompt has been seen to hold its reply.
    is_answered: bool,
}

struct Session<'a> {
    calls: &'a [&'a Call],
    is_timed: bool,
    /// Calls with one parent are one agent's, unless every call has a span of its own.
    has_shared_parents: bool,
    row: CorpusRow,
    seen: Vec<Seen>,
    lineages: Lineages,
    /// Of hashes of messages, or ids of blocks.
    items: LongestPrefix<u64>,
    texts: LongestPrefix<u8>,
    bytes: usize,
    notes: Vec<Note>,
}

impl<'a> Session<'a> {
    fn new(calls: &'a [&'a Call], is_timed: bool) -> Self {
        let is_coarse = calls.iter().filter_map(|call| call.time).all(|time| time.0.is_multiple_of(SECOND.0));
        let mut parents = HashSet::new();
        Self {
            calls,
            is_timed,
            has_shared_parents: calls.iter().filter_map(|call| call.link.parent).any(|it| !parents.insert(it)),
            row: CorpusRow::default(),
            seen: Vec::new(),
            lineages: Lineages::new(if is_coarse { SECOND } else { SLACK }),
            items: LongestPrefix::new(),
            texts: LongestPrefix::new(),
            bytes: 0,
            notes: Vec::new(),
        }
    }

    fn interval(&self, at: usize) -> Interval {
        let Call { time, link, .. } = self.calls[at];
        let Some(start) = time.filter(|_| self.is_timed) else {
            return Interval { start: Nanos::ZERO, end: Nanos::ZERO };
        };
        Interval { start, end: link.end.unwrap_or(start + link.latency.unwrap_or_default()).max(start) }
    }

    fn add(&mut self, mut call: CorpusRow) {
        let (at, mut turn) = (self.seen.len(), call.turns.remove(0));
        let (span, link) = (self.interval(at), self.calls[at].link);
        let (mut ids, mut text, mut sizes) = (Vec::new(), &[][..], Vec::new());
        let length = match &turn.input {
            Input::Text(own) => {
                text = own.as_bytes();
                own.len()
            }
            Input::Messages(messages) => {
                (ids, sizes) = messages.iter().map(Value::to_string).map(|it| (hash(&it), it.len())).unzip();
                messages.len()
            }
            Input::Tokens(tokens) => {
                ids.extend(call.blocks.iter().flat_map(|blocks| &blocks.ids));
                *tokens as usize
            }
        };
        let found = [self.items.add(&ids), self.texts.add(text)].into_iter().flatten().next();
        let size_of = |count: usize| if sizes.is_empty() { count } else { sizes[..count].iter().sum() };
        let (base, count) = match (found, &call.blocks) {
            (Some((base, blocks)), Some(own)) => (base, (blocks * own.tokens as usize).min(self.seen[base].length)),
            (None, None) if !turn.has_text() && !link.is_addition => self.assumed_base(link, length, span),
            (found, _) => found.unwrap_or_default(),
        };
        let kept = Kept { base, count: count.min(length), size: size_of(count.min(length)) };
        let is_continued = |tip: &usize| {
            self.lineages.has_ended(*tip, span.start)
                && kept.size as f64 >= CONTINUING_SHARE * self.seen[*tip].size as f64
        };
        let continued = match at.checked_sub(1) {
            Some(before) if link.is_addition || link.prefix.is_some() => Some(self.lineages.tip(before)),
            before => before.map(|_| self.lineages.tip(kept.base)).filter(is_continued),
        };
        self.lineages.push(span, continued);
        self.seen.push(Seen { length, size: size_of(length), fields: 0, is_answered: false });
        if at == 0 {
            self.notes.extend(link.prefix.is_some_and(|prefix| prefix > 0).then_some(Note::UnsharedPrefix));
            self.row = CorpusRow { is_agent: true, ..call };
        } else {
            if link.is_addition {
                self.notes.push(Note::Additions)
            } else {
                self.leave_out(&mut turn, kept)
            }
            let inherited = self.seen[turn.base_turn(at)].fields;
            turn.fields = (call.fields != *self.fields_at(inherited)).then(|| call.fields.into());
            self.seen[at].fields = if turn.fields.is_some() { at } else { inherited };
            self.notes.extend((call.model != self.row.model).then_some(Note::SeveralModels));
        }
        self.bytes += serde_json::to_vec(&turn).map_or(0, |line| line.len());
        self.row.turns.push(turn);
    }

    fn fields_at(&self, turn: usize) -> &Map<String, Value> {
        self.row.turns[turn].fields.as_deref().unwrap_or(&self.row.fields)
    }

    /// A prompt of lengths, with its reply.
    fn held(&self, call: usize) -> usize {
        self.seen[call].length + self.row.turns[call].output_tokens.unwrap_or(0) as usize
    }

    /// For bare lengths: the prefix that the row gives, or else the longest context that fits in the prompt.
    fn assumed_base(&mut self, link: Link, length: usize, span: Interval) -> (usize, usize) {
        let Some(before) = self.seen.len().checked_sub(1) else { return (0, 0) };
        if let Some(prefix) = link.prefix.map(|prefix| prefix as usize) {
            self.notes.extend((prefix > self.held(before)).then_some(Note::UnsharedPrefix));
            return (before, prefix.min(self.held(before)));
        }
        self.notes.push(Note::AssumedPrefix);
        let fits = |tip: &usize| {
            self.seen[*tip].length <= length
                && (!self.has_shared_parents || self.calls[*tip].link.parent == link.parent)
        };
        let longest = self.lineages.tips(span.start).filter(fits).max_by_key(|tip| self.seen[*tip].length);
        longest
            .map_or((0, 0), |tip| (tip, if self.held(tip) < length { self.held(tip) } else { self.seen[tip].length }))
    }

    /// Takes from a turn's prompt what its base has. Text always leaves something, so that the turn has a prompt.
    fn leave_out(&mut self, turn: &mut Turn, Kept { base, mut count, .. }: Kept) {
        let is_whole = match &mut turn.input {
            Input::Tokens(tokens) => {
                *tokens -= count as u32;
                count == self.held(base) && *tokens > 0
            }
            Input::Text(text) => {
                // Lines stay whole, so that --redact sees all of an address or a key.
                if count < self.seen[base].length || text[count..].trim().is_empty() {
                    let common = &text.as_bytes()[..count.min(text.trim_end().len().saturating_sub(1))];
                    count = memchr::memrchr(b'\n', common).map_or(0, |at| at + 1);
                }
                text.drain(..count);
                false
            }
            Input::Messages(messages) => {
                count = count.min(messages.len() - 1);
                messages.drain(..count);
                let replies = messages.iter().take_while(|message| is_assistants(message)).count();
                let said = |messages: &[Value]| messages.iter().map(text_of).collect::<String>();
                let (seen, recorded) = (&mut self.seen[base], &mut self.row.turns[base].reply);
                let holds_reply = count == seen.length
                    && (1..messages.len()).contains(&replies)
                    && !seen.is_answered
                    && (recorded.is_empty() || said(recorded) == said(&messages[..replies]));
                if holds_reply {
                    (*recorded, seen.is_answered) = (messages.drain(..replies).collect(), true);
                    count += replies;
                }
                holds_reply
            }
        };
        let is_default = is_whole && base + 1 == self.row.turns.len();
        turn.base = (!is_default).then_some(Base { turn: base as u32, keep: count as u32 });
    }

    fn finish(mut self, notes: &mut Vec<Note>) -> CorpusRow {
        let (calls, lineages, turns) = (&self.calls[..self.seen.len()], &self.lineages, &mut self.row.turns);
        let numbers: HashMap<_, _> = calls.iter().zip(0..).filter_map(|(call, at)| Some((call.link.id?, at))).collect();
        let spawner = |at: usize| {
            let earlier = *numbers.get(&calls[at].link.parent?).filter(|earlier| **earlier < at)?;
            lineages.has_ended(earlier, lineages.calls[at].0.start).then_some(earlier)
        };
        let parents = lineages.parents(spawner);
        if self.is_timed {
            graph::connect(turns, &lineages.calls, &parents, lineages.slack);
            let has_end = |call: &&Call| call.link.end.or(call.link.latency).is_some();
            let has_gaps = calls[0].time != calls[calls.len() - 1].time;
            notes.extend((has_gaps && !calls.iter().any(has_end)).then_some(Note::NoEndTimes));
        }
        for at in 1..calls.len() {
            let lineage = lineages.calls[at].1;
            turns[at].agent = if parents[lineage] == 0 { 0 } else { lineage as u32 };
            if let Some(spawner) = spawner(at).filter(|it| !self.is_timed || lineages.calls[*it].1 != lineage) {
                let is_alone = !self.is_timed || lineages.is_first(at);
                let others = turns[at].dependencies(at).filter(|_| !is_alone);
                let after = others.chain([spawner]).map(|call| call as u32).collect();
                graph::set(turns, &lineages.calls, at, after);
            }
            if !self.is_timed {
                let before = turns[at].dependencies(at).next().and_then(|call| calls[call].link.pause_after);
                turns[at].think = calls[at].link.pause_before.or(before);
            }
        }
        notes.append(&mut self.notes);
        self.row
    }
}
