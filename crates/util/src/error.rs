//! The error of text that can't be read as what it should be.

use std::{fmt, io};

pub type ParseResult<T> = Result<T, ParseError>;

/// Returns a [`ParseError`] with this message, which is written as for `format!`.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::ParseError::from(format!($($message)+))) };
}

/// Returns a [`ParseError`] with this message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => { if !$condition { $crate::bail!($($message)+) } };
}

/// What is wrong with a value or a file's content, and what to do. The caller adds the flag or the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ParseError {
    /// From 1, where the text has lines.
    pub line: Option<u64>,
    pub message: String,
}

impl ParseError {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { line: None, message: message.to_string() }
    }

    pub fn at(line: u64, message: impl fmt::Display) -> Self {
        Self { line: Some(line), message: message.to_string() }
    }
}

impl From<String> for ParseError {
    fn from(message: String) -> Self {
        Self { line: None, message }
    }
}

impl From<&str> for ParseError {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<io::Error> for ParseError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                "ends in the middle of its compressed data; download or compress it again".into()
            }
            _ => format!("can't be read: {error}").into(),
        }
    }
}
