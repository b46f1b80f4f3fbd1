//! The top of a page: its title, the answer, the tiles, the main chart and the warnings.

use maud::{Markup, html};
use tailmark_util::text::counted;

use super::blocks::{figure, spans};
use super::{folded_warnings, inert};
use crate::model::{Answer, Line, Overview, Tile, Tone};

/// The sign repeats the colour, for readers who don't see that.
fn class_and_sign(tone: Tone) -> (&'static str, char) {
    match tone {
        Tone::Bad => ("is-bad", '✕'),
        Tone::Caution => ("is-caution", '!'),
        Tone::Good => ("is-good", '✓'),
        Tone::Neutral => ("is-neutral", 'i'),
    }
}

pub fn subject(facts: &[String]) -> Markup {
    html! { @if !facts.is_empty() { p.subject { (inert(&facts.join(" · "))) } } }
}

/// With a link to the `warnings` that could change it, if there are any.
pub fn answer(Answer { tone, label, headline, notes }: &Answer, warnings: usize) -> Markup {
    let (class, sign) = class_and_sign(*tone);
    html! {
        div class={ "answer " (class) } {
            h2 {
                @if let Some(label) = label { span.pill { (label) } } @else { span.badge aria-hidden="true" { (sign) } }
                " " span.headline { (inert(headline)) }
            }
            @for note in notes { p { (inert(note)) } }
            @if warnings > 0 { p { a.caution href="#warnings" { (counted(warnings as u64, "warning")) " could change this conclusion" } } }
        }
    }
}

fn tile(Tile { label, value, tone, notes }: &Tile) -> Markup {
    html! {
        dl class={ "tile " (if value.is_some() { class_and_sign(*tone).0 } else { "is-unknown" }) } {
            dt { (inert(label)) }
            @if let Some(value) = value { dd.value { (inert(value)) } }
            @for note in notes { dd { (inert(note)) } }
        }
    }
}

pub fn glance(Overview { tiles, chart, .. }: &Overview, is_simulated: bool) -> Markup {
    html! {
        @if !tiles.is_empty() || chart.is_some() {
            div.glance {
                @if !tiles.is_empty() { div.tiles { @for each in tiles { (tile(each)) } } }
                @if let Some(chart) = chart { (figure(chart, is_simulated)) }
            }
        }
    }
}

/// Those that could change the conclusion stand open.
pub fn warnings(open: &[Line], minor: &[Line]) -> Markup {
    let list = |lines: &[Line]| html! { ul { @for line in lines { li { (spans(line)) } } } };
    html! {
        @if !open.is_empty() || !minor.is_empty() {
            aside #warnings .is-open[!open.is_empty()] {
                @if !open.is_empty() { (list(open)) }
                @if !minor.is_empty() { details { summary { (folded_warnings(open, minor)) } (list(minor)) } }
            }
        }
    }
}
