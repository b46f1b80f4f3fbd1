//! Styled lines and tables in a row: words that the terminal and a page both show.

use std::fmt;
use std::ops::Add;

use crate::table::Table;

#[derive(Clone, Default)]
pub(crate) struct Document(Vec<Part>);

#[derive(Clone)]
pub(crate) enum Part {
    /// With ANSI styles.
    Lines(String),
    Table(Table),
}

impl Document {
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With an empty line between those that say anything.
    pub fn spaced(passages: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let passages = passages.into_iter().map(Into::into).filter(|passage: &Self| !passage.is_empty());
        passages.reduce(|all, next| all + "\n" + next).unwrap_or_default()
    }
}

impl From<String> for Document {
    fn from(lines: String) -> Self {
        Self(if lines.is_empty() { Vec::new() } else { vec![Part::Lines(lines)] })
    }
}

impl From<&str> for Document {
    fn from(lines: &str) -> Self {
        lines.to_string().into()
    }
}

impl From<Table> for Document {
    fn from(table: Table) -> Self {
        Self(if table.is_empty() { Vec::new() } else { vec![Part::Table(table)] })
    }
}

impl<T: Into<Document>> From<Option<T>> for Document {
    fn from(passage: Option<T>) -> Self {
        passage.map(Into::into).unwrap_or_default()
    }
}

impl<T: Into<Document>> Add<T> for Document {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        for part in more.into().0 {
            match (self.0.last_mut(), part) {
                (Some(Part::Lines(lines)), Part::Lines(more)) => lines.push_str(&more),
                (_, part) => self.0.push(part),
            }
        }
        self
    }
}

impl<T: Into<Document>> FromIterator<T> for Document {
    fn from_iter<I: IntoIterator<Item = T>>(passages: I) -> Self {
        passages.into_iter().fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Lines(lines) => f.write_str(lines),
            Part::Table(table) => table.fmt(f),
        })
    }
}

/// Joins lines, tables and passages, any of which may be an `Option`.
macro_rules! passage {
    ($($part:expr),* $(,)?) => { $crate::document::Document::default() $(+ $part)* };
}
pub(crate) use passage;
