//! Reading a corpus of any format, as a stream of rows.
//!
//! The `source`'s bytes are cut into records by its `layout`. A record's `cells` get their `column_roles` from their
//! names, and `row_builder` makes rows of them, in the file's `dialect`. Records are parsed in batches, on all cores.
//! The calls of `agents` are then joined into sessions.

mod agents;
mod cells;
mod chat;
mod column_roles;
mod dialect;
mod files;
mod history;
mod image;
mod layout;
mod notes;
mod otel;
mod parquet;
mod preview;
mod raw_rows;
mod reader;
mod record;
mod row_builder;
mod source;
mod turn_graph;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

pub use chat::strip_unknown_keys;
pub use column_roles::Column;
pub(crate) use files::is_data_file;
pub use history::new_passages;
pub use image::convert_image_parts;
pub use layout::FileFormat;
pub use raw_rows::{RawRow, RawTable};
pub(crate) use reader::Reader;
pub(crate) use record::read_back;
use serde::{Deserialize, Serialize};
use tailmark_core::Warning;
use tailmark_util::text::printable;
use tailmark_util::time::{DateOrder, TimeUnit};
use tailmark_util::{FileError, ParseError};

use self::column_roles::Role;
use super::Selection;

const STDIN: &str = "standard input";

/// A corpus, and how to read it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadOptions {
    /// A file, a folder, `-` for standard input, or `hf://datasets/OWNER/NAME/PATH`.
    pub place: String,
    /// Where a file of the hub has been fetched to.
    pub fetched: Option<PathBuf>,
    pub selection: Selection,
    pub container: Option<FileFormat>,
    pub columns: Vec<Column>,
    pub time_unit: Option<TimeUnit>,
    pub date_order: Option<DateOrder>,
    pub block_tokens: Option<NonZeroU32>,
    pub skip_bad_lines: bool,
}

impl ReadOptions {
    pub(crate) fn error(&self, problem: impl ToString) -> FileError {
        FileError::new(Path::new(if self.place == "-" { STDIN } else { &self.place }), problem)
    }

    fn name(&self) -> String {
        if self.place == "-" { STDIN } else { self.place.trim_end_matches('/').rsplit('/').next().unwrap_or_default() }
            .into()
    }

    /// Reads each row of a log as a request by itself, whatever session it names.
    pub fn without_sessions(mut self) -> Self {
        self.columns.retain(|column| column.role != Role::Session);
        self.columns.push(Column { role: Role::Session, name: String::new() });
        self
    }
}

/// Where rows came from.
#[derive(Clone, Debug, Serialize)]
pub struct CorpusSource {
    /// Without its folders.
    pub name: String,
    pub format: String,
    /// Of the file's bytes.
    pub sha256: String,
    pub warnings: Vec<Warning>,
    /// The columns whose meaning was guessed from their names.
    pub guessed: BTreeMap<Role, String>,
    /// The columns and keys that hold something and are not used, with a warning.
    pub unused: Vec<String>,
    /// Its times are bare numbers whose unit is a guess, with a warning.
    pub is_time_unit_assumed: bool,
    #[serde(skip)]
    pub(crate) secret: u64,
}

fn no_prompts<'a>(names: impl Iterator<Item = &'a str>) -> ParseError {
    let names: Vec<_> = names.take(12).map(|name| printable(name, 24)).collect();
    ParseError::from(format!(
        "has no column of prompts or their lengths among [{}]; name one with --column prompt=NAME or \
         --column prompt_tokens=NAME, or give --corpus-format text for a prompt a line",
        names.join(", ")
    ))
}
