//! People's own traffic: prompts, conversations, request logs and traces of lengths.
//!
//! A [`ReadOptions`] names a file and what to take from it. [`RawCorpus`] holds its rows, with their text on disk, and
//! becomes a [`Corpus`] once a [`TokenCounter`] has counted their tokens.

mod blocks;
pub(crate) mod content;
mod counter;
mod describe;
mod distribution;
mod export;
mod generated;
mod longest_prefix;
mod prefixes;
mod prompt_ids;
mod prompts;
mod raw_corpus;
mod read;
mod rope;
mod row;
mod selection;
mod spool;
mod token_lengths;
mod tokenized;
mod write;

pub use blocks::Blocks;
pub use content::{calls_of, text_of};
pub use counter::{ApproxTokenCounter, AsChat, TokenCounter};
pub use describe::{Arrivals, CorpusStats, NamedCount, SessionStats, Spread};
pub use distribution::LengthSummary;
pub use export::{DistributionMatch, Export, Exported, PiiKind, Privacy, Sink, Strata};
pub use generated::AGENT_PRESET;
pub use raw_corpus::{RawCorpus, Row};
pub use read::{
    Column, CorpusSource, FileFormat, RawRow, RawTable, ReadOptions, convert_image_parts, new_passages,
    strip_unknown_keys,
};
pub use row::{Base, CorpusRow, Input, Turn};
pub use selection::{Scale, Selection, Since, TimeWindow};
pub use tailmark_util::json::parse_literal;
pub use tailmark_util::time::{DateOrder, TimeUnit};
pub use token_lengths::TokenizedTurn;
pub use tokenized::Corpus;
