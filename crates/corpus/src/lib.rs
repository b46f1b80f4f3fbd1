//! People's own traffic: prompts, conversations, request logs and traces of lengths.
//!
//! A [`Reading`] names a file and what to take from it. [`Unmeasured`] holds its rows, with their text on disk, and
//! becomes a [`Corpus`] once a [`Counter`] has counted their tokens.

mod content;
mod corpus;
mod counter;
mod describe;
mod distribution;
mod export;
mod gauge;
mod packed;
mod prefixes;
mod read;
mod sample;
mod selection;
mod spool;
mod unmeasured;
mod write;

pub use content::{role_of, text_of};
pub use corpus::{Corpus, Measured, Row};
pub use counter::{AsChat, Counter, Estimate};
pub use describe::{Arrivals, BlocksSeen, Description, Estimated, Named, Peak, Reuse, SharedPrefix};
pub use distribution::{Bin, LengthSummary};
pub use export::{Export, Exported, Likeness, Privacy, Sensitive, Sink, Strata};
pub use read::{
    Column, Container, DateOrder, Origin, PlainFile, PlainRow, Reading, Role, TimeUnit, convert_image_parts,
    new_passages, parse_dates, parse_literal, strip_unknown_keys,
};
pub use sample::{Blocks, Input, Sample, Turn};
pub use selection::{Scale, Selection, Since, TimeWindow};
pub use tailmark_exchange::is_missing;
pub use unmeasured::Unmeasured;
