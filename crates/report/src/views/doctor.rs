//! What `doctor` found.

use tailmark_analysis::result::{CheckResult, CheckStatus, DoctorReport, PlannedLoad};
use tailmark_core::GateOutcome::{Fail, Inconclusive, Pass};
use textwrap::WordSplitter::NoHyphenation;

use crate::format::{clause, counted, grouped, list, printable, tally};
use crate::model::{Answer, Document, Style, Table, Tone};

const MAX_CHARS: usize = 1000;
/// What 100 columns leave beside a status and a name.
const WRAP_AT: usize = 74;

/// Each status with its style, its label, and its words in the tally.
const STATUSES: [(CheckStatus, Style, &str, &str); 5] = [
    (CheckStatus::Ok, Style::Good, "OK", "OK"),
    (CheckStatus::Warn, Style::Caution, "WARN", "warned"),
    (CheckStatus::Fail, Style::Bad, "FAIL", "failed"),
    (CheckStatus::Unknown, Style::Caution, "UNKNOWN", "could not be checked"),
    (CheckStatus::Skipped, Style::Dim, "skipped", "skipped"),
];

/// Whether a run would work, and each check that applies, with its advice.
pub fn result(report: &DoctorReport) -> Document {
    let made = report.checks.iter().filter(|line| line.status != CheckStatus::Skipped);
    stack![answer(report), (heading(&report.load) + table(made, WRAP_AT)).abridging([details(report)])]
}

fn answer(DoctorReport { checks, url, .. }: &DoctorReport) -> Answer {
    let names = |holds: &dyn Fn(&CheckResult) -> bool| list(checks.iter().map(|it| holds(it).then_some(it.check)));
    let failed = names(&|it| it.status == CheckStatus::Fail);
    let unknown = names(&|it| it.status == CheckStatus::Unknown && it.check.is_essential());
    let warned = names(&|it| it.status == CheckStatus::Warn);
    let subject = if url.is_some() { "This client and this server are" } else { "This client is" };
    let answer = match (failed, unknown) {
        (Some(failed), _) => {
            Answer::new(Tone::Bad, format!("A run would be invalid or incomplete. Failed: {failed}.")).gated(Some(Fail))
        }
        (None, Some(unknown)) => Answer::new(Tone::Caution, format!("Essential checks could not be made: {unknown}."))
            .gated(Some(Inconclusive)),
        (None, None) => Answer::new(Tone::Good, format!("{subject} ready to measure this load.")).gated(Some(Pass)),
    };
    answer
        .note(warned.map(|warned| format!("See the advice on: {warned}.")))
        .note(url.is_none().then(|| "No server was checked; --url names one.".into()))
}

/// Text goes on in the next row after `width` columns.
fn table<'a>(checks: impl Iterator<Item = &'a CheckResult>, width: usize) -> Table {
    let rows = checks.flat_map(|line| {
        let status = STATUSES.iter().find(|it| it.0 == line.status).map(|(_, style, label, _)| style.of(*label));
        let texts = [line.seen.clone()].into_iter().chain(line.advice.as_ref().map(|advice| format!("→ {advice}")));
        let options = textwrap::Options::new(width).subsequent_indent("  ").word_splitter(NoHyphenation);
        let wrap = |text: String| {
            Vec::from_iter(textwrap::wrap(&printable(&text, MAX_CHARS), &options).into_iter().map(String::from))
        };
        let labels = [cells![status, line.check.to_string()]].into_iter().chain(std::iter::repeat(cells!["", ""]));
        Vec::from_iter(labels.zip(texts.flat_map(wrap)).map(|(labels, text)| cells![labels, text]))
    });
    Table::new(0..3).rows(rows)
}

fn details(DoctorReport { load, checks, sent, .. }: &DoctorReport) -> Document {
    let counts = STATUSES.map(|(status, .., words)| (checks.iter().filter(|it| it.status == status).count(), words));
    let (requests, [prompt, output]) =
        (counted(sent.requests, "request"), [sent.prompt_tokens, sent.output_tokens].map(grouped));
    let sent = (sent.requests > 0).then_some(text!(
        "Sent {requests} besides the one-token checks: {prompt} tokens in and {output} out in all.\n"
    ));
    text!("{}\n{}\n{}.\n{}", heading(load), table(checks.iter(), 2 * MAX_CHARS), tally(counts), sent)
}

fn heading(load: &PlannedLoad) -> Document {
    let shape = match load.rate {
        Some(rate) => format!("{} req/s{}", rate.per_second(), clause(", at most ", load.concurrency, " in flight")),
        None => format!("concurrency {}", load.streams()),
    };
    let [prompt, output] = [load.prompt_tokens, load.output_tokens].map(grouped);
    Document::heading(format!("For {shape}, {prompt} tokens in and {output} out, a token every {}", load.tpot))
}
