//! People's own traffic: prompts, conversations, request logs and traces of lengths.
//!
//! A [`ReadOptions`] names a file and what to take from it. [`RawCorpus`] holds its rows, with their text on disk, and
//! becomes a [`Corpus`] once a [`TokenCounter`] has counted their tokens.

mod content;
mod corpus;
mod counter;
mod describe;
mod distribution;
mod export;
mod prefixes;
mod raw_corpus;
mod read;
mod sample;
mod selection;
mod spool;
mod token_lengths;
mod varint;
mod write;

pub use content::{role_of, text_of};
pub use corpus::{Corpus, Row, TokenizedTurn};
pub use counter::{ApproxTokenCounter, AsChat, TokenCounter};
pub use describe::{Arrivals, BlockReuse, CorpusStats, Estimated, NamedCount, Peak, Reuse, SharedPrefix};
pub use distribution::{Bin, LengthSummary};
pub use export::{DistributionMatch, Export, Exported, PiiKind, Privacy, Sink, Strata};
pub use raw_corpus::RawCorpus;
pub use read::{
    Column, ColumnRole, CorpusSource, DateOrder, FileFormat, RawRow, RawTable, ReadOptions, TimeUnit,
    convert_image_parts, new_passages, parse_dates, parse_literal, strip_unknown_keys,
};
pub use sample::{Blocks, CorpusRow, Input, Turn};
pub use selection::{Scale, Selection, Since, TimeWindow};
pub use tailmark_util::table::is_missing;
