//! One file that needs nothing else. Its script adds tooltips and saving; all else works without it.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tailmark_util::text::counted;

use super::{Grid, Line, SIMULATED, TextStyle, inert, lines};
use crate::document::{Document, Part};
use crate::page::plot::{Plot, Size};
use crate::page::{Block, Report, Section, Tone, VerdictBanner};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
const MAX_OPEN_WARNINGS: usize = 6;

fn spans(line: &Line) -> Markup {
    html! {
        @for (stress, text) in line {
            @match stress {
                TextStyle::Plain => (text),
                TextStyle::Strong => strong { (text) },
                TextStyle::Dim => span.dim { (text) },
                TextStyle::Good => strong.good { (text) },
                TextStyle::Caution => strong.caution { (text) },
                TextStyle::Bad => strong.bad { (text) },
            }
        }
    }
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
                tbody { @for row in &grid.rows { tr { @for ((cell, sign), is_text) in row.iter().zip(&grid.is_text) {
                    td.text[*is_text] { (spans(cell)) @if let Some(sign) = sign { span.sign { (sign) } } }
                } } } }
            }
        }
        @if let Some(remark) = grid.remark() { p.dim { (remark) } }
    }
}

fn passage(passage: &Document) -> Markup {
    html! {
        @for part in passage.parts() {
            @match part {
                Part::Lines(text) => @for line in lines(text) {
                    p.indented[line[0].1.starts_with(' ')] { (spans(&line)) }
                },
                Part::Table(own) => (table(&Grid::of(own))),
            }
        }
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

    fn blocks(&self, section: &Section) -> Markup {
        html! {
            @for block in &section.blocks {
                @match block {
                    Block::Passage(own) => div.passage { (passage(own)) },
                    Block::Plots(plots) => div.plots { @for plot in plots { (self.figure(plot)) } },
                    Block::Code(code) => pre { code { (inert(code)) } },
                    Block::Folded(inner) => details { summary { (inert(&inner.title)) } (self.blocks(inner)) },
                }
            }
        }
    }

    pub fn html(&self) -> String {
        let (rulings, sections) = (self.rulings(), || self.evidence.iter().chain(&self.provenance).enumerate());
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { @if let Some(first) = rulings.first() { (inert(&first.headline)) " · " } "tailmark" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        span.brand { "tailmark " span.dim { "report" } }
                        @if self.simulated { span.simulated { strong { "SIMULATED" } " " (SIMULATED) } }
                    }
                    main {
                        @for (at, each) in rulings.iter().enumerate() { (ruling(each, at == 0)) }
                        (warnings(&self.warnings()))
                        nav { @for (at, section) in sections() { a href={ "#s" (at) } { (inert(&section.title)) } } }
                        @for (at, section) in sections() {
                            section id={ "s" (at) } { h2 { (inert(&section.title)) } (self.blocks(section)) }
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
fn warnings(all: &[String]) -> Markup {
    let (open, folded) = all.split_at(all.len().min(MAX_OPEN_WARNINGS));
    let list =
        |some: &[String]| html! { ul { @for line in some.iter().flat_map(|it| lines(it)) { li { (spans(&line)) } } } };
    html! {
        @if !all.is_empty() {
            details.warnings open {
                summary { (counted(all.len() as u64, "warning")) " to read with these figures" }
                (list(open))
                @if !folded.is_empty() { details { summary { (folded.len()) " more" } (list(folded)) } }
            }
        }
    }
}

fn ruling(VerdictBanner { tone, headline, body, tiles }: &VerdictBanner, is_first: bool) -> Markup {
    let class = match tone {
        Tone::Bad => "is-bad",
        Tone::Caution => "is-caution",
        Tone::Good => "is-good",
        Tone::Neutral => "is-neutral",
    };
    let heading = html! { span.badge aria-hidden="true" { (tone.sign()) } span { (inert(headline)) } };
    html! {
        section class={ "ruling " (class) } {
            @if is_first { h1 { (heading) } } @else { h2 { (heading) } }
            @if !tiles.is_empty() {
                dl.tiles { @for tile in tiles {
                    div { dt { (inert(&tile.label)) } dd { strong { (inert(&tile.value)) } span.dim { (inert(&tile.note)) } } }
                } }
            }
            (passage(body))
        }
    }
}
