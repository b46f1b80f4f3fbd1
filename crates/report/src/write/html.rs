//! One file that needs nothing else. Its script adds tooltips and saving; all else works without it.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tailmark_util::text::counted;

use super::{Grid, SIMULATED, inert, is_blank};
use crate::model::plot::{Plot, Size};
use crate::model::{Banner, Block, Document, Line, Report, Section, Span, Style, Tone, strong};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
const MAX_OPEN_WARNINGS: usize = 6;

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

fn spans(line: &[Span]) -> Markup {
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

impl Report {
    fn figure(&self, plot: &Plot) -> Markup {
        let size = match plot.size {
            Size::Third => "third",
            Size::Half => "half",
            Size::Full | Size::Strip => "full",
        };
        html! {
            figure class=(size) {
                div.scroll { (plot.svg(self.simulated)) }
                @if !plot.caption.is_empty() { figcaption { (inert(&plot.caption)) } }
            }
        }
    }

    fn document(&self, document: &Document) -> Markup {
        html! {
            @for block in &document.blocks {
                @match block {
                    Block::Answer(answer) => @for line in answer.lines() { (paragraph(&line)) },
                    Block::Abridged(_) => {},
                    Block::Line(line) => (paragraph(line)),
                    Block::Heading(title) => (paragraph(&[strong(title)])),
                    Block::Warning(caveat) => (paragraph(&caveat.line())),
                    Block::Table(own) => (table(&Grid::of(own))),
                    Block::Plot(plot) => (self.figure(plot)),
                    Block::Code(code) => pre { code { (inert(code)) } },
                    Block::Folded(inner) => details { summary { (inert(&inner.title)) } (self.parts(inner)) },
                }
            }
            (paragraph(&document.open_line))
        }
    }

    fn parts(&self, section: &Section) -> Markup {
        html! {
            @for part in &section.parts {
                @match part.blocks.first() {
                    Some(Block::Plot(_)) => div.plots { (self.document(part)) },
                    Some(Block::Code(_) | Block::Folded(_)) => (self.document(part)),
                    _ => div.passage { (self.document(part)) },
                }
            }
        }
    }

    fn banner(&self, Banner { tone, headline, body, tiles }: &Banner, is_first: bool) -> Markup {
        // The sign repeats the colour, for readers who don't see that.
        let (class, sign) = match tone {
            Tone::Bad => ("is-bad", '✕'),
            Tone::Caution => ("is-caution", '!'),
            Tone::Good => ("is-good", '✓'),
            Tone::Neutral => ("is-neutral", 'i'),
        };
        let heading = html! { span.badge aria-hidden="true" { (sign) } span { (inert(headline)) } };
        html! {
            section class={ "verdict " (class) } {
                @if is_first { h1 { (heading) } } @else { h2 { (heading) } }
                @if !tiles.is_empty() {
                    dl.tiles { @for tile in tiles { div {
                        dt { (inert(&tile.label)) } dd { strong { (inert(&tile.value)) } span.dim { (inert(&tile.note)) } }
                    } } }
                }
                (self.document(body))
            }
        }
    }

    /// The report as one self-contained HTML page.
    pub fn html(&self) -> String {
        let (banners, sections) = (self.sorted_banners(), || self.evidence.iter().chain(&self.provenance).enumerate());
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { @if let Some(first) = banners.first() { (inert(&first.headline)) " · " } "tailmark" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        span.brand { "tailmark " span.dim { "report" } }
                        @if self.simulated { span.simulated { strong { "SIMULATED" } " " (SIMULATED) } }
                    }
                    main {
                        @for (at, each) in banners.iter().enumerate() { (self.banner(each, at == 0)) }
                        (warnings(&self.warning_lines()))
                        nav { @for (at, section) in sections() { a href={ "#s" (at) } { (inert(&section.title)) } } }
                        @for (at, section) in sections() {
                            section id={ "s" (at) } { h2 { (inert(&section.title)) } (self.parts(section)) }
                        }
                    }
                    footer { "Drawn by tailmark " (env!("CARGO_PKG_VERSION")) ". Intervals are 95% unless they say otherwise." }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.into_string() + "\n"
    }
}

/// However many there are, the first stand open.
fn warnings(all: &[Line]) -> Markup {
    let (open, folded) = all.split_at(all.len().min(MAX_OPEN_WARNINGS));
    let list = |lines: &[Line]| html! { ul { @for line in lines { li { (spans(line)) } } } };
    html! {
        @if !all.is_empty() {
            details.warnings open {
                summary { (counted(all.len() as u64, "warning")) " to read with these results" }
                (list(open))
                @if !folded.is_empty() { details { summary { (folded.len()) " more" } (list(folded)) } }
            }
        }
    }
}
