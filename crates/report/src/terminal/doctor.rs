//! What `doctor` found.

use tailmark_analysis::result::{CheckStatus, DoctorReport, PlannedLoad};
use tailmark_util::text::{counted, grouped, printable};

use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};

const MAX_CHARS: usize = 1000;

pub fn checkup(checkup: &DoctorReport) -> String {
    let mut table = Table::new(&[0, 1, 2]);
    for line in &checkup.checks {
        let status = match line.status {
            CheckStatus::Ok => Cell::styled(GOOD, "OK"),
            CheckStatus::Warn => Cell::styled(CAUTION, "WARN"),
            CheckStatus::Fail => Cell::styled(BAD, "FAIL"),
            CheckStatus::Unknown => Cell::styled(CAUTION, "UNKNOWN"),
            CheckStatus::Skipped => Cell::styled(DIM, "skipped"),
        };
        table.row([status, line.check.to_string().into(), printable(&line.seen, MAX_CHARS).into()]);
        if let Some(advice) = &line.advice {
            table.row([String::new(), String::new(), format!("→ {}", printable(advice, MAX_CHARS))]);
        }
    }
    format!("{}\n\n{table}\n{}\n{}", paint(BOLD, heading(&checkup.load)), tally(checkup), spending(checkup))
}

fn heading(load: &PlannedLoad) -> String {
    let shape = match (load.rate, load.concurrency) {
        (Some(rate), Some(cap)) => format!("{} req/s, at most {cap} in flight", rate.per_second()),
        (Some(rate), None) => format!("{} req/s", rate.per_second()),
        (None, _) => format!("concurrency {}", load.streams()),
    };
    let [prompt, output] = [load.prompt_tokens, load.output_tokens].map(|tokens| grouped(tokens.into()));
    format!("For {shape}, {prompt} tokens in and {output} out, a token every {}", load.tpot)
}

fn tally(checkup: &DoctorReport) -> String {
    let kinds = [
        (CheckStatus::Ok, "OK"),
        (CheckStatus::Warn, "warned"),
        (CheckStatus::Fail, "failed"),
        (CheckStatus::Unknown, "could not be checked"),
        (CheckStatus::Skipped, "skipped"),
    ];
    let count = |status| checkup.checks.iter().filter(|line| line.status == status).count();
    let present = kinds.into_iter().filter(|(status, _)| count(*status) > 0);
    present.map(|(status, word)| format!("{} {word}", count(status))).collect::<Vec<_>>().join(", ") + "."
}

fn spending(DoctorReport { sent, .. }: &DoctorReport) -> String {
    if sent.requests == 0 {
        return String::new();
    }
    format!(
        "Sent {} and the checks of one token: {} tokens in and {} out (as asked, where the server gave no count).\n",
        counted(sent.requests.into(), "request"),
        grouped(sent.prompt_tokens),
        grouped(sent.output_tokens)
    )
}
