//! What a corpus's traffic looks like, and how like its source an export is.

use tailmark_core::Nanos;
use tailmark_workload::corpus::{
    Arrivals, CorpusSource, CorpusStats, DistributionMatch, Exported, LengthSummary, NamedCount, PiiKind, Privacy,
    Strata,
};

use crate::format::{NONE, clause, counted, grouped, join, list, number, percent, printable, when};
use crate::model::{Document, Span, Table, dim, strong};

const BAR_WIDTH: usize = 24;
const MAX_NAMES: usize = 6;
/// If more than this share of gaps are 0, the clock's resolution explains much of the burstiness.
const COARSE_CLOCK: f64 = 0.2;
const LENGTH_HEADINGS: [&str; 5] = ["mean", "p50", "p95", "p99", "max"];

/// The lengths, their histograms, the shared prefixes and the arrivals.
pub fn stats(it: &CorpusStats) -> Document {
    let (requests, sessions) = (counted(it.requests, "request"), counted(it.sessions, "session"));
    let sessions = (it.sessions > 0).then(|| format!(", {requests}; {sessions} of up to {} turns", it.most_turns));
    let row = |label, summary: &LengthSummary, is_estimate: bool| {
        let part = (summary.n < it.requests).then(|| format!("of {}", counted(summary.n, "request")));
        let remarks = list([is_estimate.then(|| "estimated".into()), part]).map(dim);
        cells![label, length_cells(summary), grouped(summary.sum), remarks]
    };
    let output = it.output_tokens.as_ref().map(|summary| row("output", summary, it.estimated.output_tokens));
    let lengths = Table::new([0, 7])
        .heading(cells!["tokens", LENGTH_HEADINGS, "total"])
        .rows([row("prompt", &it.prompt_tokens, it.estimated.prompt_tokens)])
        .rows([output.unwrap_or(cells!["output", [NONE; 6], "not recorded"])])
        .rows(it.max_tokens.as_ref().map(|summary| row("output limit", summary, false)));
    let (name, samples) = (strong(printable(&it.origin.name, 200)), counted(it.samples, "sample"));
    let heading = text!("{}: {samples}{}\n{}\n", name, sessions, source(&it.origin, &it.selection));
    Document::spaced(parts![heading, lengths, histograms(it), facts(it)])
}

/// How the file was read.
fn source(origin: &CorpusSource, selection: &str) -> Span {
    let guessed = join(origin.guessed.iter().map(|(role, name)| format!("{role} from '{name}'")), ", ");
    let parts = [origin.format.as_str(), &guessed, selection].map(|part| printable(part, 400));
    dim(join(parts.iter().filter(|part| !part.is_empty()), "; "))
}

fn length_cells(it: &LengthSummary) -> [String; 5] {
    [it.mean, it.p50, it.p95, it.p99, it.max.into()].map(|tokens| grouped(tokens.round() as u64))
}

fn histograms(it: &CorpusStats) -> Table {
    let summaries: Vec<_> = [&it.prompt_tokens].into_iter().chain(&it.output_tokens).collect();
    let mut bins: Vec<_> = summaries.iter().flat_map(|it| &it.histogram).map(|bin| (bin.from, bin.to)).collect();
    bins.sort_unstable();
    bins.dedup();
    let rows = bins.into_iter().map(|(from, to)| {
        let bars = summaries.iter().map(|it| {
            let tallest = it.histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
            let bin = it.histogram.iter().find(|bin| bin.from == from && bin.count > 0);
            let count = bin.map(|bin| bin.count as f64);
            count.map(|count| [percent(count / it.n as f64), bar(count / tallest as f64)]).unwrap_or_default()
        });
        cells![grouped(from) + &clause(" to ", (from != to).then(|| grouped(to)), ""), bars]
    });
    Table::new([2, 4]).heading(cells!["tokens", "prompt", it.output_tokens.as_ref().map(|_| ["", "output"])]).rows(rows)
}

fn bar(share: f64) -> String {
    let eighths = ((share * (8 * BAR_WIDTH) as f64).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn facts(it: &CorpusStats) -> Table {
    let about = when(it.estimated.prefixes, "about ");
    let prefix = match &it.shared_prefix {
        None => "unknown: the rows have only lengths".into(),
        Some(it) if it.tokens == 0 => "none".into(),
        Some(it) => format!("shared by {} of samples, {about}{}", percent(it.share), counted(it.tokens, "token")),
    };
    let reuse = it.prefix_cache.as_ref().map(|reuse| {
        let (share, block) = (percent(reuse.share), grouped(reuse.block_size));
        format!("could reuse {about}{share} of prompt tokens, in blocks of {block}, if it forgot nothing")
    });
    let blocks = it.blocks_seen_before.as_ref().map(|blocks| {
        format!("{} seen before ({} of {})", percent(blocks.share), grouped(blocks.seen), grouped(blocks.blocks))
    });
    let streaming = it.streaming_share.map_or("not recorded".into(), |share| match it.streaming_known {
        known if known < it.samples => format!("{} of the {} that say", percent(share), counted(known, "sample")),
        _ => format!("{} of samples", percent(share)),
    });
    let rate = match (&it.arrivals, it.duration_s.map(Nanos::from_secs_f64)) {
        (Some(arrivals), Some(duration)) => format!("{}/s over {duration}", number(arrivals.rate_per_s)),
        (None, Some(_)) => "unknown: all rows have one time".into(),
        (_, None) => "unknown: the rows have no times".into(),
    };
    let peaks = it.arrivals.iter().flat_map(|arrivals| &arrivals.peaks);
    let peaks = peaks.map(|it| Some(format!("{}/s for {}", number(it.rate_per_s), Nanos::from_secs(it.window_s))));
    let facts = [
        ("system prefix", Some(prefix)),
        ("prefix cache", reuse),
        ("trace's blocks", blocks),
        ("streaming", Some(streaming)),
        ("rate", Some(rate)),
        ("peak rate", list(peaks)),
        ("burstiness", it.arrivals.as_ref().and_then(burstiness)),
        ("routes", names(&it.routes, it.samples)),
        ("models", names(&it.models, it.samples)),
    ];
    Table::pairs(facts.map(|(label, fact)| (strong(label), fact)))
}

fn burstiness(arrivals: &Arrivals) -> Option<String> {
    let zeros = (arrivals.simultaneous_share > COARSE_CLOCK).then(|| percent(arrivals.simultaneous_share));
    let coarse = clause(", but ", zeros, " of them are 0: the clock may be coarse");
    Some(format!("gaps have a CV of {:.2} (Poisson: 1){coarse}", arrivals.gap_cv?))
}

fn names(names: &[NamedCount], samples: u64) -> Option<String> {
    let share = |it: &NamedCount| percent(it.samples as f64 / samples as f64);
    let shown = names.iter().take(MAX_NAMES).map(|it| Some(format!("{} {}", printable(&it.name, 40), share(it))));
    list(shown.chain([(names.len() > MAX_NAMES).then(|| "and more".into())]))
}

/// What an export holds, beside its source.
pub fn export(it: &Exported) -> Document {
    let strata = it.stratified_by.map(|strata| match strata {
        Strata::PromptTokens => "prompt tokens",
        Strata::OutputTokens => "output tokens",
        Strata::Route => "route",
        Strata::Model => "model",
    });
    let rows = |label, lengths: &Option<DistributionMatch>, is_estimate| {
        let rows = lengths.as_ref().map(|DistributionMatch { source, sample, distance }| {
            let source = cells![label, "source", length_cells(source), "", when(is_estimate, "estimated")];
            [source, cells!["", "sample", length_cells(sample), percent(*distance)]]
        });
        rows.into_iter().flatten()
    };
    text!(
        "{}: {} of {} from {}{}\n{}\n\n{}{}\n{}",
        strong(printable(&it.output, 200)),
        grouped(it.samples),
        counted(it.source_samples, "sample"),
        printable(&it.origin.name, 200),
        clause(", stratified by ", strata, ""),
        source(&it.origin, &it.selection),
        Table::new([0, 1, 8])
            .heading(cells!["tokens", "", LENGTH_HEADINGS, "distance"])
            .rows(rows("prompt", &it.prompt_tokens, it.estimated.prompt_tokens))
            .rows(rows("output", &it.output_tokens, it.estimated.output_tokens)),
        dim("distance: the most by which their shares below any one length differ"),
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
