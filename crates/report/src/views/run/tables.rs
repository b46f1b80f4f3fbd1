//! A result's runs, latencies, errors, SLO and groups.

use std::collections::BTreeMap;

use tailmark_analysis::result::{GroupBy, MetricNoise, Noise, Run, RunResult, Summary};
use tailmark_analysis::{CV_LIMIT, SloFinding, is_thin, judge_slo, slo_outcome};
use tailmark_core::GateOutcome;
use tailmark_core::metric::Latency::{E2e, Tpot, Ttft};
use tailmark_core::metric::{self, Latency, Stat};

use crate::format::{
    NONE, and_unit, clause, counted, grouped, half_width, headings, percent, plus_minus, printable, value, when,
    with_unit,
};
use crate::model::{Cell, Document, Footnote, Span, Style, Table, bad, caution, strong};
use crate::views::common::outcome_word;
use crate::views::requests::{errors_by_kind, total};

pub fn runs(result: &RunResult, noise: &Noise) -> Table {
    let mut headlines = result.plan.headlines();
    headlines.retain(|key| result.runs.iter().any(|run| run.metrics.get(key).is_some()));
    let keys = [&[metric::REQUESTS, metric::ERRORS].map(String::from), &headlines[..]].concat();
    let ((names, units), counted_runs) = (headings(&keys), result.counted_runs());
    let rows = (1..).zip(&result.runs).map(|(number, run): (usize, _)| {
        let note = match (run.valid, run.stopped) {
            (false, _) => bad("invalid"),
            (true, Some(_)) if counted_runs.contains(&run) => caution("cut short"),
            (true, Some(_)) => caution("cut short, left out"),
            (true, None) => Span::default(),
        };
        cells![number.to_string(), keys.iter().map(|key| value(key, run.metrics.get(key))), note]
    });
    let row = |name, cell: &dyn Fn(&str, &MetricNoise) -> Option<Vec<Cell>>| {
        let cells = headlines.iter().map(|key| noise.metrics.get(key).and_then(|it| cell(key, it)));
        cells![strong(name), "", "", cells.map(|cell| cell.unwrap_or(cells![NONE]))]
    };
    let footnote = |key: &str| Footnote::of_runs(counted_runs.iter().copied(), key);
    let summary = [
        row("mean", &|key, it| match it.modes.len() {
            1 => Some(cells![Cell::marked(strong(value(key, it.summary.mean)), footnote(key))]),
            modes => Some(cells![caution(format!("{modes} modes"))]),
        }),
        row("95%", &|_, it| Some(cells![format!("±{}", half_width(&it.summary).filter(|_| it.modes.len() == 1)?)])),
        row("CV", &|_, it| {
            it.summary.cv.map(|cv| cells![Style::Caution.when(cv >= CV_LIMIT && !noise.varied_traffic).of(percent(cv))])
        }),
        row("one run", &|_, it| Some(cells![format!("±{}", percent(it.one_run_error?))])),
        row("runs for ±5%", &|_, it| Some(cells![grouped(it.repeats_needed.for_5_percent?)])),
    ];
    let table = Table::new([0, keys.len() + 1]).heading(cells!["run", names]).subheading(cells!["", units]);
    table.rows(rows).rows(summary.into_iter().filter(|_| counted_runs.len() > 1))
}

pub fn latencies(result: &RunResult, noise: &Noise) -> Document {
    let runs = result.counted_runs();
    let footnote = |key: &String| Footnote::of_runs(runs.iter().copied(), key);
    let cell = |key: String| match noise.metrics.get(&key).map_or(0, |it| it.modes.len()) {
        0 | 1 => Cell::marked(value(&key, result.summary.get(&key).map(|it| it.mean)), footnote(&key)),
        modes => Cell::marked(format!("{modes} modes"), footnote(&key)),
    };
    let rows = Latency::ALL.into_iter().filter(|latency| *latency != Latency::Session).filter_map(|latency| {
        let keys = Stat::DEFAULT.map(|stat| latency.at(stat).key());
        keys.iter().any(|key| result.summary.contains_key(key)).then(|| cells![latency.label(), keys.map(cell)])
    });
    let title = if runs.len() > 1 { format!("ms, mean of {} runs", runs.len()) } else { "ms".into() };
    let table = Table::new([0]).heading(cells![title, Stat::DEFAULT.map(|stat| stat.to_string())]).rows(rows);
    // The tables above and below have no legend of their own.
    Document::from(table).above(Footnote::legend(result.summary.keys().map(footnote)))
}

pub fn errors(runs: &[&Run]) -> Document {
    let total = |key| total(runs.iter().copied(), key);
    let (errors, requests) = (total(metric::ERRORS), counted(total(metric::REQUESTS), "request"));
    let share = percent(errors as f64 / total(metric::REQUESTS) as f64);
    let is_unstated = |run: &&Run| run.origin.is_some() && run.metrics.get(metric::ERRORS).is_none();
    let opening = match errors {
        0 if runs.iter().any(is_unstated) => "errors: not stated".into(),
        0 => format!("errors: none in {requests}").into(),
        _ => bad(format!("errors: {} in {requests} ({share})", grouped(errors))),
    };
    let others = [
        (metric::HUNG_UP, " hung up as planned"),
        (metric::UNFINISHED, " unfinished"),
        (metric::RESENT, " sent again on a new connection"),
    ];
    let others = others.iter().map(|(key, what)| clause("; ", (total(key) > 0).then(|| grouped(total(key))), what));
    let kinds = errors_by_kind(runs.iter().copied()).into_iter();
    let rows = kinds.map(|(kind, (count, message))| [grouped(count), kind.to_string(), printable(message, 200)]);
    stack![opening, others, "\n", Table::new([1, 2]).indented().rows(rows)]
}

pub fn slo(result: &RunResult) -> Option<Document> {
    let runs = result.counted_runs();
    let findings = judge_slo(&result.plan, &runs);
    let (outcome, mean) = (slo_outcome(&findings)?, |key| result.summary.get(key).map(|summary| summary.mean));
    let rows = findings.iter().map(|it| {
        [metric::label(&it.limit.metric.key()), format!("within {}", it.limit.limit), slo_evidence(it, runs.len())]
    });
    let advice = "These runs are too short to tell. `tailmark capacity` finds the load that holds this SLO.\n";
    Some(text!(
        "{} {} of requests met every limit{}\n{}{}",
        outcome_word(outcome, ["SLO met:", "SLO inconclusive:", "SLO missed:"]),
        value(metric::SLO_SHARE, mean(metric::SLO_SHARE)),
        mean(metric::GOODPUT).map(|rate| format!(", goodput {}", with_unit(metric::GOODPUT, rate))),
        Table::new(0..3).indented().rows(rows),
        when(outcome == GateOutcome::Inconclusive, advice)
    ))
}

pub fn slo_evidence(finding: &SloFinding, runs: usize) -> String {
    let worst = finding.worst_ms.map(|worst| format!("worst {}", with_unit(&finding.limit.metric.key(), worst)));
    let (worst, doubt) = (worst.unwrap_or("no finite value".into()), clause("; ", finding.doubt.as_ref(), ""));
    format!("met in {} of {}, {worst}{doubt}", finding.runs_inside, counted(runs, "run"))
}

/// A table for each way in which the plan divides its requests.
pub fn groups(result: &RunResult) -> Document {
    let has_requests = |group: &BTreeMap<String, Summary>| group.get(metric::REQUESTS).is_some_and(|it| it.mean > 0.0);
    let divides = |by: &GroupBy| !result.summary.is_empty() && result.groups.by(*by).iter().any(has_requests);
    let tables: Vec<_> = GroupBy::ALL.into_iter().filter(divides).map(|by| group_table(result, by)).collect();
    let legend = Footnote::legend(tables.iter().flat_map(Table::footnotes));
    Document::spaced(tables.into_iter().map(Document::from)) + legend
}

pub fn group_table(result: &RunResult, by: GroupBy) -> Table {
    let title = match by {
        GroupBy::Class => "class (in/out)",
        GroupBy::Turn => "turn",
        GroupBy::Context => "prompt tokens",
        GroupBy::Cache => "cache",
        GroupBy::Model => "model",
        GroupBy::Replica => "replica",
        GroupBy::Step if result.plan.shape.rate().is_some() => "rate",
        GroupBy::Step => "concurrency",
    };
    let groups = result.groups.by(by);
    let has_hits = result.summary.get(metric::HIT_RATE).is_some_and(|rate| rate.mean > 0.0);
    let scalars = [
        matches!(by, GroupBy::Turn | GroupBy::Cache).then_some(metric::MEAN_PROMPT_TOKENS),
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
