//! Helpers that know nothing of LLM servers: redaction, shell words, files, text, tables and dates.

mod error;
pub mod file;
pub mod hash;
pub mod json;
pub mod jsonl;
pub mod lock;
pub mod parallel;
pub mod redact;
pub mod shell;
pub mod table;
pub mod text;
pub mod time;

pub use error::{ParseError, ParseResult};
pub use file::FileError;
