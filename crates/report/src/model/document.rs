//! A sequence of lines, tables, plots, warnings and folded sections.

use std::cell::RefCell;
use std::iter::Map;
use std::ops::Add;
use std::{fmt, mem};

use super::answer::Answer;
use super::caveat::{Caveat, Footnote};
use super::plot::Plot;
use super::span::{Line, Span, Style};
use super::table::Table;

/// A result's view, for any writer. Join documents with `+`, or build one with [`text!`].
///
/// It has no `Display`, so that no document can be flattened into another's text by accident.
#[derive(Default)]
pub struct Document {
    pub(crate) blocks: Vec<Block>,
    /// The spans after the last line break, which the next text continues.
    pub(crate) open_line: Line,
}

pub enum Block {
    Answer(Answer),
    Line(Line),
    Heading(String),
    Warning(Caveat),
    Table(Table),
    Plot(Box<Plot>),
    /// To be copied as it is.
    Code(String),
    /// Detail that a page hides until it is clicked, and a terminal without `--verbose`.
    Folded(Section),
    /// A short form of what a fold has. Only a terminal without `--verbose` shows it.
    Abridged(Document),
}

pub struct Section {
    pub title: String,
    /// None is empty. A page sets them apart from each other.
    pub parts: Vec<Document>,
}

impl Section {
    pub fn new(title: impl Into<String>, parts: impl IntoIterator<Item = Document>) -> Self {
        Self { title: title.into(), parts: parts.into_iter().filter(|part| !part.is_empty()).collect() }
    }
}

impl Document {
    /// Whether it would show nothing.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.open_line.is_empty()
    }

    /// The parts that are not empty, with a blank line between them.
    pub fn spaced(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().filter(|part| !part.is_empty()).reduce(|all, next| all + "\n" + next).unwrap_or_default()
    }

    /// A title on a line of its own.
    pub fn heading(title: impl Into<String>) -> Self {
        Block::Heading(title.into()).into()
    }

    pub(crate) fn folded(title: impl Into<String>, parts: impl IntoIterator<Item = Self>) -> Self {
        let section = Section::new(title, parts);
        (!section.parts.is_empty()).then_some(Block::Folded(section)).into()
    }

    /// Parts that only `--verbose` shows, each after a blank line.
    pub fn detail(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::folded("Details", parts)
    }

    /// This in place of `full`, unless `--verbose` is given. It comes after a blank line.
    pub fn abridging(self, full: impl IntoIterator<Item = Self>) -> Self {
        stack![(!self.is_empty()).then(|| Block::Abridged(stack!["\n", self].closed())), Self::detail(full)]
    }

    /// With the warnings that concern only other metrics than `keys` made minor.
    pub fn focused_on(mut self, keys: &[String]) -> Self {
        for block in &mut self.blocks {
            if let Block::Warning(caveat) = block {
                caveat.focus_on(keys);
            }
        }
        self
    }

    pub(crate) fn code(code: &str) -> Self {
        (!code.is_empty()).then(|| Block::Code(code.into())).into()
    }

    /// The table, and the meaning of its footnotes.
    pub(crate) fn with_legend(table: Table) -> Self {
        let legend = Footnote::legend(table.footnotes());
        stack![table, legend]
    }

    /// Puts `title` before it, unless it is empty.
    pub(crate) fn under(self, title: impl Into<Self>) -> Self {
        if self.is_empty() { self } else { title.into() + self }
    }

    /// Puts `note` after it, unless it is empty.
    pub(crate) fn above(self, note: impl Into<Self>) -> Self {
        if self.is_empty() { self } else { self + note }
    }

    pub(crate) fn indented(self) -> Self {
        let indent = |block| match block {
            Block::Line(line) => stack!["  ", Block::Line(line)],
            Block::Table(table) => table.indented().into(),
            other => other.into(),
        };
        self.closed().blocks.into_iter().map(indent).collect()
    }

    /// The words of a single line, without their styles.
    pub(crate) fn plain(self) -> String {
        self.open_line.into_iter().map(|span| span.text).collect()
    }

    /// With its last line ended.
    pub(crate) fn closed(self) -> Self {
        if self.open_line.is_empty() { self } else { self + "\n" }
    }

    fn push_span(&mut self, span: Span) {
        match self.open_line.last_mut() {
            _ if span.text.is_empty() => {}
            // Markdown's escaping looks at neighbouring characters.
            Some(last) if (last.style, span.style) == (Style::Plain, Style::Plain) => last.text += &span.text,
            _ => self.open_line.push(span),
        }
    }

    fn push_block(&mut self, block: Block) {
        if let Block::Line(line) = block {
            line.into_iter().for_each(|span| self.push_span(span));
            self.blocks.push(Block::Line(mem::take(&mut self.open_line)));
        } else {
            *self = mem::take(self).closed();
            self.blocks.push(block);
        }
    }
}

impl<T: Into<Document>> Add<T> for Document {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        let Self { blocks, open_line } = more.into();
        blocks.into_iter().for_each(|block| self.push_block(block));
        open_line.into_iter().for_each(|span| self.push_span(span));
        self
    }
}

impl<T: Into<Document>> FromIterator<T> for Document {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), Add::add)
    }
}

impl From<Span> for Document {
    fn from(Span { style, text }: Span) -> Self {
        let mut document = Self::default();
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                document.push_block(Block::Line(Line::new()));
            }
            document.push_span(style.of(line));
        }
        document
    }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $name:ident: $from:ty => $document:expr;)*) => {$(
        impl<$($generics)*> From<$from> for Document {
            fn from($name: $from) -> Self {
                $document
            }
        }
    )*};
}

conversions! {
    [] text: &str => Span::from(text).into();
    [] text: &String => Span::from(text).into();
    [] text: String => Span::from(text).into();
    [] count: usize => count.to_string().into();
    [] block: Block => Self { blocks: vec![block], open_line: Line::new() };
    [] answer: Answer => Block::Answer(answer).into();
    [] caveat: Caveat => Block::Warning(caveat).into();
    [] table: Table => (!table.body.is_empty()).then_some(Block::Table(table)).into();
    [] plot: Plot => (!plot.is_empty()).then(|| Block::Plot(plot.into())).into();
    [T: Into<Document>] part: Option<T> => part.map(Into::into).unwrap_or_default();
    [T: Into<Document>] parts: Vec<T> => parts.into_iter().collect();
    [T: Into<Document>, I: Iterator, F: FnMut(I::Item) -> T] parts: Map<I, F> => parts.collect();
}

/// The state of [`text!`]. A slot appends its part when the formatter reaches it, so no marker passes through the text.
#[doc(hidden)]
#[derive(Default)]
pub struct Template(RefCell<Document>);

impl Template {
    pub fn slot(&self, part: impl Into<Document>) -> impl fmt::Display {
        let part = RefCell::new(part.into());
        fmt::from_fn(move |_| self.append(part.take()))
    }

    pub fn write(mut self: &Self, arguments: fmt::Arguments) {
        // Appending never fails.
        let _ = fmt::write(&mut self, arguments);
    }

    pub fn finish(self) -> Document {
        self.0.into_inner()
    }

    fn append(&self, part: impl Into<Document>) -> fmt::Result {
        self.0.replace(self.0.take() + part);
        Ok(())
    }
}

impl fmt::Write for &Template {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.append(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{bad, dim};

    #[test]
    fn a_template_keeps_the_styles_of_its_parts_and_captures_plain_text() {
        let name = "{}\x1b[1m";
        let document = text!("{} {name}{}\n{}", bad("no"), None::<Span>, dim("c\nd"));
        let [Block::Line(first), Block::Line(second)] = &document.blocks[..] else { panic!("not two lines") };
        assert_eq!([first, second], [&vec![bad("no"), " {}\x1b[1m".into()], &vec![dim("c")]]);
        assert_eq!(document.open_line, [dim("d")]);
    }
}
