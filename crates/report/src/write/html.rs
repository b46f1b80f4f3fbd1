//! One file that needs nothing else. Its script adds tooltips and saving, and fits tables to the screen; all else works
//! without it.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::blocks::{document, parts};
use super::first_screen::{answer, glance, subject, warnings};
use super::{FINDINGS, SIMULATED, inert};
use crate::model::{Banner, Report};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
const TERMS: [(&str, &str); 8] = [
    ("TTFT", "Time to first token: how long a user waits for a reply to begin."),
    ("TPOT", "Time per output token: how fast a reply streams."),
    ("E2E", "End to end: the time for a whole reply."),
    ("p95", "95 of 100 requests were at least this fast. p50 is the median."),
    ("Throughput", "Output tokens a second, over all users."),
    ("SLO", "Service-level objective: the limits that latencies must stay within."),
    ("Goodput", "The throughput of the requests that met the SLO."),
    ("95% CI", "Confidence interval: the range that the true value most likely lies in, given the noise between runs."),
];

impl Report {
    /// The report as one self-contained HTML page.
    pub fn html(&self) -> String {
        let title = inert(self.page_title());
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { (title) " · tailmark" }
                    // Chat programs show it under a link.
                    @if let Some(answer) = self.answer() { meta name="description" content=(inert(&answer.headline)); }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        span.brand { "tailmark " span.dim { "report" } }
                        @if self.simulated { span.simulated { strong { "SIMULATED" } " " span { (SIMULATED) } } }
                    }
                    main { h1 { (title) } (self.answers()) (self.sections()) }
                    footer {
                        details {
                            summary { "Terms" }
                            dl { @for (term, meaning) in TERMS { dt { (term) } dd { (meaning) } } }
                        }
                        "Drawn by tailmark " (env!("CARGO_PKG_VERSION")) ". Intervals are 95% unless they say otherwise."
                    }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.into_string() + "\n"
    }

    /// The first answer has the first screen. The others follow the warnings, with their charts folded.
    fn answers(&self) -> Markup {
        let (banners, [open, minor]) = (self.sorted_banners(), self.warning_lines());
        let prose = |banner: &Banner| html! { div.passage { (document(&banner.body, self.simulated)) } };
        html! {
            @if let Some(first) = banners.first() {
                (subject(&first.overview.subject))
                (answer(&first.answer, open.len()))
                (glance(&first.overview, self.simulated))
            }
            (warnings(&open, &minor))
            @if let Some(first) = banners.first().filter(|it| !it.body.is_empty()) {
                details { summary { (FINDINGS) } (prose(first)) }
            }
            @for banner in banners.iter().skip(1) {
                section.further {
                    (answer(&banner.answer, 0))
                    details {
                        summary { "Details" }
                        (subject(&banner.overview.subject)) (glance(&banner.overview, self.simulated)) (prose(banner))
                    }
                }
            }
        }
    }

    fn sections(&self) -> Markup {
        let all = || self.evidence.iter().enumerate();
        html! {
            nav {
                @for (at, section) in all() { a href={ "#s" (at) } { (inert(&section.title)) } }
                @if let Some(section) = &self.provenance { a href="#provenance" { (section.title) } }
            }
            @for (at, section) in all() {
                section id={ "s" (at) } { h2 { (inert(&section.title)) } (parts(section, self.simulated)) }
            }
            @if let Some(section) = &self.provenance {
                section #provenance {
                    h2 { (section.title) }
                    details { summary { "Commands, machines and settings" } (parts(section, self.simulated)) }
                }
            }
        }
    }
}
