//! What an export holds, and how like its source it is.

use tailmark_util::text::{counted, grouped, percent, printable};
use tailmark_workload::corpus::{DistributionMatch, Exported, PiiKind, Privacy, Strata};

use crate::paint::{BOLD, DIM, paint};
use crate::table::Table;
use crate::terminal::corpus::{LENGTH_HEADINGS, length_cells, source};

pub fn export(it: &Exported) -> String {
    let strata = it.stratified_by.map_or("", |strata| match strata {
        Strata::PromptTokens => ", stratified by prompt tokens",
        Strata::OutputTokens => ", stratified by output tokens",
        Strata::Route => ", stratified by route",
        Strata::Model => ", stratified by model",
    });
    let mut table = Table::new(&[0, 1, 8]);
    table.styled_row(BOLD, ["tokens", ""].into_iter().chain(LENGTH_HEADINGS).chain(["distance"]));
    let kinds = [
        ("prompt", &it.prompt_tokens, it.estimated.prompt_tokens),
        ("output", &it.output_tokens, it.estimated.output_tokens),
    ];
    for (label, likeness, is_estimate) in kinds {
        let Some(DistributionMatch { source, sample, distance }) = likeness else { continue };
        let remarks = [String::new(), if is_estimate { "estimated" } else { "" }.into()];
        table.row([label.into(), "source".into()].into_iter().chain(length_cells(source)).chain(remarks));
        table.row([String::new(), "sample".into()].into_iter().chain(length_cells(sample)).chain([percent(*distance)]));
    }
    let legend = paint(DIM, "distance: the most by which their shares below any one length differ");
    format!(
        "{}: {} of {} from {}{strata}\n{}\n\n{table}{legend}\n{}",
        paint(BOLD, printable(&it.output, 200)),
        grouped(it.samples),
        counted(it.source_samples, "sample"),
        printable(&it.origin.name, 200),
        source(&it.origin, &it.selection),
        privacy(it)
    )
}

fn privacy(it: &Exported) -> String {
    let kinds = [
        (PiiKind::Email, "e-mail addresses"),
        (PiiKind::Phone, "phone numbers"),
        (PiiKind::Card, "card numbers"),
        (PiiKind::IpAddress, "IP addresses"),
        (PiiKind::Key, "keys"),
    ];
    let found = kinds.map(|(kind, label)| format!("{label} {}", grouped(it.redacted.get(&kind).copied().unwrap_or(0))));
    match it.privacy {
        Privacy::None => String::new(),
        Privacy::Redacted => format!("\nreplaced: {}\n", found.join(", ")),
        Privacy::ShapeOnly => "\nIt holds lengths, times and what the prompts share, and no text.\n".into(),
    }
}
