//! Results by class, turn, model, replica and step.

use std::collections::BTreeMap;

use tailmark_analysis::is_thin;
use tailmark_analysis::result::{GroupBy, RunResult, Summary};
use tailmark_core::metric::Latency::{E2e, Tpot, Ttft};
use tailmark_core::metric::{self, Stat};

use crate::format::{and_unit, percent, plus_minus, printable, value};
use crate::model::{Cell, Document, Footnote, Table};

/// A table for each way in which the plan divides its requests.
pub fn groups(result: &RunResult) -> Document {
    let divides = |by: &GroupBy| !result.summary.is_empty() && !result.groups.by(*by).is_empty();
    let tables: Vec<_> = GroupBy::ALL.into_iter().filter(divides).map(|by| table(result, by)).collect();
    let legend = Footnote::legend(tables.iter().flat_map(Table::footnotes));
    Document::spaced(tables.into_iter().map(Document::from)) + legend
}

fn table(result: &RunResult, by: GroupBy) -> Table {
    let title = match by {
        GroupBy::Class => "class (in/out)",
        GroupBy::Turn => "turn",
        GroupBy::Model => "model",
        GroupBy::Replica => "replica",
        GroupBy::Step if result.plan.shape.rate().is_some() => "rate",
        GroupBy::Step => "concurrency",
    };
    let groups = result.groups.by(by);
    let has_hits = result.summary.get(metric::HIT_RATE).is_some_and(|rate| rate.mean > 0.0);
    let scalars = [
        (by == GroupBy::Turn).then_some(metric::MEAN_PROMPT_TOKENS),
        (by == GroupBy::Turn || (has_hits && by != GroupBy::Step)).then_some(metric::HIT_RATE),
        Some(metric::THROUGHPUT),
    ];
    let latencies = [Ttft.at(Stat::P50), Ttft.at(Stat::P95), Tpot.at(Stat::P50), E2e.at(Stat::P95)];
    let mut columns: Vec<_> = scalars.into_iter().flatten().map(|key| (key.to_string(), None)).collect();
    columns.extend(latencies.map(|it| (it.key(), Some(it.stat))));
    columns.retain(|(key, _)| groups.iter().any(|summary| summary.contains_key(key)));
    let total =
        |summary: &BTreeMap<String, Summary>, key| summary.get(key).map_or(0.0, |it| (it.mean * it.n as f64).round());
    let all_requests: f64 = groups.iter().map(|summary| total(summary, metric::REQUESTS)).sum();
    let rows = by.groups(&result.plan).into_iter().zip(groups).map(|(name, summary)| {
        let values = columns.iter().map(|(key, stat)| {
            let own = summary.get(key);
            let text = match key.as_str() {
                metric::MEAN_PROMPT_TOKENS => value(key, own.map(|it| it.mean.round())),
                metric::HIT_RATE => value(key, own.map(|it| it.mean)),
                _ => plus_minus(key, own),
            };
            Cell::marked(text, own.and(*stat).filter(|stat| is_thin(summary, *stat)).map(|_| Footnote::FewSamples))
        });
        let [requests, errors] = [metric::REQUESTS, metric::ERRORS].map(|key| value(key, total(summary, key)));
        let share = percent(total(summary, metric::REQUESTS) / all_requests.max(1.0));
        cells![printable(&name, 60), requests, share, errors, values]
    });
    let labels = columns.iter().map(|(key, _)| and_unit(&metric::label(key), key));
    Table::new([0]).heading(cells![title, "requests", "share", "errors", labels]).rows(rows)
}
