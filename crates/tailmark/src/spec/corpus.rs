//! How a corpus is read, and which of its rows are taken.

use std::num::NonZeroU32;

use tailmark_workload::Hub;
use tailmark_workload::corpus::{
    Column, DateOrder, FileFormat, RawCorpus, ReadOptions, Scale, Selection, Since, TimeUnit, TimeWindow,
};

use super::model::Key;
use super::parse::count;
use crate::error::Error;

crate::spec! {
    /// How a corpus is read, and which of its rows are taken.
    pub struct CorpusSpec in "Corpus" with refines_corpus {
        /// Use only the rows of this route or model; may be repeated
        route: Vec<String> = key(Load, Harmless).value("NAME");
        /// Use only the rows since a date, or within a span of the newest row, as in 7d
        since: Option<Since> = key(Load, Harmless).value("SPAN|DATE");
        /// Use only the rows between these offsets from the first, as in 10m..20m; either end may be left open
        window: Option<TimeWindow> = key(Load, Harmless).value("FROM..TO");
        /// Multiply the lengths of a trace without text, as in 0.02 or 1/32
        scale: Option<Scale> = key(Load, Harmless).value("F");
        /// Leave out the rows, and whole sessions, that have a longer prompt
        max_prompt_tokens: Option<NonZeroU32> as count::<100_000_000> = key(Load, Harmless).value("N");
        /// End each session after this many turns
        max_turns: Option<NonZeroU32> as count::<1000> = key(Load, Harmless).value("N");
        /// Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times, and `session=` makes the rows of a log independent
        column: Vec<Column> = key(Load, Harmless).value("ROLE=NAME");
        /// The unit of times that are bare numbers
        time_unit: Option<TimeUnit> = key(Load, Harmless).value("s|ms|us|ns|d");
        /// Whether 01/02/2025 has the day or the month first
        date_order: Option<DateOrder> = key(Load, Harmless).value("dmy|mdy");
        /// The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
        trace_block_tokens: Option<NonZeroU32> as count::<1_000_000> = key(Load, Harmless).value("N");
        /// The file's format [default: detected from its content]
        corpus_format: Option<FileFormat> = key(Load, Harmless).value("json|csv|text");
        /// Leave out the lines that can't be read, and say how many
        skip_bad_lines: bool = key(Load, Harmless);
    }
}

fn refines_corpus(key: Key) -> Key {
    key.refines(&["corpus"])
}

impl CorpusSpec {
    /// Reads the rows at `place`.
    pub fn load(&self, place: &str) -> Result<RawCorpus, Error> {
        Ok(RawCorpus::load(&self.reading(place)?)?)
    }

    /// Fetches the file if it is on the hub.
    pub fn reading(&self, place: &str) -> Result<ReadOptions, Error> {
        Ok(ReadOptions {
            place: place.into(),
            fetched: place.starts_with("hf://").then(|| Hub::from_env().data_file(place)).transpose()?,
            selection: self.selection(),
            container: self.corpus_format,
            columns: self.column.clone(),
            time_unit: self.time_unit,
            date_order: self.date_order,
            block_tokens: self.trace_block_tokens,
            skip_bad_lines: self.skip_bad_lines,
        })
    }

    fn selection(&self) -> Selection {
        Selection {
            routes: self.route.clone(),
            since: self.since,
            window: self.window,
            scale: self.scale,
            max_prompt_tokens: self.max_prompt_tokens,
            max_turns: self.max_turns,
        }
    }

    /// All that makes other requests of one file.
    pub fn described(&self) -> String {
        let of_columns = self.column.iter().map(|it| Some(format!("--column {}={}", lowercase(it.role), it.name)));
        let of_reading = [
            self.time_unit.map(|unit| format!("--time-unit {}", lowercase(unit))),
            self.date_order.map(|order| format!("--date-order {}", lowercase(order))),
            self.trace_block_tokens.map(|tokens| format!("--trace-block-tokens {tokens}")),
            self.corpus_format.map(|format| format!("--corpus-format {}", lowercase(format))),
        ];
        let parts = [Some(self.selection().to_string())].into_iter().chain(of_columns).chain(of_reading);
        parts.flatten().collect::<Vec<_>>().join(" ").trim().into()
    }

    /// Whether any of these is set.
    pub fn is_used(&self) -> bool {
        !self.described().is_empty() || self.skip_bad_lines
    }
}

/// Stored plans hold these names.
fn lowercase(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
