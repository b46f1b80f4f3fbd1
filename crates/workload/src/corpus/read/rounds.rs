//! TraceLab's rounds, joined into sessions. A round's prompt is `prefix_len` tokens of history and `input_len` new ones.

use serde_json::{Value, json};
use tailmark_util::ParseResult;

use super::cells::Cells;
use super::column_roles::Role;
use super::dialect::Dialect;
use super::layout::{Layout, Raw, Record};
use super::notes::Note;
use super::row_builder::MAX_TURNS;
use super::{Column, record};

struct Round {
    cells: Cells,
    session: Value,
    prefix: u32,
    prompt: u32,
    output: u32,
    wait_s: Option<f64>,
}

impl Round {
    /// `None` for a record that is left to be read, or refused, by itself.
    fn of(raw: &Raw, layout: &Layout, dialect: &Dialect, columns: &[Column]) -> Option<Self> {
        let mut cells = record::open(raw.clone(), layout, columns, &mut Vec::new()).ok()?.filter(Cells::adds_prefix)?;
        let wait_s = cells.get(Role::Wait).map(|wait| dialect.pause(wait)).transpose().ok()?.map(|wait| wait.secs());
        cells.take(Role::Wait);
        let mut count = |role| dialect.count(&cells.take(role)?).ok()?;
        let (prefix, new) = (count(Role::PrefixTokens)?, count(Role::PromptTokens)?);
        let output = count(Role::OutputTokens).filter(|tokens| *tokens > 0)?;
        Some(Self { session: cells.take(Role::Session)?, cells, prefix, prompt: prefix + new, output, wait_s })
    }

    fn history(&self) -> u32 {
        self.prompt + self.output
    }
}

/// A session's rows follow one another. It ends where a prompt no longer holds all that went before.
pub(super) fn sessions<'a>(
    records: impl Iterator<Item = ParseResult<Record>> + 'a,
    layout: &'a Layout,
    dialect: &'a Dialect,
    columns: &'a [Column],
) -> impl Iterator<Item = ParseResult<Record>> + 'a {
    let with_round = move |record: ParseResult<Record>| {
        (record.as_ref().ok().and_then(|record| Round::of(&record.raw, layout, dialect, columns)), record)
    };
    let mut records = records.map(with_round).peekable();
    std::iter::from_fn(move || {
        let (mut last, number) = match records.next()? {
            (Some(round), Ok(record)) => (round, record.number),
            (_, record) => return Some(record),
        };
        let mut cells = std::mem::take(&mut last.cells);
        let mut notes = Vec::from_iter((last.prefix > 0).then_some(Note::UnsharedPrefix));
        let mut turns = vec![json!({ "prompt_tokens": last.prompt, "output_tokens": last.output })];
        while turns.len() < MAX_TURNS {
            let goes_on = |next: &Round| next.session == last.session && next.prompt > last.history();
            let Some((Some(next), _)) = records.next_if(|(next, _)| next.as_ref().is_some_and(goes_on)) else { break };
            notes.extend((next.prefix != last.history()).then_some(Note::OtherPrefix));
            let added = next.prompt - last.history();
            turns.push(json!({ "prompt_tokens": added, "output_tokens": next.output, "think_s": last.wait_s }));
            last = next;
        }
        cells.put(Role::Turns, turns.into());
        Some(Ok(Record { number, raw: Raw::Session(Box::new(cells), notes) }))
    })
}
