//! A document as text with ANSI styles, which the caller's stream strips where they are not wanted.

use anstyle::AnsiColor;
use unicode_width::UnicodeWidthStr;

use super::inert;
use crate::model::{Block, Document, Span, Style, Table, strong};

impl Document {
    /// The text for a terminal. Plots are left out, and folded sections stand open.
    pub fn terminal(&self) -> String {
        self.blocks.iter().map(block).collect::<String>() + &spans(&self.open_line)
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Line(line) => spans(line) + "\n",
        Block::Heading(title) => span(&strong(title)) + "\n",
        Block::Warning(caveat) => spans(&caveat.line()) + "\n",
        Block::Table(own) => table(own),
        Block::Plot(_) => String::new(),
        Block::Code(code) => inert(code) + "\n",
        Block::Folded(section) => {
            span(&strong(&section.title)) + "\n" + &section.parts.iter().map(Document::terminal).collect::<String>()
        }
    }
}

fn spans(spans: &[Span]) -> String {
    spans.iter().map(span).collect()
}

fn span(Span { style, text }: &Span) -> String {
    let style = match style {
        Style::Plain => anstyle::Style::new(),
        Style::Strong => anstyle::Style::new().bold(),
        Style::Dim => anstyle::Style::new().dimmed(),
        Style::Good => AnsiColor::Green.on_default().bold(),
        Style::Caution => AnsiColor::Yellow.on_default().bold(),
        Style::Bad => AnsiColor::Red.on_default().bold(),
    };
    if text.is_empty() { String::new() } else { format!("{style}{}{style:#}", inert(text).replace('\n', " ")) }
}

fn table(table: &Table) -> String {
    let mut widths = vec![0; table.width()];
    for (column, cell) in table.all_rows().flat_map(|row| row.iter().enumerate()) {
        widths[column] = widths[column].max(cell.span.text.width());
    }
    let mut text = String::new();
    for row in table.all_rows() {
        let mut line = "  ".repeat(table.indent);
        for (column, cell) in row.iter().enumerate() {
            let (shown, padding) = (span(&cell.span), " ".repeat(widths[column] - cell.span.text.width()));
            line += &if table.text_columns.contains(&column) { shown + &padding } else { padding + &shown };
            line += &cell.footnote.map_or("  ".into(), |sign| format!("{sign} "));
        }
        text = text + line.trim_end() + "\n";
    }
    text
}
