//! What a corpus's traffic looks like.

use tailmark_core::Nanos;
use tailmark_util::text::{counted, grouped, percent, printable};
use tailmark_workload::corpus::{Arrivals, CorpusSource, CorpusStats, LengthSummary, NamedCount};

use crate::format_number::{NONE, number};
use crate::paint::{BOLD, DIM, paint};
use crate::table::{Cell, Table};

const BAR_WIDTH: usize = 24;
const MAX_NAMES: usize = 6;
/// Past this share of rows without a gap before them, the clock's steps make much of the burstiness.
const COARSE_CLOCK: f64 = 0.2;
pub(crate) const LENGTH_HEADINGS: [&str; 5] = ["mean", "p50", "p95", "p99", "max"];

pub fn corpus(it: &CorpusStats) -> String {
    let sessions = match it.sessions {
        0 => String::new(),
        count => format!(
            ", {}; {} of up to {} turns",
            counted(it.requests, "request"),
            counted(count, "session"),
            it.most_turns
        ),
    };
    let mut lengths = Table::new(&[0, 7]);
    lengths.styled_row(BOLD, ["tokens"].into_iter().chain(LENGTH_HEADINGS).chain(["total"]));
    let kinds = [
        ("prompt", Some(&it.prompt_tokens), it.estimated.prompt_tokens),
        ("output", it.output_tokens.as_ref(), it.estimated.output_tokens),
        ("output limit", it.max_tokens.as_ref(), false),
    ];
    for (label, summary, is_estimate) in kinds {
        match summary {
            Some(summary) => {
                let part = (summary.n < it.requests).then(|| format!("of {}", counted(summary.n, "request")));
                let remarks: Vec<_> = is_estimate.then(|| "estimated".into()).into_iter().chain(part).collect();
                let cells = [label.into()].into_iter().chain(length_cells(summary)).chain([grouped(summary.sum)]);
                lengths.row(cells.map(Cell::from).chain([Cell::styled(DIM, remarks.join(", "))]));
            }
            None if label == "output" => lengths.row([label].into_iter().chain([NONE; 6]).chain(["not recorded"])),
            None => {}
        }
    }
    let source = source(&it.origin, &it.selection);
    let (name, samples) = (paint(BOLD, printable(&it.origin.name, 200)), counted(it.samples, "sample"));
    format!("{name}: {samples}{sessions}\n{source}\n\n{lengths}\n{}\n{}", histograms(it), facts(it))
}

/// How the file was read.
pub(crate) fn source(origin: &CorpusSource, selection: &str) -> String {
    let guessed: Vec<_> = origin.guessed.iter().map(|(role, name)| format!("{role} from '{name}'")).collect();
    let parts = [origin.format.as_str(), &guessed.join(", "), selection].map(|part| printable(part, 400));
    paint(DIM, parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "))
}

pub(crate) fn length_cells(it: &LengthSummary) -> [String; 5] {
    [it.mean, it.p50, it.p95, it.p99, it.max.into()].map(|tokens| grouped(tokens.round() as u64))
}

fn histograms(it: &CorpusStats) -> Table {
    let sides: Vec<_> = [&it.prompt_tokens].into_iter().chain(&it.output_tokens).collect();
    let mut bins: Vec<_> = sides.iter().flat_map(|side| &side.histogram).map(|bin| (bin.from, bin.to)).collect();
    bins.sort_unstable();
    bins.dedup();
    let mut table = Table::new(&[2, 4]);
    table.styled_row(BOLD, ["tokens", "prompt", "", "output"].into_iter().take(2 * sides.len()));
    for (from, to) in bins {
        let cells = |side: &&LengthSummary| match side.histogram.iter().find(|bin| bin.from == from && bin.count > 0) {
            None => Default::default(),
            Some(bin) => {
                let tallest = side.histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
                [percent(bin.count as f64 / side.n as f64), bar(bin.count as f64 / tallest as f64)]
            }
        };
        let range =
            if from == to { grouped(to.into()) } else { format!("{} to {}", grouped(from.into()), grouped(to.into())) };
        table.row([range].into_iter().chain(sides.iter().flat_map(cells)));
    }
    table
}

fn bar(share: f64) -> String {
    let eighths = ((share * (8 * BAR_WIDTH) as f64).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn facts(it: &CorpusStats) -> Table {
    let about = if it.estimated.prefixes { "about " } else { "" };
    let prefix = match &it.shared_prefix {
        None => "unknown: the rows have only lengths".into(),
        Some(prefix) if prefix.tokens == 0 => "none".into(),
        Some(prefix) => {
            format!("shared by {} of samples, {about}{}", percent(prefix.share), counted(prefix.tokens.into(), "token"))
        }
    };
    let reuse = it.prefix_cache.as_ref().map(|reuse| {
        let (share, block) = (percent(reuse.share), grouped(reuse.block_size.into()));
        format!("could reuse {about}{share} of prompt tokens, in blocks of {block}, if it forgot nothing")
    });
    let blocks = it.blocks_seen_before.as_ref().map(|blocks| {
        format!("{} seen before ({} of {})", percent(blocks.share), grouped(blocks.seen), grouped(blocks.blocks))
    });
    let streaming = it.streaming_share.map_or("not recorded".into(), |share| match it.streaming_known {
        known if known < it.samples => format!("{} of the {} that say", percent(share), counted(known, "sample")),
        _ => format!("{} of samples", percent(share)),
    });
    let rate = match (&it.arrivals, it.duration_s) {
        (Some(arrivals), Some(secs)) => {
            format!("{}/s over {}", number(arrivals.rate_per_s), Nanos::from_secs_f64(secs))
        }
        (None, Some(_)) => "unknown: all rows have one time".into(),
        (_, None) => "unknown: the rows have no times".into(),
    };
    let lines = [
        ("system prefix", Some(prefix)),
        ("prefix cache", reuse),
        ("trace's blocks", blocks),
        ("streaming", Some(streaming)),
        ("rate", Some(rate)),
        ("peak rate", it.arrivals.as_ref().and_then(peaks)),
        ("burstiness", it.arrivals.as_ref().and_then(burstiness)),
        ("routes", names(&it.routes, it.samples)),
        ("models", names(&it.models, it.samples)),
    ];
    let mut table = Table::new(&[0, 1]);
    for (label, text) in lines.into_iter().filter_map(|(label, text)| Some((label, text?))) {
        table.row([Cell::styled(BOLD, label), text.into()]);
    }
    table
}

fn peaks(arrivals: &Arrivals) -> Option<String> {
    let peaks =
        arrivals.peaks.iter().map(|it| format!("{}/s for {}", number(it.rate_per_s), Nanos::from_secs(it.window_s)));
    peaks.reduce(|all, next| format!("{all}, {next}"))
}

fn burstiness(arrivals: &Arrivals) -> Option<String> {
    let coarse = match arrivals.simultaneous_share {
        share if share > COARSE_CLOCK => format!(", but {} of them are 0: the clock may be coarse", percent(share)),
        _ => String::new(),
    };
    Some(format!("gaps have a CV of {:.2} (Poisson: 1){coarse}", arrivals.gap_cv?))
}

fn names(names: &[NamedCount], samples: u64) -> Option<String> {
    let shown =
        |it: &NamedCount| format!("{} {}", printable(&it.name, 40), percent(it.samples as f64 / samples as f64));
    let more = (names.len() > MAX_NAMES).then(|| "and more".into());
    names.iter().take(MAX_NAMES).map(shown).chain(more).reduce(|all, next| format!("{all}, {next}"))
}
