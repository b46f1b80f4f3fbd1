//! Documents as HTML.

use maud::{Markup, html};

use super::svg::Screen;
use super::{Grid, inert, is_blank};
use crate::model::plot::{Plot, Size};
use crate::model::{Block, Document, Section, Span, Style, strong};

fn span(Span { style, text }: &Span) -> Markup {
    let text = inert(text);
    html! {
        @match style {
            _ if text.is_empty() => {},
            Style::Plain => (text),
            Style::Strong => strong { (text) },
            Style::Dim => span.dim { (text) },
            Style::Good => strong.good { (text) },
            Style::Caution => strong.caution { (text) },
            Style::Bad => strong.bad { (text) },
        }
    }
}

pub fn spans(line: &[Span]) -> Markup {
    html! { @for each in line { (span(each)) } }
}

fn paragraph(line: &[Span]) -> Markup {
    html! { @if !is_blank(line) { p.indented[line[0].text.starts_with(' ')] { (spans(line)) } } }
}

fn table(grid: &Grid) -> Markup {
    html! {
        div.scroll {
            table.bare[grid.headings.is_none()] {
                @if let Some(headings) = &grid.headings {
                    thead { tr { @for (heading, is_text) in headings.iter().zip(&grid.is_text) {
                        th.text[*is_text] scope="col" { (spans(heading)) }
                    } } }
                }
                tbody { @for row in &grid.rows { tr { @for (cell, is_text) in row.iter().zip(&grid.is_text) {
                    td.text[*is_text] { (span(&cell.span)) @if let Some(sign) = cell.footnote { span.sign { (sign) } } }
                } } } }
            }
        }
        @if let Some(remark) = &grid.remark { p.dim { (remark) } }
    }
}

/// A chart that is wider than a phone is drawn twice, and the stylesheet shows the one that fits.
pub fn figure(plot: &Plot, is_simulated: bool) -> Markup {
    let size = match plot.size {
        Size::Third => "third",
        Size::Half => "half",
        Size::Main => "main",
        Size::Full | Size::Strip => "full",
    };
    html! {
        figure class=(size) {
            (plot.svg(Screen::Desktop, is_simulated))
            @if plot.size != Size::Third { (plot.svg(Screen::Phone, is_simulated)) }
            @if !plot.caption.is_empty() { figcaption { (inert(&plot.caption)) } }
        }
    }
}

pub fn document(document: &Document, is_simulated: bool) -> Markup {
    html! {
        @for block in &document.blocks {
            @match block {
                Block::Answer(answer) => @for line in answer.lines() { (paragraph(&line)) },
                Block::Abridged(_) => {},
                Block::Line(line) => (paragraph(line)),
                Block::Heading(title) => (paragraph(&[strong(title)])),
                Block::Warning(caveat) => (paragraph(&caveat.line())),
                Block::Table(own) => (table(&Grid::of(own))),
                Block::Plot(plot) => (figure(plot, is_simulated)),
                Block::Code(code) => pre { code { (inert(code)) } },
                Block::Folded(inner) => details { summary { (inert(&inner.title)) } (parts(inner, is_simulated)) },
            }
        }
        (paragraph(&document.open_line))
    }
}

pub fn parts(section: &Section, is_simulated: bool) -> Markup {
    html! {
        @for part in &section.parts {
            @let content = document(part, is_simulated);
            @match part.blocks.first() {
                Some(Block::Plot(_)) => div.plots { (content) },
                Some(Block::Code(_) | Block::Folded(_)) => (content),
                _ => div.passage { (content) },
            }
        }
    }
}
