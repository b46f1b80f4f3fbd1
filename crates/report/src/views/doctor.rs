//! What `doctor` found.

use tailmark_analysis::result::{CheckStatus, DoctorReport, PlannedLoad};

use crate::format::{clause, counted, grouped, printable, tally};
use crate::model::{Document, Style, Table};

const MAX_CHARS: usize = 1000;

/// Each status with its style, its label, and its words in the tally.
const STATUSES: [(CheckStatus, Style, &str, &str); 5] = [
    (CheckStatus::Ok, Style::Good, "OK", "OK"),
    (CheckStatus::Warn, Style::Caution, "WARN", "warned"),
    (CheckStatus::Fail, Style::Bad, "FAIL", "failed"),
    (CheckStatus::Unknown, Style::Caution, "UNKNOWN", "could not be checked"),
    (CheckStatus::Skipped, Style::Dim, "skipped", "skipped"),
];

/// Each check with its advice, and what the checks sent.
pub fn result(DoctorReport { load, checks, sent, .. }: &DoctorReport) -> Document {
    let rows = checks.iter().flat_map(|line| {
        let status = STATUSES.iter().find(|it| it.0 == line.status).map(|(_, style, label, _)| style.of(*label));
        let advice = line.advice.as_ref().map(|advice| cells!["", "", format!("→ {}", printable(advice, MAX_CHARS))]);
        [cells![status, line.check.to_string(), printable(&line.seen, MAX_CHARS)]].into_iter().chain(advice)
    });
    let counts = STATUSES.map(|(status, .., words)| (checks.iter().filter(|it| it.status == status).count(), words));
    let (requests, [prompt, output]) =
        (counted(sent.requests, "request"), [sent.prompt_tokens, sent.output_tokens].map(grouped));
    let sent = (sent.requests > 0).then_some(text!(
        "Sent {requests} and the checks of one token: {prompt} tokens in and {output} out (as asked, where the server \
         gave no count).\n"
    ));
    text!("{}\n{}\n{}.\n{}", heading(load), Table::new(0..3).rows(rows), tally(counts), sent)
}

fn heading(load: &PlannedLoad) -> Document {
    let shape = match load.rate {
        Some(rate) => format!("{} req/s{}", rate.per_second(), clause(", at most ", load.concurrency, " in flight")),
        None => format!("concurrency {}", load.streams()),
    };
    let [prompt, output] = [load.prompt_tokens, load.output_tokens].map(grouped);
    Document::heading(format!("For {shape}, {prompt} tokens in and {output} out, a token every {}", load.tpot))
}
