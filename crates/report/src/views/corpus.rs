//! What a corpus's traffic looks like, and how like its source an export is.

use tailmark_core::Nanos;
use tailmark_workload::corpus::{
    Arrivals, CorpusSource, CorpusStats, DistributionMatch, Exported, LengthSummary, NamedCount, PiiKind, Privacy,
    SessionStats, Spread, Strata,
};

use crate::format::{NONE, clause, counted, grouped, join, list, number, percent, printable, when};
use crate::model::{Answer, Document, Span, Table, Tone, dim, strong};

const BAR_WIDTH: usize = 24;
const MAX_NAMES: usize = 6;
/// If more than this share of gaps are 0, the clock's resolution explains much of the burstiness.
const COARSE_CLOCK: f64 = 0.2;
/// The working set is named for this many sessions.
const HEADLINE_SESSIONS: u32 = 32;
const MAX_HOURS: usize = 7 * 24;
const LENGTH_HEADINGS: [&str; 5] = ["mean", "p50", "p95", "p99", "max"];

/// The size of the traffic, what a prefix cache could do for it, and what it needs or how fast it comes.
pub fn answer(it: &CorpusStats) -> Answer {
    let median = |lengths: &LengthSummary| grouped(lengths.p50.round() as u64);
    let size = match it.sessions {
        0 => counted(it.requests, "request"),
        sessions if sessions == it.rows => {
            format!("{} in {}", counted(it.requests, "request"), counted(sessions, "session"))
        }
        sessions => format!("{} with {}", counted(it.requests, "request"), counted(sessions, "session")),
    };
    let about = when(it.estimated.prompt_tokens, "about ");
    let output = clause(", median reply ", it.output_tokens.as_ref().map(median), "");
    let headline = format!("{size}; median prompt {about}{} tokens{output}.", median(&it.prompt_tokens));
    let reuse = it.prefix_cache.as_ref().map(|reuse| {
        let about = when(it.estimated.prefixes, "about ");
        format!("A prefix cache that evicts nothing could reuse {about}{} of prompt tokens.", percent(reuse.share))
    });
    let loads = it.session_stats.iter().flat_map(|sessions| &sessions.working_set.concurrent);
    let working_set = loads.filter(|load| load.sessions == HEADLINE_SESSIONS).map(|load| {
        let [mean, p95] = [load.mean_tokens, load.p95_tokens].map(rough);
        format!("{} concurrent sessions need about {mean} tokens of KV cache ({p95} at p95).", load.sessions)
    });
    let rate = it.arrivals.as_ref().zip(it.duration_s).map(|(arrivals, duration)| {
        let busiest = arrivals.by_hour.iter().map(|hour| hour.rate_per_s).reduce(f64::max);
        let minute = || arrivals.peaks.iter().find(|peak| peak.window_s == 60).map(|peak| (peak.rate_per_s, "minute"));
        let peak = busiest.map(|rate| (rate, "hour")).or_else(minute);
        let peak = peak.map(|(rate, span)| format!(", and {}/s in the busiest {span}", number(rate)));
        let (rows, span) = (if it.sessions > 0 { "Sessions" } else { "Requests" }, Nanos::from_secs_f64(duration));
        format!("{rows} arrive at {}/s over {span}{}.", number(arrivals.rate_per_s), peak.unwrap_or_default())
    });
    working_set.chain(rate).fold(Answer::new(Tone::Neutral, headline).note(reuse), Answer::note)
}

/// To three digits.
fn rough(count: u64) -> String {
    let unit = 10u64.pow(count.max(1).ilog10().saturating_sub(2));
    grouped((count + unit / 2) / unit * unit)
}

/// The answer, and a table of lengths and of the sessions' shape. A long trace also shows its rate by hour.
pub fn stats(it: &CorpusStats) -> Document {
    let (requests, sessions) = (counted(it.requests, "request"), counted(it.sessions, "session"));
    let sessions = (it.sessions > 0).then(|| format!(", {requests}; {sessions} of up to {} turns", it.most_turns));
    let (name, samples) = (|| strong(printable(&it.origin.name, 200)), counted(it.samples, "sample"));
    let brief = text!("{}: {}\n{}", name(), source(&it.origin, &it.selection), lengths(it));
    let heading = text!("{}: {samples}{}\n{}\n", name(), sessions, source(&it.origin, &it.selection));
    // With fewer rows than hours, most hours are empty and the rest are noise.
    let hours = || it.arrivals.as_ref().filter(|arrivals| arrivals.by_hour.len() as u64 <= it.rows).map(by_hour);
    let working_set = it.session_stats.as_ref().map(working_set);
    let full = parts![heading, lengths(it), histograms(it), facts(it), working_set, hours()];
    stack![answer(it), Document::spaced(parts![brief, hours()]).abridging(full)]
}

fn lengths(it: &CorpusStats) -> Table {
    let row = |label, summary: &LengthSummary, is_estimate: bool| {
        let part = (summary.n < it.requests).then(|| format!("of {}", counted(summary.n, "request")));
        let remarks = list([is_estimate.then(|| "estimated".into()), part]).map(dim);
        cells![label, length_cells(summary), grouped(summary.sum), remarks]
    };
    let output = it.output_tokens.as_ref().map(|summary| row("output tokens", summary, it.estimated.output_tokens));
    let spread = |label, it: &Spread, show: fn(f64) -> String, has_total: bool, remark: Option<String>| {
        let total = if has_total { show(it.sum) } else { String::new() };
        cells![label, [it.mean, it.p50, it.p95, it.p99, it.max].map(show), total, remark.map(dim)]
    };
    let whole = |value: f64| format!("{}{}", when(value <= -0.5, "-"), grouped(value.abs().round() as u64));
    let of_sessions = it.session_stats.iter().flat_map(|it| {
        let rewrites = (it.rewrites > 0).then(|| format!("and {}", counted(it.rewrites, "rewrite")));
        let sub_agents = (it.sub_agents > 0).then(|| counted(it.sub_agents, "sub-agent"));
        [
            Some(spread("turns a session", &it.turns, whole, true, None)),
            it.context_growth_tokens.as_ref().map(|growth| spread("context growth", growth, whole, false, rewrites)),
            it.pause_s.as_ref().map(|pauses| spread("pause (s)", pauses, number, true, None)),
            (it.fan_out.max > 1.0 || it.sub_agents > 0)
                .then(|| spread("fan-out", &it.fan_out, whole, false, sub_agents)),
        ]
    });
    Table::new([0, 7])
        .heading(cells!["", LENGTH_HEADINGS, "total"])
        .rows([row("prompt tokens", &it.prompt_tokens, it.estimated.prompt_tokens)])
        .rows([output.unwrap_or(cells!["output tokens", [NONE; 6], "not recorded"])])
        .rows(it.max_tokens.as_ref().map(|summary| row("output limit", summary, false)))
        .rows(of_sessions.flatten())
}

fn working_set(it: &SessionStats) -> Table {
    let loads = it.working_set.concurrent.iter();
    Table::new([])
        .heading(["concurrent sessions", "KV tokens", "at p95"])
        .rows(loads.map(|it| cells![grouped(it.sessions), rough(it.mean_tokens), rough(it.p95_tokens)]))
}

/// A line for each day, with a bar for each hour.
fn by_hour(it: &Arrivals) -> Document {
    let Some(peak) = it.by_hour.iter().map(|hour| hour.rate_per_s).reduce(f64::max) else { return Document::default() };
    let bar = |rate: f64| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(8.0 * rate / peak).ceil() as usize % 9];
    let days = it.by_hour[..it.by_hour.len().min(MAX_HOURS)].chunks(24).map(|day| {
        let rates = || day.iter().map(|hour| hour.rate_per_s);
        let ends = [rates().fold(peak, f64::min), rates().fold(0.0, f64::max)].map(number);
        cells![grouped(day[0].start_s / 3600), rates().map(bar).collect::<String>(), ends]
    });
    let table = Table::new([1]).heading(["from hour", "rate by hour", "lowest /s", "highest /s"]).rows(days);
    stack![table, (it.by_hour.len() > MAX_HOURS).then(|| dim("--json has the later hours\n"))]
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
    let row = if it.samples == it.rows { "sample" } else { "session" };
    let prefix = match &it.shared_prefix {
        None => "unknown: the rows have only lengths".into(),
        Some(it) if it.tokens == 0 => "none".into(),
        Some(it) => format!("shared by {} of {row}s, {about}{}", percent(it.share), counted(it.tokens, "token")),
    };
    let reuse = it.prefix_cache.as_ref().map(|reuse| {
        let (share, block) = (percent(reuse.share), grouped(reuse.block_size));
        format!("could reuse {about}{share} of prompt tokens, in blocks of {block}, if it evicted nothing")
    });
    let blocks = it.blocks_seen_before.as_ref().map(|blocks| {
        format!("{} seen before ({} of {})", percent(blocks.share), grouped(blocks.seen), grouped(blocks.blocks))
    });
    let streaming = it.streaming_share.map_or("not recorded".into(), |share| match it.streaming_known {
        known if known < it.rows => format!("{} of the {} that say", percent(share), counted(known, row)),
        _ => format!("{} of {row}s", percent(share)),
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
        ("routes", names(&it.routes, it.rows)),
        ("models", names(&it.models, it.rows)),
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
    let (output, name) = (printable(&it.output, 200), printable(&it.origin.name, 200));
    let drawn = match it.source_sessions {
        0 => format!("{} of {}", grouped(it.samples), counted(it.source_samples, "sample")),
        all if it.samples == it.sessions => format!("{} of {}", grouped(it.sessions), counted(all, "session")),
        all => format!("{} of {} ({})", grouped(it.sessions), counted(all, "session"), counted(it.samples, "sample")),
    };
    let headline = format!("Wrote {drawn} to {output}{}.", clause(", stratified by ", strata, ""));
    text!(
        "{}\n{}: {}\n{}{}\n",
        Answer::new(Tone::Neutral, headline).note(privacy(it)),
        strong(name),
        source(&it.origin, &it.selection),
        Table::new([0, 1, 8])
            .heading(cells!["tokens", "", LENGTH_HEADINGS, "distance"])
            .rows(rows("prompt", &it.prompt_tokens, it.estimated.prompt_tokens))
            .rows(rows("output", &it.output_tokens, it.estimated.output_tokens)),
        dim("distance: the largest gap between their cumulative distributions (Kolmogorov-Smirnov)")
    )
}

fn privacy(it: &Exported) -> Option<String> {
    let kinds = [
        (PiiKind::Email, "e-mail addresses"),
        (PiiKind::Phone, "phone numbers"),
        (PiiKind::Card, "card numbers"),
        (PiiKind::IpAddress, "IP addresses"),
        (PiiKind::Key, "keys"),
    ];
    let found = kinds.map(|(kind, label)| format!("{label} {}", grouped(it.redacted.get(&kind).copied().unwrap_or(0))));
    match it.privacy {
        Privacy::None => None,
        Privacy::Redacted => Some(format!("Replaced: {}.", found.join(", "))),
        Privacy::ShapeOnly => Some("It holds lengths, times and what the prompts share, and no text.".into()),
    }
}
