//! How a corpus is read, and which of its rows are taken.

use std::num::NonZeroU32;

use tailmark_workload::Hub;
use tailmark_workload::corpus::{
    Column, DateOrder, FileFormat, RawCorpus, ReadOptions, Scale, Selection, Since, TimeUnit, TimeWindow,
};

use super::count;
use crate::exit::CliError;

#[derive(clap::Args, Clone, Default)]
pub struct CorpusFlags {
    /// Take only the rows of this route or model; may be repeated
    #[arg(long = "route", value_name = "NAME", help_heading = "Corpus")]
    corpus_routes: Vec<String>,
    /// Take only the rows from a date on, or those of a span before the newest row, as in 7d
    #[arg(long = "since", value_name = "SPAN|DATE", help_heading = "Corpus")]
    corpus_since: Option<Since>,
    /// Take only the rows between these times after the first, as in 10m..20m; either end may be left open
    #[arg(long = "window", value_name = "FROM..TO", help_heading = "Corpus")]
    corpus_window: Option<TimeWindow>,
    /// Multiply the lengths of a trace without text, as in 0.02 or 1/32
    #[arg(long = "scale", value_name = "F", help_heading = "Corpus")]
    corpus_scale: Option<Scale>,
    /// Leave out the rows that have a longer prompt
    #[arg(long = "max-prompt-tokens", value_name = "N", value_parser = count::<100_000_000>, help_heading = "Corpus")]
    corpus_max_prompt_tokens: Option<NonZeroU32>,
    /// End each session after this many turns
    #[arg(long = "max-turns", value_name = "N", value_parser = count::<1000>, help_heading = "Corpus")]
    corpus_max_turns: Option<NonZeroU32>,
    /// Say which column or JSON key holds what, as in prompt=question or time=meta.at; `time=` ignores times
    #[arg(long = "column", value_name = "ROLE=NAME", help_heading = "Corpus")]
    corpus_columns: Vec<Column>,
    /// The unit of times that are bare numbers
    #[arg(long = "time-unit", value_name = "s|ms|us|ns|d", help_heading = "Corpus")]
    corpus_time_unit: Option<TimeUnit>,
    /// Whether 01/02/2025 has the day or the month first
    #[arg(long = "date-order", value_name = "dmy|mdy", help_heading = "Corpus")]
    corpus_date_order: Option<DateOrder>,
    /// The tokens that each of a trace's hash ids stands for [default: 512, or the size that fits the ids]
    #[arg(long = "trace-block-tokens", value_name = "N", value_parser = count::<1_000_000>, help_heading = "Corpus")]
    corpus_block_tokens: Option<NonZeroU32>,
    /// What the file is [default: what its content shows]
    #[arg(long = "corpus-format", value_name = "json|csv|text", help_heading = "Corpus")]
    corpus_format: Option<FileFormat>,
    /// Leave out the lines that can't be read, and say how many
    #[arg(long = "skip-bad-lines", help_heading = "Corpus")]
    corpus_skip_bad_lines: bool,
}

impl CorpusFlags {
    pub fn load(&self, place: &str) -> Result<RawCorpus, CliError> {
        Ok(RawCorpus::load(&self.reading(place)?)?)
    }

    /// Fetches the file if it is on the hub.
    pub fn reading(&self, place: &str) -> Result<ReadOptions, CliError> {
        Ok(ReadOptions {
            place: place.into(),
            fetched: place.starts_with("hf://").then(|| Hub::from_env().data_file(place)).transpose()?,
            selection: self.selection(),
            container: self.corpus_format,
            columns: self.corpus_columns.clone(),
            time_unit: self.corpus_time_unit,
            date_order: self.corpus_date_order,
            block_tokens: self.corpus_block_tokens,
            skip_bad_lines: self.corpus_skip_bad_lines,
        })
    }

    pub fn selection(&self) -> Selection {
        Selection {
            routes: self.corpus_routes.clone(),
            since: self.corpus_since,
            window: self.corpus_window,
            scale: self.corpus_scale,
            max_prompt_tokens: self.corpus_max_prompt_tokens,
            max_turns: self.corpus_max_turns,
        }
    }

    /// All that makes other requests of one file.
    pub fn described(&self) -> String {
        let of_columns = self
            .corpus_columns
            .iter()
            .map(|column| Some(format!("--column {}={}", format!("{:?}", column.role).to_lowercase(), column.name)));
        let of_reading = [
            self.corpus_time_unit.map(|unit| format!("--time-unit {unit:?}").to_lowercase()),
            self.corpus_date_order.map(|order| format!("--date-order {order:?}").to_lowercase()),
            self.corpus_block_tokens.map(|tokens| format!("--trace-block-tokens {tokens}")),
            self.corpus_format.map(|format| format!("--corpus-format {format:?}").to_lowercase()),
        ];
        let parts = [Some(self.selection().to_string())].into_iter().chain(of_columns).chain(of_reading);
        parts.flatten().collect::<Vec<_>>().join(" ").trim().into()
    }

    pub fn is_used(&self) -> bool {
        !self.described().is_empty() || self.corpus_skip_bad_lines
    }
}
