//! Other tools' files and tables, in and out.
//!
//! Readers take decoded text. What is ambiguous is an error that names its line, never a guess.

mod claims;
mod layout;
mod list;
mod load;
mod numbers;
mod out;
mod peers;
mod rows;
mod runs;
mod sheet;
mod summaries;

pub use claims::parse_claims;
pub use list::split_numbers;
pub use numbers::{DecimalSeparator, RawNumber, is_missing};
pub use out::{CellValue, Column, ColumnType, TableFormat, TableWriter, VllmWriter};
pub use peers::{first_damage, join_aiperf, parse_foreign};
pub use rows::{RowError, Rows};
pub use runs::{RowLabels, RunTable, TRACE_PREFIX, TableRun, parse_runs};
pub use sheet::{DELIMITERS, MAX_COLUMNS, narrow, refuse_binary, told_delimiter, trim_cell};
pub use summaries::{is_like_percentile, is_summary_row, is_units_row};
