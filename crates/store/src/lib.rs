//! Results on disk, and other tools' files and tables, in and out.
//!
//! [`files`] writes and reads tailmark's own results, `import` and [`tables`] parse what other tools and people wrote,
//! and `load` makes run sets of any of those. What is ambiguous is an error that names its line, never a guess.

mod export;
pub mod files;
mod import;
mod load;
mod merge;
pub mod schema;
pub mod tables;

pub use export::{Export, ExportError, RequestFilter, TableFormat};
pub use files::read::{AnyResult, ResultError};
pub use import::parse_foreign;
pub use load::history::load_history;
pub use load::imported::{Imported, by_setting, import};
pub use load::records::{compare_with_records, noise_with_records, plot_data, read_run_records, reanalyse};
pub use load::{Arms, load_arms, load_run_set, run_set_of_arm, run_set_of_point};
pub use merge::{MergeError, ShardSet};
