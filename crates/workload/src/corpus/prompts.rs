//! The whole prompts of a session with text, put together from what each turn keeps and adds.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::{Map, Value};

use super::content::message;
use super::rope::Rope;
use super::{CorpusRow, Input};

/// A bare prompt is counted in bytes, and a chat in messages.
pub(crate) struct Prompts<'a> {
    row: &'a CorpusRow,
    /// Each chat with its reply.
    chats: Rope<Cow<'a, Value>>,
    texts: Rope<u8>,
    entries: Vec<Entry<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub is_bare: bool,
    /// Without the reply.
    pub length: usize,
    pub base: usize,
    /// Of the base's prompt and reply.
    pub keep: usize,
    pub fields: &'a Map<String, Value>,
}

impl<'a> Prompts<'a> {
    /// Of the row's first `turns`.
    pub fn of(row: &'a CorpusRow, turns: usize) -> Self {
        let mut prompts = Self { row, chats: Rope::default(), texts: Rope::default(), entries: Vec::new() };
        (0..turns).for_each(|at| prompts.add(at));
        prompts
    }

    fn add(&mut self, at: usize) {
        let (row, turn) = (self.row, &self.row.turns[at]);
        let (base, keep) = (turn.base_turn(at), turn.base.map_or(usize::MAX, |base| base.keep as usize));
        let inherited = self.entries.get(base).map_or(&row.fields, |entry| entry.fields);
        let fields = turn.fields.as_deref().unwrap_or(inherited);
        let mut own: Vec<_> = match &turn.input {
            Input::Text(text) if row.is_bare(at) => {
                let keep = keep.min(self.texts.len(base));
                self.texts.push(base, keep, text.as_bytes().into());
                self.chats.push(0, 0, Vec::new());
                return self.entries.push(Entry { is_bare: true, length: keep + text.len(), base, keep, fields });
            }
            Input::Text(text) => vec![Cow::Owned(message("user", text.as_str()))],
            Input::Messages(messages) => messages.iter().map(Cow::Borrowed).collect(),
            Input::Tokens(_) => Vec::new(),
        };
        let keep = keep.min(self.chats.len(base));
        self.entries.push(Entry { is_bare: false, length: keep + own.len(), base, keep, fields });
        own.extend(turn.reply.is_empty().then(|| Cow::Owned(message("assistant", ""))));
        own.extend(turn.reply.iter().map(Cow::Borrowed));
        self.chats.push(base, keep, own);
        self.texts.push(0, 0, Vec::new());
    }

    pub fn entry(&self, turn: usize) -> Entry<'a> {
        self.entries[turn]
    }

    pub fn messages(&self, turn: usize, range: Range<usize>) -> impl DoubleEndedIterator<Item = &Value> {
        self.chats.slice(turn, range).map(|message| &**message)
    }

    pub fn text(&self, turn: usize, range: Range<usize>) -> String {
        String::from_utf8_lossy(&self.texts.slice(turn, range).copied().collect::<Vec<_>>()).into()
    }

    pub fn whole(&self, turn: usize) -> Input {
        match self.entry(turn) {
            Entry { is_bare: true, length, .. } => Input::Text(self.text(turn, 0..length)),
            Entry { length, .. } => Input::Messages(self.messages(turn, 0..length).cloned().collect()),
        }
    }
}

impl CorpusRow {
    /// The whole prompt of a turn with text, as it was recorded.
    pub fn prompt(&self, turn: usize) -> Input {
        Prompts::of(self, turn + 1).whole(turn)
    }

    /// The tools and settings that a turn is sent with.
    pub fn fields_of(&self, mut turn: usize) -> &Map<String, Value> {
        while turn > 0 && self.turns[turn].fields.is_none() {
            turn = self.turns[turn].base_turn(turn);
        }
        self.turns[turn].fields.as_deref().unwrap_or(&self.fields)
    }

    /// Text that a turn simply adds to the history is a user's message. Any other text is a prompt by itself.
    fn is_bare(&self, turn: usize) -> bool {
        self.turns.get(turn.max(1)).is_none_or(|turn| turn.base.is_some())
    }
}
