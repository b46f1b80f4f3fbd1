//! Reads stored results, tables and other tools' files for `analysis`, which does no I/O. Nothing here sends load.

mod dated_table;
pub mod evidence;
pub mod export;
pub mod history;
pub mod import;
pub mod merge;
pub mod portrait;
pub mod sides;
mod sources;
