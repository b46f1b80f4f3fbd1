//! Aligned columns.

use std::fmt;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Default)]
pub(crate) struct Cell {
    text: String,
    style: Style,
    /// A footnote's sign, which hangs to the right of the digits.
    mark: Option<char>,
}

impl Cell {
    pub fn styled(style: Style, text: impl Into<String>) -> Self {
        Self { text: text.into(), style, mark: None }
    }

    pub fn marked(self, mark: Option<char>) -> Self {
        Self { mark, ..self }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(Style::new(), text)
    }
}

pub(crate) struct Table {
    rows: Vec<Vec<Cell>>,
    /// The columns of text. The others hold numbers, and align right.
    left: Vec<usize>,
}

impl Table {
    pub fn new(left: &[usize]) -> Self {
        Self { rows: Vec::new(), left: left.into() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn styled_row(&mut self, style: Style, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.row(cells.into_iter().map(|text| Cell::styled(style, text)));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths[column] = widths[column].max(cell.text.width());
        }
        for row in &self.rows {
            let mut line = String::new();
            for (column, Cell { text, style, mark }) in row.iter().enumerate() {
                let padding = " ".repeat(widths[column] - text.width());
                let painted = if text.is_empty() { String::new() } else { crate::paint::paint(*style, text) };
                let (first, second) = if self.left.contains(&column) { (painted, padding) } else { (padding, painted) };
                line += &format!("{first}{second}{} ", mark.unwrap_or(' '));
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
