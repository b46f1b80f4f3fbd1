//! The document model. It holds text and its meaning, and no escape code or markup.
//! Its macros build documents as briefly as `format!` builds strings.

/// Like `format!`, but each positional argument is anything that converts to a [`Document`](crate::Document): a styled
/// span, a table, a string, an `Option` of one. A name that the template captures is always plain text.
#[macro_export]
macro_rules! text {
    ($template:literal $(, $part:expr)* $(,)?) => {{
        let template = $crate::Template::default();
        template.write(format_args!($template $(, template.slot($part))*));
        template.finish()
    }};
}

/// A list of documents, from anything that converts to one.
macro_rules! parts {
    ($($part:expr),* $(,)?) => { vec![$($crate::Document::from($part)),*] };
}

/// One document of all the parts, with nothing between them.
macro_rules! stack {
    ($($part:expr),* $(,)?) => { $crate::Document::default() $(+ $part)* };
}

/// A table's row. An `Option`, an array or a mapped iterator adds as many cells as it has.
macro_rules! cells {
    ($($cells:expr),* $(,)?) => { [$($crate::model::IntoCells::into_cells($cells)),*].concat() };
}

mod answer;
mod caveat;
mod document;
mod overview;
pub mod plot;
mod report;
mod span;
mod table;

pub use answer::{Answer, Tone};
pub use caveat::{Caveat, Footnote};
pub use document::{Block, Document, Section, Template};
pub use overview::{Overview, Tile};
pub use report::{Banner, Check, Report, Source};
pub use span::{Line, Span, Style, bad, caution, dim, good, strong};
pub use table::{Cell, IntoCells, Table};

/// The longest table or list on a page.
pub const MAX_ROWS: usize = 200;
