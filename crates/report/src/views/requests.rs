//! Evidence about single requests: errors, the slowest, and one run's timeline.

use std::collections::BTreeMap;

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::Run;
use tailmark_core::ErrorKind;
use tailmark_core::metric::Latency;
use tailmark_util::FileError;

use crate::charts::timeline::{timeline, waterfall};
use crate::format::{grouped, number, or_dash, printable};
use crate::model::{Document, Report, Section, Table, dim};

/// A result's single requests, for the charts.
pub type Drawn = Result<PlotData, NotDrawn>;

/// Why a report draws none of a result's requests.
#[derive(Debug, thiserror::Error)]
pub enum NotDrawn {
    #[error("a page draws the requests of its first {} settings; report this one alone", Report::MAX_DRAWN)]
    TooManySettings,
    #[error(transparent)]
    Unreadable(#[from] FileError),
}

/// The sum of a count over runs.
pub fn total<'a>(runs: impl IntoIterator<Item = &'a Run>, key: &str) -> u64 {
    runs.into_iter().map(|run| run.metrics.count(key)).fold(0, u64::saturating_add)
}

/// How many errors there are of each kind, with the first message.
pub fn errors_by_kind<'a>(runs: impl IntoIterator<Item = &'a Run>) -> BTreeMap<ErrorKind, (u64, &'a String)> {
    let mut kinds = BTreeMap::new();
    for error in runs.into_iter().flat_map(|run| &run.errors) {
        let (count, _) = kinds.entry(error.kind).or_insert((0u64, &error.message));
        *count = count.saturating_add(error.count);
    }
    kinds
}

/// A run stores the first message of each kind, and its records hold them all.
pub fn errors<'a>(runs: impl IntoIterator<Item = &'a Run>, data: Option<&PlotData>) -> Document {
    let rows = errors_by_kind(runs).into_iter().flat_map(|(kind, (count, first))| {
        let known = data.iter().flat_map(|data| &data.errors.0).filter(|((own, _), _)| *own == kind);
        let mut known: Vec<_> =
            known.filter_map(|((_, message), count)| Some((*count, printable(message.as_ref()?, 600)))).collect();
        known.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        let rest = count.saturating_sub(known.iter().map(|(count, _)| count).sum());
        let others = match (known.is_empty(), rest) {
            (true, 1) => printable(first, 600),
            (true, _) => format!("the first: {}", printable(first, 600)),
            (false, _) => "other messages, or in runs that do not count".into(),
        };
        known.extend((rest > 0).then_some((rest, others)));
        known.into_iter().map(move |(count, message)| [grouped(count), kind.to_string(), message])
    });
    Table::new([1, 2]).heading(["requests", "kind", "message"]).rows(rows).into()
}

pub fn slowest(data: &PlotData) -> Document {
    let latencies = [Latency::Ttft, Latency::Tpot, Latency::WorstGap, Latency::E2e];
    let rows = data.slowest.iter().map(|(run, row)| {
        let tokens = [row.prompt_tokens, row.output_tokens].map(grouped);
        let times = latencies.map(|latency| or_dash(row.latency(latency).map(number)));
        cells![run.to_string(), row.id.to_string(), format!("{:.2}", row.due.secs()), tokens, times]
    });
    let table = Table::new([])
        .heading(cells!["run", "request", "due", "prompt", "reply", latencies.map(Latency::label)])
        .subheading(cells!["", "", "s", "tokens", "tokens", ["ms"; 4]]);
    Document::folded("The requests that waited longest", parts![table.rows(rows)])
}

/// One run's timeline and waterfall, or why there is none. `noun` is what the result calls a run.
pub fn inside(noun: &str, data: &Drawn) -> Section {
    match data.as_ref().map(|data| &data.timeline) {
        Ok(Some(run)) => Section::new(format!("Inside {noun} {}", run.run), [stack![timeline(run), waterfall(run)]]),
        Ok(None) => Section::new("", []),
        Err(why) => {
            let note =
                format!("No distribution, timeline or waterfall is drawn: {}.", printable(&why.to_string(), 600));
            Section::new("Single requests", parts![dim(note)])
        }
    }
}
