//! Rows of cells, under up to two rows of headings.

use std::iter::Map;

use super::caveat::Footnote;
use super::span::{Span, Style};

#[derive(Clone, Default)]
pub struct Cell {
    pub span: Span,
    /// It hangs to the right of the digits.
    pub footnote: Option<Footnote>,
}

impl Cell {
    pub fn marked(span: impl Into<Span>, footnote: Option<Footnote>) -> Self {
        Self { span: span.into(), footnote }
    }
}

/// Any number of cells.
pub trait IntoCells {
    fn into_cells(self) -> Vec<Cell>;
}

macro_rules! one_cell {
    ($($text:ty),*) => {$(
        impl IntoCells for $text {
            fn into_cells(self) -> Vec<Cell> {
                vec![Cell::marked(self, None)]
            }
        }
    )*};
}
one_cell!(Span, String, &String, &str);

impl IntoCells for Cell {
    fn into_cells(self) -> Vec<Cell> {
        vec![self]
    }
}

macro_rules! many_cells {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<T: IntoCells, $($generics)*> IntoCells for $list {
            fn into_cells(self) -> Vec<Cell> {
                self.into_iter().flat_map(T::into_cells).collect()
            }
        }
    )*};
}
many_cells!([] Option<T>, [] Vec<T>, [const N: usize] [T; N], [I: Iterator, F: FnMut(I::Item) -> T] Map<I, F>);

/// A table without a body is left out of a document.
#[derive(Default)]
pub struct Table {
    pub headings: Vec<Vec<Cell>>,
    pub body: Vec<Vec<Cell>>,
    /// The other columns hold numbers, and align right.
    pub text_columns: Vec<usize>,
    /// In levels. Only the terminal shows it.
    pub indent: usize,
}

impl Table {
    pub fn new(text_columns: impl IntoIterator<Item = usize>) -> Self {
        Self { text_columns: text_columns.into_iter().collect(), ..Self::default() }
    }

    /// A row for each label that has a value.
    pub fn pairs<L: IntoCells>(pairs: impl IntoIterator<Item = (L, Option<String>)>) -> Self {
        Self::new(0..2).rows(pairs.into_iter().filter_map(|(label, value)| Some(cells![label, value?])))
    }

    pub fn heading(self, cells: impl IntoCells) -> Self {
        self.styled_row(Style::Strong, cells)
    }

    /// For units, under the heading.
    pub fn subheading(self, cells: impl IntoCells) -> Self {
        self.styled_row(Style::Dim, cells)
    }

    fn styled_row(mut self, style: Style, cells: impl IntoCells) -> Self {
        let mut row = cells.into_cells();
        row.iter_mut().for_each(|cell| cell.span.style = style);
        if self.body.is_empty() { &mut self.headings } else { &mut self.body }.push(row);
        self
    }

    pub fn rows(mut self, rows: impl IntoIterator<Item = impl IntoCells>) -> Self {
        self.body.extend(rows.into_iter().map(IntoCells::into_cells));
        self
    }

    pub fn indented(self) -> Self {
        Self { indent: self.indent + 1, ..self }
    }

    pub fn all_rows(&self) -> impl Iterator<Item = &Vec<Cell>> {
        self.headings.iter().chain(&self.body)
    }

    pub fn width(&self) -> usize {
        self.all_rows().map(Vec::len).max().unwrap_or(0)
    }

    pub fn footnotes(&self) -> impl Iterator<Item = Option<Footnote>> {
        self.body.iter().flatten().map(|cell| cell.footnote)
    }
}
