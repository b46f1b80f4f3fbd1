//! What a pass over a file left out or had to interpret.

use std::collections::{BTreeMap, BTreeSet};

use tailmark_core::{Warning, WarningCode};
use tailmark_util::text::{counted, grouped, printable};

const MAX_NAMES: usize = 12;
const MAX_UNUSED: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Note {
    NoPrompt,
    NoTokens,
    OtherSpan,
    Withheld,
    Joined,
    SpareBlocks,
    NotUtf8,
    Summary,
    TokenIds,
    BareTools,
    BareDelay,
    UnsharedPrefix,
    AssumedPrefix,
    Additions,
    NoEndTimes,
    SeveralModels,
    LongSession,
    /// The name of a column or a key.
    Unused(String),
}

impl Note {
    fn message(&self, count: u64, first: &str) -> Option<String> {
        let (rows, sessions) = (counted(count, "row"), counted(count, "session"));
        Some(match self {
            Self::NoPrompt => format!("left out {rows} with an empty prompt (first on {first})"),
            Self::NoTokens => format!("left out {rows} of 0 tokens, as failed requests are logged (first on {first})"),
            Self::Summary => format!("left out {rows} of totals or statistics (first on {first})"),
            Self::OtherSpan => format!("left out {} that called no model", counted(count, "span")),
            Self::Withheld => format!("the log withheld or cut the text of {rows}, so only the lengths are used"),
            Self::Joined => format!("a list of prompts was joined into one in {rows} (first on {first})"),
            Self::SpareBlocks => format!(
                "more block ids than the prompt has room for were ignored in {rows} (first on {first}); \
                 if the blocks are smaller, give --trace-block-tokens"
            ),
            Self::NotUtf8 => {
                format!("read {rows} as Windows-1252 (first on {first}); if that is wrong, save the file as UTF-8")
            }
            Self::TokenIds => {
                "prompts of token ids become synthetic text with their lengths and shared prefixes".into()
            }
            Self::BareTools => format!("the bare functions of {rows} were wrapped as the chat API's tools"),
            Self::BareDelay => {
                "'delay' was taken as milliseconds, as in AIPerf's files; if it is seconds, name it 'delay_s'".into()
            }
            Self::UnsharedPrefix => format!(
                "in {rows} (first on {first}), the recorded prefix is more than the session had sent; the rest is part \
                 of the prompt and shared with nothing"
            ),
            Self::AssumedPrefix => format!(
                "the log has no text or block hashes, so in {sessions} a longer prompt is assumed to continue an \
                 earlier one, and cache reuse may be overstated; --column session= makes its rows independent"
            ),
            Self::Additions => format!(
                "in {sessions}, each row was taken as what its turn adds to the history, as AIPerf takes it; if they \
                 are whole prompts, name them with --column prompt_tokens=NAME or --column prompt=NAME"
            ),
            Self::NoEndTimes => format!(
                "the calls of {sessions} have no end times, so their pauses include the recorded model's time \
                 and a replay is slower than the original; name the ends with --column end=NAME, or set the \
                 pauses with --think-time"
            ),
            Self::SeveralModels => format!(
                "the calls of {sessions} (first on {first}) went to several models, and a replay sends each session to \
                 one; --route takes one model's calls"
            ),
            Self::LongSession => format!(
                "{sessions} (first on {first}) exceeded the limit of 20,000 calls or 32 MiB, and became several; if the id \
                 is not a session's, give --column session="
            ),
            Self::Unused(_) => return None,
        })
    }
}

#[derive(Default)]
pub(super) struct ReadStats {
    /// How often, and where first.
    notes: BTreeMap<Note, (u64, String)>,
    bad: Option<(u64, String)>,
    /// Some of the routes and models of rows that `--route` left out.
    names: Vec<String>,
    unused: BTreeSet<String>,
    pub off_route: u64,
    pub off_time: u64,
    pub taken: u64,
}

impl ReadStats {
    pub fn note(&mut self, note: Note, place: impl FnOnce() -> String) {
        match note {
            Note::Unused(name) if self.unused.len() <= MAX_UNUSED => drop(self.unused.insert(name)),
            Note::Unused(_) => {}
            note => self.notes.entry(note).or_insert_with(|| (0, place())).0 += 1,
        }
    }

    pub fn unused(&self) -> Vec<String> {
        self.unused.iter().take(MAX_UNUSED).map(|name| printable(name, 40)).collect()
    }

    /// Only the place is kept: the cause may quote the line, and warnings are stored.
    pub fn skip(&mut self, place: String) {
        self.bad.get_or_insert((0, place)).0 += 1;
    }

    pub fn pass_over(&mut self, names: [Option<String>; 2]) {
        self.off_route += 1;
        for name in names.into_iter().flatten() {
            if self.names.len() <= MAX_NAMES && !self.names.contains(&name) {
                self.names.push(name);
            }
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let skipped = self.bad.iter().map(|(count, first)| {
            let lines = counted(*count, "bad line");
            let message =
                format!("skipped {lines}, the first at {first}; without --skip-bad-lines, its error is shown");
            Warning::new(WarningCode::SkippedLines, message)
        });
        let noted = self.notes.iter().filter_map(|(note, (count, first))| note.message(*count, first));
        let noted = noted.chain((!self.unused.is_empty()).then(|| {
            let (names, more) =
                (self.unused().join(", "), if self.unused.len() > MAX_UNUSED { " and more" } else { "" });
            format!("columns and keys that are not used: {names}{more}; --column ROLE=NAME gives a column a role")
        }));
        skipped.chain(noted.map(|message| Warning::new(WarningCode::CorpusRead, message))).collect()
    }

    pub fn why_empty(&self) -> String {
        if self.off_time > 0 {
            return format!("has none of its {} in the time asked for", counted(self.off_time, "row"));
        }
        let mut names: Vec<_> = self.names.iter().take(MAX_NAMES).map(|name| printable(name, 40)).collect();
        names.sort();
        let more = if self.names.len() > MAX_NAMES { " and more" } else { "" };
        match self.off_route {
            0 => self.warnings().iter().fold("has no rows".into(), |text, it| format!("{text}; {}", it.message)),
            rows if names.is_empty() => {
                format!("has no route or model in its {} rows for --route to match; see --column", grouped(rows))
            }
            _ => format!("has no row of that --route; its routes and models are {}{more}", names.join(", ")),
        }
    }
}
