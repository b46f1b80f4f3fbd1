//! Tables as people save them: delimiters, quotes, and numbers in any locale.

mod list;
mod numbers;
mod rows;
mod sheet;
mod summaries;

pub use list::split_numbers;
pub use numbers::{DecimalSeparator, RawNumber, is_missing, is_number, parse_flag};
pub use rows::{RowError, Rows};
pub use sheet::{DELIMITERS, Line, MAX_COLUMNS, Sheet, name_of, narrow, refuse_binary, told_delimiter, trim_cell};
pub use summaries::{is_like_percentile, is_summary_label, is_summary_row, is_total_label, is_unit, is_units_row};
