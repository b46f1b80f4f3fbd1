//! Results by class, turn, model, replica and step.

use std::collections::BTreeMap;

use tailmark_analysis::result::{GroupBy, RunResult, Summary};
use tailmark_core::Plan;
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_util::text::{percent, printable};

use crate::document::Document;
use crate::footnotes;
use crate::format_number::{NONE, figure, unit};
use crate::paint::BOLD;
use crate::table::{Cell, Table};
use crate::terminal::measurement::half_width;

/// A table for each way in which the plan divides its requests.
pub(crate) fn groups(measurement: &RunResult) -> Document {
    let mut signs = Vec::new();
    let divides = |facet: &GroupBy| !measurement.summary.is_empty() && !measurement.groups.by(*facet).is_empty();
    let tables: Vec<_> =
        GroupBy::ALL.into_iter().filter(divides).map(|it| table(measurement, it, &mut signs)).collect();
    Document::spaced(tables) + footnotes::legend(&signs)
}

fn title(facet: GroupBy, plan: &Plan) -> &'static str {
    match facet {
        GroupBy::Class => "class (in/out)",
        GroupBy::Turn => "turn",
        GroupBy::Model => "model",
        GroupBy::Replica => "replica",
        GroupBy::Step if plan.shape.rate().is_some() => "rate",
        GroupBy::Step => "concurrency",
    }
}

fn table(measurement: &RunResult, facet: GroupBy, signs: &mut Vec<Option<char>>) -> Table {
    let groups = measurement.groups.by(facet);
    let is_present = |key: &str| groups.iter().any(|summary| summary.contains_key(key));
    let has_hits = measurement.summary.get(metric::HIT_RATE).is_some_and(|rate| rate.mean > 0.0);
    let plain = [
        (metric::MEAN_PROMPT_TOKENS, facet == GroupBy::Turn),
        (metric::HIT_RATE, facet == GroupBy::Turn || (has_hits && facet != GroupBy::Step)),
        (metric::THROUGHPUT, true),
    ];
    let plain: Vec<_> =
        plain.into_iter().filter(|(key, applies)| *applies && is_present(key)).map(|(key, _)| key).collect();
    let latencies = [
        Latency::Ttft.at(Stat::P50),
        Latency::Ttft.at(Stat::P95),
        Latency::Tpot.at(Stat::P50),
        Latency::E2e.at(Stat::P95),
    ];
    let latencies: Vec<_> = latencies.into_iter().filter(|it| is_present(&it.key())).collect();
    let keys = plain.iter().map(|key| key.to_string()).chain(latencies.iter().map(|it| it.key()));
    let headings = keys.map(|key| format!("{} {}", metric::label(&key), unit(&key)).trim_end().into());
    let mut table = Table::new(&[0]);
    table.styled_row(
        BOLD,
        [title(facet, &measurement.plan), "requests", "share", "errors"].map(String::from).into_iter().chain(headings),
    );
    let total =
        |summary: &BTreeMap<String, Summary>, key| summary.get(key).map_or(0.0, |it| (it.mean * it.n as f64).round());
    let all_requests: f64 = groups.iter().map(|summary| total(summary, metric::REQUESTS)).sum();
    for (name, summary) in facet.groups(&measurement.plan).iter().zip(groups) {
        let count = |key| figure(key, Some(total(summary, key)));
        let share = percent(total(summary, metric::REQUESTS) / all_requests.max(1.0));
        let with_interval = |key: &str| {
            let half = summary.get(key).and_then(half_width).map(|half| format!(" ±{half}")).unwrap_or_default();
            summary.get(key).map_or(NONE.into(), |it| figure(key, Some(it.mean)) + &half)
        };
        let of_plain = plain.iter().map(|key| match *key {
            metric::THROUGHPUT => with_interval(key),
            metric::MEAN_PROMPT_TOKENS => figure(key, summary.get(*key).map(|it| it.mean.round())),
            _ => figure(key, summary.get(*key).map(|it| it.mean)),
        });
        let cells =
            [printable(name, 60), count(metric::REQUESTS), share, count(metric::ERRORS)].into_iter().chain(of_plain);
        let mut cells: Vec<_> = cells.map(Cell::from).collect();
        for latency in &latencies {
            let is_thin = summary.contains_key(&latency.key()) && tailmark_analysis::is_thin(summary, latency.stat);
            cells.push(Cell::from(with_interval(&latency.key())).marked(footnotes::thin(is_thin)));
            signs.push(footnotes::thin(is_thin));
        }
        table.row(cells);
    }
    table
}
