//! Result files and their schemas, and other tools' files and tables, in and out.
//!
//! Readers take decoded text. What is ambiguous is an error that names its line, never a guess.

mod assemble;
mod dated_table;
mod export;
pub mod files;
mod history;
mod import;
mod merge;
mod plot_data;
mod records;
mod run_sets;
pub mod schema;
mod sources;
pub mod tables;
mod writers;

pub use assemble::{Imported, by_setting, import};
pub use export::{Export, ExportError, RequestFilter};
pub use history::load_history;
pub use import::{first_damage, join_aiperf, parse_foreign};
pub use merge::{MergeError, ShardSet};
pub use plot_data::portray;
pub use records::{compare_with_records, noise_with_records, read_run_records, reanalyse};
pub use run_sets::{Arms, load_arms, load_side, side_of, side_of_point};
pub use writers::{CellValue, Column, ColumnType, TableFormat, TableWriter, VllmWriter};
