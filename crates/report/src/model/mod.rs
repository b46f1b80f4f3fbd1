//! The document model. It holds text and its meaning, and no escape code or markup.

#[macro_use]
mod macros;
mod caveat;
mod document;
pub mod plot;
mod report;
mod span;
mod table;

pub use caveat::{Caveat, Footnote};
pub use document::{Block, Document, Section, Template};
pub use report::{Banner, Check, Report, Source, Tile, Tone};
pub use span::{Line, Span, Style, bad, caution, dim, good, strong};
pub use table::{Cell, IntoCells, Table};

/// The longest table or list on a page.
pub const MAX_ROWS: usize = 200;
