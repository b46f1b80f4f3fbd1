//! Helpers that know nothing of LLM servers: redaction, shell words, files, text and tables.

mod error;
pub mod file;
pub mod hash;
pub mod redact;
pub mod shell;
pub mod table;
pub mod text;

pub use error::ParseError;
