//! Tables as people save them: delimiters, quotes, titles, totals, and numbers in any locale.

mod cells;
mod header;
mod rows;
mod sheet;
mod summaries;

pub use cells::{
    DecimalSeparator, RawNumber, is_missing, is_number, name_of, narrow, parse_flag, split_numbers, trim_cell,
};
pub use csv::ByteRecord;
pub use header::{Header, NO_DELIMITER, likely_names};
pub use rows::{MAX_ROW_BYTES, require_named, row_too_long, trimmed_cells};
pub use sheet::{Line, Sheet, refuse_binary};
pub use summaries::{is_like_percentile, is_summary_label, is_summary_row, is_total_label, is_unit, is_units_row};
